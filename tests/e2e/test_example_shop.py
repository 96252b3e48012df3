"""The example shop's unchanged spider, against spiders rewritten by hand for each redesign."""

import pytest
from catalog.spiders.shop import ShopSpider
from catalog.spiders.shop_rewritten import RedesignSpider, SecondRedesignSpider

from example_project.sites import SiteServer
from example_project.sites.data import PRODUCTS

REWRITTEN = {"redesign": RedesignSpider, "second_redesign": SecondRedesignSpider}


@pytest.fixture
def server(crawl):
    """The shop, once the spider has crawled its original layout."""
    with SiteServer() as server:
        assert crawl(ShopSpider, base_url=server.url).warnings == []
        yield server


def feed(result):
    return sorted(result.items, key=lambda product: product.url)


def by_hand(crawl, server, layout):
    server.layout = layout
    products = feed(crawl(REWRITTEN[layout], addon=False, base_url=server.url))
    assert len(products) == len(PRODUCTS)
    return products


def test_the_feed_equals_a_rewritten_spiders_after_each_redesign(crawl, server):
    for layout in REWRITTEN:
        wanted = by_hand(crawl, server, layout)
        healed = crawl(ShopSpider, base_url=server.url)
        assert feed(healed) == wanted
        # An incident for each page type; a repair each for the product links, the next-page link and the products.
        assert (len(healed.warnings), healed.stats["selfheal/repairs/promoted"]) == (2, 3)
        assert healed.stats["selfheal/incidents/needing_person"] == 0
        repaired = crawl(ShopSpider, {"SELFHEAL_RECOVERY": "off"}, base_url=server.url)
        assert feed(repaired) == wanted
        assert ["known incident" in warning for warning in repaired.warnings] == [True] * 2


def test_the_feed_holds_with_two_layouts_at_once_and_a_robot_check_in_mid_crawl(crawl, server):
    blocked = PRODUCTS[16:22]
    for layouts in (("original", "redesign"), ("redesign", "second_redesign")):
        server.robot_check = set()
        wanted = by_hand(crawl, server, layouts[1])
        server.layout, server.robot_check = layouts, {product.path for product in blocked}
        healed = crawl(ShopSpider, base_url=server.url)
        assert feed(healed) == [each for each in wanted if each.url.removeprefix(server.url) not in server.robot_check]
        assert healed.stats["selfheal/pages/no_data"] == len(blocked)
        assert "selfheal/pages/failed" not in healed.stats
