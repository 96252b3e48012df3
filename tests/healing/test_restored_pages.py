"""Tables of an old page, its callback, the new page, and that page as the callback gets it."""

import json
from typing import NamedTuple

import pytest

from scrapy_selfheal.model.finding import Verdict
from scrapy_selfheal.model.restoration import Treatment
from tests.healing.bench import Bench

LAMPS = [
    {"name": name, "maker": maker, "price": price}
    for name, maker, price in [
        ("Arc Floor Lamp", "Halden", "129.00"),
        ("Brass Desk Light", "Okoro", "54.50"),
        ("Paper Moon Pendant", "Ishida", "38.90"),
        ("Clip Spot", "Verhoef", "12.25"),
        ("Harbour Lantern", "Maclean", "76.00"),
        ("Reed Wall Sconce", "Duarte", "61.75"),
    ]
]


def site(template):
    return {f"/lamps/{n}": filled(template, lamp) for n, lamp in enumerate(LAMPS)}


def filled(template, lamp):
    for name, value in lamp.items():
        template = template.replace(f"%{name}%", value)
    return template


def html(body):
    return f"<html><head><title>Lamps</title></head><body><h2>The lamp shop</h2>{body}</body></html>"


def by_class(response):
    yield {"name": response.css("h1::text").get(), "price": float(response.css(".price::text").get("0")) or None}


def by_column(response):
    for row in response.css("tbody tr"):
        name, maker = row.css("td::text").getall()
        yield {"label": f"{maker}: {name}".upper()}


def table(headings, cells):
    """Of three rows. In `cells`, '#' stands for what tells those apart."""
    head = "".join(f"<th>{heading}</th>" for heading in headings)
    rows = "".join(f"<tr>{cells.replace('#', mark)}</tr>" for mark in ("", " II", " III"))
    return html(f"<table><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table>")


def by_key(response):
    lamp = json.loads(response.text)
    yield {"name": lamp["name"], "price": lamp.get("price")}


class Row(NamedTuple):
    callback: object
    old: str
    new: str
    restored: str


PRODUCT = html('<h1>%name%</h1><p class="maker">%maker%</p><p class="price">%price%</p>')
JSON = '{"name": "%name%", "maker": "%maker%", "price": %price%}'

CHANGES = {
    "a class is renamed": Row(
        by_class,
        PRODUCT,
        html('<h1>%name%</h1><p class="maker">%maker%</p><p class="cost">%price%</p>'),
        html('<h1>%name%</h1><p class="maker">%maker%</p><p class="price cost">%price%</p>'),
    ),
    "quotes, entities and comments stay": Row(
        by_class,
        PRODUCT,
        html("<h1>%name%</h1><!-- v2 --><P CLASS=maker>%maker%&nbsp;</P><p class='cost'>%price%</p>"),
        html("<h1>%name%</h1><!-- v2 --><P CLASS=maker>%maker%&nbsp;</P><p class='price cost'>%price%</p>"),
    ),
    "a tag is another": Row(
        by_class,
        PRODUCT,
        html('<h3 class="title">%name%</h3><p class="maker">%maker%</p><p class="price">%price%</p>'),
        html('<h3 class="title">%name%</h3><p class="maker">%maker%</p><p class="price">%price%</p>').replace(
            "<body>", "<body><h1>%name%<!----></h1>"
        ),
    ),
    "a price gains its currency": Row(
        by_class,
        PRODUCT,
        html('<h1>%name%</h1><p class="maker">%maker%</p><p class="cost">EUR %price%</p>'),
        html('<h1>%name%</h1><p class="maker">%maker%</p><p class="price cost">%price%</p>'),
    ),
    "a struck-out price comes first": Row(
        by_class,
        PRODUCT,
        html('<h1>%name%</h1><p class="maker">%maker%</p><del class="price">999.00</del><p class="price">%price%</p>'),
        PRODUCT,
    ),
    "columns change places": Row(
        by_column,
        table(("Name", "Maker"), "<td>%name%#</td><td>%maker%#</td>"),
        table(("Maker", "Name"), "<td>%maker%#</td><td>%name%#</td>"),
        # The page's own cells stay, under a tag that no query asks for.
        table(
            ("Maker", "Name"),
            "<td>%name%#<!----></td><td>%maker%#<!----></td><x-td>%maker%#</x-td><x-td>%name%#</x-td>",
        ),
    ),
    "a key of JSON moves": Row(
        by_key,
        JSON,
        '{"name": "%name%", "maker": "%maker%", "offer": {"amount": %price%}}',
        '{"name": "%name%", "maker": "%maker%", "offer": {"amount": %price%}, "price": %price%}',
    ),
}


@pytest.mark.parametrize("row", CHANGES.values(), ids=CHANGES)
def test_a_changed_page_is_restored(row, store_path):
    bench = Bench(row.callback, store_path)
    before, after = bench.crawl(site(row.old)), bench.crawl(site(row.new))
    assert [outcome.page for outcome in after] == list(site(row.restored).values())
    assert [outcome.items for outcome in after] == [outcome.items for outcome in before]
    assert {outcome.visit.verdict for outcome in after} == {Verdict.HEALED}


