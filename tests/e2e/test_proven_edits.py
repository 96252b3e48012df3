"""Once a repair has settled, pages like the earlier ones get the same edit without being judged again."""

import pytest

from scrapy_selfheal.store import decisions
from scrapy_selfheal.store.page_types import StateUpdate
from tests.sites import books, lists, stat
from tests.sites.computing import CHANGES, Sealing, sealed


def copies(count, **change):
    pages = list(lists(range(6, 10), **change).values())
    return {f"/copy/{n}": pages[n % 4] for n in range(count)}


def repaired(library, change):
    for _ in range(3):
        library.visit(Sealing, lists(range(10)))
    library.visit(Sealing, lists(range(10, 20), **change))  # of no known record


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_later_pages_give_the_same_items_and_few_are_judged(library, change):
    repaired(library, change)
    result = library.visit(Sealing, copies(40, **change), in_turn=True)
    assert result.items == list(map(sealed, books(range(30, 50)))) * 10
    assert stat(result, "pages/healed") == stat(result, "pages/restored") == 40
    assert 25 < stat(result, "pages/restored_by_routine") <= 37


def test_a_page_with_something_new_is_judged(library):
    repaired(library, CHANGES["one class"])
    pages = copies(30, **CHANGES["one class"])
    pages["/copy/26"] = pages["/copy/26"].replace('class="author"', 'class="writer"')
    result = library.visit(Sealing, pages, in_turn=True)
    assert result.items == (list(map(sealed, books(range(30, 50)))) * 8)[:150]
    assert stat(result, "pages/restored_by_routine") > 15


def test_a_repair_that_is_rolled_back_is_not_repeated(library):
    repaired(library, CHANGES["one class"])
    library.type_store().commit([StateUpdate(lambda state, _: decisions.roll_back(state, None))])
    result = library.visit(Sealing, copies(20, **CHANGES["one class"]), in_turn=True)
    assert {item["price"] for item in result.items} == {None}
