"""What a brief tells of, before it is put into words."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256

from ..offline.testing.case import Output, Suite
from ..store.state import Incident, State
from .pages import PagePair
from .queries import BrokenQuery
from .records import SameRecord

_ID_LENGTH = 10  # hexadecimal digits


@dataclass
class Trial:
    """What `scrapy selfheal test` says of a spider, with the patch if there is one."""

    spider: str
    suites: list[Suite]  # of all its page types that have pages, as a fix must not harm those that work
    lines: list[str] = field(default_factory=list)
    has_passed: bool = False
    given: Mapping[str, Output] = field(default_factory=dict)  # by the name of a case
    paths: Sequence[str] = ()  # of its modules
    secrets: frozenset[str] = frozenset()


@dataclass
class Trouble:
    """One page type with incidents that are not closed."""

    state: State  # masked
    pairs: Mapping[str, PagePair]  # by the folder of their files
    queries: Sequence[BrokenQuery]
    record: SameRecord | None
    is_patched: bool

    @property
    def unclosed_parts(self) -> list[Incident]:
        return [part for part in self.state.incidents if part.status != "closed"]

    @property
    def has_changed_pages(self) -> bool:
        return any(pair.case for pair in self.pairs.values())


@dataclass
class Brief:
    """All that a brief tells of."""

    folder: str  # as a command in the project's folder names it
    troubles: Sequence[Trouble]
    trials: Sequence[Trial]
    diff: bytes
    left: Sequence[str]  # what the patch does not mend
    test_options: Sequence[str]  # that the spider needs in order to be tested
    secrets: frozenset[str]  # of the project's settings and its spiders


def newest_change(states: Iterable[State]) -> str:
    """A name for the last change that is not over.

    It stays the same from crawl to crawl, and holds nothing of a page.
    """
    opened: dict[str, str] = {}
    for state in states:
        for part in state.incidents:
            if part.status != "closed":
                incident = f"{state.name} {part.number}"
                opened[incident] = min(opened.get(incident, part.opened), part.opened)
    newest = max((time, incident) for incident, time in opened.items())
    return sha256(" ".join(newest).encode()).hexdigest()[:_ID_LENGTH]
