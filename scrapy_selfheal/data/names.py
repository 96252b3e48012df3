"""How alike two keys, captions or class names are, whatever their case style, and however they are abbreviated."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from functools import lru_cache

from .paths import Path, keys_in

Words = tuple[str, ...]

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_A-Za-z]+")
# They say how a value is packed, and not what it is.
_PACKING = frozenset(
    "data value default attribute field node edge item result content text payload response body props info at".split()  # noqa: SIM905
)
_GENERAL = frozenset({"id", "name", "title", "url", "type", "code"})  # only their object says what they are of
_NEGATIONS = frozenset({"not", "no", "non", "un", "out", "off", "without", "dis"})
_FILLERS = frozenset({"is", "has", "the", "of", "on", "by", "a"})
# They say in which form or unit a value is given, and not what it is.
_OF_FORM = frozenset("amount cent minor pence url href link src count num number date time timestamp utc iso".split())  # noqa: SIM905
_WRAPPED = _GENERAL | {"label"}  # for the value itself, in an object that has taken its place
_ABBREVIATED = 0.7  # as `_alike` has it; a synonym has less
_BY_INITIALS = 0.7  # how much of some words their initials say
_MINIFIED = 2  # letters of a word that says nothing
_MINOR_UNITS = frozenset({"cent", "minor", "pence"})
_SYNONYMS = [
    line.split()
    for line in """id uid uuid guid ref reference key identifier code pk sku
    name title label headline heading subject caption
    description summary desc excerpt abstract synopsis teaser
    url link href uri permalink website
    image photo picture thumbnail img src cover
    price cost amount fee
    longitude lng lon long x
    latitude lat y
    zip postcode postal zipcode
    city town locality
    state province region
    street address line
    phone telephone tel mobile
    total count number num size
    next cursor after continuation
    start begin from open
    end stop until close finish
    created published posted date time timestamp
    updated modified changed
    rating score star
    rank position order sequence
    author creator writer user owner
    category genre type kind section tag keyword
    quantity stock inventory available
    brand manufacturer maker vendor""".splitlines()
]


@lru_cache(maxsize=8192)
def words_of(key: str) -> Words:
    """A key's words, in lower case and in the singular.

    >>> words_of("productCategories")
    ('product', 'category')
    """
    words = (word.lower() for word in _WORD.findall(key[:100]))
    singular = (re.sub(r"(?<=\w{3})ies$", "y", word) for word in words)
    return tuple(re.sub(r"(?<=\w\w[^s])s$|(?<=ss)es$", "", word) for word in singular)


def is_packing(key: str) -> bool:
    return _PACKING.issuperset(words_of(key))


def is_general(words: Words) -> bool:
    return _GENERAL.issuperset(words)


def is_in_cents(path: Path) -> bool:
    return any(_MINOR_UNITS.intersection(words_of(key)) for key in keys_in(path)[-2:])


def meant(words: Words) -> Words:
    """The words that say what a value is, and not how it is packed."""
    return without(words, _PACKING)


@lru_cache(maxsize=65536)
def _alike(one: str, other: str) -> float:
    """From 0 to 1: how likely two words mean the same."""
    short, long = sorted((one, other), key=len)
    if short == long:
        return 1.0
    if short.isdigit() or long.isdigit():
        return 0.0
    if len(short) > 1 and long.startswith(short):
        return 0.9 if len(short) > 2 else 0.6
    if _is_short_for(short, long):
        return 0.75
    if _are_synonyms(one, other):
        return 0.6
    return 0.4 if len(short) <= 4 and _is_contraction(short, long) else 0.0


def _is_short_for(short: str, long: str) -> bool:
    """As 'phone' is for 'telephone', 'color' for 'colour', and 'qty' for 'quantity'."""
    if len(short) > 3 and short in long:
        return True
    if len(short) < 3 or not _is_contraction(short, long):
        return False
    lacks_one_letter = len(short) > 3 and len(short) == len(long) - 1
    return lacks_one_letter or set(short[1:]).isdisjoint("aeiou")


def _is_contraction(short: str, long: str) -> bool:
    """Whether a word is another with some letters left out, but not the first."""
    letters = iter(long)
    return short[0] == long[0] and len(short) > 1 and all(letter in letters for letter in short)


def _are_synonyms(one: str, other: str) -> bool:
    return any(one in group and other in group for group in _SYNONYMS)


@lru_cache(maxsize=65536)
def covered(words: Words, others: Words) -> float:
    """From 0 to 1: how much of some words the others say too. Words may have been joined, or cut down to initials.

    >>> covered(("zip", "code"), ("zipcode",)), covered(("unit", "price"), ("price",))
    (1.0, 0.5)
    """
    if not words or not others:
        return float(not words)
    if _is_run("".join(words), others):
        return 1.0
    if len(words) > 1 and others == (_initials(words),):
        return _BY_INITIALS
    return sum(_word_covered(word, words, others) for word in words) / len(words)


def _word_covered(word: str, words: Words, others: Words) -> float:
    """How well the others say one of some words: by itself, as their initials, or joined to its neighbours."""
    alike = max(_alike(word, other) for other in others)
    if len(word) == 1:
        return alike
    is_joined = any(other != word and word in other and _is_run(other, words) for other in others)
    return max(alike, _BY_INITIALS * (word == _initials(others)), 0.9 * is_joined)


def likeness(one: str, other: str) -> float:
    ours, theirs = (meant(words_of(key)) or words_of(key) for key in (one, other))
    return (covered(ours, theirs) + covered(theirs, ours)) / 2


def have_same_words(old: str, new: str, may_add: bool = False) -> bool:
    """Whether two names differ only in case, separators, abbreviation and words that only group.

    With `may_add`, the new one may say more, as long as it denies nothing.

    >>> have_same_words("unit_price", "Unit Prices:"), have_same_words("in_stock", "out_of_stock")
    (True, False)
    """
    ours, theirs = (_telling(words_of(name)) for name in (old, new))
    if not ours or not theirs or _differ_by_negation(ours, theirs):
        return False
    return _says_all(theirs, ours) and (may_add or _says_all(ours, theirs))


def have_same_keys(old: Path, new: Path) -> bool:
    """Whether two paths name a value with the same words, however those are spread over the keys around it.

    So they do for `job_title` and `jobs[].title`, and for `price` and `price.amount`.
    """
    if old[-1].to == "index" and not _keeps_its_position(old, new):
        return False
    ours, theirs = _naming_keys(old), _naming_keys(new)
    if not ours or not theirs:
        return keys_in(old)[-1:] == keys_in(new)[-1:]
    old_name, new_name = _telling(words_of(ours[-1])), _telling(words_of(theirs[-1]))
    if _differ_by_negation(old_name, new_name):
        return False
    is_wrapped = len(theirs) > 1 and have_same_words(ours[-1], theirs[-2]) and _WRAPPED.issuperset(new_name)
    return is_wrapped or have_same_words(ours[-1], theirs[-1]) or _agree_with_outer_keys(ours, theirs)


def say_other_things(old: Path, new: Path) -> bool:
    """Whether two paths both say what their value is, and have no word or synonym in common, as `next` and `prev`."""
    ours, theirs = (_says(path) for path in (old, new))
    return bool(ours and theirs) and not any(_alike(one, other) for one in ours for other in theirs)


def _says(path: Path) -> Words:
    """The words of its last key, and for a general one those of the key before. An index or a minified key has none."""
    keys = [] if path[-1].to == "index" else _naming_keys(path)
    if not keys:
        return ()
    last = words_of(keys[-1])
    if is_general(last):
        return last + words_of(keys[-2]) if len(keys) > 1 else last
    return tuple(word for word in last if len(word) > _MINIFIED)


def _keeps_its_position(old: Path, new: Path) -> bool:
    """For a path that ends in an index. The key of a row says nothing of one cell, which only its index names."""
    if new[-1].to == "index":
        return old[-1] == new[-1]
    return old[-2].to == "key" and old[-2].name not in keys_in(new)[:-1]


def _differ_by_negation(ours: Words, theirs: Words) -> bool:
    return _NEGATIONS.intersection(ours) != _NEGATIONS.intersection(theirs)


def _agree_with_outer_keys(ours: list[str], theirs: list[str]) -> bool:
    """Whether what the last key of each path means is said by the other's, or by the two keys around that."""
    old_name, new_name = _telling(words_of(ours[-1])), _telling(words_of(theirs[-1]))
    old_outer, new_outer = (tuple(word for key in keys[-3:-1] for word in words_of(key)) for keys in (ours, theirs))
    old_meaning = without(without(old_name, _OF_FORM), old_outer) or without(old_name, _OF_FORM) or old_outer[-1:]
    new_meaning = without(without(new_name, _OF_FORM), new_outer)
    is_kept = _says_all((*new_outer, *words_of(theirs[-1])), old_meaning or old_name)
    return is_kept and _says_all((*old_outer, *words_of(ours[-1])), new_meaning)


def _naming_keys(path: Path) -> list[str]:
    """The keys that say what a path's value is. A member's key in a map counts as its id."""
    return [key for key in keys_in(path) if not is_packing(key)] + ["id"] * (path[-1].to == "name")


def without(words: Words, others: Collection[str]) -> Words:
    return tuple(word for word in words if word not in others)


def _telling(words: Words) -> Words:
    return without(meant(words), _FILLERS) or words


def _says_all(words: Words, others: Words) -> bool:
    """Whether some words say all that the others do, if only in short."""
    if "".join(words) in ("".join(others), _initials(others)) or covered(others, words) == 1:
        return True
    # The first letters must agree: 'inactive' holds 'active', and says the opposite.
    return all(any(one[0] == other[0] and _alike(one, other) > _ABBREVIATED for one in words) for other in others)


def _initials(words: Sequence[str]) -> str:
    return "".join(word[0] for word in words)


def _is_run(text: str, words: Sequence[str]) -> bool:
    """Whether a text is one of some words, or several in a row."""
    return any(
        "".join(words[start:end]) == text for start in range(len(words)) for end in range(start + 1, len(words) + 1)
    )
