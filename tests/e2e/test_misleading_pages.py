"""The selector still matches, and gives something else. That is flagged, and corrected only where it takes no guess."""

import re

import pytest
from bs4 import BeautifulSoup
from itemloaders.processors import TakeFirst
from scrapy.loader import ItemLoader
from scrapy.settings import Settings

from scrapy_selfheal.command.main import main
from tests.sites import BOOKS, FILL_IN, Visitor, framed, stat
from tests.sites.catalogue import make_book


def volume(number):
    book = make_book(number)
    tags = "".join(f'<a class="tag" href="/tag/{tag}">{tag}</a> ' for tag in book.tags or ["other"])
    facts = [("Author", book.author), ("Editor", book.editor), ("Pages", book.editions[0][1])]
    tables = (
        f'<h2>{heading}</h2><table class="stock"><tr><td>{town} {book.id % size}</td></tr></table>'
        for heading, town, size in (("In the shop", "Shelf", 7), ("In the store", "Crate", 11))
    )
    return framed(
        f'<h1>{book.title}</h1><img class="cover" src="/covers/{book.id}.jpg">'
        f'<p class="cost">Our price <span class="price">${book.price:,.2f}</span></p>'
        f'<table class="facts">{"".join(f"<tr><th>{name}</th><td>{value}</td></tr>" for name, value in facts)}</table>'
        f'<div class="box"><h2>Subjects</h2><p class="tags">{tags}</p></div><div class="stocks">{"".join(tables)}</div>'
    )


def volumes(numbers, change=str):
    return {f"/book/{number}": change(volume(number)) for number in numbers}


class Volumes(Visitor):
    """It computes, so that only a corrected page gives the right items."""

    def parse(self, response):
        yield {
            "title": response.css("h1::text").get(),
            "cover": response.css("img.cover::attr(src)").get().upper(),
            "cents": round(100 * float(re.sub(r"[^\d.]", "", response.css(".price::text").get()))),
            "author": response.css(".facts tr:nth-child(1) td::text").get(),
            "editor": response.css(".facts tr:nth-child(2) td::text").get(),
            "tags": "+".join(response.css("a.tag::text").getall()),
            "shelf": response.xpath("(//table[@class='stock'])[1]//td/text()").get(),
        }


def editing(pattern, replacement):
    return lambda html: re.sub(pattern, replacement, html, count=1)


PRICE = r'<span class="price">(\$[\d,]+)\.(\d\d)</span>'
OTHER = '<span class="price">$9,999.00</span>'
CORRECTED = {
    "struck out first": (editing(PRICE, rf"<s>{OTHER}</s> \g<0>"), "struck out"),
    "struck out by style": (editing(PRICE, rf'<b style="text-decoration: line-through">{OTHER}</b>\g<0>'), "struck"),
    "a hidden price first": (editing("<h1>", f"<div hidden>{OTHER}</div><h1>"), "hidden"),
}
FLAGGED = {
    "raised cents": (editing(PRICE, r'<span class="price">\1<sup>\2</sup></span>'), "split over elements"),
    "pieces": (editing(PRICE, r'<span class="price">\1<i>.\2</i></span>'), "split over elements"),
    "struck out before a new place": (editing(PRICE, rf"<s>{OTHER}</s> <em>\g<0></em>"), "struck out"),
    "struck out alone": (editing(PRICE, rf"<del>{OTHER}</del> <ins>\1.\2</ins>"), "struck out"),
    "another caption first": (editing("Our price", f"List price {OTHER} Our price"), "another caption"),
    "placeholder": (editing('src="/covers', 'src="#" data-src="/covers'), "placeholder"),
    "placeholder with a spare": (
        editing('<img class="cover" (src=".*?")>', r'<img class="cover" src="data:,"><noscript><img \1></noscript>'),
        "placeholder",
    ),
    "a row is added": (editing("<tr><th>Editor", "<tr><th>Translator</th><td>Li Wen</td></tr><tr><th>Editor"), "under"),
    "rows swap": (editing("(<tr><th>Author.*?</tr>)(<tr>.*?</tr>)", r"\2\1"), "stands under 'Editor'"),
    "tables swap": (editing("(<h2>In the shop.*?</table>)(<h2>.*?</table>)", r"\2\1"), "under 'In the store'"),
    "a box at the side": (editing("</body>", '<aside><a class="tag" href="/">offers</a></aside></body>'), "box"),
    "a box with a heading": (
        editing(
            '<div class="stocks',
            '<div class="box"><h2>Popular</h2><p class="tags"><a class="tag">x</a></p></div>\\g<0>',
        ),
        "another box",
    ),
    "a hidden member": (editing('<a class="tag"', '<a class="tag" style="display:none">seo</a>\\g<0>'), "hidden"),
}


