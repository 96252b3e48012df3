"""What becomes of a diagnosed page before its callback runs. Nothing is edited until the change is proven."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ..deciding.no_data import is_wall
from ..model.diagnosis import Diagnosis
from ..model.history import StoredVersion
from ..model.knowledge import Knowledge
from ..model.restoration import LostData, Restoration, Treatment
from ..model.visit import Visit
from ..outputs import output_kind
from ..policy import CONFIRMED
from ..proof.model import Proof
from ..ways.restoring import restore
from .crawl import Crawl
from .page_type import PageType
from .postponing import LATER_PAGES, is_worth_postponing, note_searches
from .proving import Prover
from .questions import Question, has_moved_columns, of_page, of_restoration


async def restore_on_proof(visit: Visit, page_type: PageType, crawl: Crawl) -> Restoration | None:
    """None if the callback is to be left to itself with the page."""
    diagnosis, page = visit.diagnosis, visit.page
    if diagnosis is None or not diagnosis.changes or not page.is_within(page_type.policy):
        return None
    if diagnosis.layout.serves(page.code.fingerprint):
        if not _may_be_restored(diagnosis, visit):
            return _as_it_is(diagnosis, Treatment.PASSED)
        return await _Treatment(visit, diagnosis, page_type, crawl).run()
    # The spider has been edited. One page shows whether it can read the new layout by itself.
    if _may_be_restored(diagnosis, visit) and not page_type.has_tried_the_spider:
        lost = LostData({}, is_proven=False, explains_edits=False) if diagnosis.lost else None
        return replace(_as_it_is(diagnosis, Treatment.TRIAL), lost=lost)
    return None


async def restore_with(proof: Proof, visit: Visit, page_type: PageType, crawl: Crawl) -> Restoration:
    """For a diagnosed page whose change a later step has proven."""
    assert visit.diagnosis is not None
    return await _Treatment(visit, visit.diagnosis, page_type, crawl).restore(proof)


def _may_be_restored(diagnosis: Diagnosis, visit: Visit) -> bool:
    """JSON is searched even if it may not be edited, as only that tells what it has lost."""
    misleads_all_reads = any(change.read is None for change in diagnosis.misleading)
    return bool(diagnosis.lost) or (visit.may_edit and (diagnosis.needs_new_markup or misleads_all_reads))


def _as_it_is(diagnosis: Diagnosis, treatment: Treatment) -> Restoration:
    return Restoration(diagnosis.layout, treatment, misleading=diagnosis.misleading)


class _Treatment:
    def __init__(self, visit: Visit, diagnosis: Diagnosis, page_type: PageType, crawl: Crawl) -> None:
        self._visit, self._page, self._diagnosis = visit, visit.page, diagnosis
        self._known, self._crawl = page_type, crawl
        self._prover = Prover(visit, diagnosis, page_type, crawl)

    async def run(self) -> Restoration:
        proof = self._prover.stored_proof()
        if proof is None and (question := await self._first_question()):
            proof = await self._prover.prove(question)
            if proof is None:
                return await self._only_corrected()
        restoration = await self.restore(proof)
        if proof or not restoration.needs_proof or has_moved_columns(self._diagnosis, self._page, self._known):
            return restoration
        # Only the search has shown what is amiss.
        proof = await self._prover.prove(of_restoration(self._diagnosis, self._page, restoration, self._known))
        if proof is None:
            return _as_it_is(self._diagnosis, Treatment.LEFT)
        if proof.moves or proof.translation:
            return await self.restore(proof)
        return replace(restoration, proof=proof)

    async def _first_question(self) -> Question | None:
        """None if nothing would come of a proof, or if only a search of the page can show what to ask."""
        if not self._visit.may_edit or not self._known.policy.recovers:
            return None
        if self._page.is_markup and is_wall(self._page, self._known.state):
            return None
        await self._crawl.learn_all()
        return of_page(self._diagnosis, self._page, self._known.taught(self._diagnosis.layout.filled))

    async def _only_corrected(self) -> Restoration:
        """For a page of a site that has not changed. Only its form may be corrected."""
        if self._diagnosis.can_be_corrected and not self._diagnosis.lost:
            corrected = await self.restore(None)
            if corrected.html and not corrected.needs_proof:
                return corrected
        return _as_it_is(self._diagnosis, Treatment.LEFT)

    async def restore(self, proof: Proof | None) -> Restoration:
        restoration = await self._with_what_it_teaches(proof)
        if self._may_do_better_later(restoration):
            note_searches(self._known, restoration.tried)
            if await self._crawl.let_later_pages_pass(LATER_PAGES):
                proof = restoration.proof and (self._prover.stored_proof() or restoration.proof)
                return await self._with_what_it_teaches(proof)
        return restoration

    async def _with_what_it_teaches(self, proof: Proof | None) -> Restoration:
        """A known page adds to a repair before it is restored. It teaches a first one if the search falls short."""
        if proof and self._may_translate(proof):
            proof = await self._prover.with_known_page(proof)
        if proof and self._diagnosis.lost:
            proof = await self._prover.with_known_data(proof)
        restoration = await self._attempt(proof)
        if proof and proof.is_bare and not self._diagnosis.lost and restoration.falls_short:
            proof = await self._prover.with_first_known_page(proof)
            restoration = restoration if proof.is_bare else await self._attempt(proof)
        return replace(restoration, proof=proof)

    async def _attempt(self, proof: Proof | None) -> Restoration:
        diagnosis, inquiry = self._diagnosis, self._known.inquiry
        may_translate = proof is not None and self._may_translate(proof)
        is_skipped = self._known.backoff.skips(diagnosis, self._visit.number)
        may_search = not is_skipped and bool(diagnosis.lost or diagnosis.needs_new_markup)
        if not may_translate and not may_search:
            return _as_it_is(diagnosis, Treatment.SKIPPED if is_skipped else Treatment.PASSED)
        task = replace(
            await self._prover.task(proof),
            may_translate=may_translate,
            may_search=may_search,
            earlier_ways=inquiry.ways.get(proof.new_names, {}) if proof else {},
            seen_marks=frozenset(inquiry.seen_marks) if inquiry.lessons_left else None,
            check_bytes=self._crawl.check_bytes,
        )
        return await self._crawl.in_thread(partial(restore, task))

    def _may_translate(self, proof: Proof) -> bool:
        """Not where a person has rolled the repair back, or has given the values."""
        if not proof.translation or not self._visit.may_edit or self._known.policy.least_confidence > CONFIRMED:
            return False
        return not any(stored.has_skeleton_of(self._page) for stored in _decided_by_a_person(self._known))

    def _may_do_better_later(self, restoration: Restoration) -> bool:
        """The first pages of a new layout are recovered with the least evidence. Links are never kept waiting."""
        gives_links = any(output_kind(output) == "request" for output in restoration.layout.filled)
        if gives_links:
            return False
        return is_worth_postponing(restoration.tried, self._known) or self._may_be_taught_more(restoration)

    def _may_be_taught_more(self, restoration: Restoration) -> bool:
        """Whether a page was restored with a new translation that has no place yet for some reads."""
        translation = restoration.proof.translation if restoration.proof else None
        return translation is not None and not translation.is_whole and self._known.inquiry.is_learning


def _decided_by_a_person(known: Knowledge) -> Iterator[StoredVersion]:
    for history in known.histories.values():
        yield from history.rolled_back
        yield from (stored for stored in (*history.versions, *history.rejected) if stored.from_labels)
