"""Changes of the kinds that real sites make, and on which a value's old place and form are no help."""

import json
import re
from datetime import datetime

import pytest

from tests.sites import Visitor, framed, stat
from tests.sites.catalogue import stock


def facts(book):
    minutes = 45 + book.id * 7 % 50
    return vars(book) | {
        "old_date": f"{book.published:%b %d, %Y}",
        "new_date": f"{book.published:%Y-%m-%d}",
        "old_time": f"{book.published:%H:%M}",
        "new_time": f"{book.published:%I.%M %p}",
        "old_length": f"{minutes} min",
        "new_length": f"1 hr {minutes - 40} mins",
        "old_fee": f"${book.price % 100:.2f}",
        "new_fee": f"{book.price % 100:.2f} USD".replace(".", ","),
    }


def rows(template, first, count=8):
    return "".join(template.format(**facts(book)) for book in stock(first, count))


def listed(numbers, body):
    return {f"/list/{n}": framed(body(20 * n)) for n in numbers}


def shown(numbers, body, head=lambda book: ""):
    books = (facts(stock(n, 1)[0]) for n in numbers)
    return {book["path"]: framed(body(book), head=f"<title>{book['title']}</title>{head(book)}") for book in books}


def wanted(numbers, **keys):
    books = (facts(book) for n in numbers for book in stock(20 * n, 8))
    return [{name: book[key] for name, key in keys.items()} for book in books]


class Readings(Visitor):
    def parse(self, response):
        for row in response.css("li.reading"):
            yield {name: row.css(f".{name}").xpath("normalize-space()").get() for name in ("title", "note")}


def readings(note):
    row = f'<li class="reading"><h3 class="title">{{title}}</h3> <span class="note">{note}</span></li>'
    return lambda first: f"<ul>{rows(row, first)}</ul>"


@pytest.mark.parametrize("kind", ["date", "time", "length", "fee"])
def test_a_text_that_the_spider_passes_on_is_found_in_another_format(library, kind):
    card = f"<article><h2>{{title}}</h2><div>{{editor}}</div><div>{{new_{kind}}}</div><div>No. {{id}}</div></article>"
    library.teach(Readings, listed(range(3), readings(f"{{old_{kind}}}")))
    result = library.visit(Readings, listed(range(3, 6), lambda first: f"<main>{rows(card, first)}</main>"))
    assert result.items == wanted(range(3, 6), title="title", note=f"new_{kind}")


@pytest.mark.parametrize("caption", ["Added: ", "<b>Added:</b> "])
def test_a_caption_that_every_date_has_gained_is_flagged(library, caption):
    library.teach(Readings, listed(range(3), readings("{old_date}")))
    pages = listed(range(3, 6), readings(caption + "{old_date}"))
    result = library.visit(Readings, pages)
    assert result.items == library.visit(Readings, pages, addon=False).items
    assert "now gives the caption 'Added:' too" in "".join(result.warnings)


def test_a_caption_on_some_records_stays(library):
    library.teach(Readings, listed(range(3), readings("{old_fee}")))
    pages = listed(range(3, 6), lambda first: readings("{old_fee}")(first).replace(">$", ">From: $", 2))
    result = library.visit(Readings, pages)
    assert (result.items, result.warnings) == (library.visit(Readings, pages, addon=False).items, [])


def cards(inside):
    return lambda first: f"<main>{rows(f'<article><h2>{{title}}</h2>{inside}</article>', first)}</main>"


def with_the_title_inside(first):
    row = '<li class="reading"><div class="top note">{old_time} <h3 class="name">{title}</h3></div></li>'
    return f"<ul>{rows(row, first)}</ul>"


def with_the_cents_apart(first):
    return cards("<p><b>{old_fee}</i></p>")(first).replace(".", "</b><i>.")


@pytest.mark.parametrize(
    ("key", "layout"),
    [
        pytest.param("editor", cards("<p>{editor} &lt;desk{id}@example.org&gt;</p>"), id="an address follows it"),
        pytest.param("old_fee", with_the_cents_apart, id="split over elements"),
        pytest.param("old_length", cards('<span class="clock" title="{old_length}"></span>'), id="in an attribute"),
    ],
)
def test_a_value_comes_whole_and_alone(library, key, layout):
    library.teach(Readings, listed(range(3), readings(f"{{{key}}}")))
    result = library.visit(Readings, listed(range(3, 6), layout))
    assert result.items == wanted(range(3, 6), title="title", note=key)


