"""Takes pages along their real way, one at a time, with no Scrapy crawl, thread or server."""

import asyncio
from dataclasses import dataclass

from scrapy import Spider
from scrapy.http import HtmlResponse, JsonResponse

from scrapy_selfheal.checks.outputs import PageCheck
from scrapy_selfheal.crawl.source import SpiderSource
from scrapy_selfheal.crawl.sync import SyncedState, SyncJob
from scrapy_selfheal.healing.recording import record_audit
from scrapy_selfheal.healing.way import Pause, way_of
from scrapy_selfheal.learning.plans import plan_for
from scrapy_selfheal.model.known import StoredPage, kin_of, newest_first, template_of
from scrapy_selfheal.model.page import Page
from scrapy_selfheal.model.visit import Visit
from scrapy_selfheal.outputs import DICTS
from scrapy_selfheal.policy import Policy
from scrapy_selfheal.reads.recorder import Recording
from scrapy_selfheal.store import open_store
from scrapy_selfheal.store.page_types import PageTypeStore
from scrapy_selfheal.store.state import CrawlRecord
from scrapy_selfheal.ways.task import OldPages


@dataclass
class Outcome:
    visit: Visit
    page: str  # as the callback got it
    items: list


class Bench:
    """One callback, which yields dicts, and its store. It is the `Crawl` of each page's way."""

    def __init__(self, callback, store_path, may_raise=False):
        """Unless the callback `may_raise`, its exception ends the test."""
        self._callback, self._may_raise = callback, may_raise
        spider = type(
            "Shop", (Spider,), {"name": "shop", "parse": staticmethod(callback), "__module__": callback.__module__}
        )
        self._code = SpiderSource(spider()).code
        self._type_store = PageTypeStore(open_store(str(store_path)), "shop", "parse", "shop.test")

    def crawl(self, pages):
        """`pages` are texts by path, and are all that the site has today. Returns an `Outcome` for each."""
        self._site = {f"https://shop.test{path}": text for path, text in pages.items()}
        self._synced = SyncedState(self._type_store, Policy())
        self._known = self._synced.known
        outcomes = [_run(self._take(url, number)) for number, url in enumerate(self._site, 1)]
        record_audit(self._known, self._code)
        self._known.update(lambda state, _: state.add_crawl(CrawlRecord(str(len(state.crawls)), "", {})))
        self._known.sampler.finish()
        self._sync()
        return outcomes

    def close_incidents(self):
        """As the end of a crawl that has passed its audit does."""
        self._known.incidents.close_incidents(has_passed=True, has_met_new_code=False)

    @property
    def state(self):
        return self._known.state

    @property
    def objections(self):
        """Those of the last crawl's audit."""
        return self._known.state.audit.findings

    def _page(self, url):
        return Page.of_text(url, self._site[url], self._code, is_markup=self._site[url].startswith("<"))

    async def _take(self, url, number):
        visit = Visit(self._page(url), number, self._known.sampler.wants(number, self._code), may_edit=True)
        visit.requested_at = visit.received_at = number
        async for pause in way_of(visit, self._known, self):
            if pause is Pause.FOR_CALLBACK:
                outcome = self._run_callback(visit)
        return outcome

    def _run_callback(self, visit):
        page = visit.page
        text = visit.restoration.html if visit.is_restored else page.html
        response = (HtmlResponse if page.is_markup else JsonResponse)(page.url, body=text, encoding="utf-8")
        recording = Recording(page.url, lambda: text)
        items = []
        try:
            items += self._callback(response)
        except Exception:
            if not self._may_raise:
                raise
            visit.run.raised = True
        finally:
            recording.close()
        if visit.is_sampled and not visit.is_restored:
            visit.run.reads = recording.whole_reads(self._code.names) if page.is_markup else {}
        self.check = PageCheck(visit, self._known, look_closer=visit.is_sampled or visit.is_restored)
        for item in items:
            self.check.add(DICTS, item)
            self._known.audit.add(DICTS, item, "")
        self._known.audit.add_page(visit, page.url, is_empty=not items)
        return Outcome(visit, text, items)

    def _sync(self):
        while self._known.updates or self._known.samples.has_full:
            job = SyncJob(self._synced)
            job.save(job.learn())
            assert not job.finish().errors

    async def in_thread(self, work):
        return work()

    async def learn_all(self):
        self._sync()

    wait_for_learning = refresh = check_repairs = learn_all

    async def train_classifiers(self, page):
        """Slot matching does without them."""

    async def old_pages(self, layout, code):
        samples = list(map(self._type_store.sample, layout.samples))
        if layout.is_planned:
            return OldPages(self._type_store.plan(layout), lambda: samples, layout)
        plan, updates = plan_for(layout, samples, self._known, code.names)
        self._known.add(updates)
        return OldPages(plan, lambda: samples, layout)

    async def template(self, layout, code):
        kin = kin_of(layout, self._known.state)
        return template_of(kin, [StoredPage(self._type_store.sample(ref), code) for ref in newest_first(kin)])

    async def let_later_pages_pass(self, count):
        return False

    async def wait_for_other_pages(self, is_settled):
        """None is ever under way."""

    def can_fetch(self, old):
        return True

    async def fetch(self, old):
        return self._page(old.url) if old.url in self._site else None

    def pass_on(self, visit):
        return visit.findings

    def report(self, settled):
        """No pipeline rejects an item, so every trusted page is one to repair from."""
        for page in settled:
            for finding in page.visit.findings:
                if finding.lesson.trusted:
                    self._known.samples.add_relabelled(finding, self._code, spider_gave_some=True, restored="")

    def share_proof(self, *_):
        """There is no other worker, and no log."""

    tell_of_rechecks = check_bytes = share_proof


def _run(coroutine):
    """On a loop of its own, as the tests' reactor has the thread's."""
    loop = asyncio.new_event_loop()
    try:
        return loop.run_until_complete(coroutine)
    finally:
        loop.close()
