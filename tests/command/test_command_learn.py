"""learn, and crawls of a spider that has no selectors."""

import json
from pathlib import Path

import pytest
from catalog.spiders.shop_examples import ShopExamplesSpider

from example_project.sites import SiteServer
from example_project.sites.data import PRODUCTS
from tests.sites import by_title
from tests.sites.classics import BOOKS, Fetcher, detail, list_pages, listing, pages, row

EXAMPLE_PROJECT = Path(__file__).parents[2] / "example_project"


@pytest.fixture
def examples(tmp_path):
    """Writes pages, and an items file that names them."""

    def write(*pairs):
        lines = []
        for number, (html, items) in enumerate(pairs):
            (tmp_path / f"{number}.html").write_text(html, "utf-8")
            lines += [json.dumps({"_page": f"{number}.html", **item}) for item in items]
        (tmp_path / "items.jsonl").write_text("\n".join(lines), "utf-8")
        return tmp_path / "items.jsonl"

    return write


def books(layout="old", keys=tuple(BOOKS[0])):
    return [(detail(book, layout), [{key: book[key] for key in keys}]) for book in BOOKS[:3]]


def test_a_spider_that_only_fetches_is_served_healed_and_repaired(selfheal, examples, visit):
    assert "learned version 1" in selfheal("learn", "fetcher", examples(*books())).out
    served = visit(pages("old"), spider=Fetcher)
    assert (by_title(served.items), served.warnings) == (by_title(BOOKS), [])

    healed = visit(pages("new"), spider=Fetcher)
    assert (by_title(healed.items), len(healed.warnings)) == (by_title(BOOKS), 1)
    assert selfheal("show", "fetcher", "--json").json["status"] == "repaired"
    assert selfheal("learn", "fetcher", examples(*books()), "--json").json["changed"] is False
    for layout in ("new", "old"):
        assert by_title(visit(pages(layout), {"SELFHEAL_RECOVERY": "off"}, Fetcher).items) == by_title(BOOKS)


def test_the_example_shop_without_selectors_through_two_redesigns(selfheal, crawl):
    def feed():
        result = crawl(ShopExamplesSpider, base_url=server.url)
        return sorted(result.items, key=lambda item: item["name"] or ""), result.warnings

    def wrong_values(item):
        differing = ({key: value for key, value in item.items() if value and value != wanted[key]} for wanted in right)
        return min(differing, key=len)

    selfheal("learn", "shop_examples/parse", EXAMPLE_PROJECT / "examples/items.jsonl")
    with SiteServer() as server:
        right, warnings = feed()
        assert warnings == []
        facts = sorted(
            (product.name, product.sku, float(product.price), product.released.isoformat()) for product in PRODUCTS
        )
        assert [(item["name"], item["sku"], item["price"], item["released"]) for item in right] == facts
        wrong = []
        for server.layout in ("redesign", "second_redesign"):
            # Until the repair is made, recovery may abstain. It may never give a wrong value.
            during = feed()[0]
            assert len(during) >= 0.9 * len(right)
            wrong += [(server.layout, *pair) for item in during for pair in wrong_values(item).items()]
            assert feed()[0] == right
            selfheal("status")
    assert wrong == []


def test_two_records_of_a_list_are_enough(selfheal, examples, visit):
    done = selfheal("learn", "fetcher/parse", examples((listing(BOOKS[:6]), map(row, BOOKS[:2]))), "--json").json
    assert done["pages"] == [{"page": "0.html", "given": 2, "items": 6}]
    for layout in ("old", "new"):
        assert by_title(visit(list_pages(layout), spider=Fetcher).items) == by_title(map(row, BOOKS))


def test_a_page_with_no_values_shows_what_to_pass_over(selfheal, examples, visit):
    selfheal("learn", "fetcher", examples(*books(), (listing(BOOKS[:5]), [{}])))
    result = visit(pages("old") | list_pages("old"), spider=Fetcher)
    assert (by_title(result.items), result.warnings) == (by_title(BOOKS), [])


