"""Small look-ups: a class name that stands for a rating, a phrase that stands for a bool."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass

from ..page.text import fold
from ..page.tree import Piece
from .conversions import Conversion
from .cuts import literal
from .search import Match
from .voting import Entry

_LARGEST_TABLE = 12
_PHRASE = re.compile(r"[^\d(]*[^\d\W]|[^\w(]+$")
_FALSY = ("bool:False", "int:0", "none:")

Tokens = dict[str, Match]


@dataclass(frozen=True)
class Lookup:
    conversion: Conversion
    cut: str
    default: str | None  # the packed value of records that show no key
    matches: list[Match | None]


def learn_lookup(entries: Sequence[Entry], values: Sequence[str], stated: Collection[str]) -> Lookup | None:
    """`values` are packed. A key that the spider's code states needs fewer repeats to be believed."""
    if len(set(values)) > _LARGEST_TABLE:
        return None
    places: dict[Hashable, dict[int, Tokens]] = defaultdict(lambda: defaultdict(dict))
    for n, entry in enumerate(entries):
        for place, match in _tokens(entry):
            places[place][n].setdefault(fold(match.text), match)
    named = {fold(word) for text in stated if text[:4] == "str:" for word in (text[4:], *re.split(r"[ .:]", text[4:]))}
    best: tuple[float, Lookup] | None = None
    for shown in places.values():
        if (found := _table(shown, values, named)) and (best is None or found[0] > best[0]):
            best = found
    return best[1] if best else None


def _tokens(entry: Entry) -> Iterator[tuple[Hashable, Match]]:
    page = entry.page
    for at in entry.record.texts(page):
        piece = page.plainest(page.texts[at])
        if len(piece.text) < 60 and (phrase := _PHRASE.match(piece.text)):
            for name in (page.nth[piece.node], *page.classes[piece.node].split()):
                yield (page.route[piece.node], piece.how, name), Match(piece, *phrase.span())
    for node in entry.record.nodes(page):
        if page.classes[node]:
            piece = Piece(node, "@class", page.classes[node], page.first[node])
            for token in re.finditer(r"\S+", piece.text):
                yield (page.route[node], "@class"), Match(piece, *token.span())


def _table(shown: dict[int, Tokens], values: Sequence[str], named: set[str]) -> tuple[float, Lookup] | None:
    meanings: dict[str, set[str]] = defaultdict(set)
    uses: dict[str, int] = defaultdict(int)
    for n, tokens in shown.items():
        for token in tokens:
            meanings[token].add(values[n])
            uses[token] += 1
    keys: list[str | None] = []
    for n in range(len(values)):
        telling = [token for token in shown.get(n, ()) if len(meanings[token]) == 1]
        keys.append(max(telling, key=lambda token: (token in named, uses[token]), default=None))
    table = {key: value for key, value in zip(keys, values, strict=True) if key is not None}
    defaults = {value for key, value in zip(keys, values, strict=True) if key is None}
    if not table or len(table) > _LARGEST_TABLE or len(defaults) > 1 or not defaults <= set(_FALSY):
        return None
    if defaults & set(table.values()) and not named & set(table):
        return None
    repeats = len(values) - len(table) - len(defaults)
    backed = sum(key in named for key in table) / len(table)
    if not backed and (len(set(values)) < 2 or repeats < 5):
        return None
    matches = [None if key is None else shown[n][key] for n, key in enumerate(keys)]
    texts = sorted({match.text for match in matches if match}, key=lambda text: (-len(text), text))
    in_class = next(match for match in matches if match).piece.how == "@class"
    choice = "|".join(map(literal, texts))
    cut = rf"(?i)(?<![^\W_])({choice})(?![^\W_])" if in_class else rf"(?i)^({choice})(?![^\W\d])"
    conversion = Conversion("lookup", table=tuple(sorted(table.items())))
    score = 4 * backed + repeats - 0.5 * in_class + 1.2 * (not defaults)
    return score, Lookup(conversion, cut, next(iter(defaults), None), matches)
