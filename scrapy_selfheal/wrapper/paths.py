"""Proposes selectors for a place in a page. The cost of each says how likely it is to break, or to mislead."""

from __future__ import annotations

import re
from collections.abc import Collection, Container, Iterator
from itertools import pairwise
from typing import NamedTuple

from ..page.context import looks_like_label
from ..page.text import words
from ..page.tree import NAMING_ATTRIBUTES, OWN, WHOLE, PageTree, TextRef
from ..page.urls import link_family
from ..page.xpath import has_class, quoted

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]*")
_PLAIN_VALUE = re.compile(r"[\w ./:?=-]{1,50}")
_GENERATED = re.compile(
    r"^(sc|css|jsx|svelte|ng)-|[a-zA-Z]\d+[a-zA-Z]|\d{3}|^_|^(?![A-Za-z][a-z]{2,}([A-Z][a-z]+)?$)[A-Za-z]{5,7}$"
)
_MODULE = re.compile(r"([A-Za-z]+[_-][A-Za-z_-]+?)_{1,3}[\w-]{5,6}")
_UTILITY = re.compile(
    r"\d|^.{1,3}$|^..?-..?$|^(col|[mp][xytblr]?|[whd]|text|font|bg|flex|grid|row|items|justify|align|float|border|btn|u|is|has"
    r"|active|odd|even|first|last|clearfix|container|block|inline|relative|rounded|shadow|gap|bold|small)(-|$)"
)
_TELLING_TAGS = frozenset({"h1", "title", "time", "address", "article", "main", "cite", "blockquote", "h2", "h3"})
_FOLDER = re.compile(r"(?<=[^/]/)[A-Za-z_-]{2,20}(?=/)|(?<=^/)[A-Za-z_-]{2,20}(?=/)")
_LEVELS = 6
_POSITION = 1.5  # the cost of a step by position
_EXACT = 0.05  # the cost of quoting a whole caption


class Path(NamedTuple):
    cost: float
    xpath: str
    css: str | None

    def then(self, axis: str, step: Path) -> Path:
        joint = {"/": " > ", "//": " "}[axis] if self.css else ""
        # CSS cannot start at a child of the record without also matching deeper down.
        sayable = self.css is not None and step.css is not None and bool(self.css or axis == "//")
        css = f"{self.css}{joint}{step.css}" if sayable else None
        return Path(self.cost + step.cost, self.xpath + axis + step.xpath, css)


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
        if head and ref.node == page.parent[head]:
            return
    for path in paths_to_node(page, ref.node, head, name, many):
        for ending in _endings(page, ref):
            css = None if path.css is None or ending.css is None else path.css + ending.css
            yield Path(path.cost + ending.cost, path.xpath + ending.xpath, css), ref.accessor == OWN
        if ref.accessor == WHOLE and ref.node in page.own:
            yield Path(path.cost + 2.5, path.xpath + "/text()", path.css and path.css + "::text"), False
        elif ref.is_text_node:
            yield Path(path.cost + 1.5, path.xpath, path.css), False


def paths_to_node(page: PageTree, node: int, head: int, name: str = "", many: bool = False) -> Iterator[Path]:
    if not head or page.holds(head, node):
        yield from _downward(page, RECORD if head else PAGE, head, node, name, many)
        return
    common = page.common_ancestor(head, node)
    if common == node:
        yield Path(1, "/".join([".."] * (page.depth[head] - page.depth[node])), None)
        return
    ours, theirs = _chain(page, common, head)[0], _chain(page, common, node)[0]
    up = "../" * (page.depth[head] - page.depth[ours])
    axis = f"{up}{'following' if theirs > ours else 'preceding'}-sibling::"
    siblings = list(page.children(common))
    apart = abs(siblings.index(theirs) - siblings.index(ours))
    starts = (
        [Path(0.2 * apart + len(up), f"{axis}*[{apart}]/self::{_tag(page, theirs).xpath}", None)] if apart <= 8 else []
    )
    starts += [Path(1.5 + step.cost / 2, f"{axis}{step.xpath}[1]", None) for step in _steps(page, theirs, name)[:3]]
    if inner := next(page.children(theirs), None):  # a heading row is known by what it holds
        starts.append(Path(2.5, f"{axis}{_tag(page, theirs).xpath}[{_steps(page, inner, name)[0].xpath}][1]", None))
    for start in starts:
        yield from _downward(page, start, theirs, node, name, many)
    for path in _downward(page, PAGE, 0, node, name, many):
        yield Path(path.cost + 1, path.xpath, None)


