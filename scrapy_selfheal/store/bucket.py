"""A store in a bucket of S3, Google Cloud Storage or Azure:

    documents/<key>.json
    blobs/<key>/<revision>-<hash>.html.gz

A bucket has neither locks nor transactions. All that it offers is to replace one object if that has not changed
since it was read. So a write goes like this:

1. Read the document, and list the key's blobs.
2. Upload the new blobs, under the revision that the document is about to get. No other write uses these paths.
3. Replace the document, unless it has changed. If it has, start again, with another revision.
4. Delete what was listed in step 1 and is not in the new document.

Step 4 takes nothing from a racing writer. Whoever had uploaded a blob by step 1 meant to replace a document that is
gone since step 3, and so has to start again. For the same reason no document is ever removed, but a note takes its
place: a writer that had found none would not see that one has come and gone.
"""

import re
import secrets
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import partial
from threading import Lock
from typing import Annotated

import msgspec
from cachetools import LRUCache

from .base import BLOB_NAME, KEY, DocumentWrite, Envelope, Store, checked_key, compressed_blobs
from .bucket_client import BucketClient, NoSuchBucket, StoredObject
from .errors import StoreCorrupt, StoreUnavailable
from .racing import race

_DOCUMENTS, _BLOBS = "documents", "blobs"
_WRITE_TIMEOUT = 60.0  # seconds; a write takes several round trips, and many jobs may end at the same time
_MOST_EARLIER = 20  # revisions; more writes than can follow one while its request is repeated
_MOST_REMEMBERED = 1000  # keys whose blobs can be found without reading their document again
_REVISION = "[0-9a-f]{16}"
_UPLOADED_NAME = re.compile(f"{_REVISION}-{BLOB_NAME.pattern}")
_DELETED = re.compile(rf'\{{"deleted": "{_REVISION}"\}}'.encode())


def _deletion_note() -> bytes:
    """Each is unique, as an object's version may be a hash of its content."""
    return b'{"deleted": "%s"}' % secrets.token_hex(8).encode()


_NOTE_BYTES = len(_deletion_note())  # no document is so short, so a listing can tell the two apart


class _BucketEnvelope(Envelope):
    uploads: dict[str, Annotated[str, msgspec.Meta(pattern=rf"^{_REVISION}\Z")]]
    """By each blob's name, the revision that uploaded it."""
    earlier: list[str]
    """The last revisions before this one, by which a writer can tell that its write has arrived."""


_ENVELOPE = msgspec.json.Decoder(_BucketEnvelope)  # on import: see `codec`


