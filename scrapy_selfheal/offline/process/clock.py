"""Shows a spider the time at which its stored pages were crawled, so that "today" and "expired" mean what they did."""

from __future__ import annotations

import time
from collections.abc import Iterable
from datetime import datetime


class Clock:
    """The clock of the whole process, for as long as that lives. It runs on from each time that it is set to."""

    def __init__(self, times: Iterable[datetime | None]) -> None:
        """It starts at the newest of the times, if there is any."""
        self.set(max(filter(None, times), default=None))

    def set(self, moment: datetime | None) -> None:
        if moment is None:
            return
        import time_machine
        from twisted.internet.base import ReactorBase

        # Or a timer that was set before the clock went back would wait for all that time.
        ReactorBase.seconds = staticmethod(time.perf_counter)
        time_machine.travel(moment.timestamp()).start()
