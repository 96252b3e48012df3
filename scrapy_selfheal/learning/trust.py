"""Whether what a callback has given on a page that passed for healthy may be learned from."""

from __future__ import annotations

from collections.abc import Sequence

from ..deciding.no_data import is_thin, obstacle
from ..model.history import StoredWrapper, filled_keys
from ..model.knowledge import Knowledge
from ..model.page import Page
from ..model.visit import Visit
from ..store.state import MOST_OUTPUTS
from ..values.packing import Item

_LEAST_KEYS = 3  # of an item without any blank, for that to show that its page has the content
_SEVERAL_BLANKS = 2  # beside a single value, which make an item sparse


def may_learn(visit: Visit, name: str, known: Knowledge) -> bool:
    """`name` is one of the visit's outputs."""
    page, items = visit.page, visit.run.outputs[name]
    if name not in known.state.outputs and len(known.state.outputs) >= MOST_OUTPUTS:
        return False
    filled = filled_keys(items)
    if not filled or not page.is_within(known.policy) or _may_be_a_stand_in(visit, name, filled, known):
        return False
    return not any(_is_still_needed(stored, page, items) for stored in known.history_of(name).wrappers)


def _may_be_a_stand_in(visit: Visit, name: str, filled: frozenset[str], known: Knowledge) -> bool:
    """On a page that stands in for the content, a spider often gets the heading and little else."""
    page, item = visit.page, visit.run.outputs[name][0]
    if not page.is_markup or len(filled) >= max(len(item), _LEAST_KEYS):
        return False
    if any(page.has_layout(stored.wrapper) for stored in known.history_of(name).taught[:1]):
        return False
    if obstacle(page.tree):
        return True
    return _is_sparse(item, filled, known.progress(name).most_keys, page.url) and is_thin(page.tree)


def _is_sparse(item: Item, filled: frozenset[str], most_keys: int, url: str) -> bool:
    """`filled` are the keys with a value on the item's page, and `most_keys` their number on the fullest page."""
    if len(filled) < most_keys and 2 * len(filled) <= max(len(item), most_keys):
        return True
    from_page = [key for key in filled if item.get(key) != url]
    return len(from_page) <= 1 and len(item) - len(filled) >= _SEVERAL_BLANKS


def _is_still_needed(repair: StoredWrapper, page: Page, items: Sequence[Item]) -> bool:
    """A broken spider looks sound on a page that happens to lack the fields that it has lost."""
    lost = [model.field for model in repair.wrapper.fields if model.name in repair.version.healed]
    if not lost or any(field.given(item) for field in lost for item in items):
        return False
    return repair.version.code == page.code.fingerprint and page.extraction(repair.wrapper).fits
