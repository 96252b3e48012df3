import ast
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from parsel import css2xpath

from scrapy_selfheal.page.tree import PageTree, parse
from scrapy_selfheal.patching.link_patterns import new_pattern
from scrapy_selfheal.patching.queries import Solver
from scrapy_selfheal.patching.sources import SourceFile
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


def new_query(css, old, new):
    """For pages of two layouts with the same values."""
    reads = Reads([Read(1, DOCUMENT, css2xpath(css), css=css, takes_first=True)])
    pages = []
    for n in range(3):
        restored = parse(old.format(n=n))
        pages.append(ChangedPage(PageTree(parse(new.format(n=n)), ""), restored, given_in(restored, reads)))
    return Solver(reads, {1: WrittenQuery("css", css)}, lambda key, query: True).solve(pages).queries.get(1)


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
