"""What a store holds, and where."""

import gzip

import pytest
import scrapy

from tests.sites.shelves import NEW, OLD, Shelves, by_code, page, read_shelf, right, serve
from tests.workers import files, stored_versions, type_store

LINKED = '<a class="more" href="/book/{code}?lang=en&amp;access_token=SECRETlink7">More</a></li>'


def stored_text(store_path):
    return b"\n".join(
        gzip.decompress(data) if path.suffix == ".gz" else data for path, data in files(store_path).items()
    )


class WithUser:
    """Scrapy's own HTTP handler takes no user in a URL, but other handlers do."""

    def process_response(self, request, response, spider=None):
        return response.replace(url=response.url.replace("://", "://SECRETuser:SECRETword@"))


class SignedIn(scrapy.Spider):
    name = "shelves"
    custom_settings = {"DOWNLOADER_MIDDLEWARES": {WithUser: 1}}
    api_token = "SECRET-attribute"

    async def start(self):
        for url in self.start_urls:
            yield self.request(url, self.parse)

    def request(self, url, callback):
        return scrapy.Request(
            url,
            callback,
            headers={"X-Api-Key": "SECRET-header", "Authorization": "Bearer SECRET-bearer"},
            cookies={"session": "SECRET-cookie"},
            meta={"http_user": "SECRET-meta", "auth_token": "SECRET-meta", "cookiejar": "SECRET-jar"},
        )

    def parse(self, response):
        for item, link in zip(read_shelf(response), response.css("a.more::attr(href)").getall(), strict=True):
            yield item | {"page": response.url, "link": response.urljoin(link)}
            yield self.request(response.urljoin(link), self.parse_book)

    def parse_book(self, response):
        pass


def test_no_cookie_header_or_credential_is_stored(crawl, site, store_path):
    def visit(numbers, layout):
        site.pages = {
            f"/shelf/{n}?api_key=SECRETquery": page(
                n, layout.replace("</li>", LINKED), ' <a href="ftp://SECRET:x@a/">.</a>'
            )
            for n in numbers
        }
        return crawl(SignedIn, start_urls=site.urls())

    visit(range(3), OLD)
    visit([3], OLD)  # learns again from the stored pages
    healed = visit(range(10, 13), NEW)
    assert [item["price"] for item in by_code(healed.items)] == [item["price"] for item in right(range(10, 13))]
    assert all(item["link"].endswith("=SECRETlink7") for item in healed.items)
    state = type_store(store_path).state()
    assert {each.learned_from for each in state.active()} == {"spider", "repair"} and len(state.outputs) == 2
    assert all("link" in each.fields for each in state.active() if each.output == "item:dict")
    assert b"BK-0010-0" in stored_text(store_path)
    assert b"SECRET" not in stored_text(store_path)
    assert "SECRETword" not in "".join(healed.messages())


@pytest.mark.parametrize("name", ["../../escape", "/etc/escape", "..\\..\\con", "a\0b\nc", "é" * 2000, "\udc80"])
def test_no_name_reaches_outside_the_store(crawl, site, tmp_path, name):
    class Odd(Shelves):
        selfheal_page_type = name

    Odd.name, store = name, tmp_path / "a" / "b" / "store"
    settings = {"SELFHEAL_STORE": str(store)}
    assert crawl(Odd, settings, start_urls=serve(site, range(2))).warnings == []
    assert crawl(Odd, settings, start_urls=serve(site, [10], NEW)).items == right([10])
    assert {path.parent.parent for path in files(tmp_path)} == {store}


def pages_in(store_path):
    return len(list(store_path.rglob("*.html.gz")))


@pytest.mark.parametrize("most", [0, 2])
def test_stored_pages_can_be_limited(crawl, site, store_path, most):
    settings = {"SELFHEAL_MAX_STORED_PAGES": most}
    for numbers, layout in [(range(5), OLD), ([6], OLD), (range(10, 16), NEW), ([20], NEW)]:
        result = crawl(Shelves, settings, start_urls=serve(site, numbers, layout))
        assert (by_code(result.items), pages_in(store_path)) == (right(numbers), most)
    assert len(stored_versions(store_path, "repair")) == 1


def test_stored_pages_can_be_cleared(crawl, site, store_path):
    crawl(Shelves, start_urls=serve(site, range(3)))
    crawl(Shelves, start_urls=serve(site, [10], NEW))
    stored, before = type_store(store_path), pages_in(store_path)
    assert (stored.clear_pages(), pages_in(store_path)) == (before, 0) and before >= 4
    assert b"Open every day</p></footer>" not in stored_text(store_path)
    assert crawl(Shelves, start_urls=serve(site, [11], NEW)).items == right([11])
