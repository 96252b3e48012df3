"""The check of JSON before the callback, and what a healthy page teaches of it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from ..changes import ChangeKey
from ..data.code import keys_named
from ..data.model import DataProfile
from ..data.needs import PARSERS, Check, Usage, documents_seen, observe
from ..data.paths import Path, keys_in
from ..model.page import Page
from ..model.visit import Visit
from ..outputs import output_kind
from ..page.text import digest
from ..policy import Policy
from ..reads.model import Read
from ..reads.setting import SCRIPT
from ..store.state import Layout, State

_NOTICE = 10  # keys, up to which a response only says something


def profile_of(visit: Visit, reads: Sequence[Read], earlier: Layout | None, policy: Policy) -> DataProfile | None:
    """What a callback needs of the JSON of a healthy page, on which it has made these `reads`."""
    page = visit.page
    if not _may_parse_json(page, reads):
        return None
    profile = earlier.data if earlier else None
    return observe(page.read_data(), page.root, _evidence(visit, reads), profile, policy.most_depth)


def reads_a_script(read: Read) -> bool:
    return read.setting is not None and SCRIPT in read.setting.traits


def _may_parse_json(page: Page, reads: Sequence[Read]) -> bool:
    if not page.is_markup:
        return page.is_json
    return any(map(reads_a_script, reads)) or not PARSERS.isdisjoint(page.code.names)


def _evidence(visit: Visit, reads: Sequence[Read]) -> Usage:
    code, run = visit.page.code, visit.run
    of_data = [read for read in reads if reads_a_script(read) or "/@" in read.xpath]
    outputs = [output for given in run.outputs.values() for output in given]
    items = [item for name, given in run.outputs.items() if output_kind(name) == "item" for item in given]
    return Usage(code.keys, code.names, keys_named(run.queries), of_data, outputs, items)


def lost_paths(layouts: Sequence[Layout], page: Page) -> tuple[Layout, tuple[Path, ...]] | None:
    """The fullest layout of which a page has lost needs, with those. If another is whole, that takes new keys."""
    profiles = sorted(
        ((layout, layout.data) for layout in layouts if layout.data), key=lambda pair: -len(pair[1].needs)
    )
    losses = _losses(profiles, page)
    if losses and len(losses) < len(layouts):
        known = frozenset[int]().union(*(profile.known for _, profile in profiles))
        losses = _losses([(loss.layout, loss.profile) for loss in losses], page, known)
    return (losses[0].layout, losses[0].paths) if losses else None


class _Loss(NamedTuple):
    layout: Layout
    profile: DataProfile
    paths: tuple[Path, ...]


def _losses(
    profiles: Sequence[tuple[Layout, DataProfile]], page: Page, known: Collection[int] | None = None
) -> list[_Loss]:
    return [_Loss(layout, profile, paths) for layout, profile in profiles if (paths := _lost(profile, page, known))]


def _lost(profile: DataProfile, page: Page, known: Collection[int] | None) -> tuple[Path, ...]:
    roots = {need.path[0]: _documents(profile, need.path, page) for need in profile.inside[()]}
    lost = Check(profile, roots, page.code.date_formats is not None, known).lost()
    dropped = profile.spelt - page.code.keys if lost else ()  # the developer has taken them out
    return tuple(path for path in lost if not any(key in dropped for key in keys_in(path)))


def _documents(profile: DataProfile, path: Path, page: Page) -> list[Any]:
    """The values of the page's documents that a path starts in."""
    return [document.value for document in documents_seen(profile.source(path), path[0], page.data, page.root)]


def top_keys(page: Page) -> frozenset[int]:
    """What tells the kinds of response apart that a callback cannot read."""
    if page.is_markup:
        return frozenset(map(digest, page.data.names))
    values = (document.value for document in page.data.documents(""))
    tops = (value[0] if isinstance(value, list) and value else value for value in values)
    return frozenset(digest(key) for top in tops if isinstance(top, dict) for key in top)


def holds_records(page: Page) -> bool:
    return page.html.count('":') > _NOTICE


def passes_over(page: Page) -> ChangeKey:
    """How it is noted that the spider had no use for such JSON from the start."""
    return ChangeKey("unused json", detail=str(sum(top_keys(page))))


def is_of_another_kind(layout: Layout, page: Page, state: State, has_worked: bool) -> bool:
    """Whether a page is one that the spider never could read, and so no changed one."""
    is_elsewhere = page.url_pattern not in layout.url_patterns and (has_worked or not state.crawls)
    return is_elsewhere or (not page.is_markup and passes_over(page) in state.accepted)
