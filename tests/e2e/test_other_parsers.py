"""Spiders that use no selector of Scrapy's."""

import re

import pytest
from bs4 import BeautifulSoup

from tests.sites import Visitor, books, details, lists, renaming, stat


class Soup(Visitor):
    def parse(self, response):
        soup = BeautifulSoup(response.text, "html.parser")
        for book in soup.find_all(class_="book"):
            item = {}
            for name in ("title", "author", "price", "isbn", "award"):
                tag = book.find(class_=name)
                item[name] = tag.get_text(strip=True) if tag else None
            yield item | {"price": item["price"] and float(item["price"].lstrip("$"))}
        if link := soup.find("a", class_="next"):
            yield response.follow(link["href"])


class Patterns(Visitor):
    def parse(self, response):
        for book in response.text.split('class="book"')[1:]:
            item = {}
            for name in ("title", "author", "price", "isbn", "award"):
                match = re.search(rf'class="{name}"[^>]*>([^<]+)', book)
                item[name] = match[1] if match else None
            yield item | {"price": item["price"] and float(item["price"].lstrip("$"))}
        if link := re.search(r'<a class="next" href="([^"]+)"', response.text):
            yield response.follow(link[1])


@pytest.fixture(params=[Soup, Patterns])
def spider(request):
    return request.param


@pytest.fixture(params=["lists", "details"])
def visit(request, library, spider):
    """Crawls 15 books, and checks every value. Lists are reached by their next-page links."""

    def visit(first, layout="old", change=str, settings=None, **options):
        numbers = range(first, first + 15)
        if request.param == "lists":
            pages = lists(range(first // 5, first // 5 + 3), layout, change)
            options["start"] = list(pages)[:1]
        else:
            pages = details(numbers, layout, change)
        result = library.visit(spider, pages, settings, **options)
        assert result.items == [book | {"price": float(book["price"][1:])} for book in books(numbers)]
        assert sorted(library.site.requested) == sorted(pages)
        return result

    return visit


def test_a_healthy_site_is_left_untouched(library, visit):
    for first in (0, 15):
        plain, ours = visit(first, addon=False), visit(first)
        assert list(map(repr, ours.items)) == list(map(repr, plain.items))
        assert ours.warnings == []
        assert stat(ours, "pages/healthy") == len(library.site.pages)
    assert library.state().active()
    assert library.state().incidents == []


@pytest.mark.parametrize(
    "site_change", [{"layout": "new"}, {"change": renaming("price", "cost")}], ids=["redesign", "renamed class"]
)
def test_a_changed_site_is_healed_and_repaired(library, visit, site_change):
    assert visit(0).warnings == []
    recovered = visit(15, **site_change)
    assert stat(recovered, "pages/healed") == len(library.site.pages)
    assert stat(recovered, "incidents/needing_person") == 0
    repaired = visit(30, settings={"SELFHEAL_RECOVERY": "off"}, **site_change)
    assert stat(repaired, "pages/healed") == len(library.site.pages)
