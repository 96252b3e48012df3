import sys
from itertools import count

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


@pytest.fixture(params=["with source", "without source"])
def source_of(request, tmp_path):
    numbers = count()

    def load(text):
        path, namespace = tmp_path / f"shop{next(numbers)}.py", {"__name__": "shop"}
        if request.param == "with source":
            path.write_text(text)
        exec(compile(text, path, "exec"), namespace)
        return SpiderSource(namespace["Shop"]())

    return load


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
        ("cells.xpath('//td')", "cells.xpath('//th')", "str://th"),
    ],
)
def test_an_edited_literal_changes_the_fingerprint(source_of, before, after, literal):
    old, new = (source_of(SPIDER.format(expression)).code for expression in (before, after))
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
def test_the_former_fingerprint_is_the_one_that_stores_of_format_1_hold(source_of, expression, fingerprint):
    """Taken on Python 3.11. Another value makes a stored spider look edited."""
    assert source_of(SPIDER.format(expression)).former_fingerprint == fingerprint


FIRST_LINE = '        cells = response.css("td::text").getall()\n'
IDLE_LINES = [
    '"""Splits the text of the body into cells."""',
    'self.logger.debug("parsing %s", response.url.split("/"))',
    'print(f"at {response.url}")',
    'self.crawler.stats.inc_value("shop/pages")',
    'if not response.text: self.logger.warning("empty")',
    "# a comment",
]


@pytest.mark.parametrize("source_of", ["with source"], indirect=True)
@pytest.mark.parametrize("line", IDLE_LINES)
def test_what_only_tells_a_person_something_changes_nothing(source_of, line):
    text = SPIDER.format("cells[1]")
    old, new = source_of(text).code, source_of(text.replace(FIRST_LINE, f"        {line}\n{FIRST_LINE}")).code
    assert (new.fingerprint, new.names, new.literals) == (old.fingerprint, old.names, old.literals)


@pytest.mark.parametrize("source_of", ["with source"], indirect=True)
def test_the_name_of_a_variable_is_no_edit_but_its_use_is(source_of):
    texts = [SPIDER.format("cells"), SPIDER.format("cells").replace("cells", "texts"), SPIDER.format("response")]
    old, renamed, edited = (source_of(text).code.fingerprint for text in texts)
    assert old == renamed != edited
