"""What a callback gets right on a changed page stays right, whatever is done for the rest of it."""

import re
from hashlib import sha1

import pytest
from bs4 import BeautifulSoup

from tests.sites import BOOKS, FILL_IN, Visitor, framed, stat
from tests.sites.api import as_response

CARD = '<div class="card"><h1 class="title">{title}</h1><span class="price">{price}</span></div>'
REDESIGNED = "<section><h2>{title}</h2><dl><dt>Price</dt><dd>{price}</dd></dl></section>"
AMOUNT = re.compile(r"\$\d+\.\d\d")


def pages(template, numbers=range(8)):
    return {f"/book/{n}": framed(template.format(n=n, **BOOKS[n])) for n in numbers}


def column(result, name):
    return [item.get(name) for item in result.items]


def visited(library, spider, old, new, settings=None):
    """The crawl of the new pages without the add-on, and with it."""
    assert library.visit(spider, old, settings).warnings == []
    return library.visit(spider, new, addon=False), library.visit(spider, new, settings)


def reversed_titles(numbers):
    return [BOOKS[n]["title"][::-1] for n in numbers]


def test_an_id_that_is_no_longer_a_number_is_not_cut_to_one(library):
    class Loans(Visitor):
        def parse(self, response):
            for row in response.css("tr"):
                yield {"path": row.attrib["data-id"].split("/")[::-1], "price": row.css(".price::text").get("")[::-1]}

    def loans(prefix, name):
        row = f'<tr data-id="{prefix}{{n}}"><td>{{title}}</td><td class="{name}">{{price}}</td></tr>'
        rows = [row.format(n=n, **BOOKS[n]) for n in range(24)]
        return {f"/{n}": framed(f"<table>{''.join(rows[n::4])}</table>") for n in range(4)}

    alone, ours = visited(library, Loans, loans("", "price"), loans("v2/", "cost"))
    assert column(ours, "path") == column(alone, "path")
    assert sorted(column(ours, "price")) == sorted(book["price"][::-1] for book in BOOKS[:24])


@pytest.mark.parametrize(
    "price",
    [
        "<span hidden>{price}</span><span>Sign in to see the price</span>",
        '<span style="display:none">{price}</span><span>$1.50</span> a month',
        '<span class="hidden">{price}</span><span>$1.50</span>',
        "<b hidden><span>{price}</span></b><span>$1.50</span>",
        "<s><span>{price}</span></s><span>Sold out</span>",
    ],
)
def test_a_value_that_is_now_out_of_sight_does_not_give_way_to_its_neighbour(library, price):
    class Prices(Visitor):
        def parse(self, response):
            yield {"title": response.css("h1::text").get(), "price": response.css(".cost span::text").get()}

    old, new = (pages(f'<h1>{{title}}</h1><p class="cost">{own}</p>') for own in ("<span>{price}</span>", price))
    _, ours = visited(library, Prices, old, new)
    assert column(ours, "price") == [book["price"] for book in BOOKS[:8]]
    assert stat(ours, "incidents/needing_person")


def offers(headings):
    """Each heading has its own figures, wherever it stands."""

    def row(n):
        cells = "".join(f"<td>${n * 37 % 90 + sum(map(ord, heading)) % 97}.00</td>" for heading in headings)
        return f"<tr><td>{BOOKS[n]['title']}</td>{cells}</tr>"

    head = "".join(f"<th>{heading}</th>" for heading in ("Book", *headings))
    bodies = ("".join(map(row, range(6 * page, 6 * page + 6))) for page in range(7))
    return {
        f"/{n}": framed(f"<table><thead><tr>{head}</tr></thead><tbody>{b}</tbody></table>")
        for n, b in enumerate(bodies)
    }


class FirstOffer(Visitor):
    def parse(self, response):
        for row in response.css("tbody tr"):
            yield {"title": row.css("td::text").get(), "first": row.css("td:nth-child(2)::text").get()}


class BestShop(FirstOffer):
    def parse(self, response):
        shop = response.css("th:nth-child(2)::text").get()
        yield from (offer | {"shop": shop} for offer in super().parse(response))


