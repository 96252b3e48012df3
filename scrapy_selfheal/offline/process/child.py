"""The child process: a guarded crawl with no pipeline, feed, extension or closing handler of the project."""

from __future__ import annotations

import linecache
import os
import pickle
import sys
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.util import decode_source
from pathlib import Path
from traceback import walk_tb
from types import CodeType, SimpleNamespace
from typing import Any, NoReturn

from scrapy import Spider
from scrapy.core.scheduler import Scheduler
from scrapy.crawler import CrawlerProcess
from scrapy.settings import BaseSettings, default_settings
from scrapy.utils.misc import load_object
from scrapy.utils.project import data_path, get_project_settings
from scrapy.utils.spider import iter_spider_classes

from ...crawl import source
from ...crawl.addon import Addon
from ...crawl.settings import replace_settings
from ...model.code import SpiderCode
from ...page.text import printable
from ...privacy import secrets_among
from ...values import packing
from ..guarding.closing import ignore_closing_handlers
from ..guarding.drivers import DriverWatch
from ..guarding.guard import Guard, NotInTrial
from ..guarding.scratch import Scratch
from ..guarding.time_limit import TimeLimit
from ..job import Job, Outcome
from . import caches
from .clock import Clock
from .components import RUN_SETTING, Pages, ResultCollector, Run
from .parent import Order

