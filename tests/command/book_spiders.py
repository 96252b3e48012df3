"""Spiders for the bookshop's old layout."""

import re
import shlex

from scrapy import Spider

PAGE_TYPE = "books/parse@127.0.0.1"


class Books(Spider):
    name = "books"

    def parse(self, response):
        for book in response.css("div.book"):
            yield {
                "title": book.css("h1.title::text").get(),
                "author": book.css("span.author::text").get(),
                "price": float(book.css("td.price::text").get().lstrip("$")),
                "code": book.css("td.code::text").get(),
                "tags": book.css("ul.tags li::text").getall(),
            }


class Shelves(Spider):
    name = "shelves"

    def parse(self, response):
        for book in response.css("li.book"):
            yield {
                "title": book.css("h3 a::text").get(),
                "author": book.css("span.author::text").get(),
                "price": float(book.css("span.price::text").get().lstrip("$")),
            }


class Fetcher(Spider):
    name = "fetcher"

    def parse(self, response):
        pass


def by_title(items):
    return sorted(items, key=lambda item: item["title"])


def printed(subcommand, *texts):
    """The words of a command, as a log line or the command itself told the user to run it."""
    return shlex.split(re.search(rf"scrapy selfheal ({subcommand} [^`\n]*)", "\n".join(texts))[1])
