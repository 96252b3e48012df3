"""The rules for one field: fill, replace, remove, or say that it is missing. They see nothing but facts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from ..policy import LASTING, RUN, STRONG
from ..store.state import Action


class FieldDecision(NamedTuple):
    action: Action
    why: str = ""
    pages: int = 1  # how many in a row must show it before it is an incident


@dataclass(frozen=True)
class ValueFacts:
    """Of one field, in the records that both the spider and we have."""

    change: str = ""  # the change in the page that explains why the spider's value is not ours
    confidence: float = 0.0  # in our values; 0 if we have none
    is_vouched: bool = False  # a stored repair or a person says that the spider has lost this field
    is_calm: bool = False  # the spider works here as ever, apart from this field
    is_required: bool = False
    is_missed: bool = False  # no record has it, and that is too much for chance
    agreed: bool = False  # in some record we give the same
    # The spider has no value
    blank: bool = False
    is_taken: bool = False  # our value is that of another field, and the two never were the same
    is_withheld: bool = False  # on pages that it could read, the spider has left this field out
    # The spider has another value
    disputed: bool = False  # in most records
    is_refuted: bool = False  # recovery finds next to nothing that speaks for the spider's value
    is_part: bool = False  # the spider's list is a part of ours
    is_deliberate: bool = False  # it comes from a script, or from code that was edited
    is_misheaded: bool = False  # its column has another heading
    has_own_heading: bool = False  # our values stand in the column that has its old one
    is_default: bool = False  # it is a constant of the spider's, and its query gives nothing
    is_labelled: bool = False  # a person has said what its values are
    borrowed: str = ""  # the field whose values it gives
    heading_of: str = ""  # the field whose heading its column has


def decide_value(facts: ValueFacts) -> FieldDecision | None:
    """None if the spider's values stand, and there is nothing to say."""
    return _on_other_values(facts) or _on_blanks(facts) or _on_heading(facts)


def _on_other_values(facts: ValueFacts) -> FieldDecision | None:
    if not facts.disputed or not facts.change or facts.is_deliberate:
        return None
    why = f"the spider's selector now gives the values of {facts.borrowed}" if facts.borrowed else ""
    if decision := _overrule(facts, why):
        return decision
    if facts.is_vouched or _is_suspect(facts):
        return FieldDecision("unsure", why or "the spider's value may be wrong, and was left")
    return None


def _overrule(facts: ValueFacts, why: str) -> FieldDecision | None:
    """A value stays, unless a person says otherwise, it is a default, or its column has moved with its heading."""
    if facts.is_labelled:
        return FieldDecision("replaced" if facts.confidence else "removed", why)
    if facts.is_default and facts.confidence >= STRONG:
        return FieldDecision("replaced")
    if not facts.is_misheaded:
        return None
    if facts.has_own_heading:
        return FieldDecision("replaced", why)
    if facts.borrowed and not facts.confidence:
        return FieldDecision("removed", why)
    return None


def _is_suspect(facts: ValueFacts) -> bool:
    if facts.confidence >= STRONG:
        return facts.is_refuted or facts.is_part
    has_lost_its_column = facts.is_misheaded and not facts.confidence
    return facts.is_refuted and (bool(facts.borrowed) or has_lost_its_column)


def _on_blanks(facts: ValueFacts) -> FieldDecision | None:
    if not facts.blank or not facts.change:
        return None
    if facts.is_taken or not facts.confidence:
        return None
    if facts.is_withheld:
        return FieldDecision("unsure", "the spider leaves it out on some pages, by a rule that we cannot tell")
    return None if _may_be_rightly_blank(facts) else FieldDecision("filled")


def _may_be_rightly_blank(facts: ValueFacts) -> bool:
    """On a page that is otherwise as ever, it takes more to add a value."""
    if not facts.is_calm or facts.is_missed or facts.is_vouched:
        return False
    is_optional = facts.agreed and not facts.is_required
    return is_optional or facts.confidence < STRONG


def _on_heading(facts: ValueFacts) -> FieldDecision | None:
    if not facts.agreed or not facts.heading_of or facts.is_deliberate:
        return None
    why = f"its column now has the heading that {facts.heading_of} had, and its values were left"
    return FieldDecision("unsure", why)


@dataclass(frozen=True)
class AbsenceFacts:
    """Of a field that no record has, after our edits."""

    is_required: bool = False  # healthy records nearly always had it
    is_common: bool = False  # many had it
    is_chosen: bool = False  # the spider could read it, or the page is of a kind that has none
    is_possible: bool = False  # recovery has a place for it, but is not sure enough
    has_room: bool = False  # the page holds some text that could be it
    is_healed: bool = False  # other fields or records were, or a repair has lost the field
    is_proven: bool = False  # enough healthy records were seen for "always" to mean something
    has_moved: bool = False  # the mark-up of other fields, or the place of this one, is new
    is_many: bool = False  # the page has several records
    was_given: bool = False  # on an earlier page of this crawl


def decide_absence(facts: AbsenceFacts) -> FieldDecision | None:
    """None if absent is the right answer."""
    if facts.is_chosen or not _is_expected(facts):
        return None
    pages = _pages_until_incident(facts)
    if pages is None:
        return None
    if facts.is_possible:
        return FieldDecision("unsure", "it may be on the page, but no place is sure enough", pages)
    if facts.has_room:
        return FieldDecision("unsure", "it was not found", pages)
    return FieldDecision("gone", pages=pages)


def _is_expected(facts: AbsenceFacts) -> bool:
    """An optional field is worth a word only if a healed page has a trace of it."""
    return facts.is_required or (facts.is_healed and facts.is_possible and facts.is_common)


def _pages_until_incident(facts: AbsenceFacts) -> int | None:
    """None if no number of pages without the field would say anything."""
    if facts.is_healed:
        return 1
    if _looks_like_a_change(facts):
        return RUN if facts.was_given else 1
    # Nothing has moved, so things may just be sold out.
    return LASTING if facts.is_proven else None


def _looks_like_a_change(facts: AbsenceFacts) -> bool:
    if facts.has_moved:
        return facts.is_possible or facts.is_many or facts.is_proven
    return facts.is_possible and facts.is_many
