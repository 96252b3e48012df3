import ast
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from parsel import Selector

from scrapy_selfheal.page.tree import PageTree, parse
from scrapy_selfheal.patching.fit import cutting_pattern
from scrapy_selfheal.patching.link_patterns import new_pattern
from scrapy_selfheal.patching.literals import Literal
from scrapy_selfheal.patching.queries import Order, Solver
from scrapy_selfheal.patching.sources import SourceFile
from scrapy_selfheal.patching.uses import cutting_edits, reordering_edits
from scrapy_selfheal.patching.wanted import ChangedPage, Reads, given_in
from scrapy_selfheal.patching.written import WrittenQuery
from scrapy_selfheal.reads.model import DOCUMENT, Read


@pytest.mark.parametrize("old", ["'a'", '"a"', "r'a'", '"""a"""', '("a"\n  "b")'])
@pytest.mark.parametrize("coding", ["utf-8", "ascii"])
def test_any_text_stays_text_in_the_code(tmp_path, old, coding):
    (tmp_path / "a.py").write_text(f"# coding: {coding}\nbefore = 1; query = {old}; after = 2\n")
    file = SourceFile(tmp_path / "a.py", "a.py")
    span = file.span(file.strings[0])

    @settings(max_examples=60, derandomize=True, deadline=None)
    @given(st.text(st.sampled_from("'\"\\\n\r\x1b\u202e{}é冬a #")) | st.text())
    def check(text):
        edited = file.edited([(span, file.literal(text, span))])
        assert [statement.value.value for statement in ast.parse(edited).body] == [1, text, 2]
        assert edited.decode().replace("\n", "").isprintable()

    check()


def test_a_literal_is_found_after_wide_characters_and_a_form_feed(tmp_path):
    (tmp_path / "a.py").write_bytes("\ufeff# a\x0cb\r\n冬 = f(é, 'old')".encode())
    file = SourceFile(tmp_path / "a.py", "a.py")
    assert file.edited([(file.span(file.strings[0]), "'new'")]) == file.data.replace(b"old", b"new")


def new_query(query, old, new, count=3, takes_first=True):
    """For pages of two layouts with the same values."""
    written = WrittenQuery("xpath" if query.startswith("/") else "css", query)
    css = query if written.kind == "css" else ""
    reads = Reads([Read(1, DOCUMENT, written.xpath, css=css, takes_first=takes_first)])
    pages = []
    for n in range(count):
        restored = parse(old.format(n=n, next=n + 1))
        real = PageTree(parse(new.format(n=n, next=n + 1)), "")
        pages.append(ChangedPage(real, restored, given_in(restored, reads)))
    return Solver(reads, {1: written}, lambda key, query: True).solve(pages).queries.get(1)


@pytest.mark.parametrize(
    ("new", "query"),
    [
        ('<p>Hi</p><p class="price">{n}.50</p>', None),
        ('<p>Hi</p><p class="cost">{n}.50</p>', ("css", "p.cost::text")),
        ('<p>Hi</p><p class="css-1x9a2k" itemprop="price">{n}.50</p>', ("css", 'p[itemprop="price"]::text')),
        ('<p>Hi</p><data class="cost" value="{n}.50"></data>', ("css", "data.cost::attr(value)")),
        (
            '<dl><dt>Size</dt><dd class="a1b2c">4</dd><dt>Price</dt><dd class="x9y8z">{n}.50</dd></dl>',
            ("xpath", "//dt[normalize-space()='Price']/following-sibling::dd[1]/text()"),
        ),
    ],
    ids=["not broken", "renamed", "a generated name", "an attribute", "only a caption lasts"],
)
def test_a_new_query_rests_on_what_lasts(new, query):
    assert new_query("p.price::text", '<p>Hi</p><p class="price">{n}.50</p>', new) == query


@pytest.mark.parametrize(
    ("query", "old", "new", "expected"),
    [
        (
            ".ledger td p::text",
            '<div class="ledger"><table><tr><td><p>{n} kg</p></td></tr></table></div>',
            '<section id="weights"><h2>All</h2><table><tr><td><p>{n} kg</p></td></tr></table></section>',
            "section#weights td p::text",
        ),
        (
            "#stock .flag img::attr(alt)",
            '<ul id="stock"><li class="flag"><img alt="Shelf {n}"></li></ul>',
            '<ul id="stock"><li class="flag"><i title="Shelf {n}"></i></li></ul>',
            "#stock .flag i::attr(title)",
        ),
        (
            "a.on::attr(href)",
            '<a class="on" href="?p={next}">On</a>',
            '<p><a href="?p=9">9</a> <b class="here">{n}</b> <a href="?p={next}">{next}</a> <a href="?p=7">7</a></p>',
            "b.here + a::attr(href)",
        ),
        (
            "h1.name::text",
            '<h1 class="name">Kite {n}</h1>',
            '<nav><b id="now">Kite {n}</b></nav><h2 class="heading">Kite {n}</h2>',
            "h2.heading::text",
        ),
        (
            'td a[href^="/shop/kite/view"]::text',
            '<table><tr><td><a href="/shop/kite/view/{n}">Kite {n}</a></td></tr></table>',
            '<table><tr><td><a href="http://a.test/shop/kite/view/{n}">Kite {n}</a></td></tr></table>',
            'td a[href*="/shop/kite/view"]::text',
        ),
    ],
    ids=[
        "no wider than it was",
        "living names stay",
        "the link after the current page",
        "not from a menu",
        "all of the address",
    ],
)
def test_a_new_query_is_one_that_a_person_would_write(query, old, new, expected):
    assert new_query(query, old, new) == ("css", expected)


