"""What speaks for a new column being an old one. Each figure is a weight of evidence, in natural log odds."""

from __future__ import annotations

import re
from collections import Counter
from functools import cached_property, lru_cache
from math import log, log10, sqrt
from statistics import mean, median

from msgspec.structs import replace

from ..page.secrets.escapes import as_masked
from ..page.text import cosine, mask, shape, trigrams
from ..policy import RUN
from ..privacy import is_masked
from ..values.kinds import kind_of
from .model import Column, Scalar
from .names import Words, covered, is_general, is_in_cents, is_packing, meant, words_of
from .paths import Path, keys_in, of_any_kind, scope_of
from .types import CONTAINERS, as_moment, as_number, families, ticks_a_second

IMPOSSIBLE = -50.0
_JUDGED = 40  # values of a column
_FLAG_WORDS = frozenset({"true", "false", "yes", "no", "y", "n", "0", "1"})
_FORMS = {"address": re.compile(r"(?:https?:)?//\S+|/\S+|www\.\S+"), "e-mail": re.compile(r"\S+@\S+\.\w+")}


class Values:
    """A column, with what is compared of it."""

    def __init__(self, column: Column) -> None:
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
        """As it would be stored if its values were secrets."""
        values = [as_masked(value) if isinstance(value, str) else value for value in self.column.values]
        return Values(replace(self.column, values=values))

    @cached_property
    def texts(self) -> list[str]:
        """The same for a value whatever its type."""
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
        return (len(set(texts)) - 1) / (len(texts) - 1) if len(texts) > RUN else None

    @cached_property
    def form(self) -> str:
        """Of most of its values."""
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
    """The same for a value whatever its type or form."""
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
    """Both start at their records, or with the key of their list where they have no key of their own.

    `record` are the words for such a record, which a key may repeat.
    """
    (ours, our_outer), (theirs, their_outer) = _split(old), _split(new)
    if not ours or not theirs:
        return 3.0 * (old[-1:] == new[-1:])
    kept = covered(our_outer, (*their_outer, *theirs)) if our_outer else 0
    if "".join(ours) == "".join(theirs):
        weight = 6.5 - 2.5 * (bool(our_outer) and not kept and is_general(ours))
    else:
        own, other = (_without(meant(words) or words, record) for words in (ours, theirs))
        found, explained = covered(own, (*their_outer, *theirs)), covered(other, (*our_outer, *ours))
        weight = 1.2 * found + 0.6 * explained + 4.2 * found * explained
        # A value has become an object under its key, or the reverse.
        weight = max(weight, 5.0 * max(_ends_in(their_outer, ours), _ends_in(our_outer, theirs)) ** 2)
    added = 1 - covered(_without(their_outer, record, ()), (*our_outer, *ours))
    is_in_another = bool(our_outer and their_outer) and not kept and added == 1
    is_other_index = old[-1].to == new[-1].to == "index" and old[-1] != new[-1]
    return weight + 2 * kept - 1.2 * added - 1.5 * is_in_another - 3 * is_other_index


def _ends_in(words: Words, end: Words) -> float:
    return covered(end, words[-len(end) :])


def _without(words: Words, others: Words, least: Words | None = None) -> Words:
    return tuple(word for word in words if word not in others) or (words if least is None else least)


def _split(path: Path) -> tuple[Words, Words]:
    """The words of the key that says what a value is, and those of the keys around it."""
    keys = keys_in(path)
    if path and path[-1].to == "name":
        return ("id",), ()
    while len(keys) > 1 and is_packing(keys[-1]):
        keys.pop()
    return words_of(keys[-1]) if keys else (), meant(
        tuple(dict.fromkeys(w for key in keys[-3:-1] for w in words_of(key)))
    )


