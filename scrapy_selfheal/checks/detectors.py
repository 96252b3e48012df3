"""Diagnoses a page before its callback runs: which reads or paths are broken, and which are misled.

To notice a new kind of change, write a function that yields a `Change` for it, and add that to `DETECTORS`. If the
change can come without any new mark-up, the gate must run it too: see `_DETECTORS_AT_THE_GATE` there.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

import msgspec

from ..changes import Change, Effect, Kind
from ..data.paths import Path, title_of
from ..model.diagnosis import MOVED_COLUMNS, Diagnosis
from ..model.edited import reads_as_before
from ..model.knowledge import Knowledge
from ..model.layouts import comparable_layouts, is_misheaded
from ..model.page import Page
from ..model.visit import Visit
from ..page.fingerprints import class_digests
from ..policy import RESTYLED, SEVERAL_NAMES
from ..reads.replay import ReadStatus, Replay
from ..reads.setting import MOST_RESULTS, POSITIONS
from ..restore.misreadings import counts_on_captions
from ..store.state import Layout
from .devices import device_change, devices_met, misreadings_on
from .loops import SURPLUS, strays_for
from .lost_data import is_of_another_kind, lost_paths, top_keys
from .odd_texts import odd_changes

_PROBED_SCOPES = 5  # of one read, such as the records of a list: a change of the template shows in any of them
_FIRST_CRAWL = 1000  # pages, after which a crawl that never ends counts as a later one

_READ_KINDS = {
    ReadStatus.LOST: Kind("lost", Effect.BREAKS, ReadStatus.LOST.value),
    ReadStatus.FEWER: Kind("fewer", Effect.BREAKS, ReadStatus.FEWER.value),
    ReadStatus.MOVED: Kind("moved", Effect.ALTERS, ReadStatus.MOVED.value),
    ReadStatus.REORDERED: Kind("reordered", Effect.ALTERS, ReadStatus.REORDERED.value),
    ReadStatus.ABSENT: Kind("absent", Effect.ALTERS, ReadStatus.ABSENT.value),
}
_LOST_NAMES = Kind("names", Effect.ALTERS, "no longer meets the usual class names and ids")
_LOST_PLACES = Kind("places", Effect.ALTERS, "no longer meets its values in their usual places")
_LOST_PATH = Kind("path", Effect.BREAKS, "no longer finds `{}`")


class Examination:
    """One page beside what is known of its page type. Detectors share the work that it has done."""

    def __init__(self, visit: Visit, known: Knowledge, is_thorough: bool = True) -> None:
        """Unless it `is_thorough`, a detector looks only for what can come without any new mark-up."""
        self.page, self.known, self.is_thorough = visit.page, known, is_thorough
        self.layouts = comparable_layouts(known.state, visit.page)
        self._replays = visit.replays

    def replay(self, layout: Layout) -> Replay:
        """The layout's reads, made again on the page. `replay[read.key].taken` is what the callback would get."""
        return self.replay_in(layout, MOST_RESULTS if self.is_thorough else _PROBED_SCOPES)

    def replay_in(self, layout: Layout, most_scopes: int) -> Replay:
        """The same, with each read made in at most so many scopes."""
        for replay in self._replays:
            if replay.profile is layout and replay.most_scopes == most_scopes:
                return replay
        self._replays.append(Replay(layout, self.page.root, most_scopes))
        return self._replays[-1]

    @cached_property
    def lost_data(self) -> tuple[Layout, tuple[Path, ...]] | None:
        """The layout whose JSON the page no longer has whole, with the lost paths."""
        page, known = self.page, self.known
        if not any(layout.data for layout in self.layouts):
            return None
        if not page.is_markup and len(page.html) > known.policy.most_json_characters:
            return None
        lost = lost_paths(self.layouts, page)
        if lost and is_of_another_kind(lost[0], page, known.state, known.has_worked(lost[0].filled)):
            return None
        return lost

    def changes(self, layout: Layout, detectors: Iterable[Detector] | None = None) -> Iterator[Change]:
        """What the detectors find against one layout, without what has been accepted."""
        accepted = self.known.state.accepted
        for detect in DETECTORS if detectors is None else detectors:
            yield from (change for change in detect(layout, self) if change.key not in accepted)


Detector = Callable[[Layout, Examination], Iterable[Change]]


