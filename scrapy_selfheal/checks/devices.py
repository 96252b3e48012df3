"""Devices of mark-up, such as `rowspan`, that make a callback's queries give something else than a person sees."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from itertools import islice

from ..changes import Change, ChangeKey, Effect, Kind
from ..model.code import SpiderCode
from ..model.page import MISDECLARED, Page
from ..page.devices import DEVICES, ROWSPAN
from ..page.text import collapse, fold
from ..page.tree import Element, Source, element_of, whole_text
from ..reads.model import Read
from ..reads.replay import Replay
from ..reads.setting import nodes
from ..restore.misreadings import Misreadings
from ..store.state import FieldReport, Layout
from ..values.fields import cells_in
from ..values.packing import examples
from ..wrapper.extract import extract
from ..wrapper.model import Wrapper

# By name. Those of pure form can be undone without any proof.
DEVICE_KINDS = {name: Kind(name, Effect.MISLEADS, device.what) for name, device in DEVICES.items()}
DEVICE_KINDS[MISDECLARED] = Kind(
    MISDECLARED, Effect.MISLEADS, "now gets a page that declares another encoding than the UTF-8 that it is in"
)
_PURE_FORM = (MISDECLARED, ROWSPAN)
_NTH_CELL = re.compile(r"(?:\btd|\*)\[(?:\d|position|last|count|\(count)|sibling::")
_SEVERAL_ITEMS = 1.5  # on the average page of a layout, from which its pages are lists
SHOWN_RIGHTLY = "the page shows the right value"


def device_change(name: str) -> Change:
    return Change(DEVICE_KINDS[name], can_be_corrected=name in _PURE_FORM)


def new_devices(layout: Layout, page: Page, accepted: Collection[ChangeKey]) -> list[str]:
    """The devices that a callback is not known to deal with, as it does with one that it names."""
    known = layout.devices | (page.code.names & DEVICES.keys())
    return [name for name in DEVICE_KINDS if name not in known and device_change(name).key not in accepted]


def devices_met(layout: Layout, page: Page, replay: Replay, accepted: Collection[ChangeKey] = ()) -> frozenset[str]:
    """The devices, new to a layout, that matter to what a page's reads give."""
    return frozenset(name for name in new_devices(layout, page, accepted) if _matters(name, layout, page, replay))


def _matters(device: str, layout: Layout, page: Page, replay: Replay) -> bool:
    if device == MISDECLARED:
        return bool(page.as_utf8)
    if device == ROWSPAN:
        return bool(counted_in(page.with_device(device), replay, page.code))
    return bool(page.with_device(device)) and (not layout.reads or _misleads(device, layout, page))


def _misleads(device: str, layout: Layout, page: Page) -> bool:
    """Whether the reads would give something else without a device."""
    root = page.editable()
    for element in list(DEVICES[device].find(root)):
        DEVICES[device].undo(element)
    return bool(reports_of_undoing(layout, taken_texts(layout, (), page.root), taken_texts(layout, (), root), device))


def misreadings_on(layout: Layout, replay: Replay) -> Misreadings:
    return Misreadings(replay, layout.captions, has_records=layout.items > _SEVERAL_ITEMS * layout.pages)


def counted_in(tables: Sequence[Element], replay: Replay, code: SpiderCode) -> list[Element]:
    """The tables in which a callback goes to cells by their position, so that it matters to it if they slide."""
    if not replay.reads:
        return [] if code.words.isdisjoint(("td", "tr")) else list(tables)
    results = (result for key in cell_reads(replay) for result in nodes(replay[key].taken)) if tables else ()
    counted = {table for result in results for table in islice(element_of(result).iterancestors("table"), 1)}
    return [table for table in tables if table in counted]


def cell_reads(replay: Replay) -> set[int]:
    """The keys of the reads that are made in a row, or that name a position, and of those inside them."""
    counting = {
        key
        for key, read in replay.reads.items()
        if _NTH_CELL.search(read.xpath) or any(group.scope.tag == "tr" for group in replay[key].groups[:1])
    }
    return {key for key in replay.reads if not counting.isdisjoint(replay.chain(key))}


def taken_nodes(layout: Layout, wrappers: Sequence[Wrapper], root: Element) -> dict[int | str, list[Source]]:
    """The nodes that the callback takes, as far as its reads or else its wrappers show them."""
    if not layout.reads:
        rows = [row for wrapper in wrappers for row in extract(wrapper, root).rows]
        names = set[str]().union(*rows)
        return {name: [cell.source for cell in cells_in(rows, name)] for name in names}
    replay = Replay(layout, root)
    return {key: list(nodes(replay[key].results)) for key in replay.leaves}


def taken_texts(layout: Layout, wrappers: Sequence[Wrapper], root: Element) -> dict[int | str, list[str]]:
    """The texts that the callback takes, by the key of a read or else by the name of a field."""
    sources = taken_nodes(layout, wrappers, root)
    return {key: [collapse(whole_text(source)) for source in taken] for key, taken in sources.items()}


def reports_of_undoing(
    layout: Layout, before: dict[int | str, list[str]], after: dict[int | str, list[str]], device: str
) -> dict[int | str, FieldReport]:
    """What undoing a device has changed for the callback."""
    reads: dict[int | str, Read] = {read.key: read for read in layout.reads}
    firsts = {read.key for read in layout.reads if read.takes_first or read.usual.widths == {1}}
    reports = {}
    for key, new in after.items():
        old = before.get(key, [])
        if _differ(old, new, takes_first=key in firsts):
            change, start = Change(DEVICE_KINDS[device], reads.get(key)).in_words, _first_difference(old, new)
            reports[key] = FieldReport(
                "replaced", examples(old[start:]), examples(new[start:]), 1.0, SHOWN_RIGHTLY, change
            )
    return reports


def _differ(old: Sequence[str], new: Sequence[str], takes_first: bool) -> bool:
    """How a text is cut into pieces matters only to a callback that takes the first.

    >>> _differ(["12", ".50"], ["12.50"], takes_first=False), _differ(["12", ".50"], ["12.50"], takes_first=True)
    (False, True)
    """
    return fold("".join(old)) != fold("".join(new)) or (takes_first and old[:1] != new[:1])


def _first_difference(old: Sequence[str], new: Sequence[str]) -> int:
    return next((index for index, (one, other) in enumerate(zip(old, new, strict=False)) if one != other), 0)
