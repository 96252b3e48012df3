"""The one way to wait, and its two uses: for a page's turn, and for a slow callback."""

from __future__ import annotations

from collections import deque
from collections.abc import AsyncIterator, Callable
from functools import partial
from time import monotonic
from typing import Any

from scrapy.utils.defer import deferred_from_coro, maybe_deferred_to_future
from twisted.internet.defer import Deferred

from .compat import Timer, call_later

_LONGEST_WAIT, _GLANCE = 30.0, 0.02  # seconds


class Event:
    """Is set once. It works under every reactor, and without one."""

    def __init__(self) -> None:
        self.is_set = False
        self._waiters: list[Deferred[None]] = []

    def set(self) -> None:
        self.is_set = True
        for waiter in self._waiters:
            call_later(0, partial(_wake, waiter))  # not at once: a chain of waiters would wake each other recursively

    async def wait(self, seconds: float | None = None) -> bool:
        """Returns whether it is set."""
        if not self.is_set:
            waiter: Deferred[None] = Deferred()
            self._waiters.append(waiter)
            timers: list[Timer] = []

            def time_out() -> None:
                timers.clear()
                _wake(waiter)

            timers += [] if seconds is None else [call_later(seconds, time_out)]
            await maybe_deferred_to_future(waiter)
            for timer in timers:  # it may have fired since the event woke us
                timer.cancel()
            self._waiters.remove(waiter)
        return self.is_set


def _wake(waiter: Deferred[None]) -> None:
    if not waiter.called:
        waiter.callback(None)


class Turns:
    """A lock that is given in the order of asking. Work that needs no waiting for can be left with it."""

    def __init__(self) -> None:
        self.is_taken = False
        self._queue: deque[Event | Callable[[], None]] = deque()
        self._count = 0  # of the turns asked for
        self._postponed: deque[tuple[int, Event]] = deque()  # each with the count from which it is due

    def __len__(self) -> int:
        return len(self._queue)

    def run(self, work: Callable[[], None]) -> None:
        """Now, or when all that asked before are done. `work` must not raise."""
        if self.is_taken:
            self._queue.append(work)
        else:
            work()

    async def __aenter__(self) -> None:
        if self.is_taken:
            self._queue.append(turn := Event())
            await turn.wait()
        self.is_taken = True
        self._count += 1

    async def __aexit__(self, *error: object) -> None:
        self._pass_on()

    async def let_others_pass(self, turns: int, is_over: Callable[[], bool]) -> bool:
        """Give up the turn, and have it back after so many others, or once `is_over`. Returns whether any passed."""
        count, deadline, idle = self._count, monotonic() + _LONGEST_WAIT, 0
        self._postponed.append(entry := (count + turns, turn := Event()))
        self._pass_on()
        while not await turn.wait(_GLANCE):
            # Between two downloads the engine is idle for a moment, so one glance is not enough.
            idle = idle + 1 if is_over() else 0
            if (idle > 1 or monotonic() > deadline) and not self.is_taken and self._postponed[0] is entry:
                self._postponed.popleft()
                self.is_taken = True
                break
        return self._count > count

    def _pass_on(self) -> None:
        if self._postponed and self._postponed[0][0] <= self._count:
            self._postponed.popleft()[1].set()
            return
        while self._queue:
            following = self._queue.popleft()
            if isinstance(following, Event):
                following.set()
                return
            following()
        self.is_taken = False


PAUSE = object()


async def with_pauses(things: AsyncIterator[Any], timeout: Callable[[], float | None]) -> AsyncIterator[Any]:
    """The same things, and PAUSE whenever the next one takes longer than `timeout` allows, which may shrink."""
    things = aiter(things)
    while True:
        if timeout() is None:
            outcome = await _next(things, Event())
        else:
            step = deferred_from_coro(_next(things, arrived := Event()))
            while not await arrived.wait(min(seconds := max(timeout() or 0, 0), _GLANCE)):
                if not seconds:
                    yield PAUSE
                    break
            outcome = await maybe_deferred_to_future(step)
        thing, error = outcome
        if isinstance(error, StopAsyncIteration):
            return
        if error is not None:
            raise error
        yield thing


async def _next(things: AsyncIterator[Any], arrived: Event) -> tuple[Any, Exception | None]:
    try:
        return await anext(things), None
    except Exception as error:
        return None, error
    finally:
        arrived.set()
