"""One page type's part in the audit: it counts what a crawl gives, and turns the verdict into an incident."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import partial

from ..audit.baseline import Audit, Baseline, Objection
from ..audit.fields import is_usual
from ..audit.judge import Circumstances, CrawlComparison, judge
from ..audit.known import KnownRecords
from ..audit.summary import Summary, Table
from ..audit.tally import Tally
from ..audit.values import fields_of
from ..checks.captions import CaptionWatch
from ..checks.unread_amounts import shows_unread_amounts
from ..model.code import SpiderCode
from ..model.finding import Finding, Verdict
from ..model.visit import Visit
from ..outputs import Subject, is_next_page, main_output, output_kind
from ..page.text import digest
from ..policy import PROVEN, Policy
from ..store.stand_ins import EMPTY
from ..store.state import (
    AUDIT,
    MOST_OUTPUTS,
    FieldReport,
    Incident,
    IncidentKind,
    KeptSamples,
    SampleRef,
    State,
    Version,
)
from ..values.packing import Item
from ..wording import finding_text, plural
from ..wrapper.samples import Sample

_LANGUAGE = re.compile(r"""<html[^>]*?\slang=["']?(\w\w)""", re.IGNORECASE)
_HEAD = 2000  # characters, within which a page declares its language
_PROBED_ITEMS = 5  # of one page: a field that has changed has done so in all of them
_MOST_LINKS = 100_000  # that wait for their pages
_LEAST_PAGES_OF_NEW_HOST = 3  # before it is expected to give anything: its first may well be empty
_KINDS: dict[str, IncidentKind] = {"fill": "failure", "values": "content"}  # any other trouble is the crawl's
_BROADEST_FIRST = ("crawl", "failure", "content")


