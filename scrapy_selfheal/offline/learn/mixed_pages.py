"""Finds the pages of the changed site in a folder or a cache that also has pages from before the change.

Learning from one would make its mark-up count as healthy, and the fields that it lacks as optional.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ...page.text import printable
from ...store.base import Store
from ...store.page_types import PageTypeStore
from ...store.state import State
from ...values.packing import is_blank, unpack_item
from ..job import Outcome, TrialResult
from .adding import keys_from_crawls


def poorer_pages(outcome: Outcome, store: Store) -> dict[int, set[str]]:
    """Find the pages that lack keys which every crawled item and some other page had.

    Returns the lacking keys by a page's number.
    """
    poorer = {}
    for name, pages in _keys_by_page_type(outcome.results).items():
        always, ever = keys_from_crawls(PageTypeStore(store, *name), outcome.code, outcome.names)
        whole_pages = [keys for keys in pages.values() if always <= keys]
        if not whole_pages:  # then they are judged together, when they are added
            continue
        given_elsewhere = ever.union(*whole_pages)
        for number, keys in pages.items():
            if always - keys and keys <= given_elsewhere:
                poorer[number] = always - keys
    return poorer


def notes_on_gaps(outcome: Outcome, store: Store) -> Iterator[str]:
    """Warn of the fields that only some pages give, in page types that nothing is known of.

    There only a person can tell a changed page from a sold-out one.
    """
    for name, pages in _keys_by_page_type(outcome.results).items():
        if PageTypeStore(store, *name).state():
            continue
        counts = Counter(key for keys in pages.values() for key in keys)
        gaps = [f"{key} (on {count} of {len(pages)})" for key, count in sorted(counts.items()) if count < len(pages)]
        if gaps:
            yield (
                f"{printable(State(*name).name, 200)}: only some pages give {printable(', '.join(gaps), 300)}. "
                "If the others are of the changed site, they will not be healed: `forget` it, and learn without them"
            )


def _keys_by_page_type(pages: Sequence[TrialResult]) -> dict[tuple[str, str, str], dict[int, set[str]]]:
    """The keys that have a value in any item of a page, by the page's number. Pages without one are left out."""
    found: dict[tuple[str, str, str], dict[int, set[str]]] = defaultdict(dict)
    for number, page in enumerate(pages):
        keys = {str(key) for item in page.items for key, value in unpack_item(item).items() if not is_blank(value)}
        if keys and page.page_type:
            found[page.page_type][number] = keys
    return found
