"""Cuts from old pages the least mark-up in which each query gives a result. It holds no old value."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ..page.tree import Element, Source, whole_text
from ..reads.model import DOCUMENT, chain_of
from ..restore.plan import Node, Plan, Target
from ..restore.templates import template_of
from .model import Query
from .reading import SELF, Reader, Result

Example = tuple[Element, dict[int, Source], int]  # a page; a result of a query and of each scope; how many it gave


def with_shells(queries: Sequence[Query], roots: Sequence[Element]) -> list[Query]:
    reader = Reader(queries)
    examples: dict[int, Example] = {}
    for root in roots:
        for key, example in _examples(reader.page(root), root, {}):
            if key not in examples or example[2] > examples[key][2]:
                examples[key] = example
    return [replace(query, shell=_shell(query, queries, examples.get(query.key))) for query in queries]


def _examples(scope: Result, root: Element, scopes: dict[int, Source]) -> Iterator[tuple[int, Example]]:
    for key, results in scope.inner.items():
        filled = [result for result in results if whole_text(result.source).strip()] or results
        for result in filled[:1]:
            yield key, (root, scopes | {key: result.source}, min(len(filled), 2))
        for result in results[:40]:
            yield from _examples(result, root, scopes | {key: result.source})


def _shell(query: Query, queries: Sequence[Query], example: Example | None) -> Node | None:
    """Its top is the query's scope; or, if the query leads out of that, the element that holds both."""
    if example is None or query.read.xpath == SELF:
        return None
    reads = {other.key: replace(other.read, first_used=0, last_used=-1) for other in queries}
    chain = chain_of(reads, query.key)
    is_list = example[2] > 1
    plan = Plan([reads[key] for key in chain], [Target(query.key, member=query.key if is_list else DOCUMENT)])
    template = template_of(plan, chain, example[0], example[1])
    if template is None or not _is_needed(template, query.key):
        return None
    scope = query.read.scope
    while scope and scope not in template.gives and not template.holds:
        needed = [child for child in template.children if _is_needed(child, query.key, scope)]
        if len(needed) != 1:
            break
        template = needed[0]
    return _pruned(template, query.key, scope, is_inside=not scope)


def _is_needed(node: Node, key: int, scope: int = DOCUMENT) -> bool:
    """Whether a query needs a node or one inside it, beyond what its scope's own query does."""
    is_own = bool(node.holds) or scope in node.gives or (key in node.needs and scope not in node.needs)
    return is_own or any(_is_needed(child, key, scope) for child in node.children)


def _pruned(node: Node, key: int, scope: int, is_inside: bool) -> Node:
    children = [_pruned(child, key, scope, is_inside) for child in node.children if _is_needed(child, key, scope)]
    return replace(node, children=children, needs=frozenset(), gives=[scope] * (scope in node.gives))
