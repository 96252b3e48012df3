"""Locates lost paths in changed JSON: what has moved whole; then each list of records, and all its fields together."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import exp, log, log1p

from msgspec.structs import replace

from ..page.text import shared_start
from ..policy import STRONG
from .assignment import Weights, with_neighbours
from .conversion import fixed_digits, model_of
from .evidence import IMPOSSIBLE, Values, by_name, by_records, by_values, shared_records
from .model import DataProfile, JsonColumn, Move, Moves, Scalar
from .names import Words, likeness, words_of
from .paths import Path, keys_in, of_any_kind, path_digest, scope_of, starts_with
from .types import CONTAINERS, families, have_changed

_PRIOR = -2.0  # the log odds that an old column is a new one, if no other had that form
_NEGLIGIBLE = -7.0  # the log odds of a pair that is not worth assigning
_RELATED = "relationships"  # in JSON:API, what stands under it is another record
_RIVALS = 3  # candidates for a scope whose fields are assigned
_MOST_OTHERS = 100  # fields that the callback does not need, and that take part in that
_SURE = 0.99  # the confidence in what has moved whole
_CLEAR_LEAD = 2  # in log odds, that its new place needs over the next best
_SAME_KEY = 0.7  # the likeness of two keys, beyond which one value may be what a list was
_KEPT = 0.7  # the share of its needs that an object has kept, if it has moved whole
_LIKE: dict[str, Scalar] = {"text": "", "number": 0, "flag": False}


@dataclass
class _Candidate:
    """New records for an old scope."""

    scope: Path
    columns: list[Values]
    start: Path  # of the old object that they are
    weight: float  # of its name and its size
    score: float = 0.0
    moves: list[Move] = field(default_factory=list)
    expected: float = 0.0  # how many of the fields it probably has

    @property
    def confidence(self) -> float:
        return max(move.confidence for move in self.moves)


@dataclass
class _Located:
    """What has been found so far."""

    scopes: dict[Path, Path]  # where the records of each old scope are, also if they have stayed
    fields: list[Move]
    records: list[Move]

    def around(self, scope: Path) -> Path:
        """The new place of the nearest list that held a scope; empty if there is none."""
        return next((self.scopes[scope[:n]] for n in range(len(scope) - 1, 1, -1) if scope[:n] in self.scopes), ())


def move_of(old: JsonColumn, new: Path, new_types: Collection[str], confidence: float, reason: str) -> Move:
    old_families = families(old.types)
    if old_families & CONTAINERS:
        like = None
    elif old.values:
        like = model_of(old.values)
    else:
        like = _LIKE.get(min(old_families, default=""))
    is_converted = have_changed(old.types, set(new_types), parses_dates=True)
    return Move(old.path, new, round(confidence, 3), reason, like, is_converted, fixed_digits(old.values))


class Matcher:
    """Pairs the columns of old pages with those of a changed one.

    A *scope* is the path to some records: the members of a list or a map, or the documents of a source.
    """

    def __init__(
        self,
        profile: DataProfile,
        old: Sequence[JsonColumn],
        new: Sequence[JsonColumn],
        least: float,
        check_time: Callable[[], None],
    ) -> None:
        """`least` is the confidence that a move needs."""
        self._profile, self._least, self._check_time = profile, least, check_time
        self._old = {column.path: Values(column) for column in old}
        for need in profile.needs:  # where no old page is left, names and types must do
            self._old.setdefault(need.path, Values(JsonColumn(need.path, need.types, [], [], 0)))
        self._new = {column.path: Values(column) for column in new}
        self._old_plain = {column.plain: column for column in self._old.values()}
        self._new_plain: dict[Path, list[Values]] = defaultdict(list)
        for column in self._new.values():
            self._new_plain[column.plain].append(column)
        self._by_values: dict[tuple[Values, Values], float] = {}
        self._leaves = [need.path for need in profile.leaves]
        self._sizes = Counter(map(scope_of, self._leaves))  # the needed fields of each scope
        self._lost, self._settled = set[Path](), set[Path]()
        self.doubtful: dict[Path, Move] = {}  # to the likeliest column, where its chance is too little

    def locate(self, lost: Collection[Path], known: Moves) -> Moves:
        """The moves of the needs in some lost branches. `known` moves stay as they are, and say where records are."""
        self._lost = {path for path in self._leaves if _is_in_any(path, lost)}
        if not known:
            for path in lost:
                known = known.joined(self._moved_whole(path))
        located = _Located({move.old: move.new for move in known.records}, list(known.fields), list(known.records))
        for scope in sorted(self._sizes, key=len):
            if self._has_stayed(scope, lost):
                located.scopes.setdefault(scope, scope)
            self._locate_fields(scope, located, is_scope_lost=_is_in_any(scope, lost))
        order = {path: n for n, path in enumerate(self._leaves)}
        fields = sorted(located.fields, key=lambda move: order.get(move.old, 0))
        return Moves(fields, located.records, known.tried | frozenset(map(path_digest, self._new)))

    def _fields_of(self, scope: Path) -> list[Path]:
        return [path for path in self._leaves if scope_of(path) == scope]

    def _missing_in(self, scope: Path) -> list[Path]:
        return [path for path in self._fields_of(scope) if path in self._lost and path not in self._settled]

    def _usual(self, paths: list[Path]) -> set[Path]:
        """The required ones of some paths; all, if none is."""
        return set(self._profile.required.intersection(paths) or paths)

    def _has_stayed(self, scope: Path, lost: Collection[Path]) -> bool:
        """Whether records are where they were, with at least half of their usual fields."""
        if any(starts_with(scope, path) for path in lost if len(path) > 1):
            return False
        usual = self._usual(self._fields_of(scope))
        return 2 * len(usual - self._lost) >= len(usual)

    def _locate_fields(self, scope: Path, located: _Located, is_scope_lost: bool) -> None:
        """Add the moves of a scope's missing fields to `located`, with that of its records if they have moved."""
        self._settled = {move.old for move in located.fields}
        missing = self._missing_in(scope)
        if not missing or self._is_orphan(scope, located.scopes):
            return
        best = self._best(scope, missing, list(self._candidates(scope, missing, located)))
        if best is None:
            return
        if scope not in located.scopes:
            if 2 * best.expected < len(self._usual(self._fields_of(scope)).intersection(missing)):
                return
            located.scopes[scope] = best.scope
            if is_scope_lost or _is_elsewhere(scope, best.scope):
                located.records.append(Move(scope, best.scope, best.confidence))
        located.fields += best.moves

    def _is_orphan(self, scope: Path, scopes: Collection[Path]) -> bool:
        """Whether a scope is a part of records that were not found."""
        sizes = self._sizes
        return any(sizes[scope[:n]] >= sizes[scope] for n in range(2, len(scope)) if scope[:n] not in scopes)

    def _move(self, old: Values, new: Path, confidence: float, reason: str) -> Move:
        types = {name for values in self._new_plain.get(of_any_kind(new), ()) for name in values.column.types}
        return move_of(old.column, new, types, confidence, reason)

    # What has moved whole

    def _moved_whole(self, path: Path) -> Moves:
        """The outermost lists and maps in a lost branch that stand elsewhere, with most keys and types as they were."""
        if path[-1].is_many and len(path) > 1:
            return self._list_moved_whole(path)
        moves = Moves([], [])
        for need in self._profile.inside.get(path, ()):
            moves = moves.joined(self._moved_whole(need.path))
        return moves

    def _list_moved_whole(self, scope: Path) -> Moves:
        lost = [path for path in self._lost if starts_with(path, scope)]
        new = self._new_place_of_list(scope, self._usual(lost))
        if new is None:
            return Moves([], [])
        kept = [path for path in lost if self._is_kept(path, scope, new)]
        reason = "its records have moved whole"
        fields = [self._move(self._old[path], new + path[len(scope) :], _SURE, reason) for path in kept]
        return Moves(fields, [Move(path, new + path[len(scope) :], _SURE) for path in _scopes_from(scope, kept)])

    def _new_place_of_list(self, scope: Path, usual: set[Path]) -> Path | None:
        """The new list that has most of the usual fields of an old one, if it is clearly the best by its name."""
        if scope[-1].kind:
            return None
        ranked = [
            (self._by_scope(scope, columns[0].path), path)
            for path, columns in self._new_plain.items()
            if self._is_copy_of_list(scope, usual, path)
        ]
        if not ranked:
            return None
        (weight, best), *others = sorted(ranked, reverse=True)
        if weight < 0 or any(weight < other + _CLEAR_LEAD for other, _ in others):
            return None
        return best

    def _is_copy_of_list(self, scope: Path, usual: set[Path], new: Path) -> bool:
        if new[-1].to != scope[-1].to or new in self._old_plain:
            return False
        return sum(self._is_kept(path, scope, new) for path in usual) >= max(_KEPT * len(usual), 2)

    def _is_kept(self, path: Path, scope: Path, new_scope: Path) -> bool:
        """Whether some new records have an old field, under its keys and with its type."""
        old = self._old[path]
        there = self._new_plain.get(new_scope + old.plain[len(scope) :], ())
        return any(not have_changed(old.column.types, new.column.types) for new in there)

    # Records

    @cached_property
    def _free(self) -> list[Values]:
        """The new columns, without those that are what they always were, and so no other's new place."""
        lost = {of_any_kind(path)[:n] for path in self._lost for n in range(1, len(path) + 1)}

        def is_free(new: Values) -> bool:
            if old := self._old_plain.get(new.plain):
                return new.plain in lost or have_changed(old.column.types, new.column.types)
            return path_digest(new.plain) not in self._profile.known

        return list(filter(is_free, self._new.values()))

    def _candidates(self, scope: Path, missing: list[Path], located: _Located) -> Iterator[_Candidate]:
        free = self._free_by_scope(located.fields)
        start = scope if scope in located.scopes else self._record_object(scope, missing)
        is_outermost_list = len(scope) > 1 and not located.around(scope)
        for path in self._places_of_records(scope, located):
            weight = self._by_scope(start, path)
            if _RELATED in keys_in(path) and _RELATED not in keys_in(scope):
                weight -= 6
            if is_outermost_list and self._leaves_its_record(scope, path, located):
                weight -= 4
            # The records of a group may take a value of the group's; those of an inner list none of their record's.
            yield _Candidate(path, _columns_near(path, free, with_outer=is_outermost_list), start, weight)

    def _free_by_scope(self, settled: Sequence[Move]) -> dict[Path, list[Values]]:
        taken = {of_any_kind(move.new) for move in settled}
        free = defaultdict(list)
        for column in self._free:
            if column.plain not in taken:
                free[column.scope].append(column)
        return free

    def _record_object(self, scope: Path, missing: list[Path]) -> Path:
        """The path of an old scope's records. The one record of a document may be an object inside it."""
        holders = [path[:-1] for path in missing if path in self._profile.required]
        return tuple(shared_start(holders)) if len(scope) == 1 and holders else scope

    def _places_of_records(self, scope: Path, located: _Located) -> list[Path]:
        """The new paths at which the records of an old scope may be."""
        if known := located.scopes.get(scope):
            if known in self._new:
                return [known]
            return [column.path for column in self._new_plain.get(of_any_kind(known), ())]
        outer = of_any_kind(located.around(scope))
        places = [new.path for new in self._new.values() if self._may_be(scope, new) and starts_with(new.plain, outer)]
        return _under_the_old_key(scope, places) or places

    def _may_be(self, scope: Path, new: Values) -> bool:
        """Whether a column may be the records of an old scope. A list may have become one object or value."""
        step = new.path[-1]
        if scope[-1].kind not in ("", step.kind):
            return False
        if len(scope) == 1:
            return _may_be_a_document(new) or (step.is_many and self._profile.is_in_lines(scope))
        if step.is_many:
            return True
        if step.to != "key" or "list" in new.families:
            return False
        keys = keys_in(scope)
        return bool(keys) and likeness(keys[-1], step.name) > _SAME_KEY

    def _leaves_its_record(self, scope: Path, new: Path, located: _Located) -> bool:
        """Whether a list that was a detail of a document's one record would now stand outside that record."""
        record = located.scopes.get(scope[:1])
        if not record or self._sizes[scope[:1]] <= self._sizes[scope]:
            return False
        return not starts_with(of_any_kind(new), of_any_kind(record)) or _lists_between(record, new) > 1

    def _best(self, scope: Path, missing: list[Path], candidates: list[_Candidate]) -> _Candidate | None:
        """The best candidate, with only the moves that are sure enough, given its rivals."""
        needed = [self._old[path] for path in missing]
        rivals = self._shortlist(needed, candidates)
        for candidate in rivals:
            self._match(scope, needed, candidate)
        rivals = sorted((candidate for candidate in rivals if candidate.moves), key=lambda candidate: -candidate.score)
        if not rivals:
            return None
        best, *others = rivals
        odds = sum(exp(other.score - best.score) for other in others if self._disagree(best, other))
        best.moves = self._sure_enough(best.moves, odds)
        return best if best.moves else None

    def _shortlist(self, needed: list[Values], candidates: list[_Candidate]) -> list[_Candidate]:
        """The candidates that score best if each field could have its best column."""
        for candidate in candidates:
            self._check_time()
            best = (max(self._weights(old, candidate).values(), default=IMPOSSIBLE) for old in needed)
            candidate.score = candidate.weight + sum(log1p(exp(min(weight, 6))) for weight in best)
        return sorted(candidates, key=lambda candidate: (-candidate.score, -len(candidate.scope)))[:_RIVALS]

    def _sure_enough(self, moves: Sequence[Move], odds_against: float) -> list[Move]:
        discounted = (replace(move, confidence=round(move.confidence / (1 + odds_against), 3)) for move in moves)
        return [move for move in discounted if move.confidence >= self._least]

    def _disagree(self, one: _Candidate, other: _Candidate) -> bool:
        """Whether two candidates give mostly other values. The same records may well stand twice in a document."""
        ours = {move.old: self._new[move.new].texts for move in one.moves}
        same = [ours[move.old] == self._new[move.new].texts for move in other.moves if move.old in ours]
        return 2 * sum(same) < len(same)

    def _by_scope(self, old: Path, new: Path) -> float:
        """The evidence of their names, depths and sizes that some new records are some old ones."""
        if of_any_kind(old) == of_any_kind(new):
            return 4.0 if len(old) > 1 else 1.0
        weight = self._by_name_of_list(old, new)
        if len(scope_of(old)) == 1:
            return weight
        weight -= max(_lists_between(new[:1], new) - _lists_between(old[:1], old), 0)
        ours, theirs = self._old[old].column, self._new[new].column
        if ours.width > 1.5:  # it mostly had several members
            weight += 1 - 2.5 * max(log(ours.width / max(theirs.width, 1)) - 0.4, 0) + 0.5 * log1p(theirs.count)
        return weight

    def _by_name_of_list(self, old: Path, new: Path) -> float:
        name, names = keys_in(old)[-1:], keys_in(new)[-2:]
        if not names:
            return 0.0
        weight = 3.0 * max(likeness(name[0], other) for other in names) if name else 0.0
        old_lists = (path for path in self._old if path[-1].is_many)
        if name != names[-1:] and any(keys_in(path)[-1:] == names[-1:] for path in old_lists):
            weight -= 5  # it is what another list was
        return weight

    # Fields

    def _weights(self, old: Values, candidate: _Candidate) -> dict[Values, float]:
        """For each column of a candidate that may be an old one, the log odds that it is."""
        scope, weights = candidate.scope, {}
        start = candidate.start if starts_with(old.path[:-1], candidate.start) else old.scope
        old_name, record = _within(old.path, start), _record_words(start)
        rivals = sum(new.form == old.form and new.scope == scope_of(scope) for new in candidate.columns)
        for new in candidate.columns:
            if (old, new) not in self._by_values:
                self._by_values[old, new] = by_values(old, new)
            if (weight := self._by_values[old, new]) == IMPOSSIBLE:
                continue
            new_start = scope if starts_with(new.path, scope) else new.scope
            # The members of a list of values are known by its key, also where they have become objects.
            new_name = _within(new.path, new_start, is_member=old.path == old.scope)
            weight += _PRIOR - log(2 + rivals) + by_name(old_name, new_name, record)
            weight = weight + _by_kinds(old.column, new.column) + self._by_place(old, new, scope)
            if weight > _NEGLIGIBLE:
                weights[new] = weight
        return weights

    def _by_place(self, old: Values, new: Values, scope: Path) -> float:
        """What speaks against a column that stands outside the new records, or in a list inside them."""
        if not starts_with(new.path, scope):
            return -2.5
        if len(new.scope) <= len(scope):
            return 0.0
        is_same_key = not set(keys_in(new.scope)[-1:]).isdisjoint(keys_in(old.path[len(old.scope) :]))
        has_several = self._new[new.scope].column.width > 1  # of which only one would be taken
        return -4.0 if has_several and not is_same_key else -0.5

    def _match(self, scope: Path, needed: list[Values], candidate: _Candidate) -> None:
        """Assign a candidate's columns to the needed fields, and fill in its moves and its score."""
        old_columns, new_columns = _in_scope(self._old, scope), _in_scope(self._new, candidate.scope)
        pairs = shared_records(old_columns, new_columns)
        weights = Weights()
        # The fields that the callback does not need take part, so that their new columns are not taken for others.
        for old in (*needed, *self._others_gone(old_columns, needed)):
            self._check_time()
            weights[old] = self._weights(old, candidate)
            for new in weights[old]:
                if new.scope == candidate.scope:
                    weights[old][new] += by_records(old, new, pairs)
        chances = with_neighbours(weights, self._old, self._new)
        candidate.score = candidate.weight
        for old in needed:
            if chances[old]:
                self._take_likeliest(old, weights[old], chances[old], pairs, candidate)

    def _others_gone(self, columns: list[Values], needed: list[Values]) -> list[Values]:
        """The plain fields that are not needed, and are no longer at their old paths either."""
        others = (old for old in columns if old.path not in self._settled and old not in needed)
        gone = (old for old in others if old.families.isdisjoint(CONTAINERS) and old.plain not in self._new_plain)
        return sorted(gone, key=lambda old: len(old.path))[:_MOST_OTHERS]

    def _take_likeliest(
        self,
        old: Values,
        weights: dict[Values, float],
        chances: dict[Values, float],
        pairs: list[tuple[int, int]],
        candidate: _Candidate,
    ) -> None:
        """Add a field's likeliest column to a candidate's score; and to its moves, if that is sure enough."""
        new = max(chances, key=chances.__getitem__)
        candidate.expected += sum(chances.values())
        candidate.score += sum(chances.values()) * (min(weights[new], 4) + 2)
        twins = (other for other in chances if other is new or (new.texts and other.by_row == new.by_row))
        chance = min(sum(chances[twin] for twin in twins), 0.999)
        least = self._least if old.path in self._profile.required else max(self._least, STRONG)
        if chance >= least:
            candidate.moves.append(self._move(old, new.path, chance, _reason(old, new, pairs)))
        elif old.path not in self.doubtful or chance > self.doubtful[old.path].confidence:
            self.doubtful[old.path] = Move(old.path, new.path, chance)


