"""Sets two lists of records side by side: which belong together, and in which fields they differ."""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...privacy import masked_under
from .case import Record

Fields = dict[str, Any]  # a record's values by names such as 'seller.name' and 'offers[].price'

_MOST_SHARING = 50  # records with the same value; beyond that it tells little, and pairing by it would be slow
_MASK = re.compile(r"(?=[0\W_]*[xX])[xX0][xX0\W_]{4,}[xX0]")  # as `as_masked` writes a secret of six characters or more


class Pairing(NamedTuple):
    """The records of two lists that belong together, and those that are left over on each side."""

    pairs: list[tuple[Fields, Fields]]  # the expected one and the given one
    missing: list[Fields]
    surplus: list[Fields]


def fields_of(record: Record, prefix: str = "") -> Fields:
    """A record as flat fields, with its blank values.

    >>> fields_of({"by": {"name": "Ada"}, "offers": [{"net": 3}, {"net": 4}], "note": None})
    {'by.name': 'Ada', 'offers[].net': [3, 4], 'note': None}
    """
    fields: Fields = {}
    for key, value in record.items():
        name = f"{prefix}{key}"
        if _is_record(value):
            fields |= fields_of(value, f"{name}.")
        elif _is_list_of_records(value):
            fields |= _columns([fields_of(member, f"{name}[].") for member in value])
        else:
            fields[name] = value
    return fields


def _is_record(value: object) -> bool:
    return isinstance(value, dict) and bool(value)


def _is_list_of_records(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(map(_is_record, value))


def _columns(members: Sequence[Fields]) -> Fields:
    names = dict.fromkeys(name for member in members for name in member)
    return {name: [member.get(name) for member in members] for name in names}


def text_of(value: Any) -> str:
    """A value as a text to compare by. It tells 1 from 1.0, from true and from "1"."""
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def paired(expected: Sequence[Record], given: Sequence[Record], has_all: bool = True) -> Pairing:
    """Pair records in any order. If the expected list `has_all` records, as many left on both sides are paired too."""
    left, right = dict(enumerate(map(fields_of, expected))), dict(enumerate(map(fields_of, given)))
    pairs = {}
    for candidates in (_equal_ones, _likeliest_first):
        for one, other in list(candidates(left, right)):
            if one in left and other in right:
                pairs[one] = (left.pop(one), right.pop(other))
    if has_all and len(left) == len(right):
        pairs |= dict(zip(left, zip(left.values(), right.values(), strict=True), strict=True))
        left, right = {}, {}
    return Pairing([pairs[number] for number in sorted(pairs)], list(left.values()), list(right.values()))


def _equal_ones(left: dict[int, Fields], right: dict[int, Fields]) -> Iterator[tuple[int, int]]:
    unclaimed = defaultdict(list)
    for number, fields in reversed(right.items()):
        unclaimed[text_of(fields)].append(number)
    for number, fields in left.items():
        if equals := unclaimed[text_of(fields)]:
            yield number, equals.pop()


def _likeliest_first(left: dict[int, Fields], right: dict[int, Fields]) -> Iterator[tuple[int, int]]:
    """The records that share values, of which the rare ones count most."""
    holders = defaultdict(list)
    for number, fields in right.items():
        for name, value in fields.items():
            holders[name, text_of(value)].append(number)
    scores: dict[tuple[int, int], float] = defaultdict(float)
    for number, fields in left.items():
        for name, value in fields.items():
            sharing = holders[name, text_of(value)] if value and name != "callback" else []
            for other in sharing if len(sharing) <= _MOST_SHARING else ():
                scores[number, other] += 1 / len(sharing)
    yield from sorted(scores, key=lambda pair: (-scores[pair], abs(pair[0] - pair[1])))


def differing_fields(expected: Fields, given: Fields) -> list[str]:
    """The names of the fields in which two records differ. A field that one lacks differs even from None."""
    in_both = expected.keys() & given.keys()
    return [name for name in expected | given if name not in in_both or not is_same(name, expected[name], given[name])]


def is_same(name: str, expected: Any, given: Any) -> bool:
    """Whether two values of a field are the same. A masked secret is the same as any text of its length."""
    if text_of(expected) in (text_of(given), text_of(masked_under(name.rpartition(".")[2], given))):
        return True
    if isinstance(expected, list) and isinstance(given, list):
        return len(expected) == len(given) and all(is_same(name, *pair) for pair in zip(expected, given, strict=True))
    if isinstance(expected, str) and isinstance(given, str):
        return _without_masks_of(expected, given) == _without_masks_of(given, expected)
    return False


def _without_masks_of(text: str, other: str) -> list[str]:
    """The characters of a text, with a blank wherever either text has a mask."""
    hidden = {n for side in (text, other) for mask in _MASK.finditer(side) for n in range(*mask.span())}
    return ["" if n in hidden else character for n, character in enumerate(text)]


def is_reordered(expected: Any, given: Any) -> bool:
    """Whether two values may be the same set, as a list or joined into a text."""
    return isinstance(expected, list | str) and Counter(text_of(expected)) == Counter(text_of(given))
