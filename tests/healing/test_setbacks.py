"""A way of restoring on which the callback has failed makes room for another."""

from tests.healing.bench import Bench
from tests.healing.test_restored_pages import LAMPS, filled, html

OLD = html('<div class="lamp"><h1>%name%</h1><p class="maker">%maker%</p><p class="price">%price%</p></div>')
NEW = OLD.replace('"price"', '"cost"')
REFUSED = []  # what the callback cannot bear in a page; it is no part of the spider's code


def choosy(response):
    if any(refuses(response) for refuses in globals()["REFUSED"]):
        raise ValueError
    yield {"name": response.css("h1::text").get(), "price": float(response.css(".price::text").get())}


def pages(template, numbers=range(6)):
    return {f"/lamps/{n}": filled(template, LAMPS[n]) for n in numbers}


def learned(store_path, monkeypatch, refuses):
    bench = Bench(choosy, store_path, may_raise=True)
    bench.crawl(pages(OLD))
    monkeypatch.setitem(globals(), "REFUSED", [refuses])
    return bench


def has_both_names(response):
    return 'class="price cost"' in response.text


def results(outcomes):
    return [bool(outcome.items) for outcome in outcomes]


def test_the_next_page_is_restored_in_another_way(store_path, monkeypatch):
    outcomes = learned(store_path, monkeypatch, has_both_names).crawl(pages(NEW))
    assert results(outcomes) == [False] + [True] * 5
    assert [outcome.items[0]["price"] for outcome in outcomes[1:]] == [float(lamp["price"]) for lamp in LAMPS[1:]]


def test_the_next_crawl_starts_with_another_way(store_path, monkeypatch):
    bench = learned(store_path, monkeypatch, has_both_names)
    assert [results(bench.crawl(pages(NEW, [0]))) for _ in range(3)] == [[False], [True], [True]]


def test_one_odd_page_does_not_unseat_a_way_that_works(store_path, monkeypatch):
    bench = learned(store_path, monkeypatch, lambda response: response.url.endswith("/2"))
    outcomes = bench.crawl(pages(NEW))
    assert results(outcomes) == [True, True, False, True, True, True]
    assert len({outcome.visit.restoration.made_by for outcome in outcomes}) == 1
    assert not bench.state.setbacks


def test_pages_are_still_restored_when_every_way_has_failed(store_path, monkeypatch):
    bench = learned(store_path, monkeypatch, lambda response: not response.url.endswith("/5"))
    assert results(bench.crawl(pages(NEW))) == [False] * 5 + [True]


def test_setbacks_end_with_the_change(store_path, monkeypatch):
    bench = learned(store_path, monkeypatch, has_both_names)
    bench.crawl(pages(NEW))
    assert bench.state.setbacks
    bench.crawl(pages(OLD))
    bench.close_incidents()
    assert not bench.state.setbacks


def edited(response):
    yield {"name": response.css("h1::text").get(), "price": int(response.css(".price::text").get())}


def test_the_setbacks_of_a_spider_end_when_it_is_edited(store_path, monkeypatch):
    bench = learned(store_path, monkeypatch, lambda _: True)
    bench.crawl(pages(NEW))
    (code,) = {setback.code for setback in bench.state.setbacks}
    bench = Bench(edited, store_path, may_raise=True)
    bench.crawl(pages(NEW))
    assert bench.state.setbacks
    assert code not in {setback.code for setback in bench.state.setbacks}