def _is_in_any(path: Path, branches: Collection[Path]) -> bool:
    return any(starts_with(path, branch) for branch in branches)


def _is_elsewhere(scope: Path, new: Path) -> bool:
    """Whether records need a move to be found. Documents always do, as one source may have several."""
    return len(scope) == 1 or of_any_kind(new) != of_any_kind(scope)


def _in_scope(columns: dict[Path, Values], scope: Path) -> list[Values]:
    return [column for column in columns.values() if column.scope == scope]


def _scopes_from(scope: Path, paths: list[Path]) -> list[Path]:
    """A scope and the ones inside it that some paths lead through, the outer ones first."""
    return sorted(
        {path[:n] for path in paths for n in range(len(scope), len(path) + 1) if path[n - 1].is_many}, key=len
    )


def _under_the_old_key(scope: Path, places: list[Path]) -> list[Path]:
    if len(scope) < 2 or scope[-2].to != "key":
        return []
    key = of_any_kind(scope[:-1])
    return [path for path in places if starts_with(of_any_kind(path), key)]


def _columns_near(records: Path, by_scope: dict[Path, list[Values]], with_outer: bool) -> list[Values]:
    """The columns of some records and of the lists right inside them; `with_outer`, also of what holds them."""
    columns = [column for column in by_scope.get(scope_of(records), ()) if starts_with(column.path, records)]
    for scope, inner in by_scope.items():
        if starts_with(scope, records) and _lists_between(records, scope) == 1:
            columns += inner
    if with_outer:
        for scope, outer in by_scope.items():
            if starts_with(records[:-1], scope):
                columns += outer
    return list(dict.fromkeys(columns))


