"""The outcome of looking at a page, and at each of its outputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from ..store.state import FieldReport, Incident, IncidentKind, Version
from ..values.packing import is_blank
from ..wrapper.samples import Sample
from .merge import Edit
from .visit import Visit

NEXT_PAGE = ":next"  # ends the name of an output that leads to the next page


class Verdict(StrEnum):
    """From the least to the most alarming."""

    HEALTHY = "healthy"
    NO_DATA = "no_data"
    HEALED = "healed"
    PARTLY_HEALED = "partly_healed"
    FAILED = "failed"


_SEVERITY = {verdict: rank for rank, verdict in enumerate(Verdict)}


@dataclass
class Review:
    """Of one output of one page."""

    output: str
    verdict: Verdict = Verdict.HEALTHY
    edits: list[Edit] = field(default_factory=list)
    version: Version | None = None  # the wrapper that was used
    confidence: float = 1.0
    incident: IncidentKind | None = None
    known_incident: str = ""  # the key of the incident that a repaired wrapper stands for
    fields: dict[str, FieldReport] = field(default_factory=dict)
    shifts: list[str] = field(default_factory=list)
    detail: str = ""
    teaches: bool = False  # the spider's items are worth learning from
    provisional: bool = False  # but only if the spider is then seen to work as before
    passed_check: list[str] = field(default_factory=list)  # the fields that the cheap check saw, if that was all
    sample: Sample | None = None  # the page as recovery labelled it
    trusted: bool = False  # a repair may be learned from the sample
    adds_records: bool = False
    weak_evidence: bool = False  # more pages may show a field that recovery left out
    refused: bool = False  # records were found, but were not made into items or requests

    @classmethod
    def failure(cls, output: str, detail: str) -> Review:
        return cls(output, Verdict.FAILED, incident="failure", detail=detail, refused=True)

    def refuse(self, edits: Sequence[Edit], reason: str) -> None:
        """Take back edits that cannot be made."""
        if not edits:
            return
        undone = set(map(id, edits))
        self.edits = [edit for edit in self.edits if id(edit) not in undone]
        self.verdict = Verdict.PARTLY_HEALED if self.edits else Verdict.FAILED
        self.detail, self.trusted, self.refused = reason, False, True
        if not self.edits or self.incident is None or self.known_incident:
            # What is wrong here is no part of a change that a repair has dealt with.
            self.incident, self.known_incident, self.fields = "failure", "", {}


class Conclusion:
    """Of a whole page."""

    def __init__(self, visit: Visit, reviews: list[Review]) -> None:
        self.visit, self.reviews = visit, reviews
        self.flagged: list[tuple[Incident, Review]] = []  # incidents met for the first time in this crawl
        self.has_edits = any(review.edits for review in reviews)

    @property
    def worst(self) -> Review:
        if len(self.reviews) == 1:
            return self.reviews[0]
        return max(self.reviews, key=lambda review: _SEVERITY[review.verdict], default=Review(""))

    @property
    def verdict(self) -> Verdict:
        verdict = self.worst.verdict
        return Verdict.PARTLY_HEALED if verdict == Verdict.FAILED and self.has_edits else verdict

    @property
    def is_blank(self) -> bool:
        """Whether something is missing of which neither the spider nor we found a trace."""
        worst = self.worst
        if worst.verdict == Verdict.NO_DATA:
            return True
        if worst.verdict != Verdict.FAILED or self.has_edits or worst.refused or worst.fields:
            return False
        return all(map(is_blank, self.visit.outputs.get(worst.output, ())))
