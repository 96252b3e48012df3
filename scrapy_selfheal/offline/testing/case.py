"""A test case: a page, and what its callback is expected to give. Values are as a JSON feed would have them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal

from ...outputs import output_kind
from ...values.packing import unpack_item
from ..job import TrialPage

Record = dict[str, Any]  # an item; or a request's callback, url, method, body, cb_kwargs and meta
Kind = Literal["items", "requests"]
KINDS: tuple[Kind, ...] = ("items", "requests")

# Where the expected output comes from:
#   own        the spider gave it by itself
#   accepted   a person has put it there with `test --update`
#   confirmed  the page has changed and was healed, and known records confirm the new places of its values
#   healed     the same, without that proof
#   known      the page has changed and was not healed; the output is that of its address before the change, if any
Source = Literal["own", "accepted", "confirmed", "healed", "known"]


@dataclass(frozen=True)
class Output:
    """What a callback gives for one page. It is false if that is nothing."""

    items: list[Record] = field(default_factory=list)
    requests: list[Record] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.items or self.requests)

    def of(self, kind: Kind) -> list[Record]:
        return self.items if kind == "items" else self.requests

    @classmethod
    def unpacked(cls, outputs: Mapping[str, Sequence[Record]]) -> Output:
        """Make an output of packed records, by their outputs' names. Scrapy drops a repeated request, and so do we."""
        items, requests = [], []
        for name, packed in outputs.items():
            records = [_as_json(unpack_item(record)) for record in packed]
            if output_kind(name) == "item":
                items += records
            else:
                requests += [_request(name, record) for record in records]
        return cls(items, _once_each(requests))


@dataclass(frozen=True)
class AnswerKey:
    """What the spider gave before the site changed. It judges the values that healing does not vouch for."""

    pages: dict[str, Output] = field(default_factory=dict)  # by address
    stability: dict[str, float] = field(default_factory=dict)  # by field: the share of records that keep its value


@dataclass(frozen=True)
class Case:
    """A page, what its callback is expected to give, and how far that expectation can be trusted."""

    page: TrialPage
    expected: Output
    source: Source = "own"
    doubted: frozenset[str] = frozenset()  # fields whose expected values may be wrong, and so go by the answer key
    may_give_more: bool = False  # than the expected records: healing has lost some, or not all were stored
    may_give_fewer: bool = False  # the page is stored abridged
    name: str = ""  # of its labels in the store, or of its folder
    dead_ends: frozenset[str] = frozenset()  # callbacks for which the expected requests no longer get their pages

    @property
    def has_changed(self) -> bool:
        """Whether the spider needed healing on this page."""
        return self.source in ("confirmed", "healed", "known")


@dataclass(frozen=True)
class Suite:
    """The cases of one page type."""

    spider: str
    name: str  # the page type's
    cases: list[Case]
    key: AnswerKey = field(default_factory=AnswerKey)
    arguments: Mapping[str, str] = field(default_factory=dict)  # for the spider, unless the command gives others
    spider_files: Sequence[str] = ()  # as `Job` has them
    is_outdated: bool = False  # a later version of the spider has crawled since, and has not met this page type


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_json(held) for key, held in value.items()}
    if isinstance(value, list):
        return list(map(_as_json, value))
    if value is None or isinstance(value, str | int | float):
        return value
    return value.isoformat() if isinstance(value, date) else str(value)


def _request(output: str, values: Record) -> Record:
    """`output` is a name such as 'request:parse_product', 'request:parse:next' or 'request:search:POST'."""
    _, callback, *rest = output.split(":")
    method = {"method": rest[0]} if rest and rest[0].isupper() else {}
    # A CrawlSpider adds the link's words, which change with the design and lead nowhere else.
    meta = {key: held for key, held in values.pop("meta", {}).items() if key not in ("link_text", "rule_name")}
    return {"callback": callback, **method, **values, **({"meta": meta} if meta else {})}


def _once_each(records: Iterable[Record]) -> list[Record]:
    return list({repr(record): record for record in records}.values())
