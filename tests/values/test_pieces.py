"""Texts as constant words and typed pieces."""

import pytest

from scrapy_selfheal.values.pieces import pieces_in, text_form
from scrapy_selfheal.values.restating import restated


@pytest.mark.parametrize(
    ("old", "new", "written"),
    [
        (["6:30 - 8:00 pm"], "17:00-19:15", "5:00 - 7:15 pm"),
        (["18.30 Uhr"], "7:15 pm", "19.15 Uhr"),
        (["6pm", "7pm", "6:30pm"], "20:45", "8:45pm"),
        (["9:00 a.m."], "noon", "12:00 p.m."),
        (["14 JUN 2031"], "July 3, 2031", "3 JUL 2031"),
        (["Next: 14 June 2031"], "Next: 2031-07-03", "Next: 3 July 2031"),
        (["14 June 2031 at Elm Hall"], "3 Sept. 2031 at Oak Room", "3 September 2031 at Oak Room"),
        (["6pm"], "20:45", None),  # it has no place for minutes
        (["7:30"], "8:15 pm", None),  # the old ones may have been in the evening
        (["7:30 pm"], "8:15", None),
        (["09:00-17:00"], "09:00, 17:00", None),
        (["Starts: 14 June 2031"], "Ends: 3 July 2031", None),
        (["2031-06-14T18:00:00+01:00"], "2031-06-14T18:00:00-05:00", None),
        (["2031-06-14T18:00:00"], "2031-06-14T18:00:00Z", None),
    ],
)
def test_a_text_is_restated_only_as_the_same_value(old, new, written):
    form = text_form(old, ())
    result = restated(new, form, pieces_in(new))
    assert (result and result.text) == written


def test_words_that_all_old_texts_share_are_no_constant():
    form = text_form(["3 May 2031, Elm Hall", "14 June 2031, Elm Hall", "20 July 2031, Elm Hall"], ())
    assert form.words == ("", ", ", "")
    assert [piece.text for piece in form.split("2031-08-01, Oak Room")] == ["2031-08-01", "Oak Room"]