def _by_kinds(old: JsonColumn, new: JsonColumn) -> float:
    if not old.kinds or not new.kinds:
        return 0.0
    return -0.5 if old.kinds.isdisjoint(new.kinds) else 1.0


def _may_be_a_document(new: Values) -> bool:
    """Whether a column is a document, or an object that is not just one of many in a list."""
    if len(new.path) == 1:
        return True
    return "object" in new.families and (len(new.scope) == 1 or bool(new.scope[-1].kind) or new.column.count == 1)


def _lists_between(scope: Path, path: Path) -> int:
    return sum(step.is_many for step in path[len(scope) :])


def _record_words(scope: Path) -> Words:
    return words_of(keys_in(scope)[-1]) if keys_in(scope) else ()


def _within(path: Path, scope: Path, is_member: bool = False) -> Path:
    """The steps that name a value among those of its record. The members of a list of values go by the list's key."""
    steps = path[len(scope) :]
    if not is_member and any(step.to in ("key", "name") for step in steps):
        return steps
    return path[max((n for n, step in enumerate(scope) if step.to == "key"), default=len(scope)) :]


def _reason(old: Values, new: Values, pairs: list[tuple[int, int]]) -> str:
    said = []
    if keys_in(old.path)[-1:] == keys_in(new.path)[-1:]:
        said.append("it has the same key")
    elif by_name(_within(old.path, old.scope), _within(new.path, new.scope)) > 2:
        said.append("its key says the same")
    if by_records(old, new, pairs) > 2:
        said.append("known records have their old values there")
    elif by_values(old, new) > 1.5:
        said.append("its values are like the old ones")
    return "; ".join(said) or "it stands between the same neighbours"
