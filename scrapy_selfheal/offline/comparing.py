"""How the output of one run differs from that of another on the same pages."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from ..page.text import printable
from ..values.packing import field_name, is_blank, leaves, unpack_item
from .job import Visited

_ITEMS, _REQUESTS, _ERROR = "(items)", "(requests)", "(error)"


@dataclass(frozen=True)
class Differences:
    """False if there are none."""

    values: dict[str, str] = field(default_factory=dict)  # by field, an example in words
    gained: frozenset[str] = frozenset()  # the fields with a value that the first run does not have

    def __bool__(self) -> bool:
        return bool(self.values)

    @property
    def wrong(self) -> bool:
        return not self.gained.isdisjoint(self.values)

    @property
    def example(self) -> str:
        return self.values[min(self.values, key=lambda name: (name != _ERROR, name not in self.gained))]

    def without(self, names: Collection[str]) -> Differences:
        return Differences({name: words for name, words in self.values.items() if name not in names}, self.gained)


def differences(healed: Sequence[Visited], given: Sequence[Visited]) -> Differences:
    values: dict[str, str] = {}
    gained = set()
    for ours, theirs in zip(healed, given, strict=True):
        if theirs.error and not ours.error:
            values.setdefault(_ERROR, f"the callback raises {printable(theirs.error, 200)}")
        if len(ours.items) != len(theirs.items):
            cause = f", as the callback raises {printable(theirs.error, 200)}" if theirs.error else ""
            values.setdefault(_ITEMS, f"a page gives {len(theirs.items)} items in place of {len(ours.items)}{cause}")
        wanted, made = _columns(ours), _columns(theirs)
        for name in (name for name in wanted | made if wanted.get(name) != made.get(name)):
            had, has = ([text for _, text in side.get(name, ())] for side in (wanted, made))
            missing, extra = Counter(had) - Counter(has), Counter(has) - Counter(had)
            gained |= {name} if extra else set()
            old, new = (printable(next(iter(own), "nothing"), 100) for own in (missing or had, extra))
            values.setdefault(name, f"{printable(name)} is {new} in place of {old}")
    return Differences(values, frozenset(gained))


def _columns(page: Visited) -> dict[str, list[tuple[int, str]]]:
    """By field, each value with its item's position. Scrapy drops a request that it has had, so those are a set."""
    columns: dict[str, list[tuple[int, str]]] = {}
    for number, item in enumerate(page.items):
        for path, value in leaves(unpack_item(item)):
            if not is_blank(value):
                columns.setdefault(field_name(path), []).append((number, repr(value)))
    for request in page.requests:
        sent = unpack_item(request["values"])["cb_kwargs"]
        meta = {key: value for key, value in unpack_item(request["values"])["meta"].items() if key != "link_text"}
        text = " ".join(str(part) for part in (request["url"], request["body"], sent, meta) if part)
        columns[_REQUESTS] = sorted({*columns.get(_REQUESTS, ()), (0, text)})
    return columns
