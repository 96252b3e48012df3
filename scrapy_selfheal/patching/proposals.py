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
from ..reads.model import Read
from ..reads.replay import evaluate
from ..wrapper.paths import Path, is_generated, paths_to_node, paths_to_ref
from ..wrapper.rules import with_descendant_axis, with_parsel_classes
from .wanted import ChangedPage, Result

_GENERATED, _POSITION, _OTHER_KIND, _LOOSE = 9.0, 4.0, 4.0, 1.5  # on top of a path's own cost
_STEP = 1.0  # for each step that the old query did without
_EDIT, _DROPPED_NAME = 1.0, 2.5  # of the old query with one name changed, or left out
_PLACES, _LEVELS, _VARIANTS, _MOST_PATHS = 4, 9, 300, 1500
_LITERAL = r"""(?:'([^']*)'|"([^"]*)")"""
_NAME_IN = {
    "css": re.compile(rf"\[(?:class|id)\W?=\s*{_LITERAL}|\[[^\]]*\]|([.#][\w-]+)"),
    "xpath": re.compile(rf"(?:@(?:class|id)\)?(?:, *' '\))?\s*[,=]\s*(?!' '\))|has-class\(){_LITERAL}()"),
}
_TAIL = {"css": re.compile(r"\s*::(?:text|attr\(.*\))$|$"), "xpath": re.compile(r"//?(?:text\(\)|@[\w:-]+)$|$")}
_ANY_BOX = {"css": re.compile(r"[^>] (?:div|span)(?: ?::.*)?$"), "xpath": re.compile(r"//(?:div|span)(?:/+text\(\))?$")}
_STEPS = {"css": re.compile(r"[^,] (?:> )?[^:]"), "xpath": re.compile(r"[^/.]/+(?![/@]|text\(|following-)|\.\.")}
_FUNCTION = re.compile(r"(\s*(?:string|normalize-space)\().*\)\s*", re.DOTALL)


class Query(NamedTuple):
    kind: str  # 'css' or 'xpath'
    text: str

    def results(self, read: Read, scope: Element) -> list[Source]:
        """Nothing if it is not valid."""
        with suppress(SelectorError):
            xpath = css2xpath(self.text) if self.kind == "css" else self.text
            return evaluate(read if xpath == read.xpath else replace(read, xpath=with_descendant_axis(xpath)), scope)
        return []

    def joined(self, other: Query) -> Query:
        """One that gives the results of both."""
        if self.kind == other.kind == "css":
            return Query("css", f"{self.text}, {other.text}")
        texts = (css2xpath(own.text) if own.kind == "css" else own.text for own in (self, other))
        return Query("xpath", " | ".join(with_parsel_classes(text) for text in texts))


class Case(NamedTuple):
    """One element on which a read is made, and what it must give there."""

    page: ChangedPage
    scope: Element
    wanted: list[Result]


def proposals(read: Read, old: Query, case: Case) -> Iterator[tuple[float, Query]]:
    placed = sorted(set(_from_places(read, old, case)))[:_MOST_PATHS]
    for cost, query in (*_renamed(old, case.page), *_narrowed(read, old, case), *placed):
        names = [name for match in _NAME_IN[query.kind].finditer(query.text) for name in _name(match).split()]
        cost += _GENERATED * any(is_generated(name.lstrip(".#")) and name not in old.text for name in names)
        cost += _POSITION * (_counts(query) and not _counts(old)) + _OTHER_KIND * (query.kind != old.kind)
        cost += _STEP * max(_steps(query) - _steps(old), 0)
        cost += _LOOSE * bool(_ANY_BOX[query.kind].search(query.text))
        yield cost + len(query.text) / 200, query


def _name(match: re.Match[str]) -> str:
    return match[match.lastindex] or match[1] or match[2] or "" if match.lastindex else ""


def _steps(query: Query) -> int:
    return len(_STEPS[query.kind].findall(re.sub(r"\[[^\]]*\]", "", query.text)))


def _counts(query: Query) -> bool:
    """Whether it goes by position, other than for the element next to a caption."""
    return bool(re.search(r":(?:nth|first|last)-|/[\w*]+\[(?:\d|last\()", query.text))


def _renamed(old: Query, page: ChangedPage) -> Iterator[tuple[float, Query]]:
    """The old query with the names that its elements have now. All else that it says stays."""
    pieces: list[list[tuple[float, str]]] = []
    end = 0
    for match in _NAME_IN[old.kind].finditer(old.text):
        if name := _name(match).strip():
            start = old.text.index(name, match.end() - len(_name(match)) - (name[0] not in ".#"))
            options = [(_EDIT, new) for new in _new_names(name, page)]
            if name[0] in ".#":
                has_tag = start > 0 and old.text[start - 1] not in " >+~,("
                options.append((_DROPPED_NAME, "") if has_tag else (_GENERATED + _DROPPED_NAME, "*"))
            pieces += [[(0, old.text[end:start])], [*options[:-1], (0, name), *options[-1:]]]
            end = start + len(name)
    for parts in islice(product(*pieces, [(0, old.text[end:])]), _VARIANTS):
        cost, text = sum(cost for cost, _ in parts), "".join(text for _, text in parts)
        yield cost, Query(old.kind, text)
        if old.kind == "css" and ">" in text:  # a wrapper may have been added
            yield cost + _EDIT, Query("css", re.sub(r"\s*>\s*", " ", text))


