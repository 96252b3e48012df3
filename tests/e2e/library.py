"""A small library's site in several layouts, and spiders written for its first."""

import random
from collections import defaultdict
from html import escape
from typing import ClassVar

from scrapy import Request, Spider, signals

from scrapy_selfheal.store import open_store
from scrapy_selfheal.store.page_types import PageTypeStore

_WORDS = "Silent Amber Winter Hollow Distant Copper Gentle Broken Northern Hidden Quiet Last".split()  # noqa: SIM905
_NOUNS = "Harbour Orchard Lantern River Letter Garden Mountain Bridge Voyage Kitchen Island".split()  # noqa: SIM905
_FIRST = "Ada Boris Clara Dmitri Elena Farid Greta Hugo Ines".split()  # noqa: SIM905
_LAST = "Marsh Okafor Lindqvist Moreau Tanaka Novak Reyes".split()  # noqa: SIM905


def _book(number):
    dice = random.Random(number)
    return {
        "title": f"The {_WORDS[number % 12]} {_NOUNS[number % 11]}",
        "author": f"{dice.choice(_FIRST)} {dice.choice(_LAST)}",
        "price": f"${dice.randrange(10, 60)}.{dice.randrange(10, 99)}",
        "isbn": f"978-{dice.randrange(10**5, 10**6)}-{dice.randrange(100, 999)}",
        "award": f"Winner of the {dice.choice(_NOUNS)} Prize" if number % 3 == 0 else None,
    }


BOOKS = [_book(number) for number in range(120)]

_FRAMES = {
    "old": """<html><head><title>{title} | Town Library</title></head><body>
        <nav class="menu"><a href="/">Home</a> <a href="/about">About</a> <a href="/help">Help</a></nav>
        <div id="content">{body}</div><footer class="foot"><p>Open every day</p></footer></body></html>""",
    "new": """<html><head><title>{title} | Town Library</title></head><body>
        <header class="top"><nav><ul><li><a href="/">Home</a></li><li><a href="/help">Help</a></li></ul></nav></header>
        <main class="wrap">{body}</main><footer><small>Open every day</small></footer></body></html>""",
    "newer": """<html><head><title>{title} | Town Library</title></head><body><div id="app">
        <nav class="k1"><a href="/">Home</a></nav><div class="zq">
        <div class="zr">{body}</div></div></div></body></html>""",
}
_DETAILS = {
    "old": """<div class="book"><h1 class="title">{title}</h1>
        <p><b>Author:</b> <span class="author">{author}</span></p>
        <p><b>Price:</b> <span class="price">{price}</span></p>
        <p><b>ISBN:</b> <span class="isbn">{isbn}</span></p>{award}</div>""",
    "new": """<article class="volume"><header><h1>{title}</h1></header><dl class="facts">
        <dt>Author</dt><dd>{author}</dd><dt>Price</dt><dd>{price}</dd>
        <dt>ISBN</dt><dd>{isbn}</dd></dl>{award}</article>""",
    "newer": """<section class="xa"><h1 class="xb">{title}</h1><table class="xc">
        <tr><th>Author</th><td>{author}</td></tr>
        <tr><th>Price</th><td>{price}</td></tr><tr><th>ISBN</th><td>{isbn}</td></tr></table>{award}</section>""",
}
_AWARDS = {
    "old": '<p><b>Award:</b> <span class="award">{}</span></p>',
    "new": '<div class="prize"><i>Award:</i> <em class="honour">{}</em></div>',
    "newer": '<p class="xd"><u>Award:</u> <q>{}</q></p>',
}
_ROWS = {
    "old": """<li class="book"><a class="title" href="/book/{number}">{title}</a> <span class="author">{author}</span>
        <span class="price">{price}</span> <span class="isbn">{isbn}</span>{award}</li>""",
    "new": """<article class="card"><h2><a href="/book/{number}">{title}</a></h2><div class="by">{author}</div>
        <div class="cost">{price}</div><div class="code">{isbn}</div>{award}</article>""",
}
_LISTS = {
    "old": '<h1>Catalogue</h1><ul class="books">{rows}</ul><div class="pager">{links}</div>',
    "new": '<h1>Catalogue</h1><section class="shelf">{rows}</section><p class="paging">{links}</p>',
}
_LINKS = {
    "old": ('<a class="prev" href="{}">Previous</a>', '<a class="next" href="{}">Next</a>'),
    "new": ('<a class="back" href="{}">Previous</a>', '<a class="onward" href="{}">Next</a>'),
}


