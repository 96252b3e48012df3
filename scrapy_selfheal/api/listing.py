"""Finds page types in a store by their names."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches
from urllib.parse import urlsplit

from ..page.text import fold, printable
from ..page.urls import site_of
from ..store import Store, StoreCorrupt, StoreError, StoreTooNew
from ..store.page_types import PageTypeStore, state_at
from ..store.retention import page_type_keys
from ..store.state import State
from ..store.transitions import Refused

_MOST_NAMED = 10


@dataclass
class Listed:
    key: str
    content: State | StoreError  # the error, if it cannot be read

    @property
    def name(self) -> str:
        return self.content.name if isinstance(self.content, State) else self.key

    @property
    def state(self) -> State:
        if isinstance(self.content, StoreError):
            raise self.content
        return self.content

    def page_type_store(self, store: Store) -> PageTypeStore:
        return PageTypeStore.of(store, self.state)

    def damage(self, store: Store) -> StoreError | None:
        """Why the state, or a wrapper that is in use, cannot be read."""
        try:
            for version in self.state.active():
                store.blob(self.key, version.blob)
        except (StoreCorrupt, StoreTooNew) as error:
            # A crawl may just have replaced the wrapper.
            is_stale = isinstance(self.content, State) and self.page_type_store(store).state() != self.content
            return None if is_stale else error
        return None


def page_types(store: Store) -> list[Listed]:
    listed = []
    for key in page_type_keys(store):
        try:
            if state := state_at(store, key):
                listed.append(Listed(key, state))
        except (StoreCorrupt, StoreTooNew) as error:
            listed.append(Listed(key, error))
    return sorted(listed, key=lambda entry: entry.name)


def matching(store: Store, text: str) -> list[Listed]:
    """The page type with this name or key; or else those with this name before the site; or else with it as a part."""
    listed = page_types(store)
    for matches in (
        [entry for entry in listed if text in (entry.name, entry.key, printable(entry.name, 200))],
        [entry for entry in listed if text == entry.name.rpartition("@")[0]],
        [entry for entry in listed if fold(text) and fold(text) in fold(entry.name)],
    ):
        if matches:
            return matches
    if not listed:
        raise Refused(f"The store at {store.location} is empty: crawl first, or name another store with --store.")
    for entry in listed:
        # A page type that cannot be read has lost its name, but its key starts with the name's words.
        if isinstance(entry.content, StoreError) and _letters(text) and _letters(text) in _letters(entry.key):
            return [entry]
    names = [entry.name for entry in listed]
    near = get_close_matches(text, names, 3, 0.5)
    raise Refused(
        f"No page type matches '{text}'. {'The nearest' if near else 'The store has'}: {_some(near or names)}."
    )


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))


def find(store: Store, text: str) -> Listed:
    matches = matching(store, text)
    if len(matches) > 1:
        raise Refused(f"'{text}' matches {len(matches)} page types: {_some([entry.name for entry in matches])}.")
    return matches[0]


def _some(names: list[str]) -> str:
    return ", ".join(names if len(names) <= _MOST_NAMED else [*names[:_MOST_NAMED], "..."])


def page_type_for_examples(store: Store, name: str, urls: Collection[str]) -> PageTypeStore:
    """The page type `spider[/callback][@site]`, which need not exist yet. `urls` are those of the example pages."""
    start, at, site = name.partition("@")
    spider, _, callback = start.rpartition("/") if "/" in start else (start, "", "parse")
    if not spider or not callback or (at and not site) or "/" in site or "://" in name:
        raise Refused(f"'{name}' is no page type: write SPIDER/CALLBACK, or SPIDER/CALLBACK@SITE for one site only.")
    if site:
        return PageTypeStore(store, spider, callback, site_of(site.lower().partition(":")[0]))
    # A site that has a page type of its own never looks at the one that serves all sites.
    states = [entry.content for entry in page_types(store) if isinstance(entry.content, State)]
    known = [other.site for other in states if (other.spider, other.callback) == (spider, callback)]
    sites = {site_of(urlsplit(url).hostname) for url in urls if url}
    meant = [host for host in known if host in sites] or ([""] if "" in known or not known else known)
    if len(meant) > 1:
        raise Refused(f"{spider}/{callback} has crawled several sites; add one of: {_some(['@' + s for s in meant])}.")
    return PageTypeStore(store, spider, callback, meant[0])
