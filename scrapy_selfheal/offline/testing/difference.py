"""One way in which a callback's output is not the expected one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .case import Case, Kind, Source


@dataclass(frozen=True)
class Difference:
    """A field, a count of records or a whole page that is not as expected."""

    case: Case
    kind: Kind
    field: str = ""  # or else it is about whole records, or the page
    problem: str = ""  # in words, where the two values do not tell it all
    expected: Any = None
    given: Any = None
    lines: Sequence[str] = ()  # of the spider's code, through which an exception came
    is_by_known_records: bool = False  # and not by the case's expected output

    @property
    def source(self) -> Source:
        """Where the expected value comes from."""
        return "known" if self.is_by_known_records else self.case.source
