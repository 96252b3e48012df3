"""A spider's messages on their way. They are stored before they are sent, and stay until every service has them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from copy import deepcopy
from functools import partial
from hashlib import sha256
from time import time

from ...store.base import Store
from ...store.errors import StoreCorrupt, StoreTooNew
from ...store.notices import Message, Notices, SpiderNotices, change_notices, read_notices
from ...store.page_types import state_at
from ...store.state import State
from .news import Crawl, News
from .sender import LONGEST_RUN, Delivery, deliver

_MOST_WAITING = 10  # messages of a spider; while a service stays away, the oldest give way
_CLAIM = 2 * LONGEST_RUN  # seconds, after which a worker that was sending is taken for dead
_DIGEST_BYTES = 2  # enough to tell a few URLs apart, and too few to confirm a guess at a password


class Outbox:
    """Its methods wait for the store and for the services, and raise a `StoreError`."""

    def __init__(self, store: Store, crawl: Crawl, urls: Sequence[str]) -> None:
        self._store, self._crawl, self._urls = store, crawl, urls

    def send_news(self, troubled: Collection[str]) -> list[tuple[int, Delivery]]:
        """`troubled` are the keys of page types with incidents. Returns what was tried, with its URL's number from 1.

        A URL that is new to the store is tried even without news, so that a mistake shows before the day it counts.
        """
        notices, messages = self._claim_messages(troubled)
        due = {
            number: Delivery(url, list(map(_arguments, _unsent(messages, url))))
            for number, url in enumerate(self._urls, 1)
            if _unsent(messages, url) or _digest(url) not in notices.understood
        }
        tried = deliver(list(due.values())) if due else []
        if messages or tried:
            change_notices(self._store, partial(self._note_outcomes, messages, tried))
        outcomes = list(zip(due, tried, strict=True))
        return outcomes + self.send_news(troubled) if self._have_more_come(messages) else outcomes

    def _have_more_come(self, claimed: list[Message]) -> bool:
        """Whether another worker has left its news to us, as we were sending."""
        if not claimed:
            return False
        waiting = read_notices(self._store).of(self._crawl.spider).outbox
        return not {message.id for message in claimed}.issuperset(message.id for message in waiting)

    def _claim_messages(self, troubled: Collection[str]) -> tuple[Notices, list[Message]]:
        """Add the news to the outbox. Returns what was stored before, and the messages that are ours to send.

        Incidents are read after the notices, and all is done again if another worker has changed those meanwhile.
        So no worker takes for over, or for new, what another has just told.
        """
        while True:
            notices = read_notices(self._store)
            before = notices.of(self._crawl.spider)
            after = self._with_news(before, troubled)
            is_ours = bool(after.outbox) and after.claimed_until < time()
            if is_ours:
                after.claimed_until = time() + _CLAIM
            if after == before or change_notices(self._store, partial(self._replace, before, after)):
                return notices, after.outbox if is_ours else []

    def _with_news(self, told: SpiderNotices, troubled: Collection[str]) -> SpiderNotices:
        keys = {trouble.key for change in told.changes for trouble in change.troubles}.union(troubled)
        news = News(self._crawl, deepcopy(told.changes), self._states(keys))
        return SpiderNotices(news.changes, [*told.outbox, *news.messages][-_MOST_WAITING:], told.claimed_until)

    def _states(self, keys: Collection[str]) -> dict[str, State | None]:
        """None for one that cannot be read. One that was forgotten is left out."""
        states: dict[str, State | None] = {}
        for key in keys:
            try:
                if state := state_at(self._store, key):
                    states[key] = state
            except (StoreCorrupt, StoreTooNew):
                states[key] = None
        return states

    def _replace(self, before: SpiderNotices, after: SpiderNotices, notices: Notices) -> bool:
        is_as_read = notices.of(self._crawl.spider) == before
        if is_as_read:
            notices.spiders[self._crawl.spider] = after
        return is_as_read

    def _note_outcomes(self, claimed: list[Message], tried: list[Delivery], notices: Notices) -> bool:
        notices.add_understood([_digest(delivery.url) for delivery in tried if delivery.is_understood])
        if not claimed:
            return True
        stored = notices.of(self._crawl.spider)
        for delivery in tried:
            sent = {message.id for message in _unsent(claimed, delivery.url)[: delivery.sent]}
            for message in stored.outbox:
                if message.id in sent:
                    message.sent_to.append(_digest(delivery.url))
        everywhere = set(map(_digest, self._urls))
        stored.outbox = [message for message in stored.outbox if not everywhere.issubset(message.sent_to)]
        stored.claimed_until = 0
        return True


def _unsent(messages: list[Message], url: str) -> list[Message]:
    return [message for message in messages if _digest(url) not in message.sent_to]


def _arguments(message: Message) -> dict[str, str]:
    """As Apprise takes it."""
    return {"title": message.title, "body": message.body, "notify_type": message.tone}


def _digest(url: str) -> int:
    return int.from_bytes(sha256(url.encode("utf-8", "replace")).digest()[:_DIGEST_BYTES])
