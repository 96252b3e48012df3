"""What the log, the stats and the close reason say."""

import logging
import re
import shlex
from itertools import combinations, permutations

import pytest
from parsel import Selector

from scrapy_selfheal.crawl import messages
from scrapy_selfheal.model.finding import Finding, Verdict
from scrapy_selfheal.store.state import FieldReport, Incident, State
from tests.sites import BOOKS, Books, Details, books, detail, details, lists, renaming, stat

NAME = "library/parse@127.0.0.1"
ESSAY = "".join(f"<p>This is paragraph {word} of a text that holds no book.</p>" for word in "abcdefghijkl")


def test_one_warning_for_an_incident_says_all_that_a_developer_needs(library):
    library.teach(Details, details(range(7)))
    result = library.visit(Details, details(range(10, 22), change=renaming("price", "cost")), in_turn=True)
    [warning] = result.warnings
    headline, example, field, done, following = warning.split("\n")
    assert headline == f"{NAME}: the site has changed for items: new mark-up (incident 1)"
    assert example == f"  Example: {library.site.url}/book/10"
    old, new = re.match(
        r"  price: recovered; had values such as '(.*?)'.*; now '(.*?)' \(it stands in its old place",
        field,
    ).groups()
    assert old in [book["price"] for book in BOOKS[:7]]
    assert new == BOOKS[10]["price"]
    assert done == "  Done: the page was restored for the callback: its old names were put back."
    assert following.startswith("  Next: after the crawl, get the fix with `scrapy selfheal patch library/parse@")
    assert following.endswith(f"scrapy selfheal show {NAME} 1")
    [repair] = [message for message in result.messages() if "Selectors to paste" in message]
    selector = re.search("^  price: (.*)$", repair, re.MULTILINE)[1]
    assert eval(selector, {"response": Selector(library.site.pages["/book/21"])}) == BOOKS[21]["price"]
    assert result.messages()[-1].startswith(f"Summary of pages: 12 healed. Repairs: 1.\n  Audit of {NAME}: passed")
    assert library.state().incidents[0].pages == 12
    expected = {"pages/healed": 12, "incidents/open": 1, "repairs/promoted": 1, "incidents/needing_person": 0}
    assert {name: result.stats[f"selfheal/{name}"] for name in expected} == expected

    later = library.visit(Details, details(range(30, 36), change=renaming("price", "cost")))
    assert later.items == books(range(30, 36))
    version = library.repairs()[0].number
    assert [message.partition("\n")[0] for message in later.messages()] == [
        f"{NAME}: known incident 1; the repair (version {version}) heals items. "
        f"Next: after the crawl, get the fix with `scrapy selfheal patch {NAME}`. "
        f"Details: scrapy selfheal show {NAME} 1",
        "Summary of pages: 6 healed.",
    ]
    assert (stat(later, "incidents/known"), stat(later, "incidents/open")) == (1, 0)


def test_a_field_that_is_gone_is_a_structural_shift_and_stays_absent(library):
    library.teach(Books, lists(range(3)))
    result = library.visit(Books, lists([3, 4], "new", lambda html: re.sub('<div class="code">.*?</div>', "", html)))
    assert result.items == [book | {"isbn": None} for book in books(range(15, 25))]
    [warning] = result.warnings
    assert "new mark-up, fields gone or moved (incident" in warning
    assert "isbn: gone from the page" in warning


def test_a_content_shift_alone_is_flagged_and_its_values_are_kept(library):
    library.teach(Details, details(range(12)))
    taught = library.state().versions
    shifted = [book | {"price": f"{book['price'][1:]} credits a week"} for book in books(range(20, 30))]
    result = library.visit(Details, {f"/book/{20 + n}": detail(book) for n, book in enumerate(shifted)})
    assert result.items == shifted
    [warning] = result.warnings
    assert ("the crawl fails its audit" in warning, library.state().incidents[0].shifts) == (True, ["content"])
    assert re.search(r"price: kept; had values such as '\$.*; now '[\d.]+ credits a week'", warning)
    assert library.state().versions == taught


def test_an_incomplete_recovery_repairs_nothing_and_asks_for_a_person(library, hesitate):
    library.teach(Books, lists(range(3)))
    hesitate("price", lambda url: True)
    result = library.visit(Books, lists(range(3, 6), "new"))
    assert result.items == [book | {"price": None} for book in books(range(15, 30))]
    assert stat(result, "pages/partly_healed") == 3
    [warning] = result.warnings
    assert "pages are only partly healed (items lack price), so a person is needed" in warning
    assert library.repairs() == []
    assert stat(result, "incidents/needing_person") == 1
    assert f"Needs a person: items of {NAME}" in result.messages()[-1]


def test_a_page_that_cannot_be_healed_is_flagged_even_if_it_is_the_only_one(library):
    library.teach(Books, details(range(7)))
    result = library.visit(Books, {"/book/new": ESSAY})
    [warning] = result.warnings
    assert "items cannot be healed" in warning
    assert f"scrapy selfheal label {NAME} 1" in warning
    assert (result.items, stat(result, "pages/failed")) == ([], 1)
    assert library.type_store().sample(library.state().incidents[0].sample).html == ESSAY


