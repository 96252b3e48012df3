"""The commands induce the wrappers that a crawl has left for later."""

import pytest

from scrapy_selfheal.api import late_learning
from tests.e2e.test_learning_late import NO_MEMORY, wrappers
from tests.sites import BOOKS, Details, books, detail, details
from tests.sites.shelves import BySection, serve


@pytest.fixture
def sampled(library):
    library.visit(Details, details(range(10)), NO_MEMORY)
    assert not library.state().versions


def test_status_shows_the_fields_and_stores_the_wrapper(sampled, selfheal, library):
    (facts,) = selfheal("status", "--json").json["page_types"]
    assert (facts["fields"], facts["heals"]) == ({"item:dict": list(BOOKS[0])}, {"item:dict": "whole"})
    assert (len(library.state().versions), library.state().unlearned) == (1, [])


def test_extract_reads_a_changed_page(sampled, selfheal, tmp_path):
    (tmp_path / "page.html").write_text(detail(BOOKS[12], "new"), "utf-8")
    assert selfheal("extract", "library", tmp_path / "page.html", "--json").json["outputs"][0]["items"] == books([12])


def test_pages_are_learned_from_before_they_are_forgotten(sampled, selfheal, library, store_path):
    selfheal("forget", "--pages", "--yes")
    assert not list(store_path.rglob("*.html.gz"))
    assert [wrapper.lacks_classifier for wrapper in wrappers(library)] == [False]
    assert library.visit(Details, details(range(10, 15), "new")).items == books(range(10, 15))


@pytest.mark.slow
def test_many_page_types_are_learned_in_other_processes(crawl, site, selfheal, monkeypatch):
    crawl(BySection, NO_MEMORY, start_urls=serve(site, [100, 101, 200, 201, 300, 301]), section=100)
    monkeypatch.setattr(late_learning, "_MANY", 3)
    page_types = selfheal("status", "--json").json["page_types"]
    assert [facts["fields"] for facts in page_types] == [{"item:dict": ["title", "price", "code"]}] * 3
