"""The subcommands on a spider that reads JSON, in a real project."""

import json

import pytest

from tests.sites import by_title
from tests.sites.api import documents, in_script, records, renamed, responses, without

SPIDER = """
import json
from scrapy import Spider

class Books(Spider):
    name = "books"
    start_urls = URLS

    def parse(self, response):
        data = response.json()
        for book in data["books"]:
            author = book.get("author", {})
            yield {
                "title": book['title'],
                "name": author.get("name"),
                "code": f"B-{book['book_id']}",
                "cents": round(100 * book["price"]) if "price" in book else None,
            }
"""
QUERIES = """
from scrapy import Spider

NAME = "author.name"

class Books(Spider):
    name = "books"
    start_urls = URLS

    def parse(self, response):
        for book in response.jmespath("books[?price > `0`]"):
            yield {"title": book.jmespath("title").get(), "name": book.jmespath(NAME).get()}
"""
PAGES = range(3)
RENAMED = {
    "each": renamed(title="heading", book_id="id", price="cost"),
    "whole": lambda books: {"data": {"items": books}},
}


def flattened(book):
    return without("author", "title")(book) | {"author_name": book["author"]["name"], "info": {"title": book["title"]}}


def break_api(project, spider=SPIDER, old=None, **change):
    project.site.pages = old = old or responses(PAGES)
    project.write("shop/spiders.py", spider)
    right = project.crawl(old)
    return right, project.crawl(responses(PAGES, **change))


def test_show_and_the_report_give_old_and_new_paths(project):
    right, healed = break_api(project, **RENAMED)
    assert healed == right
    shown = project.json("show", "books")
    assert shown["fields"]["books[].title"]["change"] == "`books[].title` is now `data.items[].heading`"
    assert shown["selectors"]["books[].title"]["code"] == "jmespath.search('data.items[].heading', data)"
    assert "`books[].price` is now `data.items[].cost`" in project.scrapy("selfheal", "show", "books").out
    assert project.json("status")["page_types"][0]["heals"] == {"item:dict": "whole"}
    project.scrapy("selfheal", "report", "-o", "report.html")
    report = (project.folder / "report.html").read_text("utf-8")
    assert "data.items[].heading" in report
    assert report.count(f"{records(0)[0]['title']}&") + report.count(f"{records(2)[0]['title']}&") >= 1
    assert project.json("relearn", "books")["versions"][0]["outcome"] == "unchanged"


@pytest.mark.parametrize(
    ("spider", "change", "lines"),
    [
        (SPIDER, RENAMED, ['data["data"]["items"]:', "book['heading']", "{book['id']}", '["cost"]) if "cost" in']),
        (SPIDER, {"each": flattened}, ["author = book\n", 'author.get("author_name")', "book['info']['title']"]),
        (
            SPIDER,
            {"whole": lambda books: {"books": {book["book_id"]: book for book in books}}},
            ['data["books"].values()'],
        ),
        (QUERIES, RENAMED, ['"data.items[?cost > `0`]"', 'jmespath("heading")']),
        (QUERIES, {"each": flattened}, ['NAME = "author_name"', 'jmespath("info.title")']),
    ],
    ids=["renamed", "flattened", "map", "JMESPath renamed", "JMESPath flattened"],
)
def test_patch_rewrites_keys_and_jmespath(project, spider, change, lines):
    right, _ = break_api(project, spider, **change)
    project.scrapy("selfheal", "patch", "--write")
    patched = project.spider.read_text("utf-8")
    assert [line for line in lines if line not in patched] == []
    assert project.alone(responses(PAGES, **change)) == right
    project.crawl(responses(PAGES, **change))
    assert project.json("status")["page_types"][0]["health"] == "healthy"


def test_patch_takes_a_list_out_of_its_new_envelope(project):
    right, _ = break_api(project, SPIDER.replace('data["books"]', "data"), responses(PAGES, whole=list))
    project.scrapy("selfheal", "patch", "--write")
    assert 'data = response.json()["books"]' in project.spider.read_text("utf-8")
    assert project.alone(responses(PAGES)) == right


def test_patch_names_the_line_where_other_keys_are_not_enough(project):
    before = break_api(project, each=lambda book: without("price")(book) | {"Price": str(book["price"])})[0]
    assert before
    [left, *_] = project.json("patch", code=1)["left"]
    assert (left["file"], left["line"], left["query"]) == ("shop/spiders.py", 17, "books[].price")
    assert "another type" in left["reason"]


def test_a_value_of_another_type_needs_a_person_and_no_label_overwrites_it(project):
    break_api(project, each=lambda book: book | {"book_id": {"value": book["book_id"]}})
    assert project.json("status", code=1)["page_types"][0]["health"] == "needs a person"
    assert "`books[].book_id` is now an object" in project.scrapy("selfheal", "show", "books").out
    refusal = project.scrapy("selfheal", "label", "books", "1", "book_id=books[].book_id.value", code=2).err
    assert "books[].book_id needs an edit of the spider" in " ".join(refusal.split())


