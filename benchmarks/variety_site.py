"""Seeded shops whose templates never change, and whose days differ as real ones do. Their spiders are always right."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha1
from math import prod
from random import Random
from typing import Any, NamedTuple

from lxml import html
from scrapy import Request, Spider

HOST = "https://shop.example"


class Region(NamedTuple):
    language: str
    money: str
    rate: float
    words: tuple[str, ...]  # price, maker, weight, next, sold out, nothing here
    names: tuple[str, ...]


REGIONS = {
    "us": Region(
        "en",
        "${:,.2f}",
        1,
        ("Price", "Maker", "Weight", "Next", "Sold out", "Nothing new today."),
        ("Oak", "Quiet", "Folding", "Copper", "Travel", "Garden", "Slim", "Harbour"),
    ),
    "uk": Region(
        "en",
        "£{:,.2f}",
        0.8,
        ("Price", "Maker", "Weight", "Next", "Sold out", "Nothing new today."),
        ("Oak", "Quiet", "Folding", "Copper", "Travel", "Garden", "Slim", "Harbour"),
    ),
    "de": Region(
        "de",
        "{:.2f} €",
        0.9,
        ("Preis", "Hersteller", "Gewicht", "Weiter", "Ausverkauft", "Heute gibt es nichts Neues."),
        ("Größe", "Eiche", "Küche", "Reise", "Kupfer", "Garten", "Schön", "Hafen"),
    ),
    "jp": Region(
        "ja",
        "¥{:,.0f}",
        150,
        ("価格", "メーカー", "重さ", "次へ", "売り切れ", "本日の新着はありません。"),
        ("木製", "静音", "折畳", "銅", "旅行", "庭", "薄型", "港"),
    ),
}
# The least and the most that a thing costs, and the most tags that it has.
CATEGORIES = {"lamps": (20, 200, 3), "screws": (0.2, 3, 1), "sofas": (600, 4000, 6), "cables": (4, 30, 2)}
EVENTS = ("sale", "sold-out run", "new category", "other region", "quiet day")
_MAKERS = ("Ashby", "Brandt & Co", "Corvo", "Dunmore Works", "Ellery", "3F")
_TAGS = ("new", "gift", "classic", "outdoor", "eco", "compact", "handmade", "bulk")


@dataclass(frozen=True)
class Day:
    events: frozenset[str]
    region: str
    pages: dict[str, str]


class Shop:
    def __init__(self, seed: int) -> None:
        self.seed, dice = seed, Random(seed)
        self.parser = ("plain", "computed", "own parser")[seed % 3]
        self.has_details, self.has_region_argument = dice.random() < 0.6, dice.random() < 0.5
        self.per_page, self.categories = dice.randint(6, 12), dice.sample(list(CATEGORIES), 3)
        self.sale, self.sold_out = dice.randrange(3), dice.randrange(3)  # how its templates show them
        self.is_lasting = seed // 3 % 2 == 1  # its things stay at their addresses, and drift; or each day has new ones

    def day(self, number: int) -> Day:
        """The first day has no event, so that each one comes as news."""
        dice = Random(f"{self.seed} {number}")
        events = frozenset(event for event in EVENTS if number and dice.random() < 0.25)
        if self.is_lasting and not self.has_region_argument:  # known records in another language would be a change
            events -= {"other region"}
        region = dice.choice(list(REGIONS)[1:]) if "other region" in events else "us"
        categories = self.categories[: 3 if "new category" in events else 2]
        links = "".join(f'<li><a href="/c/{name}?page=1">{name.title()}</a></li>' for name in categories)
        pages = {f"{HOST}/": self._page(region, "Shop", f'<ul class="sections">{links}</ul>')}
        for category in categories:
            count = dice.randint(0, 5) if "quiet day" in events else dice.randint(self.per_page, 3 * self.per_page)
            stock = self._catalogue(category, number, dice) if self.is_lasting else [(dice, 1.0)] * count
            start = dice.randrange(len(stock) + 1)
            gone = range(start, start + dice.randint(4, 16)) if "sold-out run" in events else range(0)
            share = dice.choice((0.3, 0.6, 1)) if "sale" in events else 0
            things = [
                self._thing(own_dice, region, category, dice.random() < share, n in gone, drift)
                for n, (own_dice, drift) in enumerate(stock)
            ]
            pages |= self._lists(region, category, things)
            pages |= {HOST + path: self._page(region, name, body) for path, name, _, body in things}
        return Day(events, region, pages)

    def _catalogue(self, category: str, day: int, dice: Random) -> list[tuple[Random, float]]:
        """For each thing on offer, in the day's order: the dice that make it, and how far it has drifted."""
        things = []
        for number in range(3 * self.per_page):
            life = Random(f"{self.seed} {category} {number}")
            arrives, leaves = life.randint(-20, 6), life.randint(1, 30)
            changes = [life.uniform(0.8, 1.25) if life.random() < 0.15 else 1 for _ in range(day)]
            if arrives <= day < leaves:
                things.append((Random(f"{self.seed} {category} thing {number}"), prod(changes)))
        return dice.sample(things, len(things))

    def _thing(
        self, dice: Random, code: str, category: str, on_sale: bool, is_gone: bool, drift: float
    ) -> tuple[str, str, str, str]:
        """Its path, its name, its card and its own page. Its price drifts, and with it at times its name and tags."""
        region, (least, most, tags) = REGIONS[code], CATEGORIES[category]
        key, cost = dice.randrange(10**5, 10**6), dice.uniform(least, most) * region.rate * drift
        name = " ".join(dice.sample(region.names, 2)) + (f" M{dice.randint(3, 12)}" if category == "screws" else "")
        name += " II" * (drift > 1.2)
        price, former = f'<span class="price">{region.money.format(cost)}</span>', region.money.format(cost * 1.3)
        if on_sale:
            price = (
                f'<del class="was">{former}</del> {price}',
                f'{price} <s><span class="price">{former}</span></s>',
                f'<b class="badge">-23%</b> <em class="reduced">{price}</em>',
            )[self.sale]
        if is_gone:
            notice = region.words[4]
            price = (f'<i class="gone">{notice}</i>', f'<span class="price">{notice}</span>', "")[self.sold_out]
        image = f'<img class="photo" src="/img/{"none" if is_gone else key}.jpg">'
        card = f'<li class="thing">{image}<h3><a href="/p/{key}">{name}</a></h3><p class="cost">{price}</p></li>'
        facts = [(region.words[1], dice.choice(_MAKERS)), (region.words[2], f"{dice.randint(1, 90)} kg")]
        facts = [("ISO", "4762")] * (category == "screws") + facts
        rows = "".join(f"<tr><th>{label}</th><td>{value}</td></tr>" for label, value in facts)
        chosen = dice.sample(_TAGS, dice.randint(0, tags)) + ["bargain"] * (drift < 0.9)
        labels = "".join(f'<a class="tag" href="/t/{tag}">{tag}</a> ' for tag in chosen)
        body = f'{image}<p class="cost"><b>{region.words[0]}:</b> {price}</p><table class="facts">{rows}</table>'
        return f"/p/{key}", name, card, f'{body}<div class="tags">{labels}</div>'

    def _lists(self, code: str, category: str, things: list[tuple[str, str, str, str]]) -> dict[str, str]:
        words, pages = REGIONS[code].words, {}
        for number, first in enumerate(range(0, max(len(things), 1), self.per_page), 1):
            cards = "".join(card for _, _, card, _ in things[first : first + self.per_page])
            body = f'<ul class="things">{cards}</ul>' if cards else f'<p class="notice">{words[5]}</p>'
            if first + self.per_page < len(things):
                body += f'<a class="next" href="/c/{category}?page={number + 1}">{words[3]}</a>'
            pages[f"{HOST}/c/{category}?page={number}"] = self._page(code, category.title(), body)
        return pages

    def _page(self, code: str, title: str, body: str) -> str:
        frame = (
            '<nav><a href="/">Home</a> <a href="/help">Help</a></nav><main><h1>{}</h1>{}</main><footer>Shop</footer>'
        )
        head = f'<html lang="{REGIONS[code].language}"><head><title>{title}</title></head>'
        return f"{head}<body>{frame.format(title, body)}</body></html>"


