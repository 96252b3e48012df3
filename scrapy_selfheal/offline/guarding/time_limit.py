"""Ends the process in which a spider is tried when it gets nowhere, and tells afterwards where it was."""

from __future__ import annotations

import faulthandler
import re
from pathlib import Path

_FRAME = re.compile(r'File "(.*)", line (\d+)')


class TimeLimit:
    """Ends this process when its time is over, and writes to the `report` where it was.

    Python's fault handler keeps the time, as its thread runs even while a regular expression holds up all others.
    """

    def __init__(self, seconds: float, report: Path) -> None:
        self._seconds, self._report = seconds, report.open("wb")

    def renew(self, times: int = 1) -> None:
        """From now on, the process has the whole limit again, or a multiple of it."""
        faulthandler.dump_traceback_later(self._seconds * times, exit=True, file=self._report)


def stuck_at(report: Path) -> list[tuple[str, int]] | None:
    """The files and lines that were running when the time was over, the innermost first. None if it never was."""
    text = report.read_text("ascii", "replace") if report.exists() else ""
    if not text:
        return None
    return [(file.encode().decode("unicode_escape", "replace"), int(line)) for file, line in _FRAME.findall(text)]
