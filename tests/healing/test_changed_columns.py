"""Whole columns in another form: day and month in each other's place, and dates among other dates."""

from datetime import date, datetime, timedelta

import pytest

from scrapy_selfheal.audit.baseline import Audit, FieldRow
from scrapy_selfheal.wording import audit_rows
from tests.healing.bench import Bench
from tests.healing.test_odd_texts import DATES, DAYS, by_date, cutting, feed, listing, rows_of, skipping, with_last

MIXED = [date(2031, month, day) for month, day in enumerate((14, 3, 9, 27, 5, 1, 30, 2), 1)]
EARLY = [date(2031, month, month + 2) for month in range(1, 9)]  # each is a date in either order
LATER = [day + timedelta(days=365) for day in EARLY]
ONE_LATE = with_last(EARLY, date(2031, 8, 25))


def month_first(days):
    return [f"{day:%m/%d/%Y}" for day in days]


def day_first(days):
    return [f"{day:%d/%m/%Y}" for day in days]


def by_format(response):
    for act, text in rows_of(response):
        yield {"act": act, "on": datetime.strptime(text, "%m/%d/%Y").date()}


def by_splitting(response):
    for act, text in rows_of(response):
        month, day, year = map(int, text.split("/"))
        yield {"act": act, "on": date(year, month, day)}


def by_json(response):
    for gig in response.json()["gigs"]:
        yield {"act": gig["act"], "on": datetime.strptime(gig["at"], "%m/%d/%Y").date()}


def by_country(response):
    for act, text in rows_of(response):
        yield {"act": act, "on": datetime.strptime(text, "%d/%m/%Y" if "Leeds" in response.text else "%m/%d/%Y").date()}


def dates_of(outcome):
    return [item["on"] for item in outcome.items]


TURNED = {
    "a format": (by_format, listing, MIXED, MIXED),
    "no format": (by_splitting, listing, MIXED, MIXED),
    "JSON": (by_json, feed, MIXED, MIXED),
    "only the format shows the old order": (by_format, listing, LATER, MIXED),
    "one date and known ones show the new order": (by_format, listing, EARLY, ONE_LATE),
}


@pytest.mark.parametrize(("callback", "site", "old", "new"), TURNED.values(), ids=TURNED)
def test_day_and_month_are_put_back_in_the_whole_column(callback, site, old, new, store_path):
    bench = Bench(callback, store_path)
    bench.crawl(site(month_first(old)))
    for _ in range(2):
        [after] = bench.crawl(site(day_first(new)))
        assert dates_of(after) == new


def test_a_page_that_fits_either_order_follows_the_one_before_it(store_path):
    def site(write):
        return listing(write(MIXED)) | {"/gigs/2": listing(write(LATER))["/gigs"]}

    bench = Bench(by_format, store_path)
    bench.crawl(site(month_first))
    assert list(map(dates_of, bench.crawl(site(day_first)))) == [MIXED, LATER]


UNPROVEN = {
    "a slip beside the old order": (MIXED, with_last(month_first(MIXED), "25/08/2031")),
    "a slip beside known dates": (EARLY, with_last(month_first(EARLY), "25/08/2031")),
    "one date and no known one": (LATER, day_first(ONE_LATE)),
    "no date at all": (EARLY, with_last(month_first(EARLY), "99/00/2031")),
}


@pytest.mark.parametrize(("old", "new"), UNPROVEN.values(), ids=UNPROVEN)
def test_one_date_turns_no_column(old, new, store_path):
    bench = Bench(by_format, store_path, may_raise=True)
    bench.crawl(listing(month_first(old)))
    [after] = bench.crawl(listing(new))
    assert not after.visit.is_restored


def test_a_spider_that_knows_both_orders_is_left_to_itself(store_path):
    bench = Bench(by_country, store_path)
    bench.crawl(listing(month_first(MIXED)))
    [after] = bench.crawl({"/gigs": listing(day_first(MIXED))["/gigs"].replace("Owls", "Leeds")})
    assert dates_of(after) == MIXED


def among_others(template):
    return [
        template.format(on=on, sale=f"{day - timedelta(days=9):%B %d, %Y}") for on, day in zip(DATES, DAYS, strict=True)
    ]


@pytest.mark.parametrize("template", ["Plays {on} (on sale {sale})", "On sale {sale} | Plays: {on}"])
def test_known_records_show_which_date_of_a_text_is_the_old_one(template, store_path):
    bench = Bench(by_date, store_path)
    [before] = bench.crawl(listing(DATES))
    [after] = bench.crawl(listing(among_others(template)))
    assert after.items == before.items


@pytest.mark.parametrize("callback", [cutting, skipping])
def test_a_second_date_stays_for_a_spider_that_does_not_raise_on_it(callback, store_path):
    bench, site = Bench(callback, store_path), listing(among_others("{on} (on sale {sale})"))
    bench.crawl(listing(DATES))
    [after] = bench.crawl(site)
    assert after.page == site["/gigs"]


def test_the_audits_table_does_not_call_a_field_ok_whose_known_records_differ():
    rows = [FieldRow("item:dict", name, 1.0, 1.0, agreeing, 3) for name, agreeing in (("act", 3), ("on", 0))]
    assert [row[-1] for row in audit_rows(Audit(True, [], {}, rows))] == ["ok", "differs"]
