"""SELFHEAL_NOTIFY, against a webhook on 127.0.0.1."""

import json
import logging
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from time import time

import pytest
from scrapy import Request, signals

from scrapy_selfheal.crawl.notifying import notifier, outbox
from scrapy_selfheal.crawl.notifying.news import Crawl
from scrapy_selfheal.crawl.notifying.outbox import Outbox
from scrapy_selfheal.crawl.notifying.sender import Delivery, deliver
from scrapy_selfheal.crawl.waiting import Event
from scrapy_selfheal.store.notices import NOTICES
from scrapy_selfheal.store.state import CrawlRecord, FieldReport, Incident, now
from scrapy_selfheal.store.transitions import close
from tests.report_stores import add_page_type
from tests.sites.classics import Books, Shelves, list_pages, pages

TOKEN = "T0k3nOfTheHook"


class Hook(ThreadingHTTPServer):
    """Takes what is posted to any path but those that it `refuses`."""

    def __init__(self):
        self.taken, self.refuses = [], set()
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                message, name = (
                    json.loads(self.rfile.read(int(self.headers["Content-Length"]))),
                    self.path.split("/")[1],
                )
                if name not in hook.refuses:
                    hook.taken.append((name, message))
                self.send_response(500 if name in hook.refuses else 200)
                self.end_headers()

            def log_message(self, *arguments):
                pass

        super().__init__(("127.0.0.1", 0), Handler)

    def url(self, name):
        return f"json://127.0.0.1:{self.server_port}/{name}/{TOKEN}"

    def take(self):
        taken, self.taken = self.taken, []
        return sorted(((name, message["type"]) for name, message in taken), key=lambda pair: pair[0])


@pytest.fixture
def hook():
    with Hook() as hook:
        threading.Thread(target=hook.serve_forever, args=(0.01,), daemon=True).start()
        yield hook
        hook.shutdown()


class Shop(Books):
    name = "shop"
    parse_shelf = Shelves.parse

    async def start(self):
        for url in self.start_urls:
            yield Request(url, self.parse_shelf if "shelf" in url else self.parse)


def test_a_redesign_and_its_end_reach_each_service_once(crawl, site, hook, caplog):
    caplog.set_level(logging.DEBUG)

    def day(layout):
        site.pages = pages(layout) | list_pages(layout)
        result = crawl(Shop, {"SELFHEAL_NOTIFY": f"{hook.url('chat')}, {hook.url('mail')}"}, start_urls=site.urls())
        assert len(result.items) == 24
        return result

    assert (day("old").warnings, hook.take()) == ([], [])
    hook.refuses = {"mail"}
    assert "URL 2 of SELFHEAL_NOTIFY refused a message" in day("new").warnings[-1]
    [(_, message)] = hook.taken
    assert message["title"] == "shop runs on a repair: the site has changed"
    assert "parse on 127.0.0.1" in message["message"] and "parse_shelf on 127.0.0.1" in message["message"]
    assert hook.take() == [("chat", "warning")]
    hook.refuses = set()
    day("new")
    assert hook.take() == [("mail", "warning")]
    day("old")
    assert hook.take() == [("chat", "success"), ("mail", "success")]
    assert "Overridden settings" in caplog.text and TOKEN not in caplog.text


def test_a_mistyped_url_is_named_before_the_first_change(crawl, site):
    site.pages = list_pages("old")
    result = crawl(Shelves, {"SELFHEAL_NOTIFY": [f"jsno://127.0.0.1/{TOKEN}"]}, start_urls=site.urls())
    [warning] = result.warnings
    assert "URL 1 of SELFHEAL_NOTIFY is not one that Apprise can use" in warning and TOKEN not in warning
    assert len(result.items) == 12


def test_a_service_that_hangs_is_given_up_and_holds_up_no_other(hook):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        urls = [f"json://127.0.0.1:{silent.getsockname()[1]}/?rto=3600", hook.url("chat")]
        outcomes = deliver([Delivery(url, [{"title": "Title", "body": "Body"}]) for url in urls])
    assert [(outcome.is_understood, outcome.sent) for outcome in outcomes] == [(True, 0), (True, 1)]


# What is told when. These tests need no service.


