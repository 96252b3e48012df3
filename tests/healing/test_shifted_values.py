"""A site is redesigned on a day on which its lists and its counts have moved on too."""

import pytest

from tests.healing.bench import Bench
from tests.healing.test_lists_that_live import CONDUCTORS, WORKS
from tests.healing.test_restored_pages import html


@pytest.mark.parametrize("query", ["ul.gigs a::attr(href)", "ul.gigs a::text"])
@pytest.mark.parametrize("added", [1, 4])
def test_the_new_members_of_a_list_are_not_cut_off(store_path, query, added):
    def parse(response):
        for value in response.css(query).getall():
            yield {"gig": value}

    def links(numbers, frame):
        return "".join(frame.format(f'<a href="/gigs/{n + 100}">{WORKS[n]} tonight</a>') for n in numbers)

    bench, today = Bench(parse, store_path), range(5 + added, added - 1, -1)
    bench.crawl({"/gigs": html(f'<ul class="gigs">{links(range(5, -1, -1), "<li>{}</li>")}</ul>')})
    tiles = links(today, '<div class="tile"><h3>{}</h3></div>')
    [outcome] = bench.crawl({"/gigs": html(f'<section class="wall">{tiles}</section>')})
    expected = [f"/gigs/{n + 100}" if "href" in query else f"{WORKS[n]} tonight" for n in today]
    assert [item["gig"] for item in outcome.items] == expected


def test_a_count_that_is_filled_in_is_not_blanked_again(store_path):
    def parse(response):
        seats = response.css("p.seats::text").re_first(r"\d+")
        yield {
            "title": response.css("h1.work::text").get(),
            "baton": response.css("p.baton::text").get(),
            "seats": seats and int(seats),
        }

    old = '<div class="gig"><h1 class="work">{}</h1><p class="baton">{}</p><p class="seats">{} seats left</p></div>'
    new = '<article><h1>{}</h1><div class="cast"><b>{}</b><small class="free">{} seats left</small></div></article>'
    bench = Bench(parse, store_path)
    bench.crawl({f"/gigs/{n}": html(old.format(WORKS[n], CONDUCTORS[n], 40 + 3 * n)) for n in range(6)})
    outcomes = bench.crawl({f"/gigs/{n}": html(new.format(WORKS[n], CONDUCTORS[n], 11 + 2 * n)) for n in range(6)})
    for n, outcome in enumerate(outcomes):
        edits = [edit.values for finding in outcome.visit.findings for edit in finding.item_edits]
        assert edits == [{"seats": 11 + 2 * n}]
        assert "seats" not in outcome.visit.restoration.left_out
