"""Whether a callback is misled by a page that it can still read, and the page without what misleads it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from ..page.devices import DEVICES, ROWSPAN
from ..page.fingerprints import class_digests
from ..page.limits import CannotSplice
from ..page.markup import take_out, to_html
from ..page.text import collapse, fold
from ..page.tree import Element, Source, element_of, parse, whole_text
from ..reads.replay import Replay
from ..reads.setting import MOST_RESULTS, POSITIONS, nodes
from ..restore.misreadings import Misreading, Misreadings, counts_on_captions
from ..store.state import FieldReport, OldLayout
from ..values.fields import cells_in
from ..values.packing import examples
from ..wrapper.extract import extract
from ..wrapper.model import Wrapper
from .harm import is_harmless
from .page import MISDECLARED, CrawledPage, SpiderCode

# The work that each of a crawl's early pages earns, in characters times reads: every small one is probed.
_ALLOWANCE = 40_000
_EARLY_PAGES, _LATER_GAP = 32, 64  # later, a change that brings no new mark-up is rare
_PROBED_SCOPES = 5
_NTH_CELL = re.compile(r"(?:\btd|\*)\[(?:\d|position|last|count|\(count)|sibling::")
_WHY = "the page shows the right value"
CHANGES = {name: f"the spider {device.what}" for name, device in DEVICES.items()}
CHANGES[MISDECLARED] = "the page declares another encoding than the UTF-8 that it is in"


@dataclass(frozen=True)
class Misled:
    """What a cheap look finds."""

    misreadings: tuple[Misreading, ...] = ()
    devices: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.misreadings or self.devices)

    @property
    def can_be_corrected(self) -> bool:
        return any(map(_is_pure_form, self.devices)) or any(found.in_front for found in self.misreadings)

    @property
    def left(self) -> Misled:
        """What no correction takes away."""
        misreadings = tuple(found for found in self.misreadings if not found.in_front)
        return Misled(misreadings, frozenset(name for name in self.devices if not _is_pure_form(name)))


def _is_pure_form(device: str) -> bool:
    return device in (MISDECLARED, ROWSPAN)


@dataclass(frozen=True)
class Corrected:
    page: CrawledPage
    reports: Mapping[int | str, FieldReport]  # by the key of a read, or else by field
    is_decoded_anew: bool = False
    texts: str = ""  # folded: those that the real page does not have in their place


def probe(old: OldLayout, page: CrawledPage, number: int, is_due: bool, accepted: Collection[str]) -> Misled:
    """`number` counts the crawl's pages of this type. With `is_due`, the page gets a full look whatever that costs."""
    gap = len(page.html) * max(len(old.reads), 1) // _ALLOWANCE + 1
    is_due |= number % (gap if number <= _EARLY_PAGES else max(gap, _LATER_GAP)) == 0
    replay = Replay(old, page.root, MOST_RESULTS if is_due else _PROBED_SCOPES)
    keys = [key for key in replay.reads if is_due or counts_on_captions(replay, key)]
    finder = _finder(old, replay)
    found = [own for key in keys for own in islice(finder.of(key, not is_due), POSITIONS) if own.change not in accepted]
    devices = devices_met(old, page, replay, accepted) if is_due else frozenset()
    return Misled(tuple(found), devices if old.reads else frozenset(filter(_is_pure_form, devices)))


def _misleads(device: str, old: OldLayout, page: CrawledPage) -> bool:
    """Whether the reads would give something else without a device."""
    root = page.editable()
    for element in list(DEVICES[device].find(root)):
        DEVICES[device].undo(element)
    return bool(_differences(old, _given(old, (), page.root), _given(old, (), root), device))


def _finder(old: OldLayout, replay: Replay) -> Misreadings:
    return Misreadings(replay, old.captions, has_records=old.items > 1.5 * old.pages)


