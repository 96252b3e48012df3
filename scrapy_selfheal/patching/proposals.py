"""Queries that may take the place of a broken one, each with a cost: how likely it is to break, or to surprise."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from heapq import heappop, heappush
from itertools import combinations, islice, product
from urllib.parse import urljoin

from lxml import etree

from ..page.records import WHOLE_PAGE, Record
from ..page.tree import Element, PageTree, Source, TextRef, element_of
from ..page.xpath import quoted
from ..reads.model import Read
from ..wrapper.paths import NAME, Path, paths_to_node, paths_to_ref, steps_for
from ..wrapper.rules import with_parsel_classes
from .drawbacks import cost_of_drawbacks
from .wanted import ChangedPage, Demand, WantedResult
from .written import WrittenQuery

# What a proposal starts with, unless it is a path with a cost of its own
_EDIT = 1.0  # the old query with one name changed
_DROPPED_NAME = 2.5  # or left out
_LOOSENED = 0.5  # or with all of its test of an address, which may now start otherwise
_NARROWED = 2.0  # or with a test added
_REPLACED_STEP = 0.5  # or for each of its steps that goes
_NO_NEW_STEP = 1.2  # and if none takes their place
_NEW_STEP_SHARE = 0.6  # of a step's own cost, as the steps that stay already say where it is
_LANDMARK = 2.0  # a link that is known by its neighbour or its icon
_INNER_TEXTS = 0.3  # a path that ends in all the texts of an element, and not only its own
_NORMALIZED = 1.0  # or stands in `normalize-space()`
_IN_FRAME = 6.0  # it reads a menu or a breadcrumb, which only repeats the content
_LEVEL = 0.1  # for each element between a record and its text, so that the smallest box wins

# Bounds on the search, as each proposal is run on a page
_MOST_VARIANTS = 300  # of the old query
_MOST_NEW_NAMES = 4  # for one old name
_MOST_HOLDERS = 3  # elements with the old name
_MOST_TWINS = 2  # of each of those
_MOST_WORDS = 3  # in a twin's attribute
_MOST_EXTRAS = 3  # unwanted results that a query is narrowed against
_EXTRA_LEVELS = 2  # above such a result, whose tags may tell it from the wanted ones
_MOST_PATHS = 1500
_MOST_OLD_STEPS = 6  # of a query whose steps are replaced
_BEST_STEPS = 3  # of one element, that may take their place
_MOST_MEANINGFUL_CLASSES = 5
_RECORD_TEXTS = 2  # the longest of a record, by which it is looked for
_MOST_PLACES = 4  # of one text
_RECORD_LEVELS = 9  # above a text, at which its record may start
_ALL_LEVELS = 30

_NAMES = re.compile(r"[A-Za-z_][\w -]*", re.ASCII)
_ATTRIBUTES_BY_MARK = {".": ["class"], "#": ["id"], "": ["class", "id"]}
_FUNCTION = re.compile(r"(\s*(?:string|normalize-space)\().*\)\s*", re.DOTALL)
_NEEDLESS_TEST = re.compile(r"\[@?([\w-]+)\](?=(?:::attr\(\1\)|/@\1)$)")  # for the attribute that is taken anyway
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")  # a query may start at one that does not hold its results
_TAG_BEFORE_TEST = re.compile(r"^([\s>+~./]*(?:[\w-]+::)?)[a-z]\w*(?=[.#\[]|:[^:])")
_LOOSE_FOLDER = re.compile(r"""(href\*="|@href, ')([\w-]+)(?=["'])""")
_START_OF_ADDRESS = re.compile(r"(?<=\[href)\^(?==)|starts-with(?=\(@href)")

Proposal = tuple[float, WrittenQuery]  # with its cost


def proposals(read: Read, old: WrittenQuery, demand: Demand) -> Iterator[Proposal]:
    """Queries that may meet a demand in place of the old one, the cheapest first."""
    tree = demand.page.tree
    found = {*_renamed(old, demand.page), *_loosened(old), *_narrowed(read, old, demand)}
    living_names: set[str] = set()
    for place, result in _places_of_first_result(demand):
        in_frame = _IN_FRAME * _is_in_frame(tree, place.node)
        leading = (*_new_paths(place, result, read, old, demand), *_with_new_parts(place, old, demand))
        found.update((cost + in_frame, query) for cost, query in leading)
        for node in tree.ancestors(place.node, _ALL_LEVELS):
            living_names.update(tree.classes[node].split(), [tree.attribute(node, "id")])
    # Drawbacks only add to a cost, so those of a dear query need not be worked out until its turn comes.
    weighed: list[Proposal] = []
    for cost, query in sorted(found)[:_MOST_PATHS]:
        while weighed and weighed[0][0] <= cost:
            yield heappop(weighed)
        for form in _as_people_write(query, read, old):
            heappush(weighed, (cost + cost_of_drawbacks(form, old, living_names), form))
    yield from sorted(weighed)


def _places_of_first_result(demand: Demand) -> Iterator[tuple[TextRef, WantedResult]]:
    for result in islice((result for result in demand.wanted if any(result.texts())), 1):
        yield from ((place, result) for place in _places_of(result, demand.page, demand.head))


def _is_in_frame(tree: PageTree, node: int) -> bool:
    is_in_trail = any("breadcrumb" in tree.classes[holder] for holder in tree.ancestors(node, _RECORD_LEVELS))
    return is_in_trail or tree.boilerplate[node]


def _as_people_write(query: WrittenQuery, read: Read, old: WrittenQuery) -> Iterator[WrittenQuery]:
    """With the read's variables, and with the slashes of a folder, as 'tag' is also in 'cottage'."""
    text = query.text.removeprefix("./") if old.text.startswith("@") else query.text
    text = _NEEDLESS_TEST.sub("", text)
    for name, value in read.variables.items() if query.kind == "xpath" else ():
        text = text.replace(quoted(str(value)), f"${name}")
    has_new_folder = _LOOSE_FOLDER.search(text) and not _LOOSE_FOLDER.search(old.text)
    if not has_new_folder:
        yield WrittenQuery(query.kind, text)
        return
    yield WrittenQuery(query.kind, _LOOSE_FOLDER.sub(r"\1/\2/", text))
    yield WrittenQuery(
        query.kind,
        _LOOSE_FOLDER.sub(r"\1\2/", text).replace("href*=", "href^=").replace("contains(@href", "starts-with(@href"),
    )


# The old query with other names


def _renamed(old: WrittenQuery, page: ChangedPage) -> Iterator[Proposal]:
    """The old query with the names that its elements have now. All else that it says stays."""
    for pieces in islice(product(*_choices_by_piece(old, page)), _MOST_VARIANTS):
        cost, text = sum(cost for cost, _ in pieces), "".join(text for _, text in pieces)
        yield cost, WrittenQuery(old.kind, text)
        if old.kind == "css" and ">" in text:  # a wrapper may have been added
            yield cost + _EDIT, WrittenQuery("css", re.sub(r"\s*>\s*", " ", text))


def _loosened(old: WrittenQuery) -> Iterator[Proposal]:
    """For links that have gained a host or a folder. A shorter part of the address would let other links in."""
    text = _START_OF_ADDRESS.sub("*" if old.kind == "css" else "contains", old.text)
    if text != old.text:
        yield _LOOSENED, WrittenQuery(old.kind, text)


def _choices_by_piece(old: WrittenQuery, page: ChangedPage) -> Iterator[list[tuple[float, str]]]:
    """Cuts a query at its names, and gives what may stand for each piece, with the cost."""
    end = 0
    for name, start in old.names():
        choices = [*((_EDIT, new) for new in _new_names(name, page)), (0, name)]
        is_all_of_its_step = start == 0 or old.text[start - 1] in " >+~,("
        if name[0] in ".#" and not is_all_of_its_step:
            choices.append((_DROPPED_NAME, ""))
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
        yield _NARROWED, old.with_test(test)
    plain = WrittenQuery("xpath", with_parsel_classes(read.xpath.replace("@class and ", "")))
    for holder in (extras[0], *islice(extras[0].iterancestors(), _EXTRA_LEVELS)):
        if holder.tag.isalnum():
            yield _NARROWED, plain.with_test(f"[not(ancestor-or-self::{holder.tag})]")


def without_states(query: WrittenQuery, extra: Source) -> Iterator[Proposal]:
    """A query that passes over one result by a class of its element or its parent, such as `disabled`."""
    if not has_parent(extra):
        return
    element, steps = element_of(extra), query.steps
    classes = " ".join(holder.get("class", "") for holder in (element, *islice(element.iterancestors(), 1)))
    for name, stop in product(filter(NAME.fullmatch, classes.split()), range(1, len(steps) + 1)):
        text = "".join([*steps[:stop], _lacking_class(name, query.kind), *steps[stop:], query.ending])
        yield _EDIT, WrittenQuery(query.kind, text)


def _lacking_class(name: str, kind: str) -> str:
    return f":not(.{name})" if kind == "css" else f"[not(has-class('{name}'))]"


def _holders_of_extras(read: Read, old: WrittenQuery, demand: Demand) -> list[Element]:
    """The elements of the first texts that a query gives, and should not."""
    wanted = {result.text.strip() for result in demand.wanted}
    texts = (result for result in old.results(read, demand.scope) if isinstance(result, str))
    return [element_of(text) for text in texts if has_parent(text) and text.strip() not in wanted][:_MOST_EXTRAS]


def has_parent(result: Source) -> bool:
    """Whether a result stands in the page. What an XPath function gives does not."""
    return hasattr(result, "getparent") and result.getparent() is not None


def _tests_against(extras: Sequence[Element], kind: str) -> Iterator[str]:
    """Tests that these elements fail: one for each class of the first, and one for the positions of all."""
    for name in filter(NAME.fullmatch, extras[0].get("class", "").split()):
        yield _lacking_class(name, kind)
    counts = sorted({len(list(extra.itersiblings(etree.Element, preceding=True))) for extra in extras})
    if kind == "css":
        yield "".join(f":not(:nth-child({count + 1}))" for count in counts)
    else:
        yield "".join(f"[count(preceding-sibling::*) != {count}]" for count in counts)


# Queries for a place at which the real page has what is wanted


def _new_paths(
    place: TextRef, result: WantedResult, read: Read, old: WrittenQuery, demand: Demand
) -> Iterator[Proposal]:
    function = _FUNCTION.fullmatch(old.text)
    for path in _paths_to(place, result, read, demand):
        xpath = with_parsel_classes(path.xpath)
        if function:
            xpath = f"{function[1]}{xpath.removesuffix('//text()')})"
        yield path.cost, WrittenQuery("xpath", xpath)
        if old.kind == "css" and path.css:
            yield path.cost, WrittenQuery("css", path.css)


def _with_new_parts(place: TextRef, old: WrittenQuery, demand: Demand) -> Iterator[Proposal]:
    """The old query with steps or tags of the elements around a place."""
    if _FUNCTION.fullmatch(old.text):
        return
    tree = demand.page.tree
    holders = [node for node in tree.ancestors(place.node, _ALL_LEVELS) if node > demand.head]
    steps = [step for node in holders for step in _steps_among_others(tree, node)]
    for query in old.alternatives:
        yield from _with_other_steps(query, steps, _endings(query, place))
        yield from _with_another_tag(query, {*_HEADINGS, *(tree.tags[node] for node in holders)})


def _steps_among_others(tree: PageTree, node: int) -> list[Path]:
    """For a query whose other steps stay. An element with many classes has them for its looks, so its tag is better."""
    steps = steps_for(tree, node, "")
    if len(tree.classes[node].split()) > _MOST_MEANINGFUL_CLASSES:
        return [*steps[:_BEST_STEPS], *(step._replace(cost=_EDIT) for step in steps if step.css == tree.tags[node])]
    return steps[:_BEST_STEPS]


def _endings(old: WrittenQuery, place: TextRef) -> set[str]:
    """The old one, and that which takes a text or an attribute in the way that the place needs."""
    if not old.ending:
        return {""}
    attribute = place.accessor[1:]
    if place.is_attribute and NAME.fullmatch(attribute):
        return {f"::attr({attribute})" if old.kind == "css" else f"/@{attribute}"}
    return {old.ending, "::text" if old.kind == "css" else "/text()"}


def _with_other_steps(old: WrittenQuery, new_steps: Sequence[Path], endings: set[str]) -> Iterator[Proposal]:
    """The old query with one new step, or none, in the place of some of its steps. The others stay as they are."""
    steps = old.steps
    if len(steps) > _MOST_OLD_STEPS:
        return
    fillings = [(_NO_NEW_STEP, ""), *((_NEW_STEP_SHARE * step.cost, _step_in(old, step)) for step in new_steps)]
    for (start, stop), (cost, filling) in product(combinations(range(len(steps) + 1), 2), fillings):
        if stop - start == len(steps):
            continue
        path = _started_like(old, "".join([*steps[:start], filling, *steps[stop:]]))
        for ending in endings:
            yield cost + _REPLACED_STEP * (stop - start), WrittenQuery(old.kind, path + ending)


def _with_another_tag(old: WrittenQuery, tags: set[str]) -> Iterator[Proposal]:
    """The old query with another tag in one step, whose tests stay."""
    steps = old.steps
    for (number, step), tag in product(enumerate(steps), filter(NAME.fullmatch, tags)):
        if (new := _TAG_BEFORE_TEST.sub(rf"\g<1>{tag}", step)) != step:
            yield _EDIT, WrittenQuery(old.kind, "".join([*steps[:number], new, *steps[number + 1 :], old.ending]))


def _step_in(query: WrittenQuery, step: Path) -> str:
    return f" {step.css}" if query.kind == "css" else f"//{with_parsel_classes(step.xpath)}"


def _started_like(old: WrittenQuery, path: str) -> str:
    """A path whose first step is new, or was not the first, starts where the old one did."""
    if old.kind == "css":
        return path.lstrip(" >+~")
    if path.startswith(old.steps[0]):
        return path
    return ("//" if old.text.startswith("/") else ".//") + path.lstrip("/")


def _paths_to(place: TextRef, result: WantedResult, read: Read, demand: Demand) -> Iterator[Path]:
    is_scope = bool(result.inner) or read.follows_links
    many = len(demand.wanted) > 1 or not (read.takes_first or result.inner or _always_gave_one(read))
    if place.accessor == "@href" and len(demand.wanted) == 1:
        yield from _paths_to_pager_link(place.node, demand, is_scope)
    if is_scope:
        yield from _paths_to_holders(place.node, demand, many)
    else:
        yield from _paths_to_text(demand.page, place, demand.head, many, result.is_element)


def _always_gave_one(read: Read) -> bool:
    return read.usual.least_fill == 1 and read.usual.widths == {1}


def _paths_to_holders(node: int, demand: Demand, many: bool) -> Iterator[Path]:
    tree = demand.page.tree
    for level, holder in enumerate(tree.ancestors(node, _RECORD_LEVELS)):
        if holder > demand.head:
            for path in paths_to_node(tree, holder, demand.head, many=many):
                yield path._replace(cost=path.cost + _LEVEL * level)


def _paths_to_pager_link(link: int, demand: Demand, is_scope: bool) -> Iterator[Path]:
    """The links of a pager look alike. The next page's has its own words or icon, or follows the current page's."""
    tree, axis = demand.page.tree, ".//" if demand.head else "//"
    ending = Path(_LANDMARK, "", "") if is_scope else Path(_LANDMARK, "/@href", "::attr(href)")
    for path in (*_by_content(tree, link), *_by_neighbour(tree, link)):
        yield Path(_NEW_STEP_SHARE * path.cost, axis + path.xpath, path.css).plus(ending)


def _by_content(tree: PageTree, link: int) -> Iterator[Path]:
    for inner in islice(tree.children(link), 1):
        yield from (Path(mark.cost, f"a[{mark.xpath}]", f"a:has({mark.css})") for mark in steps_for(tree, inner, ""))
    words = tree.whole(link).text
    if words.isprintable() and any(map(str.isalpha, words)):
        yield Path(0, f"a[normalize-space()={quoted(words)}]", None)


def _by_neighbour(tree: PageTree, link: int) -> Iterator[Path]:
    for holder in tree.ancestors(link, 2):
        before = next(tree.elements[holder].itersiblings(etree.Element, preceding=True), None)
        if before not in tree.index or not NAME.fullmatch(tag := tree.tags[holder]):
            continue
        onward = Path(0, f"/following-sibling::{tag}[1]", f" + {tag}")
        onward = onward if holder == link else onward.then("/", Path(0, "a", "a"))
        shared = {mark.xpath for mark in _marks_of(tree, holder)}
        yield from (mark.plus(onward) for mark in _marks_of(tree, tree.index[before]) if mark.xpath not in shared)


def _marks_of(tree: PageTree, node: int) -> Iterator[Path]:
    """Steps that name an element by itself, or by what it holds."""
    yield from steps_for(tree, node, "")
    tag = tree.tags[node]
    for inner in islice(tree.children(node), 1):
        for step in steps_for(tree, inner, ""):
            yield Path(step.cost + _EDIT, f"{tag}[{step.xpath}]", f"{tag}:has({step.css})")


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
