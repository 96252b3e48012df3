"""Breaks that no one page shows: walls, pagination, page types that are never reached, start URLs, and moves."""

import re

import pytest
from scrapy.settings import Settings

from scrapy_selfheal import signals
from scrapy_selfheal.command.main import main
from tests.sites import (
    BOOKS,
    Books,
    Details,
    Visitor,
    books,
    details,
    framed,
    listing,
    lists,
    read_book,
    renaming,
    stat,
)

WALLS = {
    "a consent wall": "<div class='consent'><h1>Çerezler</h1><p>Devam etmek için onay verin.</p></div>",
    "a consent wall or a robot check": "<h1>Подождите</h1><p>Код обращения {}f3</p><button>Дальше</button>",
    "an empty page or a 'not found' page": "<h1>ページが見つかりません</h1><p>/book/{} は存在しません。</p>",
}


@pytest.mark.parametrize("spider", [Books, Details])
@pytest.mark.parametrize("kind", WALLS)
def test_a_wall_is_named_in_any_language_and_the_spiders_items_go_on(library, spider, kind):
    library.teach(spider, details(range(8)))
    pages = details(range(10, 14)) | {f"/book/{n}": framed(WALLS[kind].format(n)) for n in range(14, 22)}
    result = library.visit(spider, pages, in_turn=True)
    assert result.items == library.visit(spider, pages, addon=False).items
    [warning] = result.warnings
    assert f"look like {kind}: many addresses give one page, headed '" in warning
    assert stat(result, "pages/no_data") + stat(result, "pages/failed") == 8
    samples = [
        sample for learned in (*library.state().versions, *library.state().layouts) for sample in learned.samples
    ]
    assert max(int(sample.url.rpartition("/")[2]) for sample in samples) < 14


def test_dead_links_that_the_first_crawl_had_too_are_no_wall(library):
    pages = details(range(8)) | {f"/book/{n}": framed("<h1>Ikke længere til salg</h1>") for n in range(8, 14)}
    assert [library.visit(Books, pages | details([15]), in_turn=True).warnings for _ in range(2)] == [[], []]


def test_a_first_crawl_that_meets_nothing_but_a_wall_says_so(library):
    [warning] = library.visit(Books, {f"/book/{n}": framed(WALLS["a consent wall"]) for n in range(6)}).warnings
    assert "look like a consent wall" in warning


class Paging(Visitor):
    last = "99"

    def parse(self, response):
        for book in response.css(".book"):
            yield read_book(book)
        if not response.url.endswith(f"/{self.last}"):
            yield from response.follow_all(css="a.next")


FIRST = ["/list/1"]
NEXT = r'<a class="next" href="(.*?)">Next</a>'


def test_pagination_that_ends_far_sooner_is_flagged_until_it_is_dismissed(library, store_path):
    library.teach(Paging, lists(range(10)), start=FIRST)
    seen = []

    def note(response, kind):
        seen.append((response.url, kind))

    for _ in range(2):
        [warning] = library.visit(
            Paging, lists(range(2)), start=FIRST, connect={signals.change_detected: note}
        ).warnings
        assert "items: 10 came, where good crawls gave about 50" in warning
    assert seen == [(f"{library.site.url}/list/1", "crawl")] * 2
    settings = Settings({"SELFHEAL_STORE": str(store_path)})
    assert main(["status"], settings) == 1
    assert main(["show", "library"], settings) == 0
    assert main(["report", "-o", str(store_path.parent / "report.html")], settings) == 0
    assert main(["forget", "library", "--incident", "1"], settings) == 0
    assert library.visit(Paging, lists(range(2)), start=FIRST).warnings == []


def test_a_next_page_that_gives_an_error_is_flagged_and_the_incident_closes_with_it(library):
    library.teach(Paging, lists(range(10)), start=FIRST)
    [warning] = library.visit(Paging, lists(range(10)) | {"/list/4": (403, "text/html", "")}, start=FIRST).warnings
    assert "the first gives the status 403" in warning
    assert "incident 1 is closed" in library.visit(Paging, lists(range(10)), start=FIRST).messages()[0]


CUT_SHORT = {
    "a limit": (lists(range(10)), {"CLOSESPIDER_PAGECOUNT": 1}, {}),
    "a depth": (lists(range(10)), {"DEPTH_LIMIT": 1}, {}),
    "an argument": (lists(range(10)), {}, {"last": "1"}),
    "a quiet day": ({"/list/1": listing(range(70, 75), following="/list/2"), "/list/2": listing([75, 76])}, {}, {}),
}


@pytest.mark.parametrize(("pages", "settings", "arguments"), CUT_SHORT.values(), ids=CUT_SHORT)
def test_a_crawl_that_is_short_for_a_reason_is_no_incident(library, pages, settings, arguments):
    library.teach(Paging, lists(range(10)), start=FIRST)
    result = library.visit(Paging, pages, settings, start=FIRST, **arguments)
    assert (len(result.items) <= 10, result.warnings) == (True, [])


def test_pagination_that_repeats_one_page_is_flagged(library):
    library.teach(Books, lists(range(6)))
    result = library.visit(Books, dict.fromkeys(lists(range(6)), listing(range(5))))
    assert result.items == books(range(5)) * 6
    [warning] = result.warnings
    assert "83% of them repeat another" in warning


