"""A callback that fails on one record gets the rest of its page, and has each record once."""

import asyncio
import json
from datetime import datetime

import pytest
from lxml import html
from scrapy import Request, Spider
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule

from scrapy_selfheal.crawl.resuming.attempts import MOST_ODD_RECORDS

FERRIES = ["Alder", "Birch", "Cedar", "Damson", "Elder", "Fir", "Gorse", "Hazel"]
SEATS = {name: 41 + 7 * n for n, name in enumerate(FERRIES)}
ODD = "ask the purser"
seen = []  # what callbacks have written down


def timetable(odd=(), seats=SEATS, row="ferry"):
    rows = [f'<li class="{row}"><b>{n}</b> <i>{ODD if n in odd else count}</i></li>' for n, count in seats.items()]
    half = len(rows) // 2
    piers = {"North": rows[:half], "South": rows[half:]}
    body = "".join(f"<section><h2>{pier}</h2><ul>{''.join(rows)}</ul></section>" for pier, rows in piers.items())
    return {"/": f'<html><body><h1>Ferries</h1>{body}<a href="/fares">Fares</a></body></html>'}


def api(odd=()):
    rows = [{"name": name, "seats": ODD if name in odd else count} for name, count in SEATS.items()]
    return {"/": (200, "application/json", json.dumps({"ferries": rows, "port": "Oban"}, indent=1))}


def ferry(row):
    return {"name": row.css("b::text").get(), "seats": int(row.css("i::text").get())}


def plain(self, response):
    for row in response.css("li.ferry"):
        seen.append(row.css("b::text").get())
        yield ferry(row)


async def awaiting(self, response):
    for row in response.css("li"):
        await asyncio.sleep(0)
        yield ferry(row)


def returning(self, response):
    items = []
    for row in response.css("li"):
        items.append(ferry(row))
    return items


def listing(self, response):
    return [ferry(row) for row in response.css("li")]


def lazily(self, response):
    yield from (ferry(row) for section in response.css("section") for row in section.css("li"))


def with_lxml(self, response):
    for row in html.fromstring(response.text).xpath("//li"):
        yield {"name": row.findtext("b"), "seats": int(row.findtext("i"))}


async def coroutine(self, response):
    return returning(self, response)


def grouped(self, response):
    yield {"title": response.css("h1::text").get()}
    for section in response.css("section"):
        pier = section.css("h2::text").get()
        yield {"heading": pier}
        for row in section.css("li"):
            yield ferry(row) | {"pier": pier}


def sliced(self, response):
    rows = response.css("li")
    for row in rows[1:6]:
        yield ferry(row)


def alternate(self, response):
    for row in response.css("li")[::2]:
        yield ferry(row)


def by_position(self, response):
    for n, row in enumerate(response.css("li")):
        if n == 0:
            continue
        yield ferry(row)


def ferries_in(rows):
    for row in rows:
        yield ferry(row)


def through_a_generator(self, response):
    for item in ferries_in(response.css("li")):
        yield item | {"port": "Oban"}


def seats_by_name(response):
    found = {}
    for row in response.css("li"):
        found[row.css("b::text").get()] = int(row.css("i::text").get())
    return found


def with_a_look_up(self, response):
    seats = seats_by_name(response)
    for name in FERRIES:
        if seats.get(name):
            yield {"name": name, "seats": seats[name]}


def from_json(self, response):
    data = response.json()
    for row in data["ferries"]:
        row["seats"] = int(row.pop("seats"))
        yield row | {"port": data["port"]}


def from_loaded_json(self, response):
    for row in json.loads(response.text)["ferries"][1:]:
        yield {"name": row["name"], "seats": int(row["seats"])}


def spider_with(callback):
    return type("Ferries", (Spider,), {"name": "ferries", "parse": callback})


@pytest.mark.parametrize("odd", [("Cedar", "Elder"), ("Alder", "Damson", "Hazel")], ids=["inside", "at the ends"])
@pytest.mark.parametrize(
    "callback",
    [
        *(plain, awaiting, returning, coroutine, grouped, sliced, alternate, by_position),
        *(listing, lazily, with_lxml, through_a_generator, with_a_look_up, from_json, from_loaded_json),
    ],
)
def test_all_other_records_come_once_and_in_order(story, callback, odd):
    site, spider = api if "json" in callback.__name__ else timetable, spider_with(callback)
    good = story.learn(spider, site()).items
    result = story.crawl(spider, site(odd))
    assert result.items == [item for item in good if item.get("name") not in odd]
    assert result.stats["spider_exceptions/ValueError"] == len(good) - len(result.items)
    assert result.stats["selfheal/incidents/needing_person"]
    assert not {"selfheal/pages/healthy", "selfheal/pages/healed"} & result.stats.keys()


