"""How pages wait: for each other, for threads, and for slow callbacks. No wait here holds up a crawl for long."""

from __future__ import annotations

from collections import deque
from collections.abc import AsyncIterator, Callable
from typing import Any

from scrapy.utils.defer import deferred_from_coro, maybe_deferred_to_future
from twisted.internet.defer import Deferred

from .compat import Timer, call_later


class Gate:
    """Opens once, for one waiter at a time. It works under every reactor, and without one."""

    def __init__(self) -> None:
        self.is_open = False
        self._waiter: Deferred[bool] | None = None

    def open(self) -> None:
        self.is_open = True
        if waiter := self._waiter:
            # Not at once: a long line of pages would wake each other recursively.
            call_later(0, lambda: _wake(waiter))

    async def wait(self, seconds: float | None = None) -> bool:
        """Returns whether the gate is open."""
        if not self.is_open:
            waiter: Deferred[bool] = Deferred()
            self._waiter = waiter
            timer = None if seconds is None else call_later(seconds, lambda: _wake(waiter, timed_out=True))
            timed_out = await maybe_deferred_to_future(waiter)
            self._waiter = None
            if timer and not timed_out:
                timer.cancel()
        return self.is_open


def _wake(waiter: Deferred[bool], timed_out: bool = False) -> None:
    if not waiter.called:
        waiter.callback(timed_out)


class Line:
    """While a page waits for a thread, later pages queue behind it, so that output keeps its order.

    A page that is at the head for longer than its patience loses that right, and everyone goes on.
    """

    def __init__(self) -> None:
        self.turns: deque[Turn] = deque()
        self._timer: Timer | None = None

    def join(self, turn: Turn) -> None:
        self.turns.append(turn)
        if len(self.turns) == 1:
            self.admit()

    def leave(self, turn: Turn) -> None:
        if self.turns and self.turns[0] is turn:
            self.turns.popleft()
            self.admit()
        elif turn in self.turns:
            self.turns.remove(turn)

    def admit(self) -> None:
        """Let the head through, and start its time."""
        if self._timer:
            self._timer.cancel()
        self._timer = call_later(self.turns[0].patience, self._dissolve) if self.turns else None
        if self.turns:
            self.turns[0].open()

    def _dissolve(self) -> None:
        turns, self.turns, self._timer = self.turns, deque(), None
        for turn in turns:
            turn.open()


class Turn(Gate):
    """One page's place in the line. Most pages never take it."""

    def __init__(self, line: Line) -> None:
        super().__init__()
        self.patience = 0.0
        self._line = line

    async def take(self, patience: float) -> None:
        line, self.patience = self._line, patience
        if line.turns and line.turns[0] is self:
            line.admit()
        else:
            self.is_open = False
            line.join(self)
            await self.wait()

    def leave(self) -> None:
        self._line.leave(self)


PAUSE = object()


async def with_pauses(things: AsyncIterator[Any], patience: Callable[[], float | None]) -> AsyncIterator[Any]:
    """The same things, and PAUSE whenever the next one takes longer than `patience` allows."""
    things = aiter(things)
    while True:
        seconds = patience()
        if seconds is None:
            outcome = await _next(things, Gate())
        else:
            step = deferred_from_coro(_next(things, arrived := Gate()))
            if not await arrived.wait(max(seconds, 0)):
                yield PAUSE
            outcome = await maybe_deferred_to_future(step)
        thing, error = outcome
        if isinstance(error, StopAsyncIteration):
            return
        if error is not None:
            raise error
        yield thing


async def _next(things: AsyncIterator[Any], arrived: Gate) -> tuple[Any, Exception | None]:
    try:
        return await anext(things), None
    except Exception as error:
        return None, error
    finally:
        arrived.open()
