"""Locates lost paths in changed JSON: what has moved whole; then each list of records, and all its fields together."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import exp, log, log1p

from msgspec.structs import replace

from ..page.text import shared_start
from ..policy import STRONG
from .assignment import Weights, with_neighbours
from .conversion import fixed_digits, model_of
from .evidence import IMPOSSIBLE, Values, by_name, by_records, by_values, shared_records
from .model import Column, DataProfile, Move, Moves, Scalar
from .names import Words, likeness, words_of
from .paths import Path, keys_in, of_any_kind, path_digest, scope_of, starts_with
from .types import CONTAINERS, families, have_changed

_PRIOR = -2.0  # the log odds that an old column is a new one, if no other had that form
_NEGLIGIBLE = -7.0
_RELATED = "relationships"  # in JSON:API, what stands under it is another record
_RIVALS, _MOST_OTHERS = 3, 100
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
    moves: Sequence[Move] = ()
    expected: float = 0.0  # how many of the fields it probably has


def move_of(old: Column, new: Path, new_types: Collection[str], confidence: float, reason: str) -> Move:
    old_families = families(old.types)
    like = model_of(old.values) if old.values else _LIKE.get(min(old_families, default=""))
    like = None if old_families & CONTAINERS else like
    is_converted = have_changed(old.types, set(new_types), parses_dates=True)
    return Move(old.path, new, round(confidence, 3), reason, like, is_converted, fixed_digits(old.values))


class Matcher:
    def __init__(
        self,
        profile: DataProfile,
        old: Sequence[Column],
        new: Sequence[Column],
        least: float,
        check_time: Callable[[], None],
    ) -> None:
        """`least` is the confidence that a move needs."""
        self._profile, self._least, self._check_time = profile, least, check_time
        self._old = {column.path: Values(column) for column in old}
        for need in profile.needs:  # where no old page is left, names and types must do
            self._old.setdefault(need.path, Values(Column(need.path, need.types, [], [], 0)))
        self._new = {column.path: Values(column) for column in new}
        self._old_plain = {own.plain: own for own in self._old.values()}
        self._new_plain: dict[Path, list[Values]] = defaultdict(list)
        for own in self._new.values():
            self._new_plain[own.plain].append(own)
        self._by_values: dict[tuple[Values, Values], float] = {}
        self._sizes = Counter(scope_of(need.path) for need in profile.leaves)
        self._lost, self._settled = set[Path](), set[Path]()
        self.doubtful: dict[Path, float] = {}  # the chance of the best column, where that is too little

    def locate(self, lost: Collection[Path], known: Moves) -> Moves:
        """`known` moves stay as they are, and say where records are."""
        leaves = [need.path for need in self._profile.leaves]
        self._lost = {path for path in leaves if any(starts_with(path, own) for own in lost)}
        for path in lost if not known else ():
            known = known.joined(self._moved_whole(path))
        scopes: dict[Path, Path] = {move.old: move.new for move in known.records}
        fields, records = list(known.fields), list(known.records)
        for scope in sorted(dict.fromkeys(map(scope_of, leaves)), key=len):
            own = [path for path in leaves if scope_of(path) == scope]
            usual = [path for path in own if path in self._profile.required] or own
            is_there = not any(starts_with(scope, path) for path in lost if len(path) > 1)
            if is_there and 2 * len(set(usual) - self._lost) >= len(usual):
                scopes.setdefault(scope, scope)
            missing = [path for path in own if path in self._lost and all(path != move.old for move in fields)]
            if not missing or self._is_orphan(scope, scopes):
                continue
            self._settled = {move.old for move in fields}
            found = self._best(scope, missing, list(self._candidates(scope, missing, scopes, fields)))
            if found and (scope in scopes or 2 * found.expected >= len(set(usual) & set(missing))):
                fields += found.moves
                is_elsewhere = len(scope) == 1 or of_any_kind(found.scope) != of_any_kind(scope)
                if scope not in scopes and (is_elsewhere or any(starts_with(scope, path) for path in lost)):
                    records.append(Move(scope, found.scope, max(move.confidence for move in found.moves)))
                scopes.setdefault(scope, found.scope)
        order = {path: n for n, path in enumerate(leaves)}
        fields.sort(key=lambda move: order.get(move.old, 0))
        return Moves(fields, records, known.tried | frozenset(map(path_digest, self._new)))

    def _is_orphan(self, scope: Path, scopes: Collection[Path]) -> bool:
        """Whether it is a part of records that were not found."""
        sizes = self._sizes
        return any(sizes[scope[:n]] >= sizes[scope] for n in range(2, len(scope)) if scope[:n] not in scopes)

    def _move(self, old: Values, new: Path, confidence: float, reason: str) -> Move:
        types = {name for own in self._new_plain.get(of_any_kind(new), ()) for name in own.column.types}
        return move_of(old.column, new, types, confidence, reason)

    # What has moved whole

    def _moved_whole(self, path: Path) -> Moves:
        """The outermost lists and maps in a lost branch that stand elsewhere, with most keys and types as they were."""
        if path[-1].is_many and len(path) > 1 and (moves := self._as_it_was(path)):
            return moves
        moves = Moves([], [])
        for need in self._profile.inside.get(path, ()):
            moves = moves.joined(self._moved_whole(need.path) if not path[-1].is_many or len(path) == 1 else moves)
        return moves

    def _as_it_was(self, scope: Path) -> Moves | None:
        olds = [self._old[path] for path in self._lost if starts_with(path, scope)]
        usual = [old for old in olds if old.path in self._profile.required] or olds

        def kept(new: Path, among: list[Values]) -> list[Values]:
            there = ((old, self._new_plain.get(new + old.plain[len(scope) :], ())) for old in among)
            return [old for old, own in there if any(not have_changed(old.column.types, o.column.types) for o in own)]

        lists = (path for path in self._new_plain if path[-1].to == scope[-1].to and path not in self._old_plain)
        alike = [path for path in lists if len(kept(path, usual)) >= max(_KEPT * len(usual), 2)]
        ranked = sorted((self._by_scope(scope, self._new_plain[path][0].path), path) for path in alike)[::-1]
        if scope[-1].kind or not ranked or ranked[0][0] < 0 or (ranked[1:] and ranked[0][0] < ranked[1][0] + 2):
            return None
        new, olds = ranked[0][1], kept(ranked[0][1], olds)
        fields = [self._move(old, new + old.path[len(scope) :], 0.99, "its records have moved whole") for old in olds]
        scopes = {old.path[:n] for old in olds for n in range(len(scope), len(old.path) + 1) if old.path[n - 1].is_many}
        return Moves(fields, [Move(path, new + path[len(scope) :], 0.99) for path in sorted(scopes, key=len)])

    # Records

    @cached_property
    def _free(self) -> list[Values]:
        """Without the columns that are what they always were, and so no other's new place."""
        lost = {of_any_kind(path)[:n] for path in self._lost for n in range(1, len(path) + 1)}

        def is_free(new: Values) -> bool:
            if old := self._old_plain.get(new.plain):
                return new.plain in lost or have_changed(old.column.types, new.column.types)
            return path_digest(new.plain) not in self._profile.known

        return list(filter(is_free, self._new.values()))

    def _candidates(
        self, scope: Path, missing: list[Path], scopes: dict[Path, Path], settled: Sequence[Move]
    ) -> Iterator[_Candidate]:
        taken, near = {of_any_kind(move.new) for move in settled}, defaultdict(list)
        for own in (own for own in self._free if own.plain not in taken):
            near[own.scope].append(own)
        outer = next((scopes[scope[:n]] for n in range(len(scope) - 1, 1, -1) if scope[:n] in scopes), ())
        if scope in scopes:
            options = self._new_plain.get(of_any_kind(scopes[scope]), [])
            options = [own for own in options if own.path == scopes[scope]] or options
        else:
            options = [own for own in self._new.values() if _may_be(scope, own)]
            options = [own for own in options if starts_with(own.plain, of_any_kind(outer))]
            key = of_any_kind(scope[:-1]) if scope[-2:-1] and scope[-2].to == "key" else None
            options = [own for own in options if key and starts_with(own.plain, key)] or options  # its key has stayed
        # The one record of a document may be an object inside it.
        holders = [path[:-1] for path in missing if path in self._profile.required]
        start = tuple(shared_start(holders)) if len(scope) == 1 and scope not in scopes and holders else scope
        for path in (own.path for own in options):
            inside = (own for own in near if starts_with(own, path) and _lists_between(path, own) == 1)
            # The records of a group may take a value of the group's; those of an inner list none of their record's.
            above = (own for own in near if starts_with(path, own) and own != path and len(scope) > 1 and not outer)
            columns = [own for own in near.get(scope_of(path), ()) if starts_with(own.path, path)]
            columns += [column for own in (*inside, *above) for column in near[own]]
            weight = self._by_scope(start, path)
            weight -= 6 * (_RELATED in keys_in(path) and _RELATED not in keys_in(scope))
            if len(scope) > 1 and (record := scopes.get(scope[:1])) and not outer and scope[:1] in self._sizes:
                is_its_own = starts_with(of_any_kind(path), of_any_kind(record)) and _lists_between(record, path) <= 1
                weight -= 4 * (not is_its_own and self._sizes[scope[:1]] > self._sizes[scope])
            yield _Candidate(path, list(dict.fromkeys(columns)), start, weight)

    def _best(self, scope: Path, missing: list[Path], candidates: list[_Candidate]) -> _Candidate | None:
        needed = [self._old[path] for path in missing]
        for own in candidates:
            self._check_time()
            best = (max(self._weights(old, own).values(), default=IMPOSSIBLE) for old in needed)
            own.score = own.weight + sum(log1p(exp(min(weight, 6))) for weight in best)
        rivals = sorted(candidates, key=lambda own: (-own.score, -len(own.scope)))[:_RIVALS]
        for own in rivals:
            self._match(scope, needed, own)
        rivals = sorted((own for own in rivals if own.moves), key=lambda own: -own.score)
        if not rivals:
            return None
        first, *others = rivals
        odds = sum(exp(own.score - first.score) for own in others if self._disagree(first, own))
        sure = (replace(move, confidence=round(move.confidence / (1 + odds), 3)) for move in first.moves)
        first.moves = [move for move in sure if move.confidence >= self._least]
        return first if first.moves else None

    def _disagree(self, one: _Candidate, other: _Candidate) -> bool:
        """The same records may well stand twice in a document."""
        ours = {move.old: self._new[move.new].texts for move in one.moves}
        same = [ours[move.old] == self._new[move.new].texts for move in other.moves if move.old in ours]
        return 2 * sum(same) < len(same)

    def _by_scope(self, old: Path, new: Path) -> float:
        ours, theirs = self._old[old].column, self._new[new].column
        if of_any_kind(old) == of_any_kind(new):
            return 4.0 if len(old) > 1 else 1.0
        name, names = keys_in(old)[-1:], keys_in(new)[-2:]
        weight = 3.0 * max((likeness(name[0], other) for other in names), default=0) if name else 0.0
        others = (path for path in self._old if path[-1].is_many and path != old)
        if names and name != names[-1:] and any(keys_in(path)[-1:] == names[-1:] for path in others):
            weight -= 5  # it is what another list was
        if len(scope_of(old)) == 1:
            return weight
        weight -= max(_lists_between(new[:1], new) - _lists_between(old[:1], old), 0)
        is_list = ours.width > 1.5
        return weight + is_list * (
            1 - 2.5 * max(log(ours.width / max(theirs.width, 1)) - 0.4, 0) + 0.5 * log1p(theirs.count)
        )

    # Fields

    def _weights(self, old: Values, candidate: _Candidate) -> dict[Values, float]:
        scope, weights = candidate.scope, {}
        start = candidate.start if starts_with(old.path[:-1], candidate.start) else old.scope
        name, record = _within(old.path, start), _record_words(start)
        rivals = sum(own.form == old.form and own.scope == scope_of(scope) for own in candidate.columns)
        for new in candidate.columns:
            if (old, new) not in self._by_values:
                self._by_values[old, new] = by_values(old, new)
            if (weight := self._by_values[old, new]) == IMPOSSIBLE:
                continue
            is_inside = starts_with(new.path, scope)
            # The members of a list of values are known by its key, also where they have become objects.
            own = _within(new.path, scope if is_inside else new.scope, is_member=old.path == old.scope)
            weight += _PRIOR - log(2 + rivals) + by_name(name, own, record)
            if old.column.kinds and new.column.kinds:
                weight += -0.5 if old.column.kinds.isdisjoint(new.column.kinds) else 1.0
            if not is_inside:
                weight -= 2.5
            elif len(new.scope) > len(scope):  # only one member of a list would be taken
                is_same_key = not set(keys_in(new.scope)[-1:]).isdisjoint(keys_in(old.path[len(old.scope) :]))
                weight -= 0.5 + 3.5 * (self._new[new.scope].column.width > 1 and not is_same_key)
            if weight > _NEGLIGIBLE:
                weights[new] = weight
        return weights

    def _match(self, scope: Path, needed: list[Values], candidate: _Candidate) -> None:
        """The fields that the callback does not need take part, so that their new columns are not taken for others."""
        same = [own for own in self._old.values() if own.scope == scope]
        left = (own for own in same if own.path not in self._settled)
        others = (own for own in left if own not in needed and own.families.isdisjoint(CONTAINERS))
        gone = sorted((own for own in others if own.plain not in self._new_plain), key=lambda own: len(own.path))
        theirs = [own for own in self._new.values() if own.scope == candidate.scope]
        pairs, weights = shared_records(same, theirs), Weights()
        for old in (*needed, *gone[:_MOST_OTHERS]):
            self._check_time()
            weights[old] = own = self._weights(old, candidate)
            own |= {new: own[new] + by_records(old, new, pairs) for new in theirs if new in own and pairs}
        chances, moves = with_neighbours(weights, self._old, self._new), []
        candidate.score = candidate.weight
        for old in (old for old in needed if chances[old]):
            new = max(chances[old], key=chances[old].__getitem__)
            twins = (own for own in chances[old] if own is new or (new.texts and own.by_row == new.by_row))
            chance = min(sum(map(chances[old].__getitem__, twins)), 0.999)
            candidate.expected += sum(chances[old].values())
            candidate.score += sum(chances[old].values()) * (min(weights[old][new], 4) + 2)
            if chance >= (self._least if old.path in self._profile.required else max(self._least, STRONG)):
                moves.append(self._move(old, new.path, chance, _reason(old, new, pairs)))
            else:
                self.doubtful[old.path] = max(chance, self.doubtful.get(old.path, 0))
        candidate.moves = moves


def _may_be(scope: Path, new: Values) -> bool:
    """Whether a column may be the records of an old scope. A list may have become one object or value."""
    step = new.path[-1]
    if scope[-1].kind not in ("", step.kind):
        return False
    if len(scope) == 1:
        return (
            "object" in new.families and (len(new.scope) == 1 or bool(new.scope[-1].kind) or new.column.count == 1)
        ) or len(new.path) == 1
    is_one = step.to == "key" and "list" not in new.families
    return step.is_many or (is_one and bool(keys_in(scope)) and likeness(keys_in(scope)[-1], step.name) > 0.7)


def _lists_between(scope: Path, path: Path) -> int:
    return sum(step.is_many for step in path[len(scope) :])


def _record_words(scope: Path) -> Words:
    return words_of(keys_in(scope)[-1]) if keys_in(scope) else ()


def _within(path: Path, scope: Path, is_member: bool = False) -> Path:
    """The steps that name a value among those of its record. The members of a list of values go by the list's key."""
    own = path[len(scope) :]
    if not is_member and any(step.to in ("key", "name") for step in own):
        return own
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