class ShopSpider(Spider):
    name = "shop"
    start_urls = (f"{HOST}/",)
    shop: Shop

    def _all(self, scope: Any, xpath: str) -> list[Any]:
        if self.shop.parser != "own parser":
            return list(scope.xpath(xpath).getall() if re.search(r"(\(\)|@\w+)$", xpath) else scope.xpath(xpath))
        return list((html.fromstring(scope.text) if hasattr(scope, "url") else scope).xpath(xpath))

    def _first(self, scope: Any, xpath: str) -> str | None:
        found = self._all(scope, xpath)[:1] if self.shop.parser == "own parser" else [scope.xpath(xpath).get()]
        return str(found[0]) if found and found[0] else None

    def _item(self, scope: Any, name: str | None) -> dict[str, Any]:
        shown = self._first(scope, ".//span[@class='price']/text()")
        item: dict[str, Any] = {"name": name, "price": shown, "image": self._first(scope, ".//img/@src")}
        if self.shop.parser != "plain":
            digits = re.sub(r"[^\d.]", "", shown or "")
            item["price"] = float(digits) if digits else None
        if self.shop.parser == "computed":
            item |= {"id": sha1(str(name).encode()).hexdigest(), "cents": item["price"] and round(100 * item["price"])}
        return item

    def parse(self, response: Any) -> Iterator[Request]:
        yield from response.follow_all(self._all(response, "//ul[@class='sections']//a/@href"), self.parse_list)

    def parse_list(self, response: Any) -> Iterator[Any]:
        for card in self._all(response, "//li[@class='thing']"):
            if self.shop.has_details:
                yield response.follow(self._first(card, ".//a/@href"), self.parse_thing)
            else:
                yield self._item(card, self._first(card, ".//h3/a/text()"))
        if following := self._first(response, "//a[@class='next']/@href"):
            yield response.follow(following, self.parse_list)

    def parse_thing(self, response: Any) -> Iterator[dict[str, Any]]:
        item = self._item(response, self._first(response, "//h1/text()"))
        item["weight"] = self._first(response, "//table[@class='facts']//tr[last()]/td/text()")
        yield item | {"tags": list(map(str, self._all(response, "//a[@class='tag']/text()"))), "url": response.url}
