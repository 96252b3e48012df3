"""What is masked, what stays, and that a text keeps its structure."""

import json
from html import escape, unescape
from urllib.parse import quote, unquote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scrapy_selfheal.privacy import is_masked, masked, masked_data, masked_under, secrets_in
from scrapy_selfheal.store.state import FieldReport

SECRET, MASK = "c9F8e7d6c5b4a3921Zk", "x0X0x0x0x0x0x0000Xx"

PLACES = [
    "https://shop.test/p?key=§",
    "https://shop.test/p?a=1&api_key=§&b=2",
    "https://shop.test/p?a=1&amp;X-Amz-Signature=§&amp;b=2",
    "https://shop.test/p?user[password]=§",
    "https://shop.test/back?code=§&lang=en",
    "https://shop.test/p#access_token=§&expires_in=3600",
    "https://shop.test/p#/start?token=§",
    "https://shop.test/p;jsessionid=§?a=1",
    "https://:§@shop.test/p",
    "redis://localhost/0?password=§",
    '<input type="hidden" name="csrf_token" value="§">',
    "<input value='§' name='authenticity_token' type='hidden'/>",
    "<INPUT TYPE=HIDDEN VALUE=§ NAME=_token>",
    '<input\n  value = "§"\n  title="a > b"\n  type = "hidden"\n  name = "h">',
    '<input type="hidden" name="__VIEWSTATE" value="§">',
    '<input value="§" type="password">',
    '<input name="pwd" value="§">',
    '<meta name="csrf-token" content="§">',
    '<meta content="§" property="api:key">',
    '<textarea name="secret">§</textarea>',
    '<code id="api-key"> § </code>',
    "<login><accessToken>§</accessToken></login>",
    '<div data-api-key="§" class="map">',
    "<div data-key='§'>",
    "<div data-token=§>",
    '<script nonce="§">',
    'window.apiKey = "§";',
    "var CSRF_TOKEN='§',next=2",
    'window["authToken"] = `§`',
    "init({clientSecret:'§',debug:true})",
    'xhr.setRequestHeader("X-CSRF-Token", "§")',
    'document.cookie = "§"',
    'API_KEY = window.KEY || "§";',
    '{"session": {"id": "§"}}',
    '{"access_token": "§", "expires": 3600}',
    '{"api_keys": ["§"], "title": "A"}',
    '{"auth": {"user": {"hash": "§"}}, "title": "A"}',
    '[{"name": "csrf", "value": "§"}]',
    '[{"value": "§", "name": "csrf"}]',
    "KeyError: {b'X-Api-Key': [b'§']}",
    "refused, with token=§ sent",
    "refused with Bearer §",
    "X-Auth-Token: §",
    '{"cut short": 1, "token": "§',
]
ESCAPES = {
    "plain": str,
    "JSON": json.dumps,
    "JSON for a script": lambda text: json.dumps(text).translate({ord(c): f"\\u{ord(c):04x}" for c in "<>&='"}),
    "JSON with slashes": lambda text: json.dumps(text).replace("/", "\\/"),
    "JavaScript": lambda text: "".join(c if c.isalnum() or c == "\n" else f"\\x{ord(c):02x}" for c in text),
    "HTML": escape,
    "address": lambda text: quote(text.replace("\n", " "), safe=""),
    "JSON in JSON": lambda text: json.dumps(json.dumps(text)),
    "JSON in an attribute": lambda text: f'<div data-props="{escape(json.dumps({"html": text}))}">',
}


@pytest.mark.parametrize("form", ESCAPES)
def test_a_secret_is_masked_in_every_place_and_form(form):
    write = ESCAPES[form]
    found = [masked(write(place.replace("§", SECRET))) for place in PLACES]
    assert found == [write(place.replace("§", MASK)) for place in PLACES]


ORDINARY = [
    "/books?key=price&sort_key=publicationDateDescending&author=Le+Guin&keyword=token&page=2",
    "/bills?session=2023-2024&sid=123456&state=California&code=B07XJ8C8F5&token=BTC",
    f"/videos?pageToken={SECRET}&id={SECRET}",
    "https://shop.test/@anna and anna@shop.test",
    '["http://shop.test","anna@shop.test"]',
    '<input type="hidden" name="product_id" value="550e8400-e29b-41d4-a716-446655440000">',
    '<input type="hidden" name="qty" value="12"><input type="hidden" name="next" value="/cart">',
    '<input type="submit" name="reset_password" value="Reset"><input name="q" accesskey="s" value="lamp">',
    '<input type="password" placeholder="Password:" class="wide">',
    '<li data-key="3" class="token keyword" data-author="Anna1234567890123">Key: price</li>',
    '<meta name="keywords" content="token, password"><meta name="author" content="Anna Adler">',
    '<meta name="csrf-param" content="authenticity_token">',
    '<h2 id="password">Password</h2><p>Password: forgotten? The bearer of this token</p>',
    '<script id="auth_settings">{"enabled":true,"client":"gNSSbUMd1234567"}</script>',
    '{"signature": "parse(response, page=1)", "token": "ETH", "max_tokens": 100, "cookie": "chocolate"}',
    '{"key": "PROJ-1234", "secret": false, "password": null, "secretary": "Anna", "passenger": "A12345678"}',
    '{"session": {"starts": "2024-01-01T10:00:00Z", "room": "B12"}, "label": "Password:", "n": 1}',
    "config.token=state.token,data={a:1};token=read(),b=2",
    '//th[text()="Password:"]/following-sibling::td[@class="value"]',
    '//a[contains(@href, "?token=")]/b[@class="name"]',
    'input[name="password"]::attr(value), .token:nth-child(2)',
    r"[?&]token=([^&#]*)",
]