def test_a_text_that_has_gained_another_field_is_flagged_and_left(library):
    library.teach(Readings, listed(range(3), readings("{old_time}")))
    pages = listed(range(3, 6), with_the_title_inside)
    result, plain = library.visit(Readings, pages), library.visit(Readings, pages, addon=False)
    notes, titles = ([item[key] for item in own] for key, own in (("note", plain.items), ("title", result.items)))
    assert [item["note"] for item in result.items] == notes
    assert titles == [item["title"] for item in wanted(range(3, 6), title="title")]
    assert result.stats["selfheal/incidents/needing_person"]


class OnLoan(Visitor):
    def parse(self, response):
        for row in response.xpath("//ul[preceding-sibling::*[1][starts-with(., 'On loan')]]/li[@class='reading']"):
            yield {name: row.css(f".{name}::text").get() for name in ("title", "note")}


def two_lists(tag, layout, captions=("On loan", "Reserved")):
    def body(first):
        lists = {captions[0]: layout(first), captions[1]: layout(first + 8) + layout(first + 200)}
        return "".join(f"<section><{tag}>{name}</{tag}>{lists[name]}</section>" for name in sorted(lists)[::-1])

    return body


def plain_cards(first):
    return f"<ol>{rows('<article><h4>{title}</h4><p>{old_date}</p></article>', first)}</ol>"


def joined(layout, between):
    return lambda first: layout(first).replace(between, "")


@pytest.mark.parametrize("tag", ["h2", "div"])
def test_a_list_is_told_from_one_just_like_it_by_its_caption(library, tag):
    library.teach(OnLoan, listed(range(3), joined(two_lists(tag, readings("{old_date}")), "</ul><ul>")))
    result = library.visit(OnLoan, listed(range(3, 6), joined(two_lists(tag, plain_cards), "</ol><ol>")))
    assert result.items == wanted(range(3, 6), title="title", note="old_date")


def test_no_list_is_taken_for_one_whose_caption_is_gone(library):
    library.teach(OnLoan, listed(range(3), joined(two_lists("h2", readings("{old_date}")), "</ul><ul>")))
    result = library.visit(OnLoan, listed(range(3, 6), two_lists("h2", plain_cards, ("Lost", "Reserved"))))
    assert (result.items, stat(result, "incidents/needing_person")) == ([], 1)


class Volumes(Visitor):
    def parse(self, response):
        yield {
            "title": response.css("h1.title::text").get(),
            "editor": response.css(".editor::text").get(),
            "words": [line.xpath("normalize-space()").get() for line in response.css("ul.words li")],
        }


def words(book):
    return [f"{n + 2} {word} leaves" for n, word in enumerate(book["blurb"][0].split())]


def old_volume(book):
    lines = "".join(f"<li>{line}</li>" for line in words(book))
    top = '<h1 class="title">{title}</h1><p class="editor">{editor}</p>'.format(**book)
    return f'{top}<h2>Contents</h2><ul class="words">{lines}</ul>'


def json_ld(book):
    return f'<script type="application/ld+json">{json.dumps({"@type": "Book", "editor": book["editor"]})}</script>'


def volumes(numbers):
    books = (facts(stock(n, 1)[0]) for n in numbers)
    return [{"title": book["title"], "editor": book["editor"], "words": words(book)} for book in books]


def test_members_that_span_elements_and_groups_make_one_list(library):
    def volume(book):
        lines = ["<li><b>{}</b> <i>{}</i> {}</li>".format(*line.split()) for line in words(book)]
        groups = f"<ol>{''.join(lines[:2])}</ol><div><h3>Also</h3><ol>{''.join(lines[2:])}</ol></div>"
        return f"<h1>{book['title']}</h1><div>{book['editor']}</div><section><h2>Contents</h2>{groups}</section>"

    library.teach(Volumes, shown(range(8), old_volume))
    assert library.visit(Volumes, shown(range(10, 16), volume)).items == volumes(range(10, 16))


