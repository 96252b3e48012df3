"""Turns the findings of a crawl's pages into incidents: which page is worth one, which one, and when it is over."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from ..learning.recorded_pages import PageKeeper
from ..model.finding import Doubt, Finding, Verdict
from ..model.history import StoredWrapper
from ..model.knowledge import Knowledge
from ..model.page import Page
from ..model.visit import Visit
from ..outputs import Subject
from ..policy import RUN
from ..privacy import masked
from ..store import transitions
from ..store.state import AUDIT, Incident, IncidentKind, Version
from ..store.transitions import Sighting
from ..wrapper.samples import Sample, layout_of
from .auditing import CrawlAudit

_RECENT_CHANGES = 8  # of one subject, that a page's skeleton is compared with
_SETTLED = 20  # pages that a repair heals, before one that it does not fit counts as a new change
_PASSES = "the crawl passes its audit"


@dataclass(frozen=True)
class Settled:
    """A page whose verdict is final. Each finding with an incident has that incident's key."""

    visit: Visit
    flagged: tuple[tuple[Incident, Finding], ...] = ()  # the incidents that this crawl had not met before
    is_counted: bool = True  # or else the page was settled before, or only stands for the crawl


class IncidentDetector:
    """A page with a doubt is undecided until the pages that follow it end the doubt, or make a run."""

    def __init__(self, known: Knowledge, audit: CrawlAudit, keeper: PageKeeper) -> None:
        self._known, self._audit, self._keeper = known, audit, keeper
        self.pages: Counter[str] = Counter()  # by verdict
        self.incident_pages: Counter[str] = Counter()  # by an incident's key
        self._undecided: list[Settled] = []
        self._is_in_a_run = False  # one has been flagged, and has not ended
        self._met: dict[Subject, set[IncidentKind]] = defaultdict(set)
        # The latest changes, each as its incident's key and the skeleton of its first page.
        self._changes: dict[Subject, deque[tuple[str, frozenset[int]]]] = defaultdict(
            partial(deque, maxlen=_RECENT_CHANGES)
        )
        self._repaired_pages: Counter[str] = Counter()  # by an incident's key
        self._lacking: dict[str, list[str]] = {}  # by an incident's key
        # The incidents of earlier crawls, as they were when this one began.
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
            return self._hold(page, doubt.pages if doubt else RUN)
        if visit.has_incident and not visit.has_edits:
            return [*self.decide(is_trouble=True), self._settle(page)]
        if visit.run.outputs or visit.has_edits:
            return [*self.decide(is_trouble=False), self._settle(page)]
        return [self._settle(page)]

    def _hold(self, page: Settled, run: int) -> list[Settled]:
        """Keeps a page undecided, unless it makes a `run` of so many, or goes on with one that has been flagged."""
        self._undecided.append(page)
        if self._is_in_a_run:
            return self.decide(is_trouble=True)
        return self.decide(self.suspects_a_change) if len(self._undecided) >= run else []

    def decide(self, is_trouble: bool) -> list[Settled]:
        """Settle the undecided pages."""
        pages, self._undecided = self._undecided, []
        self._is_in_a_run = is_trouble and (self._is_in_a_run or bool(pages))
        if not is_trouble:
            pages = [replace(page, visit=_without_doubt(page.visit)) for page in pages]
        return [self._settle(page) for page in pages]

    def _settle(self, page: Settled) -> Settled:
        visit = page.visit
        self._keeper.note(visit)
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

    # Which incident a finding belongs to

    def _key(self, page: Page, finding: Finding) -> str:
        assert finding.incident is not None
        if finding.known_incident:
            self._repaired_pages[finding.known_incident] += 1
            return finding.known_incident
        if finding.incident == "change" and finding.lesson.sample:
            return self._key_of_change(page, finding)
        return transitions.incident_key(self._known.state, finding.subject, finding.incident)

    def _key_of_change(self, page: Page, finding: Finding) -> str:
        """A repair learned from a few pages may not fit the next one. That is still the same change."""
        if repair := self._repair_since(page, finding):
            return repair.incident
        changes = self._changes[finding.subject]
        unsettled = [(key, skeleton) for key, skeleton in changes if self._repaired_pages[key] < _SETTLED]
        index = layout_of(page.skeleton, [[skeleton] for _, skeleton in unsettled])
        if index is not None:
            return unsettled[index][0]
        key = transitions.incident_key(self._known.state, finding.subject, "change")
        changes.append((key, page.skeleton))
        return key

    def _repair_since(self, page: Page, finding: Finding) -> Version | None:
        """One that was made while a page was being healed, and would have healed it."""
        used = finding.version.number if finding.version else 0
        for stored in self._known.history(finding.subject).wrappers:
            is_newer = stored.version.learned_from == "repair" and stored.version.number > used
            if is_newer and _would_heal(stored, page, finding):
                return stored.version
        return None

    # Recording

    def _record(self, visit: Visit, finding: Finding) -> Incident | None:
        """Returns the incident if it is to be told: this crawl has not met it before, or it suspends healing."""
        assert finding.incident is not None
        key = finding.known_incident
        earlier, is_new = self._known.state.incident(key), key not in self.incident_pages
        self.incident_pages[key] += 1
        if key != AUDIT:
            self._met[finding.subject].add(finding.incident)
        sighting = self._sighting(visit.page, finding, is_new)
        if not is_new and not _adds_to(earlier, sighting):
            return None
        samples = [] if earlier and earlier.sample else self._samples(visit, finding)
        incident = self._known.update(partial(transitions.record, sighting), samples)
        return incident if is_new or finding.suspends else None

    def _sighting(self, page: Page, finding: Finding, is_new: bool) -> Sighting:
        assert finding.incident is not None
        key, version = finding.known_incident, finding.version
        return Sighting(
            key=key,
            subject=finding.subject,
            kind=finding.incident,
            url=masked(page.url),
            detail=finding.detail,
            fields=dict(finding.fields),
            shifts=finding.shifts,
            lacking=self._lacking_so_far(key, finding),
            broken=version.number if version and not version.is_repair else None,
            restored=finding.restored,
            part_of=self._other_part(key, finding) if is_new else "",
            suspends=finding.suspends,
        )

    def _samples(self, visit: Visit, finding: Finding) -> list[Sample]:
        """What an incident keeps to show to people: the real page, and then the restored one."""
        page = visit.page
        if finding.incident in ("no data", "crawl"):
            return []
        if not (page.is_markup or page.is_json) or not page.is_within(self._known.policy):
            return []
        items = visit.run.outputs.get(finding.output, []) if finding.subject.is_direct else []
        samples = [finding.lesson.sample or page.sample(items)]
        if visit.restoration and visit.is_restored:
            samples.append(page.with_html(visit.restoration.html).sample([]))
        return samples

    def _lacking_so_far(self, key: str, finding: Finding) -> list[str]:
        if finding.incident == "change":
            self._lacking[key] = sorted({*self._lacking.get(key, ()), *finding.lacking})
        return self._lacking.get(key, [])

    def _other_part(self, key: str, finding: Finding) -> str:
        """The key of an incident that this crawl has met for the same change. An output can change only once in it."""
        met = [part for other in self.incident_pages if other != key and (part := self._known.state.incident(other))]
        taken = {part.number for part in met if (part.subject, part.kind) == (finding.subject, finding.incident)}
        return next((part.key for part in met[::-1] if key == AUDIT or part.number not in taken), "")

    # Closing

    def close_incidents(self, has_passed: bool, has_met_new_code: bool) -> list[Incident]:
        """At the end of a crawl that `has_passed` its audit, close those that no page showed, in any worker."""
        closed: list[Incident] = []
        for incident in self._known.state.incidents:
            lacking = self._lacking.get(incident.key, incident.lacking)
            if lacking != incident.lacking:
                self._known.update(partial(transitions.set_lacking, incident.key, lacking))
            elif has_passed and (resolution := self._resolution(incident)):
                closed += self._close(incident, resolution, is_mended=has_met_new_code)
        if has_passed:
            closed += self._close_early_audit()
        if closed:
            self._known.update(transitions.drop_proofs)
        return closed

    def _close(self, incident: Incident, resolution: str, is_mended: bool = False) -> list[Incident]:
        """Returns it, unless another worker has seen it since. It `is_mended` if the spider has been edited."""
        close = transitions.close_as_mended if is_mended else transitions.close_unless_seen
        return self._known.update(partial(close, transitions.last_seen(incident), resolution))

    def _close_early_audit(self) -> list[Incident]:
        """What the audit objected to in the middle of this crawl has not lasted."""
        incident = self._known.state.incident(AUDIT)
        return self._close(incident, _PASSES) if incident and AUDIT in self.incident_pages else []

    def _resolution(self, incident: Incident) -> str | None:
        """Why an incident of an earlier crawl is over. None if it is not, or has been seen since."""
        if incident.key in self.incident_pages or transitions.last_seen(incident) not in self._inherited:
            return None
        if incident.key == AUDIT or incident.kind == "crawl":
            return _PASSES
        return None if incident.status == "closed" else self._resolution_by_pages(incident)

    def _resolution_by_pages(self, incident: Incident) -> str | None:
        progress, met = self._known.progress(incident.output), self._met[incident.subject]
        if incident.kind in met or not progress.pages:
            return None
        if progress.worked and met.isdisjoint(("change", "failure")):
            reader = "wrapper" if self._known.history_of(incident.output).from_examples else "spider"
            return f"the {reader} works again"
        return "its pages give data again" if incident.kind in ("no data", "failure") else None


def _would_heal(repair: StoredWrapper, page: Page, finding: Finding) -> bool:
    """Whether a repair reads a page to the letter, and is for all the fields that it needed."""
    if not page.has_layout(repair.wrapper) or page.extraction(repair.wrapper).odd:
        return False
    return set(finding.fields) <= set(repair.version.healed)


def _adds_to(earlier: Incident | None, sighting: Sighting) -> bool:
    """Whether one more page of an incident is worth storing. Each verdict of the audit is."""
    return earlier is None or sighting.key == AUDIT or transitions.is_news(earlier, sighting)


def _without_doubt(visit: Visit) -> Visit:
    def cleared(finding: Finding) -> Finding:
        is_blank = not finding.fields and not finding.refused
        verdict = Verdict.NO_DATA if is_blank else Verdict.HEALTHY
        version = finding.version if finding.edits else None
        return replace(finding, verdict=verdict, incident=None, doubt=None, version=version, fields={})

    return replace(visit, findings=tuple(cleared(finding) if finding.doubt else finding for finding in visit.findings))
