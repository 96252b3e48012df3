"""Finds on a page of the new layout what each query used to give, by the rules of a translation."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice, takewhile

from lxml import etree

from ..page.context import LONGEST_CAPTION, caption_of
from ..page.surroundings import HIDDEN, traits_of
from ..page.text import as_label, collapse, shape
from ..page.tree import NOT_TEXT, Element, Source, element_of, text_nodes, whole_text
from ..reads.evaluator import is_node
from ..wrapper.rules import compiled
from .composing import composed
from .model import Composition, Place, Query, ReadRule, Translation
from .pages import ComparedPage, bare
from .reading import Result, given, outermost
from .rewriting import rewritten
from .sales import is_former

NEXT_LINK = "(//a[@href=$next])[1]"  # the link whose address is the page's own, one further
_NO_LINK = "\n"  # matches none


def locate(translation: Translation, page: ComparedPage) -> Result:
    """What each query is to give on a page. Records that are runs of siblings each get an element around them."""
    return _scope(translation, translation.rules, (page.root,), page)


def _scope(
    translation: Translation, rules: Sequence[ReadRule], scopes: tuple[Element, ...], page: ComparedPage
) -> Result:
    scope = Result(scopes[0])
    for rule in rules:
        scope.inner.setdefault(rule.read, []).extend(_results(translation, rule, scopes, page))
    for key, results in scope.inner.items():
        if all(result.source is None for result in results):  # a row of which no cell is left
            scope.inner[key] = []
    return scope


def _results(translation: Translation, rule: ReadRule, scopes: tuple[Element, ...], page: ComparedPage) -> list[Result]:
    query = translation.by_key[rule.read]
    if query.kind == "scope":
        elements = boxes(rule.places, query, rule.position, scopes, page)
        results = [_scope(translation, rule.inner, (element, *scopes), page) for element in elements]
    else:
        results = values_of(rule, query, scopes, page)
    if rule.position is None:
        return results
    # A cell that is gone still has its place.
    return results[:1] or [Result(None, rule.constant or "", {inner.read: [] for inner in rule.inner})]


def boxes(
    places: Sequence[Place], query: Query, position: int | None, scopes: Sequence[Element], page: ComparedPage
) -> list[Element]:
    """The elements that stand for a scope's results."""
    for place in places:
        if elements := selected(place, query, position, scopes, page):
            found = list(map(_box, runs(elements))) if place.is_run else elements
            return found[:1] if query.takes_one else found
    return []


def runs(heads: Sequence[Element]) -> list[list[Element]]:
    """Each head with the siblings up to the next one. The last takes only such as the others have."""
    starts = set(heads)
    found = [[head, *takewhile(lambda sibling: sibling not in starts, head.itersiblings("*"))] for head in heads]
    if len(found) > 1:
        tags = {sibling.tag for run in found[:-1] for sibling in run[1:]}
        found[-1][1:] = takewhile(lambda sibling: sibling.tag in tags, found[-1][1:])
    return found


def _box(run: Sequence[Element]) -> Element:
    box = run[0].makeelement("tbody" if run[0].tag == "tr" else "div", {})
    run[0].addprevious(box)
    box.extend(run)
    return box


def selected(
    place: Place,
    query: Query,
    position: int | None,
    scopes: Sequence[Element],
    page: ComparedPage,
    most: int | None = None,
) -> list[Source]:
    """The nodes at a place. `scopes` are the elements that stand for the query's scopes, the innermost first.

    A new place is looked at only as far as its `most` first nodes.
    """
    if not place.xpath:
        sources = given(query, scopes[0])
        return sources if position is None else sources[position : position + 1]
    variables = {"next": page.next_link or _NO_LINK} if place.leads_on else {}
    sources = []
    with suppress(etree.XPathError):
        sources = list(filter(is_node, compiled(place.xpath)(scopes[place.up], **variables)[:most]))
    sources = list(filter(etree.iselement, sources)) if query.kind == "scope" else outermost(sources)
    if place.caption:
        sources = [source for source in sources if words_beside(source) in ("", place.caption)]
    return sources