@pytest.mark.parametrize("name", ["kite-4711", "red-kite"])
def test_no_query_rests_on_the_id_or_text_of_the_only_page(name):
    new = f'<h1>Red Kite</h1><div><p>Other</p></div><div id="{name}"><span>Sold by Ann</span><p>7.50</p></div>'
    query = new_query("p.price::text", '<p class="price">7.50</p>', new, count=1)
    assert query is not None
    assert not re.search("kite|Ann", query.text, re.IGNORECASE)


def test_the_disabled_link_of_the_last_page_is_passed_over():
    reads = Reads([Read(1, DOCUMENT, "//a[@id='on']/@href", takes_first=True)])
    pages = []
    for state, link, old in (("", "/2", '<a id="on" href="/2">'), ("disabled", "#", "<p>")):
        real, restored = parse(f'<ul><li class="next {state}"><a href="{link}">On</a></li></ul>'), parse(old)
        pages.append(ChangedPage(PageTree(real, ""), restored, given_in(restored, reads)))
    solution = Solver(reads, {1: WrittenQuery.of(reads.by_key[1])}, lambda key, query: True).solve(pages)
    assert solution.queries[1].text == "//li[has-class('next')][not(has-class('disabled'))]/a/@href"


def test_a_query_for_loose_texts_that_gains_one_is_no_crash():
    old, new = "<p><b>Day</b>{n} May</p>", '<p><b>Day</b>{n} May</p><p class="ad"><b>Ad</b>Buy</p>'
    query = new_query("//b/following-sibling::text()[1]", old, new, takes_first=False)
    assert Selector(new.format(n=3)).xpath(query.xpath).getall() == ["3 May"]


@pytest.mark.parametrize(
    ("code", "edited"),
    [
        ('a, b, c = row.css("td::text").getall()', 'b, _, c, a = row.css("td::text").getall()'),
        ('cells = row.css("td"); f(cells[0], cells[-1])', 'cells = row.css("td"); f(cells[3], cells[2])'),
        ('cells = row.css("td"); f(cells[1:])', None),
    ],
)
def test_the_code_follows_columns_that_have_moved(tmp_path, code, edited):
    (tmp_path / "a.py").write_text(f"def parse(row):\n    {code}\n")
    file = SourceFile(tmp_path / "a.py", "a.py")
    literal = Literal(file.span(file.strings[0]), 2, WrittenQuery("css", "td"))
    edits = reordering_edits(literal, Order({0: 3, 1: 0, 2: 2}, width=4))
    assert (file.edited(edits.items()).decode().splitlines()[1].strip() if edits else None) == edited


def test_a_text_that_has_gained_words_is_cut_out_again(tmp_path):
    (tmp_path / "a.py").write_text('weight = row.css("td::text").get("")')
    file = SourceFile(tmp_path / "a.py", "a.py")
    literal = Literal(file.span(file.strings[-1]), 1, WrittenQuery("css", "td::text"))
    pattern = cutting_pattern([("4.5", "Net (kg): 4.5"), ("12", "Net (kg): 12 ")])
    names = {"row": Selector("<td>Net (kg): 7</td>")}
    exec(file.edited(cutting_edits(literal, pattern).items()), names)
    assert names["weight"] == "7"
    assert cutting_pattern([("4.5", "Ann: 4.5"), ("12", "Bob: 12")]) == ""


@pytest.mark.parametrize(
    ("old", "paths", "new"),
    [
        (r"/shop/\d+$", ["/shop/a1", "/shop/b2"], r"/shop/\w+$"),
        (r"/shop/\d+$", ["/store/1", "/store/2"], r"/store/\d+$"),
        (r"item\.php", ["/p/red-fox", "/p/owl"], r"/p/[^/]+(?:\?|$)"),
        (r"item\.php", ["/red-fox", "/owl"], None),
    ],
)
def test_a_link_pattern_takes_the_wanted_addresses_and_no_other(old, paths, new):
    others = ["https://a.test/about", "https://a.test/shop/", "https://a.test/p/"]
    assert new_pattern(old, [f"https://a.test{path}" for path in paths], others) == new
    assert new is None or not any(re.search(new, url) for url in others)