class CrawlAudit:
    def __init__(self, state: State, policy: Policy, seed: Baseline) -> None:
        """`seed` serves a page type that no crawl has given a baseline yet."""
        self._policy, self.seed = policy, seed
        self._known_names = frozenset[int]().union(*(layout.classes | layout.keys for layout in state.layouts))
        self._captions = CaptionWatch(state.layouts)
        self.example: Visit | None = None
        self.judged_items = 0  # in the verdicts so far, of which a long crawl has several
        self._start()

    def _start(self) -> None:
        self.summary, self.circumstances = Summary(), Circumstances()
        self._tallies: dict[str, Tally] = {}
        self._own_links: set[int] = set()  # digests of the links among its pages that have not been answered yet
        self._has_own_links = self._has_other_trouble = False
        self._partly_healed = self._missed = self._raised_for_nothing = 0
        self.has_missed_items = False  # some could not be read

    @property
    def items(self) -> int:
        return sum(tally.count for name, tally in self._tallies.items() if output_kind(name) == "item")

    def add(self, output: str, item: Item, address: str) -> None:
        """One thing that goes on, healed or not. `address` is that of its page, if it is the first of its output."""
        is_counted = not is_next_page(output)  # what the next pages give tells more than how many there are
        if is_counted and output not in self._tallies and len(self._tallies) < MOST_OUTPUTS:
            self._tallies[output] = Tally(date.today().toordinal(), self._policy.key_fields)
        if tally := self._tallies.get(output):
            # What a request carries along is judged in the items that it leads to.
            tally.add(item if output_kind(output) == "item" else {"url": item["url"]}, address)

    def expect(self, url: str) -> None:
        """A page of this type leads to another."""
        self._has_own_links = True
        if len(self._own_links) < _MOST_LINKS:
            self._own_links.add(digest(url))

    def add_page(self, visit: Visit, requested_url: str, is_empty: bool) -> None:
        self.example = self.example or visit
        self.summary.pages += 1
        self.summary.empty += is_empty
        if visit.run.raised and not visit.run.raised_on_purpose:
            self._raised_for_nothing += is_empty
            self.summary.crashed += not (visit.has_edits or _lacks_something(visit))
        self.summary.entries += digest(requested_url) not in self._own_links
        self._own_links.discard(digest(requested_url))

    def add_failures(self, count: int, has_failed_start: bool) -> None:
        self.circumstances = replace(self.circumstances, has_failed_start=has_failed_start)
        self.summary.failed += count
        self.summary.entries += 0 if self._has_own_links else count

    def expect_as_much_as(self, other: Baseline | None) -> None:
        """For a new host of a known callback: its pages may differ in any way, but they should give something."""
        if other and self.summary.pages >= _LEAST_PAGES_OF_NEW_HOST and not self.seed.usual.pages:
            self.seed = Baseline(Summary(other.usual.code, pages=other.usual.pages, empty=other.usual.empty))
            self.suspect(True)

    def suspect(self, has_changed: bool) -> None:
        """Where the site may have changed, less is put down to its life."""
        if has_changed:
            self.circumstances = replace(self.circumstances, is_suspect=True)

    def note(self, visit: Visit) -> None:
        """What the healing of a page, and its mark-up, say of its items."""
        self._note_findings(visit)
        self._note_markup(visit)

    def _note_findings(self, visit: Visit) -> None:
        if any(map(_is_healing, visit.findings)):
            self.circumstances = replace(self.circumstances, is_healed=True)
        if any(map(_shows_passing_over, visit.findings)):
            self.circumstances = replace(self.circumstances, passed_over=True)
            self.summary.empty -= visit.run.is_silent  # it had records, though it gave none
        if any(finding.detail == EMPTY for finding in visit.findings):
            self.circumstances = replace(self.circumstances, has_empty_list=True)
        if withheld := {name for finding in visit.findings for name in finding.lesson.withheld}:
            self.circumstances = replace(self.circumstances, withheld=self.circumstances.withheld | withheld)

    def _note_markup(self, visit: Visit) -> None:
        if visit.verdict != Verdict.NO_DATA and not self.circumstances.has_new_names and self._has_new_names(visit):
            self.circumstances = replace(self.circumstances, has_new_names=True)
            self.example = visit
        if not self.circumstances.has_unread_amounts and shows_unread_amounts(visit):
            self.circumstances = replace(self.circumstances, has_unread_amounts=True)
        if visit.run.reads and not visit.has_incident and visit.page.is_within(self._policy):
            self._captions.note(visit.page)

    def note_verdict(self, visit: Visit) -> None:
        """Counts a page's verdict, once that is final."""
        self._partly_healed += visit.verdict == Verdict.PARTLY_HEALED
        self.suspect(any(finding.incident == "no data" for finding in visit.findings))
        self._has_other_trouble |= any(finding.incident not in (None, "change") for finding in visit.findings)

    def note_missed(self, pages: int) -> None:
        """So many were left as they were, and have turned out to show a change."""
        self._missed += pages

    def _has_new_names(self, visit: Visit) -> bool:
        page = visit.page
        is_worth_a_search = visit.run.reads is not None or visit.run.is_silent
        names = page.classes | page.keys if is_worth_a_search else page.classes
        return bool(self._known_names) and not names <= self._known_names

    def baseline(self, state: State, code: SpiderCode) -> Baseline:
        """With other arguments than ever before, a spider may give anything, as an edited one may."""
        if known := state.baselines.get(code.arguments):
            return known
        if state.baselines:
            return Baseline(Summary(pages=list(state.baselines.values())[-1].usual.pages))
        return self.seed

    def is_usual(self, visit: Visit, state: State) -> bool:
        """Whether a page's items may be learned from: no field is, in all of them, unlike that of good crawls."""
        page = visit.page
        baseline = self.baseline(state, page.code)
        if baseline.usual.code != page.code.fingerprint:
            return True
        for output, items in visit.run.outputs.items():
            if _has_unusual_field(items, baseline.usual.tables.get(output, Table())):
                return False
        return baseline.rejected is None or page.classes <= self._known_names

    def _so_far(self, baseline: Baseline, code: SpiderCode) -> tuple[Summary, Circumstances]:
        earlier = baseline.usual.tables
        self.summary.code = code.fingerprint
        declared = _LANGUAGE.search(self.example.page.html, 0, _HEAD) if self.example else None
        self.summary.language = declared[1].lower() if declared else ""
        self.summary.tables = {
            name: tally.table(earlier.get(name, Table()).samples) for name, tally in self._tallies.items()
        }
        return self.summary, replace(self.circumstances, named=code.names)

    def has_lasting_items(self, state: State, code: SpiderCode) -> bool:
        """Whether its items so far are those of a catalogue, and not of a stream or a choosy spider."""
        baseline = self.baseline(state, code)
        outputs = [name for name in self._tallies if output_kind(name) == "item"]
        return CrawlComparison(baseline, *self._so_far(baseline, code)).are_lasting(outputs)

    def take_spiders_total(self, items: int, are_lasting: bool) -> None:
        """For the one page type that is judged by the items of all."""
        self.summary.spider_items = items
        self.circumstances = replace(self.circumstances, has_lasting_items=are_lasting)

    def has_findings(self, state: State, code: SpiderCode) -> bool:
        baseline = self.baseline(state, code)
        return bool(CrawlComparison(baseline, *self._so_far(baseline, code)).findings())

    def early_findings(self, state: State, code: SpiderCode) -> list[Objection]:
        """Of the fields, in the middle of a crawl."""
        baseline = self.baseline(state, code)
        return (
            list(CrawlComparison(baseline, *self._so_far(baseline, code)).of_fields()) if baseline.usual.tables else []
        )

    def finish(self, state: State, code: SpiderCode, more: Collection[Objection] = ()) -> tuple[Audit, partial[None]]:
        """The verdict on all that has come since the last one, and the update that stores it."""
        baseline = self.baseline(state, code)
        summary, circumstances = self._so_far(baseline, code)
        audit, _ = judge(baseline, summary, circumstances)
        audit.findings += more
        if self.has_missed_items:
            audit.findings.append(
                Objection("count", "some of the spider's output could not be read, so it is not vouched for")
            )
        if summary.language == baseline.usual.language and _may_have_other_values(audit):
            audit.findings += self._captions.findings()
        unhealed = [*self._of_unhealed_pages(), *self._of_first_crawl(baseline)]
        audit.findings += unhealed
        is_spoilt = self._has_other_trouble or bool(unhealed or more or self.has_missed_items)
        self.judged_items += self.items
        self._start()
        return audit, partial(_store, code.arguments, baseline, summary, circumstances, audit, is_spoilt)

    def _of_unhealed_pages(self) -> Iterator[Objection]:
        if self._partly_healed:
            yield Objection("fill", f"{plural(self._partly_healed, 'page')} could be healed only in part")
        if self._missed:
            yield Objection("fill", f"{plural(self._missed, 'page')} went unhealed before the change was proven")

    def _of_first_crawl(self, baseline: Baseline) -> Iterator[Objection]:
        """It is taken to be right, unless the callback has never worked."""
        if not baseline.usual.pages and 0 < self._raised_for_nothing == self.summary.pages:
            yield Objection("fill", "the callback raised an exception on every page, and gave nothing")


