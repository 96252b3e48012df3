"""Sets what the callback's own queries give on a changed page beside what the matcher has located on it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..deciding.locate import Located
from ..page.tree import Element
from ..restore.plan import Group, Plan, Target
from ..restore.reading import ReadRecord, row_of
from ..values.fields import Row, cells_in, first_cells_in
from ..wrapper.model import FieldModel, Wrapper


def joined(by_names: Located | None, matched: Located) -> Located:
    """The records that putting names back gives, with the fields that only the matcher finds in them."""
    if by_names is None or (matched.no_data or matched.is_other_kind):
        return matched
    ours, theirs = by_names.recovered, matched.recovered
    if (
        2 * len(by_names.source.wrapper.required_names - {*ours.found, *theirs.found})
        >= len(by_names.source.wrapper.required_names)
        > 0
    ):
        return matched  # a page of another kind has some mark-up in common with any other
    if len(ours.rows) != len(theirs.rows):
        is_poorer = len(ours.rows) * len(ours.found) < len(theirs.rows) * len(theirs.found)
        return matched if is_poorer else replace(by_names, tried=matched.tried)

    def count(rows: Sequence[Row], name: str) -> int:
        return len(first_cells_in(rows, name))

    names = [name for name in theirs.found if count(theirs.rows, name) > count(ours.rows, name)]
    rows = [
        own | {name: other.get(name, []) for name in names} for own, other in zip(ours.rows, theirs.rows, strict=True)
    ]
    recovered = replace(
        theirs,
        heads=ours.heads,
        rows=rows,
        found=ours.found | {name: theirs.found[name] for name in names},
        doubtful={name: chance for name, chance in theirs.doubtful.items() if name not in ours.found},
        support=theirs.support | {name: 0.0 for name in ours.found if name not in names},
        confidence=max(ours.confidence, theirs.confidence),
    )
    return replace(by_names, recovered=recovered, tried=matched.tried, matches=matched.matches or by_names.matches)


def without_stand_ins(located: Located, targets: Iterable[Target], is_calm: bool, has_worked: bool) -> Located:
    """Leave out what may stand in a value's place to say that there is none, so that the callback sees it missing.

    That is 'Sold out' for an element that always said 'In stock', or a bare '…'. On a page that the callback can
    otherwise read, it is also an odd text, or a plain one where there always was a link.
    """
    page, other = located.case.page, changed_constants(located.source.wrapper, located.rows, targets)
    for model in located.source.wrapper.fields:
        cells = cells_in(located.rows, model.name)
        texts, values = [cell.text for cell in cells], model.original_values
        is_lone = bool(located.case.given) and located.by_recovery and len(located.rows) == len(texts) == 1
        is_filler = bool(texts) and not any(map(_says_anything, texts)) and all(map(_says_anything, values.values))
        is_suspect = is_lone and is_calm and has_worked
        is_odd = is_suspect and (values.is_odd(texts[0]) or _has_lost_its_link(model, page.element(cells[0])))
        if is_odd or (is_lone and is_filler):
            other.add(model.name)
    if not other:
        return located
    rows = [{name: cells for name, cells in row.items() if name not in other} for row in located.rows]
    findings = {name: finding for name, finding in located.recovered.found.items() if name not in other}
    return replace(located, recovered=replace(located.recovered, rows=rows, found=findings))


def changed_constants(wrapper: Wrapper, rows: Sequence[Row], targets: Iterable[Target]) -> set[str]:
    """The fields whose element the callback may only test for, which always said one thing and now says another."""
    tested = set[str]().union(*(target.fields for target in targets if target.is_element))
    return {
        model.name
        for model in wrapper.fields
        if model.name in tested and len(known := model.original_values.known) == 1 < model.original_values.records
        if any(cell.text.lower() not in known for cell in cells_in(rows, model.name))
    }


def _has_lost_its_link(model: FieldModel, element: Element) -> bool:
    return model.context.features.linked == 1 and not element.xpath("ancestor::a | descendant-or-self::a")


def _says_anything(text: str) -> bool:
    return any(map(str.isalnum, text))


def rows_of(plan: Plan, group: Group, records: Sequence[ReadRecord], wrapper: Wrapper) -> list[Row]:
    rows = (row_of(plan.targets_of(group), record) for record in records)
    return [{name: cells for name, cells in row.items() if name in wrapper.by_name} for row in rows]