def test_a_struck_out_value_that_gets_its_old_name_back_is_taken_out(store_path):
    """The spider never saw these pages, so names are put back wherever they stand."""
    bench = Bench(by_class, store_path)
    bench.crawl(site(PRODUCT))
    renamed = CHANGES["a class is renamed"]
    on_sale = renamed.new.replace('<p class="cost">', '<del><p class="cost">999.00</p></del><p class="cost">')
    lamp = {"name": "Tide Lamp", "maker": "Sato", "price": "45.00"}
    pages = {f"/new{path}": page for path, page in site(renamed.new.replace("%name%", "%name% II")).items()}
    *_, outcome = bench.crawl(pages | {"/sale": filled(on_sale, lamp)})
    assert outcome.page == filled(renamed.restored.replace('<p class="price', '<del></del><p class="price'), lamp)
    assert (outcome.items, outcome.visit.verdict) == ([{"name": "Tide Lamp", "price": 45.0}], Verdict.HEALED)


def by_caption(response):
    yield {
        "name": response.css("h1::text").get(),
        "price": response.xpath("//th[.='Price']/following-sibling::td/text()").get(),
    }


def test_a_known_page_that_comes_late_teaches_a_second_layout(store_path):
    """An amount under other words needs a known record. No recheck shows one, as those pages have stayed."""
    old = html(
        "<h1>%name%</h1><table class='facts' id='facts'><tr class='fact'><th>Price</th><td>%price%</td></tr></table>"
    )
    new = html(
        "<main class='a' id='b'><h3>%name%</h3><dl class='c'><dt class='d'>Yours for</dt><dd>%price%</dd></dl></main>"
    )
    bench = Bench(by_caption, store_path)
    bench.crawl(site(old))
    bench.can_fetch = lambda known: not known.url.endswith("/0")
    lamp = {"name": "Tide Lamp", "maker": "Sato", "price": "45.00"}
    pages = {"/lamps/6": filled(new, lamp), "/lamps/0": filled(new, LAMPS[0]), "/lamps/7": filled(new, lamp)}
    first, known, last, *_ = bench.crawl(pages | {path: page for path, page in site(old).items() if path not in pages})
    assert [outcome.items[0]["price"] for outcome in (first, known, last)] == [None, "129.00", "45.00"]


STATES = {
    "sold out": (by_class, PRODUCT, html('<h1>%name%</h1><p class="maker">%maker%</p><p class="deposit">20.00</p>')),
    "a new banner": (by_class, PRODUCT, PRODUCT.replace("<h1>", '<aside class="sale">Sale</aside><h1>')),
    "no price in JSON": (by_key, JSON, '{"name": "%name%", "maker": "%maker%", "deposit": 20.00}'),
}


@pytest.mark.parametrize(("callback", "usual", "odd"), STATES.values(), ids=STATES)
def test_a_page_that_differs_among_working_ones_is_left(callback, usual, odd, store_path):
    bench = Bench(callback, store_path)
    bench.crawl(site(usual))
    pages = site(usual) | {"/lamps/2": filled(odd, LAMPS[2])}
    outcomes = bench.crawl(pages)
    assert [outcome.page for outcome in outcomes] == list(pages.values())
    assert not any(outcome.visit.has_edits for outcome in outcomes)


def many(template, count):
    return {f"/lamps/{n}": filled(template, LAMPS[n % 6] | {"name": f"Lamp {n}"}) for n in range(count)}


@pytest.fixture
def settled(store_path):
    """A bench whose wrapper has seen all that the site has to show."""
    bench = Bench(by_class, store_path)
    for _ in range(3):
        bench.crawl(many(PRODUCT, 14))
    return bench


def test_healthy_pages_that_are_not_sampled_are_only_counted(settled):
    visits = [outcome.visit for outcome in settled.crawl(many(PRODUCT, 14))]
    assert [bool(visit.known_as) for visit in visits] == [False] * 3 + [True] * 11
    assert [visit.findings for visit in visits[3:]] == [()] * 11


NEWS = {
    "a new class": PRODUCT.replace("<h1>", '<h1 class="new">'),
    "a class that is gone": PRODUCT.replace(' class="maker"', ""),
    "something struck out": PRODUCT.replace("</h1>", "</h1><del>Sale</del>"),
    "an item without a usual field": PRODUCT.replace("%name%", ""),
}


@pytest.mark.parametrize("template", NEWS.values(), ids=NEWS)
def test_a_page_with_something_new_goes_the_whole_way(settled, template):
    outcomes = settled.crawl(many(PRODUCT, 14) | {"/lamps/9": filled(template, LAMPS[3])})
    assert outcomes[8].visit.known_as
    assert not outcomes[9].visit.known_as


def test_a_proven_repair_is_only_repeated_until_a_page_has_something_new(settled):
    changed = CHANGES["a class is renamed"]
    pages = many(changed.new, 40) | {"/lamps/37": filled(changed.new.replace("<h1>", '<h1 class="new">'), LAMPS[1])}
    outcomes = settled.crawl(pages)
    treatments = [outcome.visit.restoration.treatment for outcome in outcomes[35:39]]
    assert treatments == [Treatment.REPEATED, Treatment.REPEATED, Treatment.TRIED, Treatment.REPEATED]
    assert outcomes[36].page == many(changed.restored, 40)["/lamps/36"]
