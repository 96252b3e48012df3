"""Learning and recovery raise on no page, however damaged. `benchmarks.fuzzing` runs more seeds."""

import pytest

from benchmarks.cases import select_items
from benchmarks.fuzzing import crawls_of
from tests.sites import Visitor, stat
from tests.sites.shelves import NEW, OLD, Shelves, right, serve


@pytest.mark.parametrize("seed", range(8))
def test_every_damaged_page_gets_a_verdict(library, seed):
    class Reading(Visitor):
        def parse(self, response):
            yield from select_items(self.case, "before", response)

    for case, pages in crawls_of(seed):
        result = library.visit(Reading, {f"/{n}": page.body for n, page in enumerate(pages)}, case=case)
        assert stat(result, "errors") == 0
        verdicts = ("healthy", "healed", "partly_healed", "failed", "no_data")
        assert sum(stat(result, f"pages/{verdict}") for verdict in verdicts) == len(pages)


@pytest.mark.parametrize("seed", range(12))
def test_no_damaged_json_causes_a_fault(library, seed):
    class Reading(Visitor):
        def parse(self, response):
            yield from select_items(self.case, "before", response)

    for case, pages in crawls_of(seed, is_json=True):
        kind = "text/html" if "script" in case.info["selectors"]["before"] else "application/json"
        result = library.visit(Reading, {f"/{n}": (200, kind, page.body) for n, page in enumerate(pages)}, case=case)
        assert (stat(result, "errors"), stat(result, "store_errors")) == (0, 0)


def test_an_attribute_name_with_a_control_character_does_not_keep_names_from_being_put_back(crawl, site):
    crawl(Shelves, start_urls=serve(site, range(4)))
    layout = NEW.replace('class="book"', 'c\x1blass="x" class="volume"')
    assert crawl(Shelves, start_urls=serve(site, [10], layout)).items == right([10])


def test_a_damaged_tag_of_the_old_pages_is_not_put_back(crawl, site):
    crawl(Shelves, start_urls=serve(site, range(4), OLD.replace("small", "sm<all")))
    layout = OLD.replace('class="book"', 'class="volume"')
    assert crawl(Shelves, start_urls=serve(site, [10], layout)).items == right([10])
