"""A throwaway copy of the project, for a spider that may write files.

The copy of `/home/me/shop` is `FOLDER/copy/home/me/shop`, so relative paths lead where they always did, even above the
project. Its ordinary files are copied at once. All else is a link to the real thing: what is big, tools' folders, and
whatever lies around the project. `detach` turns such a link into a copy before anything is written through it.
"""

from __future__ import annotations

import os
import shutil
import sysconfig
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path

# How much is copied at once. They bound the time that a big project takes, and not what the spider can read or write.
_MOST_FILES = 2000
_MOST_BYTES = 50_000_000
_MOST_ENTRIES = 1000  # of one folder

_SCRAPY_DATA = ".scrapy"
_INSTALLED = frozenset({"site-packages", "dist-packages"})
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()


def is_installed(path: str | Path) -> bool:
    """Whether a file or folder belongs to Python or to an installed package."""
    real = Path(path).resolve()
    return real.is_relative_to(_STANDARD_LIBRARY) or not _INSTALLED.isdisjoint(real.parts)


@dataclass(frozen=True)
class Scratch:
    """A folder that mirrors the file system, with copies of the project's files and links to all else."""

    folder: Path
    root: str  # of the file system that is mirrored: "/", or a drive

    @property
    def temporary(self) -> Path:
        """The folder for the spider's temporary files."""
        return self.folder / "tmp"

    @property
    def _mirror(self) -> Path:
        return self.folder / "copy"

    def copy_of(self, path: str | Path) -> Path:
        """Where the copy has a real file or folder."""
        real = Path(os.path.realpath(path))
        return self._mirror / real.relative_to(self.root) if real.anchor == self.root else real

    def with_real_paths(self, text: str) -> str:
        """The text with the real path in place of each path of the copy."""
        return text.replace(f"{self._mirror}{os.sep}", self.root)

    def detach(self, path: Path, keeps_content: bool = True) -> Path:
        """Where a write to an absolute path ends up, once each link from the copy to a real file has become a copy.

        A file that is about to be emptied need not keep its content.
        """
        reached = Path(path.anchor)
        for name in path.parts[1:]:
            reached = reached.parent if name == ".." else reached / name
            if os.path.islink(reached):
                reached = self._detach_link(reached, keeps_content)
        return reached

    def _detach_link(self, link: Path, keeps_content: bool) -> Path:
        """Where a write through one link ends up."""
        if not link.is_relative_to(self.folder):
            return Path(os.path.realpath(link))
        target = link.parent / os.readlink(link)
        leaves_copy = not target.is_relative_to(self.folder)
        if leaves_copy and os.path.isdir(target):
            self._unfold(link, target)
            return link
        if leaves_copy and os.path.isfile(target):
            _copy_file(link, target, keeps_content)
            return link
        if os.path.exists(link):
            return self.detach(target, keeps_content)
        return Path(os.path.realpath(link))

    def _unfold(self, copy: Path, real: Path) -> None:
        """Put a folder of links in place of the link to a folder."""
        if copy.is_symlink():
            copy.unlink()
        copy.mkdir(parents=True, exist_ok=True)
        for entry in _entries(real):
            # The user's own links must lead to the copy of their target, as a write through one shows in the other.
            _link(copy / entry.name, self.copy_of(entry) if os.path.islink(entry) else entry)

    def fill(self, folders: Sequence[Path]) -> None:
        """Copy these folders' packages, and their other ordinary files, the nearest first, within the bounds."""
        self.temporary.mkdir()
        _link(self._mirror, Path(self.root))
        waiting, done = deque(folders), {self.folder}
        allowance = _Allowance(_MOST_FILES, _MOST_BYTES)
        while waiting:
            folder = waiting.popleft()
            if folder in done or folder.anchor != self.root:
                continue
            if allowance.files > 0 or folder in folders or _is_package(folder):
                done.add(folder)
                self._fill_folder(folder, allowance, waiting)

    def _fill_folder(self, folder: Path, allowance: _Allowance, waiting: deque[Path]) -> None:
        """Copy the files of one folder, and add the folders in it to those that are `waiting`."""
        copy = self.detach(self.copy_of(folder))
        copy.mkdir(parents=True, exist_ok=True)  # where links cannot be made
        for entry in filterfalse(os.path.islink, _entries(folder)):
            allowance.files -= 1
            if _is_package(entry):
                waiting.appendleft(entry)
            elif os.path.isdir(entry) and _is_ordinary_folder(entry):
                waiting.append(entry)
            elif os.path.isfile(entry):
                _copy_within(allowance, copy / entry.name, entry)


@dataclass
class _Allowance:
    """How much more is copied at once."""

    files: int
    size: int  # bytes


def _copy_within(allowance: _Allowance, copy: Path, real: Path) -> None:
    """Python's source files are copied in any case."""
    with suppress(OSError):  # it may not be read, or is gone by now
        size = real.stat().st_size
        if real.suffix == ".py" or (size <= allowance.size and allowance.files > 0):
            _copy_file(copy, real)
            allowance.size -= size


@contextmanager
def scratch_copy(folders: Iterable[Path]) -> Iterator[Scratch]:
    """A copy with these folders in it, which only this user can read. It is deleted afterwards."""
    scratch = Scratch(Path(tempfile.mkdtemp(prefix="selfheal-")).resolve(), Path.cwd().anchor)
    try:
        scratch.fill([folder.resolve() for folder in folders])
        yield scratch
    finally:
        # Not by `TemporaryDirectory`: in some Pythons its clean-up changes the permissions of what a link points to.
        shutil.rmtree(scratch.folder, ignore_errors=True)


def _is_package(folder: Path) -> bool:
    return os.path.isfile(folder / "__init__.py")


def _is_ordinary_folder(folder: Path) -> bool:
    """Not one of tools or caches, a virtual environment, another disk, or a heap of downloads."""
    if folder.name == _SCRAPY_DATA:  # Scrapy resolves its path, so a link would lead to the real one
        return True
    if folder.name.startswith(".") or folder.name in ("__pycache__", "node_modules"):
        return False
    if folder.parent.name == _SCRAPY_DATA or os.path.ismount(folder):
        return False
    names = {entry.name for entry in _entries(folder)}
    return len(names) <= _MOST_ENTRIES and names.isdisjoint({"pyvenv.cfg", "conda-meta"})


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def _link(copy: Path, target: Path) -> None:
    with suppress(OSError):  # Windows lets only some users make links
        copy.symlink_to(target)


def _copy_file(copy: Path, real: Path, keeps_content: bool = True) -> None:
    """Put a copy of a file in place of the link to it."""
    copy.unlink(missing_ok=True)
    if keeps_content:
        shutil.copy2(real, copy)
    else:
        copy.touch()
