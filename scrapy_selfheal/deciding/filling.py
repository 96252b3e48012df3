"""Fills in: writes the values that were decided on into items, where the page could not be restored."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import msgspec

from ..model.finding import Edit, Finding, ItemEdit, Verdict
from ..model.given import GivenItems
from ..store.state import Output
from ..values.fields import Field
from ..values.packing import Item, values_at
from ..wrapper.items import Values, fill, make_items
from ..wrapper.model import Wrapper
from .case import Case
from .locate import Located


def filled_in(located: Located, finding: Finding) -> Finding:
    """The finding with its edits as edits of items, and with what those items then lack."""
    if not finding.edits:
        return finding
    finding = replace(finding, edits=tuple(_item_edits(located, finding.edits)))
    if not finding.is_extracted and (unexplained := _unexplained_gaps(located, finding.created)):
        finding = replace(finding, verdict=Verdict.PARTLY_HEALED, lacking={**finding.lacking, **unexplained})
    return _with_required_fields(located, finding)


def _items_of(case: Case) -> Sequence[Item]:
    assert isinstance(case.given, GivenItems)
    return case.given.items


def _item_edits(located: Located, edits: Sequence[Edit]) -> Iterator[ItemEdit]:
    new_items = _new_items(located, [edit.row for edit in edits if edit.is_new])
    for edit in edits:
        values, deleted = (next(new_items), []) if edit.is_new else _correction(located, edit)
        yield ItemEdit(edit.fields, edit.change, edit.row, edit.index, edit.is_new, values, deleted)


def _new_items(located: Located, rows: Sequence[int]) -> Iterator[Item]:
    case, wrapper = located.case, located.source.wrapper
    request = case.page.context if rows and wrapper.uses_context else {}
    wanted = ({name: held for name, held in located.values[row].items() if name not in case.given_up} for row in rows)
    return make_items(wrapper, wanted, case.output.blank, request, case.choices.dropped)


def _correction(located: Located, edit: Edit) -> tuple[Item, list[str]]:
    """The top-level keys to set in one of the spider's items, and those to delete."""
    wrapper, values = located.source.wrapper, located.values[edit.row]
    edited = [wrapper.by_name[name].field for name in edit.fields]
    item = _items_of(located.case)[edit.index]
    patch = _emptied(item, located.case.output)
    if not all(field.is_flat and values.get(field.name) for field in edited):
        nested, deleted = _nested_correction(item, wrapper, edited, values)
        return patch | nested, deleted
    fill(patch, wrapper, edited, values, {})
    return patch, []


def _emptied(item: Item, output: Output) -> Item:
    """The keys of an item from which a dead query's value was taken."""
    keys = output.dead_values.by_key if output.dead_values else ()
    return {key: None for key in keys if key in item and item[key] is None}


def _nested_correction(item: Item, wrapper: Wrapper, edited: Sequence[Field], values: Values) -> tuple[Item, list[str]]:
    names, keys = {field.name for field in edited}, list(dict.fromkeys(field.path[0] for field in edited))
    patch = {key: _copied(item[key]) for key in keys if key in item}
    fill(patch, wrapper, list(_to_write(wrapper, names, lost={key for key in keys if not item.get(key)})), values, {})
    return patch, [key for key in keys if key not in patch]


def _to_write(wrapper: Wrapper, names: Collection[str], lost: Collection[str]) -> Iterator[Field]:
    """A nested value that the spider has `lost` altogether is made whole, with its constants and blank keys."""
    for field in wrapper.schema:
        if field.path[0] in lost:
            yield field
        elif field.name in names:
            yield msgspec.structs.replace(field, hollow=None)


def _copied(value: Any) -> Any:
    """Only dicts and lists are copied: whatever else the spider put there stays the object that it was."""
    if isinstance(value, dict):
        return {key: _copied(held) for key, held in value.items()}
    return list(map(_copied, value)) if isinstance(value, list) else value


def _unexplained_gaps(located: Located, created: int) -> dict[str, float]:
    """For each usual field whose source we do not know, the share of the page's items without it."""
    case, shares = located.case, {}
    items = _items_of(case)
    for field in located.source.wrapper.schema:
        if field.source == "unknown" and _is_usual(field, case):
            count = created + sum(not values_at(item, field.path) for item in items)
            shares[field.name] = count / (created + len(items))
    return {name: share for name, share in shares.items() if share}


def _is_usual(field: Field, case: Case) -> bool:
    if case.output.kind != "item" or field.name in case.output.optional or case.choices.has_dropped(field):
        return False
    return not case.state.may_lack(case.subject.output, field.name)


def _with_required_fields(located: Located, finding: Finding) -> Finding:
    """Take back the new items that lack a field which the user has named."""
    required = _required_paths(located)
    incomplete, lacking = [], set()
    for edit in finding.item_edits:
        if edit.is_new and (names := {name for name, path in required.items() if not values_at(edit.values, path)}):
            incomplete.append(edit)
            lacking |= names
    return finding.without(incomplete, f"not re-created: SELFHEAL_REQUIRED_FIELDS names {', '.join(sorted(lacking))}")


def _required_paths(located: Located) -> dict[str, tuple[str, ...]]:
    case, schema = located.case, located.source.wrapper.schema
    if case.output.kind != "item":
        return {}
    paths: dict[str, tuple[str, ...]] = {
        key: (key,) for key in (*case.output.blank, *(field.path[0] for field in schema))
    }
    paths |= {field.name: field.path for field in schema}
    named = case.policy.required_fields & paths.keys()
    return {name: paths[name] for name in named if paths[name][0] not in case.choices.dropped}
