"""Tells the outside what happened: log lines, stats and signals."""

from __future__ import annotations

import logging
from itertools import groupby
from typing import Any

from scrapy.crawler import Crawler

from .. import signals
from ..audit.baseline import Audit
from ..deciding.no_data import is_wall_by_repetition
from ..healing.incidents import Settled
from ..healing.page_type import PageType
from ..learning.batches import Learned
from ..learning.reach import reaches
from ..log import logger
from ..model.finding import Finding, Verdict
from ..model.restoration import Treatment
from ..model.visit import Visit
from ..outputs import output_kind
from ..page.text import printable
from ..privacy import masked, secrets_in
from ..store.errors import StoreError
from ..store.masking import masked_incident
from ..store.state import Incident, State, Version
from ..wording import output_title, with_store
from ..wrapper.repair import wrapper_in
from ..wrapper.suggestions import as_code
from . import messages, roll_call
from .compat import close_spider
from .settings import Options, other_store
from .slow_work import SlowWork
from .sync import SyncOutcome

CLOSE_REASON = "selfheal_too_many_failures"
_MOST_REMARKS = 5000  # that are remembered as said; later ones are not made
_MOST_AUDITS = 5000  # that are kept for the summary
_NAMES_IN_A_LINE = 100


class Reporter:
    def __init__(self, crawler: Crawler, options: Options, work: SlowWork) -> None:
        self._crawler, self._options, self._work = crawler, options, work
        self._said: set[object] = set()
        self._causes: set[object] = set()
        self._told: dict[tuple[str, int], int] = {}  # by page type and incident, the gravest part warned of
        self._closed: set[tuple[str, int]] = set()
        self._unread: set[str] = set()  # page types
        self.audits: dict[str, Audit] = {}  # by page type
        self._undecided: set[PageType] = set()  # those with pages whose verdict waits for the next page
        self._failures = 0

    def count(self, name: str, by: int = 1) -> None:
        if by and self._crawler.stats:
            self._crawler.stats.inc_value(f"selfheal/{name}", by)

    def log(self, level: int, message: str, error: BaseException | None = None) -> None:
        message = with_store(message, other_store(self._crawler.settings))
        logger.log(level, "%s", message, exc_info=error, extra={"spider": self._crawler.spider})

    def once(self, key: object, level: int, message: str) -> None:
        if key not in self._said and len(self._said) < _MOST_REMARKS:
            self._said.add(key)
            self.log(level, message)

    def error(self, error: Exception, doing: str) -> None:
        """Something of ours went wrong. Each cause is named once."""
        in_store = isinstance(error, StoreError)
        self.count("store_errors" if in_store else "errors")
        cause = (type(error), None if in_store else doing)
        if cause in self._causes:
            return
        self._causes.add(cause)
        if in_store:
            problem = printable(masked(str(error)), 500).rstrip(".")
            self.log(logging.WARNING, f"The store cannot be used ({doing}): {problem}. The crawl goes on.")
        else:
            message = f"scrapy-selfheal failed while {doing}. The crawl goes on with the spider's own output."
            self.log(logging.ERROR, message, error)

    def stopped(self) -> None:
        self.count("pages/unwatched")
        self.once("stopped", logging.INFO, "The crawl is stopping, so pages that need a closer look go on as they are.")

    def refused(self, state: State, limit: str) -> None:
        message = f"{printable(state.name, 200)}: {limit}, so such responses are neither learned from nor healed."
        self.once((state.name, limit), logging.INFO, message)

    def unfit_for_provenance(self, item_class: type, why: str) -> None:
        message = (
            f"SELFHEAL_PROVENANCE_FIELD is {self._options.provenance_field!r}, but {item_class.__name__} {why}, "
            "so its healed items do not say how they were made."
        )
        self.once((item_class, "provenance"), logging.WARNING, message)

    def dropped(self, names: list[str], most: int) -> None:
        """The store's bound of `most` page types has cost it these."""
        self.count("page_types/dropped", len(names))
        for start in range(0, len(names), _NAMES_IN_A_LINE):
            self.log(logging.WARNING, messages.dropped(names[start : start + _NAMES_IN_A_LINE], most))

    def _send(self, signal: object, state: State, **arguments: Any) -> None:
        self._crawler.signals.send_catch_log(signal, spider=self._crawler.spider, page_type=state.name, **arguments)

    def pages(self, known: PageType, settled: list[Settled]) -> None:
        """`settled` are the pages whose verdict has become final."""
        for page in settled:
            if page.flagged:
                self._flag(known, page)
            if page.is_counted and _has_a_verdict(page.visit):
                self._page(known, page.visit)
        if known.incidents.is_undecided:
            self._note_undecided(known)
        else:
            self._undecided.discard(known)

    def _note_undecided(self, known: PageType) -> None:
        """Their waiting pages take memory, so if there are too many such page types, another is decided now."""
        self._undecided.add(known)
        if len(self._undecided) > self._options.policy.most_page_types:
            other = next(other for other in self._undecided if other is not known)
            self.pages(other, other.incidents.decide(is_trouble=False))

    def _flag(self, known: PageType, page: Settled) -> None:
        """An incident takes one warning, and another only if a later part of it is worse."""
        state, heals = known.state, self._options.heals
        secrets = secrets_in(page.visit.page.url, page.visit.page.html)
        for number, flagged in groupby(page.flagged, lambda pair: pair[0].number):
            parts = sorted(flagged, key=lambda pair: -_gravity(pair[0], heals))
            incident, told = parts[0][0], self._told.get((state.name, number))
            # Masked before its values are cut short, and can no longer be told as secrets.
            texts = [
                messages.flag(state, masked_incident(part, secrets), finding, heals, _unexplained(known, finding))
                for part, finding in parts
            ]
            is_worse = told is None or _gravity(incident, heals) > told
            self.log(logging.WARNING if is_worse else logging.INFO, masked(messages.as_one(texts), secrets))
            if told is None:
                self.count("incidents/known" if incident.status == "repaired" else "incidents/open")
            if is_worse:
                self._told[state.name, number] = _gravity(incident, heals)
                fields = list(dict.fromkeys(name for part, _ in parts for name in part.fields))
                facts = {"incident": number, "kind": incident.kind, "fields": fields}
                self._send(signals.change_detected, state, response=page.visit.response, **facts)

    def audited(self, state: State) -> None:
        audit = state.audit
        assert audit is not None
        if audit.findings:
            self.count("audit/failed")
        else:
            self.count("audit/passed" if audit.is_judged else "audit/unjudged")
        self.count("audit/failed_fields", sum(bool(finding.field) for finding in audit.findings))
        self.count("audit/known_records", max((row.known for row in audit.rows if "item:" in row.table), default=0))
        if len(self.audits) < _MOST_AUDITS:
            self.audits[state.name] = audit

    def unjudged(self, state: State) -> None:
        """For a page type whose store could not be read."""
        self.count("audit/unjudged", state.name not in self._unread)
        self._unread.add(state.name)

    def _page(self, known: PageType, visit: Visit) -> None:
        verdict = visit.verdict
        if known.is_unread and verdict == Verdict.HEALTHY:
            self.count("pages/unwatched")
            return
        is_healed = verdict in (Verdict.HEALED, Verdict.PARTLY_HEALED)
        self.count("pages/healable" if is_healed and not self._options.heals else f"pages/{verdict.value}")
        self.count("pages/restored", visit.is_restored)
        self.count("pages/restored_by_routine", visit.was(Treatment.REPEATED))
        self.count("pages/only_counted", bool(visit.known_as))
        if is_healed:
            self._healed(known.state, visit)
        elif verdict == Verdict.FAILED:
            self._failed(known.state, visit)
        elif verdict == Verdict.NO_DATA and is_wall_by_repetition(visit.page, known.state):
            self._count_failure()

    def _healed(self, state: State, visit: Visit) -> None:
        if not self._options.heals:
            return
        findings = [finding for finding in visit.findings if finding.edits]
        fields = list(dict.fromkeys(name for finding in findings for edit in finding.edits for name in edit.fields))
        confidence = min(finding.confidence for finding in findings)
        facts = {"fields": fields, "confidence": confidence, "restored": visit.is_restored}
        self._send(signals.page_healed, state, response=visit.response, **facts)

    def _failed(self, state: State, visit: Visit) -> None:
        if visit.worst:
            reason = masked(messages.failure_reason(visit.worst))
            self._send(signals.healing_failed, state, response=visit.response, reason=reason)
        self._count_failure()

    def _count_failure(self) -> None:
        self._failures += 1
        if self._failures == self._options.close_after_failures and not self._work.is_closing:
            self.log(logging.ERROR, f"Closing the spider: {self._failures} pages could not be healed.")
            close_spider(self._crawler, CLOSE_REASON)

    def finished(self, states: list[State]) -> None:
        if self._crawler.stats:
            waiting = sum(len(state.waiting) for state in states) + len(self._unread)
            self._crawler.stats.set_value("selfheal/incidents/needing_person", waiting)

    def synced(self, known: PageType, outcome: SyncOutcome) -> None:
        state = known.state
        for error in outcome.errors:
            self.error(error, "learning or saving")
        if state.unlearned:
            message = "Some pages were only stored. They are learned from when the site changes, or in a later crawl."
            self.once("late", logging.INFO, message)
        for learned, version in outcome.promoted:
            self._promoted(state, learned, version)
        for learned in outcome.refused:
            self._refused(state, learned)
        if outputs := _newly_taught(known, outcome) | _first_without_markup(known):
            self._tell_reach(known, outputs)

    def _tell_reach(self, known: PageType, outputs: set[str]) -> None:
        """Say how far these outputs could be healed."""
        state, restores = known.state, self._options.heals and self._options.policy.restores
        restores &= roll_call.is_present(self._crawler, roll_call.RESTORING)
        for name, reach in reaches(state, known.contents, restores).items():
            if name in outputs:
                message = f"{printable(state.name, 200)}: {output_title(name)} {reach.text}."
                self.once((state.name, name, "reach"), logging.INFO, message)

    def _promoted(self, state: State, learned: Learned, version: Version) -> None:
        name, what = printable(state.name, 200), output_title(version.output)
        if version.learned_from != "repair":
            self.count("wrappers/learned")
            level = logging.DEBUG if learned.replaces else logging.INFO
            self.log(
                level, f"{name}: learned {what} from {len(learned.samples)} of its pages (version {version.number})."
            )
            return
        earlier = next((replaced for replaced in learned.replaces if replaced.is_repair), None)
        self.log(logging.INFO, messages.repaired(state, version, len(learned.samples), earlier))
        if earlier:
            self.count("repairs/refined")
            return
        self.count("repairs/pending" if version.status == "pending" else "repairs/promoted")
        if version.status == "active":
            incident = state.incident(version.incident)
            facts = {"version": version.number, "incident": incident and incident.number}
            self._send(signals.wrapper_repaired, state, selectors=as_code(version.selectors), **facts)

    def _refused(self, state: State, learned: Learned) -> None:
        name, what = printable(state.name, 200), output_title(learned.batch.subject.output)
        if learned.batch.learned_from == "repair":
            self.count("repairs/rejected")
            message = f"{name}: there is no repair for {what} yet, so each page is healed by itself."
        elif output_kind(learned.batch.subject.output) == "item":
            return  # the line on how far they can be healed says so
        else:
            message = f"{name}: found no value of {what} on its pages, so there is nothing to heal them from."
        self.once((state.name, learned.batch.subject.output, learned.batch.learned_from), logging.INFO, message)

    def closed(self, state: State, incident: Incident) -> None:
        """For each part of an incident, once all that this crawl closes are."""
        if state.parts(incident.number)[0].status != "closed" or (state.name, incident.number) in self._closed:
            return
        self._closed.add((state.name, incident.number))
        self.count("incidents/closed")
        self.log(
            logging.INFO, f"{printable(state.name, 200)}: incident {incident.number} is closed: {incident.resolution}."
        )


