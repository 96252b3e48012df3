"""A request can do things. One that the spider would not have made must be like those that it did make."""

import json
import re
from urllib.request import urlopen

import pytest
from bs4 import BeautifulSoup
from scrapy import FormRequest, signals

from tests.sites import BOOKS, FILL_IN, Visitor, books, framed, listing, lists, read_book, renaming, stat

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


@pytest.mark.parametrize("settings", [None, FILL_IN], ids=["restored", "filled in"])
def test_a_records_title_is_not_the_words_of_its_link(library, settings):
    def titled(link):
        title = r"<td>([^<]*)</td><td>[^<]*</td><td><a[^>]*>"
        return {path: re.sub(f"({title})View", r"\1\2", html) for path, html in loans(link, range(2)).items()}

    library.visit(Loans, titled(VIEW), settings)
    result = library.visit(Loans, titled('<a class="renew" href="/renewals/add/{}">View</a>'), settings)
    assert followed(library) == []
    assert stat(result, "incidents/needing_person")


@pytest.mark.parametrize("settings", [None, FILL_IN], ids=["restored", "filled in"])
def test_words_alone_lead_to_no_other_site(library, settings):
    library.visit(Loans, loans(VIEW), settings)
    elsewhere = library.site.url.replace("127.0.0.1", "localhost")
    result = library.visit(Loans, loans(f'<a class="ad" href="{elsewhere}/click/{{}}">View</a>'), settings)
    assert followed(library) == []
    assert stat(result, "incidents/needing_person")


class Downloading(Visitor):
    async def parse(self, response):
        for link in response.css("tr.loan a.view::attr(href)").getall():
            with urlopen(response.urljoin(link)) as loan:
                yield {"link": link[::-1], "status": loan.status}


@pytest.mark.parametrize(
    ("link", "is_followed"),
    [(OTHER_LINKS["a further step"], False), (VIEW.replace("view", "open"), True)],
    ids=["another link", "the same link"],
)
def test_a_callback_that_downloads_by_itself_gets_only_links_like_its_old_ones(library, link, is_followed):
    targets = {path.format(n): "" for n in range(36) for path in ("/loans/{}", "/loans/cancel/{}")}
    library.visit(Downloading, loans(VIEW) | targets, start=loans(VIEW))
    result = library.visit(Downloading, loans(link) | targets, start=loans(link))
    assert followed(library) == sorted(f"/loans/{n}" for n in range(36) if is_followed)
    assert result.warnings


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
    "a name of its own": '<a class="next-off" href="/list/7">Next</a>',
    "no name": '<a href="/list/7">Next</a>',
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


class SoupPager(Visitor):
    def parse(self, response):
        soup = BeautifulSoup(response.text, "lxml")
        yield from ({"title": title.text} for title in soup.select("li.book .title"))
        yield from (response.follow(link["href"]) for link in soup.select("a.next"))


class LinkFirst(Visitor):
    def parse(self, response):
        yield from response.follow_all(css="a.next")
        yield from map(read_book, response.css("li.book"))


@pytest.mark.parametrize(("last", "pages_past_it"), [("onward aus", 0), ("onward", 1)])
@pytest.mark.parametrize(
    ("spider", "settings"),
    [(Pager, None), (Pager, FILL_IN), (LinkFirst, None), (SoupPager, None)],
    ids=["restored", "filled in", "link first", "soup"],
)
def test_a_healed_next_link_does_not_lead_on_through_empty_pages(library, spider, settings, last, pages_past_it):
    library.visit(spider, lists(range(6)), settings, start=["/list/1"])
    pages = {}
    for page in range(1, 12):
        html = listing(range(5 * page - 5, 5 * page) if page <= 6 else (), following=f"/list/{page + 1}")
        pages[f"/list/{page}"] = renaming("next", "onward" if page < 6 else last)(html)
    result = library.visit(spider, pages, settings, start=["/list/1"])
    assert [item["title"] for item in result.items] == [book["title"] for book in BOOKS[:30]]
    assert library.site.requested == list(pages)[: 6 + pages_past_it]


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
