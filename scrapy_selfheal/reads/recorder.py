"""Records the queries of parsel and BeautifulSoup, and the JMESPath that are made on chosen pages.

`Selector.xpath` and `get` are wrapped only while a recording is open. A query is tied to its page by its tree,
and not by a context variable: Scrapy may call a callback from a timer, and callbacks of several pages take turns.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dis import get_instructions
from functools import cached_property, lru_cache, wraps
from itertools import islice
from threading import get_ident
from types import CodeType, FrameType
from typing import Any

from jmespath.parser import ParsedResult
from lxml import etree
from msgspec.structs import replace
from parsel import Selector

from ..page.text import digest
from ..page.tree import Element, parse
from . import soup
from .model import DOCUMENT, MOST_READS, Call, Read

_LIBRARIES = frozenset({"parsel", "scrapy", "itemloaders", "web_poet", "bs4", "scrapy_selfheal"})
_EVENT_LOOPS = ("asyncio", "twisted", "threading", "concurrent")  # and what runs a thread
_FIRST, _ALL = ("get", "extract_first", "re_first", "attrib", 0), ("getall", "extract", "re")
_CONTENT: Any = etree.XPath("concat(count(//*), ' ', count(//@*), ' ', string(/))", smart_strings=False)

_SEARCH, _GET = ParsedResult.search, Selector.get

_open: list[Recording] = []
_unwrapped: list[Callable[..., Any]] = []  # `Selector.xpath` as it was, while our wrapper is in its call chain


class Recording:
    """The reads that this thread makes on one page, from now until `close`."""

    def __init__(self, url: str, html: Callable[[], str]) -> None:
        self.reads: dict[int, Read] = {}  # by key, in the order in which they were first made
        self.queries: set[str] = set()  # JMESPath, which nothing ties to its page: other callbacks' may be among it
        self._url, self._html, self._thread = url, html, get_ident()
        # By a selector's id: the read that gave it (None for another page's), and its position among the results.
        # The selector is kept, so its id stays.
        self._scopes: dict[int, tuple[object, int | None, int]] = {}
        self._has_missed_soup_queries = False
        _open.append(self)
        _wrap_libraries()

    def close(self) -> None:
        """May be called more than once."""
        if self in _open:
            _open.remove(self)
        self._scopes = {}
        if not _open:
            _unwrap_libraries()

    def whole_reads(self, names: Collection[str]) -> dict[int, Read]:
        """Without those of BeautifulSoup, unless they are all that code with these `names` takes from a soup."""
        if self._has_missed_soup_queries or not soup.UNSEEN_USES.isdisjoint(names):
            return {key: read for key, read in self.reads.items() if not read.is_soup}
        return self.reads

    def note(self, selector: Selector, xpath: str, variables: Mapping[str, Any], results: list[Selector]) -> int | None:
        """Returns the key of the read, if it is one of this page."""
        scope = self._scope_of(selector)
        if scope is None or not all(isinstance(value, str | int | float) for value in variables.values()):
            return None
        key = digest(f"{xpath} {sorted(variables.items())}" if variables else xpath, scope) or 1
        if not self._add(Read(key, scope, xpath, dict(variables)), selector):
            return None
        for position, result in enumerate(results):
            if etree.iselement(result.root):
                self._scopes[id(result)] = (result, key, position)
        return key

    def note_soup(self, made: object, markup: object) -> None:
        """A soup is made, perhaps of this page. Its bytes may be in any encoding, so only ASCII is compared."""
        text = markup.encode() if isinstance(markup, str) else markup
        if (
            isinstance(text, bytes)
            and text.decode("ascii", "ignore") == self._html().encode("ascii", "ignore").decode()
        ):
            self._scopes[id(made)] = (made, DOCUMENT, 0)

    def note_soup_query(self, tag: object, query: soup.SoupQuery, results: Sequence[object]) -> None:
        _, scope, _ = self._scopes.get(id(tag), (tag, None, 0))
        if scope is None:
            return
        key = digest(query.xpath, scope) or 1
        read = Read(key, scope, query.xpath, css=query.css, takes_first=query.takes_first, is_soup=True)
        if not query.xpath or not self._add(read, tag):
            self._has_missed_soup_queries = True
            return
        for position, result in enumerate(results):
            self._scopes[id(result)] = (result, key, position)

    def _add(self, read: Read, holder: object) -> bool:
        """Note a read that is being made on a selector or a tag. False if the page has had too many."""
        earlier = self.reads.get(read.key)
        if earlier is None:
            if len(self.reads) >= MOST_READS:
                return False
            self.reads[read.key] = _at_call_site(read)
        elif earlier.takes_first and not _at_call_site(read).takes_first:
            self.reads[read.key] = replace(earlier, takes_first=False)  # another line takes all its results
        if outer := self.reads.get(read.scope):
            self._note_use(outer, position=self._scopes[id(holder)][2])
        return True

    def _note_use(self, read: Read, position: int) -> None:
        """Another read is made on the result at this position."""
        if read.first_used <= position <= read.last_used:
            return
        first = min(read.first_used, position) if read.last_used >= 0 else position
        self.reads[read.key] = replace(read, first_used=first, last_used=max(read.last_used, position))

    def note_markup(self, selector: Selector) -> None:
        """The callback takes a selector's content as a string. Only those of elements are known."""
        _, key, _ = self._scopes.get(id(selector), (selector, None, 0))
        if key:
            self.reads[key] = replace(self.reads[key], takes_markup=True)

    def _scope_of(self, selector: Selector) -> int | None:
        if known := self._scopes.get(id(selector)):
            return known[1]
        root = selector.root
        if get_ident() != self._thread or not etree.iselement(root) or root.getparent() is not None:
            return None
        # Item loaders make a selector of their own from the response, and page objects from its text.
        response = getattr(selector, "response", None)
        if response is None:
            is_ours = _content(root) == self._content
        else:
            is_ours = getattr(response, "url", None) == self._url and response.text == self._html()
        scope = DOCUMENT if is_ours else None
        self._scopes[id(selector)] = (selector, scope, 0)
        return scope

    @cached_property
    def _content(self) -> int:
        return _content(parse(self._html()))


