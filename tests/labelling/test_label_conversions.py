"""What is learned of how a text became a value, shown on texts that were not learned from."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from scrapy_selfheal.labelling.label import Example, label
from scrapy_selfheal.page.tree import PageTree, parse
from scrapy_selfheal.values.conversions import Conversion
from scrapy_selfheal.values.fields import Cell
from scrapy_selfheal.values.patterns import cut

NAMES = ("Alder", "Birch", "Cedar", "Damson", "Elm", "Fir", "Gorse", "Hazel", "Ivy", "Juniper")


def learn(pairs):
    """The field and its cut, from a list page with these texts and values."""
    named = list(zip(NAMES, pairs, strict=False))
    rows = "".join(f"<li><b>{name}</b><div>{text}</div></li>" for name, (text, _) in named)
    items = [{"name": name, "it": value} for name, (_, value) in named]
    page = PageTree(parse(f"<ul>{rows}</ul>"), "http://shop.test/trees/")
    found = label([Example(page, items)])
    return found.fields[1], found.cuts.get("it", [""])[0]


def converted(pairs, text):
    field, pattern = learn(pairs)
    assert field.source == "page"
    values = field.convert([Cell(part, text, pattern) for part in cut(pattern, text, field.many)], "")
    return values if field.path[-1] == "[]" else next(iter(values), None)


@pytest.mark.parametrize(
    ("pairs", "text", "value"),
    [
        ([(" Oak tree ", "oak tree"), ("Ash", "ash")], "Red MAPLE", "red maple"),
        ([("oak tree", "Oak Tree"), ("ash", "Ash")], "red maple", "Red Maple"),
        ([("Ref: A-1 (old)", "A-1"), ("Ref: B-22 (new)", "B-22")], "Ref: C-3 (new)", "C-3"),
        ([("a, b", ["a", "b"]), ("c d, e, f", ["c d", "e", "f"])], "g, h i", ["g", "h i"]),
        ([("b / a", ["a", "b"]), ("f / e / g", ["e", "f", "g"])], "z / y", ["y", "z"]),
        ([("x, y", "x|y"), ("u, v, w", "u|v|w")], "p, q", "p|q"),
        ([("1,204 sold", 1204), ("17 sold", 17)], "12 500 sold", 12500),
        ([("$1,204.50", 1204.5), ("$7.00", 7.0)], "2.310,75 $", 2310.75),
        ([("$12.50", 12.5), ("$7.25", 7.25)], "1.299 $", 1299.0),
        ([("1.204,50 €", Decimal("1204.50")), ("7,10 €", Decimal("7.10"))], "€3,000.20", Decimal("3000.20")),
        ([("$12.50", 1250), ("$7.05", 705)], "$0.99", 99),
        ([("-3.5 °C", -3.5), ("4.25 °C", 4.25)], "−1.125 °C", -1.125),
        ([("1.250 kg", 1.25), ("0.500 kg", 0.5)], "2,750 kg", 2.75),
        ([("1.2K", 1200), ("840", 840)], "3M", 3_000_000),
        ([("1204", 1204), ("840", 840)], "1.2K", None),
        ([("4 of 5", 4), ("2 of 5", 2)], "3 of 5", 3),
        ([("$7.25", "7.25"), ("$16.70", "16.7"), ("$3.00", "3.0")], "$9.50", "9.5"),
        ([("£1,204.50", "1204.50"), ("£7.00", "7.00")], "9,5 £", "9.50"),
        ([("3 May 2021", date(2021, 5, 3)), ("14 June 2020", date(2020, 6, 14))], "2019-02-01", date(2019, 2, 1)),
        ([("3 May 2021", "2021-05-03"), ("14 June 2020", "2020-06-14")], "Feb 1st, 2019", "2019-02-01"),
        ([("3 May 2021", "05/03/2021"), ("4 June 2020", "06/04/2020")], "1 Feb 2019", "02/01/2019"),
        ([("3 May 2021", "2021-05-03"), ("14 June 2020", "2020-06-14")], "01/02/2019", None),
        ([("03/05/2021", "2021-05-03"), ("04/06/2020", "2020-06-04")], "01/02/2019", "2019-02-01"),
        ([("03/05/2021", "2021-03-05"), ("04/06/2020", "2020-04-06")], "01/02/2019", "2019-01-02"),
    ],
)
def test_a_conversion_carries_over_to_new_text(pairs, text, value):
    assert repr(converted(pairs, text)) == repr(value)


def test_times_keep_the_spiders_zone_and_are_not_made_up():
    pairs = [(f"{day} May 2021 14:30", datetime(2021, 5, day, 14, 30, tzinfo=UTC)) for day in (3, 9)]
    assert converted(pairs, "May 4, 2022 at 9:05 pm") == datetime(2022, 5, 4, 21, 5, tzinfo=UTC)
    assert converted(pairs, "May 4, 2022") is None


def test_a_date_that_the_spider_gives_as_the_page_has_it_is_a_text():
    pairs = [("2021-05-03", "2021-05-03"), ("2020-06-14", "2020-06-14")]
    assert converted(pairs, "1 Feb 2019") == "1 Feb 2019"


def test_the_format_in_a_wrapper_of_the_first_release_reads_unusual_dates():
    months = Conversion("date", "date", written="%B %Y")
    assert {months.apply(None, text, True, "") for text in ("March 2019", "12 March 2019")} == {date(2019, 3, 1)}
    days = Conversion("date", format="%Y-%m-%d", written="%d-%b-%y")
    assert days.apply(None, "01-Feb-19", True, "") == "2019-02-01"


def test_a_column_shows_what_its_doubtful_numbers_and_dates_mean():
    prices, _ = learn([("$12.50", 12.5), ("$7.25", 7.25)])
    assert prices.conversion.adapted(["1,459", "0,98"]).apply("", "1,459", True, "") == 1.459
    assert prices.conversion.adapted(["1,459", "0.98"]).apply("", "1,459", True, "") == 1459
    days, _ = learn([("03/05/2021", date(2021, 5, 3)), ("24/06/2020", date(2020, 6, 24))])
    assert days.conversion.adapted(["01/02/2019", "06/24/2020"]).apply("", "01/02/2019", True, "") == date(2019, 1, 2)


PHRASES = [("Available (3)", True), ("Sold out", False)] * 4


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("Available (12)", True),
        ("Stock: SOLD OUT!", False),
        ("Available soon", None),
        ("Not available", None),
        ("On order", None),
    ],
)
def test_a_phrase_is_looked_up_only_as_a_whole(text, value):
    assert converted(PHRASES, text) is value


@pytest.mark.parametrize(
    ("classes", "value"), [("s low", 1), ("s s--high", 2), ("s not-high", None), ("s high-5", None), ("s top", None)]
)
def test_a_class_is_looked_up_only_as_a_whole(classes, value):
    assert converted([('<i class="s low"></i>', 1), ('<i class="s high"></i>', 2)] * 4, classes) == value


@pytest.mark.parametrize(
    "pairs",
    [
        [("Sold out", False), ("Available", True)],
        [('<i class="s">Available</i>', True)] * 8,
        [(f"£{n}0.00", n * 12.0) for n in range(1, 9)],
        [("salt &amp; pepper pots", "salt and pepper pots")] * 2 + [(f"plain {n} pots",) * 2 for n in "abcdef"],
    ],
    ids=["too few for a table", "one value", "arithmetic", "some values reworded"],
)
def test_what_no_conversion_explains_stays_unknown(pairs):
    assert learn(pairs)[0].source == "unknown"


def test_a_default_of_another_type_stands_for_absence():
    field, _ = learn([("£3.50", 3.5), ("", "n/a"), ("£4.25", 4.25), ("", "n/a")])
    assert (field.conversion.type, field.empty) == ("float", "str:n/a")