def test_a_value_that_only_the_metadata_still_has_is_found(library):
    def volume(book):
        return old_volume(book).replace(f'<p class="editor">{book["editor"]}</p>', "")

    library.teach(Volumes, shown(range(8), old_volume, json_ld))
    assert library.visit(Volumes, shown(range(10, 16), volume, json_ld)).items == volumes(range(10, 16))


NO_NAME_IS_LEFT = pytest.mark.xfail(strict=True, raises=AssertionError, reason="Tags alone are not trusted: no items")


@pytest.mark.parametrize("names", [("title", "note"), pytest.param(("name", "when"), marks=NO_NAME_IS_LEFT)])
def test_mark_up_that_hardly_changed_settles_it_whatever_the_content(library, names):
    row = '<li class="event"><h3 class="%s">第{id}回</h3> <span class="%s">令和{copies}年の第{id}週</span></li>' % names  # noqa: UP031
    library.teach(Readings, listed(range(3), readings("{old_date}")))
    result = library.visit(Readings, listed(range(3, 6), lambda first: f"<ul>{rows(row, first)}</ul>"))
    books = wanted(range(3, 6), id="id", year="copies")
    assert result.items == [
        {"title": "第{id}回".format(**b), "note": "令和{year}年の第{id}週".format(**b)} for b in books
    ]


def test_a_list_ends_at_the_next_caption(library):
    class Credits(Visitor):
        def parse(self, response):
            yield {"title": response.css("h1::text").get(), "editors": response.css(".editors a::text").getall()}

    def people(book, first, count):
        return [other.editor for other in stock(book["id"] + first, count)]

    def credits(row):
        def body(book):
            roles = (("Editors", 0, 1 + book["id"] % 2), ("Readers", 50, 3), ("Printers", 90, 4))
            links = {role: ", ".join(f"<a>{name}</a>" for name in people(book, *run)) for role, *run in roles}
            return f"<h1>{book['title']}</h1>" + "".join(row.format(r, r.lower(), own) for r, own in links.items())

        return body

    library.teach(Credits, shown(range(8), credits('<p><b>{0}:</b> <span class="{1}">{2}</span></p>')))
    result = library.visit(Credits, shown(range(10, 16), credits("<section><h4>{0}:</h4>{2}</section>")))
    books = (facts(stock(n, 1)[0]) for n in range(10, 16))
    assert [item["editors"] for item in result.items] == [people(book, 0, 1 + book["id"] % 2) for book in books]


@pytest.mark.parametrize("number", range(10, 14))
def test_the_sites_name_in_a_menu_is_no_title_even_on_a_first_page(library, number):
    def volume(book):
        menu = '<div role="navigation"><h1>BOOKHOUSE</h1><a href="/">Home</a></div>'
        lines = "".join(f"<li>{line}</li>" for line in words(book))
        main = f"<main><h2>{book['title']}</h2><div>{book['editor']}</div><h3>Contents</h3><ol>{lines}</ol></main>"
        return f"<html><head><title>Bookhouse: {book['title']}</title></head><body>{menu}{main}</body></html>"

    old = shown(range(8), old_volume)
    library.teach(Volumes, {path: html.replace("</title>", " | Old Bookhouse</title>") for path, html in old.items()})
    book = facts(stock(number, 1)[0])
    assert [item["title"] for item in library.visit(Volumes, {book["path"]: volume(book)}).items] == [book["title"]]


def test_no_items_are_guessed_for_a_callback_that_raises_on_the_restored_page(library):
    class Checking(Visitor):
        def parse(self, response):
            for row in response.css("li.reading"):
                day = datetime.strptime(row.css(".note::text").get(), "%b %d, %Y")
                hours = re.search("Open every [a-z]+", response.text)[0]
                yield {"title": row.css(".title::text").get(), "week": f"{hours} in week {day:%W}"}

    library.teach(Checking, listed(range(3), readings("{old_date}")))
    pages = listed(range(3, 6), cards("<p>{old_date}</p>"))
    result = library.visit(Checking, {path: html.replace("every day", "at noon") for path, html in pages.items()})
    assert result.items == []
    assert ["the callback raised on it" in warning for warning in result.warnings] == [True]
