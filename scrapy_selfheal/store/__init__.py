"""What was learned, kept between crawls and shared between workers, in a directory or in Redis."""

import os
import re
from pathlib import Path

from .base import Store


def open_store(location: str) -> Store:
    """The store at a directory path or a Redis URL. This makes no connection and creates no file."""
    if not location.strip() or "\0" in location:
        raise ValueError("The store's location is empty or holds a NUL: give a directory or a redis:// URL")
    # A mistyped URL must not become the name of a directory, password and all.
    if re.match(r"\s*rediss?:", location, re.IGNORECASE):
        return _open_redis(location.strip())
    if "://" in location:
        scheme = re.match(r"[A-Za-z][A-Za-z0-9+.-]*://", location)
        raise ValueError(
            f"A store is a directory, or a redis:// or rediss:// URL, not {scheme[0] if scheme else 'another URL'}"
        )
    return _open_directory(Path(os.path.expanduser(location)).absolute())


def _open_redis(url: str) -> Store:
    try:
        from .redis import RedisStore
    except ModuleNotFoundError as error:
        if error.name != "redis":
            raise
        raise ValueError("A Redis store needs the redis package: install scrapy-selfheal[redis]") from error
    return RedisStore(url)


def _open_directory(root: Path) -> Store:
    from .directory import DirectoryStore  # filelock is slow to import

    for path in (root, *root.parents):
        if os.path.exists(path) and not os.path.isdir(path):
            raise ValueError(f"Cannot keep a store in {root}: {path} is a file, not a directory")
    return DirectoryStore(root)
