"""Pages that only a browser can render."""

import json
import os
import shutil

import pytest
from scrapy_playwright.page import PageMethod

from tests.sites import Details, Visitor, books, details, lists, read_book


def scripted(pages):
    """Without a browser these pages are empty."""
    markup = {path: json.dumps(html).replace("<", "\\u003c") for path, html in pages.items()}
    return {path: f"<script>document.write({html})</script>" for path, html in markup.items()}


def rendered():
    return {"playwright": True, "playwright_page_methods": [PageMethod("wait_for_selector", "h1")]}


class Rendering(Visitor):
    meta = rendered()

    def parse(self, response):
        for link in response.css("li.book a"):
            yield response.follow(link, self.parse_book, meta=rendered())

    def parse_book(self, response):
        yield read_book(response.css("div.book")[0])


@pytest.fixture
def browser_settings():
    if not (chromium := shutil.which("chromium")):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("chromium is not installed, so rendered pages cannot be tested")
    return {
        "DOWNLOAD_HANDLERS": {"http": "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"},
        "PLAYWRIGHT_LAUNCH_OPTIONS": {"executable_path": chromium, "timeout": 120_000},
        "PLAYWRIGHT_DEFAULT_NAVIGATION_TIMEOUT": 120_000,
    }


def test_rendered_pages_are_healed_and_new_requests_are_rendered_too(library, browser_settings):
    library.teach(Rendering, scripted(lists([0]) | details(range(5))), browser_settings, start=["/list/1"])
    pages = scripted(lists([0], "new") | details(range(5), "new"))
    healed = library.visit(Rendering, pages, browser_settings, start=["/list/1"])
    assert sorted(healed.items, key=str) == sorted(books(range(5)), key=str)
    assert healed.stats["selfheal/requests/created"] == 5
    assert healed.stats["playwright/request_count/navigation"] == 6 + healed.stats["selfheal/pages/rechecked"]


def test_known_pages_are_rendered_for_a_recheck(library, browser_settings):
    spider = type("RenderingDetails", (Details,), {"meta": rendered()})
    library.teach(spider, scripted(details(range(3))), browser_settings)
    healed = library.visit(spider, scripted(details(range(5), "new")), browser_settings, start=["/book/3", "/book/4"])
    assert healed.items == books([3, 4])
    assert "confirmed on 3 of 3 known records" in healed.warnings[0]