def _fill(template, layout, book, **more):
    values = {key: escape(value or "") for key, value in book.items()}
    return template.format(**values | {"award": _AWARDS[layout].format(values["award"]) * bool(book["award"])}, **more)


def framed(body, layout="old", title="Catalogue"):
    return _FRAMES[layout].format(title=escape(title), body=body)


def detail(book, layout="old"):
    return framed(_fill(_DETAILS[layout], layout, book), layout, book["title"])


def listing(numbers, layout="old", previous=None, following=None, books=BOOKS):
    rows = "".join(_fill(_ROWS[layout], layout, books[number], number=number) for number in numbers)
    links = "".join(link.format(to) for link, to in zip(_LINKS[layout], (previous, following), strict=True) if to)
    return framed(_LISTS[layout].format(rows=rows, links=links), layout)


def details(numbers, layout="old", change=str):
    """Pages by path. `change` edits the mark-up of each."""
    return {f"/book/{number}": change(detail(BOOKS[number], layout)) for number in numbers}


def lists(pages, layout="old", change=str, address=lambda page: f"/list/{page + 1}"):
    """A chain of pages with five books each."""
    return {
        address(page): change(
            listing(
                range(page * 5, page * 5 + 5),
                layout,
                address(page - 1) if page - 1 in pages else None,
                address(page + 1) if page + 1 in pages else None,
            )
        )
        for page in pages
    }


def renaming(old, new):
    return lambda html: html.replace(f'class="{old}"', f'class="{new}"')


def books(numbers):
    return [BOOKS[number] for number in numbers]


def read_book(scope):
    return {name: scope.css(f".{name}::text").get() for name in ("title", "author", "price", "isbn", "award")}


class Visitor(Spider):
    """Asks for its `urls` in order."""

    name = "library"
    urls: ClassVar = []
    meta: ClassVar = {}

    async def start(self):
        for number, url in enumerate(self.urls):
            yield Request(url, priority=-number, meta=self.meta)


class Books(Visitor):
    """Reads list and detail pages alike, and yields nothing where its records are gone."""

    def parse(self, response):
        for book in response.css(".book"):
            yield read_book(book)


class Details(Visitor):
    """Yields an item for every page, however empty."""

    def parse(self, response):
        yield read_book(response)


class Library:
    """Serves pages and crawls them."""

    def __init__(self, site, crawl, store_path):
        self.site, self._crawl, self._store_path = site, crawl, store_path

    def visit(self, spider, pages, settings=None, start=None, **options):
        self.site.pages, self.site.requested = pages, []
        urls = self.site.urls() if start is None else [self.site.url + path for path in start]
        by_page = defaultdict(list)

        def scraped(item, response):
            by_page[response].append(item)

        connect = options.pop("connect", {})
        result = self._crawl(spider, settings, urls=urls, connect={signals.item_scraped: scraped} | connect, **options)
        if by_page:
            # Scrapy interleaves the items of pages that overlap, which a busy machine makes likely.
            asked = {self.site.url + path: number for number, path in enumerate(self.site.requested)}
            pages = sorted(by_page, key=lambda response: asked.get(response.url, 0))
            result.items = [item for response in pages for item in by_page[response]]
        return result

    def teach(self, spider, pages, settings=None, **options):
        result = self.visit(spider, pages, settings, **options)
        assert not result.warnings, result.warnings
        assert result.stats["selfheal/wrappers/learned"]
        return result

    def archive(self, callback="parse", site="127.0.0.1"):
        return PageTypeStore(open_store(str(self._store_path)), "library", callback, site)

    def state(self, *name):
        return self.archive(*name).state()

    def repairs(self, *name):
        return [version for version in self.state(*name).versions if version.is_repair]


def stat(result, name):
    return result.stats.get(f"selfheal/{name}", 0)
