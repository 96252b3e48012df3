"""What is read from a spider's source about the keys of its items."""

import dataclasses
from datetime import date, datetime

import pytest
import scrapy

from scrapy_selfheal.crawl.source import SpiderSource

SHOP = "quill"
RUN = f"run-{datetime.now():%Y%m%d%H%M%S}"
GRADES = {"good": 2, "poor": 1}


@dataclasses.dataclass
class Note:
    kind: str
    text: str
    language: str = "en"


def parse_day(text):
    return datetime.strptime(text, "%d %b %Y").date().isoformat()


class Sample(scrapy.Spider):
    name = "sample"
    region = "north"

    def parse(self, response):
        size = None
        if found := response.css(".size::text").get():
            size = int(found)
        item = {
            "shop": SHOP,
            "run": RUN,
            "region": self.region,
            "channels": ["web", "post"],
            "flagged": False,
            "count": 0,
            "plain": response.css("h1::text").get(),
            "blank": response.css("h2::text").get(default="").strip(),
            "word": response.css("h3::text").get("n/a").upper(),
            "either": response.css("h4::text").get() or "none",
            "figure": float(response.css("h5::text").re_first(r"\d+", "0")),
            "joined": " ".join(response.css("p::text").getall()),
            "size": size,
            "grade": GRADES.get(response.css("i::text").get(), 0),
            "ready": "Sold out" not in response.text,
            "day": parse_day(response.css("time::text").get()),
            "today": date.today(),
            "slug": response.url.split("/")[-1],
        }
        if response.css(".flag"):
            item["flagged"] = True
            item["reason"] = response.css(".flag::text").get()
        for _ in response.css("li"):
            item["count"] += 1
        yield item
        if response.css(".note"):
            note = Note("remark", response.css(".note::text").get())
            yield note

    def parse_offer(self, response):
        if response.css(".sale"):
            yield {"deal": "sale", "title": response.css("h1::text").get()}
        else:
            yield {"deal": "usual", "title": response.css("h1::text").get()}


@pytest.fixture(scope="module")
def hints():
    return SpiderSource(Sample()).assignments.hints


def test_only_unconditional_literals_are_fixed(hints):
    assert {key: hint.fixed for key, hint in hints.items() if hint.fixed} == {
        "shop": ("str:quill",),
        "channels": ("str:post", "str:web"),
        "kind": ("str:remark",),
        "language": ("str:en",),
    }


@pytest.mark.parametrize(
    ("key", "absent"),
    [
        ("plain", "none:"),
        ("blank", "str:"),
        ("word", "str:N/A"),
        ("either", "str:none"),
        ("figure", "float:0.0"),
        ("joined", "str:"),
        ("size", "none:"),
        ("grade", "int:0"),
        ("reason", "omitted"),
        ("day", ""),
    ],
)
def test_defaults(hints, key, absent):
    assert hints[key].absent == absent


def test_tables_formats_and_sources(hints):
    assert hints["grade"].tables == ((("good", "int:2"), ("poor", "int:1")),)
    assert hints["ready"].tables == ((("Sold out", "bool:False"),),)
    assert hints["day"].date_formats == ("%d %b %Y",)
    assert hints["today"].uses == ("clock", "computed")
    assert hints["slug"].uses == ("computed", "url")


def test_a_spider_without_source_gives_no_hints():
    namespace = {"__name__": __name__, "Spider": scrapy.Spider}
    exec("class Typed(Spider):\n name = 'typed'\n def parse(self, response): yield {'shop': 'quill'}", namespace)
    source = SpiderSource(namespace["Typed"]())
    assert source.assignments.hints == {}
    assert "str:quill" in source.code.literals