BUTTONS = {
    "data attribute": r'<button class="more" data-href="\1">Mehr laden</button>',
    "handler": r"""<button onclick="location.href='\1'">Next</button>""",
    "dead link": r'<a class="load" href="#" data-next="\1">Show more</a>',
}


@pytest.mark.parametrize("button", BUTTONS.values(), ids=BUTTONS)
def test_a_next_link_that_became_a_button_is_followed(library, button):
    library.teach(Paging, lists(range(6)), start=FIRST)
    for _ in range(2):
        result = library.visit(Paging, lists(range(8), change=lambda html: re.sub(NEXT, button, html)), start=FIRST)
        assert result.items == books(range(40))
        assert len(result.warnings) == 1


class Following(Visitor):
    def parse(self, response):
        yield from response.follow_all(css="a.title", callback=self.parse_book)

    def parse_book(self, response):
        yield read_book(response)


def test_a_page_type_whose_pages_all_give_errors_is_flagged(library):
    library.teach(Following, lists([0]) | details(range(5)), start=FIRST)
    for _ in range(2):
        [warning] = library.visit(Following, lists([0]), start=FIRST).warnings
        assert warning.startswith("library/parse_book@127.0.0.1: the crawl falls short")
        assert "5 of 5 requests gave no page" in warning and "gives the status 404" in warning


def test_a_page_type_that_nothing_leads_to_any_longer_is_flagged(library):
    class WithNews(Books):
        def parse(self, response):
            yield from super().parse(response)
            yield from response.follow_all(css="a[href='/about']", callback=self.parse_about)

        def parse_about(self, response):
            yield {"text": response.css("h1::text").get()}

    about = {"/about": framed("<h1>Since 1931</h1>")}
    library.teach(WithNews, lists([0]) | about, start=FIRST)
    pages = lists([0], change=lambda html: html.replace('<a href="/about">About</a>', ""))
    [warning] = library.visit(WithNews, pages, start=FIRST).warnings
    assert "parse_about" in warning
    assert library.site.requested == FIRST


def test_links_that_now_leave_the_allowed_domains_are_named(library):
    class AtHome(Following):
        allowed_domains = ["127.0.0.1"]

    library.teach(AtHome, lists([0]) | details(range(5)), start=FIRST)
    other = library.site.url.replace("127.0.0.1", "localhost")
    pages = lists([0], change=lambda html: html.replace('href="/book', f'href="{other}/book'))
    assert any(
        "outside the spider's allowed_domains" in line for line in library.visit(AtHome, pages, start=FIRST).warnings
    )


def test_start_urls_that_now_give_errors_are_flagged(library):
    start = list(lists(range(4)))
    assert library.visit(Books, lists(range(3)), start=start).warnings == []
    assert library.visit(Books, lists(range(3)), start=start).warnings == []
    [warning] = library.visit(Books, lists(range(2)), start=start).warnings
    assert "2 of 4 requests gave no page, against 25%" in warning
    [warning] = library.visit(Books, {}, start=start).warnings
    assert "4 of 4 requests gave no page" in warning


def test_a_site_that_no_longer_answers_is_flagged(library, crawl):
    library.teach(Books, lists(range(3)))
    urls = library.site.urls()
    library.site.close()
    [warning] = crawl(Books, urls=urls).warnings
    assert "3 of 3 requests gave no page" in warning and "the first fails (" in warning


@pytest.fixture
def elsewhere(library):
    """The same server under another name."""
    return library.site.url.replace("127.0.0.1", "localhost")


def test_a_site_is_followed_through_a_redirect_to_another_host(library, elsewhere):
    library.teach(Following, lists([0]) | details(range(5)), start=FIRST)
    pages = {"/list/1": (301, "text/html", f"{elsewhere}/list/3")} | lists([2], "new") | details(range(10, 15), "new")
    for _ in range(2):
        result = library.visit(Following, pages, start=FIRST)
        assert sorted(result.items, key=str) == sorted(books(range(10, 15)), key=str)
        assert all("@localhost: " in warning for warning in result.warnings)
    assert library.repairs("parse_book", "localhost")
    assert not library.repairs("parse_book")


@pytest.mark.parametrize("change", [{"layout": "new"}, {"change": renaming("price", "cost")}], ids=["redesign", "name"])
def test_what_is_known_of_a_callback_is_tried_on_a_new_host(library, crawl, elsewhere, change):
    library.teach(Books, lists(range(3)))
    library.site.pages = lists([3], **change)
    result = crawl(Books, urls=[f"{elsewhere}/list/4"])
    assert result.items == books(range(15, 20))
    assert len(result.warnings) == 1


def test_a_crawl_over_unrelated_hosts_stays_quiet(library, crawl, elsewhere):
    library.teach(Books, lists(range(3)))
    library.site.pages = lists([3]) | {"/other": listing(range(5), "new", books=BOOKS[50:])}
    result = crawl(Books, urls=[f"{elsewhere}/other", f"{library.site.url}/list/4"])
    assert (result.items, result.warnings) == (books(range(15, 20)), [])
