"""A new value, written as the old pages would have written it."""

import pytest

from scrapy_selfheal.values.forms import form_of, frame_of, in_frame, link_form

DATES = ["May 12, 2021", "January 3, 2020", "October 21, 2019"]
PRICES = ["$12.50", "$1,204.00", "$7.99"]
BASE = "https://shop.test/list/"


@pytest.mark.parametrize(
    ("old", "new", "written"),
    [
        (DATES, "12 June 2021", "June 12, 2021"),
        (DATES, "2021-06-02", "June 2, 2021"),
        (DATES, "Wed 2nd Jun 2021, 14:30", "June 2, 2021"),
        (DATES, "2. März 2021", "March 2, 2021"),
        (DATES, "13/06/2021", "June 13, 2021"),
        (DATES, "02/06/2021", None),  # either may be the day
        (DATES, "June 2021", None),
        (DATES, "12 June", None),
        (DATES, "yesterday", None),
        (["25/12/2020", "03/01/2021"], "Jan 4, 2021", "04/01/2021"),
        (["25/12/2020", "03/01/2021"], "04/01/2021", "04/01/2021"),
        (["Mon 3 Feb 20", "Tue 14 Jan 20"], "2021-06-02", "Wed 2 Jun 21"),
        (["January 3", "March 14"], "2 June", "June 2"),
        (["9:30 am", "2:00 pm"], "18:05", "6:05 pm"),
        (["09:30", "14:00"], "12 a.m.", "00:00"),
        (["2021-06-02 09:30"], "2 June 2021", None),  # it has no time of day
        (PRICES, "1.041,90 USD", "$1,041.90"),
        (PRICES, "8", "$8.00"),
        (PRICES, "8,50 €", None),  # another currency
        (PRICES, "$1.2K", None),
        (["12,50 €", "1.204,00 €"], "€1,041.9", "1.041,90 €"),
        (["12", "340"], "1,204", "1204"),
        (PRICES, "8.5049", None),
    ],
)
def test_dates_times_and_numbers(old, new, written):
    assert form_of(old, ()).write(new, [new], BASE) == written


def test_other_values_of_the_column_or_the_spiders_format_settle_the_order_of_day_and_month():
    assert form_of(DATES, ()).write("02/06/2021", ["02/06/2021", "05/27/2021"], BASE) == "February 6, 2021"
    assert form_of(["01/02/2020"], ["%m/%d/%Y"]).write("13 May 2021", [], BASE) == "05/13/2021"


def test_texts_of_several_forms_have_none():
    assert form_of(["May 12, 2021", "2021-05-12"], ()) is form_of(["Ada", "Bo"], ()) is None


def test_links_are_as_absolute_as_they_were():
    assert link_form(["/a", "/b"]).write("https://shop.test/c?d=1", [], BASE) == "/c?d=1"
    assert link_form(["/a", "/b"]).write("https://other.test/c", [], BASE) == "https://other.test/c"
    assert link_form(["https://shop.test/a"]).write("c", [], BASE) == "https://shop.test/list/c"


@pytest.mark.parametrize(
    ("texts", "frame"),
    [
        ([f"In stock ({n} available)" for n in (3, 22, 40)], ("In stock (", " available)")),
        (["Author: Ada Marsh", "Author: Bo Silva"], ("Author: ", "")),
        (["by Ada", "by Bo", "by Cy"], ("by ", "")),
        (["(33)"], ("(", ")")),
        (["Star Wars: A New Hope"], ("", "")),
        (["The Quiet Forge", "The Last Bridge", "The Amber River"], ("", "")),
        (["May 1, 2020", "May 2, 2020", "May 9, 2020"], ("", "")),
        (["Leeds, LS 101", "Leeds, LS 204", "Leeds, LS 377"], ("", "")),
        (["$1.50", "$2.50", "$3.50"], ("", "")),
    ],
)
def test_a_frame_holds_no_part_of_a_value(texts, frame):
    assert frame_of(texts, ()) == frame


@pytest.mark.parametrize(
    ("frame", "shown", "written"),
    [
        (("In stock (", " available)"), "66 left", "In stock (66 available)"),
        (("", " Main St"), "66 Oak Ave", "66 Oak Ave"),
        (("", " days ago"), "66 hours ago", "66 hours ago"),
        (("", " kg"), "66 lbs", None),
    ],
)
def test_words_that_may_belong_to_a_value_are_not_replaced(frame, shown, written):
    assert in_frame(frame[0], "66", frame[1], shown, is_parsed=True, is_taken_alone=False) == written
