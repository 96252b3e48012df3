"""The outcome of looking at a page, and at each of its outputs."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TYPE_CHECKING

from ..data.model import Moves
from ..page.tree import Element
from ..proof.model import Proof
from ..proof.writing import Ways
from ..recovery.inputs import MatchHistory
from ..store.state import FieldReport, IncidentKind, Method, OldLayout, Version
from ..wrapper.samples import Sample
from .compare import Edit
from .correcting import Misled
from .page import CrawledPage

if TYPE_CHECKING:
    from .history import StoredWrapper
    from .layouts import Suspicion
    from .proven import ProvenEdit


class Verdict(StrEnum):
    """From the least to the most alarming."""

    HEALTHY = "healthy"
    NO_DATA = "no_data"
    HEALED = "healed"
    PARTLY_HEALED = "partly_healed"
    FAILED = "failed"


_SEVERITY = {verdict: rank for rank, verdict in enumerate(Verdict)}


@dataclass(frozen=True)
class Doubt:
    """Trouble that healthy sites also show now and then. It is an incident only if it lasts."""

    pages: int  # in a row; if a crawl ends on fewer, its audit decides
    is_suspect: bool = True  # or else the life of a site explains it as well, and only the audit can tell


@dataclass(frozen=True)
class OutputResult:
    """Of one output of one page."""

    output: str
    verdict: Verdict = Verdict.HEALTHY
    edits: tuple[Edit, ...] = ()
    version: Version | None = None  # the wrapper that stood in for the spider, or tried to
    confidence: float = 1.0
    restored: Method | None = None  # the edits were made to the page, and the callback gave the output
    records: int = 0  # that a restored page has
    # For people
    incident: IncidentKind | None = None
    doubt: Doubt | None = None
    known_incident: str = ""  # the key of the incident that the page belongs to, if that is known
    fields: Mapping[str, FieldReport] = field(default_factory=dict)
    lacking: Mapping[str, float] = field(default_factory=dict)  # by field that was always there: items without it
    suspends: str = ""  # as an incident has it
    shifts: tuple[str, ...] = ()
    detail: str = ""
    refused: bool = False  # records were found, and not made into items or requests
    # For learning
    sound: frozenset[str] = frozenset()  # the fields that the spider gave, with values of the usual form
    teaches: bool = False  # the spider's items are worth learning from
    skipped: bool = False  # the spider passed over records that it could read
    withheld: tuple[str, ...] = ()  # the fields that it could read, and left out
    superseded: bool = False  # the developer has put another output in this one's place
    sample: Sample | None = None  # the page as recovery labelled it
    traces: frozenset[str] = frozenset()  # the fields that it found there, or was unsure of
    trusted: bool = False  # a repair may be learned from the sample
    parent: StoredWrapper | None = None  # what the repair starts from, if no stored wrapper
    # For the next pages
    headings: str | None = None  # the table headings under which the values stood
    tried: tuple[Hashable, ...] = ()  # the reasons for which the page got, or was spared, a closer look
    matches: MatchHistory | None = None  # if recovery ran
    moves: Moves | None = None  # the same, in JSON
    is_tentative: bool = False  # the pages that follow may show what recovery is unsure of

    @classmethod
    def failure(cls, output: str, detail: str) -> OutputResult:
        return cls(output, Verdict.FAILED, incident="failure", detail=detail, refused=True)

    @property
    def created(self) -> int:
        return sum(edit.is_new for edit in self.edits)

    @property
    def has_proposals(self) -> bool:
        return any(report.proposal for report in self.fields.values())

    @property
    def healed_or_proposed(self) -> set[str]:
        """The names of such fields."""
        proposed = {name for name, report in self.fields.items() if report.proposal}
        return proposed.union(*(edit.fields for edit in self.edits))

    @property
    def beside_others(self) -> bool:
        """Whether its new records stand among some that the spider gives by itself."""
        return any(edit.index >= 0 for edit in self.edits)

    @property
    def is_extracted(self) -> bool:
        """Whether its edits are the work of examples, and no healing."""
        return self.incident is None or self.doubt is not None

    @property
    def is_by_repair(self) -> bool:
        """Whether its page was restored with a stored repair, and has nothing to add to that."""
        return bool(self.restored and self.version and self.version.is_repair and not self.trusted)

    @property
    def is_spiders_own(self) -> bool:
        """Whether the spider was right, with no help from us."""
        return self.incident is None and self.version is None

    def without(self, edits: Collection[Edit], reason: str) -> OutputResult:
        """The result if some of its edits cannot be made."""
        if not edits:
            return self
        undone = set(map(id, edits))
        left = tuple(edit for edit in self.edits if id(edit) not in undone)
        verdict = Verdict.PARTLY_HEALED if left else Verdict.FAILED
        result = replace(self, verdict=verdict, edits=left, detail=reason, doubt=None, trusted=False, refused=True)
        if left and self.incident == "change" and not self.known_incident:
            return result
        # What is wrong here is no part of a change that a repair has dealt with.
        return replace(result, incident="failure", known_incident="", fields={}, lacking={})


@dataclass(frozen=True)
class LostData:
    """What a callback used to take from JSON, and is not given."""

    paths: Mapping[str, FieldReport]
    is_proven: bool  # some were there so often that their loss needs no other sign
    explains_edits: bool  # the values may be filled in from the mark-up
    is_notice: bool = False  # the response only says something, as an error does

    @property
    def change(self) -> str:
        return next((report.change for report in self.paths.values()), "")


@dataclass(frozen=True)
class Restoration:
    """What was done, before its callback ran, about a page that the callback may not be able to read."""

    layout: OldLayout
    html: str = ""  # what the callback gets in its place, if anything
    results: tuple[OutputResult, ...] = ()
    tried: tuple[OutputResult, ...] = ()  # the decisions, before any edit was made
    is_complete: bool = False  # the callback's reads are proven to give all that was found
    is_watched: bool = False  # a wrapper can judge the page's output
    unsure: frozenset[str] = frozenset()  # outputs that the callback computes from records which we do not know
    is_trial: bool = False  # the spider has been edited, and gets the real page
    broken: tuple[int, ...] = ()  # the keys of the reads that give less than they did
    misled: Misled = field(default_factory=Misled)  # what was not corrected
    is_decoded_anew: bool = False  # its text is the body as UTF-8
    root: Element | None = None  # `html`, parsed; it is the callback's alone
    suspicion: Suspicion | None = None  # if restoring was tried, or is skipped
    is_skipped: bool = False  # pages like it have been tried in vain
    lost: LostData | None = None
    proven: ProvenEdit | None = None  # what may be repeated on pages like it
    is_left: bool = False  # other pages work, so it shows a state or another kind of record, and is not healed
    proof: Proof | None = None  # that it shows a change
    ways: Ways | None = None  # in which a translation was written into it
    is_confirmed: bool = False  # known records have confirmed every new place that it reads from
    left_out: frozenset[str] = frozenset()  # the keys of items that the callback makes of reads which it does not get
    settled: frozenset[str] = frozenset()  # the outputs for which a translation gives the callback all that there is

    @property
    def repairs(self) -> Hashable:
        """Tells the changed layouts of one old layout apart."""
        return self.layout.key, next((own.version.number for own in self.results if own.restored and own.version), 0)


@dataclass(frozen=True)
class PageResult:
    page: CrawledPage
    results: tuple[OutputResult, ...]
    restoration: Restoration | None = None

    def with_result(self, result: OutputResult) -> PageResult:
        """In the place of its output's own."""
        others = (own for own in self.results if own.output != result.output)
        return replace(self, results=(*others, result))

    @property
    def has_incident(self) -> bool:
        return any(result.incident for result in self.results)

    @property
    def doubt(self) -> Doubt | None:
        """What keeps the page undecided. Nothing does if it has trouble that is certain."""
        doubts = [result.doubt for result in self.results if result.incident]
        return min(filter(None, doubts), key=lambda doubt: doubt.pages) if doubts and all(doubts) else None

    @property
    def is_restored(self) -> bool:
        return self.restoration is not None and bool(self.restoration.html)

    @property
    def worst(self) -> OutputResult:
        if len(self.results) == 1:
            return self.results[0]
        return max(self.results, key=lambda result: _SEVERITY[result.verdict], default=OutputResult(""))

    @property
    def has_edits(self) -> bool:
        return any(result.edits for result in self.results)

    @property
    def _gave_anything(self) -> bool:
        return bool(self.page.outputs) or any(result.created and not result.restored for result in self.results)

    @property
    def verdict(self) -> Verdict:
        """A page is healed only if its callback ran to the end, and something came of it."""
        verdict = self.worst.verdict
        if verdict == Verdict.HEALED and self.page.raised:
            return Verdict.PARTLY_HEALED if self._gave_anything else Verdict.NO_DATA
        if verdict == Verdict.HEALED and not self._gave_anything:
            return Verdict.NO_DATA
        return Verdict.PARTLY_HEALED if verdict == Verdict.FAILED and self.has_edits else verdict