def by_values(old: Values, new: Values) -> float:
    new = new.masked if old.is_secret else new
    if not old.form or not new.form:
        return 0.0 if new.families.isdisjoint(CONTAINERS) or old.families & CONTAINERS else IMPOSSIBLE
    forms = {old.form, new.form}
    if forms & CONTAINERS:
        return IMPOSSIBLE if len(forms) > 1 else 4 * cosine(old.trigrams, new.trigrams) - 0.5
    if "flag" in forms:
        return 0.7 * (len(forms) == 1) + 0.5 if old.may_be_flags and new.may_be_flags else IMPOSSIBLE
    weight = 0.5 * (old.families == new.families) + _by_overlap(old, new)
    if old.variety is not None and new.variety is not None:
        weight += 0.3 - 3 * max(abs(old.variety - new.variety) - 0.35, 0)
    if forms <= {"date", "epoch"}:
        weight -= 2 * (old.has_times != new.has_times)
        return weight + 2 + _by_size(old, new) / 2 * (old.form == new.form == "epoch")
    if forms <= {"number", "epoch"}:
        return weight + _by_size(old, new)
    if len(forms) > 1:
        is_unwritable = old.families == {"number"} and new.form != "money"
        return IMPOSSIBLE if is_unwritable else weight - (1.5 if forms & {"number", "money", "duration"} else 3.5)
    lengths = 2 * max(abs(old.length - new.length) - 0.3, 0)
    alike = cosine(old.shapes, new.shapes) + 2.5 * cosine(old.trigrams, new.trigrams)
    return weight + (old.form != "text") + alike - min(lengths, 3) - 0.3


def _by_overlap(old: Values, new: Values) -> float:
    shared = old.distinct & new.distinct
    if not shared:
        return 0.0
    telling = min(sum(min(len(text), 8) ** 2 for text in shared) / 64, 1) if old.form == "number" else 1
    is_short = old.form == "number" and max(map(len, shared)) < RUN
    return (1.0 if is_short else 5 * telling) * sqrt(len(shared) / min(len(old.distinct), len(new.distinct)))


def _by_size(old: Values, new: Values) -> float:
    if not old.numbers or not new.numbers:
        return 0.0
    ours, theirs = median(old.numbers), median(new.numbers)
    gap = abs(log10(abs(ours) + 1) - log10(abs(theirs) + 1))
    spans = old.numbers[-1] - old.numbers[0] + new.numbers[-1] - new.numbers[0]
    weight = 1 - 1.5 * min(max(gap - 0.2, 0), 3) + (0.4 if old.are_whole == new.are_whole else -1.2)
    if min(len(old.numbers), len(new.numbers)) >= RUN and 0 < spans < abs(ours) + abs(theirs):
        weight += 1.5 - min(2 * abs(ours - theirs) / spans, 3)  # values that keep close together, as coordinates do
    return weight


def by_records(old: Values, new: Values, pairs: list[tuple[int, int]]) -> float:
    """`pairs` are the rows of records that both have."""
    both = [
        (old.by_row[ours], new.by_row[theirs]) for ours, theirs in pairs if ours in old.by_row and theirs in new.by_row
    ]
    agreed = [ours for ours, theirs in both if ours == theirs]
    return min(2.0 * (len(set(agreed)) - 1), 6) * (len(agreed) / len(both)) ** 2 if agreed else 0.0


def shared_records(old: list[Values], new: list[Values]) -> list[tuple[int, int]]:
    """The rows of the records that come again, going by the column that tells most of them."""
    keys = ([own for own in side if own.variety == 1 and own.form not in ("flag", *CONTAINERS)] for side in (old, new))
    ours, theirs = keys

    def telling(pair: tuple[Values, Values]) -> int:
        return sum(len(text) > RUN for text in pair[0].distinct & pair[1].distinct)

    best = max(((one, other) for one in ours for other in theirs), key=telling, default=None)
    if best is None or telling(best) < 2:
        return []
    rows = {text: row for row, text in best[1].by_row.items()}
    return [(row, rows[text]) for row, text in best[0].by_row.items() if text in rows][:_JUDGED]
