"""What the subcommands share: the settings, the store and the terminal."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Mapping, Sequence
from functools import cached_property

from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings, Settings

from ..api.documents import Document, Fetching, is_url
from ..api.examples.files import open_page
from ..api.late_learning import learn_kept_samples
from ..api.listing import Listed, find, matching, page_types, readable
from ..crawl.settings import Options, store_location
from ..offline.job import Job
from ..policy import Policy
from ..privacy import secrets_among
from ..store import open_store
from ..store.base import Store
from ..store.errors import StoreError
from ..store.page_types import PageTypeStore
from .parser import BadInput
from .terminal import Terminal


class Session:
    """One run of the command. It opens stores as they are needed, and closes them at its end."""

    def __init__(self, settings: Settings, terminal: Terminal, may_make_store: bool = False) -> None:
        self.settings, self.terminal = settings, terminal
        self._may_make_store = may_make_store
        self._opened: list[Store] = []

    @cached_property
    def store(self) -> Store:
        """The project's store. One that the command line names must exist, as a mistyped one would look healthy."""
        store = self.open(None)
        is_named = self.settings.getpriority("SELFHEAL_STORE") == SETTINGS_PRIORITIES["cmdline"]
        if is_named and not self._may_make_store and not store.exists():
            raise BadInput(f"There is no store at {store.location}. Check its name: a crawl or `learn` makes one.")
        return store

    def open(self, location: str | None) -> Store:
        try:
            location = store_location(self.settings) if location is None else location
            self._opened.append(open_store(location, self.settings))
        except ValueError as error:
            raise BadInput(str(error)) from None
        return self._opened[-1]

    @cached_property
    def policy(self) -> Policy:
        try:
            return Options.from_settings(self.settings).policy
        except ValueError as error:
            raise BadInput(str(error)) from None

    def page_type(self, name: str) -> PageTypeStore:
        return self.learned([find(self.store, name)])[0].page_type_store(self.store)

    def learned(self, listed: list[Listed]) -> list[Listed]:
        """Learn from the samples that crawls have left for later, and return these page types as they then are."""
        late = [entry for entry in readable(listed) if entry.state.unlearned]
        if not late:
            return listed
        type_stores = [entry.page_type_store(self.store) for entry in late]
        try:
            with self.terminal.progress("Learning", len(late)) as advance:
                learn_kept_samples(type_stores, self.policy, advance)
        except StoreError as error:  # such as one that may only be read
            self.terminal.note(f"Some samples are still not learned from. {error}")
        states = {type_store.key: type_store.state() for type_store in type_stores}
        return [Listed(entry.key, states.get(entry.key) or entry.content) for entry in listed]

    def of_spider_or_matching(self, name: str | None) -> list[Listed]:
        """The page types of the spider with this name; or else those that the name matches; with no name, all."""
        listed = page_types(self.store)
        if not name or not listed:
            return listed
        return [entry for entry in readable(listed) if entry.state.spider == name] or matching(self.store, name)

    def selection(self, names: Sequence[str]) -> list[Listed]:
        """All the page types that any of the names matches; with no name, all."""
        if not names:
            return page_types(self.store)
        return list({entry.key: entry for name in names for entry in matching(self.store, name)}.values())

    def page(self, page: str, url: str) -> Document:
        if url and not is_url(url):
            raise BadInput("--url must start with http:// or https://.")
        return open_page(page, self.download, url)

    def download(self, urls: Sequence[str]) -> Mapping[str, Document]:
        from .download import download

        with self.terminal.progress("Downloading", len(urls)) as advance:
            return download(urls, self.settings, advance)

    def fetch(self, procedure: Fetching[None]) -> None:
        from .download import fetch

        with self.terminal.progress("Downloading") as advance:
            fetch(procedure, self.settings, advance)

    def job(self, spider: str, options: Namespace) -> Job:
        """A job for a child process, with the settings and options that were given on the command line."""
        if not all("=" in argument for argument in options.arguments):
            raise BadInput("-a takes NAME=VALUE.")
        given = [name for name in self.settings if self.settings.getpriority(name) == SETTINGS_PRIORITIES["cmdline"]]
        settings = {
            str(name): self.settings[name] for name in given if not isinstance(self.settings[name], BaseSettings)
        }
        arguments = dict(argument.split("=", 1) for argument in options.arguments)
        return Job(spider, arguments, settings, time_limit=options.time_limit, allowed_drivers=options.allow_driver)

    def secrets(self, job: Job) -> frozenset[str]:
        """The secrets among the project's settings and a job's arguments."""
        return frozenset(secrets_among(self.settings) | secrets_among(job.arguments))

    def close(self) -> None:
        for store in self._opened:
            store.close()
