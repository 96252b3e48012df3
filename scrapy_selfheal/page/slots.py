"""Slots: the strings that stand at the same place in each record.

No one notion of "the same place" fits every page, so slots overlap: by position, by class, by caption.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from .context import looks_like_label
from .records import Record
from .tree import OWN, WHOLE, PageTree, TextRef, reads_attribute
from .urls import link_family

_LARGEST_RECORD = 600  # elements
_LONGEST_GROUP = 300
_STEM = 5  # letters of a caption that stay the same in its plural

Members = tuple[tuple[int, int], ...]  # (record, node)


@dataclass
class Slot:
    cells: dict[int, list[TextRef]]  # by the record's number
    outside: bool = False
    places: list[tuple[Hashable, str]] = field(default_factory=list)  # each place and reading that gives it

    @property
    def accessor(self) -> str:
        return next(iter(self.cells.values()))[0].accessor


def slots_of(
    page: PageTree, records: Sequence[Record], wanted: Callable[[str], bool], only: Container[Hashable] | None = None
) -> list[Slot]:
    """All distinct slots of text, and of the attributes whose '@name' is wanted; or those at some places only."""
    groups: dict[tuple[Hashable, ...], list[tuple[int, int]]] = defaultdict(list)
    for number, record in enumerate(records):
        for node, places in _places(page, record, wanted):
            for place in places:
                if only is None or place in only:
                    groups[place].append((number, node))
    distinct: dict[Members, list[Hashable]] = defaultdict(list)
    for place, group in groups.items():
        if group[0][0] != group[-1][0] or len(records) < 4 or place[0] == "class" or only is not None:
            distinct[tuple(group)].append(place)
    slots: dict[Hashable, Slot] = {}
    for members, shared in distinct.items():
        for reading, refs in _readings(page, members, wanted):
            if not refs:
                continue
            strings = (reads_attribute(reading) and reading, *[(n, ref.at, ref.text) for n, ref in refs])
            cells: dict[int, list[TextRef]] = {}
            for number, ref in refs:
                cells.setdefault(number, []).append(ref)
            # Of slots with the same strings the last is kept: it has the innermost elements.
            earlier = slots[strings].places if strings in slots else []
            slots[strings] = Slot(cells, places=earlier + [(place, reading) for place in shared])
    return list(slots.values())


def slots_outside(page: PageTree, records: Sequence[Record]) -> list[Slot]:
    """Strings that records share: a heading of the page, or the nearest heading above each."""
    inside = {at for record in records for at in record.texts(page)}
    groups: dict[tuple[int, str], list[TextRef]] = defaultdict(list)
    for text in page.texts:
        if text.at not in inside:
            groups[page.class_path[text.node], text.accessor].append(page.plainest(text))
    slots = []
    for place, refs in groups.items():
        cells, n = {}, 0
        for number, record in enumerate(records):
            while n + 1 < len(refs) and refs[n + 1].at < page.first[record.head]:
                n += 1
            if refs[n].at < page.first[record.head] or len(refs) == 1:
                cells[number] = [refs[n]]
        if cells:
            slots.append(Slot(cells, outside=True, places=[(place, "outside")]))
    return slots


def _places(
    page: PageTree, record: Record, wanted: Callable[[str], bool]
) -> Iterator[tuple[int, list[tuple[Hashable, ...]]]]:
    tags, parent, first, last, texts, styles = page.tags, page.parent, page.first, page.last, page.texts, page.styles
    for offset, top in record.members:
        paths = {top: (f"{offset}",) * 3}
        yield top, [("top", offset), ("class", "", styles[top])]
        for node in range(top + 1, min(page.end[top], top + _LARGEST_RECORD)):
            tag, above, nth = tags[node], parent[node], page.nth[node]
            exact, loose, cell = paths[above]
            step = f"/{tag}{nth}"
            paths[node] = (exact + step, f"{loose}/{tag}", cell + step if above == top else cell)
            bare = last[node] == first[node] and node not in page.tail
            if bare and not any(wanted("@" + name) for name in page.attrs[node]):
                continue
            places: list[tuple[Hashable, ...]] = [
                ("position", exact + step),
                ("siblings", exact, tag),
                ("tags", loose, tag),
                ("styled", loose, styles[above], styles[node]),
                ("cell", cell, tag),
            ]
            if page.end[node] == page.end[above] and nth > 1:
                places.append(("last", loose, tag))
            if page.classes[node]:
                places += [("class", tag, token) for token in page.classes[node].split()[:4]]
            if page.classes[above]:
                places.append(("child", styles[above], tag, nth))
            if first[node] > first[top]:
                places.append(("label", page.labels[first[node]][:_STEM], tag))
                # The caption may open an element further up, as it does before a run of links.
                holder = above if first[above] < first[node] else parent[above]
                if holder > top and first[holder] < first[node]:
                    places.append(("labelled", texts[first[holder]].text[:_STEM], loose, tag))
            if node in page.tail and last[node] > first[node]:
                places.append(("before tail", texts[first[node]].text[:_STEM]))
            if tag == "a" and (href := page.attrs[node].get("href")):
                places += [("link", link_family(href)), ("folder", href.rstrip("/").rpartition("/")[0])]
            yield node, places


def _readings(
    page: PageTree, members: Members, wanted: Callable[[str], bool]
) -> Iterator[tuple[str, list[tuple[int, TextRef]]]]:
    """Each way of taking strings from some elements, by name."""
    first, last, own, texts = page.first, page.last, page.own, page.texts
    yield WHOLE, [(n, page.whole(node)) for n, node in members if last[node] > first[node]]
    if any(node in own and last[node] - first[node] > 1 for _, node in members):
        most = max(len(own.get(node, ())) for _, node in members)
        for k in range(min(most, 4)):
            yield f"#{k}", [(n, texts[own[node][k]]) for n, node in members if len(own.get(node, ())) > k]
        if most > 1:
            yield "last", [(n, texts[own[node][-1]]) for n, node in members if node in own]
            yield "each", [(n, texts[at]) for n, node in members for at in own.get(node, ())]
            yield OWN, [(n, ref) for n, node in members if (ref := page.ref(node, OWN))]
    yield "tail", [(n, texts[page.tail[node]]) for n, node in members if node in page.tail]
    for name in dict.fromkeys(name for _, node in members[:3] + members[-1:] for name in page.attrs[node]):
        if wanted(accessor := "@" + name):
            yield accessor, [(n, ref) for n, node in members if (ref := page.ref(node, accessor))]


def groups_around(page: PageTree, seed: TextRef) -> Iterator[list[TextRef]]:
    """On a page with one record: the groups of similar strings that `seed` may belong to."""
    if seed.is_text_node:
        yield [page.texts[at] for at in page.own[seed.node]]
    accessor = WHOLE if seed.is_text_node else seed.accessor
    node, alike, seen = seed.node, page.by_tag_path[page.tag_path[seed.node]], set()
    family = link_family(page.attribute(node, "href"))
    namesakes = page.by_style[page.styles[node]] if page.classes[node] or page.tags[node] == "li" else []
    for holder in page.ancestors(node, 6):
        same = alike[bisect_left(alike, holder) : bisect_left(alike, page.end[holder])]
        if len(same) > _LONGEST_GROUP:
            break
        # The groups of one list may be nested differently.
        named = namesakes[bisect_left(namesakes, holder) : bisect_left(namesakes, page.end[holder])][:_LONGEST_GROUP]
        if tuple(same) in seen and tuple(named) in seen:
            continue
        styled = [n for n in same if page.class_path[n] == page.class_path[node]]
        linked = [n for n in same if link_family(page.attribute(n, "href")) == family] if family else same
        for nodes in (same, styled, linked, _between_captions(page, linked, node), named):
            if tuple(nodes) not in seen:
                seen.add(tuple(nodes))
                if refs := [ref for n in nodes if (ref := page.ref(n, accessor))]:
                    yield refs


def _between_captions(page: PageTree, nodes: list[int], seed: int) -> list[int]:
    """The nodes that no caption separates from the seed."""
    run: list[int] = []
    for node in nodes:
        between = page.texts[page.last[run[-1]] : page.first[node]] if run else []
        if any(looks_like_label(page, text) for text in between[-3:]):
            if node > seed:
                break
            run = []
        run.append(node)
    return run