def right_items(library, spider, numbers, pages=volumes):
    return library.visit(spider, pages(numbers), addon=False).items


@pytest.mark.parametrize(("change", "cause"), CORRECTED.values(), ids=CORRECTED)
def test_the_callback_gets_the_right_value(library, change, cause):
    library.teach(Volumes, volumes(range(8)))
    wanted = right_items(library, Volumes, range(10, 18))
    assert library.visit(Volumes, volumes(range(10, 18), change), addon=False).items != wanted
    healed = library.visit(Volumes, volumes(range(10, 18), change))
    assert healed.items == wanted
    [warning] = healed.warnings
    assert re.search(rf"test_misleading_pages.py:\d+\) now .*{cause}", warning)
    assert stat(healed, "pages/restored") == 8
    assert library.visit(Volumes, volumes(range(10, 18), change)).items == wanted


@pytest.mark.parametrize(("change", "cause"), FLAGGED.values(), ids=FLAGGED)
def test_anything_else_is_left_as_it_is_and_needs_a_person(library, change, cause):
    library.teach(Volumes, volumes(range(8)))
    pages = volumes(range(10, 18), change)
    plain = library.visit(Volumes, pages, addon=False)
    assert plain.items != right_items(library, Volumes, range(10, 18))
    for _ in range(2):
        result = library.visit(Volumes, pages)
        assert result.items == plain.items
        assert re.search(f"now .*{cause}", "".join(result.warnings))
        assert stat(result, "incidents/needing_person")
        assert not stat(result, "pages/restored")


def test_a_misled_query_is_flagged_on_a_page_that_is_restored_for_another(library):
    library.teach(Volumes, volumes(range(8)))
    split, renamed = FLAGGED["raised cents"][0], editing('class="cover"', 'class="jacket"')
    wanted = library.visit(Volumes, volumes(range(10, 18), split), addon=False).items
    result = library.visit(Volumes, volumes(range(10, 18), lambda html: renamed(split(html))))
    assert result.items == wanted
    assert "split over elements" in "".join(result.warnings)
    assert stat(result, "incidents/needing_person")


def test_an_image_is_no_placeholder_for_its_name(library):
    library.teach(Volumes, volumes(range(8)))
    pages = volumes(range(10, 18), editing(r'src="/covers/(\d+)', r'data-src="/back/\1.jpg" src="/covers/lazy-days-\1'))
    result = library.visit(Volumes, pages)
    assert (result.items, result.warnings) == (library.visit(Volumes, pages, addon=False).items, [])


@pytest.mark.parametrize("price", [r"\1.\2 AUD", r"from \1.\2", r"\1.\2 each", r"A\1.\2"])
def test_no_unit_or_caption_is_cut_off(library, price):
    class Passing(Visitor):
        def parse(self, response):
            text = response.css(".price::text").get()
            yield {"title": response.css("h1::text").get(), "words": text.split()}

    library.teach(Passing, volumes(range(8)))
    pages = volumes(range(10, 18), editing(PRICE, f'<span class="price">{price}</span>'))
    assert library.visit(Passing, pages).items == library.visit(Passing, pages, addon=False).items


