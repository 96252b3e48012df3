from decimal import Decimal

import pytest

from scrapy_selfheal.recovery.inputs import MatchHistory
from tests.learning import each, learn_from, page_of, recover, texts
from tests.sites.catalogue import entries

OLD = '<li class="book"><h3>{title}</h3><p class="by">{editor}</p><b class="cost">{price}</b><i>{added}</i></li>'
CARD = (
    '<div class="c1"><div class="c2">{title}</div><div><span>{editor}</span><em>{added}</em></div><u>{price}</u></div>'
)
RECORDS = entries(9)


@pytest.fixture(scope="module")
def wrapper():
    return learn_from(*((page_of(f"<ul>{each(OLD, entries(seed))}</ul>"), entries(seed)) for seed in range(3)))


def table(columns, records, headings=None):
    head = "".join(f"<th>{text}</th>" for text in headings or map(str.title, columns))
    row = "<tr>" + "".join(f"<td>{{{name}}}</td>" for name in columns) + "</tr>"
    return f"<table><tr>{head}</tr>{each(row, records)}</table>"


LAYOUTS = {
    "cards": f"<main>{each(CARD, RECORDS)}</main>",
    "a table with a heading row": table(["added", "title", "price", "editor"], RECORDS),
    "two rows a record": "<table>{}</table>".format(
        each("<tr><td>{title}</td><td>{price}</td></tr><tr><td>{editor}</td><td>{added}</td></tr>", RECORDS)
    ),
    "no element for a record": "<div>{}</div>".format(
        each("<h4>{title}</h4><p>{editor}</p><p><b>{price}</b></p><small>{added}</small>", RECORDS)
    ),
    "beside a look-alike table": table(["title", "editor", "price", "added"], RECORDS)
    + "<h2>Opening hours</h2><table>"
    + each("<tr><td>{day}</td><td>9:00</td><td>17:30</td></tr>", [{"day": f"Day {n}"} for n in range(7)])
    + "</table>",
    "with a hidden copy": f"<div hidden>{each(CARD, RECORDS[:5])}</div><main>{each(CARD, RECORDS)}</main>",
    "values inside longer texts": "<ol>{}</ol>".format(
        each("<li><a>{title}</a><p>Edited by: {editor}</p><p>{price} · {added}</p></li>", RECORDS)
    ),
    "with a closing row": f'<main>{each(CARD, RECORDS)}<div class="c1"><div class="c2">Show more</div></div></main>',
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_records_are_found_in(wrapper, layout):
    assert texts(recover(wrapper, page_of(LAYOUTS[layout])).rows) == RECORDS


def test_a_long_list_is_read_beyond_the_sample_that_chose_its_columns(wrapper):
    records = entries(11, 70)
    assert texts(recover(wrapper, page_of(f"<main>{each(CARD, records)}</main>")).rows) == records


def test_a_list_of_one_record_is_still_a_list(wrapper):
    assert texts(recover(wrapper, page_of(f"<main>{each(CARD, RECORDS[:1])}</main>")).rows) == RECORDS[:1]


def test_a_blank_never_shifts_a_row(wrapper):
    records = [dict(record) for record in entries(9, 12)]
    records[3]["editor"] = ""
    found = texts(recover(wrapper, page_of(table(["title", "editor", "price", "added"], records))).rows)
    assert found == [{name: text for name, text in record.items() if text} for record in records]


def test_a_field_that_is_gone_stays_absent(wrapper):
    found = recover(wrapper, page_of(table(["title", "price", "added"], RECORDS)))
    assert texts(found.rows) == [{name: record[name] for name in ("title", "price", "added")} for record in RECORDS]
    assert "editor" not in found.found


def test_every_field_has_a_confidence_and_a_reason(wrapper):
    findings = recover(wrapper, page_of(LAYOUTS["a table with a heading row"]), least=0).found
    assert findings.keys() == RECORDS[0].keys()
    assert all(0.7 <= finding.confidence <= 1 for finding in findings.values())
    assert "headed 'price'" in findings["price"].reason


def unheaded(*columns):
    """A table in which nothing tells `price` from `other`, the price of another book."""
    records = [record | {"other": other["price"]} for record, other in zip(RECORDS, entries(10), strict=True)]
    return page_of(table(["title", "editor", "added", *columns], records, [""] * (3 + len(columns))))


def test_a_look_alike_column_lowers_the_confidence(wrapper):
    alone, rivalled = (recover(wrapper, page, least=0) for page in (unheaded("price"), unheaded("price", "other")))
    assert rivalled.found["price"].confidence < alone.found["price"].confidence


@pytest.mark.parametrize("columns", ["other price", "price other"])
def test_no_guess_is_made_between_columns_that_nothing_tells_apart(wrapper, columns):
    assert recover(wrapper, unheaded(*columns.split())).found.keys() == {"title", "editor", "added"}


def test_nothing_is_given_below_the_least_confidence(wrapper):
    assert recover(wrapper, page_of(LAYOUTS["cards"]), least=1.0).rows == []


@pytest.mark.parametrize(
    "body",
    [
        "<main><h1>Books</h1><p>No book matches your search.</p></main>",
        "<h1>One moment</h1><ul><li>Allow cookies</li><li>Allow scripts</li><li>Then reload this page</li></ul>",
        "",
    ],
)
def test_a_page_without_records_gives_none(wrapper, body):
    assert recover(wrapper, page_of(body)).rows == []


def test_headers_tell_reordered_look_alike_columns_apart():
    def sizes(seed):
        return [
            {"title": book["title"], "width": book["price"][-2:], "height": book["added"][-2:]}
            for book in entries(seed)
        ]

    old, new = ["title", "width", "height"], ["title", "height", "width"]
    wrapper = learn_from(*((page_of(table(old, sizes(seed))), sizes(seed)) for seed in range(3)))
    swapped = [{**size, "width": size["height"], "height": size["width"]} for size in sizes(9)]
    assert texts(recover(wrapper, page_of(table(new, sizes(9))), swapped).rows) == sizes(9)


def test_the_old_header_outweighs_values_that_now_look_like_those_of_another_column():
    def counts(seed, replies, views):
        return [
            {"title": book["title"], "replies": replies.format(n + seed), "views": views.format(n + seed)}
            for n, book in enumerate(entries(seed))
        ]

    old = [counts(seed, "{}", "1,2{:02}") for seed in range(3)]
    wrapper = learn_from(*((page_of(table(["title", "replies", "views"], own)), own) for own in old))
    new = [{**own, "likes": str(n)} for n, own in enumerate(counts(9, "7{}", "3,4{:02}"))]
    rows = texts(recover(wrapper, page_of(table(["views", "likes", "title", "replies"], new))).rows)
    assert [row.get("replies") for row in rows] == [own["replies"] for own in new]


def test_earlier_pages_make_a_later_one_surer(wrapper):
    history = MatchHistory()
    for seed in (5, 6, 7):
        recover(wrapper, page_of(each(CARD, entries(seed)), f"https://example.com/{seed}"), history=history)
    page = page_of(each(CARD, RECORDS))
    alone, helped = (recover(wrapper, page, history=own).found for own in (None, history))
    assert all(helped[name].confidence > alone[name].confidence for name in alone)


DETAIL = (
    "<h1>{title}</h1><table><tr><th>Editor</th><td>{editor}</td></tr><tr><th>Added</th><td>{added}</td></tr></table>"
    '<p class="cost">{price}</p>'
)


def detail_wrapper(convert=dict):
    records = entries(1)
    pages = [
        page_of(DETAIL.format(**r), f"https://example.com/{n}", f"<title>{r['title']}</title>")
        for n, r in enumerate(records)
    ]
    return learn_from(*((page, [convert(record)]) for page, record in zip(pages, records, strict=True)))


def test_one_record_is_told_from_related_ones_and_the_visible_value_is_given():
    book = RECORDS[0]
    body = "<article><h2>{title}</h2><div>{price}</div>"
    body += "<dl><dt>Editor</dt><dd>{editor}</dd><dt>Added</dt><dd>{added}</dd></dl></article>"
    related = f"<h3>Also seen</h3><section>{each(CARD, RECORDS[1:5])}</section>"
    page = page_of(body.format(**book) + related, head=f"<title>{book['title']} | Books</title>")
    (row,) = recover(detail_wrapper(), page).rows
    assert texts([row]) == [book]
    assert page.tags[row["title"][0].ref.node] == "h2"


def test_a_number_is_followed_into_another_format():
    wrapper = detail_wrapper(lambda record: {**record, "price": Decimal(record["price"][1:])})
    body = (
        "<h1>Fjord Pebble Dawn</h1><p>Editor: Dellim Sunvir</p><p>Added: 2023-04-19</p><p>37 sold</p><b>126,50 USD</b>"
    )
    page = page_of(body, head="<title>Fjord Pebble Dawn</title>")
    (row,) = recover(wrapper, page).rows
    assert wrapper.by_name["price"].field.convert(row["price"], page.base) == [Decimal("126.50")]


def test_of_two_lines_that_look_alike_a_stored_rule_in_its_known_place_chooses():
    def page(records, second_lines):
        rows = [record | {"second": other["editor"]} for record, other in zip(records, second_lines, strict=True)]
        return page_of(f"<ul>{each(OLD.replace('{editor}', '{editor}<br>{second}'), rows)}</ul>")

    wrapper = learn_from(*((page(entries(seed), entries(seed + 20)), entries(seed)) for seed in range(3)))
    assert texts(recover(wrapper, page(RECORDS, entries(1)), least=0.9).rows) == RECORDS
