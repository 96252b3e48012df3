"""Loops that newly match more than their records, and labels that are gone."""

import re
from typing import NamedTuple

import pytest

from scrapy_selfheal.model.finding import Verdict
from tests.healing.bench import Bench

WALKS = ["Fen Loop", "Quarry Ridge", "Mill Race", "Heron Marsh", "Beacon Hill", "Otter Creek", "Larch Wood"]
LATER = ["Salt Pans", "Chalk Down", "Weir Path", "Gorse Bank", "Kiln Lane", "Tarn Side", "Elm Reach", "Ford End"]


def site(frame, row, names, extra="", at=3):
    rows = [row.format(name=name, km=4 + 3 * n, slug=name.split()[0].lower()) for n, name in enumerate(names)]
    rows.insert(at, extra)
    return {"/walks": f"<html><body><h1>Walks</h1>{frame.format(''.join(rows))}</body></html>"}


def by_pattern(response):
    for row in response.css(".walks li"):
        name, km = re.search(r"(.+), (\d+) km", " ".join(row.css("::text").getall())).groups()
        yield {"name": name, "km": int(km), "maps": row.css("a::attr(href)").getall()}


def with_a_guard(response):
    for row in response.css(".walks li"):
        found = re.search(r"(.+), (\d+) km", " ".join(row.css("::text").getall()))
        if not found:
            continue
        yield {"name": found[1], "km": int(found[2])}


def by_cells(response):
    for row in response.css(".walks tr"):
        name, km = row.css("td::text").getall()
        yield {"name": name.upper(), "km": int(km)}


def by_classes(response):
    for card in response.css(".walks div"):
        yield {"name": card.css(".name::text").get().upper(), "km": card.css(".km::text").get()}


def in_pairs(response):
    for name, note in zip(response.css(".walks b"), response.css(".walks p"), strict=True):
        yield {"name": name.css("::text").get(), "note": note.css("::text").get()}


LIST, TABLE, BOX = '<ul class="walks">{}</ul>', '<table class="walks">{}</table>', '<section class="walks">{}</section>'
LINE = '<li><a href="/{slug}.pdf">{name}, {km} km</a></li>'
ROW = "<tr><td>{name}</td><td>{km}</td></tr>"
CARD = '<div><b class="name">{name}</b><i class="km">{km} km</i></div>'


class Case(NamedTuple):
    callback: object
    frame: str
    row: str
    new_row: str = ""
    extra: str = ""

    def crawl_after_the_change(self, bench, names=LATER):
        pages = site(self.frame, self.new_row or self.row, names, self.extra)
        (outcome,) = bench.crawl(pages)
        return outcome, pages["/walks"]

    def learned(self, store_path):
        bench = Bench(self.callback, store_path, may_raise=True)
        bench.crawl(site(self.frame, self.row, WALKS))
        return bench

    def items(self, store_path, names=LATER):
        """As the callback gives them on an unchanged page."""
        return Bench(self.callback, store_path / "plain").crawl(site(self.frame, self.row, names))[0].items


STRAYS = {
    "an inner list": Case(by_pattern, LIST, LINE, '<li>{name}, {km} km<ol><li><a href="/{slug}.pdf">Map</a></ol></li>'),
    "an inner list with figures": Case(
        by_pattern, LIST, LINE, '<li>{name}, {km} km<ol><li><a href="/{slug}.pdf">Map (2 MB)</a></li></ol></li>'
    ),
    "a blank line": Case(by_pattern, LIST, LINE, extra="<li>&nbsp;<br></li>"),
    "a banner row": Case(by_cells, TABLE, ROW, extra='<tr><td colspan="2">Boots at half price</td></tr>'),
    "an inner table": Case(
        by_cells, TABLE, ROW, "<tr><td>{name}<table><tr><th>Map</th></tr></table><td>{km}</td></tr>"
    ),
    "an advert": Case(by_classes, BOX, CARD, extra='<div class="promo"><a href="/ad"><img src="/ad.png"></a></div>'),
    "a box inside each record": Case(by_classes, BOX, CARD, CARD.replace("</div>", "<div>Share</div></div>")),
}


@pytest.mark.parametrize("case", STRAYS.values(), ids=STRAYS)
@pytest.mark.parametrize("names", [LATER, [*WALKS, "Ford End"]], ids=["other records", "known records"])
def test_a_loop_gets_only_its_records(case, names, tmp_path):
    bench = case.learned(tmp_path / "store")
    for _ in range(2):
        outcome, _ = case.crawl_after_the_change(bench, names)
        assert outcome.items == case.items(tmp_path, names)
        assert outcome.visit.verdict == Verdict.HEALED