def changed_reads(layout: Layout, exam: Examination) -> Iterable[Change]:
    """The callback's queries that no longer give what they used to."""
    if not layout.is_markup:
        return ()
    replay = exam.replay_in(layout, _PROBED_SCOPES)
    has_new_classes = not exam.page.classes <= layout.classes
    of_json = {source.read for source in layout.data.sources} if layout.data else ()
    changes = [
        Change(_READ_KINDS[replay.status(read.key)], read)
        for read in layout.reads
        if read.xpath not in of_json and _has_changed(replay, read.key, has_new_classes)
    ]
    return () if _can_wait_for_the_callback(changes, layout, exam.known) else changes


def _has_changed(replay: Replay, key: int, has_new_classes: bool) -> bool:
    """In known mark-up, an optional value may well be absent, and a list short."""
    status = replay.status(key)
    if status is ReadStatus.SAME:
        return False
    return has_new_classes or not (status is ReadStatus.ABSENT or replay[key].is_only_short)


def _can_wait_for_the_callback(changes: Sequence[Change], layout: Layout, known: Knowledge) -> bool:
    """Where the callback has worked and all of its items can be filled in, a small difference needs no restoring."""
    if known.is_troubled or any(change.kind.effect is Effect.BREAKS for change in changes):
        return False
    taught = (stored for output in layout.filled for stored in known.history_of(output).taught)
    has_worked = all(known.progress(output).worked for output in layout.filled)
    return has_worked and not any(stored.wrapper.unexplained for stored in taught)


def surplus_in_loops(layout: Layout, exam: Examination) -> Iterator[Change]:
    """Loops that now also match what is no record: an inner list, a blank paragraph or an advert."""
    known = exam.known
    is_only_an_odd_page = known.has_worked(layout.filled) and not known.is_troubled
    if layout.is_markup and not is_only_an_odd_page:
        for strays in strays_for(exam.replay(layout), exam.page.code, known.state):
            yield Change(SURPLUS, strays.loop)


def lost_names(layout: Layout, exam: Examination) -> Iterator[Change]:
    """Without reads, the names that matter are those that the code spells out, or else those that every page had."""
    page = exam.page
    if layout.reads or not layout.is_markup or page.names <= layout.names:
        return
    gone = layout.usual_names - page.names
    is_restyled = len(gone) >= max(RESTYLED * len(layout.usual_names), SEVERAL_NAMES)
    has_failed = _has_failed(layout, exam.known)
    if is_restyled or not gone.isdisjoint(page.code.classes) or (gone and has_failed):
        yield Change(_LOST_NAMES, detail=f"{hash((gone, has_failed))}")


def lost_places(layout: Layout, exam: Examination) -> Iterator[Change]:
    """Without reads, a tag or a span may come or go under the same names. Then a wrapper misses its known places."""
    if layout.reads or not layout.is_markup:
        return
    extractions = map(exam.page.extraction, exam.known.taught(layout.outputs))
    if _has_failed(layout, exam.known) or any(found.lacking or found.known_place_share < 1 for found in extractions):
        yield Change(_LOST_PLACES)


def _has_failed(layout: Layout, known: Knowledge) -> bool:
    return known.is_troubled and not known.has_worked(layout.outputs)


def moved_columns(layout: Layout, exam: Examination) -> Iterator[Change]:
    """Without reads, only a wrapper tells that its values now stand under other headings."""
    if not layout.reads and layout.is_markup and is_misheaded(exam.page, exam.known.taught(layout.outputs)):
        yield Change(MOVED_COLUMNS)


def lost_json_paths(layout: Layout, exam: Examination) -> Iterator[Change]:
    if exam.lost_data and exam.lost_data[0] is layout:
        yield from map(lost_path, exam.lost_data[1])


def lost_path(path: Path) -> Change:
    return Change(_LOST_PATH, detail=title_of(path), path=path)


def misled_reads(layout: Layout, exam: Examination) -> Iterator[Change]:
    """Queries that still match, and give something else: a struck-out price, or the next row of a table."""
    if not layout.is_markup:
        return
    replay = exam.replay(layout)
    finder = misreadings_on(layout, replay)
    for key in replay.reads:
        if exam.is_thorough or counts_on_captions(replay, key):
            misreadings = islice(finder.of(key, only_misplaced=not exam.is_thorough), POSITIONS)
            yield from (misreading.change for misreading in misreadings)


