"""Pairs the records that two crawls both had, and counts how often each field has stayed the same."""

from __future__ import annotations

from typing import NamedTuple

from .summary import ADDRESS, EXAMPLES, FieldColumn, SampledRecord, Table
from .values import AMOUNTS, say_the_same

_MOSTLY_UNIQUE = 0.8  # the share of a sample's items that an identity must tell apart
_MOSTLY_KNOWN = 0.8  # the share of its values that come again, from which it needs no other field to bear it out
_CLEARLY_MORE = 1.2  # how many times as many records a later identity must pair, as the best comes first


class Pair(NamedTuple):
    then: SampledRecord
    now: SampledRecord


class KnownRecords:
    """The records that two crawls both had, paired by the identity under which the most are met again."""

    def __init__(self, then: Table, now: Table) -> None:
        self.key, self.pairs = "", list[Pair]()
        self.share = 0.0  # of the later crawl's records, those that the earlier one had
        for key in (key for key in then.samples if key in now.samples):
            old, new = then.samples[key], now.samples[key]
            pairs = [Pair(old.records[hashed], new.records[hashed]) for hashed in new.records if hashed in old.records]
            limit = old.limit
            share = len(pairs) / (sum(hashed <= limit for hashed in new.records) + 1)  # one may be chance
            if len(pairs) > _CLEARLY_MORE * len(self.pairs) and _is_identity(key, pairs, then, now):
                self.key, self.pairs, self.share = key, pairs, share

    def holding(self, field: str) -> list[Pair]:
        """The pairs in which at least one has the field."""
        return [pair for pair in self.pairs if field in pair.then.digests or field in pair.now.digests]

    def in_both(self, field: str) -> list[Pair]:
        return [pair for pair in self.pairs if field in pair.then.digests and field in pair.now.digests]

    def agreeing(self, field: str) -> int:
        return sum(then.digests.get(field) == now.digests.get(field) for then, now in self.holding(field))

    def saying_else(self, field: str) -> int:
        """In how many the field has a value that is more than the old one written in another way."""
        pairs = (pair for pair in self.pairs if field in pair.now.digests)
        return sum(not say_the_same(then.digests.get(field, -1), now.digests[field]) for then, now in pairs)

    def lender_of(self, field: str) -> str:
        """The other field whose old values most records now have in place of their own, or ''."""
        changed = [pair for pair in self.in_both(field) if pair.then.digests[field] != pair.now.digests[field]]
        for other in changed[0].then.digests if changed else ():
            if 2 * sum(then.digests.get(other) == now.digests[field] for then, now in changed) > len(self.pairs):
                return other
        return ""

    def examples(self, field: str) -> list[tuple[str, str]]:
        """The old and the new value of the same record: of those where they differ, if any do."""
        shown = (pair for pair in self.pairs if pair.then.texts and pair.now.texts)
        texts = [(then.texts.get(field, ""), now.texts.get(field, "")) for then, now in shown]
        return ([(then, now) for then, now in texts if then != now] or list(filter(any, texts)))[:EXAMPLES]


def _is_identity(key: str, pairs: list[Pair], then: Table, now: Table) -> bool:
    """A rank is unique too, but tomorrow it belongs to another record, of which nothing else is the same."""
    sample = now.samples[key]
    if len(sample.records) < _MOSTLY_UNIQUE * sample.met:
        return False
    is_named_by_user = key != ADDRESS and key not in now.columns
    form = now.columns.get(key, FieldColumn()).usual_form
    if is_named_by_user or form in ("address", "code"):
        return True
    if form not in ("", *AMOUNTS) and len(pairs) >= _MOSTLY_KNOWN * len(sample.records):
        return True  # all else may change each day, as the weather of a town does
    return _share_other_values(key, pairs, then)


def _share_other_values(key: str, pairs: list[Pair], then: Table) -> bool:
    """Whether most pairs have more in common than the field that paired them."""
    others = [name for name in then.columns if name != key]
    telling = [name for name in others if then.columns[name].is_unique] or others
    alike = sum(any(new.digests.get(name) in old.digests.values() for name in telling) for old, new in pairs)
    return not telling or 2 * alike > len(pairs)
