"""Keeps a value from a record that only has something else in its place, as a guest where others have a chair.

Records that still work show that their page's template is as it was. So what differs in the others is a state, or
another kind of record, unless known records have their old values there.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ..values.fields import Cell, Row
from ..wrapper.model import LONGEST_REMEMBERED, FieldModel
from .locate import Located
from .vouching import under_other_captions

_Remembered = Mapping[str, Sequence[str]]  # of one old page: the texts of each field


def without_other_kinds(located: Located) -> Located:
    """The located rows, without the values that the spider is right to lack."""
    if not located.rows or not located.case.given or not located.case.history.taught or located.source.from_labels:
        return located
    others = {model.name: set(_rows_of_other_kinds(located, model)) for model in located.source.wrapper.fields}
    if not any(others.values()):
        return located
    rows = [
        {name: [] if n in others.get(name, ()) else cells for name, cells in row.items()}
        for n, row in enumerate(located.rows)
    ]
    return replace(located, recovered=replace(located.recovered, rows=rows))


def _rows_of_other_kinds(located: Located, model: FieldModel) -> Iterator[int]:
    blank = located.comparison.differences[model.name].blank
    if not blank or not _still_works(located, model.name):
        return
    yield from set(blank).intersection(under_other_captions(located.rows, model, located.case))
    for rows in _by_new_place(located, model.name, blank).values():
        if not _is_confirmed(located, model.name, rows):
            yield from rows


def _still_works(located: Located, name: str) -> bool:
    """Whether the spider has some record whole, with this field."""
    differences = located.comparison.differences
    return bool(set(differences[name].agreed).difference(*(other.blank for other in differences.values())))


def _by_new_place(located: Located, name: str, rows: Sequence[int]) -> dict[int, list[int]]:
    """Those of some rows whose value stands in mark-up that no wrapper knows, by that mark-up."""
    page, by_place = located.case.page, defaultdict(list)
    models = [model for stored in located.case.history.wrappers if (model := stored.wrapper.by_name.get(name))]
    for row in rows:
        element = page.element(located.rows[row][name][0])
        if not any(model.knows_place(element) for model in models):
            by_place[page.tree.class_path[page.tree.index.get(element, 0)]].append(row)
    return by_place


def _is_confirmed(located: Located, name: str, rows: Sequence[int]) -> bool:
    """Whether most of the known records among some rows have their old value of a field."""
    pages = [page for stored in located.case.history.taught for page in stored.wrapper.remembered.values()]
    told = ([*_has_old_value(located.rows[row], name, pages)] for row in rows)
    known = [any(answers) for answers in told if answers]
    return 2 * sum(known) > len(known)


def _has_old_value(row: Row, name: str, pages: Sequence[_Remembered]) -> Iterator[bool]:
    """An answer for each old page that had a row's record. The field whose texts differ most tells the record."""
    for page in pages:
        key = max(sorted(page.keys() - {name}), key=lambda other: len(set(page[other])), default="")
        if row.get(key) and _text(row[key]) in page[key]:
            yield _text(row[name]) in _old_texts(page, name, key, _text(row[key]))


def _old_texts(page: _Remembered, name: str, key: str, key_text: str) -> Sequence[str]:
    """What a record may have had. Only texts that were in every record can be set beside their keys."""
    texts = page.get(name, ())
    if len(texts) == len(page[key]):
        return [text for text, its_key in zip(texts, page[key], strict=True) if its_key == key_text]
    return [text for text in texts if texts.count(text) == 1]


def _text(cells: Sequence[Cell]) -> str:
    return cells[0].text[:LONGEST_REMEMBERED]