def test_the_warning_names_the_record_the_exception_and_the_line(story):
    spider = spider_with(plain)
    story.learn(spider, timetable())
    seen.clear()
    warning = story.crawl(spider, timetable(["Cedar"])).warnings[0]
    line = f"test_odd_records.py:{ferry.__code__.co_firstlineno + 1}"
    assert all(part in warning for part in (f"'Cedar {ODD}'", "ValueError", line))
    assert seen == FERRIES


def test_a_restored_page_is_resumed(story):
    spider = spider_with(plain)
    good = story.learn(spider, timetable()).items
    result = story.crawl(spider, timetable(["Cedar"], row="sailing"))
    assert [item for item in result.items if item["name"] != "Cedar"] == good[:2] + good[3:]
    assert "selfheal/pages/healed" not in result.stats


def test_requests_around_the_loop_are_made_once_and_arguments_are_kept(site, crawl):
    class Ferries(Spider):
        name = "ferries"

        async def start(self):
            yield Request(site.url, self.rows, cb_kwargs={"port": "Oban"})

        def rows(self, response, port):
            yield response.follow("/before", self.ignore, dont_filter=True)
            for row in response.css("li"):
                yield ferry(row) | {"port": port}
            yield response.follow("/after", self.ignore, dont_filter=True)

        def ignore(self, response):
            pass

    site.pages = timetable()
    good = crawl(Ferries).items
    site.pages, site.requested = timetable(["Birch", "Fir"]), []
    assert crawl(Ferries).items == [item for item in good if item["name"] not in ("Birch", "Fir")]
    assert sorted(site.requested) == ["/", "/after", "/before"]


@pytest.mark.parametrize("callback", [plain, awaiting])
def test_the_callback_of_a_rule_is_resumed_and_its_links_are_followed(site, crawl, callback):
    rules = [Rule(LinkExtractor(), "rows", follow=True)]
    spider = type("Ferries", (CrawlSpider,), {"name": "ferries", "rules": rules, "rows": callback})
    home = {"/": '<html><body><a href="/list">Timetable</a></body></html>'}
    site.pages = home | {"/list": timetable()["/"]}
    good = crawl(spider, start_urls=[site.url]).items
    site.pages, site.requested = home | {"/list": timetable(["Cedar"])["/"]}, []
    assert crawl(spider, start_urls=[site.url]).items == good[:2] + good[3:]
    assert site.requested == ["/", "/list", "/fares"]


def ranked(self, response):
    for rank, row in enumerate(response.css("li"), 1):
        yield ferry(row) | {"rank": rank}


def counting(self, response):
    rank = 0
    for row in response.css("li"):
        rank = rank + 1
        yield ferry(row) | {"rank": rank}


def with_a_running_heading(self, response):
    pier = None
    for row in response.css("h2, li"):
        if row.root.tag == "h2":
            pier = row.css("::text").get()
            continue
        yield ferry(row) | {"pier": pier}


def with_a_total(self, response):
    rows = response.css("li")
    for row in rows:
        yield ferry(row) | {"of": len(rows)}


def flagship(response):
    return response.css("b::text").get()


def with_the_first_record(self, response):
    for row in response.css("li"):
        yield ferry(row) | {"flagship": flagship(response)}


def with_a_write(self, response):
    seen.append(response.url)
    for row in response.css("li"):
        yield ferry(row)


def with_a_stamp(self, response):
    yield {"at": datetime.now().year}
    for row in response.css("li"):
        yield ferry(row)


def summing(self, response):
    seats = []
    for row in response.css("li"):
        seats.append(int(row.css("i::text").get()))
    yield {"title": response.css("h1::text").get(), "seats": sum(seats)}


def with_a_list_field(self, response):
    yield {"title": response.css("h1::text").get(), "seats": [ferry(row)["seats"] for row in response.css("li")]}


def refusing(self, response):
    for row in response.css("li"):
        if ODD in row.get():
            raise ValueError("no seats")
        yield ferry(row)


def in_another_order(self, response):
    for row in sorted(response.css("li"), key=lambda row: row.get()):
        yield ferry(row)


def is_left_alone(story, spider, settings=None):
    seen.clear()
    wanted, plainly_seen = story.crawl(spider, timetable(["Cedar"]), addon=False), list(seen)
    seen.clear()
    result = story.crawl(spider, timetable(["Cedar"]), settings)
    is_resumed = any("on the record" in warning for warning in result.warnings)
    return not is_resumed and result.items[: len(wanted.items)] == wanted.items and seen == plainly_seen