def _chain(page: PageTree, top: int, node: int) -> list[int]:
    """The way down from below `top` to a node."""
    return list(page.ancestors(node, page.depth[node] - page.depth[top]))[::-1]


def _downward(page: PageTree, start: Path, top: int, node: int, name: str, many: bool) -> Iterator[Path]:
    chain = _chain(page, top, node)
    if not chain:
        yield start if start.xpath else Path(0, "/*", None)
        return
    steps = _steps(page, node, name)
    yield from (start.then("//", step) for step in steps)
    root = start if start.xpath else Path(0, "/*", "html")
    yield from _descents(page, root._replace(cost=root.cost + 1 + 0.3 * len(chain)), chain, steps, many)
    for level, holder in enumerate(chain[-2::-1], 1):
        for step in _steps(page, holder, name)[: 3 if level <= _LEVELS else 1]:
            if level <= _LEVELS or step.cost < 2:
                anchor = start.then("//", step._replace(cost=step.cost + 0.15 * min(level, 10)))
                yield from _descents(page, anchor, chain[-level:], steps, many)


def _descents(page: PageTree, start: Path, chain: list[int], steps: list[Path], many: bool) -> Iterator[Path]:
    """Ways down from an anchor: by any depth, by tags, and by tags with positions."""
    above = [_tag(page, node) for node in chain[:-1]]
    placed = [_placed(page, node) for node in chain[:-1]]
    middles = [above, placed, placed[:1] + above[1:]] if above != placed else [above]
    lasts = [step._replace(cost=step.cost * 0.3) for step in steps[:4]] + [_tag(page, chain[-1])._replace(cost=0.5)]
    if above:
        yield from (start.then("//", last._replace(cost=last.cost + 0.35)) for last in lasts)
        yield from (start.then("/", placed[0]).then("//", last._replace(cost=last.cost + 0.35)) for last in lasts)
    tag = _tag(page, chain[-1])
    if not many:
        lasts.append(_placed(page, chain[-1], always=True))
        if page.nth[chain[-1]] > 1:
            lasts.append(Path(_POSITION + 0.2, f"{tag.xpath}[last()]", tag.css and f"{tag.css}:last-of-type"))
    else:
        for test, css in (("position() < last()", ":not(:last-of-type)"), ("position() > 1", ":not(:first-of-type)")):
            lasts.append(Path(2 * _POSITION, f"{tag.xpath}[{test}]", tag.css and tag.css + css))
    for middle in middles:
        path = start
        for step in middle:
            path = path.then("/", step._replace(cost=step.cost + 0.15))
        yield from (path.then("/", last) for last in lasts)


def _tag(page: PageTree, node: int) -> Path:
    tag = page.tags[node]
    return Path(0, tag, tag) if _NAME.fullmatch(tag) else Path(0, "*", "*")


def _placed(page: PageTree, node: int, always: bool = False) -> Path:
    tag, following = _tag(page, node), page.next_sibling(node)
    for _ in range(8):
        if following is None or page.tags[following] == page.tags[node]:
            break
        following = page.next_sibling(following)
    if tag.xpath == "*" or (page.nth[node] == 1 and following is None and not always):
        return tag
    return Path(_POSITION, f"{tag.xpath}[{page.nth[node]}]", f"{tag.css}:nth-of-type({page.nth[node]})")


