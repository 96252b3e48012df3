"""Turns the findings of a crawl's pages into incidents: which page is worth one, which one, and when it is over."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from ..model.finding import Doubt, Finding, Verdict
from ..model.knowledge import Knowledge
from ..model.page import Page
from ..model.visit import Visit
from ..outputs import Subject
from ..policy import RUN, SETTLED
from ..privacy import masked
from ..store import transitions
from ..store.state import AUDIT, Incident, IncidentKind, Version
from ..store.transitions import Sighting
from ..wrapper.samples import layout_of
from .auditing import CrawlAudit

_RECENT_CHANGES = 8
_PASSES = "the crawl passes its audit"


@dataclass(frozen=True)
class Settled:
    """A page whose verdict is final. Each finding with an incident has that incident's key."""

    visit: Visit
    flagged: tuple[tuple[Incident, Finding], ...] = ()  # the incidents that this crawl had not met before
    is_counted: bool = True  # or else the page was settled before, or only stands for the crawl


class IncidentDetector:
    """A page with a doubt is undecided until the pages that follow it end the doubt, or make a run."""

    def __init__(self, known: Knowledge, audit: CrawlAudit) -> None:
        self._known, self._audit = known, audit
        self.pages: Counter[str] = Counter()  # by verdict
        self.incident_pages: Counter[str] = Counter()  # by an incident's key
        self._undecided: list[Settled] = []
        self._is_in_a_run = False  # one has been flagged, and has not ended
        self._met: dict[Subject, set[IncidentKind]] = defaultdict(set)
        self._changes: dict[Subject, deque[tuple[str, frozenset[int]]]] = defaultdict(
            partial(deque, maxlen=_RECENT_CHANGES)
        )
        self._repaired_pages: Counter[str] = Counter()
        self._lacking: dict[str, list[str]] = {}  # by an incident's key
        self._inherited = {transitions.last_seen(incident) for incident in known.state.incidents}

    @property
    def is_undecided(self) -> bool:
        return bool(self._undecided)

    @property
    def suspects_a_change(self) -> bool:
        doubts = (page.visit.doubt or Doubt(RUN) for page in self._undecided)
        has_nothing_worked = len(self._undecided) >= RUN and not self.pages[Verdict.HEALTHY]
        return has_nothing_worked or any(doubt.is_suspect for doubt in doubts)

    def flag(self, example: Visit, finding: Finding) -> Settled:
        """Trouble that no one page shows. It is told with an example."""
        return self._settle(Settled(example.only_with(finding), is_counted=False))

    def retell(self, change: Callable[[Visit], Visit]) -> None:
        """The undecided pages have turned out to be something else."""
        self._undecided = [replace(page, visit=change(page.visit)) for page in self._undecided]

    def has_met(self, output: str) -> bool:
        return any(kinds and subject.output == output for subject, kinds in self._met.items())

    def admit(self, page: Settled, may_be_a_wall: bool) -> list[Settled]:
        """Returns the pages whose verdict is now final. One that may be a wall waits for the next to show that."""
        visit, doubt = page.visit, page.visit.doubt
        if doubt or may_be_a_wall:
            self._undecided.append(page)
            is_long = len(self._undecided) >= (doubt.pages if doubt else RUN)
            return self.decide(self._is_in_a_run or self.suspects_a_change) if is_long or self._is_in_a_run else []
        if visit.has_incident and not visit.has_edits:
            return [*self.decide(is_trouble=True), self._settle(page)]
        if visit.run.outputs or visit.has_edits:
            return [*self.decide(is_trouble=False), self._settle(page)]
        return [self._settle(page)]

    def decide(self, is_trouble: bool) -> list[Settled]:
        """Settle the undecided pages."""
        pages, self._undecided = self._undecided, []
        self._is_in_a_run = is_trouble and (self._is_in_a_run or bool(pages))
        if not is_trouble:
            pages = [replace(page, visit=_without_doubt(page.visit)) for page in pages]
        return [self._settle(page) for page in pages]

    def _settle(self, page: Settled) -> Settled:
        visit = page.visit
        if page.is_counted:
            self.pages[visit.verdict] += 1
            self._audit.note_verdict(visit)
        if not visit.has_incident:
            return page
        findings, flagged = [], []
        for finding in visit.findings:
            if finding.incident:
                finding = replace(finding, known_incident=self._key(visit.page, finding))
                if incident := self._record(visit, finding):
                    flagged.append((incident, finding))
            findings.append(finding)
        return replace(page, visit=replace(visit, findings=tuple(findings)), flagged=tuple(flagged))

    def _key(self, page: Page, finding: Finding) -> str:
        """A repair learned from a few pages may not fit the next one. That is still the same change."""
        assert finding.incident is not None
        if finding.known_incident:
            self._repaired_pages[finding.known_incident] += 1
            return finding.known_incident
        if finding.incident == "change" and finding.lesson.sample and (repair := self._repair_since(page, finding)):
            return repair.incident
        key = transitions.incident_key(self._known.state, finding.subject, finding.incident)
        if finding.incident != "change" or finding.lesson.sample is None:
            return key
        recent = [change for change in self._changes[finding.subject] if self._repaired_pages[change[0]] < SETTLED]
        index = layout_of(page.skeleton, [[skeleton] for _, skeleton in recent])
        if index is not None:
            return recent[index][0]
        self._changes[finding.subject].append((key, page.skeleton))
        return key

    def _repair_since(self, page: Page, finding: Finding) -> Version | None:
        """One that reads a page to the letter, and was made while that page was being healed."""
        newest = finding.version.number if finding.version else 0
        for layout in self._known.history(finding.subject).wrappers:
            if layout.version.learned_from == "repair" and layout.version.number > newest:
                found = page.extraction(layout.wrapper)
                if (
                    found.fits
                    and found.known_place_share == 1
                    and not found.odd
                    and set(finding.fields) <= set(layout.version.healed)
                ):
                    return layout.version
        return None

    def _record(self, visit: Visit, finding: Finding) -> Incident | None:
        """Returns the incident if this crawl has not met it before."""
        assert finding.incident is not None
        page, known, key = visit.page, self._known, finding.known_incident
        earlier, is_new = known.state.incident(key), key not in self.incident_pages
        self.incident_pages[key] += 1
        if key != AUDIT:
            self._met[finding.subject].add(finding.incident)
        sighting = Sighting(
            key=key,
            subject=finding.subject,
            kind=finding.incident,
            url=masked(page.url),
            detail=finding.detail,
            fields=dict(finding.fields),
            shifts=finding.shifts,
            lacking=self._lacking_so_far(key, finding),
            broken=finding.version.number if finding.version and not finding.version.is_repair else None,
            restored=finding.restored,
            part_of=self._other_part(key, finding) if is_new else "",
            suspends=finding.suspends,
        )
        if not is_new and earlier and key != AUDIT and not transitions.is_news(earlier, sighting):
            return None
        is_shown = finding.incident not in ("no data", "crawl") and not (earlier and earlier.sample)
        is_shown = is_shown and (page.is_markup or page.is_json) and page.is_within(known.policy)
        shown = (
            [
                finding.lesson.sample
                or page.sample(visit.run.outputs.get(finding.output, []) if finding.subject.is_direct else [])
            ]
            if is_shown
            else []
        )
        if shown and visit.restoration and visit.is_restored:
            shown.append(page.with_html(visit.restoration.html).sample([]))
        incident = known.update(partial(transitions.record, sighting), shown)
        return incident if is_new or finding.suspends else None

    def _lacking_so_far(self, key: str, finding: Finding) -> list[str]:
        if finding.incident == "change":
            self._lacking[key] = sorted({*self._lacking.get(key, ()), *finding.lacking})
        return self._lacking.get(key, [])

    def _other_part(self, key: str, finding: Finding) -> str:
        """The key of an incident that this crawl has met for the same change. An output can change only once in it."""
        met = [part for other in self.incident_pages if other != key and (part := self._known.state.incident(other))]
        taken = {part.number for part in met if (part.subject, part.kind) == (finding.subject, finding.incident)}
        return next((part.key for part in met[::-1] if key == AUDIT or part.number not in taken), "")

    def close_incidents(self, has_passed: bool, has_met_new_code: bool) -> list[Incident]:
        """At the end of a crawl that `has_passed` its audit, close those that no page showed, in any worker."""
        known, closed = self._known, []
        for incident in known.state.incidents:
            last = transitions.last_seen(incident)
            if self._lacking.get(incident.key, incident.lacking) != incident.lacking:
                known.update(partial(transitions.set_lacking, incident.key, self._lacking[incident.key]))
            elif has_passed and last in self._inherited and (resolution := self._resolution(incident)):
                closed += known.update(partial(transitions.close_unless_seen, last, resolution))
                if closed and not incident.subject.is_direct and has_met_new_code:
                    known.update(partial(transitions.retire, incident.subject))
        if has_passed and (early := known.state.incident(AUDIT)) and AUDIT in self.incident_pages:
            closed += known.update(partial(transitions.close_unless_seen, transitions.last_seen(early), _PASSES))
        if closed:
            known.update(transitions.drop_proofs)
        return closed

    def _resolution(self, incident: Incident) -> str | None:
        progress, met = self._known.progress(incident.output), self._met[incident.subject]
        if incident.key == AUDIT or incident.kind == "crawl":
            return _PASSES
        if incident.status == "closed" or incident.kind in met or not progress.pages:
            return None
        if progress.worked and not met & {"change", "failure"}:
            return (
                "the wrapper works again"
                if self._known.history_of(incident.output).from_examples
                else "the spider works again"
            )
        return "its pages give data again" if incident.kind in ("no data", "failure") else None


def _without_doubt(visit: Visit) -> Visit:
    def cleared(finding: Finding) -> Finding:
        is_blank = not finding.fields and not finding.refused
        verdict = Verdict.NO_DATA if is_blank else Verdict.HEALTHY
        version = finding.version if finding.edits else None
        return replace(finding, verdict=verdict, incident=None, doubt=None, version=version, fields={})

    return replace(visit, findings=tuple(cleared(finding) if finding.doubt else finding for finding in visit.findings))
