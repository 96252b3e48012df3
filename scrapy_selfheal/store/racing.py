"""Writing without a lock: a write that another has come before is refused, and is tried again."""

import random
import time
from collections.abc import Callable

from .errors import StoreUnavailable

_FIRST_PAUSE = 0.002  # seconds
_LEAST_TRIES = 100  # about as many fit in the time that is given, as no pause is longer than such a part of it
_JITTER = random.SystemRandom()  # leaves a spider's seeded random numbers alone


def race(try_write: Callable[[], bool], seconds: float, place: str) -> None:
    """Call `try_write` until it returns True. Raises `StoreUnavailable`, naming the `place`, after `seconds`."""
    deadline = time.monotonic() + seconds
    pause = _FIRST_PAUSE
    while not try_write():
        if time.monotonic() > deadline:
            raise StoreUnavailable(f"Cannot write {place}: other writers kept changing it for {seconds:g} s")
        time.sleep(_JITTER.uniform(0, pause))
        pause = min(2 * pause, seconds / _LEAST_TRIES)
