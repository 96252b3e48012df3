"""Writes a brief's files into a folder, in place of those of an earlier brief and of nothing else."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import msgspec

from ..store.permissions import make_private_folder, write_private_file

TEXT = "brief.md"
_WRITTEN = "brief-files.json"  # by name, a digest of each file that the last brief wrote
_BOM = b"\xef\xbb\xbf"


class FolderError(Exception):
    """A brief cannot be written. The message names the file and the cause."""


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write files, given by their paths in the folder. Nothing is written if one would replace somebody else's."""
    try:
        ours = _unedited_files(folder)
        _refuse_to_replace(folder, {name: data for name, data in files.items() if name not in ours})
        make_private_folder(folder)
        for name in ours - files.keys():
            _remove(folder, name)
        for name, data in files.items():
            write_private_file(folder / name, data)
        digests = msgspec.json.encode({name: _digest(data) for name, data in files.items()})
        write_private_file(folder / _WRITTEN, msgspec.json.format(digests) + b"\n")
    except OSError as error:
        raise FolderError(f"Cannot write {error.filename or folder}: {error.strerror or error}.") from None


def _refuse_to_replace(folder: Path, files: Mapping[str, bytes]) -> None:
    """A file that has the very same content loses nothing. An interrupted brief leaves such files."""
    for name, data in files.items():
        if _is_taken(folder, name) and not _holds(folder, name, _digest(data)):
            raise _in_the_way(folder / name)


def _in_the_way(path: Path) -> FolderError:
    return FolderError(f"{path} is in the way: it is not as a brief left it. Move it, or name another folder with -o.")


def _unedited_files(folder: Path) -> set[str]:
    """The names of those that an earlier brief wrote, and that are still as it left them."""
    if not _is_taken(folder, _WRITTEN):
        return set()
    if _is_plain_file(folder, _WRITTEN):
        with suppress(ValueError, msgspec.DecodeError):
            written = msgspec.json.decode((folder / _WRITTEN).read_bytes().removeprefix(_BOM), type=dict[str, str])
            if TEXT in written:
                return {name for name, digest in written.items() if _holds(folder, name, digest)}
    raise _in_the_way(folder / _WRITTEN)


def _is_taken(folder: Path, name: str) -> bool:
    """Whether something stands at a path, or a link or a file on the way to it."""
    way = [folder / step for step in Path(name).parents[:-1]]
    is_blocked = any(step.is_symlink() or step.is_file() for step in way)
    return is_blocked or (folder / name).is_symlink() or (folder / name).exists()


def _is_plain_file(folder: Path, name: str) -> bool:
    """Whether it is a file inside the folder, that no link and no `..` leads to."""
    real = (folder / name).resolve()
    return not Path(name).is_absolute() and real == folder.resolve() / name and real.is_file()


def _holds(folder: Path, name: str, digest: str) -> bool:
    return _is_plain_file(folder, name) and _digest((folder / name).read_bytes()) == digest


def _digest(data: bytes) -> str:
    """It stays the same when git or an editor changes the line ends, or adds a BOM."""
    return sha256(data.removeprefix(_BOM).replace(b"\r\n", b"\n")).hexdigest()


def _remove(folder: Path, name: str) -> None:
    """Delete a file, and the folders that this leaves empty."""
    (folder / name).unlink()
    with suppress(OSError):
        for parent in Path(name).parents[:-1]:
            (folder / parent).rmdir()
