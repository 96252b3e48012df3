"""A request can do things. One that the spider would not have made must be like those that it did make."""

import json
import re

import pytest
from bs4 import BeautifulSoup
from scrapy import FormRequest, signals

from tests.sites import BOOKS, FILL_IN, Visitor, books, framed, lists, read_book, renaming, stat

VIEW = '<a class="view" href="/loans/{}">View</a>'
OTHER_LINKS = {
    "a further step": '<a class="end" href="/loans/cancel/{}">Cancel</a>',
    "a last step": '<a class="end" href="/loans/{}/cancel">Cancel</a>',
    "a parameter": '<a class="end" href="/loans/{}?do=cancel">Cancel</a>',
    "a word in the step": '<a class="end" href="/loans/cancel-{}">Cancel</a>',
    "another first step": '<a class="end" href="/returns/{}">Return</a>',
}


def loans(link, numbers=range(6)):
    def page(number):
        rows = (
            f'<tr class="loan"><td>{BOOKS[n]["title"]}</td><td>{BOOKS[n]["author"]}</td><td>{link.format(n)}</td></tr>'
            for n in range(6 * number, 6 * number + 6)
        )
        return framed(f"<table>{''.join(rows)}</table>")

    return {f"/list/{number}": page(number) for number in numbers}


class Loans(Visitor):
    def parse(self, response):
        yield from response.follow_all(css="tr.loan a.view", callback=self.parse_loan)

    def parse_loan(self, response):
        pass


class ComputedLoans(Loans):
    def parse(self, response):
        for link in response.css("tr.loan a.view::attr(href)").getall():
            yield response.follow(link + "&full=1" if "?" in link else link + "?full=1", self.parse_loan)


class SoupLoans(Loans):
    def parse(self, response):
        for link in BeautifulSoup(response.text, "lxml").select("tr.loan a.view"):
            yield response.follow(link["href"], self.parse_loan)


def followed(library):
    return sorted(path for path in library.site.requested if not path.startswith("/list/"))


@pytest.mark.parametrize("link", OTHER_LINKS.values(), ids=OTHER_LINKS)
@pytest.mark.parametrize(
    ("spider", "settings"),
    [(Loans, None), (Loans, FILL_IN), (ComputedLoans, None), (SoupLoans, None)],
    ids=["restored", "filled in", "computed", "soup"],
)
def test_a_link_with_other_words_and_another_address_is_not_followed(library, link, spider, settings):
    library.visit(spider, loans(VIEW), settings)
    result = library.visit(spider, loans(link), settings)
    assert followed(library) == []
    assert stat(result, "incidents/needing_person")


@pytest.mark.parametrize("settings", [None, FILL_IN], ids=["restored", "filled in"])
@pytest.mark.parametrize(
    ("link", "path"),
    [
        ('<a class="more" href="/loans/{}">Details</a>', "/loans/{}"),
        ('<a class="more" href="/loans/show/{}">View</a>', "/loans/show/{}"),
    ],
    ids=["its address", "its words"],
)
def test_a_link_that_keeps_one_of_the_two_is_followed(library, link, path, settings):
    library.teach(Loans, loans(VIEW), settings)
    library.visit(Loans, loans(link), settings)
    assert followed(library) == sorted(path.format(n) for n in range(36))


def test_a_link_that_the_spider_finds_by_itself_is_followed_from_a_restored_page(library):
    class WithTitles(Loans):
        def parse(self, response):
            yield {"titles": response.css("tr.loan td:first-child::text").getall()}
            yield from response.follow_all(css="a.view", callback=self.parse_loan)

    library.teach(WithTitles, loans(VIEW))
    pages = loans('<a class="view" href="/v2/lending/{}/open">Open</a>')
    result = library.visit(WithTitles, {path: renaming("loan", "lent")(html) for path, html in pages.items()})
    assert stat(result, "pages/restored") == 6
    assert followed(library) == sorted(f"/v2/lending/{n}/open" for n in range(36))


