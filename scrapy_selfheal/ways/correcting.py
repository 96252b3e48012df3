"""The ways that take from a page what misleads its callback, where that is a matter of pure form."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..checks.devices import (
    SHOWN_RIGHTLY,
    cell_reads,
    counted_in,
    misreadings_on,
    new_devices,
    reports_of_undoing,
    taken_nodes,
    taken_texts,
)
from ..model.page import MISDECLARED, Page
from ..page.devices import DEVICES, ROWSPAN
from ..page.fingerprints import class_digests
from ..page.limits import CannotSplice
from ..page.markup import take_out, to_html
from ..page.text import fold
from ..page.tree import Element, element_of, whole_text
from ..reads.replay import Replay
from ..restore.misreadings import Misreading, Misreadings
from ..store.state import FieldReport
from ..values.packing import examples
from .harm import is_harmless
from .task import Corrected, Draft, Task, is_rolled_back, searches_markup
from .telling_parts import query_name

_Reports = dict[int | str, FieldReport]  # by the key of a read, or else by field
_Texts = dict[int | str, list[str]]  # what the callback takes, by the key of a read or else by field


def correct_form(draft: Draft, task: Task) -> None:
    """The way that undoes what misleads a callback. The following way writes the result into the restoration."""
    if not searches_markup(draft, task) or not (task.known.state.crawls or task.diagnosis.misleading):
        return
    if not is_rolled_back(task, [task.layout.page_subject], draft.page):
        draft.corrected = _Corrector(draft.page, task).corrected()


class _Corrector:
    def __init__(self, page: Page, task: Task) -> None:
        self._page, self._task, self._layout = page, task, task.layout
        self._wrappers = task.known.taught(task.layout.outputs)
        names = new_devices(task.layout, page, task.known.state.accepted)
        self._decodes_anew = MISDECLARED in names and bool(page.as_utf8)
        self._devices = [name for name in names if name in DEVICES and self._may_matter(name)]

    def _may_matter(self, device: str) -> bool:
        """Only `rowspan` misleads by itself. Any other device counts on a page that has lost values."""
        if device != ROWSPAN and not self._task.diagnosis.is_changed:
            return False
        is_spelled = class_digests([DEVICES[device].attribute]) <= self._page.code.classes
        return is_spelled and bool(self._page.with_device(device))

    def corrected(self) -> Corrected | None:
        """None if there is nothing to correct, or if that would do harm."""
        page = self._page
        if not (self._decodes_anew or self._devices or any(self._in_front(page.root))):
            return None
        decoded = page.with_html(page.as_utf8) if self._decodes_anew else page
        root = decoded.editable()
        of_decoding = self._reports_of_decoding(root)
        of_devices, undone_texts = self._undo_devices(root)
        misreadings = list(self._in_front(root))
        _take_out_in_front(misreadings)

        corrected = page.with_html(to_html(root, decoded.html))
        meant = {misreading.read.key for misreading in misreadings}
        if ROWSPAN in self._devices:
            meant |= cell_reads(Replay(self._layout, root))
        if corrected.html == page.html or not is_harmless(decoded, corrected, self._layout, meant):
            return None
        reports = _reports_of(misreadings, self._taken(root)) | of_devices | of_decoding
        return Corrected(corrected, reports, self._decodes_anew, "\0".join(undone_texts))

    def _reports_of_decoding(self, decoded: Element) -> _Reports:
        if not self._decodes_anew:
            return {}
        return reports_of_undoing(self._layout, self._taken(self._page.root), self._taken(decoded), MISDECLARED)

    def _undo_devices(self, root: Element) -> tuple[_Reports, list[str]]:
        """Edits a tree. Returns what that changes for the callback, and the folded texts of the edited elements."""
        reports: _Reports = {}
        texts = []
        for device in self._devices:
            before, elements = self._taken(root), self._to_undo(device, root)
            for element in elements:
                DEVICES[device].undo(element)
            texts += [fold(element.get("src") or whole_text(element)) for element in elements]
            reports = reports_of_undoing(self._layout, before, self._taken(root), device) | reports
        return reports, texts

    def _to_undo(self, device: str, root: Element) -> list[Element]:
        """The elements with a device. What the callback still reads is spared, but for `rowspan`."""
        elements = list(DEVICES[device].find(root))
        if device == ROWSPAN:
            return counted_in(elements, Replay(self._layout, root), self._page.code)
        taken = taken_nodes(self._layout, self._wrappers, root)
        read = {element_of(source) for sources in taken.values() for source in sources}
        return [element for element in elements if read.isdisjoint((*element.iter(), *element.iterancestors()))]

    def _in_front(self, root: Element) -> Iterator[Misreading]:
        return _results_in_front(misreadings_on(self._layout, Replay(self._layout, root)), self._task)

    def _taken(self, root: Element) -> _Texts:
        return taken_texts(self._layout, self._wrappers, root)


def hide_results_in_front(draft: Draft, task: Task) -> None:
    """The way that hides what is struck out or hidden in front of a value, once a page has been restored."""
    restoration = draft.restoration
    if not restoration.html or not restoration.findings or not task.layout.reads:
        return
    corrected = _without_results_in_front(task.page.with_html(restoration.html), task)
    if corrected is None:
        return
    names: dict[int | str, str] = {read.key: query_name(read) for read in task.layout.reads}
    reports = {names[key]: report for key, report in corrected.reports.items()}
    first, *others = restoration.findings
    first = replace(first, fields={**first.fields, **reports})
    draft.restoration = replace(restoration, html=corrected.page.html, root=None, findings=(first, *others))


def _without_results_in_front(restored: Page, task: Task) -> Corrected | None:
    """None if a restored page has no such result, or cannot do without it."""
    layout, root = task.layout, restored.editable()
    finder = Misreadings(Replay(layout, root), layout.captions, has_records=False, is_restored=True)
    misreadings = list(_results_in_front(finder, task))
    if not misreadings:
        return None
    _take_out_in_front(misreadings)
    try:
        corrected = restored.with_html(to_html(root, restored.html))
    except CannotSplice:
        return None
    if not is_harmless(restored, corrected, layout, {misreading.read.key for misreading in misreadings}):
        return None
    return Corrected(corrected, _reports_of(misreadings, taken_texts(layout, (), root)))


def _results_in_front(finder: Misreadings, task: Task) -> Iterator[Misreading]:
    """Where a read meets something else before its value, and that has not been accepted."""
    for read in task.layout.reads:
        for misreading in finder.of(read.key):
            if misreading.in_front and misreading.change.key not in task.known.state.accepted:
                yield misreading


def _take_out_in_front(misreadings: Sequence[Misreading]) -> None:
    for element in dict.fromkeys(element for misreading in misreadings for element in misreading.in_front):
        take_out(element, keep_content=False)


def _reports_of(misreadings: Sequence[Misreading], given: _Texts) -> _Reports:
    """Of each read's first misreading. `given` is what the reads give on the corrected page."""
    return {
        misreading.read.key: FieldReport(
            "replaced",
            examples(misreading.texts),
            examples(given.get(misreading.read.key, [])),
            1.0,
            SHOWN_RIGHTLY,
            misreading.change.in_words,
        )
        for misreading in misreadings[::-1]
    }
