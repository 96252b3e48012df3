"""Edits are spliced into the source of a page, and all else stays as it is."""

import pytest

from scrapy_selfheal.page.limits import CannotSplice
from scrapy_selfheal.page.markup import insert, is_writable, settable, take_out, to_html
from scrapy_selfheal.page.splicing.shortcut import spliced_quickly
from scrapy_selfheal.page.tree import copy_of, parse


def spliced(html, query, edit):
    root = parse(html)
    for element in root.xpath(query):
        edit(element)
    return to_html(root, html)


def named(tag):
    return lambda element: setattr(element, "tag", tag)


def with_attribute(name, value):
    return lambda element: element.set(name, value)


def replacing(old, new):
    return lambda element: setattr(element, "text", settable(element.text.replace(old, new)))


def followed_by(tag, **attributes):
    return lambda element: element.addnext(element.makeelement(tag, attributes))


def to_the_end(element):
    element.getparent().append(element)


def test_all_around_an_edit_stays():
    page = (
        "\n<!-- built -->\r\n<!DOCTYPE html PUBLIC 'x'><HTML><title>A &amp; B</title>\r\n"
        "<P ID = a  class='{}'hidden data-x=\"&#39;\" >1&nbsp;&euro; & \0<br/>a < b</font><li>open"
        "<!-- <p> --><script>w('<p>')\r\n</script></html>\n<!-- build 7 --> <a href='cut"
    )
    assert spliced(page.format("cost"), "//p[@id]", with_attribute("class", "price")) == page.format("price")


@pytest.mark.parametrize(
    ("tag", "value", "expected"),
    [
        ("<a href=x>", "y", "<a href=y>"),
        ("<a href=x>", "y z", '<a href="y z">'),
        ("<a HREF = 'x' >", "it's", "<a HREF = 'it&#39;s' >"),
        ("<a href>", "y", '<a href="y">'),
        ("<a href=x href=z>", "y", "<a href=y href=z>"),
        ('<a href="?a=1&b=2&#38;c=3">', "/?a=1&b=2&c=3", '<a href="/?a=1&b=2&#38;c=3">'),
        ('<a href="{&#34;a&#34;:1}">', '{"b":"é"}', '<a href="{&#34;b&#34;:&#34;é&#34;}">'),
        ("<a id='a'/>", "y", "<a id='a' href='y'/>"),
        ("<a id=>", "y", '<a id="" href="y">'),
        ("<a data-href='&#47;y'>", "/y", "<a data-href='&#47;y' href='&#47;y'>"),
    ],
)
def test_a_value_is_set(tag, value, expected):
    assert spliced(tag, "//a", with_attribute("href", value)) == expected


@pytest.mark.parametrize(
    ("tag", "expected"),
    [("<a x='1'id=2 X=3>", "<a id=2>"), ("<a id=2 x='1'/>", "<a id=2 />"), ("<a\n x\n id=2>", "<a\n id=2>")],
)
def test_an_attribute_is_dropped(tag, expected):
    assert spliced(tag, "//a", lambda element: element.attrib.pop("x")) == expected


@pytest.mark.parametrize(
    ("html", "old", "new", "expected"),
    [
        ("<p>&pound;5&nbsp;&amp; £6 & 7</p>", "5", "<8>", "<p>&pound;&lt;8&gt;&nbsp;&amp; £6 & 7</p>"),
        ("<p>a\x0cb\0c</i> d</p>", "d", "e", "<p>a\x0cb\0c</i> e</p>"),
        ("<p>a</i>\0 b</p>", "a", "c", "<p>c</i>\0 b</p>"),
        ("<p>a & b</p>", " b", "amp;", "<p>a &amp;amp;</p>"),
        ("<script>a<b&&c\r\nd\ne</script>", "c", "'&<'", "<script>a<b&&'&<'\r\nd\ne</script>"),
        ("<title>&#65; b</title>", "b", "&", "<title>&#65; &amp;</title>"),
    ],
)
def test_the_untouched_part_of_a_text_keeps_its_spelling(html, old, new, expected):
    assert spliced(html, "//p | //script | //title", replacing(old, new)) == expected


def test_texts_that_become_one_keep_their_spelling():
    html = "<p>a&nbsp;<B>&#98;\r\n</B>&#x63;<i>gone&nbsp;</i>\xa0d</p>"
    result = spliced(html, "//b | //i", lambda element: take_out(element, keep_content=element.tag == "b"))
    assert result == "<p>a&nbsp;&#98;\r\n&#x63;\xa0d</p>"


def test_moved_cells_keep_their_source_and_their_missing_end_tags():
    rows = ["<TD class=a>&#49;", "<td>1", "<td ><IMG src='x'>"]
    html = "<table>" + f"<tr>{''.join(rows)}" * 3 + "</table>"
    expected = "<table>" + f"<tr>{''.join(rows[1:] + rows[:1])}" * 3 + "</table>"
    assert spliced(html, "//td[1]", to_the_end) == expected


