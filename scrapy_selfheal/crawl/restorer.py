"""Takes a page through `healing.restoring`: in turn, in a thread, and after a trial if the spider has been edited."""

from __future__ import annotations

import logging
from contextlib import suppress
from dataclasses import replace
from functools import partial

from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, JsonResponse, TextResponse

from ..healing import process
from ..healing.findings import Rechecked
from ..healing.known import newest_first, old_form, proof_for, shows_the_same_change
from ..healing.layouts import Suspicion
from ..healing.page import CrawledPage
from ..healing.questions import Question, of_page
from ..healing.restoring import restore
from ..healing.result import Restoration
from ..healing.teaching import Teacher
from ..healing.translating import translate
from ..page.limits import CannotSplice
from ..page.splicing.body import spliced_body
from ..proof.model import Proof
from ..store import transitions
from .compat import extra_download, pages_under_way, set_tree
from .page_type import LivePageType
from .prover import Prover
from .responses import holds_html
from .slow_work import SlowWork
from .waiting import Event, Turns

logger = logging.getLogger("scrapy_selfheal")

FLAG = "restored"
_LATER_PAGES = 8  # that an unsure page lets pass; five trusted ones make a repair
_LONGEST_CALLBACK = 2.0  # seconds that a page waits for the callback of another
_LONGEST_TRIAL = 10.0  # seconds that pages wait for the one on which an edited spider is tried


