"""Works out which fields of a wrapper make up the text that a read gives, and what constant text stands between."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import filterfalse
from typing import NamedTuple

from msgspec.structs import replace

from ..page.text import squeeze
from ..values.fields import Row
from ..values.forms import FIGURES, form_of
from ..values.patterns import cut, learn_cuts
from ..wrapper.model import FieldModel, Wrapper
from .plan import Part, Target

_NEARLY_ALL = 0.95  # the share of records in which a field must be a target's text, or a part of it
_SEEN_MEMBERS = 5  # of a list
_SHORT = 3  # characters of a value that may be in any text by chance


class RecordReadings(NamedTuple):
    """One old record, as the callback read it and as the wrapper does."""

    texts: list[str]  # of one target; never empty
    row: Row


def with_bare_figures(row: Row, wrapper: Wrapper) -> Row:
    """A row with the numbers and dates alone, where a conversion finds them in a longer text."""
    bare: Row = {}
    for name, cells in row.items():
        pattern = FIGURES.get(wrapper.by_name[name].field.conversion.kind, "")
        bare[name] = [cell._replace(text=next(iter(cut(pattern, cell.text)), cell.text)) for cell in cells]
    return bare


def fields_within(target: Target, examples: Sequence[RecordReadings], wrapper: Wrapper) -> list[FieldModel]:
    """The fields whose values stand in a target's texts, the longest first."""
    possible = (model for model in wrapper.present if model.field.many or not target.member)
    models = [model for model in possible if _is_within(model, examples)]
    # A text without any field's value may be what another field is computed from.
    if wrapper.unexplained and not all(_fields_filled(example, models) for example in examples):
        return []
    return sorted(models, key=lambda model: -_length_of(model, examples))


def _fields_filled(example: RecordReadings, models: Sequence[FieldModel]) -> int:
    return sum(bool(example.row.get(model.name)) for model in models)


def _length_of(model: FieldModel, examples: Sequence[RecordReadings]) -> int:
    return sum(len(cell.text) for _, row in examples for cell in row.get(model.name, ()))


def _is_within(model: FieldModel, examples: Sequence[RecordReadings]) -> bool:
    filled = [example for example in examples if example.row.get(model.name)]
    within = [example for example in filled if _has_values(example, model.name)]
    if not within or len(within) < _NEARLY_ALL * len(filled) or 2 * len(within) < len(examples):
        return False
    return _is_no_accident(model, [(texts[0], row[model.name][0].text) for texts, row in within])


def _has_values(example: RecordReadings, name: str) -> bool:
    cells = example.row[name][:_SEEN_MEMBERS]
    return all(any(_span(text, cell.text) for text in example.texts) for cell in cells)


def _is_no_accident(model: FieldModel, pairs: Sequence[tuple[str, str]]) -> bool:
    """For texts, each with its value. A short one is there by chance, unless the field is known to be cut out."""
    if model.cuts or model.field.conversion.kind == "number":
        return True
    is_whole = all(len(_span(text, value)) == len(text) for text, value in pairs)
    return is_whole or all(len(value) > _SHORT for _, value in pairs)


def with_parts(
    target: Target, models: Sequence[FieldModel], examples: Sequence[RecordReadings], date_formats: Collection[str]
) -> Target:
    """A target with some fields as its parts. The record with most of them shows their order and their frame."""
    fullest = max(examples, key=lambda example: (not _says_none(example, models), _fields_filled(example, models)))
    spans = _spans_in(fullest, [model for model in models if model.field.many == bool(target.member)])
    text, end = fullest.texts[0], 0
    befores: dict[str, str] = {}
    for name, span in sorted(spans.items(), key=lambda pair: pair[1].start):
        befores[name], end = text[end : span.start], span.stop
    in_order = sorted(models, key=lambda model: spans.get(model.name, range(0)).start)
    parts = [_part(model, examples, befores, date_formats) for model in in_order]
    return replace(target, parts=parts, after=text[end:])


def _says_none(example: RecordReadings, models: Sequence[FieldModel]) -> bool:
    """Whether a text has words in place of a number, as 'No reviews' has, and the callback takes them as none."""
    is_number = all(model.field.conversion.kind == "number" for model in models)
    return is_number and not any(map(str.isdigit, example.texts[0]))


def _spans_in(example: RecordReadings, models: Sequence[FieldModel]) -> dict[str, range]:
    """By field, where its value stands in the text. One that overlaps an earlier one is left out."""
    spans: dict[str, range] = {}
    for model in models:
        cells = example.row.get(model.name)
        span = _span(example.texts[0], cells[0].text) if cells else range(0)
        if span and all(set(span).isdisjoint(other) for other in spans.values()):
            spans[model.name] = span
    return spans


def _part(
    model: FieldModel, examples: Sequence[RecordReadings], befores: Mapping[str, str], date_formats: Collection[str]
) -> Part:
    """`befores` has the constant text in front of each field that is written."""
    framed = []
    for texts, row in examples:
        for cell in row.get(model.name, ())[:_SEEN_MEMBERS]:
            if pieces := _split_at(texts, cell.text):
                framed.append(pieces)
    conversion, is_written = model.field.conversion, model.name in befores
    form = form_of([value for _, value, _ in framed], date_formats) if conversion.kind in ("number", "date") else None
    pattern = learn_cuts(framed, model.field.many and not is_written)[0]
    return Part(model.name, pattern, befores.get(model.name, ""), form, is_written, conversion.timed)


def _split_at(texts: Sequence[str], value: str) -> tuple[str, str, str] | None:
    """The first text that has a value, cut around it.

    >>> _split_at(["New", "From 12 EUR"], "12")
    ('From ', '12', ' EUR')
    """
    for text in texts:
        if span := _span(text, value):
            return text[: span.start], text[span.start : span.stop], text[span.stop :]
    return None


def is_exact(target: Target, examples: Sequence[RecordReadings], wrapper: Wrapper) -> bool:
    """Whether a target's parts and constant text are all of its text, so that it can be written from them."""
    written = [part for part in target.parts if part.is_written]
    models = [wrapper.by_name[name] for name in target.fields]
    with_values = filterfalse(partial(_says_none, models=models), examples)
    if not written or any(model.field.conversion.kind.endswith("html") for model in models):
        return False
    constant = "".join(part.before for part in written) + target.after
    if any(map(str.isdigit, constant)):
        return False
    return all(_adds_up(example, written, target.after) for example in with_values)


def _adds_up(example: RecordReadings, parts: Sequence[Part], after: str) -> bool:
    if not all(example.row.get(part.field) for part in parts):
        return True  # a record that lacks a part cannot tell
    whole = "".join(part.before + example.row[part.field][0].text for part in parts) + after
    return squeeze(whole) == squeeze(example.texts[0])


def _span(text: str, value: str) -> range:
    """Where a value stands in a text, whatever its white space."""
    if value in text:
        return range(start := text.index(value), start + len(value))
    return range(len(text) if squeeze(text) == squeeze(value) else 0)
