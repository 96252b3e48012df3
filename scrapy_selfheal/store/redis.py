"""A store in Redis. Each key is one hash, so that a document and its blobs are written, and evicted, together."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import redis

from .base import KEY, WRITE_TIMEOUT, DocumentWrite, Envelope, Store, checked_key, compressed_blobs
from .errors import StoreCorrupt, StoreUnavailable
from .racing import race

_NAMESPACE = "scrapy-selfheal"
_SOCKET_TIMEOUT = 2.0
_REST_SECONDS = 15.0  # after a timeout
_NOTE = ":deleted:"  # follows the name of a key that was deleted
_NOTE_SECONDS = 7 * 24 * 3600  # that a deleted key is remembered: longer than most crawls run
_OPTIONS = ("prefix", "db", "username", "password", "socket_timeout", "socket_connect_timeout", "client_name")


class RedisStore(Store):
    """A store in Redis. `?prefix=name` in the URL keeps several stores apart in one database."""

    def __init__(self, url: str, write_timeout: float = WRITE_TIMEOUT) -> None:
        url, prefix = _split_prefix(url)
        try:
            # Untyped on purpose: redis-py's hints cover its sync and async clients at once, and differ by release.
            self._client: Any = redis.Redis.from_url(
                url, socket_timeout=_SOCKET_TIMEOUT, socket_connect_timeout=_SOCKET_TIMEOUT, protocol=2
            )
            pool = self._client.connection_pool
            pool.connection_class(**pool.connection_kwargs)  # checks the options without connecting
        except (ValueError, TypeError, redis.RedisError):
            raise _malformed("one of its options has a wrong name or value") from None
        self._write_timeout = write_timeout
        self._silent_until = 0.0
        self._prefix = f"{_NAMESPACE}:{prefix}:" if prefix else f"{_NAMESPACE}:"
        parts = urlsplit(url)
        address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}/{pool.connection_kwargs.get('db', 0)}"
        self.location = f"{address}?prefix={prefix}" if prefix else address

    def exists(self) -> bool:
        return any(KEY.fullmatch(name.removesuffix(_NOTE)) for name in self._names())

    def keys(self) -> list[str]:
        return sorted(filter(KEY.fullmatch, self._names()))

    def _names(self) -> list[str]:
        """Of all that is under the store's prefix, without that."""
        with self._server("list"):
            names = set(self._client.scan_iter(match=f"{self._prefix}*", count=1000))
        return [name.decode("latin-1").removeprefix(self._prefix) for name in names]

    def revision(self, key: str) -> str | None:
        with self._server(f"read {key} in"):
            revision = self._client.hget(self._name(key), "revision")
        return None if revision is None else str(revision, "latin-1")

    def update(self, key: str, change: Callable[[bytes | None], DocumentWrite | None]) -> None:
        race(partial(self._try_update, key, change), self._write_timeout, f"{key} in {self.location}")

    def delete(self, key: str) -> None:
        with suppress(StoreCorrupt):
            self._envelope(key)  # raises on a newer format
        with self._server(f"delete {key} in"):
            # The note tells running workers not to put the key back. It comes second, as a full server refuses it.
            pipeline = self._client.pipeline(transaction=False)
            deleted, _ = pipeline.delete(self._name(key)).set(self._note(key), 1, ex=_NOTE_SECONDS).execute(False)
            if isinstance(deleted, Exception):
                raise deleted

    def has_lost(self, key: str) -> bool:
        with self._server(f"read {key} in"):
            return not self._client.exists(self._note(key))

    def retry(self) -> None:
        self._silent_until = 0.0

    def close(self) -> None:
        self._client.connection_pool.disconnect()

    def _envelope(self, key: str) -> Envelope | None:
        return self._envelope_through(self._client, key)

    def _envelope_through(self, client: Any, key: str) -> Envelope | None:
        with self._server(f"read {key} in"):
            stored, revision = client.hmget(self._name(key), ["document", "revision"])
        if stored is None and revision is not None:
            raise StoreCorrupt(f"The document of {key} in {self.location} is missing")
        return None if stored is None else Envelope.decode(stored, f"{key} in {self.location}")

    def _compressed_blob(self, key: str, name: str) -> bytes | None:
        with self._server(f"read {key} in"):
            stored: bytes | None = self._client.hget(self._name(key), name)
        return stored

    def _try_update(self, key: str, change: Callable[[bytes | None], DocumentWrite | None]) -> bool:
        """False if another writer came first."""
        name = self._name(key)
        pipeline = self._client.pipeline()
        try:
            with self._server(f"write {key} in"):
                pipeline.watch(name)
            previous = self._envelope_through(pipeline, key)
            wanted = change(bytes(previous.document) if previous else None)
            if wanted is None:
                return True
            envelope = Envelope.around(wanted, previous)
            with self._server(f"write {key} in"):
                stored = [field.decode("latin-1") for field in pipeline.hkeys(name)] if wanted.blobs else []
                fields = {"revision": envelope.revision, "document": envelope.encode()}
                fields |= compressed_blobs(wanted, stored)
                pipeline.multi()
                pipeline.hset(name, mapping=fields)
                if previous is None:
                    pipeline.delete(self._note(key))
                elif dropped := set(previous.blobs).difference(envelope.blobs):
                    pipeline.hdel(name, *dropped)
                return _commit(pipeline)
        finally:
            with suppress(redis.RedisError):
                pipeline.reset()

    def _name(self, key: str) -> str:
        return self._prefix + checked_key(key)

    def _note(self, key: str) -> str:
        return self._name(key) + _NOTE

    @contextmanager
    def _server(self, action: str) -> Iterator[None]:
        # Otherwise every page type would wait out the timeout in turn.
        if time.monotonic() < self._silent_until:
            raise StoreUnavailable(f"Cannot {action} {self.location}: Timeout a moment ago")
        try:
            yield
        except (redis.RedisError, OSError) as error:
            if isinstance(error, redis.TimeoutError):
                self._silent_until = time.monotonic() + _REST_SECONDS
            # Servers and redis-py both quote the failed command, which may hold the password or a page.
            cause = str(error).rpartition("caused error: ")[2].partition(", with args")[0]
            if password := self._client.connection_pool.connection_kwargs.get("password"):
                cause = cause.replace(password, "***")
            kind = StoreCorrupt if cause.startswith("WRONGTYPE") else StoreUnavailable
            raise kind(f"Cannot {action} {self.location}: {cause}") from None


