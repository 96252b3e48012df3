import json
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import pytest
import requests
from scrapy.http import HtmlResponse

from scrapy_selfheal import ExampleError, ExtractionError, Extractor
from tests.sites import by_title
from tests.sites.classics import BOOKS, Books, Fetcher, detail, listing, pages, row

EXAMPLES = [(detail(book), book) for book in BOOKS[:3]]


@pytest.fixture(scope="module")
def extractor():
    return Extractor.learn(EXAMPLES)


def test_it_extracts_pages_that_it_has_not_seen(extractor, caplog):
    varied = [*BOOKS, BOOKS[0] | {"tags": []}, BOOKS[1] | {"title": "1984"}]
    assert [extractor.extract(detail(book)) for book in varied] == [[book] for book in varied]
    assert caplog.messages == []


def test_one_example_is_enough():
    assert Extractor.learn(EXAMPLES[:1]).extract(detail(BOOKS[5])) == [BOOKS[5]]


def test_it_recovers_a_redesigned_page_and_says_so(extractor, caplog):
    assert extractor.extract(detail(BOOKS[5], "new")) == [BOOKS[5]]
    assert "unlike the examples" in caplog.text


def test_pages_without_items(extractor, caplog):
    assert extractor.extract("") == extractor.extract("<h1>Are you a robot?</h1>") == []
    assert "a robot check" in caplog.text
    with pytest.raises(ExtractionError, match="Cannot extract from the page"):
        extractor.extract("".join(f"<p>{'~' * n}</p>" for n in range(1, 30)))


def test_every_kind_of_page(extractor, tmp_path, site):
    html = detail(BOOKS[3])
    (tmp_path / "page.html").write_text(html, "utf-16")
    site.pages["/"] = (200, "text/html", html)
    session = requests.Session()
    session.trust_env = False
    given = [html.encode(), tmp_path / "page.html", HtmlResponse(site.url, body=html.encode()), session.get(site.url)]
    assert [extractor.extract(page) for page in given] == [[BOOKS[3]]] * 4
    with pytest.raises(ValueError, match="Give a file as a Path"):
        extractor.extract("page.html")
    with pytest.raises(TypeError, match="not NoneType"):
        extractor.extract(None)


def test_values_keep_their_types_and_links_become_absolute():
    @dataclass
    class Offer:
        price: Decimal
        until: date
        seller: dict

    def page(price, day, seller):
        return f'<p id="p">{price} €</p><time>{day} May 2031</time><a class="s" href="/s/{seller}">{seller}</a>'

    def offer(price, day, seller):
        return Offer(Decimal(price), date(2031, 5, day), {"name": seller, "url": f"https://shop.test/s/{seller}"})

    extractor = Extractor.learn(
        [
            (page("1.204,50", 14, "ann"), offer("1204.50", 14, "ann"), "https://shop.test/1"),
            (page("8,99", 3, "bob"), offer("8.99", 3, "bob"), "https://shop.test/2"),
        ]
    )
    assert extractor.extract(page("2.000,00", 9, "cy"), "https://shop.test/3") == [vars(offer("2000", 9, "cy"))]
    saved = f"<!-- saved from url=(0019)https://shop.test/3 -->{page('1,00', 9, 'cy')}"
    assert extractor.extract(saved)[0]["seller"]["url"] == "https://shop.test/s/cy"


@pytest.mark.parametrize("given", [(0, 1), (0, 7), (3, 4, 5), range(8)])
def test_some_records_of_a_list_stand_for_all(given):
    extractor = Extractor.learn([(listing(BOOKS[:8]), [row(BOOKS[n]) for n in given])])
    assert extractor.extract(listing(BOOKS[5:])) == list(map(row, BOOKS[5:]))


def test_look_alikes_that_no_example_shows_stay_out():
    def with_advert(books):
        return listing(books).replace('<li class="book">', '<li class="book advert">', 1)

    extractor = Extractor.learn([(with_advert(BOOKS[:5]), list(map(row, BOOKS[1:5])))])
    assert extractor.extract(with_advert(BOOKS[6:])) == list(map(row, BOOKS[7:]))


