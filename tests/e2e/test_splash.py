"""scrapy-splash gives HTML in responses of its own classes. The test's server stands in for Splash."""

import json

import pytest

from tests.sites import Books, books, details

scrapy_splash = pytest.importorskip("scrapy_splash", exc_type=ImportError)  # it fails on the newest Scrapy


@pytest.mark.parametrize("endpoint", ["render.html", "render.json"])
def test_a_rendered_page_is_learned_from_and_healed(site, crawl, endpoint):
    class Rendered(Books):
        async def start(self):
            for url in self.urls:
                yield scrapy_splash.SplashRequest(url, endpoint=endpoint, args={"html": 1})

    def visit(number, layout):
        [(path, html)] = details([number], layout).items()
        is_json = endpoint.endswith("json")
        site.pages = {f"/{endpoint}": (200, "application/json", json.dumps({"html": html})) if is_json else html}
        settings = {"SPLASH_URL": site.url, "DOWNLOADER_MIDDLEWARES": {"scrapy_splash.SplashMiddleware": 725}}
        return crawl(Rendered, settings, urls=[site.url + path])

    for number in range(4):
        assert visit(number, "old").warnings == []
    assert visit(10, "new").items == books([10])
