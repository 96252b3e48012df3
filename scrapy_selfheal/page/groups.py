"""The groups that a page's records fall into, and the title of each: a heading, a bold line, a summary or a tab."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby, pairwise
from typing import NamedTuple

from .context import heading_of_record, section_name, sections_of, title_name
from .text import digest
from .tree import PageTree, TextRef

_LONGEST_TITLE = 80  # characters; more is prose
_TEXTS_BEFORE = 24  # a group, in which its title is sought: a note and a row of column headers may come between
_REACH_OF_CONTROL = 3  # elements, from a text to the link or button that it is the label of
_STRIP_TAGS = frozenset({"a", "button", "label", "li", "option", "th"})
_POINTERS = ("href", "data-target", "data-bs-target")  # each names a panel as '#id'


class RecordGroup(NamedTuple):
    """Like elements that follow each other with nothing unusual between them."""

    first: int
    titles: Sequence[TextRef]  # the texts of which any may be its title
    has_tab: bool = False  # its one title is a tab, which may stand anywhere


class RecordGroups:
    """Those of one page, worked out when they are first asked for."""

    def __init__(self, page: PageTree) -> None:
        self._page = page
        self._by_member: dict[int, RecordGroup] = {}

    def of(self, head: int) -> RecordGroup:
        if head not in self._by_member:
            runs = _runs(self._page, self._page.by_tag_path[self._page.tag_path[head]])
            for run, group in zip(runs, self._titled(runs), strict=True):
                self._by_member.update(dict.fromkeys(run, group))
        return self._by_member[head]

    def names(self, head: int) -> frozenset[int]:
        """Digests of what a record stands under. A title counts with its figures too, as one may be a year."""
        page, group = self._page, self.of(head)
        if not group.titles:
            return sections_of(page, head)
        names = {name for title in group.titles for name in (title_name(title.text), title.text.lower())}
        if not group.has_tab and (heading := heading_of_record(page, head)):
            names.add(section_name(page, heading))
        return frozenset(map(digest, names))

    def _titled(self, runs: Sequence[list[int]]) -> list[RecordGroup]:
        page = self._page
        gaps = list(_texts_between(page, runs))
        titles = _in_shared_markup(page, [_possible_titles(page, gap) for gap in gaps])
        tabs = self._linked_tabs(runs)
        if not any(tabs) and not any(titles[1:]):
            tabs = _tabs_in_order(page, gaps[0], len(runs))
        return [
            RecordGroup(run[0], [tab], has_tab=True) if tab else RecordGroup(run[0], texts)
            for run, texts, tab in zip(runs, titles, tabs, strict=True)
        ]

    def _linked_tabs(self, runs: Sequence[list[int]]) -> list[TextRef | None]:
        """A tab that several groups share is the title of none."""
        tabs = [self._tab_over(run[0]) for run in runs]
        counts = Counter(tab.at for tab in tabs if tab)
        return [tab if tab and len(runs) > 1 and counts[tab.at] == 1 else None for tab in tabs]

    def _tab_over(self, node: int) -> TextRef | None:
        """The label of the tab that opens the innermost panel around an element."""
        page = self._page
        for panel in page.ancestors(page.parent[node]) if node else ():
            attributes = page.attrs[panel]
            tab = self._by_id.get(attributes.get("aria-labelledby", "")) or self._openers.get(attributes.get("id", ""))
            if tab and page.last[tab] > page.first[tab]:
                return page.texts[page.first[tab]]
        return None

    @cached_property
    def _by_id(self) -> dict[str, int]:
        return {name: node for node, attributes in enumerate(self._page.attrs) if (name := attributes.get("id"))}

    @cached_property
    def _openers(self) -> dict[str, int]:
        """By an element's id, the first that points to it."""
        openers: dict[str, int] = {}
        for node, attributes in enumerate(self._page.attrs):
            pointers = (attributes.get(name, "") for name in _POINTERS)
            for panel in (attributes.get("aria-controls"), *(to[1:] for to in pointers if to.startswith("#"))):
                if panel:
                    openers.setdefault(panel, node)
        return openers


def _runs(page: PageTree, alike: Sequence[int]) -> list[list[int]]:
    """Like elements, parted where their parent is another, or where more than usual stands between two."""
    runs = []
    for parent, of_parent in groupby(alike, page.parent.__getitem__):
        members = list(of_parent)
        position = {child: n for n, child in enumerate(page.children(parent))} if len(members) > 1 else {}
        steps = [position[other] - position[one] for one, other in pairwise(members)]
        usual = min(steps, default=0)
        runs.append(members[:1])
        for step, member in zip(steps, members[1:], strict=True):
            if step > usual:
                runs.append([])
            runs[-1].append(member)
    return runs


def _texts_between(page: PageTree, runs: Sequence[list[int]]) -> Iterator[list[TextRef]]:
    """For each run, the texts before it that are not in the box of the run before."""
    for before, run in pairwise([[], *runs]):
        boxes = [node for node in page.ancestors(before[-1]) if not page.holds(node, run[0])] if before else []
        start, end = page.last[boxes[-1]] if boxes else 0, page.first[run[0]]
        yield page.texts[max(start, end - _TEXTS_BEFORE) : end]


def _possible_titles(page: PageTree, texts: list[TextRef]) -> list[TextRef]:
    """Of several in the same mark-up only the last counts, as the others head groups without records."""
    in_strips = {text.at for strip in _strips(page, texts) for text in strip}
    titles = (text for text in texts if text.at not in in_strips and _may_be_title(text.text))
    return list({page.class_path[text.node]: text for text in titles}.values())


def _may_be_title(text: str) -> bool:
    return len(text) <= _LONGEST_TITLE and any(map(str.isalnum, text)) and not text.endswith(".")


def _in_shared_markup(page: PageTree, titles: list[list[TextRef]]) -> list[list[TextRef]]:
    """Without what only opens the page: before the first of several groups, it is in mark-up that no other has."""
    if len(titles) == 1:
        return titles
    later = {page.tag_path[text.node] for texts in titles[1:] for text in texts}
    return [[text for text in titles[0] if page.tag_path[text.node] in later], *titles[1:]]


def _strips(page: PageTree, texts: Sequence[TextRef]) -> list[list[TextRef]]:
    """The rows of like links, buttons or headers among some texts: menus, tabs, and the heads of tables."""
    rows: dict[tuple[int, int], list[TextRef]] = defaultdict(list)
    for text in texts:
        controls = [node for node in page.ancestors(text.node, _REACH_OF_CONTROL) if page.tags[node] in _STRIP_TAGS]
        if controls:
            rows[page.parent[controls[-1]], page.tag_path[text.node]].append(text)
    return [row for row in rows.values() if len(row) > 1]


def tab_strips(page: PageTree, texts: Sequence[TextRef]) -> list[list[TextRef]]:
    """The rows of like links or buttons among some texts that lead to no other page."""
    return [strip for strip in _strips(page, texts) if all(_may_be_tab(page, text) for text in strip)]


def _may_be_tab(page: PageTree, text: TextRef) -> bool:
    holders = list(page.ancestors(text.node, _REACH_OF_CONTROL))
    leads_away = any(page.attribute(node, "href").partition("#")[0] for node in holders)
    return not leads_away and all(page.tags[node] != "th" for node in holders)


def _tabs_in_order(page: PageTree, texts: list[TextRef], groups: int) -> list[TextRef | None]:
    """Tabs that do not name their panels are in the same order, if there is just one for each."""
    strips = [strip for strip in tab_strips(page, texts) if len(strip) == groups]
    return list(strips[0]) if len(strips) == 1 else [None] * groups
