"""What recovery makes of a page."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..changes import ChangeKey
from ..values.fields import Row


@dataclass(frozen=True)
class FieldMatch:
    """How sure we are of a field's values, and why."""

    confidence: float
    reason: str
    evidence: str = ""  # why they are taken for the same thing as the old ones


@dataclass(frozen=True)
class Proposal:
    """Values that may be a field's, though nothing proves it."""

    key: ChangeKey  # by which a person approves it
    change: str  # in words
    texts: list[str]


@dataclass
class Recovered:
    """The records that have been found on a page, and how sure each field is. `Located` adds where they came from."""

    heads: list[int] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    found: dict[str, FieldMatch] = field(default_factory=dict)  # the fields that were found
    doubtful: dict[str, float] = field(default_factory=dict)  # where we abstain: the chance that the field is there
    proposed: dict[str, Proposal] = field(default_factory=dict)
    weak_evidence: bool = False  # a field that we leave out has some chance of being there
    support: dict[str, float] = field(default_factory=dict)  # for each field, the chance that the spider is right
    confidence: float = 0.0  # that these are the page's records

    def chance(self, name: str) -> float:
        return self.found[name].confidence if name in self.found else self.doubtful.get(name, 0.0)
