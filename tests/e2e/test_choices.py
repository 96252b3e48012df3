"""No change in the page, no change in the output: what a spider does on purpose stays as it is, with no warning."""

import json

import pytest
from scrapy.downloadermiddlewares.retry import get_retry_request

from tests.sites import BOOKS, Books, Details, Visitor, books, detail, details, framed, lists, read_book, renaming


def assert_left(result, items):
    assert (result.items, result.warnings) == (items, [])


def test_an_incremental_spider_with_nothing_new_gives_nothing(library):
    class Incremental(Books):
        seen = ()

        def parse(self, response):
            return (book for book in super().parse(response) if book["isbn"] not in self.seen)

    library.teach(Incremental, lists(range(4)))
    Incremental.seen = {book["isbn"] for book in BOOKS[:20]}
    assert_left(library.visit(Incremental, lists(range(4))), [])
    assert_left(library.visit(Incremental, lists(range(5))), books(range(20, 25)))


def test_a_masked_value_is_neither_put_back_nor_logged(library):
    class Discreet(Books):
        private = ()

        def parse(self, response):
            for book in super().parse(response):
                yield book | {"author": None} if book["isbn"] in self.private else book

    library.teach(Discreet, details(range(8)))
    Discreet.private = {book["isbn"] for book in BOOKS[20:35]}
    Discreet.reason = "asked to be left out"  # an edit, after which a lost field is told once
    result = library.visit(Discreet, details(range(20, 35)))
    assert result.items == [book | {"author": None} for book in books(range(20, 35))]
    assert ["author: kept (it is in 0 of 15" in warning for warning in result.warnings] == [True]
    assert not any(book["author"] in message for book in BOOKS[:35] for message in result.messages())


def test_adverts_that_a_selector_passes_over_do_not_become_items(library):
    class NoAdverts(Visitor):
        def parse(self, response):
            return map(read_book, response.css("li.book:not(.advert)"))

    library.teach(NoAdverts, lists(range(3)))
    pages = lists(range(3, 7), change=lambda html: html.replace('<li class="book"', '<li class="book advert"', 2))
    assert_left(library.visit(NoAdverts, pages), books(n for n in range(15, 35) if n % 5 > 1))


def test_another_kind_of_fact_in_a_fields_place_is_not_taken_for_it(library):
    library.teach(Details, details(range(8)))

    def maps(html):
        return html.replace('<b>Author:</b> <span class="author">', '<b>Surveyor:</b> <span class="surveyor">')

    result = library.visit(
        Details, details(range(8, 12)) | details([12, 13], change=maps) | details([14]), in_turn=True
    )
    assert_left(
        result, [book | {"author": None} if n in (4, 5) else book for n, book in enumerate(books(range(8, 15)))]
    )


def test_a_list_that_a_callback_for_details_has_no_use_for_gives_no_item(library):
    class Everything(Visitor):
        def parse(self, response):
            if response.css("div.book"):
                yield read_book(response)

    library.teach(Everything, details(range(8)))
    assert_left(
        library.visit(Everything, details([8, 9]) | lists([4]) | details([10]), in_turn=True), books([8, 9, 10])
    )


def test_a_kind_of_page_that_only_ever_gave_links_gives_no_item_before_the_first_details(library):
    class Everything(Visitor):
        def parse(self, response):
            if response.css("div.book"):
                yield read_book(response)
            yield response.follow("/about", self.parse_about)

        def parse_about(self, response):
            return None

    def site(*parts):
        pages = {path: html for part in parts for path, html in part.items()}
        return {"pages": pages | {"/about": framed("<p>About us</p>")}, "start": list(pages), "in_turn": True}

    def teasers(numbers):
        return {f"/shelf/{n}": detail(BOOKS[n], "new") for n in numbers}

    library.teach(Everything, **site(teasers(range(8, 12)), details(range(8))))
    assert_left(library.visit(Everything, **site(teasers([12, 13]), details([14]))), books([14]))


def test_other_arguments_may_give_values_that_look_different(library):
    class Priced(Details):
        currency = "USD"

    library.teach(Priced, details(range(12)), currency="USD")
    shifted = [book | {"price": f"{book['price'][1:]} Kč vč. DPH"} for book in books(range(20, 30))]
    pages = {f"/book/{20 + n}": detail(book) for n, book in enumerate(shifted)}
    assert_left(library.visit(Priced, pages, currency="CZK"), shifted)


def test_a_spider_that_raises_on_a_page_that_it_can_read_is_not_overruled(library):
    class Guarded(Details):
        withdrawn = ()

        def parse(self, response):
            book = read_book(response)
            if book["isbn"] in self.withdrawn:
                raise ValueError("withdrawn")
            yield book

    library.teach(Guarded, details(range(8)))
    Guarded.withdrawn = {book["isbn"] for book in BOOKS[10:16]}
    assert_left(library.visit(Guarded, details(range(10, 18))), books([16, 17]))


def test_a_page_that_is_retried_gives_its_item_once(library):
    class Patient(Visitor):
        tries = 0

        def parse(self, response):
            if response.meta.get("retry_times", 0) < self.tries:
                yield get_retry_request(response.request, spider=self)
            else:
                yield read_book(response)

    library.teach(Patient, details(range(8)))
    Patient.tries = 2
    assert_left(library.visit(Patient, details(range(10, 14))), books(range(10, 14)))


def test_an_edited_spider_may_take_a_field_from_another_place(library):
    class Edited(Visitor):
        def parse(self, response):
            for book in response.css(".book"):
                yield read_book(book) | {"price": book.css(".isbn::text").get()}

    library.teach(Books, lists(range(3)))
    assert_left(library.visit(Edited, lists(range(3, 6))), [b | {"price": b["isbn"]} for b in books(range(15, 30))])


def test_a_value_from_an_unchanged_script_is_kept_when_the_mark_up_changes(library):
    class FromScript(Visitor):
        def parse(self, response):
            yield read_book(response) | json.loads(response.css("script::text").get())

    def pages(numbers, change=str):
        scripts = {n: f"<script>{json.dumps({'author': BOOKS[n]['author']})}</script></body>" for n in numbers}
        return {f"/book/{n}": change(detail(BOOKS[n])).replace("</body>", script) for n, script in scripts.items()}

    def shorten(html):
        before, _, rest = renaming("price", "cost")(html).partition('class="author">')
        return f'{before}class="by">{rest[0]}. {rest.partition(" ")[2]}'

    library.teach(FromScript, pages(range(8)))
    assert library.visit(FromScript, pages(range(10, 16), shorten)).items == books(range(10, 16))


@pytest.mark.parametrize("in_turn", [False, True])
def test_a_run_of_empty_pages_warns_however_the_pages_are_timed(library, in_turn):
    library.teach(Books, lists(range(3)))
    empty = {f"/list/{n}": framed("<h1>No results</h1>") for n in range(10, 16)}
    for _ in range(3):
        [warning] = library.visit(Books, empty, in_turn=in_turn).warnings
        assert "pages give no data" in warning
