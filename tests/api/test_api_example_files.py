"""Example files and pages as people save them."""

import json
import unicodedata

import pytest

from scrapy_selfheal import ExampleError
from scrapy_selfheal.api.example_files import read_examples
from scrapy_selfheal.api.examples import learn_examples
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
    "utf-16 without a bom": lambda text: text.encode("utf-16-be"),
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


def learned(folder, items=None, save_page=str.encode):
    folder.mkdir(exist_ok=True)
    for name, book in CHOSEN.items():
        (folder / name).write_bytes(save_page(detail(book)))
    (folder / "items.jsonl").write_bytes(LINES.encode() if items is None else items)
    examples = read_examples([folder / "items.jsonl"], download=None)
    assert [each.items for each in examples] == [[book] for book in CHOSEN.values()]
    return [draft.version.wrapper for draft in learn_examples(examples, Policy()).drafts]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return learned(tmp_path_factory.mktemp("clean"))


@pytest.mark.parametrize("save", SAVINGS.values(), ids=SAVINGS)
def test_any_way_of_saving_learns_the_same_wrapper(clean, tmp_path, save):
    assert learned(tmp_path, items=save(LINES)) == clean
    assert learned(tmp_path, save_page=save) == clean
    assert learned(tmp_path, save(LINES), save) == clean


@pytest.mark.parametrize("text", ITEM_FILES.values(), ids=ITEM_FILES)
def test_any_way_of_writing_items_learns_the_same_wrapper(clean, tmp_path, text):
    assert learned(tmp_path, text.encode()) == clean


def test_no_break_spaces_in_a_page(clean, tmp_path):
    assert learned(tmp_path, save_page=lambda html: html.replace(" at ", "\xa0at&nbsp;").encode()) == clean


@pytest.mark.parametrize(
    ("encoding", "title"),
    [("cp1251", "Зимняя книга"), ("koi8_r", "Зимняя книга"), ("shift_jis", "冬の帳簿"), ("cp1250", "Żółta łódź")],
)
@pytest.mark.parametrize("legacy", ["the items", "the page", "both, and the page says so"])
def test_a_legacy_encoding_is_told_by_the_other_file(tmp_path, encoding, title, legacy):
    declared = f'<meta charset="{encoding.replace("_", "-")}">' * legacy.startswith("both")
    page, items = f"{declared}<h1>{title}</h1>", json.dumps({"_page": "a.html", "title": title}, ensure_ascii=False)
    (tmp_path / "a.html").write_text(page, "utf-8" if legacy == "the items" else encoding)
    (tmp_path / "items.json").write_text(items, "utf-8" if legacy == "the page" else encoding)
    [example] = read_examples([tmp_path / "items.json"], download=None)
    assert (example.items, example.document.html) == ([{"title": title}], page)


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
        read_examples([tmp_path / "items.jsonl"], download=None)


def test_a_saved_page_takes_its_address_from_the_example(tmp_path):
    (tmp_path / "a.html").write_text('<h1>Tent</h1><img src="../tent.png">')
    item = {"_page": "a.html", "title": "Tent", "image": "https://shop.test/tent.png"}
    (tmp_path / "items.json").write_text(json.dumps(item))
    with pytest.raises(ExampleError, match=r"nearest text is '\.\./tent\.png'.*the page's own URL"):
        learn_examples(read_examples([tmp_path / "items.json"], download=None), Policy())
    (tmp_path / "items.json").write_text(json.dumps(item | {"_url": "https://shop.test/p/tent"}))
    [draft] = learn_examples(read_examples([tmp_path / "items.json"], download=None), Policy()).drafts
    assert draft.version.fields == ["title", "image"]
