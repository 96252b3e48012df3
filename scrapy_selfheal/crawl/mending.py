"""Makes the edits of a page's findings in the output that was held back, and marks what an edit has given."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..healing.provenance import edits_by_output, lacking_fields
from ..model.finding import Edit, Finding, Verdict
from ..model.visit import Visit
from ..outputs import in_callback_order, output_kind
from ..values.packing import is_blank
from .item_classes import CannotMake
from .items import patched
from .outputs import Yielded, as_yielded
from .page_type import LivePageType
from .reporter import Reporter


class Mending:
    """Of one page. It works on copies, so that the spider's own output is still there if it fails."""

    def __init__(
        self,
        visit: Visit,
        held: Sequence[Yielded],
        page_type: LivePageType,
        read: Callable[[Any], Yielded],
        reporter: Reporter,
    ) -> None:
        self._visit, self._read, self._reporter = visit, read, reporter
        self._known, self._outputs = page_type.known, page_type.outputs
        self._held = [Yielded(as_yielded(given), given.output, given.values, given.index) for given in held]
        self._last: list[Any] = []  # what is made for outputs of which the callback gave nothing
        self._dropped: set[int] = set()  # by id
        self.more_items = 0  # than the callback gave; it may be less than 0

    def mend(self) -> tuple[Finding, ...]:
        """Returns the findings without the edits that could not be made."""
        # As a callback would: items, then the links of records, then the next page.
        ordered = sorted(
            self._visit.findings, key=lambda finding: (not finding.subject.is_direct, in_callback_order(finding.output))
        )
        findings = [finding if finding.restored else self._fill_in(finding) for finding in ordered]
        marked: set[str] = set()
        for n, finding in enumerate(findings):
            if finding.restored and finding.output not in marked and self._visit.is_restored:
                marked.add(finding.output)
                findings[n] = self._mark_restored(finding)
        return tuple(findings)

    def output(self) -> Iterator[Yielded]:
        """All that goes on, in order."""
        for yielded in self._held:
            if id(yielded) not in self._dropped:
                yield from map(self._made, yielded.before)
                yield yielded
                yield from map(self._made, yielded.after)
        yield from map(self._made, self._last)

    def _made(self, thing: Any) -> Yielded:
        """What we have made or changed, without the note that says so."""
        made = self._read(thing)
        made.values.pop(self._outputs.provenance_field or "", None)
        return made

    def _held_of(self, output: str) -> dict[int, Yielded]:
        return {yielded.index: yielded for yielded in self._held if yielded.output == output}

    # Filling in, after the callback

    def _fill_in(self, finding: Finding) -> Finding:
        if finding.edits:
            finding = self._make_edits(finding)
        kind = output_kind(finding.output)
        self._reporter.count(f"{kind}s/{'extracted' if finding.is_extracted else 'created'}", finding.created)
        self._reporter.count(f"{kind}s/corrected", len(finding.edits) - finding.created)
        if kind == "item":
            self.more_items += finding.created
        return finding

    def _make_edits(self, finding: Finding) -> Finding:
        output, held = self._known.state.outputs[finding.output], self._held_of(finding.output)
        try:
            classes = self._outputs.classes(output)
        except CannotMake as error:
            return finding.without(finding.edits, f"not re-created: {error}")
        refused: list[Edit] = []
        reason = ""
        for edit in finding.item_edits:
            try:
                if edit.is_new:
                    made = self._outputs.create(edit, finding, output, classes, self._visit.response)
                    self._place_after(edit.index, held).append(made)
                elif changed := held.get(edit.index):
                    changed.thing = self._outputs.change(changed.thing, edit, finding, classes)
                    changed.values = self._made(changed.thing).values
                else:
                    raise CannotMake("it had gone on before the rest of its page was seen")
            except CannotMake as error:
                refused.append(edit)
                reason = f"not {'re-created' if edit.is_new else 'corrected'}: {error}"
        return finding.without(refused, reason)

    def _place_after(self, index: int, held: Mapping[int, Yielded]) -> list[Any]:
        """The list that takes what is to follow the callback's `index`th thing of an output."""
        if index + 1 in held:
            return held[index + 1].before
        return held[index].after if index in held else self._last

    # What the callback gave on a restored page

    def _mark_restored(self, finding: Finding) -> Finding:
        """Count and mark what the callback owes to the edits of its page."""
        name, kind, dropped_for = finding.output, output_kind(finding.output), list[str]()
        edits = edits_by_output(finding, self._visit.run.outputs.get(name, []))
        for index, yielded in self._held_of(name).items():
            edit = edits[index]
            if edit is None:
                continue
            if kind == "item" and edit.is_new and (lacking := self._vet(yielded, name)):
                dropped_for = lacking
                continue
            self._reporter.count(f"{kind}s/{'created' if edit.is_new else 'corrected'}")
            if kind == "item":
                yielded.thing = self._outputs.with_provenance(yielded.thing, edit, finding)
        if not dropped_for:
            return finding
        detail = f"not re-created: SELFHEAL_REQUIRED_FIELDS names {', '.join(dropped_for)}"
        return replace(finding, verdict=Verdict.PARTLY_HEALED, detail=detail).with_lesson(trusted=False)

    def _vet(self, item: Yielded, output: str) -> list[str]:
        """Drop a new item if it lacks fields that the user requires. Returns those."""
        self._leave_out(item)
        lacking = lacking_fields(item.values, self._known.policy.required_fields, self._known.state.outputs.get(output))
        if lacking:
            self._dropped.add(id(item))
            self.more_items -= 1
        return lacking

    def _leave_out(self, item: Yielded) -> None:
        """Take from an item what the callback has computed without the reads that it needs."""
        keys = self._visit.restoration.left_out if self._visit.restoration else ()
        if blanks := {key: None for key in keys if not is_blank(item.values.get(key))}:
            with suppress(CannotMake):  # its class refuses that
                item.thing = patched(item.thing, blanks)
                item.values.update(blanks)
