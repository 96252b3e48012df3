"""The extension that logs a closing summary."""

from __future__ import annotations

from typing import Self

from scrapy.crawler import Crawler

from ..healing.result import Verdict
from ..log import logger
from ..page.text import printable
from ..store.state import State
from ..wording import command, output_title

crawl_finished = object()  # sent by the middleware, once all is learned and stored
_MOST_LISTED = 10


class Summary:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        crawler.signals.connect(self._log, crawl_finished)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @classmethod
    def unless_listed(cls, crawler: Crawler) -> Self | None:
        """A project that lists the middleware by hand gets a summary too."""
        listed = any(key in (cls, f"{__name__}.Summary") for key in crawler.settings["EXTENSIONS"])
        return None if listed else cls(crawler)

    def _log(self, states: list[State], heals: bool) -> None:
        stats = self._crawler.stats
        assert stats is not None
        counts = {name: stats.get_value(f"selfheal/pages/{name}", 0) for name in (*Verdict, "healable")}
        if not any(counts.values()):
            return
        pages = ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in counts.items() if count)
        repairs = stats.get_value("selfheal/repairs/promoted", 0)
        lines = [f"Summary of pages: {pages}." + (f" Repairs: {repairs}." if repairs else "")]
        if not heals:
            lines[0] += " Report mode: no output was changed."
        waiting = [(state, incident) for state in states for incident in state.incidents if incident.needs_person]
        lines += [
            f"  Needs a person: {output_title(incident.output)} of {printable(state.name, 200)} ({incident.kind}, "
            f"{incident.status}). See: {command('show', state, incident.number)}"
            for state, incident in waiting[:_MOST_LISTED]
        ]
        if len(waiting) > _MOST_LISTED:
            lines.append(f"  And {len(waiting) - _MOST_LISTED} more. See: scrapy selfheal status")
        logger.info("%s", "\n".join(lines), extra={"spider": self._crawler.spider})
