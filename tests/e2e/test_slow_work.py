"""Learning and recovery run off the reactor, and the crawl goes on meanwhile."""

import threading

from scrapy_selfheal.crawl.sync import SyncJob
from scrapy_selfheal.deciding import locate
from tests.sites import Details, Visitor, books, details, lists, read_book, stat


class Pager(Visitor):
    """Each page is known only from the one before, so any wait for output stops the downloads."""

    def parse(self, response):
        yield from response.follow_all(css="a.next")
        yield from map(read_book, response.css("li.book"))


def hold_until_requested(library, monkeypatch, owner, method, pages, path):
    """Makes a method last until the site has been asked for a path. Returns whether it was, for each call."""
    requested, outcomes, real, page = threading.Event(), [], getattr(owner, method), pages[path]

    def slow(self):
        outcomes.append(threading.current_thread() is not threading.main_thread() and requested.wait(60))
        return real(self)

    pages[path] = lambda: requested.set() or page
    monkeypatch.setattr(owner, method, slow)
    return outcomes


def test_learning_does_not_stall_downloads(library, monkeypatch):
    pages = lists(range(13))
    outcomes = hold_until_requested(library, monkeypatch, SyncJob, "learn", pages, "/list/13")
    result = library.visit(Pager, pages, start=["/list/1"])
    assert len(result.items) == 65
    assert outcomes
    assert all(outcomes)


def test_a_long_recovery_does_not_stall_downloads(library, monkeypatch):
    library.teach(Pager, lists(range(4)), start=["/list/1"])
    pages = lists([20], "new") | lists(range(10))
    outcomes = hold_until_requested(library, monkeypatch, locate, "recover", pages, "/list/10")
    result = library.visit(Pager, pages, start=["/list/21", "/list/1"])
    assert sorted(result.items, key=str) == sorted(books([*range(50), *range(100, 105)]), key=str)
    assert outcomes
    assert all(outcomes)


def test_pages_that_are_overtaken_while_they_wait_make_no_run(library):
    """Only the pages without an award have to wait, so they may all come last, though none follows another."""
    with_award, without = range(0, 120, 3), range(1, 120, 3)
    library.teach(Details, details(with_award[:10]))
    numbers = [number for pair in zip(without[:14], with_award[10:24], strict=True) for number in pair] + [117]
    pages = details(
        numbers, change=lambda html: html if "Award" in html else html.replace("</h1>", '</h1><hr class="x">')
    )
    result = library.visit(Details, pages, in_turn=True)
    assert (len(result.items), result.warnings) == (29, [])


def test_pages_that_cannot_be_healed_are_searched_ever_more_rarely_and_all_flagged(library, monkeypatch):
    def alien(number):
        cells = "".join(f'<div class="z{n}"><u>{number * n * 7919 % 1009:x}</u></div>' for n in range(1, 40))
        return f"<html><body>{cells}</body></html>"

    library.teach(Details, details(range(10)))
    searched, real = set(), locate._search
    monkeypatch.setattr(
        locate, "_search", lambda stored, *more: searched.add(stored.case.page.url) or real(stored, *more)
    )
    result = library.visit(Details, {f"/book/{number}": alien(number) for number in range(10, 110)})
    assert (len(result.items), stat(result, "pages/failed"), len(result.warnings)) == (100, 100, 1)
    assert 4 <= len(searched) <= 10
    assert library.visit(Details, details(range(110, 115), "new")).items == books(range(110, 115))
