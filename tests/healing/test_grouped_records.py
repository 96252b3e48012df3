"""Records in groups under titles, and records that lack some of their fields, across a redesign."""

from random import Random

import pytest

from tests.healing.bench import Bench

HALLS = ["Granary", "Boat Shed", "Old Chapel", "Tannery", "Pump House"]
CRAFTS = ["Bookbinding", "Willow baskets", "Lino printing", "Stone carving", "Felt hats", "Stained glass", "Raku pots"]
TUTORS = ["Ida Marsh", "Theo Quill", "Nell Varga", "Omar Reyes", "Bea Lindt", "Cal Ferris"]


def courses(hall, day):
    random = Random(f"{hall}{day}")
    return [(craft, random.choice(TUTORS), random.randint(20, 190)) for craft in random.sample(CRAFTS, 5)]


def page(body):
    return {"/courses": f"<html><head><title>Courses</title></head><body><h1>Courses</h1>{body}</body></html>"}


def old_table(hall, day):
    rows = (
        f'<tr><td class="craft">{craft}</td><td class="tutor">{tutor}</td><td class="fee">£{fee}</td></tr>'
        for craft, tutor, fee in courses(hall, day)
    )
    return f"<table><tr><th>Craft</th><th>Tutor</th><th>Fee</th></tr>{''.join(rows)}</table>"


def old_page(halls=HALLS):
    return page("".join(f'<div class="hall"><h3>{hall}</h3>{old_table(hall, 0)}</div>' for hall in halls))


def cards(hall):
    return "".join(
        f"<article><h5>{craft}</h5><dl><dt>Tutor</dt><dd>{tutor}</dd><dt>Fee</dt><dd>£{fee}</dd></dl></article>"
        for craft, tutor, fee in courses(hall, 1)
    )


def each(template, halls):
    return "".join(template.format(hall=hall, n=n, cards=cards(hall)) for n, hall in enumerate(halls))


def tabs(tab, panel):
    return lambda halls: f"<ul>{each(tab, halls)}</ul><main>{each(panel, halls)}</main>"


def groups(template):
    return lambda halls: f"<main>{each(template, halls)}</main>"


DESIGNS = {
    "headings": groups("<section><h2>{hall}</h2><div>{cards}</div></section>"),
    "bold lines": groups("<p><b>{hall}</b></p><p>Aprons are provided.</p><div>{cards}</div>"),
    "bold lines among the records": groups("<p><b>{hall}</b></p>{cards}"),
    "summaries": groups("<details><summary>{hall}</summary><p>Aprons are provided.</p>{cards}</details>"),
    "tabs that name their panels": tabs('<li><a href="#p{n}">{hall}</a></li>', '<section id="p{n}">{cards}</section>'),
    "tabs in order": tabs("<li><button>{hall}</button></li>", "<section>{cards}</section>"),
}


def item(row):
    return {"course": f"{row.css('.craft::text').get()} with {row.css('.tutor::text').get()}".upper()}


def second_and_fourth(response):
    for row in response.xpath("//div[@class='hall'][position() = 2 or position() = 4]//tr[td]"):
        yield item(row)


def every_hall(response):
    for hall in response.css("div.hall"):
        for row in hall.xpath(".//tr[td]"):
            yield item(row) | {"hall": hall.css("h3::text").get()}


def named_halls(response):
    for heading in response.xpath("//h3[text()='Granary' or text()='Tannery' or text()='Boat Shed']"):
        for row in heading.xpath("following::table[1]//tr[td]"):
            yield item(row) | {"hall": heading.xpath("text()").get()}


def wanted(halls, with_hall=False):
    return [
        {"course": f"{craft} with {tutor}".upper()} | ({"hall": hall} if with_hall else {})
        for hall in halls
        for craft, tutor, _ in courses(hall, 1)
    ]


def items_after(callback, old, new, store_path):
    bench = Bench(callback, store_path)
    bench.crawl(old)
    return [item for outcome in bench.crawl(new) for item in outcome.items]


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_just_the_groups_that_the_spider_took_are_taken_wherever_they_stand(design, store_path):
    items = items_after(second_and_fourth, old_page(), page(design(HALLS[1:] + HALLS[:1])), store_path)
    assert items == wanted(["Boat Shed", "Tannery"])


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_each_record_gets_the_title_of_its_own_group(design, store_path):
    assert items_after(every_hall, old_page(), page(design(HALLS)), store_path) == wanted(HALLS, with_hall=True)


