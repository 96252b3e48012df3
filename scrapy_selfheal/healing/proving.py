"""Decides whether a page in question shows a change, by the crawl's other pages and by fetching known pages again.

Its questions, rechecks and proofs are noted at once, and not when the page is recorded. The pages that it waits for
need them, and no known page is to be fetched twice.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from ..deciding.no_data import is_wall
from ..model.diagnosis import Diagnosis
from ..model.known import (
    Rechecked,
    known_by_address,
    new_names,
    newest_first,
    old_form,
    proof_for,
    shows_the_same_change,
)
from ..model.page import Page
from ..model.visit import Visit
from ..proof.model import Proof
from ..store import transitions
from ..ways.task import Task
from .crawl import Crawl
from .inquiry import Fetched
from .page_type import PageType
from .questions import Question, differing, has_repair
from .teaching import Teacher

_NO_MORE_THAN_A_REPAIR = Proof([], frozenset(), frozenset())
_PROVING_RUN = 5  # pages in a row that differ alike, which prove a change where no known page can be had
_PROVING_PAGES = 2  # known pages that must fail where others have just worked, as one may have changed its state


class Prover:
    """For one page."""

    def __init__(self, visit: Visit, diagnosis: Diagnosis, page_type: PageType, crawl: Crawl) -> None:
        self._visit, self._page, self._diagnosis = visit, visit.page, diagnosis
        self._known, self._inquiry, self._crawl = page_type, page_type.inquiry, crawl

    def stored_proof(self) -> Proof | None:
        return proof_for(self._known.state, self._diagnosis.layout, self._page, self._diagnosis.in_question)

    async def prove(self, question: Question) -> Proof | None:
        """The proof of the change that the page shows. None if the site is as it was, and the page is to be left."""
        proof = self._answer_so_far(question) or await self._inquire(question)
        if proof is None:
            self._inquiry.note_left(question, self._visit)
        return proof

    async def _inquire(self, question: Question) -> Proof | None:
        self._inquiry.note_question(question, self._visit.received_at)
        if not question.is_other_template and await self._differs_among_working_pages(question):
            return self._answer_so_far(question) or await self._prove_without_later_pages(question)
        await self._crawl.refresh()  # another worker may have the answer
        return self._answer_so_far(question) or await self._prove_anew(question)

    async def _prove_anew(self, question: Question) -> Proof | None:
        others_work = self._others_still_work(question)
        if others_work and not question.is_other_template:
            return None
        old_pages = (await self._crawl.template(question.layout, self._page.code)).pages
        old = old_form(self._page, old_pages)
        known_pages = [Rechecked(old, self._page)] if old else []
        if not others_work:
            known_pages += await self._rechecked(question, old_pages)
        is_changed = await self._has_changed(question, known_pages)
        if proof := self._answer_so_far(question):
            return proof
        return await self._learn_proof(question, known_pages) if is_changed else None

    async def _prove_without_later_pages(self, question: Question) -> Proof | None:
        """Earlier pages have worked, and the crawl has ended or waits for more URLs. Only rechecks can tell."""
        is_among_the_last = not self._inquiry.has_worked_since(question, self._visit.requested_at)
        names = new_names([question.layout], self._page)
        if not is_among_the_last or not names or self._inquiry.was_cleared(question):
            return None
        await self._crawl.refresh()
        if proof := self._answer_so_far(question):
            return proof
        old_pages = (await self._crawl.template(question.layout, self._page.code)).pages
        telling = [page for page in await self._rechecked(question, old_pages) if question.shows(page.old)]
        if any(question.works(page.new) for page in telling):
            self._inquiry.clear(question)
            return None
        alike = [page for page in telling if not names.isdisjoint(new_names([question.layout], page.new))]
        if len(alike) < _PROVING_PAGES:
            return None
        return self._answer_so_far(question) or await self._learn_proof(question, alike)

    def _answer_so_far(self, question: Question) -> Proof | None:
        state = self._known.state
        proof = proof_for(state, question.layout, self._page, question.broken)
        if question.proof:  # it asks for a better translation
            return proof if proof and proof.translation != question.proof.translation else None
        if proof is None and has_repair(state, self._known.histories, self._page):
            return _NO_MORE_THAN_A_REPAIR
        return proof

    async def _has_changed(self, question: Question, known_pages: Sequence[Rechecked]) -> bool:
        """A wholly other template is healed whatever the known pages say, as a second layout."""
        telling = [page for page in known_pages if page.new is not self._page and question.shows(page.old)]
        if any(question.works(page.new) for page in telling):
            self._inquiry.clear(question)
            return question.is_other_template
        return bool(telling) or question.is_other_template or await self._is_a_run(question)

    async def _learn_proof(self, question: Question, known_pages: Sequence[Rechecked]) -> Proof:
        failing = [page for page in known_pages if not question.works(page.new) and self._is_alike(page.new)]
        teacher = await self._teacher()
        proof = await self._crawl.in_thread(partial(teacher.proof, question, self._page, failing))
        self._known.update(partial(transitions.add_proof, proof))
        self._crawl.share_proof()
        self._known.audit.note_missed(self._inquiry.take_left(question, self._visit))
        self._inquiry.note_proof(
            failing, 0 if self._inquiry.was_cleared(question) else self._known.policy.most_rechecks
        )
        return proof

    def _is_alike(self, other: Page) -> bool:
        return shows_the_same_change(self._known.state, self._diagnosis.layout, self._page, other)

    # The crawl's other pages

    def _others_still_work(self, question: Question) -> bool:
        """Once it has come to a recheck, a page that was already under way does not call that off."""
        inquiry = self._inquiry
        if not inquiry.others_work(question):
            return False
        is_settled = question.is_other_template or inquiry.was_cleared(question)
        return is_settled or inquiry.has_worked_since(question, self._visit.received_at)

    async def _differs_among_working_pages(self, question: Question) -> bool:
        """The site may have changed since the last page that worked, so this waits for one requested later."""
        inquiry = self._inquiry
        if inquiry.was_cleared(question) or not inquiry.others_work(question):
            return False
        proofs = self._known.state.proofs

        def is_settled() -> bool:
            has_worked = inquiry.has_worked_since(question, self._visit.received_at)
            return has_worked or self._known.state.proofs != proofs or not inquiry.others_work(question)

        await self._crawl.wait_for_other_pages(is_settled)
        if not is_settled() and question.may_cost_links:
            inquiry.doubt_earlier_pages(question)  # the pages that would tell may be those that it links to
        return inquiry.others_work(question)

    async def _is_a_run(self, question: Question) -> bool:
        """Where no known page can tell: whether the crawl's pages all differ so, as far as it has any."""
        inquiry, proofs = self._inquiry, self._known.state.proofs
        if not question.is_usual:
            return not self._known.has_given(question.fields)

        def is_settled() -> bool:
            is_answered = inquiry.others_work(question) or self._known.state.proofs != proofs
            return is_answered or inquiry.run(question) >= _PROVING_RUN

        await self._crawl.wait_for_other_pages(is_settled)
        if inquiry.others_work(question) or inquiry.has_worked_since(question, self._visit.received_at):
            return False
        return not inquiry.only_looks_like_a_run(question)

    # Rechecks

    async def _rechecked(self, question: Question, old_pages: Sequence[Page]) -> list[Rechecked]:
        """Known pages as they are now. One that works is enough."""
        known_pages, allowed = [], self._inquiry.rechecks
        for old in self._to_recheck(question, old_pages):
            fetched = self._inquiry.fetched(old.url, question) or await self._fetch(old)
            if fetched is None:
                break
            if fetched.page:
                known_pages.append(Rechecked(old, fetched.page))
                if _still_works(known_pages[-1], question):
                    break
        if count := self._inquiry.rechecks - allowed:
            self._crawl.tell_of_rechecks(count, _outcome(known_pages, count, question))
        return known_pages

    def _to_recheck(self, question: Question, old_pages: Sequence[Page]) -> list[Page]:
        """Those that have been fetched already come first."""
        others = (old for old in known_by_address(old_pages).values() if old.url != self._page.url)
        ordered = differing(list(filter(self._crawl.can_fetch, others)), self._known.state.layouts, question)
        return sorted(ordered, key=lambda old: self._inquiry.fetched(old.url, question) is None)

    async def _fetch(self, old: Page) -> Fetched | None:
        """None if no recheck is left."""
        if not self._inquiry.take_recheck():
            return None
        new = await self._crawl.fetch(old)
        return self._inquiry.note_fetched(old.url, new if new and self._is_the_page(old, new) else None)

    def _is_the_page(self, old: Page, new: Page) -> bool:
        """False if something else stands in for it."""
        if new.is_markup != old.is_markup or not new.is_within(self._known.policy):
            return False
        return not new.is_markup or not is_wall(new, self._known.state) or bool(is_wall(old, self._known.state))

    # What later pages add to a proof

    async def with_first_known_page(self, proof: Proof) -> Proof:
        """For a change that no known page has taught a repair of so far. This page may be the first that can."""
        page = self._page
        if not self._is_known_page() or page.url in self._inquiry.known:
            return proof
        teacher = await self._teacher()
        old = old_form(page, teacher.old_pages)
        if old is None:
            return proof
        self._inquiry.known[page.url] = Rechecked(old, page)
        alike = [known for known in self._inquiry.known.values() if self._is_alike(known.new)]
        taught = await self._crawl.in_thread(partial(teacher.with_repair, proof, alike))
        self._keep(taught)
        return taught

    def _is_known_page(self) -> bool:
        return any(ref.url == self._page.url for ref in newest_first(self._known.state.layouts))

    async def with_known_page(self, proof: Proof) -> Proof:
        """With what this page teaches its translation. If that does not fit the page, a second change is proven."""
        teacher, page = await self._teacher(), self._page
        if old := old_form(page, teacher.old_pages):
            self._inquiry.known[page.url] = Rechecked(old, page)
        alike = [known for known in self._inquiry.known.values() if self._is_alike(known.new)]
        proof = self.stored_proof() or proof
        has_gaps = proof.translation is not None and not proof.translation.is_whole
        work = partial(teacher.fitted, proof, page, alike, has_gaps and self._inquiry.has_news(page))
        fitted, misfit = await self._crawl.in_thread(work)
        self._keep(fitted)
        better = await self.prove(misfit) if misfit else None
        return better or fitted

    async def with_known_data(self, proof: Proof) -> Proof:
        """With the moves that this page shows or refutes, if it is a known page of JSON."""
        if not proof.layouts or not self._is_known_page():
            return proof
        teacher = await self._teacher()
        fitted = await self._crawl.in_thread(partial(teacher.with_known_data, self.stored_proof() or proof, self._page))
        self._keep(fitted)
        return fitted

    def _keep(self, proof: Proof) -> None:
        if proof not in self._known.state.proofs:
            self._known.update(partial(transitions.add_proof, proof), may_wait=True)

    # What restoring and teaching rest on

    async def task(self, proof: Proof | None) -> Task:
        """With all that can be learned for the page."""
        page, crawl = self._page, self._crawl
        old_pages = await crawl.old_pages(self._diagnosis.layout, page.code)
        await crawl.learn_all()
        await crawl.train_classifiers(page)
        return Task(page, self._diagnosis, old_pages, self._known.for_a_thread(), proof, self._visit.may_edit)

    async def _teacher(self) -> Teacher:
        template = await self._crawl.template(self._diagnosis.layout, self._page.code)
        return Teacher(template.layouts, template.pages, await self.task(self.stored_proof()))


def _still_works(page: Rechecked, question: Question) -> bool:
    return question.shows(page.old) and question.works(page.new)


def _outcome(known_pages: Sequence[Rechecked], count: int, question: Question) -> str:
    if not known_pages:
        return "none could be had"
    if any(_still_works(page, question) for page in known_pages):
        return "the spider can still read them" if count > 1 else "the spider can still read it"
    return "they have changed too" if len(known_pages) > 1 else "it has changed too"
