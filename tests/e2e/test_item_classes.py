"""Healed items are of the spider's own classes, and hold what its callback would have put in them."""

import dataclasses
import enum
import sys
from datetime import UTC, datetime
from decimal import Decimal
from importlib import import_module

import attrs
import pydantic
import pytest
import scrapy
from itemadapter import ItemAdapter
from itemloaders.processors import Identity, MapCompose, TakeFirst
from scrapy.loader import ItemLoader

from scrapy_selfheal.crawl.source import SpiderSource
from tests.sites import FILL_IN
from tests.sites.shop import Shop, detail_pages, list_pages, old_record

# Where the two layouts keep things: a spider is rewritten by giving it the other table.
OLD = {
    "book": "article.book",
    "title": "h3 a::text, h1 a::text",
    "link": "h3 a::attr(href), h1 a::attr(href)",
    "author": ".author::text",
    "publisher": ".publisher::text",
    "tags": ".tags a::text",
    "edition": ".editions li",
    "binding": ".binding::text",
    "pages": ".pages::text",
}
NEW = {
    "book": ".tile",
    "title": ".tile-name a::text",
    "link": ".tile-name a::attr(href)",
    "author": ".tile-author::text",
    "publisher": ".tile-publisher::text",
    "tags": ".tile-tags a::text",
    "edition": ".format",
    "binding": "b::text",
    "pages": "i::text",
}


class Books(Shop):
    at = OLD

    def parse(self, response):
        for book in response.css(self.at["book"]):
            yield from self.items(book, response)

    def values(self, book):
        return {
            "title": book.css(self.at["title"]).get(),
            "author": book.css(self.at["author"]).get().strip().removeprefix("by "),
            "publisher": book.css(self.at["publisher"]).get(),
            "tags": book.css(self.at["tags"]).getall(),
        }


def rewritten(spider):
    return type("Rewritten", (spider,), {"at": NEW})


def making(cls):
    class Making(Books):
        def items(self, book, response):
            yield cls(**self.values(book))

    return Making


class BookItem(scrapy.Item):
    title = scrapy.Field()
    author = scrapy.Field()
    publisher = scrapy.Field()
    tags = scrapy.Field()
    origin = scrapy.Field()


@dataclasses.dataclass(frozen=True, slots=True)
class FrozenBook:
    title: str
    author: str
    tags: list
    publisher: str | None = "unknown"
    source: str = "quill"


@dataclasses.dataclass
class TidiedBook:
    title: str
    author: str
    publisher: str | None
    tags: list
    size: int = dataclasses.field(init=False)

    def __post_init__(self):
        self.tags = set(self.tags)
        self.size = len(self.title) * 1000


@attrs.frozen
class AttrsBook:
    title: str = attrs.field(validator=attrs.validators.min_len(1))
    author: str
    tags: tuple = attrs.field(converter=tuple)
    publisher: str | None = None


class ModelBook(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True)

    name: str = pydantic.Field(alias="title")
    author: str
    publisher: str | None = None
    tags: list[str] = []

    @pydantic.field_validator("name")
    @classmethod
    def shout(cls, name):
        return name.upper()


CLASSES = [BookItem, FrozenBook, TidiedBook, AttrsBook, ModelBook]


def in_order(result):
    return sorted(result.items, key=lambda item: repr(list(ItemAdapter(item).values())[:2]))


@pytest.mark.parametrize("cls", CLASSES)
def test_items_are_re_created_in_their_class(story, cls):
    spider = making(cls)
    story.learn(spider, list_pages("old"))
    wanted = story.crawl(rewritten(spider), list_pages("new", first=40), addon=False)
    healed = story.crawl(spider, list_pages("new", first=40))
    assert {type(item) for item in healed.items} == {cls}
    assert in_order(healed) == in_order(wanted)


def renamed(book, heading):
    return old_record(book, heading).replace('"publisher"', '"publisher-name"').replace('"tags"', '"tag-list"')


@pytest.mark.parametrize("cls", [dict, *CLASSES])
def test_items_are_filled_in_and_keep_their_class(story, cls):
    spider = making(cls)
    story.learn(spider, list_pages("old"))
    wanted = story.crawl(spider, list_pages("old", first=40), addon=False)
    healed = story.crawl(spider, list_pages("old", first=40, record=renamed))
    assert healed.stats["selfheal/items/corrected"]
    assert {type(item) for item in healed.items} == {cls}
    assert in_order(healed) == in_order(wanted)


class BookLoader(ItemLoader):
    default_item_class = BookItem
    default_input_processor = MapCompose(str.strip)
    default_output_processor = TakeFirst()
    author_in = MapCompose(str.strip, lambda text: text.removeprefix("by "))
    tags_out = Identity()


class Loading(Books):
    def items(self, book, response):
        loader = BookLoader(selector=book)
        for name in ("title", "author", "publisher", "tags"):
            loader.add_css(name, self.at[name])
        loader.add_value("origin", "quill")
        yield loader.load_item()


class LoadingLists(Books):
    def items(self, book, response):
        loader = ItemLoader(BookItem(), selector=book)
        loader.add_css("title", self.at["title"])
        loader.add_css("publisher", self.at["publisher"])
        loader.add_css("tags", self.at["tags"])
        loader.add_value("origin", response.url)
        yield loader.load_item()


@pytest.mark.parametrize("spider", [Loading, LoadingLists])
def test_item_loaders_leave_out_what_they_did_not_find(story, spider):
    _, healed = story.heals(spider, rewritten(spider), list_pages("old"), list_pages("new", first=40))
    assert {"publisher" in item for item in healed.items} == {True, False}


