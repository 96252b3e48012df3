"""Judges the output of changed pages by what the same records had before, where healing has no answer.

A site's content changes too, so no one record decides: the checks of all pages are counted, and judged together.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import comb
from typing import Any

from ...audit.values import form_of
from ...values.packing import is_blank
from .case import Case, Kind, Output, Record, Suite
from .difference import Difference
from .records import Fields, fields_of, is_same, text_of

_USUAL_STABILITY = 0.9  # of a field that no two crawls have shown; also the most that is asked of any
_STAYS_FILLED = 0.75  # the share of records that keep a field which they had, even one such as "on sale"
_LEAST_SHARE = 0.7  # of the checks that are expected to pass; the rest is put down to the life of the site
_CHANCE = 0.15  # under which so few passes are no accident; one failed check of a stable field is just under it
_MOST_COUNTED = 200  # checks beyond which chance plays no part
_NEARLY_UNIQUE = 0.9  # the share of records that a field must tell apart, to identify them
_LOST = 0.5  # healing has lost a field if its records have it less than half as often as known ones
_TELLING_LENGTH = 6  # characters, from which a text does not stand on a page by chance


@dataclass
class _Checks:
    """Those of one question, such as whether prices are what they were."""

    question: str  # with a place for the numbers of failed and of all checks
    usual: float = _USUAL_STABILITY  # the share that passes for a spider that is right
    count: int = 0
    failed: list[Difference] = field(default_factory=list)

    def add(self, has_passed: bool, otherwise: Difference) -> None:
        self.count += 1
        if not has_passed:
            self.failed.append(otherwise)

    def differences(self) -> list[Difference]:
        passed = self.count - len(self.failed)
        if passed >= _LEAST_SHARE * self.usual * self.count or _chance_of(passed, self.count, self.usual) > _CHANCE:
            return []
        problem = self.question.format(len(self.failed), self.count)
        return [replace(difference, problem=problem, is_by_known_records=True) for difference in self.failed]


def _chance_of(passed: int, count: int, usual: float) -> float:
    """The chance that so few checks pass, or fewer."""
    if count > _MOST_COUNTED:
        return 0
    return sum(comb(count, n) * usual**n * (1 - usual) ** (count - n) for n in range(passed + 1))


class AnswerKeyJudge:
    """Checks items, or requests, against a suite's answer key. Make all the checks, then ask for the `differences`."""

    def __init__(self, suite: Suite, kind: Kind, varying: Collection[str]) -> None:
        self._key, self._kind, self._varying = suite.key, kind, varying
        distinct = {text_of(record): record for page in suite.key.pages.values() for record in page.of(kind)}
        self._records = list(map(fields_of, distinct.values()))
        self._columns = _columns_of(self._records)
        self._identities = {name: self._index_by(name) for name in self._columns if self._identifies(name)}
        self._lost = self._lost_in(_healed_records(suite, kind))
        self._has_one_for_each_page = kind == "items" and all(len(page.items) <= 1 for page in suite.key.pages.values())
        self._checks: dict[tuple[str, str], _Checks] = {}

    def _index_by(self, name: str) -> dict[str, Fields]:
        return {text_of(record[name]): record for record in self._records if record.get(name)}

    def _identifies(self, name: str) -> bool:
        if self._kind == "requests":
            return name == "url"
        values = self._columns[name]
        is_plain = name not in self._varying and all(type(value) in (str, int) for value in values)
        return is_plain and len(set(values)) >= _NEARLY_UNIQUE * len(self._records)

    def _lost_in(self, healed: Sequence[Fields]) -> set[str]:
        found = _columns_of(healed)
        shares = {name: len(values) / len(self._records) for name, values in self._columns.items()}
        return {name for name, share in shares.items() if len(found.get(name, ())) < _LOST * share * len(healed)}

    # Questions about one record

    def unvouched(self, case: Case, healed: Fields, given: Fields) -> set[str]:
        """The fields for which a healed record is no answer: it has a doubted value, or healing has lost them."""
        if not case.has_changed:
            return set()
        names = {*healed, *given, *self._lost}
        doubted = {name for name in names for part in case.doubted if _is_within(name, part)}
        return doubted | {name for name in self._lost if not _has_value(healed.get(name))}

    def had(self, case: Case, record: Fields, name: str, value: Any) -> bool:
        """Whether a record had this value before the change."""
        known = self._same_record(case, record)
        return known is not None and is_same(name, known.get(name), value)

    def _same_record(self, case: Case, record: Fields) -> Fields | None:
        before = self._key.pages.get(case.page.url, Output()).items
        if before and self._has_one_for_each_page:
            return fields_of(before[0])
        candidates = filter(None, (index.get(text_of(record.get(name))) for name, index in self._identities.items()))
        best = max(candidates, key=lambda known: len(self._shared_identities(known, record)), default={})
        shared = self._shared_identities(best, record)
        # One equal number may be chance, so it takes a text, or half of all that identifies a record.
        is_sure = any(isinstance(value, str) for value in shared) or 2 * len(shared) >= len(self._identities)
        return best if shared and is_sure else None

    def _shared_identities(self, known: Fields, record: Fields) -> list[Any]:
        return [known[name] for name in self._identities if known.get(name) and known[name] == record.get(name)]

    # Checks

    def check_record(
        self, case: Case, given: Fields, names: Collection[str] | None = None, healed: Fields | None = None
    ) -> None:
        """Check a record's fields with these `names`, or all.

        The `healed` record helps to tell which known one it is.
        """
        known = self._same_record(case, healed or given) or self._same_record(case, given)
        for name in sorted({*given, *self._columns} if names is None else names):
            if known is not None and name not in self._varying and self._stability(name):
                self._check_value(case, name, known.get(name), given.get(name))
            else:
                self._check_form(case, name, given.get(name))

    def _stability(self, name: str) -> float:
        return self._key.stability.get(name, _USUAL_STABILITY)

    def _check_value(self, case: Case, name: str, old: Any, given: Any) -> None:
        """Records without the field would hide what becomes of a rare one. They count only if it comes and goes."""
        otherwise = Difference(case, self._kind, name, expected=old, given=given)
        are_both_empty = not _has_value(old) and not _has_value(given)
        if not are_both_empty or self._key.stability.get(name, 1) < 1:
            usual = min(self._stability(name), _USUAL_STABILITY)
            checks = self._checks_of(name, "differs in {} of {} records that were known before the change", usual)
            checks.add(are_both_empty or is_same(name, old, given), otherwise)
        if _has_value(old):
            checks = self._checks_of(name, "is lost in {} of {} records that had it before the change", _STAYS_FILLED)
            checks.add(_has_value(given), otherwise)

    def _check_form(self, case: Case, name: str, given: Any) -> None:
        """For a value that no known record can tell: it must be there if all had one, and look like theirs."""
        values = self._columns.get(name, [])
        if not values or (not _has_value(given) and len(values) < len(self._records)):
            return
        is_alike = not is_blank(given) and any(_form(given) == _form(value) for value in values)
        checks = self._checks_of(name, "is unlike the values before the change in {} of {} records")
        checks.add(is_alike, Difference(case, self._kind, name, expected=values[0], given=given))

    def check_page(self, case: Case, given: Output) -> None:
        """Check that a page gives the records that it should."""
        before = self._key.pages.get(case.page.url)
        pages = [before] if before else list(self._key.pages.values())
        if not pages and self._kind == "items":
            self._checks_of("", "{} of {} changed pages give nothing").add(bool(given), Difference(case, self._kind))
        given_groups = set(map(self._group_of, given.of(self._kind)))
        for group in sorted(self._groups_of_all(pages)):
            checks = self._checks_of(group, "{} of {} changed pages give none, unlike those before the change")
            example = next(record for record in pages[0].of(self._kind) if self._group_of(record) == group)
            checks.add(group in given_groups, Difference(case, self._kind, expected=fields_of(example)))
        if before and given_groups:
            self._check_shown_records(case, before, given)

    def _group_of(self, record: Record) -> str:
        return str(record.get("callback")) if self._kind == "requests" else ""

    def _groups_of_all(self, pages: Sequence[Output]) -> set[str]:
        groups = [set(map(self._group_of, page.of(self._kind))) for page in pages]
        return set.intersection(*groups) if groups else set()

    def _check_shown_records(self, case: Case, before: Output, given: Output) -> None:
        """A record that its page had, and still names, is still to be given."""
        found = [self._same_record(case, fields_of(record)) for record in given.of(self._kind)]
        for record in map(fields_of, before.of(self._kind)):
            texts = [_last_step(record[name]) for name in self._identities if isinstance(record.get(name), str)]
            if any(len(text) >= _TELLING_LENGTH and text in case.page.html for text in texts):
                checks = self._checks_of("", "{} of {} known ones that the pages still show are missing")
                checks.add(self._same_record(case, record) in found, Difference(case, self._kind, expected=record))

    def _checks_of(self, subject: str, question: str, usual: float = _USUAL_STABILITY) -> _Checks:
        return self._checks.setdefault((subject, question), _Checks(question, usual))

    def differences(self) -> Iterator[Difference]:
        """The failed checks that are too many to be chance. Call it once all has been checked."""
        for checks in self._checks.values():
            yield from checks.differences()


def _healed_records(suite: Suite, kind: Kind) -> list[Fields]:
    outputs = (case.expected for case in suite.cases if case.source in ("confirmed", "healed"))
    return [fields_of(record) for output in outputs for record in output.of(kind)]


def _has_value(value: Any) -> bool:
    """A spider that finds nothing gives False or 0 as readily as None."""
    return bool(value) and not is_blank(value)


def _columns_of(records: Sequence[Fields]) -> dict[str, list[Any]]:
    columns = defaultdict(list)
    for record in records:
        for name, value in record.items():
            if _has_value(value):
                columns[name].append(value)
    return dict(columns)


def _is_within(name: str, part: str) -> bool:
    return name == part or name.startswith((f"{part}.", f"{part}[]."))


def _form(value: Any) -> tuple[type, str]:
    return type(value), form_of(value)


def _last_step(text: str) -> str:
    """What a page has of an address, which it may write as a relative one. Any other text stays."""
    return text.rstrip("/").rpartition("/")[2] if text.startswith(("http://", "https://")) else text
