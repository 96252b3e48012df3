"""Texts that a callback still gets, in a form that it cannot parse."""

import json
import re
from datetime import date, datetime, timedelta
from decimal import Decimal

import pytest

from scrapy_selfheal.model.finding import Verdict
from tests.healing.bench import Bench

DAYS = [date(2031, 1, 14) + timedelta(days=33 * n) for n in range(8)]  # the last is 2 September
ACTS = ["Owls", "Brass Five", "Tin Choir", "Low Tide", "Ferns", "Ada Quartet", "Moth", "Night Bus"]
DATES = [f"{day:%B} {day.day}, {day.year}" for day in DAYS]
TIMED = [f"{text} - 19:30" for text in DATES]
HOURS = [f"0{n + 1}:30-2{n % 3}:00" for n in range(8)]
FEES = [f"{n + 11}.50" for n in range(8)]


def listing(texts, name="when"):
    rows = "".join(
        f'<li class="gig"><b>{act}</b><span class="{name}">{text}</span></li>'
        for act, text in zip(ACTS, texts, strict=True)
    )
    return {"/gigs": f"<html><body><h1>Gigs</h1><ul>{rows}</ul></body></html>"}


def feed(values):
    return {"/gigs": json.dumps({"gigs": [{"act": act, "at": at} for act, at in zip(ACTS, values, strict=True)]})}


def with_last(texts, last):
    return [*texts[:-1], last]


def rows_of(response):
    return [(gig.css("b::text").get(), gig.css(".when::text").get()) for gig in response.css(".gig")]


def by_date(response):
    for act, text in rows_of(response):
        yield {"act": act, "on": datetime.strptime(text, "%B %d, %Y")}


def by_date_and_time(response):
    for act, text in rows_of(response):
        yield {"act": act, "on": datetime.strptime(text.replace(" - ", " "), "%B %d, %Y %H:%M")}


def by_hours(response):
    for act, text in rows_of(response):
        yield {"act": act, "hours": [datetime.strptime(end, "%H:%M").hour for end in text.split("-")]}


def by_markup(response):
    for gig in response.css(".gig"):
        text = gig.css(".when").get().split(">")[1].split("<")[0]
        yield {"act": gig.css("b::text").get(), "on": datetime.strptime(text, "%B %d, %Y")}


def by_fee(response):
    for act, text in rows_of(response):
        yield {"act": act, "fee": float(text)}


def with_status(response):
    for act, text in rows_of(response):
        yield {"act": act, "is_off": "cancel" in text.lower(), "on": datetime.strptime(text, "%B %d, %Y")}


def with_the_text(response):
    for act, text in rows_of(response):
        yield {"act": act, "text": text, "on": datetime.strptime(text, "%B %d, %Y")}


def day_of(text):
    return datetime.strptime(text, "%B %d, %Y")


def skipping(response):
    for act, text in rows_of(response):
        try:
            on = day_of(text)
        except ValueError:
            continue
        yield {"act": act, "on": on}


def by_pattern(response):
    for act, text in rows_of(response):
        if found := re.search(r"[A-Z][a-z]+ \d+, \d{4}", text):
            yield {"act": act, "on": day_of(found[0])}


def cutting(response):
    for act, text in rows_of(response):
        yield {"act": act, "on": day_of(text.split("(")[0].strip())}


def by_either_format(response):
    for act, text in rows_of(response):
        yield {"act": act, "on": datetime.strptime(text, "%Y-%m-%d" if text[0].isdigit() else "%B %d, %Y")}


def json_dates(response):
    for gig in response.json()["gigs"]:
        yield {"act": gig["act"], "on": datetime.strptime(gig["at"], "%B %d, %Y")}


def json_decimals(response):
    for gig in response.json()["gigs"]:
        yield {"act": gig["act"], "fee": Decimal(gig["at"])}


def json_floats(response):
    for gig in response.json()["gigs"]:
        yield {"act": gig["act"], "fee": float(gig["at"])}