class Restorer:
    def __init__(self, crawler: Crawler, work: SlowWork, prover: Prover) -> None:
        self._crawler, self._work, self._prover = crawler, work, prover

    async def restore(
        self, page_type: LivePageType, page: CrawledPage, is_sampled: bool, may_edit: bool
    ) -> Restoration | None:
        """None if the callback can read the page as it is."""
        number = page_type.arrivals
        recorded = page_type.under_way[page] = Event()
        if process.is_unlike_its_samples(page_type.tracker, page):
            await page_type.learn_all()
        tracker = page_type.tracker
        suspicion = _suspect(page_type, page, is_sampled, number)
        if suspicion is None and page_type.pages_in_question and not is_sampled:
            suspicion = _suspect(page_type, page, True, number)  # the cheap check may miss what another page shows
        if suspicion is None and page_type.first_readable is None:
            page_type.first_readable = recorded
        elif suspicion and may_edit and (readable := page_type.first_readable) and not readable.is_set:
            # That the spider works on other pages speaks against a change, however far the downloads are ahead.
            await self._work.wait(readable, _LONGEST_CALLBACK)
            readable.set()
            suspicion = _suspect(page_type, page, is_sampled, number)
        if suspicion is None or not page.is_within(tracker.policy):
            return None
        is_in_question = suspicion.is_changed or suspicion.misled.can_be_corrected or suspicion.misled.devices
        if not suspicion.lost and not (may_edit and is_in_question):
            return None if _needs_trial(suspicion, page) else process.unrestored(tracker, suspicion)
        if _needs_trial(suspicion, page):
            if page_type.trial is None:
                page_type.trial = Event()
                return process.trial(suspicion)
            if not await self._work.wait(page_type.trial, _LONGEST_TRIAL):
                page_type.trial.set()
            suspicion = _suspect(page_type, page, is_sampled, number)
        if suspicion is None or _needs_trial(suspicion, page):
            return None
        suspicion = replace(suspicion, may_edit=may_edit)
        page_type.pages_in_question += 1
        try:
            restoration = await self._on_proof(page_type, page, suspicion)
        finally:
            page_type.pages_in_question -= 1
        if restoration.html:
            restoration = process.corrected_again(tracker, page, restoration)
            page_type.last_restored = recorded
        return restoration

    async def _on_proof(self, page_type: LivePageType, page: CrawledPage, suspicion: Suspicion) -> Restoration:
        """Nothing is edited until the change is proven, apart from corrections of pure form."""
        tracker, layout, prove = (
            page_type.tracker,
            suspicion.layout,
            partial(self._prover.prove, page_type, page, suspicion),
        )
        proof = proof_for(tracker.state, layout, page, suspicion.in_question)
        if proof is None and process.may_be_healed(tracker, suspicion, page):
            await page_type.learn_all()
            question = of_page(suspicion, page, tracker.taught(layout))
            if question and (proof := await prove(question)) is None:
                return await self._left(page_type, page, suspicion)
        if proof and (translated := await self._translated(page_type, page, suspicion, proof)):
            return translated
        if proof and suspicion.lost:
            await self._learn_from_known_data(page_type, page, suspicion, proof)
        restoration = await self._by_search(page_type, page, suspicion)
        if proof or not process.needs_proof(restoration) or process.has_moved_columns(tracker, suspicion, page):
            return replace(restoration, proof=proof)
        if (proof := await prove(process.question_of_edit(tracker, suspicion, page, restoration))) is None:
            return process.left(tracker, suspicion)
        if proof.moves:
            restoration = await self._by_search(page_type, page, suspicion)
        return await self._translated(page_type, page, suspicion, proof) or replace(restoration, proof=proof)

    async def _left(self, page_type: LivePageType, page: CrawledPage, suspicion: Suspicion) -> Restoration:
        """For a page of a site that has not changed. Only its form may be corrected."""
        if suspicion.misled.can_be_corrected and not suspicion.lost:
            corrected = await self._by_search(page_type, page, suspicion)
            if corrected.html and not process.needs_proof(corrected):
                return corrected
        return process.left(page_type.tracker, suspicion)

    async def _learn_from_known_data(
        self, page_type: LivePageType, page: CrawledPage, suspicion: Suspicion, proof: Proof
    ) -> None:
        tracker = page_type.tracker
        if not proof.layouts or all(ref.url != page.url for ref in newest_first(tracker.state.layouts)):
            return
        teacher = await page_type.teacher(suspicion, page)
        async with page_type.restoring_turns:
            proof = proof_for(tracker.state, suspicion.layout, page, suspicion.in_question) or proof
            fitted = await self._work.run(partial(teacher.with_known_data, proof, page), self._work.healing)
            if fitted != proof:
                tracker.update(partial(transitions.add_proof, fitted), may_wait=True)

    async def _translated(
        self, page_type: LivePageType, page: CrawledPage, suspicion: Suspicion, proof: Proof
    ) -> Restoration | None:
        """None if known pages have taught nothing that serves this page."""
        await page_type.check_repairs()
        if not proof.translation or not process.may_translate(page_type.tracker, suspicion, page):
            return None
        teacher = await page_type.teacher(suspicion, page)
        async with page_type.restoring_turns:
            proof, question = await self._fitted(page_type, page, teacher, proof)
        if question:
            proof = await self._prover.prove(page_type, page, suspicion, question) or proof
        if not proof.translation:
            return None
        findings = page_type.tracker.findings
        work = partial(translate, page, proof, teacher.inputs, findings.ways.get(proof.new_names, {}))
        try:
            async with page_type.restoring_turns:
                restoration = await self._work.run(work, self._work.healing)
            _check_bytes(page, restoration)
        except CannotSplice as error:
            logger.debug("A page is not translated: %s", error)
            return None
        if restoration is None:
            return None
        findings.ways[proof.new_names] = restoration.ways or findings.ways.get(proof.new_names, {})
        page_type.tracker.is_alert = True
        return replace(restoration, proof=proof)

    async def _fitted(
        self, page_type: LivePageType, page: CrawledPage, teacher: Teacher, proof: Proof
    ) -> tuple[Proof, Question | None]:
        """The proof with what one more page teaches; and a question, if its translation does not fit that page."""
        tracker = page_type.tracker
        proof = proof_for(tracker.state, teacher.layouts[0], page) or proof
        known = tracker.findings.known
        if old := old_form(page, teacher.old_pages):
            known[page.url] = Rechecked(old, page)
        alike = [
            own for own in known.values() if shows_the_same_change(tracker.state, teacher.layouts[0], page, own.new)
        ]
        work = partial(teacher.fitted, proof, page, alike, tracker.findings.has_news(page))
        fitted, question = await self._work.run(work, self._work.healing)
        if fitted != proof:
            tracker.update(partial(transitions.add_proof, fitted), may_wait=True)
        return fitted, question

    async def _by_search(self, page_type: LivePageType, page: CrawledPage, suspicion: Suspicion) -> Restoration:
        """With a stored repair, the old names, or the matcher."""
        if not (suspicion.lost or suspicion.is_changed or suspicion.misled.can_be_corrected):
            return process.unrestored(page_type.tracker, suspicion)
        async with page_type.restoring_turns:
            restoration = await self._attempt(page_type, page, suspicion)
            if process.may_restore_better_later(page_type.tracker, restoration):
                with extra_download(self._crawler):
                    others_passed = await self.postpone(page_type.restoring_turns)
                if others_passed:
                    # The repair is learned from their output.
                    await self._work.wait(page_type.last_restored, _LONGEST_CALLBACK)
                    restoration = await self._attempt(page_type, page, suspicion)
            return restoration

    async def _attempt(self, page_type: LivePageType, page: CrawledPage, suspicion: Suspicion) -> Restoration:
        try:
            return await self._restoration(page_type, page, suspicion)
        except CannotSplice as error:
            logger.debug("A page is not restored: %s", error)
        # It is judged as a page that may not be edited, so that what it has lost is still told.
        if not suspicion.lost:
            return process.unrestored(page_type.tracker, suspicion)
        return await self._restoration(page_type, page, replace(suspicion, may_edit=False, edit=None))

    async def _restoration(self, page_type: LivePageType, page: CrawledPage, suspicion: Suspicion) -> Restoration:
        await page_type.check_repairs()
        tracker = page_type.tracker
        if quick := process.repeated(tracker, suspicion, page) or process.skipped(tracker, suspicion):
            _check_bytes(page, quick)
            return quick
        inputs = await page_type.inputs(suspicion, page)
        work = partial(restore, page, inputs, dict(page_type.tracker.edits))
        restoration = await self._work.run(work, self._work.healing)
        _check_bytes(page, restoration)
        process.record_attempt(page_type.tracker, suspicion, restoration)
        return replace(restoration, suspicion=suspicion)

    async def postpone(self, turns: Turns) -> bool:
        """Let later pages go first. Returns whether any did."""
        self._prover.waiting += 1
        try:
            return await turns.let_others_pass(_LATER_PAGES, self._is_wait_over)
        finally:
            self._prover.waiting -= 1

    def _is_wait_over(self) -> bool:
        return self._work.is_stopping or pages_under_way(self._crawler) <= self._prover.waiting


