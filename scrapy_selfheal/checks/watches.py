"""Trouble that no wrapper has judged, and that shows once a page's callback has run. Nothing is edited for it.

To raise a new alarm, write a function that gives a `Finding` for it, and add that to `WATCHES`.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..changes import Change, ChangeKey
from ..deciding.no_data import obstacle
from ..model.code import SpiderCode
from ..model.finding import Doubt, Finding, ForLearning, Verdict
from ..model.knowledge import Knowledge
from ..model.layouts import is_whole, layouts_for, lost_keys
from ..model.restoration import LostData, Treatment
from ..model.visit import CallbackRun, Visit
from ..outputs import DICTS, Subject, main_output, output_kind
from ..page.text import fold
from ..policy import LONG_RUN
from ..reads.model import Read
from ..store.stand_ins import NOTICE
from ..store.state import FieldReport, Layout, State
from ..values.packing import examples, leaves, size_of
from ..values.parsing import read_number

_FAILED_TRIAL = "the edited spider got this page as it is, and still cannot read it"
_MAY_BE_WRONG = "the spider's values may be wrong"
_SHORTEST_RECORD = 6  # characters; fewer may stand in another text by chance


class Watch(NamedTuple):
    look: Callable[[Visit, Knowledge], Finding | None]
    speaks_beside_others: bool = False  # or else only of a page on which nothing else was found amiss


def watched(visit: Visit, known: Knowledge) -> tuple[Finding, ...]:
    """The findings of a visit, with those of the watches."""
    for watch in WATCHES:
        is_in_trouble = visit.has_incident or visit.has_edits
        if is_in_trouble and not watch.speaks_beside_others:
            continue
        if alarm := watch.look(visit, known):
            others = (finding for finding in visit.findings if is_in_trouble or finding.subject != alarm.subject)
            visit = visit.with_findings([*(other for other in others if not _is_vaguer(other, alarm)), alarm])
    return visit.findings


def _is_vaguer(finding: Finding, alarm: Finding) -> bool:
    """Whether it would only put its own words in the place of the alarm's, in the same incident."""
    return (finding.subject, finding.incident) == (alarm.subject, alarm.incident) and not finding.edits


# A page that misleads its callback


def misled_callback(visit: Visit, known: Knowledge) -> Finding | None:
    """For what misleads the callback and was left in the page, as far as it matters."""
    if visit.restoration is None:
        return None
    layout, reports = visit.restoration.layout, dict[str, FieldReport]()
    may_be_mended = known.may_be_mended(visit.page.code)
    for change in visit.restoration.misleading:
        reports |= _of_misled_read(change, layout, visit.run, may_be_mended) or _of_misled_page(
            change, layout, visit.run
        )
    if not reports:
        return None
    output = min(layout.outputs or layout.filled, key=output_kind)
    lesson = ForLearning(sample=visit.page.sample(visit.run.outputs.get(output, [])))
    return Finding(Subject(output), incident="content", shifts=("context",), fields=reports, lesson=lesson)


def _kept(change: Change, shown: Sequence[str] = ()) -> FieldReport:
    return FieldReport("kept", new=examples(shown), reason=_MAY_BE_WRONG, change=change.in_words, key=change.key)


def _of_misled_page(change: Change, layout: Layout, run: CallbackRun) -> dict[str, FieldReport]:
    """A spider that makes other queries than it did may well provide for the change."""
    if change.read or not layout.reads:
        return {}
    has_new_reads = run.reads is not None and not run.reads.keys() <= {read.key for read in layout.reads}
    return {} if has_new_reads else {change.kind.code: _kept(change)}


def _of_misled_read(change: Change, layout: Layout, run: CallbackRun, may_be_mended: bool) -> dict[str, FieldReport]:
    """A spider that has just been mended is right, unless its items show else."""
    read = change.read
    if read is None:
        return {}
    made = read if run.reads is None else run.reads.get(read.key)
    if made is None:
        return {}
    if key := _key_with_wrong_text(change, layout, run):
        return {key: _kept(change, change.wrong_texts)}
    report = {read.css or read.xpath: _kept(change)}
    if change.can_be_corrected and made.takes_first:
        return report
    is_used_as_before = change.is_taken and made.takes_first == read.takes_first
    return report if is_used_as_before and not may_be_mended else {}


def _key_with_wrong_text(change: Change, layout: Layout, run: CallbackRun) -> str:
    """The key, of those that items always have, under which an item has what a read should not have given."""
    for output, items in run.outputs.items():
        usual_keys = layout.filled.get(output, ())
        for item in items:
            values = [(path[0], value) for path, value in leaves(item) if path and path[0] in usual_keys]
            if key := _holder(change.wrong_texts, values):
                return key
    return ""


def _holder(wrong_texts: Sequence[str], values: Sequence[tuple[str, object]]) -> str:
    """`values` are those of one item, each with its key."""
    texts, numbers = set(map(fold, wrong_texts)), {size_of(read_number(text)) for text in wrong_texts} - {None}
    for key, value in values:
        is_wrong = fold(value) in texts if isinstance(value, str) else size_of(value) in numbers
        if is_wrong:
            return key
    return values[0][0] if _is_made_of(texts, [value for _, value in values]) else ""


def _is_made_of(texts: Collection[str], values: Sequence[object]) -> bool:
    """Whether one text holds all of an item's texts, as that of a wrong record does."""
    words = [fold(value) for value in values if isinstance(value, str) and "/" not in value]
    return len("".join(words)) >= _SHORTEST_RECORD and any(all(word in text for word in words) for text in texts)


