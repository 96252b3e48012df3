"""Names the things that a callback yields, and applies the core's edits to them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from itemadapter import ItemAdapter
from scrapy import Request, Spider
from scrapy.http import Response

from ..model.finding import Edit, Finding, ItemEdit
from ..outputs import DICTS
from ..store.state import Output
from ..values.packing import Item, is_blank
from .item_classes import CannotMake
from .items import CONTAINERS, Classes, accepts, build, classes_in, classes_of, is_simple, patched, snapshot
from .requests import SourcePage, make_request, patched_request, request_recipe, request_values
from .source import SpiderSource, qualified_name

_SAME_DICT = 0.6  # the share of keys that two dicts of one kind have in common
_EXAMINED = 100  # items of each class: an optional nested item may be in none of the first


@dataclass(slots=True)
class Yielded:
    """One thing that a callback yielded."""

    thing: Any
    output: str | None  # None for what we do not track
    values: Item
    index: int = 0  # among those of its output
    before: list[Any] = field(default_factory=list)  # what we add around it
    after: list[Any] = field(default_factory=list)


class Outputs:
    """For one page type."""

    def __init__(self, spider: Spider, source: SpiderSource, provenance_field: str | None) -> None:
        self._spider, self.source, self.provenance_field = spider, source, provenance_field
        self._dict_names: dict[tuple[str, ...], str] = {}
        self._dict_keys: dict[str, set[str]] = {}
        self._nested: dict[str, dict[str, str]] = defaultdict(dict)  # the classes seen in each output's items
        self._blanks: dict[str, set[str]] = defaultdict(set)  # the keys that an item has held without a value
        self._examined: Counter[str] = Counter()
        self._live_requests: dict[str, Request] = {}

    def read(self, thing: Any, page: SourcePage, known: Mapping[str, Output]) -> Yielded:
        if type(thing) is dict:
            values = snapshot(thing)
            return self._item(
                thing, self._dict_names.get(tuple(values)) or self._name_dict(values, known), values, known
            )
        if isinstance(thing, Request):
            name = page.output_name(thing)
            self._live_requests[name] = thing
            return Yielded(thing, name, request_values(thing))
        if ItemAdapter.is_item(thing):
            values = snapshot(thing)
            name = DICTS if _is_of_examples(type(thing), known.get(DICTS)) else f"item:{type(thing).__name__}"
            return self._item(thing, name, values, known)
        return Yielded(thing, None, {})

    def _item(self, thing: Any, name: str, values: Item, known: Mapping[str, Output]) -> Yielded:
        if self._examined[name] < _EXAMINED:
            if not self._examined[name] and name in known and known[name].code == self.source.code.fingerprint:
                self._nested[name] |= known[name].recipe.get("classes", {})
            self._examined[name] += 1
            self._blanks[name].update(str(key) for key, value in values.items() if is_blank(value))
            if type(thing) is not dict or not all(map(is_simple, thing.values())):
                self._nested[name] |= classes_in(thing, self.source.note_class)
        return Yielded(thing, name, values)

    def _name_dict(self, values: Item, known: Mapping[str, Output]) -> str:
        """Dicts have no class to tell their kinds apart, only their keys."""
        keys = tuple(values)
        kinds = {name: set(output.recipe["keys"]) for name, output in known.items() if "keys" in output.recipe}
        for name, seen in self._dict_keys.items():
            kinds[name] = kinds.get(name, set()) | seen
        shares = {name: len(own.intersection(keys)) / (min(len(own), len(keys)) or 1) for name, own in kinds.items()}
        name = max(shares, key=shares.__getitem__, default=DICTS)
        if keys and shares and shares[name] < _SAME_DICT:
            name = f"item:dict({next((key for key in keys if key not in kinds[name]), keys[-1])[:30]})"
        if len(self._dict_names) < 500:
            self._dict_names[keys] = name
            self._dict_keys.setdefault(name, set()).update(keys)
        return name

    def recipe(self, model: Yielded) -> dict[str, Any]:
        """What it takes to make another like it, as JSON data."""
        if isinstance(model.thing, Request):
            return request_recipe(model.thing, self._spider, self.source.note_class)
        recipe: dict[str, Any] = {
            "classes": self._nested[model.output or ""] | classes_in(model.thing, self.source.note_class)
        }
        if self.source.uses_loader:
            recipe["blanks"] = sorted(self._blanks[model.output or ""])
        if type(model.thing) is dict:
            recipe["keys"] = sorted(self._dict_keys.get(model.output or "", model.values))[:100]
        return recipe

    def classes(self, output: Output) -> Classes:
        found: dict[str, Any] = {}
        if len(own := [cls for cls in self.source.item_classes if _is_of_examples(cls, output)]) == 1:
            found[""] = own[0]
        for path, name in output.recipe.get("classes", {}).items():
            found[path] = CONTAINERS.get(name) or self.source.item_class(name)
            if found[path] is None:
                raise CannotMake(f"the running project has no item class {name!r}")
        return found

    def create(self, edit: ItemEdit, finding: Finding, output: Output, classes: Classes, response: Response) -> Any:
        if output.kind == "request":
            models = [each for each in (self._live_requests.get(finding.output), response.request) if each]
            return make_request(edit.values, output.recipe, classes, self._spider, models)
        values = edit.values
        if self.source.uses_loader:  # a loader sets no field that it found nothing for
            values = {
                key: value
                for key, value in values.items()
                if not is_blank(value) or key in output.recipe.get("blanks", ())
            }
        return self.with_provenance(build(values, classes), edit, finding)

    def change(self, thing: Any, edit: ItemEdit, finding: Finding, classes: Classes) -> Any:
        if isinstance(thing, Request):
            return patched_request(thing, edit.values, classes)
        values = {key: build(value, classes, f"/{key}") for key, value in edit.values.items() if accepts(thing, key)}
        return self.with_provenance(patched(thing, values, edit.deleted), edit, finding)

    def with_provenance(self, item: Any, edit: Edit, finding: Finding) -> Any:
        name = self.provenance_field
        if name is None or not accepts(item, name):
            return item
        note: dict[str, Any] = {
            "status": "extracted" if finding.is_extracted else finding.verdict.value,
            "confidence": round(finding.confidence, 3),
            "fields": edit.fields,
            "version": finding.version.number if finding.version else None,
        }
        if evidence := {name: report.evidence for name, report in finding.fields.items() if report.evidence}:
            note["evidence"] = evidence
        if finding.restored:
            changes = (edit.change, *(report.change for report in finding.fields.values()))
            note |= {"restored": finding.restored, "changes": list(dict.fromkeys(filter(None, changes)))}
        try:
            return patched(item, {name: note})
        except CannotMake:  # the field is of another type, which must not cost the item
            return item


def _is_of_examples(cls: type, output: Output | None) -> bool:
    """Whether a feed's items, which are dicts, stand for those of a class of the spider's."""
    if output is None or output.code:  # the spider has taught it since
        return output is not None and output.recipe.get("classes", {}).get("") == qualified_name(cls)
    fields = ItemAdapter.get_field_names_from_class(cls) if ItemAdapter.is_item_class(cls) else None
    return set() < set(output.recipe.get("keys", ())) <= set(fields or ())


def as_yielded(held: Yielded) -> Any:
    """The item as it was when it was yielded: the very object, unless the callback has refilled it since."""
    if held.output is None or isinstance(held.thing, Request):
        return held.thing
    current = snapshot(held.thing)
    stale = {key: value for key, value in held.values.items() if key not in current or not _same(current[key], value)}
    added = [key for key in current if key not in held.values]
    if not stale and not added:
        return held.thing
    classes = classes_of(held.thing)
    return patched(held.thing, {key: build(value, classes, f"/{key}") for key, value in stale.items()}, added)


def _same(one: Any, other: Any) -> bool:
    try:
        return one is other or bool(one == other)
    except (TypeError, ValueError):  # arrays, for one, do not compare as a whole
        return True
