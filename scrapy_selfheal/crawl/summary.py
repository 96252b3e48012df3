"""The extension that logs a closing summary."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Self

from scrapy.crawler import Crawler

from ..audit.baseline import Audit
from ..log import logger
from ..model.finding import Verdict
from ..page.text import printable
from ..store.state import State
from ..wording import AUDIT_COLUMNS, audit_counts, audit_rows, command, output_title

crawl_finished = object()  # sent by the middleware, once all is learned and stored
_MOST_LISTED = 10  # audits, and incidents


class Summary:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        crawler.signals.connect(self._log, crawl_finished)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @classmethod
    def unless_listed(cls, crawler: Crawler) -> Self | None:
        """A project that lists the middleware by hand gets a summary too."""
        listed = any(key in (cls, f"{__name__}.Summary") for key in crawler.settings["EXTENSIONS"])
        return None if listed else cls(crawler)

    def _log(self, states: list[State], audits: Mapping[str, Audit], heals: bool) -> None:
        stats = self._crawler.stats
        assert stats is not None
        counts = {name: stats.get_value(f"selfheal/pages/{name}", 0) for name in (*Verdict, "healable", "unwatched")}
        if not any(counts.values()) and not audits:
            return
        lines = [_headline(counts, stats.get_value("selfheal/repairs/promoted", 0), heals)]
        failed_first = sorted(audits.items(), key=lambda pair: not pair[1].findings)
        for name, audit in failed_first[:_MOST_LISTED]:
            if audit.is_judged:
                lines += _audit_lines(name, audit)
        lines += _lines_for_a_person(states)
        logger.info("%s", "\n".join(lines), extra={"spider": self._crawler.spider})


def _headline(counts: Mapping[str, int], repairs: int, heals: bool) -> str:
    pages = ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in counts.items() if count)
    line = f"Summary of pages: {pages or 'none is HTML or JSON'}."
    if repairs:
        line += f" Repairs: {repairs}."
    if not heals:
        line += " Report mode: no output was changed."
    return line


def _lines_for_a_person(states: list[State]) -> list[str]:
    waiting = [(state, incident) for state in states for incident in state.waiting]
    lines = [
        f"  Needs a person: {output_title(incident.output)} of {printable(state.name, 200)} ({incident.kind}, "
        f"{incident.status}). See: {command('show', state, incident.number)}"
        for state, incident in waiting[:_MOST_LISTED]
    ]
    if len(waiting) > _MOST_LISTED:
        lines.append(f"  And {len(waiting) - _MOST_LISTED} more. See: scrapy selfheal status")
    return lines


def _audit_lines(name: str, audit: Audit) -> list[str]:
    rows = audit_rows(audit)
    table = [AUDIT_COLUMNS, *rows] if rows else []
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["    " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    return [f"  Audit of {printable(name, 200)}: {audit_counts(audit)}.", *lines]
