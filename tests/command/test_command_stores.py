"""copy and report, the names of page types, and stores that fail."""

from urllib.parse import quote

import pytest

from scrapy_selfheal.store import open_store
from scrapy_selfheal.store.base import key_for
from scrapy_selfheal.store.notices import ToldChange, change_notices, read_notices
from scrapy_selfheal.store.page_types import PageTypeStore
from tests.buckets import KEY_ID, SECRET
from tests.command.printed import printed
from tests.sites import by_title
from tests.sites.classics import BOOKS, PAGE_TYPE, Books, pages


def test_a_copy_through_redis_and_back_heals_as_the_original(selfheal, repaired, redis_url, tmp_path, visit):
    history = selfheal("history", "books", "--json").json
    assert selfheal("copy", redis_url, "--json").json["keys"] == [key_for("books", "parse", "127.0.0.1")]
    assert "Copied 1 page type" in selfheal("copy", redis_url, tmp_path / "back").out
    for location in (redis_url, str(tmp_path / "back")):
        assert selfheal("history", "books", "--json", "--store", location).json == history
        healed = visit(pages("new"), {"SELFHEAL_STORE": location, "SELFHEAL_RECOVERY": "off"})
        assert by_title(healed.items) == by_title(BOOKS)


def test_commands_work_on_a_bucket_and_never_print_its_keys(selfheal, repaired, bucket_url, tmp_path):
    url = bucket_url.replace("//", f"//{KEY_ID}:{quote(SECRET, safe='')}@")
    history = selfheal("history", "books", "--json").json
    runs = [selfheal("copy", url), selfheal("copy", url, tmp_path / "back")]
    for location in (url, tmp_path / "back"):
        assert selfheal("history", "books", "--json", "--store", location).json == history
    commands = [["status"], ["show", "books"], ["report", "-o", tmp_path / "report.html"], ["rollback", "books"]]
    commands += [["approve", "books", history["versions"][-1]["number"]], ["forget", "--pages", "-y"]]
    runs += [selfheal(*words, "--store", url) for words in [*commands, ["forget", "--all", "-y"]]]
    assert "It is empty" in selfheal("status", "--store", url).out
    runs += [selfheal("status", url, code=2), selfheal("status", "--store", url.replace("right", "wrong"), code=3)]
    assert [run for run in runs if "s3cret" in run.out + run.err] == []


def test_a_store_that_does_not_exist_is_refused(selfheal, location, store_path):
    for words in (["status"], ["show", "books"], ["patch"], ["report"], ["forget", "--all", "-y"]):
        assert "There is no store at" in selfheal(*words, "--store", location, code=2).err
    assert (
        "There is no store at" in selfheal("status", "--json", "-s", f"SELFHEAL_STORE={location}", code=2).json["error"]
    )
    assert not store_path.exists()


def test_learn_makes_a_store(selfheal, tmp_path):
    (tmp_path / "page.html").write_text("<main><h1>Blue kettle</h1><p>Boils water</p></main>")
    (tmp_path / "items.json").write_text('[{"name": "Blue kettle"}]')
    selfheal("learn", "shop", tmp_path / "items.json", "--page", tmp_path / "page.html", "--store", tmp_path / "new")
    assert "shop/parse" in selfheal("status", "--store", tmp_path / "new").out


def test_a_copy_knows_what_people_have_been_told(selfheal, repaired, opened, store_path, tmp_path):
    def tell(notices):
        notices.of("books").changes.append(ToldChange([], "", 0, needs_person=False))
        return True

    change_notices(opened(store_path), tell)
    selfheal("copy", tmp_path / "moved")
    assert read_notices(opened(tmp_path / "moved")).of("books").changes


def test_copy_overwrites_nothing(selfheal, repaired, stores, store_path, tmp_path):
    assert "Will not overwrite" in selfheal("copy", stores("old"), store_path, code=3).err
    assert "the same store" in selfheal("copy", store_path, code=2).err
    assert "is empty" in selfheal("copy", tmp_path / "mistyped", store_path, code=2).err
    assert selfheal("status", "--json").json["page_types"][0]["health"] == "repaired"


