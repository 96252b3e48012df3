"""Slots: the strings that stand at the same place in each record.

No one notion of "the same place" fits every page, so slots overlap: by position, by class, by label.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

from .records import Record
from .tree import OWN, WHOLE, Page, Piece

_LARGEST_RECORD = 600  # elements
_STEM = 5  # letters of a label that stay the same in its plural

Members = tuple[tuple[int, int], ...]  # (record, node)


@dataclass
class Slot:
    cells: dict[int, list[Piece]]  # by the record's number
    outside: bool = False

    @property
    def how(self) -> str:
        return next(iter(self.cells.values()))[0].how


def slots_of(page: Page, records: Sequence[Record], wanted: Callable[[str], bool]) -> list[Slot]:
    """All distinct slots of text, and of the attributes whose '@name' is wanted."""
    groups: dict[Hashable, list[tuple[int, int]]] = defaultdict(list)
    for number, record in enumerate(records):
        for key, node in _places(page, record):
            groups[key].append((number, node))
    least = 1 if len(records) < 4 else 2
    distinct = dict.fromkeys(
        tuple(members)
        for key, members in groups.items()
        if members[0][0] != members[-1][0] or least == 1 or key[0] == "class"  # type: ignore[index]
    )
    slots: dict[Hashable, Slot] = {}
    for members in distinct:
        for pieces in _readings(page, members, wanted):
            cells: dict[int, list[Piece]] = defaultdict(list)
            for number, piece in pieces:
                cells[number].append(piece)
            if cells:
                # Of slots with the same strings the last is kept: it has the innermost elements.
                slots[tuple([(n, p.at, p.text, p.how if p.how[0] == "@" else "") for n, p in pieces])] = Slot(
                    dict(cells)
                )
    return list(slots.values())


def slots_outside(page: Page, records: Sequence[Record]) -> list[Slot]:
    """Strings that records share: a heading of the page, or the nearest heading above each."""
    inside = {at for record in records for at in record.texts(page)}
    groups: dict[tuple[int, str], list[Piece]] = defaultdict(list)
    for text in page.texts:
        if text.at not in inside:
            groups[page.look[text.node], text.how].append(page.plainest(text))
    slots = []
    for pieces in groups.values():
        cells, n = {}, 0
        for number, record in enumerate(records):
            while n + 1 < len(pieces) and pieces[n + 1].at < page.first[record.head]:
                n += 1
            if pieces[n].at < page.first[record.head] or len(pieces) == 1:
                cells[number] = [pieces[n]]
        if cells:
            slots.append(Slot(cells, outside=True))
    return slots


def _places(page: Page, record: Record) -> Iterator[tuple[Hashable, int]]:
    tags, parent, first, texts = page.tags, page.parent, page.first, page.texts
    for offset, top in record.members:
        paths: dict[int, tuple[str, str, str]] = {}
        for node in range(top, min(page.end[top], top + _LARGEST_RECORD)):
            tag = tags[node]
            if node == top:
                exact = loose = cell = f"{offset}"
                paths[node] = (exact, loose, cell)
                yield ("top", offset), node
                yield ("class", "", page.styles[node]), node
                continue
            above = parent[node]
            exact, loose, cell = paths[above]
            if tag == "path" or tag == "br":
                paths[node] = (exact, loose, cell)
                if tag == "path":
                    continue
            step = f"/{tag}{page.nth[node]}"
            paths[node] = (exact + step, f"{loose}/{tag}", cell + step if above == top else cell)
            yield ("position", exact + step), node
            yield ("siblings", exact, tag), node
            yield ("tags", loose, tag), node
            yield ("styled", loose, page.styles[above], page.styles[node]), node
            yield ("cell", cell, tag), node
            if page.end[node] == page.end[above] and page.nth[node] > 1:
                yield ("last", loose, tag), node
            for token in page.classes[node].split()[:4]:
                yield ("class", tag, token), node
            if page.classes[above]:
                yield ("child", page.styles[above], tag, page.nth[node]), node
            if first[node] > first[top]:
                yield ("label", page.labels[first[node]][:_STEM], tag), node
                # The label may open an element further up, as it does before a run of links.
                holder = above if first[above] < first[node] else parent[above]
                if holder > top and first[holder] < first[node]:
                    yield ("labelled", texts[first[holder]].text[:_STEM], loose, tag), node
            if node in page.tail and page.last[node] > first[node]:
                yield ("before tail", texts[first[node]].text[:_STEM]), node
            if tag == "a" and (href := page.elements[node].get("href", "")):
                yield ("link", link_family(href)), node


def link_family(href: str) -> str:
    """The start of an address, which links of one kind share."""
    path = href.split("/", 3)[-1] if "//" in href[:8] else href.lstrip("./")
    head = path.split("/")[0].split("=")[0]
    return head if head != path else ""


def _readings(page: Page, members: Members, wanted: Callable[[str], bool]) -> Iterator[list[tuple[int, Piece]]]:
    first, last, own, texts = page.first, page.last, page.own, page.texts
    yield [(n, page.whole(node)) for n, node in members if last[node] > first[node]]
    if any(node in own and last[node] - first[node] > 1 for _, node in members):
        most = max(len(own.get(node, ())) for _, node in members)
        for k in range(min(most, 4)):
            yield [(n, texts[own[node][k]]) for n, node in members if len(own.get(node, ())) > k]
        if most > 1:
            yield [(n, texts[own[node][-1]]) for n, node in members if node in own]
            yield [(n, texts[at]) for n, node in members for at in own.get(node, ())]
            yield [(n, piece) for n, node in members if (piece := page.piece(node, OWN))]
    yield [(n, texts[page.tail[node]]) for n, node in members if node in page.tail]
    sample = members[:3] + members[-1:]
    for how in dict.fromkeys("@" + name for _, node in sample for name in page.elements[node].attrib):
        if wanted(how):
            yield [(n, piece) for n, node in members if (piece := page.piece(node, how))]


def group_around(page: Page, seed: Piece) -> Iterator[list[Piece]]:
    """On a page with one record: the runs of like strings that a string may be part of."""
    if seed.how[0] == "#":
        yield [page.texts[at] for at in page.own[seed.node]]
    how = seed.how if seed.how[0] != "#" else WHOLE
    node, seen = seed.node, set()
    family = link_family(page.attribute(node, "href"))
    for holder in page.ancestors(node, 6):
        if page.end[holder] - holder > 3000:
            break
        same = [n for n in range(holder, page.end[holder]) if page.route[n] == page.route[node]]
        styled = [n for n in same if page.look[n] == page.look[node]]
        linked = [n for n in same if link_family(page.attribute(n, "href")) == family] if family else same
        for nodes in (same, styled, linked):
            if tuple(nodes) not in seen:
                seen.add(tuple(nodes))
                if pieces := [piece for n in nodes if (piece := page.piece(n, how))]:
                    yield pieces
