"""Names the things that a callback yields, and applies the core's edits to them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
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
from .making_requests import make_request, patched_request
from .requests import SourcePage, request_recipe, request_values
from .source import SpiderSource, qualified_name

_SAME_DICT = 0.6  # the share of keys that two dicts of one kind have in common
_EXAMINED = 100  # items of each class: an optional nested item may be in none of the first
_MOST_KEY_LISTS = 500  # whose names are remembered; some spiders use values as keys
_MOST_KEYS = 100  # in the recipe of a dict
_KEY_IN_NAME = 30  # characters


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
    """Tells apart the kinds of item and request that one page type's callback yields, and makes more of each kind."""

    def __init__(
        self, spider: Spider, source: SpiderSource, provenance_field: str | None, on_unfit: Callable[[type, str], None]
    ) -> None:
        """`on_unfit` is told of a class whose items cannot hold their provenance, and why."""
        self._on_unfit = on_unfit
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
            name = self._dict_names.get(tuple(values)) or self._name_dict(tuple(values), known)
            return self._item(thing, name, values, known)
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
            self._examine(thing, name, values, known.get(name))
        return Yielded(thing, name, values)

    def _examine(self, item: Any, name: str, values: Item, stored: Output | None) -> None:
        """Note the classes in an item and its blank keys, for the recipe of its output."""
        if not self._examined[name] and stored and stored.code == self.source.code.fingerprint:
            self._nested[name] |= stored.recipe.get("classes", {})
        self._examined[name] += 1
        if self.source.uses_loader:
            self._blanks[name].update(key for key, value in values.items() if is_blank(value))
        if type(item) is not dict or not all(map(is_simple, item.values())):
            self._nested[name] |= classes_in(item, self.source.note_class)

    def _name_dict(self, keys: tuple[str, ...], known: Mapping[str, Output]) -> str:
        kinds = {name: set(output.recipe["keys"]) for name, output in known.items() if "keys" in output.recipe}
        for name, seen in self._dict_keys.items():
            kinds[name] = kinds.get(name, set()) | seen
        name = _kind_of_dict(keys, kinds)
        if len(self._dict_names) < _MOST_KEY_LISTS:
            self._dict_names[keys] = name
            self._dict_keys.setdefault(name, set()).update(keys)
        return name

    def recipe(self, model: Yielded) -> dict[str, Any]:
        """What it takes to make another like it, as JSON data."""
        if isinstance(model.thing, Request):
            return request_recipe(model.thing, self._spider, self.source.note_class)
        name = model.output or ""
        recipe: dict[str, Any] = {"classes": self._nested[name] | classes_in(model.thing, self.source.note_class)}
        if self.source.uses_loader:
            recipe["blanks"] = sorted(self._blanks[name])
        if type(model.thing) is dict:
            recipe["keys"] = sorted(self._dict_keys.get(name, model.values))[:_MOST_KEYS]
        return recipe

    def classes(self, output: Output) -> Classes:
        """The running project's classes for the items of an output."""
        found: dict[str, Any] = {}
        fitting = [cls for cls in self.source.item_classes if _is_of_examples(cls, output)]
        if len(fitting) == 1:
            found[""] = fitting[0]
        for path, name in output.recipe.get("classes", {}).items():
            found[path] = CONTAINERS.get(name) or self.source.item_class(name)
            if found[path] is None:
                raise CannotMake(f"the running project has no item class {name!r}")
        return found

    def create(self, edit: ItemEdit, finding: Finding, output: Output, classes: Classes, response: Response) -> Any:
        if output.kind == "request":
            models = [request for request in (self._live_requests.get(finding.output), response.request) if request]
            return make_request(edit.values, output.recipe, classes, self._spider, models)
        values = edit.values
        if self.source.uses_loader:  # a loader sets no field that it found nothing for
            blanks = output.recipe.get("blanks", ())
            values = {key: value for key, value in values.items() if not is_blank(value) or key in blanks}
        return self.with_provenance(build(values, classes), edit, finding)

    def change(self, thing: Any, edit: ItemEdit, finding: Finding, classes: Classes) -> Any:
        if isinstance(thing, Request):
            return patched_request(thing, edit.values, classes)
        values = {key: build(value, classes, f"/{key}") for key, value in edit.values.items() if accepts(thing, key)}
        return self.with_provenance(patched(thing, values, edit.deleted), edit, finding)

    def with_provenance(self, item: Any, edit: Edit, finding: Finding) -> Any:
        name = self.provenance_field
        if name is None:
            return item
        if not accepts(item, name):
            self._on_unfit(type(item), "has no such field")
            return item
        try:
            return patched(item, {name: _provenance(edit, finding)})
        except CannotMake:  # the field is of another type, which must not cost the item
            self._on_unfit(type(item), "does not take a dict in that field")
            return item


def _provenance(edit: Edit, finding: Finding) -> dict[str, Any]:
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
    return note


def _kind_of_dict(keys: tuple[str, ...], kinds: Mapping[str, set[str]]) -> str:
    """Dicts have no class to tell their kinds apart, only their keys. A new kind is named after a key of its own.

    >>> _kind_of_dict(("title", "price", "stock"), {"item:dict": {"title", "price"}})
    'item:dict'
    >>> _kind_of_dict(("title", "stars"), {"item:dict": {"title", "price"}})
    'item:dict(stars)'
    """
    if not kinds:
        return DICTS
    shares = {name: len(seen.intersection(keys)) / (min(len(seen), len(keys)) or 1) for name, seen in kinds.items()}
    nearest = max(shares, key=shares.__getitem__)
    if not keys or shares[nearest] >= _SAME_DICT:
        return nearest
    telling = next((key for key in keys if key not in kinds[nearest]), keys[-1])
    return f"item:dict({telling[:_KEY_IN_NAME]})"


def _is_of_examples(cls: type, output: Output | None) -> bool:
    """Whether a feed's items, which are dicts, stand for those of a class of the spider's."""
    if output is None:
        return False
    if output.code:  # the spider has taught it since
        return bool(output.recipe.get("classes", {}).get("") == qualified_name(cls))
    fields = ItemAdapter.get_field_names_from_class(cls) if ItemAdapter.is_item_class(cls) else None
    return set() < set(output.recipe.get("keys", ())) <= set(fields or ())


def as_yielded(held: Yielded) -> Any:
    """The item as it was when it was yielded: the very object, unless the callback has refilled it since."""
    if held.output is None or isinstance(held.thing, Request) or _is_untouched_dict(held):
        return held.thing
    stale, added = _changes_since(held.values, snapshot(held.thing))
    if not stale and not added:
        return held.thing
    classes = classes_of(held.thing)
    return patched(held.thing, {key: build(value, classes, f"/{key}") for key, value in stale.items()}, added)


def _is_untouched_dict(held: Yielded) -> bool:
    """The commonest case needs no second snapshot."""
    try:
        return type(held.thing) is dict and held.thing == held.values
    except (TypeError, ValueError):
        return False


def _changes_since(old: Item, new: Item) -> tuple[Item, list[str]]:
    """The old values that are gone or changed, and the keys that were added."""
    stale = {key: value for key, value in old.items() if key not in new or not _same(new[key], value)}
    return stale, [key for key in new if key not in old]


def _same(one: Any, other: Any) -> bool:
    try:
        return one is other or bool(one == other)
    except (TypeError, ValueError):  # arrays, for one, do not compare as a whole
        return True