def test_patch_names_the_line_for_a_script_that_moved(project):
    script = '<script id="%s" type="application/json">%%s</script>'
    project.site.pages = old = in_script(PAGES, script % "state")
    project.write(
        "shop/spiders.py", SPIDER.replace("response.json()", "json.loads(response.css('#state::text').get())")
    )
    assert project.crawl(old) == project.crawl(in_script(PAGES, script % "props"))
    left = project.json("patch", code=1)["left"]
    assert (left[0]["file"], "script#props" in left[0]["reason"]) == ("shop/spiders.py", True)


def test_a_person_gives_the_path_that_was_not_found(project):
    def change(book):
        return without("author")(book) | {"x": {"a": book["author"]["name"][::-1], "b": book["author"]["name"][::-2]}}

    project.site.pages = responses(PAGES)
    project.write("shop/spiders.py", SPIDER)
    project.crawl(responses(PAGES))
    assert {item["name"] for item in project.crawl(responses(PAGES, each=change))} == {None}
    assert (
        json.loads(project.scrapy("selfheal", "label", "books", "1", "--draft").out)[0]["books[].author.name"] is None
    )
    assert "neither a path nor a value" in project.scrapy("selfheal", "label", "books", "1", "name=Nobody", code=2).err
    project.scrapy("selfheal", "label", "books", "1", "books[].author.name=books[].x.a")
    wanted = {book["author"]["name"][::-1] for page in PAGES for book in records(page)}
    assert {item["name"] for item in project.crawl(responses(PAGES, each=change))} == wanted
    project.scrapy("selfheal", "relearn", "books")  # the audit sees that the names are now spelt backwards
    assert project.json("status")["page_types"][0]["health"] == "repaired"


def test_saved_responses_teach_a_spider_that_is_already_broken_and_extract_reads_one(project):
    project.site.pages = responses(PAGES)
    project.write("shop/spiders.py", SPIDER)
    right = project.alone(responses(PAGES))
    for number, document in enumerate(documents(PAGES).values()):
        project.write(f"old/{number}.json", "\ufeff" + json.dumps(document, indent=2).replace("\n", "\r\n"))
    project.scrapy("selfheal", "learn", "books", "old")
    project.write(
        "new.json", json.dumps(documents([7], **RENAMED | {"each": renamed(title="heading", book_id="id")})["/api/7"])
    )
    [output] = project.json("extract", "books", "new.json")["outputs"]
    assert (output["outcome"], output["items"][0]["books[].title"]) == ("recovered", records(7)[0]["title"])
    assert by_title(project.crawl(responses(PAGES, **RENAMED))) == right


def test_extract_and_label_take_the_address_of_an_api(project):
    break_api(project, **RENAMED)
    url = f"{project.site.url}/api/1"
    [output] = project.json("extract", "books", url)["outputs"]
    assert [item["books[].title"] for item in output["items"]] == [book["title"] for book in records(1)]
    [draft] = json.loads(project.scrapy("selfheal", "label", "books", "1", "--draft", "--page", url).out)
    assert draft["books[].title"] == "data.items[].heading"


@pytest.mark.parametrize("key", ["_page", "url"], ids=["examples", "feed"])
def test_items_whose_page_is_json_are_refused_with_what_to_give(project, key):
    project.site.pages = responses(PAGES)
    project.write("shop/spiders.py", SPIDER)
    project.write("items.json", json.dumps({key: f"{project.site.url}/api/1", "title": records(1)[0]["title"]}))
    assert "a folder of responses" in project.scrapy("selfheal", "learn", "books", "items.json", code=2).err


def test_patch_names_a_value_that_now_stands_behind_a_reference(project):
    def with_references(books):
        people = [{"type": "people", "id": f"p{n}", **book["author"]} for n, book in enumerate(books)]
        linked = [book | {"author": {"type": "people", "id": f"p{n}"}} for n, book in enumerate(books)]
        return {"items": linked, "included": people}

    break_api(project, whole=with_references)
    assert "`items[].author` is only a reference" in project.scrapy("selfheal", "patch", code=1).err


def test_commands_take_lines_of_jsonp_that_are_served_as_html(project):
    def served(each):
        calls = {page: (f"show({json.dumps({'books': [each(book)]})});" for book in records(page)) for page in PAGES}
        return {f"/api/{page}": (200, "text/html", "\ufeff" + "\r\n".join(lines)) for page, lines in calls.items()}

    spider = SPIDER.replace("data = response.json()", 'calls = response.body[3:].split(b"\\r\\n")').replace(
        'data["books"]', '[json.loads(call[5:-2])["books"][0] for call in calls]'
    )
    project.site.pages = served(dict)
    project.write("shop/spiders.py", spider)
    right = project.crawl(served(dict))
    changed = served(renamed(price="cost"))
    assert project.crawl(changed) == right
    project.write("saved.txt", changed["/api/1"][2])
    [output] = project.json("extract", "books", "saved.txt")["outputs"]
    assert [item["books[].price"] for item in output["items"]] == [book["price"] for book in records(1)]
    project.scrapy("selfheal", "brief", "books", "-o", "brief")
    assert list((project.folder / "brief").rglob("new.json"))
    project.scrapy("selfheal", "patch", "--write")
    assert 'book["cost"]' in project.spider.read_text("utf-8")