def test_a_redis_password_is_never_printed(selfheal, repaired, redis_server):
    redis_server.stop()
    redis_server.start("--requirepass", "hunter2")
    right, wrong = (redis_server.url.replace("//", f"//:{word}@") for word in ("hunter2", "hunter3"))
    runs = [
        selfheal("copy", right),
        selfheal("copy", right, "--json"),
        selfheal("status", "--store", right),
        selfheal("status", "--json", "-s", f"SELFHEAL_STORE={right}"),
        selfheal("show", "nothing", "--store", right, code=2),
        selfheal("forget", "--all", "--store", right, code=2),
        selfheal("status", "--store", wrong, "--json", code=3),
        selfheal("status", right, code=2),
        selfheal("show", "books", right, code=2),
        selfheal("copy", right, right, right, code=2),
        selfheal("extract", "books", right, code=2),
        selfheal("learn", "books", right, code=2),
        selfheal(right, code=2),
        selfheal("status", f"{redis_server.url}?password=hunter2", code=2),
    ]
    redis_server.stop()
    runs.append(selfheal("status", "--store", right, code=3))
    assert [run for run in runs if "hunter" in run.out + run.err] == []


def test_report(selfheal, repaired, tmp_path):
    path = tmp_path / "out" / "books.html"
    assert selfheal("report", "books", "-o", path, "--json").json == {"path": str(path), "page_types": [PAGE_TYPE]}
    assert BOOKS[0]["code"] in path.read_text("utf-8")
    assert "Cannot write" in selfheal("report", "-o", path / "under-a-file.html", code=2).err


@pytest.fixture
def named(store_path):
    for name in [("shop", "parse", "a.com"), ("shop", "parse_item", "a.com"), ("shop", "parse_item", "b.com")]:
        PageTypeStore(open_store(str(store_path)), *name).decide(lambda state: state.output("item:dict"))


@pytest.mark.parametrize(
    ("part", "name"),
    [
        ("shop/parse", "shop/parse@a.com"),
        ("B.COM", "shop/parse_item@b.com"),
        ("item@a", "shop/parse_item@a.com"),
        (key_for("shop", "parse", "a.com"), "shop/parse@a.com"),
    ],
)
def test_an_unambiguous_part_names_a_page_type(selfheal, named, part, name):
    assert selfheal("history", part, "--json").json["page_type"] == name


def test_other_names_list_the_candidates(selfheal, named):
    assert "matches 2 page types: shop/parse_item@a.com, shop/parse_item@b.com" in selfheal("show", "item", code=2).err
    assert "The nearest: shop/parse@a.com" in selfheal("show", "shop/prase@a.com", code=2).err
    assert "No page type matches" in selfheal("forget", "", "--yes", code=2).err
    assert len(selfheal("status", "item", "--json").json["page_types"]) == 2


def test_a_name_that_a_shell_would_split_works_as_printed(selfheal, visit):
    class Spaced(Books):
        name = "Ann's [b]books"

    visit(pages("old", BOOKS[:3]), spider=Spaced)
    flagged = visit(pages("alien"), {"SELFHEAL_RECOVERY": "off"}, Spaced)
    for text in (flagged.warnings[0], selfheal("status", code=1).out):
        assert "Ann's [b]books/parse@127.0.0.1, incident 1" in selfheal(*printed("show", text)).out


def test_a_page_type_that_cannot_be_read_is_listed_and_can_be_forgotten(selfheal, learned, store_path):
    [document] = store_path.rglob("*.json")
    document.write_text(document.read_text()[:200])
    [facts] = selfheal("status", "--json", code=3).json["page_types"]
    assert facts["health"] == "unreadable" and "truncated" in facts["error"]
    assert "truncated" in selfheal("show", PAGE_TYPE, code=3).err
    selfheal(*printed("forget", selfheal("status", code=3).out), "--yes")
    assert selfheal("status", "--json").json["page_types"] == []


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([], "Name a subcommand"),
        (["stats"], "Did you mean status?"),
        (["show"], "PAGE_TYPE. See `scrapy selfheal show -h`"),
        (["show", "books", "one"], "'one' is not a number"),
        (["status", "--store", "ftp://127.0.0.1/"], "az:// URL, not ftp://"),
        (["status", "--store", ""], "--store is empty"),
        (["status", "-s", "SELFHEAL_STORE"], "NAME=VALUE"),
        (["relearn", "books", "-s", "SELFHEAL_RECOVERY=most"], "SELFHEAL_RECOVERY must be one of"),
        (["extract", "books", "nowhere.html"], "Cannot read nowhere.html: No such file"),
    ],
)
def test_bad_input(selfheal, learned, words, said):
    assert said in selfheal(*words, code=2).err
    assert not words or said in selfheal(*words, "--json", code=2).json["error"]
