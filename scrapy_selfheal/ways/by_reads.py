"""Sets what the callback's own queries give on a changed page beside what the matcher has located on it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from ..deciding.locate import Located
from ..model.page import Page
from ..page.tree import Element, whole_text
from ..recovery.outcome import Recovered
from ..restore.plan import Group, Plan, Target
from ..restore.reading import ReadRecord, row_of
from ..values.fields import Row, cells_in, first_cells_in
from ..wrapper.model import FieldModel, Wrapper
from .renamed import RenamedPage


def rows_of(plan: Plan, group: Group, records: Sequence[ReadRecord], wrapper: Wrapper) -> list[Row]:
    """What a group's reads give, as rows of a wrapper's fields."""
    targets = plan.targets_of(group)
    rows = (row_of(targets, record) for record in records)
    return [{name: cells for name, cells in row.items() if name in wrapper.by_name} for row in rows]


def joined(by_names: Located | None, matched: Located) -> Located:
    """The records that putting names back gives, with the fields that only the matcher finds in them."""
    if by_names is None or matched.no_data or matched.is_other_kind:
        return matched
    named, found = by_names.recovered, matched.recovered
    required = by_names.source.wrapper.required_names
    if required and 2 * len(required - {*named.found, *found.found}) >= len(required):
        return matched  # a page of another kind has some mark-up in common with any other
    if len(named.rows) == len(found.rows):
        return replace(by_names, recovered=_merged(named, found), tried=matched.tried, matches=matched.matches)
    if len(named.rows) * len(named.found) < len(found.rows) * len(found.found):
        return matched
    return replace(by_names, tried=matched.tried)


def _merged(named: Recovered, matched: Recovered) -> Recovered:
    """Of the same records. A field is the matcher's if that finds it in more of them."""
    better = [name for name in matched.found if _filled(matched.rows, name) > _filled(named.rows, name)]
    pairs = zip(named.rows, matched.rows, strict=True)
    return replace(
        matched,
        heads=named.heads,
        rows=[row | {name: matched_row.get(name, []) for name in better} for row, matched_row in pairs],
        found=named.found | {name: matched.found[name] for name in better},
        doubtful={name: chance for name, chance in matched.doubtful.items() if name not in named.found},
        support=matched.support | {name: 0.0 for name in named.found if name not in better},
        confidence=max(named.confidence, matched.confidence),
    )


def _filled(rows: Sequence[Row], name: str) -> int:
    return len(first_cells_in(rows, name))


def with_blanks_kept(located: Located, group: Group, renamed: RenamedPage) -> Located:
    """Leaves a field empty in the records whose own element for it is there under its old names, and is empty.

    An `<input>` without a value says that its record has none. What was located for it elsewhere is a neighbour's.
    """
    records, page = renamed.reader.records(group), located.case.page
    if len(records) != len(located.rows):
        return located
    pairs = zip(located.rows, records, strict=True)
    rows = [_within(row, _blank_elements(group, record, renamed), page) for row, record in pairs]
    emptied = {name for name in located.recovered.found if _filled(located.rows, name) and not _filled(rows, name)}
    return replace(located, recovered=_without_fields(replace(located.recovered, rows=rows), emptied))


def _within(row: Row, blanks: Mapping[str, set[Element]], page: Page) -> Row:
    """A field whose element is blank keeps only what stands in that, as a value in another attribute does."""
    kept = {name: [cell for cell in row[name] if page.element(cell) in blanks[name]] for name in row.keys() & blanks}
    return row | kept


def _blank_elements(group: Group, record: ReadRecord, renamed: RenamedPage) -> dict[str, set[Element]]:
    """For each field whose reads reach only elements without any text, those elements on the real page."""
    targets, blanks = renamed.reader.plan.targets_of(group), dict[str, set[Element]]()
    given = row_of(targets, record)
    for target in targets.values():
        if any(map(given.get, target.fields)):
            continue
        reached = renamed.reader.reached(target.read, record.scopes)
        if _are_blank(reached):
            real = {renamed.copy.originals.get(inner) for element in reached for inner in element.iter()}
            blanks |= dict.fromkeys(target.fields, real)
    return blanks


def _are_blank(elements: Sequence[Element]) -> bool:
    return bool(elements) and not any(whole_text(element).strip() for element in elements)


def without_stand_ins(located: Located, targets: Iterable[Target], is_readable: bool) -> Located:
    """Leaves out what may stand in a value's place to say that there is none, so that the callback sees it missing.

    That is 'Sold out' for an element that always said 'In stock', or a bare '…'. On a page that otherwise
    `is_readable` for the callback, it is also an odd text, or a plain one where there always was a link.
    """
    stand_ins = changed_constants(located.source.wrapper, located.rows, targets)
    if located.case.given and located.by_recovery and len(located.rows) == 1:
        stand_ins.update(_stand_ins_of_lone_record(located, is_readable))
    return replace(located, recovered=_without_fields(located.recovered, stand_ins)) if stand_ins else located


def without_partial_lists(located: Located, targets: Iterable[Target]) -> Located:
    """Leaves out a list if we are unsure of a part of its members, as of the addresses of links with their words."""
    members, recovered = [target for target in targets if target.member], located.recovered
    lists = {target.member for target in members if not target.fields.isdisjoint(recovered.doubtful)}
    names = {name for target in members if target.member in lists for name in target.fields} & recovered.found.keys()
    if not names:
        return located
    doubtful = recovered.doubtful | {name: recovered.chance(name) for name in names}
    return replace(located, recovered=replace(_without_fields(recovered, names), doubtful=doubtful))


def _without_fields(recovered: Recovered, names: set[str]) -> Recovered:
    rows = [{name: cells for name, cells in row.items() if name not in names} for row in recovered.rows]
    found = {name: match for name, match in recovered.found.items() if name not in names}
    return replace(recovered, rows=rows, found=found)


def _stand_ins_of_lone_record(located: Located, is_readable: bool) -> Iterator[str]:
    for model in located.source.wrapper.fields:
        cells = cells_in(located.rows, model.name)
        if len(cells) != 1:
            continue
        text, element = cells[0].text, located.case.page.element(cells[0])
        is_filler = not _says_anything(text) and all(map(_says_anything, model.original_values.values))
        if is_filler or (is_readable and _is_odd(model, text, element)):
            yield model.name


def _is_odd(model: FieldModel, text: str, element: Element) -> bool:
    if model.original_values.is_odd(text):
        return True
    was_always_a_link = model.context.features.linked == 1
    return was_always_a_link and not element.xpath("ancestor::a | descendant-or-self::a")


def _says_anything(text: str) -> bool:
    return any(map(str.isalnum, text))


def changed_constants(wrapper: Wrapper, rows: Sequence[Row], targets: Iterable[Target]) -> set[str]:
    """The fields whose element the callback may only test for, which always said one thing and now says another."""
    tested = set[str]().union(*(target.fields for target in targets if target.is_element))
    return {model.name for model in wrapper.fields if model.name in tested and _is_changed_constant(model, rows)}


def _is_changed_constant(model: FieldModel, rows: Sequence[Row]) -> bool:
    known = model.original_values.known
    was_constant = len(known) == 1 and model.original_values.records > 1
    return was_constant and any(cell.text.lower() not in known for cell in cells_in(rows, model.name))
