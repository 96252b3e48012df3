"""Cuts from old pages the least mark-up in which each query gives a result. It holds no old value."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ..page.tree import Element, Source, whole_text
from ..reads.model import DOCUMENT, chain_of
from ..restore.plan import Node, Plan, Target
from ..restore.templates import template_of
from .model import Query
from .reading import SELF, Reader, Result

_SEEN_SCOPES = 40  # results of one query in which examples are looked for


class _Example(NamedTuple):
    root: Element
    scopes: dict[int, Source]  # a result of a query, and one of each of its scopes
    is_list: bool  # the query gave several there


def with_shells(queries: Sequence[Query], roots: Sequence[Element]) -> list[Query]:
    """Each query with its shell. That is cut from its first result; or from the first list, if it ever gave one."""
    reader = Reader(queries)
    examples: dict[int, _Example] = {}
    for root in roots:
        for key, example in _examples(reader.page(root), root, {}):
            if key not in examples or (example.is_list and not examples[key].is_list):
                examples[key] = example
    return [replace(query, shell=_shell(query, queries, examples.get(query.key))) for query in queries]


def _examples(scope: Result, root: Element, scopes: dict[int, Source]) -> Iterator[tuple[int, _Example]]:
    for key, results in scope.inner.items():
        if filled := [result for result in results if whole_text(result.source).strip()] or results:
            yield key, _Example(root, scopes | {key: filled[0].source}, len(filled) > 1)
        for result in results[:_SEEN_SCOPES]:
            yield from _examples(result, root, scopes | {key: result.source})


def _shell(query: Query, queries: Sequence[Query], example: _Example | None) -> Node | None:
    if example is None or query.read.xpath == SELF:
        return None
    reads = {other.key: replace(other.read, first_used=0, last_used=-1) for other in queries}
    chain = chain_of(reads, query.key)
    plan = Plan([reads[key] for key in chain], [Target(query.key, member=query.key if example.is_list else DOCUMENT)])
    template = template_of(plan, chain, example.root, example.scopes)
    if template is None or not _is_needed(template, query.key):
        return None
    return _pruned(_top(template, query.key, query.read.scope), query.key, query.read.scope)


def _top(node: Node, key: int, scope: int) -> Node:
    """The node of a query's scope; or, if the query leads out of that, the one that holds both."""
    while scope and scope not in node.gives and not node.holds:
        needed = [child for child in node.children if _is_needed(child, key, scope)]
        if len(needed) != 1:
            break
        node = needed[0]
    return node


def _is_needed(node: Node, key: int, scope: int = DOCUMENT) -> bool:
    """Whether a query needs a node or one inside it, beyond what its scope's own query does."""
    is_needed_itself = bool(node.holds) or scope in node.gives or (key in node.needs and scope not in node.needs)
    return is_needed_itself or any(_is_needed(child, key, scope) for child in node.children)


def _pruned(node: Node, key: int, scope: int) -> Node:
    children = [_pruned(child, key, scope) for child in node.children if _is_needed(child, key, scope)]
    return replace(node, children=children, needs=frozenset(), gives=[scope] if scope in node.gives else [])
