import pytest

from scrapy_selfheal.values.addresses import has_known_shape, shape_of, with_shapes

NUMBERED = [f"/orders/{n}" for n in (7, 81, 902, 15, 33)]
TITLED = [f"/books/{title}.html" for title in ("red-fox", "blue-hour", "a-long-way", "salt", "the-mill")]
TWO_ACTIONS = [f"/orders/{n}/{action}" for n in range(4) for action in ("view", "invoice")]
CATEGORIES = [f"/{name}/{n}" for n, name in enumerate(("poetry", "drama", "travel", "cookery", "maps"))]
CASES = [
    (NUMBERED, "/orders/4", True),
    (NUMBERED, "/orders/AB3", True),
    (NUMBERED, "/orders/4/", True),
    (NUMBERED, "/orders/cancel", False),
    (NUMBERED, "/orders/cancel4", False),
    (NUMBERED, "/orders/4/cancel", False),
    (NUMBERED, "/orders/4?cancel", False),
    (NUMBERED, "/returns/4", False),
    (NUMBERED, "//other.test/orders/4", False),
    (TITLED, "/books/something-new_2.html", True),
    (TITLED, "/books/something-new.pdf", False),
    (TITLED[:2], "/books/salt.html", True),
    (TWO_ACTIONS, "/orders/9/invoice", True),
    (TWO_ACTIONS, "/orders/9/cancel", False),
    (CATEGORIES, "/history/12", True),
    (["/list?p=2"], "/list?p=3", True),
    (["/list?p=2"], "/list?o=2", False),
    (["/list?p=2"], "/list?p=2&o=1", False),
    ([f"/do?id={n}&action=view" for n in range(5)], "/do?action=view&id=9", True),
    ([f"/do?id={n}&action=view" for n in range(5)], "/do?id=9&action=delete", False),
]


def absolute(link):
    return f"https:{link}" if link.startswith("//") else f"https://shop.test{link}"


@pytest.mark.parametrize(("old", "new", "fits"), CASES, ids=[new for _, new, _ in CASES])
def test_an_address_keeps_the_constant_parts_of_the_old_ones(old, new, fits):
    shapes = with_shapes([], [shape_of(absolute(link), absolute("/")) for link in old])
    assert has_known_shape(absolute(new), absolute("/"), shapes) is fits