class SoupOffer(Visitor):
    def parse(self, response):
        for row in BeautifulSoup(response.text, "lxml").select("tbody tr"):
            yield dict(zip(("title", "first"), (cell.text for cell in row.select("td")), strict=False))


TURNS = {
    "the heading is read": (BestShop, "Acme Bolt Crest", "Bolt Crest Acme"),
    "a newcomer pushes one out": (FirstOffer, "Acme Bolt Crest", "Delta Acme Bolt"),
    "the same for another parser": (SoupOffer, "Acme Bolt Crest", "Delta Acme Bolt"),
    "months roll on": (FirstOffer, "March February January", "April March February"),
    "a month is added": (FirstOffer, "March February January", "April March February January"),
}


@pytest.mark.parametrize("settings", [None, FILL_IN], ids=["restoring", "filling in"])
@pytest.mark.parametrize(("spider", "old", "new"), TURNS.values(), ids=TURNS)
def test_columns_that_take_turns_stay_where_they_are(library, spider, old, new, settings):
    alone, ours = visited(library, spider, offers(old.split()), offers(new.split()), settings)
    assert ours.items == alone.items


@pytest.mark.parametrize("spider", [FirstOffer, SoupOffer])
def test_a_column_that_is_only_inserted_is_passed_over(library, spider):
    old = offers(["Price", "Postage"])
    _, ours = visited(library, spider, old, offers(["Deposit", "Price", "Postage"]))
    assert ours.items == library.visit(spider, old, addon=False).items


@pytest.mark.parametrize(
    ("word", "written_in"),
    [("NESCAFÉ®", "cp1252"), ("IRMÃ®", "cp1252"), ("Spaß“", "cp1252"), ("Café", "utf-8"), ("Żółć", "utf-8")],
)
def test_a_page_is_read_as_utf8_only_if_that_is_no_chance(library, word, written_in):
    class Titles(Visitor):
        def parse(self, response):
            yield {"title": response.css("h1::text").get(), "price": response.css(".price::text").get()}

    def served(word):
        plain = pages(f'<h1>{word} {{n}}</h1><p class="price">${{n}}.50</p>')
        return {path: (200, "text/html; charset=windows-1252", html.encode(written_in)) for path, html in plain.items()}

    _, ours = visited(library, Titles, served("Tea"), served(word))
    assert column(ours, "title") == [f"{word} {n}" for n in range(8)]


class Articles(Visitor):
    def parse(self, response):
        yield {
            "title": response.css("h1.title::text").get("")[::-1],
            "text": response.css("article ::text").getall(),
            "html": response.css("article").get(),
            "lines": len(response.css("p.lead, p.intro")),
        }


class SoupArticles(Visitor):
    def parse(self, response):
        soup = BeautifulSoup(response.text, "lxml")
        title = soup.select_one("h1.title")
        yield {"title": title and title.text[::-1], "text": soup.article.text, "html": str(soup.article)}


class HashedArticles(Visitor):
    def parse(self, response):
        title = BeautifulSoup(response.text, "lxml").select_one("h1.title")
        article = re.search("<article.*</article>", response.text, re.DOTALL)[0]
        yield {"title": title and title.text[::-1], "html": sha1(article.encode()).hexdigest()}


ARTICLE = '<h1 class="title">{title}</h1><article><p class="lead">{isbn}</p><p>By <b>{author}</b></p></article>'


@pytest.mark.parametrize("spider", [Articles, SoupArticles])
def test_a_table_whose_cells_are_not_counted_keeps_its_rowspan(library, spider):
    table = '<table><tr><td rowspan="2">{n}</td><td>{price}</td></tr><tr><td>{isbn}</td></tr></table></article>'
    alone, ours = visited(library, spider, pages(ARTICLE), pages(ARTICLE.replace("</article>", table)))
    assert (ours.items, stat(ours, "pages/restored")) == (alone.items, 0)


@pytest.mark.parametrize("spider", [Articles, SoupArticles, HashedArticles])
def test_only_the_names_that_a_callback_asks_for_are_put_back(library, spider):
    new = '<h1 class="top">{title}</h1><article><p class="intro">{isbn}</p>'
    new += '<div class="by"><p>By <strong>{author}</strong></p></div></article>'
    alone, ours = visited(library, spider, pages(ARTICLE), pages(new, range(24)))
    assert column(ours, "html") == column(alone, "html")
    assert column(ours, "title") == reversed_titles(range(24))


