"""The check of JSON before the callback, and what a healthy page teaches of it."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ..changes import ChangeKey
from ..data.code import keys_named
from ..data.model import DataProfile
from ..data.needs import PARSERS, Check, Evidence, documents_seen, observe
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
    """Of a healthy page, with the `reads` that were made on it."""
    page, run = visit.page, visit.run
    of_data = [read for read in reads if (read.setting and SCRIPT in read.setting.traits) or "/@" in read.xpath]
    may_parse = any(read.setting and SCRIPT in read.setting.traits for read in reads) or PARSERS & page.code.names
    if not (may_parse if page.is_markup else page.is_json):
        return None
    outputs = [item for items in run.outputs.values() for item in items]
    items = [item for name, own in run.outputs.items() if output_kind(name) == "item" for item in own]
    evidence = Evidence(page.code.keys, page.code.names, keys_named(run.queries), of_data, outputs, items)
    return observe(page.read_data(), page.root, evidence, earlier.data if earlier else None, policy.most_depth)


def lost_paths(layouts: Sequence[Layout], page: Page) -> tuple[Layout, tuple[Path, ...]] | None:
    """The fullest layout of which a page has lost needs, with those. If another is whole, that takes new keys."""
    profiles = sorted(((old, old.data) for old in layouts if old.data), key=lambda pair: -len(pair[1].needs))
    found = [(old, profile, lost) for old, profile in profiles if (lost := _lost(profile, page))]
    if found and len(found) < len(layouts):
        known = frozenset[int]().union(*(profile.known for _, profile in profiles))
        found = [(old, profile, lost) for old, profile, _ in found if (lost := _lost(profile, page, known))]
    return (found[0][0], found[0][2]) if found else None


def _lost(profile: DataProfile, page: Page, known: Collection[int] | None = None) -> tuple[Path, ...]:
    roots = {
        need.path[0]: [
            own.value for own in documents_seen(profile.source(need.path), need.path[0], page.data, page.root)
        ]
        for need in profile.inside[()]
    }
    lost = Check(profile, roots, page.code.date_formats is not None, known).lost()
    dropped = profile.spelt - page.code.keys if lost else ()  # the developer has taken them out
    return tuple(path for path in lost if not any(key in dropped for key in keys_in(path)))


def top_keys(page: Page) -> frozenset[int]:
    """What tells the kinds of response apart that a callback cannot read."""
    if page.is_markup:
        return frozenset(map(digest, page.data.names))
    tops = (own.value[0] if isinstance(own.value, list) and own.value else own.value for own in page.data.documents(""))
    return frozenset(digest(key) for top in tops if isinstance(top, dict) for key in top)


def holds_records(page: Page) -> bool:
    return page.html.count('":') > _NOTICE


def passes_over(page: Page) -> ChangeKey:
    """How it is noted that the spider had no use for such JSON from the start."""
    return ChangeKey("unused json", detail=str(sum(top_keys(page))))


def is_of_another_kind(old: Layout, page: Page, state: State, has_worked: bool) -> bool:
    """Whether a page is one that the spider never could read, and so no changed one."""
    is_elsewhere = page.url_pattern not in old.url_patterns and (has_worked or not state.crawls)
    return is_elsewhere or (not page.is_markup and passes_over(page) in state.accepted)
