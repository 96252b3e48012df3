"""Turns the verdicts of a crawl's pages into incidents: which page is worth one, which one, and when it is over."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from dataclasses import replace
from functools import partial

from ..page.fingerprints import resemblance
from ..privacy import without_credentials
from ..store.state import Incident, IncidentKind
from ..wrapper.samples import SAME_LAYOUT
from . import incidents
from .blocks import BLOCKS
from .ledger import Ledger
from .verdicts import NEXT_PAGE, Conclusion, Review, Verdict
from .visit import Visit

_RUN = 3  # blank pages in a row that are no chance
_LONG_RUN = 12  # the same, where they may well be pages of a kind that the spider has no use for
_SETTLED = 20  # pages that a repair heals before a page that it does not fit counts as a new change


class Flags:
    """A page on which neither the spider nor we find anything is judged by the pages that follow it."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.pages: Counter[str] = Counter()  # by verdict
        self.incident_pages: Counter[str] = Counter()
        self._met: dict[str, set[IncidentKind]] = defaultdict(set)  # by output
        self._blank: list[Conclusion] = []
        self._in_run = False
        self._changes: dict[str, deque[tuple[str, frozenset[int]]]] = defaultdict(partial(deque, maxlen=8))
        self._repaired_pages: Counter[str] = Counter()
        self._inherited = set(map(incidents.sighting, ledger.state.incidents))
        self.is_first_crawl = not ledger.state.crawls

    @property
    def is_undecided(self) -> bool:
        return bool(self._blank)

    def admit(self, page: Conclusion) -> list[Conclusion]:
        """Returns the pages whose verdict is now final, in order."""
        if page.is_blank:
            self._blank.append(page)
            return self._settle_blank(flag=True) if self._is_run(page) else []
        if not (page.visit.outputs or page.has_edits):
            return [self._settle(page)]
        self._in_run = False
        return [*self._settle_blank(flag=False), self._settle(page)] if self._blank else [self._settle(page)]

    def finish(self) -> list[Conclusion]:
        """At the end of a crawl, settle the blank pages that nothing followed."""
        return self._settle_blank(flag=any(map(self._ended_the_crawl, self._blank)))

    def _is_run(self, page: Conclusion) -> bool:
        review = page.worst
        if self._in_run:
            return True
        if review.verdict == Verdict.NO_DATA:
            return len(self._blank) >= _RUN
        if "failure" in self._met[review.output] or self._had_records(page):
            return True
        usual = self._is_usual_address(page) and not self.is_first_crawl
        return len(self._blank) >= (_RUN if usual else _LONG_RUN)

    def _ended_the_crawl(self, page: Conclusion) -> bool:
        """Whether a blank page has cost the crawl all of its data, or the rest of a list."""
        review = page.worst
        watch = self._ledger.watch(review.output)
        layouts = (each.wrapper for each in watch.layouts)
        if review.verdict == Verdict.NO_DATA and review.detail not in BLOCKS:
            changed = all(resemblance(each.skeleton, page.visit.skeleton) < SAME_LAYOUT for each in layouts)
            return not watch.served and (changed or self._had_records(page))
        paginated = any(name.endswith(NEXT_PAGE) for name in self._ledger.learned)
        return not watch.served or (paginated and self._is_usual_address(page))

    def _had_records(self, page: Conclusion) -> bool:
        url = without_credentials(page.visit.url)
        return any(url in each.wrapper.remembered for each in self._ledger.watch(page.worst.output).layouts)

    def _is_usual_address(self, page: Conclusion) -> bool:
        return self._ledger.watch(page.worst.output).knows_address(page.visit)

    def _settle_blank(self, flag: bool) -> list[Conclusion]:
        pages, self._blank, self._in_run = self._blank, [], flag
        for page in () if flag else pages:
            page.reviews = [Review(page.worst.output, Verdict.NO_DATA)]
        return [self._settle(page) for page in pages]

    def _settle(self, page: Conclusion) -> Conclusion:
        self.pages[page.verdict] += 1
        for review in page.reviews:
            if review.incident and (incident := self._record(page.visit, review)):
                page.flagged.append((incident, review))
        return page

    def _record(self, visit: Visit, review: Review) -> Incident | None:
        """Returns the incident if this crawl has not met it before."""
        assert review.incident is not None
        ledger = self._ledger
        key = self._key(visit, review)
        known, is_new = ledger.state.incident(key), key not in self.incident_pages
        self.incident_pages[key] += 1
        self._met[review.output].add(review.incident)
        incident = None
        if is_new or not known or incidents.news(known, review):
            # The change may wait long for the store, so it must not keep the page's items alive.
            facts, url = replace(review, edits=[], sample=None), visit.url
            wanted = review.incident != "no data" and not (known and known.sample) and visit.is_within(ledger.policy)
            shown = [review.sample or visit.sample(visit.outputs.get(review.output, []))] if wanted else []
            incident = ledger.change(lambda state, refs: incidents.record(state, key, facts, url, refs), shown)
        review.known_incident = key
        return incident if is_new else None

    def _key(self, visit: Visit, review: Review) -> str:
        """A repair learned from a few pages may not fit the next one. That is still the same change."""
        if review.known_incident:
            self._repaired_pages[review.known_incident] += 1
            return review.known_incident
        if review.incident != "change" or review.sample is None:
            return incidents.incident_key(self._ledger.state, review)
        recent = self._changes[review.output]
        for key, skeleton in recent:
            if self._repaired_pages[key] < _SETTLED and resemblance(skeleton, visit.skeleton) >= SAME_LAYOUT:
                return key
        recent.append((incidents.incident_key(self._ledger.state, review), visit.skeleton))
        return recent[-1][0]

    def close_incidents(self) -> list[Incident]:
        """At the end of a crawl: close those that no page showed, here or in another worker."""
        closed = []
        for incident in self._ledger.state.incidents:
            last = incidents.sighting(incident)
            if last in self._inherited and incident.status != "closed" and (resolution := self._resolution(incident)):
                closed += self._ledger.change(partial(incidents.close, last, resolution))
        return closed

    def _resolution(self, incident: Incident) -> str | None:
        watch, met = self._ledger.watch(incident.output), self._met[incident.output]
        if incident.kind in met:
            return None
        if watch.worked and not met & {"change", "failure"}:
            return "the wrapper works again" if watch.from_examples else "the spider works again"
        return "its pages give data again" if watch.served and incident.kind in ("no data", "failure") else None
