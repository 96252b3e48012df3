"""The report's charts of health: a bar for each crawl, with a segment for each verdict on its pages."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ..model.finding import Verdict
from ..store.state import CrawlRecord

_MOST_BARS = 50
_THINNEST = 0.04  # of the chart's height, so that one failed page among thousands still shows

VERDICTS = {
    Verdict.HEALTHY.value: "healthy",
    Verdict.HEALED.value: "healed",
    Verdict.PARTLY_HEALED.value: "partly healed",
    Verdict.FAILED.value: "failed",
    Verdict.NO_DATA.value: "without data",
}


class Segment(NamedTuple):
    """The part of a bar for one verdict."""

    verdict: str
    top: float  # in per cent of the chart's height, from above
    height: float


@dataclass
class Bar:
    """One crawl in a chart."""

    started: str
    pages: dict[str, int]
    segments: list[Segment]

    @property
    def summary(self) -> str:
        return ", ".join(f"{count:,} {VERDICTS[verdict]}" for verdict, count in self.pages.items()) or "no pages"


@dataclass
class Chart:
    """The last crawls of a page type or a spider."""

    bars: list[Bar]  # the oldest first
    most_pages: int


def chart_of(crawls: Iterable[CrawlRecord]) -> Chart:
    """A chart with one bar for each crawl, whichever page types it met."""
    started: dict[str, str] = {}
    pages: dict[str, Counter[str]] = {}
    for crawl in crawls:
        started.setdefault(crawl.id, crawl.started)
        pages.setdefault(crawl.id, Counter()).update(crawl.pages)
    latest = sorted(started, key=started.__getitem__)[-_MOST_BARS:]
    counts = {crawl_id: _in_order_of_verdicts(pages[crawl_id]) for crawl_id in latest}
    most = max((sum(count.values()) for count in counts.values()), default=0)
    return Chart([Bar(started[crawl_id], count, _stack(count, most)) for crawl_id, count in counts.items()], most)


def _in_order_of_verdicts(pages: Counter[str]) -> dict[str, int]:
    return {verdict: pages[verdict] for verdict in VERDICTS if pages[verdict] > 0}


def _stack(pages: dict[str, int], most: int) -> list[Segment]:
    heights = {verdict: max(count / most, _THINNEST) for verdict, count in pages.items()}
    scale = 100 / max(sum(heights.values()), 1)
    segments, top = [], 100.0
    for verdict, height in heights.items():
        top -= height * scale
        segments.append(Segment(verdict, round(max(top, 0), 1), round(height * scale, 1)))
    return segments
