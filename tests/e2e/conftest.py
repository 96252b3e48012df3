import pytest

from scrapy_selfheal.recovery import matcher as matching


def feed(result):
    """As text, so that 3 is not 3.0 and the order of keys counts."""
    return [repr(item) for item in result.items]


class Story:
    """Learns on one set of pages, then crawls another."""

    def __init__(self, site, crawl):
        self.site, self._crawl = site, crawl

    def crawl(self, spider, pages, settings=None, **options):
        self.site.pages = pages
        return self._crawl(spider, settings, start_urls=self.site.urls(), **options)

    def learn(self, spider, pages, settings=None):
        result = self.crawl(spider, pages, settings)
        assert result.items
        assert result.warnings == []
        return result

    def heals(self, spider, rewritten, old, new):
        """The unchanged spider must give the rewritten one's feed: by recovery, and again from the repaired wrapper."""
        learned = self.learn(spider, old)
        wanted = self.crawl(rewritten, new, addon=False)
        assert len(wanted.items) >= len(new)
        for _ in range(2):
            healed = self.crawl(spider, new)
            assert sorted(feed(healed)) == sorted(feed(wanted))
            assert healed.stats["selfheal/pages/healed"]
        return learned, healed


@pytest.fixture
def story(site, crawl):
    return Story(site, crawl)


@pytest.fixture
def hesitate(monkeypatch):
    """Makes slot matching abstain on a field at some URLs, whatever its weights are."""

    def abstain_on(name, at, match=matching.match):
        def hesitant(clues, least_confidence):
            found = match(clues, least_confidence)
            if at(clues.page.url):
                found.doubtful[name] = found.found.pop(name).confidence
                for row in found.rows:
                    del row[name]
            return found

        monkeypatch.setattr(matching, "match", hesitant)

    return abstain_on
