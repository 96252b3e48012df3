"""How the output of one run differs from that of another on the same pages."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...page.text import excerpt, printable
from ...privacy import masked
from ...values.packing import field_name, is_blank, leaves, unpack_item
from ..job import TrialResult

_ITEMS, _REQUESTS, _ERROR = "(items)", "(requests)", "(error)"


@dataclass(frozen=True)
class Differences:
    """The fields in which two runs differ. It is false if there are none."""

    values: dict[str, str] = field(default_factory=dict)  # by field, an example in words
    gained: frozenset[str] = frozenset()  # the fields with a value that the first run does not have

    def __bool__(self) -> bool:
        return bool(self.values)

    @property
    def has_wrong_value(self) -> bool:
        """Whether the second run gives a value that the first does not, and does not just lack some."""
        return not self.gained.isdisjoint(self.values)

    @property
    def example(self) -> str:
        return self.values[min(self.values, key=lambda name: (name != _ERROR, name not in self.gained))]

    def without(self, names: Collection[str]) -> Differences:
        return Differences({name: words for name, words in self.values.items() if name not in names}, self.gained)


def differences(healed: Sequence[TrialResult], given: Sequence[TrialResult]) -> Differences:
    """Compare what the patched spider has `given` with the `healed` output, page by page."""
    examples: dict[str, str] = {}
    gained = set()
    for wanted, made in zip(healed, given, strict=True):
        for name, example in _page_differences(wanted, made):
            examples.setdefault(name, example)
        for name, had, has in _differing_columns(wanted, made):
            missing, extra = Counter(had) - Counter(has), Counter(has) - Counter(had)
            if extra:
                gained.add(name)
            examples.setdefault(name, f"{printable(name)} is {_in_place_of(extra, missing or had)}")
    return Differences(examples, frozenset(gained))


def _page_differences(wanted: TrialResult, made: TrialResult) -> Iterator[tuple[str, str]]:
    raises = f"the callback raises {printable(made.error, 200)}"
    if made.error and not wanted.error:
        yield _ERROR, raises
    if len(wanted.items) != len(made.items):
        cause = f", as {raises}" if made.error else ""
        yield _ITEMS, f"a page gives {len(made.items)} items in place of {len(wanted.items)}{cause}"


def _differing_columns(wanted: TrialResult, made: TrialResult) -> Iterator[tuple[str, list[str], list[str]]]:
    """Each field that differs, with its values on either side."""
    old, new = _columns(wanted), _columns(made)
    for name in old | new:
        if old.get(name) != new.get(name):
            yield name, [text for _, text in old.get(name, ())], [text for _, text in new.get(name, ())]


def _in_place_of(given: Collection[str], wanted: Collection[str]) -> str:
    firsts = [masked(next(iter(texts), "nothing")) for texts in (given, wanted)]
    return " in place of ".join(excerpt(text, firsts, 100) for text in firsts)


def _columns(result: TrialResult) -> dict[str, list[tuple[int, str]]]:
    """By field, each value with its item's position. Scrapy drops a request that it has had, so those are a set."""
    columns: dict[str, list[tuple[int, str]]] = {}
    for number, item in enumerate(result.items):
        for path, value in leaves(unpack_item(item)):
            if not is_blank(value):
                columns.setdefault(field_name(path), []).append((number, repr(value)))
    if result.requests:
        columns[_REQUESTS] = sorted({(0, _request_text(request)) for request in result.requests})
    return columns


def _request_text(request: Mapping[str, Any]) -> str:
    sent = unpack_item(request["values"])
    sent["meta"].pop("link_text", None)
    return " ".join(str(part) for part in (request["url"], request["body"], sent["cb_kwargs"], sent["meta"]) if part)
