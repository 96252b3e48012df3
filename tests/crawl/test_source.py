import sys

import pytest

from scrapy_selfheal.crawl.source import SpiderSource

SPIDER = """
from scrapy import Spider

CUT = slice(8, 9)

class Shop(Spider):
    name = "shop"

    def parse(self, response):
        cells = response.css("td::text").getall()
        yield {{"value": {}}}
"""


def code_with(expression):
    namespace = {"__name__": "shop"}
    exec(SPIDER.format(expression), namespace)
    return SpiderSource(namespace["Shop"]()).code


@pytest.mark.parametrize(
    ("before", "after", "literal"),
    [
        ("cells[1]", "cells[2]", "int:2"),
        ("cells[1]", "cells[-1]", "int:-1"),
        ("cells[1:3]", "cells[1:4]", "int:4"),
        ("cells[:300]", "cells[:400]", "int:400"),
        ("cells[::2]", "cells[::3]", "int:3"),
        ("cells[1:3, 0]", "cells[1:4, 0]", "int:4"),
        ("[cell * 10 for cell in cells]", "[cell * 100 for cell in cells]", "int:100"),
        ("lambda: cells[1]", "lambda: cells[2]", "int:2"),
        ("cells or True", "cells or False", "bool:False"),
        ("cells or None", "cells or ''", "str:"),
    ],
)
def test_an_edited_literal_changes_the_fingerprint(before, after, literal):
    old, new = code_with(before), code_with(after)
    assert old.fingerprint != new.fingerprint
    assert new.literals - old.literals == {literal}


ADDS_LITERALS = pytest.mark.xfail(
    sys.version_info >= (3, 14), reason="the compiler inlines all(), with a False of its own", strict=True
)


@pytest.mark.parametrize(
    ("expression", "fingerprint"),
    [
        ("(cells[2], cells[-1], cells[3:5], cells[CUT], cells or '', cells or True)", "331d6f52afba"),
        pytest.param("all(c for c in cells) or True", "ed1a539197ff", marks=ADDS_LITERALS),
    ],
)
def test_a_fingerprint_is_the_one_that_stores_hold(expression, fingerprint):
    """Taken on Python 3.11. Another value makes a stored spider look edited."""
    assert code_with(expression).fingerprint == fingerprint