@pytest.fixture
def sent(monkeypatch):
    messages = []

    def keep(deliveries):
        messages.extend(message for delivery in deliveries for message in delivery.messages)
        return [Delivery(each.url, each.messages, True, len(each.messages)) for each in deliveries]

    monkeypatch.setattr(outbox, "deliver", keep)
    return messages


def test_a_crawl_that_does_not_close_tells_its_news(crawl, site, sent, monkeypatch):
    monkeypatch.setattr(notifier, "_LOOK", 0.05)
    settings, before_closing = {"SELFHEAL_NOTIFY": "json://127.0.0.1/"}, []

    class Lasting(Shelves):
        async def start(self):
            for url in self.start_urls:
                yield Request(url)
            while self.waits and not sent:
                await Event().wait(0.05)

    def note_idle():
        before_closing.extend(sent)

    for layout in ("old", "new"):
        site.pages = list_pages(layout)
        crawl(
            Lasting, settings, connect={signals.spider_idle: note_idle}, start_urls=site.urls(), waits=layout == "new"
        )
    assert len(before_closing) == len(sent) == 1


@pytest.fixture
def teas(opened, store_path):
    return opened(store_path)


def worker(store):
    """A crawl that starts now."""
    return Outbox(store, Crawl("teas", "this one", now(), time(), True), ["json://127.0.0.1/"])


@pytest.fixture
def tell(teas, sent):
    """The tones of what a new crawl sends."""

    def run(*page_types):
        sent.clear()
        worker(teas).send_news([page_type.key for page_type in page_types])
        return [message["notify_type"] for message in sent]

    return run


def test_workers_that_race_send_one_message(store, sent):
    keys = [add_page_type(store, callback=f"parse_{n}").key for n in range(6)]
    workers = [worker(store) for _ in keys]
    with ThreadPoolExecutor(len(keys)) as pool:
        list(pool.map(lambda each, key: each.send_news([key]), workers, keys))
    assert len(sent) == 1


def test_a_page_type_that_is_reached_later_belongs_to_the_change_and_its_end(teas, tell):
    lists = add_page_type(teas)
    assert tell(lists) == ["warning"]
    tins = add_page_type(teas, callback="parse_tin")
    assert tell(lists, tins) == []
    lists.decide(lambda state: close(state.incidents[0], "mended"))
    assert tell(tins) == []
    teas.delete(tins.key)
    assert (tell(), tell()) == (["success"], [])


def test_another_change_takes_another_message(teas, tell):
    lists = add_page_type(teas)
    assert tell(lists) == ["warning"]
    again = Incident(2, "again", "item:dict", "change", "repaired", "", now(), now())
    lists.decide(lambda state: state.incidents.append(again))
    assert tell(lists) == ["warning"]
    assert tell(add_page_type(teas, site="tins.example")) == ["warning"]
    tins = add_page_type(teas, callback="parse_tin")
    tins.decide(lambda state: state.add_crawl(CrawlRecord("since", now(), {"healthy": 3})))
    assert tell(tins) == ["warning"]


def test_a_repair_that_comes_to_need_a_person_is_told(teas, tell):
    lists = add_page_type(teas)
    assert tell(lists) == ["warning"]
    lists.decide(lambda state: setattr(state.incidents[0], "status", "open"))
    assert (tell(lists), tell(lists)) == (["failure"], [])


def test_damage_is_not_the_end_of_a_change_nor_of_the_messages(teas, tell, store_path):
    lists = add_page_type(teas)
    tell(lists)
    document = store_path / lists.key / "document.json"
    whole = document.read_bytes()
    document.write_text("{")
    assert tell() == []
    document.write_bytes(whole)
    (store_path / NOTICES / "document.json").write_text("{")
    assert tell(lists) == ["warning"]


def test_a_page_cannot_ping_format_or_leak(teas, tell, sent):
    names = ["<!channel> @everyone", "[a](http://a.example)", "`*_b_*`\n# c", "?api_key=s3cr3tS3CR3Tvalue"]
    fields = {name: FieldReport("filled", ["Old value"], ["New value"]) for name in names}
    tell(add_page_type(teas, callback="<b>~x~</b>", site="here.example", fields=fields, detail="@here"))
    text = sent[0]["title"] + sent[0]["body"]
    assert re.fullmatch(r"[\w .,:\n-]+", text) and "channel everyone" in text
    assert not re.search(r"\b_|_\b|a\.example|s3cr3t|value", text)
