"""Whether a page on a host that a callback has never met is of a site that it knows."""

from __future__ import annotations

from collections.abc import Mapping

from ..page.fingerprints import resemblance
from ..page.text import digest
from ..policy import SAME_LAYOUT
from ..reads.model import DOCUMENT
from ..reads.replay import Replay, Status
from ..store.state import State
from ..wrapper.model import Wrapper
from .layouts import layouts_for, suspicion
from .page import CrawledPage
from .tracker import histories_of


def needs_old_site(old: State, wrappers: Mapping[str, Wrapper], page: CrawledPage, site: str) -> bool:
    """Where no redirect says that the site has moved: the callback reads nothing, or less of a related site."""
    layouts, histories = layouts_for(old, page), histories_of(old, wrappers)
    taught = [layout.wrapper for history in histories.values() for layout in history.taught]
    if not page.is_markup or old.is_new_to(page.code.arguments):
        return False
    is_related = _shares_a_name(old.site, site) or any(_shares_the_frame(wrapper, page) for wrapper in taught)
    if layouts and layouts[0].reads:
        found = suspicion(layouts, histories, page, is_alert=True, is_sampled=True)
        if found is None or not found.broken:
            return False
        replay = Replay(found.layout, page.root)
        needed = (read.key for read in found.layout.reads if read.scope == DOCUMENT and read.usual.least_fill)
        is_related |= resemblance(found.layout.names, page.names) >= SAME_LAYOUT
        return is_related or all(replay.status(key) is Status.LOST for key in needed)
    extractions = [page.extraction(wrapper) for wrapper in taught]
    if not extractions or any(found.fits for found in extractions):
        return False
    return is_related or not any(found.rows for found in extractions)


def _shares_a_name(one: str, other: str) -> bool:
    """As shop.lamps.com and lamps.co.uk do."""
    ours, theirs = ({label for label in site.split(".")[:-1] if len(label) > 3} for site in (one, other))
    return bool(ours & theirs) and not one.replace(".", "").isdigit()


def _shares_the_frame(wrapper: Wrapper, page: CrawledPage) -> bool:
    texts = {digest(text.text.lower()) for text in page.tree.texts}
    return 2 * len(texts & wrapper.template) > len(wrapper.template) > 0