def _commit(pipeline: Any) -> bool:
    try:
        pipeline.execute()
    except redis.WatchError as error:
        # redis-py reports a lost connection as a conflict too. The server may have carried out
        # that transaction, so trying again could apply the change twice.
        if isinstance(error.__context__, redis.ConnectionError | redis.TimeoutError):
            raise error.__context__ from None
        return False
    return True


def _split_prefix(url: str) -> tuple[str, str]:
    """Check a URL, more strictly than redis-py does, and take our own option out of it."""
    try:
        parts = urlsplit(url)
        options = dict(parse_qsl(parts.query, keep_blank_values=True, strict_parsing=True))
        has_address = parts.hostname and parts.hostname.encode("idna") and parts.port != 0
    except ValueError:
        raise _malformed("its host, port or options cannot be read") from None
    if not has_address:
        raise _malformed("it names no server")
    if "#" in url or not re.fullmatch(r"/?|/[0-9]+/?", parts.path):
        raise _malformed("only a database number may follow the port")
    _check_options(options)
    prefix = options.pop("prefix", "")
    return parts._replace(query=urlencode(options)).geturl(), prefix


def _check_options(options: dict[str, str]) -> None:
    if not all(name in _OPTIONS or name.startswith("ssl_") for name in options):
        raise _malformed(f"the known options are {', '.join(_OPTIONS)} and ssl_*")
    if not re.fullmatch(r"[A-Za-z0-9_.-]*", options.get("prefix", "")):
        raise _malformed("its prefix may hold only letters, digits, '_', '.' and '-'")


def _malformed(reason: str) -> ValueError:
    # No part of the URL is quoted: in a malformed one, any part may be a piece of the password.
    return ValueError(
        f"The store's Redis URL is malformed: {reason}. "
        "Write redis://[user:password@]host[:port][/db], with the password percent-encoded."
    )
