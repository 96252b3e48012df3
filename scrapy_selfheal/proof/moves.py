"""Learns from known pages where changed JSON has the values that a callback needs: their old values are there."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from ..data.columns import Columns
from ..data.documents import BODY, PageData
from ..data.evidence import by_name, comparable
from ..data.matching import move_of
from ..data.model import DataProfile, JsonColumn, Move, Moves, Scalar
from ..data.names import have_same_keys, is_in_cents, words_of
from ..data.nodes import Within, reach, values_at
from ..data.paths import Path, keys_in, of_any_kind, scope_of, starts_with
from ..data.types import CONTAINERS, as_number, have_changed
from ..page.surroundings import names_a_former_value
from ..policy import CONFIRMED
from ..values.parsing import read_number
from .model import Evidence, EvidenceKind
from .sales import are_two_prices, may_be_reduced

_MOST_RECORDS = 100  # of one page
_MOST_MEMBERS = 30  # of a list in a record
_TELLING = 4  # characters of a value that is no accident
_MOST_VALUES = 1000  # at one path of one page
_LONGEST = 200  # characters of a value that are compared
_MANY_RECORDS = 10  # with which even flags agree by more than chance
_NEARLY_ALL = 0.9  # the share of known records in which those must
_FLAGS = frozenset({"true", "false", "0", "1"})

Record = Mapping[Path, tuple[str, ...]]  # its values, in the form in which they are compared
Pair = tuple[Record, Record]  # as it was, and as it is


class KnownData(NamedTuple):
    """The JSON of a known page, as it was and as it is."""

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
    """What moves are learned from, and checked against."""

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
        renamed = [move for move in moves.fields if move.old in leaves and not have_same_keys(move.old, move.new)]
        if renamed:
            new_scope = () if learner.is_whole_page(scope) else new_scopes.get(scope, scope)
            refuted.update(_refuted(renamed, learner.pairs(scope, new_scope, [move.new for move in renamed])))
    return refuted


def _refuted(moves: Sequence[Move], pairs: Sequence[Pair]) -> Iterator[Path]:
    for move in moves:
        tally = _tally(pairs, move.old, move.new)
        if tally.given > 1 and not tally.holds:
            yield move.old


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


def _values_of(data: PageData, name: str) -> list[object]:
    return [document.value for document in data.documents(name)]


def _largest_list(data: PageData) -> str:
    """The text of the one that is most of its documents; '' if there is none."""
    values = [document.value for name in data.names for document in data.documents(name)]
    if len(data.documents(BODY)) > 1:  # the lines are the list
        return str(values)
    largest = max(map(str, _lists_in(values)), key=len, default="")
    return largest if 2 * len(largest) > len(str(values)) else ""


def _lists_in(values: Iterable[object]) -> Iterator[object]:
    for value in values:
        if isinstance(value, list):
            yield value
        elif isinstance(value, dict):
            yield from _lists_in(value.values())


class _Tally(NamedTuple):
    """What the known records say of a new path for an old one."""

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
            return len(self.values) > 1 and self.agreeing >= max(_MANY_RECORDS, _NEARLY_ALL * self.known)
        return len("".join(texts)) >= _TELLING


def _tally(pairs: Sequence[Pair], old: Path, new: Path) -> _Tally:
    both = [(was.get(old, ()), now.get(new, ())) for was, now in pairs]
    agreeing = [was for was, now in both if was and was == now]
    known, given = sum(bool(was) for was, _ in both), sum(bool(was and now) for was, now in both)
    gained = sum(bool(now and not was) for was, now in both)
    return _Tally(new, known, given, len(agreeing), gained, frozenset(agreeing))


class _Option(NamedTuple):
    """A new list that may hold the old records."""

    scope: Path
    pairs: list[Pair]
    found: dict[Path, _Tally]  # by old path, the new one that these records confirm

    @property
    def agreeing(self) -> int:
        return sum(tally.agreeing for tally in self.found.values())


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

    def _columns_of(self, pages: Sequence[PageData]) -> dict[Path, JsonColumn]:
        documents = [(data, name, _values_of(data, name)) for data in pages for name in data.names]
        return {column.path: column for column in self._columns.of(documents)}

    def run(self, lost: Collection[Path]) -> LearnedMoves:
        learned = LearnedMoves()
        for scope, leaves in self.by_scope.items():
            if missing := [leaf for leaf in leaves if any(starts_with(leaf, path) for path in lost)]:
                self._learn_scope(scope, missing, any(starts_with(scope, path) for path in lost), learned)
        return learned

    def _learn_scope(self, scope: Path, missing: Sequence[Path], has_moved: bool, learned: LearnedMoves) -> None:
        best = max(self._options(scope, missing), key=lambda option: option.agreeing, default=None)
        if best is None or not best.found:
            return
        if best.scope and (has_moved or of_any_kind(best.scope) != of_any_kind(scope)):
            learned.records.append(Move(scope, best.scope, CONFIRMED))
        for leaf in missing:
            self._learn_leaf(leaf, scope, best, learned)

    def _options(self, scope: Path, missing: Sequence[Path]) -> Iterator[_Option]:
        candidates = self._candidates(missing)
        for new_scope in self._new_scopes(scope, candidates):
            pairs = self.pairs(scope, new_scope, candidates)
            found = {leaf: best for leaf in missing if (best := _best(leaf, pairs, candidates))}
            yield _Option(new_scope, pairs, found)

    def _learn_leaf(self, leaf: Path, scope: Path, option: _Option, learned: LearnedMoves) -> None:
        if tally := option.found.get(leaf):
            learned.evidence[leaf] = Evidence(EvidenceKind.CONFIRMED, tally.agreeing, tally.known)
            learned.fields.append(move_of(self._old_column(leaf), tally.new, self._new[tally.new].types, CONFIRMED, ""))
            moved = {move.old for move in learned.records}
            inner = _inner_lists(leaf, tally.new, scope, option.scope)
            learned.records += [move for move in inner if move.old not in moved]
        elif known := sum(bool(was.get(leaf)) for was, _ in option.pairs):
            learned.evidence[leaf] = Evidence(EvidenceKind.LOST, 0, known)

    def _old_column(self, leaf: Path) -> JsonColumn:
        values = [value for page in self._lesson.old_pages for value in _plain_values(page, leaf, {})]
        return JsonColumn(leaf, self._lesson.profile.by_path[leaf].types, values, [], 0)

    def _candidates(self, missing: Sequence[Path]) -> list[Path]:
        """The new paths that have some old value."""
        old_values = {
            text for page in self._lesson.old_pages for leaf in missing for text in _texts(page, leaf, {}, None)
        }
        return [
            column.path
            for column in self._changed_columns(missing)
            if any(_compared(value, column.path) in old_values for value in column.values)
        ]

    def _changed_columns(self, missing: Sequence[Path]) -> Iterator[JsonColumn]:
        """The plain columns that are new, or of a new type. Any other is what it always was."""
        old_types = {of_any_kind(path): column.types for path, column in self._old.items()}
        for path, column in self._new.items():
            if not column.types.isdisjoint(CONTAINERS):
                continue
            types = old_types.get(of_any_kind(path))
            if path in missing or types is None or have_changed(types, column.types):
                yield column

    def is_whole_page(self, scope: Path) -> bool:
        """Whether each page is one record. In JSON Lines, each line is."""
        return len(scope) == 1 and not self._lesson.profile.is_in_lines(scope)

    def _new_scopes(self, scope: Path, candidates: Sequence[Path]) -> list[Path]:
        """() stands for a whole page."""
        if self.is_whole_page(scope):
            return [()]
        return list(dict.fromkeys(scope for path in candidates for scope in _lists_on(path, below=0)))

    def pairs(self, scope: Path, new_scope: Path, candidates: Sequence[Path]) -> list[Pair]:
        """The known records, each as it was and as it is."""
        self._lesson.check_time()
        leaves = self.by_scope[scope]
        if not new_scope:
            return self._pages_as_pairs(leaves, candidates)
        # What the callback does not need may tell best which record it is.
        ours = {*leaves, *_plain_paths(self._old, scope)}
        theirs = {*(path for path in candidates if starts_with(path, new_scope)), *_plain_paths(self._new, new_scope)}
        olds = [record for page in self._lesson.old_pages for record in _records(page, scope, ours)]
        news = [record for page in self._lesson.pages for record in _records(page.new, new_scope, theirs)]
        return _paired(olds, news)

    def _pages_as_pairs(self, leaves: Sequence[Path], candidates: Sequence[Path]) -> list[Pair]:
        """Each known page as one record. What stands beside a candidate may show it to be a former price."""
        holders = {path[:-1] for path in candidates}
        beside = {*candidates, *(path for path in self._new if path[:-1] in holders)}
        return [(_record(old, leaves, {}), _record(new, beside, {})) for old, new in self._lesson.pages]


def _record_scope(leaf: Path, leaves: Sequence[Path]) -> Path:
    """The outermost list on the way to a need that has other needs too; or else the document."""
    scopes = list(map(scope_of, leaves))
    if sum(len(scope) == 1 for scope in scopes) > sum(len(scope) > 1 for scope in scopes):
        return leaf[:1]  # most needs are outside all lists, so the document is the record
    for path in _lists_on(leaf, below=1):
        if scopes.count(path) > 1:
            return path
    return scope_of(leaf) if len(leaves) <= 2 else scope_of(leaf)[:1]


def _lists_on(path: Path, below: int) -> list[Path]:
    """The paths of the lists on the way to a value, from the outermost that has more than `below` steps."""
    return [path[:n] for n, step in enumerate(path, 1) if step.is_many and n > below]


def _plain_paths(columns: Mapping[Path, JsonColumn], scope: Path) -> list[Path]:
    plain = (path for path, column in columns.items() if column.types.isdisjoint(CONTAINERS))
    return [path for path in plain if of_any_kind(scope_of(path)) == of_any_kind(scope)][:_MOST_MEMBERS]


def _plain_values(data: PageData, path: Path, within: Within) -> Iterator[Scalar]:
    values = islice(values_at(data, path, within), _MOST_VALUES)
    return (value for value in values if value not in (None, "") and not isinstance(value, dict | list))


def _compared(value: Scalar, path: Path) -> str:
    amount = as_number(value) if is_in_cents(path) else None
    return comparable(value if amount is None else round(amount / 100, 2))[:_LONGEST]


def _texts(data: PageData, path: Path, within: Within, most: int | None = _MOST_MEMBERS) -> tuple[str, ...]:
    values = (value[:_LONGEST] if isinstance(value, str) else value for value in _plain_values(data, path, within))
    return tuple(_compared(value, path) for value in islice(values, most))


def _record(data: PageData, paths: Collection[Path], within: Within) -> Record:
    return {path: _texts(data, path, within) for path in paths}


def _records(data: PageData, scope: Path, paths: Collection[Path]) -> list[Record]:
    return [_record(data, paths, way) for way in islice(reach(data, scope, {}), _MOST_RECORDS)]


def _facts(record: Record) -> set[str]:
    return {text for texts in record.values() for text in texts}


def _paired(olds: Sequence[Record], news: Sequence[Record]) -> list[Pair]:
    """Each old record with the first new one that is the same."""
    known = _KnownRecords(olds)
    pairs: dict[frozenset[str], Pair] = {}
    for new in news:
        if facts := known.recognise(new):
            pairs.setdefault(facts, (known.by_facts[facts], new))
    return list(pairs.values())


class _KnownRecords:
    """A record is known again by most of what it said, where a value counts less the more records had it."""

    def __init__(self, records: Sequence[Record]) -> None:
        self.by_facts = {frozenset(_facts(record)): record for record in reversed(records)}
        self._holders: dict[str, list[frozenset[str]]] = defaultdict(list)
        for facts in self.by_facts:
            for fact in facts - _FLAGS:
                self._holders[fact].append(facts)
        self._weights = {fact: 1 / len(holders) ** 2 for fact, holders in self._holders.items()}

    def recognise(self, new: Record) -> frozenset[str] | None:
        """The facts of the old record that a new one is, if any."""
        shared: dict[frozenset[str], float] = defaultdict(float)
        for fact in _facts(new) & self._holders.keys():
            for facts in self._holders[fact][:_MOST_MEMBERS]:
                shared[facts] += self._weights[fact]
        best = max(shared, key=shared.__getitem__, default=None)
        return best if best and 2 * shared[best] > sum(self._weights.get(fact, 0) for fact in best) else None


def _best(leaf: Path, pairs: Sequence[Pair], candidates: Sequence[Path]) -> _Tally | None:
    """The path with which most records agree. None if there is none, or if another under other words does as well."""
    tallies = [_tally(pairs, leaf, new) for new in _current(candidates, leaf, pairs)]
    confirmed = [tally for tally in tallies if tally.holds and tally.is_telling(leaf)]
    if not confirmed:
        return None
    # In a sale, more records may have yesterday's price under another key than under its own.
    if named := _under_the_same_keys(tallies, leaf):
        return _ranked(named, leaf)[-1]
    ranked = _ranked(confirmed, leaf)
    return None if _has_a_tie(ranked, pairs) else ranked[-1]


def _under_the_same_keys(tallies: Sequence[_Tally], leaf: Path) -> list[_Tally]:
    return [tally for tally in tallies if tally.agreeing and have_same_keys(leaf, tally.new)]


def _current(candidates: Sequence[Path], leaf: Path, pairs: Sequence[Pair]) -> Sequence[Path]:
    """The candidates without those for former values, unless the old path was for one too."""
    if _is_former(leaf):
        return candidates
    return [new for new in candidates if not _is_former(new) and not _is_undercut(new, pairs)]


def _ranked(tallies: Sequence[_Tally], leaf: Path) -> list[_Tally]:
    """The best comes last."""
    return sorted(tallies, key=lambda tally: (tally.agreeing - tally.gained, by_name(leaf[1:], tally.new[1:])))


def _has_a_tie(ranked: Sequence[_Tally], pairs: Sequence[Pair]) -> bool:
    """Whether the two best paths agree equally often, and are not copies of each other."""
    if len(ranked) < 2:
        return False
    second, best = ranked[-2:]
    return second.agreeing == best.agreeing and any(now.get(best.new) != now.get(second.new) for _, now in pairs)


def _is_former(path: Path) -> bool:
    return any(names_a_former_value(words_of(key)) for key in keys_in(path)[-2:])


def _is_undercut(path: Path, pairs: Sequence[Pair]) -> bool:
    """Whether some record has a new, lower amount beside this one, and their keys say that that is the price now."""
    lower = (other for was, now in pairs for other in _new_reductions(path, was, now))
    return any(are_two_prices(words_of(path[-1].name), words_of(other[-1].name)) for other in lower)


def _new_reductions(path: Path, was: Record, now: Record) -> Iterator[Path]:
    """The paths beside a price with an amount that the record did not have, and that may be the reduced price."""
    price = read_number(now[path][0]) if now.get(path) else None
    if not price:
        return
    for other, texts in now.items():
        amount = read_number(texts[0]) if texts and other[:-1] == path[:-1] else None
        if amount and may_be_reduced(price, amount) and texts[0] not in _facts(was):
            yield other


def _inner_lists(leaf: Path, new: Path, scope: Path, new_scope: Path) -> list[Move]:
    """The moves of the lists between a record and one of its values, from the innermost."""
    ours, theirs = _lists_on(leaf, below=len(scope)), _lists_on(new, below=max(len(new_scope), 1))
    pairs = zip(reversed(ours), reversed(theirs), strict=False)
    return [Move(was, now, CONFIRMED) for was, now in pairs if was != now]
