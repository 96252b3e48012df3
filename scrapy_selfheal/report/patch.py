"""The patch, as the report shows it."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ..page.text import printable
from ..privacy import masked

_LONGEST_LINE = 2000  # characters
_KINDS = {"+": "added", "-": "removed", "@": "place"}  # of a line in a hunk, by its first character


class DiffLine(NamedTuple):
    kind: str  # a CSS class
    text: str


@dataclass
class FileDiff:
    """The diff of one file, line by line."""

    name: str
    lines: list[DiffLine]

    @classmethod
    def of(cls, name: str, diff: bytes, secrets: Collection[str]) -> FileDiff:
        """Split and mask a diff. The lines around an edit are the project's own code, and so may hold its secrets."""
        return cls(name, list(_lines(masked(diff.decode("utf-8", "replace"), secrets))))


@dataclass
class PatchView:
    """The patch, as the templates see it."""

    files: list[FileDiff] = field(default_factory=list)
    left: list[str] = field(default_factory=list)  # what it does not mend, or why it could not be made
    command: str = ""  # that applies it


def _lines(diff: str) -> Iterator[DiffLine]:
    """Those of the hunks, without the header that names the file."""
    hunks = diff[diff.find("\n@@") + 1 :]
    for line in hunks.removesuffix("\n").split("\n"):
        yield DiffLine(_KINDS.get(line[:1], "kept"), printable(line.removesuffix("\r").expandtabs(4), _LONGEST_LINE))
