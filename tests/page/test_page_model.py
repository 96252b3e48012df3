from scrapy_selfheal.page.context import column_header
from scrapy_selfheal.page.metadata import Metadata
from scrapy_selfheal.page.records import heads_around, records_at
from scrapy_selfheal.page.text import printable
from scrapy_selfheal.page.tree import PageTree, parse
from scrapy_selfheal.page.urls import is_next_address


def page_of(html):
    return PageTree(parse(html), "https://example.com/")


def nodes(page, tag):
    return [node for node, own in enumerate(page.tags) if own == tag]


def test_text_across_inline_tags_keeps_its_spacing_and_leaves_out_scripts():
    page = page_of("<p>An <b>old</b>er <script>x()</script><i>lamp</i></p>")
    assert page.whole(nodes(page, "p")[0]).text == "An older lamp"


def test_mark_up_after_the_end_of_the_document_is_kept():
    assert [text.text for text in page_of("<html><body>one</body></html><p>two</p>").texts] == ["one", "two"]


def test_a_deep_page_does_not_recurse():
    assert max(page_of("<div>" * 1500 + "deep").depth) > 1000


def test_a_label_that_comments_split_is_one_label():
    page = page_of("<p><b>Colour<!-- -->s<!-- -->:</b><br>red<br>blue</p>")
    assert [page.labels[text.at] for text in page.texts[-2:]] == ["colours", "red"]


def test_a_record_takes_the_sibling_rows_that_follow_it():
    page = page_of("<table>" + "<tr><td><b>name</b></td></tr><tr><td>note</td></tr>" * 3 + "</table>")
    records, rows = records_at(page, heads_around(page, nodes(page, "b"))), nodes(page, "tr")
    assert [[node for _, node in record.members] for record in records] == [rows[:2], rows[2:4], rows[4:]]


def test_a_column_header_counts_spanning_cells():
    root = parse(
        "<table><tr><th colspan=2>Lamp</th><th>Price:</th></tr><tr><td>a</td><td>b</td><td>c</td></tr></table>"
    )
    assert [column_header(cell) for cell in root.iter("td")] == ["lamp", "lamp", "price"]


def test_metadata_names_the_keys_that_repeat_a_text():
    page = page_of(
        '<title>Fern Lamp | Shop</title><meta property="og:title" content="Fern Lamp">'
        '<meta itemprop="sku" content="A1">'
        '<script type="application/ld+json">{"offers": {"price": 12.5}}</script>'
        '<script type="application/ld+json">{broken</script>'
    )
    metadata = Metadata(page)
    assert {"og:title", "title^"} <= set(metadata.keys_of("Fern  lamp"))
    assert (metadata.keys_of("12.5"), metadata.keys_of("A1")) == (["ld:offers.price"], ["sku"])


def test_the_next_address_is_one_further():
    here = "https://example.com/list?page=2&size=20"
    assert is_next_address(here, here, "?size=20&page=3")
    assert not is_next_address(here, here, "?size=20&page=4")
    assert is_next_address("https://example.com/list/", "https://example.com/list/", "page-2.html")


def test_a_pages_text_cannot_steer_a_terminal_or_forge_a_line():
    assert printable("a\x1b[2J\nb") == "a\\x1b[2J\\nb"