# An edited spider


def failed_trial(visit: Visit, _: Knowledge) -> Finding | None:
    if visit.diagnosis and has_failed_its_trial(visit):
        return Finding.failure(Subject(main_output(visit.diagnosis.layout.filled)), _FAILED_TRIAL)
    return None


def has_failed_its_trial(visit: Visit) -> bool:
    """Whether an edited spider was given a changed page as it is, still makes the broken reads, and still fails."""
    if visit.diagnosis is None or not visit.was(Treatment.TRIAL):
        return False
    diagnosis, made = visit.diagnosis, visit.run.reads or {}
    if any(_still_misleads(change, diagnosis.layout, made) for change in diagnosis.misleading):
        return True
    has_no_reads = not made and not diagnosis.layout.reads
    is_still_made = has_no_reads or bool(diagnosis.lost) or not made.keys().isdisjoint(diagnosis.broken)
    return is_still_made and not is_whole(diagnosis.layout, visit.run)


def _still_misleads(change: Change, layout: Layout, made: Mapping[int, Read]) -> bool:
    if change.read is None:
        return bool(layout.reads) and made.keys() >= {read.key for read in layout.reads}
    again = made.get(change.read.key)
    return change.can_be_corrected and again is not None and again.takes_first == change.read.takes_first


# JSON that has lost paths


def lost_json(visit: Visit, known: Knowledge) -> Finding | None:
    """A path that is lost matters if the output shows it, or if the callback has had it on many records."""
    restoration, run = visit.restoration, visit.run
    if restoration is None or restoration.lost is None or not _is_accountable(visit, restoration.layout):
        return None
    layout, lost = restoration.layout, restoration.lost
    if lost.is_notice and not run.outputs:
        doubt = Doubt(LONG_RUN, is_suspect=False)
        return Finding(
            Subject(layout.json_subject.output), Verdict.NO_DATA, incident="no data", doubt=doubt, detail=NOTICE
        )
    if not lost.paths or _has_been_judged_as_a_wall(visit, layout, known):
        return None
    return _of_lost_paths(layout, lost, run, is_first_crawl=not known.state.crawls)


def _has_been_judged_as_a_wall(visit: Visit, layout: Layout, known: Knowledge) -> bool:
    if not visit.page.is_markup or not visit.run.is_silent:
        return False
    return bool(known.history_of(layout.json_subject.output).wrappers or obstacle(visit.page.tree))


def _of_lost_paths(layout: Layout, lost: LostData, run: CallbackRun, is_first_crawl: bool) -> Finding | None:
    keys = [key for output in run.outputs for key in lost_keys(layout, run, output)]
    if run.is_silent:
        gave = "raised" if run.raised else "gave nothing"
    elif keys:
        gave = f"gave no {', '.join(keys)}"
    elif lost.is_proven and not is_first_crawl:
        gave = "may lack a value"
    else:
        return None
    finding = Finding.failure(layout.json_subject, f"its JSON has changed, and the callback {gave}")
    return replace(finding, doubt=Doubt(LONG_RUN), fields=lost.paths, lacking=dict.fromkeys(keys, 1.0), refused=False)


def _is_accountable(visit: Visit, layout: Layout) -> bool:
    """Whether a callback should give what it gave on a layout: it is the same, and has not refused the page."""
    return layout.serves(visit.page.code.fingerprint) and not visit.run.raised_on_purpose


# A callback that raises


def raises(code: SpiderCode, origin: str = "") -> ChangeKey:
    """How it is noted that a spider did so from the start: anywhere, or at one origin."""
    return ChangeKey("raises", detail=code.fingerprint + origin)


def odd_records(visit: Visit, known: Knowledge) -> Finding | None:
    run = visit.run
    if not run.odd_records:
        return None
    layout, first = _layout_of_output(visit, known.state), run.odd_records[0]
    outputs = (layout.outputs or layout.filled) if layout else [*run.outputs, *known.outputs, DICTS]
    others = f", and failed on {len(run.odd_records) - 1} more" if run.odd_records[1:] else ""
    outcome = "" if run.is_read_to_the_end else "; it did not get to the end of the page"
    detail = f"the callback raised {first.exception} at {first.line} on the record '{first.text}'{others}{outcome}"
    return replace(Finding.failure(Subject(min(outputs, key=output_kind)), detail), is_resumed=True)


def new_exception(visit: Visit, known: Knowledge) -> Finding | None:
    run, state = visit.run, known.state
    if not run.raised or not state.crawls or raises(visit.page.code) in state.accepted:
        return None
    layout = _layout_of_output(visit, state)
    if layout is None or not _is_accountable(visit, layout):
        return None
    subject = Subject(min(layout.outputs or layout.filled, key=output_kind))
    if given := sum(map(len, run.outputs.values())):
        detail = f"the callback raised after {given} of its outputs, and the rest of the page is lost"
        return Finding.failure(subject, detail)
    return replace(Finding.failure(subject, "the callback raised"), doubt=Doubt(LONG_RUN))


def _layout_of_output(visit: Visit, state: State) -> Layout | None:
    if visit.diagnosis and visit.diagnosis.is_new_heir:
        return visit.diagnosis.layout
    layouts = layouts_for(state, visit.page)
    whole = [layout for layout in layouts if visit.run.outputs.keys() >= set(layout.outputs)]
    return next(iter(whole or layouts), None)


WATCHES = [
    Watch(odd_records, speaks_beside_others=True),
    Watch(misled_callback, speaks_beside_others=True),
    Watch(failed_trial),
    Watch(lost_json),
    Watch(new_exception),
]