@pytest.mark.parametrize(
    ("html", "query", "edit", "expected"),
    [
        ("<ul><li>a<li>b</ul>", "//li[1]", named("div"), "<ul><div>a</div><li>b</ul>"),
        ("<ul><li>a<li>b</ul>", "//li[1]", followed_by("b"), "<ul><li>a</li><b></b><li>b</ul>"),
        ("<p><span/>a</p>", "//span", named("b"), "<p><b></b>a</p>"),
        ("<p><span/>a</p>", "//span", lambda span: insert(span, 0, ["b"]), "<p><span>b</span>a</p>"),
        ("<p><img src=a>b</p>", "//img", named("span"), "<p><span src=a></span>b</p>"),
        ("<p><span></span>b</p>", "//span", named("br"), "<p><br>b</p>"),
        ("<p><i>a</b>b</i></u></p>", "//i", named("b"), "<p><b>ab</b></u></p>"),
        ("<!doctype html><p>a", "//body", with_attribute("id", "b"), '<!doctype html><body id="b"><p>a'),
        ("<p>a", "//body", lambda body: insert(body, 0, [body.makeelement("meta", {})]), "<body><meta><p>a"),
        ("<p>a <b>c</b>", "//b", lambda b: take_out(b, keep_content=False), "<p>a </html>"),
        ("<p>a</html><div>b</div>", "//div", named("ul"), "<p>a</html><ul>b</ul>"),
    ],
)
def test_missing_and_stray_tags_change_only_where_an_edit_needs_it(html, query, edit, expected):
    assert spliced(html, query, edit) == expected


@pytest.mark.parametrize("quote", ['"', "'"])
def test_new_markup_has_the_quotes_of_the_page(quote):
    html = "<p class=`a`>a</p>".replace("`", quote)
    assert spliced(html, "//p", followed_by("img", src="é?a&b")) == html + "<img src=`é?a&amp;b`>".replace("`", quote)


@pytest.mark.parametrize(
    ("html", "query", "edit"),
    [
        ("<div><div>a</div></div>", "//body/div", named("p")),
        ("<button>a</button>", "//button", named("input")),
        ("<script>a</script>", "//script", replacing("a", "</script>")),
    ],
)
def test_a_tree_that_no_html_gives_is_refused(html, query, edit):
    with pytest.raises(CannotSplice, match="would be parsed otherwise"):
        spliced(html, query, edit)


@pytest.mark.parametrize("tag", ["p", "a", "li", "td", "span", "input", "script"])
@pytest.mark.parametrize("html", ["<div><x>a</x>", "<p><x></x>", "<x><div>a</div></x>", "<a><x><a>b</a></x>"])
def test_an_edit_can_ask_first_whether_it_will_be_refused(html, tag):
    root = parse(html)
    element = root.find(".//x")
    element.tag = tag
    if is_writable(element):
        assert f"<{tag}>" in to_html(root, html)
    else:
        with pytest.raises(CannotSplice):
            to_html(root, html)


def test_each_of_many_like_records_is_edited():
    record = "<li><SPAN class=cost>5&nbsp;&euro;</SPAN>\r\n"

    def edit(span):
        span.set("class", "price")
        span.addprevious(wrapper := span.makeelement("b", {}))
        wrapper.append(span)

    expected = "<li><b><SPAN class=price>5&nbsp;&euro;</SPAN>\r\n</b>"
    assert spliced(f"<ul>{record * 2000}</ul>", "//span", edit) == f"<ul>{expected * 2000}</ul>"


def test_a_page_is_nested_deeper_than_python_recurses():
    html = "<div>" * 1500 + "<i>a</i>"
    assert spliced(html, "//i", followed_by("br")) == html + "<br>"


@pytest.mark.parametrize(
    "lookalike", ["<!--<b" + "-" * 200 + ">", "<script>a<b</script>", "<i title='<b'>", "<textarea><b></textarea>"]
)
def test_what_only_looks_like_a_tag_does_not_mislead(lookalike):
    assert spliced(f"<div>{lookalike}<U>a</U>", "//u", named("em")) == f"<div>{lookalike}<em>a</em>"


def test_a_copy_to_edit_has_the_comments_around_the_root():
    html = "<!--a--><html><p>b</p></html><!--c-->"
    copy = copy_of(parse(html), lambda: parse(html))
    assert [comment.text for comment in copy.xpath("//comment()")] == ["a", "c"]


@pytest.mark.parametrize("doctype", ["", '<!DOCTYPE html PUBLIC "-//W3C//DTD XHTML 1.0 Strict//EN" "x.dtd">'])
@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (with_attribute("class", "price"), "<A name=a class=price>5&nbsp;&euro;</A>"),
        (named("b"), "<b name=a class=cost>5&nbsp;&euro;</b>"),
        (replacing("5", "6"), "<A name=a class=cost>6&nbsp;&euro;</A>"),
        (followed_by("i"), "<A name=a class=cost>5&nbsp;&euro;</A><i></i>"),
    ],
)
def test_the_usual_edits_take_the_shortcut(doctype, edit, expected):
    page = doctype + "<script>w('<a>')</script><!-- <a> --><ul>" + "<li><br/></font>{0}</li>" * 3 + "</ul>"
    html = page.format("<A name=a class=cost>5&nbsp;&euro;</A>")
    root = parse(html)
    for link in root.xpath("//a"):
        edit(link)
    assert spliced_quickly(root, html) == page.format(expected)
