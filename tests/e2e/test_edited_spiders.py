"""An edited spider is right, and an edit that leaves its queries alone costs nothing."""

import json

import pytest
from bs4 import BeautifulSoup
from scrapy.settings import Settings

from scrapy_selfheal.command.main import main
from tests.sites import BOOKS, FILL_IN, Books, Details, Visitor, books, details, lists, read_book, renaming, stat


class Computing(Visitor):
    def parse(self, response):
        for book in response.css("li.book"):
            yield {"code": book.css(".isbn::text").get()[::-1], "author": book.css(".author::text").get()}


class Logging(Visitor):
    def parse(self, response):
        """Reads a page of the catalogue."""
        self.logger.debug("parsing the text of %s", response.url)
        for book in response.css("li.book"):
            yield {"code": book.css(".isbn::text").get()[::-1], "author": book.css(".author::text").get()}


class Counting(Visitor):
    pages = 0

    def parse(self, response):
        self.pages += 1
        self.state_of_things = "one more was seen"
        for book in response.css("li.book"):
            yield {"code": book.css(".isbn::text").get()[::-1], "author": book.css(".author::text").get()}


class Discreet(Visitor):
    def parse(self, response):
        for book in response.css("li.book"):
            yield {"code": book.css(".isbn::text").get()[::-1], "author": ""}


class Wary(Visitor):
    def parse(self, response):
        for book in response.css("li.book"):
            yield {"code": book.css(".isbn::text").get()[::-1], "author": book.css(".author::text").get() and None}


class Mended(Visitor):
    def parse(self, response):
        for book in response.css("li.book") or response.css("article.card"):
            code = book.css(".isbn::text").get() or book.css(".code::text").get()
            yield {"code": code[::-1], "author": book.css(".author::text").get() or book.css(".by::text").get()}


def computed(numbers, **changed):
    return [{"code": BOOKS[n]["isbn"][::-1], "author": BOOKS[n]["author"]} | changed for n in numbers]


@pytest.mark.parametrize("edited", [Logging, Counting])
def test_an_edit_beside_the_queries_does_not_cost_the_only_page(library, edited):
    library.teach(Computing, lists(range(3)))
    assert library.visit(edited, lists([5], "new")).items == computed(range(25, 30))


@pytest.mark.parametrize(("edited", "blank"), [(Discreet, ""), (Wary, None)])
@pytest.mark.parametrize("is_repaired", [False, True], ids=["before a repair", "after one"])
def test_a_field_that_it_now_leaves_blank_stays_blank(library, edited, blank, is_repaired):
    library.teach(Computing, lists(range(3)))
    if is_repaired:
        library.visit(Computing, lists(range(8), "new"))
    for _ in range(2):
        result = library.visit(edited, lists(range(8, 12), "new"))
        assert result.items == computed(range(40, 60), author=blank)
    if edited is Discreet:
        assert not any(BOOKS[n]["author"] in message for n in range(40, 60) for message in result.messages())
        assert not stat(result, "incidents/needing_person")


@pytest.mark.parametrize("settings", [None, FILL_IN], ids=["restored", "filled in"])
def test_only_the_field_whose_query_it_still_makes_is_healed(library, settings):
    class Anonymous(Visitor):
        def parse(self, response):
            for book in response.css("li.book"):
                yield {"title": book.css(".title::text").get(), "author": None}

    class Named(Visitor):
        def parse(self, response):
            for book in response.css("li.book"):
                yield {"title": book.css(".title::text").get(), "author": book.css(".author::text").get()}

    library.teach(Named, lists(range(3)), settings)
    result = library.visit(Anonymous, lists(range(3, 6), "new"), settings)
    assert result.items == [{"title": BOOKS[n]["title"], "author": None} for n in range(15, 30)]


