"""Seeded properties of whole crawls."""

import shutil
from collections import Counter
from html import escape
from operator import itemgetter

import pytest
import scrapy
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from parsel import Selector

from tests.sites.shelves import NEW, OLD, RECORDS, Shelves, page, read_shelf, serve, shelf


def examples(count):
    checks = {"suppress_health_check": list(HealthCheck), "phases": [Phase.generate]}
    return settings(max_examples=count, derandomize=True, database=None, deadline=None, **checks)


@pytest.fixture
def afresh(crawl, site, store_path, tmp_path):
    """Crawls bodies with a store that has learned the shop, or with an empty one."""
    crawl(Shelves, start_urls=serve(site, range(4)))

    def run(spider, bodies, taught=True, kind="text/html", **options):
        store = tmp_path / "copy"
        shutil.rmtree(store, ignore_errors=True)
        if taught:
            shutil.copytree(store_path, store)
        site.pages = {f"/shelf/{100 + n}": (200, kind, body) for n, body in enumerate(bodies)}
        return crawl(spider, {"SELFHEAL_STORE": str(store)}, start_urls=site.urls(), **options)

    return run


TOKENS = [
    *(f"<{end}{tag}>" for tag in ("li", "ul", "table", "td", "html", "h3", "b", "script", "o:p") for end in ("", "/")),
    *("<!--", "<![CDATA[", "<?x ?>", "&#0;", "&#xD800;", "\0", "\ufeff", "\u202e", '"', "'", "<base href='//['>"),
    *(
        '<li class="book">',
        '<span class="price">',
        "<a href='http://[x'>",
        "<meta charset=utf-16>",
        "$1e999",
        "9" * 5000,
    ),
    *('<script type="application/ld+json">[[{"name":', '<p class="a\'b&quot;]" @x=1>', "<div>" * 300),
]
noise = st.one_of(st.binary(max_size=40), st.sampled_from(TOKENS).map(str.encode))


@st.composite
def mangled(draw):
    body = page(draw(st.integers(10, 99)), draw(st.sampled_from([OLD, NEW]))).encode()
    for _ in range(draw(st.integers(1, 6))):
        at = draw(st.integers(0, 1000)) * 7919 % (len(body) + 1)
        body = body[:at] + draw(noise) + body[at + draw(st.sampled_from([0, 0, 3, 60, 2000])) :]
    return body


any_bytes = st.one_of(st.binary(max_size=300), st.lists(noise, max_size=30).map(b"".join), mangled(), mangled())


def items_of(result, url):
    return [item for item, source in zip(result.items, result.urls, strict=True) if source == url]


def keeps(healed, item):
    """Whether it has every value that the spider found."""
    return all(healed[name] == value for name, value in item.items() if value is not None)


@examples(12)
@given(bodies=st.lists(any_bytes, min_size=10, max_size=10), taught=st.booleans())
def test_any_bytes_as_a_page_raise_nothing_and_cost_no_item(afresh, bodies, taught):
    ours, plain = (afresh(Shelves, bodies, taught, addon=addon) for addon in (True, False))
    assert not {"selfheal/errors", "selfheal/store_errors"} & ours.stats.keys()
    assert ours.stats.get("spider_exceptions/count") == plain.stats.get("spider_exceptions/count")
    for url in set(plain.urls):
        left = iter(items_of(ours, url))  # shared, so that one item cannot stand for two, and their order counts
        lost = [item for item in items_of(plain, url) if not any(keeps(other, item) for other in left)]
        assert lost == [], items_of(ours, url)


words = st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), min_size=1, max_size=25)
records = st.lists(st.fixed_dictionaries({"title": words, "price": st.none() | words, "code": words}), max_size=6)


def render(items, layout=OLD):
    rows = (
        (layout if item["price"] else layout.replace('<span class="price">{price}</span>', "")).format(
            **{key: escape(value or "") for key, value in item.items()}
        )
        for item in items
    )
    return f"<html><body><h1>Our books</h1><ul class='books'>{''.join(rows)}</ul></body></html>".encode()


class Remembering(Shelves):
    def parse(self, response):
        for item in read_shelf(response):
            self._yielded.append((response.url, item, dict(item)))
            yield item


