"""Which page types a store holds: its bound, and the names that crawls have had no budget for."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from .base import DocumentWrite, Store
from .codec import decode, encode
from .errors import StoreCorrupt, StoreTooNew
from .notices import NOTICES
from .page_types import state_at
from .state import PassedOver, State

PASSED_OVER = "passed-over"  # no page type has this key, as theirs end in a hash
OTHER_KEYS = frozenset({PASSED_OVER, NOTICES})  # than those of page types
MOST_PASSED_OVER = 50_000
_KEPT = 0.9  # of the bound, so that not every crawl has to read the whole store


def page_type_keys(store: Store) -> list[str]:
    """The keys of a store that belong to page types."""
    return [key for key in store.keys() if key not in OTHER_KEYS]  # noqa: SIM118 (no dict)


def passed_over(store: Store) -> list[int]:
    """The digests of the page types that crawls have had no budget for."""
    return _names(store.read(PASSED_OVER), store)


def add_passed_over(store: Store, names: Collection[int]) -> None:
    """Remember more page types that a crawl had no budget for. The oldest go where there are too many."""

    def change(document: bytes | None) -> DocumentWrite:
        earlier = (name for name in _names(document, store) if name not in names)
        return DocumentWrite(encode(PassedOver([*earlier, *names][-MOST_PASSED_OVER:])), {}, ())

    store.update(PASSED_OVER, change)


def _names(document: bytes | None, store: Store) -> list[int]:
    return decode(document, PassedOver, f"{PASSED_OVER} in {store.location}").names if document else []


def drop_surplus(store: Store, most: int, in_use: Collection[str], note: Callable[[str, str], None]) -> None:
    """Delete the page types that one crawl alone has met, and then those met longest ago.

    `note` is told the key and the name of each as it goes, as the store may fail before the last.
    """
    keys = page_type_keys(store)
    if len(keys) <= most:
        return
    ranked = sorted(_droppable(store, [key for key in keys if key not in in_use]))
    surplus = len(keys) - max(int(most * _KEPT), 1)
    for page_type in ranked[:surplus]:
        if store.revision(page_type.key) == page_type.revision:  # or else another worker is at it
            store.delete(page_type.key)
            note(page_type.key, page_type.name)


class _Droppable(NamedTuple):
    """These sort in the order in which they go."""

    was_met_again: bool
    last_met: str
    key: str
    name: str
    revision: str | None


def _droppable(store: Store, keys: list[str]) -> Iterator[_Droppable]:
    for key in keys:
        with suppress(StoreCorrupt, StoreTooNew):  # what cannot be read may be of any worth
            revision = store.revision(key)
            if (state := state_at(store, key)) and _can_be_learned_again(state):
                yield _Droppable(len(state.crawls) > 1, state.last_crawl_start, key, state.name, revision)


def _can_be_learned_again(state: State) -> bool:
    return not state.incidents and all(version.learned_from == "spider" for version in state.versions)