def _content(root: Element) -> int:
    return hash(_CONTENT(root))


def _wrap_libraries() -> None:
    soup.wrap(_open)
    if not _unwrapped:
        _unwrapped.append(Selector.xpath)
        Selector.xpath = _xpath  # type: ignore[method-assign]
    if ParsedResult.search is _SEARCH:
        ParsedResult.search = _search
    if Selector.get is _GET:
        Selector.get = Selector.extract = _get  # type: ignore[method-assign]


def _unwrap_libraries() -> None:
    """Where someone has wrapped one of our wrappers, that stays, idle."""
    soup.unwrap()
    if Selector.xpath is _xpath:
        Selector.xpath = _unwrapped.pop()  # type: ignore[method-assign]
    if ParsedResult.search is _search:
        ParsedResult.search = _SEARCH
    if Selector.get is _get:
        Selector.get = Selector.extract = _GET  # type: ignore[method-assign]


@wraps(Selector.xpath)
def _xpath(self: Selector, query: str, namespaces: Mapping[str, str] | None = None, **variables: Any) -> Any:
    results = (
        _unwrapped[0](self, query, namespaces, **variables)
        if _unwrapped
        else self.xpath(query, namespaces, **variables)
    )
    for recording in tuple(_open):
        with suppress(Exception):  # a fault of ours must not reach the callback
            recording.note(self, query, variables, results)
    return results


@wraps(_GET)
def _get(self: Selector) -> Any:
    for recording in tuple(_open):
        recording.note_markup(self)
    return _GET(self)


@wraps(_SEARCH)
def _search(self: Any, *arguments: Any, **options: Any) -> Any:
    for recording in _open:
        if len(recording.queries) < MOST_READS:
            recording.queries.add(self.expression)
    return _SEARCH(self, *arguments, **options)


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def running_calls() -> Iterator[Call]:
    """The calls in the user's code that lead to the read which is being made, from the innermost."""
    frame: FrameType | None = sys._getframe()
    while frame and _package(frame) not in _EVENT_LOOPS:
        if _package(frame) not in (*_LIBRARIES, "__main__"):
            _, line, _, column = next(islice(frame.f_code.co_positions(), frame.f_lasti // 2, None))
            yield Call(frame.f_code.co_filename, line or frame.f_lineno, column or 0)
        frame = frame.f_back


def _at_call_site(read: Read) -> Read:
    """The read that is being made, with its CSS, if any, and the file and line of the user's code that makes it."""
    frame: FrameType | None = sys._getframe()
    while frame and _package(frame) in _LIBRARIES:
        read = _through_library(read, frame)
        frame = frame.f_back
    if frame is None or _package(frame) in _EVENT_LOOPS:
        return read  # a CrawlSpider's rule makes it
    path, project = frame.f_code.co_filename, os.getcwd() + os.sep
    file = path.removeprefix(project) if path.startswith(project) else os.path.basename(path)
    use = _use_of_results(frame.f_code, frame.f_lasti)
    takes_first = read.takes_first or use in _FIRST
    return replace(read, file=file, line=frame.f_lineno, takes_first=takes_first, is_searched=use == "re_first")


def _through_library(read: Read, frame: FrameType) -> Read:
    """A read with what a library's frame tells of it."""
    if frame.f_code.co_name == "css" and isinstance(query := frame.f_locals.get("query"), str):
        return replace(read, css=query)
    if frame.f_code.co_name == "extract_links":
        return replace(read, follows_links=True)
    if frame.f_globals["__name__"] == "itemloaders":
        return replace(read, is_loaded=True)
    return read


@lru_cache(maxsize=1024)
def _use_of_results(code: CodeType, call: int) -> object:
    """The method or the index that the instructions after a query's call apply to its results: 'get' for `.get()`."""
    for step in get_instructions(code):
        if step.offset > call and step.opname not in ("PRECALL", "CALL"):
            if step.opname not in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_CONST", "LOAD_SMALL_INT"):
                return None
            if step.argval not in _ALL:
                return step.argval
    return None