@pytest.mark.parametrize(
    "callback",
    [
        *(ranked, counting, with_a_running_heading, with_a_total, with_the_first_record),
        *(with_a_write, with_a_stamp, summing, with_a_list_field, refusing, in_another_order),
    ],
)
def test_a_callback_is_not_resumed_if_that_could_change_a_value_or_do_something_twice(story, callback):
    spider = spider_with(callback)
    story.learn(spider, timetable())
    assert is_left_alone(story, spider)


def sailings(dates):
    return timetable(seats=dict(zip(FERRIES, dates, strict=True)))


def by_day(self, response):
    for row in response.css("li"):
        yield {"name": row.css("b::text").get(), "on": datetime.strptime(row.css("i::text").get(), "%m/%d/%Y")}


def with_the_days_text(self, response):
    for row in response.css("li"):
        text = row.css("i::text").get()
        yield {"text": text, "on": datetime.strptime(text, "%m/%d/%Y")}


def by_fare(self, response):
    for row in response.css("li"):
        yield {"name": row.css("b::text").get(), "fare": float(row.css("i::text").get())}


SAILINGS = [f"0{month}/{day}/2031" for month, day in enumerate(("14", "03", "09", "27", "06", "01", "30", "02"), 1)]
DAY_FIRST = [f"{text[3:5]}/{text[:2]}/2031" for text in SAILINGS]
OTHER_FORMS = {
    "dates that it also passes on": (with_the_days_text, SAILINGS, DAY_FIRST),
    "one date in each order": (by_day, SAILINGS, [*DAY_FIRST[:6], *SAILINGS[6:]]),
    "amounts": (by_fare, [f"120{n}.5" for n in range(8)], [f"1.20{n}" if n % 2 else f"1.20{n},5 kr" for n in range(8)]),
}


@pytest.mark.parametrize(("callback", "old", "new"), OTHER_FORMS.values(), ids=OTHER_FORMS)
def test_nor_if_a_column_has_another_form(story, callback, old, new):
    spider = spider_with(callback)
    story.learn(spider, sailings(old))
    result = story.crawl(spider, sailings(new))
    assert result.stats["spider_exceptions/ValueError"] == 1
    assert not any("on the record" in warning for warning in result.warnings)


def test_one_date_in_the_other_order_is_an_odd_record(story):
    spider = spider_with(by_day)
    good = story.learn(spider, sailings(SAILINGS)).items
    assert story.crawl(spider, sailings([DAY_FIRST[0], *SAILINGS[1:]])).items == good[1:]


def test_nor_if_it_has_never_worked_or_has_always_raised_there(story):
    spider = spider_with(plain)
    assert is_left_alone(story, spider)
    story.crawl(spider, timetable())
    assert is_left_alone(story, spider)


class Nearer:
    async def process_spider_output(self, response, result, spider=None):
        async for thing in result:
            yield thing


@pytest.mark.parametrize("settings", [{"SELFHEAL_MODE": "report"}, {"SPIDER_MIDDLEWARES": {Nearer: 990}}])
def test_nor_in_report_mode_or_past_another_middleware(story, settings):
    spider = spider_with(plain)
    story.learn(spider, timetable())
    assert is_left_alone(story, spider, settings)


def test_the_attempts_are_bounded(story):
    spider, seats = spider_with(plain), {f"Ferry {n}": 100 + n for n in range(2 * MOST_ODD_RECORDS)}
    story.learn(spider, timetable(seats=seats))
    result = story.crawl(spider, timetable(list(seats)[1:], seats))
    assert result.stats["spider_exceptions/ValueError"] == MOST_ODD_RECORDS + 1
    assert "did not get to the end" in result.warnings[0]


def test_later_exceptions_do_not_count_towards_closing_the_crawl(story):
    spider = spider_with(plain)
    story.learn(spider, timetable())
    result = story.crawl(spider, timetable(["Birch", "Fir"]), {"CLOSESPIDER_ERRORCOUNT": 2})
    assert (len(result.items), result.stats["finish_reason"]) == (6, "finished")


def test_pages_on_which_the_callback_has_always_raised_are_healed(story):
    def site(row):
        pages = {}
        for n in range(8):
            seats = {f"{name} {n}": count + n for name, count in SEATS.items()}
            pages[f"/day/{n}"] = timetable([f"Hazel {n}"] if n % 4 == 2 else [], seats, row)["/"]
        return pages

    spider = spider_with(plain)
    good = story.crawl(spider, site("ferry"), in_turn=True).items
    result = story.crawl(spider, site("sailing"), in_turn=True)
    assert sorted(result.items, key=repr) == sorted(good, key=repr)
    assert result.stats["selfheal/pages/healed"] == 8
