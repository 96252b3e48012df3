"""The order in which the pages of one page type get their verdicts. It does not depend on how threads are timed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from .waiting import GLANCE, Event, Patience, Turns

_LONGEST_CALLBACK = 10.0  # seconds that a page in question waits for the callback and the pipelines of one ahead


@dataclass(eq=False)
class Lane:
    """Pages go through it one at a time."""

    turns: Turns = field(default_factory=Turns)
    in_question: int = 0  # how many of those that have been through were in trouble


class PageOrder:
    """Pages in question are restored one by one, and all pages are judged and recorded one by one.

    Before a page in question is looked at, the pages ahead of it that have something to teach are recorded.
    """

    def __init__(self) -> None:
        self.restoring, self.judging = Lane(), Lane()
        self._ahead: list[Event] = []  # each is set once its page has taught what it can
        self._has_had_a_readable_page = False
        self._has_slow_callbacks = False

    def add_ahead(self, taught: Event) -> None:
        if not self._has_slow_callbacks:
            self._ahead = [*(event for event in self._ahead if not event.is_set), taught]

    def add_readable(self, recorded: Event) -> None:
        """That the spider works on other pages speaks against a change. One such page is enough to wait for."""
        if not self._has_had_a_readable_page:
            self._has_had_a_readable_page = True
            self.add_ahead(recorded)

    async def wait_for_pages_ahead(self, is_idle: Callable[[], bool]) -> None:
        """A middleware may have dropped one, so this also ends when nothing else is under way."""
        patience = Patience(is_idle, _LONGEST_CALLBACK)
        while self._ahead:
            if await self._ahead[0].wait(GLANCE):
                del self._ahead[0]
            elif patience.has_run_out():
                self._ahead, self._has_slow_callbacks = [], patience.is_overdue

    @property
    def has_pages_ahead(self) -> bool:
        return not all(event.is_set for event in self._ahead)
