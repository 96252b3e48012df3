"""The outcome of looking at one output of one page."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum

from ..repair.samples import Sample
from .merge import Edit
from .state import FieldReport, IncidentKind, Version


class Verdict(StrEnum):
    """From the least to the most alarming."""

    HEALTHY = "healthy"
    NO_DATA = "no_data"
    HEALED = "healed"
    PARTLY_HEALED = "partly_healed"
    FAILED = "failed"


@dataclass
class Review:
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
    passed_check: list[str] = field(
        default_factory=list
    )  # the fields that the cheap check saw, if that was all it took
    sample: Sample | None = None  # the page as recovery labelled it
    trusted: bool = False  # a repair may be learned from the sample
    adds_records: bool = False
