"""What people have been told of each spider, and what they have yet to be. This is part of the store's format."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Literal

import msgspec
from msgspec import Struct

from .base import DocumentWrite, Store
from .errors import StoreCorrupt

NOTICES = "notices"  # no page type has this key, as theirs end in a hash
_MOST_UNDERSTOOD = 100  # URLs; one that drops out is only checked again

Tone = Literal["warning", "failure", "success"]  # as Apprise names them


class Trouble(Struct, frozen=True, order=True, array_like=True):
    """One incident of one page type."""

    key: str
    number: int
    site: str
    place: str  # the page type in words, which outlast it if it is forgotten


class ToldChange(Struct):
    """One change of a site, with the incidents that it has caused in any of a spider's page types."""

    troubles: list[Trouble]
    since: str  # the start of the crawl that told it
    told_at: float  # seconds since 1970
    needs_person: bool


class Message(Struct, omit_defaults=True):
    """An alert that waits to be sent."""

    id: str
    title: str
    body: str
    tone: Tone
    sent_to: list[int] = []  # digests of the URLs that have taken it


class SpiderNotices(Struct, omit_defaults=True):
    """What has been told of one spider, and what has yet to be."""

    changes: list[ToldChange] = []  # those that are not over
    outbox: list[Message] = []  # the oldest first
    claimed_until: float = 0  # in seconds since 1970: so long, one worker sends the outbox and the others leave it


class Notices(Struct, omit_defaults=True):
    """The document that holds the notices of all spiders."""

    spiders: dict[str, SpiderNotices] = {}
    understood: list[int] = []  # digests of the URLs that Apprise has been seen to accept

    def of(self, spider: str) -> SpiderNotices:
        return self.spiders.setdefault(spider, SpiderNotices())

    def add_understood(self, digests: Collection[int]) -> None:
        self.understood = list(dict.fromkeys([*self.understood, *digests]))[-_MOST_UNDERSTOOD:]


_DECODER = msgspec.json.Decoder(Notices)  # on import: see `codec`


def read_notices(store: Store) -> Notices:
    """Read the notices. Damaged ones start anew, as a message that comes twice is better than none ever again."""
    try:
        return _decoded(store.read(NOTICES))
    except StoreCorrupt:
        store.delete(NOTICES)
        return Notices()


def change_notices(store: Store, change: Callable[[Notices], bool]) -> bool:
    """Change the notices atomically, and return whether they were changed.

    `change` may be called again, and returns False to leave them as they are.
    """
    is_changed = False

    def update(document: bytes | None) -> DocumentWrite | None:
        nonlocal is_changed
        notices = _decoded(document)
        is_changed = change(notices)
        notices.spiders = {name: its for name, its in notices.spiders.items() if its.changes or its.outbox}
        return DocumentWrite(msgspec.json.format(msgspec.json.encode(notices)), {}, ()) if is_changed else None

    store.update(NOTICES, update)
    return is_changed


def copy_notices(source: Store, target: Store) -> None:
    """Copy the notices, so that a store which has moved tells no change again, and still tells its end.

    The target's own ones stay.
    """
    told = read_notices(source).spiders

    def add_told(notices: Notices) -> bool:
        notices.spiders = told | notices.spiders
        return bool(told)

    change_notices(target, add_told)


def _decoded(document: bytes | None) -> Notices:
    try:
        return _DECODER.decode(document) if document else Notices()
    except msgspec.DecodeError as error:
        raise StoreCorrupt(f"{NOTICES} cannot be read: {error}") from error