def words_beside(source: Source) -> str:
    """A value's caption or column header; or else the words of the one element that it shares its parent with."""
    element = element_of(source)
    if caption := caption_of(element):
        return caption
    before, after = (islice(element.itersiblings(etree.Element, preceding=back), 2) for back in (True, False))
    siblings = [*before, *after]
    words = collapse(whole_text(siblings[0])) if len(siblings) == 1 else ""
    return as_label(words) if len(words) <= LONGEST_CAPTION and not any(map(str.isdigit, words)) else ""


def values_of(rule: ReadRule, query: Query, scopes: Sequence[Element], page: ComparedPage) -> list[Result]:
    """What the first of a rule's places gives that gives anything."""
    for place in rule.places:
        sources = selected(place, query, rule.position, scopes, page)
        if place.composition:
            results = _put_together(place.composition, sources, scopes)
        elif place.xpath:
            results = _at_new_place(rule, place, query, sources, page)
        else:
            results = values_at(place, query, sources, page)
        if results:
            return results
    return []


def _at_new_place(
    rule: ReadRule, place: Place, query: Query, sources: Sequence[Source], page: ComparedPage
) -> list[Result]:
    """Without former values and stand-ins."""
    if not rule.may_be_struck:
        sources = [source for source in sources if not is_former(source)]
    if _starts_with_a_hidden_rival(query, sources):
        return []
    return [result for result in values_at(place, query, sources, page) if not _is_stand_in(rule, result.text)]


def _put_together(composition: Composition, sources: Sequence[Source], scopes: Sequence[Element]) -> list[Result]:
    """One text, which stands where its first piece does. A line is taken only if it has no rival."""
    if not sources or (len(sources) > 1 and not composition.places):
        return []
    text = composed(composition, sources[0], scopes)
    return [Result(sources[0], text, is_rewritten=True)] if text else []


def _starts_with_a_hidden_rival(query: Query, sources: Sequence[Source]) -> bool:
    """Whether a place for one value gives first a hidden one, and then a shown one like it. Either may be the value."""
    if not query.takes_one or len(sources) < 2:
        return False
    shown = next((source for source in sources if HIDDEN not in traits_of(source)), sources[0])
    first, other = (collapse(whole_text(source)) for source in (sources[0], shown))
    return first != other and shape(first) == shape(other)


def _is_stand_in(rule: ReadRule, text: str) -> bool:
    """Whether a new place holds something that the old one never did, as 'Sold out' does where a price would be."""
    if rule.only_text:
        return bare(text) != rule.only_text
    return rule.needs_digit and not any(map(str.isdigit, text))


def values_at(place: Place, query: Query, sources: Sequence[Source], page: ComparedPage) -> list[Result]:
    """The texts of some nodes, as the old page would have had them."""
    results = []
    for source in sources[: 1 if query.takes_one else None]:
        is_element = etree.iselement(source)
        chrome = chrome_in(source, place.chrome) if is_element else {}
        shown = text_without(source, chrome) if chrome else str(whole_text(source))
        text = rewritten(place.rewriting, shown, page.base)
        if text is not None:
            is_rewritten = text != shown or (is_element and place.is_flat and len(text_nodes(source)) > 1)
            results.append(Result(source, text, {}, is_rewritten, chrome, place.rewriting.cut))
    return results


def chrome_in(element: Element, chrome: dict[str, str]) -> dict[Element, str]:
    return {part: text for xpath, text in chrome.items() for part in compiled(xpath)(element)}


def text_without(element: Element, chrome: dict[Element, str]) -> str:
    """An element's text, with other texts in the place of some of its parts."""
    pieces = []
    walk = etree.iterwalk(element, events=("start", "end", "comment"))
    for event, node in walk:
        if event == "start" and (node in chrome or node.tag in NOT_TEXT):
            pieces.append(chrome.get(node, ""))
            walk.skip_subtree()
        elif event == "start":
            pieces.append(node.text or "")
        elif node is not element:
            pieces.append(node.tail or "")
    return "".join(pieces)
