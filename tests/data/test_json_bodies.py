"""What is taken for JSON, and where its documents stand."""

import json

import pytest

from scrapy_selfheal.data.bodies import documents_in, is_json
from scrapy_selfheal.data.documents import abridged

RECORD = {"name": "Oar <b>new</b>", "price": 39.7}
WRAPPERS = [
    "%s",
    "\ufeff%s\r\n",
    "show(%s)",
    "(%s);",
    "jQuery35107_1712345678901(%s);",
    "shop.callbacks._0 ( %s ) ;\n",
    'window.callbacks["a-1"](%s)',
    "/**/ typeof show === 'function' && show(%s);",
    "window.show && window.show(%s)",
    "if (typeof show == 'function') { show(%s); }",
    "try{show(%s)}catch(e){}",
    "// An answer\nshow(200, 'ok', %s, true);",
    ")]}'\n%s",
    ")]}',\r\n%s",
    "while(1);%s",
    "for (;;); %s",
    "{}&&%s",
    "while(1);show(%s)",
    "var stock = %s; draw('<p>');",
    "%s\n<!-- cached -->",
]


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_wrapped_json_is_found(wrapper):
    text = wrapper % json.dumps(RECORD)
    assert is_json(text)
    assert [document.value for document in documents_in(text)] == [RECORD]


@pytest.mark.parametrize(
    "lines",
    ["%s\n%s\n%s\n", "\r\n%s\r\n\r\n%s\r\n %s", '%s\n{"cut\n# note\n%s\n%s\n{"name": "<b>Oa', "f(%s);\nf(%s);f(%s)"],
)
def test_each_line_is_a_document(lines):
    text = lines % ((json.dumps(RECORD),) * 3)
    assert is_json(text)
    assert [document.value for document in documents_in(text)] == [RECORD] * 3


@pytest.mark.parametrize("text", ["null", "show(null);", '"ok"', "[]", "{name: 'Oar', tag: '<b>'}"])
def test_unusual_json_is_no_markup(text):
    assert is_json(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "<p>[1]</p>",
        "[]<!DOCTYPE html><p>Oar",
        '{"debug": true}\n<html><body><h1>Oar</h1></body></html>\n{"ms": 3}',
        "[1] <p>Oar</p> [2]",
        "[1] See below",
        "[Closed for the summer]",
        '["Oars", <a href="/2">next</a>]',
        "{{ header_of_the_page }}<h1>Oar</h1>",
        "Array([0] => Oar)<h1>Oar</h1>",
        'name,data\nOar,{"price": 3}',
    ],
)
def test_other_texts_are_no_json(text):
    assert not is_json(text)
    assert not documents_in(text)


def test_many_lines_are_stored_abridged():
    line = json.dumps(RECORD) + "\r\n"
    assert abridged(line * 20_000) == line * 300
