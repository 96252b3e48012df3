"""Which paths a callback needs, and whether a page still has them.

A path is needed if the spider's code or its JMESPath names every key on it, or if its values are in the output.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from lxml import etree
from msgspec.structs import replace

from ..page.text import spread
from ..page.tree import Element, element_of
from ..reads.evaluator import evaluate
from ..reads.model import DOCUMENT, Read
from ..values.packing import Item, leaves
from .columns import LONGEST_VALUE, Columns
from .documents import BODY, STREAM, JsonDocument, PageData
from .model import DataProfile, JsonColumn, Need, Source
from .paths import Path, Step, follow, keys_in, path_digest, with_starts
from .types import CONTAINERS, TEXTS, have_changed, type_of

PARSERS = frozenset({"loads", "raw_decode", "jmespath", "parse_js_object", "parse_js_objects", "literal_eval"})
_MOST_NEEDS = 400  # of one profile
_MOST_KNOWN = 2000  # paths beside them
_MOST_JUDGED = 300  # values of one path, or outputs of one page
_GLANCED_AT = 3  # members of each list, which on a healthy page are all that is checked
_COMPARED = 12  # items, and values of one path, that show whether a list or an object is passed on
_FULLY_READ_PAGES = 3  # of a layout, after which only named keys are followed
_STORED_VALUES = 60  # of each old column
_SHORTEST_PART = 3  # characters of a source's name, for it to count as a part of a longer string
_TELLING = 4  # characters of a value that is no accident

_NO_PROFILE = DataProfile(0, [], [], frozenset(), frozenset(), frozenset())


@dataclass(frozen=True)
class Usage:
    """What shows how a callback has used a page."""

    spelt: frozenset[str]  # the keys that its code may read
    names: frozenset[str]  # all its strings and identifiers
    queried: frozenset[str]  # the words of its JMESPath
    reads: Collection[Read]
    outputs: Sequence[Item]
    items: Sequence[Item]  # the outputs without the requests


class _Given(NamedTuple):
    """The places of JSON that a read gives the callback."""

    read: Read
    holders: list[tuple[Element, str]]  # each a script with '', or an element with the name of its attribute


def _sources_used(data: PageData, root: Element, usage: Usage) -> list[Source]:
    """The sources that a read gives the callback, or else that its code names."""
    if BODY in data.names:
        return [Source(BODY)]
    given = [_Given(read, holders) for read in usage.reads if (holders := _holders(read, root))]
    texts = [name.replace("\\s*", " ").replace("\\", "") for name in usage.names]  # as patterns would match them
    sources = (_as_used(name, data, given, texts, usage) for name in data.names if name != STREAM)
    return list(filter(None, sources))


def _as_used(name: str, data: PageData, given: list[_Given], texts: list[str], usage: Usage) -> Source | None:
    """A source, with how the callback finds it. None if it does not."""
    word = re.sub(r"^script\W|[`@\]]", "", name.replace("JSON-LD", "ld+json"))
    is_named = not PARSERS.isdisjoint(usage.names) and _is_spelt_in(texts, word)
    if not is_named and not given:
        return None  # and so it is never parsed
    for document in data.documents(name):
        narrowest = _narrowest_read(document, given)
        if narrowest or is_named:
            source = replace(document.source, spelt=_spelt_lead(document, word, texts), style=document.style)
            return _with_read(source, narrowest, usage) if narrowest else source
    return None


def _is_spelt_in(texts: list[str], word: str) -> bool:
    if len(word) < _SHORTEST_PART:
        return word in texts
    return any(word in text for text in texts)


def _narrowest_read(document: JsonDocument, given: list[_Given]) -> _Given | None:
    reads = (found for found in given if (document.element, document.source.attribute) in found.holders)
    return min(reads, key=lambda found: len(found.holders), default=None)


def _spelt_lead(document: JsonDocument, word: str, texts: list[str]) -> str:
    """The longest end of the JavaScript before a document that the spider's code spells out, and that has its name."""
    before = document.source.before.rstrip()
    ends = (before[n:] for n in range(len(before)))
    return next((end for end in ends if word in end and any(end in text for text in texts)), "")


