"""Proposes selectors for a place in a page. The cost of each says how likely it is to break, or to mislead.

Costs only rank the proposals: an id is about 1, a class 1.5, a bare tag 4, and a generated name 6.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Container, Iterable, Iterator
from itertools import pairwise, product
from typing import NamedTuple

from ..page.context import looks_like_label
from ..page.controls import STATES
from ..page.text import words
from ..page.tree import NAMING_ATTRIBUTES, OWN, WHOLE, PageTree, TextRef
from ..page.urls import link_family
from ..page.xpath import has_class, quoted

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]*")
_PLAIN_VALUE = re.compile(r"[\w ./:?=-]{1,50}")
_GENERATED = re.compile(
    r"^(sc|css|jsx|svelte|ng)-|[a-zA-Z]\d+[a-zA-Z]|\d{3}|^_|^(?![A-Za-z][a-z]{2,}([A-Z][a-z]+)?$)[A-Za-z]{5,7}$"
)
_MODULE = re.compile(r"([A-Za-z]+[_-][A-Za-z_-]+?)_{1,3}[\w-]{5,6}")
_UTILITY = re.compile(
    r"\d|^.{1,3}$|^..?-..?$|^(col|[mp][xytblr]?|[whd]|text|font|bg|flex|grid|row|items|justify|align|float|border|btn|u|is|has"
    r"|active|odd|even|first|last|clearfix|container|block|inline|relative|rounded|shadow|gap|bold|small)(-|$)"
)
TELLING_TAGS = frozenset({"h1", "title", "time", "address", "article", "main", "cite", "blockquote", "h2", "h3"})
_FOLDER = re.compile(r"(?<=[^/]/)[A-Za-z_-]{2,20}(?=/)|(?<=^/)[A-Za-z_-]{2,20}(?=/)")
_DESCRIBING_ATTRIBUTES = ("role", "title", "aria-label", "summary", "headers")
_LEVELS = 6  # above an element, among which any step may be its anchor; higher up only a lasting one
_LASTING = 2  # the cost below which a step is
_BEST_STEPS = 3  # of an element's, that are tried on the way to another
_MOST_CLASSES = 8  # of one element
_FARTHEST_SIBLING = 8
_LONGEST_RECORD = 200  # elements, among which its loose text is sought
_FARTHEST_CAPTION, _MOST_STEPS_TO_CAPTION = 3, 8  # text nodes before a value, and steps through the tree
_LONGEST_CAPTION = 40  # characters
_MOST_LINK_TEXTS = 3  # text nodes of a link that is known by its words
_POSITION = 1.5  # the cost of a step by position
_EXACT = 0.05  # the cost of quoting a whole caption


class Path(NamedTuple):
    """A selector, or a step of one. `css` is None where CSS cannot say it.

    >>> PAGE.then("//", Path(1, "ul", "ul")).then("/", Path(4, "li", "li"))
    Path(cost=5, xpath='//ul/li', css='ul > li')
    """

    cost: float
    xpath: str
    css: str | None

    def then(self, axis: str, step: Path) -> Path:
        joint = {"/": " > ", "//": " "}[axis] if self.css else ""
        # CSS cannot start at a child of the record without also matching deeper down.
        sayable = self.css is not None and step.css is not None and bool(self.css or axis == "//")
        css = f"{self.css}{joint}{step.css}" if sayable else None
        return Path(self.cost + step.cost, self.xpath + axis + step.xpath, css)

    def plus(self, ending: Path) -> Path:
        """With a test or an ending that needs no axis before it."""
        css = None if self.css is None or ending.css is None else self.css + ending.css
        return Path(self.cost + ending.cost, self.xpath + ending.xpath, css)


PAGE = Path(0, "", "")
RECORD = Path(0, ".", "")


def is_generated(name: str) -> bool:
    """Whether a class name or an id looks as if a build tool made it, and may make another tomorrow."""
    return bool(_GENERATED.search(name))


def paths_to_ref(
    page: PageTree, ref: TextRef, head: int, name: str, many: bool, values: Container[int], shown: Collection[str]
) -> Iterator[tuple[Path, bool]]:
    """Selectors for a string, from its record's head (0 for the page), each with whether it reads own text.

    `values` are the text nodes that hold a value: they change from page to page, so no selector may quote them.
    """
    for path in _by_caption(page, ref, head, many, values, shown):
        yield path, ref.accessor == OWN
    if ref.is_text_node:
        yield from ((path, False) for path in _by_previous_element(page, ref, head, name))
        if _is_loose(page, ref, head):
            return
    for path in paths_to_node(page, ref.node, head, name, many):
        yield from _readings(page, ref, path)


def _readings(page: PageTree, ref: TextRef, path: Path) -> Iterator[tuple[Path, bool]]:
    """The ways to read a string from the element that a path selects, each with whether it reads own text."""
    for ending in _endings(page, ref):
        yield path.plus(ending), ref.accessor == OWN
    if ref.accessor == WHOLE and ref.node in page.own_texts:
        yield Path(path.cost + 2.5, path.xpath + "/text()", path.css and path.css + "::text"), False
    elif ref.is_text_node:
        yield Path(path.cost + 1.5, path.xpath, path.css), False


def _is_loose(page: PageTree, ref: TextRef, head: int) -> bool:
    """Whether a text stands between the elements of records."""
    return bool(head) and ref.node == page.parent[head]


def paths_to_node(page: PageTree, node: int, head: int, name: str = "", many: bool = False) -> Iterator[Path]:
    """Selectors for an element, from its record's head (0 for the page). `name` is that of its field.

    One control that is ticked or selected is always asked for as such, since the page has it in either state.
    """
    state = None if many else next((state for state in STATES if state in page.attrs[node]), None)
    for path in _paths_in_any_state(page, node, head, name, many):
        yield path.plus(Path(0, f"[@{state}]", f"[{state}]")) if state and node != head else path


def _paths_in_any_state(page: PageTree, node: int, head: int, name: str, many: bool) -> Iterator[Path]:
    if not head or page.holds(head, node):
        yield from _downward(page, RECORD if head else PAGE, head, node, name, many)
        return
    common = page.common_ancestor(head, node)
    if common == node:
        yield Path(1, "/".join([".."] * (page.depth[head] - page.depth[node])), None)
        return
    ours, theirs = _chain(page, common, head)[0], _chain(page, common, node)[0]
    for start in _sideways(page, "../" * (page.depth[head] - page.depth[ours]), ours, theirs, name):
        yield from _downward(page, start, theirs, node, name, many)
    for path in _downward(page, PAGE, 0, node, name, many):
        yield Path(path.cost + 1, path.xpath, None)


def _sideways(page: PageTree, up: str, ours: int, theirs: int, name: str) -> Iterator[Path]:
    """Ways from a record to the element `theirs`. `up` leads to its sibling `ours`."""
    axis, tag = f"{up}{'following' if theirs > ours else 'preceding'}-sibling::", _tag(page, theirs).xpath
    siblings = list(page.children(page.parent[ours]))
    apart = abs(siblings.index(theirs) - siblings.index(ours))
    if apart <= _FARTHEST_SIBLING:
        yield Path(0.2 * apart + len(up), f"{axis}*[{apart}]/self::{tag}", None)
    for step in steps_for(page, theirs, name)[:_BEST_STEPS]:
        yield Path(1.5 + step.cost / 2, f"{axis}{step.xpath}[1]", None)
    if inner := next(page.children(theirs), None):  # a heading row is known by what it holds
        yield Path(2.5, f"{axis}{tag}[{steps_for(page, inner, name)[0].xpath}][1]", None)


def _chain(page: PageTree, top: int, node: int) -> list[int]:
    """The way down from below `top` to a node."""
    return list(page.ancestors(node, page.depth[node] - page.depth[top]))[::-1]


def _downward(page: PageTree, start: Path, top: int, node: int, name: str, many: bool) -> Iterator[Path]:
    chain = _chain(page, top, node)
    if not chain:
        yield start if start.xpath else Path(0, "/*", None)
        return
    steps = steps_for(page, node, name)
    yield from (start.then("//", step) for step in steps)
    root = start if start.xpath else Path(0, "/*", "html")
    yield from _descents(page, root._replace(cost=root.cost + 1 + 0.3 * len(chain)), chain, steps, many)
    for level, holder in enumerate(chain[-2::-1], 1):
        for step in steps_for(page, holder, name)[: _BEST_STEPS if level <= _LEVELS else 1]:
            if level <= _LEVELS or step.cost < _LASTING:
                anchor = start.then("//", step._replace(cost=step.cost + 0.15 * min(level, 10)))
                yield from _descents(page, anchor, chain[-level:], steps, many)


def _descents(page: PageTree, start: Path, chain: list[int], steps: list[Path], many: bool) -> Iterator[Path]:
    """Ways down from an anchor: by any depth, by tags, and by tags with positions."""
    above = [_tag(page, node) for node in chain[:-1]]
    placed = [_placed(page, node) for node in chain[:-1]]
    middles = [above, placed, placed[:1] + above[1:]] if above != placed else [above]
    lasts = [step._replace(cost=step.cost * 0.3) for step in steps[:4]] + [_tag(page, chain[-1])._replace(cost=0.5)]
    if above:
        for origin, last in product((start, start.then("/", placed[0])), lasts):
            yield origin.then("//", last._replace(cost=last.cost + 0.35))
    lasts += _by_position(page, chain[-1], many)
    for middle in middles:
        path = start
        for step in middle:
            path = path.then("/", step._replace(cost=step.cost + 0.15))
        yield from (path.then("/", last) for last in lasts)


def _by_position(page: PageTree, node: int, many: bool) -> Iterator[Path]:
    """Steps to one element among the siblings with its tag, or with `many` to all but the first or the last."""
    tag = _tag(page, node)
    if many:
        yield tag.plus(Path(2 * _POSITION, "[position() < last()]", ":not(:last-of-type)"))
        yield tag.plus(Path(2 * _POSITION, "[position() > 1]", ":not(:first-of-type)"))
        return
    yield _placed(page, node, always=True)
    if page.nth[node] > 1:
        yield tag.plus(Path(_POSITION + 0.2, "[last()]", ":last-of-type"))


def _tag(page: PageTree, node: int) -> Path:
    tag = page.tags[node]
    return Path(0, tag, tag) if NAME.fullmatch(tag) else Path(0, "*", "*")


def _placed(page: PageTree, node: int, always: bool = False) -> Path:
    """A step by position; or just the tag, for an element that is the only one with it."""
    tag, following = _tag(page, node), page.next_sibling(node)
    for _ in range(_FARTHEST_SIBLING):
        if following is None or page.tags[following] == page.tags[node]:
            break
        following = page.next_sibling(following)
    if tag.xpath == "*" or (page.nth[node] == 1 and following is None and not always):
        return tag
    return Path(_POSITION, f"{tag.xpath}[{page.nth[node]}]", f"{tag.css}:nth-of-type({page.nth[node]})")


class _Test(NamedTuple):
    """Something that tells an element from others with its tag."""

    cost: float
    words: str  # it is cheaper if they are in the field's name
    xpath: str
    css: str


def steps_for(page: PageTree, node: int, name: str) -> list[Path]:
    """Ways to name one element, the most lasting first."""
    tag = _tag(page, node)
    steps = [tag._replace(cost=1.4 if page.tags[node] in TELLING_TAGS else 4)]
    for test in _tests(page, node):
        is_namesake = not set(words(test.words)).isdisjoint(words(name))
        steps.append(tag.plus(Path(test.cost - 0.5 * is_namesake + 0.01 * len(steps), f"[{test.xpath}]", test.css)))
    return sorted(steps)


def _tests(page: PageTree, node: int) -> Iterator[_Test]:
    classes = list(filter(NAME.fullmatch, page.classes[node].split()))[:_MOST_CLASSES]
    if page.tags[node] not in ("html", "body"):  # their attributes differ from page to page
        for key, value in page.attrs[node].items():
            yield from _attribute_tests(key, value)
        for token in classes:
            yield from _class_tests(token)
    for one, other in pairwise(classes[:4]):
        yield _Test(5, "", f"{has_class(one)}][{has_class(other)}", f".{one}.{other}")
    if href := page.attribute(node, "href"):
        yield from (test for test in _link_tests(href) if not _spells_its_text(test, page, node))
    if not classes and page.tags[node] not in TELLING_TAGS:
        yield _Test(5, "", "not(@class)", ":not([class])")


def _spells_its_text(test: _Test, page: PageTree, node: int) -> bool:
    """Such a test finds one value of a field and no other, as '/tools/' does for the category 'Tools'."""
    return words(test.words.lower()) == words(page.whole(node).text.lower())


def _attribute_tests(key: str, value: str) -> Iterator[_Test]:
    if not NAME.fullmatch(key) or not _PLAIN_VALUE.fullmatch(value):
        return
    if key in NAMING_ATTRIBUTES:
        yield from _naming_tests(key, value)
    elif key.startswith("data-") or key in _DESCRIBING_ATTRIBUTES:
        is_content = bool(re.search(r"\d| .* ", value))
        yield _Test(3.2 + 3 * is_content, value, f"@{key}='{value}'", f'[{key}="{value}"]')
        yield _Test(3.4, key, f"@{key}", f"[{key}]")


def _naming_tests(key: str, value: str) -> Iterator[_Test]:
    css = f"#{value}" if key == "id" and NAME.fullmatch(value) else f'[{key}="{value}"]'
    yield _Test(6 if is_generated(value) or re.search(r"\d", value) else 1, value, f"@{key}='{value}'", css)
    if stem := re.match(r"[A-Za-z_-]{3,}(?=\d)", value):
        yield _Test(2.5, value, f"starts-with(@{key}, '{stem[0]}')", f'[{key}^="{stem[0]}"]')


def _class_tests(token: str) -> Iterator[_Test]:
    # A CSS module's name ends in a hash, as 'Card_price__x3Fz9' does.
    module = _MODULE.fullmatch(token) if "__" in token and re.search(r"[A-Z\d]", token[-6:]) else None
    if module:
        yield _Test(2, module[1], f"contains(@class, '{module[1]}_')", f'[class*="{module[1]}_"]')
    if module or is_generated(token):
        cost = 5.5
    elif _UTILITY.search(token):
        cost = 3.3
    else:
        cost = 1.5
    yield _Test(cost, token, has_class(token), f".{token}")


def _link_tests(href: str) -> Iterator[_Test]:
    family = link_family(href)
    if _PLAIN_VALUE.fullmatch(family) and not re.search(r"\d", family):
        yield _Test(2.8, family, f"contains(@href, '{family}')", f'[href*="{family}"]')
    for folder in _FOLDER.findall(href)[1:3]:
        yield _Test(3, folder, f"contains(@href, '/{folder}/')", f'[href*="/{folder}/"]')


def _endings(page: PageTree, ref: TextRef) -> Iterator[Path]:
    if ref.accessor in (WHOLE, OWN):
        yield Path(0, "", "")
    elif ref.is_attribute:
        name = ref.accessor[1:]
        if NAME.fullmatch(name):
            yield Path(0, f"/@{name}", f"::attr({name})")
        else:
            yield Path(0, f"/@*[name()={quoted(name)}]", None)
    else:
        yield Path(0, "/text()", "::text")
        yield Path(0.3, f"/text()[normalize-space()][{ref.accessor[1:]}]", None)
        if page.own_texts[ref.node][-1] == ref.at:
            yield Path(0.6, "/text()[normalize-space()][last()]", None)


def _by_previous_element(page: PageTree, ref: TextRef, head: int, name: str) -> Iterator[Path]:
    """Selectors for a text node as the sibling that follows an element."""
    near: Iterable[int] = page.children(ref.node)
    if _is_loose(page, ref, head):
        near = range(max(head - _FARTHEST_SIBLING, 0), min(head + _LONGEST_RECORD, len(page.tags)))
    for node in near:
        if page.tail.get(node) == ref.at:
            for path in paths_to_node(page, node, head, name):
                yield Path(path.cost + 1.5, path.xpath + "/following-sibling::node()[1]/self::text()", None)


class _Caption(NamedTuple):
    """A text shortly before a value."""

    cost: float
    text: str
    holder: int  # the element that starts with it
    common: int  # the innermost element that holds it and the value

    @property
    def has_own_element(self) -> bool:
        return self.holder != self.common


def _by_caption(
    page: PageTree, ref: TextRef, head: int, many: bool, values: Container[int], shown: Collection[str]
) -> Iterator[Path]:
    """Selectors that start at a value's caption. For a link, its own words serve too."""
    anywhere = ".//" if head else "//"
    if ref.is_attribute and not many and ref.at not in values:
        yield from _by_link_text(page, ref, anywhere)
    for caption in _captions_before(page, ref, head, values):
        axis = "self::" if caption.holder == head else anywhere
        for cost, test in _tests_for_caption(caption, shown):
            start = Path(caption.cost + cost, f"{axis}{_tag(page, caption.holder).xpath}[{test}]", None)
            yield from _from_caption(page, ref, caption, start, test, many)


