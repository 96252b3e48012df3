"""Sets recovered records against the spider's items. The spider keeps the benefit of every doubt."""

from __future__ import annotations

from collections.abc import Sequence

from ..labelling.schema import Row
from ..page.tree import mark
from ..recovery.outcome import Finding, Recovered
from ..repair.samples import SAME_LAYOUT, Sample
from ..wrapper.model import FieldModel, resemblance
from .items import convert_rows
from .merge import Comparison
from .reports import describe, examples, shifts_of
from .review import LONG_RUN, PROVEN, Case
from .state import FieldReport
from .verdicts import Review, Verdict
from .watch import Layout, odd_fields

_STRONG = 0.85  # the confidence needed to overrule a spider, or to add to one whose page is otherwise unchanged
_REFUTED = 0.12  # the most that may speak for a value that we overrule
_RUN = 3  # pages in a row that make a pattern


class Judgement:
    def __init__(self, case: Case, layout: Layout, recovered: Recovered) -> None:
        self.case, self.layout, self.wrapper, self.recovered = case, layout, layout.wrapper, recovered
        visit = case.visit
        self.ours = convert_rows(self.wrapper, recovered.rows, visit.base, visit.page)
        self.comparison = Comparison(self.wrapper, case.items, self.ours)
        self.taught = [each.wrapper for each in case.watch.layouts if each.version.origin == "spider"]
        self.old = visit.extraction(self.taught[0] if self.taught else self.wrapper)
        self.odd = odd_fields(self.wrapper, case.items[:12])
        self.full = case.policy.recovery == "full"
        # The spider works here as ever, apart from what is in question.
        self.calm = bool(case.items) and not visit.raised and self.old.familiarity == 1 and not self.old.misheaded
        self.changes: dict[str, list[int]] = {}
        self.reports: dict[str, FieldReport] = {}

    def review(self) -> Review:
        case, recovered = self.case, self.recovered
        models = case.fields(self.wrapper)
        for model in models:
            self._judge_field(model)
        new_rows = self._new_rows()
        for model in models if new_rows else ():
            if model.name in recovered.findings:
                self.reports.setdefault(model.name, self._report(model, "filled"))
        edits = case.edits(self.comparison, self.changes, new_rows)
        for model in models:
            self._judge_absence(model, broken=bool(edits))
        if not case.items and not edits:
            unchanged = self.old.fits and self.old.familiarity == 1
            detail = "the spider picks among these records, by a rule that we cannot tell"
            return case.healthy() if unchanged else Review(case.name, Verdict.FAILED, incident="failure", detail=detail)
        if not self.reports:
            return self._healthy()
        return self._incident(
            Review(case.name, edits=edits, version=self.layout.version, fields=self.reports), new_rows
        )

    def _healthy(self) -> Review:
        case = self.case
        case.watch.cleared.update(case.visit.classes if len(case.watch.cleared) < 5000 else ())
        lacking = [model for model in case.absent(self.wrapper) if model.required]
        review = case.healthy(teaches=True)
        # One such page proves nothing yet. It teaches only once the spider is seen to work again.
        review.provisional = any(m.taught.records >= PROVEN for m in lacking) or any(map(self._is_proven, self.odd))
        return review

    def _incident(self, review: Review, new_rows: list[int]) -> Review:
        case, recovered, visit = self.case, self.recovered, self.case.visit
        actions = {report.action for report in self.reports.values()}
        if actions == {"kept"} and not review.edits:
            review.incident, review.shifts = "content", ["content"]
            return review
        if rejected := self._rolled_back():
            detail = f"recovery gives the same values as version {rejected.version.number}, which was rolled back"
            return Review(case.name, Verdict.FAILED, incident="failure", detail=detail)
        whole = "unsure" not in actions and not self.comparison.strays
        review.verdict = Verdict.FAILED if not review.edits else Verdict.HEALED if whole else Verdict.PARTLY_HEALED
        review.incident = "change" if review.edits else "failure"
        review.confidence = min((r.confidence for r in self.reports.values() if r.confidence and r.new), default=0.0)
        review.detail = describe(visit, case.items)
        review.adds_records = bool(new_rows and case.items)
        moved = any(self._is_new_place(self.wrapper.by_name[n], recovered.rows[:1]) for n in recovered.findings)
        review.shifts = shifts_of(self.wrapper, recovered.rows, self.reports, moved or not self.old.rows)
        if recovered.rows:
            review.sample = Sample.of_rows(visit.html, visit.url, recovered.heads, recovered.rows)
            review.trusted = whole and bool(review.edits) and self._is_complete()
        if self.layout.version.is_repair and resemblance(self.wrapper.skeleton, visit.skeleton) > 0.7 and case.layout:
            review.known_incident = self.layout.version.incident
            stored = Comparison(
                self.wrapper, [], convert_rows(self.wrapper, visit.extraction(self.wrapper).rows, visit.base)
            )
            same = [{k: v for k, v in row.items() if v} for row in stored.ours] == [
                {k: v for k, v in r.items() if v} for r in self.ours
            ]
            review.trusted = review.trusted and not (same and self.layout.version.code == visit.code.fingerprint)
        return review

    def _is_complete(self) -> bool:
        """Whether the records are whole: most fields were found, and each found one is in the records that need it."""
        found, rows = self.recovered.findings, self.recovered.rows
        expected = [model for model in self.case.fields(self.wrapper) if model.required]
        gaps = sum(not row.get(model.name) for model in expected if model.name in found for row in rows)
        enough = sum(model.name in found for model in expected) * 2 >= len(expected)
        return enough and (self.full or (gaps <= 0.02 * len(rows) * len(expected) and not self.recovered.doubtful))

    def _judge_field(self, model: FieldModel) -> None:
        name, finding = model.name, self.recovered.findings.get(model.name)
        difference = self.comparison.differences[name]
        disputed = len(difference.other) + len(difference.unmatched) > len(difference.agreed)
        if disputed and self.full and self._overrule(model, finding):
            return
        if finding and difference.blank and (rows := self._fillable(model, finding, difference.blank)):
            self.changes[name], self.reports[name] = rows, self._report(model, "filled")
        elif name in self.odd and self._content_shifted(model):
            self.reports[name] = self._report(model, "kept", "the values look different, but come from the same place")

    def _fillable(self, model: FieldModel, finding: Finding, rows: list[int]) -> list[int]:
        case, recovered = self.case, self.recovered
        if case.visit.raised or not self.taught:
            return rows
        agreed = self.comparison.differences[model.name].agreed
        unseen = model.name not in case.watch.given and not agreed and model.required and model.taught.records >= PROVEN
        reached = {self._mark(model, recovered.rows[row]) for row in agreed[:50]}
        if self.calm and not unseen and (self.full and finding.confidence < _STRONG):
            return []
        if self.calm and (not self.full or agreed) and not model.required:
            return []
        pieces = (recovered.rows[row][model.name][0].piece for row in rows)
        if self.calm and all(
            p and p.how[0] != "@" and case.visit.page.look[p.node] in self.wrapper.idle_looks for p in pieces
        ):
            return []  # the spider always had this place in front of it, and never took it
        if unseen or (not self.calm and not agreed):
            return rows
        return [
            row
            for row in rows
            if self._is_new_place(model, [recovered.rows[row]])
            and self._mark(model, recovered.rows[row]) not in reached
        ]

    def _overrule(self, model: FieldModel, finding: Finding | None) -> bool:
        """Replace or remove a value that the spider gave, on strong evidence. Returns whether the field is settled."""
        name, comparison = model.name, self.comparison
        difference, borrowed = comparison.differences[name], comparison.borrowed(name)
        refuted = self.recovered.support.get(name, 1.0) <= _REFUTED
        misheaded = name in self.old.misheaded
        rewritten = self.case.visit.code.fingerprint != self.case.output.code
        if rewritten and name not in self.odd and not borrowed and not misheaded:
            return False  # the developer chose these values
        why = f"the spider's selector now gives the values of {borrowed}" if borrowed else ""
        if finding and difference.other:
            part_of_ours = model.field.many and all(
                len(self.ours[row][name]) > len(comparison.theirs[comparison.pairs[row]][name])
                for row in difference.other
            )
            shown = borrowed or misheaded or name in self.odd or self._is_new_place(model, self.recovered.rows[:2])
            if finding.confidence >= _STRONG and (refuted or part_of_ours) and shown:
                self.changes[name] = difference.blank + difference.other + (difference.unmatched if borrowed else [])
                self.reports[name] = self._report(model, "replaced", why)
                return True
        if (
            not finding
            and refuted
            and borrowed
            and (misheaded or name in self.odd or len(difference.unmatched) >= _RUN)
        ):
            self.changes[name] = difference.unmatched
            self.reports[name] = self._report(model, "removed", why)
            return True
        if refuted and (
            borrowed
            or (misheaded and not self.ours[0].get(name))
            or (finding and finding.confidence >= _STRONG and not self.calm)
        ):
            self.reports[name] = self._report(model, "unsure", why or "the spider's value may be wrong, and was left")
            return True
        return False

    def _content_shifted(self, model: FieldModel) -> bool:
        self.case.watch.oddities[model.name] += len(self.case.items)
        return self._is_proven(model.name) and self.case.watch.oddities[model.name] >= _RUN

    def _is_proven(self, name: str) -> bool:
        return len(self.wrapper.by_name[name].taught.values) >= PROVEN

    def _judge_absence(self, model: FieldModel, broken: bool) -> None:
        """A field that neither the spider nor we have. On a healthy site that is only worth a word if it lasts."""
        case, name = self.case, model.name
        if name in self.reports or any(map(model.field.given, case.items)):
            return
        if name in self.recovered.findings and not self.comparison.differences[name].blank:
            return
        in_question = name in self.recovered.doubtful or name in self.recovered.findings
        if broken and in_question and model.taught.fill > 0.3:
            self.reports[name] = self._report(model, "unsure", "it may be on the page, but no place is sure enough")
        elif model.taught.fill > 0.97 and (broken or self._absence_lasts(model, in_question)):
            self.reports[name] = self._report(model, "unsure" if in_question else "gone")

    def _absence_lasts(self, model: FieldModel, in_question: bool) -> bool:
        case, run = self.case, self.case.watch.absences[model.name] + 1
        if not model.rules or not self.taught:
            return False
        redesigned = resemblance(self.wrapper.skeleton, case.visit.skeleton) < SAME_LAYOUT
        moved = not self.calm and (in_question or redesigned or model.taught.records >= PROVEN)
        if moved or len(case.items) >= _RUN <= model.taught.records:
            return model.name not in case.watch.given or run >= _RUN
        if in_question and model.name not in case.watch.given and case.watch.has_new_classes(case.visit):
            return self.recovered.chance(model.name) > 0.6 and not model.looks & set(case.visit.page.look)
        return model.taught.records >= PROVEN and run >= (LONG_RUN if model.name in case.watch.given else _RUN)

    def _new_rows(self) -> list[int]:
        case, comparison, page = self.case, self.comparison, self.case.visit.page
        extra = comparison.extra_rows
        if not extra or self.wrapper.selective or case.output.skips:
            return []
        if not case.items:
            chosen = self.taught and self.old.fits and self.old.familiarity == 1 and not case.visit.raised
            return [] if chosen and (case.watch.worked or not case.silent) else extra
        if case.visit.raised:
            return [row for row in extra if row > max(comparison.pairs, default=-1)] if not comparison.strays else []
        if not self.full or comparison.strays or self.recovered.confidence < _STRONG:
            return []
        # Records that the spider did not reach must differ in their mark-up from those that it did.
        heads, rows = self.recovered.heads, self.recovered.rows
        required = [model for model in self.wrapper.present if model.required and model.name in self.recovered.findings]
        reached = {mark(page.elements[heads[row]], 1) for row in comparison.pairs}
        lost = [name for name, each in comparison.differences.items() if each.blank and not each.agreed]
        return [
            row
            for row in extra
            if all(rows[row].get(model.name) for model in required)
            and (
                lost
                or (
                    mark(page.elements[heads[row]], 1) not in reached
                    and not self.wrapper.knows(page.elements[heads[row]])
                )
            )
        ]

    def _mark(self, model: FieldModel, row: Row) -> int | None:
        piece = row[model.name][0].piece if row.get(model.name) else None
        return mark(self.case.visit.page.elements[piece.node], model.detail) if piece else None

    def _is_new_place(self, model: FieldModel, rows: Sequence[Row]) -> bool:
        known = [each.by_name[model.name] for each in self.taught or [self.wrapper] if model.name in each.by_name]
        pieces = [cell.piece for row in rows for cell in row.get(model.name, ())[:1] if cell.piece]
        return any(not any(each.knows_place(self.case.visit.page.elements[p.node]) for each in known) for p in pieces)

    def _rolled_back(self) -> Layout | None:
        visit = self.case.visit
        for layout in self.case.watch.rejected:
            found = visit.extraction(layout.wrapper)
            if layout.version.status == "rolled back" and layout.version.is_repair and found.fits:
                theirs = convert_rows(layout.wrapper, found.rows, visit.base)
                if len(theirs) == len(self.ours) and all(
                    a.get(name, []) == b.get(name, []) for a, b in zip(theirs, self.ours, strict=True) for name in a
                ):
                    return layout
        return None

    def _report(self, model: FieldModel, action: str, why: str = "") -> FieldReport:
        finding = self.recovered.findings.get(model.name) if action in ("filled", "replaced") else None
        new = examples(self.comparison.theirs if action in ("kept", "unsure") else self.ours, model.name)
        reason = "; ".join(filter(None, (why, finding.reason if finding else "")))
        return FieldReport(action, examples(model.taught.values), new, finding and round(finding.confidence, 3), reason)  # type: ignore[arg-type]