def _with_read(source: Source, given: _Given, usage: Usage) -> Source:
    may_take_all = len(given.holders) > 1 or not usage.names.isdisjoint(("getall", "extract"))
    takes_first = not source.before and (given.read.takes_first or not may_take_all)
    return replace(source, read=given.read.xpath, takes_first=takes_first)


def _holders(read: Read, root: Element) -> list[tuple[Element, str]]:
    """The scripts and the attributes with JSON that a read of the whole page gives."""
    if read.scope != DOCUMENT:
        return []
    holders = []
    for result in filter(_is_in_the_page, evaluate(read, root)):
        element, attribute = element_of(result), getattr(result, "attrname", None) or ""
        holds_json = str(result)[:1] in "{[" if attribute else element.tag == "script"
        if holds_json:
            holders.append((element, attribute))
    return holders


def _is_in_the_page(result: Any) -> bool:
    """False for what an XPath function gives."""
    return etree.iselement(result) or (hasattr(result, "getparent") and result.getparent() is not None)


def documents_seen(source: Source, step: Step, data: PageData, root: Element) -> list[JsonDocument]:
    """The documents that the callback comes upon, looking for them as it does."""
    documents = [document for document in data.follow(step) if document.source.before.rstrip().endswith(source.spelt)]
    if not source.read or not documents:
        return documents
    holders = [element for element, _ in _holders(Read(0, DOCUMENT, source.read), root)]
    return [document for document in documents if document.element in holders[: 1 if source.takes_first else None]]


def _columns_seen(
    sources: Iterable[Source],
    named: Collection[str],
    pages: Sequence[tuple[PageData, Element]],
    depth: int,
    only_named: bool,
) -> list[JsonColumn]:
    documents = [
        (
            data,
            source.name,
            [document.value for document in documents_seen(source, Step("source", source.name), data, root)],
        )
        for source in sources
        for data, root in pages
    ]
    return Columns(depth, named).of(documents, only_named)


def columns_around(profile: DataProfile, pages: Sequence[tuple[PageData, Element]], depth: int) -> list[JsonColumn]:
    """The columns of old pages that are stored: the needed ones, and the nearest of the others."""
    columns = _columns_seen(profile.sources, profile.named, pages, depth, only_named=False)

    def distance(column: JsonColumn) -> int:
        return next(
            (n for n in range(len(column.path)) if column.path[: len(column.path) - n] in profile.by_path), depth
        )

    return [
        replace(column, values=column.values[:_STORED_VALUES], rows=column.rows[:_STORED_VALUES])
        for column in sorted(columns, key=distance)[: 2 * _MOST_NEEDS]
    ]


def observe(data: PageData, root: Element, usage: Usage, earlier: DataProfile | None, depth: int) -> DataProfile | None:
    """The profile of one healthy page. None if its callback takes nothing from JSON."""
    sources = _sources_used(data, root, usage)
    earlier = earlier or _NO_PROFILE
    named = usage.spelt | usage.queried | earlier.named
    columns = _columns_seen(sources, named, [(data, root)], depth, only_named=earlier.pages >= _FULLY_READ_PAGES)
    needs = _needs_among(columns, _wanted(columns, usage, earlier))
    if not needs:
        return None
    held = _held(needs, data)
    passed_on = _passed_on(held, usage.items)
    needed_sources, words = {need.path[0].name for need in needs}, _keys_and_kinds(needs)
    return DataProfile(
        pages=1,
        sources=[source for source in sources if source.name in needed_sources],
        needs=[replace(need, is_passed_on=need.path in passed_on) for need in needs],
        known=frozenset(islice(_beside(needs, held), _MOST_KNOWN)),
        named=frozenset(words - {""}),
        spelt=usage.spelt & words,
    )


def _wanted(columns: Sequence[JsonColumn], usage: Usage, earlier: DataProfile) -> dict[Path, bool]:
    """The paths that the callback reads, and for each whether that is sure."""
    wanted = {column.path: True for column in columns if _is_named(column.path, usage)}
    wanted |= {need.path: need.is_sure for need in earlier.needs}
    return wanted | dict(_shown(columns, wanted, usage.outputs))