def _lacks_something(visit: Visit) -> bool:
    """Whether a page lacks what the callback reads, as a sold-out product's may."""
    return visit.diagnosis is not None and bool(visit.diagnosis.broken or visit.diagnosis.lost)


def _is_healing(finding: Finding) -> bool:
    return bool(finding.edits) and not finding.is_extracted


def _shows_passing_over(finding: Finding) -> bool:
    return finding.lesson.skipped and not finding.doubt


def _has_unusual_field(items: Sequence[Item], usual: Table) -> bool:
    rows = [fields_of(item) for item in items[:_PROBED_ITEMS]]
    for field in rows[0].keys() & usual.columns.keys():
        column, values = usual.columns[field], (row[field] for row in rows if field in row)
        if column.sampled >= PROVEN and not any(is_usual(column, value) for value in values):
            return True
    return False


def _may_have_other_values(audit: Audit) -> bool:
    """False if known records show that all fields are what they were."""
    rows = [row for row in audit.rows if row.known]
    return not rows or any(2 * row.agreeing < row.known for row in rows)


def _store(
    arguments: str,
    fallback: Baseline,
    summary: Summary,
    circumstances: Circumstances,
    audit: Audit,
    is_spoilt: bool,
    state: State,
    _: list[SampleRef],
) -> None:
    """Another worker may have changed the baseline since the verdict."""
    state.audit = audit
    baseline = state.baselines.pop(arguments, None) or fallback
    following = judge(baseline, summary, circumstances)[1]
    for incident in state.incidents:
        _pair_examples(incident, baseline, summary)
    if is_spoilt and following.rejected is None:
        following = baseline.rejecting(summary)
    if following.usual.tables or following.usual.pages or following.rejected:
        state.baselines[arguments] = following


