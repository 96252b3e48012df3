"""Queries that may take the place of a broken one, each with a cost: how likely it is to break, or to surprise."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, product
from typing import NamedTuple
from urllib.parse import urljoin

from cssselect import SelectorError
from lxml import etree
from msgspec.structs import replace
from parsel import css2xpath

from ..page.records import WHOLE_PAGE, Record
from ..page.tree import Element, Source, TextRef, element_of
from ..reads.evaluator import evaluate
from ..reads.model import Read
from ..wrapper.paths import Path, is_generated, paths_to_node, paths_to_ref
from ..wrapper.rules import with_descendant_axis, with_parsel_classes
from .wanted import ChangedPage, Demand, WantedResult

# What a proposal starts with, unless it is a path with a cost of its own
_EDIT = 1.0  # the old query with one name changed
_DROPPED_NAME = 2.5  # or left out
_NARROWED = 2.0  # or with a test added
_INNER_TEXTS = 0.3  # a path that ends in all the texts of an element, and not only its own
_NORMALIZED = 1.0  # or stands in `normalize-space()`

# What is added to that
_GENERATED = 9.0  # a generated name changes with the site's next build
_POSITION = 4.0
_OTHER_KIND = 4.0  # XPath in place of CSS
_LOOSE = 1.5  # it ends in any `div` or `span`
_STEP = 1.0  # for each step that the old query did without
_CHARACTERS_PER_POINT = 200  # so length only settles ties

# Bounds on the search, as each proposal is run on every page
_MOST_VARIANTS = 300  # of the old query
_MOST_NEW_NAMES = 4  # for one old name
_MOST_HOLDERS = 3  # elements with the old name
_MOST_TWINS = 2  # of each of those
_MOST_WORDS = 3  # in a twin's attribute
_MOST_EXTRAS = 3  # unwanted results that a query is narrowed against
_EXTRA_LEVELS = 2  # above such a result, whose tags may tell it from the wanted ones
_MOST_PATHS = 1500
_RECORD_TEXTS = 2  # the longest of a record, by which it is looked for
_MOST_PLACES = 4  # of one text
_RECORD_LEVELS = 9  # above a text, at which its record may start

_CLASS_NAME = re.compile(r"[A-Za-z_][\w-]*", re.ASCII)
_NAMES = re.compile(r"[A-Za-z_][\w -]*", re.ASCII)
_ATTRIBUTES_BY_MARK = {".": ["class"], "#": ["id"], "": ["class", "id"]}
_LITERAL = r"""(?:'([^']*)'|"([^"]*)")"""
_NAME_IN = {
    "css": re.compile(rf"\[(?:class|id)\W?=\s*{_LITERAL}|\[[^\]]*\]|([.#][\w-]+)"),
    "xpath": re.compile(rf"(?:@(?:class|id)\)?(?:, *' '\))?\s*[,=]\s*(?!' '\))|has-class\(){_LITERAL}()"),
}
_TAIL = {"css": re.compile(r"\s*::(?:text|attr\(.*\))$|$"), "xpath": re.compile(r"//?(?:text\(\)|@[\w:-]+)$|$")}
_ANY_BOX = {"css": re.compile(r"[^>] (?:div|span)(?: ?::.*)?$"), "xpath": re.compile(r"//(?:div|span)(?:/+text\(\))?$")}
_STEPS = {"css": re.compile(r"[^,] (?:> )?[^:]"), "xpath": re.compile(r"[^/.]/+(?![/@]|text\(|following-)|\.\.")}
_FUNCTION = re.compile(r"(\s*(?:string|normalize-space)\().*\)\s*", re.DOTALL)


class WrittenQuery(NamedTuple):
    kind: str  # 'css' or 'xpath'
    text: str

    @classmethod
    def of(cls, read: Read) -> WrittenQuery:
        return cls("css", read.css) if read.css else cls("xpath", read.xpath)

    @property
    def xpath(self) -> str:
        return css2xpath(self.text) if self.kind == "css" else self.text

    def results(self, read: Read, scope: Element) -> list[Source]:
        """Nothing if it is not valid."""
        with suppress(SelectorError):
            xpath = self.xpath
            return evaluate(read if xpath == read.xpath else replace(read, xpath=with_descendant_axis(xpath)), scope)
        return []

    def joined(self, other: WrittenQuery) -> WrittenQuery:
        """One that gives the results of both."""
        if self.kind == other.kind == "css":
            return WrittenQuery("css", f"{self.text}, {other.text}")
        return WrittenQuery("xpath", f"{with_parsel_classes(self.xpath)} | {with_parsel_classes(other.xpath)}")


Proposal = tuple[float, WrittenQuery]  # with its cost


def proposals(read: Read, old: WrittenQuery, demand: Demand) -> Iterator[Proposal]:
    placed = sorted(set(_from_places(read, old, demand)))[:_MOST_PATHS]
    for cost, query in (*_renamed(old, demand.page), *_narrowed(read, old, demand), *placed):
        yield _with_drawbacks(cost, query, old), query


