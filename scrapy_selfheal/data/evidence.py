"""What speaks for a new column being an old one. Each figure is a weight of evidence, in natural log odds."""

from __future__ import annotations

import re
from collections import Counter
from functools import cached_property, lru_cache
from itertools import product
from math import log, log10, sqrt
from statistics import mean, median
from typing import NamedTuple

from msgspec.structs import replace

from ..page.secrets.escapes import as_masked
from ..page.text import cosine, mask, shape, trigrams
from ..privacy import is_masked
from ..values.kinds import kind_of
from .model import JsonColumn, Scalar
from .names import Words, covered, is_general, is_in_cents, is_packing, meant, without, words_of
from .paths import Path, keys_in, of_any_kind, scope_of
from .types import CONTAINERS, as_moment, as_number, families, ticks_a_second

IMPOSSIBLE = -50.0
_JUDGED = 40  # values of a column
_FEWEST_FOR_VARIETY = 4  # values, for the share of different ones to mean anything
_FEWEST_FOR_RANGE = 3  # numbers, to show how close together they keep
_SHORTEST_NUMBER = 3  # characters of a number that two columns do not share by accident
_SHORTEST_ID = 4  # characters of a value by which a record is known again
_FEWEST_IDS = 2  # that two columns share, for them to pair records
_FLAG_WORDS = frozenset({"true", "false", "yes", "no", "y", "n", "0", "1"})
_FORMS = {"address": re.compile(r"(?:https?:)?//\S+|/\S+|www\.\S+"), "e-mail": re.compile(r"\S+@\S+\.\w+")}


class Values:
    """A column, with what is compared of it."""

    def __init__(self, column: JsonColumn) -> None:
        self.column, self.path, self.scope = column, column.path, scope_of(column.path)
        self.plain, self.holder = of_any_kind(column.path), hash(column.path[:-1])
        self.families = families(column.types)
        self._judged = column.values[:_JUDGED]

    @cached_property
    def is_secret(self) -> bool:
        """Whether the store has masks in the place of its values."""
        return any(isinstance(text, str) and is_masked(text) and text == as_masked(text) for text in self._judged)

    @cached_property
    def masked(self) -> Values:
        """The column as it would be stored if its values were secrets."""
        values = [as_masked(value) if isinstance(value, str) else value for value in self.column.values]
        return Values(replace(self.column, values=values))

    @cached_property
    def texts(self) -> list[str]:
        return list(map(comparable, self.column.values))

    @cached_property
    def distinct(self) -> frozenset[str]:
        return frozenset(self.texts)

    @cached_property
    def by_row(self) -> dict[int, str]:
        return dict(zip(self.column.rows, self.texts, strict=True))

    @cached_property
    def variety(self) -> float | None:
        texts = self.texts[:_JUDGED]
        return (len(set(texts)) - 1) / (len(texts) - 1) if len(texts) >= _FEWEST_FOR_VARIETY else None

    @cached_property
    def form(self) -> str:
        """The form of most of its values, such as 'number', 'date' or 'address'."""
        if self.families & CONTAINERS:
            return "object" if "object" in self.families else "list"
        return next((form for form, _ in Counter(map(_form_of, self._judged)).most_common(1)), "")

    @cached_property
    def may_be_flags(self) -> bool:
        return _FLAG_WORDS.issuperset(self.distinct)

    @cached_property
    def numbers(self) -> list[float]:
        numbers = (number for number in map(as_number, self._judged) if number is not None and abs(number) < 1e30)
        return sorted(number / (100 if is_in_cents(self.path) else 1) for number in numbers)

    @cached_property
    def are_whole(self) -> bool:
        has_points = "decimal" in self.column.types or any("." in str(value) for value in self._judged)
        return not has_points and not is_in_cents(self.path)

    @cached_property
    def has_times(self) -> bool:
        return any(
            moment and (moment.hour or moment.minute or ":" in str(value))
            for value in self._judged
            for moment in [as_moment(value)]
        )

    @cached_property
    def length(self) -> float:
        return mean(log(len(str(value)) + 2) for value in self._judged)

    @cached_property
    def shapes(self) -> Counter[str]:
        texts = list(map(str, self._judged))
        return Counter([*map(shape, texts), *(mask(text) for text in texts if len(text) < 12)])

    @cached_property
    def trigrams(self) -> Counter[str]:
        return Counter(trigram for value in self._judged for trigram in trigrams(str(value)))


