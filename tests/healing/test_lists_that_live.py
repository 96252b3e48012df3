"""One-page lists whose records differ in kind, run out, or are renamed."""

import pytest

from tests.healing.bench import Bench
from tests.healing.test_restored_pages import html

OPERAS = "Aida Carmen Tosca Norma Fidelio Salome Elektra Otello Rigoletto Lohengrin Turandot Werther Manon Jenufa"
WORKS = OPERAS.split()
NAMES = "Abbado Barenboim Chailly Dudamel Eschenbach Fischer Gardiner Haitink Inbal Jansons Kleiber Luisi Muti Nagano"
CONDUCTORS = [f"Maria {name}" for name in NAMES.split()]
SOLOISTS = [f"Jonas {name[::-1].title()}" for name in NAMES.split()]
TODAY = range(2, 12)


def concert(n, extra=""):
    start = f'<div class="gig"><h3>An evening of {WORKS[n]}</h3><p class="hall">Hall {n + 11}, Quay Street</p>'
    return f'{start}{extra}<a href="/gigs/{n + 100}">Tickets</a></div>'


def programme(extra, numbers=range(10), after=""):
    gigs = "".join(concert(n, extra(n)) for n in numbers)
    return {"/gigs": html(f'<h1>Concerts</h1><h2>Next</h2><div id="next">{gigs}</div>{after}')}


def by_class(response):
    for gig in response.css("#next .gig"):
        yield {
            "title": gig.css("h3::text").get(),
            "hall": gig.css(".hall::text").get(),
            "baton": gig.css(".baton::text").get(),
        }


def by_caption(response):
    for gig in response.css("#next .gig"):
        baton = gig.xpath(".//b[.='Conductor:']/following-sibling::text()").get()
        yield {"title": gig.css("h3::text").get(), "baton": baton and baton.strip()}


def baton(n, name="baton"):
    return f'<span class="{name}">{CONDUCTORS[n]}</span>'


def soloist(n):
    return f'<span class="voice">{SOLOISTS[n]}</span>'


def captioned(n, caption="Conductor"):
    return f"<div><b>{caption}:</b> {CONDUCTORS[n]}</div>"


def batons(outcome):
    """As the pipelines get them."""
    values = [item["baton"] for item in outcome.items]
    for edit in (edit for finding in outcome.visit.findings for edit in finding.item_edits):
        values[edit.index] = edit.values.get("baton", values[edit.index])
    return values


SOME = {"one": {5}, "a few": {3, 6, 11}, "most": {2, 3, 5, 6, 8, 9, 11}}
OTHER_KINDS = {
    "another class": (by_class, baton, soloist),
    "another class, with some known names": (by_class, baton, lambda n: baton(n - 2, "voice")),
    "another caption": (by_caption, captioned, lambda n: captioned(n, "Narrator")),
}


@pytest.mark.parametrize("some", SOME.values(), ids=SOME)
@pytest.mark.parametrize(("callback", "usual", "other"), OTHER_KINDS.values(), ids=OTHER_KINDS)
def test_records_of_another_kind_are_left(store_path, callback, usual, other, some):
    bench = Bench(callback, store_path)
    bench.crawl(programme(usual))
    [outcome] = bench.crawl(programme(lambda n: other(n) if n in some else usual(n), TODAY))
    assert batons(outcome) == [None if n in some else CONDUCTORS[n] for n in TODAY]
    assert not outcome.visit.has_incident


@pytest.mark.parametrize("some", SOME.values(), ids=SOME)
def test_a_renaming_in_some_records_is_healed_if_known_ones_confirm_it(store_path, some):
    bench = Bench(by_class, store_path)
    bench.crawl(programme(baton))
    for _ in range(2):
        [outcome] = bench.crawl(programme(lambda n: baton(n, "maestro" if n in some else "baton"), TODAY))
        assert batons(outcome) == [CONDUCTORS[n] for n in TODAY]


def test_a_new_name_means_the_same_in_every_record(store_path):
    def people(n):
        return baton(n) * (n % 2) + soloist(n) * (n % 4 != 3)

    bench = Bench(by_class, store_path)
    bench.crawl(programme(people))
    page = programme(people, TODAY)["/gigs"]
    for n, name in enumerate(("gig", "hall", "baton", "voice")):
        page = page.replace(f'"{name}"', f'"x-{"abcd"[n]}"')
    [outcome] = bench.crawl({"/gigs": page})
    assert batons(outcome) == [CONDUCTORS[n] if n % 2 else None for n in TODAY]


PAST = f'<h2>Earlier</h2><div id="earlier">{"".join(concert(n, baton(n)) for n in range(8, 14))}</div>'
COUNTER = '<script src="/count.js?v=1"></script>'


@pytest.fixture(params=["", PAST], ids=["alone", "beside another list"])
def beside(request):
    return request.param + COUNTER


def test_an_empty_box_is_a_quiet_day_until_it_lasts(store_path, beside):
    bench = Bench(by_class, store_path)
    bench.crawl(programme(baton, range(7), beside))
    for _ in range(3):
        [outcome] = bench.crawl(programme(baton, (), beside.replace("v=1", "v=2")))
        assert (outcome.items, bench.state.incidents, bench.objections) == ([], [], [])
    for _ in range(2):
        bench.crawl(programme(baton, (), beside))
        assert [objection.trouble for objection in bench.objections] == ["count"]


@pytest.mark.parametrize("loader", ['<script src="/gigs.js"></script>', '<div class="spinner"></div>'])
def test_an_empty_box_that_awaits_a_script_is_flagged_at_once(store_path, beside, loader):
    bench = Bench(by_class, store_path)
    bench.crawl(programme(baton, range(7), beside))
    bench.crawl(programme(baton, (), beside + loader))
    assert bench.objections
