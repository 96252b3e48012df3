"""Decides whether a page in question shows a change, by the crawl's other pages and by fetching known pages again."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from functools import partial

from scrapy import Request
from scrapy.crawler import Crawler

from ..healing.findings import Rechecked
from ..healing.known import known_by_address, old_form, proof_for, shows_the_same_change
from ..healing.layouts import Suspicion
from ..healing.no_data import is_wall
from ..healing.page import CrawledPage
from ..healing.questions import Question, differing, has_repair
from ..page.text import printable
from ..policy import PROVEN
from ..privacy import is_masked
from ..proof.model import Proof
from ..store import transitions
from ..wording import plural
from .compat import extra_download, pages_under_way
from .page_type import LivePageType
from .recheck import can_be_modelled_on, fetched, recheck_request
from .reporter import Reporter
from .responses import crawled_page, is_readable
from .slow_work import SlowWork
from .waiting import Event

_LONGEST_WAIT, _GLANCE = 30.0, 0.02  # seconds, for other pages of the crawl
_NO_MORE_THAN_A_REPAIR = Proof([], frozenset(), frozenset())


class Prover:
    def __init__(self, crawler: Crawler, work: SlowWork, reporter: Reporter, may_recheck: bool) -> None:
        self._crawler, self._work, self._reporter, self._may_recheck = crawler, work, reporter, may_recheck
        self.waiting = 0  # pages that wait for a verdict, or for later pages

    async def prove(
        self, page_type: LivePageType, page: CrawledPage, suspicion: Suspicion, question: Question
    ) -> Proof | None:
        """The proof of the change that a page shows. None if the site is as it was, and the page is to be left."""
        if proof := _known_proof(page_type, page, question):
            return proof
        when = page_type.tracker.findings.note_question(question)
        self.waiting += 1
        try:
            with extra_download(self._crawler):
                if not question.is_other_template and await self._is_passing(page_type, question, when):
                    return _known_proof(page_type, page, question)
                async with page_type.proving_turns:
                    return await self._in_turn(page_type, page, suspicion, question)
        finally:
            self.waiting -= 1

    async def _in_turn(
        self, page_type: LivePageType, page: CrawledPage, suspicion: Suspicion, question: Question
    ) -> Proof | None:
        findings = page_type.tracker.findings
        others_work = findings.others_work(question)
        if not others_work or question.is_other_template:
            await page_type.refresh()  # another worker may have the answer
        if proof := _known_proof(page_type, page, question):
            return proof
        if others_work and not question.is_other_template:
            return None
        old_pages = (await page_type.template(question.layout, page.code)).pages
        known = [Rechecked(old, page)] if (old := old_form(page, old_pages)) else []
        if not others_work:
            known += await self._rechecked(page_type, page, question, old_pages)
        telling = [own for own in known if own.new is not page and question.shows(own.old)]
        if any(question.works(own.new) for own in telling):
            findings.clear(question)
            if not question.is_other_template:
                return None
        elif not telling and not question.is_other_template and not await self._is_a_run(page_type, question):
            return None
        is_alike = partial(shows_the_same_change, page_type.tracker.state, question.layout, page)
        failing = [own for own in known if not question.works(own.new) and is_alike(own.new)]
        teacher = await page_type.teacher(suspicion, page)
        proof = await self._work.run(partial(teacher.proof, question, page, failing), self._work.healing)
        page_type.tracker.update(partial(transitions.add_proof, proof))
        page_type.schedule_sync()
        findings.note_proof(
            failing, page_type.tracker.policy.most_rechecks if not findings.was_cleared(question) else 0
        )
        return proof

    async def _rechecked(
        self, page_type: LivePageType, page: CrawledPage, question: Question, old_pages: Sequence[CrawledPage]
    ) -> list[Rechecked]:
        """Known pages as they are now. One that works is enough."""
        findings, model = page_type.tracker.findings, page.live_request
        others = [
            old for old in known_by_address(old_pages).values() if old.url != page.url and _can_be_fetched(old, model)
        ]
        ordered = differing(others, page_type.tracker.state.layouts, question) if self._may_recheck else []
        known, count = [], 0
        for old in sorted(ordered, key=lambda old: findings.fetched(old.url, question) is None):
            if earlier := findings.fetched(old.url, question):
                new = earlier.page
            elif not self._work.is_stopping and findings.take_recheck():
                new, count = await self._fetch(page_type, old, page), count + 1
                findings.note_fetched(old.url, new)
            else:
                break
            known += [Rechecked(old, new)] if new else []
            if new and question.shows(old) and question.works(new):
                break
        if count:
            self._tell(page_type, count, known, question)
        return known

    async def _fetch(self, page_type: LivePageType, old: CrawledPage, page: CrawledPage) -> CrawledPage | None:
        """None if the page is gone, or something else stands in for it."""
        request, spider = recheck_request(page.live_request, old.url), self._crawler.spider
        self._reporter.count("pages/rechecked")
        response = await fetched(self._crawler, self._work, request)
        if response is None or spider is None or not is_readable(response):
            return None
        new = crawled_page(response, request, spider, page.code)
        is_elsewhere = response.url != request.url and new.url_kind not in (old.url_kind, page.url_kind)
        if is_elsewhere or new.is_markup != old.is_markup or not new.is_within(page_type.tracker.policy):
            return None
        return (
            None
            if new.is_markup and is_wall(new, page_type.tracker.state) and not is_wall(old, page_type.tracker.state)
            else new
        )

    def _tell(self, page_type: LivePageType, count: int, known: Sequence[Rechecked], question: Question) -> None:
        if not known:
            outcome = "none could be had"
        elif any(question.shows(old) and question.works(new) for old, new in known):
            outcome = "the spider can still read them" if count > 1 else "the spider can still read it"
        else:
            outcome = "they have changed too" if len(known) > 1 else "it has changed too"
        name = printable(page_type.tracker.state.name, 200)
        message = f"{name}: a page looks different, so we rechecked {plural(count, 'known page')}: {outcome}."
        self._reporter.log(logging.INFO, message)

    async def _is_a_run(self, page_type: LivePageType, question: Question) -> bool:
        """Where no known page can tell: whether the crawl's pages all differ so, as far as it has any."""
        findings = page_type.tracker.findings
        if not question.is_usual:
            return not page_type.tracker.has_given(question)

        def is_settled() -> bool:
            is_awaited = page_type.first_readable is not None and not page_type.first_readable.is_set
            return findings.others_work(question) or (findings.run(question) >= PROVEN and not is_awaited)

        await self._wait_for_other_pages(is_settled)
        return not findings.others_work(question)

    async def _is_passing(self, page_type: LivePageType, question: Question, when: int) -> bool:
        """Whether a page only differs among others that work. The site may have changed since the last that did."""
        findings = page_type.tracker.findings
        if findings.was_cleared(question) or not findings.others_work(question):
            return False
        proofs = page_type.tracker.state.proofs

        def is_settled() -> bool:
            has_news = findings.has_worked_since(question, when) or page_type.tracker.state.proofs != proofs
            return has_news or not findings.others_work(question)

        await self._wait_for_other_pages(is_settled)
        if not is_settled() and question.may_cost_links:
            findings.doubt_earlier_pages(question)  # the pages that would tell may be those that it links to
        return findings.others_work(question)

    async def _wait_for_other_pages(self, is_settled: Callable[[], bool]) -> None:
        """Until they have settled something, or none is under way."""
        pause, idle = Event(), 0
        for _ in range(int(_LONGEST_WAIT / _GLANCE)):
            # Between two downloads the engine is idle for a moment, so one glance is not enough.
            idle = idle + 1 if pages_under_way(self._crawler) <= self.waiting else 0
            if is_settled() or idle > 1 or self._work.is_stopping:
                return
            await pause.wait(_GLANCE)


def _known_proof(page_type: LivePageType, page: CrawledPage, question: Question) -> Proof | None:
    tracker = page_type.tracker
    proof = proof_for(tracker.state, question.layout, page, question.broken)
    if question.proof:
        return proof if proof and proof.translation != question.proof.translation else None
    return proof or (_NO_MORE_THAN_A_REPAIR if has_repair(tracker.state, tracker.histories, page) else None)


def _can_be_fetched(old: CrawledPage, model: Request) -> bool:
    return old.url.startswith(("http://", "https://")) and not is_masked(old.url) and can_be_modelled_on(model, old.url)