def test_days_that_take_turns_at_the_top_stay_as_they_are(library):
    def week(*days):
        return lambda html: html.replace("In the shop", days[0]).replace("In the store", days[1])

    library.teach(Volumes, volumes(range(8), week("Montag", "Dienstag")))
    result = library.visit(Volumes, volumes(range(10, 14), week("Dienstag", "Montag")))
    assert (result.items, result.warnings) == (right_items(library, Volumes, range(10, 14)), [])


def test_a_row_that_is_gone_is_flagged(library):
    library.teach(Volumes, volumes(range(8)))
    pages = volumes(range(10, 14), editing("<tr><th>Author.*?</tr>", ""))
    result = library.visit(Volumes, pages)
    assert result.items == library.visit(Volumes, pages, addon=False).items
    assert "stands under 'Editor'" in "".join(result.warnings)
    assert stat(result, "incidents/needing_person")


@pytest.mark.parametrize("settings", [FILL_IN, {"SELFHEAL_MODE": "report"}], ids=["no restoring", "report mode"])
def test_a_page_that_may_not_be_edited_is_flagged(library, settings):
    library.teach(Volumes, volumes(range(8)), settings)
    pages = volumes(range(10, 14), CORRECTED["a hidden price first"][0])
    result = library.visit(Volumes, pages, settings)
    assert result.items == library.visit(Volumes, pages, addon=False).items
    [warning] = result.warnings
    assert "what is hidden" in warning


def test_what_the_first_crawl_meets_is_no_change(library):
    pages = volumes(range(8)) | volumes(range(8, 12), FLAGGED["a hidden member"][0])
    for _ in range(2):
        result = library.visit(Volumes, pages, in_turn=True)
        assert (result.items, result.warnings) == (library.visit(Volumes, pages, addon=False).items, [])


def test_a_callback_that_provides_for_a_sale_is_left_to_it(library):
    class Sales(Visitor):
        def parse(self, response):
            *former, price = response.css(".price::text").getall()
            yield {"title": response.css("h1::text").get(), "price": price, "former": former}

    library.teach(Sales, volumes(range(8)))
    result = library.visit(Sales, volumes(range(10, 16), CORRECTED["struck out first"][0]))
    assert [item["former"] for item in result.items] == [["$9,999.00"]] * 6
    assert result.warnings == []


def test_a_loader_gets_the_price_that_is_not_struck_out(library):
    class Loading(Visitor):
        def parse(self, response):
            loader = ItemLoader({}, response=response)
            loader.default_output_processor = TakeFirst()
            loader.add_css("title", "h1::text")
            loader.add_css("price", ".price::text")
            yield loader.load_item()

    library.teach(Loading, volumes(range(8)))
    wanted = right_items(library, Loading, range(10, 16))
    assert library.visit(Loading, volumes(range(10, 16), CORRECTED["struck out first"][0])).items == wanted


def test_an_edit_that_leaves_the_query_as_it_is_does_not_end_the_correction(library):
    class Edited(Volumes):
        unrelated = "a new setting"

    library.teach(Volumes, volumes(range(8)))
    pages, wanted = (
        volumes(range(10, 16), CORRECTED["struck out first"][0]),
        right_items(library, Volumes, range(10, 16)),
    )
    assert library.visit(Edited, pages).warnings
    assert library.visit(Edited, pages).items == wanted


def rota(first, merged=False):
    rows = []
    for n, book in enumerate(BOOKS[6 * first : 6 * first + 6]):
        day = f"<td{' rowspan=3' * merged}>{first + n // 3 + 1} May</td>" * (not merged or n % 3 == 0)
        rows.append(f"<tr>{day}<td>{book['title']}</td><td>{book['author']}</td></tr>")
    head = "<thead><tr><th>Day</th><th>Book</th><th>Reader</th></tr></thead>"
    return framed(f"<table>{head}<tbody>{''.join(rows)}</tbody></table>")


class Rota(Visitor):
    def parse(self, response):
        for row in response.css("tbody tr"):
            yield dict(zip(("day", "title", "reader"), row.css("td::text").getall(), strict=False))