def test_an_address_under_another_key_of_json_is_not_followed(library):
    class Api(Loans):
        def parse(self, response):
            for loan in response.json()["loans"]:
                if loan.get("view_url"):
                    yield response.follow(loan["view_url"], self.parse_loan)

    def api(key, path):
        def page(number):
            rows = [{"title": BOOKS[n]["title"], key: path.format(n)} for n in range(6 * number, 6 * number + 6)]
            return 200, "application/json", json.dumps({"loans": rows})

        return {f"/list/{number}": page(number) for number in range(6)}

    library.visit(Api, api("view_url", "/loans/{}"))
    result = library.visit(Api, api("cancel_url", "/loans/{}/cancel"))
    assert followed(library) == []
    assert stat(result, "incidents/needing_person")


class Pager(Visitor):
    def parse(self, response):
        yield from map(read_book, response.css("li.book"))
        yield from response.follow_all(css="a.next")


LAST_LINKS = {
    "no link": "",
    "a span": '<span class="next-off">Next</span>',
    "no address": '<a class="off" aria-disabled="true">Next</a>',
    "a bare mark": '<a class="disabled" href="#">Next</a>',
    "its own address": '<a class="disabled" href="/list/6">Next</a>',
    "its own address in other words": '<a class="aus" href="/list/6">Next</a>',
    "a page past the end": '<a class="pagination-disabled" href="/list/7">Next</a>',
    "a disabled button": '<button class="more" disabled data-url="/list/7">Next</button>',
    "a disabled holder": '<span class="disabled"><a href="/list/7">Next</a></span>',
}


@pytest.mark.parametrize("link", LAST_LINKS.values(), ids=LAST_LINKS)
def test_a_disabled_next_link_on_the_last_page_is_no_change(library, link):
    library.teach(Pager, lists(range(6)), {"CLOSESPIDER_PAGECOUNT": 4}, start=["/list/1"])
    pages = lists(range(6))
    pages["/list/6"] = pages["/list/6"].replace("Previous</a>", f"Previous</a>{link}")
    result = library.visit(Pager, pages, start=["/list/1"])
    assert (result.items, result.warnings) == (books(range(30)), [])
    assert library.site.requested == list(pages)
    assert not stat(result, "pages/restored")


def test_a_sort_link_is_not_taken_for_the_next_page(library):
    def address(page):
        return f"/list?p={page + 1}" if page else "/list"

    def sortable(html):
        return html.replace("<ul class=", '<a href="/list?o=2">Author</a><ul class=')

    def numbered(html):
        return re.sub(r'<a class="next" (href=".*?(\d)")>Next', r"<a \1>\2", sortable(html))

    library.teach(Pager, lists(range(5), change=sortable, address=address), start=["/list"])
    result = library.visit(Pager, lists(range(5), change=numbered, address=address), start=["/list"])
    assert library.site.requested == [address(page) for page in range(5)]
    assert result.items == books(range(25))


class Reserving(Visitor):
    def parse(self, response):
        yield read_book(response) | {"shelf": response.css(".isbn::text").get("").lower()}
        yield FormRequest.from_response(response, formdata={"card": "7"}, callback=self.done)

    def done(self, response):
        pass


def with_form(number, prefix, token, action):
    book = BOOKS[number]
    values = "".join(f'<p class="{prefix}{name}">{book[name]}</p>' for name in ("title", "author", "price", "isbn"))
    return framed(
        f'<div class="{prefix}book">{values}</div><form class="{prefix}order" method="post" action="{action}/{number}">'
        f'<input type="hidden" name="{token}" value="t{number}"><input name="card"><input type="submit"></form>'
    )


def test_a_form_is_sent_as_the_site_wrote_it(library):
    def posts(pages, **options):
        sent = []

        def note(request):
            sent.extend([(request.url, request.body)] if request.method == "POST" else [])

        return library.visit(Reserving, pages, connect={signals.request_scheduled: note}, **options), sorted(sent)

    old = {f"/book/{n}": with_form(n, "", "csrf", "/reserve") for n in range(10)}
    new = {f"/book/{n}": with_form(n, "x-", "_token", "/v2/hold") for n in range(10)}
    taught, _ = posts(old)
    _, wanted = posts(new, addon=False)
    healed, sent = posts(new)
    assert sent == wanted
    assert [item["shelf"] for item in healed.items] == [item["shelf"] for item in taught.items]
