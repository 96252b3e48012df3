"""Compares what a spider gives on a page type's pages with what is expected, field by field."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ...values.packing import is_blank
from .case import KINDS, Case, Kind, Output, Record, Suite
from .difference import Difference
from .known_records import AnswerKeyJudge
from .records import Fields, Pairing, differing_fields, fields_of, is_same, paired, text_of


@dataclass(frozen=True)
class Tried:
    """A case, and what the spider has made of its page."""

    case: Case
    given: Output
    error: str = ""
    lacks_callback: bool = False  # as `error` says
    error_lines: Sequence[str] = ()
    spare: frozenset[str] = frozenset()  # the texts of the requests that it may add or leave out

    @property
    def failure(self) -> str:
        """What is wrong with the page as a whole. An early store may tell only that the spider gave something."""
        if self.error:
            return self.error
        is_unlisted = self.case.source == "own" and not self.case.expected
        return "the callback gives nothing" if is_unlisted and not self.given else ""


def differences_in(
    suite: Suite, tried: Sequence[Tried], varying: Collection[tuple[Kind, str]] = ()
) -> list[Difference]:
    """Find all that is not as a suite expects.

    `varying` are the fields whose values differ from run to run. Those need only be there, and of their type.
    """
    found = [
        Difference(page.case, "items", problem=page.failure, lines=page.error_lines) for page in tried if page.failure
    ]
    finished = [page for page in tried if not page.failure]
    for kind in KINDS:
        judge = _Judge(suite, kind, {name for of, name in varying if of == kind})
        for page in finished:
            found += judge.of_page(page)
        found += judge.known.differences()
    return found


class _Judge:
    """Judges one kind of record. What the expected output does not vouch for, it leaves to the known records."""

    def __init__(self, suite: Suite, kind: Kind, varying: Collection[str]) -> None:
        self._kind, self._varying = kind, varying
        self.known = AnswerKeyJudge(suite, kind, varying)

    def of_page(self, page: Tried) -> Iterator[Difference]:
        case, given = page.case, page.given
        records = self._without_repeats(given.of(self._kind), page)
        if case.source == "known":
            self._leave_to_known_records(case, given, list(map(fields_of, records)))
            return
        expected = self._without_repeats(case.expected.of(self._kind), page)
        if self._kind == "requests" and case.dead_ends:
            yield from _kept_dead_ends(case, records)
            expected, records = _without_addresses(expected, case), _without_addresses(records, case)
        pairing = paired(expected, records, has_all=not case.may_give_more)
        if case.has_changed and case.may_give_more:
            self._leave_to_known_records(case, given, pairing.surplus)
        yield from self._of_counts(case, pairing, len(expected), len(records))
        for wanted, fields in pairing.pairs:
            yield from self._of_record(case, wanted, fields)

    def _without_repeats(self, records: list[Record], page: Tried) -> list[Record]:
        """Scrapy drops a request that another page makes too, and a pager's link to the page that it is on."""
        if self._kind == "items":
            return records
        itself = page.case.page.request.get("callback") or "parse", page.case.page.url, "GET"
        needed = (request for request in records if text_of(request) not in page.spare)
        return [request for request in needed if _target_of(request) != itself]

    def _leave_to_known_records(self, case: Case, given: Output, records: Sequence[Fields]) -> None:
        self.known.check_page(case, given)
        for fields in records:
            self.known.check_record(case, fields)

    def _of_counts(self, case: Case, pairing: Pairing, expected: int, given: int) -> Iterator[Difference]:
        missing = [] if case.may_give_fewer and given else pairing.missing
        surplus = [] if case.may_give_more else pairing.surplus
        if missing or surplus:
            problem = f"{given} in place of {expected}" if given != expected else "others than the expected ones"
            yield Difference(case, self._kind, "", problem, next(iter(missing), None), next(iter(surplus), None))

    def _of_record(self, case: Case, wanted: Fields, fields: Fields) -> Iterator[Difference]:
        unvouched = self.known.unvouched(case, wanted, fields)
        if unvouched:
            self.known.check_record(case, fields, unvouched, wanted)
        for name in differing_fields(wanted, fields):
            expected, given = wanted.get(name), fields.get(name)
            if name in unvouched or self._is_excused(case, name, wanted, fields):
                continue
            yield Difference(case, self._kind, name, _absence(name, wanted, fields), expected, given)

    def _is_excused(self, case: Case, name: str, wanted: Fields, fields: Fields) -> bool:
        expected, given = wanted.get(name), fields.get(name)
        if name in self._varying:
            return type(expected) is type(given) and is_blank(expected) == is_blank(given)
        if case.may_give_fewer and _is_start_of(name, expected, given):
            return True
        if not case.has_changed or expected:
            return False
        # Healing does not know how a fix writes an empty value, and may have missed one that the record had before.
        return (is_blank(expected) and is_blank(given)) or self.known.had(case, wanted, name, given)


def _target_of(request: Record) -> tuple[Any, Any, Any]:
    return request.get("callback"), request.get("url"), request.get("method", "GET")


def _kept_dead_ends(case: Case, requests: Sequence[Record]) -> Iterator[Difference]:
    """No stored page tells the new addresses, so any will do but the old ones."""
    dead = {request.get("url") for request in case.expected.requests if request.get("callback") in case.dead_ends}
    kept = [request["url"] for request in requests if request["url"] in dead]
    if 2 * len(kept) > len(dead):
        problem = "the last crawl got no page at these addresses, or the same at each"
        yield Difference(case, "requests", "url", problem, "(another address)", kept[0])


def _without_addresses(requests: Sequence[Record], case: Case) -> list[Record]:
    return [request | {"url": ""} if request.get("callback") in case.dead_ends else request for request in requests]


def _is_start_of(name: str, expected: Any, given: Any) -> bool:
    are_lists = isinstance(expected, list) and isinstance(given, list)
    return are_lists and bool(given) and is_same(name, expected[: len(given)], given)


def _absence(name: str, wanted: Fields, fields: Fields) -> str:
    if name not in wanted:
        return "the field is new"
    return "" if name in fields else "the field is gone"
