"""The one way to wait, and its two uses: for a page's turn, and for a slow callback."""

from __future__ import annotations

from collections import deque
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from functools import partial
from time import monotonic
from typing import Any

from scrapy.utils.defer import deferred_from_coro, maybe_deferred_to_future
from twisted.internet.defer import Deferred

from .compat import Timer, call_later

_LONGEST_WAIT, GLANCE = 30.0, 0.02  # seconds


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


@dataclass(eq=False)
class _Aside:
    """One that has given up its turn until something has happened."""

    is_due: Callable[[], bool]
    turn: Event = field(default_factory=Event)
    has_given_up: bool = False


class Turns:
    """A lock that is given in the order of asking. Its holder may step aside for those behind it."""

    def __init__(self) -> None:
        self.is_taken = False
        self._queue: deque[Event] = deque()
        self._aside: list[_Aside] = []

    def __len__(self) -> int:
        """How many wait for it, without those that have stepped aside."""
        return len(self._queue)

    async def __aenter__(self) -> None:
        if self.is_taken:
            self._queue.append(turn := Event())
            await turn.wait()
        self.is_taken = True

    async def __aexit__(self, *error: object) -> None:
        self._pass_on()

    async def step_aside(self, is_due: Callable[[], bool], is_over: Callable[[], bool]) -> None:
        """Give up the turn, and have it back first of all once `is_due`, or once waiting `is_over`."""
        self._aside.append(aside := _Aside(is_due))
        self._pass_on()
        patience = Patience(is_over, _LONGEST_WAIT)
        while not await aside.turn.wait(GLANCE):
            aside.has_given_up |= patience.has_run_out()
            if not self.is_taken:
                self._pass_on()

    def _pass_on(self) -> None:
        due = next((aside for aside in self._aside if aside.has_given_up or aside.is_due()), None)
        self.is_taken = bool(due or self._queue)
        if due:
            self._aside.remove(due)
            due.turn.set()
        elif self._queue:
            self._queue.popleft().set()


class Patience:
    """For a wait on other pages, which ends when none is under way, and at the latest after some seconds."""

    def __init__(self, is_idle: Callable[[], bool], seconds: float) -> None:
        self._is_idle, self._deadline = is_idle, monotonic() + seconds
        self._was_idle = False

    def has_run_out(self) -> bool:
        """Ask at each glance. Between two downloads the engine is idle for a moment, so one is not enough."""
        was_idle, self._was_idle = self._was_idle, self._is_idle()
        return (was_idle and self._was_idle) or self.is_overdue

    @property
    def is_overdue(self) -> bool:
        return monotonic() > self._deadline


PAUSE = object()


async def with_pauses(things: AsyncIterator[Any], timeout: Callable[[], float | None]) -> AsyncIterator[Any]:
    """The same things, and PAUSE whenever the next one takes longer than `timeout` allows, which may shrink."""
    things = aiter(things)
    while True:
        if timeout() is None:
            outcome = await _next(things, Event())
        else:
            step = deferred_from_coro(_next(things, arrived := Event()))
            while not await arrived.wait(min(seconds := max(timeout() or 0, 0), GLANCE)):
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