def misleading_devices(layout: Layout, exam: Examination) -> Iterator[Change]:
    """Without reads, nothing shows that a device matters, so only those count that can be undone."""
    if exam.is_thorough and layout.is_markup:
        names = devices_met(layout, exam.page, exam.replay(layout), exam.known.state.accepted)
        changes = map(device_change, sorted(names))
        yield from (change for change in changes if layout.reads or change.can_be_corrected)


def odd_texts(layout: Layout, exam: Examination) -> Iterable[Change]:
    """Texts that the callback parses, in a new shape. Most spiders parse amounts, so those wait for a close look."""
    if not layout.figures or not layout.serves(exam.page.code.fingerprint):
        return ()
    is_close = exam.is_thorough or exam.known.is_troubled
    columns = [column for column in layout.parsed if is_close or not column.are_numbers]
    if not columns:
        return ()
    return odd_changes(columns, exam.page, Replay(layout, exam.page.root), exam.known.turned_columns)


DETECTORS: list[Detector] = [
    changed_reads,
    surplus_in_loops,
    lost_names,
    lost_places,
    moved_columns,
    lost_json_paths,
    misled_reads,
    misleading_devices,
    odd_texts,
]


def _examination(visit: Visit, known: Knowledge) -> Examination:
    exam = Examination(visit, known)
    has_known_marks = any(visit.page.marks <= layout.marks for layout in exam.layouts[:1])
    exam.is_thorough = visit.is_sampled or visit.follows_a_doubt or known.is_misled or not has_known_marks
    return exam


def shows_a_change(visit: Visit, known: Knowledge) -> bool:
    """Whether `diagnose` would find anything. It stops at the first change, and so is quick on a changed page."""
    exam = _examination(visit, known)
    if exam.lost_data:
        return True
    return bool(exam.layouts) and all(any(exam.changes(layout)) for layout in exam.layouts)


def diagnose(visit: Visit, known: Knowledge) -> Diagnosis | None:
    """None if the callback can read the page as it is."""
    exam = _examination(visit, known)
    diagnoses = []
    for layout in [exam.lost_data[0]] if exam.lost_data else exam.layouts:
        changes = tuple(exam.changes(layout))
        if not changes:
            return None
        odd = tuple(change for change in changes if change.kind.effect is Effect.GARBLES)
        diagnoses.append(Diagnosis(layout, tuple(change for change in changes if change not in odd), odd=odd))
    if not diagnoses:
        return None
    # A layout whose queries all still match is the likelier one.
    likeliest = min(diagnoses, key=lambda diagnosis: (diagnosis.is_changed, bool(diagnosis.changes)))
    diagnosis = _with_circumstances(likeliest, visit.page, known)
    if known.state.crawls or visit.number >= _FIRST_CRAWL:
        return diagnosis
    breaks = tuple(change for change in diagnosis.changes if change not in diagnosis.misleading)
    return replace(diagnosis, changes=breaks, odd=(), usual=diagnosis.misleading + diagnosis.odd)


def _with_circumstances(diagnosis: Diagnosis, page: Page, known: Knowledge) -> Diagnosis:
    layout, code = diagnosis.layout, page.code.fingerprint
    if diagnosis.lost:
        diagnosis = replace(diagnosis, new_names=top_keys(page), has_failed=known.is_troubled)
    elif layout.reads:
        diagnosis = replace(diagnosis, new_names=page.classes - layout.classes)
    elif not diagnosis.has_only_moved_columns:
        diagnosis = replace(diagnosis, has_failed=_has_failed(layout, known))
    if layout.serves(code) or not _cannot_be_mended(diagnosis, page, known.state.callback):
        return diagnosis
    return replace(
        diagnosis, layout=msgspec.structs.replace(layout, heirs={**layout.heirs, code: []}), is_new_heir=True
    )


def _cannot_be_mended(diagnosis: Diagnosis, page: Page, callback: str) -> bool:
    """Whether an edited spider surely still needs what a page has lost.

    Where its queries still match, or its keys are still there, it may be mended anywhere, and only a trial can tell.
    """
    if diagnosis.misleading or diagnosis.has_only_moved_columns:
        return False
    if diagnosis.lost:
        keys = {step.name for path in diagnosis.lost for step in path} & page.code.keys
        is_lost = not class_digests(keys) <= page.keys
    else:
        is_lost = bool(diagnosis.broken) or not diagnosis.layout.reads
    return is_lost and reads_as_before(diagnosis.layout, diagnosis.broken, page, callback)
