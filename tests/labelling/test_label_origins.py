"""Fields that do not come from the page, and the shape of the item that is made from a row."""

import pytest

from scrapy_selfheal.labelling.label import Example, label
from scrapy_selfheal.labelling.needed import needed_code, needed_context
from scrapy_selfheal.page.tree import PageTree, parse
from scrapy_selfheal.wrapper.extract import extract
from scrapy_selfheal.wrapper.induce import induce
from scrapy_selfheal.wrapper.items import convert_rows, make_items


def origin_of(cases, stated=()):
    """Each case is a context and a value, for a page that does not show the value."""
    examples = [
        Example(PageTree(parse(f"<h1>PageTree {'ABC'[n]}</h1>"), "http://shop.test/"), [{"it": value}], context, stated)
        for n, (context, value) in enumerate(cases)
    ]
    return label(examples).fields[0]


@pytest.mark.parametrize(
    ("pattern", "values"),
    [
        ("http://shop.test/p/{}", ("red-mug", "pan", "tea-pot")),
        ("http://shop.test/p/{}.html?from=/home", ("red-mug", "pan", "tea-pot")),
        ("http://shop.test/dp/{}/ref/7/x", ("B07Q", "A1", "C22Z")),
        ("http://shop.test/mug_{}/index.html", (981, 17, 4)),
        ("http://shop.test/v2/item-{}/reviews/3", (981, 17, 4)),
        ("http://shop.test/find?sort=2&q={}&page=1", ("mug", "pan", "pot")),
        ("http://{}/p/1", ("a.test", "b.test", "www.c.test")),
    ],
)
def test_a_part_of_the_url(pattern, values):
    *seen, new = [({"url": pattern.format(value)}, value) for value in values]
    assert origin_of(seen).from_context(new[0]) == [new[1]]


def test_a_query_parameter_is_unquoted_if_the_spider_does_so():
    field = origin_of(
        [({"url": "http://shop.test/?q=red+mug"}, "red mug"), ({"url": "http://shop.test/?q=pan"}, "pan")]
    )
    assert field.from_context({"url": "http://shop.test/?q=caf%C3%A9"}) == ["café"]


@pytest.mark.parametrize("step", [0, 1])
def test_a_counter_has_a_default_where_the_first_request_lacks_it(step):
    field = origin_of([({}, 1 + step), ({"meta.it": 2}, 2 + step), ({"meta.it": 3}, 3 + step)])
    assert [field.from_context(context) for context in ({}, {"meta.it": 8})] == [[1 + step], [8 + step]]


def test_one_number_that_equals_an_argument_of_another_name_is_chance():
    assert origin_of([({"cb_kwargs.depth": 1}, 1)] * 2).source == "unknown"
    assert origin_of([({"cb_kwargs.it": 1}, 1)] * 2).source == "context"
    assert origin_of([({"cb_kwargs.depth": 1}, 1), ({"cb_kwargs.depth": 4}, 4)]).source == "context"


@pytest.mark.parametrize(
    ("stated", "origin"),
    [
        (["str:new"], "constant"),
        ([], "unknown"),
        (["str:new", 'hint:{"key":"it","uses":["computed"]}'], "constant"),
    ],
    ids=["spelt out", "only steady", "a hint of the first release is ignored"],
)
def test_a_steady_value_is_a_constant_only_if_the_code_says_so(stated, origin):
    assert origin_of([({}, "new")] * 3, stated).source == origin


def test_a_sample_keeps_only_what_its_items_show_of_the_request_and_the_code():
    items = [{"shelf": "fiction", "source": "shop"}]
    context = {"url": "http://shop.test/", "cb_kwargs.shelf": "Fiction", "meta.account": "ada"}
    assert list(needed_context(items, context)) == ["url", "cb_kwargs.shelf"]
    assert needed_code(items, "<p>", ["str:shop", "str:hunter2"]) == ["str:shop"]


def remade(pages, html):
    """The item that a wrapper learned from some pages makes of another."""
    examples = [Example(PageTree(parse(body), "http://shop.test/"), [item]) for body, item in pages]
    wrapper = induce(label(examples))
    (values,) = convert_rows(wrapper, extract(wrapper, parse(html)).rows, "")
    return next(make_items(wrapper, [values], {}, {}))


FULL = (
    '<h1>Mug</h1><p class="note">Chipped</p><i>red</i><i>tall</i>',
    {"name": "Mug", "note": "Chipped", "tags": ["red", "tall"]},
)


@pytest.mark.parametrize(
    "blanks", [{"note": None, "tags": []}, {"note": "", "tags": None}, {}, {"note": "-", "tags": []}], ids=str
)
def test_absence_takes_the_spiders_form(blanks):
    bare = [(f"<h1>{name}</h1>", {"name": name, **blanks}) for name in ("Jug", "Pot")]
    assert remade([FULL, *bare], "<h1>Pan</h1>") == {"name": "Pan", **blanks}


def test_keys_keep_their_order_though_the_first_item_lacks_one():
    assert list(remade([("<h1>Jug</h1><i>blue</i>", {"name": "Jug", "tags": ["blue"]}), FULL], FULL[0])) == list(
        FULL[1]
    )


def offers(name, *members):
    terms = "".join(f"<dt>{shop}</dt>" + (f"<dd>{price} p</dd>" if price else "") for shop, price in members)
    listed = [{"shop": shop} | ({"price": price} if price else {}) for shop, price in members]
    return f"<h1>{name}</h1><dl>{terms}</dl>", {"name": name, "offers": listed}


@pytest.mark.parametrize(
    "members", [[("Dee", None), ("Eve", 5), ("Fay", None), ("Gus", 5)], [("Dee", None), ("Eve", None)], []], ids=len
)
def test_a_member_of_a_list_never_takes_its_neighbours_value(members):
    pages = [offers("Mug", ("Ann", 30), ("Bob", None), ("Cy", 45)), offers("Jug", ("Bob", 12), ("Cy", 14))]
    html, item = offers("Pan", *members)
    assert remade(pages, html) == item