@pytest.mark.parametrize("verdict", ["failed", "no_data"], ids=["unhealable pages", "a wall"])
def test_too_many_failures_close_the_spider(library, verdict):
    library.teach(Books, details(range(7)))
    pages = {
        f"/book/{number}": ESSAY if verdict == "no_data" else ESSAY.replace("</p>", f" {word}</p>")
        for number, word in enumerate(map("".join, permutations("aeiou")))
    }
    # Scrapy finishes the requests that are under way when a spider is closed.
    settings = {"SELFHEAL_CLOSE_AFTER_FAILURES": 5, "SCRAPER_SLOT_MAX_ACTIVE_SIZE": 1, "CONCURRENT_REQUESTS": 4}
    result = library.visit(Books, pages, settings, in_turn=True)
    assert result.stats["finish_reason"] == "selfheal_too_many_failures"
    assert 5 <= stat(result, f"pages/{verdict}") == len(library.site.requested) < 20
    assert result.messages(logging.ERROR) == ["Closing the spider: 5 pages could not be healed."]


def test_healed_pages_do_not_close_the_spider(library):
    library.teach(Books, details(range(7)))
    result = library.visit(Books, details(range(10, 13), "new"), {"SELFHEAL_CLOSE_AFTER_FAILURES": 1})
    assert result.stats["finish_reason"] == "finished"


@pytest.mark.parametrize("spider", [Books, Details])
def test_report_mode_shows_what_would_be_healed_and_changes_nothing(library, spider):
    library.teach(spider, details(range(7)))
    pages = details(range(10, 14), "new")
    result = library.visit(spider, pages, {"SELFHEAL_MODE": "report"}, in_turn=True)
    assert result.items == library.visit(spider, pages, addon=False).items
    [warning] = result.warnings
    assert "Done: nothing (report mode); would be 1 " in warning
    assert f"now '{BOOKS[10]['price']}'" in warning
    assert (stat(result, "pages/healable"), stat(result, "items/healable"), stat(result, "pages/healed")) == (4, 4, 0)
    assert "4 healable" in result.messages()[-1]


def test_the_middleware_alone_heals_and_says_once_that_repairs_need_the_pipeline(library):
    alone = {"SPIDER_MIDDLEWARES": {"scrapy_selfheal.SelfHealMiddleware": 950}}
    library.teach(Books, details(range(7)), alone, addon=False)
    result = library.visit(Books, details(range(10, 16), "new"), alone, addon=False)
    assert result.items == books(range(10, 16))
    [told] = [message for message in result.messages() if "RelabelPipeline" in message]
    assert "RestoreMiddleware" in told
    assert result.messages()[-1].startswith("Summary of pages: 6 healed.")
    assert library.repairs() == []


COMPONENTS = {
    "SPIDER_MIDDLEWARES": ("scrapy_selfheal.SelfHealMiddleware", 950, "nothing is learned"),
    "DOWNLOADER_MIDDLEWARES": ("scrapy_selfheal.RestoreMiddleware", 545, "computed and constant fields"),
    "ITEM_PIPELINES": ("scrapy_selfheal.RelabelPipeline", 1000, "no repair is learned"),
}


@pytest.mark.parametrize("count", range(3))
def test_one_line_says_which_components_are_missing_and_what_is_lost(library, count):
    for missing in combinations(COMPONENTS, count):
        listed = {key: {path: place} for key, (path, place, _) in COMPONENTS.items() if key not in missing}
        result = library.visit(Books, details([1]), listed, addon=False)
        assert result.items == books([1]) and len(result.warnings) == ("SPIDER_MIDDLEWARES" in missing)
        lines = [message for message in result.messages() if " lacks " in message]
        assert len(lines) == bool(missing)
        for setting, (path, place, loss) in COMPONENTS.items():
            said = "".join(lines)
            assert (f'{setting} lacks "{path}": {place}' in said) == (setting in missing)
            assert loss in said or missing[:1] != (setting,)


def test_a_component_that_is_turned_off_is_no_cause_for_a_warning(library):
    result = library.visit(Books, details([1]), {"SPIDER_MIDDLEWARES": {"scrapy_selfheal.SelfHealMiddleware": None}})
    assert not result.warnings and "nothing is learned" in result.messages()[0]


@pytest.mark.parametrize("addon", [False, True])
def test_components_listed_by_hand_run_once(library, addon):
    listed = {
        "SPIDER_MIDDLEWARES": {"scrapy_selfheal.SelfHealMiddleware": 960},
        "ITEM_PIPELINES": {"scrapy_selfheal.RelabelPipeline": 300},
    }
    library.teach(Books, lists(range(2)), listed, addon=addon)
    result = library.visit(Books, lists([3], "new"), listed, addon=addon)
    assert result.items == books(range(15, 20))
    assert [message.partition("\n")[0] for message in result.messages() if "Summary" in message] == [
        "Summary of pages: 1 healed. Repairs: 1."
    ]


def test_a_pages_text_and_a_page_types_name_stay_text_in_the_log(library):
    meta = {"selfheal_page_type": "rare books; rm"}
    library.teach(Details, details(range(7)), meta=meta)
    page = detail(BOOKS[10] | {"author": "Ada \x9b31m\u202eMarsh %s"}).replace('"author"', '"writer"')
    [warning] = library.visit(Details, {"/book/10": page}, meta=meta).warnings
    assert all(line.isprintable() for line in warning.split("\n"))
    assert "Marsh %s" in warning
    assert shlex.split(warning.rpartition("Details: ")[2])[3:] == ["library/rare books; rm", "1"]


def test_a_long_value_is_shortened_around_the_part_that_differs():
    old, new = (f"https://images.example.com/{'catalogue/' * 9}{size}/7.jpg" for size in ("large", "thumb"))
    incident = Incident(1, "key", "item:dict", "content", "open", "https://example.com/7", "", "")
    incident.fields["image"] = FieldReport("kept", [old], [new])
    line = messages.flag(
        State("shop", "parse", "example.com"), incident, Finding(incident.subject, Verdict.HEALTHY), True, []
    )
    assert re.search(r"was '….*/large/7.jpg'; now '….*/thumb/7.jpg'", line)
