"""Known records live on: a cell gets another value, and an optional mark comes and goes."""

import pytest

from tests.healing.bench import Bench
from tests.healing.test_lists_that_live import CONDUCTORS, WORKS
from tests.healing.test_restored_pages import html


def by_cells(response):
    for row in response.css("table.gigs tbody tr"):
        work, baton, early = row.xpath("./td").xpath("string()").getall()
        yield {"work": work, "baton": baton, "early": float(early) if early[:1].isdigit() else None}
    yield {"more": response.css("li.next a::attr(href)").get()}


def table(page, early, pager, header):
    rows = "".join(
        f"<tr><td>{WORKS[n]} {page}</td><td>{CONDUCTORS[n]}</td><td>{early(page, n) or '—'}</td></tr>" for n in range(6)
    )
    return html(f'<table class="gigs">{header}<tbody>{rows}</tbody></table>{pager.format(page + 1)}')


@pytest.mark.parametrize(
    "header", ["", "<thead><tr><th>Work</th><th>Baton</th><th>Early</th></tr></thead>"], ids=["bare", "headed"]
)
@pytest.mark.parametrize("old_price", [20.5, None], ids=["other amounts", "the first amounts"])
def test_a_column_whose_amounts_have_drifted_is_left_alone(store_path, header, old_price):
    def site(price, pager):
        def early(page, n):
            return price and n % 3 == 1 and price + 7 * page + n

        return {f"/gigs?page={page}": table(page, early, pager, header) for page in (1, 2, 3)}

    bench = Bench(by_cells, store_path)
    bench.crawl(site(old_price, '<ul><li class="next"><a href="?page={}">Next</a></li></ul>'))
    outcomes = bench.crawl(site(61.25, '<nav><p><a rel="next" href="?page={}">Next</a></p></nav>'))
    for page, outcome in enumerate(outcomes, 1):
        *rows, link = outcome.items
        assert [row["early"] for row in rows] == [61.25 + 7 * page + n if n % 3 == 1 else None for n in range(6)]
        assert link == {"more": f"?page={page + 1}"}


def by_marks(response):
    yield {
        "work": response.css("h1.work::text").get(),
        "baton": response.css("p.baton::text").get(),
        "is_off": bool(response.css("b.called-off")),
    }


OLD = '<div class="gig"><h1 class="work">{}</h1><p class="baton">Under {}</p>{}</div>'
NEW = "<article><h2>{}</h2><div><i>With {}</i></div>{}</article>"
MARK = '<b class="called-off">Called off</b>'


def gigs(template, marks, numbers=range(6)):
    return {f"/gigs/{n}": html(template.format(WORKS[n], CONDUCTORS[n], marks.get(n, ""))) for n in numbers}


def lacking(outcome):
    return {name for finding in outcome.visit.findings for name in finding.lacking}


@pytest.mark.parametrize("marked", range(3))
def test_a_mark_that_one_known_record_has_lost_is_not_lacking(store_path, marked):
    bench = Bench(by_marks, store_path)
    bench.crawl(gigs(OLD, {marked: MARK}, range(3)))
    outcomes = bench.crawl(gigs(NEW, {5: MARK}))
    assert [outcome.items[0]["is_off"] for outcome in outcomes] == [False] * 5 + [True]
    assert not any(map(lacking, outcomes))


def test_a_mark_that_several_have_lost_is_not_lacking_once_a_page_has_it(store_path):
    bench = Bench(by_marks, store_path)
    bench.crawl(gigs(OLD, {0: MARK, 1: MARK}, range(3)))
    outcomes = bench.crawl(gigs(NEW, {3: MARK}))
    assert lacking(outcomes[0]) == {"is_off"}
    assert not any(map(lacking, outcomes[3:]))


def test_a_mark_that_its_record_still_shows_is_lacking_if_it_cannot_be_read(store_path):
    bench = Bench(by_marks, store_path)
    bench.crawl(gigs(OLD, {1: MARK}, range(3)))
    outcomes = bench.crawl(gigs(NEW, {1: "Called off<br>Tickets are refunded"}))
    assert lacking(outcomes[1]) == {"is_off"}
