"""What follows on restored pages: repairs, and a spider that has been edited."""

import pytest

from scrapy_selfheal.store import decisions
from scrapy_selfheal.store.page_types import StateUpdate
from tests.sites import BOOKS, Visitor, books, lists, read_book
from tests.sites.computing import Sealing, Soup, restyled, sealed


def test_a_corrected_spider_gets_the_real_page_and_closes_the_incident(library):
    class Corrected(Visitor):
        def parse(self, response):
            flags.extend(response.flags)
            yield from map(sealed, map(read_book, response.css(".book")))
            for card in response.css("article.card"):
                texts = (card.css(f"{css}::text").get() for css in ("h2 a", ".by", ".cost", ".code", ".honour"))
                yield sealed(dict(zip(BOOKS[0], texts, strict=True)))

    flags = []
    library.visit(Sealing, lists(range(3)))
    library.visit(Sealing, lists(range(3, 6), "new"))
    result = library.visit(Corrected, lists(range(6, 12), "new"))
    assert (result.items, result.warnings, flags) == (list(map(sealed, books(range(30, 60)))), [], [])
    assert [incident.status for incident in library.state().incidents] == ["closed"]
    assert not any(version.is_repair for version in library.state().active())


def test_a_spider_that_has_gained_a_query_is_restored_again_after_one_trial(library):
    class Edited(Sealing):
        heading = "h1::text"

    library.visit(Sealing, lists(range(3)))
    assert len(library.visit(Edited, lists(range(3, 7), "new")).items) == 15
    assert library.visit(Edited, lists(range(7, 9), "new")).items == list(map(sealed, books(range(35, 45))))


@pytest.mark.parametrize(
    ("spider", "change"), [(Sealing, {"layout": "new"}), (Soup, {"change": restyled})], ids=["rebuilt", "renamed"]
)
def test_a_repair_waits_for_approval_and_can_be_rolled_back(library, spider, change):
    def decide(decision):
        library.type_store().commit([StateUpdate(lambda state, _: decision(state, None))])

    def visit(recovery):
        settings = {"SELFHEAL_REQUIRE_APPROVAL": True, "SELFHEAL_RECOVERY": recovery}
        return len(library.visit(spider, lists(range(3, 6), **change), settings).items)

    library.visit(spider, lists(range(3)))
    assert (visit("full"), visit("off")) == (15, 0)
    decide(decisions.approve)
    assert visit("off") == 15
    decide(decisions.roll_back)
    assert visit("full") == 0


def test_repairs_are_shared_through_redis(library, redis_url):
    store = {"SELFHEAL_STORE": redis_url}
    library.visit(Sealing, lists(range(3)), store)
    library.visit(Sealing, lists(range(3, 6), "new"), store)
    later = library.visit(Sealing, lists([7], "new"), store | {"SELFHEAL_RECOVERY": "off"})
    assert later.items == list(map(sealed, books(range(35, 40))))


def test_pages_are_rebuilt_where_none_may_be_stored(library, store_path):
    private = {"SELFHEAL_MAX_STORED_PAGES": 0}
    library.visit(Sealing, lists(range(3)), private)
    assert library.visit(Sealing, lists([4], "new"), private).items == list(map(sealed, books(range(20, 25))))
    assert not list(store_path.rglob("*.html.gz"))
