"""Turns a bucket's URL, Scrapy's AWS settings and the environment into a client."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote

from obstore.store import AzureStore, GCSStore, S3Store

from .bucket_client import BucketClient, cause_of, is_from_obstore

if TYPE_CHECKING:
    from obstore.store import ObjectStore, RetryConfig, S3Credential

_TIMEOUT = 10.0  # seconds for one request: enough to upload a large page
# obstore's default is to go on for three minutes. These get over a dropped connection or a busy moment.
_RETRIES: RetryConfig = {"max_retries": 3, "retry_timeout": timedelta(seconds=3)}
_URL = re.compile(
    r"(?P<scheme>s3|gs|az)://(?:(?P<key>[^:/@]+):(?P<secret>[^@]+)@)?(?P<bucket>[a-z0-9][\w.-]*)"
    r"(?P<prefix>/[^?#@\\\x00-\x1f\x7f]*)?(?:\?timeout=(?P<timeout>\d{1,4}(?:\.\d+)?))?",
    re.IGNORECASE | re.ASCII,
)
_ENDPOINT = re.compile(r"https?://[\w.:\[\]-]+(?:/[\w./-]*)?", re.ASCII)
_ENDPOINT_VARIABLES = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
_KEY_NAMES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_SECRET_VARIABLE = re.compile(r"(?:AWS|GOOGLE|AZURE)_\w*(?:KEY|KEY_ID|SECRET|TOKEN)")
_SHORTEST_SECRET = 6  # characters; a shorter one would be found in ordinary words


class _Address(NamedTuple):
    scheme: str
    bucket: str
    prefix: str
    timeout: float
    keys: Mapping[str, str]  # those that the URL holds, named as the settings are


def client_for(url: str, settings: Mapping[Any, Any]) -> BucketClient:
    """The client for a bucket's URL. It makes no connection. Raises a ValueError for a bad URL or setting."""
    address = _parse(url)
    location = f"{address.scheme}://{address.bucket}/{address.prefix}".rstrip("/")
    secrets = [value for name, value in os.environ.items() if _SECRET_VARIABLE.fullmatch(name)]
    secrets += [_text(source, name) for source in (address.keys, settings) for name in _KEY_NAMES]
    secrets = [secret.strip() for secret in secrets if len(secret.strip()) >= _SHORTEST_SECRET]
    try:
        return BucketClient(_objects(address, settings), location, secrets)
    except BaseException as error:
        if not is_from_obstore(error):
            raise
        raise ValueError(f"Cannot open {location}: {cause_of(error, secrets)}") from None


def _parse(url: str) -> _Address:
    parts = _URL.fullmatch(url)
    if not parts:
        raise _malformed("its bucket, prefix or option cannot be read")
    scheme, prefix = parts["scheme"].lower(), _checked_prefix(parts["prefix"] or "")
    if parts["key"] and scheme != "s3":
        raise _malformed("only s3:// may hold keys")
    timeout = float(parts["timeout"] or _TIMEOUT)
    if not timeout:
        raise _malformed("its timeout is 0")
    keys = {name: unquote(parts[part] or "") for name, part in zip(_KEY_NAMES, ("key", "secret"), strict=False)}
    return _Address(scheme, parts["bucket"], prefix, timeout, keys)


def _checked_prefix(path: str) -> str:
    prefix = path.strip("/")
    if prefix and not {"", ".", ".."}.isdisjoint(prefix.split("/")):
        raise _malformed("its prefix holds '//', '.' or '..'")
    return prefix


def _malformed(reason: str) -> ValueError:
    # No part of the URL is quoted: in a malformed one, any part may be a piece of a key.
    return ValueError(
        f"The store's bucket URL is malformed: {reason}. "
        "Write s3://bucket[/prefix][?timeout=seconds], or the same with gs:// or az://."
    )


def _objects(address: _Address, settings: Mapping[Any, Any]) -> ObjectStore:
    options: dict[str, Any] = {
        "prefix": address.prefix or None,
        # The services' own endpoints all use TLS, so HTTP is used only where an endpoint asks for it.
        "client_options": {"timeout": timedelta(seconds=address.timeout), "allow_http": True},
        "retry_config": _RETRIES,
    }
    if address.scheme == "gs":
        return GCSStore(address.bucket, **options)
    if address.scheme == "az":
        return AzureStore(address.bucket, **options)
    if keys := _s3_keys(address.keys, settings, os.environ):
        options["credential_provider"] = lambda: keys  # plain options would be mixed with the environment's token
    return S3Store(address.bucket, **options, **_s3_place(settings), conditional_put="etag")


def _s3_keys(*sources: Mapping[Any, Any]) -> S3Credential | None:
    """The keys of the first source that has any. With none, obstore asks for those of the machine's role."""
    for source in sources:
        key, secret, token = (_text(source, name) for name in _KEY_NAMES)
        if bool(key) != bool(secret):
            raise ValueError("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY must be given together")
        if key:
            return {"access_key_id": key, "secret_access_key": secret, "token": token or None, "expires_at": None}
    return None


def _s3_place(settings: Mapping[Any, Any]) -> dict[str, Any]:
    """The options for the region and the endpoint. Settings come before the environment."""
    in_environment = _text(os.environ, "AWS_REGION", "AWS_DEFAULT_REGION")
    region = _text(settings, "AWS_REGION_NAME") or in_environment or "us-east-1"
    if not re.fullmatch(r"[\w-]+", region, re.ASCII):
        raise ValueError("AWS_REGION_NAME or AWS_REGION must be the name of a region, such as eu-west-1")
    endpoint = _text(settings, "AWS_ENDPOINT_URL") or _text(os.environ, *_ENDPOINT_VARIABLES)
    if not endpoint and os.environ.keys().isdisjoint(_ENDPOINT_VARIABLES):
        return {"region": region}
    # CI systems leave a variable blank if they have no value for it, and obstore would take that for an address.
    endpoint = endpoint or f"https://s3.{region}.amazonaws.com"
    if not _ENDPOINT.fullmatch(endpoint):
        raise ValueError("AWS_ENDPOINT_URL must be http:// or https:// and a host, with no password")
    return {"region": region, "aws_endpoint_url_s3": endpoint}  # this option outranks all of the variables


def _text(source: Mapping[Any, Any], *names: str) -> str:
    """The first of these values that is not blank. One that was read from a file may end in a line break."""
    return next(filter(None, (str(source.get(name) or "").strip() for name in names)), "")