_LAST = 1_000_000  # a place among the add-ons
_PAGES_PLACE = 544  # among the downloader middlewares: after restoring, before scrapy-poet
_OFF = {
    **dict.fromkeys(("LOG_FILE", "FEED_URI", "JOBDIR", "SELFHEAL_PROVENANCE_FIELD", "SELFHEAL_NOTIFY")),
    **dict.fromkeys(("LOG_ENABLED", "LOG_STDOUT", "RETRY_ENABLED", "ROBOTSTXT_OBEY"), False),
    **dict.fromkeys(("DEPTH_LIMIT", "SELFHEAL_CLOSE_AFTER_FAILURES"), 0),
    **{name: {} for name in ("FEEDS", "ITEM_PIPELINES", "EXTENSIONS", "EXTENSIONS_BASE")},
    **{name: {} for name in ("DOWNLOAD_HANDLERS", "DOWNLOAD_HANDLERS_BASE")},
    **{name: getattr(default_settings, name) for name in ("DUPEFILTER_CLASS", "STATS_CLASS")},
    "TWISTED_REACTOR_ENABLED": True,
    "ASYNCIO_EVENT_LOOP": None,  # uvloop would open sockets past the guard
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
        run: Run = settings[RUN_SETTING]
        spider_middlewares = _page_object_parts(settings["SPIDER_MIDDLEWARES"]) | {ResultCollector: 1}
        replace_settings(settings, _OFF | {"SPIDER_MIDDLEWARES": spider_middlewares, "SELFHEAL_STORE": run.job.store})
        if run.job.uses_cache:
            _download_from_cache(settings, run.job, run.scratch)
        else:
            _download_nothing(settings)
        if run.job.store:
            Addon().update_settings(settings)


def _download_from_cache(settings: BaseSettings, job: Job, scratch: Scratch) -> None:
    """The project's middlewares stay, as they may have had a part in what a request was cached under."""
    middlewares = {**settings["DOWNLOADER_MIDDLEWARES"], Pages: _PAGES_PLACE}
    path = job.cache_path or scratch.with_real_paths(os.path.abspath(data_path(settings["HTTPCACHE_DIR"])))
    # The copy of the cache, wherever that is, as some storages write to it even to read.
    cache = {"HTTPCACHE_DIR": str(scratch.copy_of(path))}
    storage = settings["HTTPCACHE_STORAGE"]
    found = caches.settings_for(Path(path), job.spider, storage, Path(tempfile.mkdtemp()))
    if found and _is_read_as_found(storage, found["HTTPCACHE_STORAGE"], job):
        cache = found
    replace_settings(settings, _CACHE | cache | {"DOWNLOADER_MIDDLEWARES": middlewares})


def _is_read_as_found(storage: Any, found: str, job: Job) -> bool:
    """A storage of the project's own may file its pages otherwise, or keep them elsewhere."""
    if storage in (caches.FILES, caches.DBM):
        return True
    return bool(job.cache_path) and not issubclass(load_object(storage), load_object(found))


def _download_nothing(settings: BaseSettings) -> None:
    middlewares = _page_object_parts(settings["DOWNLOADER_MIDDLEWARES"]) | {Pages: _PAGES_PLACE}
    replace_settings(settings, {"DOWNLOADER_MIDDLEWARES_BASE": {}, "DOWNLOADER_MIDDLEWARES": middlewares})


def _page_object_parts(components: Mapping[Any, Any]) -> dict[Any, Any]:
    """A callback that takes a page object cannot be called without them."""
    return {key: place for key, place in components.items() if "scrapy_poet" in str(key)}


def _work_in_copy(order: Order) -> None:
    scratch = order.code.scratch
    sys.path[:] = order.import_path
    os.chdir(scratch.copy_of(order.code.working_directory))
    os.environ["PWD"] = os.getcwd()
    os.environ["TMPDIR"] = tempfile.tempdir = str(scratch.temporary)
    # Libraries that Scrapy itself uses, such as tldextract, write there.
    cache_home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    os.environ["XDG_CACHE_HOME"] = str(scratch.copy_of(cache_home))


def _store_real_paths(scratch: Scratch) -> None:
    """A spider may make paths of `__file__`. In its fingerprint and its items, they must be what a crawl has."""
    pack, digest_arguments = packing.pack, source.arguments_digest

    def real(value: object) -> object:
        return scratch.with_real_paths(value) if type(value) is str else value

    def real_arguments(spider: Any) -> str:
        attributes: Any = SimpleNamespace(**{name: real(value) for name, value in vars(spider).items()})
        return digest_arguments(attributes)

    for module in (packing, source):
        vars(module)["pack"] = lambda value: pack(real(value))
    source.arguments_digest = real_arguments


def _pose_as(fingerprint: str, outcome: Outcome) -> None:
    """Then pages are restored just as for that version of the spider."""

    def posing_code(own_fingerprint: str, **facts: Any) -> SpiderCode:
        outcome.is_edited = own_fingerprint != fingerprint
        return SpiderCode(fingerprint, **facts)

    vars(source)["SpiderCode"] = posing_code


def _import_from(sources: Mapping[str, bytes], scratch: Scratch) -> None:
    """Have imports take these sources in place of the files at their paths."""
    get_code = SourceFileLoader.get_code

    def patched_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        patched = sources.get(os.path.realpath(scratch.with_real_paths(loader.path)))
        if patched is None:
            return get_code(loader, name)
        # Tracebacks take their lines from here. An entry without a time is never checked against its file.
        lines = [f"{line}\n" for line in decode_source(patched).split("\n")]
        linecache.cache[loader.path] = (len(patched), None, lines, loader.path)
        return loader.source_to_code(patched, loader.path)

    SourceFileLoader.get_code = patched_code  # type: ignore[method-assign, assignment]


def _spider_in_files(job: Job) -> type[Spider] | None:
    """Imports the job's spider files as `scrapy runspider` does, until one has the spider."""
    for path in filter(Path.is_file, map(Path, job.spider_files)):
        sys.path.insert(0, folder := str(path.absolute().parent))
        module = import_module(path.stem)
        sys.path.remove(folder)  # or a file beside the spider's would stand in for a library that is imported later
        for found in iter_spider_classes(module):
            if found.name == job.spider:
                return found
    return None


class _Child:
    def __init__(self, order: Order, tell_page: Callable[[], object]) -> None:
        self._order, self._job = order, order.job
        self._guard = Guard(order.code, [order.job.store] if order.job.store else [])
        clock = Clock(page.time for page in order.job.pages)
        time_limit = TimeLimit(order.job.time_limit, order.time_report)
        self._run = Run(order.job, order.code, time_limit, clock, tell_page, list(order.job.pages))

    def work(self) -> NoReturn:
        _work_in_copy(self._order)
        _store_real_paths(self._run.scratch)
        if self._job.poses_as:
            _pose_as(self._job.poses_as, self._run.outcome)
        ignore_closing_handlers(may_run=lambda module: module.startswith("scrapy_selfheal."))
        _import_from(self._job.sources, self._run.scratch)
        DriverWatch(self._job.allowed_drivers, self._stop_at_driver).install()
        self._guard.install()
        self._run.time_limit.renew()
        try:
            self._crawl()
        except BaseException as error:  # the project's code may even call `sys.exit`
            self._finish(self._in_words(error))
        self._finish("it was stopped before the end")

    def _crawl(self) -> None:
        job, outcome, settings = self._job, self._run.outcome, get_project_settings()
        settings.setdict(dict(job.settings), "cmdline")
        self._run.secrets |= secrets_among(job.arguments) | secrets_among(settings)
        replace_settings(
            settings, _OFF | {"ADDONS": {**settings.getdict("ADDONS"), _Offline: _LAST}, RUN_SETTING: self._run}
        )
        loader = load_object(settings["SPIDER_LOADER_CLASS"]).from_settings(settings.frozencopy())
        outcome.spiders = list(map(str, loader.list()))
        spider = loader.load(job.spider) if job.spider in outcome.spiders else _spider_in_files(job)
        if spider:
            outcome.attributes = frozenset([*dir(spider), str(getattr(spider, "selfheal_page_type", ""))])
        if job.only_looks:
            self._finish()
        if spider is None:
            self._finish("this project has none of that name")
        process = CrawlerProcess(settings)
        process.crawl(spider, **job.arguments).addCallbacks(lambda _: self._finish(), self._failed_to_start)
        process.start(install_signal_handlers=False)

    def _failed_to_start(self, failure: Any) -> NoReturn:
        if isinstance(failure.value, NotInTrial) or self._guard.refusals:
            self._finish(self._in_words(failure.value))
        self._finish(f"{self._in_words(failure.value)}. If it needs arguments, give them with -a NAME=VALUE")

    def _stop_at_driver(self, name: str) -> NoReturn:
        """At once, as the next line may connect, and an exception could be caught."""
        place = self._order.code.running_place(past_imports=True) or "a library"
        self._finish(
            f"{place} loads {name}, whose compiled code could write to a database or a server unguarded. "
            f"If the spider does no harm with it, add --allow-driver {name}"
        )

    def _in_words(self, error: BaseException) -> str:
        if isinstance(error, NotInTrial):
            return str(error)
        lines = [(frame.f_code.co_filename, line) for frame, line in walk_tb(error.__traceback__)]
        place = self._order.code.first_place(reversed(lines))
        words = printable(self._run.describe(error), 400)
        return f"{words} (at {place})" if place else words

    def _finish(self, failure: str = "") -> NoReturn:
        """A normal exit would run the project's `atexit` functions and `__del__`, and wait for its threads."""
        outcome = self._run.outcome
        outcome.failure, outcome.refusals = failure or outcome.failure, self._guard.refusals
        try:
            self._order.answer.write_bytes(pickle.dumps(outcome))
        except Exception as error:
            os.write(2, f"\n{error!r}\n".encode())
        os._exit(0)


def main() -> None:
    """Carry out the `Order` in the file that the command line names."""
    progress = os.dup(1)
    os.dup2(2, 1)  # what the spider prints is no progress
    _Child(pickle.loads(Path(sys.argv[1]).read_bytes()), partial(os.write, progress, b".")).work()


if __name__ == "__main__":
    main()
