"""A repair that known pages have taught. This is part of the store's format."""

from __future__ import annotations

from collections.abc import Iterator
from enum import StrEnum
from functools import cached_property
from typing import Literal

from msgspec import Struct

from ..data.model import Moves
from ..reads.model import Read
from ..restore.plan import Node
from ..values.forms import Form
from ..values.pieces import TextForm


class Query(Struct, frozen=True, omit_defaults=True):
    """A read as a query for nodes, with the use that the callback makes of them.

    It takes the strings of a 'text' query, and the whole content of an 'element' query's results. The results of a
    'scope' are only read further, or tested for.
    """

    read: Read
    kind: Literal["text", "element", "scope"]
    takes_one: bool = False
    width: int = 0  # if each of its results has a meaning of its own, as the cells of a row have
    shell: Node | None = None  # the least old mark-up in which it gives a result

    @property
    def key(self) -> int:
        return self.read.key


class Rewriting(Struct, frozen=True, omit_defaults=True):
    """How a text of the new page becomes what the old page had. The steps are made in this order."""

    table: dict[str, str] = {}  # whole texts, such as captions in another language
    cut: str = ""  # a pattern that takes the value out
    case: Literal["", "lower", "upper", "title", "capitalize"] = ""
    form: Form | None = None
    iso_form: str = ""  # an ISO date of zeros, with the parts and marks that the old ones had
    day_first: bool | None = None  # in the new page's dates
    before: str = ""
    after: str = ""
    edges: tuple[str, str] | None = None  # the white space around it


class PiecePlace(Struct, frozen=True, omit_defaults=True):
    """Where the new layout has one piece of a text."""

    xpath: str
    up: int = 0  # how many scopes above the read's own it starts
    position: int = 0  # among the pieces of its kind in the text there
    among: int = 1  # the most of those that a known record had
    is_alone: bool = False  # known records had no other words there
    example: str = ""  # a date or a time that shows how those are to be read
    rewriting: Rewriting = Rewriting()  # of a title
    spellings: dict[str, str] = {}  # or else, by their words, the few titles that the old pages had


class Composition(Struct, frozen=True, omit_defaults=True):
    """How a text is put together from its pieces."""

    form: TextForm
    places: list[PiecePlace] = []  # for each slot; none if the pieces are the first line of one element
    edges: tuple[str, str] = ("", "")  # the white space around it


class Place(Struct, frozen=True, omit_defaults=True):
    """Where the new layout has what a read used to give."""

    xpath: str = ""  # or else the read's own query still finds it
    up: int = 0  # how many scopes above the read's own it starts
    is_run: bool = False  # each result is the first of several siblings that make one record
    caption: str = ""  # that stood beside it on all known pages
    rewriting: Rewriting = Rewriting()
    chrome: dict[str, str] = {}  # by an XPath inside a result, what the old page had for that part: mostly nothing
    is_flat: bool = False  # the old page had its text in one piece
    composition: Composition | None = None  # if it has only a piece of the text

    @property
    def leads_on(self) -> bool:
        """Whether it is the link to the next page, which the last page lacks."""
        return "$next" in self.xpath


OLD_PLACE = Place()  # the read's own query still finds its values


class EvidenceKind(StrEnum):
    """What known records say of a place. The values are stored."""

    CONFIRMED = "confirmed"  # they have their old values there
    SAME_WORDS = "same words"  # they cannot tell, and its name or caption is the old one
    UNTOLD = "untold"  # nothing tells where the read's values are
    LOST = "lost"  # they no longer have those values


class Evidence(Struct, frozen=True, array_like=True):
    """Why a place is trusted, or is not.

    >>> evidence = Evidence(EvidenceKind.CONFIRMED, agreeing=7, known=8)
    >>> evidence.is_proof, evidence.in_words
    (True, 'confirmed on 7 of 8 known records')
    """

    kind: EvidenceKind
    agreeing: int = 0
    known: int = 0

    @property
    def is_proof(self) -> bool:
        return self.kind in (EvidenceKind.CONFIRMED, EvidenceKind.SAME_WORDS)

    @property
    def in_words(self) -> str:
        records = f"{self.known} known record{'s' * (self.known != 1)}"
        return {
            EvidenceKind.CONFIRMED: f"confirmed on {self.agreeing} of {records}",
            EvidenceKind.SAME_WORDS: "it stands under the same words",
            EvidenceKind.UNTOLD: "no known record shows where it is",
            EvidenceKind.LOST: f"it was not found in {records}",
        }[self.kind]


class ReadRule(Struct, frozen=True, omit_defaults=True):
    """For one read, or for one position among its results. The first of its places that gives anything counts."""

    read: int
    evidence: Evidence
    places: list[Place]
    position: int | None = None
    constant: str | None = None  # what always stood at this position
    inner: list[ReadRule] = []
    is_usual: bool = False  # every old scope had a result
    needs_digit: bool = False  # every old text had one
    only_text: str = ""  # if the old texts were all the same
    may_be_struck: bool = False
    may_be_given_up: bool = False  # it is lost, but known records may only have ceased to have its optional value

    @property
    def is_composed(self) -> bool:
        return any(place.composition for place in self.places)

    def walk(self) -> Iterator[ReadRule]:
        yield self
        for rule in self.inner:
            yield from rule.walk()


class Translation(Struct, frozen=True, dict=True):
    """All that it takes to give a callback a page of the new layout as it knew the old."""

    queries: list[Query]
    rules: list[ReadRule]

    @cached_property
    def by_key(self) -> dict[int, Query]:
        return {query.key: query for query in self.queries}

    @cached_property
    def all_rules(self) -> list[ReadRule]:
        return [inner for rule in self.rules for inner in rule.walk()]

    @property
    def is_whole(self) -> bool:
        """Whether every read has a proven place."""
        return all(rule.evidence.is_proof for rule in self.all_rules)

    @cached_property
    def value_rules(self) -> list[ReadRule]:
        """Those of the reads that give the callback a value, or that it tests for."""
        return [rule for rule in self.all_rules if not rule.inner and rule.constant is None]


class Proof(Struct, frozen=True, omit_defaults=True):
    """That the pages of some layouts have changed, and what known pages have taught of their new form."""

    layouts: list[str]  # their keys
    new_names: frozenset[int]  # digests of those that all the changed pages had, and no old one
    broken: frozenset[int]  # the reads or paths that failed on them
    translation: Translation | None = None
    # By read, the keys of the items that the callback makes of it, as far as the old pages show that.
    item_keys: dict[int, list[str]] = {}
    for_items: dict[str, Translation] = {}  # by output, of its wrapper's rules, where the callback has no reads
    moves: Moves | None = None  # in JSON
    # By field, or by a path's title in JSON: what known records say of it, where no translation tells that.
    evidence: dict[str, Evidence] = {}
    repeating: str = ""  # the form of the addresses that had different records, and now all give the same

    @property
    def is_bare(self) -> bool:
        """Whether it proves a change, and known pages have taught nothing of that."""
        return bool(self.layouts) and not (self.translation or self.for_items or self.moves or self.evidence)