def _suspect(page_type: LivePageType, page: CrawledPage, is_sampled: bool, number: int) -> Suspicion | None:
    suspicion = process.suspect(page_type.tracker, page, is_sampled, number)
    return suspicion and process.record_suspicion(page_type.tracker, suspicion, page, number)


def _needs_trial(suspicion: Suspicion, page: CrawledPage) -> bool:
    return page.code.fingerprint not in (suspicion.layout.code, *suspicion.layout.heirs)


def _check_bytes(page: CrawledPage, restoration: Restoration | None) -> None:
    """Raises `CannotSplice` before a page counts as restored, if its edited text cannot be turned into bytes."""
    if restoration and restoration.html:
        _restored_body(page.response, restoration)


def _encoding(response: TextResponse, restoration: Restoration) -> str:
    """Links are encoded in a page's encoding, so that stays, if it is true."""
    return "utf-8" if restoration.is_decoded_anew else response.encoding


def _restored_body(response: TextResponse, restoration: Restoration) -> bytes:
    return spliced_body(response.body, _encoding(response, restoration), restoration.html, holds_html(response))


def restored_response(response: TextResponse, restoration: Restoration) -> TextResponse:
    """The same response, with the edits spliced into its body."""
    body, encoding = _restored_body(response, restoration), _encoding(response, restoration)
    restored: TextResponse = response.replace(body=body, encoding=encoding, flags=[*response.flags, FLAG])
    if type(restored) is HtmlResponse and restoration.root is not None and restored.text == restoration.html:
        with suppress(ValueError):  # with older w3lib, a page whose <base> is no URL has no selector
            set_tree(restored, restoration.root)
    return restored


def can_be_restored(response: TextResponse) -> bool:
    """A class that takes its body out of something else, as scrapy-splash's does out of JSON, cannot be given one."""
    try:
        return (
            type(response) in (HtmlResponse, JsonResponse, TextResponse) or response.replace(body=b"<p>").body == b"<p>"
        )
    except (TypeError, ValueError):
        return False
