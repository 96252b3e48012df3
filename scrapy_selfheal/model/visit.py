"""One page on its way through a crawl."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..reads.model import Read
from ..reads.replay import Replay
from ..store.state import Layout
from ..values.packing import Item
from .diagnosis import Diagnosis
from .finding import Doubt, Finding, Verdict
from .page import Page
from .restoration import Restoration, Treatment

Recipes = Callable[[str], dict[str, Any]]  # from an output's name, how to make one

_SEVERITY = {verdict: rank for rank, verdict in enumerate(Verdict)}


@dataclass(frozen=True)
class OddRecord:
    """One on which a callback has failed, before it went on with the rest of the page."""

    text: str
    exception: str
    line: str  # with its file


@dataclass
class CallbackRun:
    """What a callback has made of a page."""

    outputs: dict[str, list[Item]] = field(default_factory=dict)  # by name: plain copies of its items and requests
    passed_on: dict[str, list[Item]] = field(default_factory=dict)  # the same as they went on, healed or not
    raised: bool = False
    raised_on_purpose: bool = False  # by a `raise` statement of its own
    raised_at: str = ""  # a digest of the first exception's class and lines
    raises_as_ever: bool = False  # it raised just so in its first crawl
    odd_records: list[OddRecord] = field(default_factory=list)
    is_read_to_the_end: bool = False  # although it raised: it has had all but the odd records
    reads: Mapping[int, Read] | None = None  # by key; None unless the page is sampled
    queries: Collection[str] = ()  # its JMESPath, likewise
    refused_links: set[str] = field(default_factory=set)  # the outputs of which some requests were not let through
    recipes: Recipes = lambda _: {}

    @property
    def has_failed(self) -> bool:
        """Whether the callback raised as it did not on good pages."""
        return self.raised and not self.raises_as_ever

    @property
    def raised_by_choice(self) -> bool:
        """Whether it would have raised on a page that it can read."""
        return self.raised_on_purpose or self.raises_as_ever

    @property
    def is_silent(self) -> bool:
        """Whether the callback raised, or gave nothing of any kind."""
        return self.raised or not self.outputs


@dataclass(eq=False)
class Visit:
    """A page, what was done to it, and what its callback gave. Each step of its way fills in one part.

    For a product page whose `.price` has become `.cost`:

    - `diagnosis` has one change: the read `.price::text` no longer matches;
    - `restoration` has the page with `price` put back;
    - `run` has the item that the callback made of that;
    - `findings` has one, which says that the item was healed.
    """

    page: Page
    number: int = 0  # among this crawl's pages of its type
    is_sampled: bool = False  # its reads are recorded, and it gets a close look
    is_readable: bool = True  # or else only its output is audited, as that of a PDF is
    may_edit: bool = False  # the callback may be given another page in its place
    follows_a_doubt: bool = False  # an earlier page is in question, and what that will show is not known yet
    requested_at: float = 0  # by any clock that all the crawl's pages share; the site served it between the two
    received_at: float = 0
    response: Any = None  # the caller's own object for the page, for signals

    replays: list[Replay] = field(default_factory=list)  # that detectors have made, before the callback
    known_as: Sequence[Layout] = ()  # the layouts as which it has passed the gate, if it has
    diagnosis: Diagnosis | None = None
    restoration: Restoration | None = None
    run: CallbackRun = field(default_factory=CallbackRun)
    findings: tuple[Finding, ...] = ()

    def with_findings(self, findings: Iterable[Finding]) -> Visit:
        return replace(self, findings=tuple(findings))

    def only_with(self, finding: Finding) -> Visit:
        """As the example of some trouble, without what was done to its page."""
        return replace(self, restoration=None, findings=(finding,))

    def was(self, treatment: Treatment) -> bool:
        return self.restoration is not None and self.restoration.treatment == treatment

    @property
    def is_restored(self) -> bool:
        return self.restoration is not None and bool(self.restoration.html)

    @property
    def has_incident(self) -> bool:
        return any(finding.incident for finding in self.findings)

    @property
    def has_edits(self) -> bool:
        return any(finding.edits for finding in self.findings)

    @property
    def doubt(self) -> Doubt | None:
        """What keeps the page undecided. Nothing does if it has trouble that is certain."""
        doubts = [finding.doubt for finding in self.findings if finding.incident]
        if not all(doubts):
            return None
        return min(filter(None, doubts), key=lambda doubt: doubt.pages, default=None)

    @property
    def worst(self) -> Finding | None:
        return max(self.findings, key=lambda finding: _SEVERITY[finding.verdict], default=None)

    @property
    def verdict(self) -> Verdict:
        """A page is healed only if its callback ran as far as ever, and something came of it."""
        worst = self.worst
        if worst is None:
            return Verdict.HEALTHY
        if worst.verdict == Verdict.FAILED and self.has_edits:
            return Verdict.PARTLY_HEALED
        if worst.verdict != Verdict.HEALED:
            return worst.verdict
        if not self._gave_anything:
            return Verdict.NO_DATA
        return Verdict.PARTLY_HEALED if self.run.has_failed else Verdict.HEALED

    @property
    def _gave_anything(self) -> bool:
        return bool(self.run.outputs) or any(finding.created and not finding.restored for finding in self.findings)
