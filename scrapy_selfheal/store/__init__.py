"""What was learned, kept between crawls and shared between workers, in a directory, in Redis or in a bucket.

A directory has these files, which in Redis are the fields of one hash. A bucket has `documents/` and `blobs/`.

    <key>/document.json     the page type: versions, incidents, crawls and baselines, with a format and a checksum
    <key>/<hash>.json.gz    a wrapper, a plan for rebuilding, or a page's labels
    <key>/<hash>.html.gz    a page, or a JSON response
    passed-over/            digests of the page types that crawls had no budget for

A key is a slug and a hash, so no name can lead outside the directory. Nothing stored is run or imported: item classes
and callbacks are looked up by name in the running project, and `validation` checks a wrapper when it is read.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .base import Store

LOCATIONS = "a directory, or a redis://, s3://, gs:// or az:// URL"  # for messages


def open_store(location: str, settings: Mapping[Any, Any] | None = None) -> Store:
    """The store at a directory path or a URL. This makes no connection and creates no file.

    `settings` are Scrapy's, of which a store on S3 takes those that start with AWS_.
    """
    if not location.strip() or "\0" in location:
        raise ValueError(f"The store's location is empty or holds a NUL: give {LOCATIONS}")
    # A mistyped URL must not become the name of a directory, password and all.
    if re.match(r"\s*rediss?:", location, re.IGNORECASE):
        return _open_redis(location.strip())
    if re.match(r"\s*(?:s3|gs|az):", location, re.IGNORECASE):
        return _open_bucket(location.strip(), settings or {})
    if "://" in location:
        scheme = re.match(r"[A-Za-z][A-Za-z0-9+.-]*://", location)
        raise ValueError(f"A store is {LOCATIONS}, not {scheme[0] if scheme else 'another URL'}")
    return _open_directory(Path(os.path.expanduser(location)).absolute())


def _open_redis(url: str) -> Store:
    with _needing("redis", extra="redis"):
        from .redis import RedisStore
    return RedisStore(url)


def _open_bucket(url: str, settings: Mapping[Any, Any]) -> Store:
    with _needing("obstore", extra="bucket"):
        from .bucket import BucketStore
        from .bucket_access import client_for
    return BucketStore(client_for(url, settings))


@contextmanager
def _needing(package: str, extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != package:
            raise
        raise ValueError(f"This store needs the {package} package: install scrapy-selfheal[{extra}]") from error


def _open_directory(root: Path) -> Store:
    from .directory import DirectoryStore  # filelock is slow to import

    for path in (root, *root.parents):
        if os.path.exists(path) and not os.path.isdir(path):
            raise ValueError(f"Cannot keep a store in {root}: {path} is a file, not a directory")
    return DirectoryStore(root)
