"""The paper's DBLP example: a table of numbered rows becomes a plain list."""

from random import Random

import pytest

from scrapy_selfheal.page.tree import PageTree, parse
from scrapy_selfheal.policy import Thresholds
from scrapy_selfheal.recovery.scans import Scan
from scrapy_selfheal.wrapper.extract import extract
from scrapy_selfheal.wrapper.induce import induce_anew
from scrapy_selfheal.wrapper.samples import Sample
from tests.learning import learn_from, page_of, texts

FIRST = ["Ada", "Bruno", "Chiara", "Dmitri", "Elif", "Farid", "Greta", "Hugo", "Ines", "Jonas"]
LAST = ["Quillfeather", "Marrowby", "Oakenhurst", "Pellucid", "Ravensworth", "Sablewood", "Tinderly", "Underbough"]
TOPICS = ["queries", "indexes", "wrappers", "streams", "schemas", "caches", "joins", "views"]


def papers(seed, count=10):
    rng = Random(seed)
    return [
        {
            "number": str(seed * count + n),
            "ee": f"https://papers.example/{rng.randrange(10**6)}.pdf",
            "authors": [f"{first} {rng.choice(LAST)}" for first in rng.sample(FIRST, rng.randint(2, 4))],
            "title": "On the use of {} for faster {} over {}.".format(*rng.sample(TOPICS, 3)),
            "conference": f"{rng.choice(['ICID', 'WIMC', 'SIDB'])} {rng.randint(1994, 2001)}",
            "pages": f"{(start := rng.randint(1, 400))}-{start + rng.randint(4, 20)}",
        }
        for n in range(1, count + 1)
    ]


def citation(paper):
    authors = ", ".join(f'<a href="/people">{name}</a>' for name in paper["authors"])
    return f"{authors}: <i>{paper['title']}</i> <b>{paper['conference']}</b>: <span>{paper['pages']}</span>"


def old_page(records):
    row = '<tr><td>{number}</td><td><a href="{ee}">EE</a></td><td>{citation}</td></tr>'
    return page_of("<table>" + "".join(row.format(**each, citation=citation(each)) for each in records) + "</table>")


def new_html(records):
    return "<html><body><h1>Results</h1><ul>" + "".join(f"<li>{citation(each)}</li>" for each in records) + "</ul>"


def still_shown(records):
    return [{name: value for name, value in each.items() if name not in ("number", "ee")} for each in records]


@pytest.fixture(scope="module")
def wrapper():
    return learn_from(*((old_page(papers(seed)), papers(seed)) for seed in range(4)))


def scan(wrapper, records, level):
    return Scan(wrapper, PageTree(parse(new_html(records)), "https://example.com/list"), level, Thresholds())


@pytest.mark.parametrize("level", ["basic", "content", "multiscan"])
def test_an_unchanged_page_is_labelled_in_full(wrapper, level):
    found = Scan(wrapper, old_page(papers(9)), level, Thresholds())
    assert None not in found.labels
    assert texts(found.recovered().rows) == papers(9)


def test_basic_recovery_loses_each_first_author(wrapper):
    found = scan(wrapper, papers(7), "basic")
    authors = [[cell.text for cell in row["authors"]] for row in found.recovered().rows]
    assert authors == [each["authors"][1:] for each in papers(7)]
    assert None in found.labels


@pytest.mark.parametrize("level", ["content", "multiscan"])
def test_content_recovery_gets_them_back(wrapper, level):
    assert texts(scan(wrapper, papers(7), level).recovered().rows) == still_shown(papers(7))


def test_the_backward_scan_gets_them_back_without_the_classifier(wrapper):
    page = PageTree(parse(new_html(papers(7))), "https://example.com/list")
    never_sure = Thresholds(recover=1.0)
    assert texts(Scan(wrapper, page, "content", never_sure).recovered().rows) != still_shown(papers(7))
    assert texts(Scan(wrapper, page, "multiscan", never_sure).recovered().rows) == still_shown(papers(7))


def test_the_repaired_wrapper_needs_no_recovery_and_knows_what_is_gone(wrapper):
    samples = []
    for records in map(papers, (5, 6, 7)):
        found = scan(wrapper, records, "multiscan").recovered()
        samples.append(Sample.of_rows(new_html(records), "https://example.com/list", found.heads, found.rows))
    repaired = induce_anew(samples, wrapper)
    assert repaired.reproduces
    assert repaired.content.gone == ["number", "ee"]
    assert texts(extract(repaired.content, parse(new_html(papers(8)))).rows) == still_shown(papers(8))
    again = scan(repaired.content, papers(8), "basic")
    assert None not in again.labels
    assert texts(again.recovered().rows) == still_shown(papers(8))
