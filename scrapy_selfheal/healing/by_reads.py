"""Adds what the callback's own queries say of a changed page to what the matcher has located on it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ..page.text import fold
from ..page.tree import Element, element_of
from ..policy import PROVEN
from ..reads.model import Read
from ..recovery.outcome import Finding
from ..restore.plan import Group, Plan, Target
from ..restore.reading import PageReader, ReadRecord, on_page, row_of
from ..restore.targets import literals_of
from ..values.fields import Row
from ..wrapper.model import FieldModel, Wrapper
from .locate import Located

_BY_QUERY = Finding(0.95, "the spider's own query still finds it in each record")


def joined(by_names: Located | None, matched: Located) -> Located:
    """The records that putting names back gives, with the fields that only the matcher finds in them."""
    if by_names is None or (matched.no_data or matched.is_other_kind):
        return matched
    ours, theirs = by_names.recovered, matched.recovered
    if (
        2 * len(by_names.layout.wrapper.required_names - {*ours.findings, *theirs.findings})
        >= len(by_names.layout.wrapper.required_names)
        > 0
    ):
        return matched  # a page of another kind has some mark-up in common with any other
    if len(ours.rows) != len(theirs.rows):
        is_poorer = len(ours.rows) * len(ours.findings) < len(theirs.rows) * len(theirs.findings)
        return matched if is_poorer else replace(by_names, tried=matched.tried)

    def count(rows: Sequence[Row], name: str) -> int:
        return sum(bool(row.get(name)) for row in rows)

    names = [name for name in theirs.findings if count(theirs.rows, name) > count(ours.rows, name)]
    rows = [
        own | {name: other.get(name, []) for name in names} for own, other in zip(ours.rows, theirs.rows, strict=True)
    ]
    recovered = replace(
        theirs,
        heads=ours.heads,
        rows=rows,
        findings=ours.findings | {name: theirs.findings[name] for name in names},
        doubtful={name: chance for name, chance in theirs.doubtful.items() if name not in ours.findings},
        support=theirs.support | {name: 0.0 for name in ours.findings if name not in names},
        confidence=max(ours.confidence, theirs.confidence),
    )
    return replace(by_names, recovered=recovered, tried=matched.tried, matches=matched.matches or by_names.matches)


def with_inner_reads(located: Located, group: Group, reader: PageReader) -> Located:
    """Where only the query for the records is lost, those inside it give the fields that the matcher is unsure of."""
    plan, recovered, wrapper = reader.plan, located.recovered, located.layout.wrapper
    lacking = {model.name for model in wrapper.present} - recovered.findings.keys()
    if len(group.records) != 1 or not (lacking and located.rows and located.by_recovery):
        return located
    key = group.records[0]
    targets = {n: target for n, target in plan.targets_of(group).items() if key in plan.chain(target.read)[:-1]}
    choices = (located.heads, [head.getparent() for head in located.heads])
    tables = [_rows_in(heads, key, targets, reader, located) for heads in choices if len(set(heads)) == len(heads)]
    rows = max(tables, key=lambda rows: len(_agreed(rows, located)), default=[])
    agreed, given = _agreed(rows, located), {name for row in rows for name, cells in row.items() if cells}
    is_same_inside = len(agreed) > 1 and agreed == given & recovered.findings.keys()
    # A query for a tag or a position matches by chance, unless the others show that the record is as it was.
    named = {
        part.field
        for target in targets.values()
        for part in target.parts
        if any("@" in read.xpath and literals_of(read) for read in _inside(reader, key, target))
    }
    taken = {cell.ref for row in located.rows for cells in row.values() for cell in cells}
    names = [
        name
        for name in sorted(lacking & given)
        if is_same_inside or (name in named and name in recovered.doubtful)
        if taken.isdisjoint(cell.ref for row in rows for cell in row.get(name, ()))
    ]
    if not names:
        return located
    completed = replace(
        recovered,
        rows=[own | {name: more.get(name, []) for name in names} for own, more in zip(located.rows, rows, strict=True)],
        findings=recovered.findings | dict.fromkeys(names, _BY_QUERY),
        doubtful={name: chance for name, chance in recovered.doubtful.items() if name not in names},
    )
    return replace(located, recovered=completed)


def _inside(reader: PageReader, key: int, target: Target) -> list[Read]:
    chain = reader.plan.chain(target.read)
    return [reader.plan.by_key[step] for step in chain[chain.index(key) + 1 :]]


def _rows_in(
    heads: Sequence[Element], key: int, targets: Mapping[int, Target], reader: PageReader, located: Located
) -> list[Row]:
    tree = located.context.page.tree
    records = (ReadRecord({}, {n: reader.texts(own, {key: head}) for n, own in targets.items()}) for head in heads)
    return [
        {
            name: [own for cell in cells if (own := on_page(cell, element_of(cell.source), tree))]
            for name, cells in row_of(targets, record).items()
        }
        for record in records
    ]


def _agreed(rows: Sequence[Row], located: Located) -> set[str]:
    """The fields for which the first rows have what the matcher found."""

    def texts(column: Sequence[Row], name: str) -> list[list[str]]:
        return [[fold(cell.text) for cell in row.get(name, ())] for row in column[:PROVEN]]

    found = (name for name in located.recovered.findings if any(texts(rows, name)))
    return {name for name in found if texts(rows, name) == texts(located.rows, name)}


def without_stand_ins(located: Located, targets: Iterable[Target], is_calm: bool, has_worked: bool) -> Located:
    """Leave out what may stand in a value's place to say that there is none, so that the callback sees it missing.

    That is 'Sold out' for an element that always said 'In stock', or a bare '…'. On a page that the callback can
    otherwise read, it is also an odd text, or a plain one where there always was a link.
    """
    page, other = located.context.page, changed_constants(located.layout.wrapper, located.rows, targets)
    for model in located.layout.wrapper.fields:
        cells = [cell for row in located.rows for cell in row.get(model.name, ())]
        texts, values = [cell.text for cell in cells], model.original_values
        is_lone = bool(located.context.items) and located.by_recovery and len(located.rows) == len(texts) == 1
        is_filler = bool(texts) and not any(map(_says_anything, texts)) and all(map(_says_anything, values.values))
        is_suspect = is_lone and is_calm and has_worked
        is_odd = is_suspect and (values.is_odd(texts[0]) or _has_lost_its_link(model, page.element(cells[0])))
        if is_odd or (is_lone and is_filler):
            other.add(model.name)
    if not other:
        return located
    rows = [{name: cells for name, cells in row.items() if name not in other} for row in located.rows]
    findings = {name: finding for name, finding in located.recovered.findings.items() if name not in other}
    return replace(located, recovered=replace(located.recovered, rows=rows, findings=findings))


def changed_constants(wrapper: Wrapper, rows: Sequence[Row], targets: Iterable[Target]) -> set[str]:
    """The fields whose element the callback may only test for, which always said one thing and now says another."""
    tested = {part.field for target in targets if target.is_element for part in target.parts}
    return {
        model.name
        for model in wrapper.fields
        if model.name in tested and len(known := model.original_values.known) == 1 < model.original_values.records
        if any(cell.text.lower() not in known for row in rows for cell in row.get(model.name, ()))
    }


def _has_lost_its_link(model: FieldModel, element: Element) -> bool:
    return model.context.features.linked == 1 and not element.xpath("ancestor::a | descendant-or-self::a")


def _says_anything(text: str) -> bool:
    return any(map(str.isalnum, text))


def rows_of(plan: Plan, group: Group, records: Sequence[ReadRecord], wrapper: Wrapper) -> list[Row]:
    rows = (row_of(plan.targets_of(group), record) for record in records)
    return [{name: cells for name, cells in row.items() if name in wrapper.by_name} for row in rows]
