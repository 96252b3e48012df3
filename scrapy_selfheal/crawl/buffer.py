"""The output of one callback on its way through: passed on while it looks right, held from the first doubt."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from time import monotonic
from typing import Any

from scrapy import Request, Spider
from scrapy.http import Response

from ..checks.outputs import PageCheck
from ..model.finding import Finding
from ..model.visit import Visit
from ..outputs import is_next_page, output_kind
from .mending import Mending
from .outputs import Yielded, as_yielded
from .page_type import LivePageType
from .reporter import Reporter
from .requests import RequestParts, SourcePage, carried_recipe, is_of_a_rule, with_body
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
        self._sent: list[Request] = []
        self._repeats: list[object] = []  # the marks of the outputs that a resumed callback may give again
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
        if self._is_a_repeat(yielded) or not self._admits(yielded):
            return []
        is_clear = self._add(yielded, yielded.output) if yielded.output else not self._held
        if is_clear or not self.heals:
            return [*self.release(), *self._let_go([yielded])]
        if not self._held:
            self._held_since = monotonic()
        self._held.append(yielded)
        return []

    def expect_repeats(self, is_expected: bool) -> None:
        """Before the callback gets the rest of its page: whether it will give some of its output again."""
        outputs = self.visit.run.outputs
        items = [values for name in outputs if output_kind(name) == "item" for values in outputs[name]]
        repeated = self._sent if is_expected else filter(is_of_a_rule, self._sent)
        self._repeats = [*(items if is_expected else ()), *map(_mark_of, repeated)]

    @property
    def has_callbacks_output(self) -> bool:
        """Whether more has come than the links of a CrawlSpider's rules, which follow even an exception."""
        return bool(self.items) or not all(map(is_of_a_rule, self._sent))

    def _is_a_repeat(self, yielded: Yielded) -> bool:
        is_request = isinstance(yielded.thing, Request)
        if self._repeats and (mark := _mark_of(yielded.thing) if is_request else yielded.values) in self._repeats:
            self._repeats.remove(mark)
            return True
        if is_request:
            self._sent.append(yielded.thing)
        return False

    def _admits(self, yielded: Yielded) -> bool:
        """Count an item, or note a request. False for a request that an edit has caused, and must not be made."""
        name, request = yielded.output, yielded.thing
        if name is None:
            return True
        if not isinstance(request, Request):
            self.items += 1
        elif self._source.is_repeated_by(request):
            self._asks_again, yielded.output = True, None
        elif self.check.admits_request(name, request.url):
            self._note_request(yielded, name)
        else:
            return False
        return True

    def _add(self, yielded: Yielded, name: str) -> bool:
        """Returns whether the page's output still looks right."""
        self._first.setdefault(name, yielded)
        is_clear = self.check.add(name, yielded.values)
        yielded.index = len(self.visit.run.outputs[name]) - 1
        return is_clear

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
                self._note_passed(yielded, yielded.output)
            if isinstance(yielded.thing, Request) and self._source.leads_to_its_like(yielded.thing):
                audit.expect(yielded.thing.url)
        return passed

    def _note_passed(self, yielded: Yielded, name: str) -> None:
        if not self.is_abandoned:
            values = with_body(yielded.values, yielded.thing) if isinstance(yielded.thing, Request) else yielded.values
            self.visit.run.passed_on.setdefault(name, []).append(values)

    def count_page(self) -> None:
        """Once all its output has gone on."""
        if not self.is_retried and not self.is_counted:
            self.is_counted = True
            self.page_type.known.audit.add_page(self.visit, self._source.requested_url, is_empty=not self._given)

    def _note_request(self, yielded: Yielded, name: str) -> None:
        request = yielded.thing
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
        mending = Mending(self.visit, self._held, self.page_type, self._read, reporter)
        findings = mending.mend()
        self._held = []
        self.items += mending.more_items
        return findings, self._let_go(mending.output())


def _mark_of(request: Request) -> object:
    return request.method, request.url, request.body, request.callback
