"""Stores that releases wrote. Every later release must open them whole, and heal from them. Never rewrite one."""

import json
import re
import shutil
from collections import Counter
from html import escape
from pathlib import Path

import pytest
from catalog.spiders.shop import ShopSpider

from example_project.sites import SiteServer
from example_project.sites.data import PRODUCTS
from scrapy_selfheal.store import open_store
from scrapy_selfheal.store.base import FORMAT
from scrapy_selfheal.store.codec import encode
from scrapy_selfheal.store.page_types import PageTypeStore, state_at

RELEASED = sorted((Path(__file__).parent / "released").iterdir())


def by_url(items):
    """Without the field that the shop's spider has gained since."""
    older = ({key: value for key, value in item.items() if key != "stock_value"} for item in items)
    return sorted(older, key=lambda item: item["url"])


def products_at(base):
    as_shown = ("name", "brand", "sku", "price", "stock", "released", "tags", "warranty")
    return by_url(
        {name: getattr(product, name) for name in as_shown}
        | {"url": base + product.path, "image": base + product.image, "description": "".join(product.description)}
        for product in PRODUCTS
    )


def test_the_current_format_has_a_store():
    assert f"format-{FORMAT}" in [folder.name for folder in RELEASED]


@pytest.fixture(params=RELEASED, ids=lambda folder: folder.name)
def released(request, store_path):
    """The example shop: learned on its original layout, and repaired after its first redesign."""
    return open_store(str(shutil.copytree(request.param, store_path)))


def test_every_version_and_page_is_read(released):
    type_stores = [PageTypeStore.of(released, state_at(released, key)) for key in released.keys()]  # noqa: SIM118
    assert len(type_stores) == 2
    for type_store in type_stores:
        snapshot = type_store.snapshot()
        assert snapshot.damage == []
        assert {version.learned_from for version in snapshot.state.active()} == {"spider", "repair"}
        assert {incident.status for incident in snapshot.state.incidents} == {"repaired"}
        samples = [sample for version in snapshot.state.versions for sample in type_store.samples(version)]
        assert samples
        assert all(sample.items or sample.labelled() for sample in samples)


@pytest.mark.parametrize(("layout", "recovery"), [("original", "full"), ("redesign", "off")])
def test_its_wrappers_still_know_their_layouts(released, crawl, layout, recovery):
    incidents = sum(len(state_at(released, key).whole_incidents) for key in released.keys())  # noqa: SIM118
    known = incidents if layout == "redesign" else 0
    with SiteServer() as server:
        server.layout = layout
        result = crawl(ShopSpider, {"SELFHEAL_RECOVERY": recovery}, base_url=server.url)
    assert by_url(map(vars, result.items)) == products_at(server.url)
    assert sum("known incident" in warning for warning in result.warnings) == known
    # The first release kept nothing to restore a page with, so the callback raises, and its items are filled in.
    was_filled_in = bool(known) and "selfheal/pages/restored" not in result.stats
    assert len(result.warnings) == known + was_filled_in


def test_a_redesign_that_it_has_not_seen_is_recovered_and_repaired(released, crawl, store_path, tmp_path):
    """No healthy crawl comes first, so all that recovery knows of the fields is what the release stored."""
    spare = shutil.copytree(store_path, tmp_path / "spare")
    with SiteServer() as server:
        server.layout = "second_redesign"
        unhealed = crawl(ShopSpider, {"SELFHEAL_RECOVERY": "off", "SELFHEAL_STORE": str(spare)}, base_url=server.url)
        recovered = crawl(ShopSpider, base_url=server.url)
        repaired = crawl(ShopSpider, {"SELFHEAL_RECOVERY": "off"}, base_url=server.url)
    assert unhealed.items == []
    assert by_url(map(vars, recovered.items)) == by_url(map(vars, repaired.items)) == products_at(server.url)
    assert recovered.stats["selfheal/repairs/promoted"] == 3


def leaves_of(data):
    """Every plain value in some JSON, whatever its key. Sets have no fixed order."""
    if isinstance(data, dict | list):
        members = data.values() if isinstance(data, dict) else data
        return sum(map(leaves_of, members), Counter())
    return Counter([data])


def test_its_wrappers_lose_no_value_when_they_are_migrated(released):
    type_stores = [PageTypeStore.of(released, state_at(released, key)) for key in released.keys()]  # noqa: SIM118
    stored = [
        (type_store, version)
        for type_store in type_stores
        for version in type_store.state().versions
        if type_store.wrapper(version)
    ]
    assert stored
    for type_store, version in stored:
        as_stored = json.loads(released.blob(type_store.key, version.blob))
        assert leaves_of(as_stored) <= leaves_of(json.loads(encode(type_store.content(version))))


def formats(store_path):
    return {json.loads(path.read_bytes())["format"] for path in store_path.glob("*/document.json")}


def test_its_next_healthy_crawl_is_audited_and_stored_in_the_current_format(released, crawl, store_path):
    with SiteServer() as server:
        result = crawl(ShopSpider, base_url=server.url)
    assert (result.stats["selfheal/audit/passed"], result.stats["selfheal/incidents/needing_person"]) == (2, 0)
    assert formats(store_path) == {FORMAT}
    assert all(state_at(released, key).baselines for key in released.keys())  # noqa: SIM118


def test_its_samples_show_that_the_very_next_crawl_has_lost_a_field(released, crawl):
    class WithoutBrands:
        def process_response(self, request, response, spider=None):
            body = response.body
            for product in PRODUCTS:
                body = body.replace(escape(product.brand).encode(), b"")
            return response.replace(body=body)

    with SiteServer() as server:
        result = crawl(ShopSpider, {"DOWNLOADER_MIDDLEWARES": {WithoutBrands: 500}}, base_url=server.url)
    assert re.search(r"brand +100% +0% .*failed", result.messages()[-1])
