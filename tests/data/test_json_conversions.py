"""A value that has moved gets its old type and form only if nothing is lost by that."""

from decimal import Decimal

import pytest

from scrapy_selfheal.data.conversion import Lossy, converted, fixed_digits, model_of
from scrapy_selfheal.data.model import Move
from tests.data.restored import path

ISO = "2021-03-01T09:00:00Z"


def convert(value, old_values, formats=None, old="was", new="now"):
    move = Move(path("", old), path("", new), 1.0, like=model_of(old_values), digits=fixed_digits(old_values))
    result = converted(value, move, formats)
    return result if isinstance(result, str | bool | None) else ("number", f"{result:f}")


@pytest.mark.parametrize(
    ("value", "old_values", "wanted"),
    [
        ("39.70", [1.5], ("number", "39.70")),
        ("12345678901234567890", [7], ("number", "12345678901234567890")),
        ("1,234.50", [1.5], ("number", "1234.50")),
        (Decimal("39.7"), ["12.50", "3.99"], "39.70"),
        (Decimal("39.701"), ["12.50", "3.99"], "39.701"),
        (Decimal(4), ["4.5", "3"], "4"),
        (Decimal("0.12345678901234567891"), ["1.5"], "0.12345678901234567891"),
        (Decimal("1e3"), ["17"], "1000"),
        (Decimal(4440), ["10115", "01067"], "04440"),
        (Decimal(999), ["1000", "1001"], "999"),
        (True, ["No", "Yes"], "Yes"),
        ("n", [True], False),
        (Decimal(1614589200000), [ISO], ISO),
        (Decimal(1614589200250), ["2020-01-01T00:00:00.000+00:00"], "2021-03-01T09:00:00.250+00:00"),
        ("2021-03-01T10:00:00+01:00", [1700000000], ("number", "1614589200")),
        (Decimal(1614589200), [1700000000000], ("number", "1614589200000")),
        (Decimal(3_000_000_000), [700_000_000_000, 5_000_000], ("number", "3000000000")),
    ],
)
def test_what_the_old_form_can_hold(value, old_values, wanted):
    assert convert(value, old_values) == wanted


@pytest.mark.parametrize(
    ("value", "old_values"),
    [
        ("04440", [10115]),
        ("12 kg", [12]),
        ("$12.50", [1.5]),
        ("1,250", [1.5]),
        ("maybe", [True]),
        (Decimal("1e999999"), ["17"]),
        (Decimal(1614589200250), [ISO]),
        (Decimal(1614589200250), [1700000000]),
        (Decimal(1614589200), ["2021-03-01"]),
        ("2021-03-01", [1700000000]),
    ],
)
def test_what_it_cannot(value, old_values):
    with pytest.raises(Lossy):
        convert(value, old_values)


def test_cents_are_exact():
    assert convert(Decimal(3970), [1.5], old="price", new="priceCents") == ("number", "39.70")
    assert convert("3970", ["1.50"], old="price", new="priceCents") == "39.70"
    assert convert(Decimal("19.99"), [150], old="priceCents", new="price") == ("number", "1999")
    with pytest.raises(Lossy):
        convert(Decimal("19.995"), [150], old="priceCents", new="price")


@pytest.mark.parametrize(
    ("value", "old", "form", "wanted"),
    [
        ("2021-03-14", "01.02.2020", "%d.%m.%Y", "14.03.2021"),
        ("March 14, 2021", "2020-02-01", "%Y-%m-%d", "2021-03-14"),
        ("2021-03-14 09:30", "01.02.2020 10:15", "%d.%m.%Y %H:%M", "14.03.2021 09:30"),
        ("2021-03-01T10:00:00+01:00", ISO, "%Y-%m-%dT%H:%M:%SZ", ISO),
        ("2021-03-14", "01.02.2020 10:15", "%d.%m.%Y %H:%M", None),
        ("March 14, 2021", ISO, "%Y-%m-%dT%H:%M:%SZ", None),
        ("March 14, 2021 10am", "2020-02-01", "%Y-%m-%d", None),
        ("2021-03-14T09:30:00", "01.02.2020", "%d.%m.%Y", None),
        ("2021-03-14 09:30:00", ISO, "%Y-%m-%dT%H:%M:%SZ", None),
    ],
)
def test_a_date_that_the_callback_parses_neither_gains_nor_loses_a_time(value, old, form, wanted):
    if wanted:
        assert convert(value, [old], [form]) == wanted
    else:
        with pytest.raises(Lossy):
            convert(value, [old], [form])