def _by_link_text(page: PageTree, ref: TextRef, axis: str) -> Iterator[Path]:
    if 0 < page.last[ref.node] - page.first[ref.node] <= _MOST_LINK_TEXTS:
        ending = next(_endings(page, ref))
        for cost, test in _caption_tests(page.whole(ref.node).text):
            yield Path(3 + cost, f"{axis}{_tag(page, ref.node).xpath}[{test}]{ending.xpath}", None)


def _captions_before(page: PageTree, ref: TextRef, head: int, values: Container[int]) -> Iterator[_Caption]:
    for back in range(1, min(ref.at, _FARTHEST_CAPTION) + 1):
        text = page.texts[ref.at - back]
        if text.at in values or page.distance(ref.node, text.node) > _MOST_STEPS_TO_CAPTION:
            continue
        common = page.common_ancestor(ref.node, text.node)
        is_in_record = not head or page.holds(head, common)
        if is_in_record and (caption := _as_caption(page, text, common, back - 1)):
            yield caption


def _as_caption(page: PageTree, text: TextRef, common: int, texts_between: int) -> _Caption | None:
    holder = next(iter(_chain(page, common, text.node)), common)
    if page.first[holder] != text.at:
        return None
    cost = (0.7 if looks_like_label(page, text) else 3.1) + 0.5 * texts_between
    cost += 3 * any(map(str.isdigit, text.text))
    if holder == common:
        return _Caption(cost, text.text, holder, common)
    whole = page.whole(holder).text
    if len(whole) > _LONGEST_CAPTION:
        return None
    if re.search(r"[:：]\s*\S", whole):  # a caption whose element also holds a value belongs to that value
        cost += 3
    return _Caption(cost, whole, holder, common)


