"""The wrapper: all that is known about one layout of a page type."""

from __future__ import annotations

from functools import cached_property

from msgspec import Struct

from ..labelling.schema import Field
from ..page.text import digest
from ..page.tree import Page
from .classifier import Classifier
from .content import Content
from .habitat import Habitat
from .rules import Rule
from .scan_rules import ScanRules


class Relation(Struct, frozen=True, array_like=True):
    """How a field stands to another."""

    before: float  # from -1 to 1; 0 at the same place
    distance: float  # steps through the tree
    gap: float  # text nodes between them


class FieldModel(Struct, frozen=True):
    """A field that is read from the page."""

    field: Field
    rules: list[Rule]  # none if this layout lacks the field
    taught: Content  # as the spider's own selectors gave it; repairs never change this
    form: Content  # as this layout writes it
    habitat: Habitat
    relations: dict[str, Relation]
    cuts: list[str]
    marks: frozenset[int]
    looks: frozenset[int]
    header: str = ""  # the heading of its column, if it always had the same
    outside: bool = False  # it stands outside the records that share it

    @property
    def name(self) -> str:
        return self.field.name

    @property
    def required(self) -> bool:
        return bool(self.rules) and self.form.fill > 0.97


class Wrapper(Struct, frozen=True, dict=True):
    schema: list[Field]
    fields: list[FieldModel]
    records: Rule | None  # None if a page is one record
    pages: int
    records_per_page: float
    selective: bool  # the spider leaves out records that no rule tells from the others
    skeleton: frozenset[int]  # the tags and classes of its pages
    template: frozenset[int]  # texts that are no values
    idle_looks: frozenset[int]  # places that held no value
    spare_styles: frozenset[str]  # elements among the records that are no records
    url_kinds: frozenset[str]
    remembered: dict[str, dict[str, list[str]]]  # by URL: the texts of each field
    attributes: frozenset[tuple[str, str]]
    forward: ScanRules
    backward: ScanRules
    classifier: Classifier

    @cached_property
    def by_name(self) -> dict[str, FieldModel]:
        return {model.name: model for model in self.fields}

    @cached_property
    def present(self) -> list[FieldModel]:
        return [model for model in self.fields if model.rules]

    @property
    def gone(self) -> list[str]:
        return [model.name for model in self.fields if not model.rules]

    @property
    def unexplained(self) -> list[str]:
        return [field.name for field in self.schema if field.origin == "unknown"]


def skeleton_of(page: Page) -> frozenset[int]:
    pairs = set(zip([page.styles[parent] for parent in page.parent[1:]], page.styles[1:], strict=True))
    return frozenset(digest(f"{above}>{style}") for above, style in pairs)


def resemblance(one: frozenset[int], other: frozenset[int]) -> float:
    """From 0 to 1: how much of the smaller skeleton is in the other, with a discount for a gap in size."""
    shared = len(one & other)
    return 0.5 * shared / (min(len(one), len(other)) or 1) + 0.5 * shared / (len(one | other) or 1)
