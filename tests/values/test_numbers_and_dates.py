from datetime import datetime
from decimal import Decimal

import pytest

from scrapy_selfheal.values.parsing import read_date, read_number


@pytest.mark.parametrize(
    ("text", "number"),
    [("1'234.50", "1234.50"), ("₹1,23,456", "123456"), ("-£5", "-5"), ("٤٢", "42"), ("1.2.3", None), ("3 for 2", None)],
)
def test_numbers_as_pages_write_them(text, number):
    assert read_number(text) == (number and Decimal(number))


@pytest.mark.parametrize(
    "text", ["5. März 2024", "5 de marzo de 2024", "2024年3月5日", "05.03.2024", "March 5th, 2024"]
)
def test_dates_as_pages_write_them(text):
    assert read_date(text) == datetime(2024, 3, 5)


@pytest.mark.parametrize("text", ["31 February 2024", "1 May 2024 to 3 May 2024", "5 apples 2024"])
def test_what_is_not_one_date(text):
    assert read_date(text) is None
