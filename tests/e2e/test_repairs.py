"""A site's life after a change, and a spider's."""

import re
from dataclasses import make_dataclass

import pytest
from scrapy.exceptions import DropItem

from scrapy_selfheal.api.late_learning import whole_snapshot
from scrapy_selfheal.model.history import stored_wrappers
from scrapy_selfheal.outputs import Subject
from scrapy_selfheal.policy import Policy
from tests.sites import (
    BOOKS,
    FILL_IN,
    Books,
    Details,
    Visitor,
    books,
    by_title,
    details,
    lists,
    read_book,
    renaming,
    stat,
)
from tests.sites.shelves import NEW, Shelves, right, serve

OFF = {"SELFHEAL_RECOVERY": "off"}


def statuses(library):
    return [incident.status for incident in library.state().whole_incidents]


def test_one_change_gives_one_repair_even_with_many_pages_at_once(library):
    library.teach(Books, details(range(12)))
    result = library.visit(Books, details(range(20, 60), "new"))
    assert by_title(result.items) == by_title(books(range(20, 60)))
    assert len(result.warnings) == len(library.repairs()) == stat(result, "repairs/promoted") == 1
    assert library.visit(Books, details(range(60, 66), "new"), OFF).items == books(range(60, 66))


def test_a_field_that_a_repair_has_not_met_refines_it_without_a_new_incident(library):
    library.teach(Books, details(range(12)))
    library.visit(Books, details([13, 14, 16, 17], "new"))
    result = library.visit(Books, details(range(18, 28), "new"))
    assert result.items == books(range(18, 28))
    assert [warning.count("known incident 1") for warning in result.warnings] == [1]
    assert (stat(result, "repairs/promoted"), stat(result, "repairs/refined")) == (0, 1)
    assert [repair.status for repair in library.repairs()] == ["retired", "active"]


def test_a_change_in_the_middle_of_the_first_crawl(library):
    result = library.visit(Books, lists(range(2)) | lists(range(2, 5), "new"), in_turn=True)
    assert result.items == books(range(25))
    assert len(result.warnings) == len(library.repairs()) == 1


def test_a_slight_difference_among_pages_that_work_is_left(library):
    library.teach(Details, details(range(7)))
    pages = {
        f"/book/{n}": details([n], change=renaming("price", "cost" if n % 2 else "price"))[f"/book/{n}"]
        for n in range(8, 38)
    }
    result = library.visit(Details, pages, in_turn=True)
    assert result.items == library.visit(Details, pages, addon=False).items