HEALED = {
    "one short month": (by_date, listing, DATES, with_last(DATES, "Sept. 2, 2031")),
    "one in figures": (by_date, listing, DATES, with_last(DATES, "2031-09-02")),
    "one with its weekday": (by_date, listing, DATES, with_last(DATES, "Tuesday, September 2nd, 2031")),
    "a starred remark": (by_date, listing, DATES, with_last(DATES, f"{DATES[-1]} *new venue")),
    "a remark that is not the status": (with_status, listing, DATES, with_last(DATES, f"{DATES[-1]} (seated)")),
    "a caption in mark-up that is cut": (by_markup, listing, DATES, [f"Doors: {text}" for text in DATES]),
    "words in front of all": (by_date, listing, DATES, [f"Plays on {text}" for text in DATES]),
    "the time first": (by_date_and_time, listing, TIMED, with_last(TIMED, "7.30 p.m., 2 Sep 2031")),
    "hours with dots": (by_hours, listing, HOURS, [text.lstrip("0").replace(":", ".") for text in HOURS]),
    "a star on an amount": (by_fee, listing, FEES, with_last(FEES, "18.50*")),
    "all, where it skips": (skipping, listing, DATES, [day.isoformat() for day in DAYS]),
    "all, where a pattern seeks": (by_pattern, listing, DATES, [day.isoformat() for day in DAYS]),
    "one date in JSON": (json_dates, feed, DATES, with_last(DATES, "Sept. 2, 2031")),
    "numbers for numerals": (json_decimals, feed, FEES, list(map(float, FEES))),
}
STILL_RAISES = {
    "a status that it looks for": (with_status, DATES, f"{DATES[-1]} (cancelled)"),
    "a text that it passes on": (with_the_text, DATES, f"{DATES[-1]} (seated)"),
    "a second date": (by_date, DATES, f"{DATES[-1]} (moved to October 9)"),
    "loose words in front of one": (by_date, DATES, f"Not before {DATES[-1]}"),
    "loose words behind": (by_date, DATES, f"{DATES[-1]} or later"),
    "no year": (by_date, DATES, "September 2"),
    "a time that has no place": (by_date, DATES, f"{DATES[-1]} - 19:30"),
    "no time": (by_date_and_time, TIMED, DATES[-1]),
    "a zone": (by_date_and_time, TIMED, f"{TIMED[-1]} (UTC)"),
    "day or month first": (by_date, DATES, "02/09/2031"),
    "a choice of hours": (by_hours, HOURS, "08:30 or 21:00"),
    "a unit": (by_fee, FEES, "18.50 AUD"),
    "another amount": (by_fee, FEES, "Deposit: 18.50"),
}
UNEDITED = {
    "one that it skips": (skipping, listing, DATES, with_last(DATES, "Sept. 2, 2031")),
    "remarks that it skips": (skipping, listing, DATES, [f"{text} (off)" for text in DATES]),
    "a remark outside its pattern": (by_pattern, listing, DATES, with_last(DATES, f"{DATES[-1]} (seated)")),
    "a remark that it cuts off": (cutting, listing, DATES, with_last(DATES, f"{DATES[-1]} (seated)")),
    "its other format": (by_either_format, listing, DATES, with_last(DATES, "2031-09-02")),
    "a whole amount": (by_fee, listing, FEES, with_last(FEES, "18")),
    "numbers that it reads": (json_floats, feed, FEES, list(map(float, FEES))),
}


@pytest.mark.parametrize(("callback", "site", "old", "new"), HEALED.values(), ids=HEALED)
def test_the_callback_gets_the_old_form(callback, site, old, new, store_path):
    bench = Bench(callback, store_path)
    [before] = bench.crawl(site(old))
    for _ in range(2):
        [after] = bench.crawl(site(new))
        assert repr(after.items) == repr(before.items)
        assert after.visit.verdict == Verdict.HEALED


@pytest.mark.parametrize(("callback", "old", "last"), STILL_RAISES.values(), ids=STILL_RAISES)
def test_a_text_that_may_say_something_else_is_left(callback, old, last, store_path):
    bench = Bench(callback, store_path)
    bench.crawl(listing(old))
    with pytest.raises(ValueError, match=r"time data|unconverted|could not convert"):
        bench.crawl(listing(with_last(old, last)))


@pytest.mark.parametrize(("callback", "site", "old", "new"), UNEDITED.values(), ids=UNEDITED)
def test_what_the_spider_provides_for_is_not_edited(callback, site, old, new, store_path):
    bench = Bench(callback, store_path)
    bench.crawl(site(old))
    [after] = bench.crawl(site(new))
    assert after.page == site(new)["/gigs"]


def test_only_the_odd_text_is_spliced_and_the_remark_is_told(store_path):
    bench = Bench(by_date, store_path)
    bench.crawl(listing(DATES))
    [after] = bench.crawl(listing(with_last(DATES, f"{DATES[-1]} (seated)")))
    assert after.page == listing(DATES)["/gigs"]
    assert "'(seated)'" in after.visit.worst.fields[".when::text"].reason


def test_a_restored_page_has_its_odd_text_rewritten_too(store_path):
    bench = Bench(by_date, store_path)
    [before] = bench.crawl(listing(DATES))
    [after] = bench.crawl(listing(with_last(DATES, f"{DATES[-1]} (seated)"), name="day"))
    assert after.items == before.items


def test_an_odd_text_is_noticed_on_a_page_that_is_not_sampled(store_path):
    bench, page = Bench(by_date, store_path), listing(DATES)["/gigs"]
    site = {f"/gigs/{n}": page.replace("Owls", f"Owls {n}") for n in range(41)}
    before = bench.crawl(site)
    after = bench.crawl(site | {"/gigs/40": site["/gigs/40"].replace("September", "Sept.")})
    assert not after[-1].visit.is_sampled
    assert after[-1].items == before[-1].items
    assert not any(outcome.visit.is_restored for outcome in after[:-1])
