"""One page type during a crawl: gathers what should be learned, stored and said."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from ..policy import Policy
from ..store.state import Incident, State
from ..wrapper.model import Wrapper
from .flags import Flags
from .ledger import Change, Ledger
from .lessons import Lesson
from .syllabus import Syllabus
from .teaching import Teaching

__all__ = ["Change", "Tracker"]


class Tracker(Ledger):
    def __init__(self, state: State, wrappers: Mapping[str, Wrapper], policy: Policy) -> None:
        super().__init__(state, wrappers, policy)
        self.syllabus = Syllabus(self)
        self.teaching = Teaching(self, self.syllabus)
        self.flags = Flags(self)
        self.recoveries = 0  # pages

    @property
    def pages(self) -> Counter[str]:
        """By verdict."""
        return self.flags.pages

    @property
    def incident_pages(self) -> Counter[str]:
        return self.flags.incident_pages

    @property
    def has_lessons(self) -> bool:
        return self.syllabus.has_ready

    @property
    def waiting_samples(self) -> int:
        return self.syllabus.waiting_samples

    def take_lessons(self, everything: bool = False) -> list[Lesson]:
        return self.syllabus.take(everything)

    def close_incidents(self) -> list[Incident]:
        return self.flags.close_incidents()
