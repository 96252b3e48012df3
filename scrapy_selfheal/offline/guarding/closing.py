"""Keeps the handlers of closing signals from running. They send or save what a real crawl has found."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from pydispatch import dispatcher  # type: ignore[import-untyped]
from scrapy import signals

# A handler of `spider_idle` saves what was found, or keeps the spider open. One of `Any` hears them all.
_CLOSING_SIGNALS = (signals.spider_idle, signals.spider_closed, signals.engine_stopped, dispatcher.Any)


def ignore_closing_handlers(may_run: Callable[[str], bool]) -> None:
    """From now on, connect no handler of a closing signal unless `may_run` allows the name of its module."""
    connect = dispatcher.connect

    def connect_unless_closing(receiver: Any, signal: Any = dispatcher.Any, *arguments: Any, **options: Any) -> None:
        function = receiver.func if isinstance(receiver, partial) else receiver
        if signal not in _CLOSING_SIGNALS or may_run(str(getattr(function, "__module__", ""))):
            connect(receiver, signal, *arguments, **options)

    dispatcher.connect = connect_unless_closing
