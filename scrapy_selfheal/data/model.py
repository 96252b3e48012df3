"""What is stored about a callback's JSON. This is part of the store's format."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property

from msgspec import Struct

from ..policy import REQUIRED
from .paths import Path

Scalar = str | int | float | bool | None


class Style(Struct, frozen=True, omit_defaults=True):
    """How a document is written."""

    is_json: bool = True  # or else it may hold what only JavaScript has
    key_quote: str = '"'  # none, if keys are bare
    string_quote: str = '"'
    colon: str = ":"  # with its white space
    comma: str = ","
    outer_quote: str = '"'  # of the string for JSON.parse, if it stands in one


class Source(Struct, frozen=True, omit_defaults=True):
    """Where documents stand. One without a name is the response itself."""

    name: str
    attributes: dict[str, str] = {}  # that name its element
    attribute: str = ""  # that holds it, if a script does not
    before: str = ""  # the JavaScript that leads up to it
    is_quoted: bool = False  # it is a string, for JSON.parse
    # How the callback finds it
    spelt: str = ""  # the end of `before` that its code spells out
    read: str = ""  # an XPath
    takes_first: bool = False
    style: Style = Style()  # in which a document is written, if the page no longer has one


class Need(Struct, frozen=True, omit_defaults=True):
    """A path that a callback reads, or one that leads there."""

    path: Path
    types: frozenset[str]
    count: int  # of the values that were seen there
    filled: int  # those that were not blank
    is_sure: bool = True  # or else only the items show it, and the callback may find it wherever it stands
    is_passed_on: bool | None = None  # items have this list or object as a value; None if that was not looked for


class DataProfile(Struct, frozen=True, dict=True):
    """What one version of a spider takes from the JSON of one layout. It holds no value."""

    pages: int
    sources: list[Source]
    needs: list[Need]  # a path comes before those that go on from it
    known: frozenset[int]  # the digests of the paths that stood beside them
    named: frozenset[str]  # the keys and kinds that the callback goes by
    spelt: frozenset[str]  # those of them that stand in its code

    @cached_property
    def by_path(self) -> dict[Path, Need]:
        return {need.path: need for need in self.needs}

    @cached_property
    def inside(self) -> dict[Path, list[Need]]:
        """By path, the needs one step further."""
        inside = defaultdict(list)
        for need in self.needs:
            inside[need.path[:-1]].append(need)
        return dict(inside)

    @cached_property
    def leaves(self) -> list[Need]:
        return [need for need in self.needs if need.path not in self.inside]

    @cached_property
    def required(self) -> frozenset[Path]:
        """The paths that were there wherever the step before led to anything."""
        holders = {need.path: need.filled for need in self.needs} | {(): self.pages}
        return frozenset(need.path for need in self.needs if need.count > REQUIRED * holders.get(need.path[:-1], 0))

    def is_read_as_a_value(self, path: Path) -> bool:
        """Whether the callback takes what stands at a path, and does not only look up keys or positions in it."""
        inside = self.inside.get(path, ())
        has_only_plain_members = all(need.path[-1].is_many and need.path not in self.inside for need in inside)
        return has_only_plain_members or self.is_passed_on(path)

    def is_passed_on(self, path: Path) -> bool:
        """Whether items have a list or an object as a value.

        Where that is not stored, an object is passed on if items show keys of it that the code does not name.
        """
        if (is_passed_on := self.by_path[path].is_passed_on) is not None:
            return is_passed_on
        keys = (need.path[-1] for need in self.inside.get(path, ()) if need.is_sure)
        return path[-1].to == "key" and any(key.to == "key" and key.name not in self.spelt for key in keys)

    def is_in_lines(self, path: Path) -> bool:
        """Whether a path starts in the lines of JSON Lines: in responses that had several documents each."""
        return not path[0].name and self.by_path[path[:1]].count > self.pages

    def source(self, path: Path) -> Source:
        return next(source for source in self.sources if source.name == path[0].name)


class JsonColumn(Struct, frozen=True, omit_defaults=True):
    """Some of the values at a path. A list or an object stands as the names of its keys."""

    path: Path
    types: frozenset[str]
    values: list[Scalar]
    rows: list[int]  # for each value, the number of its record
    position: int  # among the keys of its object
    width: float = 1.0  # of a list or a map: its members, on average
    kinds: frozenset[str] = frozenset()  # of the objects that hold it
    count: int = 0  # with the blank values


class Move(Struct, frozen=True, omit_defaults=True):
    old: Path
    new: Path
    confidence: float
    reason: str = ""
    like: Scalar = None  # an old value, whose type and form the new ones are given
    is_converted: bool = False  # they need that
    digits: tuple[int, int] = (0, 0)  # before and after the point, to which old numerals were padded with zeros
    evidence: str = ""  # for a move that the matcher has found: why it is taken for the same thing


class Moves(Struct, frozen=True):
    """Where a changed layout has what a callback needs. It is the repair of JSON."""

    fields: list[Move]
    records: list[Move]  # of the lists and maps around them
    tried: frozenset[int] = frozenset()  # the digests of the paths among which the other needs were looked for

    def __bool__(self) -> bool:
        return bool(self.fields or self.records)

    def joined(self, other: Moves) -> Moves:
        """These moves, and the other's for the paths that have none here."""
        return Moves(_joined(self.fields, other.fields), _joined(self.records, other.records), self.tried | other.tried)

    @classmethod
    def of_all(cls, pages: Sequence[Moves]) -> Moves:
        """For each old path, the move that most speaks for."""
        fields = _most_voted([move for page in pages for move in page.fields])
        records = _most_voted([move for page in pages for move in page.records])
        return cls(fields, records, frozenset().union(*(page.tried for page in pages)))


def _joined(first: list[Move], second: list[Move]) -> list[Move]:
    taken = {move.old for move in first}
    return first + [move for move in second if move.old not in taken]


def _most_voted(moves: list[Move]) -> list[Move]:
    votes: Counter[tuple[Path, Path]] = Counter()
    for move in moves:
        votes[move.old, move.new] += round(100 * move.confidence)
    ranked = sorted(moves, key=lambda move: (votes[move.old, move.new], move.confidence))
    chosen = {move.old: move for move in ranked}
    return [chosen[old] for old in dict.fromkeys(move.old for move in moves)]
