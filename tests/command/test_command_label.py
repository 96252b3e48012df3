"""label: a person gives the values of a page that failed, and the next crawl is whole."""

import json
from decimal import Decimal

import pytest
from scrapy import Spider

from tests.command.printed import printed
from tests.sites import by_title
from tests.sites.classics import BOOKS, Books, Shelves, detail, list_pages, pages, row

OFF = {"SELFHEAL_RECOVERY": "off"}
FIRST = ["title=The Café at Dawn", "author=Zoé Marchand", "price=$7.25", "code=BK-4100", "tags=travel", "tags=history"]


def test_values_as_arguments_repair_every_page(selfheal, failed, visit):
    done = selfheal("label", "books", 1, "--json", *FIRST).json
    assert (done["items"], done["version"]["origin"]) == ([BOOKS[0]], "label")
    selfheal("status", code=1)  # the last crawl gave nothing
    for _ in range(2):
        after = visit(pages("alien"))
        assert by_title(after.items) == by_title(BOOKS)
    selfheal("status")


def test_the_logs_command_asks_for_each_field_until_it_is_right(selfheal, learned, visit):
    words = printed("label", *visit(pages("alien"), OFF, in_turn=True).warnings)
    asked = selfheal(*words, typed="The Café at Dawn\nZoé Marchant\nZoé Marchand\n7.25\nBK-4100\ntravel | history\n")
    assert "author: 'Zoé Marchant' is not on the page. The nearest text is 'Zoé Marchand'" in asked.err
    assert by_title(visit(pages("alien"), OFF).items) == by_title(BOOKS)


def test_with_nobody_to_ask_it_names_the_other_ways(selfheal, failed):
    assert "FIELD=VALUE, or edit what --draft prints" in selfheal("label", "books", 1, code=2).err
    selfheal("status", code=1)


def test_a_draft_is_edited_and_handed_back(selfheal, failed, tmp_path):
    [draft] = selfheal("label", "books", 1, "--draft").json
    assert draft == {"title": None, "author": None, "price": None, "code": None, "tags": []}
    (tmp_path / "values.json").write_text(json.dumps([draft | BOOKS[0]], ensure_ascii=False), "utf-16")
    assert selfheal("label", "books", 1, "--items", tmp_path / "values.json", "--json").json["items"] == [BOOKS[0]]
    assert selfheal("label", "books", 1, "--draft").json == [BOOKS[0]]


def test_one_wrong_value_is_corrected_and_the_correction_undone(selfheal, failed, visit):
    selfheal("label", "books", 1, *FIRST[:2], "price=$23.00", *FIRST[3:])
    fixed = selfheal("label", "books", 1, "price=7.25")
    assert by_title(visit(pages("alien")).items) == by_title(BOOKS)
    selfheal(*printed("rollback", fixed.out))
    assert selfheal("label", "books", 1, "--draft").json[0]["price"] == 23


def test_a_field_that_a_person_calls_absent_stays_absent(selfheal, repaired, visit):
    assert selfheal("label", "books", 1, "author=", "--json").json["version"]["gone"] == ["author"]
    for _ in range(2):
        assert by_title(visit(pages("new")).items) == by_title([book | {"author": None} for book in BOOKS])


def test_a_persons_value_overrules_a_selector_that_still_matches(selfheal, learned, visit):
    swapped = with_a_notice(BOOKS)
    visit(swapped)
    page = selfheal("show", "books", 1, "--json").json["url"]
    selfheal("label", "books", 1, f"code={BOOKS[int(page.rpartition('/')[2])]['code']}")
    assert by_title(visit(swapped).items) == by_title(BOOKS)


@pytest.mark.parametrize("recovery", ["full", "off"])
def test_an_optional_field_that_the_labelled_page_lacks_is_not_lost(selfheal, visit, recovery):
    books = [book | {"tags": []} if n % 4 == 0 else book for n, book in enumerate(BOOKS)]
    visit(pages("old", books))
    visit(pages("new", books), {"SELFHEAL_RECOVERY": recovery}, in_turn=True)
    assert selfheal("label", "books", 1, *FIRST[:4], "--json").json["items"] == books[:1]
    assert by_title(visit(pages("new", books)).items) == by_title(books)


def test_a_label_leaves_the_repair_of_another_layout(selfheal, repaired, visit, tmp_path):
    (tmp_path / "other.html").write_text(detail(BOOKS[0], "alien"), "utf-8")
    selfheal("label", "books", 1, "--page", tmp_path / "other.html", *FIRST)
    for layout in ("new", "alien"):
        assert by_title(visit(pages(layout), OFF).items) == by_title(BOOKS)


def test_pasting_the_selectors_closes_the_incident(selfheal, failed, visit):
    selectors = selfheal("label", "books", 1, "--json", *FIRST).json["version"]["selectors"]
    records = selectors.pop("(records)")

    class Fixed(Books):
        def parse(self, response):
            [record] = getattr(response, records["kind"])(records["query"])
            item = {name: eval(selector["code"], {"record": record}) for name, selector in selectors.items()}
            yield item | {"price": float(item["price"].lstrip("$"))}

    result = visit(pages("alien"), spider=Fixed)
    assert (by_title(result.items), result.warnings) == (by_title(BOOKS), [])
    assert selfheal("status", "--json").json["page_types"][0]["health"] == "healthy"


