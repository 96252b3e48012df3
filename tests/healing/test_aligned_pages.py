"""One old page, and a new one with other records in another frame. The callback's own queries do the choosing."""

from datetime import datetime

import lxml.html
import pytest
from bs4 import BeautifulSoup

from tests.healing.bench import Bench

OLD = '<html><body><div id="top"><a href="/">Ferries</a></div><div id="page">{}</div></body></html>'
NEW = '<html><body><header class="bar"><a href="/">Ferries</a></header><main class="w">{}</main></body></html>'


def outcome(callback, old, new, store_path):
    bench = Bench(callback, store_path)
    [before] = bench.crawl({"/": old})
    assert before.items
    [after] = bench.crawl({"/": new})
    return after


def sailings(month, days):
    rows = (
        f'<tr><td>{day} {month} 2031</td><td>{day % 9 + 7}:15</td><td><a href="/p/{month}{day}">Plan</a></td></tr>'
        for day in days
    )
    return f"<table><tr><th>Day</th><th>Leaves</th><th>Deck</th></tr>{''.join(rows)}</table>"


def paragraphs(month):
    notes = "<p><b>Closures</b><br>The lock is drained for repairs.</p><p><b>No boats pass on these days:</b></p>"
    return notes + "".join(f"<p>{day} {month} 2031</p>" for day in (3, 11, 19, 27))


def closures(response):
    for line in response.xpath("//div[@id='box_77']/p[position() > 2]/text()").getall():
        yield {"day": datetime.strptime(line, "%d %B %Y").strftime("%m%d")}


def test_a_box_that_is_kept_gets_its_id_back_and_nothing_else_changes(store_path):
    old = OLD.format(f'<div class="pane"><div id="box_77">{paragraphs("March")}</div></div>')
    new = NEW.format(f'<div class="prose">{paragraphs("June")}</div>')
    after = outcome(closures, old, new, store_path)
    assert [item["day"] for item in after.items] == ["0603", "0611", "0619", "0627"]
    assert after.page == new.replace('class="prose"', 'class="prose" id="box_77"')


def timetable(response):
    for row in response.css(".timetable table tr")[1:]:
        yield {"leaves": "{} at {}".format(*row.css("td::text").getall())}


def test_a_name_that_the_query_goes_through_is_put_around_the_content(store_path):
    old = OLD.format(
        f'<div class="timetable"><p>Summer</p><div class="x"><div>{sailings("May", (2, 9, 16))}</div></div></div>'
    )
    new = NEW.format(f"<h1>Sailings</h1><p>Tickets on board.</p><p>Dogs are free.</p>{sailings('July', (4, 5))}")
    after = outcome(timetable, old, new, store_path)
    assert after.items == [{"leaves": "4 July 2031 at 11:15"}, {"leaves": "5 July 2031 at 12:15"}]


def by_route(response):
    for heading in response.xpath("//h3[text()='North Quay' or text()='Seal Island']"):
        for row in heading.xpath("following::table[1]//tr[td]"):
            yield {"sailing": f"{heading.xpath('text()').get()}: {row.xpath('td[1]/text()').get()}".upper()}


ROUTES = {"North Quay": (2, 9, 16), "Freight": (3, 10, 17), "Seal Island": (5, 12, 19)}
HEADINGS = {
    "a tab": '<div class="t"><div><a href="#">{}</a></div><div class="panel"><p>Board early.</p>{}</div></div>',
    "a summary": "<details><summary>{}</summary>{}</details>",
    "a bold line": "<p><strong>{}</strong></p>{}",
}


@pytest.mark.parametrize("group", HEADINGS.values(), ids=HEADINGS)
def test_a_groups_heading_is_put_back_and_the_query_chooses_among_the_groups(group, store_path):
    old = OLD.format("".join(f"<h3>{route}</h3>{sailings('May', days)}" for route, days in ROUTES.items()))
    new = NEW.format("".join(group.format(route, sailings("July", days[:2])) for route, days in ROUTES.items()))
    wanted = [
        f"{route}: {day} JULY 2031".upper() for route in ("North Quay", "Seal Island") for day in ROUTES[route][:2]
    ]
    assert [item["sailing"] for item in outcome(by_route, old, new, store_path).items] == wanted


def coming(response):
    for row in response.css(".coming table tr")[1:]:
        yield {"day": row.css("td::text").get().upper()}


PAST = {
    "its box stays empty": '<div class="coming"><p>None planned.</p></div><div class="earlier">{}</div>',
    "it has another heading": '<div class="earlier"><h2>Earlier sailings</h2>{}</div>',
}


