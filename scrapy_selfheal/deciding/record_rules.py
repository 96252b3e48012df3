"""The rules for records that we found and the spider did not give. They see nothing but facts."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from ..policy import LONG_PAGE, SHORT_PAGE

_MOST_ADVERTS = 0.25  # as a share of a page's records


class RecordDecision(Enum):
    """The value of a refusal is its reason, for the log."""

    ADD = "add"
    LEAVE = "leave"  # the spider's own choice
    PICKS = "the spider picks among these records, by a rule that we cannot tell"
    ALIKE = "we cannot tell where the values come from that differ from record to record"

    @property
    def is_refusal(self) -> bool:
        """Whether records were lost, and cannot be added."""
        return self in (RecordDecision.PICKS, RecordDecision.ALIKE)


@dataclass(frozen=True)
class RecordFacts:
    given: int  # records that the spider gave
    missing: int  # that it did not, and that no selector of its own filters out
    explained: int  # those of them whose loss a change in the page explains
    usual: float = 1.0  # records on a page
    raised: bool = False
    is_calm: bool = False  # the spider works here as ever, apart from these records
    is_sure: bool = True  # that these are records, enough so to add them to the spider's
    has_strays: bool = False  # some of the spider's records are none of our rows
    is_selective: bool = False  # it has been seen to leave out records that it could read
    varies: bool = True  # we found a field that tells one record from another


def decide_records(facts: RecordFacts) -> RecordDecision:
    if not facts.explained or facts.has_strays or not _were_lost(facts):
        return RecordDecision.LEAVE
    if facts.is_selective:
        return RecordDecision.LEAVE if facts.given and not facts.raised else RecordDecision.PICKS
    return RecordDecision.ADD if facts.varies else RecordDecision.ALIKE


def _were_lost(facts: RecordFacts) -> bool:
    if facts.raised:
        return True  # one changed record costs all that follow it
    if not facts.given:
        return facts.explained * 2 > facts.missing
    if not facts.is_sure:
        return False
    return not facts.is_calm or _fill_a_gap(facts)


def _fill_a_gap(facts: RecordFacts) -> bool:
    """Adverts come on top of a full page, and a few do not fill the gap in a short one."""
    is_short = facts.given < SHORT_PAGE * facts.usual
    completes = SHORT_PAGE * facts.usual <= facts.given + facts.explained <= LONG_PAGE * facts.usual
    return is_short and (completes or facts.explained > _MOST_ADVERTS * facts.given)
