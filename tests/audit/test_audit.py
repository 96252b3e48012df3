"""The audit on items alone: which days are breaks, and which are life."""

from random import Random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scrapy_selfheal.audit.baseline import Baseline
from scrapy_selfheal.audit.judge import Circumstances, judge
from scrapy_selfheal.audit.known import KnownRecords
from scrapy_selfheal.audit.summary import KNOWN_RECORDS, Summary
from scrapy_selfheal.audit.tally import Tally

WORDS = ["amber", "brook", "cedar", "dune", "elm", "fern", "gorse", "heath", "iris", "juniper", "kelp", "larch"]
CALM, HEALED, CHANGED = Circumstances(), Circumstances(is_healed=True), Circumstances(has_new_names=True)


def branch(number, day=0):
    dice = Random(number)
    return {
        "url": f"https://bank.test/b/{number}",
        "name": " ".join(dice.sample(WORDS, 3)).title(),
        "photo": f"https://img.bank.test/{number}.jpg?v=1",
        "is_open": number % 5 > 0,
        "month": "May",
        "kind": "ATM" if number % 3 else "Office",
        "fee": round(dice.uniform(2, 90), 2),
        "limit": round(dice.uniform(2, 90), 2),
        "note": f"Open late, says {dice.choice(WORDS)} {dice.choice(WORDS)}" if number % 4 == 0 else None,
        "seen": f"2031-05-{day + 1:02}T04:{number % 60:02}:00",
    }


def branches(numbers=range(100), day=0, change=lambda item: {}):
    return [item | change(item) for item in (branch(number, day) for number in numbers)]


def table_of(items, earlier_keys=(), key_fields=()):
    tally = Tally(1, key_fields)
    for item in items:
        tally.add(item)
    return tally.table(earlier_keys)


class Days:
    def __init__(self, *good_days):
        self.baseline = Baseline()
        for items in good_days:
            assert self.crawl(items) == []

    def crawl(self, items, circumstances=CALM, scope="all", code="first", pages=1):
        """What was found, as (trouble, field)."""
        earlier = self.baseline.usual.tables.get("items")
        tables = {"items": table_of(items, earlier.samples if earlier else ())} if items else {}
        summary = Summary(code, scope, pages=pages, entries=1, tables=tables)
        self.audit, self.baseline = judge(self.baseline, summary, circumstances)
        return [(finding.trouble, finding.field) for finding in self.audit.findings]


BREAKS = {
    "a list falls short": (branches(range(30), 2), [("count", "")]),
    "one page over and over": (branches([*range(10)] * 10, 2), [("repeats", "")]),
    "a column is lost": (branches(day=2, change=lambda _: {"name": ""}), [("fill", "name")]),
    "a flag is spelt anew": (branches(day=2, change=lambda b: {"kind": b["kind"].title()}), [("values", "kind")]),
    "amounts come in cents": (branches(day=2, change=lambda b: {"fee": b["fee"] * 100}), [("values", "fee")]),
    "amounts become words": (branches(day=2, change=lambda _: {"fee": "Ask us"}), [("values", "fee")]),
    "columns change places": (
        branches(day=2, change=lambda b: {"fee": b["limit"], "limit": b["fee"]}),
        [("values", "fee"), ("values", "limit")],
    ),
    "a third is cut off": (branches(range(65), 2), [("count", "")]),
    "a name is lost on many": (
        branches(day=2, change=lambda b: {"name": None} if b["fee"] < 40 else {}),
        [("fill", "name")],
    ),
    "a flag is inverted": (branches(day=2, change=lambda b: {"is_open": not b["is_open"]}), [("values", "is_open")]),
    "amounts become nought": (branches(day=2, change=lambda _: {"fee": 0}), [("values", "fee")]),
    "names are the neighbour's": (
        [item | {"name": branch(n + 1)["name"]} for n, item in enumerate(branches(day=2))],
        [("values", "name")],
    ),
}


