"""What has been done to a changed page before its callback runs."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

from ..changes import Change
from ..page.tree import Element
from ..proof.model import Proof
from ..proof.writing import Ways
from ..store.state import FieldReport, Layout
from .finding import Finding
from .page import Page


class Treatment(Enum):
    """How a page in question was dealt with."""

    PASSED = auto()  # nothing could or might be tried
    TRIED = auto()  # the ways of restoring have had it, with or without success
    REPEATED = auto()  # it got the edit that pages like it have proven
    SKIPPED = auto()  # pages like it have been tried in vain
    LEFT = auto()  # other pages work, so it shows a state or another kind of record
    TRIAL = auto()  # the spider has been edited, and gets the real page to show whether it can read it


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
    """What was done about a page that its callback may not be able to read."""

    layout: Layout
    treatment: Treatment = Treatment.TRIED
    proof: Proof | None = None  # that the page shows a change

    # What the callback gets in the page's place, if anything
    html: str = ""
    root: Element | None = None  # `html`, parsed; it is the callback's alone
    is_decoded_anew: bool = False  # its text is the body as UTF-8
    made_by: tuple[str, ...] = ()  # the names of the ways that edited it, as far as others could take their place

    findings: tuple[Finding, ...] = ()
    tried: tuple[Finding, ...] = ()  # the decisions, before any edit was made
    misleading: tuple[Change, ...] = ()  # what was not corrected
    lost: LostData | None = None
    is_complete: bool = False  # the callback's reads are proven to give all that was found
    unsure: frozenset[str] = frozenset()  # outputs that the callback computes from records which we do not know
    routine: Routine | None = None  # what may be repeated on pages like it

    # Of a page that was translated
    ways: Ways | None = None  # in which the translation was written into it
    is_confirmed: bool = False  # known records have confirmed every new place that it reads from
    left_out: frozenset[str] = frozenset()  # the keys of items that the callback makes of reads which it does not get
    settled: frozenset[str] = frozenset()  # the outputs for which the callback gets all that there is

    @property
    def repairs(self) -> Hashable:
        """Tells the changed layouts of one old layout apart."""
        numbers = (finding.version.number for finding in self.findings if finding.restored and finding.version)
        return self.layout.key, next(numbers, 0)

    @property
    def needs_proof(self) -> bool:
        """Whether the page has been edited by more than a correction of pure form, or has values proposed."""
        if self.made_by or any(finding.proposed_fields for finding in self.findings):
            return True
        return bool(self.html) and any(finding.restored not in (None, "corrected") for finding in self.findings)

    @property
    def falls_short(self) -> bool:
        """Whether a search has left the callback without something that it needs, or may need."""
        is_unsure = any(finding.proposed_fields or finding.notes.is_tentative for finding in self.tried)
        return self.treatment == Treatment.TRIED and (is_unsure or not self.is_complete)

    @property
    def to_be_filled_in(self) -> set[str]:
        """The outputs whose values were found, and could not be written into the page."""
        return set() if self.html else {finding.output for finding in self.tried if finding.edits}

    @property
    def was_in_vain(self) -> bool:
        """Whether a search of the page has neither restored it nor shown what it is."""
        if self.treatment != Treatment.TRIED or self.html:
            return False
        if any(finding.incident == "no data" for finding in self.tried):
            return False
        return not (self.lost and (self.lost.is_notice or self.lost.explains_edits or self.findings))


class Steps(Protocol):
    """What a way of restoring did to one page, without any of its values."""

    def edited(self, page: Page) -> Page | None:
        """The same, done to another page. None if that needs more, or would be harmed by it."""

    def gives_the_same(self, edited: Page, restoration: Restoration) -> bool:
        """Whether what `edited` has made is, for the callback, just what restoring in full has."""

    @property
    def classes(self) -> frozenset[int]:
        """Digests of the class names that its repairs have met."""


@dataclass(frozen=True)
class Routine:
    """An edit that has given just what restoring in full does, on so many `pages`. Their like get only this."""

    steps: Steps
    example: Restoration  # without what only its own page had
    code: str
    patterns: frozenset[Hashable]  # of its pages' changes and addresses
    marks: frozenset[int]
    pages: int = 1
