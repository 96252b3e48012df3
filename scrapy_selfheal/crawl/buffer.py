"""The output of one callback on its way through: passed on while it looks right, held from the first doubt."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from time import monotonic
from typing import Any

from scrapy import Request, Spider
from scrapy.http import Response

from ..checks.outputs import PageCheck
from ..healing.provenance import edits_by_output, lacking_fields
from ..model.finding import Edit, Finding, Verdict
from ..model.visit import Visit
from ..outputs import in_callback_order, is_next_page, output_kind
from ..values.packing import is_blank
from .item_classes import CannotMake
from .items import patched
from .outputs import Outputs, Yielded, as_yielded
from .page_type import LivePageType
from .reporter import Reporter
from .requests import RequestParts, SourcePage, carried_recipe
from .waiting import Event

# How long output is held while an async callback awaits something: for an optional field, and for a real doubt.
_HOLD, _HOLD_IN_DOUBT = 0.5, 5.0
MOST_OUTPUT = 100_000  # items and requests of one page


class OutputBuffer:
    def __init__(self, page_type: LivePageType, visit: Visit, spider: Spider, check: PageCheck, heals: bool) -> None:
        self.page_type, self.visit, self.check, self.heals = page_type, visit, check, heals
        self.response: Response = visit.response  # what the callback has got
        self._source = SourcePage(self.response, spider)
        visit.run.recipes = self.recipe
        self.done = Event()  # is set once the page has been recorded
        self.is_abandoned = False  # nothing more is done to this page
        self.has_failed = False  # its output cannot even be read
        self.items = 0  # how many go on to the pipelines
        self._held: list[Yielded] = []
        self._held_since = 0.0
        self._fed = 0
        self._asks_again = self.is_counted = False
        self._first: dict[str, Yielded] = {}
        self._requests: dict[str, list[RequestParts]] = {}
        self._next_pages: set[str] = set()
        self._given: set[str] = set()  # the outputs of which something has gone on

    @property
    def is_retried(self) -> bool:
        """Whether the callback has asked for this page again in place of its items. The last try is judged."""
        return self._asks_again and not self.items

    @property
    def is_judged(self) -> bool:
        return not self.is_abandoned and not self.is_retried

    def timeout(self) -> float | None:
        """For how many more seconds what is held may wait for the rest of the page."""
        if not self._held:
            return None
        return self._held_since + (_HOLD_IN_DOUBT if self.check.is_doubtful else _HOLD) - monotonic()

    def feed(self, thing: Any) -> list[Any]:
        """Take one output of the callback. Returns what may go on now."""
        self._fed += 1
        yielded = self._read(thing)
        self.is_abandoned |= self._fed > MOST_OUTPUT  # such a callback may never end, and we keep a copy of its output
        if self.is_abandoned:
            return [*self.release(), *self._let_go([yielded])]
        if yielded.output and isinstance(thing, Request):
            if not self._source.is_repeated_by(thing) and not self.check.admits_request(yielded.output, thing.url):
                return []
            self._note_request(yielded, yielded.output)
        elif yielded.output:
            self.items += 1
        is_clear, name = not self._held, yielded.output
        if name is not None:
            self._first.setdefault(name, yielded)
            is_clear = self.check.add(name, yielded.values)
            yielded.index = len(self.visit.run.outputs[name]) - 1
        if is_clear or not self.heals:
            return [*self.release(), *self._let_go([yielded])]
        if not self._held:
            self._held_since = monotonic()
        self._held.append(yielded)
        return []

    def _read(self, thing: Any) -> Yielded:
        return self.page_type.outputs.read(thing, self._source, self.page_type.known.state.outputs)

    def _let_go(self, things: Iterable[Yielded]) -> list[Any]:
        """All output leaves this way, so that the audit counts what really goes on."""
        audit, passed = self.page_type.known.audit, []
        for yielded in things:
            passed.append(yielded.thing)
            if yielded.output:
                audit.add(yielded.output, yielded.values, "" if yielded.output in self._given else self.visit.page.url)
                self._given.add(yielded.output)
            if isinstance(yielded.thing, Request) and self._source.leads_to_its_like(yielded.thing):
                audit.expect(yielded.thing.url)
        return passed

    def count_page(self) -> None:
        """Once all its output has gone on."""
        if not self.is_retried and not self.is_counted:
            self.is_counted = True
            self.page_type.known.audit.add_page(self.visit, self._source.requested_url, is_empty=not self._given)

    def _note_request(self, yielded: Yielded, name: str) -> None:
        request = yielded.thing
        if self._source.is_repeated_by(request):
            self._asks_again, yielded.output = True, None
            return
        if len(first := self._requests.setdefault(name, [])) < 2:
            first.append(RequestParts(request))
        if is_next_page(name):
            if request.url in self._next_pages:  # a page often has its next link twice
                yielded.output = None
            self._next_pages.add(request.url)

    def release(self) -> list[Any]:
        """What is held, as the callback gave it."""
        held, self._held = self._held, []
        try:
            return self._let_go(replace(yielded, thing=as_yielded(yielded)) for yielded in held)
        except Exception:
            return [yielded.thing for yielded in held]

    def recipe(self, name: str) -> dict[str, Any]:
        recipe = self.page_type.outputs.recipe(self._first[name])
        if name in self._requests and self.response.request:
            return carried_recipe(self._requests[name], self.response.request) | recipe
        return recipe

    def healed(self, reporter: Reporter) -> tuple[tuple[Finding, ...], list[Any]]:
        """The page's findings without the edits that could not be made, and what is held, with the others made."""
        if not self.visit.has_edits or not self.heals:
            for finding in self.visit.findings:
                reporter.count(f"{output_kind(finding.output)}s/healable", len(finding.edits))
            return self.visit.findings, self.release()
        # Work on copies, so that the spider's own output is still there if an edit fails.
        held = [Yielded(as_yielded(old), old.output, old.values, old.index) for old in self._held]
        last: list[Any] = []
        # As a callback would: items, then the links of records, then the next page.
        ordered = sorted(
            self.visit.findings, key=lambda finding: (not finding.subject.is_direct, in_callback_order(finding.output))
        )
        findings = [
            self._apply(finding, held, last) if finding.edits and not finding.restored else finding
            for finding in ordered
        ]
        self._held = []
        if self.visit.is_restored:
            held = self._note_restored(findings, held, reporter)
        for finding in (finding for finding in findings if not finding.restored):
            kind = output_kind(finding.output)
            reporter.count(f"{kind}s/{'extracted' if finding.is_extracted else 'created'}", finding.created)
            reporter.count(f"{kind}s/corrected", len(finding.edits) - finding.created)
            self.items += finding.created if kind == "item" else 0
        output = [own for old in held for own in (*map(self._made, old.before), old, *map(self._made, old.after))]
        return tuple(findings), self._let_go([*output, *map(self._made, last)])

    def _made(self, thing: Any) -> Yielded:
        """What we have made or changed, without the note that says so."""
        made = self._read(thing)
        made.values.pop(self.page_type.outputs.provenance_field or "", None)
        return made

    def _note_restored(self, findings: list[Finding], held: list[Yielded], reporter: Reporter) -> list[Yielded]:
        """Count and mark what the callback owes to the edits of its page. Returns what goes on."""
        required, dropped = self.page_type.known.policy.required_fields, set[int]()
        for n, finding in enumerate(findings):
            name = finding.output
            if not finding.restored or any(r.restored and r.output == name for r in findings[:n]):
                continue
            own = [yielded for yielded in held if yielded.output == name]
            output = self.page_type.known.state.outputs.get(name)
            edits = edits_by_output(finding, self.visit.run.outputs.get(name, []))
            for yielded, edit in ((yielded, edits[yielded.index]) for yielded in own):
                if edit is None:
                    continue
                kind = output_kind(name)
                if kind == "item" and edit.is_new:
                    self._leave_out(yielded)
                is_required = kind == "item" and edit.is_new
                if is_required and (lacking := lacking_fields(yielded.values, required, output)):
                    dropped.add(id(yielded))
                    detail = f"not re-created: SELFHEAL_REQUIRED_FIELDS names {', '.join(lacking)}"
                    findings[n] = replace(finding, verdict=Verdict.PARTLY_HEALED, detail=detail).with_lesson(
                        trusted=False
                    )
                    continue
                reporter.count(f"{kind}s/{'created' if edit.is_new else 'corrected'}")
                if kind == "item":
                    yielded.thing = self.page_type.outputs.with_provenance(yielded.thing, edit, finding)
        self.items -= len(dropped)
        return [yielded for yielded in held if id(yielded) not in dropped]

    def _leave_out(self, item: Yielded) -> None:
        """Take from an item what the callback has computed without the reads that it needs."""
        keys = self.visit.restoration.left_out if self.visit.restoration else ()
        if blanks := {key: None for key in keys if not is_blank(item.values.get(key))}:
            with suppress(CannotMake):  # its class refuses that
                item.thing = patched(item.thing, blanks)
                item.values.update(blanks)

    def _apply(self, finding: Finding, held: list[Yielded], last: list[Any]) -> Finding:
        outputs: Outputs = self.page_type.outputs
        output = self.page_type.known.state.outputs[finding.output]
        own = {yielded.index: yielded for yielded in held if yielded.output == finding.output}
        try:
            classes = outputs.classes(output)
        except CannotMake as error:
            return finding.without(finding.edits, f"not re-created: {error}")
        refused: list[Edit] = []
        reason = ""
        for edit in finding.item_edits:
            try:
                if edit.is_new:
                    made = outputs.create(edit, finding, output, classes, self.response)
                    following, preceding = own.get(edit.index + 1), own.get(edit.index)
                    (following.before if following else preceding.after if preceding else last).append(made)
                elif edit.index in own:
                    changed = own[edit.index]
                    changed.thing = outputs.change(changed.thing, edit, finding, classes)
                    changed.values = self._made(changed.thing).values
                else:
                    raise CannotMake("it had gone on before the rest of its page was seen")
            except CannotMake as error:
                refused.append(edit)
                reason = f"not {'re-created' if edit.is_new else 'corrected'}: {error}"
        return finding.without(refused, reason)
