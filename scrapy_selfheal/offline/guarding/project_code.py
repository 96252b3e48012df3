"""Tells the project's own code from that of libraries, so that a message can name the line that is at fault."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from traceback import walk_stack

from .scratch import Scratch, is_installed

_OUR_PACKAGE = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class ProjectCode:
    """Where the project's own code is, really and in its scratch copy."""

    scratch: Scratch
    working_directory: Path  # the real one
    package: Path | None  # the one with the project's settings, which may be installed

    def running_place(self, past_imports: bool = False) -> str:
        """The innermost line of the project that is running, or ''.

        What a library does while it is imported is its own affair, and has no such line unless `past_imports`.
        """
        lines = []
        for frame, line in walk_stack(sys._getframe()):
            lines.append((frame.f_code.co_filename, line))
            is_import = frame.f_code.co_filename.startswith("<frozen importlib")
            if is_import and not past_imports:
                break
        return self.first_place(lines)

    def first_place(self, lines: Iterable[tuple[str, int]]) -> str:
        """The first of these files and lines that is the project's, as in `shop/spiders.py:12`, or ''."""
        for file, line in lines:
            path = Path(self.scratch.with_real_paths(file))
            if path.is_absolute() and self._holds(path):
                return f"{str(path).removeprefix(f'{self.working_directory}{os.sep}')}:{line}"
        return ""

    def _holds(self, path: Path) -> bool:
        if self.package and path.is_relative_to(self.package):
            return True
        return not is_installed(path) and not path.resolve().is_relative_to(_OUR_PACKAGE)
