"""One page type in a running crawl, and its background work."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from time import monotonic
from weakref import WeakSet

from scrapy.utils.defer import deferred_from_coro, maybe_deferred_to_future

from ..audit.baseline import Objection
from ..healing.page_type import PageType
from ..healing.recording import record_audit
from ..learning.batches import SampleBatch
from ..learning.budget import Budget
from ..learning.plans import plan_for
from ..learning.versions import classified, lacking_classifiers
from ..model.code import SpiderCode
from ..model.history import StoredWrapper
from ..model.knowledge import Knowledge
from ..model.known import StoredPage, Template, kin_of, newest_first, template_of
from ..model.page import Page
from ..model.visit import Visit
from ..restore.plan import Plan
from ..store.errors import StoreError
from ..store.page_types import PageTypeStore, StateUpdate
from ..store.state import CrawlRecord, Layout, SampleRef, State
from ..ways.task import OldPages
from ..wrapper.samples import MOST_SAMPLES, Sample
from .compat import in_thread
from .order import PageOrder
from .outputs import Outputs
from .reporter import Reporter
from .slow_work import SlowWork, Stopped
from .sync import Lessons, SyncedState, SyncJob, read_samples, stored_samples
from .traffic import Failure
from .waiting import Event, Turns

POLL = 2.0  # seconds between looks at what other workers have stored
_METERED_WAIT = 30  # polls between looks at a store whose calls are paid for
_LONGEST_WAIT = 8  # polls between tries of a store that fails
_QUIET = 5  # polls without a page, after which we learn from the few samples there are
_FIRST_PAGES = 20


class LivePageType:
    """One sync runs at a time: it learns from full batches, writes our updates, and reads those of other workers."""

    def __init__(
        self,
        synced: SyncedState,
        outputs: Outputs,
        reporter: Reporter,
        work: SlowWork,
        budget: Budget,
        on_rest: Callable[[], None],
    ) -> None:
        """`on_rest` is called whenever the last page that was under way has ended."""
        self.on_rest = on_rest
        self.outputs, self._synced, self._reporter, self._work, self._budget = outputs, synced, reporter, work, budget
        self.order, self.moving = PageOrder(), Turns()  # the second is taken to follow the site to another host
        # Pages from the downloader until they are recorded; and those of them that may show a change.
        self.under_way: WeakSet[Visit] = WeakSet()
        self.in_question: WeakSet[Visit] = WeakSet()
        self.open_pages: set[Event] = set()  # those with their callback; each is set when its page has been recorded
        self._templates: dict[object, Template] = {}  # the last that was needed
        self._old_pages: dict[str, OldPages] = {}  # by a layout's key
        self.arrivals = self.healthy_items = self.rejected_items = 0
        self.moves_tried = 0  # pages that were set beside what is known of the callback on another host
        self.last_used = monotonic()
        self._is_metered = synced.type_store.store.is_metered
        self._failures = int(synced.is_unread)  # syncs in a row
        self._plan_next_poll()
        self._running: Event | None = None
        self._is_learning = self._is_abandoned = self._is_judged = False
        self.is_hurried = False  # it has to leave memory, and many others wait to
        self._is_in_question = False  # a page has needed all that its samples teach
        self._classified: set[str] = set()  # the wrappers whose classifiers have been trained, or tried
        self._classifying = Turns()
        self.has_come_back = bool(self.known.state.crawls)
        self.known.recognise(outputs.source.former_fingerprint, outputs.source.code)
        self.known.samples.add_kept(self._is_affordable)
        self.starts_by_learning = self.known.samples.has_full

    @property
    def known(self) -> PageType:
        return self._synced.known

    @property
    def failed_to_save(self) -> bool:
        return self._failures > 0

    @property
    def may_repair(self) -> bool:
        """Whether what waits to be learned, or is being learned, may give a repair."""
        return self.known.samples.has_repairs or (self._is_learning and self.known.is_alert)

    @property
    def is_stale(self) -> bool:
        """Whether the next page should wait for a look at the store, as other workers may know much more by now."""
        knows_nothing = not self.known.learned and self.known.incidents.pages.total() < _FIRST_PAGES
        is_overdue = not self._is_metered and monotonic() > self._next_poll + POLL
        return not self._running and not self._failures and (knows_nothing or is_overdue)

    @property
    def _is_poll_due(self) -> bool:
        """A metered store is left alone while all is well and nothing waits to be written."""
        has_reason = self._failures or self.known.updates or self.known.incidents.incident_pages
        return monotonic() > self._next_poll and (bool(has_reason) or not self._is_metered)

    def _plan_next_poll(self) -> None:
        usual = _METERED_WAIT if self._is_metered else 1
        polls = min(self._failures, _LONGEST_WAIT) if self._failures else usual
        self._next_poll = monotonic() + POLL * polls

    async def old_pages(self, layout: Layout, names: frozenset[str]) -> OldPages:
        """What restoring needs for a layout. Its plan is made when it is first asked for, and then stored."""
        old_pages = self._old_pages.get(layout.key)
        if old_pages and 2 * old_pages.pages > min(layout.pages, MOST_SAMPLES):
            return old_pages
        is_unwritten = any(layout.plan in update.blobs for update in self.known.updates)
        if is_unwritten or not layout.is_planned:
            layout = await self._with_this_crawls_pages(layout)
        unstored = self.known.sampler.unstored.get(layout.key, [])
        work = partial(_old_pages, self._synced.type_store, layout, unstored, self.known.for_a_thread(), names)
        try:
            old_pages, updates = await self._work.run(work, self._work.learning)
            self.known.add(updates)
        except Stopped:
            raise
        except Exception as error:  # items can still be filled in
            self._reporter.error(error, "learning or saving")
            old_pages = OldPages(Plan(), list, layout)
        self._old_pages[layout.key] = old_pages
        return old_pages

    async def _with_this_crawls_pages(self, layout: Layout) -> Layout:
        """A new plan rests on them, and on the wrappers that they teach."""
        self.known.samples.flush(repairs=False)
        await self.learn_all()
        await (self.sync() if self.known.updates and not self._failures else self.wait_for_sync())
        return self._as_stored(layout)

    def _as_stored(self, layout: Layout) -> Layout:
        return next((stored for stored in self.known.state.layouts if stored.key == layout.key), layout)

    async def template(self, layout: Layout, code: SpiderCode) -> Template:
        """That of a layout, with its stored pages."""
        if any(update.samples for update in self.known.updates) and not self._failures:
            await self.sync()
        layout = self._as_stored(layout)
        kin = kin_of(layout, self.known.state)
        key = (layout.key, refs := newest_first(kin))
        if key not in self._templates:
            samples = await self._work.run(partial(read_samples, self._synced, refs, []), self._work.learning)
            self._templates = {key: template_of(kin, [StoredPage(sample, code) for sample in samples])}
        return self._templates[key]

    async def refresh(self) -> None:
        if await in_thread(self._synced.may_be_outdated):
            await self.sync()
        else:
            self._plan_next_poll()

    async def check_repairs(self) -> None:
        """Before a repair is used: a person may just have rolled it back."""
        if self._is_metered and monotonic() < self._next_poll:
            return
        if not self._failures and any(version.is_repair for version in self.known.state.active()):
            await self.refresh()

    def schedule_sync(self) -> None:
        """Start one if there is something to learn or write, or it is time to look at the store."""
        if self._has_work or self._is_poll_due:
            self._start()

    def idle(self) -> None:
        """No page may come for a long time."""
        if monotonic() > self.last_used + _QUIET * POLL:
            self.known.samples.flush()
        if self.known.samples.has_full or (self.known.updates and self._is_poll_due):
            self._start()

    @property
    def _has_work(self) -> bool:
        return self.known.samples.has_full or (
            not self._failures and not all(update.may_wait for update in self.known.updates)
        )

    async def learn_all(self) -> None:
        """For a page in question: learn from every full batch and every stored sample, whatever that costs."""
        self._is_in_question = True
        if self._is_learning:  # it may be storing samples for later
            await self._start().wait()
        self.known.samples.add_kept()
        await self.wait_for_learning()

    async def wait_for_learning(self) -> None:
        while self._is_learning or self.known.samples.has_full:
            await self._start().wait()
        self.starts_by_learning = False

    async def train_classifiers(self, page: Page) -> None:
        """Those that a page in question needs."""
        async with self._classifying:
            for layout in list(lacking_classifiers(self.known, page)):
                if layout.wrapper.lacks_classifier and layout.version.blob not in self._classified:
                    self._classified.add(layout.version.blob)
                    errors: list[Exception] = []
                    work = partial(_classified, self._synced, list(self.known.updates), layout, errors)
                    update = await self._work.run(work, self._work.learning)
                    await self.wait_for_sync()  # its batches know the wrapper by its old name
                    self.known.add([update])
                    for error in errors:
                        self._reporter.error(error, "learning or saving")

    def _is_affordable(self, batch: SampleBatch) -> bool:
        return self._budget.takes_samples(batch.tags, self.arrivals, self.has_come_back)

    def _learns_now(self, batch: SampleBatch) -> bool:
        known = self.known
        if batch.learned_from != "spider" or batch.kept or self._failures or not known.policy.learns_late:
            return True
        if self._work.is_stopping or any(kept.output == batch.subject.output for kept in known.state.unlearned):
            return False  # older samples must be learned from first
        return self._is_in_question or (not self.is_hurried and self._is_affordable(batch))

    async def sync(self) -> None:
        """Learn from the full batches, and store all that waits."""
        await self.wait_for_sync()
        await self._start().wait()

    async def wait_for_sync(self) -> None:
        while self._running:
            await self._running.wait()

    def _start(self) -> Event:
        """Returns the end of the sync that runs now."""
        done = self._running
        if done is None:
            done = self._running = Event()
            deferred_from_coro(self._sync(done))
        return done

    async def _sync(self, done: Event) -> None:
        reporter, reached = self._reporter, False
        await maybe_deferred_to_future(self._work.learning.acquire())
        try:
            if not self._is_abandoned:
                self._is_learning = self.known.samples.has_full
                job, lessons = SyncJob(self._synced, self._learns_now), None
                with suppress(Stopped):
                    lessons = await self._work.run(job.learn) if job.batches else Lessons()
                await self._work.save(partial(job.save, lessons))
                outcome = job.finish()
                reached = outcome.reached
                reporter.synced(self.known, outcome)
        except Stopped:
            self._is_abandoned = True
            reporter.count("page_types/unsaved")
        except Exception as error:
            reporter.error(error, "learning or saving")
        finally:
            self._failures = 0 if reached else self._failures + 1
            self._plan_next_poll()
            self._running, self._is_learning = None, False
            self._work.learning.release()
            done.set()
        if self._is_abandoned:
            self.known.samples.clear()
        elif self._has_work:  # it came meanwhile, perhaps with the last page
            self._start()

    def abandon(self) -> None:
        """Give up what waits to be learned and stored."""
        self.known.samples.clear()
        self._is_abandoned = True

    async def settle(self) -> None:
        """Once no more pages come."""
        while self.open_pages:
            await next(iter(self.open_pages)).wait()
        if self._synced.is_unread:  # first see what is there, as that may replace the known
            await self.sync()
        if settled := self.known.repeats.finish():
            self._reporter.pages(self.known, settled)

    def judge(
        self, example: Visit | None = None, more: Sequence[Objection] = (), failure: Failure | None = None
    ) -> None:
        """Audit all that has come since the last audit. `failure` is the first request that gave no page."""
        known = self.known
        self._is_judged = True
        if self._synced.is_unread:
            self._reporter.unjudged(known.state)
            return
        cause = f"the first {failure.cause}" if failure else ""
        self._reporter.pages(known, record_audit(known, self.outputs.source.code, example, more, cause))
        self._reporter.audited(known.state)

    async def conclude(self, crawl: str, started: str, settles: bool) -> None:
        """Add this crawl's figures. With `settles`, close the incidents that are over."""
        await self.settle()
        known, incidents = self.known, self.known.incidents
        if known.audit.summary.pages:
            self.judge()
        if settles and self._is_judged:
            for incident in incidents.close_incidents(known.state.has_passed, known.sampler.has_met_new_code):
                self._reporter.closed(known.state, incident)
        self._add_figures(crawl, started)
        known.sampler.finish()

    def _add_figures(self, crawl: str, started: str) -> None:
        """Move what has been counted to the state."""
        known, incidents = self.known, self.known.incidents
        pages = {str(verdict): count for verdict, count in incidents.pages.items()}
        by_incident, items = dict(incidents.incident_pages), (self.healthy_items, self.rejected_items)
        worked = sorted(name for name, progress in known.progresses.items() if progress.worked)
        figures = CrawlRecord(crawl, started, pages, worked, known.audit.judged_items)
        # A crawl whose requests all failed is a crawl too, and gave no item.
        has_crawled = bool(pages) or (self._is_judged and self.has_come_back)
        incidents.pages.clear()
        incidents.incident_pages.clear()
        self.healthy_items = self.rejected_items = known.audit.judged_items = 0

        def record(state: State, _: list[SampleRef]) -> None:
            is_known = bool(state.outputs or state.layouts or state.baselines)
            if is_known and has_crawled:
                state.add_crawl(figures)
            if is_known and pages:
                state.add_items(*items)
                state.code, state.files = self.outputs.source.code.fingerprint, self.outputs.source.files
            for key, count in by_incident.items():
                if incident := state.incident(key):
                    incident.pages += count

        known.update(record)

    async def save(self) -> None:
        """Store all that waits."""
        known = self.known
        await self.sync()
        for layout in self.known.state.layouts:  # without stored pages, a plan cannot be made later
            if layout.key in known.sampler.unstored and (layout.reads or layout.data) and not layout.is_planned:
                self._old_pages.pop(layout.key, None)
                with suppress(Stopped):
                    await self.old_pages(layout, known.sampler.code.names)
                await self.sync()
        await self.wait_for_sync()


def _classified(
    synced: SyncedState, unwritten: Sequence[StateUpdate], layout: StoredWrapper, errors: list[Exception]
) -> StateUpdate:
    return classified(layout.version, layout.wrapper, stored_samples(synced, unwritten, layout.version, errors))


def _old_pages(
    type_store: PageTypeStore,
    layout: Layout,
    unstored: list[Sample],
    known: Knowledge,
    names: frozenset[str],
) -> tuple[OldPages, list[StateUpdate]]:
    @cache
    def samples() -> list[Sample]:
        try:
            return unstored or [type_store.sample(ref) for ref in layout.samples]
        except StoreError:  # it is reported where the wrappers' pages are read
            return []

    if layout.plan and (layout.is_planned or len(samples()) < layout.plan_pages):
        return OldPages(type_store.plan(layout), samples, layout), []
    if not (layout.reads or layout.data) or not samples():
        return OldPages(Plan(), samples, layout), []
    plan, updates = plan_for(layout, samples(), known, names)
    return OldPages(plan, samples, layout), updates
