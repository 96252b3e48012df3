"""Saved pages as the report writes them: what is highlighted, and what is left out."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from parsel import Selector

from scrapy_selfheal.page.tree import PageTree, parse
from scrapy_selfheal.report.comparison import hues_for
from scrapy_selfheal.report.highlights import Highlights
from scrapy_selfheal.report.sanitize import inert_declarations, inert_page, inert_sheet
from scrapy_selfheal.values.fields import Cell
from tests.report_stores import busy_page


def written(html, *places):
    """Each place is a field, an XPath, and optionally the part of the text that is the value."""
    page, row = PageTree(parse(html), "http://teas.example/"), {}
    for field, xpath, *part in places:
        source = page.root.xpath(xpath)[0]
        piece = page.locate(source)
        row.setdefault(field, []).append(Cell(part[0] if part else piece.text, source, "", piece))
    return inert_page(page, Highlights(page, [row]), hues_for(list(row)))


def marked(inert, field):
    return Selector(inert.body).css(f"selfheal-mark[data-selfheal-field={field}]::text").getall()


def test_only_the_value_is_marked_in_a_longer_text():
    inert = written("<p>In stock (14\n  left) &amp; more</p>", ("stock", "//p", "14 left"))
    assert marked(inert, "stock") == ["14\n  left"]
    assert Selector(inert.body).xpath("//p/text()").getall() == ["In stock (", ") & more"]


def test_a_value_is_marked_across_inline_tags_and_named_once():
    inert = written("<p>A <b>smoky</b><!-- c --> tea</p>", ("story", "//p"))
    assert marked(inert, "story") == ["A", "smoky", "tea"]
    assert Selector(inert.body).css("selfheal-name::text").getall() == ["story"]


def test_fields_and_equal_values_share_one_text():
    tail = "//p/text()"
    inert = written("<p><br>red, red: 1999</p>", ("tags", tail, "red"), ("tags", tail, "red"), ("year", tail, "1999"))
    assert (marked(inert, "tags"), marked(inert, "year")) == (["red", "red"], ["1999"])


def test_a_field_inside_another_keeps_its_own_colour():
    inert = written("<h1>Oolong 50 g</h1>", ("title", "//h1"), ("weight", "//h1", "50"))
    assert (marked(inert, "title"), marked(inert, "weight")) == (["Oolong ", " g"], ["50"])


def test_an_attribute_outlines_its_element():
    inert = written('<a href="/a">Buy</a><img src="/b.png">', ("url", "//a/@href"), ("image", "//img/@src"))
    assert Selector(inert.body).css("a, img").xpath("@title").getall() == ["url: /a", "image: /b.png"]
    assert inert.shown == {"url", "image"}


def test_values_that_no_reader_sees_are_listed():
    html = '<head><title>Oolong</title><meta name="sku" content="T-1"></head><body><p>Tea</p>'
    inert = written(html, ("name", "//title"), ("sku", "//meta/@content"))
    assert [(highlight.field, highlight.text) for highlight in inert.unseen] == [("name", "Oolong"), ("sku", "T-1")]


def test_a_hidden_element_stays_only_if_it_holds_a_field():
    inert = written("<body><p hidden>Menu</p><div class=hidden><i>T-1</i></div></body>", ("sku", "//i"))
    assert "Menu" not in inert.body
    assert marked(inert, "sku") == ["T-1"]


@pytest.mark.parametrize(
    "html",
    [
        "<picture><source srcset=a><p>Oolong</p>",
        "<head><main><p>Oolong</p></main>",
        "<html><body></body></html><p>Oolong</p>",
        "<div>" * 1500 + "<p>Oolong</p>",
        "<o:p @click=x><p>Oolong</p></o:p>",
    ],
    ids=["in source", "in head", "after the end", "deep", "odd names"],
)
def test_content_is_kept_wherever_the_parser_put_it(html):
    assert ">Oolong</selfheal-mark>" in written(html, ("name", "//p")).body


def test_a_long_page_is_cut_around_its_fields():
    filler = "".join(f"<p>Line {n}</p>" for n in range(10_000))
    inert = written(f"<body>{filler}<h1>Oolong</h1>{filler}<i>T-1</i></body>", ("name", "//h1"), ("sku", "//i"))
    assert inert.shortened
    assert inert.body.count("<p>") < 4000
    assert "Line 9999</p><h1" in inert.body
    assert inert.shown == {"name", "sku"}


@pytest.mark.parametrize("elsewhere", ["<link rel=Stylesheet href=a.css>", "<style>@IMPORT 'a.css';</style>"])
def test_a_page_with_styles_elsewhere_is_shown_plain(elsewhere):
    inert = written(f"<head>{elsewhere}<style>p {{ opacity: 0 }}</style></head><p style='color: white'>Tea</p>")
    assert (inert.plain, inert.restyled, inert.css) == (True, True, "")
    assert "<p>Tea</p>" in inert.body


def test_a_page_that_holds_its_styles_keeps_them():
    inert = written("<style>.a > b { color: red !important }</style><p class=a style='margin: 0'>Tea</p>")
    assert inert.css == ".a > b {color:red!important;}"
    assert '<p class="a" style="margin:0;">' in inert.body


def test_a_page_cannot_forge_a_highlight():
    html = "<style>p{top:0}</style><selfheal-name>price</selfheal-name><p data-selfheal-field=price>1</p>"
    assert "selfheal" not in written(html).body


def test_no_address_is_left_where_a_browser_would_use_it():
    inert = written(busy_page("http://127.0.0.1:1"))
    assert not inert.plain
    assert "127.0.0.1" not in inert.body
    assert inert.css.count("127.0.0.1") == 1  # as the text of `content`
    assert "</" not in inert.css


@pytest.mark.parametrize(
    ("css", "expected"),
    [
        ("background: #fff URL( 'a.png' ) top", "background:#fff none top;"),
        (r"background: \75rl(a.png)", "background:none;"),
        ("background: cross-fade(url(a), -webkit-image-set('b' 1x))", "background:cross-fade(none, none);"),
        ("background: url(a b); color: red", "background:none;color:red;"),
        ("position: Fixed; top: 0", "top:0;"),
        ("top: " + "(" * 5000, ""),
    ],
    ids=["url", "escaped", "nested", "malformed", "overlay", "deep"],
)
def test_declarations(css, expected):
    assert inert_declarations(css) == expected


def test_only_grouping_rules_are_kept():
    css = r"@\69mport 'a.css'; @font-face { src: url(a) } @media (width < 9px) { @import 'b'; p { top: 0 } }"
    assert inert_sheet(css) == "@media (width < 9px) {p {top:0;}}"


FRAGMENTS = ["<script>", "</script>", "<style>", "</style>", "<svg>", "<p ", "<img ", "<xmp>", "<!--", "-->", "<td>"]
FRAGMENTS += [
    "src=x ",
    "onclick=x ",
    "style=",
    "background:",
    "url(",
    "p{",
    "}",
    ")",
    '"',
    "'",
    ">",
    "\\",
    "&lt;",
    "\0",
]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=30).map("".join))
def test_any_mark_up_comes_out_harmless(html):
    inert = written("<style>b{top:0}</style>" + html)
    again = Selector(f"<style>{inert.css}</style>{inert.body}")
    assert not again.xpath("//script | //svg | //xmp | //@src | //@onclick")
    assert len(again.css("style")) == 1