def test_a_repair_follows_its_groups_when_they_change_places(store_path):
    bench = Bench(second_and_fourth, store_path)
    bench.crawl(old_page())
    for halls in (HALLS, HALLS, HALLS[::-1][1:] + HALLS[-1:]):
        [outcome] = bench.crawl(page(DESIGNS["summaries"](halls)))
        assert outcome.items == wanted([hall for hall in halls if hall in ("Boat Shed", "Tannery")])


def test_an_unchanged_site_may_rename_and_reorder_its_groups(store_path):
    bench = Bench(second_and_fourth, store_path)
    bench.crawl(old_page())
    for halls in (HALLS[1:] + HALLS[:1], ["Loft", "Yard", "Cellar", "Barn"]):
        [outcome] = bench.crawl(old_page(halls))
        assert not outcome.visit.has_edits


def test_the_spiders_query_turns_down_a_group_that_it_has_never_met(store_path):
    named = ["Granary", "Boat Shed", "Tannery"]
    items = items_after(named_halls, old_page(named), page(DESIGNS["summaries"](HALLS)), store_path)
    assert items == wanted(named, with_hall=True)


UNTOLD = {
    "no titles": groups("<section>{cards}</section>")(HALLS),
    "other titles": DESIGNS["summaries"](["Room A", "Room B", "Room C", "Room D", "Room E"]),
    "a tab too many": DESIGNS["tabs in order"](HALLS).replace("<ul>", "<ul><li><button>All</button></li>"),
    "its groups are empty": "<main><p><b>Boat Shed</b></p><p><b>Tannery</b></p>"
    + each("<p><b>{hall}</b></p><div>{cards}</div>", ["Granary", "Old Chapel"])
    + "</main>",
}


@pytest.mark.parametrize("body", UNTOLD.values(), ids=UNTOLD)
def test_groups_that_cannot_be_told_give_nothing(body, store_path):
    assert items_after(second_and_fourth, old_page(), page(body), store_path) == []


# Reads that overlap


def with_notices(response):
    for row in response.css("table.list tr"):
        yield {
            "craft": row.xpath("td[1]/text()").get().upper(),
            "is_full": "full" in " ".join(row.xpath("td[2]//text()").getall()).lower(),
            "links": [f"{link.xpath('text()').get()}: {link.attrib['href']}" for link in row.xpath(".//a")],
        }


def noticed(template, day):
    rows = ""
    for n, craft in enumerate(CRAFTS * 2):
        notice = f'<a href="/wait/{day}{n}">Now full</a>' if (n + day) % 3 else ""
        rows += template.format(craft=craft, notice=notice, link=f'<a href="/kit/{day}{n}.pdf">Kit list</a>')
    return rows


ROW = "<tr><td>{craft}</td><td>{notice}</td><td>{link}</td></tr>"


@pytest.mark.parametrize(
    ("frame", "record"),
    [
        ("<main><section><table>{}</table></section></main>", ROW),
        ("<main>{}</main>", "<article><h4>{craft}</h4><p>{notice}</p><p>{link}</p></article>"),
    ],
    ids=["the records are kept", "the records are new"],
)
def test_a_text_that_two_reads_share_reaches_both(frame, record, tmp_path):
    old, right = (page(f'<table class="list">{noticed(ROW, day)}</table>') for day in (0, 1))
    items = items_after(with_notices, old, page(frame.format(noticed(record, 1))), tmp_path / "changed")
    assert items == items_after(with_notices, right, right, tmp_path / "same")


# Optional fields


def contacts(response):
    for row in response.css("tbody tr"):
        yield {name: row.xpath(f"td[{n}]/text()").get() for n, name in enumerate(("name", "day", "night"), 1)}