class BucketStore(Store):
    """A store in a bucket, which is written without locks."""

    is_metered = True

    def __init__(self, client: BucketClient, write_timeout: float = _WRITE_TIMEOUT) -> None:
        self._client, self._write_timeout = client, write_timeout
        self.location = client.location
        self._last_read: LRUCache[str, Mapping[str, str]] = LRUCache(_MOST_REMEMBERED)  # `uploads`, by key
        self._last_read_lock = Lock()

    def exists(self) -> bool:
        try:
            return bool(self._client.sizes_in(_DOCUMENTS))
        except NoSuchBucket:
            return False

    def keys(self) -> list[str]:
        names = (name for name, size in self._client.sizes_in(_DOCUMENTS).items() if size != _NOTE_BYTES)
        return sorted(filter(KEY.fullmatch, (name.removesuffix(".json") for name in names if name.endswith(".json"))))

    def revision(self, key: str) -> str | None:
        head = self._client.head(_document_path(key))
        return head["e_tag"] if head and head["size"] != _NOTE_BYTES else None

    def update(self, key: str, change: Callable[[bytes | None], DocumentWrite | None]) -> None:
        race(partial(self._try_update, key, change), self._write_timeout, f"{key} in {self.location}")

    def delete(self, key: str) -> None:
        race(partial(self._try_delete, key), self._write_timeout, f"{key} in {self.location}")

    def retry(self) -> None:
        self._client.retry()

    def close(self) -> None:
        """The client's connections close when it is collected."""

    def _envelope(self, key: str) -> _BucketEnvelope | None:
        return self._decode(key, self._client.get(_document_path(key)))

    def _decode(self, key: str, stored: StoredObject | None) -> _BucketEnvelope | None:
        if stored is None or _DELETED.fullmatch(stored.content):
            return None
        place = f"{key} in {self.location}"
        Envelope.decode(stored.content, place)  # checks the format and the checksum
        try:
            envelope = _ENVELOPE.decode(stored.content)
        except msgspec.DecodeError as error:
            raise StoreCorrupt(f"{place} was edited: {error}") from error
        if envelope.uploads.keys() != set(envelope.blobs):
            raise StoreCorrupt(f"{place} was edited: it is not what was stored")
        with self._last_read_lock:
            self._last_read[key] = envelope.uploads
        return envelope

    def _compressed_blob(self, key: str, name: str) -> bytes | None:
        with self._last_read_lock:
            uploads = self._last_read.get(checked_key(key), {})
        if (content := self._download(key, name, uploads)) is not None:
            return content
        envelope = self._envelope(key)  # the blob may have been uploaded since the document was last read
        return self._download(key, name, envelope.uploads) if envelope else None

    def _download(self, key: str, name: str, uploads: Mapping[str, str]) -> bytes | None:
        stored = self._client.get(_blob_path(key, name, uploads[name])) if name in uploads else None
        return stored.content if stored else None

    def _try_update(self, key: str, change: Callable[[bytes | None], DocumentWrite | None]) -> bool:
        """False if another writer came first."""
        stored = self._client.get(_document_path(key))
        previous = self._decode(key, stored)
        wanted = change(bytes(previous.document) if previous else None)
        if wanted is None:
            return True
        envelope = _next_envelope(wanted, previous)
        listed = self._blob_paths(key)
        self._upload(key, wanted, envelope, listed)
        if not self._commit(key, envelope, stored):
            return False
        with suppress(StoreUnavailable):  # the next write tries again
            self._client.delete(listed.difference(_paths_in(key, envelope).values()))
        return True

    def _upload(self, key: str, wanted: DocumentWrite, envelope: _BucketEnvelope, listed: Collection[str]) -> None:
        """Upload the blobs that the bucket lacks, and note them in the envelope."""
        present = [name for name, path in _paths_in(key, envelope).items() if path in listed]
        blobs = compressed_blobs(wanted, present)
        envelope.uploads |= dict.fromkeys(blobs, envelope.revision)
        self._client.put_all({_blob_path(key, name, envelope.revision): blob for name, blob in blobs.items()})

    def _commit(self, key: str, envelope: _BucketEnvelope, replaced: StoredObject | None) -> bool:
        if self._client.replace(_document_path(key), envelope.encode(), replaced):
            return True
        # A request whose answer is lost is repeated, and is then refused because of its own success.
        found = self._envelope(key)
        return found is not None and envelope.revision in (found.revision, *found.earlier)

    def _try_delete(self, key: str) -> bool:
        """False if another writer came first."""
        stored, listed = self._client.get(_document_path(key)), self._blob_paths(key)
        if stored is None and not listed:
            return True
        with suppress(StoreCorrupt):
            self._decode(key, stored)  # raises on a newer format
        if not self._client.replace(_document_path(key), _deletion_note(), stored):
            return False
        self._client.delete(listed)
        return True

    def _blob_paths(self, key: str) -> set[str]:
        """Objects that are not ours are left out, and so stay."""
        folder = f"{_BLOBS}/{key}"
        return {f"{folder}/{name}" for name in self._client.sizes_in(folder) if _UPLOADED_NAME.fullmatch(name)}


def _next_envelope(wanted: DocumentWrite, previous: _BucketEnvelope | None) -> _BucketEnvelope:
    """Its `uploads` are only those that it keeps of the previous one."""
    envelope = _BucketEnvelope(**msgspec.structs.asdict(Envelope.around(wanted, previous)), uploads={}, earlier=[])
    if previous:
        envelope.uploads = {name: previous.uploads[name] for name in envelope.blobs if name in previous.uploads}
        envelope.earlier = [previous.revision, *previous.earlier][:_MOST_EARLIER]
    return envelope


def _document_path(key: str) -> str:
    return f"{_DOCUMENTS}/{checked_key(key)}.json"


def _blob_path(key: str, name: str, revision: str) -> str:
    return f"{_BLOBS}/{key}/{revision}-{name}"


def _paths_in(key: str, envelope: _BucketEnvelope) -> dict[str, str]:
    """The path of each of its blobs, by name."""
    return {name: _blob_path(key, name, revision) for name, revision in envelope.uploads.items()}
