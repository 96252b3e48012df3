"""Pages without records give no values, and breaks without a symptom are caught."""

import re

import pytest

from tests.sites import BOOKS, Books, Details, Visitor, books, details, framed, listing, lists, stat

SUGGESTIONS = "".join(
    f'<div class="tip"><a href="/book/{n}">{book["title"]}</a> <i>{book["author"]}</i> <b>{book["price"]}</b></div>'
    for n, book in enumerate(BOOKS[:6])
)
STAND_INS = {
    "a robot check": "<title>Wait</title><h1 class='title'>Are you a robot?</h1><p>Tick the box to go on.</p>",
    "a login form": framed("<h1 class='title'>Members</h1><form><input name='user'><input type='password'></form>"),
    "a 'not found' page": framed(f"<h1 class='title'>Page not found</h1><h2>Try these</h2>{SUGGESTIONS}"),
    "an empty page": framed("<h1 class='title'>Leider nichts gefunden</h1>"),
}


@pytest.mark.parametrize("kind", STAND_INS)
def test_a_run_of_pages_without_records_is_flagged_as_that(library, kind):
    library.teach(Books, lists(range(3)))
    taught = library.state().versions
    result = library.visit(Books, {f"/list/{number}": STAND_INS[kind] for number in range(5, 10)})
    assert result.items == []
    [warning] = result.warnings
    assert f"pages give no data, and look like {kind}" in warning
    assert stat(result, "pages/no_data") == 5
    assert library.state().versions == taught

    after = library.visit(Books, lists([0]))
    assert "incident 1 is closed" in after.messages()[0]


def test_one_such_page_among_good_ones_is_no_incident(library):
    library.teach(Books, lists(range(3)))
    pages = {"/list/a": STAND_INS["a robot check"]} | lists([3]) | {"/list/b": listing([])}
    result = library.visit(Books, pages, in_turn=True)
    assert (result.items, result.warnings) == (books(range(15, 20)), [])
    assert stat(result, "pages/no_data") == 2


def test_a_crawl_that_meets_only_a_robot_check_says_so(library):
    library.teach(Books, lists(range(3)))
    [warning] = library.visit(Books, {"/list/1": STAND_INS["a robot check"]}).warnings
    assert "the site is blocking the crawl" in warning


@pytest.mark.parametrize("kind", STAND_INS)
def test_what_a_spider_picks_up_from_such_pages_teaches_nothing_and_gains_nothing(library, kind):
    stand_ins = {f"/book/{letter}": STAND_INS[kind] for letter in "abc"}
    pages = (
        {"/book/z": STAND_INS[kind]}
        | details(range(2))
        | stand_ins
        | details(range(2, 7))
        | {"/book/y": STAND_INS[kind]}
    )
    assert library.visit(Details, pages, in_turn=True).items == library.visit(Details, pages, addon=False).items
    urls = [sample.url for version in library.state().versions for sample in version.samples]
    assert urls
    assert all(url[-1].isdigit() for url in urls)


def table(numbers, columns):
    head = "".join(f"<th>{name.title()}</th>" for name in columns)
    rows = "".join("<tr>" + "".join(f"<td>{BOOKS[n][name]}</td>" for name in columns) + "</tr>" for n in numbers)
    return framed(f"<table><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table>")


COLUMNS = ["title", "author", "price", "isbn"]


class Columns(Visitor):
    def parse(self, response):
        for row in response.css("tbody tr"):
            yield dict(zip(COLUMNS, row.css("td::text").getall(), strict=True))


def tables(pages, columns=COLUMNS):
    return {f"/list/{page}": table(range(page * 6, page * 6 + 6), columns) for page in pages}


@pytest.mark.parametrize("order", [["author", "title", "price", "isbn"], ["title", "author", "isbn", "price"]])
def test_columns_that_swap_places_in_mid_crawl_are_put_back(library, order):
    library.teach(Columns, tables(range(3)))
    expected = [{name: book[name] for name in COLUMNS} for book in BOOKS]
    result = library.visit(Columns, tables(range(3, 8)) | tables(range(8, 14), order), in_turn=True)
    assert result.items == expected[18:84]
    [warning] = result.warnings
    assert "wrong value replaced" in warning
    later = library.visit(Columns, tables([14, 15], order) | tables([16]), {"SELFHEAL_RECOVERY": "off"}, in_turn=True)
    assert later.items == expected[84:102]


def test_a_selector_that_now_takes_a_neighbour_is_flagged_and_left(library):
    class ByPosition(Visitor):
        def parse(self, response):
            author, price, isbn = response.css(".book p span::text").getall()[:3]
            yield {"title": response.css("h1::text").get(), "author": author, "price": price, "isbn": isbn}

    def with_shelf(html):
        return html.replace("<p><b>ISBN", '<p><b>Shelf:</b> <span class="shelf">Upper hall</span></p><p><b>ISBN')

    library.teach(ByPosition, details(range(7)))
    result = library.visit(ByPosition, details(range(10, 26), change=with_shelf))
    assert {item["isbn"] for item in result.items} == {"Upper hall"}
    assert "isbn: not healed" in result.warnings[0]
    assert result.stats["selfheal/incidents/needing_person"]


def test_records_that_the_selector_no_longer_reaches_are_added_in_place(library):
    def two_featured(html):
        return re.sub('(</li>)<li class="book">(.*?</li><li class="book">)', r'\1<li class="pick">\2', html, flags=re.S)

    library.teach(Books, lists(range(3)))
    pages = lists(range(3, 9), change=two_featured)
    assert len(library.visit(Books, pages, addon=False).items) == 18
    result = library.visit(Books, pages)
    assert result.items == books(range(15, 45))
    assert len(result.warnings) == 1
