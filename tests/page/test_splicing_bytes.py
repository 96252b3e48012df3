"""An edited text becomes bytes in the page's own encoding, and what was not edited keeps the bytes that it had."""

import codecs
import json

import pytest
from w3lib.encoding import html_to_unicode

from scrapy_selfheal.page.limits import CannotSplice
from scrapy_selfheal.page.splicing.body import spliced_body


def edited(body, encoding, new, is_markup=True):
    """The body with `new` in the place of the word 'cost'."""
    text = html_to_unicode(f"charset={encoding}", body)[1]
    return spliced_body(body, encoding, text.replace("cost", new), is_markup)


@pytest.mark.parametrize(
    ("encoding", "body"),
    [
        ("utf-8", b"<p>caf\xe9 cost \xef\xbf\xbd cr\xe8me \xe2\x82"),
        ("utf-8", codecs.BOM_UTF8 + b"<p>cost \xc3\xa9"),
        ("cp1252", codecs.BOM_UTF8 + b"<p>cost \xc3\xa9"),
        ("cp1252", b"<p>\x81 cost \x9d\x80"),
        ("cp932", b"<p>\x87\x90 cost \x81\xe0 \x95\x5c"),
        ("big5hkscs", b"<p>\xa2\xcc cost \xa4\x51 \x88\x62"),
        ("iso2022_jp", "<p>値段 cost 円".encode("iso2022_jp")),
    ],
)
def test_other_bytes_stay(encoding, body):
    assert edited(body, encoding, "price") == body.replace(b"cost", b"price")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_keeps_its_mark_and_half_a_pair(encoding):
    page = "\ufeff<p>\ud83d {} 😀"
    body, expected = (page.format(word).encode(encoding, "surrogatepass") for word in ("cost", "€"))
    assert edited(body, encoding, "€") == expected


def test_a_character_that_the_encoding_lacks_is_escaped_as_its_place_asks():
    body = b"<p title='cost'>cost \xe9</p><script>a = 'cost'</script><script type=application/ld+json>\"cost\"</script>"
    assert edited(body, "cp1252", "é₹😀") == (
        b"<p title='\xe9&#8377;&#128512;'>\xe9&#8377;&#128512; \xe9</p><script>a = '\xe9\\u20b9\\ud83d\\ude00'</script>"
        b'<script type=application/ld+json>"\xe9\\u20b9\\ud83d\\ude00"</script>'
    )


@pytest.mark.parametrize("body", [b"<p><!--cost-->", b"<style>cost</style>", b"<script type=text/html>cost</script>"])
def test_where_it_has_no_escape_the_edit_is_refused(body):
    with pytest.raises(CannotSplice, match="encoding lacks"):
        edited(body, "cp1252", "₹")


def test_an_edit_that_would_complete_a_stray_byte_is_refused():
    with pytest.raises(CannotSplice, match="read as other characters"):
        spliced_body(b"<p>\x95 a", "cp932", "<p>\ufffda", is_markup=True)


@pytest.mark.parametrize("name", ["Café Ávila", "plain"])
@pytest.mark.parametrize("key", ["price", "₹"])
def test_json_that_declares_another_encoding_stays_utf_8(name, key):
    body = json.dumps({"name": name, "cost": 1}, ensure_ascii=False).encode()
    spliced = edited(body, "cp1252", key, is_markup=False)
    assert json.loads(spliced) == {"name": name, key: 1}
    assert spliced.startswith(body[: body.index(b"cost")])


def test_an_edit_that_would_leave_such_json_no_utf_8_is_refused():
    with pytest.raises(CannotSplice, match="not valid in both"):
        edited('{"name": "Café", "cost": 1}'.encode(), "cp1252", "größe", is_markup=False)


def test_json_in_a_legacy_encoding_stays_in_it():
    assert edited(b'{"caf\xe9": "cost"}', "cp1252", "é₹", is_markup=False) == b'{"caf\xe9": "\xe9\\u20b9"}'
