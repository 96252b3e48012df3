"""Three scrapy-redis workers share one crawl, and one store, while the site changes."""

import itertools
import json

import pytest
from scrapy.core.engine import ExecutionEngine

from tests.sites.shelves import NEW, OLD, RECORDS, by_code, read_shelf, right, serve
from tests.workers import Worker, type_store, wait_until

spiders = pytest.importorskip("scrapy_redis.spiders")
redis = pytest.importorskip("redis")


class SharedShelves(spiders.RedisSpider):
    name = "shelves"

    def parse(self, response):
        yield from read_shelf(response)


def look_often():
    """A worker that finds the queue empty would sleep for five seconds, and leave all pages to the others."""
    ExecutionEngine._SLOT_HEARTBEAT_INTERVAL = 0.1


def test_one_repair_serves_every_worker_and_no_item_is_lost_or_doubled(site, redis_url):
    settings = {
        "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
        "DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter",
        "SCHEDULER_PERSIST": True,
        "REDIS_URL": redis_url,
        "REDIS_START_URLS_BATCH_SIZE": 4,
        "DOWNLOAD_DELAY": 0.05,
        "SELFHEAL_STORE": redis_url,
        "SELFHEAL_PROVENANCE_FIELD": "healing",
    }
    queue, stored = redis.Redis.from_url(redis_url), type_store(redis_url)
    workers = [Worker(SharedShelves, settings, (look_often,)) for _ in range(3)]
    numbers, sent = itertools.count(), []

    def crawl_until(condition, layout, what):
        def step():
            assert all([worker.read() for worker in workers]), "A worker has ended"  # noqa: C419 (reads them all)
            if condition():
                return True
            if layout and queue.llen("shelves:start_urls") < 4:
                sent.extend(batch := list(itertools.islice(numbers, 4)))
                queue.rpush("shelves:start_urls", *(json.dumps({"url": url}) for url in serve(site, batch, layout)))
            return False

        wait_until(step, what)

    def repairs():
        state = stored.state()
        return [each for each in state.versions if each.learned_from == "repair"] if state else []

    def all_use_the_repair():
        used = [{item["healing"]["version"] for item in worker.items if "healing" in item} for worker in workers]
        return any(all(repair.number in own for own in used) for repair in repairs())

    def all_arrived():
        return sum(len(worker.items) for worker in workers) >= RECORDS * len(sent)

    try:
        crawl_until(lambda: all(len(worker.items) > 10 * RECORDS for worker in workers), OLD, "all have worked")
        crawl_until(all_use_the_repair, NEW, "every worker uses the repair")
        crawl_until(all_arrived, None, "the queue is done")
    finally:
        for worker in workers:
            worker.process.terminate()
        for worker in workers:
            worker.finish()

    items = [{key: item[key] for key in item if key != "healing"} for worker in workers for item in worker.items]
    assert by_code(items) == right(sent)
    assert len(site.requested) == len(sent)
    assert sum(worker.stats.get("selfheal/repairs/promoted", 0) for worker in workers) == 1
    assert [each.status for each in repairs()].count("active") == 1
    assert not any("selfheal/errors" in each.stats or "selfheal/store_errors" in each.stats for each in workers)
    state = stored.state()
    assert [(each.kind, each.status) for each in state.incidents] == [("change", "repaired")]
    assert sum(sum(record.pages.values()) for record in state.crawls) == len(sent)
