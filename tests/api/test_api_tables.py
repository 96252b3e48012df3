"""CSV files as Scrapy, pandas and spreadsheets write them."""

import io

import pytest
from scrapy.exporters import CsvItemExporter

from scrapy_selfheal import ExampleError
from scrapy_selfheal.api.examples.files import read_examples
from scrapy_selfheal.api.item_files.reading import read_written


def exported(items, **options):
    file = io.BytesIO()
    exporter = CsvItemExporter(file, **options)
    for item in items:
        exporter.export_item(item)
    return file.getvalue()


def column(folder, cells, shown, delimiter=",", notes=None):
    """The values of a column, whose pages show these texts."""
    for number, text in enumerate(shown):
        (folder / f"{number}.html").write_text(f"<h1>Tent</h1><div>{text}</div>", "utf-8")
    items = [{"_page": f"{number}.html", "name": "Tent", "value": cell} for number, cell in enumerate(cells)]
    path = folder / "feed.csv"
    path.write_bytes(exported(items, delimiter=delimiter))
    written = read_written(path, ([] if notes is None else notes).append)
    return [example.items[0]["value"] for example in read_examples({path: written}, download=None)]


TAGS = ["<i>red</i><i>light</i>", "<i>blue</i>", ""]
AS_SCRAPY_WRITES = {
    "floats": ([12.0, 1234.5, None], ["$12.00", "$1,234.50", ""]),
    "whole floats": ([4.0, 5.0], ["4 stars", "5 stars"]),
    "whole numbers": ([7, 1200], ["7 left", "1,200 left"]),
    "cents": ([1200, 500], ["$12.00", "$5.00"]),
    "ranks": ([1, 2], ["01", "02"]),
    "booleans": ([True, False], ["In stock", "Sold out"]),
    "prices as texts": (["12.50", "3.99"], ["$12.50", "$3.99"]),
    "counts as texts": (["1,200", "35"], ["1,200", "35"]),
    "codes": (["007", "123"], ["007", "123"]),
    "isbns": (["9780306406157", "9780140449136"], ["9780306406157", "9780140449136"]),
    "sizes": (["38", "40", "XL"], ["38", "40", "XL"]),
    "lists": ([["red", "light"], ["blue"], []], TAGS),
    "lists of numbers": ([[38, 40], [42]], ["<i>38</i> <i>40</i>", "<i>42</i>"]),
    "dicts": ([{"poles": 3, "fabric": "nylon"}], ["<i>3</i><i>nylon</i>"]),
    "brackets": (["[new]", "['24]"], ["[new]", "['24]"]),
    "lines": (['Big;\n\t\t\tand\n\t\t\t"dry"\n\t\t\ttoo'], ['\n\tBig;\n\t\t\tand\n\t\t\t"dry"\n\t\t\ttoo']),
    "a country": (["NA", "ZA"], ["NA", "ZA"]),
}


@pytest.mark.parametrize(("values", "shown"), AS_SCRAPY_WRITES.values(), ids=AS_SCRAPY_WRITES)
def test_what_scrapy_has_exported_comes_back(tmp_path, values, shown):
    assert repr(column(tmp_path, values, shown)) == repr(values)


REWRITTEN = {
    "capitals": (",", ["TRUE", "FALSE", ""], ["", "", ""], [True, False, None]),
    "german": (";", ["WAHR", "FALSCH"], ["", ""], [True, False]),
    "decimal commas": (";", ["12,5", "1.234,5"], ["12,50 €", "1.234,50 €"], [12.5, 1234.5]),
    "thousands": (",", ["1,234.50", "12.50"], ["$1,234.50", "$12.50"], [1234.5, 12.5]),
    "thousands among tabs": ("\t", ["1,234", "56"], ["1234 left", "56 left"], [1234, 56]),
    "thousands among semicolons": (";", ["1.234", "56"], ["1234", "56"], [1234, 56]),
    "three decimals": (";", ["1,234", "0,5"], ["1,234 kg", "0,500 kg"], [1.234, 0.5]),
    "spaces": (";", ["1\xa0234,5"], ["1234.50"], [1234.5]),
    "lost decimals": (",", ["12", "30"], ["$12.00", "$30.00"], [12.0, 30.0]),
    "gained decimals": (",", ["12.0", "", "3.0"], ["12 left", "", "3 left"], [12, None, 3]),
    "an isbn with decimals": (",", ["9780306406157.0", ""], ["9780306406157", ""], ["9780306406157", None]),
    "lost zeros": (",", ["1067", "20095"], ["01067 Dresden", "20095 Hamburg"], ["01067", "20095"]),
    "placeholders": (",", ["N/A", "#VALUE!", "nan", "2.5"], ["N/A", "", "", "2.5"], [None, None, None, 2.5]),
    "printed lists": (",", ["['red', 'light']", '["blue"]', "[]"], TAGS, [["red", "light"], ["blue"], []]),
    "utf-8 as Excel opens it": (",", ["CafÃ©", "Hut"], ["Café", "Hut"], ["Café", "Hut"]),
    "days": (",", ["5/12/2021", "5/13/2021"], ["2021-05-12", "2021-05-13"], ["2021-05-12", "2021-05-13"]),
    "counted days": (",", ["44328"], ["May 12, 2021"], ["2021-05-12"]),
    "years first": (",", ["2021/5/12"], ["May 12, 2021"], ["2021-05-12"]),
}