def _pair_examples(incident: Incident, baseline: Baseline, summary: Summary) -> None:
    """A known record tells more than the first values that happened to come."""
    unpaired = {name: report for name, report in incident.fields.items() if report.is_unpaired and report.new}
    then, now = (crawl.tables.get(incident.output, Table()) for crawl in (baseline.usual, summary))
    for name, report in unpaired.items():
        if pairs := KnownRecords(then, now).examples(name):
            report.old, report.new, report.is_unpaired = [old for old, _ in pairs], [new for _, new in pairs], False


# A failed audit as an incident


def as_finding(objections: Collection[Objection], state: State, code: SpiderCode, is_healed: bool) -> Finding:
    """What an incident keeps of a failed audit."""
    kinds = {_KINDS.get(objection.trouble, "crawl") for objection in objections}
    outputs = [name for layout in state.layouts for name in layout.filled]
    return Finding(
        Subject(main_output([*outputs, *state.outputs])),
        incident=min(kinds, key=_BROADEST_FIRST.index),
        known_incident=AUDIT,
        detail="; ".join(finding_text(objection) for objection in objections if not objection.field),
        fields=_reports(objections, state),
        shifts=("content",) if "content" in kinds else (),
        suspends=code.fingerprint if is_healed and _refutes_healing(objections, state) else "",
    )


def _refutes_healing(objections: Iterable[Objection], state: State) -> bool:
    """Whether known records refute a field that no person has given the values of."""
    labelled = {name for version in state.active() if version.learned_from == "label" for name in version.fields}
    return any(objection.refutes and objection.field not in labelled for objection in objections)


def _reports(objections: Iterable[Objection], state: State) -> dict[str, FieldReport]:
    """The values of a field that the spider leaves out by choice must not reach the log."""
    withheld = {name for output in state.outputs.values() for name in output.withheld}
    of_fields = (objection for objection in objections if objection.field)
    return {objection.field: _report(objection, objection.field in withheld) for objection in of_fields}


def _report(objection: Objection, is_withheld: bool) -> FieldReport:
    examples = [] if is_withheld else objection.examples
    old, new = [then for then, _ in examples], [now for _, now in examples]
    is_unpaired = not objection.is_paired
    if is_unpaired:
        old, new = list(filter(None, old)), list(filter(None, new))
    return FieldReport("kept", old, new if any(new) else [], reason=objection.detail, is_unpaired=is_unpaired)


# A first baseline


def seed_of(state: State, samples: Mapping[str, Iterable[Sample]], policy: Policy) -> Baseline:
    """A first baseline from stored pages, by output: those that an earlier release kept, or that `learn` was given."""
    tables = {}
    for output, pages in samples.items():
        tally = Tally(date.today().toordinal(), policy.key_fields)
        for sample in pages:
            for n, item in enumerate(sample.items):
                tally.add(item, "" if n else sample.labels.url)
        tables[output] = tally.table()
    pages_seen = sum(layout.pages for layout in state.layouts) or sum(
        len(version.samples) for version in state.active()
    )
    return Baseline(Summary(state.code, pages=pages_seen, tables=tables))


def samples_for_seed(state: State) -> dict[str, list[SampleRef]]:
    """Those of the items that the spider, as it was last, or a person has given."""
    if state.baselines:
        return {}
    by_url: dict[str, dict[str, SampleRef]] = {}  # for each output
    for source in _sources_of_samples(state):
        if output_kind(source.output) == "item" and (source.code == state.code or not state.code):
            by_url.setdefault(source.output, {}).update({ref.url: ref for ref in source.samples})
    return {output: list(refs.values()) for output, refs in by_url.items()}


def _sources_of_samples(state: State) -> list[Version | KeptSamples]:
    taught = (version for version in state.active() if not version.is_repair and version.subject.is_direct)
    return [*taught, *state.unlearned]
