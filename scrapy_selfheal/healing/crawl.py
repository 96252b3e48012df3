"""What a page's way needs of the crawl that it runs in. Threads, locks, timers and I/O are all behind this."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol, TypeVar

from ..checks.outputs import PageCheck
from ..model.code import SpiderCode
from ..model.finding import Finding
from ..model.known import Template
from ..model.page import Page
from ..model.restoration import Restoration
from ..model.visit import Visit
from ..store.state import Layout
from ..ways.task import OldPages
from .incidents import Settled

T = TypeVar("T")


class Crawl(Protocol):
    """As one page sees it."""

    # Slow work

    async def in_thread(self, work: Callable[[], T]) -> T:
        """`work` must change nothing, as it is given up if the crawl is told to stop."""

    async def learn_all(self) -> None:
        """Learn from every full batch and every stored sample, whatever that costs."""

    async def wait_for_learning(self) -> None:
        """Until the batches that are full have been learned from."""

    async def train_classifiers(self, page: Page) -> None:
        """Those that a page in question needs."""

    # The store

    async def old_pages(self, layout: Layout, code: SpiderCode) -> OldPages:
        """With the layout's plan, which is made and stored when it is first asked for."""

    async def template(self, layout: Layout, code: SpiderCode) -> Template:
        """That of a layout, with its stored pages."""

    async def refresh(self) -> None:
        """Read what other workers and people have stored."""

    async def check_repairs(self) -> None:
        """The same before a repair is used, as a person may just have rolled it back."""

    def share_proof(self) -> None:
        """Start to store a new proof, so that other workers need no rechecks of their own."""

    # Other pages

    async def let_later_pages_pass(self, count: int) -> bool:
        """Go on after so many other pages in question, or once none is under way. Returns whether any passed."""

    async def wait_for_other_pages(self, is_settled: Callable[[], bool]) -> None:
        """Until they have settled something, or none is under way."""

    def can_fetch(self, old: Page) -> bool:
        """Whether a known page may be fetched again, in the way in which this one was fetched."""

    async def fetch(self, old: Page) -> Page | None:
        """None if it cannot be had, or its address now leads to another kind of page."""

    def tell_of_rechecks(self, count: int, outcome: str) -> None:
        """`outcome` completes the log's sentence."""

    # The callback

    def check_bytes(self, restoration: Restoration) -> None:
        """Raises `CannotSplice` if the response cannot be given a restored text."""

    @property
    def check(self) -> PageCheck:
        """What has taken the callback's output, once that has run."""

    def pass_on(self, visit: Visit) -> tuple[Finding, ...]:
        """Let the output go on, with the edits of its findings. Returns those, without the edits that failed."""

    def report(self, settled: list[Settled]) -> None:
        """Tell of the pages whose verdict has become final."""
