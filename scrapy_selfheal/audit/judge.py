"""Judges one crawl of one page type by its baseline.

Sites live: stock sells out, prices change, a day is quiet. So a crawl of unchanged pages fails only on what life does
not explain. A healed crawl is held to more, as its items are partly our own work.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from statistics import median

from msgspec.structs import replace as replace_fields

from .baseline import SPIDER, Audit, Baseline, FieldRow, Objection, rates_of
from .chance import Share, fall
from .counts import (
    STEADY_CRAWLS,
    has_dried_up,
    is_short_for_a_stock,
    is_short_for_a_stream,
    is_short_when_healed,
    stays_empty,
    were_always_many,
)
from .fields import FieldCheck
from .known import KnownRecords
from .summary import Summary, Table

_CERTAIN, _LIKELY = 3.0, 2.0  # standard errors: for unchanged pages, and where something else is amiss too
_MORE_FAILED = 0.1  # the share of requests that may newly fail, as links go dead
_MORE_CRASHED = 0.15  # the share of pages on which a callback may newly fail, as on a few odd records
_MORE_EMPTY = 0.4  # the share of pages that may newly give nothing, as a category sells out
_MORE_EMPTY_IN_NEW_MARKUP = 0.8  # that share where only the mark-up is new: a notice brings its own mark-up
# To judge a field by, unless crawls are no larger: neighbours sell out together.
_LEAST_ITEMS, _LEAST_CHANGED_ITEMS = 5, 3
_MORE_REPEATS = 0.25  # the share of items that may newly repeat another
_STOCK = 0.5  # the share of known records from which an output is a stock, and no stream
_MOST_SOLD_OUT = 0.5  # the share of the usual count that empty pages can excuse
_FULL_PAGE = 0.99  # of the usual count for each page

TableField = tuple[str, str]


@dataclass(frozen=True)
class Circumstances:
    """What the crawl knows beyond its items."""

    is_healed: bool = False
    has_new_names: bool = False  # some page had mark-up, keys or headings that no good one had
    has_unread_amounts: bool = False  # some page showed an amount under a new name, and the spider gave none
    is_suspect: bool = False  # some page looked broken, though that alone proved nothing
    has_empty_list: bool = False  # some page had no records, so no choice of the spider explains that it gave none
    has_failed_start: bool = False  # links go dead by themselves, but start URLs do not
    passed_over: bool = False  # the spider left records or links that it could read, as an incremental one does
    withheld: frozenset[str] = frozenset()  # the fields that it could read on some page, and left out
    has_lasting_items: bool = False  # the spider's other page types gave known items, and on every page
    named: Collection[str] = ()  # the words in the spider's code

    @property
    def may_have_changed(self) -> bool:
        return self.is_healed or self.has_new_names or self.is_suspect


def judge(baseline: Baseline, summary: Summary, circumstances: Circumstances) -> tuple[Audit, Baseline]:
    """The verdict, and the baseline for the next crawl."""
    circumstances = _with_news_of(baseline.rejected, circumstances)
    if baseline.is_of_feed:
        circumstances = replace(circumstances, has_new_names=True)
    summary = replace_fields(
        summary, may_have_changed=circumstances.may_have_changed, has_unread_amounts=circumstances.has_unread_amounts
    )
    comparison = CrawlComparison(baseline, summary, circumstances)
    objections, judged = comparison.findings(), summary
    doubts = set() if objections else comparison.doubted_fields()
    if doubts and (earlier := baseline.doubted or baseline.rejected):  # crawls too small to tell by add up
        judged = summary.after(earlier)
        together = CrawlComparison(baseline, judged, circumstances)
        objections = [objection for objection in together.of_fields() if _field_of(objection) in doubts]
        doubts &= together.doubted_fields()
    audit = comparison.audit(objections)
    if comparison.is_edited:  # it is right, so what it has lost is told once
        return audit, baseline.after(summary)
    if objections:
        return audit, baseline.rejecting(judged)
    return audit, comparison.baseline_after_passing(doubts, judged)


def _field_of(objection: Objection) -> TableField:
    return objection.table, objection.field


def _with_news_of(rejected: Summary | None, circumstances: Circumstances) -> Circumstances:
    """What was new on the day of a failed crawl is known by now, and still counts."""
    if rejected is None:
        return circumstances
    return replace(
        circumstances,
        has_new_names=circumstances.has_new_names or rejected.may_have_changed,
        has_unread_amounts=circumstances.has_unread_amounts or rejected.has_unread_amounts,
    )


class CrawlComparison:
    """One crawl beside its baseline."""

    def __init__(self, baseline: Baseline, summary: Summary, circumstances: Circumstances) -> None:
        self._baseline, self._then, self._now, self._circumstances = baseline, baseline.usual, summary, circumstances
        self.is_edited = summary.code != baseline.usual.code
        self._known = {
            name: KnownRecords(table, summary.tables.get(name, Table())) for name, table in self._then.tables.items()
        }

    def findings(self) -> list[Objection]:
        return [
            *self._of_requests(),
            *self._of_counts(),
            *self._of_empty_pages(),
            *self._of_crashes(),
            *self._of_repeats(),
            *self.of_fields(),
        ]

    def audit(self, objections: list[Objection]) -> Audit:
        counts, rows = {}, []
        for name, then in self._then.tables.items():
            now, known = self._now.tables.get(name, Table()), self._known[name]
            counts[name] = (self._baseline.last_counts.get(name), int(now.count))
            for field in then.columns | now.columns if now.count else ():
                fills = round(then.fill(field), 3), round(now.fill(field), 3)
                rows.append(FieldRow(name, field, *fills, known.agreeing(field), len(known.holding(field))))
        return Audit(bool(self._then.pages), objections, counts, rows)

    def are_lasting(self, names: Collection[str]) -> bool:
        """Whether every page gave something, and these outputs were mostly known records."""
        is_full = not self._now.empty and not self._circumstances.passed_over
        return is_full and all(map(self._gives_known_records, names))

    def doubted_fields(self) -> set[TableField]:
        """Those in which the crawl would fail if it were larger, and just as it is."""
        return set(map(_field_of, self.of_fields(is_strict=False)))

    def baseline_after_passing(self, doubts: set[TableField], doubted: Summary) -> Baseline:
        """For a crawl without objections. The `doubted` crawls are still too small to settle the `doubts`."""
        baseline = self._baseline
        if baseline.rejected:
            if not self._disproves(baseline.rejected, doubts):
                return baseline
            baseline, doubted = replace_fields(baseline, rejected=None), self._now
        if doubts:
            return replace_fields(baseline.with_counts(self._now), doubted=doubted)
        return baseline.after(self._now)

    def _disproves(self, rejected: Summary, doubts: set[TableField]) -> bool:
        """Whether a crawl in which nothing was found could have shown what an earlier one did."""
        earlier = CrawlComparison(self._baseline, rejected, self._circumstances)
        if not doubts.isdisjoint(map(_field_of, earlier.of_fields())):
            return False
        judged = rejected.tables.keys() & self._then.tables.keys()
        has_all_outputs = judged <= self._now.tables.keys() and bool(self._now.tables)
        return has_all_outputs and (rejected.scope == self._now.scope or not any(earlier._of_counts()))

    @property
    def _beyond_chance(self) -> float:
        return _LIKELY if self._circumstances.is_healed else _CERTAIN

    @property
    def _more_have_failed(self) -> float:
        """By how many standard errors the share of requests that gave a page has fallen."""
        then, now = (Share(summary.pages, summary.pages + summary.failed) for summary in (self._then, self._now))
        return fall(then, now)

    def _of_requests(self) -> Iterator[Objection]:
        then, now = (Share(summary.failed, summary.pages + summary.failed) for summary in (self._then, self._now))
        has_failed_start = self._circumstances.has_failed_start and self._now.scope in self._baseline.counts
        are_many = now.value - then.value >= _MORE_FAILED and (has_failed_start or self._more_have_failed >= _LIKELY)
        if self._then.pages and (are_many or now.value == 1):
            yield Objection(
                "requests", f"{now.hits:.0f} of {now.of:.0f} requests gave no page, against {then.value:.0%}"
            )

    def _of_counts(self) -> Iterator[Objection]:
        if not self._are_counts_comparable:
            return
        if self._circumstances.passed_over and not self._circumstances.is_healed:
            yield from self._of_counts_by_choice()
        elif self._circumstances.has_empty_list and not self._now.tables and stays_empty(self._baseline.totals):
            yield Objection("count", f"its lists have been empty for more than {STEADY_CRAWLS} crawls in a row")
        elif self._now.scope in self._baseline.counts:
            yield from self._of_counts_in_scope()
        elif not self._now.tables and has_dried_up(self._baseline.totals, 0):
            usual = median(self._baseline.totals)
            yield Objection("count", f"nothing came, where good crawls gave about {usual:.0f} items or links")
        elif self._now.scope and not self._baseline.counts:
            yield from self._of_first_whole_crawl()

    def _of_first_whole_crawl(self) -> Iterator[Objection]:
        """A feed, or a crawl that was cut short, still shows how many lasting records there are at least."""
        for name, least in self._baseline.last_counts.items():
            count = self._now.tables.get(name, Table()).count
            if not self.is_edited and self._gives_known_records(name) and is_short_for_a_stock([least], count):
                yield Objection("count", f"{count:.0f} came, where there were at least {least}", name)

    def _of_counts_by_choice(self) -> Iterator[Objection]:
        """A spider may pass over many records, but hardly over all of those that it took day after day."""
        for name, rates in self._baseline.counts.get(self._now.scope, {}).items():
            if name == SPIDER or name in self._now.tables or self.is_edited:
                continue
            counts = [rate * self._now.entries for rate in rates]
            have_recurred = any(compared for _, compared in self._baseline.stability.get(name, {}).values())
            if were_always_many(counts, are_lasting=have_recurred):
                yield Objection("count", f"0 came, where good crawls gave about {median(counts):.0f}", name)

    @property
    def _are_counts_comparable(self) -> bool:
        has_new_outputs = self.is_edited and not self._now.tables.keys() <= self._then.tables.keys()
        return bool(self._now.pages) and not has_new_outputs

    def _of_counts_in_scope(self) -> Iterator[Objection]:
        rates = rates_of(self._now)
        for name, earlier in self._baseline.counts[self._now.scope].items():
            if name == SPIDER and name not in rates:
                continue
            scale = 1 if name == SPIDER else self._now.entries
            counts, count = [rate * scale for rate in earlier], round(rates.get(name, 0) * scale)
            if self.is_edited and count:  # the edit may be meant to give fewer
                continue
            if self._is_short(name, counts, count):
                usual = median(filter(None, counts))
                yield Objection("count", f"{count} came, where good crawls gave about {usual:.0f}", name)

    def _is_short(self, name: str, counts: list[float], count: int) -> bool:
        if self._circumstances.is_healed and name != SPIDER:
            return is_short_when_healed(counts, count)
        if count == 0 < min(counts) and any(map(self._gives_known_records, self._known)):
            return True
        if self._gives_known_records(name):
            return is_short_for_a_stock(counts, count / self._share_left_by_empty_pages)
        return self._is_short_stream(name, counts, count)

    def _is_short_stream(self, name: str, counts: list[float], count: int) -> bool:
        if has_dried_up(counts, count) or (2 * count < min(counts) and self._ends_on_full_pages(name)):
            return True
        # An incremental spider gives much at first and then little, so its first crawls say nothing.
        has_trouble = self._circumstances.is_suspect or self._more_have_failed > 0 or self.is_edited
        is_told = len(counts) >= STEADY_CRAWLS or (has_trouble and name != SPIDER)
        return is_told and is_short_for_a_stream(counts, count)

    def _gives_known_records(self, name: str) -> bool:
        if name == SPIDER:
            return self._circumstances.has_lasting_items
        return name in self._known and self._known[name].share > _STOCK

    @property
    def _share_left_by_empty_pages(self) -> float:
        """Of the usual count, if some categories have sold out."""
        then, now = (Share(summary.empty, summary.pages) for summary in (self._then, self._now))
        return 1 - min(max(now.value - then.value, 0), _MOST_SOLD_OUT)

    def _ends_on_full_pages(self, name: str) -> bool:
        """As a list does whose pager is lost. On a quiet day its last page has room left."""
        then, now = (
            Share(summary.tables.get(name, Table()).count, summary.pages) for summary in (self._then, self._now)
        )
        return now.value >= _FULL_PAGE * then.value > 1

    def _of_empty_pages(self) -> Iterator[Objection]:
        then, now = (Share(summary.empty, summary.pages) for summary in (self._then, self._now))
        is_in_question = self._circumstances.is_healed or self._circumstances.is_suspect
        more = _MORE_EMPTY if is_in_question else _MORE_EMPTY_IN_NEW_MARKUP
        if not self._circumstances.may_have_changed or self.is_edited or now.value - then.value < more:
            return
        if fall(then.rest, now.rest) >= _LIKELY or (then.value, now.value) == (0, 1):
            yield Objection("empty", f"{now.hits:.0f} of {now.of:.0f} pages gave nothing, against {then.value:.0%}")

    def _of_crashes(self) -> Iterator[Objection]:
        then, now = (Share(summary.crashed, summary.pages) for summary in (self._then, self._now))
        if self._then.pages and now.value - then.value >= _MORE_CRASHED and fall(then.rest, now.rest) >= _LIKELY:
            detail = f"the callback raised on {now.hits:.0f} of {now.of:.0f} pages, against {then.value:.0%}"
            yield Objection("fill", detail)

    def _of_repeats(self) -> Iterator[Objection]:
        """Records repeat only if every field that told them apart does. Otherwise that field is broken."""
        if self.is_edited:
            return
        for name, table in self._now.tables.items():
            samples = self._then.tables.get(name, Table()).samples
            shares = [
                (Share(old.repeats, old.met), Share(new.repeats, new.met))
                for key, old in samples.items()
                if (new := table.samples.get(key)) and (key in table.columns or len(samples) == 1)
            ]
            then, now = min(shares, key=lambda pair: pair[1].value, default=(Share(0, 0), Share(0, 0)))
            if now.value - then.value >= _MORE_REPEATS and fall(then.rest, now.rest) >= self._beyond_chance:
                yield Objection("repeats", f"{now.value:.0%} of them repeat another, against {then.value:.0%}", name)

    def of_fields(self, is_strict: bool = True) -> Iterator[Objection]:
        """The objections to single fields. Unless `is_strict`, also those that may be chance."""
        for name in self._now.tables:
            if name not in self._then.tables or (is_strict and self._is_too_small(name)):
                continue
            for field in self._then.tables[name].columns:
                check = self._check_of(name, field, is_strict)
                if objection := self._of_edited_field(check) if self.is_edited else check.objection():
                    yield objection

    def _is_too_small(self, name: str) -> bool:
        """Whether a table has too few items to judge its fields by."""
        if self._circumstances.is_healed:
            return False
        least = _LEAST_CHANGED_ITEMS if self._circumstances.may_have_changed else _LEAST_ITEMS
        last_count = self._baseline.last_counts.get(name, self._then.tables[name].count)
        return self._now.tables[name].count < min(least, last_count)

    def _check_of(self, name: str, field: str, is_strict: bool) -> FieldCheck:
        return FieldCheck(
            name,
            field,
            self._then.tables[name],
            self._now.tables[name],
            self._known[name],
            stability=Share(*self._baseline.stability.get(name, {}).get(field, (0, 0))),
            crawls=self._baseline.crawls,
            is_same_scope=self._now.scope in self._baseline.counts,
            is_healed=self._circumstances.is_healed,
            may_have_changed=self._circumstances.may_have_changed,
            has_unread_amounts=self._circumstances.has_unread_amounts,
            is_withheld=field in self._circumstances.withheld,
            is_same_language=self._now.language == self._then.language,
            beyond_chance=self._beyond_chance if is_strict else 0,
        )

    def _of_edited_field(self, check: FieldCheck) -> Objection | None:
        """An edited spider may give any values, but should still fill a field that its code names."""
        if check.field.partition(".")[0].removesuffix("[]") not in self._circumstances.named:
            return None
        objection = replace(check, may_have_changed=True, is_healed=False).of_fill()
        return objection and replace_fields(objection, examples=[])  # the edit may be meant to hide them
