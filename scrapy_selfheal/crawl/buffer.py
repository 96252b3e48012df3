"""The output of one callback on its way through: passed on while it looks right, held from the first doubt."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import Any

from scrapy import Request, Spider
from scrapy.http import Response

from ..healing.compare import Edit
from ..healing.page import CrawledPage
from ..healing.process import PageCheck
from ..healing.result import OutputResult, PageResult, Restoration, Verdict
from ..healing.verify import edits_by_output, lacking_fields
from ..restore.plan import served_output
from ..store.state import is_next_page, output_kind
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
    def __init__(
        self,
        page_type: LivePageType,
        response: Response,
        spider: Spider,
        page: CrawledPage,
        restoration: Restoration | None,
        heals: bool,
        look_closer: bool,
    ) -> None:
        """`page` is the real one, and `response` what the callback gets."""
        self.page_type, self.response, self.page = page_type, response, page
        self.restoration, self.heals = restoration, heals
        self._source = SourcePage(response, spider)
        page.response = response
        self.check = PageCheck(page_type.tracker, page, restoration, look_closer)
        self._done = Event()
        self.is_abandoned = False  # nothing more is done to this page
        self.has_failed = False  # its output cannot even be read
        self.items = 0  # how many go on to the pipelines
        self._held: list[Yielded] = []
        self._held_since = 0.0
        self._fed = 0
        self._asks_again = self._is_counted = False
        self._first: dict[str, Yielded] = {}
        self._requests: dict[str, list[RequestParts]] = {}
        self._next_pages: set[str] = set()
        self._given: set[str] = set()  # the outputs of which something has gone on
        page_type.open_pages.add(self._done)

    def close(self) -> None:
        self.page_type.turns.run(self.count_page)
        if recorded := self.page_type.under_way.pop(self.page, None):
            self.page_type.turns.run(recorded.set)
        if self.restoration and self.restoration.is_trial and self.page_type.trial:
            self.page_type.turns.run(self.page_type.trial.set)
        self.page_type.turns.run(partial(self.page_type.close_page, self._done))

    @property
    def is_retried(self) -> bool:
        """Whether the callback has asked for this page again in place of its items. The last try is judged."""
        return self._asks_again and not self.items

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
            yielded.index = len(self.page.outputs[name]) - 1
        if is_clear or not self.heals:
            return [*self.release(), *self._let_go([yielded])]
        if not self._held:
            self._held_since = monotonic()
        self._held.append(yielded)
        return []

    def _read(self, thing: Any) -> Yielded:
        return self.page_type.outputs.read(thing, self._source, self.page_type.tracker.state.outputs)

    def _let_go(self, things: Iterable[Yielded]) -> list[Any]:
        """All output leaves this way, so that the audit counts what really goes on."""
        audit, passed = self.page_type.tracker.audit, []
        for yielded in things:
            passed.append(yielded.thing)
            if yielded.output:
                audit.add(yielded.output, yielded.values, "" if yielded.output in self._given else self.page.url)
                self._given.add(yielded.output)
            if isinstance(yielded.thing, Request) and self._source.leads_to_its_like(yielded.thing):
                audit.expect(yielded.thing.url)
        return passed

    def count_page(self) -> None:
        """Once all its output has gone on."""
        if not self.is_retried and not self._is_counted:
            self._is_counted = True
            self.page_type.tracker.audit.add_page(self.page, self._source.requested_url, is_empty=not self._given)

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

    def healed(self, outcome: PageResult, reporter: Reporter) -> tuple[PageResult, list[Any]]:
        """The result without the edits that could not be made, and what is held, with the others made."""
        if not outcome.has_edits or not self.heals:
            for result in outcome.results:
                reporter.count(f"{output_kind(result.output)}s/healable", len(result.edits))
            return outcome, self.release()
        # Work on copies, so that the spider's own output is still there if an edit fails.
        held = [Yielded(as_yielded(old), old.output, old.values, old.index) for old in self._held]
        last: list[Any] = []
        # As a callback would: items, then the links of records, then the next page.
        ordered = sorted(outcome.results, key=lambda result: (output_kind(result.output), is_next_page(result.output)))
        results = [
            self._apply(result, held, last) if result.edits and not result.restored else result for result in ordered
        ]
        self._held = []
        if outcome.is_restored:
            held = self._note_restored(results, held, reporter)
        for result in (result for result in results if not result.restored):
            kind = output_kind(result.output)
            reporter.count(f"{kind}s/{'extracted' if result.is_extracted else 'created'}", result.created)
            reporter.count(f"{kind}s/corrected", len(result.edits) - result.created)
            self.items += result.created if kind == "item" else 0
        output = [own for old in held for own in (*map(self._made, old.before), old, *map(self._made, old.after))]
        return replace(outcome, results=tuple(results)), self._let_go([*output, *map(self._made, last)])

    def _made(self, thing: Any) -> Yielded:
        """What we have made or changed, without the note that says so."""
        made = self._read(thing)
        made.values.pop(self.page_type.outputs.provenance_field or "", None)
        return made

    def _note_restored(self, results: list[OutputResult], held: list[Yielded], reporter: Reporter) -> list[Yielded]:
        """Count and mark what the callback owes to the edits of its page. Returns what goes on."""
        required, dropped = self.page_type.tracker.policy.required_fields, set[int]()
        for n, result in enumerate(results):
            name = served_output(result.output)
            if not result.restored or any(r.restored and served_output(r.output) == name for r in results[:n]):
                continue
            own = [yielded for yielded in held if yielded.output == name]
            output = self.page_type.tracker.state.outputs.get(name)
            edits = edits_by_output(result, self.page.outputs.get(name, []))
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
                    results[n] = replace(result, verdict=Verdict.PARTLY_HEALED, detail=detail, trusted=False)
                    continue
                reporter.count(f"{kind}s/{'created' if edit.is_new else 'corrected'}")
                if kind == "item":
                    yielded.thing = self.page_type.outputs.with_provenance(yielded.thing, edit, result)
        self.items -= len(dropped)
        return [yielded for yielded in held if id(yielded) not in dropped]

    def _leave_out(self, item: Yielded) -> None:
        """Take from an item what the callback has computed without the reads that it needs."""
        keys = self.restoration.left_out if self.restoration else ()
        if blanks := {key: None for key in keys if not is_blank(item.values.get(key))}:
            with suppress(CannotMake):  # its class refuses that
                item.thing = patched(item.thing, blanks)
                item.values.update(blanks)

    def _apply(self, result: OutputResult, held: list[Yielded], last: list[Any]) -> OutputResult:
        outputs: Outputs = self.page_type.outputs
        output = self.page_type.tracker.state.outputs[result.output]
        own = {yielded.index: yielded for yielded in held if yielded.output == result.output}
        try:
            classes = outputs.classes(output)
        except CannotMake as error:
            return result.without(result.edits, f"not re-created: {error}")
        refused: list[Edit] = []
        reason = ""
        for edit in result.edits:
            try:
                if edit.is_new:
                    made = outputs.create(edit, result, output, classes, self.response)
                    following, preceding = own.get(edit.index + 1), own.get(edit.index)
                    (following.before if following else preceding.after if preceding else last).append(made)
                elif edit.index in own:
                    changed = own[edit.index]
                    changed.thing = outputs.change(changed.thing, edit, result, classes)
                    changed.values = self._made(changed.thing).values
                else:
                    raise CannotMake("it had gone on before the rest of its page was seen")
            except CannotMake as error:
                refused.append(edit)
                reason = f"not {'re-created' if edit.is_new else 'corrected'}: {error}"
        return result.without(refused, reason)