def comparable(value: Scalar) -> str:
    """A text that stands for a value whatever its type or form.

    >>> comparable("12.50"), comparable(12.5)
    ('12.5', '12.5')
    """
    if moment := as_moment(value):
        return str(round(moment.timestamp())) if moment.tzinfo else f"{moment:%Y%m%d%H%M}"
    number = as_number(value)
    return " ".join(str(value).lower().split()) if number is None else f"{number:.15g}"


def _form_of(value: Scalar) -> str:
    if isinstance(value, bool):
        return "flag"
    if as_number(value) is not None:
        return "epoch" if ticks_a_second(value) else "number"
    text = str(value)
    if as_moment(text):
        return "date"
    return next((name for name, form in _FORMS.items() if form.fullmatch(text)), "") or kind_of(text) or "text"


@lru_cache(maxsize=65536)
def by_name(old: Path, new: Path, record: Words = ()) -> float:
    """The evidence of two paths' keys.

    Both start at their records, or with the key of their list where they have no key of their own. `record` are the
    words for such a record, which a key may repeat.
    """
    ours, theirs = _name_of(old), _name_of(new)
    if not ours.key or not theirs.key:
        return 3.0 * (old[-1:] == new[-1:])
    kept = covered(ours.outer, theirs.words) if ours.outer else 0
    has_left_its_object = bool(ours.outer) and not kept
    if "".join(ours.key) == "".join(theirs.key):
        weight = 6.5 - 2.5 * (has_left_its_object and is_general(ours.key))
    else:
        weight = _by_other_key(ours, theirs, record)
    added = 1 - covered(without(theirs.outer, record), ours.words)
    is_in_another = has_left_its_object and bool(theirs.outer) and added == 1
    is_other_index = old[-1].to == new[-1].to == "index" and old[-1] != new[-1]
    return weight + 2 * kept - 1.2 * added - 1.5 * is_in_another - 3 * is_other_index


class _Name(NamedTuple):
    key: Words  # of the key that says what a value is
    outer: Words  # of the keys around that

    @property
    def words(self) -> Words:
        return (*self.outer, *self.key)


def _by_other_key(ours: _Name, theirs: _Name, record: Words) -> float:
    found = covered(_gist(ours.key, record), theirs.words)
    explained = covered(_gist(theirs.key, record), ours.words)
    # A value has become an object under its key, or the reverse.
    nested = max(_ends_in(theirs.outer, ours.key), _ends_in(ours.outer, theirs.key))
    return max(1.2 * found + 0.6 * explained + 4.2 * found * explained, 5.0 * nested**2)


def _ends_in(words: Words, end: Words) -> float:
    return covered(end, words[-len(end) :])


def _gist(key: Words, record: Words) -> Words:
    """A key without the words that only group or repeat its record's name, as long as any others are left."""
    words = meant(key) or key
    return without(words, record) or words


def _name_of(path: Path) -> _Name:
    if path and path[-1].to == "name":
        return _Name(("id",), ())
    keys = keys_in(path)
    if not keys:
        return _Name((), ())
    while len(keys) > 1 and is_packing(keys[-1]):
        keys.pop()
    outer = dict.fromkeys(word for key in keys[-3:-1] for word in words_of(key))
    return _Name(words_of(keys[-1]), meant(tuple(outer)))


def by_values(old: Values, new: Values) -> float:
    """The evidence of two columns' values. `IMPOSSIBLE` if the new ones cannot be given the old type."""
    if old.is_secret:
        new = new.masked
    if not old.form or not new.form:  # one of them has no values
        is_now_a_container = new.families & CONTAINERS and not old.families & CONTAINERS
        return IMPOSSIBLE if is_now_a_container else 0.0
    forms = {old.form, new.form}
    if forms & CONTAINERS:
        return IMPOSSIBLE if len(forms) > 1 else 4 * cosine(old.trigrams, new.trigrams) - 0.5
    if "flag" in forms:
        return _by_flags(old, new)
    return _by_plain_values(old, new, forms)