def _steps(page: PageTree, node: int, name: str) -> list[Path]:
    """Ways to name one element, the most lasting first."""
    tag = _tag(page, node)
    steps = [tag._replace(cost=1.4 if page.tags[node] in _TELLING_TAGS else 4)]

    def add(cost: float, text: str, test: str, css: str) -> None:
        named = not set(words(text)).isdisjoint(words(name))
        steps.append(Path(cost - 0.5 * named + 0.01 * len(steps), f"{tag.xpath}[{test}]", f"{tag.css}{css}"))

    names_page = page.tags[node] in ("html", "body")  # their attributes differ from page to page
    attributes = {} if names_page else page.attrs[node]
    for key, value in attributes.items():
        if key in ("class", "style", "href", "src") or not _NAME.fullmatch(key) or not _PLAIN_VALUE.fullmatch(value):
            continue
        if key in NAMING_ATTRIBUTES:
            css = f"#{value}" if key == "id" and _NAME.fullmatch(value) else f'[{key}="{value}"]'
            add(6 if is_generated(value) or re.search(r"\d", value) else 1, value, f"@{key}='{value}'", css)
            if stem := re.match(r"[A-Za-z_-]{3,}(?=\d)", value):
                add(2.5, value, f"starts-with(@{key}, '{stem[0]}')", f'[{key}^="{stem[0]}"]')
        elif key.startswith("data-") or key in ("role", "title", "aria-label", "summary", "headers"):
            add(3.2 + (3 if re.search(r"\d| .* ", value) else 0), value, f"@{key}='{value}'", f'[{key}="{value}"]')
            add(3.4, key, f"@{key}", f"[{key}]")
    tokens = [token for token in page.classes[node].split() if _NAME.fullmatch(token)][:8]
    single_classes = [] if names_page else tokens
    for token in single_classes:
        module = _MODULE.fullmatch(token) if "__" in token and re.search(r"[A-Z\d]", token[-6:]) else None
        if module:
            add(2, module[1], f"contains(@class, '{module[1]}_')", f'[class*="{module[1]}_"]')
        cost = 5.5 if module or is_generated(token) else 3.3 if _UTILITY.search(token) else 1.5
        add(cost, token, has_class(token), f".{token}")
    for one, other in pairwise(tokens[:4]):
        add(5, "", f"{has_class(one)}][{has_class(other)}", f".{one}.{other}")
    family = link_family(page.attribute(node, "href"))
    if _PLAIN_VALUE.fullmatch(family) and not re.search(r"\d", family):
        add(2.8, family, f"contains(@href, '{family}')", f'[href*="{family}"]')
    for folder in _FOLDER.findall(page.attribute(node, "href"))[1:3]:
        add(3, folder, f"contains(@href, '/{folder}/')", f'[href*="/{folder}/"]')
    if not tokens and page.tags[node] not in _TELLING_TAGS:
        add(5, "", "not(@class)", ":not([class])")
    return sorted(steps)


def _endings(page: PageTree, ref: TextRef) -> Iterator[Path]:
    if ref.accessor in (WHOLE, OWN):
        yield Path(0, "", "")
    elif ref.is_attribute:
        name = ref.accessor[1:]
        if _NAME.fullmatch(name):
            yield Path(0, f"/@{name}", f"::attr({name})")
        else:
            yield Path(0, f"/@*[name()={quoted(name)}]", None)
    else:
        yield Path(0, "/text()", "::text")
        yield Path(0.3, f"/text()[normalize-space()][{ref.accessor[1:]}]", None)
        if page.own[ref.node][-1] == ref.at:
            yield Path(0.6, "/text()[normalize-space()][last()]", None)


def _by_previous_element(page: PageTree, ref: TextRef, head: int, name: str) -> Iterator[Path]:
    """Selectors for a text node as the sibling that follows an element."""
    loose = bool(head) and ref.node == page.parent[head]
    near = range(max(head - 8, 0), min(head + 200, len(page.tags))) if loose else page.children(ref.node)
    for node in near:
        if page.tail.get(node) == ref.at:
            for path in paths_to_node(page, node, head, name):
                yield Path(path.cost + 1.5, path.xpath + "/following-sibling::node()[1]/self::text()", None)


