"""Old paths are spliced into the text of JSON and of JavaScript literals, and all else stays as it is written."""

import json
import re
import subprocess
import sys
from random import Random

import chompjs
import pytest

from scrapy_selfheal.data.documents import PageData
from scrapy_selfheal.data.model import Source, Style
from scrapy_selfheal.page.limits import CannotSplice
from scrapy_selfheal.page.tree import parse
from tests.data.restored import BODY, restored
from tests.sites.literals import Pairs, Raw, Writer

VARIABLE, PARSED = Source("`x`", before="var x = "), Source("`x`", before="var x = JSON.parse(", is_quoted=True)
SCRIPT, ATTRIBUTE = Source("script#s", {"id": "s", "type": "application/json"}), Source("@data-p", attribute="data-p")


def page(script, attributes=""):
    return f"<html><body><script{attributes}>{script}</script></body></html>"


def scripts(result):
    return [script.text for script in parse(result.html).iter("script")]


def within(quote, **escapes):
    """What writes a text as a string for JSON.parse."""
    table = {"\\": "\\\\", "\n": "\\n", "\t": "\\t", quote: "\\" + quote, '"': escapes.get("quote_mark", '\\"')}
    return lambda text: text.translate(str.maketrans(table))


def in_attribute(text):
    return text.replace("&", "&amp;").replace('"', "&quot;").replace("\n", "&#10;").replace("\t", "&#9;")


# By name: the source; the text around a literal; how the literal is escaped there; whether it has to be JSON.
HOLDERS = {
    "response": (BODY, "\n%s\r\n", str, True),
    "JSONP": (BODY, "/**/ show(%s);", str, True),
    "guarded": (BODY, ")]}',\n%s", str, True),
    "script": (SCRIPT, page(" %s ", ' id="s" type="application/json"'), str, True),
    "attribute": (ATTRIBUTE, '<html><body><div data-p="%s"></div></body></html>', in_attribute, True),
    "JavaScript": (VARIABLE, page("var w = {k: 'é'}; var x = %s; go(x)"), str, False),
    "JSON.parse": (PARSED, page('var x = JSON.parse("%s");'), within('"'), True),
    "JSON.parse, single quotes": (PARSED, page("var x = JSON.parse('%s');"), within("'", quote_mark='"'), True),
    "JSON.parse, hex escapes": (PARSED, page("var x = JSON.parse('%s');"), within("'", quote_mark="\\x22"), True),
}


def holder_of(text, source):
    """The document of a source, on a page or in a response."""
    [document] = (PageData.of_page(parse(text)) if source.name else PageData.of_body(text)).documents(source.name)
    return document


def exactly(literal, is_json):
    """Its value, with each number as its text."""
    numbers = dict.fromkeys(["parse_float", "parse_int"], str.lower)  # chompjs gives 1e3 for 1E3
    numbers["parse_constant"] = str
    if is_json:
        return json.loads(literal, **numbers)
    # chompjs takes a comment for a part of the code before it, and `true` for code where a letter follows its comma.
    literal = re.sub(r"(true|null),", r"\1, ", literal.replace(" /* end */", ""))
    return chompjs.parse_js_object(literal, loader_kwargs=numbers)


def only_adds(old, new):
    rest = iter(new)
    return all(character in rest for character in old)


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("has_moved", [False, True], ids=["a key renamed", "the list moved too"])
def test_random_documents_gain_the_old_paths_and_keep_all_their_text(holder, has_moved):
    source, around, escaped, is_json = HOLDERS[holder]
    for seed in range(150):
        rng = Random(seed)
        writer = Writer(rng, is_json)
        values = [writer.text(writer.anything()) for _ in range(rng.randint(1, 3))]
        records = [Pairs([*writer.pairs(rng.randrange(3)), ("now", Raw(value)), *writer.pairs(1)]) for value in values]
        members = writer.text(Pairs([("kept", "it's"), *writer.pairs(2), ("rows", records), *writer.pairs(1)]))
        literal = "{" + members[1:].lstrip()
        text, key = around % escaped(literal), "books" if has_moved else "rows"
        moved = {"books.[]": "rows.[]"} if has_moved else {}

        result = restored(text, {f"{key}.[].was": "rows.[].now"}, moved, source)

        old, new = holder_of(text, source), holder_of(result.html, source)
        assert only_adds(old.text, new.text), seed
        assert (new.text[: new.start], new.text[new.end :]) == (old.text[: old.start], old.text[old.end :]), seed
        before = exactly(literal, is_json)
        wanted = before | {key: [record | {"was": record["now"]} for record in before["rows"]]}
        assert exactly(new.literal, is_json) == wanted, seed
        for value in values:  # each is copied letter for letter
            assert new.text.count(value if holder == "attribute" else escaped(value)) >= 2 + has_moved, seed