@pytest.mark.parametrize("form", ESCAPES)
def test_ordinary_values_stay(form):
    texts = list(map(ESCAPES[form], ORDINARY))
    assert list(map(masked, texts)) == texts


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("https://me:p@ss@host/a me@host", "https://xx:x@xx@host/a me@host"),
        ("/a?X-Amz-Signature=aB3%2F&size=9", "/a?X-Amz-Signature=xX0%2F&size=9"),
        ("/a?password=%C3%A9t%41", "/a?password=%58%78x%58"),
        ('{"password": "Пар \\"1\\" \\u043f", "a": "b"}', '{"password": "Xxx \\"0\\" \\u0078", "a": "b"}'),
        ('{"passcode": 482913, "year": 2024}', '{"passcode": 100000, "year": 2024}'),
        ("Authorization: Basic dXNlcjpw", "Authorization: Xxxxx xXXxxxxx"),
        ("Cookie: a=b1; c=d2", "Cookie: x=x0; x=x0"),
        ("/p/eyJhbGciOiJI.eyJzdWIi.c2ln/1", "/p/xxXxxXxxXxXX.xxXxxXXx.x0xx/1"),
        (f"İ \udc80 ?token={SECRET}", f"İ \udc80 ?token={MASK}"),
    ],
)
def test_a_mask_keeps_the_shape(text, result):
    assert masked(text) == result


def test_a_secret_is_masked_where_it_has_no_name_too():
    page = '<script>start("§")</script><meta name="csrf-token" content="§"><a href="/out/§">'
    assert masked(page.replace("§", SECRET)) == page.replace("§", MASK)
    assert masked(f"now '{SECRET}'", secrets_in(page.replace("§", SECRET))) == f"now '{MASK}'"
    assert masked(f"now '{(SECRET * 3)[:30]}…'", [SECRET * 3]) == f"now '{(MASK * 3)[:30]}…'"


def test_a_secret_that_is_a_word_is_masked_only_under_its_name():
    assert masked('<b class="admin" data-password="admin">admin') == '<b class="admin" data-password="xxxxx">admin'


def test_data_is_masked_in_a_copy():
    report = FieldReport("filled", [f"/a?token={SECRET}"], [SECRET], 0.5)
    assert masked_data({f"?key={SECRET}": (report, 1)}, [SECRET]) == {
        f"?key={MASK}": (FieldReport("filled", [f"/a?token={MASK}"], [MASK], 0.5), 1)
    }
    assert report.new == [SECRET]
    item = {"user": {"name": "anna", "password": "open"}, "key": "price", "tokens": [SECRET]}
    assert masked_under("", item) == {"user": {"name": "anna", "password": "xxxx"}, "key": "price", "tokens": [MASK]}


@pytest.mark.parametrize(
    "address",
    [
        *(place.replace("§", SECRET) for place in PLACES if place.startswith("https:")),
        "https://me:pw@shop.test/",
        "https://shop.test/?password=12",
        "https://shop.test/?sig=a%2Fb",
        "https://shop.test/?next=%2Fa%3Fapi_key%3Dab",
        "https://shop.test/eyJhbGciOiJI.eyJzdWIi.c2ln/1",
    ],
)
def test_a_masked_address_is_told_from_a_whole_one(address):
    assert (is_masked(address), is_masked(masked(address))) == (False, True)


def test_what_the_first_release_masked_is_told_too():
    assert all(map(is_masked, ["/a?sid=0", "/a?pageToken=xX0", "/a?auth=x"]))
    assert not any(map(is_masked, ["/a?size=XX&page=0&key=0&zipcode=10000", "/p/1000000", "/xxl/0"]))


PIECES = [
    *"\"'`=:,;?&#<>{}[]()\\% \n",
    "token",
    "password",
    "key",
    "<input ",
    "value",
    SECRET,
    "12345",
    "é",
    "://",
    "@",
]


@settings(max_examples=500, derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_only_letters_and_digits_change(text):
    for write, read in [(str, str), (json.dumps, json.loads), (escape, unescape), (quote, unquote)]:
        result = masked(write(text))
        assert len(result) == len(write(text))
        assert [c for c in read(result) if c in "\"'<>{}[]\\"] == [c for c in text if c in "\"'<>{}[]\\"]
    assert masked(masked(text)) == masked(text)
