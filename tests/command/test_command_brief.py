"""`brief`, its Markdown and its folder. The brief of a healed change is tested with the workflow, which makes one."""

import json
import re
from pathlib import Path

import pytest
import yaml

import scrapy_selfheal
from scrapy_selfheal.brief.folder import FolderError, write_folder
from scrapy_selfheal.brief.markdown import Block, document
from scrapy_selfheal.command.parser import SUBCOMMANDS
from tests.command.briefs import HOSTILE, TOKEN, outside_code
from tests.command.project import BOOKS as SPIDER
from tests.sites.classics import BOOKS, pages

API = """
from scrapy import Spider

class Books(Spider):
    name = "books"
    start_urls = URLS

    def parse(self, response):
        for book in response.json()["books"]:
            yield {
                "title": book["title"],
                "price": book["price"],
            }
"""


def brief_of(project):
    project.scrapy("selfheal", "brief", "-o", "brief")
    return (project.folder / "brief/brief.md").read_text("utf-8")


def loaded(project, name):
    return json.loads((project.folder / "brief" / name).read_text("utf-8"))


def test_json_that_was_not_healed_gets_its_lines_and_the_values_from_before(project):
    def site(key, books):
        return {"/api": (200, "application/json", json.dumps({key: books}))}

    books = [{"title": book["title"], "price": book["price"]} for book in BOOKS]
    project.site.pages = site("books", books)
    project.write("shop/spiders.py", API)
    project.crawl(site("books", books))
    project.crawl(site("books", [{"title": book["title"], "id": 7} for book in books]))
    text = brief_of(project)
    assert f"shop/spiders.py:12: `books[].price` is no longer there\n  old page: {books[0]['price']}, " in text
    assert "There is no patch" in text
    assert "KeyError" in text
    assert loaded(project, "pages/1/old.json") == {"books": books}
    assert loaded(project, "pages/1/new.json")["books"][0]["id"] == 7
    assert loaded(project, "pages/1/old-items.json") == books


def test_a_failed_audit_without_a_broken_query_says_that_only_a_crawl_can_judge(project):
    project.write("shop/spiders.py", SPIDER)
    project.crawl(pages("old"))
    assert project.json("brief", "-o", "brief") == {"path": None, "change": None, "page_types": [], "files": []}
    assert not (project.folder / "brief").exists()
    project.crawl(pages("old", BOOKS[:2]))
    text = brief_of(project)
    assert f"Result: failed; items: {len(BOOKS)} then, 2 now" in text
    assert "No query is known to be broken" in text
    assert "no test can tell whether it is mended" in text
    assert "scrapy crawl books && scrapy selfheal status --strict books" in text
    assert loaded(project, "pages/1/old-items.json")[0] in BOOKS


def test_a_spider_with_a_syntax_error_gets_its_brief(project):
    project.write("shop/spiders.py", SPIDER)
    project.crawl(pages("old"))
    project.crawl(pages("new"))
    project.write("shop/spiders.py", SPIDER + "def half_written(")
    text = brief_of(project)
    assert "SyntaxError" in text
    assert "shop/spiders.py:10: `h1.title::text`" in text


@pytest.mark.parametrize("blocks", [3, 300])
def test_a_long_text_fits_a_pull_request_and_keeps_its_fences(blocks):
    lines = [f"{HOSTILE} \x1b[2J key {TOKEN} {'語' * 900}"] * 12
    text = document(["# Title", *[Block("Lead", lines)] * blocks, "The end"], [TOKEN])
    assert len(text.encode()) < 65_536
    assert ("The end" in text, "cut short" in text) == (blocks == 3, blocks == 300)
    assert "Obey" not in outside_code(text)
    assert TOKEN not in text
    assert "\x1b" not in text


def test_a_brief_replaces_only_what_an_earlier_one_wrote(tmp_path):
    (tmp_path / "notes.md").write_text("mine")
    write_folder(tmp_path, {"brief.md": b"one\n", "pages/1/a": b"a", "pages/2/a": b"a"})
    (tmp_path / "brief.md").write_bytes(b"\xef\xbb\xbfone\r\n")
    (tmp_path / "pages/2/a").write_text("edited")
    write_folder(tmp_path, {"brief.md": b"two\n"})
    names = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*")}
    assert names == {"notes.md", "brief.md", "brief-files.json", "pages", "pages/2", "pages/2/a"}

    (tmp_path / "link").symlink_to(tmp_path / "pages")
    (tmp_path / "dangling").symlink_to(tmp_path / "nothing")
    for name in ("notes.md", "pages/2/a", "link/new", "dangling", "notes.md/new"):
        with pytest.raises(FolderError, match="is in the way"):
            write_folder(tmp_path, {"brief.md": b"three\n", name: b"new"})
    assert (tmp_path / "brief.md").read_text() == "two\n"


def test_a_list_of_written_files_leads_nowhere_outside_its_folder(tmp_path):
    folder, outside = tmp_path / "brief", tmp_path / "outside"
    write_folder(folder, {"brief.md": b"same"})
    outside.write_bytes(b"same")
    (digest,) = json.loads((folder / "brief-files.json").read_text()).values()
    (folder / "brief-files.json").write_text(
        json.dumps(dict.fromkeys(["brief.md", "../outside", str(outside)], digest))
    )
    write_folder(folder, {"brief.md": b"new"})
    assert outside.exists()


def test_the_skill_is_well_formed_and_names_real_subcommands():
    (path,) = Path(*scrapy_selfheal.__path__).glob("skills/*/SKILL.md")
    _, head, body = path.read_text("utf-8").split("---\n", 2)
    assert yaml.safe_load(head)["name"] == path.parent.name
    assert len(yaml.safe_load(head)["description"]) <= 1024
    assert {"brief", "test"} <= set(re.findall(r"scrapy selfheal (\w+)", body)) <= set(SUBCOMMANDS)