def test_another_page_can_be_labelled(selfheal, failed, tmp_path):
    selfheal("label", "books", 1, *FIRST)
    (tmp_path / "other.html").write_text(detail(BOOKS[3], "alien"), "utf-8")
    done = selfheal("label", "books", 1, "--page", tmp_path / "other.html", "code=BK-4211", "--json").json
    assert (done["items"], done["version"]["pages"]) == ([BOOKS[3]], 2)


def test_two_records_stand_for_a_whole_list(selfheal, visit):
    visit(list_pages("old"), spider=Shelves)
    visit(list_pages("new"), OFF, Shelves, in_turn=True)
    values = [f"{n}:{key}={value}" for n in (1, 2) for key, value in row(BOOKS[n - 1]).items()]
    assert "at least two" in selfheal("label", "shelves", 1, *values[:3], code=2).err
    assert selfheal("label", "shelves", 1, *values, "--json").json["items"] == list(map(row, BOOKS[:4]))
    assert by_title(visit(list_pages("new"), spider=Shelves).items) == by_title(map(row, BOOKS))

    # One record's correction moves the field in all of them.
    moved = selfheal("label", "shelves", 1, "price=$9.25", "--json").json["items"]
    assert [item["price"] for item in moved] == [round(book["price"] + 2, 2) for book in BOOKS[:4]]


def test_a_look_up_is_labelled_by_its_word_or_its_value(selfheal, visit):
    class Stock(Books):
        def parse(self, response):
            for item in super().parse(response):
                yield item | {"stars": {"one": 1, "two": 2, "three": 3}[response.css("p.stars::text").get()]}

    def rated(layout, markup):
        words = ["one", "two", "three"] * 4
        return {
            path: html.replace("<footer", markup.format(word) + "<footer")
            for word, (path, html) in zip(words, pages(layout).items(), strict=True)
        }

    visit(rated("old", '<p class="stars">{}</p>'), spider=Stock)
    visit(rated("alien", "<u>{}</u>"), OFF, Stock, in_turn=True)
    assert "The spider knows 'one' for 1" in selfheal("label", "books", 1, "stars=2", code=2).err
    assert selfheal("label", "books", 1, "stars=one", "--draft").json[0]["stars"] == 1
    selfheal("label", "books", 1, *FIRST, "stars=1")
    expected = [book | {"stars": n % 3 + 1} for n, book in enumerate(BOOKS)]
    assert by_title(visit(rated("alien", "<u>{}</u>"), spider=Stock).items) == by_title(expected)


@pytest.mark.parametrize(
    ("values", "said"),
    [
        (["titel=x"], "Did you mean title?"),
        (["price=7.26"], "price: 7.26 is not on the page. The nearest text is '$7.25'"),
        (["price=cheap"], "price: 'cheap' is not a number"),
        (["code=BK-4100", "code=BK-4285"], "code holds one value, not 2"),
        (["2:code=BK-4100"], "one record a page"),
        (["Dawn"], "'Dawn' is not FIELD=VALUE"),
        (["code="], "nothing to repair from"),
        (["--items", "nowhere.json"], "Cannot read nowhere.json"),
    ],
)
def test_bad_values_change_nothing(selfheal, failed, values, said):
    assert said in selfheal("label", "books", 1, *values, code=2).err
    selfheal("status", code=1)


def test_drafts_of_links_and_of_typed_nested_values_go_round(selfheal, crawl, site, tmp_path):
    class Shop(Spider):
        name = "shop"

        def parse(self, response):
            for book in response.css("li.book"):
                author = book.css("span.author::text").get()
                yield response.follow(book.css("h3 a")[0], self.parse_book, cb_kwargs={"author": author})

        def parse_book(self, response, author):
            for item in Books.parse(self, response):
                offer = {"price": Decimal(f"{item['price']:.2f}"), "code": item["code"].lower()}
                yield {"title": item["title"], "by": author, "offer": offer, "tags": ", ".join(item["tags"])}

    def feed(layout, settings=None):
        site.pages = pages(layout) | list_pages(layout)
        return by_title(crawl(Shop, settings, start_urls=[site.url + path for path in list_pages(layout)]).items)

    right = feed("old")
    feed("new")
    page_types = selfheal("status", "--json").json["page_types"]
    assert [page_type["name"] for page_type in page_types] == ["shop/parse@127.0.0.1", "shop/parse_book@127.0.0.1"]
    for page_type in page_types:
        words = ["label", page_type["name"], 1]
        (tmp_path / "draft.json").write_text(selfheal(*words, "--draft").out, "utf-8")
        assert selfheal(*words, "--items", tmp_path / "draft.json", "--json").json["version"]["origin"] == "label"
    assert feed("new", OFF) == right


def with_a_notice(books):
    cells = '<td class="code">ask at the desk</td><td class="id">'
    return {path: html.replace('<td class="code">', cells) for path, html in pages("old", books).items()}


@pytest.mark.parametrize("first", [0, 6])
def test_a_notice_in_the_old_cell_is_left_and_needs_a_person(selfheal, learned, visit, first):
    items = visit(with_a_notice(BOOKS[first:] + BOOKS[:first]), in_turn=True).items
    assert by_title(items) == by_title(book | {"code": "ask at the desk"} for book in BOOKS)
    selfheal("status", code=1)
