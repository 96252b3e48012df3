import pytest

from scrapy_selfheal.values.kinds import kind_of, shared_kind

KINDS = {
    "date": ["May 12, 2021", "12.05.2021", "Wed, 27 Oct 2021 14:43:39 +0000", "2021-05-12"],
    "time": ["09:10 AM - 04:55 PM", "20.15 Uhr", "7 pm", "23:57"],
    "duration": ["1 hr 5 mins", "90 Minuten", "PT1H30M", "43:04 min"],
    "money": ["$1,204.50", "12,50 €", "USD 30"],
    "": ["1984", "Chapter 12", "The shop opens at 9:00 on most days of the week", "978-115552-311"],
}


@pytest.mark.parametrize(("text", "kind"), [(text, kind) for kind, texts in KINDS.items() for text in texts])
def test_a_text_has_its_kind_in_any_format(text, kind):
    assert kind_of(text) == kind


def test_a_field_has_the_kind_of_most_of_its_values():
    assert shared_kind(["10 min", "25 min", "1 h", "varies"]) == "duration"
    assert shared_kind(["10 min", "easy", "hard"]) == ""
    assert shared_kind(["12.50", "9.15", "20.45"]) == ""