def _new_devices(old: OldLayout, page: CrawledPage, accepted: Collection[str]) -> list[str]:
    """A callback that names one deals with it."""
    known = old.devices | (page.code.names & DEVICES.keys())
    return [name for name, change in CHANGES.items() if name not in known and change not in accepted]


def devices_met(old: OldLayout, page: CrawledPage, replay: Replay, accepted: Collection[str] = ()) -> frozenset[str]:
    """The devices, new to a layout, that matter to what a page's reads give."""
    met = set()
    for name in _new_devices(old, page, accepted):
        if name == MISDECLARED:
            met |= {name} if page.as_utf8 else set()
        elif name == ROWSPAN:
            met |= {name} if _counted_in(page.with_device(name), replay, page.code) else set()
        elif page.with_device(name) and (not old.reads or _misleads(name, old, page)):
            met.add(name)
    return frozenset(met)


def _counted_in(tables: Sequence[Element], replay: Replay, code: SpiderCode) -> list[Element]:
    """Those in which a callback goes to cells by their position, so that it matters to it if they slide."""
    if not replay.reads:
        return [] if code.words.isdisjoint(("td", "tr")) else list(tables)
    results = (result for key in _cell_reads(replay) for result in nodes(replay[key].taken)) if tables else ()
    counted = {table for result in results for table in islice(element_of(result).iterancestors("table"), 1)}
    return [table for table in tables if table in counted]


def _cell_reads(replay: Replay) -> set[int]:
    """The keys of the reads that are made in a row, or that name a position, and of those inside them."""
    counting = {
        key
        for key, read in replay.reads.items()
        if _NTH_CELL.search(read.xpath) or any(group.scope.tag == "tr" for group in replay[key].groups[:1])
    }
    return {key for key in replay.reads if not counting.isdisjoint(replay.chain(key))}


def correct(
    page: CrawledPage, old: OldLayout, wrappers: Sequence[Wrapper], accepted: Collection[str], is_changed: bool
) -> Corrected | None:
    """None if there is nothing to correct. With `is_changed`, the page has lost values that are yet to be sought."""
    names = _new_devices(old, page, accepted)
    is_decoded_anew = MISDECLARED in names and bool(page.as_utf8)
    devices = [name for name in names if name in DEVICES and _may_matter(name, page, is_changed)]
    if not (is_decoded_anew or devices or any(_in_front(old, page.root, accepted))):
        return None
    root = parse(page.as_utf8) if is_decoded_anew else page.editable()
    reports: dict[int | str, FieldReport] = {}
    texts: list[str] = []
    given = _given(old, wrappers, root)
    if is_decoded_anew:
        reports |= _differences(old, _given(old, wrappers, page.root), given, MISDECLARED)
    for name in devices:
        undone = undo(name, root, old, wrappers, page.code)
        texts += (fold(element.get("src") or whole_text(element)) for element in undone)
        before, given = given, _given(old, wrappers, root)
        reports = _differences(old, before, given, name) | reports
    misreadings = list(_in_front(old, root, accepted))
    for element in dict.fromkeys(element for found in misreadings for element in found.in_front):
        take_out(element, keep_content=False)
    real = page.with_html(page.as_utf8) if is_decoded_anew else page
    corrected = page.with_html(to_html(root, real.html))
    meant = {found.read.key for found in misreadings}
    if ROWSPAN in devices:
        meant |= _cell_reads(Replay(old, root))
    if corrected.html == page.html or not is_harmless(real, corrected, old, meant):
        return None
    reports = _reports_of(misreadings, _given(old, wrappers, root)) | reports
    return Corrected(corrected, reports, is_decoded_anew, "\0".join(texts))


