"""approve, rollback, forget and relearn, each followed by a real crawl."""

import pytest

from scrapy_selfheal.store import open_store
from scrapy_selfheal.store.page_types import PageTypeStore
from tests.command.printed import printed
from tests.sites import by_title
from tests.sites.classics import BOOKS, PAGE_TYPE, pages

HOLD = {"SELFHEAL_REQUIRE_APPROVAL": True}


@pytest.fixture
def repairs(selfheal):
    def statuses():
        versions = selfheal("history", "books", "--json").json["versions"]
        return [
            version["status"]
            for version in versions
            if version["origin"] == "repair" and version["status"] != "retired"
        ]

    return statuses


def test_a_repair_waits_for_approval(selfheal, learned, visit, repairs):
    held = visit(pages("new"), HOLD)
    assert repairs() == ["pending"]
    assert selfheal("status", "--json", code=1).json["page_types"][0]["health"] == "awaiting approval"
    unaided = HOLD | {"SELFHEAL_RECOVERY": "off"}
    assert visit(pages("new"), unaided).items == []

    assert "is in use" in selfheal(*printed("approve", *held.messages())).out
    assert repairs() == ["active"]
    assert by_title(visit(pages("new"), unaided).items) == by_title(BOOKS)
    selfheal("status")


def test_a_repair_that_was_turned_down_does_not_come_back(selfheal, learned, visit, repairs):
    visit(pages("new"), HOLD)
    selfheal("rollback", "books")
    assert visit(pages("new")).items == []
    assert repairs() == ["rolled back"]


def test_a_rolled_back_repair_is_not_promoted_again_until_approved(selfheal, repaired, visit, repairs):
    undone = selfheal(*printed("rollback", selfheal("show", "books").out))
    assert "Incident 1 is open again" in undone.out
    for _ in range(2):
        assert visit(pages("new")).items == []
        assert repairs() == ["rolled back"]
    selfheal("status", code=1)
    assert selfheal("show", "books", 1, "--json").json["selectors"] == {}

    selfheal(*printed("approve", undone.out))
    selfheal("status", code=1)  # the last crawl gave nothing
    assert by_title(visit(pages("new")).items) == by_title(BOOKS)
    selfheal("status")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["approve", "books"], "No version of books/parse@127.0.0.1 waits"),
        (["approve", "books", 99], "has no version 99. Its versions: 1"),
        (["rollback", "books"], "has no repair to roll back"),
        (["show", "books"], "has had no incident"),
        (["label", "books", 4], "has no incident 4"),
        (["forget", "books", "--incident", 4], "has no incident 4"),
        (["forget"], "Name one PAGE_TYPE, or give --all"),
        (["forget", "books", "--all"], "Name one PAGE_TYPE, or give --all"),
        (["forget", "books"], "Give --yes"),
    ],
)
def test_a_decision_that_does_not_fit_changes_nothing(selfheal, learned, words, said):
    before = selfheal("history", "books", "--json").json
    assert said in selfheal(*words, code=2).err
    assert selfheal("history", "books", "--json").json == before


def test_the_last_version_cannot_be_rolled_back(selfheal, learned, visit):
    selfheal("forget", "books", "--yes")
    visit(pages("old", BOOKS[:2]))
    assert "`forget` it instead" in selfheal("rollback", "books", 1, code=2).err
    assert "already in use" in selfheal("approve", "books", 1, code=2).err


def test_forget_asks_first(selfheal, repaired):
    assert "Nothing was deleted" in selfheal("forget", "books", typed="\n", code=2).err
    assert selfheal("forget", "books", "--json", typed="y\n").json == {"page_types": [PAGE_TYPE]}
    assert selfheal("status", "--json").json["page_types"] == []


def test_forgetting_pages_keeps_the_wrappers(selfheal, repaired, store_path, visit):
    assert list(store_path.rglob("*.html.gz"))
    assert selfheal("forget", "--pages", "--yes", "--json").json["pages"] > 0
    assert not list(store_path.rglob("*.html.gz"))
    assert "no stored page" in selfheal("label", "books", 1, code=2).err
    assert "it has no stored pages" in selfheal("relearn", "books", code=1).out
    assert by_title(visit(pages("new"), {"SELFHEAL_RECOVERY": "off"}).items) == by_title(BOOKS)


def test_a_dismissed_incident_opens_again_if_the_trouble_lasts(selfheal, failed, visit):
    selfheal(*printed("forget", selfheal("show", "books", 1).out))
    selfheal("status")
    visit(pages("alien"), {"SELFHEAL_RECOVERY": "off"})
    selfheal("status", code=1)


def test_relearn_accepts_values_of_a_new_form(selfheal, learned, visit):
    books = [book | {"code": f"978.{n}.55.{n * 7}/x"} for n, book in enumerate(BOOKS)]
    flagged = visit(pages("old", books))
    selfheal("status", code=1)
    assert "Incident 1 is closed" in selfheal(*printed("relearn", *flagged.warnings)).out
    selfheal("status")
    after = visit(pages("old", books))
    assert (after.warnings, by_title(after.items)) == ([], by_title(books))


def test_relearn_settles(selfheal, repaired):
    selfheal("relearn", "books")
    assert [version["outcome"] for version in selfheal("relearn", "books", "--json").json["versions"]] == [
        "unchanged"
    ] * 2
    facts = selfheal("history", "books", "--json").json
    [repair] = [
        version for version in facts["versions"] if (version["origin"], version["status"]) == ("repair", "active")
    ]
    assert facts["incidents"][0]["repair"] == repair["number"]


def test_relearn_rebuilds_wrappers_that_were_lost(selfheal, repaired, store_path, visit):
    state = PageTypeStore(open_store(str(store_path)), "books", "parse", "127.0.0.1").state()
    taught, repair = (next(store_path.rglob(version.blob)) for version in state.active())
    repair.unlink()
    taught.write_bytes(b"cut off")
    words = printed("relearn", selfheal("status", code=3).out)
    assert f"{taught.name} of" in selfheal(*words, code=3).err
    taught.unlink()
    selfheal(*words)
    selfheal("status")
    after = visit(pages("new"), {"SELFHEAL_RECOVERY": "off"})
    assert by_title(after.items) == by_title(BOOKS)
    assert "selfheal/store_errors" not in after.stats
