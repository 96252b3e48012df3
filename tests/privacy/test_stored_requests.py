"""Of `meta` and `cb_kwargs`, only what a callback uses is stored."""

from functools import wraps

import pytest
from scrapy import Request, Spider
from scrapy.spiders import CrawlSpider, Rule

from scrapy_selfheal.crawl.requests import request_values, sent_values, stored_request
from scrapy_selfheal.values.packing import unpack_item

META = {"shelf": "novels", "page": 2, "customer": "anna@example.org", "proxy": "http://p.test"}
ALL = {"shelf", "page", "customer"}


def shelf_of(response):
    return response.meta["shelf"]


def counted(callback):
    @wraps(callback)
    def wrapper(self, response, **arguments):
        self.last = response.meta.get("page")
        return callback(self, response, **arguments)

    return wrapper


class Reader:
    def read(self, response):
        return response.request.meta.pop("shelf")


class Shop(Spider):
    name = "shop"

    def parse(self, response, author=None, buyer=None):
        yield {"author": author}

    def by_key(self, response, **ignored):
        yield {"shelf": response.meta["shelf"], "is_later": "page" in response.meta}

    def by_variable(self, response, **arguments):
        meta = response.meta
        yield {"page": meta.get("page"), **arguments}

    def by_helpers(self, response, **ignored):
        yield {"shelf": self._shelf(response), "author": response.cb_kwargs["author"]}

    def _shelf(self, response):
        return shelf_of(response)

    def by_class(self, response, **ignored):
        yield {"shelf": Reader().read(response)}

    @counted
    def decorated(self, response, author, buyer):
        yield {"author": author}

    def sends_on(self, response, **ignored):
        yield response.follow("/next", callback=self.by_key, meta=response.meta)

    def whole(self, response, **ignored):
        yield dict(response.meta)

    def computed(self, response, **ignored):
        yield {key: response.meta[key] for key in self.keys}


def stored_keys(request, spider):
    values = stored_request(request, spider)["values"]
    return set(values["meta"]), set(values["cb_kwargs"])


@pytest.mark.parametrize(
    ("callback", "meta", "arguments"),
    [
        (None, set(), {"author"}),
        ("by_key", {"shelf", "page"}, set()),
        ("by_variable", {"page"}, {"author", "buyer"}),
        ("by_helpers", {"shelf"}, {"author"}),
        ("by_class", {"shelf"}, set()),
        ("decorated", {"page"}, {"author"}),
        ("sends_on", set(), set()),
        ("whole", ALL, set()),
        ("computed", ALL, set()),
    ],
)
def test_what_a_callback_does_not_use_is_left_out(callback, meta, arguments):
    spider, given = Shop(), {"author": "Le Guin", "buyer": "Anna"}
    request = Request("http://shop.test", callback and getattr(spider, callback), meta=META, cb_kwargs=given)
    assert stored_keys(request, spider) == (meta, arguments)


def test_a_rule_keeps_its_number_and_what_its_callback_uses():
    class ByRules(CrawlSpider):
        name, rules = "shop", [Rule(callback="parse_book")]

        def parse_book(self, response):
            yield {"shelf": response.meta["shelf"]}

    spider = ByRules()
    request = Request("http://shop.test", spider._callback, meta=META | {"rule": 0, "link_text": "More"})
    assert stored_keys(request, spider) == ({"rule", "shelf"}, set())


def test_a_callback_without_source_keeps_all_but_what_is_private():
    spider = type("Made", (Spider,), {"name": "shop", "parse": eval("lambda self, response: None")})()
    assert stored_keys(Request("http://shop.test", meta=META), spider) == (ALL, set())


@pytest.mark.parametrize("part", ["meta", "cb_kwargs"])
@pytest.mark.parametrize(
    ("fields", "stored"),
    [
        ({"key": "KT-3136", "sort_keys": ["title"]}, {"key": "KT-3136", "sort_keys": ["title"]}),
        ({"key": "k9Hs72mQpX41bNc8"}, {"key": "x0Xx00xXxX00xXx0"}),
        ({"keys": {"live": ["k9Hs72mQpX41bNc8"]}}, {"keys": {"live": ["x0Xx00xXxX00xXx0"]}}),
        ({"api_key": "tulip", "password": 4711}, {"api_key": "xxxxx", "password": None}),
        ({"shops": [{"cookies": {"id": "ab"}, "name": "Ann"}]}, {"shops": [{"cookies": {"id": "xx"}, "name": "Ann"}]}),
    ],
)
def test_an_item_that_a_request_carries_loses_only_its_secrets(part, fields, stored):
    item = {"title": "Emma", **fields}
    request = Request("http://shop.test", **{part: {"item": item}})
    assert ("meta" in request_values(request)) == (part == "meta" and fields == stored)
    sent = sent_values(request)
    item["token"] = "added by the callback"
    assert unpack_item(stored_request(request, sent=sent)["values"])[part] == {"item": {"title": "Emma", **stored}}
