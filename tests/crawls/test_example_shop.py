"""The example shop's unchanged spider, against spiders rewritten by hand for each redesign."""

import sys
from pathlib import Path

import pytest

from example_project.sites import SiteServer

sys.path.insert(0, str(Path(__file__).parents[2] / "example_project"))
from catalog.spiders import shop


@pytest.fixture
def server():
    with SiteServer() as server:
        yield server


def feed(result):
    return sorted(result.dicts, key=lambda item: item["url"])


def test_feed_equals_a_rewritten_spiders_after_each_redesign(crawl, server):
    learned = crawl(shop.ShopSpider, base_url=server.url)
    assert learned.warnings == []
    for layout in ("redesign", "second_redesign"):
        server.layout = layout
        healed = crawl(shop.ShopSpider, base_url=server.url)
        print(*healed.messages(), sep="\n")
        assert feed(healed) == feed(learned)
