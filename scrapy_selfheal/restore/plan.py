"""What it takes to rebuild pages for one callback. This is part of the store's format. Only its columns hold values."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property

from msgspec import Struct

from ..data.model import JsonColumn
from ..outputs import Subject
from ..reads.model import DOCUMENT, Read, chain_of, chains_of
from ..values.forms import Form


class Part(Struct, frozen=True, omit_defaults=True):
    """A field's value in a target's text."""

    field: str
    cut: str = ""  # takes it out of the text
    before: str = ""  # the constant text that precedes it
    form: Form | None = None  # None if the callback passes it on as it is
    is_written: bool = True  # or it is only a piece of another part
    is_timed: bool = False  # the callback parses it, and it always had a time of day
    is_taken_alone: bool = True  # the items show that the callback takes it without its frame


class Target(Struct, frozen=True, omit_defaults=True):
    """A text that a read gives the callback for each record."""

    read: int
    position: int | None = None  # among the read's results, if each has a meaning of its own
    joined: bool = False  # the results are the pieces of one text
    is_element: bool = False  # the callback may only test whether it is there
    member: int = DOCUMENT  # the read that makes it a list, if one does
    subject: Subject = Subject("")  # whose wrapper locates it
    parts: list[Part] = []
    after: str = ""

    @property
    def fields(self) -> set[str]:
        return {part.field for part in self.parts}

    @property
    def written_fields(self) -> set[str]:
        return {part.field for part in self.parts if part.is_written}


class Group(Struct, frozen=True, omit_defaults=True):
    """The targets that one wrapper locates together."""

    subject: Subject
    records: list[int] = []  # the reads whose nth results make the nth record; none if the page is one record
    can_rebuild: bool = True
    is_filtered: bool = False  # the callback did not give one item for each record


class Node(Struct, omit_defaults=True):
    """A piece of old mark-up: an element, a text (without a tag), or a run of nodes that `repeats`.

    Its names and texts are only those that the reads spell out.
    """

    tag: str = ""
    attributes: dict[str, str] = {}
    text: str = ""
    children: list[Node] = []
    needs: frozenset[int] = frozenset()  # the reads that need it
    holds: list[tuple[str, int]] = []  # an attribute's name or '', and the index of the target that goes there
    gives: list[int] = []  # the reads whose result it is
    repeats: list[int] = []  # the reads for each of whose results it is copied


def nodes_of(template: Node | None) -> Iterator[Node]:
    """A node and all that are in it, in the order of their mark-up."""
    pending = [template] if template else []
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.children)


class Plan(Struct, frozen=True, dict=True, omit_defaults=True, tag_field="format", tag=2):
    """The texts that a callback takes from the pages of one layout, and the old mark-up in which it finds them."""

    reads: list[Read] = []  # as queries for nodes
    targets: list[Target] = []
    groups: list[Group] = []
    templates: dict[int, Node] = {}  # by a read that is made on the whole page: for it, and all that is read in it
    containers: list[int] = []  # reads that only test for an element around the values
    flags: list[int] = []  # reads that test for an optional element without any text
    is_parsed: bool = False  # the callback turns texts into numbers, dates or parts
    columns: list[JsonColumn] = []  # of the JSON that the callback reads, and of that around it

    @cached_property
    def by_key(self) -> dict[int, Read]:
        return {read.key: read for read in self.reads}

    def chain(self, key: int) -> list[int]:
        """The keys of a read's scopes from the outermost, and then its own. The list must not be changed."""
        return self._chain_by_key.get(key, [])

    @cached_property
    def _chain_by_key(self) -> dict[int, list[int]]:
        return {key: chain_of(self.by_key, key) for key in self.by_key}

    def chains(self, keys: Iterable[int]) -> list[int]:
        return chains_of(self.by_key, keys)

    def targets_of(self, group: Group) -> dict[int, Target]:
        """By index."""
        return {n: target for n, target in enumerate(self.targets) if target.subject == group.subject}