def test_no_name_is_put_back_inside_markup_that_a_callback_takes(library):
    class Whole(Visitor):
        def parse(self, response):
            card = response.css("div.card")[0]
            yield {"title": card.css("h1.title::text").get(), "html": sha1(card.extract().encode()).hexdigest()}

    alone, ours = visited(library, Whole, pages(CARD), pages(CARD.replace('"title"', '"top"')))
    assert column(ours, "html") == column(alone, "html")
    assert column(ours, "title") == [book["title"] for book in BOOKS[:8]]


class Cards(Visitor):
    def parse(self, response):
        values = {name: response.css(f"div.card .{name}::text").get() for name in ("title", "price")}
        yield values | {"other": self.other(response)}


class AllText(Cards):
    def other(self, response):
        return " ".join(response.css("body ::text").getall())


class Amounts(Cards):
    def other(self, response):
        return re.findall(r"\$\d+\.\d\d", response.text)


class CompiledAmounts(Cards):
    def other(self, response):
        html = response.body.decode()
        return len(AMOUNT.findall(html))


class HandedAmounts(Cards):
    def other(self, response):
        return self.signs_in(response.text)

    def signs_in(self, html):
        return html.count("$")


@pytest.mark.parametrize("spider", [AllText, Amounts, CompiledAmounts, HandedAmounts])
def test_rebuilding_gives_no_value_twice(library, spider):
    alone, ours = visited(library, spider, pages(CARD), pages(REDESIGNED))
    assert column(ours, "other") == column(alone, "other")
    assert ours.warnings


def test_a_pattern_for_a_value_does_not_keep_a_page_from_being_rebuilt(library):
    class Cents(Cards):
        def parse(self, response):
            for card in super().parse(response):
                yield card | {"title": card["title"][::-1], "price": re.findall(r"\d+", card["price"])}

        def other(self, response):
            return re.search("<title>(.*?)</title>", response.text)[1]

    _, ours = visited(library, Cents, pages(CARD), pages(REDESIGNED))
    assert column(ours, "title") == reversed_titles(range(8))


def test_a_struck_price_that_a_pattern_takes_stays_in_the_page(library):
    class Sales(Cards):
        def other(self, response):
            return re.findall("<del.*?>(.*?)</del>", response.text)

    _, ours = visited(library, Sales, pages(CARD), pages(CARD.replace("<span", '<del class="price">$99.00</del><span')))
    assert column(ours, "other") == [["$99.00"]] * 8
    assert stat(ours, "incidents/needing_person")


class Stock(Visitor):
    def parse(self, response):
        for book in response.json()["books"]:
            yield {"isbn": book["isbn"], "attic": book["stock"].get("attic"), "total": sum(book["stock"].values())}


class Places(Visitor):
    def parse(self, response):
        for book in response.json()["books"]:
            stock = book.get("stock") or {}
            yield {"isbn": book["isbn"], "attic": stock.get("attic"), "total": len(stock)}


class Figures(Visitor):
    def parse(self, response):
        total = len(re.findall(r"\b\d\d\b", response.text))
        for book in response.json()["books"]:
            yield {"isbn": book["isbn"], "attic": book["stock"].get("attic"), "total": total}


def stocks(attic="attic", isbn="isbn"):
    rows = [{isbn: BOOKS[n]["isbn"], "stock": {attic: n * 37 % 80 + 10, "cellar": n + 100}} for n in range(30)]
    return {f"/{n}": as_response({"books": rows[n::6]}) for n in range(6)}


@pytest.mark.parametrize("spider", [Stock, Places, Figures])
def test_no_key_is_added_where_its_value_would_count_twice(library, spider):
    alone, ours = visited(library, spider, stocks(), stocks(attic="Attic"))
    assert ours.items == alone.items
    assert stat(ours, "incidents/needing_person")


def test_a_key_is_added_beside_an_object_that_is_gone_through(library):
    _, ours = visited(library, Stock, stocks(), stocks(isbn="ISBN"))
    assert ours.items == library.visit(Stock, stocks(), addon=False).items