def test_a_new_box_around_some_records_does_not_give_the_first_twice(tmp_path):
    case = Case(by_classes, BOX, CARD)
    bench, page = case.learned(tmp_path / "store"), site(BOX, CARD, LATER)["/walks"]
    boxed = page.replace("<div>", "<div><div>", 1).replace("10 km</i></div>", "10 km</i></div></div>")
    assert bench.crawl({"/walks": boxed})[0].items == case.items(tmp_path)


NO_STRAYS = {
    "a record inside a record": Case(
        by_pattern, LIST, LINE, extra="<li>Long Way, 9 km<ul><li>Short Cut, 2 km</ul></li>"
    ),
    "a loop with a guard": Case(with_a_guard, LIST, LINE, extra="<li> </li>"),
    "a record without a value": Case(by_classes, BOX, CARD, extra='<div class="shut"><b class="name">Bog</b></div>'),
    "lists that are paired": Case(in_pairs, BOX, "<b>{name}</b><p>{km} km</p>", extra="<b>Bog</b><p></p>"),
}


@pytest.mark.parametrize("case", NO_STRAYS.values(), ids=NO_STRAYS)
def test_what_the_callback_can_read_is_not_hidden(case, store_path):
    outcome, real = case.crawl_after_the_change(case.learned(store_path))
    assert outcome.page == real


def lenient(response):
    for row in response.css(".walks li"):
        yield {"text": row.css("::text").get()}


def test_what_healthy_pages_had_is_not_hidden(store_path):
    bench = Bench(lenient, store_path)
    bench.crawl(site(LIST, LINE, WALKS, "<li> </li>"))
    assert not bench.crawl(site(LIST, LINE, LATER, "<li> </li>", at=5))[0].visit.is_restored


def test_a_stray_on_one_page_among_working_ones_is_no_change(store_path):
    bench, usual = Bench(lenient, store_path), site(LIST, LINE, WALKS)["/walks"]
    pages = {f"/walks/{n}": usual.replace("Fen", f"Fen {n}") for n in range(4)}
    bench.crawl(pages)
    outcomes = bench.crawl(pages | {"/walks/0": site(LIST, LINE, LATER, "<li> </li>")["/walks"]})
    assert not any(outcome.visit.is_restored or outcome.visit.has_incident for outcome in outcomes)


# Labels


def without_its_label(response):
    for card in response.css(".walks div"):
        label = card.css(".tag::text").get().rstrip(":")
        yield {"name": card.css(".name::text").get().removeprefix(label), "km": card.css(".km::text").get()}


def with_its_label(response):
    for card in response.css(".walks div"):
        yield {"name": card.css(".tag::text").get().upper() + card.css(".name::text").get()}


def with_labelled_links(response):
    for card in response.css(".walks div"):
        links = [line.css(".tag::text").get().strip(":") + line.css("a::attr(href)").get() for line in card.css("p")]
        yield {"name": card.css(".name::text").get(), "links": links}


LABELLED = CARD.replace("<b ", '<u class="tag">Route:</u><b ')


def test_a_label_on_which_no_value_rests_is_supplied_empty(tmp_path):
    case = Case(without_its_label, BOX, LABELLED, CARD)
    outcome, _ = case.crawl_after_the_change(case.learned(tmp_path / "store"))
    assert outcome.items == case.items(tmp_path)
    assert "Route" not in outcome.page
    assert outcome.visit.verdict == Verdict.HEALED


def test_a_label_that_is_part_of_a_value_is_not_supplied(store_path):
    case = Case(with_its_label, BOX, LABELLED, CARD)
    outcome, _ = case.crawl_after_the_change(case.learned(store_path))
    assert outcome.visit.run.raised
    assert not outcome.items


def test_entries_whose_values_rest_on_a_lost_label_are_left_out_and_flagged(store_path):
    linked = CARD.replace("</div>", '<p><u class="tag">Leaflet:</u><a href="/{slug}.pdf">PDF</a></p></div>')
    bench = Bench(with_labelled_links, store_path)
    bench.crawl(site(BOX, linked, WALKS, CARD.format(name="Bog", km=1)))
    (outcome,) = bench.crawl(site(BOX, linked.replace('<u class="tag">Leaflet:</u>', ""), LATER))
    assert outcome.items == [{"name": name, "links": []} for name in LATER]
    assert outcome.visit.verdict == Verdict.PARTLY_HEALED