@pytest.mark.parametrize("was_json", [True, False])
@pytest.mark.parametrize("source", [SCRIPT, VARIABLE, PARSED], ids=lambda source: source.before or "script")
def test_random_values_keep_their_meaning_and_digits_in_another_script(source, was_json):
    for seed in range(100):
        writer = Writer(Random(seed), is_json=True)
        value = writer.anything(3)
        writer = Writer(Random(seed), was_json)
        literal = "{" + writer.text(Pairs([("padding", "x" * 9), ("now", value)]))[1:].lstrip()
        style = Style(False, "", "'") if source is VARIABLE else Style(outer_quote="'")
        old = Source(source.name, source.attributes, "", source.before, source.is_quoted, style=style)

        result = restored(page(f"var other = {literal}"), {"was": "now", "same": "padding"}, {"": ""}, old, "`other`")

        assert scripts(result)[0] == f"var other = {literal}"
        found = exactly(holder_of(result.html, old).literal, style.is_json)
        assert found["was"] == exactly(literal, was_json)["now"], seed


@pytest.mark.parametrize(
    ("literal", "wanted"),
    [
        ('{"id":1,"now":39.70}', '{"id":1,"now":39.70,"was":39.70}'),
        ('{"now": "a\\u00e9\\/", "id": 1}', '{"now": "a\\u00e9\\/", "id": 1, "was": "a\\u00e9\\/"}'),
        ('{\n\t"now" : 1e+3\n}', '{\n\t"now" : 1e+3,\n\t"was" : 1e+3\n}'),
        ('{"now": 1, "now": 2}', '{"now": 1, "now": 2, "was": 2}'),
        ('{"now": NaN, "note": "a\nb"}', '{"now": NaN, "note": "a\nb", "was": NaN}'),
        ("{name: 'a', now: undefined, /* } */}", "{name: 'a', now: undefined, was: undefined, /* } */}"),
        ("{'é': 'x', 'now': 'it\\'s' // so\n}", "{'é': 'x', 'now': 'it\\'s', 'was': 'it\\'s' // so\n}"),
        ("{go:function(){return 1},now:!0}", "{go:function(){return 1},now:!0,was:!0}"),
        ("{now:1,in_stock:true}", "{now:1,in_stock:true, was:1}"),
    ],
)
def test_a_key_is_added_in_the_style_of_its_neighbours(literal, wanted):
    assert scripts(restored(page(f"var x = {literal};"), {"was": "now"}, source=VARIABLE)) == [f"var x = {wanted};"]


def test_a_response_keeps_its_line_ends():
    assert restored('{\r\n  "now": 1\r\n}', {"was": "now"}).html == '{\r\n  "now": 1,\r\n  "was": 1\r\n}'


def test_new_objects_follow_the_style_too():
    result = restored(page("var x = {by: 'Ann', 'n-1': 2};"), {"a.b": "by", "a.c-d": "n-1"}, source=VARIABLE)
    assert scripts(result) == ["var x = {by: 'Ann', 'n-1': 2, a: {b: 'Ann', 'c-d': 2}};"]


def test_an_old_shape_is_added_behind_the_new_one():
    result = restored('{"books": {"7": {"n": 1.50}}, "z": 0}', {"books.[].n": "books.*.n"}, {"books.[]": "books.*"})
    assert result.html == '{"books": {"7": {"n": 1.50}}, "z": 0, "books": [{"n": 1.50}]}'


