"""Finds page types in a store by their names."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from urllib.parse import urlsplit

from ..page.text import fold, printable
from ..page.urls import site_of
from ..store.base import Store
from ..store.decisions import Refused
from ..store.errors import StoreCorrupt, StoreError, StoreTooNew
from ..store.page_types import PageTypeStore, state_at
from ..store.retention import page_type_keys
from ..store.state import State

_MOST_NAMED = 10  # page types in a message
_MOST_SUGGESTED = 3
_LEAST_LIKENESS = 0.5  # of a suggested name to the one that was typed


@dataclass
class Listed:
    """One page type of a store, whose state may be unreadable."""

    key: str
    content: State | StoreError  # the error, if it cannot be read

    @property
    def is_readable(self) -> bool:
        return isinstance(self.content, State)

    @property
    def name(self) -> str:
        return self.state.name if self.is_readable else self.key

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
            is_stale = self.is_readable and self.page_type_store(store).state() != self.content
            return None if is_stale else error
        return None


def page_types(store: Store) -> list[Listed]:
    """All the page types of a store, in the order of their names."""
    listed = []
    for key in page_type_keys(store):
        try:
            if state := state_at(store, key):
                listed.append(Listed(key, state))
        except (StoreCorrupt, StoreTooNew) as error:
            listed.append(Listed(key, error))
    return sorted(listed, key=lambda entry: entry.name)


def readable(listed: Iterable[Listed]) -> list[Listed]:
    """The page types whose state can be read."""
    return [entry for entry in listed if entry.is_readable]


def states_of_spider(store: Store, spider: str) -> list[State]:
    """The states of a spider's page types, as far as they can be read."""
    return [entry.state for entry in readable(page_types(store)) if entry.state.spider == spider]


def matching(store: Store, text: str) -> list[Listed]:
    """The page type with this name or key; or else those with this name before the site; or else with it as a part."""
    listed = page_types(store)
    if not listed:
        raise Refused(f"The store at {store.location} is empty: crawl first, or name another store with --store.")
    if matches := _by_name(listed, text) or _unreadable_by_key(listed, text):
        return matches
    names = [entry.name for entry in listed]
    if near := get_close_matches(text, names, _MOST_SUGGESTED, _LEAST_LIKENESS):
        raise Refused(f"No page type matches '{text}'. The nearest: {_some(near)}.")
    raise Refused(f"No page type matches '{text}'. The store has: {_some(names)}.")


def _by_name(listed: list[Listed], text: str) -> list[Listed]:
    if exact := [entry for entry in listed if text in (entry.name, entry.key, printable(entry.name, 200))]:
        return exact
    if of_any_site := [entry for entry in listed if text == entry.name.rpartition("@")[0]]:
        return of_any_site
    if not fold(text):
        return []
    return [entry for entry in listed if fold(text) in fold(entry.name)]


def _unreadable_by_key(listed: list[Listed], text: str) -> list[Listed]:
    """A page type that cannot be read has lost its name, but its key starts with the name's words."""
    if not _letters(text):
        return []
    unreadable = (entry for entry in listed if not entry.is_readable)
    return [entry for entry in unreadable if _letters(text) in _letters(entry.key)][:1]


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))


def find(store: Store, text: str) -> Listed:
    """The one page type that a text matches. Raises `Refused` for none or several."""
    matches = matching(store, text)
    if len(matches) > 1:
        raise Refused(f"'{text}' matches {len(matches)} page types: {_some([entry.name for entry in matches])}.")
    return matches[0]


def _some(names: list[str]) -> str:
    return ", ".join(names if len(names) <= _MOST_NAMED else [*names[:_MOST_NAMED], "..."])


def page_type_for_examples(store: Store, name: str, urls: Collection[str]) -> PageTypeStore:
    """The page type `spider[/callback][@site]`, which need not exist yet. `urls` are those of the example pages."""
    spider, callback, site = parts_of(name)
    if site:
        return PageTypeStore(store, spider, callback, site_of(site.lower().partition(":")[0]))
    crawled_sites = [state.site for state in states_of_spider(store, spider) if state.callback == callback]
    sites = _sites_meant(crawled_sites, urls)
    if len(sites) > 1:
        endings = _some([f"@{site}" for site in sites])
        raise Refused(f"{spider}/{callback} has crawled several sites; add one of: {endings}.")
    return PageTypeStore(store, spider, callback, sites[0])


def parts_of(name: str) -> tuple[str, str, str]:
    """Split the name of a page type into its spider, callback and site.

    >>> parts_of("shop@example.com")
    ('shop', 'parse', 'example.com')
    """
    start, at, site = name.partition("@")
    spider, _, callback = start.rpartition("/") if "/" in start else (start, "", "parse")
    lacks_a_part = not spider or not callback or (at and not site)
    if lacks_a_part or "/" in site or "://" in name:
        raise Refused(f"'{name}' is no page type: write SPIDER/CALLBACK, or SPIDER/CALLBACK@SITE for one site only.")
    return spider, callback, site


def _sites_meant(known: list[str], urls: Collection[str]) -> list[str]:
    """Which of a callback's known sites examples from these URLs may be for. '' stands for all sites."""
    # A site that has a page type of its own never looks at the one that serves all sites.
    shown = {site_of(urlsplit(url).hostname) for url in urls if url}
    if both := [site for site in known if site in shown]:
        return both
    if "" in known or not known:
        return [""]
    return known
