"""One page's way through its tracker: the check, the review, recovery, and the conclusion."""

from __future__ import annotations

from functools import partial

from ..store.state import Output
from ..values.packing import Item
from ..wrapper.model import Wrapper
from ..wrapper.samples import MOST_SAMPLES, Sample
from . import incidents
from .check import Check
from .recover import review_by_recovery
from .review import Case, review_by_wrappers
from .teaching import Recipes
from .tracker import Tracker
from .verdicts import Conclusion, Review, Verdict
from .visit import Visit

_EARLY_RECOVERIES = 30
_NEW_EVIDENCE = 2  # pages


class Examination:
    def __init__(self, tracker: Tracker, visit: Visit) -> None:
        self.tracker, self.visit = tracker, visit
        self._checks: dict[str, Check] = {}
        self._reviews: list[Review] = []
        self._open: list[Case] = []
        self._last_version = self._recoveries = 0  # the tracker's, when this page was reviewed and recovered

    def add(self, name: str, item: Item) -> bool:
        """Note one of the callback's outputs. Returns whether all so far may go on unchanged."""
        check = self._checks.get(name)
        if check is None:
            check = self._checks[name] = Check(self.tracker.watch(name), self.visit)
            self.visit.outputs[name] = []
        self.visit.outputs[name].append(item)
        check.add(item)
        return check.clear and (len(self._checks) == 1 or all(each.clear for each in self._checks.values()))

    @property
    def doubtful(self) -> bool:
        """Whether something looks wrong so far, beyond an optional field that has not shown up yet."""
        return any(check.doubtful for check in self._checks.values())

    def may_be_skipped(self) -> bool:
        """Whether only other pages can tell if the callback is broken, or passed over this one on purpose."""
        tracker, visit = self.tracker, self.visit
        if visit.outputs or visit.raised or tracker.incident_pages or any(w.worked for w in tracker.watches.values()):
            return False
        unsure = (name for name, output in tracker.state.outputs.items() if not output.skips)
        layouts = (each for name in unsure for each in tracker.watch(name).layouts)
        taught = (each.wrapper for each in layouts if each.version.learned_from == "spider")
        return any(visit.extraction(wrapper).known_place_share == 1 for wrapper in taught)

    def review(self) -> bool:
        """The quick part. Returns whether `recover` has work to do."""
        tracker, self._reviews, self._open = self.tracker, [], []
        self._last_version = tracker.state.last_version
        for name in {**self.visit.outputs, **tracker.learned}:
            output = tracker.state.outputs.get(name) or Output("item")
            case = Case(name, output, tracker.watch(name), self.visit, tracker.policy, self._checks.get(name))
            if name not in self.visit.outputs and self._is_superseded(case):
                continue
            if review := review_by_wrappers(case):
                self._reviews.append(review)
            else:
                self._open.append(case)
        return bool(self._open) or any(map(self._needs_labels, self._reviews))

    def recover(self) -> None:
        """The slow part. It may run in another thread, as long as no other page of this type is being recovered."""
        self._reviews += [review_by_recovery(case) for case in self._open]
        for review in filter(self._needs_labels, self._reviews):
            self._label(review)
        self._recoveries = self.tracker.recoveries = self.tracker.recoveries + 1

    @property
    def is_outdated(self) -> bool:
        """Whether a wrapper has been learned since the review."""
        return self.tracker.state.last_version != self._last_version

    def may_do_better_later(self) -> bool:
        """The first pages of a new layout are recovered with the least evidence. Links are never kept waiting."""
        tracker, outputs = self.tracker, {*self.visit.outputs, *(each.output for each in self._reviews if each.edits)}
        if tracker.policy.recovery != "full" or tracker.recoveries > _EARLY_RECOVERIES:
            return False
        unsure = any(
            each.weak_evidence or _is_unsure(each, tracker.watch(each.output).broken) for each in self._reviews
        )
        return unsure and all(name.startswith("item:") for name in outputs)

    def reopen(self) -> bool:
        """Review the page again if more is known by now. Returns whether `recover` has work to do."""
        return (self.is_outdated or self.tracker.recoveries >= self._recoveries + _NEW_EVIDENCE) and self.review()

    def _needs_labels(self, review: Review) -> bool:
        """The spider's own wrapper may outlive the spider's selectors. A repair from it gives new ones to paste."""
        if (
            review.incident != "change"
            or review.sample
            or not review.version
            or review.version.learned_from != "spider"
        ):
            return False
        watch = self.tracker.watch(review.output)
        wanted = self.tracker.policy.recovery != "off" and not watch.worked and watch.served < MOST_SAMPLES
        return wanted and review.version.wrapper in self.tracker.wrappers

    def _label(self, review: Review) -> None:
        visit, wrapper = self.visit, review.version and self.tracker.wrappers.get(review.version.wrapper)
        if wrapper and visit.is_within(self.tracker.policy):
            found, page = visit.extraction(wrapper), visit.page
            heads = [page.index[head] for head in found.heads]
            review.sample = Sample.of_rows(visit.html, visit.url, heads, found.located(page))
            review.sample.skeleton, review.trusted = visit.skeleton, not found.lacking
            review.shifts = ["context"] if found.known_place_share < 1 or not visit.skeleton <= wrapper.skeleton else []

    def decide(self) -> list[Review]:
        """Weigh the outputs' reviews against each other. Returns those that have edits to make."""
        reviews = self._reviews
        if any(review.incident for review in reviews):
            self._refuse_what_cannot_be_made()
            if any(review.edits for review in reviews):
                # A page that gave us something is not also an empty or failed page of another kind.
                reviews[:] = [review for review in reviews if review.edits or self._is_expected(review)]
            # A page without data is one finding, however many outputs it lacks.
            surplus = [review for review in reviews if review.verdict == Verdict.NO_DATA][1:]
            reviews[:] = [review for review in reviews if not any(review is each for each in surplus)]
        return [review for review in reviews if review.edits]

    def conclude(self, recipes: Recipes) -> tuple[Conclusion, list[Conclusion]]:
        """After the edits. Returns this page's conclusion, and those of all pages whose verdict is now final."""
        tracker, visit = self.tracker, self.visit
        page = Conclusion(visit, self._reviews)
        settled = tracker.flags.admit(page)
        for each in settled if tracker.flags.is_first_crawl else ():
            if each.verdict == Verdict.NO_DATA and not each.worst.incident and not each.visit.raised:
                tracker.teaching.lacked(each.visit)
        for review in self._reviews:
            items = visit.outputs.get(review.output, [])
            watch, check = tracker.watch(review.output), self._checks.get(review.output)
            if check and check.number < watch.last_sound:
                review.provisional = False  # the spider has already worked on a later page
            watch.note(review, items, check.number if check else None)
            if review.incident:
                tracker.teaching.broke(review.output)
            elif check and not review.edits and review.version is None:
                tracker.teaching.worked(visit, review, recipes)
                check.confirm()
            elif review.edits:
                tracker.teaching.extracted(visit, review)
        if page.verdict == Verdict.HEALTHY and not visit.raised and not page.has_edits:
            tracker.teaching.lacked(visit)
        return page, settled

    def _is_superseded(self, case: Case) -> bool:
        """Whether the developer has put another class of item, or another callback, in this output's place."""
        tracker, visit = self.tracker, self.visit
        if visit.raised or not case.output.code or visit.code.fingerprint == case.output.code:
            return False
        kind = case.name.partition(":")[0]
        if all(name in tracker.learned for name in visit.outputs if name.startswith(kind)):
            return False
        if case.watch.knows_address(visit):
            tracker.change(partial(incidents.retire, case.name))
            tracker.use(tracker.wrappers)
        return True

    def _is_expected(self, review: Review) -> bool:
        """Whether an output that we could not find belongs beside the page's other outputs."""
        output = self.tracker.state.outputs.get(review.output)
        if review.verdict == Verdict.HEALTHY or review.refused or review.fields:
            return True
        return review.verdict != Verdict.NO_DATA and output is not None and self.visit.kind not in output.bare_kinds

    def _refuse_what_cannot_be_made(self) -> None:
        tracker, visit = self.tracker, self.visit
        if not any(review.incident in ("change", "failure") for review in self._reviews):
            return
        for name, output in tracker.state.outputs.items():
            own = next((review for review in self._reviews if review.output == name), None)
            wrapper = tracker.wrappers.get(own.version.wrapper) if own and own.version else None
            unknown = self._unknown_fields(wrapper) if wrapper and output.kind == "request" else []
            reason = output.recipe.get("unsupported")
            if unknown:
                reason = f"we cannot tell where {', '.join(unknown)} comes from"
            if reason and own:
                own.refuse([edit for edit in own.edits if edit.is_new], f"not re-created: {reason}")
            elif reason and name not in visit.outputs and visit.kind not in output.bare_kinds:
                self._reviews.append(Review.failure(name, f"not re-created: {reason}"))

    def _unknown_fields(self, wrapper: Wrapper) -> list[str]:
        """What a request would lack. A CrawlSpider's link text is the one thing that it does well without."""
        lost = [each.name for each in wrapper.schema if each.context_step and not each.from_context(self.visit.context)]
        return [name for name in wrapper.unexplained if name != "meta.link_text"] + lost


def _is_unsure(review: Review, site_has_changed: bool) -> bool:
    if review.verdict == Verdict.FAILED and not review.fields:
        return site_has_changed and not review.refused
    return any(report.action == "unsure" for report in review.fields.values())
