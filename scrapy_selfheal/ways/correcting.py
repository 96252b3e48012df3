"""A page without what misleads its callback, where that is a matter of pure form."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from ..changes import ChangeKey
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
from ..model.code import SpiderCode
from ..model.page import MISDECLARED, Page
from ..page.devices import DEVICES, ROWSPAN
from ..page.fingerprints import class_digests
from ..page.limits import CannotSplice
from ..page.markup import take_out, to_html
from ..page.text import fold
from ..page.tree import Element, element_of, parse, whole_text
from ..reads.replay import Replay
from ..restore.misreadings import Misreading, Misreadings
from ..store.state import FieldReport, Layout
from ..values.packing import examples
from ..wrapper.model import Wrapper
from .harm import is_harmless
from .task import Corrected, Draft, Task, is_rolled_back, searches_markup


def correct(
    page: Page, layout: Layout, wrappers: Sequence[Wrapper], accepted: Collection[ChangeKey], is_changed: bool
) -> Corrected | None:
    """None if there is nothing to correct. With `is_changed`, the page has lost values that are yet to be sought."""
    names = new_devices(layout, page, accepted)
    is_decoded_anew = MISDECLARED in names and bool(page.as_utf8)
    devices = [name for name in names if name in DEVICES and _may_matter(name, page, is_changed)]
    if not (is_decoded_anew or devices or any(_in_front(layout, page.root, accepted))):
        return None
    root = parse(page.as_utf8) if is_decoded_anew else page.editable()
    reports: dict[int | str, FieldReport] = {}
    texts: list[str] = []
    given = taken_texts(layout, wrappers, root)
    if is_decoded_anew:
        reports |= reports_of_undoing(layout, taken_texts(layout, wrappers, page.root), given, MISDECLARED)
    for name in devices:
        undone = undo(name, root, layout, wrappers, page.code)
        texts += (fold(element.get("src") or whole_text(element)) for element in undone)
        before, given = given, taken_texts(layout, wrappers, root)
        reports = reports_of_undoing(layout, before, given, name) | reports
    misreadings = list(_in_front(layout, root, accepted))
    for element in dict.fromkeys(element for found in misreadings for element in found.in_front):
        take_out(element, keep_content=False)
    real = page.with_html(page.as_utf8) if is_decoded_anew else page
    corrected = page.with_html(to_html(root, real.html))
    meant = {found.read.key for found in misreadings}
    if ROWSPAN in devices:
        meant |= cell_reads(Replay(layout, root))
    if corrected.html == page.html or not is_harmless(real, corrected, layout, meant):
        return None
    reports = _reports_of(misreadings, taken_texts(layout, wrappers, root)) | reports
    return Corrected(corrected, reports, is_decoded_anew, "\0".join(texts))


def without_results_in_front(restored: Page, layout: Layout, accepted: Collection[ChangeKey]) -> Corrected | None:
    """A restored page without what is struck out or hidden in front of a value. None if it has no such thing."""
    root = restored.editable()
    finder = Misreadings(Replay(layout, root), layout.captions, has_records=False, is_restored=True)
    found = [
        own for read in layout.reads for own in finder.of(read.key) if own.in_front and own.change.key not in accepted
    ]
    if not found:
        return None
    for element in dict.fromkeys(element for own in found for element in own.in_front):
        take_out(element, keep_content=False)
    try:
        corrected = restored.with_html(to_html(root, restored.html))
    except CannotSplice:
        return None
    if not is_harmless(restored, corrected, layout, {own.read.key for own in found}):
        return None
    return Corrected(corrected, _reports_of(found, taken_texts(layout, (), root)))


def _reports_of(misreadings: Sequence[Misreading], given: dict[int | str, list[str]]) -> dict[int | str, FieldReport]:
    """`given` is what the reads give on the corrected page."""
    return {
        found.read.key: FieldReport(
            "replaced",
            examples(found.texts),
            examples(given.get(found.read.key, [])),
            1.0,
            SHOWN_RIGHTLY,
            found.change.in_words,
        )
        for found in misreadings[::-1]
    }


def _may_matter(name: str, page: Page, is_changed: bool) -> bool:
    device = DEVICES[name]
    if not (name == ROWSPAN or is_changed):
        return False
    return class_digests([device.attribute]) <= page.code.classes and bool(page.with_device(name))


def undo(name: str, root: Element, layout: Layout, wrappers: Sequence[Wrapper], code: SpiderCode) -> list[Element]:
    """Returns the elements in which a device was undone. What the callback still reads is spared, but for pure form."""
    device = DEVICES[name]
    elements = list(device.find(root))
    if name == ROWSPAN:
        elements = counted_in(elements, Replay(layout, root), code)
    else:
        read = {element_of(source) for sources in taken_nodes(layout, wrappers, root).values() for source in sources}
        elements = [own for own in elements if read.isdisjoint((*own.iter(), *own.iterancestors()))]
    for element in elements:
        device.undo(element)
    return elements


def _in_front(layout: Layout, root: Element, accepted: Collection[ChangeKey]) -> Iterator[Misreading]:
    finder = misreadings_on(layout, Replay(layout, root))
    misreadings = (found for read in layout.reads for found in finder.of(read.key))
    return (found for found in misreadings if found.in_front and found.change.key not in accepted)


def correct_form(draft: Draft, task: Task) -> None:
    """The way that undoes what misleads a callback. The following way writes the result into the restoration."""
    diagnosis, known = task.diagnosis, task.known
    if not searches_markup(draft, task) or not (known.state.crawls or diagnosis.misleading):
        return
    if not is_rolled_back(task, [task.layout.page_subject], draft.page):
        wrappers = known.taught(task.layout.outputs)
        draft.corrected = correct(draft.page, task.layout, wrappers, known.state.accepted, diagnosis.is_changed)


def hide_results_in_front(draft: Draft, task: Task) -> None:
    """The way that hides what is struck out or hidden in front of a value, once a page has been restored."""
    restoration, layout = draft.restoration, task.layout
    if not restoration.html or not restoration.findings or not layout.reads:
        return
    corrected = without_results_in_front(task.page.with_html(restoration.html), layout, task.known.state.accepted)
    if corrected is None:
        return
    names: dict[int | str, str] = {read.key: read.css or read.xpath for read in layout.reads}
    first, *others = restoration.findings
    first = replace(first, fields={**first.fields, **{names[key]: report for key, report in corrected.reports.items()}})
    draft.restoration = replace(restoration, html=corrected.page.html, root=None, findings=(first, *others))
