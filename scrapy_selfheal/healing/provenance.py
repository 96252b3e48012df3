"""Which of a callback's items owe something to the edits of their page."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from ..model.finding import Edit, Finding
from ..store.state import Output
from ..values.packing import Item, is_blank, values_at


def edits_by_output(finding: Finding, items: Sequence[Item]) -> list[Edit | None]:
    """For each thing that a callback gave on a restored page, the edit that it owes something to."""
    edits = _in_order(finding, len(items))
    if len(edits) != len(items) or finding.records != len(items):  # the callback filters, splits or merges records
        edits = [_of_any_record(finding, item) for item in items]
    if finding.subject.is_direct:
        return edits
    return [edit and _with_item_keys(edit, item) for edit, item in zip(edits, items, strict=True)]


def _in_order(finding: Finding, count: int) -> list[Edit | None]:
    """One for each record of the restored page, if that has so many."""
    corrections = {edit.index: edit for edit in finding.edits if not edit.is_new}
    added: dict[int, list[Edit]] = defaultdict(list)
    for edit in finding.edits:
        if edit.is_new:
            added[edit.index].append(edit)
    edits: list[Edit | None] = [*added[-1]]
    for index in range(count - finding.created):
        edits += [corrections.get(index), *added[index]]
    return edits


def _of_any_record(finding: Finding, item: Item) -> Edit | None:
    fields = [name for name in finding.edited_fields if name not in item or not is_blank(item[name])]
    return Edit(fields, "", is_new=bool(finding.created)) if fields or finding.created else None


def _with_item_keys(edit: Edit, item: Item) -> Edit:
    """We do not see which fields the callback makes of a read, unless it has the name of one."""
    if not edit.is_new and edit.fields and item.keys() >= set(edit.fields):
        return edit
    return replace(edit, fields=[key for key, value in item.items() if not is_blank(value)])


def lacking_fields(item: Item, required: Collection[str], output: Output | None) -> list[str]:
    """Those of the fields that the user requires which such items have, and this one has not."""
    keys = {*item, *(output.blank if output else ())}
    return sorted(
        name for name in required if name.split(".")[0] in keys and not values_at(item, tuple(name.split(".")))
    )
