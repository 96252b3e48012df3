"""Turns the results of a crawl's pages into incidents: which page is worth one, which one, and when it is over."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from ..policy import RUN, SETTLED
from ..privacy import masked
from ..restore.plan import is_reads, served_output
from ..store import transitions
from ..store.state import AUDIT, Incident, IncidentKind, Version
from ..store.transitions import Sighting
from ..wrapper.samples import layout_of
from .page import CrawledPage
from .result import Doubt, OutputResult, PageResult, Verdict
from .sampling import Recipes

if TYPE_CHECKING:
    from .tracker import Tracker

_RECENT_CHANGES = 8
_PASSES = "the crawl passes its audit"


@dataclass(frozen=True)
class Settled:
    """A page whose verdict is final. Each result with an incident has that incident's key."""

    outcome: PageResult
    recipes: Recipes
    flagged: tuple[tuple[Incident, OutputResult], ...] = ()  # the incidents that this crawl had not met before
    is_counted: bool = True  # or else the page was settled before, or only stands for the crawl


class IncidentDetector:
    """A page with a doubt is undecided until the pages that follow it end the doubt, or make a run."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self.pages: Counter[str] = Counter()  # by verdict
        self.incident_pages: Counter[str] = Counter()  # by an incident's key
        self._undecided: list[Settled] = []
        self._is_in_a_run = False  # one has been flagged, and has not ended
        self._met: dict[str, set[IncidentKind]] = defaultdict(set)  # by output
        self._changes: dict[str, deque[tuple[str, frozenset[int]]]] = defaultdict(
            partial(deque, maxlen=_RECENT_CHANGES)
        )
        self._repaired_pages: Counter[str] = Counter()
        self._lacking: dict[str, list[str]] = {}  # by an incident's key
        self._inherited = {transitions.last_seen(incident) for incident in tracker.state.incidents}

    @property
    def is_undecided(self) -> bool:
        return bool(self._undecided)

    @property
    def suspects_a_change(self) -> bool:
        doubts = (page.outcome.doubt or Doubt(RUN) for page in self._undecided)
        has_nothing_worked = len(self._undecided) >= RUN and not self.pages[Verdict.HEALTHY]
        return has_nothing_worked or any(doubt.is_suspect for doubt in doubts)

    def flag(self, page: CrawledPage, result: OutputResult) -> Settled:
        """Trouble that no one page shows. This page is its example."""
        return self._settle(Settled(PageResult(page, (result,)), lambda _: {}, is_counted=False))

    def retell(self, change: Callable[[PageResult], PageResult]) -> None:
        """The undecided pages have turned out to be something else."""
        self._undecided = [replace(page, outcome=change(page.outcome)) for page in self._undecided]

    def has_met(self, output: str) -> bool:
        return any(kinds and served_output(name) == output for name, kinds in self._met.items())

    def admit(self, page: Settled, may_be_a_wall: bool) -> list[Settled]:
        """Returns the pages whose verdict is now final. One that may be a wall waits for the next to show that."""
        outcome, doubt = page.outcome, page.outcome.doubt
        if doubt or may_be_a_wall:
            self._undecided.append(page)
            is_long = len(self._undecided) >= (doubt.pages if doubt else RUN)
            return self.decide(self._is_in_a_run or self.suspects_a_change) if is_long or self._is_in_a_run else []
        if outcome.has_incident and not outcome.has_edits:
            return [*self.decide(is_trouble=True), self._settle(page)]
        if outcome.page.outputs or outcome.has_edits:
            return [*self.decide(is_trouble=False), self._settle(page)]
        return [self._settle(page)]

    def decide(self, is_trouble: bool) -> list[Settled]:
        """Settle the undecided pages."""
        pages, self._undecided = self._undecided, []
        self._is_in_a_run = is_trouble and (self._is_in_a_run or bool(pages))
        if not is_trouble:
            pages = [replace(page, outcome=_without_doubt(page.outcome)) for page in pages]
        return [self._settle(page) for page in pages]

    def _settle(self, page: Settled) -> Settled:
        outcome = page.outcome
        if page.is_counted:
            self.pages[outcome.verdict] += 1
            self._tracker.audit.note_verdict(outcome)
        if not outcome.has_incident:
            return page
        results, flagged = [], []
        for result in outcome.results:
            if result.incident:
                result = replace(result, known_incident=self._key(outcome.page, result))
                if incident := self._record(outcome, result):
                    flagged.append((incident, result))
            results.append(result)
        return replace(page, outcome=replace(outcome, results=tuple(results)), flagged=tuple(flagged))

    def _key(self, page: CrawledPage, result: OutputResult) -> str:
        """A repair learned from a few pages may not fit the next one. That is still the same change."""
        assert result.incident is not None
        if result.known_incident:
            self._repaired_pages[result.known_incident] += 1
            return result.known_incident
        if result.incident == "change" and result.sample and (repair := self._repair_since(page, result)):
            return repair.incident
        key = transitions.incident_key(self._tracker.state, result.output, result.incident)
        if result.incident != "change" or result.sample is None:
            return key
        recent = [change for change in self._changes[result.output] if self._repaired_pages[change[0]] < SETTLED]
        index = layout_of(page.skeleton, [[skeleton] for _, skeleton in recent])
        if index is not None:
            return recent[index][0]
        self._changes[result.output].append((key, page.skeleton))
        return key

    def _repair_since(self, page: CrawledPage, result: OutputResult) -> Version | None:
        """One that reads a page to the letter, and was made while that page was being healed."""
        newest = result.version.number if result.version else 0
        for layout in self._tracker.history(result.output).layouts:
            if layout.version.learned_from == "repair" and layout.version.number > newest and layout.wrapper.fields:
                found = page.extraction(layout.wrapper)
                if (
                    found.fits
                    and found.known_place_share == 1
                    and not found.odd
                    and set(result.fields) <= set(layout.version.healed)
                ):
                    return layout.version
        return None

    def _record(self, outcome: PageResult, result: OutputResult) -> Incident | None:
        """Returns the incident if this crawl has not met it before."""
        assert result.incident is not None
        page, tracker, key = outcome.page, self._tracker, result.known_incident
        known, is_new = tracker.state.incident(key), key not in self.incident_pages
        self.incident_pages[key] += 1
        if key != AUDIT:
            self._met[result.output].add(result.incident)
        sighting = Sighting(
            key=key,
            output=result.output,
            kind=result.incident,
            url=masked(page.url),
            detail=result.detail,
            fields=dict(result.fields),
            shifts=result.shifts,
            lacking=self._lacking_so_far(key, result),
            broken=result.version.number if result.version and not result.version.is_repair else None,
            restored=result.restored,
            part_of=self._other_part(key, result) if is_new else "",
            suspends=result.suspends,
        )
        if not is_new and known and key != AUDIT and not transitions.is_news(known, sighting):
            return None
        is_shown = result.incident not in ("no data", "crawl") and not (known and known.sample)
        is_shown = is_shown and (page.is_markup or page.is_json) and page.is_within(tracker.policy)
        shown = [result.sample or page.sample(page.outputs.get(result.output, []))] if is_shown else []
        if shown and outcome.restoration and outcome.is_restored:
            shown.append(page.with_html(outcome.restoration.html).sample([]))
        incident = tracker.update(partial(transitions.record, sighting), shown)
        return incident if is_new or result.suspends else None

    def _lacking_so_far(self, key: str, result: OutputResult) -> list[str]:
        if result.incident == "change":
            self._lacking[key] = sorted({*self._lacking.get(key, ()), *result.lacking})
        return self._lacking.get(key, [])

    def _other_part(self, key: str, result: OutputResult) -> str:
        """The key of an incident that this crawl has met for the same change. An output can change only once in it."""
        met = [part for other in self.incident_pages if other != key and (part := self._tracker.state.incident(other))]
        taken = {part.number for part in met if (part.output, part.kind) == (result.output, result.incident)}
        return next((part.key for part in met[::-1] if key == AUDIT or part.number not in taken), "")

    def close_incidents(self, has_passed: bool) -> list[Incident]:
        """At the end of a crawl that `has_passed` its audit, close those that no page showed, in any worker."""
        tracker, closed = self._tracker, []
        for incident in tracker.state.incidents:
            last = transitions.last_seen(incident)
            if self._lacking.get(incident.key, incident.lacking) != incident.lacking:
                tracker.update(partial(transitions.set_lacking, incident.key, self._lacking[incident.key]))
            elif has_passed and last in self._inherited and (resolution := self._resolution(incident)):
                closed += tracker.update(partial(transitions.close_unless_seen, last, resolution))
                if closed and is_reads(incident.output) and tracker.sampler.has_met_new_code:
                    tracker.update(partial(transitions.retire, incident.output))
        if has_passed and (early := tracker.state.incident(AUDIT)) and AUDIT in self.incident_pages:
            closed += tracker.update(partial(transitions.close_unless_seen, transitions.last_seen(early), _PASSES))
        if closed:
            tracker.update(transitions.drop_proofs)
        return closed

    def _resolution(self, incident: Incident) -> str | None:
        history, met = self._tracker.history(served_output(incident.output)), self._met[incident.output]
        if incident.key == AUDIT or incident.kind == "crawl":
            return _PASSES
        if incident.status == "closed" or incident.kind in met or not history.pages:
            return None
        if history.worked and not met & {"change", "failure"}:
            return "the wrapper works again" if history.from_examples else "the spider works again"
        return "its pages give data again" if incident.kind in ("no data", "failure") else None


def _without_doubt(outcome: PageResult) -> PageResult:
    def cleared(result: OutputResult) -> OutputResult:
        is_blank = not result.fields and not result.refused
        verdict = Verdict.NO_DATA if is_blank else Verdict.HEALTHY
        version = result.version if result.edits else None
        return replace(result, verdict=verdict, incident=None, doubt=None, version=version, fields={})

    return replace(outcome, results=tuple(cleared(result) if result.doubt else result for result in outcome.results))
