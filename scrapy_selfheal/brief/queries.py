"""The queries and JSON paths of a callback that no longer give what they did, found by making them on both pages."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from ..data.model import DataProfile, Moves
from ..data.nodes import values_at
from ..data.paths import Path, keys_in, title_of
from ..data.types import have_changed, type_of
from ..page.text import collapse
from ..patching.keys import KeyRewriter
from ..patching.literals import Project, literals_for
from ..patching.sources import SourceFile
from ..patching.wanted import text_of
from ..privacy import masked_under
from ..reads.model import Read
from ..reads.replay import ReadStatus, Replay, Replayed
from ..store.state import Layout
from ..wrapper.samples import Sample
from .pages import PagePair

_UNREACHED = "is not reached, as the query around it fails"
_UNREACHED_AND_LOST = "is not reached, and matches nowhere on the new page"
_AT_ANY_DEPTH = ("descendant-or-self::", "descendant::", ".//", "//")  # how such an XPath starts, and so any CSS
_OTHER_TEXTS = "gives other texts on the same page"
_MOST_VALUES = 1000  # at one path, that are looked at


@dataclass(frozen=True)
class BrokenQuery:
    """A query or a JSON path that no longer gives what it did."""

    query: str
    file: str
    line: int
    fault: str  # completes a sentence that starts with the query
    old: Sequence[Any]  # what it gave on the old page
    new: Sequence[Any]  # and what it gives on the new one
    code: str = ""  # its line, if that does not spell it out


def broken_queries(
    pairs: Sequence[PagePair], callback: str, project: Project, spider_paths: Sequence[str]
) -> list[BrokenQuery]:
    """The broken queries in the order of the code, each as the first pair shows it.

    `spider_paths` are those of the spider's modules.
    """
    firsts: dict[tuple[str, int, str], BrokenQuery] = {}
    for pair in pairs:
        for query in _broken_in(pair, callback, project, spider_paths):
            firsts.setdefault((query.file, query.line, query.query), query)
    return sorted(firsts.values(), key=lambda query: (query.file, query.line))


def _broken_in(pair: PagePair, callback: str, project: Project, spider_paths: Sequence[str]) -> Iterator[BrokenQuery]:
    if not (pair.layout and pair.old and pair.new):
        return
    for read, query in _broken_reads(pair.layout, pair.old, pair.new):
        yield _as_written(query, read, project, spider_paths)
    if pair.layout.data:
        yield from _broken_paths(pair.layout.data, pair.old, pair.new, callback, project.files(spider_paths))


def _broken_reads(layout: Layout, old: Sample, new: Sample) -> Iterator[tuple[Read, BrokenQuery]]:
    """`old` is a page of the layout."""
    before, after = Replay(layout, old.page.root), Replay(layout, new.page.root)
    for read in layout.reads:
        if fault := _fault_of(read, before, after, is_same_page=old.labels.url == new.labels.url):
            given = _texts(before[read.key]), _texts(after[read.key])
            yield read, BrokenQuery(read.shown, read.file, read.line, fault, *given)


def _as_written(query: BrokenQuery, read: Read, project: Project, spider_paths: Sequence[str]) -> BrokenQuery:
    """Where and how the code has it today: the file may have been edited, and the query may stand in a constant.

    One that no string spells out, as with BeautifulSoup, gets the line of code that made it.
    """
    file = project.file(str(project.root / read.file))
    if lines := [node.lineno for node in (file.strings if file else ()) if node.value == query.query]:
        return replace(query, line=min(lines, key=lambda line: abs(line - read.line)))
    for literal in literals_for(read, [()], project, spider_paths):
        return replace(query, query=literal.query.text, file=literal.span.file.name, line=literal.line)
    code = file.text.split("\n")[read.line - 1 : read.line] if file else []
    return replace(query, code="".join(code).strip())


def _fault_of(read: Read, before: Replay, after: Replay, is_same_page: bool) -> str:
    """What is wrong with a read, or ''. Another page may lack an optional value, and has other texts anyway."""
    old, new = before[read.key], after[read.key]
    if not old.gives_any:
        return ""
    if not new.groups:
        return _fault_if_unreached(read, _texts(old), after)
    if not new.gives_any:
        return ReadStatus.LOST.value if is_same_page or read.usual.least_fill else ""
    return _fault_if_it_matches(read, before, after, is_same_page)


def _fault_if_it_matches(read: Read, before: Replay, after: Replay, is_same_page: bool) -> str:
    old, new, status = before[read.key], after[read.key], after.status(read.key)
    if status in (ReadStatus.SAME, ReadStatus.ABSENT) or _texts(old) == _texts(new):
        return ""
    if status is ReadStatus.MOVED:
        return _OTHER_TEXTS if is_same_page and _has_lost_its_texts(old, new, before) else ""
    return str(status.value)


def _has_lost_its_texts(old: Replayed, new: Replayed, before: Replay) -> bool:
    """A list gains and loses some records by itself. Of an element that is searched further, those queries tell."""
    return old.read.key in before.leaves and set(_texts(old)).isdisjoint(_texts(new))


def _fault_if_unreached(read: Read, old_texts: list[str], after: Replay) -> str:
    """A query that looks at any depth can be made on the whole page instead, which may show that it still serves."""
    if not read.xpath.startswith(_AT_ANY_DEPTH):
        return _UNREACHED
    anywhere = Replayed(read, [after.root], {})
    if not anywhere.gives_any:
        return _UNREACHED_AND_LOST
    return "" if _texts(anywhere) == old_texts else _UNREACHED


def _texts(replayed: Replayed) -> list[str]:
    """A text as the callback gets it, and an element as its tag with its text."""
    return [
        str(result) if isinstance(result, str) else f"<{result.tag}> {collapse(text_of(result))}"
        for result in replayed.taken
    ]


def _broken_paths(
    profile: DataProfile, old: Sample, new: Sample, callback: str, files: Sequence[SourceFile]
) -> Iterator[BrokenQuery]:
    """Paths are recorded without their lines, so those are sought in the spider's `files`."""
    places = KeyRewriter(profile, Moves([], [])).rewrite(files, callback)
    for need in profile.leaves:
        before, after = _values(old, need.path), _values(new, need.path)
        if before and not after:
            fault = "is no longer there"
        elif have_changed(set(map(type_of, before)), set(map(type_of, after)), parses_dates=True):
            fault = "has values of another type or form"
        else:
            continue
        yield BrokenQuery(title_of(need.path), *places.line_nearest_to(need.path), fault, before, after)


def _values(page: Sample, path: Path) -> list[Any]:
    values = list(islice(values_at(page.data, path, {}), _MOST_VALUES))
    for key in keys_in(path):
        values = masked_under(key, values)
    return values
