"""The last good crawls of one page type, and the verdict on the newest crawl. This is part of the store's format."""

from __future__ import annotations

from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from .known import KnownRecords
from .summary import Summary, Table

SPIDER = "(spider)"  # among the counts: the items of the spider as a whole
_FADING = 0.7  # what is left of a crawl's weight after each later one
_REMEMBERED_COUNTS = 10
_MOST_SCOPES = 4

Trouble = Literal["count", "requests", "empty", "repeats", "fill", "values"]


class Objection(Struct, omit_defaults=True):
    """One way in which a crawl falls behind its baseline."""

    trouble: Trouble
    detail: str  # a clause
    table: str = ""
    field: str = ""
    examples: list[tuple[str, str]] = []  # old and new values
    refutes: bool = False  # known records show that the values are other things than they were
    is_paired: bool = False  # the two values of each example are of the same record


class FieldRow(Struct, array_like=True):
    table: str
    field: str
    fill_then: float
    fill_now: float
    agreeing: int
    known: int  # records that both crawls had, with this field


class Audit(Struct, omit_defaults=True):
    """The verdict on one crawl. It `is_judged` only if there was a baseline to judge it by."""

    is_judged: bool = False
    findings: list[Objection] = []
    counts: dict[str, tuple[int | None, int]] = {}  # by table: in the last good crawl, if there was one, and now
    rows: list[FieldRow] = []


class Baseline(Struct, omit_defaults=True):
    usual: Summary = msgspec.field(default_factory=Summary)  # the good crawls added up, the older ones faded
    crawls: int = 0
    last_counts: dict[str, int] = {}
    # By scope and table, how many each of the last crawls gave for each entry.
    counts: dict[str, dict[str, list[float]]] = {}
    # By table and field: of how many known records it stayed the same from one good crawl to the next, and of how many.
    stability: dict[str, dict[str, tuple[float, float]]] = {}
    totals: list[float] = []  # of all outputs in each of the last crawls, whatever their scope
    doubted: Summary | None = None  # the crawls since, if they were too small to tell by
    rejected: Summary | None = None  # the last crawl, if it failed
    is_of_feed: bool = False  # a person gave it because the site has changed

    def after(self, summary: Summary) -> Baseline:
        """With one more good crawl. What an edited spider gives is a new start."""
        earlier = self if summary.code == self.usual.code else Baseline()
        stability = {name: earlier._stability_after(name, table) for name, table in summary.tables.items()}
        return Baseline(
            usual=summary.after(earlier.usual, _FADING),
            crawls=earlier.crawls + 1,
            last_counts={name: int(table.count) for name, table in summary.tables.items()},
            counts=earlier.with_counts(summary).counts,
            stability=stability or earlier.stability,
            totals=_with_count(earlier.totals, sum(table.count for table in summary.tables.values())),
        )

    def rejecting(self, summary: Summary) -> Baseline:
        return replace(self, rejected=summary, doubted=None)

    def accepted(self) -> Baseline:
        """A person says that the rejected crawl is right. How fields change from day to day still holds."""
        return replace(Baseline().after(self.rejected), stability=self.stability) if self.rejected else self

    def with_counts(self, summary: Summary) -> Baseline:
        if not summary.scope:
            return self
        earlier, rates = self.counts.get(summary.scope, {}), rates_of(summary)
        rates = {name: 0.0 for name in earlier if name != SPIDER} | rates
        counts = earlier | {name: _with_count(earlier.get(name, []), rate) for name, rate in rates.items()}
        others = [(scope, held) for scope, held in self.counts.items() if scope != summary.scope]
        return replace(self, counts=dict([*others[1 - _MOST_SCOPES :], (summary.scope, counts)]))

    def _stability_after(self, name: str, table: Table) -> dict[str, tuple[float, float]]:
        known, stability = KnownRecords(self.usual.tables.get(name, Table()), table), {}
        for field in table.columns:
            agreeing, compared = self.stability.get(name, {}).get(field, (0, 0))
            if holding := known.holding(field):
                agreeing, compared = agreeing * _FADING + known.agreeing(field), compared * _FADING + len(holding)
            stability[field] = (round(agreeing, 2), round(compared, 2))
        return stability


def _with_count(counts: list[float], count: float) -> list[float]:
    """The latest counts with one more. The very first stays: it shows that a spider is incremental."""
    return [*counts[:1], *counts[1:][2 - _REMEMBERED_COUNTS :], count]


def rates_of(summary: Summary) -> dict[str, float]:
    """Each output's count for each entry, so that a page type that got fewer pages is not blamed for giving less."""
    rates = {name: round(table.count / (summary.entries or 1), 3) for name, table in summary.tables.items()}
    return rates if summary.spider_items is None else rates | {SPIDER: summary.spider_items}
