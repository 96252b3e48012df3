"""All the files of a brief."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from ..offline.testing.case import Suite
from ..offline.testing.fixtures import export
from .folder import TEXT
from .markdown import document
from .model import Brief
from .text import FIXTURES, PATCH, parts_of


def files_of(brief: Brief) -> dict[str, bytes]:
    """The files of a brief, by their paths in its folder.

    The paths are made of our words and numbers, so that no site has a say in them.
    """
    files = {TEXT: document(list(parts_of(brief)), brief.secrets).encode()}
    if brief.diff:
        files[PATCH] = brief.diff
    for trouble in brief.troubles:
        for folder, pair in trouble.pairs.items():
            files |= {f"{folder}/{name}": data for name, data in pair.files().items()}
    suites = (suite for trial in brief.trials for suite in trial.suites)
    for number, suite in enumerate(suites, 1):
        files |= {f"{FIXTURES}/{number}/{name}": data for name, data in _fixtures_of(suite)}
    return files


def _fixtures_of(suite: Suite) -> Iterator[tuple[str, bytes]]:
    """As `test --export` writes them, by their paths in the page type's folder."""
    with TemporaryDirectory() as temporary:
        folder = export([suite], Path(temporary))[0].parent
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            yield path.relative_to(folder).as_posix(), path.read_bytes()
