from datetime import datetime

import pytest

from scrapy_selfheal.values.conversions import Conversion
from scrapy_selfheal.values.forms import form_of

DOLLARS, DAYS = ["$1,204.00", "$7.50"], ["May 12, 2021", "March 3, 2020"]
MOMENTS = ["12 May 2021 14:30", "3 March 2020 09:05"]


@pytest.mark.parametrize(
    ("old", "new", "written"),
    [
        (DOLLARS, "1.041,90 USD", "$1,041.90"),
        (DOLLARS, "43.47 AUD", None),
        (DOLLARS, "A$43.47", None),
        (DOLLARS, "43.47", None),
        (["12.50", "7.25"], "3,50 kg", None),
        (DAYS, "2021-06-02", "June 2, 2021"),
        (DAYS, "Wednesday, 2 June 2021", "June 2, 2021"),
        (DAYS, "Cancelled 2021-06-02", None),
        (DAYS, "2021-06-02 18:05", None),
        (MOMENTS, "June 2, 2021 at 6:05 pm", "2 June 2021 18:05"),
        (MOMENTS, "June 2, 2021 6:05 pm EST", None),
        (MOMENTS, "June 2, 2021", None),
    ],
)
def test_a_text_that_the_callback_reads_is_restated_only_with_all_that_it_says(old, new, written):
    assert form_of(old, ()).restate(new, [new]) == written


@pytest.mark.parametrize(
    ("text", "hour"),
    [
        ("Feb. 19, 2024, 9 a.m.", 9),
        ("Feb. 19, 2024, 4 p.m.", 16),
        ("19 February 2024 at 7pm", 19),
        ("Feb. 19, 2024, noon", 12),
        ("Feb. 19, 2024, midnight", 0),
        ("Feb. 19, 2024", None),
        ("19.02.2024, 9 Uhr", None),
        ("Feb. 19, 2024 (doors open 9:00)", None),
    ],
)
def test_a_time_that_is_not_read_is_not_midnight(text, hour):
    moment = Conversion("date", "datetime", timed=True).apply(None, text, False, "")
    assert moment == (None if hour is None else datetime(2024, 2, 19, hour))
