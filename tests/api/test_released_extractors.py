"""Extractors that releases saved. Every later release must load them, and recover with them. Never rewrite one.

`detail` was learned from the pages of the first three classics, and `list` from one list of the first six.
"""

import json
from pathlib import Path

import pytest

from scrapy_selfheal import Extractor
from tests.sites.classics import BOOKS, detail, listing, row

RELEASED = Path(__file__).parent / "released"
UNSEEN = BOOKS[6:]

each_format = pytest.mark.parametrize("folder", sorted(RELEASED.iterdir()), ids=lambda folder: folder.name)
each_layout = pytest.mark.parametrize(("layout", "recovered"), [("old", False), ("new", True)])


def test_the_current_format_has_extractors(tmp_path):
    Extractor.learn([(detail(BOOKS[0]), BOOKS[0])]).save(tmp_path / "books.json")
    number = json.loads((tmp_path / "books.json").read_bytes())["scrapy_selfheal_format"]
    assert (RELEASED / f"format-{number}").is_dir()


@each_format
@each_layout
def test_detail_pages_are_extracted(folder, layout, recovered, caplog):
    extractor = Extractor.load(folder / "detail.json")
    assert [extractor.extract(detail(book, layout)) for book in UNSEEN] == [[book] for book in UNSEEN]
    assert ("unlike the examples" in caplog.text) == recovered


@each_format
@each_layout
def test_a_list_is_extracted(folder, layout, recovered, caplog):
    extractor = Extractor.load(folder / "list.json")
    assert extractor.extract(listing(UNSEEN, layout)) == list(map(row, UNSEEN))
    assert ("unlike the examples" in caplog.text) == recovered