def _by_caption(
    page: PageTree, ref: TextRef, head: int, many: bool, values: Container[int], shown: Collection[str]
) -> Iterator[Path]:
    """Selectors that start at a value's caption. For a link, its own words serve too."""
    ending, anywhere = next(_endings(page, ref)), ".//" if head else "//"
    if ref.is_attribute and 0 < page.last[ref.node] - page.first[ref.node] <= 3 and not many and ref.at not in values:
        for cost, test in _caption_tests(page.whole(ref.node).text):
            yield Path(3 + cost, f"{anywhere}{_tag(page, ref.node).xpath}[{test}]{ending.xpath}", None)
    for back in range(1, min(ref.at, 3) + 1):
        text = page.texts[ref.at - back]
        if text.at in values:
            continue
        common = page.common_ancestor(ref.node, text.node)
        if (head and not page.holds(head, common)) or page.distance(ref.node, text.node) > 8:
            continue
        base = (0.7 if looks_like_label(page, text) else 3.1) + 0.5 * (back - 1)
        chain, caption_chain = _chain(page, common, ref.node), _chain(page, common, text.node)
        holder = caption_chain[0] if caption_chain else common
        if page.first[holder] != text.at or (caption_chain and len(page.whole(holder).text) > 40):
            continue
        base += 3 * any(map(str.isdigit, text.text))
        # A caption whose element also holds a value belongs to that value.
        if caption_chain and re.search(r"[:：]\s*\S", page.whole(holder).text):
            base += 3
        caption = page.whole(holder).text if caption_chain else text.text
        for cost, test in _caption_tests(_before_any(caption, shown)):
            if cost == _EXACT and _before_any(caption, shown) != caption:
                test = f"starts-with(normalize-space(), {quoted(_before_any(caption, shown))})"
            test = test if caption_chain else f"text()[{test}]"
            axis = "self::" if holder == head else anywhere
            start = Path(base + cost, f"{axis}{_tag(page, holder).xpath}[{test}]", None)
            starts = [start]
            if not caption_chain and not chain:
                continue
            if not chain:
                yield Path(start.cost, start.xpath + "/following-sibling::text()[normalize-space()][1]", None)
                yield Path(start.cost + 0.4, start.xpath + ("/.." if ref.accessor == OWN else "/../text()"), None)
                continue
            if caption_chain:
                sibling = f"{start.xpath}/following-sibling::{_tag(page, chain[0]).xpath}"
                starts = [Path(start.cost + 0.1 * many, sibling + "[1]", None)]
                if many:
                    starts.append(Path(start.cost, sibling, None))
                    if len(chain) == 1:
                        for step in _steps(page, chain[0], "")[:3]:
                            xpath = f"{start.xpath}/following-sibling::{step.xpath}"
                            starts.append(Path(start.cost + step.cost / 4, xpath, None))
                    nearest = f"[preceding-sibling::{_tag(page, holder).xpath}[1][{test}]]"
                    starts.append(Path(start.cost + 0.8, sibling + nearest, None))
            rest = chain[1:] if caption_chain else chain
            for origin in starts:
                for path in _descents(page, origin, rest, _steps(page, ref.node, ""), many) if rest else [origin]:
                    for end in _endings(page, ref):
                        yield Path(origin.cost + (path.cost - origin.cost) / 2 + end.cost, path.xpath + end.xpath, None)


def _before_any(caption: str, shown: Collection[str]) -> str:
    """The words of a caption that come before any value in it."""
    starts = [caption.index(text) for text in shown if len(text) > 2 and text in caption]
    return caption[: min(starts, default=len(caption))].strip()


def _caption_tests(text: str) -> Iterator[tuple[float, str]]:
    if len(text) > 40 or not text.isprintable() or not any(map(str.isalpha, text)):
        return
    # A caption changes with the number of its values: 'Author:', 'Authors:'.
    stem = re.split(r"s?\s*[:：]|\s*\(|\s\d", text)[0]
    if len(stem) > 3 and stem != text:
        yield 0, f"starts-with(normalize-space(), {quoted(stem)})"
    yield _EXACT, f"normalize-space()={quoted(text)}"
    yield 0.5, f"contains(., {quoted(max(text.split(), key=len).rstrip('s:'))})"