def _tests_for_caption(caption: _Caption, shown: Collection[str]) -> Iterator[tuple[float, str]]:
    """Tests that a caption's holder passes, with their costs. None quotes any of the values that are `shown`."""
    lead = _before_any(caption.text, shown)
    for cost, test in _caption_tests(lead):
        if cost == _EXACT and lead != caption.text:
            test = f"starts-with(normalize-space(), {quoted(lead)})"
        yield cost, test if caption.has_own_element else f"text()[{test}]"


def _from_caption(
    page: PageTree, ref: TextRef, caption: _Caption, start: Path, test: str, many: bool
) -> Iterator[Path]:
    """The ways on to a value from `start`, which selects the caption's holder by `test`."""
    chain = _chain(page, caption.common, ref.node)
    if not caption.has_own_element:
        if chain:
            yield from _on_to_value(page, ref, start, chain, many)
    elif chain:
        for origin in _siblings_after(page, start, chain, f"{_tag(page, caption.holder).xpath}[1][{test}]", many):
            yield from _on_to_value(page, ref, origin, chain[1:], many)
    else:  # the value is loose text after the caption's element
        yield Path(start.cost, start.xpath + "/following-sibling::text()[normalize-space()][1]", None)
        yield Path(start.cost + 0.4, start.xpath + ("/.." if ref.accessor == OWN else "/../text()"), None)