@pytest.mark.parametrize(("items", "findings"), BREAKS.values(), ids=BREAKS)
def test_a_break_fails_day_after_day_until_it_is_accepted(items, findings):
    days = Days(branches(day=0), branches(day=1))
    assert [days.crawl(items) for _ in range(5)] == [findings] * 5
    days.baseline = days.baseline.accepted()
    assert days.crawl(items) == []


@pytest.mark.parametrize(("items", "findings"), BREAKS.values(), ids=BREAKS)
def test_a_good_day_after_a_break_passes(items, findings):
    days = Days(branches(day=0), branches(day=1))
    assert days.crawl(items) == findings
    assert (days.crawl(branches(day=3)), days.baseline.rejected) == ([], None)


def test_drift_in_one_field_does_not_bring_back_the_failure_of_another():
    def with_a_new_fee(items):
        return [items[0] | {"fee": 1.25}, *items[1:]]

    days = Days(branches(range(16)))
    lost = branches(range(16), change=lambda _: {"limit": None})
    assert days.crawl(with_a_new_fee(lost), HEALED) == [("fill", "limit")]
    assert (days.crawl(with_a_new_fee(branches(range(16))), HEALED), days.baseline.rejected) == ([], None)


def test_an_output_that_only_a_failed_crawl_had_does_not_keep_it_standing():
    days = Days(branches())
    days.crawl(branches(range(30)))
    days.baseline.rejected.tables["links"] = table_of([{"url": "https://bank.test/"}])
    assert (days.crawl(branches()), days.baseline.rejected) == ([], None)


def test_serial_numbers_do_not_sell_out():
    def numbered(lost):
        return [item | {"id": None if n < lost else str(4000 + n)} for n, item in enumerate(branches())]

    assert Days(numbered(0), numbered(0)).crawl(numbered(50)) == [("fill", "id")]


def test_healed_amounts_of_quite_another_size_are_refuted():
    days = Days(branches(day=0), branches(day=1))
    days.crawl(branches(day=2, change=lambda b: {"fee": round(b["fee"] * 100)}), HEALED)
    assert [(finding.field, finding.refutes) for finding in days.audit.findings] == [("fee", True)]


def test_an_optional_field_of_a_feed_that_no_item_has_is_lost():
    days = Days(branches())
    days.baseline.is_of_feed = True
    assert days.crawl(branches(change=lambda _: {"note": None})) == [("fill", "note")]


LIFE = {
    "records come and go": branches(range(15, 110), 2),
    "all records are new": branches(range(500, 600), 2),
    "another order": branches(range(99, -1, -1), 2),
    "a sale": branches(day=2, change=lambda b: {"fee": round(b["fee"] * 0.7, 2)}),
    "a category has no price": branches(day=2, change=lambda b: {"fee": None} if b["kind"] == "Office" else {}),
    "an optional field ends": branches(day=2, change=lambda _: {"note": None}),
    "pictures get a new host and version": branches(
        day=2, change=lambda b: {"photo": b["photo"].replace("img.", "cdn.").replace("v=1", "v=2")}
    ),
    "another month": branches(day=2, change=lambda _: {"month": "June"}),
    "pictures move": branches(day=2, change=lambda b: {"photo": b["photo"].replace("test/", "test/build-7/")}),
    "a new field": branches(day=2, change=lambda _: {"floor": 2}),
}


@pytest.mark.parametrize("items", LIFE.values(), ids=LIFE)
def test_life_passes(items):
    assert Days(branches(day=0), branches(day=1)).crawl(items) == []


@pytest.mark.parametrize("circumstances", [HEALED, CHANGED], ids=["healed", "new mark-up"])
def test_an_optional_field_that_ends_with_a_change_is_lost_also_once_the_change_is_no_news(circumstances):
    days = Days(branches())
    for day in (circumstances, CALM, CALM):
        assert days.crawl(LIFE["an optional field ends"], day) == [("fill", "note")]


@pytest.mark.parametrize("circumstances", [CALM, CHANGED, HEALED], ids=["calm", "new mark-up", "healed"])
def test_a_fact_that_many_have_lost_fails_whatever_else_has_happened(circumstances):
    items, findings = BREAKS["a name is lost on many"]
    assert Days(branches(day=0), branches(day=1)).crawl(items, circumstances) == findings


