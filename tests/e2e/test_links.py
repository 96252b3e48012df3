"""Requests are learned like items, and made again when the spider stops giving them."""

import re

import pytest
from scrapy import FormRequest, Request, signals

from tests.sites import BOOKS, FILL_IN, Visitor, books, details, lists, read_book, renaming, stat

FIRST = ["/list/1"]


def catalogue(pages, layout="old", change=str):
    """Only the lists change, so that every item is the spider's own."""
    return lists(range(pages), layout, change) | details(range(pages * 5))


def by_isbn(items):
    return sorted(items, key=lambda item: item["isbn"])


class Follower(Visitor):
    allowed_domains = ["127.0.0.1"]

    def parse(self, response, page=1):
        for book in response.css("li.book"):
            yield response.follow(
                book.css("a.title::attr(href)").get(),
                self.parse_book,
                errback=self.failed,
                priority=7,
                cb_kwargs={"listed_price": book.css(".price::text").get(), "page": page},
                meta={"author": book.css(".author::text").get(), "download_maxsize": 99999},
            )
        yield from response.follow_all(css="a.next", cb_kwargs={"page": page + 1})

    def parse_book(self, response, listed_price, page):
        yield read_book(response) | {"listed": [listed_price, response.meta["author"]], "page": page}

    def failed(self, failure):
        yield {"isbn": "lost", "url": failure.request.url}


def requests_of(library, *arguments, **options):
    seen = []

    def scheduled(request):
        meta = {key: request.meta.get(key) for key in ("author", "depth", "download_maxsize", "proxy_pool", "shelf")}
        methods = [getattr(method, "__name__", None) for method in (request.callback, request.errback)]
        facts = (type(request), request.priority, request.cb_kwargs, dict(request.headers), request.cookies)
        seen.append((request.url, methods, meta, *facts))

    result = library.visit(*arguments, start=FIRST, connect={signals.request_scheduled: scheduled}, **options)
    return result, sorted(seen, key=lambda request: request[0])


def test_links_and_pagination_are_made_again_just_as_the_spider_made_them(library):
    deep_first = {"DEPTH_PRIORITY": -1}
    library.teach(Follower, catalogue(3), deep_first, start=FIRST)
    old, new = catalogue(4), catalogue(4, "new")
    del old["/book/17"], new["/book/17"]
    plain, wanted = requests_of(library, Follower, old, deep_first, addon=False)
    healed, made = requests_of(library, Follower, new, deep_first)
    assert made == wanted
    assert by_isbn(healed.items) == by_isbn(plain.items)
    assert {"isbn": "lost", "url": f"{library.site.url}/book/17"} in healed.items
    assert stat(healed, "requests/created") == 23
    assert stat(healed, "pages/failed") == stat(healed, "pages/partly_healed") == 0


def test_depth_offsite_and_duplicate_filters_apply(library):
    elsewhere = library.site.url.replace("127.0.0.1", "localhost")

    def change(html):
        return html.replace('"/book/1"', f'"{elsewhere}/book/1"').replace('"/book/6"', '"/book/2"')

    library.teach(Follower, catalogue(3, change=change), start=FIRST)
    result = library.visit(Follower, catalogue(4, "new", change), {"DEPTH_LIMIT": 2}, start=FIRST)
    reached = [f"/book/{number}" for number in (0, 2, 3, 4, 5, 7, 8, 9)] + ["/list/1", "/list/2", "/list/3"]
    assert sorted(library.site.requested) == reached
    assert (result.stats["offsite/filtered"], result.stats["dupefilter/filtered"]) == (1, 1)


class Pager(Visitor):
    def parse(self, response):
        yield from map(read_book, response.css("li.book"))
        yield from response.follow_all(css="a.next")


ADDRESSES = {
    "numbers": lambda page: f"/list/{page + 1}",
    "offsets": lambda page: f"/list?start={page * 5}",
    "cursors": lambda page: f"/list?after={BOOKS[page]['author'].split()[1]}{BOOKS[page]['isbn'][4:9]}",
}


@pytest.mark.parametrize("address", ADDRESSES.values(), ids=ADDRESSES)
def test_a_lost_next_link_is_found_and_the_last_page_is_no_incident(library, address):
    def visit(pages, **look):
        return library.visit(Pager, lists(range(pages), address=address, **look), start=[address(0)])

    assert visit(4).warnings == visit(6).warnings == visit(1).warnings == []
    healed = visit(7, change=renaming("next", "forward"))
    assert healed.items == books(range(35))
    [warning] = healed.warnings
    assert "the next-page link" in warning
    assert (stat(healed, "pages/healed"), stat(healed, "pages/healthy")) == (6, 1)
    assert visit(5, layout="new").items == books(range(25))


@pytest.mark.parametrize("level", ["multiscan", "full"])
def test_a_link_to_the_page_before_is_never_taken_for_the_next(library, level):
    """All the pager's links look alike, and the request also carries a value from the page."""

    class ByWords(Visitor):
        def parse(self, response, heading=None):
            yield from map(read_book, response.css("li.book"))
            for link in response.xpath("//a[.='Next']"):
                yield response.follow(link, cb_kwargs={"heading": response.css("h1::text").get()}, dont_filter=True)

    def visit(word):
        def change(html):
            html = re.sub(' class="(prev|next)"', "", html).replace(">Next<", f">{word}<")
            return html.replace("<h1>Catalogue", "<h1>From " + re.search('"author">(.*?)<', html)[1])

        settings = {"SELFHEAL_RECOVERY": level, "CLOSESPIDER_PAGECOUNT": 10}
        return library.visit(ByWords, lists(range(5), change=change), settings, start=FIRST)

    assert visit("Next").warnings == visit("Next").warnings == []
    for _ in range(2):
        assert visit("Next page").items == books(range(25))


