"""Whether a page on a host that a callback has never met is of a site that it knows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tldextract.tldextract import ExtractResult, TLDExtract

from ..checks.detectors import diagnose
from ..model.knowledge import Knowledge
from ..model.layouts import layouts_for
from ..model.page import Page
from ..model.visit import Visit
from ..page.fingerprints import resemblance
from ..page.text import digest
from ..policy import SAME_LAYOUT, Policy
from ..reads.model import DOCUMENT
from ..reads.replay import ReadStatus, Replay
from ..store.state import State
from ..wrapper.model import Wrapper
from ..wrapper.repair import Content

_SPLIT_HOST = TLDExtract(suffix_list_urls=(), cache_dir=None)  # by the list that it ships with: it fetches nothing


def needs_old_site(old: State, contents: Mapping[str, Content], page: Page, site: str) -> bool:
    """Where no redirect says that the site has moved: the callback reads nothing, or less of a related site."""
    if not page.is_markup or old.is_new_to(page.code.arguments):
        return False
    known = Knowledge(old, contents, Policy())
    taught = [stored.wrapper for history in known.histories.values() for stored in history.taught]
    is_related = _shares_a_name(old.site, site) or _shares_a_frame(taught, page)
    layouts = layouts_for(old, page)
    if layouts and layouts[0].reads:
        return _reads_need_it(page, known, is_related)
    return _wrappers_need_it(page, taught, is_related)


def _reads_need_it(page: Page, known: Knowledge, is_related: bool) -> bool:
    diagnosis = diagnose(Visit(page, is_sampled=True), known)
    if diagnosis is None or not diagnosis.broken:
        return False
    layout = diagnosis.layout
    if is_related or resemblance(layout.names, page.names) >= SAME_LAYOUT:
        return True
    replay = Replay(layout, page.root)
    usual = (read for read in layout.reads if read.scope == DOCUMENT and read.usual.least_fill)
    return all(replay.status(read.key) is ReadStatus.LOST for read in usual)


def _wrappers_need_it(page: Page, wrappers: Sequence[Wrapper], is_related: bool) -> bool:
    """For a callback without reads, the wrappers that it has taught tell what it gets."""
    extractions = [page.extraction(wrapper) for wrapper in wrappers]
    if not extractions or any(found.fits for found in extractions):
        return False
    return is_related or not any(found.rows for found in extractions)


def _shares_a_name(one: str, other: str) -> bool:
    """As shop.lamps.com and lamps.co.uk do."""
    ours, theirs = (_SPLIT_HOST(site) for site in (one, other))
    return not ours.ipv4 and not _names(ours).isdisjoint(_names(theirs))


def _names(host: ExtractResult) -> set[str]:
    """Of a host under a suffix that is not a public one, the last label is taken for that."""
    return {host.domain} if host.suffix else set(host.subdomain.split(".")[-1:]) - {""}


def _shares_a_frame(wrappers: Sequence[Wrapper], page: Page) -> bool:
    """Whether a page has most of the texts that all the pages of some wrapper had."""
    if not wrappers:
        return False
    texts = {digest(text.text.lower()) for text in page.tree.texts}
    return any(2 * len(texts & wrapper.template) > len(wrapper.template) for wrapper in wrappers)