class Binding(enum.Enum):
    HARD = "Hardback"
    PAPER = "Paperback"
    LARGE = "Large print"


class Edition(pydantic.BaseModel):
    binding: Binding
    pages: Decimal = pydantic.Field(gt=0)

    @pydantic.field_validator("pages", mode="before")
    @classmethod
    def count(cls, text):
        return text.removesuffix(" pages")


class House(pydantic.BaseModel):
    name: str


class Listing(pydantic.BaseModel):
    title: str
    link: pydantic.HttpUrl
    house: House | None
    editions: list[Edition]


class Listings(Books):
    def items(self, book, response):
        house = book.css(self.at["publisher"]).get()
        yield Listing(
            title=book.css(self.at["title"]).get(),
            link=response.urljoin(book.css(self.at["link"]).get()),
            house={"name": house} if house else None,
            editions=[
                {"binding": edition.css(self.at["binding"]).get(), "pages": edition.css(self.at["pages"]).get()}
                for edition in book.css(self.at["edition"])
            ],
        )


def test_nested_models_enums_and_validators_that_parse_text(story):
    # The first book of the first page has no publisher, so its item does not show every class.
    story.heals(Listings, rewritten(Listings), list_pages("old", first=1), list_pages("new", first=40))


@attrs.define
class Print:
    binding: str
    pages: int = attrs.field(converter=lambda text: int(text.split()[0]))


@dataclasses.dataclass
class Work:
    title: str
    author: str
    prints: tuple


class Works(Books):
    def items(self, book, response):
        values = self.values(book)
        editions = book.css(self.at["edition"])
        prints = [Print(each.css(self.at["binding"]).get(), each.css(self.at["pages"]).get()) for each in editions]
        yield Work(values["title"], values["author"], tuple(prints))


def test_nested_items_whose_converters_take_text(story):
    story.heals(Works, rewritten(Works), list_pages("old"), list_pages("new", first=40))


class Several(Books):
    def items(self, book, response):
        values = self.values(book)
        yield BookItem(title=values["title"], publisher=values["publisher"], author=values["author"])
        yield {"type": "link", "title": values["title"], "href": book.css(self.at["link"]).get()}
        yield {"type": "credit", "title": values["title"], "writer": values["author"]}


@pytest.mark.parametrize("pages", [list_pages, detail_pages])
def test_several_kinds_of_item_from_one_callback(story, pages):
    story.heals(Several, rewritten(Several), pages("old"), pages("new", first=40))


class StampedModel(pydantic.BaseModel):
    title: str
    author: str
    seen: datetime


class Stamping(Books):
    def items(self, book, response):
        values = self.values(book)
        yield StampedModel(title=values["title"], author=values["author"], seen=datetime.now(UTC))


def test_a_model_that_requires_what_we_cannot_know_is_not_made(story):
    story.learn(Stamping, list_pages("old"))
    healed = story.crawl(Stamping, list_pages("new", first=40), FILL_IN)
    assert healed.items == []
    assert sum("StampedModel refuses the values of seen" in warning for warning in healed.warnings) == 1


def test_provenance_goes_only_into_the_field_that_the_user_names(story):
    spider, named = making(BookItem), {"SELFHEAL_PROVENANCE_FIELD": "origin"}
    assert not any("origin" in item for item in story.learn(spider, list_pages("old"), named).items)
    healed = story.crawl(spider, list_pages("new", first=40), named)
    assert len(healed.items) == 18
    for item in healed.items:
        assert list(item["origin"]) == ["status", "confidence", "fields", "version", "evidence", "restored", "changes"]
        assert item["origin"]["status"] == "healed"
        assert 0 < item["origin"]["confidence"] <= 1
        assert {"title", "author"} <= set(item["origin"]["fields"])
        assert item["origin"]["version"] >= 1
    unnamed = story.crawl(spider, list_pages("new", first=40))
    assert len(unnamed.items) == 18
    assert not any("origin" in item for item in unnamed.items)
    misnamed = story.crawl(spider, list_pages("new", first=40), {"SELFHEAL_PROVENANCE_FIELD": "source"})
    assert len(misnamed.items) == 18
    assert sum("'source', but BookItem has no such field" in warning for warning in misnamed.warnings) == 1


def test_a_class_without_the_provenance_field_is_healed_all_the_same(story):
    spider = making(FrozenBook)
    story.learn(spider, list_pages("old"))
    healed = story.crawl(spider, list_pages("new", first=40), {"SELFHEAL_PROVENANCE_FIELD": "origin"})
    assert in_order(healed) == in_order(story.crawl(rewritten(spider), list_pages("new", first=40), addon=False))


class Importing(Books):
    def items(self, book, response):
        yield import_module("outside_items").Book(self.values(book))


def test_a_class_named_in_the_store_is_never_imported(story, tmp_path, monkeypatch):
    (tmp_path / "outside_items.py").write_text("class Book(dict): pass")
    monkeypatch.syspath_prepend(tmp_path)
    story.learn(Importing, list_pages("old"))
    del sys.modules["outside_items"]
    healed = story.crawl(Importing, list_pages("new", first=40), FILL_IN)
    assert healed.items == []
    assert any("no item class 'outside_items.Book'" in warning for warning in healed.warnings)
    assert "outside_items" not in sys.modules


@pytest.mark.parametrize("name", ["collections.Counter", "pathlib.Path", f"{__name__}.Books", f"{__name__}.making", ""])
def test_a_stored_name_finds_only_item_classes_of_the_project(name):
    source = SpiderSource(Loading())
    assert source.item_class(name) is None
    assert source.item_class(f"{__name__}.BookItem") is source.item_class("moved.since.BookItem") is BookItem
