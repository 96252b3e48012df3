"""The store's interface, and the format that its backends share.

A store maps keys to JSON documents. Each document owns some blobs, which are named after their content.
"""

import gzip
import hashlib
import io
import os
import re
import secrets
import unicodedata
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from .errors import StoreCorrupt, StoreError, StoreTooNew
from .permissions import Access, open_privately

FORMAT = 2

MAX_BYTES = 128 * 1024 * 1024  # of a document or an uncompressed blob
WRITE_TIMEOUT = 10.0  # seconds that an update waits for other writers

# Lower case only, as some file systems ignore case. Windows keeps the excluded names for devices.
KEY = re.compile(r"(?!(?:con|prn|aux|nul|com[0-9]|lpt[0-9])\Z)[a-z0-9][a-z0-9_-]{0,99}")
BLOB_NAME = re.compile(r"[0-9a-f]{32}\.(?:html|json)\.gz")
TEMPORARY_NAME = re.compile(r"\.[0-9a-f]{16}\.tmp")  # what `write_atomically` leaves if it is killed


def key_for(*parts: str) -> str:
    """A readable key that is safe as a file name and in Redis. Stores rely on the result never changing."""
    encoded = [part.encode("utf-8", "surrogatepass") for part in parts]
    digest = _digest(b"".join(b"%d:%s" % (len(part), part) for part in encoded))
    return f"{slug_for(*parts) or 'key'}-{digest[:12]}"


def slug_for(*parts: str) -> str:
    """How the keys start whose first parts are these. It is empty for a name in another script."""
    # The tables of Unicode 3.2 are frozen, while the current ones grow with each Python release.
    plain = unicodedata.ucd_3_2_0.normalize("NFKD", " ".join(parts)).encode("ascii", "ignore").decode()
    return re.sub(r"[^a-z0-9]+", "-", plain.lower()).strip("-")[:60].rstrip("-")


def blob_name(content: bytes, kind: Literal["html", "json"]) -> str:
    """The name under which some content is stored: its digest and its kind."""
    return f"{_digest(content)}.{kind}.gz"


def checked_key(key: str) -> str:
    """The key itself. Raises a ValueError unless it is safe as a file name."""
    if not KEY.fullmatch(key):
        raise ValueError(f"{key[:120]!r} is not a store key: make one with key_for()")
    return key


def write_atomically(path: Path, content: bytes, access: Access | None = None) -> None:
    """Write a file so that readers see the earlier one or the whole new one, even after a power cut.

    Without `access`, the umask rules.
    """
    temporary = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with open(temporary, "xb", opener=open_privately if access else None) as file:
            if access:
                access.grant(file.fileno())
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
    except BaseException:
        with suppress(OSError):
            temporary.unlink()
        raise


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


@dataclass(frozen=True)
class DocumentWrite:
    """A key's next version."""

    document: bytes
    """A JSON object. It is stored as it is written, so indent it if people are to read it."""
    blobs: Mapping[str, bytes]
    """New blobs, uncompressed, by `blob_name`. One that is stored already stays as it is, even if damaged."""
    keep: Collection[str]
    """Every blob that the document refers to, old or new. All others are removed."""


class _Header(msgspec.Struct):
    """The part of an envelope that every later format has to keep."""

    format: int


class Envelope(_Header):
    """A document as it is stored."""

    revision: str
    checksum: str
    blobs: list[str]
    document: msgspec.Raw

    @classmethod
    def around(cls, change: DocumentWrite, previous: "Envelope | None") -> "Envelope":
        document = change.document.strip()
        if len(document) > MAX_BYTES:
            raise ValueError(f"A document of {len(document)} bytes is over the store's limit of {MAX_BYTES}")
        try:
            msgspec.json.decode(document.decode(), type=dict[str, msgspec.Raw])
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise ValueError(f"A document must be a JSON object: {error}") from error
        for name, content in change.blobs.items():
            if name not in (blob_name(content, "html"), blob_name(content, "json")):
                raise ValueError(f"{name!r} is not the blob_name() of its content")
            if len(content) > MAX_BYTES:
                raise ValueError(f"A blob of {len(content)} bytes is over the store's limit of {MAX_BYTES}")
        if unknown := set(change.keep).difference(change.blobs, previous.blobs if previous else ()):
            raise StoreCorrupt(f"A document refers to blobs that are neither stored nor given: {sorted(unknown)[:3]}")
        blobs = sorted(set(change.keep))
        return cls(FORMAT, secrets.token_hex(8), _checksum(document, blobs), blobs, msgspec.Raw(document))

    @classmethod
    def decode(cls, stored: bytes, place: str) -> "Envelope":
        try:
            written_in = _HEADER.decode(stored).format
            if written_in > FORMAT:
                raise StoreTooNew(
                    f"{place} is in store format {written_in}, and this release reads up to {FORMAT}: "
                    "upgrade scrapy-selfheal"
                )
            envelope = _ENVELOPE.decode(stored)
            checksum = _checksum(bytes(envelope.document), envelope.blobs)
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise StoreCorrupt(f"{place} is truncated or was edited: {error}") from error
        if written_in < 1 or checksum != envelope.checksum or not all(map(BLOB_NAME.fullmatch, envelope.blobs)):
            raise StoreCorrupt(f"{place} was edited: it is not what was stored")
        return envelope

    def encode(self) -> bytes:
        # A field a line. The revision comes early, so that polling needs only the start of a file.
        fields = msgspec.structs.asdict(self).items()
        lines = (b'  "%s": %s' % (name.encode(), msgspec.json.encode(value)) for name, value in fields)
        return b"{\n%s\n}\n" % b",\n".join(lines)


