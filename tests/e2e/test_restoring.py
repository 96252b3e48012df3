"""The callback runs once, on a page in the form that it knows, and so makes items that no wrapper could."""

import re
from datetime import datetime
from random import Random

import pytest
from scrapy import FormRequest
from scrapy.loader import ItemLoader

from scrapy_selfheal.wrapper import field_models
from tests.sites import BOOKS, Visitor, books, details, framed, lists, read_book, renaming, stat
from tests.sites.catalogue import stock
from tests.sites.computing import CHANGES, Sealing, Soup, restyled, sealed

changes = pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)


@changes
@pytest.mark.parametrize(
    "pages",
    [lists, lambda numbers, **change: details(range(numbers.start * 5, numbers.stop * 5), **change)],
    ids=["lists", "details"],
)
def test_computed_items_come_whole_at_once_and_later_from_the_repair(library, pages, change):
    assert library.visit(Sealing, pages(range(3))).warnings == []
    healed = library.visit(Sealing, pages(range(3, 6), **change))
    assert healed.items == list(map(sealed, books(range(15, 30))))
    assert stat(healed, "pages/restored") == stat(healed, "pages/healed") == len(library.site.pages)
    [warning] = healed.warnings
    assert "price: recovered" in warning
    assert re.search(r"\(tests/\S+\.py:\d+\) no longer matches", warning)
    assert stat(healed, "incidents/needing_person") == 0
    later = library.visit(Sealing, pages(range(6, 8), **change), {"SELFHEAL_RECOVERY": "off"})
    assert later.items == list(map(sealed, books(range(30, 40))))
    assert library.visit(Sealing, pages(range(8, 10))).items == list(map(sealed, books(range(40, 50))))


