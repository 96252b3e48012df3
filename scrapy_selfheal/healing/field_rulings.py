"""Rules on each field of a recovered page: fill, replace, remove, keep, or say that it is missing."""

from __future__ import annotations

from ..page.fingerprints import resemblance
from ..recovery.outcome import Finding
from ..store.state import Action, FieldReport
from ..wrapper.model import FieldModel
from ..wrapper.samples import SAME_LAYOUT
from .hearing import STRONG, Hearing
from .reports import examples
from .review import LONG_RUN, PROVEN

_REFUTED = 0.12  # the most that may speak for a value that we overrule
_RUN = 3  # values or pages in a row that make a pattern


class FieldRulings:
    def __init__(self, hearing: Hearing) -> None:
        self._hearing = hearing
        self.changes: dict[str, list[int]] = {}  # the rows whose value we impose
        self.reports: dict[str, FieldReport] = {}

    def report(self, model: FieldModel, action: Action, why: str = "") -> None:
        hearing = self._hearing
        finding = hearing.recovered.findings.get(model.name) if action in ("filled", "replaced") else None
        new = examples(hearing.comparison.theirs if action in ("kept", "unsure") else hearing.ours, model.name)
        reason = "; ".join(filter(None, (why, finding.reason if finding else "")))
        confidence = round(finding.confidence, 3) if finding else None
        self.reports[model.name] = FieldReport(action, examples(model.original_values.values), new, confidence, reason)

    def judge_values(self, model: FieldModel) -> None:
        hearing, name = self._hearing, model.name
        finding, difference = hearing.recovered.findings.get(name), hearing.comparison.differences[name]
        disputed = len(difference.other) + len(difference.unmatched) > len(difference.agreed)
        if disputed and hearing.full and self._overrule(model, finding):
            return
        if finding and difference.blank and (rows := self._fillable(model, finding, difference.blank)):
            self.changes[name] = rows
            self.report(model, "filled")
        elif difference.agreed and (other := hearing.heading_of_another(model)):
            self.report(model, "unsure", f"its column now has the heading that {other} had, and its values were left")
        elif name in hearing.odd and not hearing.rewritten and self._content_shifted(name):
            self.report(model, "kept", "the values look different, but come from the same place")

    def _fillable(self, model: FieldModel, finding: Finding, rows: list[int]) -> list[int]:
        hearing, case = self._hearing, self._hearing.case
        if case.visit.raised or not hearing.taught:
            return rows
        agreed = hearing.comparison.differences[model.name].agreed
        lost = case.is_missed(model) and not agreed and model.name not in case.watch.given
        if hearing.calm:
            weak = hearing.full and finding.confidence < STRONG and not lost
            optional = not model.required and (bool(agreed) or not hearing.full)
            if weak or optional or self._was_never_taken(model, rows):
                return []
        if lost or (not hearing.calm and not agreed):
            return rows
        reached = {hearing.place(model, row) for row in agreed[:50]}
        moved = (row for row in rows if hearing.is_new_place(model, [hearing.recovered.rows[row]]))
        return [row for row in moved if hearing.place(model, row) not in reached]

    def _was_never_taken(self, model: FieldModel, rows: list[int]) -> bool:
        """Whether the spider always had this place in front of it, and left it."""
        hearing = self._hearing
        class_paths, idle = hearing.case.visit.page.class_path, hearing.wrapper.idle_paths
        refs = (hearing.recovered.rows[row][model.name][0].ref for row in rows)
        return all(ref and ref.accessor[0] != "@" and class_paths[ref.node] in idle for ref in refs)

    def _overrule(self, model: FieldModel, finding: Finding | None) -> bool:
        """Replace or remove a value that the spider gave, on strong evidence. Returns whether the field is settled."""
        hearing, name = self._hearing, model.name
        difference, borrowed = hearing.comparison.differences[name], hearing.comparison.borrowed(name)
        refuted = hearing.recovered.support.get(name, 1.0) <= _REFUTED
        misheaded, odd = name in hearing.old.misheaded, name in hearing.odd
        if hearing.rewritten and (hearing.is_unchanged or not (odd or borrowed or misheaded)):
            return False  # the developer chose these values
        sure = finding is not None and finding.confidence >= STRONG
        why = f"the spider's selector now gives the values of {borrowed}" if borrowed else ""
        replaceable = sure and difference.other and (refuted or self._is_part_of_ours(model))
        if replaceable and (borrowed or misheaded or odd or hearing.is_new_place(model, hearing.recovered.rows[:2])):
            self.changes[name] = difference.blank + difference.other + (difference.unmatched if borrowed else [])
            self.report(model, "replaced", why)
        elif not refuted:
            return False
        elif not finding and borrowed and (misheaded or odd or len(difference.unmatched) >= _RUN):
            self.changes[name] = difference.unmatched
            self.report(model, "removed", why)
        elif borrowed or (misheaded and not hearing.ours[0].get(name)) or (sure and not hearing.calm):
            self.report(model, "unsure", why or "the spider's value may be wrong, and was left")
        return name in self.reports

    def _is_part_of_ours(self, model: FieldModel) -> bool:
        """Whether the spider gets only some members of a list."""
        comparison, name = self._hearing.comparison, model.name
        return model.field.many and all(
            len(comparison.ours[row][name]) > len(comparison.theirs[comparison.pairs[row]][name])
            for row in comparison.differences[name].other
        )

    def _content_shifted(self, name: str) -> bool:
        case = self._hearing.case
        case.watch.oddities[name] += len(case.items)
        return self._hearing.is_proven(name) and case.watch.oddities[name] >= _RUN

    def judge_absence(self, model: FieldModel, broken: bool) -> None:
        """A field that neither the spider nor we have. On a healthy site that is only worth a word if it lasts."""
        hearing, name, recovered = self._hearing, model.name, self._hearing.recovered
        if name in self.reports or any(map(model.field.given, hearing.case.items)):
            return
        if name in recovered.findings and not hearing.comparison.differences[name].blank:
            return
        in_question = name in recovered.doubtful or name in recovered.findings
        if broken and in_question and model.original_values.fill > 0.3:
            self.report(model, "unsure", "it may be on the page, but no place is sure enough")
        elif model.original_values.fill > 0.97 and (broken or self._absence_lasts(model, in_question)):
            self.report(model, "unsure" if in_question else "gone")

    def _absence_lasts(self, model: FieldModel, in_question: bool) -> bool:
        hearing, case = self._hearing, self._hearing.case
        if not model.rules or not hearing.taught:
            return False
        run, given = case.watch.absences[model.name] + 1, model.name in case.watch.given
        proven = model.original_values.records >= PROVEN
        redesigned = resemblance(hearing.wrapper.skeleton, case.visit.skeleton) < SAME_LAYOUT
        moved = not hearing.calm and (in_question or redesigned or proven)
        if moved or min(len(case.items), model.original_values.records) >= _RUN:
            return not given or run >= _RUN
        if in_question and not given and (run >= _RUN or case.watch.has_new_classes(case.visit)):
            return hearing.recovered.chance(model.name) > 0.6 and model.class_paths.isdisjoint(
                case.visit.page.class_path
            )
        return proven and run >= (LONG_RUN if given else _RUN)
