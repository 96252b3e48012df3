"""Finds the element of each item on a list page: its head.

One field serves as the anchor. Its values must each have a place of their own, all in like mark-up. The heads are then
the elements around those places.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from ..page.records import WHOLE_PAGE, Record, exclusive_chains, head_like, heads_around, widest_record
from ..page.text import spread
from ..page.tree import WHOLE, PageTree, TextRef
from .candidates import is_address, theories_for
from .search import Match, Search

_MOST_GROUPS = 6  # kinds of place that are tried for each field
_MOST_COMPARED = 8  # options whose neighbourhood is looked at
_LOOKED_AT_RECORDS = 6  # for that
_MOST_CONVERTED = 300  # values of one field that are sought in other forms than they have
_GOOD_SCORE = 1.1  # of a field whose values vary, and all stand in one kind of place

Columns = dict[str, list[Any]]  # for each field, each item's value or None
_Places = list[list[TextRef]]  # for each item, the strings that show one field's value
_Group = dict[int, list[TextRef]]  # by item, those of them that stand in one kind of mark-up


class _Option(NamedTuple):
    score: float
    anchors: tuple[int | None, ...]  # for each item, the element of its value


class _HeadKind(NamedTuple):
    tag_path: int
    style: str


def find_heads(searches: Sequence[Search], columns: Sequence[Columns]) -> list[list[int | None]]:
    """For each page, the element of each of its items, where it could be found."""
    anchors = _best_anchors([_options(search, of_page) for search, of_page in zip(searches, columns, strict=True)])
    heads: list[list[int | None]] = [[] for _ in searches]
    usual = None
    # The fullest page shows best how far a record reaches; a page with one record cannot show it at all.
    for n in sorted(range(len(searches)), key=lambda n: -len(anchors[n])):
        page, nodes = searches[n].page, [node for node in anchors[n] if node is not None]
        if not nodes:
            continue
        located = _heads_like(usual, page, nodes) if usual else heads_around(page, nodes)
        usual = usual or _commonest_kind(page, located)
        head_of = dict[int | None, int](zip(nodes, located, strict=True))
        heads[n] = list(map(head_of.get, anchors[n]))
    return heads


def _heads_like(usual: _HeadKind, page: PageTree, anchors: list[int]) -> list[int]:
    chains = exclusive_chains(page, anchors)
    if len(anchors) == 1 or all(any(page.tag_path[node] == usual.tag_path for node in chain) for chain in chains):
        return [head_like(page, chain, *usual) for chain in chains]
    return heads_around(page, anchors)


def _commonest_kind(page: PageTree, heads: list[int]) -> _HeadKind:
    tag_path = Counter(page.tag_path[head] for head in heads).most_common(1)[0][0]
    return next(_HeadKind(tag_path, page.styles[head]) for head in heads if page.tag_path[head] == tag_path)


def _best_anchors(pages: list[dict[Hashable, _Option]]) -> list[tuple[int | None, ...]]:
    """Those of each page's best option. Among nearly equal ones, that which serves all pages best."""
    votes: dict[Hashable, float] = defaultdict(float)
    for options in pages:
        for key, option in options.items():
            votes[key] += option.score
    ranked = (
        sorted(options.items(), key=lambda pair: (-round(pair[1].score, 1), -votes[pair[0]])) for options in pages
    )
    return [options[0][1].anchors if options else () for options in ranked]


def _options(search: Search, columns: Columns) -> dict[Hashable, _Option]:
    """The ways to anchor a page's items, by field and kind of place."""
    options: dict[Hashable, _Option] = {}
    places: dict[str, _Places] = {}
    for is_thorough in (False, True):
        for name, values in columns.items():
            places[name] = _places(search, values, is_thorough)
            options |= _options_of_field(search.page, name, values, places[name])
        if any(None not in option.anchors and option.score > _GOOD_SCORE for option in options.values()):
            break
    best = sorted(options.values(), key=lambda option: -option.score)[:_MOST_COMPARED]
    bonus = {anchors: _company_bonus(search.page, anchors, places) for anchors in {option.anchors for option in best}}
    return {key: _Option(score + bonus.get(anchors, 0), anchors) for key, (score, anchors) in options.items()}


