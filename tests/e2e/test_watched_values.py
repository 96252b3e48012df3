"""What cannot be healed is said: values that have changed, callbacks that raise, and outputs without a wrapper."""

import json
import re

import pytest
from scrapy.settings import Settings

from scrapy_selfheal.command.main import main
from tests.sites import BOOKS, Books, Details, Visitor, books, detail, details, lists, read_book, stat


def changed(numbers, change):
    return {f"/book/{n}": detail(BOOKS[n] | change(BOOKS[n])) for n in numbers}


SHIFTS = {
    "another form": (lambda book: {"price": "Sign in for prices"}, "price", "another form"),
    "one value for all": (lambda book: {"isbn": "978-000000-000"}, "isbn", "all the same"),
    "much longer": (lambda book: {"title": f"{book['title']}, " * 12}, "title", "times larger"),
    "garbled": (lambda book: {"author": f"Zoë {book['author']}".encode().decode("cp1252")}, "author", "garbled"),
}


@pytest.mark.parametrize(("change", "field", "reason"), SHIFTS.values(), ids=SHIFTS)
def test_a_shift_is_flagged_crawl_after_crawl_until_a_person_accepts_it(library, store_path, change, field, reason):
    library.teach(Details, details(range(12)))
    taught = library.state().versions
    for first in (20, 30):
        result = library.visit(Details, changed(range(first, first + 8), change))
        assert result.items == [book | change(book) for book in books(range(first, first + 8))]
        [warning] = result.warnings
        assert re.search(f"{field}: kept.*{reason}", warning)
    assert library.state().versions == taught
    assert main(["relearn", "library"], Settings({"SELFHEAL_STORE": str(store_path)})) == 0
    assert library.visit(Details, changed(range(40, 48), change)).warnings == []


@pytest.mark.parametrize("run", [range(20, 34), range(28, 42), range(36, 50)], ids=["first", "amid", "last"])
def test_a_run_of_unusual_values_among_usual_ones_is_variety(library, run):
    library.teach(Details, details(range(12)))
    pages = details(range(20, 50)) | changed(run, lambda book: {"price": "Sold out"})
    assert library.visit(Details, pages, in_turn=True).warnings == []


def test_another_currency_is_no_shift(library):
    library.teach(Details, details(range(12)))
    pages = changed(range(20, 30), lambda book: {"price": f"{book['price'][1:].replace('.', ',')} €"})
    assert library.visit(Details, pages).warnings == []


def test_crawls_of_one_page_add_up(library):
    library.teach(Details, details(range(12)))
    warned = [bool(library.visit(Details, changed([n], SHIFTS["another form"][0])).warnings) for n in range(20, 26)]
    assert warned == [False] * 4 + [True] * 2


def test_a_value_under_another_caption_is_flagged(library):
    library.teach(Details, details(range(12)))
    [warning] = library.visit(
        Details, details(range(20, 28), change=lambda h: h.replace("Price:", "Deposit:"))
    ).warnings
    assert "now stands under the caption 'deposit'" in warning.lower()


def test_a_field_that_no_longer_is_what_the_page_shows_stays_known(library):
    class Converting(Visitor):
        rates = {}

        def parse(self, response):
            book = read_book(response)
            yield book | {"price": float(book["price"][1:]) * self.rates.get("dollar", 1)}

    library.teach(Converting, details(range(12)))
    for first in (20, 40):
        library.visit(Converting, details(range(first, first + 12)), rates={"dollar": 1.37})
    assert all("price" in version.fields for version in library.state().active())


class Dated(Visitor):
    def parse(self, response):
        for book in response.css(".book"):
            yield {"key": int(book.css(".isbn::text").get()[-3:]) * 7}


def test_a_callback_that_raises_part_of_the_way_is_flagged(library):
    library.visit(Dated, lists(range(3)))
    result = library.visit(Dated, lists([3], change=lambda html: html.replace(BOOKS[17]["isbn"], "to follow")))
    assert len(result.items) == 4  # all but the odd one
    [warning] = result.warnings
    assert "the callback raised ValueError" in warning
    assert BOOKS[17]["title"] in warning
    assert stat(result, "pages/failed") == 1


def test_a_callback_that_always_raised_on_some_pages_is_not(library):
    pages = lists(range(5), change=lambda html: html.replace(BOOKS[22]["isbn"], "to follow"))
    assert [library.visit(Dated, pages, in_turn=True).warnings for _ in range(2)] == [[], []]


class Api(Visitor):
    def parse(self, response):
        for book in response.json().get("books", []):
            yield {"title": book.get("title"), "isbn": book.get("isbn")}