@examples(12)
@given(pages=st.lists(records, min_size=6, max_size=10), taught=st.booleans())
def test_a_working_spiders_output_is_the_same_objects_in_the_same_order(afresh, pages, taught):
    def by_page(addon):
        """Scrapy itself interleaves the items of different pages as timing has it."""

        def keep(item, response):
            scraped.append((response.url, id(item), item))

        yielded, scraped = [], []
        options = {"addon": addon, "connect": {scrapy.signals.item_scraped: keep}, "_yielded": yielded}
        afresh(Remembering, list(map(render, pages)), taught, "text/html; charset=utf-8", **options)
        scraped.sort(key=itemgetter(0))
        assert scraped == sorted(((url, id(item), values) for url, item, values in yielded), key=itemgetter(0))
        return [(url, item) for url, _, item in scraped]

    assert by_page(addon=True) == by_page(addon=False)


@st.composite
def layouts(draw):
    """A record with its fields in any order and any mark-up; some may be gone, and others new."""
    tags = st.sampled_from(["div", "span", "p", "strong", "h4"])
    classes = st.sampled_from(["", "title", "cost", "ref", "x1", "price"])
    parts = draw(st.permutations(["{title}", "{price}", "Ref: {code}", "Only 3 left", "Was $12.00"]))
    parts = parts[: draw(st.integers(3, 5))]
    cells = [f'<{(tag := draw(tags))} class="{draw(classes)}">{part}</{tag}>' for part in parts]
    return f'<li class="{draw(st.sampled_from(["book", "card"]))}">{"".join(cells)}</li>'


def shows_only_a_former_price(layout):
    return "Was $" in layout and "{price}" not in layout


def heal_layouts(afresh, chosen):
    """Fails on a value that is neither its record's nor the spider's own. Counts the right ones and those shown."""
    layout_of = {100 + n: chosen[n % len(chosen)] for n in range(7)}
    result = afresh(Shelves, [page(number, layout) for number, layout in layout_of.items()])
    counts = Counter(shown=RECORDS * sum(layout.count("{") for layout in layout_of.values()))
    for url in set(result.urls):
        number = int(url.rpartition("/")[2])
        spiders = list(read_shelf(Selector(page(number, layout_of[number])))) or [{}] * RECORDS
        for item, right, own in zip(items_of(result, url), shelf(number), spiders, strict=True):
            changed = {name: value for name, value in item.items() if value != own.get(name)}
            assert changed == {name: right[name] for name in changed}
            counts["right"] += len(item.items() & right.items())
            # What a query still gives is left, also where it is wrong.
            counts["shown"] -= sum(
                own.get(name) not in (None, value)
                for name, value in right.items()
                if f"{{{name}}}" in layout_of[number]
            )
    return counts


def test_a_healed_value_is_that_of_its_own_record_and_field(afresh):
    counts = Counter()

    @examples(15)
    @given(st.lists(layouts().filter(lambda layout: not shows_only_a_former_price(layout)), min_size=1, max_size=2))
    def check(chosen):
        counts.update(heal_layouts(afresh, chosen))

    check()
    assert counts["right"] >= 0.95 * counts["shown"]  # abstaining is never wrong, so it must not be enough to pass


@pytest.mark.xfail(strict=True, raises=AssertionError, reason="The amount in 'Was $12.00' is given as the price")
def test_a_former_price_does_not_stand_in_for_a_price_that_is_gone(afresh):
    layout = '<li class="card"><h4>{title}</h4><p>Was $12.00</p><p>Ref: {code}</p></li>'
    counts = heal_layouts(afresh, [layout])
    assert counts["right"] == counts["shown"]


class Carrying(scrapy.Spider):
    name = "carrying"

    async def start(self):
        for url, section in zip(self.start_urls, self._sections, strict=True):
            yield scrapy.Request(url, cb_kwargs={"section": section})

    def parse(self, response, section):
        for item in read_shelf(response):
            yield item | {"section": section, "page": response.url}


def test_a_healed_value_that_is_not_on_the_page_comes_from_its_own_request(crawl, site):
    crawl(Carrying, start_urls=serve(site, range(3)), _sections=["Garden", "Kitchen", "Attic"])

    @examples(5)
    @given(st.lists(words.filter(str.strip), min_size=3, max_size=3, unique=True))
    def check(sections):
        urls = serve(site, range(10, 13), NEW.replace('"book"', '"card"'))
        result = crawl(Carrying, start_urls=urls, _sections=sections)
        assert sorted(result.items, key=lambda item: item["code"]) == [
            item | {"section": section, "page": url}
            for number, url, section in zip(range(10, 13), urls, sections, strict=True)
            for item in shelf(number)
        ]

    check()