def test_the_same_for_a_callback_without_reads(library):
    class Named(Visitor):
        def parse(self, response):
            soup = BeautifulSoup(response.text, "lxml")
            yield {"title": soup.h1.text, "isbn": soup.select_one(".isbn").text, "by": soup.select_one(".author").text}

    class Anonymous(Visitor):
        def parse(self, response):
            soup = BeautifulSoup(response.text, "lxml")
            yield {"title": soup.h1.text, "isbn": soup.select("dd")[2].text, "by": ""}

    library.teach(Named, details(range(8)))
    library.visit(Named, details(range(8, 16), "new"))
    assert {item["by"] for item in library.visit(Anonymous, details(range(16, 24), "new")).items} == {""}


def test_a_query_that_works_in_another_order_does_not_bring_a_blanked_field_back(library):
    class Blanking(Visitor):
        def parse(self, response):
            yield read_book(response) | {"author": ""}

    def moved(html):
        html = html.replace("<dt>Author</dt><dd>", '<dt>Written by</dt><dd class="author">')
        return html.replace("<h1>", '<h1 class="title">')

    library.teach(Details, details(range(8)), FILL_IN)
    library.visit(Details, details(range(8, 16), "new", moved), FILL_IN)
    result = library.visit(Blanking, details(range(16, 24), "new", moved), FILL_IN)
    assert [(item["author"], item["isbn"]) for item in result.items] == [("", BOOKS[n]["isbn"]) for n in range(16, 24)]


def restyled(html):
    return html.replace('class="isbn"', 'class="code"').replace('class="author"', 'class="by"')


class Souping(Visitor):
    def parse(self, response):
        soup = BeautifulSoup(response.text, "lxml")
        yield {"title": soup.h1.text, "isbn": soup.select_one(".isbn").text, "by": soup.select_one(".author").text}


class Deleting(Visitor):
    def parse(self, response):
        soup = BeautifulSoup(response.text, "lxml")
        item = {"title": soup.h1.text, "isbn": soup.select_one(".isbn").text, "by": soup.select_one(".author").text}
        del item["by"]
        yield item


class Shorter(Visitor):
    def parse(self, response):
        soup = BeautifulSoup(response.text, "lxml")
        yield {"title": soup.h1.text, "isbn": soup.select_one(".isbn").text}


@pytest.mark.parametrize("edited", [Deleting, Shorter])
def test_a_callback_without_reads_loses_only_the_field_that_it_drops(library, edited):
    library.teach(Souping, details(range(8)))
    library.visit(Souping, details(range(8, 16), change=restyled))
    result = library.visit(edited, details(range(16, 24), change=restyled))
    assert result.items == [{"title": book["title"], "isbn": book["isbn"]} for book in books(range(16, 24))]


def test_a_new_word_that_happens_to_be_a_tag_costs_no_page(library):
    class Tagging(Visitor):
        def parse(self, response):
            for book in response.css("li.book"):
                code, author = book.css(".isbn::text").get()[::-1], book.css(".author::text").get()
                yield {"code": code, "author": author, "part": "main"}

    library.teach(Computing, lists(range(3)))
    assert library.visit(Tagging, lists([5], "new")).items == computed(range(25, 30), part="main")


def test_a_new_query_of_another_callback_costs_no_page(library):
    class WithAuthors(Computing):
        def parse_author(self, response):
            yield {"name": response.css("article.card .by::text").get()}

    library.teach(Computing, lists(range(3)))
    assert library.visit(WithAuthors, lists([5], "new")).items == computed(range(25, 30))


def test_the_page_on_which_an_edited_spider_fails_is_not_healthy(library):
    class Hopeful(Visitor):
        def parse(self, response):
            for book in response.css("li.book") or response.css("article.card")[:0]:
                yield {"code": book.css(".isbn::text").get()[::-1], "author": book.css(".author::text").get()}

    library.teach(Computing, lists(range(3)))
    result = library.visit(Hopeful, lists(range(3, 8), "new"), in_turn=True)
    assert result.items[-20:] == computed(range(20, 40))
    assert not stat(result, "pages/healthy")