def _is_named(path: Path, usage: Usage) -> bool:
    if path[-1].to == "name" and usage.names.isdisjoint(("items", "keys")):
        return False  # the code has no way to get the keys of a map
    keys = keys_in(path)
    return bool(keys) and all(key in usage.spelt or key in usage.queried for key in keys)


def _needs_among(columns: Sequence[JsonColumn], wanted: Mapping[Path, bool]) -> list[Need]:
    """For the wanted paths and those that lead to them, the shortest first."""
    paths = with_starts(wanted)
    sure = with_starts(path for path, is_sure in wanted.items() if is_sure)
    needed = sorted((column for column in columns if column.path in paths), key=lambda column: len(column.path))
    return [
        Need(column.path, column.types, column.count, len(column.values), column.path in sure)
        for column in needed[:_MOST_NEEDS]
    ]


def _keys_and_kinds(needs: Sequence[Need]) -> set[str]:
    steps = [step for need in needs for step in need.path]
    return {step.kind for step in steps} | {step.name for step in steps if step.to != "source"}


def _shown(
    columns: Sequence[JsonColumn], wanted: Collection[Path], outputs: Sequence[Item]
) -> Iterator[tuple[Path, bool]]:
    """The paths whose values are in the output, though no needed path gives them; and whether that is sure."""
    plain = [column for column in columns if column.values and column.types.isdisjoint(CONTAINERS)]
    output = _Output(outputs, [column for column in plain if column.path in wanted])
    for column in plain:
        if column.path not in wanted:
            yield from output.needs_in(column)


class _Output:
    """The plain values that a callback has yielded, beside the columns that it is known to read."""

    def __init__(self, outputs: Sequence[Item], read: Sequence[JsonColumn]) -> None:
        self._outputs = outputs
        self._explained = {value for column in read for value in column.values}
        self._keys: dict[Any, set[str]] = {}  # by value: the two innermost keys that it stands under
        for item in outputs[:_MOST_JUDGED]:
            for path, value in leaves(item):
                if isinstance(value, str | int | float):
                    as_in_columns = value[:LONGEST_VALUE] if isinstance(value, str) else value
                    self._keys.setdefault(as_in_columns, set()).update(path[-2:])

    def needs_in(self, column: JsonColumn) -> Iterator[tuple[Path, bool]]:
        """A column's path, if most of its values are yielded; and whether it is sure that they come from there."""
        keys = keys_in(column.path)
        shown = [value for value in column.values if value in self._keys]
        if not keys or 2 * len(shown) <= min(len(column.values), len(self._outputs)):
            return
        if self._passes_on(keys[-1], shown):
            yield column.path, True
        elif all(len(str(value)) >= _TELLING and value not in self._explained for value in shown):
            yield column.path, False

    def _passes_on(self, key: str, values: list[Any]) -> bool:
        """Whether values are yielded under the key that they have in the JSON, as their whole object is."""
        if not all(key in self._keys[value] for value in values):
            return False
        return not self._explained.issuperset(values) or key in self._outputs[0]


def _held(needs: Sequence[Need], data: PageData) -> dict[Path, list[Any]]:
    """The first values at the path of each need."""
    held: dict[Path, list[Any]] = {}
    for need in needs:
        step, outer = need.path[-1], held.get(need.path[:-1], [])
        if step.to == "source":
            held[need.path] = [document.value for document in data.follow(step)]
        else:
            held[need.path] = [member for value in outer for _, member in follow(value, step)][:_MOST_JUDGED]
    return held


def _passed_on(held: Mapping[Path, list[Any]], items: Sequence[Item]) -> set[Path]:
    """The paths of the lists and objects that items have as values."""
    given = list(islice((value for item in items[:_COMPARED] for value in _containers_in(item)), _MOST_JUDGED))
    return {
        path
        for path, values in held.items()
        if any(isinstance(value, dict | list) and value in given for value in values[:_COMPARED])
    }


def _containers_in(value: Any) -> Iterator[Any]:
    for member in islice(value.values() if isinstance(value, dict) else value, _MOST_JUDGED):
        if member and isinstance(member, dict | list):
            yield member
            yield from _containers_in(member)