class SoupRota(Visitor):
    def parse(self, response):
        for row in BeautifulSoup(response.text, "lxml").select("tbody tr"):
            yield dict(zip(("day", "title", "reader"), (cell.text for cell in row.select("td")), strict=False))


@pytest.mark.parametrize("spider", [Rota, SoupRota])
def test_cells_do_not_slide_under_rowspan(library, spider):
    library.teach(spider, {f"/{n}": rota(n) for n in range(4)})
    wanted = library.visit(spider, {f"/{n}": rota(n) for n in range(4, 8)}, addon=False).items
    healed = library.visit(spider, {f"/{n}": rota(n, merged=True) for n in range(4, 8)})
    assert healed.items == wanted
    assert "cells span rows" in healed.warnings[0]


def test_hidden_records_are_flagged_and_kept_until_a_person_accepts_them(library, store_path):
    def folded(html):
        return html.replace("<tbody><tr>", "<tbody><tr hidden>")

    library.teach(Rota, {f"/{n}": rota(n) for n in range(4)})
    pages = {f"/{n}": folded(rota(n)) for n in range(4, 8)}
    result = library.visit(Rota, pages)
    assert len(result.items) == 24
    [warning] = result.warnings
    assert "now also gives what is hidden" in warning
    assert main(["relearn", "library"], Settings({"SELFHEAL_STORE": str(store_path)})) == 0
    assert library.visit(Rota, pages).warnings == []


def test_a_page_that_declares_the_wrong_encoding_is_read_as_it_is_written(library):
    def accented(html):
        return html.replace("<h1>", "<h1>Á propos: Ёж ")

    library.teach(Volumes, volumes(range(8), accented))
    wanted = library.visit(Volumes, volumes(range(10, 14), accented), addon=False).items
    pages = volumes(range(10, 14), lambda html: (200, "text/html; charset=windows-1251", accented(html)))
    healed = library.visit(Volumes, pages)
    assert healed.items == wanted
    assert "declares another encoding" in healed.warnings[0]


@pytest.mark.parametrize("scale", [1, 3], ids=["shown", "computed"])
def test_cents_that_a_callback_takes_for_digits_are_flagged(library, scale):
    class Digits(Visitor):
        def parse(self, response):
            amount = int(re.sub(r"\D", "", response.css(".price::text").get()))
            yield {"title": response.css("h1::text").get(), "price": float(amount) * scale}

    def whole(number):
        return re.sub(PRICE, f'<span class="price">${100 + 7 * number}</span>', volume(number))

    library.teach(Digits, {f"/book/{n}": whole(n) for n in range(8)})
    result = library.visit(Digits, {f"/book/{n}": whole(n).replace("</span>", ".25</span>") for n in range(10, 18)})
    assert "price: " in result.warnings[0]
    assert [item["price"] for item in result.items] == [(10025 + 700 * n) * scale for n in range(10, 18)]
    assert stat(result, "incidents/needing_person")


def test_a_number_under_the_caption_of_another_is_not_taken_for_a_lost_one(library):
    class Contacts(Visitor):
        def parse(self, response):
            yield {name: response.css(f".{name}::text").get() for name in ("title", "author", "desk")}

    def card(n, layout):
        book, numbers = BOOKS[n], [f"555 {(n + 3) * k % 9000 + 1000}" for k in (377, 911)]
        old = f'<h1 class="title">{book["title"]}</h1><p class="author">{book["author"]}</p>'
        old += (
            f'<p>Desk: <span class="desk">{numbers[0]}</span></p><p>Telex: <span class="wire">{numbers[1]}</span></p>'
        )
        new = f"<h1>{book['title']}</h1><address>{book['author']}</address><div><b>Telex</b> <i>{numbers[1]}</i></div>"
        return framed(old if layout == "old" else new, layout, book["title"])

    library.teach(Contacts, {f"/{n}": card(n, "old") for n in range(10)})
    for _ in range(2):
        result = library.visit(Contacts, {f"/{n}": card(n, "new") for n in range(10, 22)})
        assert result.items == [{"title": b["title"], "author": b["author"], "desk": None} for b in BOOKS[10:22]]