@pytest.mark.xfail(strict=True, reason="an edit is seen only in the spider's code, not in the files that it reads")
def test_selectors_that_are_mended_in_a_data_file_close_their_incident(library, tmp_path):
    class Configured(Visitor):
        def parse(self, response):
            queries = json.loads(self.file.read_text())
            yield {name: response.css(query).get() for name, query in queries.items()}

    file = tmp_path / "queries.json"
    file.write_text(json.dumps({"title": "h1::text", "isbn": ".isbn::text"}))
    library.teach(Configured, details(range(8)), file=file)
    library.visit(Configured, details(range(8), change=restyled), file=file)
    file.write_text(json.dumps({"title": "h1::text", "isbn": ".code::text"}))
    assert library.visit(Configured, details(range(8), change=restyled), file=file).warnings == []


def test_a_spider_that_is_mended_beside_its_old_queries_gets_the_real_pages(library):
    library.teach(Computing, lists(range(3)))
    library.visit(Computing, lists(range(8), "new"))
    result = library.visit(Mended, lists(range(8, 12), "new"))
    assert (result.items, result.warnings) == (computed(range(40, 60)), [])
    assert not stat(result, "pages/restored")
    assert {incident.status for incident in library.state().incidents} == {"closed"}


@pytest.mark.parametrize("order", [sorted, reversed])
def test_a_spider_that_is_mended_for_a_sale_needs_nobody(library, order):
    class Choosing(Visitor):
        def parse(self, response):
            yield read_book(response) | {"price": response.css(".price::text").getall()[-1]}

    def sale(html):
        return html.replace('<span class="price">', '<s class="price">$999.00</s><span class="price">')

    pages = details(range(8, 11)) | details(range(11, 16), change=sale)
    library.teach(Details, details(range(8)))
    library.visit(Details, pages)
    for _ in range(2):
        result = library.visit(Choosing, pages, start=[f"/book/{n}" for n in order(range(8, 16))], in_turn=True)
        assert result.items == books(range(8, 16))
        assert not stat(result, "incidents/needing_person")


def test_a_field_that_was_optional_is_not_filled_from_one_that_is_no_longer_read(library):
    class Awards(Visitor):
        def parse(self, response):
            yield {"title": response.css("h1::text").get(), "editor": response.css(".editor::text").get()}

    class Both(Visitor):
        def parse(self, response):
            yield {name: response.css(f".{name}::text").get() for name in ("title", "author", "editor")}

    pages = details(range(24))
    for n in range(0, 24, 4):
        editor = f'<p><span class="editor">{BOOKS[n + 30]["author"]}</span></p><p><b>Price'
        pages[f"/book/{n}"] = pages[f"/book/{n}"].replace("<p><b>Price", editor)
    library.teach(Both, pages)
    result = library.visit(Awards, pages, in_turn=True)
    assert (result.items, result.warnings) == (library.visit(Awards, pages, addon=False).items, [])


@pytest.mark.parametrize("settings", [None, FILL_IN], ids=["restored", "filled in"])
def test_a_rollback_holds_from_the_very_next_page(library, store_path, settings):
    def roll_back_at(html):
        assert main(["rollback", "library"], Settings({"SELFHEAL_STORE": str(store_path)})) == 0
        return html

    class Chained(Books):
        def parse(self, response):
            yield read_book(response)
            number = int(response.url.rpartition("/")[2])
            yield from [response.request.replace(url=response.urljoin(str(number + 1)))] if number < 29 else []

    library.teach(Chained, details(range(20, 30)), settings, start=["/book/20"])
    pages = details(range(10, 30), change=renaming("price", "cost"))
    library.visit(Chained, pages, settings, start=["/book/10"])
    html = pages["/book/20"]
    pages["/book/20"] = lambda: roll_back_at(html)
    result = library.visit(Chained, pages, settings, start=["/book/10"])
    assert [item["price"] for item in result.items] == [book["price"] for book in books(range(10, 20))] + [None] * 10
