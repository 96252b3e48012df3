"""When a crawl sends its news: once all is saved, and earlier if it runs for long."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from time import time

from scrapy.utils.defer import deferred_from_coro

from ...store.base import Store, key_for
from ...store.state import State
from ...wording import plural
from ..registry import PageTypeRegistry
from ..reporter import Reporter
from ..settings import Options
from ..slow_work import SlowWork, Stopped
from ..waiting import Event, Turns
from .news import Crawl
from .outbox import Outbox
from .sender import Delivery

_LOOK = 120.0  # seconds between looks at a running crawl: time for a repair to be learned, and other page types met
_NO_APPRISE = "SELFHEAL_NOTIFY needs the apprise package, so nothing is sent: install scrapy-selfheal[notify]."


class Notifier:
    """It starts when it is made. It never raises, and no page ever waits for it."""

    def __init__(
        self,
        spider: str,
        options: Options,
        store: Store,
        registry: PageTypeRegistry,
        reporter: Reporter,
        work: SlowWork,
    ) -> None:
        self._registry, self._reporter, self._work = registry, reporter, work
        crawl = Crawl(spider, registry.crawl, registry.started, time(), options.heals)
        self._outbox = Outbox(store, crawl, options.notify_urls)
        self._turns, self._closed = Turns(), Event()
        self._can_send = find_spec("apprise") is not None
        if self._can_send:
            deferred_from_coro(self._watch())
        else:
            reporter.log(logging.WARNING, _NO_APPRISE)

    async def _watch(self) -> None:
        """A crawl may never close. Its incidents are told once they have stayed the same from one look to the next."""
        seen: set[tuple[str, int, str]] = set()
        may_have_news = False
        while not await self._closed.wait(_LOOK):
            earlier, seen = seen, _incidents(self._registry.states)
            # An incident may reach the store late, so each look asks again until all are over and that is sent.
            may_have_news |= bool(seen)
            if may_have_news and seen == earlier and await self._send():
                may_have_news = bool(seen)

    async def close(self) -> None:
        self._closed.set()
        if self._can_send:
            await self._send()

    async def _send(self) -> bool:
        """Returns whether all went well. After a stop signal there is no time, and the next crawl tells the news."""
        states = [*self._registry.known.values(), *self._registry.states]
        troubled = {key_for(state.spider, state.callback, state.site) for state in states if state.is_troubled}
        if self._work.is_stopping:
            return False
        try:
            async with self._turns:
                tried = await self._work.save(partial(self._outbox.send_news, troubled))
        except Stopped:
            return False
        except Exception as error:
            self._reporter.error(error, "notifying")
            return False
        for number, delivery in tried:
            self._tell(number, delivery)
        return all(delivery.sent == len(delivery.messages) for _, delivery in tried)

    def _tell(self, number: int, delivery: Delivery) -> None:
        """A URL is a secret, so it goes by its number."""
        name = f"URL {number} of SELFHEAL_NOTIFY"
        if delivery.sent:
            self._reporter.log(logging.INFO, f"Sent {plural(delivery.sent, 'message')} to {name}.")
        if problem := _problem(delivery):
            advice = "To see why, run `apprise -vv -b Test URL`. What is not sent is tried again in the next crawl."
            self._reporter.once((name, problem), logging.WARNING, f"{name} {problem}. {advice}")


def _incidents(states: Sequence[State]) -> set[tuple[str, int, str]]:
    """Those that are not closed."""
    every = ((state.name, incident) for state in states for incident in state.whole_incidents)
    return {(name, incident.number, incident.status) for name, incident in every if incident.status != "closed"}


def _problem(delivery: Delivery) -> str:
    if delivery.is_understood is None:
        return "was not tried, as the process that runs Apprise failed"
    if not delivery.is_understood:
        return "is not one that Apprise can use"
    return "refused a message, or did not answer" if delivery.sent < len(delivery.messages) else ""
