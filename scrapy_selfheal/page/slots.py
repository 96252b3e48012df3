"""Slots: the strings that stand at the same place in each record.

No one notion of "the same place" fits every page, so slots overlap: by position, by class, by caption.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from .context import looks_like_label
from .groups import RecordGroup, RecordGroups, tab_strips
from .records import Record
from .tree import OWN, WHOLE, PageTree, TextRef, reads_attribute
from .urls import link_family

_LARGEST_RECORD = 600  # elements
_LONGEST_GROUP = 300  # elements
_REACH_OF_GROUP = 6  # elements, from a string outwards
_MANY_RECORDS = 4  # from which a place that only one of them has is no slot
_MOST_CLASSES = 4  # of an element, that each make a place
_MOST_OWN_TEXTS = 4  # of an element, that each make a reading
_FIRST_MEMBERS = 3  # that, with the last, show which attributes a slot has
_TEXTS_BEFORE = 3  # in which a caption is sought
_STEM = 5  # letters of a caption that stay the same in its plural

Members = tuple[tuple[int, int], ...]  # (record, node)
_Place = tuple[Hashable, ...]  # a notion of "the same place", and the place by that notion
_Reading = tuple[str, list[tuple[int, TextRef]]]  # a name, and the strings with the numbers of their records


@dataclass
class Slot:
    cells: dict[int, list[TextRef]]  # by the record's number
    outside: bool = False
    places: list[tuple[Hashable, str]] = field(default_factory=list)  # each place and reading that gives it

    @property
    def accessor(self) -> str:
        return next(iter(self.cells.values()))[0].accessor


def slots_of(
    page: PageTree,
    records: Sequence[Record],
    wanted: Callable[[str], bool],
    only: Container[Hashable] | None = None,
    captions: Iterable[str] = (),
) -> list[Slot]:
    """All distinct slots of text, and of the attributes whose '@name' is wanted; or those at some places only.

    What follows one of the `captions` is a slot even if only one record has it.
    """
    slots: dict[Hashable, Slot] = {}
    keeps_all = only is not None or len(records) < _MANY_RECORDS
    by_place = _members_by_place(page, records, wanted, only)
    for members, places in _places_by_members(by_place, keeps_all, captions).items():
        for reading, refs in _readings(page, members, wanted):
            if not refs:
                continue
            strings = (reads_attribute(reading) and reading, *[(number, ref.at, ref.text) for number, ref in refs])
            # Of slots with the same strings the last is kept: it has the innermost elements.
            earlier = slots[strings].places if strings in slots else []
            slots[strings] = Slot(_by_record(refs), places=earlier + [(place, reading) for place in places])
    return list(slots.values())


def _by_record(refs: list[tuple[int, TextRef]]) -> dict[int, list[TextRef]]:
    cells: dict[int, list[TextRef]] = {}
    for number, ref in refs:
        cells.setdefault(number, []).append(ref)
    return cells


def _places_by_members(
    by_place: dict[_Place, list[tuple[int, int]]], keeps_all: bool, captions: Iterable[str]
) -> dict[Members, list[_Place]]:
    """Each distinct group of elements, with the places that give it."""
    captioned = {("label", caption[:_STEM]) for caption in captions if caption}
    places: dict[Members, list[_Place]] = defaultdict(list)
    for place, members in by_place.items():
        is_in_several_records = members[0][0] != members[-1][0]
        if keeps_all or is_in_several_records or place[0] == "class" or place[:2] in captioned:
            places[tuple(members)].append(place)
    return places


def _members_by_place(
    page: PageTree, records: Sequence[Record], wanted: Callable[[str], bool], only: Container[Hashable] | None
) -> dict[_Place, list[tuple[int, int]]]:
    members: dict[_Place, list[tuple[int, int]]] = defaultdict(list)
    for number, record in enumerate(records):
        for node, places in _places(page, record, wanted):
            for place in places:
                if only is None or place in only:
                    members[place].append((number, node))
    return members


def slots_outside(page: PageTree, records: Sequence[Record], of_page: RecordGroups) -> list[Slot]:
    """Strings that records share: a heading of the page, the nearest heading above each, or the tab of each."""
    inside = {at for record in records for at in record.texts(page)}
    of_records = [of_page.of(record.head) for record in records]
    tabs = {n: [page.plainest(group.titles[0])] for n, group in enumerate(of_records) if group.has_tab}
    groups = _texts_by_markup(page, inside | _tabs_of_several(page, of_records))
    starts = [page.first[record.head] for record in records]
    by_place: dict[Hashable, dict[int, list[TextRef]]] = {"tab": tabs}
    by_place.update((place, _nearest_above(refs, starts)) for place, refs in groups.items())
    return [Slot(cells, outside=True, places=[(place, "outside")]) for place, cells in by_place.items() if cells]


def _tabs_of_several(page: PageTree, groups: Sequence[RecordGroup]) -> set[int]:
    """The texts in rows of tabs, if records are in several groups. The last tab would be the nearest to them all."""
    if len({group.first for group in groups}) == 1:
        return set()
    return {text.at for strip in tab_strips(page, page.texts) for text in strip}


def _texts_by_markup(page: PageTree, but_for: Container[int]) -> dict[tuple[int, str], list[TextRef]]:
    groups: dict[tuple[int, str], list[TextRef]] = defaultdict(list)
    for text in page.texts:
        if text.at not in but_for:
            groups[page.class_path[text.node], text.accessor].append(page.plainest(text))
    return groups


def _nearest_above(refs: list[TextRef], starts: list[int]) -> dict[int, list[TextRef]]:
    """For each record, given where they start, the last string before it. A single string is for all."""
    cells, nearest = {}, 0
    for number, start in enumerate(starts):
        while nearest + 1 < len(refs) and refs[nearest + 1].at < start:
            nearest += 1
        if refs[nearest].at < start or len(refs) == 1:
            cells[number] = [refs[nearest]]
    return cells


def _places(page: PageTree, record: Record, wanted: Callable[[str], bool]) -> Iterator[tuple[int, list[_Place]]]:
    """Each element of a record that has something to read, with its places."""
    tags, parent, first, last, styles = page.tags, page.parent, page.first, page.last, page.styles
    for offset, top in record.members:
        # An element's path from the top: with every position, with none, and with only that of its first step.
        paths = {top: (f"{offset}",) * 3}
        yield top, [("top", offset), ("class", "", styles[top])]
        for node in range(top + 1, min(page.end[top], top + _LARGEST_RECORD)):
            tag, above = tags[node], parent[node]
            exact, loose, cell = paths[above]
            step = f"/{tag}{page.nth[node]}"
            paths[node] = (exact + step, f"{loose}/{tag}", cell + step if above == top else cell)
            is_bare = last[node] == first[node] and node not in page.tail
            if is_bare and not any(wanted("@" + name) for name in page.attrs[node]):
                continue
            places: list[_Place] = [
                ("position", exact + step),
                ("siblings", exact, tag),
                ("tags", loose, tag),
                ("styled", loose, styles[above], styles[node]),
                ("cell", cell, tag),
            ]
            _add_places_by_markup(places, page, node, loose)
            _add_places_by_words(places, page, node, loose, top)
            yield node, places


def _add_places_by_markup(places: list[_Place], page: PageTree, node: int, path: str) -> None:
    tag, above, nth = page.tags[node], page.parent[node], page.nth[node]
    if page.end[node] == page.end[above] and nth > 1:
        places.append(("last", path, tag))
    if page.classes[node]:
        places += [("class", tag, name) for name in page.classes[node].split()[:_MOST_CLASSES]]
    if page.classes[above]:
        places.append(("child", page.styles[above], tag, nth))


def _add_places_by_words(places: list[_Place], page: PageTree, node: int, path: str, top: int) -> None:
    tag, above, first = page.tags[node], page.parent[node], page.first
    if first[node] > first[top]:
        places.append(("label", page.labels[first[node]][:_STEM], tag))
        # The caption may open an element further up, as it does before a run of links.
        holder = above if first[above] < first[node] else page.parent[above]
        if holder > top and first[holder] < first[node]:
            places.append(("labelled", page.texts[first[holder]].text[:_STEM], path, tag))
    if node in page.tail and page.last[node] > first[node]:
        places.append(("before tail", page.texts[first[node]].text[:_STEM]))
    if tag == "a" and (href := page.attrs[node].get("href")):
        places += [("link", link_family(href)), ("folder", href.rstrip("/").rpartition("/")[0])]


def _readings(page: PageTree, members: Members, wanted: Callable[[str], bool]) -> Iterator[_Reading]:
    """Each way of taking strings from some elements."""
    first, last = page.first, page.last
    yield WHOLE, [(number, page.whole(node)) for number, node in members if last[node] > first[node]]
    if any(node in page.own_texts and last[node] - first[node] > 1 for _, node in members):
        yield from _readings_of_own_texts(page, members)
    yield "tail", [(number, page.texts[page.tail[node]]) for number, node in members if node in page.tail]
    for accessor in filter(wanted, _attributes_of(page, members)):
        yield accessor, _strings_at(page, members, accessor)


def _readings_of_own_texts(page: PageTree, members: Members) -> Iterator[_Reading]:
    texts = page.texts
    holders = [(number, page.own_texts[node]) for number, node in members if node in page.own_texts]
    most = max(len(own_texts) for _, own_texts in holders)
    for index in range(min(most, _MOST_OWN_TEXTS)):
        yield f"#{index}", _nth_texts(page, holders, index)
    if most > 1:
        yield "last", _nth_texts(page, holders, -1)
        yield "each", [(number, texts[at]) for number, own_texts in holders for at in own_texts]
        yield OWN, _strings_at(page, members, OWN)


def _nth_texts(page: PageTree, holders: list[tuple[int, list[int]]], index: int) -> list[tuple[int, TextRef]]:
    return [(number, page.texts[own_texts[index]]) for number, own_texts in holders if index < len(own_texts)]


def _attributes_of(page: PageTree, members: Members) -> Iterable[str]:
    """Each as '@name'."""
    some = members[:_FIRST_MEMBERS] + members[-1:]
    return dict.fromkeys("@" + name for _, node in some for name in page.attrs[node])


def _strings_at(page: PageTree, members: Members, accessor: str) -> list[tuple[int, TextRef]]:
    return [(number, ref) for number, node in members if (ref := page.ref(node, accessor))]


def groups_around(page: PageTree, seed: TextRef) -> Iterator[list[TextRef]]:
    """On a page with one record: the groups of similar strings that `seed` may belong to."""
    if seed.is_text_node:
        yield [page.texts[at] for at in page.own_texts[seed.node]]
    accessor = WHOLE if seed.is_text_node else seed.accessor
    for nodes in _element_groups(page, seed.node):
        if refs := [ref for node in nodes if (ref := page.ref(node, accessor))]:
            yield refs


def _element_groups(page: PageTree, seed: int) -> Iterator[list[int]]:
    """Distinct groups of elements that are like the seed, within ever wider holders."""
    alike = page.by_tag_path[page.tag_path[seed]]
    # The groups of one list may be nested differently.
    namesakes = page.by_style[page.styles[seed]] if page.classes[seed] or page.tags[seed] == "li" else []
    seen: set[tuple[int, ...]] = set()
    for holder in page.ancestors(seed, _REACH_OF_GROUP):
        same_path = _within(page, alike, holder)
        if len(same_path) > _LONGEST_GROUP:
            break
        same_name = _within(page, namesakes, holder)[:_LONGEST_GROUP]
        if seen.issuperset((tuple(same_path), tuple(same_name))):
            continue
        for nodes in (same_path, *_narrower_groups(page, same_path, seed), same_name):
            if tuple(nodes) not in seen:
                seen.add(tuple(nodes))
                yield nodes


def _within(page: PageTree, nodes: list[int], holder: int) -> list[int]:
    return nodes[bisect_left(nodes, holder) : bisect_left(nodes, page.end[holder])]


def _narrower_groups(page: PageTree, nodes: list[int], seed: int) -> list[list[int]]:
    """Of some elements, those with the seed's classes, with its kind of link, and also under its caption."""
    styled = [node for node in nodes if page.class_path[node] == page.class_path[seed]]
    linked = nodes
    if family := link_family(page.attribute(seed, "href")):
        linked = [node for node in nodes if link_family(page.attribute(node, "href")) == family]
    return [styled, linked, _between_captions(page, linked, seed)]


def _between_captions(page: PageTree, nodes: list[int], seed: int) -> list[int]:
    """The nodes that no caption separates from the seed."""
    run: list[int] = []
    for node in nodes:
        between = page.texts[page.last[run[-1]] : page.first[node]] if run else []
        if any(looks_like_label(page, text) for text in between[-_TEXTS_BEFORE:]):
            if node > seed:
                break
            run = []
        run.append(node)
    return run
