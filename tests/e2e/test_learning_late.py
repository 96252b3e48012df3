"""What a crawl has no budget for is stored, and learned when a page or a later crawl needs it."""

import pytest

from scrapy_selfheal import Extractor
from scrapy_selfheal.learning import budget
from tests.sites import FILL_IN, Books, Details, books, detail, details, lists, stat
from tests.sites.catalogue import BOOKS
from tests.sites.shelves import NEW, BySection, by_code, right, serve
from tests.workers import states

NO_MEMORY = {"SELFHEAL_LEARNING_MEMORY_MB": 0}
NO_SHARE = {"SELFHEAL_LEARNING_CPU_SHARE": 0}


def wrappers(library):
    return list(library.type_store().snapshot().contents.values())


def test_healthy_crawls_import_neither_numpy_nor_scikit_learn(site, store_path, python):
    program = f"""
import sys
from scrapy.crawler import CrawlerProcess
from tests.sites.shelves import Shelves
process = CrawlerProcess({{"ADDONS": {{"scrapy_selfheal.Addon": 100}}, "SELFHEAL_STORE": {str(store_path)!r}}})
crawler = process.create_crawler(Shelves)
process.crawl(crawler, start_urls=sys.argv[1:])
process.start()
print(crawler.stats.get_value("selfheal/pages/healthy"), *{{"numpy", "sklearn"}} & sys.modules.keys())
"""
    for numbers in (range(15), range(10, 25)):
        assert python("-c", program, *serve(site, numbers)).stdout.split() == ["15"]


@pytest.mark.parametrize("settings", [{}, FILL_IN], ids=["restored", "filled in"])
def test_a_change_is_healed_from_samples_that_were_only_stored(library, settings):
    for numbers in (range(10), range(10, 20)):
        result = library.visit(Details, details(numbers), NO_MEMORY)
        assert (result.items, result.warnings) == (books(numbers), [])
        assert not library.state().versions
    result = library.visit(Details, details(range(20, 30), "new"), NO_MEMORY | settings)
    assert result.items == books(range(20, 30))
    assert [incident.status for incident in library.state().incidents] == ["repaired"]
    assert not library.state().unlearned


def test_a_change_in_the_first_crawl_is_healed_from_its_stored_samples(library):
    pages = details(range(10)) | details(range(10, 20), "new")
    assert library.visit(Details, pages, NO_MEMORY, in_turn=True).items == books(range(20))


def test_a_page_type_that_comes_back_is_learned_although_that_overdraws_the_budget(library, monkeypatch):
    monkeypatch.setattr(budget, "_ALLOWANCE", 0.001)
    library.visit(Details, details(range(10)), NO_SHARE)
    assert [len(kept.samples) for kept in library.state().unlearned] == [10]
    result = library.visit(Details, details([10]), NO_SHARE)
    assert (stat(result, "wrappers/learned"), result.warnings) == (1, [])
    assert [wrapper.pages for wrapper in wrappers(library)] == [10]


def test_without_stored_pages_all_is_learned_at_once(library):
    library.teach(Books, lists(range(3)), NO_MEMORY | {"SELFHEAL_MAX_STORED_PAGES": 0})
    assert [wrapper.lacks_classifier for wrapper in wrappers(library)] == [False]


def test_the_papers_recovery_gets_its_classifier_when_a_page_changes(library):
    library.teach(Details, details(range(10)))
    assert [wrapper.lacks_classifier for wrapper in wrappers(library)] == [True]
    pages = details(range(10, 13), change=lambda html: html.replace('class="price"', 'class="cost"'))
    result = library.visit(Details, pages, FILL_IN | {"SELFHEAL_RECOVERY": "content"})
    assert result.items == books(range(10, 13))
    assert not wrappers(library)[0].lacks_classifier


def test_an_extractor_induces_what_is_missing_and_leaves_the_store_alone(library, store_path):
    library.visit(Details, details(range(10)), NO_MEMORY)
    before = library.state()
    extractor = Extractor.load(store_path, "library/parse")
    assert extractor.extract(detail(BOOKS[12], "new")) == books([12])
    assert library.state() == before


def stored_parts(store_path):
    return sorted(int(state.callback[4:]) for state in states(store_path))


@pytest.fixture
def visit(crawl, site, monkeypatch):
    """Crawls with a budget for two new page types."""
    monkeypatch.setattr(budget, "FREE_PAGE_TYPES", 2)
    monkeypatch.setattr(budget, "_FREE_IF_BROAD", 2)

    def run(numbers, *layout, **settings):
        return crawl(
            BySection, NO_SHARE | settings, start_urls=serve(site, numbers, *layout), section=100, in_turn=True
        )

    return run


def test_page_types_past_the_budget_are_named_and_go_first_when_they_come_back(visit, store_path):
    first = visit([100, 200, 300, 301, 400])
    assert (by_code(first.items), first.warnings) == (right([100, 200, 300, 301, 400]), [])
    assert (stat(first, "page_types/unsaved"), stat(first, "pages/unwatched")) == (2, 3)
    assert sum("SELFHEAL_LEARNING_CPU_SHARE" in message for message in first.messages()) == 1
    assert stored_parts(store_path) == [1, 2]
    visit([500, 600, 700, 302])
    assert stored_parts(store_path) == [1, 2, 3, 5, 6]


def test_a_page_type_with_many_pages_is_always_taken_up(visit, store_path):
    visit([100, 200, *range(300, 325), 400])
    assert stored_parts(store_path) == [1, 2, 3]


def test_known_page_types_are_watched_whatever_the_budget(visit, store_path):
    visit([100, 101, 102, 200])
    assert by_code(visit([300, 400, 500, 103], NEW).items)[:5] == right([103])


def test_a_share_of_one_is_no_budget(visit, store_path):
    visit([100, 200, 300, 400], SELFHEAL_LEARNING_CPU_SHARE=1)
    assert stored_parts(store_path) == [1, 2, 3, 4]


def test_a_full_store_drops_what_never_came_back_and_keeps_every_incident(visit, store_path):
    visit([100, 101, 102, 200])
    visit([103], NEW)
    visit([300, 400])
    visit([301])
    result = visit([500, 600], SELFHEAL_MAX_STORED_PAGE_TYPES=5)
    assert (stored_parts(store_path), stat(result, "page_types/dropped")) == ([1, 3, 5, 6], 2)
    (warning,) = result.warnings
    assert "SELFHEAL_MAX_STORED_PAGE_TYPES" in warning and warning.endswith(": shelves/part2, shelves/part4")
    visit([700], SELFHEAL_MAX_STORED_PAGE_TYPES=1)
    assert stored_parts(store_path) == [1, 7]
