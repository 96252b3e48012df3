"""What labelled pages have besides their values. On a changed page, it tells what is no value and no record."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from ..labelling.label import LabelledPage
from ..page.context import headings_over, looks_like_label, section_name, sections_of
from ..page.groups import RecordGroups
from ..page.text import affixes, digest, spread
from ..page.tree import PageTree, TextRef

_MOST_KEPT = 3000  # texts, and class paths
_HEAD = 200  # elements, among which a page has its title
_NAME_WORDS = 3  # at the start of a part of the title
_LONGEST_REPEATED = 80  # characters of a text that may be part of the template
_OFTEN = 3  # times on one page, or different texts with one affix
_LOOKED_AT_VALUES, _LOOKED_AT_RECORDS = 400, 50  # of one page, for the headings over them
_OTHER_LIST = 5  # elements like the records, from which they are a list of their own


class Background:
    """The texts, affixes and sections that a layout repeats around its values, and the places that held none."""

    def __init__(self, pages: Sequence[LabelledPage], is_one_of_lists: bool) -> None:
        self._pages = len(pages)
        self._counts: Counter[str] = Counter()
        self._texts_by_affix: dict[str, set[str]] = defaultdict(set)
        self._values: set[str] = set()  # with their affixes and sections
        self._value_paths: set[int] = set()
        self._other_paths: set[int] = set()
        for labelled in pages:
            self._add(labelled, is_one_of_lists)

    def template(self) -> frozenset[int]:
        """Digests of what many pages have, and no value is."""
        # Words that open or close many different texts, as 'by' and 'pages' do, belong to a field of their own.
        of_affixes = {affix: len(texts) for affix, texts in self._texts_by_affix.items() if len(texts) >= _OFTEN}
        commonest = (self._counts + Counter(of_affixes)).most_common(_MOST_KEPT)
        least = max(min(2, self._pages), self._pages // 2)
        return frozenset(digest(text) for text, count in commonest if count >= least and text not in self._values)

    def idle_paths(self) -> frozenset[int]:
        return frozenset(sorted(self._other_paths - self._value_paths)[:_MOST_KEPT])

    def _add(self, labelled: LabelledPage, is_one_of_lists: bool) -> None:
        page = labelled.page
        taken = {at for _, ref in labelled.refs() for at in page.span(ref)}
        others = [text for text in page.texts if text.at not in taken]
        self._add_values(labelled, taken)
        self._add_sections(labelled)
        self._other_paths.update(page.class_path[text.node] for text in others)
        if is_one_of_lists:  # the values of the other lists may turn up in this one
            others = [text for text in others if page.class_path[text.node] not in self._value_paths]
        self._add_other_texts(page, others)
        self._counts.update(_site_names(page, " ".join(page.texts[at].text.lower() for at in taken)))

    def _add_values(self, labelled: LabelledPage, taken: set[int]) -> None:
        page = labelled.page
        self._value_paths.update(page.class_path[ref.node] for _, ref in labelled.refs())
        for at in taken:
            text = page.texts[at]
            self._values.update((text.text.lower(), *affixes(text.text)))
            self._value_paths.add(page.class_path[text.node])

    def _add_sections(self, labelled: LabelledPage) -> None:
        page = labelled.page
        holders = {ref.node for _, ref in islice(labelled.refs(), _LOOKED_AT_VALUES)}
        self._values.update(section_name(page, heading) for node in holders for heading in headings_over(page, node))
        self._counts.update({section_name(page, heading) for heading in page.headings if page.tags[heading] != "h1"})

    def _add_other_texts(self, page: PageTree, others: list[TextRef]) -> None:
        short = Counter(text.text.lower() for text in others if len(text.text) < _LONGEST_REPEATED)
        for text, count in short.items():
            self._counts[text] += 2 if count >= _OFTEN else 1
            for affix in affixes(text):
                self._texts_by_affix[affix].add(text)
        self._counts.update(
            {text.text.lower() for text in others if looks_like_label(page, text) or page.boilerplate[text.node]}
        )


def _site_names(page: PageTree, values: str) -> set[str]:
    """The parts and words of a title that are of no value. A new logo is likely to be one of them."""
    titles = (page.whole(node).text.lower() for node, tag in enumerate(page.tags[:_HEAD]) if tag == "title")
    parts = [part for part in re.split(r" [^\w\s&]+ |: ", next(titles, "")) if part not in values]
    return {name for part in parts for name in (part, *part.split()[:_NAME_WORDS]) if name not in values}


def spare_styles(pages: Sequence[LabelledPage]) -> frozenset[str]:
    """The styles of the records' siblings and cousins that are no records."""
    styles = set()
    for labelled in pages:
        page, heads = labelled.page, set(labelled.heads) - {0}
        grandparents = {max(page.parent[page.parent[head]], 0) for head in heads}
        for parent in {page.parent[head] for head in heads}.union(*map(page.children, grandparents)):
            styles |= {page.styles[node] for node in page.children(parent) if node not in heads}
    return frozenset(styles)


def record_sections(pages: Sequence[LabelledPage]) -> tuple[frozenset[int], bool]:
    """The titles over the records, and whether they alone tell them from elements just like them."""
    if telling := _telling_titles(pages):
        return telling, True
    of_records = [
        sections_of(labelled.page, head) for labelled in pages for head in spread(labelled.heads, _LOOKED_AT_RECORDS)
    ]
    if not of_records:
        return frozenset(), False
    return frozenset.intersection(*of_records) or frozenset.union(*of_records), False


def _telling_titles(pages: Sequence[LabelledPage]) -> frozenset[int]:
    """If the spider took some groups of like records and left others: the titles that only the taken ones have."""
    if sum(len(_look_alikes(labelled)) for labelled in pages) < _OTHER_LIST:
        return frozenset()
    titles = [_GroupTitles.of(labelled) for labelled in pages if labelled.heads]
    left = [names for of_page in titles for names in of_page.left]
    if len(left) < _OTHER_LIST or not all(left):
        return frozenset()
    return _shared_by_groups([of_page.taken for of_page in titles], frozenset[int]().union(*left))


def _shared_by_groups(pages: Sequence[list[frozenset[int]]], but_for: frozenset[int]) -> frozenset[int]:
    """Given each page's groups by their titles: those that every page has, if each group has one of them."""
    # Titles that change from page to page would tell nothing on the next one.
    steady = frozenset.intersection(*(frozenset[int]().union(*groups) for groups in pages)) - but_for
    told = [titles & steady for groups in pages for titles in groups]
    if not all(told):
        return frozenset()
    return frozenset.intersection(*told) or steady


class _GroupTitles(NamedTuple):
    """What each of some elements of one page stands under."""

    taken: list[frozenset[int]]  # the records
    left: list[frozenset[int]]  # their look-alikes, in groups without a record

    @classmethod
    def of(cls, labelled: LabelledPage) -> _GroupTitles:
        groups = RecordGroups(labelled.page)
        heads = {groups.of(head).first: head for head in labelled.heads}
        others = [node for node in _look_alikes(labelled) if groups.of(node).first not in heads]
        taken = [*heads.values(), *spread(labelled.heads, _LOOKED_AT_RECORDS)]
        return cls(list(map(groups.names, taken)), list(map(groups.names, others)))


def _look_alikes(labelled: LabelledPage) -> Sequence[int]:
    """Some elements in the mark-up of the records that surely are none."""
    if not labelled.complete or not labelled.heads:
        return ()
    alike = labelled.page.by_class_path[labelled.page.class_path[labelled.heads[0]]]
    return spread(sorted(set(alike) - set(labelled.heads)), _LOOKED_AT_RECORDS)
