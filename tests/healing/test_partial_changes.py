"""Changes that reach only some pages, or that come in the middle of a crawl."""

from itertools import count

import pytest

from scrapy_selfheal.model.finding import Verdict
from tests.healing.bench import Bench
from tests.healing.test_restored_pages import LAMPS, PRODUCT, by_class, html, many, site

RENAMED = PRODUCT.replace('"price"', '"cost"')
PORTS = ["Oban", "Mull", "Barra", "Islay", "Skye", "Arran", "Bute", "Coll"] * 2
PRICES = [float(lamp["price"]) for lamp in LAMPS]


def with_price(markup):
    return PRODUCT.replace('<p class="price">%price%</p>', markup)


def mixed(count, template, numbers):
    """`template` serves the pages with these numbers."""
    other = many(template, count)
    return many(PRODUCT, count) | {f"/lamps/{n}": other[f"/lamps/{n}"] for n in numbers}


def prices(outcomes):
    return [outcome.items[0]["price"] for outcome in outcomes]


@pytest.fixture
def bench(store_path):
    bench = Bench(by_class, store_path)
    for _ in range(2):
        bench.crawl(many(PRODUCT, 24))
    return bench


def by_leg(response):
    for row in response.css("tbody tr"):
        yield {
            name: row.css(f"td:nth-child({n})::text").get() for n, name in enumerate(("vessel", "from", "to"), start=1)
        }


def timetable(number, columns):
    """Each leg starts where the last has ended."""
    legs = [
        {"Vessel": f"MV Lady {number}{n}", "From": PORTS[number + n], "To": PORTS[number + n + 1]} for n in range(5)
    ]
    head = "".join(f"<th>{column}</th>" for column in columns)
    rows = "".join("<tr>" + "".join(f"<td>{leg[column]}</td>" for column in columns) + "</tr>" for leg in legs)
    return html(f"<table><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table>")


def test_swapped_columns_are_put_back_though_they_look_one_row_off(store_path):
    bench, orders = Bench(by_leg, store_path), [("Vessel", "From", "To"), ("Vessel", "To", "From")]
    before = bench.crawl({f"/ferries/{n}": timetable(n, orders[0]) for n in range(8)})
    after = bench.crawl({f"/ferries/{n}": timetable(n, orders[n % 2]) for n in range(8)})
    assert [outcome.visit.verdict == Verdict.HEALTHY for outcome in after] == [True, False] * 4
    # The first is only flagged, as a bench has no later pages to wait for.
    assert [outcome.items for outcome in after[2:]] == [outcome.items for outcome in before[2:]]


def test_a_price_that_is_renamed_on_half_the_pages_fails_the_audit_day_after_day(bench):
    for _ in range(3):
        bench.crawl(mixed(24, RENAMED, range(1, 24, 2)))
        assert [(objection.trouble, objection.field) for objection in bench.objections] == [("fill", "price")]


SOLD_OUT = {
    "a notice": '<p class="gone">Sold out</p>',
    "the last price struck out": '<p class="gone">Sold out</p><del class="last">%price%</del>',
    "other offers": '<p class="gone">Sold out</p><b class="offer">15.00</b><b class="offer">17.50</b>',
}


@pytest.mark.parametrize("markup", SOLD_OUT.values(), ids=SOLD_OUT)
def test_half_the_records_may_sell_out(bench, markup):
    bench.crawl(mixed(24, with_price(markup), range(1, 24, 2)))
    assert bench.objections == []


@pytest.mark.parametrize(
    ("early", "sold_out"),
    [(RENAMED, 0), (with_price(SOLD_OUT["a notice"]), 1)],
    ids=["changed", "sold out"],
)
def test_a_page_that_was_left_is_told_once_its_trouble_is_proven_to_be_a_change(bench, early, sold_out):
    fetch, rechecks = bench.fetch, count()

    async def fetch_after_the_change(old):
        """The change reaches the known pages only after the first recheck."""
        page = await fetch(old)
        return page.with_html(page.html.replace('"price"', '"cost"')) if page and next(rechecks) else page

    bench.fetch = fetch_after_the_change
    fresh = {f"/lamps/10{n}": page for n, page in enumerate(mixed(4, early, [1]).values())}
    outcomes = bench.crawl(fresh | many(RENAMED, 24))
    assert prices(outcomes)[-6:] == PRICES
    missed = prices(outcomes).count(None) - sold_out
    assert f"{missed} pages went unhealed before the change was proven" in [found.detail for found in bench.objections]


FORMER_PRICES = {
    "hidden": '<p class="cost" hidden>999.00</p><p class="cost">%price%</p>',
    "struck out": '<del class="price">999.00</del><p class="cost">%price%</p>',
}


@pytest.mark.parametrize("is_repaired", [False, True], ids=["with the renaming", "after it"])
@pytest.mark.parametrize("markup", FORMER_PRICES.values(), ids=FORMER_PRICES)
def test_another_amount_in_front_of_a_renamed_price_is_not_vouched_for(store_path, markup, is_repaired):
    bench = Bench(by_class, store_path)
    bench.crawl(site(PRODUCT))
    if is_repaired:
        bench.crawl(site(RENAMED))
    for outcome, price in zip(bench.crawl(site(with_price(markup))), PRICES, strict=True):
        is_flagged = any(finding.incident in ("content", "failure") for finding in outcome.visit.findings)
        assert outcome.items[0]["price"] == price or is_flagged