def test_a_list_is_taken_out_of_its_envelope_with_its_own_text():
    result = restored('show({"rows": [{ "n":1.50 }]});', {"[].n": "rows.[].n"}, {"[]": "rows.[]"})
    assert result.html == 'show([{ "n":1.50 }]);'


def test_a_literal_that_becomes_json_loses_only_its_code():
    literal = "{now: {a: 'say \"it\\'s\"', b: undefined, c: !0, d: .5, go: function() {}, e: '<\\/script>'}}"
    result = restored(page(f"var other = {literal}"), {"was": "now"}, {"": ""}, SCRIPT, "`other`")
    assert scripts(result)[1] == '{"was":{"a":"say \\"it\'s\\"","b":null,"c":true,"d":0.5,"e":"<\\/script>"}}'


def test_a_text_from_an_attribute_does_not_end_its_new_script():
    html = """<html><body><p data-p='{"now": "&lt;/script>&lt;!--&#x263a;"}'></p></body></html>"""
    result = restored(html, {"was": "now"}, {"": ""}, SCRIPT, "@data-p")
    assert scripts(result) == ['{"was":"\\u003c/script>\\u003c!--\\u263a"}']


def test_what_is_no_javascript_is_not_spliced():
    with pytest.raises(CannotSplice, match="not valid JavaScript"):
        restored(page("var x = {now: two words, b: 1};"), {"was": "now"}, source=VARIABLE)


@pytest.mark.parametrize(
    ("literal", "old", "new", "patterns", "wanted"),
    [
        ("{now: 5, sku: 'k'}", "was", "now", [r"sku: '(\w+)'\}"], "{now: 5, was: 5, sku: 'k'}"),
        ("{id: 1, now: 5, z: 2}", "was", "now", [r"id: \d, was: (\d)"], "{id: 1, was: 5, now: 5, z: 2}"),
        ("{by: 'A', name: 'B'}", "a.name", "by", ["name: '(.*?)'"], "{by: 'A', name: 'B', a: {name: 'A'}}"),
        ("{a: {now: 5}, z: 10}", "a.was", "a.now", [r"a: (\{.*?\})"], "{a: {now: 5, was: 5}, z: 10}"),
        ("{now: 5, sku: 'k'}", "was", "now", [r"(\d+)", "(.*)", "at: ("], "{now: 5, sku: 'k', was: 5}"),
    ],
    ids=["still at the end", "after its neighbour", "behind its namesake", "within what is cut out", "other patterns"],
)
def test_a_key_is_added_where_the_spiders_patterns_work(literal, old, new, patterns, wanted):
    result = restored(page(f"var x = {literal};"), {old: new}, source=VARIABLE, names=["re_first", *patterns])
    assert scripts(result) == [f"var x = {wanted};"]


@pytest.mark.parametrize(
    ("literal", "old", "new", "names"),
    [
        ("{a: {by: 'A'}, name: 'B'}", "a.name", "a.by", ["re_first", "name: '(.*?)'"]),
        ("{a: {by: 'A'}, name: 'B'}", "a.name", "a.by", ["partition", "name: '"]),
        ("{name: 'B', by: 'Ann'}", "a.name", "by", ["re", "findall", "name: '(.*?)'"]),
        ("{a: {now: 5}, z: 10}", "a.b.was", "a.now", ["re_first", r"a: (\{.*?\})"]),
    ],
    ids=["first match", "cut", "all matches", "no longer whole"],
)
def test_nothing_is_added_that_would_mislead_a_pattern(literal, old, new, names):
    with pytest.raises(CannotSplice, match="would then give something else"):
        restored(page(f"var x = {literal};"), {old: new}, source=VARIABLE, names=names)


def test_json_is_restored_without_tree_sitters_grammar_for_javascript():
    code = (
        "import sys; from tests.data.restored import restored; "
        """assert restored('{"a": 1}', {"b": "a"}).html == '{"a": 1, "b": 1}'; """
        "assert 'tree_sitter_javascript' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
