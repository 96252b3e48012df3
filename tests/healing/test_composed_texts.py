"""Texts that must be put together from pieces, or cut out of longer ones. One old page is all that is known."""

from datetime import datetime, timedelta

import pytest

from .bench import Bench

HALLS = ["Chamber Choir", "Brass Band", "Youth Orchestra"]
ROOMS = ["Organ Loft", "Garden Room", "Crypt", "North Gallery", "Cloister"]


def rehearsals(weeks):
    """All groups meet on the same days, so a date alone tells no record from another."""
    return [
        {
            "name": name,
            "start": datetime(2031, 3, 14, 17 + (n + week) % 3, 30) + timedelta(weeks=week),
            "end": datetime(2031, 3, 14, 20 + (n + week) % 2, 45) + timedelta(weeks=week),
            "room": ROOMS[(n + week) % len(ROOMS)],
        }
        for n, name in enumerate(HALLS)
        for week in weeks
    ]


def page(body):
    return {"/": f"<html><head><title>Music</title></head><body><h1>Music</h1>{body}</body></html>"}


def items_on(bench, body):
    return bench.crawl(page(body))[0].items


def by_line(response):
    for entry in response.css("li.entry"):
        name, _, start = entry.css(".line::text").get("").partition(", ")
        if start:
            start = datetime.strptime(start, "%d.%m.%Y at %H:%M")
            yield {"name": name, "start": start, "room": entry.css(".room::text").get()}


def in_lines(records):
    line = '<li class="entry"><b class="line">{name}, {start:%d.%m.%Y at %H:%M}</b> <i class="room">{room}</i></li>'
    return f"<ul>{''.join(line.format(**record) for record in records)}</ul>"


def in_groups(records, heading=str, when="{start:%B %d, %Y} - {start:%I:%M %p}"):
    def rows(name):
        row = f"<tr><td>{when}</td><td>{{room}}</td></tr>"
        return "".join(row.format(**record) for record in records if record["name"] == name)

    return "".join(
        f'<div class="fold"><div class="top"><h3><a>{heading(name)}</a></h3></div><table>{rows(name)}</table></div>'
        for name in dict.fromkeys(record["name"] for record in records)
    )


def in_cells(records):
    card = (
        '<div class="card"><h4>{name}</h4><p class="day">{start:%Y-%m-%d}</p>'
        '<p class="hours">{start:%H:%M} - {end:%H:%M}</p><p class="at">{room}</p></div>'
    )
    return "".join(card.format(**record) for record in records)


def without_ends(records):
    return [{key: value for key, value in record.items() if key != "end"} for record in records]


@pytest.fixture
def bench(store_path):
    bench = Bench(by_line, store_path)
    items_on(bench, in_lines(rehearsals(range(4))))
    return bench


@pytest.mark.parametrize(
    "layout",
    [
        in_groups,
        in_cells,
        lambda records: in_groups(records, str.upper),
        lambda records: in_groups(records, "{}s".format),
        lambda records: in_groups(records, when="<b>{start:%d}</b><b>{start:%b}</b><b>{start:%Y}</b> {start:%H:%M}"),
    ],
    ids=["headings", "cells", "capitals", "plurals", "date in parts"],
)
def test_a_line_is_put_together_for_known_records_and_new_ones(bench, layout):
    for weeks in (range(1, 6), range(7, 10)):
        assert items_on(bench, layout(rehearsals(weeks))) == without_ends(rehearsals(weeks))


def test_a_new_group_gets_its_own_name(bench):
    records = [*rehearsals(range(4)), rehearsals([9])[0] | {"name": "Bell Ringers"}]
    assert items_on(bench, in_groups(records)) == without_ends(records)


@pytest.mark.parametrize("odd", ["April 11, 2031", "April 11, 2031 - 06:30 PM (cancelled)", "to be announced"])
def test_a_record_that_lacks_a_piece_or_says_more_gets_no_text(bench, odd):
    records = rehearsals(range(5))
    body = in_groups(records).replace("April 11, 2031 - 06:30 PM", odd)
    kept = [record for record in records if record["start"] != datetime(2031, 4, 11, 18, 30)]
    assert items_on(bench, body) == without_ends(kept)


def test_a_time_that_is_gone_from_all_records_is_not_made_up(bench):
    items = items_on(bench, in_groups(rehearsals(range(4)), when="{start:%B %d, %Y}"))
    assert not any(item.get("start") for item in items)


