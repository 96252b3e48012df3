"""status, show, history and extract."""

import pytest
from parsel import Selector

from tests.command.printed import printed
from tests.sites.classics import BOOKS, PAGE_TYPE, Shelves, detail, list_pages, listing, pages, row


def test_status_of_an_empty_store_says_so_and_creates_nothing(selfheal, store_path):
    assert "It is empty" in selfheal("status").out
    nothing = {"store": str(store_path), "needs_person": False, "spiders": [], "page_types": []}
    assert selfheal("status", "--json").json == nothing
    assert not store_path.exists()


def test_status_of_a_healthy_page_type(selfheal, learned):
    [facts] = selfheal("status", "--json").json["page_types"]
    assert (facts["name"], facts["health"], facts["incidents"]) == (PAGE_TYPE, "healthy", [])
    assert facts["fields"] == {"item:dict": ["title", "author", "price", "code", "tags"]}
    assert facts["last_crawl"]["pages"] == {"healthy": 12}
    assert "title, author, price, code, tags" in selfheal("status").out


def test_a_repaired_incident_needs_nobody(selfheal, repaired):
    assert "Nothing needs a person" in selfheal("status").out
    assert selfheal("status", "--json").json["page_types"][0]["health"] == "repaired"


def test_status_leads_to_an_open_incident(selfheal, failed):
    assert selfheal("status", "--json", code=1).json["needs_person"]
    shown = selfheal(*printed("show", selfheal("status", code=1).out)).out
    assert "pages could not be healed" in shown
    assert f"scrapy selfheal label {PAGE_TYPE} 1" in shown


def test_show_gives_values_reasons_and_selectors(selfheal, repaired):
    facts = selfheal("show", "books", "--json").json
    code = facts["fields"]["code"]
    assert (facts["number"], facts["status"], code["after"]) == (1, "repaired", code["before"])
    assert code["before"][0].startswith("BK-") and 0.7 <= code["confidence"] <= 1
    table = selfheal("show", PAGE_TYPE, 1).out
    assert all(text in table for text in (code["before"][0], code["after"][0], *code["evidence"].split()))
    assert code["evidence"]


def pasted(output):
    return "\n".join(line[4:] for line in output.partition("Selectors to paste")[2].splitlines() if line[:4] == "    ")


def test_the_printed_selectors_run_as_python(selfheal, repaired):
    names = {"response": Selector(detail(BOOKS[7], "new"))}
    exec(pasted(selfheal("show", "books").out), names)
    assert [names[key] for key in ("title", "author", "tags")] == [BOOKS[7][key] for key in ("title", "author", "tags")]


def test_the_logs_show_command_gives_a_loop_for_a_list(selfheal, visit, tmp_path):
    visit(list_pages("old"), spider=Shelves)
    words = printed("show", *visit(list_pages("new"), spider=Shelves).warnings)
    names = {"response": Selector(listing(BOOKS, "new")), "found": []}
    exec(pasted(selfheal(*words).out) + "\n    found.append(title)", names)
    assert names["found"] == [book["title"] for book in BOOKS]
    (tmp_path / "all.html").write_text(listing(BOOKS), "utf-8")
    assert "And 2 more" in selfheal("extract", "shelves", tmp_path / "all.html").out
    [output] = selfheal("extract", "shelves", tmp_path / "all.html", "--json").json["outputs"]
    assert output["items"] == list(map(row, BOOKS))


def test_show_offers_selectors_where_there_is_no_repair(selfheal, learned, visit):
    alone = {"ADDONS": {}, "SPIDER_MIDDLEWARES": {"scrapy_selfheal.SelfHealMiddleware": 950}}
    visit(pages("new", BOOKS[:1]), alone)
    facts = selfheal("show", "books", "--json").json
    assert facts["repair"] is None
    assert eval(facts["selectors"]["code"]["code"], {"response": Selector(detail(BOOKS[4], "new"))}) == BOOKS[4]["code"]


def test_history_lists_versions_incidents_and_crawls(selfheal, repaired):
    facts = selfheal("history", "books", "--json").json
    assert [version["origin"] for version in facts["versions"] if version["status"] == "active"] == ["spider", "repair"]
    assert facts["incidents"][0]["repair"] == facts["versions"][-1]["number"]
    assert [crawl["pages"] for crawl in facts["crawls"]] == [{"healthy": 12}, {"healed": 12}]
    assert "a repair (incident 1)" in selfheal("history", "books").out


@pytest.fixture
def saved(tmp_path):
    def save(html):
        (tmp_path / "page.html").write_text(html, "utf-8")
        return tmp_path / "page.html"

    return save


def test_extract_explains_each_value(selfheal, learned, saved):
    page = saved(detail(BOOKS[3]))
    [output] = selfheal("extract", "books", page, "--json").json["outputs"]
    assert (output["outcome"], output["items"]) == ("extracted", [BOOKS[3]])
    assert output["fields"]["price"]["text"] == ["$16.70"]
    assert "read as a number" in output["fields"]["price"]["reason"]
    assert "the page shows '$16.70'" in selfheal("extract", "books", page).out


def test_extract_recovers_a_changed_page_and_stores_nothing(selfheal, learned, saved):
    before = selfheal("history", "books", "--json").json
    page = saved(detail(BOOKS[3], "new"))
    words = ["extract", "books", page, "--url", "http://127.0.0.1/book/3", "-s", "SELFHEAL_MIN_CONFIDENCE=0", "--json"]
    [output] = selfheal(*words).json["outputs"]
    assert (output["outcome"], output["items"]) == ("recovered", [BOOKS[3]])
    assert output["fields"].keys() == BOOKS[3].keys()
    assert all(account["confidence"] >= 0.7 and account["reason"] for account in output["fields"].values())
    assert selfheal("history", "books", "--json").json == before


def test_extract_with_one_version(selfheal, repaired, saved):
    old, new = selfheal("status", "--json").json["page_types"][0]["versions"]
    words = ["extract", "books", saved(detail(BOOKS[3], "new")), "-s", "SELFHEAL_RECOVERY=off", "--json", "--version"]
    assert selfheal(*words, new).json["outputs"][0]["items"] == [BOOKS[3]]
    assert selfheal(*words, old, code=1).json["outputs"][0]["items"] == []


@pytest.mark.parametrize(
    ("html", "said"),
    [("<h1>Are you a robot?</h1>", "a robot check"), ("", "no data"), ("<div>" * 600, "levels deep")],
)
def test_extract_says_why_it_found_nothing(selfheal, learned, saved, html, said):
    assert said in selfheal("extract", "books", saved(html), code=1).out
