"""Small look-ups: a class name that stands for a rating, a phrase that stands for a bool."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass

from ..page.text import fold
from ..page.tree import TextRef
from ..values.conversions import Conversion
from ..values.packing import PACKED_FALSE, PACKED_NONE, pack, packed_type, unpack
from ..values.patterns import literal
from .locate import Entry
from .search import Match

_LARGEST_TABLE = 12
_REPEATS = 5  # records that must confirm a table which is not in the spider's code
_LONGEST_PHRASE = 60  # characters
_PHRASE = re.compile(r"[^\d(]*[^\d\W]|[^\w(]+$")
_FALSY = (PACKED_FALSE, pack(0), PACKED_NONE)
# A key may end a longer name, as in 'rating--three'; but 'not-in-stock' and 'stars-3-5' are other keys.
_CLASS_PATTERN = r"(?i)(?<![^\W_])(?<!\bno.)(?<!\bno[nt].)({})(?![^\W_]|[-_.]\d|[-_]half)"
# A count may follow a phrase. More words make another phrase: 'Available' is not 'Available soon'.
_PHRASE_PATTERN = r"(?i)(?:^|:)\W*?({})[^\w(]*(?:[\d(]|$)"

Tokens = dict[str, Match]  # by folded text


@dataclass(frozen=True)
class Lookup:
    conversion: Conversion
    cut: str
    default: str | None  # the packed value of records that show no key
    matches: list[Match | None]


@dataclass
class _TableCandidate:
    table: dict[str, str]
    default: str | None
    matches: list[Match | None]
    score: float = 0.0
    believed: bool = False

    @property
    def in_class(self) -> bool:
        return next(match for match in self.matches if match).ref.accessor == "@class"

    @property
    def nodes(self) -> list[int | None]:
        return [match.ref.node if match else None for match in self.matches]


def learn_lookup(entries: Sequence[Entry], values: Sequence[str], stated: Collection[str]) -> Lookup | None:
    """A table from texts or class names to the packed `values`. Keys in the spider's code need fewer repeats."""
    # Long numbers are times and ids, which a few pages may share by chance.
    if len(set(values)) > _LARGEST_TABLE or any(re.search(r"\d{4}|^other:", value) for value in set(values)):
        return None
    named = _words_in(stated)
    candidates = [candidate for shown in _tokens_by_place(entries) if (candidate := _candidate(shown, values, named))]
    believed = [candidate for candidate in candidates if candidate.believed]
    if not believed:
        return None
    return _lookup(_in_words(max(believed, key=lambda candidate: candidate.score), candidates))


def _words_in(stated: Collection[str]) -> set[str]:
    """The string literals of the spider's code, and the class names in its selectors; folded."""
    literals = (unpack(packed) for packed in stated if packed_type(packed) == "str")
    return {fold(word) for text in literals for word in (text, *re.split(r"[ .:]", text))}


def _in_words(best: _TableCandidate, candidates: list[_TableCandidate]) -> _TableCandidate:
    """Class names change with every redesign, and the words in the same elements seldom do."""
    if best.in_class:
        for candidate in candidates:
            if not candidate.in_class and len(candidate.table) == len(best.table) and candidate.nodes == best.nodes:
                return candidate
    return best


def _tokens_by_place(entries: Sequence[Entry]) -> list[dict[int, Tokens]]:
    """For each kind of place, the phrases or class names that each record has there."""
    places: dict[Hashable, dict[int, Tokens]] = defaultdict(lambda: defaultdict(dict))
    for n, entry in enumerate(entries):
        for place, match in _tokens(entry):
            places[place][n].setdefault(fold(match.text), match)
    return list(places.values())


def _tokens(entry: Entry) -> Iterator[tuple[Hashable, Match]]:
    page = entry.page
    for at in entry.record.texts(page):
        ref = page.plainest(page.texts[at])
        if len(ref.text) < _LONGEST_PHRASE and (phrase := _PHRASE.match(ref.text)):
            for name in (page.nth[ref.node], *page.classes[ref.node].split()):
                yield (page.tag_path[ref.node], ref.accessor, name), Match(ref, *phrase.span())
    for node in entry.record.nodes(page):
        if page.classes[node]:
            ref = TextRef(node, "@class", page.classes[node], page.first[node])
            for token in re.finditer(r"\S+", ref.text):
                yield (page.tag_path[node], "@class"), Match(ref, *token.span())


def _candidate(shown: dict[int, Tokens], values: Sequence[str], named: set[str]) -> _TableCandidate | None:
    """The table that the tokens in one kind of place suggest, if they account for every record."""
    keys = _keys_by_record(shown, values, named)
    table = {key: values[n] for n, key in keys.items()}
    defaults = {value for n, value in enumerate(values) if n not in keys}
    backed = len(named.intersection(table))
    if not _is_plausible(table, defaults, backed):
        return None
    matches = [shown[n][keys[n]] if n in keys else None for n in range(len(values))]
    candidate = _TableCandidate(table, next(iter(defaults), None), matches)
    kinds, repeats = len(set(values)), len(values) - len(table) - len(defaults)
    # With one value, anything that all records share would do as its key.
    candidate.believed = kinds > 1 and (repeats >= _REPEATS or backed >= kinds - 1)
    candidate.score = 4 * backed / len(table) + repeats - 0.5 * candidate.in_class + 1.2 * (not defaults)
    return candidate


def _keys_by_record(shown: dict[int, Tokens], values: Sequence[str], named: set[str]) -> dict[int, str]:
    """Each record's best token among those that always come with the same value."""
    meanings: dict[str, set[str]] = defaultdict(set)
    uses: Counter[str] = Counter()
    for n, tokens in shown.items():
        for token in tokens:
            meanings[token].add(values[n])
            uses[token] += 1
    keys = {}
    for n, tokens in shown.items():
        if telling := [token for token in tokens if len(meanings[token]) == 1]:
            keys[n] = max(telling, key=lambda token: (token in named, uses[token]))
    return keys


def _is_plausible(table: dict[str, str], defaults: set[str], backed: int) -> bool:
    """`defaults` are the values of records without a key. `backed` counts the keys that the spider's code has."""
    if not 0 < len(table) <= _LARGEST_TABLE:
        return False
    if len(defaults) > 1 or not defaults.issubset(_FALSY):
        return False
    return backed > 0 or defaults.isdisjoint(table.values())


def _lookup(candidate: _TableCandidate) -> Lookup:
    texts = {match.text for match in candidate.matches if match}
    choice = "|".join(map(literal, sorted(texts, key=lambda text: (-len(text), text))))
    # A record without a key may hold one that we have not seen, unless a key only says yes.
    is_closed = len(set(candidate.table.values()) - {candidate.default}) == 1
    return Lookup(
        Conversion("lookup", table=tuple(sorted(candidate.table.items()))),
        (_CLASS_PATTERN if candidate.in_class else _PHRASE_PATTERN).format(choice),
        candidate.default if is_closed else None,
        candidate.matches,
    )