def agenda(first, layout):
    """Readings by month. The year stands in the heading, the month over a section, and the day and time in a row."""
    sections = []
    for n, month in enumerate(("March", "April", "May")):
        rows = []
        for book in stock(first + 4 * n, 4):
            day, time = book.published.day % 27 + 1, book.published
            old = f'<tr><td class="what">{book.title}</td><td class="day">{day}</td>'
            old += f'<td class="time">{time:%H:%M}</td></tr>'
            new = (
                f'<li class="event"><h4>{book.title}</h4> <b>Day</b> <i>{day}</i> <b>Time</b> <u>{time:%H:%M}</u></li>'
            )
            rows.append(old if layout == "old" else new)
        old, new = (
            '<div class="month"><h2>{}</h2><table>{}</table></div>',
            '<section><h3 class="name">{}</h3><ul>{}</ul></section>',
        )
        sections.append((old if layout == "old" else new).format(month, "".join(rows)))
    heading = '<h1 class="season">Readings in {}</h1>' if layout == "old" else '<h1 class="lead">Readings in {}</h1>'
    return framed(heading.format(2030 + first // 12) + "".join(sections), layout)


class Readings(Visitor):
    def parse(self, response):
        year = response.css("h1.season::text").re_first(r"\d{4}")
        for section in response.css("div.month"):
            month = section.css("h2::text").get()
            for row in section.css("tr"):
                when = f"{row.css('.day::text').get()} {month} {year} {row.css('.time::text').get()}"
                yield {"title": row.css(".what::text").get(), "start": datetime.strptime(when, "%d %B %Y %H:%M")}


def same_as_on_the_old_layout(library, spider, page, **options):
    library.visit(spider, {f"/{n}": page(12 * n, "old") for n in range(4)})
    wanted = library.visit(spider, {f"/{n}": page(12 * n, "old") for n in range(4, 8)}, addon=False, **options)
    healed = library.visit(spider, {f"/{n}": page(12 * n, "new") for n in range(4, 8)}, **options)
    assert wanted.items
    assert healed.items == wanted.items
    assert stat(healed, "pages/restored") == 4
    return healed


def test_a_date_is_made_from_three_places(library):
    same_as_on_the_old_layout(library, Readings, agenda)


def offers(first, layout):
    old = (
        '<li class="book"><h3>{0.title}</h3><p class="date">{0.published:%B} {0.published.day}, {0.published.year}</p>'
    )
    old += '<p class="price">${0.price:,.2f}</p><p class="stock">In stock ({1} available)</p></li>'
    new = '<article><h2>{0.title}</h2><span class="cost">{0.price:.2f} USD</span><time>{0.published:%Y-%m-%d}</time>'
    new += '<em class="stock-level">{1} left</em></article>'
    moved = old.replace("{0.published:%B} {0.published.day}, {0.published.year}", "{0.published:%d.%m.%Y}")
    template = {"old": old, "new": new, "moved": moved}[layout]
    body = "".join(template.format(book, 100 + book.id % 800) for book in stock(first, 12))
    return framed(
        f'<ul class="books">{body}</ul>' if layout != "new" else f"<section>{body}</section>",
        layout.replace("moved", "old"),
    )


class Offers(Visitor):
    def parse(self, response):
        for book in response.css("li.book"):
            price = float(book.css(".price::text").get().removeprefix("$").replace(",", ""))
            copies = int(book.css(".stock::text").re_first(r"\((\d+) available\)"))
            day = datetime.strptime(book.css(".date::text").get(), "%B %d, %Y")
            yield {"key": f"{day:%Y%m%d}/{book.css('h3::text').get()}", "worth": price * copies, "copies": copies}


def test_dates_money_and_framed_numbers_are_written_as_the_callback_knows_them(library):
    same_as_on_the_old_layout(library, Offers, offers)


def test_a_new_date_format_in_the_same_mark_up_is_written_in_the_old_one(library):
    healed = same_as_on_the_old_layout(
        library, Offers, lambda first, layout: offers(first, layout.replace("new", "moved"))
    )
    assert "its values were written in their old form" in healed.warnings[0]


@changes
def test_a_filter_and_a_set_of_seen_records_still_apply(library, change):
    class Choosy(Visitor):
        def __init__(self, **arguments):
            super().__init__(**arguments)
            self.seen = set()

        def parse(self, response):
            for book in map(read_book, response.css("li.book")):
                if float(book["price"][1:]) < 45 and book["author"].split()[0] not in self.seen:
                    self.seen.add(book["author"].split()[0])
                    yield book

    library.visit(Choosy, lists(range(6)))
    wanted = library.visit(Choosy, lists([8]), addon=False)
    assert 0 < len(wanted.items) < 5
    assert library.visit(Choosy, lists([8], **change)).items == wanted.items


@changes
def test_an_item_is_filled_across_callbacks_and_a_form_is_sent(library, change):
    class Across(Visitor):
        def parse(self, response):
            for book in response.css("li.book"):
                item = {"title": book.css(".title::text").get()[::-1]}
                url = response.urljoin(book.css("a::attr(href)").get())
                yield FormRequest(
                    url,
                    formdata={"isbn": book.css(".isbn::text").get()},
                    callback=self.finish,
                    cb_kwargs={"item": item},
                )

        def finish(self, response, item):
            loader = ItemLoader(item, response=response)
            loader.add_css("cents", ".price::text", lambda prices: round(100 * float(prices[0][1:])))
            loader.add_css("author", ".author::text")
            loader.add_value("sent", response.request.body.decode())
            yield loader.load_item()

    def visit(pages, **options):
        look = change if options.pop("changed", False) else {}
        site = lists(pages, **look) | details(range(pages.start * 5, pages.stop * 5), **look)
        return library.visit(Across, site, start=list(site)[: len(pages)], **options)

    visit(range(3))
    wanted = visit(range(3, 5), addon=False)
    assert [item["sent"] for item in wanted.items] == [[f"isbn={book['isbn']}"] for book in BOOKS[15:25]]
    assert visit(range(3, 5), changed=True).items == wanted.items


class Patterns(Visitor):
    def parse(self, response):
        for book in re.findall('<li class="book">(.*?)</li>', response.text, re.DOTALL):
            found = dict(re.findall('class="(title|author|price|isbn|award)"[^>]*>(.*?)<', book))
            yield sealed({name: found.get(name) for name in ("title", "author", "price", "isbn", "award")})


@pytest.mark.parametrize("spider", [Soup, Patterns])
@pytest.mark.parametrize("change", [restyled, renaming("book", "volume")], ids=["restyled", "one class"])
def test_other_parsers_get_their_names_back(library, spider, change):
    assert library.visit(spider, lists(range(3))).warnings == []
    healed = library.visit(spider, lists(range(3, 6), change=change))
    assert healed.items == list(map(sealed, books(range(15, 30))))
    assert len(healed.warnings) == 1
    assert [incident.status for incident in library.state().incidents] == ["repaired"]
    later = library.visit(spider, lists(range(6, 8), change=change), {"SELFHEAL_RECOVERY": "off"})
    assert later.items == list(map(sealed, books(range(30, 40))))


def test_a_redesign_is_rebuilt_for_beautiful_soup(library):
    library.visit(Soup, lists(range(3)))
    assert library.visit(Soup, lists(range(3, 6), "new")).items == list(map(sealed, books(range(15, 30))))


def test_a_redesign_that_no_parser_of_ours_can_follow_is_flagged(library):
    library.visit(Patterns, lists(range(3)))
    result = library.visit(Patterns, lists(range(3, 6), "new"))
    assert result.items == []
    assert stat(result, "incidents/needing_person") == 1


def test_a_spider_that_raises_on_purpose_on_a_restored_page_keeps_its_choice(library):
    class Guarded(Visitor):
        def parse(self, response):
            book = read_book(response.css("div.book")[0])
            if book["isbn"] == BOOKS[12]["isbn"]:
                raise ValueError("withdrawn")
            yield book

    library.teach(Guarded, details(range(8)))
    assert library.visit(Guarded, details(range(10, 15), "new")).items == books([10, 11, 13, 14])


@pytest.mark.parametrize("seed", range(6))
def test_no_value_of_an_old_page_reaches_an_item(library, seed):
    """Every string of the old pages' records has a mark, and the new pages lose some of their values at random."""
    dice = Random(seed)

    class Everything(Visitor):
        def parse(self, response):
            for book in response.css("li.book"):
                texts = [*read_book(book).values(), book.css("a::attr(href)").get(), book.attrib.get("data-shelf")]
                yield {"all": repr([*texts, book.css(".stars::attr(class)").get(), response.css("h1::text").get()])}

    def old(html):
        html = re.sub(
            r'(class="(?:title|author|isbn|award)"[^>]*>[^<]+)',
            lambda found: f"{found[0]} Qzx{dice.randrange(999)}",
            html,
        )
        html = re.sub(
            '<li class="book">',
            lambda _: f'<li class="book" data-shelf="Qzx{dice.random()}"><i class="stars Qzx"></i>',
            html,
        )
        return html.replace('href="/book/', 'href="/book/Qzx').replace("<h1>Catalogue", "<h1>Qzx Catalogue")

    def new(html):
        lost = dice.choice(["author|by", "isbn|code", "price|cost"])
        html = re.sub(f'<(span|div) class="({lost})">.*?</\\1>', lambda found: found[0] * (dice.random() < 0.5), html)
        return (
            restyled(html.replace('<li class="book">', '<li class="book"><i class="stars own"></i>'))
            if seed % 2
            else html
        )

    assert "Qzx" in str(library.visit(Everything, lists(range(dice.randint(1, 4)), change=old)).items)
    healed = library.visit(Everything, lists(range(5, 8), "old" if seed % 2 else "new", new))
    assert stat(healed, "pages/restored") == 3
    assert len(healed.items) >= 12
    assert "Qzx" not in str(healed.items)


def test_a_value_that_the_matcher_is_unsure_of_is_left_out_although_its_query_would_match(library, hesitate):
    library.visit(Sealing, lists(range(3)))
    hesitate("isbn", at=bool)
    healed = library.visit(Sealing, lists(range(3, 6), "new", renaming("code", "isbn")))
    assert healed.items == [sealed(book | {"isbn": None}) for book in books(range(15, 30))]
    assert stat(healed, "incidents/needing_person")


def test_captions_in_a_running_text_are_rebuilt_when_the_record_is_found_by_one_of_them(library):
    class Notes(Visitor):
        def parse(self, response):
            for note in response.xpath("//td[b]"):
                texts = (
                    note.xpath(f"b[contains(., '{name}')]/following-sibling::text()[1]") for name in ("By", "ISBN")
                )
                yield sealed(dict(zip(("author", "isbn"), (text.get("").strip() for text in texts), strict=True)))

    def notes(first, layout):
        form = "<tr><td>{}</td></tr>" if layout == "old" else "<section><p>{}</p></section>"
        rows = (f"<b>By</b> {book['author']}<br><b>ISBN</b> {book['isbn']}" for book in books(range(first, first + 6)))
        rows = "".join(map(form.format, rows))
        return framed(f"<table>{rows}</table>" if layout == "old" else rows, layout)

    same_as_on_the_old_layout(library, Notes, lambda first, layout: notes(first // 2, layout))


def test_a_repair_that_was_made_by_names_also_gives_what_no_rule_of_its_own_finds(library, monkeypatch):
    def without_prices(field, *pages, induce_rules=field_models.induce_field_rules):
        return ([], 0.0) if field.name == "price" else induce_rules(field, *pages)

    class Reversing(Visitor):
        def parse(self, response):
            yield {name: response.css(f".{name}::text").get()[::-1] for name in ("title", "price")}

    monkeypatch.setattr(field_models, "induce_field_rules", without_prices)
    library.visit(Reversing, details(range(6)))
    for numbers in (range(10, 16), range(16, 19)):
        items = library.visit(Reversing, details(numbers, change=restyled)).items
        assert items == [{name: book[name][::-1] for name in ("title", "price")} for book in books(numbers)]
        assert [repair.fields for repair in library.repairs()] == [["title"]]


def test_a_plain_text_in_the_place_of_a_link_is_no_change_while_other_pages_have_the_link(library):
    class Linked(Visitor):
        def parse(self, response):
            yield sealed(read_book(response) | {"author": response.css(".author a::text").get()})

    def linked(html):
        return re.sub(r'(<span class="author">)([^<]*)', r'\1<a href="/people">\2</a>', html)

    library.visit(Linked, details(range(8), change=linked))
    pages = details([8, 9], change=linked) | details([10]) | details([11], change=linked)
    result = library.visit(Linked, pages, in_turn=True)
    assert (result.items, result.warnings) == (library.visit(Linked, pages, addon=False).items, [])
