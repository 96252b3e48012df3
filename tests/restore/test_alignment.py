"""Putting names back gives the old mark-up around the new page's own texts."""

import re

import pytest

from scrapy_selfheal.page.markup import to_html
from scrapy_selfheal.page.renaming import Renaming, rename
from scrapy_selfheal.page.tree import parse
from scrapy_selfheal.restore.align import align
from scrapy_selfheal.restore.columns import order_columns
from scrapy_selfheal.restore.outline import Outline
from tests.sites import BOOKS, framed, listing, renaming


def names_back(old_pages, html):
    outline, root = Outline(map(parse, old_pages)), parse(html)
    tables = order_columns(root, outline.tables, ())
    alignment = align(outline, root, (), lambda: None)
    rename(Renaming.of(alignment.edits, tables).edits_for(root), keeps_classes=False)
    return root


def markup(root):
    return [(e.tag, sorted(e.items()), (e.text or "").strip()) for e in root.iter("*")]


def restyled(html):
    return re.sub(r'(class|id)="(\w+)"', lambda name: f'{name[1]}="x{name[2][::-1]}"', html)


CHANGES = {
    "a class": renaming("price", "cost"),
    "every class and id": restyled,
    "a tag": lambda html: re.sub('<span class="isbn">(.*?)</span>', r'<code class="isbn">\1</code>', html),
    "a wrapper is added": lambda html: re.sub("(<ul.*</ul>)", r'<div class="list">\1</div>', html, flags=re.S),
    "each record is wrapped": lambda html: re.sub(
        '(<li class="book">)(.*?)</li>', r"\1<div>\2</div></li>", html, flags=re.S
    ),
    "a wrapper is dropped": lambda html: html.replace('<div id="content">', "").replace("</div><footer", "<footer"),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_is_undone_on_a_page_with_other_content(change):
    page = listing(range(20, 28))
    assert markup(names_back([listing(range(6)), listing(range(6, 12))], change(page))) == markup(parse(page))


def table(numbers, columns):
    head = "".join(f"<th>{name.title()}</th>" for name in columns)
    rows = "".join("<tr>" + "".join(f"<td>{BOOKS[n][name]}</td>" for name in columns) + "</tr>" for n in numbers)
    return framed(f"<table><tr>{head}</tr>{rows}</table>")


def test_columns_go_back_to_their_old_order_and_a_new_one_goes_last():
    root = names_back(
        [table(range(5), ["title", "author", "price"])], table([7, 8], ["isbn", "price", "title", "author"])
    )
    assert markup(root) == markup(parse(table([7, 8], ["title", "author", "price", "isbn"])))


def cards(numbers, template):
    return framed("".join(template.format(n=n, stars=("One", "Two", "Three")[n % 3], **BOOKS[n]) for n in numbers))


def test_a_renamed_attribute_gets_its_old_name_too():
    card = '<div class="card"><h2>{title}</h2><img src="/covers/{n}.jpg"></div>'
    root = names_back([cards(range(5), card)], cards([7, 8], card.replace("src", "data-src")))
    assert root.xpath("//img/@src") == ["/covers/7.jpg", "/covers/8.jpg"]


def test_a_class_that_is_a_records_own_value_is_not_put_back():
    card = '<div class="card"><h2 class="name">{title}</h2><p class="rating {stars}"></p></div>'
    new = cards([7, 8, 9], card.replace("rating {stars}", "score of-{n}"))
    assert names_back([cards(range(9), card)], new).xpath("//div/p/@class") == ["rating"] * 3


def test_a_page_is_written_as_it_parses():
    html = "<!DOCTYPE html><p title='a \"b\" &amp;lt;'>1 &lt; 2<br><!-- c -->"
    html += "<a href='/é ü?a&amp;b'>x</a><script>a<b&&c</script>"
    written = to_html(parse(html), html)
    assert markup(parse(written)) == markup(parse(html))
    assert written.startswith("<!DOCTYPE html>")
    assert "href='/é ü?a&amp;b'" in written
