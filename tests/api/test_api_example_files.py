"""Example files and pages as people save them."""

import io
import json
import quopri
import unicodedata

import pytest
import requests
from scrapy.http import HtmlResponse

from scrapy_selfheal import ExampleError, Extractor
from scrapy_selfheal.api.documents import Document
from scrapy_selfheal.api.examples.files import read_examples
from scrapy_selfheal.api.examples.learning import learn_examples
from scrapy_selfheal.api.item_files.reading import read_written
from scrapy_selfheal.policy import Policy
from tests.sites.classics import BOOKS, detail

CHOSEN = {"café.html": BOOKS[0], "señoras.html": BOOKS[3]}
ITEMS = [{"_page": name, **book} for name, book in CHOSEN.items()]
LINES = "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in ITEMS)

SAVINGS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "nfd": lambda text: unicodedata.normalize("NFD", text).encode(),
    "blank lines": lambda text: f"\n\n{text}\n \n".encode(),
}
ITEM_FILES = {
    "an array": json.dumps(ITEMS, indent=2),
    "indented objects": "\n".join(json.dumps(item, indent=2) for item in ITEMS),
    "no-break spaces": LINES.replace(" ", "\xa0"),
    "padded values": LINES.replace('"title": "', '"title ": " '),
    "joined files": LINES.replace("\n", "\n\ufeff"),
    "a windows path": LINES.replace('"_page": "', '"_page": ".\\\\'),
}


def read(path):
    return read_examples({path: read_written(path)}, download=None)


def learned(folder, items=None, save_page=str.encode, name="items.jsonl"):
    folder.mkdir(exist_ok=True)
    for file, book in CHOSEN.items():
        (folder / file).write_bytes(save_page(detail(book)))
    (folder / name).write_bytes(LINES.encode() if items is None else items)
    examples = read(folder / name)
    assert [example.items for example in examples] == [[book] for book in CHOSEN.values()]
    return [draft.version.blob for draft in learn_examples(examples, Policy()).drafts]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return learned(tmp_path_factory.mktemp("clean"))


@pytest.mark.parametrize("save", SAVINGS.values(), ids=SAVINGS)
def test_any_way_of_saving_items_learns_the_same_wrapper(clean, tmp_path, save):
    assert learned(tmp_path, items=save(LINES)) == clean


@pytest.mark.parametrize("saving", ["bom", "crlf", "cr", "utf-16", "blank lines"])
def test_any_way_of_saving_a_page_learns_the_same_wrapper(clean, tmp_path, saving):
    assert learned(tmp_path, save_page=SAVINGS[saving]) == clean


def test_the_unicode_form_of_a_pages_accents_need_not_be_that_of_its_item():
    extractor = Extractor.learn([(SAVINGS["nfd"](detail(book)), book) for book in CHOSEN.values()])
    assert extractor.extract(detail(BOOKS[1])) == [BOOKS[1]]


@pytest.mark.parametrize("text", ITEM_FILES.values(), ids=ITEM_FILES)
def test_any_way_of_writing_items_learns_the_same_wrapper(clean, tmp_path, text):
    assert learned(tmp_path, text.encode()) == clean


def test_no_break_spaces_in_a_page(clean, tmp_path):
    assert learned(tmp_path, save_page=lambda html: html.replace(" at ", "\xa0at&nbsp;").encode()) == clean


@pytest.mark.parametrize(
    ("encoding", "title"),
    [("cp1251", "Зимняя книга"), ("koi8_r", "Зимняя книга"), ("shift_jis", "冬の帳簿"), ("cp1250", "Żółta łódź")],
)
@pytest.mark.parametrize("is_saved_anew", [False, True], ids=["as it came", "saved as UTF-8 with a BOM"])
def test_a_page_may_declare_a_legacy_encoding(tmp_path, encoding, title, is_saved_anew):
    page = f'<meta charset="{encoding.replace("_", "-")}"><h1>{title}</h1>'
    (tmp_path / "a.html").write_text(page, "utf-8-sig" if is_saved_anew else encoding)
    (tmp_path / "items.json").write_text(json.dumps({"_page": "a.html", "title": title}, ensure_ascii=False), "utf-8")
    [example] = read(tmp_path / "items.json")
    assert (example.items, example.document.html) == ([{"title": title}], page)


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "Зимняя книга 2"),
        ("koi8_r", "Доставка по всей стране"),
        ("shift_jis", "長い夜のための本です"),
        ("euc_kr", "긴 저녁을 위한 책"),
        ("cp1250", "Żółta łódź płynie po jeziorze"),
        ("cp1252", "Café £5"),
    ],
)
def test_the_encoding_of_a_page_that_declares_none_is_detected(encoding, text):
    page = f"<h1>{text}</h1><p>A book for the long evenings</p>"
    assert Document.of("a.html", page.encode(encoding)).html == page


