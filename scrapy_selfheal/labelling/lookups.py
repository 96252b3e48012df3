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
from .hints import Hint, Table
from .locate import Entry
from .search import Match

_LARGEST_TABLE = 12
_REPEATS = 5  # records that must confirm a table which is not in the spider's code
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


def learn_lookup(entries: Sequence[Entry], values: Sequence[str], stated: Collection[str], hint: Hint) -> Lookup | None:
    """A table from texts or class names to the packed `values`. Keys in the spider's code need fewer repeats."""
    # Long numbers are times and ids, which a few pages may share by chance.
    if len(set(values)) > _LARGEST_TABLE or any(re.search(r"\d{4}|^other:", value) for value in set(values)):
        return None
    places: dict[Hashable, dict[int, Tokens]] = defaultdict(lambda: defaultdict(dict))
    for n, entry in enumerate(entries):
        for place, match in _tokens(entry):
            places[place][n].setdefault(fold(match.text), match)
    literals = (unpack(packed) for packed in stated if packed_type(packed) == "str")
    named = {fold(word) for text in literals for word in (text, *re.split(r"[ .:]", text))}
    coded = {(fold(text), value) for table in hint.tables for text, value in table}
    candidates = [
        candidate for shown in places.values() if (candidate := _candidate(shown, values, named, coded, hint))
    ]
    best = max(
        (candidate for candidate in candidates if candidate.believed),
        key=lambda candidate: candidate.score,
        default=None,
    )
    if best is None:
        return None
    # Class names change with every redesign, and the words in the same elements seldom do.
    worded = (
        candidate for candidate in candidates if not candidate.in_class and len(candidate.table) == len(best.table)
    )
    return _lookup(
        next((candidate for candidate in worded if best.in_class and candidate.nodes == best.nodes), best), hint
    )


def _tokens(entry: Entry) -> Iterator[tuple[Hashable, Match]]:
    page = entry.page
    for at in entry.record.texts(page):
        ref = page.plainest(page.texts[at])
        if len(ref.text) < 60 and (phrase := _PHRASE.match(ref.text)):
            for name in (page.nth[ref.node], *page.classes[ref.node].split()):
                yield (page.tag_path[ref.node], ref.accessor, name), Match(ref, *phrase.span())
    for node in entry.record.nodes(page):
        if page.classes[node]:
            ref = TextRef(node, "@class", page.classes[node], page.first[node])
            for token in re.finditer(r"\S+", ref.text):
                yield (page.tag_path[node], "@class"), Match(ref, *token.span())


def _candidate(
    shown: dict[int, Tokens], values: Sequence[str], named: set[str], coded: set[tuple[str, str]], hint: Hint
) -> _TableCandidate | None:
    meanings: dict[str, set[str]] = defaultdict(set)
    uses: Counter[str] = Counter()
    for n, tokens in shown.items():
        for token in tokens:
            meanings[token].add(values[n])
            uses[token] += 1
    keys: dict[int, str] = {}
    for n, tokens in shown.items():
        if telling := [token for token in tokens if len(meanings[token]) == 1]:
            keys[n] = max(telling, key=lambda token: ((token, values[n]) in coded, token in named, uses[token]))
    table = {key: values[n] for n, key in keys.items()}
    if not table or len(table) > _LARGEST_TABLE:
        return None
    defaults = {value for n, value in enumerate(values) if n not in keys}
    if len(defaults) > 1 or not defaults <= {*_FALSY, hint.absent}:
        return None
    if defaults & set(table.values()) and not named & set(table):
        return None
    candidate = _TableCandidate(table, next(iter(defaults), None), [None] * len(values))
    for n, key in keys.items():
        candidate.matches[n] = shown[n][key]
    kinds, repeats = len(set(values)), len(values) - len(table) - len(defaults)
    spelt, backed = len(coded & table.items()), sum(key in named for key in table)
    # With one value, anything that all records share would do as its key. Only the code can say which it is.
    candidate.believed = spelt == len(table) or (kinds > 1 and (repeats >= _REPEATS or backed >= kinds - 1))
    candidate.score = 4 * (spelt + backed) / len(table) + repeats - 0.5 * candidate.in_class + 1.2 * (not defaults)
    return candidate


def _lookup(candidate: _TableCandidate, hint: Hint) -> Lookup:
    coded = _coded_table(candidate.table, hint.tables)
    table = candidate.table | {fold(text): value for text, value in coded}
    texts = {match.text for match in candidate.matches if match} | {text for text, _ in coded}
    choice = "|".join(map(literal, sorted(texts, key=lambda text: (-len(text), text))))
    # A record without a key may hold one that we have not seen, unless a key only says yes or the code lists all.
    closed = len(coded) > 1 or len(set(table.values()) - {candidate.default}) == 1
    return Lookup(
        Conversion("lookup", table=tuple(sorted(table.items()))),
        (_CLASS_PATTERN if candidate.in_class else _PHRASE_PATTERN).format(choice),
        candidate.default if closed else None,
        candidate.matches,
    )


def _coded_table(learned: dict[str, str], tables: Sequence[Table]) -> Table:
    """The table of the spider's code that the pages have shown a part of."""
    fitting = (table for table in tables if learned.items() <= {(fold(text), value) for text, value in table})
    return tuple(pair for pair in max(fitting, key=len, default=()) if pair[0].strip())
