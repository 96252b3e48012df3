"""What has been found on a page, for one of its subjects."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any

from ..data.model import Moves
from ..outputs import Subject
from ..recovery.inputs import MatchHistory
from ..store.state import FieldReport, IncidentKind, Method, Version
from ..values.packing import Item
from ..wrapper.samples import Sample

EVERY_RECORD = -1


class Verdict(StrEnum):
    """From the least to the most alarming."""

    HEALTHY = "healthy"
    NO_DATA = "no_data"
    HEALED = "healed"
    PARTLY_HEALED = "partly_healed"
    FAILED = "failed"


@dataclass(frozen=True)
class Doubt:
    """Trouble that healthy sites also show now and then. It is an incident only if it lasts."""

    pages: int  # in a row; if a crawl ends on fewer, its audit decides
    is_suspect: bool = True  # or else the life of a site explains it as well, and only the audit can tell


@dataclass(frozen=True)
class Edit:
    """Values of a located row that the spider is owed: in one of the records that it has, or as a new record."""

    fields: list[str]
    change: str  # what has changed in the page that explains the edit, in words
    row: int = EVERY_RECORD  # among the located ones
    index: int = EVERY_RECORD  # among the spider's records; for a new one, that of the one before it, or -1
    is_new: bool = False


@dataclass(frozen=True)
class ItemEdit(Edit):
    """An edit that is made to the callback's output, with the top-level keys that it sets or deletes."""

    values: Item = field(default_factory=dict)
    deleted: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class ForLearning:
    """What a page has to teach of one subject."""

    teaches: bool = False  # the spider's items are worth learning from
    skipped: bool = False  # the spider passed over records that it could read
    withheld: tuple[str, ...] = ()  # the fields that it could read, and left out
    superseded: bool = False  # the developer has put another output in this one's place
    sample: Sample | None = None  # the page as recovery labelled it
    traces: frozenset[str] = frozenset()  # the fields that recovery found there, or was unsure of
    trusted: bool = False  # a repair may be learned from the sample


@dataclass(frozen=True)
class ForLaterPages:
    """What spares the crawl's next pages some work, or tells them more."""

    sound: frozenset[str] = frozenset()  # the fields that the spider gave, with values of the usual form
    headings: str | None = None  # the table headings under which the values stood
    tried: tuple[Hashable, ...] = ()  # the reasons for which the page got, or was spared, a closer look
    matches: MatchHistory | None = None  # if recovery ran
    moves: Moves | None = None  # the same, in JSON
    is_tentative: bool = False  # the pages that follow may show what recovery is unsure of


@dataclass(frozen=True)
class Finding:
    """The verdict on one subject of one page, with what was done about it.

    A finding with an `incident` is trouble. It opens or joins one at once, or else once it has lasted as long as its
    `doubt` says:

    >>> empty = Finding(Subject("item:Product"), Verdict.NO_DATA, incident="no data", doubt=Doubt(pages=3))
    >>> empty.is_spiders_own
    False
    >>> Finding(Subject("item:Product")).is_spiders_own
    True
    """

    subject: Subject
    verdict: Verdict = Verdict.HEALTHY
    edits: tuple[Edit, ...] = ()
    version: Version | None = None  # whose wrapper stood in for the spider, or tried to
    confidence: float = 1.0
    restored: Method | None = None  # the edits were made to the page, and the callback gave the output
    records: int = 0  # that a restored page has
    is_resumed: bool = False  # the callback failed on an odd record, and got the rest of the page

    incident: IncidentKind | None = None
    doubt: Doubt | None = None
    known_incident: str = ""  # the key of the incident that the page belongs to, if that is known
    fields: Mapping[str, FieldReport] = field(default_factory=dict)
    lacking: Mapping[str, float] = field(default_factory=dict)  # by field that was always there: items without it
    suspends: str = ""  # as an incident has it
    shifts: tuple[str, ...] = ()
    detail: str = ""
    refused: bool = False  # records were found, and not made into items or requests

    lesson: ForLearning = ForLearning()
    notes: ForLaterPages = ForLaterPages()

    @classmethod
    def failure(cls, subject: Subject, detail: str) -> Finding:
        return cls(subject, Verdict.FAILED, incident="failure", detail=detail, refused=True)

    @property
    def output(self) -> str:
        return self.subject.output

    @cached_property
    def created(self) -> int:
        return sum(edit.is_new for edit in self.edits)

    @property
    def item_edits(self) -> list[ItemEdit]:
        """Those that are to be made to the callback's output, as its page was not restored."""
        return [edit for edit in self.edits if isinstance(edit, ItemEdit)]

    @cached_property
    def edited_fields(self) -> list[str]:
        return list(dict.fromkeys(name for edit in self.edits for name in edit.fields))

    @property
    def proposed_fields(self) -> set[str]:
        return {name for name, report in self.fields.items() if report.is_proposal}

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
        return bool(self.restored and self.version and self.version.is_repair and not self.lesson.trusted)

    @property
    def is_spiders_own(self) -> bool:
        """Whether the spider was right, with no help from us."""
        return self.incident is None and self.version is None

    def with_lesson(self, **changes: Any) -> Finding:
        return replace(self, lesson=replace(self.lesson, **changes))

    def with_notes(self, **changes: Any) -> Finding:
        return replace(self, notes=replace(self.notes, **changes))

    def without(self, edits: Collection[Edit], reason: str) -> Finding:
        """The finding if some of its edits cannot be made."""
        if not edits:
            return self
        undone = set(map(id, edits))
        left = tuple(edit for edit in self.edits if id(edit) not in undone)
        verdict = Verdict.PARTLY_HEALED if left else Verdict.FAILED
        finding = replace(self, verdict=verdict, edits=left, detail=reason, doubt=None, refused=True)
        finding = finding.with_lesson(trusted=False)
        if left and self.incident == "change" and not self.known_incident:
            return finding
        # What is wrong here is no part of a change that a repair has dealt with.
        return replace(finding, incident="failure", known_incident="", fields={}, lacking={})
