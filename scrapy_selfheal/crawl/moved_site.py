"""Follows a site to another host: the new page type starts with what is known of the old one."""

from __future__ import annotations

import logging
from functools import partial

from ..healing.moved_site import needs_old_site
from ..model.page import Page
from ..page.text import printable
from ..store import transitions
from ..store.page_types import PageTypeStore, StateUpdate
from ..store.state import State
from .compat import in_thread
from .page_type import LivePageType
from .registry import PageTypeRegistry
from .reporter import Reporter
from .responses import Name
from .traffic import MOST_SITES, Traffic

_ENOUGH_HEALTHY = 5  # pages, after which a new page type needs nothing of another site
_MOST_TRIES = 5  # pages that are compared with the old site


def may_have_moved(page_type: LivePageType) -> bool:
    state = page_type.known.state
    return not (state.last_version or state.layouts or page_type.known.incidents.pages["healthy"] >= _ENOUGH_HEALTHY)


async def follow(
    name: Name,
    page_type: LivePageType,
    page: Page,
    registry: PageTypeRegistry,
    traffic: Traffic,
    reporter: Reporter,
) -> None:
    """For the first pages of a page type of which nothing is known: take over what is known of its old site."""
    redirected = traffic.moved_from.get(name[2])
    site = redirected or _absent_site(name, registry, traffic)
    if not site or not name[2]:
        return
    async with page_type.moving:
        if not may_have_moved(page_type) or page_type.moves_tried >= _MOST_TRIES:
            return
        page_type.moves_tried += 1
        type_store = registry.type_store((name[0], name[1], site))
        if found := await in_thread(partial(_inheritance, type_store, None if redirected else page, name[2])):
            old, update = found
            page_type.known.add([update])
            await page_type.sync()
            here = printable(page_type.known.state.name, 200)
            reporter.log(
                logging.INFO,
                f"{here}: the site may have moved, so what is known of {printable(old.name, 200)} is tried.",
            )


def _absent_site(name: Name, registry: PageTypeRegistry, traffic: Traffic) -> str | None:
    """The site that a callback read last, if it keeps to very few and this crawl does not ask for that one."""
    known = [state for other, state in registry.known.items() if other[1] == name[1] and state.crawls and other[2]]
    asked = traffic.sites.get(name[1], set())
    if not known or len(known) >= MOST_SITES or len(asked) >= MOST_SITES:
        return None
    last = max(known, key=lambda state: (state.last_answered_crawl or state.crawls[-1]).started)
    return None if last.site in asked else last.site


def _inheritance(type_store: PageTypeStore, page: Page | None, site: str) -> tuple[State, StateUpdate] | None:
    """The old site's state, and the update that takes it over. With a `page`, only if that shows the need."""
    snapshot = type_store.snapshot()
    old = snapshot.state
    if not old.crawls or snapshot.damage or (page and not needs_old_site(old, snapshot.contents, page, site)):
        return None
    blobs = {blob: type_store.store.blob(type_store.key, blob) for blob in old.blobs()}
    return old, StateUpdate(partial(transitions.take_over, old), [], blobs, snapshot.contents)
