"""Lets a spider's `start` set it up for its callbacks, although the pages come from elsewhere."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from dis import get_instructions
from inspect import unwrap
from types import CodeType, FunctionType
from typing import Any

from scrapy import Spider

_STARTS = ("start", "start_requests")
_LIBRARIES = ("scrapy", "scrapy_redis")


async def set_up(spider: Spider, start: AsyncIterator[Any]) -> None:
    """Run `start` as far as its first request, but only if it sets attributes: it may wait for a queue or a server."""
    if _sets_attributes_at_start(spider):
        with suppress(Exception):  # it may have set what is needed by then, and else a callback's error will tell
            await anext(start)


def _sets_attributes_at_start(spider: Spider) -> bool:
    steps = (step for code in _code_run_at_start(spider) for step in get_instructions(code))
    return any(step.opname == "STORE_ATTR" for step in steps)


def _code_run_at_start(spider: Spider) -> Iterator[CodeType]:
    """The project's own `start`, and those of the spider's methods that it names, but for callbacks."""
    methods = list(_own_methods(spider))
    starts = [code for name, code in methods if name in _STARTS]
    named = {name for code in starts for name in code.co_names}
    yield from starts
    yield from (code for name, code in methods if name in named and "response" not in code.co_varnames)


def _own_methods(spider: Spider) -> Iterator[tuple[str, CodeType]]:
    for base in type(spider).__mro__:
        if base.__module__.partition(".")[0] not in _LIBRARIES:
            functions = (pair for pair in vars(base).items() if isinstance(pair[1], FunctionType))
            yield from ((name, unwrap(function).__code__) for name, function in functions)
