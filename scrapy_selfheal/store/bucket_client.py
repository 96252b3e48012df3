"""The calls that a store makes to a bucket, and how they fail: soon, with a cause, and without a secret."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from time import monotonic
from typing import TYPE_CHECKING, Literal, NamedTuple

from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError

from .errors import StoreUnavailable

if TYPE_CHECKING:
    from obstore import ObjectMeta, PutMode, UpdateVersion
    from obstore.store import ObjectStore

_Verb = Literal["read", "write", "delete"]

_UPLOADS_AT_ONCE = 8  # a page type's first write has some twenty blobs
_REST = 6  # times as long as a failed call took, the bucket is left alone; so a crawl seldom waits for it
_NO_BUCKET = re.compile(r"<Code>(?:NoSuchBucket|ContainerNotFound)</Code>")
# Where a failure's text has its cause, the most telling first. The rest may quote the request with its credentials.
_CAUSES = (
    re.compile(r"<Code>([^<]*)</Code>\s*(?:<Message>([^<\n]*))?"),
    re.compile(r"status code: (\d+[\w ]*)"),
    re.compile(r"kind: (Timeout)"),
    re.compile(r'(?:message|error): "([^"]*)"'),
    re.compile(r"(.*)"),
)


class NoSuchBucket(StoreUnavailable):
    """The service answers, and has no bucket of that name."""


class _Rest(NamedTuple):
    """After a failure, calls fail at once for a while. Otherwise every page type would wait out the timeout in turn."""

    until: float
    cause: str


class StoredObject(NamedTuple):
    """An object's content, and the version by which it can be replaced."""

    content: bytes
    version: UpdateVersion


class BucketClient:
    """Reads and writes the objects under a store's prefix.

    Methods raise `StoreUnavailable`, which holds none of the `secrets`.
    """

    def __init__(self, objects: ObjectStore, location: str, secrets: Collection[str]) -> None:
        self._objects, self.location, self._secrets = objects, location, secrets
        self._rests: dict[_Verb, _Rest] = {}  # apart, so that a bucket which refuses writes is still read

    def sizes_in(self, folder: str) -> dict[str, int]:
        """The size of each object in a folder, by its name there."""
        with self._call("read", folder):
            found = self._objects.list_with_delimiter(folder)["objects"]
        return {meta["path"].rpartition("/")[2]: meta["size"] for meta in found}

    def head(self, path: str) -> ObjectMeta | None:
        with self._call("read", path), _unless_missing():
            return self._objects.head(path)
        return None

    def get(self, path: str) -> StoredObject | None:
        with self._call("read", path), _unless_missing():
            found = self._objects.get(path)
            version: UpdateVersion = {"e_tag": found.meta["e_tag"]}
            if found.meta["version"]:  # Google goes by this; obstore refuses None
                version["version"] = found.meta["version"]
            return StoredObject(bytes(found.bytes()), version)
        return None

    def replace(self, path: str, content: bytes, replaced: StoredObject | None) -> bool:
        """Write an object if it is still as it was read, or still missing. Returns whether it was."""
        mode: PutMode = replaced.version if replaced else "create"
        with self._call("write", path), suppress(PreconditionError, AlreadyExistsError):
            self._objects.put(path, content, mode=mode)
            return True
        return False

    def put_all(self, contents: Mapping[str, bytes]) -> None:
        with ThreadPoolExecutor(_UPLOADS_AT_ONCE, "scrapy-selfheal") as threads:
            list(threads.map(self._put, contents, contents.values()))

    def _put(self, path: str, content: bytes) -> None:
        with self._call("write", path):
            self._objects.put(path, content, use_multipart=False)  # the parts of a killed upload would stay

    def delete(self, paths: Collection[str]) -> None:
        if paths:
            with self._call("delete", "blobs"), _unless_missing():
                self._objects.delete(list(paths))

    def retry(self) -> None:
        self._rests.clear()

    @contextmanager
    def _call(self, verb: _Verb, what: str) -> Iterator[None]:
        started, failure = monotonic(), f"Cannot {verb} {what} in {self.location}"
        if (rest := self._rests.get(verb)) and started < rest.until:
            raise StoreUnavailable(f"{failure}: {rest.cause}")
        try:
            yield
        except BaseException as error:
            if not is_from_obstore(error):
                raise
            if _NO_BUCKET.search(str(error)):
                raise NoSuchBucket(f"{failure}: there is no such bucket") from None
            cause, ended = cause_of(error, self._secrets), monotonic()
            self._rests[verb] = _Rest(ended + _REST * (ended - started), cause)
            raise StoreUnavailable(f"{failure}: {cause}") from None


@contextmanager
def _unless_missing() -> Iterator[None]:
    """Passes over a missing object, but not over a missing bucket."""
    try:
        yield
    except FileNotFoundError as error:
        if _NO_BUCKET.search(str(error)):
            raise


def is_from_obstore(error: BaseException) -> bool:
    """Whether an error is one that obstore raises, and not a fault of ours."""
    # It panics on an endpoint or a key that does not fit in a request. That class cannot be imported.
    is_panic = type(error).__name__ == "PanicException"
    return is_panic or isinstance(error, BaseError | OSError | ValueError | NotImplementedError)


def cause_of(error: BaseException, secrets: Collection[str]) -> str:
    """One line on why obstore has failed."""
    text = str(error)
    for secret in secrets:
        text = text.replace(secret, "***")
    text = re.sub(r"(?<=://)[^/\s]*@|\?[^\s\"]+", "", text)  # an address may hold a password or a signature
    cause = next(filter(None, (pattern.search(text) for pattern in _CAUSES)))
    return ": ".join(filter(None, cause.groups())).strip()