def test_a_spider_that_stops_at_a_page_limit_is_not_sent_further(library):
    class Limited(Pager):
        def parse(self, response):
            for thing in super().parse(response):
                if not (isinstance(thing, Request) and response.url.endswith("/3")):
                    yield thing

    for _ in range(2):
        result = library.visit(Limited, lists(range(6)), start=FIRST)
        assert (result.items, result.warnings) == (books(range(15)), [])


def test_a_page_counter_in_meta_goes_on_counting(library):
    class Counting(Visitor):
        def parse(self, response):
            page = response.meta.get("page", 1)
            yield from (read_book(book) | {"page": page} for book in response.css("li.book"))
            yield from response.follow_all(css="a.next", meta={"page": page + 1})

    library.teach(Counting, lists(range(5)), start=FIRST)
    result = library.visit(Counting, lists(range(3), "new"), start=FIRST)
    assert result.items == [book | {"page": number // 5 + 1} for number, book in enumerate(BOOKS[:15])]


def test_a_post_request_is_flagged_and_never_made(library):
    class Poster(Visitor):
        def parse(self, response):
            for link in response.css("li.book a::attr(href)").getall():
                yield FormRequest(response.urljoin(link), self.parse_book, formdata={"view": "full"})

        def parse_book(self, response):
            yield read_book(response)

    library.teach(Poster, catalogue(1), start=FIRST)
    result = library.visit(Poster, catalogue(1, "new"), FILL_IN, start=FIRST)
    assert library.site.requested == FIRST
    [warning] = result.warnings
    assert "it is a POST request, and only GET links are followed" in warning
    assert stat(result, "pages/failed") == 1


class Signed(Request):
    pass


class Member(Visitor):
    secrets = {"meta": {"proxy_pool": "hunter1"}, "headers": {"X-Key": "hunter2"}, "cookies": {"id": "hunter3"}}
    starts_signed = True

    async def start(self):
        yield Signed(self.urls[0], **self.secrets) if self.starts_signed else Request(self.urls[0])

    def parse(self, response):
        for link in response.css("li.book a::attr(href)").getall():
            yield Signed(response.urljoin(link), self.parse_book, **self.secrets)

    def parse_book(self, response):
        yield read_book(response)


def test_secrets_and_the_class_of_a_request_come_from_the_running_crawl_and_never_from_the_store(library, store_path):
    library.teach(Member, catalogue(1), start=FIRST)
    _, wanted = requests_of(library, Member, catalogue(1), addon=False)
    assert requests_of(library, Member, catalogue(1, "new"))[1] == wanted
    assert not any(b"hunter" in path.read_bytes() for path in store_path.rglob("*") if path.is_file())

    result = library.visit(Member, catalogue(1, "new"), FILL_IN, start=FIRST, starts_signed=False)
    assert library.site.requested == FIRST
    assert "no request of this crawl shows its meta proxy_pool" in result.warnings[0]


@pytest.mark.parametrize(
    ("more", "reason"),
    [
        (lambda spider, link: {"callback": lambda response: None}, "its callback is not a method of the spider"),
        (lambda spider, link: {"meta": {"shelf": range(int(link[-1]))}}, "its meta shelf differs from link to link"),
        (lambda spider, link: {"meta": {"shelf": link.encode().hex()[::-1]}}, "cannot tell where meta.shelf comes"),
    ],
)
def test_a_request_that_we_cannot_make_exactly_is_flagged(library, more, reason):
    class Unusual(Visitor):
        def parse(self, response):
            for link in response.css("li.book a::attr(href)").getall():
                yield response.follow(link, **{"callback": self.parse_book} | more(self, link))

        def parse_book(self, response):
            pass

    library.teach(Unusual, catalogue(1), start=FIRST)
    result = library.visit(Unusual, catalogue(1, "new"), FILL_IN, start=FIRST)
    assert library.site.requested == FIRST
    assert reason in result.warnings[0]


class Shelves(Visitor):
    def parse(self, response):
        yield {"shelf": response.css("h1.shelf::text").get()}
        for link in response.css("ul.below a"):
            yield response.follow(link)


def shelves(frame):
    """One shelf with five below it, which have none of their own."""
    names = dict(enumerate(["All books", "Poetry", "Travel", "History", "Cookery", "Science"], 1))
    links = {n: f'<li><a href="/list/{n}">{name}</a></li>' for n, name in names.items()}
    below = "".join(links[n] for n in names if n > 1)
    bodies = {n: frame.format(name=name, own=links[n] * (n > 1), below=below * (n == 1)) for n, name in names.items()}
    return {f"/list/{n}": f"<html><body>{body}</body></html>" for n, body in bodies.items()}


def test_a_link_to_the_page_itself_does_not_stand_in_for_links_to_others(library):
    library.teach(Shelves, shelves('<h1 class="shelf">{name}</h1><ul class="below">{below}</ul>'), start=FIRST)
    new = shelves('<ol class="trail">{own}</ol><h1 class="top">{name}</h1><ul class="below">{below}</ul>')
    result, made = requests_of(library, Shelves, new, FILL_IN)
    assert len(result.items) == len(made) == 6
    assert not stat(result, "requests/created")
