"""Calls a callback again on the rest of its page, as often as that helps."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator, Callable
from functools import partial
from inspect import isawaitable
from typing import Any

from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider
from scrapy.http import TextResponse
from scrapy.utils.misc import arg_to_iter

from ...healing.odd_records import may_resume
from ...model.visit import OddRecord
from ...page.text import printable
from ...privacy import masked
from ..buffer import OutputBuffer
from ..compat import callback_of, report_spider_error
from ..escort import Services
from ..slow_work import Stopped
from ..source import SpiderSource
from .rest import Rest, rest_of
from .scopes import own_steps

MOST_ODD_RECORDS = 20  # of one page; each costs a parse and a traceback in the log, and more are no longer odd
_SHOWN = 80  # characters of a record and of an exception's message


class Attempts:
    """Those of one callback on one page."""

    def __init__(self, buffer: OutputBuffer, services: Services, source: SpiderSource) -> None:
        self._buffer, self._services, self._source = buffer, services, source
        self._run = buffer.visit.run

    async def after(self, error: Exception, deliberate: Callable[[Exception], bool]) -> AsyncIterator[Any]:
        """What the callback gives of the records after the one on which it has raised. Never raises."""
        response = self._buffer.response
        while rest := await self._rest(response, error):
            self._run.odd_records.append(self._odd_record(rest, error))
            self._buffer.expect_repeats(rest.repeats_output)
            response = rest.response
            try:
                async for thing in _output(response, self._services.crawler):
                    yield thing
            except Exception as later:
                self._report(error := later)
                if deliberate(later):
                    return
            else:
                self._run.is_read_to_the_end = True
                return

    async def _rest(self, response: Any, error: Exception) -> Rest | None:
        buffer, work = self._buffer, self._services.work
        if len(self._run.odd_records) >= MOST_ODD_RECORDS or buffer.is_abandoned or self._source.raised(error):
            return None
        try:
            if not may_resume(buffer.visit, buffer.page_type.known):
                return None
            search = partial(rest_of, response, error, self._source.is_own, buffer.has_callbacks_output)
            return await work.run(search, work.healing)
        except Stopped:
            return None
        except Exception as fault:
            self._services.reporter.error(fault, "resuming a callback")
            return None

    def _odd_record(self, rest: Rest, error: Exception) -> OddRecord:
        last = own_steps(error, self._source.is_own)[-1]
        line = f"{os.path.basename(last.tb_frame.f_code.co_filename)}:{last.tb_lineno}"
        return OddRecord(_shown(rest.odd_record), _shown(f"{type(error).__name__}: {error}"), line)

    def _report(self, error: Exception) -> None:
        """The first exception goes Scrapy's usual way. Later ones must not close a crawl that would have gone on."""
        crawler = self._services.crawler
        if isinstance(error, CloseSpider) or not crawler.settings.getint("CLOSESPIDER_ERRORCOUNT"):
            report_spider_error(crawler, error, self._buffer.response)


def _shown(text: str) -> str:
    return printable(masked(text), _SHOWN)


async def _output(response: TextResponse, crawler: Crawler) -> AsyncIterator[Any]:
    assert response.request is not None
    result = callback_of(response.request, crawler)(response, **response.request.cb_kwargs)
    if isinstance(result, AsyncIterator):
        async for thing in result:
            yield thing
    else:
        for thing in arg_to_iter(await result if isawaitable(result) else result):
            yield thing
