"""A store in a directory:

    <key>/document.json
    <key>/<hash>.html.gz
    .locks/<key>

Writers take the key's lock. Readers need none, because files only ever appear whole.

The store's own folder says who may use it, and everything in it is given that access.
"""

import errno
import os
import stat
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from .base import (
    BLOB_NAME,
    KEY,
    MAX_BYTES,
    TEMPORARY_NAME,
    WRITE_TIMEOUT,
    DocumentWrite,
    Envelope,
    Store,
    checked_key,
    compressed_blobs,
    write_atomically,
)
from .errors import StoreCorrupt, StoreUnavailable
from .permissions import Access, make_private_folder, open_privately

_DOCUMENT, _LOCKS = "document.json", ".locks"
_HEAD_BYTES = 128  # reaches past the envelope's revision
_MAX_FILE_BYTES = 2 * MAX_BYTES  # leaves room for an envelope, and for content that gzip enlarges


class DirectoryStore(Store):
    """A store in a directory, which is written under file locks."""

    def __init__(self, root: Path, write_timeout: float = WRITE_TIMEOUT) -> None:
        self._root = root.absolute()
        self._write_timeout = write_timeout
        self.location = str(self._root)
        self._granted: Access | None = None  # what the store's earlier contents have been given

    def exists(self) -> bool:
        with self._disk("list"):
            return self._root.exists()

    def keys(self) -> list[str]:
        with self._disk("list"):
            if not self._root.exists():
                return []
            folders = (path for path in self._root.iterdir() if KEY.fullmatch(path.name) and not path.is_symlink())
            return sorted(folder.name for folder in folders if os.path.lexists(folder / _DOCUMENT))

    def revision(self, key: str) -> str | None:
        with self._disk(f"read {key} in"):
            path = self._folder(key) / _DOCUMENT
            if not (status := _file_status(path)):
                return None
            # The head tells apart two writes within one tick of the clock; time and size show edits from outside.
            head = _read(path, _HEAD_BYTES)
        return None if head is None else f"{zlib.crc32(head):x}-{status.st_mtime_ns:x}-{status.st_size:x}"

    def update(self, key: str, change: Callable[[bytes | None], DocumentWrite | None]) -> None:
        first = None
        # Locking creates files, so a key that may never be written is asked about first.
        if self.revision(key) is None and (first := change(None)) is None:
            return
        with self._locked(key) as access:
            previous = self._envelope(key)
            wanted = change(bytes(previous.document)) if previous else first or change(None)
            if wanted is not None:
                self._write(key, wanted, previous, access)

    def delete(self, key: str) -> None:
        with self._disk(f"delete {key} in"):
            folder = self._folder(key)
            if not folder.exists():
                return
            with self._locked(key):
                with suppress(StoreCorrupt):
                    self._envelope(key)  # raises on a newer format
                (folder / _DOCUMENT).unlink(missing_ok=True)
                _sweep(folder, keep=())
                with suppress(OSError):  # files that are not ours stay
                    folder.rmdir()

    def close(self) -> None:
        """Nothing stays open between calls."""

    def _envelope(self, key: str) -> Envelope | None:
        with self._disk(f"read {key} in"):
            path = self._folder(key) / _DOCUMENT
            stored = _read_whole(path)
        return None if stored is None else Envelope.decode(stored, str(path))

    def _compressed_blob(self, key: str, name: str) -> bytes | None:
        with self._disk(f"read {key} in"):
            return _read_whole(self._folder(key) / name)

    def _write(self, key: str, change: DocumentWrite, previous: Envelope | None, access: Access) -> None:
        envelope = Envelope.around(change, previous)
        earlier_blobs = previous.blobs if previous else []
        with self._disk(f"write {key} in"):
            folder = self._folder(key)
            if previous is None:
                access.make_folder(folder)
                _sync(self._root)
            try:
                if blobs := compressed_blobs(change, set(os.listdir(folder)).intersection(earlier_blobs)):
                    for name, content in blobs.items():
                        write_atomically(folder / name, content, access)
                    _sync(folder)  # after a power cut, no document may refer to a blob that was lost
                write_atomically(folder / _DOCUMENT, envelope.encode(), access)
            except OSError:
                _sweep(folder, keep=earlier_blobs)
                raise
            _sync(folder)
            _sweep(folder, keep=envelope.blobs)

    def _folder(self, key: str) -> Path:
        return _not_a_link(self._root / checked_key(key))

    @contextmanager
    def _locked(self, key: str) -> Iterator[Access]:
        with self._disk(f"write {key} in"):
            access = self._prepare()
            # Lock files outlive their keys: removing one would let two writers hold a lock each.
            path = _not_a_link(self._root / _LOCKS / key)
            with suppress(FileExistsError), open(path, "xb", opener=open_privately) as file:
                access.grant(file.fileno())
            lock = FileLock(path, mode=access.file_mode)
            try:
                lock.acquire(timeout=self._write_timeout, poll_interval=0.005)
            except Timeout as error:
                raise StoreUnavailable(
                    f"Cannot write {key} in {self.location}: another writer held its lock for {self._write_timeout:g} s"
                ) from error
            except NotImplementedError as error:
                raise StoreUnavailable(f"Cannot write {key} in {self.location}: it has no file locks") from error
        try:
            yield access
        finally:
            lock.release()

    def _prepare(self) -> Access:
        """Make the folders that a write needs. Returns the access that it is to give."""
        make_private_folder(self._root)
        access = Access.of_store(self._root)
        access.make_folder(_not_a_link(self._root / _LOCKS))
        if access != self._granted:
            self._grant_to_contents(access)
            self._granted = access
        return access

    def _grant_to_contents(self, access: Access) -> None:
        """The first release left them open to all, and the user may have shared the store since, or stopped to."""
        for folder in self._root.iterdir():
            with suppress(OSError):  # another writer has just deleted it, or it is not ours to change
                if _is_folder_of_store(folder) and access.is_due_to(folder):
                    for path in filter(_is_file_of_store, folder.iterdir()):
                        access.grant(path)
                    access.grant(folder)

    @contextmanager
    def _disk(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreUnavailable(f"Cannot {action} {self.location}: {error.strerror or error}") from error


def _is_folder_of_store(path: Path) -> bool:
    if path.is_symlink():
        return False
    return path.name == _LOCKS or (bool(KEY.fullmatch(path.name)) and os.path.lexists(path / _DOCUMENT))


def _is_file_of_store(path: Path) -> bool:
    is_named_so = path.name == _DOCUMENT or path.parent.name == _LOCKS or BLOB_NAME.fullmatch(path.name)
    return bool(is_named_so) and stat.S_ISREG(path.lstat().st_mode)


def _not_a_link(path: Path) -> Path:
    if path.is_symlink():
        raise StoreCorrupt(f"{path} is a symbolic link, which a store does not follow")
    return path


def _file_status(path: Path) -> os.stat_result | None:
    try:
        status = _not_a_link(path).lstat()
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(status.st_mode):  # reading a pipe would never end
        raise StoreCorrupt(f"{path} is not a regular file")
    return status


def _read(path: Path, size: int = -1) -> bytes | None:
    def no_follow(name: str, flags: int) -> int:
        return os.open(name, flags | getattr(os, "O_NOFOLLOW", 0))

    try:
        with open(path, "rb", opener=no_follow) as file:
            return file.read(size)
    except FileNotFoundError:
        return None


def _read_whole(path: Path) -> bytes | None:
    if not (status := _file_status(path)):
        return None
    if status.st_size > _MAX_FILE_BYTES:
        raise StoreCorrupt(f"{path} is larger than anything a store writes ({status.st_size} bytes)")
    return _read(path)


def _sync(folder: Path) -> None:
    if os.name == "nt":  # cannot open a directory
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some network file systems cannot do it
            raise
    finally:
        os.close(descriptor)


def _sweep(folder: Path, keep: Collection[str]) -> None:
    """Remove unwanted blobs and what killed writers left. What will not go now is tried again on the next write."""
    with suppress(OSError):
        for name in set(os.listdir(folder)).difference(keep):
            if BLOB_NAME.fullmatch(name) or TEMPORARY_NAME.fullmatch(name):
                with suppress(OSError):
                    os.unlink(folder / name)