@pytest.mark.parametrize(("delimiter", "cells", "shown", "values"), REWRITTEN.values(), ids=REWRITTEN)
def test_what_pandas_or_a_spreadsheet_has_rewritten_comes_back(tmp_path, delimiter, cells, shown, values):
    assert repr(column(tmp_path, cells, shown, delimiter)) == repr(values)


@pytest.mark.parametrize(
    ("cell", "shown", "said"),
    [("1.234", "1,234 g", "decimals or thousands"), ("5/12/2021", "05-12-2021", "its day or its month first")],
)
def test_a_cell_that_its_page_does_not_settle_is_refused(tmp_path, cell, shown, said):
    with pytest.raises(ExampleError, match=f"feed.csv, line 2: value: '{cell}' may have {said}"):
        column(tmp_path, [cell], [shown], ";")


@pytest.mark.parametrize(
    ("cells", "shown", "said"),
    [
        (["ask us", "soon", "3", "4", "5"], "12345", "'ask us' is unlike the rest of its column"),
        (["9.78031E+12"], ["9780306406157"], "'9.78031E+12' has been rounded by a spreadsheet"),
        (["1,234.50"], ["$1,234.50"], "'1,234.50' may be a text or a number, and is read as 1234.5"),
    ],
)
def test_what_had_to_be_assumed_is_told(tmp_path, cells, shown, said):
    notes = []
    column(tmp_path, cells, shown, notes=notes)
    [note] = notes
    assert note.startswith(f"feed.csv, line 2: value: {said}")


ROWS = [{"url": "http://shop.test/1", "name": "Tent, red"}, {"url": "http://shop.test/2", "name": "Hut"}]
LAYOUTS = {
    "an index": exported({"": number} | row for number, row in enumerate(ROWS)),
    "two indexes": exported({"": number, "Unnamed: 0": number} | row for number, row in enumerate(ROWS)),
    "a title and a date": b"Export,2026-01-05\r\n" + exported(ROWS),
    "a title as wide as the table": b"Tents,by Ann\r\n" + exported(ROWS),
    "comments": b"# Tents, huts\n# By Ann\n" + exported(ROWS, delimiter="\t"),
    "a named delimiter": b"sep=:\r\n" + exported(ROWS, delimiter=":"),
    "a second crawl": exported(ROWS[:1]) + exported(ROWS[1:], fields_to_export=["name", "url"], encoding="utf-8-sig"),
}


@pytest.mark.parametrize("data", LAYOUTS.values(), ids=LAYOUTS)
def test_what_surrounds_the_rows_is_passed_over(tmp_path, data):
    (tmp_path / "feed.csv").write_bytes(data)
    assert [item for _, item in read_written(tmp_path / "feed.csv")] == ROWS


@pytest.mark.parametrize(
    ("encoding", "name"), [("cp1252", "£5"), ("cp1251", "Зимняя палатка"), ("cp932", "青いテントと木の机")]
)
def test_a_legacy_encoding_is_read_and_named(tmp_path, encoding, name):
    rows, notes = [row | {"name": name} for row in ROWS], []
    (tmp_path / "feed.csv").write_bytes(exported(rows, encoding=encoding))
    assert [item for _, item in read_written(tmp_path / "feed.csv", notes.append)] == rows
    assert f"is read as {encoding}" in notes[0]
