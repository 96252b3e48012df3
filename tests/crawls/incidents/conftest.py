import pytest

from scrapy_selfheal.crawl import healer
from scrapy_selfheal.recovery import matcher as matching
from tests.crawls.library import Library


@pytest.fixture
def library(site, crawl, store_path, monkeypatch):
    # On a busy machine, no page may lose its place in the line.
    monkeypatch.setattr(healer, "PATIENCE", 200)
    monkeypatch.setattr(healer, "PATIENCE_WHILE_HEALTHY", 200)
    return Library(site, crawl, store_path)


@pytest.fixture
def hesitate(monkeypatch):
    """Makes slot matching abstain on a field at some URLs, whatever its weights are."""

    def abstain_on(name, at, match=matching.match):
        def hesitant(clues, least_confidence):
            found = match(clues, least_confidence)
            if at(clues.page.url):
                found.doubtful[name] = found.findings.pop(name).confidence
                for row in found.rows:
                    del row[name]
            return found

        monkeypatch.setattr(matching, "match", hesitant)

    return abstain_on