def stream(*counts):
    return [branches(range(1000 * day, 1000 * day + count)) for day, count in enumerate(counts)]


def test_a_stream_that_ends_on_a_full_page_has_lost_its_pager_and_one_with_room_left_is_quiet():
    def findings(count):
        days, (*good, last) = Days(), stream(84, 127, 109, count)
        for items in good:
            days.crawl(items, pages=-(-len(items) // 10))
        return days.crawl(last)

    assert (findings(10), findings(7)) == ([("count", "")], [])


@pytest.mark.parametrize("scope", ["all", ""])
def test_nothing_where_there_always_was_much_fails_in_any_scope(scope):
    assert Days(*stream(45, 60, 52)).crawl([], scope=scope) == [("count", "")]


def test_too_many_quiet_days_in_a_row_fail():
    days = Days(*stream(50, 50))
    assert [bool(days.crawl([])) for _ in range(5)] == [False, False, False, True, True]


def test_a_crawl_without_items_clears_no_lost_field():
    days = Days(branches())
    days.crawl(branches(change=lambda _: {"name": None}))
    days.crawl([], scope="")
    assert days.baseline.rejected


def test_a_short_trial_is_no_measure_for_the_whole_site():
    days = Days()
    days.crawl(branches(range(20)), scope="")
    assert days.crawl(branches(range(20)) + branches(range(20, 200), change=lambda _: {"fee": None})) == []


def test_any_object_may_be_a_value():
    class Unprintable:
        def __repr__(self):
            raise ValueError

    def odd(_):
        return {"thing": Unprintable(), "huge": 10**5000}

    assert Days(branches(change=odd)).crawl(branches(change=lambda b: odd(b) | {"name": ""})) == [("fill", "name")]


def test_an_incremental_spider_may_give_little_or_nothing():
    days = Days(branches(range(400)))
    for numbers in (range(400, 406), range(0), range(406, 430), range(430, 431)):
        assert days.crawl(branches(numbers)) == []


def test_a_small_catalogue_that_grows_and_then_loses_its_pager_is_short():
    assert Days(branches(range(20)), branches(range(24))).crawl(branches(range(8))) == [("count", "")]


def test_a_steady_stream_of_new_records_is_judged_by_its_count():
    days = Days(*(branches(range(n * 100, n * 100 + 98 + n)) for n in range(3)))
    assert days.crawl(branches(range(300, 320))) == [("count", "")]


def test_a_longer_session_number_gives_a_relative_link_no_other_form():
    def day(session):
        return branches(change=lambda b: {"url": f"f?p=1110:2:{session}::NO::P2_P_ID:{b['url'][20:]}"})

    assert Days(day(0)).crawl(day(65665688391970)) == []


@pytest.mark.parametrize(
    ("numbers", "scope", "brand", "expected"),
    [
        (range(100, 160), "tools", "Acme", []),
        (range(100, 160), "tools", None, [("fill", "month")]),
        (range(100, 200), "all", "Acme", [("fill", "month")]),
        (range(60), "tools", "Acme", [("fill", "month")]),
    ],
    ids=["another kind", "no field of their own", "the same start URLs", "known records"],
)
def test_only_records_of_another_kind_may_lack_a_usual_field(numbers, scope, brand, expected):
    items = branches(numbers, change=lambda _: {"month": None, "brand": brand})
    assert Days(branches()).crawl(items, scope=scope) == expected


@pytest.mark.parametrize(("scope", "expected"), [("private sellers", []), ("all", [("fill", "month")])])
def test_a_spider_may_leave_a_field_out_of_the_records_of_other_start_urls(scope, expected):
    items = branches(range(100, 200), change=lambda _: {"month": None})
    assert Days(branches()).crawl(items, Circumstances(withheld=frozenset({"month"})), scope) == expected


@pytest.mark.parametrize("scope", ["", "other start URLs"])
def test_a_part_of_a_crawl_is_judged_by_its_fields_alone(scope):
    days = Days(branches())
    assert days.crawl(branches(range(20)), scope=scope) == []
    assert days.crawl(branches(range(20), change=lambda _: {"name": None}), scope=scope) == [("fill", "name")]


def test_a_small_crawl_does_not_clear_a_short_one():
    days = Days(branches())
    days.crawl(branches(range(30)))
    assert days.crawl(branches(range(5)), scope="") == []
    assert days.baseline.rejected


def test_known_records_refute_healed_values_and_show_the_same_record():
    days = Days(branches(day=0), branches(day=1))
    days.crawl(branches(day=2, change=lambda b: {"fee": b["limit"]}), HEALED)
    [finding] = days.audit.findings
    assert (finding.field, finding.refutes, len(finding.examples)) == ("fee", True, 3)
    assert "it now has the values that limit had" in finding.detail
    assert set(finding.examples) <= {(str(b["fee"]), str(b["limit"])) for b in branches()}


@pytest.mark.parametrize(("field", "written"), [("name", " {}."), ("photo", "https://img.bank.test/large/{}.webp")])
def test_values_that_are_only_written_in_another_way_or_moved_fail_and_refute_nothing(field, written):
    days, items = Days(branches(day=0), branches(day=1)), branches(change=lambda b: {field: written.format(b["name"])})
    assert days.crawl(items, HEALED) == [("values", field)]
    assert not days.audit.findings[0].refutes


def test_a_field_that_changes_daily_is_not_held_to_its_old_values():
    def stock(day):
        return branches(day=day, change=lambda b: {"fee": round(Random(f"{b['url']}{day}").uniform(2, 90), 2)})

    assert Days(stock(0), stock(1)).crawl(stock(2), HEALED) == []


def test_after_an_edit_a_field_that_is_still_named_and_lost_is_told_once():
    days, items = Days(branches()), branches(change=lambda _: {"name": None, "kind": None, "fee": "free"})
    edited = Circumstances(named={"url", "name", "fee"})
    assert [days.crawl(items, edited, code="second") for _ in range(2)] == [[("fill", "name")], []]


def test_a_rank_is_no_identity():
    def chart(numbers):
        return table_of(
            {"rank": rank, "name": branch(n)["name"], "fee": branch(n)["fee"]} for rank, n in enumerate(numbers)
        )

    known = KnownRecords(chart(range(40)), chart(range(39, -1, -1)))
    assert (known.key, known.agreeing("name"), known.agreeing("rank")) == ("name", len(known.pairs), 0)


def test_named_key_fields_identify_a_record_together():
    def prices(step):
        rows = ({"shop": n % 5, "thing": n // 5, "price": n + step * (n % 2)} for n in range(40))
        return table_of(rows, key_fields=["shop", "thing"])

    known = KnownRecords(prices(0), prices(100))
    assert (known.key, len(known.pairs), known.agreeing("price")) == ("shop+thing", 40, 20)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 5))
def test_the_same_records_are_picked_in_any_order_and_by_any_number_of_workers(seed, workers):
    items = branches(range(400))
    whole = table_of(items).samples["url"].records.keys()
    Random(seed).shuffle(items)
    baseline = Baseline()
    for worker in range(workers):
        baseline = baseline.after(Summary(pages=1, tables={"items": table_of(items[worker::workers])}))
    assert baseline.usual.tables["items"].samples["url"].records.keys() == whole
    assert len(whole) == KNOWN_RECORDS


def test_what_is_stored_stays_level_as_a_crawl_grows():
    small, large = (len(msgspec.json.encode(table_of(branches(range(count))))) for count in (500, 10_000))
    assert large < 1.1 * small


def test_no_secret_is_kept():
    secret = "Zq81kLm0099887766aa"
    items = branches(range(5), change=lambda b: {"api_key": secret, "url": f"{b['url']}?token={secret}"})
    assert secret.encode() not in msgspec.json.encode(table_of(items))