def _by_flags(old: Values, new: Values) -> float:
    if not old.may_be_flags or not new.may_be_flags:
        return IMPOSSIBLE
    return 0.7 * (old.form == new.form) + 0.5


def _by_plain_values(old: Values, new: Values, forms: set[str]) -> float:
    weight = 0.5 * (old.families == new.families) + _by_overlap(old, new)
    if old.variety is not None and new.variety is not None:
        weight += 0.3 - 3 * max(abs(old.variety - new.variety) - 0.35, 0)
    if forms <= {"date", "epoch"}:
        weight -= 2 * (old.has_times != new.has_times)
        return weight + 2 + _by_size(old, new) / 2 * (old.form == new.form == "epoch")
    if forms <= {"number", "epoch"}:
        return weight + _by_size(old, new)
    if len(forms) == 1:
        lengths = 2 * max(abs(old.length - new.length) - 0.3, 0)
        alike = cosine(old.shapes, new.shapes) + 2.5 * cosine(old.trigrams, new.trigrams)
        return weight + (old.form != "text") + alike - min(lengths, 3) - 0.3
    if old.families == {"number"} and new.form != "money":
        return IMPOSSIBLE
    return weight - (1.5 if forms & {"number", "money", "duration"} else 3.5)


def _by_overlap(old: Values, new: Values) -> float:
    shared = old.distinct & new.distinct
    if not shared:
        return 0.0
    share = sqrt(len(shared) / min(len(old.distinct), len(new.distinct)))
    if old.form != "number":
        return 5 * share
    if max(map(len, shared)) < _SHORTEST_NUMBER:
        return share
    telling = min(sum(min(len(text), 8) ** 2 for text in shared) / 64, 1)
    return 5 * telling * share


def _by_size(old: Values, new: Values) -> float:
    if not old.numbers or not new.numbers:
        return 0.0
    ours, theirs = median(old.numbers), median(new.numbers)
    gap = abs(log10(abs(ours) + 1) - log10(abs(theirs) + 1))
    spans = old.numbers[-1] - old.numbers[0] + new.numbers[-1] - new.numbers[0]
    weight = 1 - 1.5 * min(max(gap - 0.2, 0), 3) + (0.4 if old.are_whole == new.are_whole else -1.2)
    if min(len(old.numbers), len(new.numbers)) >= _FEWEST_FOR_RANGE and 0 < spans < abs(ours) + abs(theirs):
        weight += 1.5 - min(2 * abs(ours - theirs) / spans, 3)  # values that keep close together, as coordinates do
    return weight


def by_records(old: Values, new: Values, pairs: list[tuple[int, int]]) -> float:
    """The evidence of the records that come again. `pairs` has the old and the new row of each."""
    both = [
        (old.by_row[ours], new.by_row[theirs]) for ours, theirs in pairs if ours in old.by_row and theirs in new.by_row
    ]
    agreed = [ours for ours, theirs in both if ours == theirs]
    return min(2.0 * (len(set(agreed)) - 1), 6) * (len(agreed) / len(both)) ** 2 if agreed else 0.0


def shared_records(old: list[Values], new: list[Values]) -> list[tuple[int, int]]:
    """The old and new rows of the records that come again, going by the column that tells most of them."""
    best = max(product(filter(_may_be_ids, old), filter(_may_be_ids, new)), key=_shared_ids, default=None)
    if best is None or _shared_ids(best) < _FEWEST_IDS:
        return []
    old_ids, new_ids = best
    new_rows = {text: row for row, text in new_ids.by_row.items()}
    return [(row, new_rows[text]) for row, text in old_ids.by_row.items() if text in new_rows][:_JUDGED]


def _may_be_ids(values: Values) -> bool:
    return values.variety == 1 and values.form not in ("flag", *CONTAINERS)


def _shared_ids(pair: tuple[Values, Values]) -> int:
    return sum(len(text) >= _SHORTEST_ID for text in pair[0].distinct & pair[1].distinct)
