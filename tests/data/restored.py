"""Restores one page with given moves, without a crawl."""

from scrapy_selfheal.data.model import DataProfile, Move, Moves, Need, Source
from scrapy_selfheal.data.paths import Step
from scrapy_selfheal.data.restoring import PathWriter
from scrapy_selfheal.model.code import SpiderCode
from scrapy_selfheal.model.page import Page
from scrapy_selfheal.page.tree import parse

BODY = Source("")


def path(source, text):
    """Of a text such as 'books.[].title', in which `*` stands for the members of a map."""
    kinds = {"[]": Step("list"), "*": Step("map")}
    return Step("source", source), *(kinds.get(part, Step("key", part)) for part in text.split(".") if part)


def restored(text, fields, records=None, source=BODY, now_in=None, names=()):
    """`fields` and `records` give the new path for each old one. `names` are the strings of the spider's code."""

    def moves(paths):
        return [Move(path(source.name, old), path(now_in or source.name, new), 1.0) for old, new in paths.items()]

    found = Moves(moves(fields), moves(records or {}))
    paths = dict.fromkeys(move.old[:n] for move in found.fields for n in range(1, len(move.old) + 1))
    needs = [Need(each, frozenset(), 1, 1, is_passed_on=False) for each in sorted(paths, key=len)]
    profile = DataProfile(1, [source], needs, frozenset(), frozenset(), frozenset())
    code = SpiderCode(names=frozenset(names))
    page = Page("https://a.example/", lambda: text, lambda: parse(text), code=code, is_markup=bool(source.name))
    restorer = PathWriter(profile, found, page.data, None)
    return page.with_data(restorer.documents(page.root), restorer.syntaxes)
