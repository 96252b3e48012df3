"""Sets recovered records against the spider's items. The spider keeps the benefit of every doubt."""

from __future__ import annotations

from ..page.fingerprints import resemblance
from ..recovery.outcome import Recovered
from ..wrapper.samples import Sample
from . import record_rulings
from .field_rulings import FieldRulings
from .hearing import Hearing
from .reports import describe, shifts_of
from .review import PICKS, PROVEN, Case
from .verdicts import Review, Verdict
from .watch import MOST_CLEARED, Layout

_AS_REPAIRED = 0.7  # how like a repair's pages a page must be to belong to its incident


class Judgement:
    def __init__(self, case: Case, layout: Layout, recovered: Recovered) -> None:
        self._case, self._layout = case, layout
        self._hearing = Hearing(case, layout, recovered)

    def review(self) -> Review:
        case, hearing = self._case, self._hearing
        if hearing.rewritten and hearing.calm and hearing.old.fits and not self._layout.version.is_repair:
            return case.healthy(teaches=True)  # the spider has changed and the page has not, so the spider is right
        models, rulings = case.fields(hearing.wrapper), FieldRulings(hearing)
        for model in models:
            rulings.judge_values(model)
        new_rows = record_rulings.new_rows(hearing)
        for model in models if new_rows else ():
            if model.name in hearing.recovered.findings and model.name not in rulings.reports:
                rulings.report(model, "filled")
        edits = case.edits(hearing.comparison, rulings.changes, new_rows)
        if not case.items and not edits:
            return case.healthy() if hearing.is_unchanged else Review.failure(case.name, PICKS)
        for model in models:
            rulings.judge_absence(model, broken=bool(edits))
        if not rulings.reports:
            return self._healthy()
        review = Review(case.name, edits=edits, version=self._layout.version, fields=rulings.reports)
        review.adds_records = bool(new_rows and case.items)
        return self._incident(review)

    def _healthy(self) -> Review:
        case, hearing = self._case, self._hearing
        if len(case.watch.cleared) < MOST_CLEARED:
            case.watch.cleared.update(case.visit.classes)
        lacking = any(
            model.required and model.original_values.records >= PROVEN for model in case.absent(hearing.wrapper)
        )
        review = case.healthy(teaches=True)
        # One such page proves nothing yet. It teaches only once the spider is seen to work again.
        review.provisional = lacking or (not hearing.rewritten and any(map(hearing.is_proven, hearing.odd)))
        return review

    def _incident(self, review: Review) -> Review:
        case, hearing, visit = self._case, self._hearing, self._case.visit
        recovered, reports = hearing.recovered, review.fields.values()
        actions = {report.action for report in reports}
        if actions == {"kept"} and not review.edits:
            review.incident, review.shifts = "content", ["content"]
            review.sample = visit.sample(case.items)
            return review
        if twin := record_rulings.rolled_back_twin(hearing):
            detail = f"recovery gives the same values as version {twin.version.number}, which was rolled back"
            return Review.failure(case.name, detail)
        whole = "unsure" not in actions and not hearing.comparison.strays and record_rulings.are_whole(hearing)
        review.verdict = Verdict.FAILED if not review.edits else Verdict.HEALED if whole else Verdict.PARTLY_HEALED
        review.incident = "change" if review.edits else "failure"
        review.confidence = min((each.confidence for each in reports if each.confidence and each.new), default=0.0)
        review.detail, review.weak_evidence = (
            describe(visit, case.items),
            recovered.weak_evidence and bool(review.edits),
        )
        moved = any(hearing.is_new_place(hearing.wrapper.by_name[n], recovered.rows[:1]) for n in recovered.findings)
        moved = moved or review.adds_records or not hearing.old.rows
        review.shifts = shifts_of(hearing.wrapper, recovered.rows, review.fields, moved)
        if recovered.rows:
            review.sample = Sample.of_rows(visit.html, visit.url, recovered.heads, recovered.rows)
            review.sample.skeleton = visit.skeleton  # or it would parse the page again, on the reactor
            review.trusted = whole and bool(review.edits)
        self._tie_to_repair(review)
        return review

    def _tie_to_repair(self, review: Review) -> None:
        """A page of a repaired layout belongs to that repair's incident, and teaches only what the repair lacks."""
        case, visit = self._case, self._case.visit
        for layout in case.watch.layouts if review.edits else ():
            alike = layout.version.is_repair and resemblance(layout.wrapper.skeleton, visit.skeleton) > _AS_REPAIRED
            if alike and (layout is case.layout or not self._has_changed_since(layout, review)):
                review.known_incident = layout.version.incident
                same_code = layout.version.code == visit.code.fingerprint
                review.trusted &= not (same_code and record_rulings.gives_the_same(self._hearing, layout))
                return

    def _has_changed_since(self, repair: Layout, review: Review) -> bool:
        """Whether a field that a repair reads has moved or gone. A repair may also misfit for what it has not met."""
        elements, rows = self._case.visit.page.elements, self._hearing.recovered.rows[:3]
        found = self._case.visit.extraction(repair.wrapper)
        for model in repair.wrapper.present:
            refs = [cell.ref for row in rows for cell in row.get(model.name, ())[:1] if cell.ref]
            moved = refs and not any(model.knows_place(elements[ref.node]) for ref in refs)
            gone = model.name in review.fields and review.fields[model.name].action == "gone"
            if moved or (gone and not self._case.watch.is_optional_here(found, model.name)):
                return True
        return bool(found.misheaded)