def _with_drawbacks(cost: float, new: WrittenQuery, old: WrittenQuery) -> float:
    names = [name for match in _NAME_IN[new.kind].finditer(new.text) for name in _name(match).split()]
    if any(is_generated(name.lstrip(".#")) and name not in old.text for name in names):
        cost += _GENERATED
    cost += _POSITION * (_goes_by_position(new) and not _goes_by_position(old)) + _OTHER_KIND * (new.kind != old.kind)
    cost += _STEP * max(_steps(new) - _steps(old), 0)
    if _ANY_BOX[new.kind].search(new.text):
        cost += _LOOSE
    return cost + len(new.text) / _CHARACTERS_PER_POINT


def _name(match: re.Match[str]) -> str:
    """The class or id in a match of `_NAME_IN`, or '' if it is a test of something else."""
    return next(filter(None, match.groups()), "")


def _steps(query: WrittenQuery) -> int:
    return len(_STEPS[query.kind].findall(re.sub(r"\[[^\]]*\]", "", query.text)))


def _goes_by_position(query: WrittenQuery) -> bool:
    """Taking the element next to a caption does not count."""
    return bool(re.search(r":(?:nth|first|last)-|/[\w*]+\[(?:\d|last\()", query.text))


# The old query with other names


def _renamed(old: WrittenQuery, page: ChangedPage) -> Iterator[Proposal]:
    """The old query with the names that its elements have now. All else that it says stays."""
    for pieces in islice(product(*_choices_by_piece(old, page)), _MOST_VARIANTS):
        cost, text = sum(cost for cost, _ in pieces), "".join(text for _, text in pieces)
        yield cost, WrittenQuery(old.kind, text)
        if old.kind == "css" and ">" in text:  # a wrapper may have been added
            yield cost + _EDIT, WrittenQuery("css", re.sub(r"\s*>\s*", " ", text))


def _choices_by_piece(old: WrittenQuery, page: ChangedPage) -> Iterator[list[tuple[float, str]]]:
    """Cuts a query at its names, and gives what may stand for each piece, with the cost."""
    end = 0
    for match in _NAME_IN[old.kind].finditer(old.text):
        name = _name(match).strip()
        if not name:
            continue
        is_quoted = name[0] not in ".#"
        start = old.text.index(name, match.end() - len(_name(match)) - is_quoted)
        choices = [(_EDIT, new) for new in _new_names(name, page)]
        if not is_quoted:
            has_tag = start > 0 and old.text[start - 1] not in " >+~,("
            choices.append((_DROPPED_NAME, "") if has_tag else (_GENERATED + _DROPPED_NAME, "*"))
        choices.insert(-1, (0, name))
        yield [(0, old.text[end:start])]
        yield choices
        end = start + len(name)
    yield [(0, old.text[end:])]


def _new_names(name: str, page: ChangedPage) -> list[str]:
    """For '.price', '#price' or a quoted 'price': what the real page's elements are called that had this name."""
    mark, bare = (name[0], name[1:]) if name[0] in ".#" else ("", name)
    found: list[str] = []
    for attribute in _ATTRIBUTES_BY_MARK[mark]:
        for old_value, new_value in _values_of_twins(page, attribute, bare, is_whole_word=bool(mark)):
            if not mark:
                found.append(new_value)
            found += _likeliest_words(new_value, old_value, bare)
    return [mark + new for new in dict.fromkeys(found) if _NAMES.fullmatch(new) and new != bare][:_MOST_NEW_NAMES]


def _values_of_twins(page: ChangedPage, attribute: str, name: str, is_whole_word: bool) -> Iterator[tuple[str, str]]:
    """The attribute of the restored page's elements that have a name in it, each with that of a real twin."""
    holders = page.restored.xpath(f"//*[contains(@{attribute}, $name)]", name=name)
    if is_whole_word:
        holders = [holder for holder in holders if name in holder.get(attribute).split()]
    surest_first = sorted(filter(page.twins_of, holders), key=lambda holder: len(page.twins_of(holder)))
    for holder in surest_first[:_MOST_HOLDERS]:
        for twin in page.twins_of(holder)[:_MOST_TWINS]:
            yield holder.get(attribute), twin.get(attribute, "")


def _likeliest_words(new_value: str, old_value: str, name: str) -> list[str]:
    """The word at the old name's position comes first.

    >>> _likeliest_words("tile cost", "card price", "price")
    ['cost', 'tile']
    """
    old_words, new_words = old_value.split(), new_value.split()
    position = old_words.index(name) if name in old_words else None
    return sorted(new_words, key=lambda word: new_words.index(word) != position)[:_MOST_WORDS]


# The old query with a test added


def _narrowed(read: Read, old: WrittenQuery, demand: Demand) -> Iterator[Proposal]:
    """The old query without the results that it has gained, such as a new column or a struck-out price."""
    extras = _holders_of_extras(read, old, demand)
    if not extras:
        return
    for test in _tests_against(extras, old.kind):
        yield _NARROWED, _with_test(old, test)
    plain = WrittenQuery("xpath", with_parsel_classes(read.xpath.replace("@class and ", "")))
    for holder in (extras[0], *islice(extras[0].iterancestors(), _EXTRA_LEVELS)):
        if holder.tag.isalnum():
            yield _NARROWED, _with_test(plain, f"[not(ancestor-or-self::{holder.tag})]")