def test_a_blank_field_is_not_taken_from_the_one_that_moves_up(store_path):
    def people(day, nights):
        numbers = Random(day).sample(range(200_000, 999_999), 2 * len(TUTORS))
        return [
            {
                "name": name,
                "day": None if n == 2 else f"0171 {numbers[n]}",
                "night": f"0171 {numbers[-n - 1]}" if n in nights else None,
            }
            for n, name in enumerate(TUTORS)
        ]

    def card(person):
        facts = (f"<dt>{name.title()}</dt><dd>{person[name]}</dd>" for name in ("day", "night") if person[name])
        return f"<article><h4>{person['name']}</h4><dl>{''.join(facts)}</dl></article>"

    cells = ("".join(f"<td>{value or ''}</td>" for value in person.values()) for person in people(0, (0, 1, 2, 4)))
    head = "<thead><tr><th>Name</th><th>Day</th><th>Night</th></tr></thead>"
    old = page(f"<table>{head}<tbody>{''.join(f'<tr>{row}</tr>' for row in cells)}</tbody></table>")
    today = people(1, (2, 3, 5))
    assert items_after(contacts, old, page(f"<main>{''.join(map(card, today))}</main>"), store_path) == today


# One old page


def essay(response):
    body = "\n".join(response.css("div.text > p::text").getall())
    yield {"title": response.css("h2.name::text").get(), "body": body.upper(), "size": len(body), "shelf": "Crafts"}


def test_with_one_old_page_no_read_is_named_after_a_field_by_chance(store_path):
    line = "{} is taught by {}, who brings all the tools, and who has done so for many a year now."
    lines = list(map(line.format, CRAFTS, TUTORS))
    lines[1] += " There are 12 places."
    text = "".join(f"<p>{line}</p>" for line in lines[:4])
    bench = Bench(essay, store_path)
    bench.crawl(page(f'<h2 class="name">Our tutors</h2><div class="text">{text}</div>'))
    [outcome] = bench.crawl(page(f"<main><h3>Our tutors</h3><article>{text}<p>{lines[4]}</p></article></main>"))
    named = {name for finding in outcome.visit.restoration.findings for name in finding.fields}
    assert named
    assert named.isdisjoint({"size", "shelf"})


# Headings beside their records


def by_season(response):
    for heading in response.css("#plan h3"):
        for row in heading.xpath("following-sibling::ol[1]/li"):
            yield {
                "course": f"{row.css('a::text').get()}, {row.css('.week::text').get()} of {heading.css('::text').get()}"
            }


def seasons(group, row, first):
    """Twelve courses from the `first` on, four to a season."""
    names, body = [f"{craft} at the {hall}" for hall in HALLS for craft in CRAFTS], ""
    for number, season in enumerate(["Spring 2031", "Summer 2031", "Autumn 2031", "Winter 2031"]):
        due = [n for n in range(4 * number, 4 * number + 4) if first <= n < first + 12]
        rows = (row.format(f'<i class="week">{n + 11}</i> <a href="/c/{n + 700}">{names[2 * n]}</a>') for n in due)
        body += group.format(season, "".join(rows)) if due else ""
    return page(f'<div id="plan">{body}</div><div id="foot"><p>Aprons are provided.</p><p>Ask at the desk.</p></div>')


LISTS = ("<h3>{}</h3><ol>{}</ol>", "<li>{}</li>")
BESIDE = {
    "bold lines among paragraphs": ("<p><b>{}</b></p>{}", "<p>{}</p>"),
    "bold lines among blocks": ("<div><strong>{}</strong></div>{}", "<div>{}</div>"),
    "summaries": ("<details><summary>{}</summary><div><ol>{}</ol></div></details>", "<li>{}</li>"),
}


@pytest.mark.parametrize("design", BESIDE.values(), ids=BESIDE)
def test_a_first_group_with_one_record_left_is_kept(design, tmp_path):
    right = items_after(by_season, seasons(*LISTS, 3), seasons(*LISTS, 3), tmp_path / "same")
    assert items_after(by_season, seasons(*LISTS, 0), seasons(*design, 3), tmp_path / "changed") == right


def test_a_short_figure_is_not_reported_under_a_long_field_that_it_is_a_piece_of(store_path):
    def with_an_id(response):
        for row in response.css("#plan li"):
            craft, week = row.css("a::text").get(), int(row.css(".week::text").get())
            yield {"id": f"crafts/2031/{7 * week}/{craft[::-1]}", "craft": craft}

    bench = Bench(with_an_id, store_path)
    bench.crawl(seasons(*LISTS, 0))
    [after] = bench.crawl(seasons(*BESIDE["bold lines among blocks"], 1))
    assert len(after.items) == 12
    assert all("id" not in finding.fields for finding in after.visit.findings)
