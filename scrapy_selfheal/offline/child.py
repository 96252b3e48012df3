"""The child process: a crawl that reaches no network, pipeline, feed or extension of the project."""

from __future__ import annotations

import os
import pickle
import sys
from collections.abc import Mapping
from functools import partial
from importlib import import_module
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from scrapy import Spider
from scrapy.core.scheduler import Scheduler
from scrapy.crawler import CrawlerProcess
from scrapy.settings import BaseSettings, default_settings
from scrapy.utils.misc import load_object
from scrapy.utils.project import get_project_settings
from scrapy.utils.spider import iter_spider_classes

from ..crawl.addon import Addon
from ..crawl.settings import replace_settings
from .components import RUN, Pages, Run, Watch
from .job import Job, Outcome

_LAST = 1_000_000
_OFF = {
    **dict.fromkeys(("LOG_FILE", "FEED_URI", "JOBDIR", "SELFHEAL_PROVENANCE_FIELD")),
    **dict.fromkeys(("LOG_ENABLED", "LOG_STDOUT", "RETRY_ENABLED", "ROBOTSTXT_OBEY"), False),
    **dict.fromkeys(("DEPTH_LIMIT", "SELFHEAL_CLOSE_AFTER_FAILURES"), 0),
    **{name: {} for name in ("FEEDS", "ITEM_PIPELINES", "EXTENSIONS", "EXTENSIONS_BASE")},
    **{name: {} for name in ("DOWNLOAD_HANDLERS", "DOWNLOAD_HANDLERS_BASE")},
    **{name: getattr(default_settings, name) for name in ("DUPEFILTER_CLASS", "STATS_CLASS")},
    "TWISTED_REACTOR_ENABLED": True,
    "SCHEDULER": Scheduler,  # as it is not the default setting, later crawls are not measured by this one
    "CONCURRENT_REQUESTS": 1,
    "SELFHEAL_MODE": "heal",
    "SELFHEAL_RESTORE": True,
}
_CACHE = {
    "HTTPCACHE_ENABLED": True,
    "HTTPCACHE_IGNORE_MISSING": True,
    "HTTPCACHE_EXPIRATION_SECS": 0,
    "HTTPCACHE_POLICY": default_settings.HTTPCACHE_POLICY,
}


class _Offline:
    """The last add-on, so that it also overrules the spider's own settings and those of other add-ons."""

    def update_settings(self, settings: BaseSettings) -> None:
        job: Job = settings[RUN].job
        spider, downloader = (
            _page_object_parts(settings[name]) for name in ("SPIDER_MIDDLEWARES", "DOWNLOADER_MIDDLEWARES")
        )
        if job.uses_cache:  # they may have had a part in what a request was cached under
            downloader = dict(settings["DOWNLOADER_MIDDLEWARES"])
        replace_settings(settings, _OFF | (_CACHE if job.uses_cache else {"DOWNLOADER_MIDDLEWARES_BASE": {}}))
        replace_settings(settings, {"SPIDER_MIDDLEWARES": spider | {Watch: 1}, "SELFHEAL_STORE": job.store})
        downloader[Pages] = 544  # after restoring, before scrapy-poet
        replace_settings(settings, {"DOWNLOADER_MIDDLEWARES": downloader})
        if job.store:
            Addon().update_settings(settings)


def _page_object_parts(components: Mapping[Any, Any]) -> dict[Any, Any]:
    """A callback that takes a page object cannot be called without them."""
    return {key: place for key, place in components.items() if "scrapy_poet" in str(key)}


def _refuse_connections(event: str, arguments: tuple[Any, ...]) -> None:
    """A callback may fetch something by itself. Windows makes its socket pairs by a connection within the process."""
    if event in ("socket.connect", "socket.getaddrinfo") and "socketpair" not in sys._getframe(1).f_code.co_name:
        raise OSError("nothing is downloaded while a spider is tried on stored pages")


def _import_from(sources: Mapping[str, bytes]) -> None:
    get_code = SourceFileLoader.get_code

    def patched_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        source = sources.get(os.path.realpath(loader.path))
        return get_code(loader, name) if source is None else loader.source_to_code(source, loader.path)

    SourceFileLoader.get_code = patched_code  # type: ignore[method-assign, assignment]


def _spider_class(job: Job, settings: BaseSettings) -> type[Spider] | None:
    loader = load_object(settings["SPIDER_LOADER_CLASS"]).from_settings(settings.frozencopy())
    if job.spider in loader.list():
        return loader.load(job.spider)  # type: ignore[no-any-return]
    for path in filter(Path.is_file, map(Path, job.spider_files)):  # as `scrapy runspider` has it
        sys.path.insert(0, str(path.resolve().parent))
        for found in iter_spider_classes(import_module(path.stem)):
            if found.name == job.spider:
                return found
    return None


def _crawl(job: Job, progress: int) -> Outcome:
    _import_from(job.sources)
    sys.addaudithook(_refuse_connections)
    run, settings = Run(job, partial(os.write, progress, b".")), get_project_settings()
    settings.setdict(dict(job.settings), "cmdline")
    replace_settings(settings, _OFF | {"ADDONS": {**settings.getdict("ADDONS"), _Offline: _LAST}, RUN: run})
    spider = _spider_class(job, settings)
    if spider is None:
        return Outcome(failure="this project has none of that name")
    process, failures = CrawlerProcess(settings), list[Any]()
    process.crawl(spider, **job.arguments).addErrback(failures.append)
    if not failures:
        process.start()
    if failures:
        return Outcome(failure=f"{failures[0].value!r}. If it needs arguments, give them with -a NAME=VALUE")
    return run.outcome


def main() -> None:
    exchange, progress = Path(sys.argv[1]), os.dup(1)
    os.dup2(2, 1)  # what the spider prints is no progress
    sys.path[:], job = pickle.loads(exchange.read_bytes())
    exchange.write_bytes(pickle.dumps(_crawl(job, progress)))


if __name__ == "__main__":
    main()
