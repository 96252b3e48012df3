"""The wrapper: all that is known about one layout of a page type."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from msgspec import Struct

from ..labelling.schema import Field
from ..page.marks import NAMES, Known, innermost, mark
from ..page.text import DIGITS, digest
from ..page.tree import Element, Page, style_of
from .classifier import Classifier
from .content import Content
from .habitat import Habitat
from .rules import Rule, compiled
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
    routes: frozenset[int] = frozenset()
    gap: float = 0.0  # the text nodes that part two values of one record, at most
    header: str = ""  # the heading of its column, if it always had the same
    detail: int = NAMES  # of its marks; less where ids or classes differ from record to record
    outside: bool = False  # it stands outside the records that share it

    @property
    def name(self) -> str:
        return self.field.name

    def knows_place(self, element: Element, known: Known | None = None) -> bool:
        return mark(innermost(element), self.detail, known) in self.marks

    @property
    def required(self) -> bool:
        return bool(self.rules) and min(self.form.fill, self.taught.fill) > 0.97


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
    spare_styles: frozenset[str]  # elements near the records that are no records
    classes: frozenset[int]  # the class names of its pages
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

    @cached_property
    def required(self) -> list[FieldModel]:
        return [model for model in self.present if model.required]

    @cached_property
    def optional(self) -> list[FieldModel]:
        return [model for model in self.present if not model.required]

    @cached_property
    def plain_text(self) -> list[FieldModel]:
        """The fields whose values are the page's text as it stands."""
        return [model for model in self.present if model.field.conversion.kind == "text" and model.field.join is None]

    @cached_property
    def uses_context(self) -> bool:
        return any(field.origin == "context" for field in self.schema)

    @cached_property
    def unmade_keys(self) -> frozenset[str]:
        """The keys of an item that hold nothing we can explain."""
        return frozenset(f.path[0] for f in self.schema) - {f.path[0] for f in self.schema if f.origin != "unknown"}

    @cached_property
    def headings(self) -> Any:
        """A compiled XPath for the text of the row that heads the records' table, if there is one."""
        if self.records is None or not any(model.header for model in self.present):
            return None
        return compiled(f"normalize-space(({self.records.xpath})[1]/ancestor-or-self::table[1]/descendant::tr[1])")

    def knows(self, element: Element) -> bool:
        """Whether elements like this one stood near the records without being any."""
        return style_of(element) in self.spare_styles

    def knows_classes(self, text: str) -> bool:
        return self.classes.issuperset(class_digests([text]))

    @property
    def gone(self) -> list[str]:
        return [model.name for model in self.fields if not model.rules]

    @property
    def unexplained(self) -> list[str]:
        return [field.name for field in self.schema if field.origin == "unknown"]


def class_digests(attributes: Iterable[str]) -> frozenset[int]:
    return frozenset(digest(name) for text in attributes for name in DIGITS.sub("", text).split())


def skeleton_of(page: Page) -> frozenset[int]:
    pairs = set(zip([page.styles[parent] for parent in page.parent[1:]], page.styles[1:], strict=True))
    return frozenset(digest(f"{above}>{style}") for above, style in pairs)


def resemblance(one: frozenset[int], other: frozenset[int]) -> float:
    """From 0 to 1: how much of the smaller skeleton is in the other, with a discount for a gap in size."""
    shared = len(one & other)
    return 0.5 * shared / (min(len(one), len(other)) or 1) + 0.5 * shared / (len(one | other) or 1)
