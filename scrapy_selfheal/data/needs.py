"""Which paths a callback needs, and whether a page still has them.

A path is needed if the spider's code or its JMESPath names every key on it, or if its values are in the output.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from lxml import etree
from msgspec.structs import replace

from ..page.text import spread
from ..page.tree import Element, element_of
from ..policy import LONG_RUN, RUN
from ..reads.model import DOCUMENT, Read
from ..reads.replay import evaluate
from ..values.packing import Item, leaves
from .columns import Columns
from .documents import BODY, STREAM, Document, PageData
from .model import Column, DataProfile, Need, Source
from .paths import Path, Step, follow, keys_in, path_digest
from .types import CONTAINERS, TEXTS, have_changed, type_of

PARSERS = frozenset({"loads", "raw_decode", "jmespath", "parse_js_object", "parse_js_objects", "literal_eval"})
_MOST_NEEDS, _MOST_KNOWN, _MOST_JUDGED = 400, 2000, 300
_STORED_VALUES = 60
_TELLING = 4  # characters of a value that is no accident


@dataclass(frozen=True)
class Evidence:
    """What shows how a callback has used a page."""

    spelt: frozenset[str]  # the keys that its code may read
    names: frozenset[str]  # all its strings and identifiers
    queried: frozenset[str]  # the words of its JMESPath
    reads: Collection[Read]
    outputs: Sequence[Item]
    items: Sequence[Item]  # the outputs without the requests


def sources_used(data: PageData, root: Element, evidence: Evidence) -> list[Source]:
    """Those that a read gives the callback, or else that its code names."""
    given = [(read, _holders(read, root)) for read in evidence.reads if read.scope == DOCUMENT]
    texts = [name.replace("\\s*", " ").replace("\\", "") for name in evidence.names]
    used = []
    for name in (name for name in data.names if name != STREAM):
        word = re.sub(r"^script\W|[`@\]]", "", name.replace("JSON-LD", "ld+json"))
        is_named = any(word in text for text in texts) if len(word) > 2 else word in texts
        if name == BODY:
            return [Source(BODY)]
        if not is_named and not any(holders for _, holders in given):
            continue
        for document in data.documents(name):
            own = (pair for pair in given if (document.element, document.source.attribute) in pair[1])
            read, holders = min(own, key=lambda pair: len(pair[1]), default=(None, []))
            if read or (is_named and not PARSERS.isdisjoint(evidence.names)):
                before = document.source.before.rstrip()
                ends = (before[n:] for n in range(len(before)))
                spelt = next((end for end in ends if word in end and any(end in text for text in texts)), "")
                takes_all = len(holders) > 1 or not evidence.names.isdisjoint(("getall", "extract"))
                is_first = bool(read and (read.takes_first or not takes_all) and not before)
                xpath = read.xpath if read else ""
                used.append(
                    replace(document.source, spelt=spelt, read=xpath, takes_first=is_first, style=document.style)
                )
                break
    return used


def _holders(read: Read, root: Element) -> list[tuple[Element | None, str]]:
    """The scripts and the attributes with JSON that a read gives."""
    results = (
        own
        for own in evaluate(read, root)
        if etree.iselement(own) or getattr(own, "getparent", type(None))() is not None
    )
    pairs = ((element_of(own), getattr(own, "attrname", None) or "", own) for own in results)
    return [
        (element, name) for element, name, own in pairs if (str(own)[:1] in "{[" if name else element.tag == "script")
    ]


def documents_seen(source: Source, step: Step, data: PageData, root: Element) -> list[Document]:
    """Those that the callback comes upon, looking for them as it does."""
    documents = [own for own in data.follow(step) if own.source.before.rstrip().endswith(source.spelt)]
    if not source.read or not documents:
        return documents
    holders = [element for element, _ in _holders(Read(0, DOCUMENT, source.read), root)]
    return [own for own in documents if own.element in holders[: 1 if source.takes_first else None]]


def columns_seen(
    sources: Iterable[Source],
    named: Collection[str],
    pages: Sequence[tuple[PageData, Element]],
    depth: int,
    only_named: bool,
) -> list[Column]:
    documents = [
        (data, source.name, [own.value for own in documents_seen(source, Step("source", source.name), data, root)])
        for source in sources
        for data, root in pages
    ]
    return Columns(depth, named).of(documents, only_named)


def columns_around(profile: DataProfile, pages: Sequence[tuple[PageData, Element]], depth: int) -> list[Column]:
    """Of old pages: the needed ones, and the nearest of the others."""
    columns = columns_seen(profile.sources, profile.named, pages, depth, only_named=False)

    def distance(column: Column) -> int:
        return next(
            (n for n in range(len(column.path)) if column.path[: len(column.path) - n] in profile.by_path), depth
        )

    return [
        replace(own, values=own.values[:_STORED_VALUES], rows=own.rows[:_STORED_VALUES])
        for own in sorted(columns, key=distance)[: 2 * _MOST_NEEDS]
    ]


def observe(
    data: PageData, root: Element, evidence: Evidence, earlier: DataProfile | None, depth: int
) -> DataProfile | None:
    """The profile of one healthy page. None if its callback takes nothing from JSON."""
    sources = sources_used(data, root, evidence)
    named = evidence.spelt | evidence.queried | (earlier.named if earlier else frozenset())
    is_known = earlier is not None and earlier.pages >= RUN
    columns = columns_seen(sources, named, [(data, root)], depth, only_named=is_known)
    wanted = {
        column.path: True
        for column in columns
        if keys_in(column.path)
        and all(key in evidence.spelt or key in evidence.queried for key in keys_in(column.path))
        if column.path[-1].to != "name" or not evidence.names.isdisjoint(("items", "keys"))
    }
    wanted |= {need.path: need.is_sure for need in (earlier.needs if earlier else ())}
    wanted |= dict(_shown(columns, wanted, evidence.outputs))
    sure = {path[:n] for path, is_sure in wanted.items() if is_sure for n in range(1, len(path) + 1)}
    paths = {path[:n] for path in wanted for n in range(1, len(path) + 1)}
    needs = [
        Need(own.path, own.types, own.count, len(own.values), own.path in sure)
        for own in sorted(columns, key=lambda column: len(column.path))
        if own.path in paths
    ][:_MOST_NEEDS]
    if not needs:
        return None
    held = _held(needs, data)
    passed_on = _passed_on(held, evidence.items)
    needs = [replace(need, is_passed_on=need.path in passed_on) for need in needs]
    words = {
        word
        for need in needs
        for step in need.path
        for word in (step.name, step.kind)
        if step.to != "source" or word == step.kind
    }
    return DataProfile(
        1,
        [source for source in sources if any(need.path[0].name == source.name for need in needs)],
        needs,
        frozenset(islice(_beside(needs, held), _MOST_KNOWN)),
        frozenset(words - {""}),
        evidence.spelt & words,
    )


def _shown(columns: Sequence[Column], wanted: Collection[Path], outputs: Sequence[Item]) -> Iterator[tuple[Path, bool]]:
    """The paths whose values are in the output, though no needed path gives them; and whether that is sure."""
    given: dict[Any, set[str]] = {}
    for path, value in (leaf for item in outputs[:_MOST_JUDGED] for leaf in leaves(item)):
        if isinstance(value, str | int | float) and path:
            given.setdefault(value[:200] if isinstance(value, str) else value, set()).update(path[-2:])
    plain = [column for column in columns if column.values and column.types.isdisjoint(CONTAINERS)]
    explained = {value for column in plain if column.path in wanted for value in column.values}
    for column in (column for column in plain if column.path not in wanted and keys_in(column.path)):
        shown = [value for value in column.values if value in given]
        if 2 * len(shown) <= min(len(column.values), len(outputs)):
            continue
        key = keys_in(column.path)[-1]
        if all(key in given[value] for value in shown) and (
            any(own not in explained for own in shown) or key in outputs[0]
        ):
            yield column.path, True  # the callback passes its object on
        elif all(len(str(value)) >= _TELLING and value not in explained for value in shown):
            yield column.path, False


def _held(needs: Sequence[Need], data: PageData) -> dict[Path, list[Any]]:
    """The first values at the path of each need."""
    held: dict[Path, list[Any]] = {}
    for need in needs:
        step, outer = need.path[-1], held.get(need.path[:-1], [])
        if step.to == "source":
            held[need.path] = [document.value for document in data.follow(step)]
        else:
            held[need.path] = [own for value in outer for _, own in follow(value, step)][:_MOST_JUDGED]
    return held


def _passed_on(held: Mapping[Path, list[Any]], items: Sequence[Item]) -> set[Path]:
    """The paths of the lists and objects that items have as values."""

    def containers_in(value: Any) -> Iterator[Any]:
        for member in islice(value.values() if isinstance(value, dict) else value, _MOST_JUDGED):
            if member and isinstance(member, dict | list):
                yield member
                yield from containers_in(member)

    given = list(islice((value for item in items[:LONG_RUN] for value in containers_in(item)), _MOST_JUDGED))
    return {
        path
        for path, values in held.items()
        if any(isinstance(value, dict | list) and value in given for value in values[:LONG_RUN])
    }


def _beside(needs: Sequence[Need], held: Mapping[Path, list[Any]]) -> Iterator[int]:
    """The digests of the keys of the objects in which needs are looked up."""
    for path in dict.fromkeys(need.path[:-1] for need in needs if need.path[-1].to == "key"):
        keys = {key for value in held[path] if isinstance(value, dict) for key in value}
        yield from (path_digest((*path, Step("key", key))) for key in keys)


def merged(old: DataProfile | None, new: DataProfile | None) -> DataProfile | None:
    if old is None or new is None:
        return new if old is None else replace(old, pages=old.pages + 1)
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
        return list(self._in_sources(_MOST_JUDGED)) if next(self._in_sources(RUN), None) else []

    def _in_sources(self, most: int) -> Iterator[Path]:
        for need in self._profile.inside[()]:
            if values := self._roots[need.path[0]]:
                yield from self._at(need, values, most)
            elif need.path in self._required:
                yield need.path

    def _at(self, need: Need, values: Sequence[Any], most: int) -> Iterator[Path]:
        if self._has_another_type(need, values):
            yield need.path
            return
        holders = [value for value in values if value and isinstance(value, dict | list)]
        for inner in self._profile.inside.get(need.path, ()) if holders else ():
            step = inner.path[-1]
            if step.to == "key":
                found = [own[step.name] for own in holders if isinstance(own, dict) and step.name in own]
            else:
                found = [pair[1] for pair in spread([pair for own in holders for pair in follow(own, step)], most)]
            if found:
                yield from self._at(inner, found, most)
            elif step.to == "key" and (inner.path in self._required or self._has_new_keys(need.path, holders)):
                yield inner.path

    def _has_another_type(self, need: Need, values: Sequence[Any]) -> bool:
        if type(values[0]) is str and values[0].strip() and not self._parses_dates and need.types & TEXTS:
            return False  # telling the kinds of text apart is slow
        types = set(map(type_of, values))
        return not types <= need.types and have_changed(need.types, types, self._parses_dates)

    def _has_new_keys(self, path: Path, holders: Sequence[Any]) -> bool:
        keys = {key for holder in holders if isinstance(holder, dict) for key in holder}
        return any(path_digest((*path, Step("key", key))) not in self._known for key in keys)