def _beside(needs: Sequence[Need], held: Mapping[Path, list[Any]]) -> Iterator[int]:
    """The digests of the keys of the objects in which needs are looked up."""
    for path in dict.fromkeys(need.path[:-1] for need in needs if need.path[-1].to == "key"):
        keys = {key for value in held[path] if isinstance(value, dict) for key in value}
        yield from (path_digest((*path, Step("key", key))) for key in keys)


def merged(old: DataProfile | None, new: DataProfile | None) -> DataProfile | None:
    """A layout's profile after one more page, which `new` is of."""
    if old is None:
        return new
    if new is None:
        return replace(old, pages=old.pages + 1)
    needs = dict(old.by_path)
    for need in new.needs:
        earlier = needs.get(need.path, Need(need.path, frozenset(), 0, 0))
        needs[need.path] = replace(
            need,
            types=earlier.types | need.types,
            count=earlier.count + need.count,
            filled=earlier.filled + need.filled,
            is_passed_on=earlier.is_passed_on or need.is_passed_on,
        )
    sources = {source.name: source for source in old.sources}
    for source in new.sources:
        sources[source.name] = replace(
            source, takes_first=source.takes_first and sources.get(source.name, source).takes_first
        )
    known = old.known if len(old.known) > _MOST_KNOWN else old.known | new.known
    ordered = sorted(needs.values(), key=lambda need: len(need.path))[:_MOST_NEEDS]
    return DataProfile(
        old.pages + 1, list(sources.values()), ordered, known, old.named | new.named, old.spelt | new.spelt
    )


class Check:
    """Which needs a page has lost. `roots` are the documents that the callback comes upon, by the step to them."""

    def __init__(
        self, profile: DataProfile, roots: Mapping[Step, list[Any]], parses_dates: bool, known: Collection[int] | None
    ) -> None:
        """With `known` paths, a key is lost only where another has come."""
        self._profile, self._roots, self._parses_dates = profile, roots, parses_dates
        self._known, self._required = (profile.known, profile.required) if known is None else (known, frozenset[Path]())

    def lost(self) -> list[Path]:
        """The first path of each branch that is missing, or of another type. A few records show it if none is."""
        return list(self._in_sources(_MOST_JUDGED)) if next(self._in_sources(_GLANCED_AT), None) else []

    def _in_sources(self, most: int) -> Iterator[Path]:
        for need in self._profile.inside[()]:
            if values := self._roots[need.path[0]]:
                yield from self._at(need, values, most)
            elif need.path in self._required:
                yield need.path

    def _at(self, need: Need, values: Sequence[Any], most: int) -> Iterator[Path]:
        """What is lost at and inside a need, given the values at its path."""
        if self._has_another_type(need, values):
            yield need.path
            return
        inside = self._profile.inside.get(need.path)
        if not inside:
            return
        holders = [value for value in values if value and isinstance(value, dict | list)]
        for inner in inside:
            if found := _members(holders, inner.path[-1], most):
                yield from self._at(inner, found, most)
            elif self._is_missed(inner.path, holders):
                yield inner.path

    def _is_missed(self, path: Path, holders: Sequence[Any]) -> bool:
        """Whether it is a change that a path leads nowhere. An empty list is none, nor is an optional key."""
        if not holders or path[-1].to != "key":
            return False
        return path in self._required or self._has_new_keys(path[:-1], holders)

    def _has_another_type(self, need: Need, values: Sequence[Any]) -> bool:
        if type(values[0]) is str and values[0].strip() and not self._parses_dates and need.types & TEXTS:
            return False  # telling the kinds of text apart is slow
        types = set(map(type_of, values))
        return not types <= need.types and have_changed(need.types, types, self._parses_dates)

    def _has_new_keys(self, path: Path, holders: Sequence[Any]) -> bool:
        keys = {key for holder in holders if isinstance(holder, dict) for key in holder}
        return any(path_digest((*path, Step("key", key))) not in self._known for key in keys)


def _members(holders: Sequence[Any], step: Step, most: int) -> list[Any]:
    """What a step leads to in some lists or objects. Of the members of lists, at most `most`."""
    if step.to == "key":
        return [holder[step.name] for holder in holders if isinstance(holder, dict) and step.name in holder]
    return [value for _, value in spread([pair for holder in holders for pair in follow(holder, step)], most)]
