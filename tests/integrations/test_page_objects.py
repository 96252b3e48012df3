"""scrapy-poet: a page object's code is the spider's code."""

import pytest

from tests.sites import BOOKS, Visitor, books, detail, details, read_book, renaming

web_poet = pytest.importorskip("web_poet")
POET = {"ADDONS": {"scrapy_selfheal.Addon": 100, "scrapy_poet.Addon": 300}, "RETRY_ENABLED": True}


class BookPage(web_poet.WebPage):
    def to_item(self):
        if not self.css(".price"):
            raise web_poet.exceptions.Retry("the price has not loaded")
        return read_book(self)


class ShortPage(web_poet.WebPage):
    def to_item(self):
        return {"title": self.css(".title::text").get(), "price": self.css(".price::text").get()}


class WithPages(Visitor):
    def parse(self, response, page: BookPage):
        yield page.to_item()


def test_a_field_that_is_taken_out_of_a_page_object_is_not_put_back(library):
    class Edited(Visitor):
        def parse(self, response, page: ShortPage):
            yield page.to_item()

    library.teach(WithPages, details(range(8)), POET)
    result = library.visit(Edited, details(range(10, 16)), POET)
    assert result.items == [{"title": book["title"], "price": book["price"]} for book in books(range(10, 16))]
    assert result.warnings == []


def test_a_page_that_a_page_object_asks_for_again_gives_its_item_once(library):
    library.teach(WithPages, details(range(8)), POET)
    loads = iter([detail(BOOKS[12]).replace(f'"price">{BOOKS[12]["price"]}', '"loading">…'), detail(BOOKS[12])])
    result = library.visit(WithPages, details(range(10, 16)) | {"/book/12": lambda: next(loads)}, POET)
    assert (result.items, result.warnings) == (books(range(10, 16)), [])


@pytest.mark.parametrize("change", [{"layout": "new"}, {"change": renaming("price", "cost")}], ids=["redesign", "name"])
def test_a_page_object_gets_the_restored_page(library, change):
    class Computing(web_poet.WebPage):
        def to_item(self):
            return {"key": self.css(".title::text").get()[::-1] + self.css(".price::text").get()[::-1]}

    class Injected(Visitor):
        def parse(self, response, page: Computing):
            yield page.to_item()

    library.visit(Injected, details(range(8)), POET)
    result = library.visit(Injected, details(range(10, 16), **change), POET)
    assert result.items == [{"key": book["title"][::-1] + book["price"][::-1]} for book in books(range(10, 16))]