def test_layouts_live_side_by_side_without_thrashing(library):
    others = [{"layout": "new"}, {"layout": "newer"}]

    def mixed(numbers):
        layouts = [{}, *others]
        return {f"/book/{n}": details([n], **layouts[n // 2 % len(layouts)])[f"/book/{n}"] for n in numbers}

    library.teach(Details, details(range(7)))
    assert library.visit(Details, mixed(range(8, 38))).items == books(range(8, 38))
    repairs = library.repairs()
    assert [repair.status for repair in repairs] == ["active"] * len(others)
    for numbers, settings in ((range(42, 62), {}), (range(62, 74), OFF)):
        result = library.visit(Details, mixed(numbers), settings)
        assert result.items == books(numbers)
        assert all("known incident" in warning for warning in result.warnings), result.warnings
    assert library.repairs() == repairs


def test_a_field_that_breaks_before_the_first_wrapper_is_learned(library):
    library.site.changed = details(range(5), change=renaming("price", "cost"))
    result = library.visit(
        Details, details(range(5)) | details(range(5, 9), change=renaming("price", "cost")), in_turn=True
    )
    assert result.items == books(range(9))


def test_a_page_that_recovery_was_unsure_of_gains_from_the_pages_after_it(library, hesitate):
    library.teach(Books, details(range(7)))
    hesitate("isbn", lambda url: url.endswith("/10"))
    result = library.visit(Books, details(range(10, 18), "new"), in_turn=True)
    assert by_title(result.items) == by_title(books(range(10, 18)))
    assert stat(result, "pages/healed") == 8


def test_a_few_pages_that_lack_a_field_do_not_repair_it_away(library, hesitate):
    library.teach(Books, details(range(7)))
    hesitate("isbn", lambda url: int(url[-2:]) >= 12)
    without = details([10, 11], "new", lambda html: re.sub("<dt>ISBN.*?</dd>", "", html))
    library.visit(Books, without | details(range(12, 17), "new"), in_turn=True)
    assert (library.repairs(), statuses(library)) == ([], ["open"])


def test_a_site_reverts_and_changes_back(library):
    library.teach(Books, lists(range(3)))
    library.visit(Books, lists(range(3, 6), "new"))
    reverted = library.visit(Books, lists([6, 7]))
    assert (reverted.items, reverted.warnings) == (books(range(30, 40)), [])
    assert statuses(library) == ["closed"]
    again = library.visit(Books, lists([8], "new"), OFF)
    assert again.items == books(range(40, 45))
    assert statuses(library) == ["repaired"]
    assert len(library.repairs()) == 1


def in_use(library):
    """The wrappers, the newest first, as a page that needs their classifier gets them."""
    snapshot = whole_snapshot(library.type_store(), Policy())
    return [
        layout.wrapper for layout in stored_wrappers(snapshot.state, snapshot.contents, Subject("item:dict"), "active")
    ]


@pytest.mark.parametrize(
    "second", [{"layout": "newer"}, {"layout": "new", "change": lambda html: html.replace("dd>", "div>")}]
)
def test_a_second_change_is_a_new_incident_and_our_guesses_never_move_the_content_model(library, second):
    library.teach(Books, details(range(12)))
    (taught,) = in_use(library)
    library.visit(Books, details(range(20, 26), "new"))
    result = library.visit(Books, details(range(30, 36), **second))
    assert result.items == books(range(30, 36))
    [warning] = result.warnings
    assert "the site has changed" in warning
    assert statuses(library) == ["repaired", "repaired"]
    *repairs, _ = in_use(library)
    assert len(repairs) == 2
    for repair in repairs:
        assert [model.original_values for model in repair.fields] == [model.original_values for model in taught.fields]
        assert repair.classifier.trees == taught.classifier.trees != []


def test_a_repair_may_wait_for_approval(library):
    careful = {"SELFHEAL_REQUIRE_APPROVAL": True}
    library.teach(Books, lists(range(3)))
    first = library.visit(Books, lists([3, 4], "new"), careful)
    second = library.visit(Books, lists([5, 6], "new"), careful)
    assert first.items + second.items == books(range(15, 35))
    assert [repair.status for repair in library.repairs()] == ["pending"]
    assert statuses(library) == ["awaiting approval"]
    assert "scrapy selfheal approve" in second.warnings[0]


@pytest.mark.parametrize("settings", [{}, FILL_IN], ids=["restored", "filled in"])
def test_an_element_that_the_spider_tests_for_must_say_the_same_to_be_put_back(library, settings):
    class ByFooter(Books):
        def parse(self, response):
            yield from super().parse(response) if response.css("footer.foot") else ()

    def closed(html):
        return renaming("foot", "end")(html).replace("Open every day", "Closed for good")

    library.teach(ByFooter, details(range(7)))
    result = library.visit(ByFooter, details(range(10, 15), change=closed), settings)
    assert result.items == []
    [warning] = result.warnings
    assert "footer.foot" in warning
    assert statuses(library) == ["open"]
    renamed = library.visit(ByFooter, details(range(10, 15), change=renaming("foot", "end")), settings)
    assert renamed.items == ([] if settings else books(range(10, 15)))


class Fixed(Visitor):
    def parse(self, response):
        author, price, isbn = response.css("dd::text").getall()
        title, award = response.css("h1::text").get(), response.css(".honour::text").get()
        yield {"title": title, "author": author, "price": price, "isbn": isbn, "award": award}


@pytest.mark.parametrize("settings", [{}, OFF], ids=["repaired", "failed"])
def test_when_the_developer_fixes_the_selectors_we_learn_again_and_close_the_incident(library, settings):
    library.teach(Books, details(range(7)))
    library.visit(Books, details(range(10, 16), "new"), settings)
    fixed = library.teach(Fixed, details(range(10, 18), "new"))
    assert fixed.items == books(range(10, 18))
    assert statuses(library) == ["closed"]
    assert all(version.learned_from == "spider" for version in library.state().active())
    assert library.visit(Fixed, details(range(20, 23), "newer")).items == books(range(20, 23))


def test_when_the_developer_changes_the_fields_the_spider_is_right(library):
    class Before(Visitor):
        def parse(self, response):
            yield {
                "title": response.css(".title::text").get(),
                "author": response.css(".author::text").get(),
                "price": response.css(".price::text").get(),
                "award": response.css(".award::text").get(),
            }

    class After(Visitor):
        def parse(self, response):
            yield {
                "title": response.css(".title::text").get(),
                "price": response.css(".price::text").re_first(r"[\d.]+"),
                "code": response.css(".isbn::text").get(),
            }

    def wanted(numbers):
        return [{"title": b["title"], "price": b["price"][1:], "code": b["isbn"]} for b in books(numbers)]

    library.teach(Before, details(range(8)))
    assert library.teach(After, details(range(8))).items == wanted(range(8))
    assert library.visit(After, details(range(10, 14), "new")).items == wanted(range(10, 14))


Book = make_dataclass("Book", list(BOOKS[0]))


def test_when_the_developer_changes_the_class_of_the_items_the_old_one_is_not_made(library):
    class Typed(Visitor):
        def parse(self, response):
            yield from (Book(**read_book(book)) for book in response.css(".book"))

    library.teach(Books, lists(range(2)))
    assert library.teach(Typed, lists(range(2))).items == [Book(**book) for book in books(range(10))]
    assert {version.output for version in library.state().active()} == {"item:Book"}


def test_when_the_developer_adds_a_filter_the_spider_is_right(library):
    class Choosy(Visitor):
        def parse(self, response):
            if response.css(".award"):
                yield read_book(response)

    library.teach(Books, details(range(7)))
    result = library.visit(Choosy, details(range(10, 20)))
    assert (result.items, result.warnings) == (books([12, 15, 18]), [])


def rejecting(numbers):
    class Validation:
        def process_item(self, item, spider=None):
            if BOOKS.index(item) in numbers:
                raise DropItem("invalid")
            return item

    return {"ITEM_PIPELINES": {Validation: 100}}


def test_healed_items_that_the_pipelines_reject_are_not_trained_on(library):
    library.teach(Books, details(range(7)))
    result = library.visit(Books, details(range(10, 20), "new"), rejecting(range(11, 19)), in_turn=True)
    assert library.repairs() == []
    assert "the pipelines rejected 3 of 4 healed items, against the usual 0%" in result.warnings[1]
    assert len(result.warnings) == 2
    assert stat(result, "incidents/needing_person") == 1


def test_pipelines_that_reject_as_many_as_ever_do_not_stop_a_repair(library):
    half = rejecting(range(1, 100, 2))
    library.teach(Books, details(range(10)), half)
    result = library.visit(Books, details(range(11, 25), "new"), half)
    assert len(result.warnings) == len(library.repairs()) == 1


def test_items_that_a_middleware_swallows_do_not_stop_a_repair(library):
    class Sieve:
        async def process_spider_output(self, response, result, spider=None):
            async for item in result:
                if item["award"]:
                    yield item

    library.teach(Books, lists(range(3)))
    library.visit(Books, lists([3, 4], "new"), {"SPIDER_MIDDLEWARES": {Sieve: 100}})
    assert len(library.repairs()) == 1


TOO_EARLY = pytest.mark.xfail(strict=True, raises=AssertionError, reason="The first three pages are taken as they come")


@pytest.mark.parametrize("place", [pytest.param(2, marks=TOO_EARLY), 3, 5])
def test_a_page_that_breaks_in_a_first_crawl_is_not_learned_as_variety(crawl, site, place):
    urls = serve(site, range(6))
    urls.insert(place, *serve(site, [10], NEW))
    crawl(Shelves, start_urls=urls, in_turn=True)
    assert crawl(Shelves, start_urls=serve(site, [11], NEW)).items == right([11])