def _holders_of_extras(read: Read, old: WrittenQuery, demand: Demand) -> list[Element]:
    """The elements of the first texts that a query gives, and should not."""
    wanted = {result.text.strip() for result in demand.wanted}
    texts = (result for result in old.results(read, demand.scope) if isinstance(result, str))
    return [element_of(text) for text in texts if has_parent(text) and text.strip() not in wanted][:_MOST_EXTRAS]


def has_parent(result: Source) -> bool:
    """What an XPath function gives stands nowhere in the page."""
    return hasattr(result, "getparent") and result.getparent() is not None


def _tests_against(extras: Sequence[Element], kind: str) -> Iterator[str]:
    """Tests that these elements fail: one for each class of the first, and one for the positions of all."""
    for name in filter(_CLASS_NAME.fullmatch, extras[0].get("class", "").split()):
        yield f":not(.{name})" if kind == "css" else f"[not(has-class('{name}'))]"
    counts = sorted({len(list(extra.itersiblings(etree.Element, preceding=True))) for extra in extras})
    if kind == "css":
        yield "".join(f":not(:nth-child({count + 1}))" for count in counts)
    else:
        yield "".join(f"[count(preceding-sibling::*) != {count}]" for count in counts)


def _with_test(query: WrittenQuery, test: str) -> WrittenQuery:
    """The query with a test of its last element.

    >>> _with_test(WrittenQuery("css", "p::text"), ":not(.old)").text
    'p:not(.old)::text'
    """
    tail = _TAIL[query.kind].search(query.text)
    assert tail
    return WrittenQuery(query.kind, query.text[: tail.start()] + test + tail[0])


# New paths


def _from_places(read: Read, old: WrittenQuery, demand: Demand) -> Iterator[Proposal]:
    """Queries for where the real page has the first of the wanted texts."""
    first = next((result for result in demand.wanted if any(result.texts())), None)
    if first is None:
        return
    function = _FUNCTION.fullmatch(old.text)
    for path in _paths_to(first, read, demand):
        xpath = with_parsel_classes(path.xpath)
        if function:
            xpath = f"{function[1]}{xpath.removesuffix('//text()')})"
        yield path.cost, WrittenQuery("xpath", xpath)
        if old.kind == "css" and path.css:
            yield path.cost, WrittenQuery("css", path.css)


def _paths_to(result: WantedResult, read: Read, demand: Demand) -> Iterator[Path]:
    tree = demand.page.tree
    head = tree.index.get(demand.scope, 0)
    many = len(demand.wanted) > 1 or not (read.takes_first or result.inner)
    for ref in _places_of(result, demand.page, head):
        if not (result.inner or read.follows_links):
            yield from _paths_to_text(demand.page, ref, head, many, result.is_element)
            continue
        for holder in tree.ancestors(ref.node, _RECORD_LEVELS):
            if holder > head:
                yield from paths_to_node(tree, holder, head, many=many)


def _places_of(result: WantedResult, page: ChangedPage, head: int) -> list[TextRef]:
    """Where a page has a result's text, or the texts that are read inside it. `head` is the scope's node."""
    texts = [result.text, result.shown]
    if result.inner:
        texts = sorted(result.texts(), key=len, reverse=True)[:_RECORD_TEXTS]
    return list(dict.fromkeys(ref for text in texts if text.strip() for ref in _places_of_text(text, page, head)))


def _places_of_text(text: str, page: ChangedPage, head: int) -> Sequence[TextRef]:
    """Outside the site's frame and near the scope, if it can be."""
    tree, search = page.tree, page.search
    matches = search.exact(text, Record(head, [(0, head)])) or search.exact(text, WHOLE_PAGE)
    with suppress(ValueError):
        matches = matches or search.address(urljoin(tree.base, text.strip()), WHOLE_PAGE)
    refs = (match.ref for match in matches)
    return sorted(refs, key=lambda ref: (tree.boilerplate[ref.node], head and abs(ref.node - head)))[:_MOST_PLACES]


def _paths_to_text(page: ChangedPage, ref: TextRef, head: int, many: bool, is_element: bool) -> Iterator[Path]:
    """With `is_element`, the read takes the element that holds the text."""
    for path, _ in paths_to_ref(page.tree, ref, head, "", many, page.values, [ref.text]):
        cost, xpath, css = path
        if is_element or ref.is_attribute or "text()" in xpath.rpartition("/")[2]:
            yield path
            continue
        yield Path(cost, f"{xpath}/text()", css and f"{css}::text")
        yield Path(cost + _INNER_TEXTS, f"{xpath}//text()", css and f"{css} ::text")
        if not many:
            yield Path(cost + _NORMALIZED, f"normalize-space({xpath})", None)
