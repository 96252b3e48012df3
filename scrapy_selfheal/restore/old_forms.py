"""Finds the texts that a restored page gives in another form than the callback knew, and rewrites them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from ..page.markup import set_text
from ..page.text import squeeze
from ..page.tree import whole_text
from ..values.fields import Cell
from ..values.patterns import cut
from .plan import Part, Plan, Target
from .reading import PageReader, ReadText
from .writing import TargetWriter

_COLUMN = 200  # texts that settle the order of day and month, or the decimal mark


def out_of_form(reader: PageReader, real: PageReader, base: str) -> Iterator[tuple[int, list[tuple[ReadText, str]]]]:
    """The targets whose texts the page now all writes in another form, each text with what it would have been.

    `real` is the page before any edit. A text that the callback gets there keeps all its words and units.
    """
    plan = reader.plan
    for group in plan.groups:
        for n, target in plan.targets_of(group).items():
            if not _has_form(target):
                continue
            given = [text for record in reader.records(group) for text in record.texts[n]]
            if group.can_rebuild and not real.filled(target.read, {}):
                written = _in_old_frames(plan, target, given, base)
            else:
                written = _with_old_figures(target.parts[0], given)
            if changes := _if_all_changed(given, written):
                yield n, changes


def _if_all_changed(given: Sequence[ReadText], written: Sequence[str | None]) -> list[tuple[ReadText, str]]:
    """Each text with its old form, if most of them have one and none is in it already."""
    pairs = [(old, new) for old, new in zip(given, written, strict=True) if new]
    have_changed = all(squeeze(old.text) != squeeze(new) for old, new in pairs)
    return pairs if have_changed and 2 * len(pairs) > len(given) else []


def _in_old_frames(plan: Plan, target: Target, given: Sequence[ReadText], base: str) -> list[str | None]:
    part = target.parts[0]
    rows = [{part.field: [_value_in(part, text)]} for text in given]
    writer = TargetWriter(plan, target, rows, base, None)
    return [next((written.text for written in writer.texts(row)), None) for row in rows]


def _with_old_figures(part: Part, given: Sequence[ReadText]) -> list[str | None]:
    """Each text with its date or number in the old form, and all else as it is."""
    assert part.form
    figures = [_value_in(part, text).text for text in given]
    column = figures[:_COLUMN]
    written: list[str | None] = []
    for (text, source), figure in zip(given, figures, strict=True):
        old_form = part.form.restate(figure, column)
        is_plain = isinstance(source, str) or len(source) == 0
        is_safe = old_form is not None and is_plain and text.count(figure) == 1
        written.append(whole_text(source).replace(figure, old_form or "") if is_safe else None)
    return written


def _has_form(target: Target) -> bool:
    return len(target.parts) == 1 and target.parts[0].form is not None and target.parts[0].form.kind != "url"


def _value_in(part: Part, given: ReadText) -> Cell:
    return Cell(next(iter(cut(part.cut, given.text)), given.text), given.source)


def put_in_form(changes: Mapping[int, Collection[tuple[ReadText, str]]]) -> None:
    """Edit a tree in place, with what `out_of_form` found on it."""
    for pairs in changes.values():
        for given, text in pairs:
            set_text(given.source, text)