def _siblings_after(page: PageTree, start: Path, chain: list[int], nearest_caption: str, many: bool) -> Iterator[Path]:
    """Ways from a caption to the top of `chain`, which is a later sibling of it."""
    onward = f"{start.xpath}/following-sibling::"
    siblings = onward + _tag(page, chain[0]).xpath
    yield Path(start.cost + 0.1 * many, siblings + "[1]", None)
    if not many:
        return
    yield Path(start.cost, siblings, None)
    if len(chain) == 1:
        for step in steps_for(page, chain[0], "")[:_BEST_STEPS]:
            yield Path(start.cost + step.cost / 4, onward + step.xpath, None)
    yield Path(start.cost + 0.8, f"{siblings}[preceding-sibling::{nearest_caption}]", None)


def _on_to_value(page: PageTree, ref: TextRef, origin: Path, chain: list[int], many: bool) -> Iterator[Path]:
    """The steps after a caption count half, as the caption already says which value is meant."""
    for path in _descents(page, origin, chain, steps_for(page, ref.node, ""), many) if chain else [origin]:
        for ending in _endings(page, ref):
            yield Path(origin.cost + (path.cost - origin.cost) / 2 + ending.cost, path.xpath + ending.xpath, None)


def _before_any(caption: str, shown: Collection[str]) -> str:
    """The words of a caption that come before any value in it."""
    starts = [caption.index(text) for text in shown if len(text) > 2 and text in caption]
    return caption[: min(starts, default=len(caption))].strip()


def _caption_tests(text: str) -> Iterator[tuple[float, str]]:
    if len(text) > _LONGEST_CAPTION or not text.isprintable() or not any(map(str.isalpha, text)):
        return
    # A caption changes with the number of its values: 'Author:', 'Authors:'.
    stem = re.split(r"s?\s*[:：]|\s*\(|\s\d", text)[0]
    if len(stem) > 3 and stem != text:
        yield 0, f"starts-with(normalize-space(), {quoted(stem)})"
    yield _EXACT, f"normalize-space()={quoted(text)}"
    yield 0.5, f"contains(., {quoted(max(text.split(), key=len).rstrip('s:'))})"