@pytest.mark.parametrize("box", PAST.values(), ids=PAST)
def test_records_that_stand_in_another_box_are_not_taken_for_the_old_ones(box, store_path):
    table = sailings("May", (2, 9, 16))
    old = OLD.format(f'<div class="coming"><h2>Coming sailings</h2>{table}</div>')
    assert outcome(coming, old, OLD.format(box.format(table)), store_path).items == []


def test_records_that_have_joined_a_list_which_the_spider_passed_over_are_not_taken(store_path):
    earlier = '<h2>Earlier</h2><div id="earlier">{}</div>'
    old = f'<div class="coming">{sailings("May", (2, 9, 16))}</div>{earlier.format(sailings("April", (4, 11)))}'
    new = f"<p>None planned.</p>{earlier.format(sailings('May', (2, 9, 16)))}"
    assert outcome(coming, OLD.format(old), OLD.format(new), store_path).items == []


def first_route(response):
    for row in response.xpath("//div[@id='page']/table[1]//tr[td]"):
        yield {"day": row.css("td::text").get().upper()}


def test_like_boxes_do_not_all_get_the_name_of_one(store_path):
    routes = [f"<h2>{route}</h2>{sailings('May', ROUTES[route])}" for route in ("North Quay", "Freight")]
    new = NEW.format("".join(f'<div class="route">{route}</div>' for route in routes[::-1]))
    items = outcome(first_route, OLD.format("".join(routes)), new, store_path).items
    assert items == [{"day": f"{day} MAY 2031"} for day in ROUTES["North Quay"]]


def on_lxml(response):
    for boat in lxml.html.fromstring(response.text).xpath("//li[@class='boat']"):
        yield {
            "name": boat.xpath("h4/a/text()")[0],
            "seats": boat.xpath("p[1]/span/text()")[0],
            "port": boat.xpath("p[2]/text()")[0],
        }


def on_soup(response):
    for boat in BeautifulSoup(response.text, "lxml").find_all("li", class_="boat"):
        seats, port = boat.find_all("p")
        yield {"name": boat.h4.a.string, "seats": seats.span.string, "port": str(port.contents[0])}


BOAT = '<li class="boat"><h4><a href="/b/{0}">{0}</a></h4><p><span>{1} seats</span></p><p>{2}</p></li>'
INNER = {
    "another tag": BOAT.replace("h4", "h2"),
    "a dropped span": BOAT.replace("<span>", "").replace("</span>", ""),
    "an added span": BOAT.replace("<p>{2}</p>", "<p><span>{2}</span></p>"),
}


@pytest.mark.parametrize("callback", [on_lxml, on_soup])
@pytest.mark.parametrize("template", INNER.values(), ids=INNER)
def test_a_callback_with_its_own_parser_gets_its_inner_tags_back(callback, template, store_path):
    def fleet(row, names):
        boats = [(name, 40 + 7 * n, f"{name[::-1].title()} Harbour") for n, name in enumerate(names.split())]
        return boats, OLD.format(f"<ul>{''.join(row.format(*boat) for boat in boats)}</ul>")

    _, old = fleet(BOAT, "Petrel Gannet Puffin Skua Fulmar Tern")
    boats, new = fleet(template, "Heron Egret Curlew Dunlin Plover")
    items = outcome(callback, old, new, store_path).items
    assert items == [{"name": name, "seats": f"{seats} seats", "port": port} for name, seats, port in boats]


def with_stars(response):
    stars = response.css("p.stars::attr(class)").re_first(r"stars (\w+)")
    yield {"name": response.css("h1.name::text").get(), "stars": {"Four": 4}.get(stars)}


def test_a_class_that_a_record_merely_lacks_is_not_put_back(store_path):
    page = OLD.format('<h1 class="name">{0}</h1><p class="stars{1}"></p><p>The {0} sails daily.</p>')
    bench = Bench(with_stars, store_path)
    bench.crawl(
        {f"/{name}": page.format(name, " Four") for name in ["Petrel", "Gannet", "Puffin", "Skua", "Fulmar", "Tern"]}
    )
    renamed, names = page.replace('"name"', '"title"'), ["Heron", "Egret", "Curlew", "Dunlin", "Plover"]
    outcomes = bench.crawl({f"/{name}": renamed.format(name, "") for name in names})
    assert [outcome.items for outcome in outcomes] == [[{"name": name, "stars": None}] for name in names]
