"""All that a crawl holds of one page type."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from ..audit.baseline import Baseline
from ..checks.gate import Gate
from ..learning.recorded_pages import PageKeeper
from ..learning.sample_queue import SampleQueue
from ..learning.sampling import Sampler
from ..model.code import SpiderCode
from ..model.edited import strings_of
from ..model.knowledge import Knowledge
from ..policy import Policy
from ..store import transitions
from ..store.state import State
from ..wrapper.repair import Content
from .auditing import CrawlAudit
from .backoff import Backoff
from .incidents import IncidentDetector
from .inquiry import Inquiry
from .repeats import Repeats
from .setbacks import Setbacks


class PageType(Knowledge):
    """The pages that one callback of one spider reads on one site, such as `shop/parse_product@shop.test`.

    To its stored state it adds this crawl's counters: the samples that wait to be learned from, the pages whose verdict
    waits for the next ones, and the tally that the audit will judge.

    >>> page_type = PageType(State("shop", "parse_product", "shop.test"), {}, Policy())
    >>> page_type.state.name
    'shop/parse_product@shop.test'
    >>> page_type.progress("item:Product").pages
    0
    """

    def __init__(
        self, state: State, contents: Mapping[str, Content], policy: Policy, seed: Baseline | None = None
    ) -> None:
        """`seed` serves as the audit's baseline if no crawl has given one yet."""
        super().__init__(state, contents, policy)
        self.is_unread = False  # its store could not be read, so nothing says that a page is healthy
        self.has_tried_the_spider = False  # an edited one has been given a changed page as it is
        self.gate = Gate(self)
        self.backoff = Backoff(state)
        self.setbacks = Setbacks(self)
        self.inquiry = Inquiry(policy.most_rechecks)
        self.audit = CrawlAudit(state, policy, seed or Baseline())
        self.keeper = PageKeeper(self)
        self.incidents = IncidentDetector(self, self.audit, self.keeper)
        self.repeats = Repeats(self, self.incidents)
        self.samples = SampleQueue(self)
        self.sampler = Sampler(self, self.samples, self.incidents.has_met)

    def recognise(self, former_fingerprint: str, code: SpiderCode) -> None:
        """Take up what a store of format 1 knows of the running spider. Only its code can tell that it is the same."""
        if former_fingerprint in self.state.codes:
            self.update(partial(transitions.rename_code, former_fingerprint, code.fingerprint, strings_of(code)))
        if self.audit.seed.usual.code == former_fingerprint:
            self.audit.seed.usual.code = code.fingerprint
        if former_fingerprint in self.known_code:
            self.known_code.add(code.fingerprint)