def _has_a_verdict(visit: Visit) -> bool:
    """Of a response that is neither mark-up nor JSON, only trouble is counted."""
    return visit.page.is_markup or visit.page.is_json or visit.has_incident


def _newly_taught(known: PageType, outcome: SyncOutcome) -> set[str]:
    """The outputs that a sync has learned, or failed to, from code that no earlier crawl ran."""
    taught = [learned for learned, _ in outcome.promoted if not learned.replaces] + outcome.refused
    batches = (learned.batch for learned in taught if learned.batch.code not in known.known_code)
    return {batch.subject.output for batch in batches if batch.learned_from == "spider"}


def _first_without_markup(known: PageType) -> set[str]:
    """In a first crawl, the outputs of responses that are not mark-up, for which no wrapper is learned."""
    if known.known_code:
        return set()
    return {name for layout in known.state.layouts if not layout.is_markup for name in layout.outputs}


def _gravity(incident: Incident, heals: bool) -> int:
    """From a known repair, over a new change that is healed, and trouble, to the end of healing."""
    if incident.kind == "change" and heals and not incident.lacking:
        return int(incident.status != "repaired")
    return 3 if incident.suspends else 2


def _unexplained(known: PageType, finding: Finding) -> list[str]:
    content = known.contents.get(finding.version.blob) if finding.version else None
    wrapper = content and wrapper_in(content)
    return wrapper.unexplained if wrapper and not finding.restored else []
