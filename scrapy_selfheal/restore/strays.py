"""Finds what a loop newly matches besides its records: inner lists, blank paragraphs, adverts, a box around a group.

A member is a stray only if no healthy page had its like, and it cannot pass for a record. So a reply inside a comment
is none, nor is a product without its price.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..data.code import Habits
from ..page.fingerprints import class_digests
from ..page.text import shape
from ..page.tree import Element, Source, element_of
from ..policy import PROVEN
from ..reads.evaluator import is_node
from ..reads.members import BANNER, BLANK, NESTED, NO_DIGIT, has_digit, is_looped_over, members_among, oddities
from ..reads.model import Read
from ..reads.replay import MOST_SHAPES, Replay
from ..reads.syntax import names_spelled

_CELLS = frozenset({"td", "th", "dt", "dd"})  # a blank one stands for a value that is absent, and keeps others in place


class Strays(NamedTuple):
    """Of one loop, on one page."""

    loop: Read
    members: list[Element]
    may_be_records: bool  # some have content of their own, which a search may show to be a record in new mark-up


def strays_on(replay: Replay, habits: Habits, parses: bool, has_failed: bool) -> Iterator[Strays]:
    """A callback that `parses` texts needs their form. One with a guard is trusted, unless it `has_failed`."""
    for read in replay.reads.values():
        if not is_looped_over(read) or read.usual.results < PROVEN or not read.is_among(habits.loops):
            continue
        if has_failed or not read.is_among(habits.guarded_loops):
            strays = _Loop(read, replay, habits, parses).strays()
            if strays.members:
                yield strays


class _Loop:
    def __init__(self, read: Read, replay: Replay, habits: Habits, parses: bool) -> None:
        self._read, self._replay, self._habits, self._parses = read, replay, habits, parses
        self._old_traits = read.setting.traits if read.setting else frozenset()
        self._inner = [inner for inner in replay.reads.values() if inner.scope == read.key]
        self._usual = [inner for inner in self._inner if inner.usual.least_fill == 1]  # every old member served them
        self._given = {inner.key: dict(replay[inner.key].groups) for inner in self._inner}

    def strays(self) -> Strays:
        empty, foreign = [], []
        for group in self._replay[self._read.key].groups:
            members = members_among(group.results)
            its_empty, its_foreign = self._strays_among(members)
            records = len(members[self._read.first_used :]) - len(its_empty) - len(its_foreign)
            if records:
                empty += its_empty
            if records > len(its_foreign):
                foreign += its_foreign
        return Strays(self._read, empty + foreign, may_be_records=bool(foreign))

    def _strays_among(self, members: Sequence[Element]) -> tuple[list[Element], list[Element]]:
        """Of one scope: those that have nothing which is not a record's, and those with foreign content."""
        all_members, empty, foreign = set(members), [], []
        for member in filter(self._is_judged, members[self._read.first_used :]):
            traits = set(oddities(member, all_members))
            if self._is_empty(member, traits - self._old_traits) or self._only_holds_records(member, all_members):
                empty.append(member)
            elif NESTED not in traits and self._is_foreign(member, traits - self._old_traits):
                foreign.append(member)
        return empty, foreign

    def _is_judged(self, member: Element) -> bool:
        """Not if it has not been replayed, or if the callback has a query for this very case."""
        if not all(member in given for given in self._given.values()):
            return False
        return not any(self._results(inner, member) for inner in self._inner if not inner.usual.results)

    def _results(self, inner: Read, member: Element) -> list[Source]:
        return self._given[inner.key].get(member, [])

    def _lacking(self, member: Element) -> list[Read]:
        return [inner for inner in self._usual if not self._results(inner, member)]

    def _cannot_be_read(self, member: Element) -> bool:
        """Whether the callback would get nothing usual of a member; or would raise, and get less than half."""
        lacking = self._lacking(member)
        if len(lacking) == len(self._usual):
            return bool(lacking)
        return 2 * len(lacking) >= len(self._usual) and any(inner.is_among(self._habits.unchecked) for inner in lacking)

    # Members with no content but that of records

    def _is_empty(self, member: Element, new_traits: set[str]) -> bool:
        if BLANK in new_traits:
            return member.tag not in _CELLS
        return NESTED in new_traits and (self._cannot_be_read(member) or self._has_another_form(member))

    def _has_another_form(self, member: Element) -> bool:
        """Whether a member lacks the date or number that the callback has parsed of every record."""
        if not self._parses or NO_DIGIT in self._old_traits or self._serves_a_name(member):
            return False
        return not has_digit(member) or any(self._gives_an_odd_text(inner, member) for inner in self._usual)

    def _gives_an_odd_text(self, inner: Read, member: Element) -> bool:
        """Records around the member must have the old form, or it is only the form that has changed."""
        shapes = inner.usual.shapes
        if len(shapes) >= MOST_SHAPES or not any("0" in form for form in shapes):
            return False
        holders = (holder for holder in member.iterancestors() if self._results(inner, holder))
        return self._shape(inner, member) not in shapes and any(self._shape(inner, one) in shapes for one in holders)

    def _shape(self, inner: Read, member: Element) -> str:
        return next((shape(str(result).strip()) for result in self._results(inner, member)), "")

    def _only_holds_records(self, member: Element, members: set[Element]) -> bool:
        """Whether it is a new box around several records, so that the callback would get the first of them twice."""
        if NESTED in self._old_traits or not self._is_whole(member):
            return False
        inside = list(filter(members.__contains__, member.iterdescendants(member.tag)))
        return sum(map(self._is_whole, inside)) > 1 and not self._has_a_value_outside(inside, member)

    def _is_whole(self, member: Element) -> bool:
        return bool(self._usual) and not self._lacking(member)

    def _has_a_value_outside(self, records: Sequence[Element], box: Element) -> bool:
        theirs = {element for record in records for element in record.iter()}
        results = (result for inner in self._usual for result in self._results(inner, box))
        return not all(is_node(result) and element_of(result) in theirs for result in results)

    # Adverts, notices and the like

    def _is_foreign(self, member: Element, new_traits: set[str]) -> bool:
        if self._serves_a_name(member):
            return False
        return BANNER in new_traits or (self._cannot_be_read(member) and self._is_marked_otherwise(member))

    def _serves_a_name(self, member: Element) -> bool:
        """Whether it has a part that the callback asks for by a class or a caption, as only a record would."""
        return any(self._results(inner, member) for inner in self._inner if names_spelled(inner.xpath))

    def _is_marked_otherwise(self, member: Element) -> bool:
        """Whether it has a class that no healthy page had. A record that is only sparse has none."""
        return not class_digests(member.xpath("descendant-or-self::*/@class")) <= self._replay.profile.classes