def test_start_and_end_are_cut_from_one_line(store_path):
    def by_ends(response):
        for entry in response.css("li.entry"):
            ends = {
                key: datetime.strptime(entry.css(f".{key}::text").get(), "%d.%m.%Y %H:%M") for key in ("start", "end")
            }
            yield {"name": entry.css("b::text").get(), **ends, "room": entry.css(".room::text").get()}

    old = (
        '<li class="entry"><b>{name}</b><p class="start">{start:%d.%m.%Y %H:%M}</p>'
        '<p class="end">{end:%d.%m.%Y %H:%M}</p><i class="room">{room}</i></li>'
    )
    new = "<article><h4>{name}</h4><p>{start:%d %B %Y}, {start:%H:%M}<b> - </b>{end:%H:%M}</p><em>{room}</em></article>"
    bench = Bench(by_ends, store_path)

    def site(form, weeks):
        records = [record | {"name": f"{record['name']} in the {record['room']}"} for record in rehearsals(weeks)]
        return records, "<div>" + "".join(form.format(**record) for record in records) + "</div>"

    items_on(bench, site(old, range(4))[1])
    records, body = site(new, range(1, 6))
    assert items_on(bench, body) == records


def test_titles_are_joined_by_their_old_marks(store_path):
    def by_label(response):
        for entry in response.css("li.entry"):
            yield {"url": entry.css("a::attr(href)").get(), "label": entry.css(".label::text").get()}

    def site(form, rooms):
        return "<ul>" + "".join(form.format(room, hall, n) for room in rooms for n, hall in enumerate(HALLS)) + "</ul>"

    old = '<li class="entry"><a class="label" href="/{0}/{2}">{1} ({0})</a></li>'
    new = '<li class="row"><a href="/{0}/{2}">{1}</a><span class="place">{0}</span></li>'
    bench = Bench(by_label, store_path)
    items_on(bench, site(old, ROOMS[:3]))
    labels = [item["label"] for item in items_on(bench, site(new, ROOMS[1:]))]
    assert labels == [f"{hall} ({room})" for room in ROOMS[1:] for hall in HALLS]


def with_notice(response):
    caption, _, start = response.css("#plan h2::text").get("").partition(": ")
    if " at " in start:
        yield {"name": caption, "start": datetime.strptime(start, "%B %d, %Y at %H:%M")}
    for name in response.css("#plan li"):
        yield {"name": name.css("::text").get()}


OLD_NOTICE = "<h2>Next concert: March 14, 2031 at 19:30</h2>"
NOTICES = {
    "<h2><b>Next concert:</b><i>2031-06-20</i><i>18:00</i></h2>": "Next concert",
    '<p class="note"><b>Next concert:</b><i>20 June 2031, 6 p.m.</i></p>': "Next concert",
    "<h2><b>Summer concerts:</b><br><b>6/20/31 - 6 pm - Crypt</b><br><b>7/18/31 - 7 pm</b></h2>": "Summer concerts",
    "<h2><b>Next concert:</b><i>2031-06-20</i></h2>": None,
    "<h2><b>Summer concerts:</b><br><b>6/20/31 - Crypt</b><br><b>7/18/31 - 7 pm</b></h2>": None,
    "<h2><b>Past concerts:</b><br><b>6/20/31 - 6 pm</b><br><b>5/16/31 - 7 pm</b></h2>": None,
    "<h2><b>Last updated:</b><i>2031-06-20 18:00</i></h2>": None,
    "<h2><b>Next concert:</b><s>2031-06-20 18:00</s></h2>": None,
    "<h2><b>Next concert:</b><i>cancelled, was 2031-06-20 18:00</i></h2>": None,
}


@pytest.mark.parametrize(("notice", "caption"), NOTICES.items())
def test_a_lone_line_with_a_new_date_is_found_by_its_words(store_path, notice, caption):
    bench, names = Bench(with_notice, store_path), "".join(f"<li>{name}</li>" for name in (*HALLS, *ROOMS))
    items_on(bench, f'<div id="plan">{OLD_NOTICE}<ul>{names}</ul></div>')
    dated = [item for item in items_on(bench, f'<div id="plan">{notice}<ul>{names}</ul></div>') if "start" in item]
    assert dated == ([{"name": caption, "start": datetime(2031, 6, 20, 18)}] if caption else [])


@pytest.mark.parametrize("mark", [",", ":"])
def test_the_title_of_the_only_old_text_is_not_written_again(store_path, mark):
    def by_heading(response):
        yield {"line": response.css("h2.next::text").get(), "room": response.css(".room::text").get()}

    new = '<div class="soon"><h3>{}</h3><time>{}</time><address>{}</address></div>'
    bench = Bench(by_heading, store_path)
    items_on(bench, f'<h2 class="next">Brass Band{mark} March 14, 2031</h2><p class="room">North Gallery</p>')
    known = page(new.format("Brass Band", "2031-03-14", "North Gallery"))
    other = page(new.format("Chamber Choir", "2031-04-18", "Crypt"))
    lines = [outcome.items[0]["line"] for outcome in bench.crawl(known | {"/choir": other["/"]})]
    assert lines == [f"Brass Band{mark} March 14, 2031", f"Chamber Choir{mark} April 18, 2031"]