def _options_of_field(page: PageTree, name: str, values: list[Any], places: _Places) -> dict[Hashable, _Option]:
    groups: dict[Hashable, _Group] = defaultdict(lambda: defaultdict(list))
    for n, refs in enumerate(places):
        for ref in refs:
            groups[name, "class path", page.class_path[ref.node], _kind(ref)][n].append(ref)
            groups[name, "tag path", page.tag_path[ref.node], _kind(ref)][n].append(ref)
    variety = len(set(map(str, values))) / len(values)
    options = {}
    for key in sorted(groups, key=lambda key: -len(groups[key]))[:_MOST_GROUPS]:
        anchors = _assign(page, groups[key], places)
        options[key] = _Option(_score(page, groups[key], anchors) + 0.3 * variety, anchors)
    return options


def _company_bonus(page: PageTree, anchors: Sequence[int | None], places: dict[str, _Places]) -> float:
    """For anchors that have the items' other values nearby, as a table of contents has not."""
    anchored = {n: node for n, node in enumerate(anchors) if node is not None}
    if len(anchored) < 2:
        return 0.0
    heads = heads_around(page, list(anchored.values()))
    known, near = set(heads), []
    for n, head in spread(list(zip(anchored, heads, strict=True)), _LOOKED_AT_RECORDS):
        record = widest_record(page, head, known)
        near += [_holds_any(page, record, of_field[n]) for of_field in places.values() if of_field[n]]
    return 0.6 * sum(near) / (len(near) or 1)


def _holds_any(page: PageTree, record: Record, refs: list[TextRef]) -> bool:
    nodes, texts = record.nodes(page), record.texts(page)
    return any(ref.node in nodes or ref.at in texts for ref in refs)


def _kind(ref: TextRef) -> str:
    """The accessor, with the first text node counted as WHOLE: in many records the two are the same."""
    return WHOLE if ref.accessor == "#1" else ref.accessor


def _places(search: Search, values: list[Any], is_thorough: bool) -> _Places:
    given = [value for value in values if value is not None]
    known = {}
    if find := _way_to_find(given, is_thorough):
        known = {value: [match.ref for match in find(search, value, WHOLE_PAGE)] for value in set(given)}
    return [known.get(value, []) for value in values]


def _way_to_find(values: list[Any], is_thorough: bool) -> Callable[[Search, Any, Record], list[Match]] | None:
    """Unless `is_thorough`, only what is quick: whole texts, and addresses."""
    if not is_thorough and not all(map(is_address, values)):
        return Search.exact if all(isinstance(value, str) for value in values) else None
    if is_thorough and len(values) > _MOST_CONVERTED:
        return None
    return next((theory.find for theory in theories_for(values, many=True)), None)


def _assign(page: PageTree, group: _Group, places: _Places) -> tuple[int | None, ...]:
    """Give each item a place of its own, in page order where equal values leave a choice."""
    model = next(iter(group.values()))[0]
    used: set[int] = set()
    anchors: list[int | None] = []
    previous = -1
    for n, anywhere in enumerate(places):
        free = _unused(group.get(n, []), used) or _unused(_like(page, model, anywhere), used)
        if not free:
            anchors.append(None)
            continue
        previous = next((node for node in free if node > previous), free[0])
        anchors.append(previous)
        used.add(previous)
    return tuple(anchors)


def _unused(refs: list[TextRef], used: set[int]) -> list[int]:
    return [ref.node for ref in refs if ref.node not in used]


def _like(page: PageTree, model: TextRef, refs: list[TextRef]) -> list[TextRef]:
    return [ref for ref in refs if _kind(ref) == _kind(model) and page.tags[ref.node] == page.tags[model.node]]


def _score(page: PageTree, group: _Group, anchors: Sequence[int | None]) -> float:
    """1 if each item has a visible anchor in the group, they come in order, and the group has no others."""
    previous, score = -1, 0.0
    for n, node in enumerate(anchors):
        if node is not None:
            is_unseen = page.hidden[node] or page.boilerplate[node]
            score += 1 - 0.2 * (n not in group) - 0.1 * (node < previous) - 0.15 * is_unseen
            previous = node
    score -= 3 * anchors.count(None) / 4 + 0.1 * len(anchors) * (None in anchors)
    spare = len({ref.node for refs in group.values() for ref in refs}.difference(anchors))
    return (score - 0.05 * min(spare, len(anchors))) / len(anchors)