_HEADER, _ENVELOPE = msgspec.json.Decoder(_Header), msgspec.json.Decoder(Envelope)  # on import: see `codec`


def _checksum(document: bytes, blobs: list[str]) -> str:
    # White space does not count, so a store survives a version control system that converts line endings.
    return _digest(msgspec.json.format(document, indent=-1) + " ".join(blobs).encode())


def compressed_blobs(change: DocumentWrite, stored: Collection[str]) -> dict[str, bytes]:
    """The blobs of a write that are not stored yet, as they are to be stored."""
    keep = set(change.keep).difference(stored)
    return {name: gzip.compress(blob, compresslevel=3, mtime=0) for name, blob in change.blobs.items() if name in keep}


class Store(ABC):
    """Documents and their blobs, by key.

    It is safe to share between threads. Methods raise a `StoreError`, or `ValueError` for a bad key or write.
    """

    location: str
    """Where the store is, for logs. It holds no credentials."""
    is_metered = False
    """Whether each call is slow and is paid for, so that crawls must not poll."""

    @abstractmethod
    def exists(self) -> bool:
        """Whether there is a store at this location, even an emptied one. Any write makes one."""

    @abstractmethod
    def keys(self) -> list[str]:
        """Every key that has a document, readable or not, in order."""

    def read(self, key: str) -> bytes | None:
        """The document's JSON."""
        envelope = self._envelope(key)
        return bytes(envelope.document) if envelope else None

    @abstractmethod
    def revision(self, key: str) -> str | None:
        """A token that changes on each update, and is cheap enough to poll. Take it before reading."""

    def blob(self, key: str, name: str) -> bytes:
        """A blob's content. One that an update has dropped since the document was read is missing, so corrupt."""
        if not BLOB_NAME.fullmatch(name):
            # Not a ValueError: blob names come out of stored documents.
            raise StoreCorrupt(f"{checked_key(key)} in {self.location} refers to {name[:120]!r}, which is no blob name")
        stored = self._compressed_blob(key, name)
        place = f"{name} of {key} in {self.location}"
        if stored is None:
            raise StoreCorrupt(f"{place} is missing")
        try:
            with gzip.GzipFile(fileobj=io.BytesIO(stored)) as file:
                content = file.read(MAX_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise StoreCorrupt(f"{place} is truncated or was edited: {error}") from error
        if len(content) > MAX_BYTES:
            raise StoreCorrupt(f"{place} unpacks to more than {MAX_BYTES} bytes")
        if not name.startswith(_digest(content)):
            raise StoreCorrupt(f"{place} was edited: its content does not match its name")
        return content

    @abstractmethod
    def update(self, key: str, change: Callable[[bytes | None], DocumentWrite | None]) -> None:
        """Replace a document with what `change` makes of it, atomically across threads, processes and machines.

        `change` may be called again after a conflict. If it returns None or raises, nothing is written.
        A document that cannot be read raises, and stays as it is with its blobs.
        """

    @abstractmethod
    def delete(self, key: str) -> None:
        """Remove a document and its blobs, even a corrupt one. One in a newer format raises and stays."""

    def has_lost(self, key: str) -> bool:
        """Whether a key that was there has gone without anyone asking for that."""
        return False

    def retry(self) -> None:  # noqa: B027 (most stores never give up)
        """Make the next call try in earnest, even if the store has just failed to answer."""

    @abstractmethod
    def close(self) -> None:
        """Release any connections."""

    @abstractmethod
    def _envelope(self, key: str) -> Envelope | None: ...

    @abstractmethod
    def _compressed_blob(self, key: str, name: str) -> bytes | None: ...

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.location}>"


def copy_store(
    source: Store, target: Store, progress: Callable[[str], None] | None = None, only: Sequence[str] | None = None
) -> list[str]:
    """Copy every key with its blobs, telling `progress` each key when it is done, and return the keys.

    Nothing is written if the target holds one of the keys with other content. An interrupted copy can be run again.
    """
    keys = source.keys() if only is None else only
    if clashes := [key for key in keys if _clash(source.read(key), target.read(key))]:
        raise _refusal(clashes, target)
    copied = []
    for key in keys:
        if snapshot := _snapshot(source, key):
            _add(target, key, snapshot)
            copied.append(key)
            if progress:
                progress(key)
    return copied


def _clash(ours: bytes | None, theirs: bytes | None) -> bool:
    return ours is not None and theirs is not None and ours != theirs


def _refusal(keys: list[str], target: Store) -> StoreError:
    return StoreError(f"Will not overwrite other content in {target.location}: {', '.join(keys)}")


def _snapshot(source: Store, key: str) -> DocumentWrite | None:
    while envelope := source._envelope(key):
        try:
            blobs = {name: source.blob(key, name) for name in envelope.blobs}
        except StoreCorrupt:
            # A running crawl may just have replaced the blob; then its new version is the one to copy.
            if source._envelope(key) == envelope:
                raise
        else:
            return DocumentWrite(bytes(envelope.document), blobs, envelope.blobs)
    return None


def _add(target: Store, key: str, snapshot: DocumentWrite) -> None:
    def unless_taken(document: bytes | None) -> DocumentWrite:
        if _clash(snapshot.document, document):
            raise _refusal([key], target)
        return snapshot

    target.update(key, unless_taken)
