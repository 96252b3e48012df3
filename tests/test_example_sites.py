"""The example sites and spiders."""

import json
import os
import shutil
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest

from example_project.sites import LAYOUTS, SiteServer
from example_project.sites.data import PAPERS, PRODUCTS
from tests.forking import run_scrapy

PROJECT = Path(__file__).parent.parent / "example_project"


@pytest.fixture
def site():
    with SiteServer() as server:
        yield server


@pytest.fixture
def crawl():
    def run(site, spider, project=PROJECT, settings=("-s", "ADDONS={}")):
        """Return the feed and the log."""
        command = ["crawl", spider, "-a", f"base_url={site.url}"]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("SCRAPY_")}
        done = run_scrapy(*command, *settings, "-o", "-:jsonlines", cwd=project, env=environment)
        assert done.returncode == 0, done.err
        return [json.loads(line) for line in done.out.splitlines()], done.err

    return run


def fetch(url):
    with build_opener(ProxyHandler({})).open(url) as response:
        assert response.status == 200
        return response.read().decode()


def by_sku(items):
    return sorted(items, key=lambda item: item["sku"])


def shop_feed(site, products=PRODUCTS):
    return by_sku(
        {
            "url": site.url + product.path,
            "name": product.name,
            "brand": product.brand,
            "sku": product.sku,
            "price": str(product.price),
            "stock": product.stock,
            "stock_value": str(product.price * product.stock),
            "released": product.released.isoformat(),
            "image": site.url + product.image,
            "description": "".join(product.description),
            "tags": product.tags,
            "warranty": product.warranty,
        }
        for product in products
    )


@pytest.mark.parametrize(
    ("spider", "layout"),
    [("shop", "original"), ("shop_redesign", "redesign"), ("shop_second_redesign", "second_redesign")],
)
def test_each_shop_spider_gives_the_same_feed_on_its_own_layout(site, spider, layout, crawl):
    site.layout = layout
    items, _ = crawl(site, spider)
    assert len(items) == 40
    assert by_sku(items) == shop_feed(site)


@pytest.mark.parametrize(
    ("spider", "layout"),
    [("shop", "redesign"), ("shop", "second_redesign"), ("bibliography", "redesign"), ("api", "redesign")],
)
def test_a_redesign_breaks_the_original_spider(site, spider, layout, crawl):
    site.layout = layout
    items, log = crawl(site, spider)
    assert "Crawled (200)" in log
    assert items == []


def test_the_bibliography_spider_reads_every_result_page(site, crawl):
    items, _ = crawl(site, "bibliography")
    expected = [{"number": str(number), **vars(paper)} for number, paper in enumerate(PAPERS, 1)]
    assert sorted(items, key=lambda item: int(item["number"])) == expected


def test_the_new_bibliography_keeps_citations_and_drops_editions(site):
    site.layout = "redesign"
    page = fetch(site.url + "/bibliography/")
    assert page.count("<li>") == 10
    assert all(f": {paper.title}." in page for paper in PAPERS[:10])
    assert ">EE<" not in page


def test_a_robot_check_hides_only_its_own_pages(site, crawl):
    site.robot_check = {PRODUCTS[0].path}
    assert "Are you a robot?" in fetch(site.url + PRODUCTS[0].path)
    items, _ = crawl(site, "shop")
    assert by_sku(items) == shop_feed(site, PRODUCTS[1:])


def test_two_layouts_are_served_at_once_by_path(site):
    site.layout = ("original", "redesign")
    lists = ["/shop/", *(f"/shop/page/{number}" for number in range(2, 6))]
    for paths in (lists, [product.path for product in PRODUCTS]):
        served = ["original" if 'id="sidebar"' in fetch(site.url + path) else "redesign" for path in paths]
        assert served == [site.layout_of(path) for path in paths]
        assert set(served) == {"original", "redesign"}


def test_the_selector_free_spider_fetches_every_product_and_yields_nothing(site, crawl):
    items, log = crawl(site, "shop_examples")
    assert items == []
    assert all(f"Crawled (200) <GET {site.url}{product.path}>" in log for product in PRODUCTS)


def test_the_saved_examples_match_the_site(site):
    lines = (PROJECT / "examples" / "items.jsonl").read_text("utf-8").splitlines()
    feed = {item["sku"]: item for item in shop_feed(site)}
    assert len(lines) == 3
    for example in map(json.loads, lines):
        item = feed[example["sku"]]
        assert (PROJECT / "examples" / example.pop("_page")).read_text("utf-8") == fetch(item["url"])
        assert example == {name: item[name] for name in example} | {"price": float(item["price"])}


def test_an_unknown_path_is_not_found(site):
    with pytest.raises(HTTPError, match="404") as error:
        fetch(site.url + "/shop/page/6")
    error.value.close()


def test_an_unknown_layout_is_refused(site):
    with pytest.raises(ValueError, match=f"Unknown layout 'new': choose from {', '.join(LAYOUTS)}"):
        site.layout = "new"
    assert site.layout == "original"


def test_the_api_spider_is_healed_and_then_patched(site, crawl, tmp_path):
    project = shutil.copytree(PROJECT, tmp_path / "project", ignore=shutil.ignore_patterns(".scrapy"))
    right = [
        {
            "sku": own.sku,
            "label": f"{own.name} by {own.brand}",
            "stock_value": str(own.price * own.stock),
            "tags": own.tags,
        }
        for own in PRODUCTS
    ]
    assert by_sku(crawl(site, "api", project, ())[0]) == by_sku(right)
    site.layout = "redesign"
    items, log = crawl(site, "api", project, ())
    assert by_sku(items) == by_sku(right)
    assert "`products[].name` is now `data.items[].title`" in log
    done = run_scrapy("selfheal", "patch", "--write", cwd=project)
    assert done.returncode == 0, done.out + done.err
    assert by_sku(crawl(site, "api", project)[0]) == by_sku(right)
