"""The errors that end work on a page."""

from __future__ import annotations

from time import monotonic


class PageTooLarge(Exception):
    """The message names the limit."""


class CannotSplice(Exception):
    """An edit cannot be written into a page's source without changing something else. The message says what."""


def check_time(deadline: float) -> None:
    if monotonic() > deadline:
        raise PageTooLarge("recovery ran out of time")