def _new_names(name: str, page: ChangedPage) -> list[str]:
    mark, bare = (name[0], name[1:]) if name[0] in ".#" else ("", name)
    found: dict[str, None] = {}
    for attribute in {".": ["class"], "#": ["id"], "": ["class", "id"]}[mark]:
        holders = page.restored.xpath(f"//*[contains(@{attribute}, $name)]", name=bare)
        holders = [own for own in holders if (not mark or bare in own.get(attribute).split()) and page.twins_of(own)]
        for holder in sorted(holders, key=lambda own: len(page.twins_of(own)))[:3]:
            for value in (twin.get(attribute, "") for twin in page.twins_of(holder)[:2]):
                words = sorted(
                    value.split(), key=lambda word: _place(word, value) != _place(bare, holder.get(attribute))
                )
                found |= dict.fromkeys(words[:3] if mark else [value, *words[:3]])
    return [mark + new for new in found if re.fullmatch(r"[A-Za-z_][\w -]*", new, re.ASCII) and new != bare][:4]


def _place(word: str, value: str) -> int:
    return value.split().index(word) if word in value.split() else -1


def _narrowed(read: Read, old: Query, case: Case) -> Iterator[tuple[float, Query]]:
    """The old query without the results that it has gained, such as a new column or a struck-out price."""
    wanted = {result.text.strip() for result in case.wanted}
    given = (own for own in old.results(read, case.scope) if hasattr(own, "getparent") and own.getparent() is not None)
    extras = [element_of(own) for own in given if isinstance(own, str) and own.strip() not in wanted][:3]
    if not extras:
        return
    tail = _TAIL[old.kind].search(old.text)
    assert tail
    head, end = old.text[: tail.start()], tail[0]
    places = sorted({1 + sum(1 for _ in extra.itersiblings(etree.Element, preceding=True)) for extra in extras})
    names = [name for name in extras[0].get("class", "").split() if re.fullmatch(r"[A-Za-z_][\w-]*", name, re.ASCII)]
    if old.kind == "css":
        tests = [*(f":not(.{name})" for name in names), "".join(f":not(:nth-child({n}))" for n in places)]
    else:
        tests = [f"[not(has-class('{name}'))]" for name in names]
        tests.append("".join(f"[count(preceding-sibling::*) != {n - 1}]" for n in places))
    yield from ((2 * _EDIT, Query(old.kind, head + test + end)) for test in tests)
    plain = with_parsel_classes(read.xpath.replace("@class and ", ""))
    tail = _TAIL["xpath"].search(plain)
    assert tail
    for tag in (holder.tag for holder in (extras[0], *islice(extras[0].iterancestors(), 2)) if holder.tag.isalnum()):
        yield 2 * _EDIT, Query("xpath", f"{plain[: tail.start()]}[not(ancestor-or-self::{tag})]{tail[0]}")


def _from_places(read: Read, old: Query, case: Case) -> Iterator[tuple[float, Query]]:
    """Paths to where the real page has the first of the wanted texts."""
    tree, first = case.page.tree, next((result for result in case.wanted if any(result.texts())), None)
    if first is None:
        return
    head, many = tree.index.get(case.scope, 0), len(case.wanted) > 1 or not (read.takes_first or first.inner)
    texts = sorted(first.texts(), key=len, reverse=True)[:2] if first.inner else [first.text, first.shown]
    for ref in dict.fromkeys(ref for text in texts if text.strip() for ref in _places(text, case, head)):
        if first.inner or read.follows_links:
            holders = (node for node in tree.ancestors(ref.node, _LEVELS) if node > head)
            paths = [path for node in holders for path in paths_to_node(tree, node, head, many=many)]
        else:
            paths = _to_text(case.page, ref, head, many, first.is_element)
        function = _FUNCTION.fullmatch(old.text) if old.kind == "xpath" else None
        for path in paths:
            xpath = with_parsel_classes(path.xpath)
            yield path.cost, Query("xpath", f"{function[1]}{xpath.removesuffix('//text()')})" if function else xpath)
            if old.kind == "css" and path.css:
                yield path.cost, Query("css", path.css)


def _places(text: str, case: Case, head: int) -> Sequence[TextRef]:
    tree, search = case.page.tree, case.page.search
    matches = search.exact(text, Record(head, [(0, head)]))
    matches = matches or search.exact(text, WHOLE_PAGE)
    with suppress(ValueError):
        matches = matches or search.address(urljoin(tree.base, text.strip()), WHOLE_PAGE)
    refs = (match.ref for match in matches)
    return sorted(refs, key=lambda ref: (tree.boilerplate[ref.node], head and abs(ref.node - head)))[:_PLACES]


def _to_text(page: ChangedPage, ref: TextRef, head: int, many: bool, is_element: bool) -> list[Path]:
    paths = [path for path, _ in paths_to_ref(page.tree, ref, head, "", many, page.values, [ref.text])]
    if is_element or ref.is_attribute:
        return paths
    texts = [path for path in paths if "text()" in path.xpath.rpartition("/")[2]]
    for cost, xpath, css in (path for path in paths if "text()" not in path.xpath.rpartition("/")[2]):
        texts.append(Path(cost, f"{xpath}/text()", css and f"{css}::text"))
        texts.append(Path(cost + 0.3, f"{xpath}//text()", css and f"{css} ::text"))
        texts += [] if many else [Path(cost + 1, f"normalize-space({xpath})", None)]
    return texts