@pytest.mark.parametrize(
    "body",
    [
        '<meta charset="utf-8"><h1>Café</h1>'.encode() + b"<!-- \xa9 -->",
        '<meta charset="iso-8859-1"><h1>Café – 5 €</h1>'.encode("cp1252"),
        '<meta charset="utf-8"><h1>Café</h1>'.encode("utf-16"),
        '<?xml version="1.0" encoding="koi8-r"?><h1>Книга</h1>'.encode("koi8_r"),
        '<meta charset="unheard-of"><pre>Cafe\u0301\r\nau lait</pre>'.encode(),
        '{"name": "Café"}'.encode("utf-8-sig"),
    ],
    ids=["a stray byte", "latin-1 as browsers take it", "a bom", "an xml declaration", "nothing is tidied", "json"],
)
def test_a_saved_page_has_the_text_that_a_crawl_gives(body):
    assert Document.of("a.html", body).html == HtmlResponse("http://shop.test/", body=body).text


def test_the_header_of_a_response_of_requests_overrules_the_pages_declaration():
    response = requests.Response()
    response.raw = io.BytesIO('<meta charset="utf-8"><h1>Зимняя книга</h1>'.encode("koi8_r"))
    response.headers["Content-Type"], response.url = "text/html; charset=koi8-r", "http://shop.test/"
    extractor = Extractor.learn([("<h1>Tent</h1>", {"title": "Tent"})])
    assert extractor.extract(response) == [{"title": "Зимняя книга"}]


def test_a_page_that_declares_a_wrong_encoding_is_named_as_the_cause(tmp_path):
    with pytest.raises(ExampleError, match="not in the encoding that it declares"):
        learned(tmp_path, save_page=SAVINGS["windows-1252"])


def test_an_mhtml_page_is_in_the_encoding_of_its_part():
    head = b'MIME-Version: 1.0\nContent-Type: text/html;\n\tcharset="koi8-r"\n\n'
    page = '<meta charset="utf-8"><h1>Книга</h1>'
    assert Document.of("a.mht", head + page.encode("koi8_r")).html == page


def test_an_mhtml_page_learns_the_same_wrapper(clean, tmp_path):
    head = b'MIME-Version: 1.0\nContent-Type: multipart/related; boundary="B"\n\n--B\nContent-Type: text/html\n'
    head += b"Content-Transfer-Encoding: quoted-printable\n\n"
    assert learned(tmp_path, save_page=lambda html: head + quopri.encodestring(html.encode()) + b"\n--B--\n") == clean


def table(delimiter=",", decimal="."):
    def cells(item):
        texts = (",".join(held) if isinstance(held, list) else str(held) for held in item.values())
        return [f'"{text.replace(".", decimal) if text[0].isdigit() else text}"' for text in texts]

    return "".join(delimiter.join(row) + "\r\n" for row in (ITEMS[0], *map(cells, ITEMS)))


TABLES = {
    "as Scrapy writes it": table().encode(),
    "a bom": table().encode("utf-8-sig"),
    "semicolons": table(";", ",").encode("cp1252"),
    "tabs": table("\t").encode("utf-16"),
    "a line that names the delimiter": ("sep=;\r\n" + table(";")).encode(),
    "empty rows": table().replace("\r\n", "\r\n,,,,,\r\n\r\n").encode(),
    "empty columns": table().replace("\r\n", ",,\r\n").encode(),
    "a title row": ("Books, as of May\r\n" + table(";")).encode(),
    "a padded title row": ("Books,,,,,\r\n" + table()).encode(),
}


@pytest.mark.parametrize("data", TABLES.values(), ids=TABLES)
def test_any_way_of_saving_a_table_learns_the_same_wrapper(clean, tmp_path, data):
    assert learned(tmp_path, data, name="items.csv") == clean


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("_page,title\n", "holds no items"),
        ("_page,title,title\na.html,a,b", "line 1: the header names 'title' twice"),
        (
            "_page,title\na.html,Tent\na.html,Tent, large",
            "line 3: it has a value in a column that line 1 gives no name",
        ),
        ("PK\x03\x04", "is a workbook"),
        ("\0".join("_page,title"), "in UTF-16 without a BOM.*Save it as UTF-8"),
        ('_page,title\na.html,"Tent\nb.html,Hut', "line 2: a cell opens with a quote that is never closed"),
        ("http://shop.test/1,Tent\nhttp://shop.test/2,Hut", "line 1: the file has no header"),
    ],
)
def test_a_bad_table_names_the_line_and_the_cause(tmp_path, text, said):
    (tmp_path / "items.csv").write_text(text)
    with pytest.raises(ExampleError, match=said):
        read(tmp_path / "items.csv")