def answers(pages, change=str):
    texts = {f"/api/{page}": json.dumps({"books": books(range(5 * page, 5 * page + 5))}) for page in pages}
    return {path: (200, "application/json", change(text)) for path, text in texts.items()}


class Feed(Visitor):
    def parse(self, response):
        for book in response.xpath("//book"):
            yield {"title": book.xpath("title/text()").get(), "isbn": book.xpath("isbn/text()").get()}


def feeds(pages, change=str):
    entry = "<book><title>{title}</title><isbn>{isbn}</isbn></book>".format_map
    texts = {f"/feed/{page}": "".join(map(entry, books(range(5 * page, 5 * page + 5)))) for page in pages}
    return {path: (200, "application/xml", change(f"<feed>{text}</feed>")) for path, text in texts.items()}


@pytest.mark.parametrize(
    ("old", "new", "loss"), [("isbn>", "code>", "it is in 0 of 20"), ("book>", "hit>", "4 of 4 pages gave nothing")]
)
def test_xml_is_not_healed_and_its_output_is_checked(library, old, new, loss):
    first = library.visit(Feed, feeds(range(4)))
    assert "as the responses are neither HTML nor JSON that it reads; they are only audited" in first.messages()[1]
    assert not library.state().blobs()
    [warning] = library.visit(Feed, feeds(range(4, 8), lambda text: text.replace(old, new))).warnings
    assert loss in warning
    assert "incident 1 is closed" in library.visit(Feed, feeds(range(4))).messages()[0]


def test_empty_json_results_and_new_keys_are_no_break(library):
    library.visit(Api, answers(range(4)))
    assert library.visit(Api, answers(range(4), lambda text: '{"books": []}')).warnings == []
    assert library.visit(Api, answers(range(4), lambda text: text.replace('"award"', '"prize"'))).warnings == []


class Scripted(Visitor):
    def parse(self, response):
        data = json.loads(response.css("script::text").get())
        yield {"title": response.css("h1::text").get(), "shelf": data.get("shelf")}


class Computing(Visitor):
    def parse(self, response):
        yield {"title": response.css("h1::text").get(), "shelf": response.css("script::text").get()[::-1]}


def scripted(numbers, script='{"shelf": %d}'):
    return details(numbers, change=lambda html: html.replace("<body>", f"<body><script>{script % len(html)}</script>"))


def test_a_value_that_a_script_no_longer_gives_is_flagged(library):
    library.teach(Scripted, scripted(range(8)))
    [warning] = library.visit(Scripted, scripted(range(10, 14), '{"note": "shelved on day %d"}')).warnings
    assert "the callback gave no shelf" in warning


def test_one_that_known_records_have_under_another_key_is_healed(library):
    library.teach(Scripted, scripted(range(8)))
    wanted = library.visit(Scripted, scripted(range(14)), addon=False).items
    result = library.visit(Scripted, scripted(range(14), '{"rack": %d}'))
    assert (result.items, len(result.warnings)) == (wanted, 1)


class Reversing(Visitor):
    def parse(self, response):
        yield {"key": response.css(".title::text").get()[::-1]}


REACHES = {
    "whole": (Books, details(range(6)), "items are watched, and all their fields were traced"),
    "whole, restored": (Reversing, details(range(6)), "after a change, they need a restored page"),
    "whole, of JSON": (Scripted, scripted(range(6)), "after a change, they need restored JSON"),
    "partly": (Computing, scripted(range(6), "shelf=%d"), "items can be healed only without 'shelf'."),
    "no": (Feed, feeds(range(3)), "items cannot be healed"),
}


@pytest.mark.parametrize("reach", REACHES)
def test_the_log_and_status_say_how_far_items_can_be_healed(library, store_path, capsys, reach):
    spider, pages, words = REACHES[reach]
    assert sum(words in message for message in library.visit(spider, pages).messages()) == 1
    assert not any(words in message for message in library.visit(spider, pages).messages())
    settings = Settings({"SELFHEAL_STORE": str(store_path)})
    assert main(["status"], settings) == 0
    assert words in " ".join(capsys.readouterr().out.split())
    main(["status", "--json"], settings)
    assert json.loads(capsys.readouterr().out)["page_types"][0]["heals"] == {"item:dict": reach.split(",")[0]}


def test_html_is_looked_at_whatever_the_response_calls_it(library):
    def as_text(html):
        return 200, "text/plain; charset=utf-8", html

    library.teach(Books, details(range(8), change=as_text))
    assert library.visit(Books, details(range(10, 14), "new", as_text)).items == books(range(10, 14))
