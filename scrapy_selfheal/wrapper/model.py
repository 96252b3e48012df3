"""The wrapper: all that is known about one layout of a page type."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from msgspec import UNSET, Struct, UnsetType

from ..page.fingerprints import NAMES, Known, innermost, place_hash
from ..page.tree import Element, style_of
from ..policy import REQUIRED, USUAL_CAPTION
from ..values.fields import Field
from ..values.kinds import shared_kind
from .classifier import Classifier
from .context_profile import ContextProfile
from .rules import Rule, compiled
from .scan_rules import ScanRules
from .value_profile import ValueProfile

LONGEST_REMEMBERED = 200  # characters that a wrapper remembers of a text


class Relation(Struct, frozen=True, array_like=True):
    """How a field stands to another."""

    before: float  # from -1 to 1; 0 at the same place
    distance: float  # steps through the tree
    gap: float  # text nodes between them


class FieldModel(Struct, frozen=True, dict=True):
    """A field that is read from the page."""

    field: Field
    rules: list[Rule]  # none if this layout lacks the field
    original_values: ValueProfile  # as the spider's own selectors gave it; repairs never change this
    layout_values: ValueProfile  # as this layout writes it
    context: ContextProfile
    relations: dict[str, Relation]
    cuts: list[str]
    place_hashes: frozenset[int]
    class_paths: frozenset[int]
    tag_paths: frozenset[int] = frozenset()
    gap: float = 0.0  # the text nodes that part two values of one record, at most
    header: str = ""  # the heading of its column, if it always had the same
    detail: int = NAMES  # of its marks; less where ids or classes differ from record to record
    outside: bool = False  # it stands outside the records that share it

    @property
    def name(self) -> str:
        return self.field.name

    @cached_property
    def kind(self) -> str:
        """The kind of its values, such as 'money', whether or not the spider converts them."""
        return "date" if self.field.conversion.kind == "date" else shared_kind(self.original_values.stats.values)

    @cached_property
    def caption(self) -> str:
        """The header or label that it usually stood under, or ''."""
        context = self.context
        labels = context.labels if context.features.labelled > USUAL_CAPTION else {}
        return next((caption for caption, share in (context.headers | labels).items() if share > USUAL_CAPTION), "")

    def knows_place(self, element: Element, known: Known | None = None) -> bool:
        return place_hash(innermost(element), self.detail, known) in self.place_hashes

    @property
    def required(self) -> bool:
        return bool(self.rules) and min(self.layout_values.fill, self.original_values.fill) > REQUIRED


class Wrapper(Struct, frozen=True, dict=True, tag_field="format", tag=2):
    """Finds the records of one layout, and each field in them.

    For a shop's list, `records` may be `//div[@class="product"]`, and the model of the field 'price' may have the rule
    `span[@class="price"]`, the conversion to a number, and what prices have looked like. `extract` applies it:

    >>> from scrapy_selfheal.page.tree import parse
    >>> from scrapy_selfheal.wrapper.extract import extract
    >>> from scrapy_selfheal.wrapper.induce import induce_wrapper
    >>> from scrapy_selfheal.wrapper.samples import Sample
    >>> sample = Sample.of_items("<h1>Arc</h1><b>€12</b>", "https://shop.test/1", [{"name": "Arc", "price": 12}], {})
    >>> wrapper = induce_wrapper([sample]).content
    >>> [row] = extract(wrapper, parse("<h1>Spot</h1><b>€7</b>")).rows
    >>> row["name"][0].text
    'Spot'
    """

    schema: list[Field]
    fields: list[FieldModel]
    records: Rule | None  # None if a page is one record
    pages: int
    records_per_page: float
    selective: bool  # the spider leaves out records that no rule tells from the others
    skeleton: frozenset[int]  # the tags and classes of its pages
    template: frozenset[int]  # texts that are no values
    idle_paths: frozenset[int]  # places that held no value
    spare_styles: frozenset[str]  # elements near the records that are no records
    classes: frozenset[int]  # the class names of its pages
    url_kinds: frozenset[str]
    remembered: dict[str, dict[str, list[str]]]  # by URL: the texts of each field
    attributes: frozenset[tuple[str, str]]
    forward: ScanRules
    backward: ScanRules
    classifier: Classifier
    sections: frozenset[int] | UnsetType = UNSET  # digests of the headings and captions that its records stood under
    is_one_of_lists: bool | UnsetType = UNSET  # only those tell its records from others like them
    tables: list[list[str]] | UnsetType = UNSET  # the headings of those that its values stood in
    goes_by_titles: bool = False  # of what `records` selects, only that under its `sections` is a record
    scripts: frozenset[int] = frozenset()  # those of its pages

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
    def required_names(self) -> frozenset[str]:
        return frozenset(model.name for model in self.required)

    @cached_property
    def optional(self) -> list[FieldModel]:
        return [model for model in self.present if not model.required]

    @cached_property
    def plain_text(self) -> list[FieldModel]:
        """The fields whose values are the page's text as it stands."""
        return [model for model in self.present if model.field.conversion.kind == "text" and model.field.join is None]

    @cached_property
    def uses_context(self) -> bool:
        return any(field.source == "context" for field in self.schema)

    @cached_property
    def unmade_keys(self) -> frozenset[str]:
        """The keys of an item that hold nothing we can explain."""
        made = {field.path[0] for field in self.schema if field.source != "unknown"}
        return frozenset(field.path[0] for field in self.schema) - made

    @cached_property
    def headings(self) -> Any:
        """A compiled XPath for the text of the row that heads the records' table, if there is one."""
        if self.records is None or not any(model.header for model in self.present):
            return None
        return compiled(f"normalize-space(({self.records.xpath})[1]/ancestor-or-self::table[1]/descendant::tr[1])")

    def knows(self, element: Element) -> bool:
        """Whether elements like this one stood near the records without being any."""
        return style_of(element) in self.spare_styles

    @cached_property
    def varying(self) -> frozenset[str]:
        """The fields that tell one record from another. With a single record seen, any may."""
        return frozenset(
            model.name
            for model in self.fields
            if model.original_values.records < 2
            or (self.records_per_page <= 1 and not self.unexplained)
            or (len(model.original_values.known) > 1 and not (model.outside and self.records))
        )

    @property
    def lacks_classifier(self) -> bool:
        """A crawl trains the classifier only when a page needs it."""
        return bool(self.present) and not self.classifier.trees

    @property
    def field_names(self) -> list[str]:
        """The names of the fields that it finds."""
        return [model.name for model in self.present]

    @property
    def gone(self) -> list[str]:
        return [model.name for model in self.fields if not model.rules]

    @property
    def unexplained(self) -> list[str]:
        return [field.name for field in self.schema if field.source == "unknown"]