def test_examples_of_two_layouts(caplog):
    extractor = Extractor.learn([(detail(book, layout), book) for book in BOOKS[:2] for layout in ("old", "alien")])
    assert extractor.extract(detail(BOOKS[6])) == extractor.extract(detail(BOOKS[6], "alien")) == [BOOKS[6]]
    assert caplog.messages == []


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"title": "Winter Leger"}, "title: 'Winter Leger' is not on the page. The nearest text is 'Winter Ledger'."),
        ({"price": 10.5}, "price: 10.5 is not on the page. The nearest text is '$10.40'."),
        ({"tags": ["history", "poems"]}, "tags: 'poems' is not on the page. The nearest text is 'poetry'."),
        ({"maker": {"name": "Tom Ask"}}, "maker.name: 'Tom Ask' is not on the page. The nearest text is 'Tom Ash'."),
        ({"in_stock": True}, "in_stock: True is not on the page. Give the words that the page shows"),
        ({"author": "About"}, "author: the example has 'About', but the rule that fits best gives 'Tom Ash'."),
    ],
)
def test_an_error_names_the_example_the_field_and_the_nearest_text(change, said):
    with pytest.raises(ExampleError) as raised:
        Extractor.learn([EXAMPLES[0], (detail(BOOKS[1]), BOOKS[1] | change), EXAMPLES[2]])
    assert str(raised.value).startswith(f"example 2: {said}")


@pytest.mark.parametrize("name", ["title", "author", "price", "code"])
def test_a_field_that_is_wrongly_left_out_is_not_explained_away(name):
    with pytest.raises(ExampleError, match=f"{name}: the example has"):
        Extractor.learn([(detail(BOOKS[0]), BOOKS[0] | {name: None}), (detail(BOOKS[3]), BOOKS[3])])


def test_the_nearest_date_is_found_however_it_is_written():
    with pytest.raises(ExampleError, match="The nearest text is 'May 12, 2021'"):
        Extractor.learn([("<p>June 1, 1999</p><p>May 12, 2021</p><p>Room 2021-05</p>", {"day": "2021-05-13"})])


def test_a_value_that_no_page_shows_is_no_constant():
    with pytest.raises(ExampleError, match="currency: 'USD' is not on the page"):
        Extractor.learn([(html, item | {"currency": "USD"}) for html, item in EXAMPLES])


@pytest.mark.parametrize(
    ("examples", "said"),
    [
        ([], "no values"),
        ([("<p>a</p>", {"name": None})], "no values"),
        (["<p>a</p>"], "must be .page, items."),
        ([("<p>a</p>", "a")], "an item is a dict"),
        ([("", {"name": "a"})], "The page has no text"),
        ([("<p>a</p>", {"name": object()})], "name: .* is not on the page"),
        ([("<p>a</p>", {"name": float("nan")})], "name: nan is not on the page"),
    ],
)
def test_examples_that_teach_nothing(examples, said):
    with pytest.raises(ExampleError, match=said):
        Extractor.learn(examples)


def test_a_saved_extractor_works_without_scrapy_or_scikit_learn(extractor, tmp_path, python):
    extractor.save(tmp_path / "books.json")
    script = (
        "import json, sys; from scrapy_selfheal import Extractor; "
        "print(json.dumps([Extractor.load(sys.argv[1]).extract(sys.stdin.buffer.read()), list(sys.modules)]))"
    )
    done = python("-c", script, tmp_path / "books.json", input=detail(BOOKS[9]), check=True)
    items, modules = json.loads(done.stdout)
    assert items == [BOOKS[9]]
    assert not {"scrapy", "twisted", "sklearn"} & set(modules)


def test_the_same_examples_save_the_same_file(extractor, tmp_path):
    extractor.save(tmp_path / "one.json")
    Extractor.learn(EXAMPLES).save(tmp_path / "two.json")
    assert (tmp_path / "one.json").read_bytes() == (tmp_path / "two.json").read_bytes()


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda text: text[:500], "is damaged"),
        (lambda text: "[]", "not a saved Extractor"),
        (lambda text: text.replace('_format":2', '_format":3'), "format 3"),
        (lambda text: text.replace('"xpath":"', '"xpath":"[['), "is damaged"),
    ],
)
def test_a_damaged_file_is_refused(extractor, tmp_path, damage, said):
    extractor.save(path := tmp_path / "books.json")
    path.write_text(damage(path.read_text("utf-8")), "utf-8")
    with pytest.raises(ValueError, match=said):
        Extractor.load(path)


def test_a_crawl_uses_what_was_saved_to_its_store(extractor, crawl, site, store_path, tmp_path):
    extractor.save(tmp_path / "books.json")
    Extractor.load(tmp_path / "books.json").save(store_path, "fetcher/parse")
    site.pages = pages("old")
    assert by_title(crawl(Fetcher, start_urls=site.urls()).items) == by_title(BOOKS)


def test_it_loads_what_crawls_have_learned_and_repaired(crawl, site, store_path, caplog):
    for layout in ("old", "new"):
        site.pages = pages(layout)
        crawl(Books, start_urls=site.urls())
    extractor = Extractor.load(store_path, "books")
    caplog.clear()
    assert extractor.extract(detail(BOOKS[2])) == extractor.extract(detail(BOOKS[2], "new")) == [BOOKS[2]]
    assert caplog.messages == []
    with pytest.raises(ValueError, match="No page type matches"):
        Extractor.load(store_path, "films")
