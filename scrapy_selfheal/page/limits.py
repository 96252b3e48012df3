"""The error that ends work on a page past a limit."""

from __future__ import annotations

from time import monotonic


class PageTooLarge(Exception):
    """The message names the limit."""


def check_time(deadline: float) -> None:
    if monotonic() > deadline:
        raise PageTooLarge("recovery ran out of time")
