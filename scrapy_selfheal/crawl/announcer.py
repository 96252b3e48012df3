"""Tells the outside what happened: log lines, stats and signals."""

from __future__ import annotations

import logging
from typing import Any

from scrapy.crawler import Crawler
from scrapy.http import Response

from .. import signals
from ..healing.lessons import Learned
from ..healing.state import Incident, State, Version
from ..healing.tracker import Conclusion, Tracker
from ..healing.verdicts import Verdict
from ..page.text import printable
from ..repair.selectors import as_code
from ..store import StoreError
from . import messages
from .compat import close_spider
from .options import Options

logger = logging.getLogger("scrapy_selfheal")

CLOSE_REASON = "selfheal_too_many_failures"
_MOST_REMARKS = 5000


class Announcer:
    def __init__(self, crawler: Crawler, options: Options) -> None:
        self._crawler, self._options = crawler, options
        self._said: set[object] = set()
        self._failures = 0

    def count(self, name: str, by: int = 1) -> None:
        if by and self._crawler.stats:
            self._crawler.stats.inc_value(f"selfheal/{name}", by)

    def log(self, level: int, message: str, error: BaseException | None = None) -> None:
        logger.log(level, "%s", message, exc_info=error, extra={"spider": self._crawler.spider})

    def once(self, key: object, level: int, message: str, error: BaseException | None = None) -> None:
        if key not in self._said and len(self._said) < _MOST_REMARKS:
            self._said.add(key)
            self.log(level, message, error)

    def error(self, error: Exception, doing: str) -> None:
        """Something of ours went wrong. Each cause is named once."""
        if isinstance(error, StoreError):
            self.count("store_errors")
            message = f"The store cannot be used ({doing}): {printable(str(error), 500)}. The crawl goes on."
            self.once(type(error), logging.WARNING, message)
        else:
            self.count("errors")
            message = f"scrapy-selfheal failed while {doing}; the spider's own output is not affected."
            self.once((type(error), doing), logging.ERROR, message, error)

    def _send(self, signal: object, state: State, **arguments: Any) -> None:
        self._crawler.signals.send_catch_log(signal, spider=self._crawler.spider, page_type=state.name, **arguments)

    def page(self, tracker: Tracker, conclusion: Conclusion, response: Response) -> None:
        verdict, state = conclusion.verdict, tracker.state
        self.count(f"pages/{verdict.value}")
        for incident, review in conclusion.flagged:
            wrapper = tracker.wrappers.get(review.version.wrapper) if review.version else None
            unexplained = wrapper.unexplained if wrapper else []
            self.log(logging.WARNING, messages.flag(state, incident, review, self._options.heals, unexplained))
            self.count("incidents/known" if incident.status == "repaired" else "incidents/open")
            facts = {"incident": incident.number, "kind": incident.kind, "fields": list(incident.fields)}
            self._send(signals.change_detected, state, response=response, **facts)
        if verdict == Verdict.HEALTHY:
            return
        if healed := [review for review in conclusion.reviews if review.edits and review.incident]:
            fields = list(dict.fromkeys(name for review in healed for edit in review.edits for name in edit.fields))
            confidence = min(review.confidence for review in healed)
            self._send(signals.page_healed, state, response=response, fields=fields, confidence=confidence)
        if verdict == Verdict.FAILED:
            reason = next(review.detail for review in conclusion.reviews if review.verdict == verdict)
            self._send(signals.healing_failed, state, response=response, reason=reason or "fields are missing")
            self._failures += 1
            if self._failures == self._options.close_after_failures:
                self.log(logging.ERROR, f"Closing the spider: {self._failures} pages could not be healed.")
                close_spider(self._crawler, CLOSE_REASON)

    def promoted(self, state: State, learned: Learned, version: Version) -> None:
        assert learned.candidate is not None
        name, what = printable(state.name, 200), messages.output_title(version.output)
        if version.origin != "repair":
            self.count("wrappers/learned")
            level = logging.DEBUG if learned.replaces else logging.INFO
            self.log(
                level, f"{name}: learned {what} from {len(learned.samples)} of its pages (version {version.number})."
            )
            for field in learned.candidate.wrapper.unexplained:
                message = f"{name}: cannot tell where '{printable(field)}' comes from, so it will never be filled in."
                self.once((state.name, version.output, field), logging.INFO, message)
            return
        self.log(logging.INFO, messages.repaired(state, version, len(learned.samples)))
        self.count("repairs/pending" if version.status == "pending" else "repairs/promoted")
        if version.status == "active":
            incident = state.incident(version.incident)
            facts = {"version": version.number, "incident": incident and incident.number}
            self._send(signals.wrapper_repaired, state, selectors=as_code(version.selectors), **facts)

    def refused(self, state: State, learned: Learned) -> None:
        name, what = printable(state.name, 200), messages.output_title(learned.lesson.output)
        if learned.lesson.origin == "repair":
            self.count("repairs/rejected")
            message = f"{name}: no wrapper reproduces the recovered {what} yet, so each page is recovered by itself."
        else:
            message = f"{name}: found no value of {what} on its pages, so there is nothing to heal them from."
        self.once((state.name, learned.lesson.output, learned.lesson.origin), logging.INFO, message)

    def closed(self, state: State, incident: Incident) -> None:
        self.count("incidents/closed")
        self.log(
            logging.INFO, f"{printable(state.name, 200)}: incident {incident.number} is closed: {incident.resolution}."
        )
