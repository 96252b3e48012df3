"""Spiders that are more than one callback for one kind of page."""

import pytest
from scrapy import Request
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule, SitemapSpider

from tests.sites import Books, Visitor, books, by_title, details, lists, read_book, stat


def catalogue(pages, layout="old"):
    return lists(range(pages), layout) | details(range(pages * 5), layout)


def sketch(scope):
    return read_book(scope.css(".book")[0])


class ByPlace(Visitor, CrawlSpider):
    rules = (
        Rule(LinkExtractor(restrict_css="a.next")),
        Rule(LinkExtractor(restrict_css="ul.books"), callback="parse_book"),
    )

    def parse_book(self, response):
        yield sketch(response)


class ByAddress(ByPlace):
    rules = (Rule(LinkExtractor(allow="/list/")), Rule(LinkExtractor(allow="/book/"), callback="parse_book"))


class OneCallback(Visitor):
    def parse(self, response):
        if response.css("div.book"):
            yield sketch(response)
        yield from response.follow_all(css="li.book a, a.next")


@pytest.mark.parametrize("spider", [ByPlace, ByAddress, OneCallback])
def test_a_spider_that_finds_its_own_way_survives_a_redesign(library, spider):
    library.teach(spider, catalogue(2), start=["/list/1"])
    steady = library.visit(spider, catalogue(3), start=["/list/1"])
    assert (by_title(steady.items), steady.warnings) == (by_title(books(range(15))), [])
    healed = library.visit(spider, catalogue(3, "new"), start=["/list/1"])
    assert by_title(healed.items) == by_title(books(range(15)))
    assert sorted(library.site.requested) == sorted(catalogue(3))
    assert stat(healed, "pages/failed") == stat(healed, "incidents/needing_person") == 0


def test_links_that_move_beyond_a_rules_pattern_need_a_person(library):
    library.teach(ByAddress, catalogue(1), start=["/list/1"])
    moved = {
        path.replace("/book/", "/title/"): html.replace("/book/", "/title/") for path, html in catalogue(1).items()
    }
    result = library.visit(ByAddress, moved, start=["/list/1"])
    assert (result.items, library.site.requested) == ([], ["/list/1"])
    assert stat(result, "incidents/needing_person") == 1
    assert "another kind of address" in result.warnings[0]


def test_no_link_is_made_for_records_of_which_the_callback_has_made_items(library):
    class Either(Visitor):
        def parse(self, response):
            for book in response.css("li.book"):
                href, item = book.css("a::attr(href)").get(), {"title": book.css("a::text").get()}
                yield response.follow(href, self.parse_book, meta=item) if href.startswith("/book/") else item

        def parse_book(self, response):
            yield sketch(response)

    starts = ["/list/1", "/list/2", "/list/3"]
    for _ in range(2):
        assert not library.visit(Either, catalogue(3), start=starts).warnings
    absolute = {path: html.replace('"/book/', f'"{library.site.url}/book/') for path, html in catalogue(3).items()}
    result = library.visit(Either, absolute, start=starts)
    assert (len(result.items), sorted(library.site.requested)) == (15, starts)
    assert stat(result, "incidents/needing_person")


def test_a_sitemap_spider(library):
    class Mapped(SitemapSpider):
        name = "library"
        sitemap_rules = [("/book/", "parse_book")]

        def parse_book(self, response):
            yield sketch(response)

    def visit(numbers, layout):
        pages = details(numbers, layout)
        urls = "".join(f"<url><loc>{library.site.url}{path}</loc></url>" for path in pages)
        sitemap = f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{urls}</urlset>'
        pages["/sitemap.xml"] = (200, "application/xml", sitemap)
        return library.visit(Mapped, pages, sitemap_urls=[f"{library.site.url}/sitemap.xml"])

    assert visit(range(7), "old").warnings == []
    assert by_title(visit(range(10, 14), "new").items) == by_title(books(range(10, 14)))


def test_one_callback_keeps_its_sites_apart(library, crawl):
    class TwoSites(Visitor):
        def parse(self, response):
            if "localhost" in response.url:
                yield {"name": response.css("h1::text").get(), "cost": response.css("dd::text").getall()[1]}
            else:
                yield sketch(response)

    def visit(numbers, layout):
        others = [number + 50 for number in numbers]
        library.site.pages = details(numbers, layout) | details(others, "new")
        urls = library.site.urls()
        urls[len(numbers) :] = [url.replace("127.0.0.1", "localhost") for url in urls[len(numbers) :]]
        result = crawl(TwoSites, urls=urls)
        wanted = books(numbers) + [{"name": book["title"], "cost": book["price"]} for book in books(others)]
        assert sorted(result.items, key=str) == sorted(wanted, key=str)
        return result

    assert visit(range(7), "old").warnings == []
    [warning] = visit(range(10, 14), "new").warnings
    assert warning.startswith("library/parse@127.0.0.1: ")
    assert library.state("parse", "localhost").incidents == []


@pytest.mark.parametrize("choice", [{"dont_selfheal": True}, {"meta": {"dont_selfheal": True}}])
def test_a_spider_or_a_request_can_opt_out(library, choice):
    assert library.visit(Books, lists(range(2)), **choice).messages() == []
    assert library.state() is None
    library.teach(Books, lists(range(2)))
    result = library.visit(Books, lists([3], "new"), **choice)
    assert (result.items, result.messages()) == ([], [])


def test_a_request_can_opt_back_in(library):
    library.teach(Books, lists(range(2)), dont_selfheal=True, meta={"dont_selfheal": False})


def test_a_named_page_type_is_shared_by_callbacks_and_sites(library, crawl):
    class Mirror(Books):
        async def start(self):
            yield Request(self.urls[0], self.parse_mirror, meta={"selfheal_page_type": "shelf"})

        def parse_mirror(self, response):
            return self.parse(response)

    library.teach(Books, lists(range(3)), selfheal_page_type="shelf")
    library.site.pages = lists([3], "new")
    result = crawl(Mirror, urls=[library.site.urls()[0].replace("127.0.0.1", "localhost")])
    assert result.items == books(range(15, 20))
    assert result.warnings[0].startswith("library/shelf: ")
