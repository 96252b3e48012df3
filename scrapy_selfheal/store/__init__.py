"""What was learned, kept between crawls and shared between workers, in a directory or in Redis."""

from scrapy_selfheal.store.base import FORMAT, DocumentWrite, Store, blob_name, copy_store, key_for
from scrapy_selfheal.store.errors import StoreCorrupt, StoreError, StoreTooNew, StoreUnavailable
from scrapy_selfheal.store.opening import open_store

__all__ = [
    "FORMAT",
    "DocumentWrite",
    "Store",
    "StoreCorrupt",
    "StoreError",
    "StoreTooNew",
    "StoreUnavailable",
    "blob_name",
    "copy_store",
    "key_for",
    "open_store",
]
