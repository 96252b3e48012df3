"""Learns from known pages where changed JSON has the values that a callback needs: their old values are there."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from ..data.columns import Columns
from ..data.documents import PageData
from ..data.evidence import by_name, comparable
from ..data.matching import move_of
from ..data.model import Column, DataProfile, Move, Moves, Scalar
from ..data.names import have_same_keys, is_in_cents, words_of
from ..data.nodes import Within, reach, values_at
from ..data.paths import Path, keys_in, of_any_kind, scope_of, starts_with
from ..data.types import CONTAINERS, as_number, have_changed
from ..page.surroundings import names_a_former_value
from ..policy import CONFIRMED, PROVEN
from ..values.parsing import read_number
from .model import Evidence
from .sales import are_two_prices

_MOST_RECORDS = 100  # of one page
_MOST_MEMBERS = 30  # of a list in a record
_TELLING = 4  # characters of a value that is no accident
_FLAGS = frozenset({"true", "false", "0", "1"})

Record = Mapping[Path, tuple[str, ...]]  # its values, in the form in which they are compared
Pair = tuple[Record, Record]  # as it was, and as it is


class KnownData(NamedTuple):
    old: PageData
    new: PageData


@dataclass
class LearnedMoves:
    fields: list[Move] = field(default_factory=list)
    records: list[Move] = field(default_factory=list)
    evidence: dict[Path, Evidence] = field(default_factory=dict)  # also of the paths that known records have lost

    @property
    def moves(self) -> Moves:
        return Moves(self.fields, self.records)


@dataclass(frozen=True)
class DataLesson:
    profile: DataProfile
    old_pages: Sequence[PageData]  # also those whose new form is not known
    pages: Sequence[KnownData]
    depth: int
    check_time: Callable[[], None] = lambda: None


def learn_moves(lesson: DataLesson, lost: Collection[Path]) -> LearnedMoves:
    """For the needs at or below some lost paths."""
    return _Learner(lesson).run(lost)


def refuted_moves(lesson: DataLesson, moves: Moves) -> set[Path]:
    """The old paths of the moves that known records speak against. Values under the same words may have drifted."""
    learner, refuted = _Learner(lesson), set[Path]()
    new_scopes = {move.old: move.new for move in moves.records}
    for scope, leaves in learner.by_scope.items():
        own = [move for move in moves.fields if move.old in leaves and not have_same_keys(move.old, move.new)]
        new_scope = new_scopes.get(scope, scope) if len(scope) > 1 else ()
        pairs = learner.pairs(scope, new_scope, [move.new for move in own]) if own else []
        tallies = ((move, _tally(pairs, move.old, move.new)) for move in own)
        refuted |= {move.old for move, tally in tallies if not tally.holds and tally.given > 1}
    return refuted


def address_form(url: str) -> str:
    return re.sub(r"\d+", "0", url)


def repeating_addresses(pages: Mapping[str, KnownData]) -> str:
    """The form of those that had different records and now all give the same, as when a parameter is ignored."""
    for form in dict.fromkeys(map(address_form, pages)):
        alike = [page for url, page in pages.items() if address_form(url) == form]
        olds, news = {_largest_list(page.old) for page in alike}, {_largest_list(page.new) for page in alike}
        if len(olds) > 1 and len(news) == 1 and news != {""}:
            return form
    return ""


def _largest_list(data: PageData) -> str:
    """The text of the one that is most of its documents; '' if there is none."""
    values = [document.value for name in data.names for document in data.documents(name)]
    largest = max(map(str, _lists_in(values)), key=len, default="")
    return largest if 2 * len(largest) > len(str(values)) else ""


def _lists_in(values: Iterable[object]) -> Iterator[object]:
    for value in values:
        if isinstance(value, list):
            yield value
        elif isinstance(value, dict):
            yield from _lists_in(value.values())


class _Tally(NamedTuple):
    new: Path
    known: int  # records that had a value
    given: int  # those of them that have one at the new path
    agreeing: int
    gained: int  # records that have a value there, and had none
    values: frozenset[tuple[str, ...]]  # that agree

    @property
    def holds(self) -> bool:
        return self.agreeing > self.gained and 2 * self.agreeing >= self.known

    def is_telling(self, old: Path) -> bool:
        """A few flags or small numbers agree with others by chance."""
        if have_same_keys(old, self.new):
            return True
        texts = {text for value in self.values for text in value}
        if texts <= _FLAGS or all(len(text) < 2 for text in texts):
            return len(self.values) > 1 and self.agreeing >= max(2 * PROVEN, 0.9 * self.known)
        return len("".join(texts)) >= _TELLING


def _tally(pairs: Sequence[Pair], old: Path, new: Path) -> _Tally:
    both = [(was.get(old, ()), now.get(new, ())) for was, now in pairs]
    agreeing = [was for was, now in both if was and was == now]
    known, given = sum(bool(was) for was, _ in both), sum(bool(was and now) for was, now in both)
    gained = sum(bool(now and not was) for was, now in both)
    return _Tally(new, known, given, len(agreeing), gained, frozenset(agreeing))


class _Learner:
    def __init__(self, lesson: DataLesson) -> None:
        self._lesson = lesson
        maps = {of_any_kind(need.path[:-1]) for need in lesson.profile.needs if need.path[-1].to == "map"}
        self._columns = Columns(lesson.depth, maps=maps)
        self._old = self._columns_of(lesson.old_pages)
        self._new = self._columns_of([page.new for page in lesson.pages])
        self.by_scope: dict[Path, list[Path]] = {}  # the needs, by the records in which they are compared
        leaves = [need.path for need in lesson.profile.leaves]
        for leaf in leaves:
            self.by_scope.setdefault(_record_scope(leaf, leaves), []).append(leaf)

    def _columns_of(self, pages: Sequence[PageData]) -> dict[Path, Column]:
        documents = [(data, name, [own.value for own in data.documents(name)]) for data in pages for name in data.names]
        return {column.path: column for column in self._columns.of(documents)}

    def run(self, lost: Collection[Path]) -> LearnedMoves:
        learned = LearnedMoves()
        for scope, leaves in self.by_scope.items():
            if missing := [leaf for leaf in leaves if any(starts_with(leaf, path) for path in lost)]:
                self._learn_scope(scope, missing, any(starts_with(scope, path) for path in lost), learned)
        return learned

    def _learn_scope(self, scope: Path, missing: Sequence[Path], has_moved: bool, learned: LearnedMoves) -> None:
        candidates = self._candidates(missing)
        options = [(new, self.pairs(scope, new, candidates)) for new in self._new_scopes(scope, candidates)]
        tallied = [
            (new, pairs, {leaf: best for leaf in missing if (best := _best(leaf, pairs, candidates))})
            for new, pairs in options
        ]
        new_scope, pairs, found = max(
            tallied, key=lambda own: sum(tally.agreeing for tally in own[2].values()), default=((), [], {})
        )
        if not found:
            return
        if len(scope) > 1 and (has_moved or of_any_kind(new_scope) != of_any_kind(scope)):
            learned.records.append(Move(scope, new_scope, CONFIRMED))
        for leaf in missing:
            if tally := found.get(leaf):
                learned.evidence[leaf] = Evidence("confirmed", tally.agreeing, tally.known)
                learned.fields.append(
                    move_of(self._old_column(leaf), tally.new, self._new[tally.new].types, CONFIRMED, "")
                )
                learned.records += _inner_lists(leaf, tally.new, scope, new_scope, learned.records)
            elif known := sum(bool(was.get(leaf)) for was, _ in pairs):
                learned.evidence[leaf] = Evidence("lost", 0, known)

    def _old_column(self, leaf: Path) -> Column:
        values = [value for page in self._lesson.old_pages for value in _plain_values(page, leaf, {})]
        return Column(leaf, self._lesson.profile.by_path[leaf].types, values, [], 0)

    def _candidates(self, missing: Sequence[Path]) -> list[Path]:
        """The new paths that have some old value. One that old pages had too is what it always was."""
        old_values = {
            text for page in self._lesson.old_pages for leaf in missing for text in _texts(page, leaf, {}, None)
        }
        old_types = {of_any_kind(path): column.types for path, column in self._old.items()}
        return [
            path
            for path, column in self._new.items()
            if column.types.isdisjoint(CONTAINERS)
            if path in missing
            or of_any_kind(path) not in old_types
            or have_changed(old_types[of_any_kind(path)], column.types)
            if any(_compared(value, path) in old_values for value in column.values)
        ]

    def _new_scopes(self, scope: Path, candidates: Sequence[Path]) -> list[Path]:
        """() stands for a whole page."""
        if len(scope) == 1:
            return [()]
        return list(dict.fromkeys(path[:n] for path in candidates for n, step in enumerate(path, 1) if step.is_many))

    def pairs(self, scope: Path, new_scope: Path, candidates: Sequence[Path]) -> list[Pair]:
        """The known records, each as it was and as it is."""
        self._lesson.check_time()
        leaves = self.by_scope[scope]
        if not new_scope:
            holders = {path[:-1] for path in candidates}
            beside = {*candidates, *(path for path in self._new if path[:-1] in holders)}
            return [(_record(old, leaves, {}), _record(new, beside, {})) for old, new in self._lesson.pages]
        # What the callback does not need may tell best which record it is.
        ours = {*leaves, *_plain_paths(self._old, scope)}
        theirs = {*(path for path in candidates if starts_with(path, new_scope)), *_plain_paths(self._new, new_scope)}
        olds = [record for page in self._lesson.old_pages for record in _records(page, scope, ours)]
        news = [record for page in self._lesson.pages for record in _records(page.new, new_scope, theirs)]
        return _paired(olds, news)


def _record_scope(leaf: Path, leaves: Sequence[Path]) -> Path:
    """The outermost list on the way to a need that has other needs too; or else the document."""
    lists = (leaf[:n] for n, step in enumerate(leaf, 1) if step.is_many and n > 1)
    own = [path for path in lists if sum(scope_of(other) == path for other in leaves) > 1]
    is_record = sum(len(scope_of(other)) == 1 for other in leaves) > sum(len(scope_of(other)) > 1 for other in leaves)
    if is_record:
        return leaf[:1]
    return own[0] if own else scope_of(leaf)[: None if len(leaves) <= 2 else 1]


def _plain_paths(columns: Mapping[Path, Column], scope: Path) -> list[Path]:
    plain = (path for path, column in columns.items() if column.types.isdisjoint(CONTAINERS))
    return [path for path in plain if of_any_kind(scope_of(path)) == of_any_kind(scope)][:_MOST_MEMBERS]


def _plain_values(data: PageData, path: Path, within: Within) -> Iterator[Scalar]:
    values = islice(values_at(data, path, within), 10 * _MOST_RECORDS)
    return (value for value in values if value not in (None, "") and not isinstance(value, dict | list))


def _compared(value: Scalar, path: Path) -> str:
    amount = as_number(value) if is_in_cents(path) else None
    return comparable(value if amount is None else round(amount / 100, 2))[:200]


def _texts(data: PageData, path: Path, within: Within, most: int | None = _MOST_MEMBERS) -> tuple[str, ...]:
    values = (value[:200] if isinstance(value, str) else value for value in _plain_values(data, path, within))
    return tuple(_compared(value, path) for value in islice(values, most))


def _record(data: PageData, paths: Collection[Path], within: Within) -> Record:
    return {path: _texts(data, path, within) for path in paths}


def _records(data: PageData, scope: Path, paths: Collection[Path]) -> list[Record]:
    return [_record(data, paths, way) for way in islice(reach(data, scope, {}), _MOST_RECORDS)]


def _facts(record: Record) -> set[str]:
    return {text for texts in record.values() for text in texts}


def _paired(olds: Sequence[Record], news: Sequence[Record]) -> list[Pair]:
    """A record is known again by most of what it said, where a value counts less the more records had it."""
    distinct = {frozenset(_facts(old)): old for old in olds[::-1]}
    holders: dict[str, list[frozenset[str]]] = defaultdict(list)
    for facts in distinct:
        for fact in facts - _FLAGS:
            holders[fact].append(facts)
    weights = {fact: 1 / len(own) ** 2 for fact, own in holders.items()}
    pairs: dict[frozenset[str], Pair] = {}
    for new in news:
        shared: dict[frozenset[str], float] = defaultdict(float)
        for fact in _facts(new) & holders.keys():
            for facts in holders[fact][:_MOST_MEMBERS]:
                shared[facts] += weights[fact]
        best = max(shared, key=shared.__getitem__, default=None)
        if best and 2 * shared[best] > sum(weights.get(fact, 0) for fact in best):
            pairs.setdefault(best, (distinct[best], new))
    return list(pairs.values())


def _best(leaf: Path, pairs: Sequence[Pair], candidates: Sequence[Path]) -> _Tally | None:
    """The path with which most records agree. None if there is none, or if another under other words does as well."""
    current = (new for new in candidates if _is_former(leaf) or not (_is_former(new) or _is_undercut(new, pairs)))
    tallies = [_tally(pairs, leaf, new) for new in current]
    named = [tally for tally in tallies if tally.agreeing and have_same_keys(leaf, tally.new)]
    confirmed = [tally for tally in tallies if tally.holds and tally.is_telling(leaf)]
    if not confirmed:
        return None
    # In a sale, more records may have yesterday's price under another key than under its own.
    ranked = sorted(named or confirmed, key=lambda own: (own.agreeing - own.gained, by_name(leaf[1:], own.new[1:])))
    best = ranked.pop()
    are_alike = (all(now.get(best.new) == now.get(other.new) for _, now in pairs) for other in ranked[-1:])
    is_tied = not named and ranked and ranked[-1].agreeing == best.agreeing and not all(are_alike)
    return None if is_tied else best


def _is_former(path: Path) -> bool:
    return any(names_a_former_value(words_of(key)) for key in keys_in(path)[-2:])


def _is_undercut(path: Path, pairs: Sequence[Pair]) -> bool:
    """Whether some record has a new, lower amount beside this one, and their keys say that that is the price now."""
    for was, now in pairs:
        price = read_number(now[path][0]) if now.get(path) else None
        for other in (other for other in now if price and other[:-1] == path[:-1] and now[other]):
            amount = read_number(now[other][0])
            is_lower = price and amount and price / 10 < amount < price and now[other][0] not in _facts(was)
            if is_lower and are_two_prices(words_of(path[-1].name), words_of(other[-1].name)):
                return True
    return False


def _inner_lists(leaf: Path, new: Path, scope: Path, new_scope: Path, known: Sequence[Move]) -> list[Move]:
    """The moves of the lists between a record and one of its values."""
    ours = [leaf[:n] for n, step in enumerate(leaf, 1) if step.is_many and n > len(scope)]
    theirs = [new[:n] for n, step in enumerate(new, 1) if step.is_many and n > max(len(new_scope), 1)]
    pairs = zip(ours[::-1], theirs[::-1], strict=False)
    return [Move(old, own, CONFIRMED) for old, own in pairs if old != own and all(move.old != old for move in known)]