def without_results_in_front(restored: CrawledPage, old: OldLayout, accepted: Collection[str]) -> Corrected | None:
    """A restored page without what is struck out or hidden in front of a value. None if it has no such thing."""
    root = restored.editable()
    finder = Misreadings(Replay(old, root), old.captions, has_records=False, is_restored=True)
    found = [own for read in old.reads for own in finder.of(read.key) if own.in_front and own.change not in accepted]
    if not found:
        return None
    for element in dict.fromkeys(element for own in found for element in own.in_front):
        take_out(element, keep_content=False)
    try:
        corrected = restored.with_html(to_html(root, restored.html))
    except CannotSplice:
        return None
    if not is_harmless(restored, corrected, old, {own.read.key for own in found}):
        return None
    return Corrected(corrected, _reports_of(found, _given(old, (), root)))


def _reports_of(misreadings: Sequence[Misreading], given: dict[int | str, list[str]]) -> dict[int | str, FieldReport]:
    """`given` is what the reads give on the corrected page."""
    return {
        found.read.key: FieldReport(
            "replaced", examples(found.texts), examples(given.get(found.read.key, [])), 1.0, _WHY, found.change
        )
        for found in misreadings[::-1]
    }


def _may_matter(name: str, page: CrawledPage, is_changed: bool) -> bool:
    device = DEVICES[name]
    if not (name == ROWSPAN or is_changed):
        return False
    return class_digests([device.attribute]) <= page.code.classes and bool(page.with_device(name))


def undo(name: str, root: Element, old: OldLayout, wrappers: Sequence[Wrapper], code: SpiderCode) -> list[Element]:
    """Returns the elements in which a device was undone. What the callback still reads is spared, but for pure form."""
    device = DEVICES[name]
    elements = list(device.find(root))
    if name == ROWSPAN:
        elements = _counted_in(elements, Replay(old, root), code)
    else:
        read = {element_of(source) for sources in _sources(old, wrappers, root).values() for source in sources}
        elements = [own for own in elements if read.isdisjoint((*own.iter(), *own.iterancestors()))]
    for element in elements:
        device.undo(element)
    return elements


def _in_front(old: OldLayout, root: Element, accepted: Collection[str]) -> Iterator[Misreading]:
    finder = _finder(old, Replay(old, root))
    misreadings = (found for read in old.reads for found in finder.of(read.key))
    return (found for found in misreadings if found.in_front and found.change not in accepted)


def _sources(old: OldLayout, wrappers: Sequence[Wrapper], root: Element) -> dict[int | str, list[Source]]:
    """The nodes that the callback takes, as far as its reads or else its wrappers show them."""
    if not old.reads:
        rows = [row for wrapper in wrappers for row in extract(wrapper, root).rows]
        names = set[str]().union(*rows)
        return {name: [cell.source for cell in cells_in(rows, name)] for name in names}
    replay = Replay(old, root)
    return {key: list(nodes(replay[key].results)) for key in replay.leaves}


def _given(old: OldLayout, wrappers: Sequence[Wrapper], root: Element) -> dict[int | str, list[str]]:
    """The texts of those nodes."""
    sources = _sources(old, wrappers, root)
    return {key: [collapse(whole_text(source)) for source in own] for key, own in sources.items()}


def _differences(
    old: OldLayout, before: dict[int | str, list[str]], after: dict[int | str, list[str]], device: str
) -> dict[int | str, FieldReport]:
    """What undoing a device has changed for the callback."""
    titles: dict[int | str, str] = {read.key: read.title for read in old.reads}
    firsts = {read.key for read in old.reads if read.takes_first or read.usual.widths == {1}}
    reports = {}
    for key, texts in after.items():
        had = before.get(key, [])
        if fold("".join(texts)) != fold("".join(had)) or (key in firsts and texts[:1] != had[:1]):
            change = CHANGES[device].replace("the spider", titles.get(key, "the spider"))
            first = next((n for n, (one, other) in enumerate(zip(had, texts, strict=False)) if one != other), 0)
            reports[key] = FieldReport("replaced", examples(had[first:]), examples(texts[first:]), 1.0, _WHY, change)
    return reports