def test_examples_reach_a_spider_that_has_crawled_before(selfheal, examples, visit, learned):
    class Emptied(Fetcher):
        name = "books"

    done = selfheal("learn", "books/parse", examples(*books(keys=["title", "code"])), "--json").json
    assert done["page_type"] == "books/parse@127.0.0.1" and done["retired"]
    result = visit(pages("old"), spider=Emptied)
    assert by_title(result.items) == by_title({"title": book["title"], "code": book["code"]} for book in BOOKS)
    assert result.warnings == []


def test_new_examples_replace_the_old_and_close_the_incident(selfheal, examples, visit):
    off = {"SELFHEAL_RECOVERY": "off"}
    selfheal("learn", "fetcher", examples(*books()))
    assert visit(pages("alien"), off, Fetcher).items == []
    selfheal("status", code=1)
    assert "Incident 1 is closed" in selfheal("learn", "fetcher", examples(*books("alien"))).out
    assert by_title(visit(pages("alien"), off, Fetcher).items) == by_title(BOOKS)
    selfheal("status")


def test_a_repair_outlives_new_examples_only_if_the_fields_are_the_same(selfheal, examples, visit):
    selfheal("learn", "fetcher", examples(*books()))
    visit(pages("new"), spider=Fetcher)
    for keys, origins in ((BOOKS[0], ["repair", "examples"]), (["title"], ["examples"])):
        selfheal("learn", "fetcher", examples(*books(keys=keys)[:2]))
        versions = selfheal("history", "fetcher", "--json").json["versions"]
        assert [version["origin"] for version in versions if version["status"] == "active"] == origins


def test_it_asks_which_of_several_sites_is_meant(selfheal, examples):
    for site in ("a.test", "b.test"):
        selfheal("learn", f"fetcher/parse@{site}", examples(*books()[:1]))
    assert "add one of: @a.test, @b.test" in selfheal("learn", "fetcher", examples(*books()), code=2).err
    named = examples((detail(BOOKS[1]), [BOOKS[1] | {"_url": "https://www.b.test/1"}]))
    assert selfheal("learn", "fetcher", named, "--json").json["page_type"] == "fetcher/parse@b.test"


def test_examples_of_one_site_leave_the_others_alone(selfheal, examples, visit):
    selfheal("learn", "fetcher/parse@www.Example.com", examples(*books()))
    assert [page_type["name"] for page_type in selfheal("status", "--json").json["page_types"]] == [
        "fetcher/parse@example.com"
    ]
    assert visit(pages("old"), spider=Fetcher).items == []


def test_a_value_that_is_not_on_its_page_stores_nothing(selfheal, examples, store_path):
    given = books()
    given[1][1][0]["title"] = "Winter Leger"
    assert selfheal("learn", "fetcher", examples(*given), code=2).err == (
        "items.jsonl, line 2 (1.html): title: 'Winter Leger' is not on the page. The nearest text is 'Winter Ledger'.\n"
    )
    assert not store_path.exists()


@pytest.mark.parametrize("name", ["/parse", "fetcher/", "fetcher/parse@", "fetcher/parse@http://example.com/"])
def test_a_name_that_is_no_page_type(selfheal, examples, name):
    assert "write SPIDER/CALLBACK" in selfheal("learn", name, examples(*books()), code=2).err


def test_the_examples_keep_no_page_if_the_project_stores_none(selfheal, examples, store_path):
    selfheal("learn", "fetcher", examples(*books()), "-s", "SELFHEAL_MAX_STORED_PAGES=0")
    assert list(store_path.rglob("*.json.gz")) and not list(store_path.rglob("*.html.gz"))


def test_what_the_examples_did_not_show_is_no_change_of_the_site(selfheal, examples, visit):
    selfheal("learn", "fetcher", examples(*books()))
    varied = [*BOOKS[:4], BOOKS[4] | {"tags": []}, BOOKS[5] | {"title": "1984", "code": "n/a"}, *BOOKS[6:]]
    result = visit(pages("old", varied), spider=Fetcher)
    assert (by_title(result.items), result.warnings) == (by_title(varied), [])