def dated(name, day, language="en"):
    return f"<html lang='{language}'><h1>{name}</h1><p>Released <i>{day}</i></p></html>"


@pytest.mark.parametrize(("given", "wanted"), [("5/12/2021", "3/4/2022"), ("12/5/2021", "4/3/2022")])
def test_the_page_settles_the_order_of_day_and_month(given, wanted):
    extractor = Extractor.learn([(dated("Tent", "May 12, 2021"), {"name": "Tent", "day": given})])
    assert extractor.extract(dated("Yurt", "March 4, 2022")) == [{"name": "Yurt", "day": wanted}]
    with pytest.raises(ExampleError, match="with the day or the month first"):
        Extractor.learn([(dated("Tent", "May 13, 2021"), {"name": "Tent", "day": given})])


def test_a_date_that_a_spreadsheet_has_rewritten_comes_back_as_it_was(tmp_path):
    (tmp_path / "a.html").write_text(dated("Tent", "May 12, 2021"))
    (tmp_path / "items.csv").write_text("_page,name,day\na.html,Tent,5/12/2021\n")
    assert read(tmp_path / "items.csv")[0].items == [{"name": "Tent", "day": "2021-05-12"}]


@pytest.mark.parametrize(("language", "wanted"), [("hr", "2024-10-17"), ("pl-PL", "2024-11-17"), ("", None)])
def test_a_months_name_goes_by_the_pages_language(language, wanted):
    days = {"Tent": ("May 12, 2021", "2021-05-12"), "Hut": ("June 1, 2020", "2020-06-01")}
    extractor = Extractor.learn([(dated(name, text), {"name": name, "day": day}) for name, (text, day) in days.items()])
    assert extractor.extract(dated("Yurt", "17 listopada 2024", language))[0]["day"] == wanted


OTHER_CAPTION = pytest.mark.xfail(
    strict=True,
    raises=pytest.fail.Exception,
    reason="A text with a colon before the title counts as its caption",
)


@pytest.mark.parametrize("end", ["", pytest.param(":", marks=OTHER_CAPTION)])
def test_an_example_that_omits_a_field_of_its_page_is_refused(end):
    def page(n):
        return detail(BOOKS[n]).replace('<div class="book">', f'<div class="book"><p>Shelf {"AB"[bool(n)]}{end}</p>')

    examples = [(page(n), {key: held for key, held in BOOKS[n].items() if n or key != "title"}) for n in range(3)]
    with pytest.raises(ExampleError, match=f"title: the example has nothing, but the .*{BOOKS[0]['title']}"):
        Extractor.learn(examples)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "items.jsonl holds no items"),
        ('{"_page": "a.html"}\n{"_page": "a.html", “title”: 1}', "line 2, column 21: not JSON or JSON Lines.*“title”"),
        ("title,price\nTent,5", "line 1, column 1: not JSON"),
        ('\n\n{"title": "Tent"}', 'line 3: the item needs a "_page"'),
        ('[{"_page": "a.html"}, 5]', "item 2: an item is a JSON object, not 5"),
        ('{"_page": "b.html", "title": "Tent"}', "line 1: Cannot read .*b.html: No such file"),
        ('{"_page": "a.html", "_url": "shop/tent"}', '"_url" must be the address'),
        ("[" * 100_000, "too deeply nested"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_names_the_line_and_the_cause(tmp_path, text, said):
    (tmp_path / "a.html").write_text("<h1>Tent</h1>")
    (tmp_path / "items.jsonl").write_text(text, "utf-8")
    with pytest.raises(ExampleError, match=said):
        read(tmp_path / "items.jsonl")


def test_a_saved_page_takes_its_address_from_the_example(tmp_path):
    (tmp_path / "a.html").write_text('<h1>Tent</h1><img src="../tent.png">')
    item = {"_page": "a.html", "title": "Tent", "image": "https://shop.test/tent.png"}
    (tmp_path / "items.json").write_text(json.dumps(item))
    with pytest.raises(ExampleError, match=r"nearest text is '\.\./tent\.png'.*the page's own URL"):
        learn_examples(read(tmp_path / "items.json"), Policy())
    (tmp_path / "items.json").write_text(json.dumps(item | {"_url": "https://shop.test/p/tent"}))
    [draft] = learn_examples(read(tmp_path / "items.json"), Policy()).drafts
    assert draft.version.fields == ["title", "image"]
