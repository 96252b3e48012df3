"""The outcome of looking at a page, and at each of its outputs."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

from ..recovery.inputs import MatchHistory
from ..store.state import FieldReport, IncidentKind, Version
from ..wrapper.samples import Sample
from .compare import Edit
from .page import CrawledPage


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

    pages: int  # in a row
    at_close: int = 0  # enough pages, if the crawl ends on them; 0 if none are
    fields: frozenset[str] = frozenset()  # a page that gives one rightly ends the run; without any, one with the output


@dataclass(frozen=True)
class OutputResult:
    """Of one output of one page."""

    output: str
    verdict: Verdict = Verdict.HEALTHY
    edits: tuple[Edit, ...] = ()
    version: Version | None = None  # the wrapper that stood in for the spider, or tried to
    confidence: float = 1.0
    # For people
    incident: IncidentKind | None = None
    doubt: Doubt | None = None
    known_incident: str = ""  # the key of the incident that the page belongs to, if that is known
    fields: Mapping[str, FieldReport] = field(default_factory=dict)
    lacking: Mapping[str, float] = field(default_factory=dict)  # by field that was always there: items without it
    tolerated: float = 0.0  # the share of items that may lack such a field by chance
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
    # For the next pages
    headings: str | None = None  # the table headings under which the values stood
    tried: tuple[Hashable, ...] = ()  # the reasons for which the page got, or was spared, a closer look
    matches: MatchHistory | None = None  # if recovery ran
    is_tentative: bool = False  # the pages that follow may show what recovery is unsure of

    @classmethod
    def failure(cls, output: str, detail: str) -> OutputResult:
        return cls(output, Verdict.FAILED, incident="failure", detail=detail, refused=True)

    @property
    def created(self) -> int:
        return sum(edit.is_new for edit in self.edits)

    @property
    def is_extracted(self) -> bool:
        """Whether its edits are the work of examples, and no healing."""
        return self.incident is None or self.doubt is not None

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
class PageResult:
    page: CrawledPage
    results: tuple[OutputResult, ...]

    @property
    def worst(self) -> OutputResult:
        if len(self.results) == 1:
            return self.results[0]
        return max(self.results, key=lambda result: _SEVERITY[result.verdict], default=OutputResult(""))

    @property
    def has_edits(self) -> bool:
        return any(result.edits for result in self.results)

    @property
    def verdict(self) -> Verdict:
        verdict = self.worst.verdict
        return Verdict.PARTLY_HEALED if verdict == Verdict.FAILED and self.has_edits else verdict
