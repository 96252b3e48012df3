"""Our records against the spider's items: an edit must never reach another record's item."""

from itertools import pairwise

import pytest

from scrapy_selfheal.deciding.compare import Comparison
from scrapy_selfheal.labelling.label import Example, label
from scrapy_selfheal.page.tree import PageTree, parse
from scrapy_selfheal.wrapper.induce import induce
from scrapy_selfheal.wrapper.items import given_rows

STORIES = [
    {"title": f"On {word}", "by": name, "town": town}
    for word, name, town in zip(
        ("bees", "maps", "salt", "owls", "rust"),
        ("Ada", "Bo", "Cy", "Di", "Ed"),
        ("Leeds", "Ghent", "Turin", "Porto", "Lyon"),
        strict=True,
    )
]
WITHOUT_TOWNS = [story | {"town": None} for story in STORIES]


@pytest.fixture(scope="module")
def wrapper():
    rows = "".join("<li><b>{title}</b> <i>{by}</i> <u>{town}</u></li>".format(**story) for story in STORIES)
    return induce(label([Example(PageTree(parse(f"<ul>{rows}</ul>"), "http://news.test/"), STORIES)]))


def rows_of(stories):
    return [{name: [value] for name, value in story.items()} for story in stories]


def test_items_pair_with_their_records_though_the_spider_lacks_some(wrapper):
    comparison = Comparison(wrapper, given_rows(wrapper, [WITHOUT_TOWNS[n] for n in (0, 2, 3)]), rows_of(STORIES))
    assert (comparison.pairs, comparison.extra_rows) == ({0: 0, 2: 1, 3: 2}, [1, 4])
    edits = comparison.edits({"town": comparison.differences["town"].blank}, {"town": "it has moved"}, {})
    assert [(edit.index, STORIES[edit.row]["town"]) for edit in edits] == [(0, "Leeds"), (1, "Turin"), (2, "Porto")]


def test_columns_that_have_changed_places_are_not_one_row_off(wrapper):
    chain = [story | {"by": story["town"], "town": following["town"]} for story, following in pairwise(STORIES)]
    swapped = [story | {"by": story["town"], "town": story["by"]} for story in chain]
    assert Comparison(wrapper, given_rows(wrapper, swapped), rows_of(chain)).pairs == {0: 0, 1: 1, 2: 2, 3: 3}


@pytest.mark.parametrize("step", [1, -1])
def test_records_that_are_framed_one_row_off_pair_with_nothing(wrapper, step):
    stories = STORIES[::step]
    misframed = [own | {"title": other["title"]} for own, other in pairwise(stories)][::step]
    comparison = Comparison(wrapper, given_rows(wrapper, WITHOUT_TOWNS), rows_of(misframed))
    assert (comparison.pairs, comparison.extra_rows, list(comparison.strays)) == ({}, [], [0, 1, 2, 3, 4])
