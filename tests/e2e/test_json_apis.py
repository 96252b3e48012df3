"""A changed response gets its old paths back, and the callback runs on that, once."""

import json
from datetime import datetime
from statistics import mean

import jmespath
import pytest

from benchmarks.accuracy import score
from benchmarks.generator import generate_api
from scrapy_selfheal.store import decisions
from scrapy_selfheal.store.page_types import StateUpdate
from tests.e2e.test_privacy import stored_text
from tests.sites import Visitor, stat
from tests.sites.api import Api, as_response, read_record, records, renamed, responses, right, without


def flattened(book):
    return {**without("author")(book), "authorName": book["author"]["name"], "authorBorn": book["author"]["born"]}


def nested(book):
    return {"book_id": book["book_id"], "attributes": without("book_id")(book)}


def as_objects(book):
    tags = [{"id": n, "label": tag} for n, tag in enumerate(book["tags"])]
    return book | {
        "title": {"default": book["title"]},
        "price": {"amount": book["price"], "currency": "EUR"},
        "tags": tags,
    }


def retyped(book):
    added = int(datetime.fromisoformat(book["added"]).timestamp() * 1000)
    return book | {"book_id": str(book["book_id"]), "price": f"{book['price']:.2f}", "added": added}


CAPITALISED = renamed(book_id="BookId", title="Title", price="Price", added="Added", tags="Tags")
CHANGES = {
    "case style": {"each": renamed(book_id="bookId", title="Title", price="Price")},
    "abbreviated": {"each": renamed(title="ttl", price="prc", phone="ph", author="auth")},
    "other words for texts": {"each": renamed(book_id="id", title="name", phone="tel")},
    "flattened": {"each": flattened},
    "nested": {"each": nested},
    "values became objects under other keys": {"each": lambda book: CAPITALISED(as_objects(book))},
    "author became a text": {"each": lambda book: book | {"author": book["author"]["name"]}},
    "author became a list": {"each": lambda book: book | {"author": [book["author"]]}},
    "types under other keys": {"each": lambda book: CAPITALISED(retyped(book))},
    "types in an envelope": {"each": retyped, "whole": lambda books: {"data": books}},
    "price in cents": {"each": lambda book: without("price")(book) | {"priceCents": round(book["price"] * 100)}},
    "envelope": {"whole": lambda books: {"status": "ok", "data": {"items": books}}},
    "bare list": {"whole": lambda books: books},
    "edges": {"whole": lambda books: {"books": {"edges": [{"node": book} for book in books]}}},
    "map": {"whole": lambda books: {"books": {book["book_id"]: without("book_id")(book) for book in books}}},
    "groups": {"whole": lambda books: {"days": [{"books": books[:1]}, {"books": books[1:]}]}},
    "beside a short list": {"whole": lambda books: {"data": {"featured": records(90)[:1], "books": books}}},
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_computed_items_come_whole_at_once_and_later_from_the_repair(library, change):
    assert library.visit(Api, responses(range(3))).warnings == []
    healed = library.visit(Api, responses(range(3, 6), **change))
    assert healed.items == right(range(3, 6))
    assert stat(healed, "pages/restored") == stat(healed, "pages/healed") == 3
    [warning] = healed.warnings
    assert "Change: `books[]." in warning
    assert stat(healed, "incidents/needing_person") == 0
    assert library.visit(Api, responses(range(6, 8), **change), {"SELFHEAL_RECOVERY": "off"}).items == right(
        range(6, 8)
    )
    assert library.visit(Api, responses(range(8, 10))).items == right(range(8, 10))
    assert [incident.status for incident in library.state().incidents] == ["closed"]


def test_the_cells_of_a_row_that_becomes_an_object_go_by_their_values(library):
    class Rows(Visitor):
        def parse(self, response):
            for row in response.json()["rows"]:
                yield {"id": row[0], "title": row[1], "minutes": row[2]}

    def cells(book):
        number = (book["book_id"] - 7000) // 13
        return {"id": 10 + number, "title": book["title"], "minutes": 10 + 15 * number}

    def table(each):
        return responses(range(4), each=each, whole=lambda rows: {"rows": rows})

    expected = library.visit(Rows, table(lambda book: list(cells(book).values()))).items
    assert library.visit(Rows, table(cells)).items == expected


def test_a_text_under_a_key_that_says_something_else_is_only_proposed(library):
    class Selling(Visitor):
        def parse(self, response):
            for book in response.json()["books"]:
                yield {"title": book["title"], "seller": book.get("seller")}

    def with_person(key):
        return lambda book: without("author")(book) | {key: f"{book['author']['name']} {book['title'][:5]}"}

    library.visit(Selling, responses(range(3), each=with_person("seller")))
    result = library.visit(Selling, responses(range(3, 6), each=with_person("last_reviewer")))
    assert [item["seller"] for item in result.items] == [None] * 12
    assert "proposed, and not used" in result.warnings[0]


class Loads(Visitor):
    def parse(self, response):
        yield from map(read_record, json.loads(response.body)["books"])


QUERY = (
    "books[].{book_id: book_id, title: title, author: {name: author.name}, price: price, added: added, tags: tags, "
    "phone: phone}"
)


class Searches(Visitor):
    query = ""  # it is given from outside, so that the code does not spell it out

    def parse(self, response):
        yield from jmespath.search(self.query, response.json()) or ()


class Selects(Visitor):
    def parse(self, response):
        yield from map(read_record, response.jmespath("books[]").getall())


@pytest.mark.parametrize("spider", [Loads, Selects])
@pytest.mark.parametrize("kind", ["application/json", "text/html", "text/plain"])
def test_it_works_however_the_callback_parses(library, spider, kind):
    def served(pages):
        return {path: (200, kind, body) for path, (_, _, body) in pages.items()}

    if spider is Selects and library.visit(spider, served(responses([0])), addon=False).items == []:
        pytest.skip("this version of parsel reads only a JsonResponse as JSON")
    library.visit(spider, served(responses(range(3))))
    assert library.visit(spider, served(responses(range(3, 5), **CHANGES["case style"]))).items == right(range(3, 5))


def test_jmespath_that_the_code_does_not_spell_out_is_recorded(library):
    library.visit(Searches, responses(range(3)), query=QUERY)
    wanted = library.visit(Searches, responses([3]), query=QUERY, addon=False).items
    assert library.visit(Searches, responses([3], **CHANGES["nested"]), query=QUERY).items == wanted


class PassesOn(Visitor):
    def parse(self, response):
        yield from response.json()


def test_records_that_are_passed_on_keep_their_old_keys(library):
    library.visit(PassesOn, responses(range(3), whole=list))
    items = library.visit(
        PassesOn, responses([3], each=renamed(title="name"), whole=lambda books: {"data": books})
    ).items
    assert [without("name")(item) for item in items] == records(3)


class Paging(Visitor):
    def parse(self, response):
        data = response.json()
        for book in data["books"]:
            yield read_record(book) | {"of": data["total"]}
        if data["next_cursor"]:
            yield response.follow(f"/api/{data['next_cursor']}")


def chain(pages, whole):
    cursors = [f"c{page}x{page * 7919}" for page in pages]
    made = (
        whole(records(page), 4 * len(pages), after) for page, after in zip(pages, [*cursors[1:], None], strict=True)
    )
    return {f"/api/{cursor}": as_response(document) for cursor, document in zip(cursors, made, strict=True)}


@pytest.mark.parametrize("omits_the_last", [False, True])
def test_the_cursor_and_the_total_are_restored(library, omits_the_last):
    def new(books, total, after):
        return {
            "data": books,
            "meta": {"totalCount": total, **({} if omits_the_last and not after else {"next": after})},
        }

    old = chain(range(5), lambda books, total, after: {"total": total, "books": books, "next_cursor": after})
    library.visit(Paging, old, start=list(old)[:1])
    pages = chain(range(5, 11), new)
    healed = library.visit(Paging, pages, start=list(pages)[:1])
    assert healed.items == [item | {"of": 24} for item in right(range(5, 11))]
    assert stat(healed, "pages/healed") == 6


class Careful(Visitor):
    def parse(self, response):
        yield from map(read_record, response.json().get("books") or ())


NO_CHANGES = {
    "error": {"error": {"code": 429, "message": "Too many requests, try again in a minute", "title": "Slow down"}},
    "errors with a list": {"errors": [{"title": "Bad range", "id": 7001}, {"title": "Bad page", "id": 7002}]},
    "message": {"message": "Nothing was found"},
    "empty list": {"books": []},
    "null": {"books": None, "total": 0},
    "empty object": {},
}


@pytest.mark.parametrize("spider", [Api, Careful])
def test_error_bodies_and_empty_results_are_no_change(library, spider):
    library.visit(spider, responses(range(3)))
    odd = {f"/api/{90 + n}": as_response(body) for n, body in enumerate(NO_CHANGES.values())}
    result = library.visit(spider, responses([3]) | odd | responses([4]), in_turn=True)
    assert (result.items, result.warnings, stat(result, "pages/restored")) == (right([3, 4]), [], 0)


def test_a_crawl_of_nothing_but_errors_is_flagged_as_giving_no_data(library):
    library.visit(Api, responses(range(3)))
    result = library.visit(Api, {f"/api/{n}": as_response(NO_CHANGES["error"]) for n in range(8)})
    [warning] = result.warnings
    assert "pages give no data, and look like an error or an empty result" in warning
    assert library.visit(Api, responses([3], **CHANGES["envelope"])).items == right([3])


@pytest.mark.parametrize(
    "each",
    [
        lambda book: book | {"subtitle": book["title"], "isNew": True},
        without("fax", "warehouse"),
        renamed(fax="telefax"),
    ],
    ids=["new keys", "unneeded keys lost", "an unneeded key renamed"],
)
def test_keys_that_the_spider_does_not_need_take_no_warning(library, each):
    library.visit(Api, responses(range(3)))
    result = library.visit(Api, responses(range(3, 8), each=each))
    assert (result.items, result.warnings, stat(result, "pages/healthy")) == (right(range(3, 8)), [], 5)


class Naming(Visitor):
    def parse(self, response):
        for book in response.json()["books"]:
            yield {"title": book["title"], "warehouse": "main"}


def test_a_key_that_only_names_a_field_of_the_item_is_not_needed(library):
    library.visit(Naming, responses(range(3)))
    assert library.visit(Naming, responses(range(3, 8), each=renamed(warehouse="depot"))).warnings == []


def test_a_value_that_is_gone_is_flagged_and_not_taken_from_its_neighbour(library):
    library.visit(Api, responses(range(3)))
    result = library.visit(Api, responses(range(3, 6), each=without("phone")))
    assert result.items == [item | {"call": None} for item in right(range(3, 6))]
    [warning] = result.warnings
    assert "books[].phone: gone from the page" in warning
    assert stat(result, "incidents/needing_person") == 1


def test_a_change_with_a_value_gone_is_partly_healed(library):
    library.visit(Api, responses(range(3)))
    change = {"each": lambda book: renamed(fax="faxNumber")(without("phone")(book)), **CHANGES["envelope"]}
    result = library.visit(Api, responses(range(3, 6), **change))
    assert result.items == [item | {"call": None} for item in right(range(3, 6))]
    assert (stat(result, "pages/partly_healed"), stat(result, "incidents/needing_person")) == (3, 1)


def test_two_lists_that_nothing_tells_apart_give_no_items(library):
    library.visit(Api, responses(range(3)))
    result = library.visit(Api, responses(range(3, 6), whole=lambda books: {"left": records(90), "right": books}))
    assert result.items == []
    assert "its JSON has changed, and the callback raised" in result.warnings[0]


class Fallback(Visitor):
    def parse(self, response):
        for book in response.json()["books"]:
            yield {"heading": (book.get("title") or book["name"]).upper()}


def test_a_spider_that_provides_for_the_new_key_is_left_alone(library):
    library.visit(Fallback, responses(range(3)))
    result = library.visit(Fallback, responses(range(3, 8), each=renamed(title="name")))
    assert (len(result.items), result.warnings, stat(result, "pages/restored")) == (20, [], 0)


def test_responses_that_the_spider_always_passed_over_give_no_items(library):
    def pages(numbers):
        return responses(numbers[:3]) | responses(numbers[3:], whole=lambda books: {"withdrawn": books})

    library.visit(Careful, dict(reversed(pages(range(5)).items())), in_turn=True)
    result = library.visit(Careful, dict(reversed(pages(range(5, 10)).items())), in_turn=True)
    assert (result.items, result.warnings) == (right([7, 6, 5]), [])


class Corrected(Visitor):
    def parse(self, response):
        yield from map(read_record, response.json())


def test_a_corrected_spider_gets_the_real_response_and_closes_the_incident(library):
    library.visit(Api, responses(range(3)))
    library.visit(Api, responses(range(3, 6), **CHANGES["bare list"]))
    result = library.visit(Corrected, responses(range(6, 12), **CHANGES["bare list"]))
    assert (result.items, result.warnings, stat(result, "pages/restored")) == (right(range(6, 12)), [], 0)
    assert [incident.status for incident in library.state().incidents] == ["closed"]


def test_a_second_change_is_healed_too(library):
    library.visit(Api, responses(range(3)))
    library.visit(Api, responses(range(3, 6), **CHANGES["envelope"]))
    result = library.visit(Api, responses(range(6, 9), **CHANGES["envelope"], **CHANGES["case style"]))
    assert result.items == right(range(6, 9))


def test_a_repair_that_was_rolled_back_is_not_made_again(library):
    library.visit(Api, responses(range(3)))
    library.visit(Api, responses(range(3, 6), **CHANGES["envelope"]))
    library.type_store().commit([StateUpdate(lambda state, _: decisions.roll_back(state, None))])
    result = library.visit(Api, responses(range(6, 9), **CHANGES["envelope"]))
    assert result.items == []
    assert "version 1 was rolled back" in result.warnings[0]


@pytest.mark.parametrize("settings", [{"SELFHEAL_MODE": "report"}, {"SELFHEAL_RESTORE": False}], ids=str)
def test_where_nothing_may_be_edited_the_new_paths_are_told(library, settings):
    library.visit(Api, responses(range(3)), settings)
    result = library.visit(Api, responses(range(3, 6), **CHANGES["envelope"]), settings)
    assert result.items == []
    assert "`books[].title` is now `data.items[].title`" in result.warnings[0]


def test_without_stored_pages_it_is_healed_too(library, store_path):
    settings = {"SELFHEAL_MAX_STORED_PAGES": 0, "SELFHEAL_PROVENANCE_FIELD": "made"}
    library.visit(Api, responses(range(3)), settings)
    result = library.visit(Api, responses([3], **CHANGES["case style"]), settings)
    assert list(map(without("made"), result.items)) == right([3])
    assert {item["made"]["restored"] for item in result.items} == {"paths"}
    assert not list(store_path.rglob("*.html.gz"))


class Login(Visitor):
    def parse(self, response):
        data = response.json()
        yield {"session": data["accessToken"], "first": data["books"][0]["title"]}


@pytest.mark.parametrize("most", [0, 50])
def test_values_under_keys_that_are_named_like_secrets_reach_neither_store_nor_log(library, store_path, most):
    def whole(key):
        secrets = {"auth": {"user": "Zq81kLmA"}, "api_keys": ["Zq81kLmB"], "link": "/a?token=Zq81kLmC"}
        return lambda books: {key: f"Zq81kLm{books[0]['book_id']}", "books": books, **secrets}

    settings = {"SELFHEAL_MAX_STORED_PAGES": most}
    library.visit(Login, responses(range(3), whole=whole("accessToken")), settings)
    result = library.visit(Login, responses(range(3, 6), whole=whole("access_token")), settings)
    assert [item["session"] for item in result.items] == [f"Zq81kLm{records(n)[0]['book_id']}" for n in range(3, 6)]
    assert "Zq81kLm" not in stored_text(store_path).decode() + "".join(result.messages())


@pytest.mark.parametrize(
    ("settings", "whole", "limit"),
    [
        ({"SELFHEAL_MAX_JSON_SIZE": 500}, lambda books: {"books": books}, "over 500 characters"),
        ({}, lambda books: {"books": books, "x": json.loads("[" * 450 + "]" * 450)}, "nested over 400 levels deep"),
    ],
)
def test_json_past_a_limit_goes_on_as_it_is_and_the_limit_is_named(library, settings, whole, limit):
    library.visit(Api, responses(range(3)))
    result = library.visit(Api, responses(range(3, 6), whole=whole), settings)
    assert (result.items, result.warnings) == (right(range(3, 6)), [])
    assert sum(f"the JSON is {limit}" in message for message in result.messages()) == 1
    broken = library.visit(Api, responses(range(3, 6), whole=whole, **CHANGES["nested"]), settings)
    assert (broken.items, len(broken.warnings)) == ([], 1)


def test_text_that_was_cut_inside_an_emoji_is_healed_and_stored(library):
    def cut(book):
        return book | {"tags": ["half \ud83d", *book["tags"]]}

    library.visit(Api, responses(range(3), each=cut))
    result = library.visit(Api, responses(range(3, 6), each=lambda book: nested(cut(book))))
    assert result.items == [read_record(cut(book)) for page in range(3, 6) for book in records(page)]
    assert [incident.status for incident in library.state().incidents] == ["repaired"]


def test_a_large_response_is_stored_in_part_and_restored_whole(library):
    def large(first, each=dict):
        return {
            "/api/all": as_response({"books": [each(book) for n in range(first, first + 700) for book in records(n)]})
        }

    library.visit(Api, large(0))
    [layout] = library.state().layouts
    assert len(json.loads(library.type_store().sample(layout.samples[0]).html)["books"]) == 300
    assert library.visit(Api, large(10, nested)).items == right(range(10, 710))


def test_generated_changes_are_healed_with_hardly_a_wrong_value(reactor):
    cases = list(map(generate_api, range(12)))
    scores = [reactor.loop.run_until_complete(score(case, computed=True)) for case in cases]
    assert all(own.after_f1 >= own.plain_f1 for own in scores)
    # A value that has become an object under its old key is left to a person.
    healable = [own for own, case in zip(scores, cases, strict=True) if "became object" not in case.info["change"]]
    assert mean(own.after_f1 for own in healable) > 0.9 > mean(own.plain_f1 for own in healable)
    assert sum(own.added_right not in (1, None) for own in scores) <= 1
