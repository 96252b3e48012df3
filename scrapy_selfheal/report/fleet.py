"""One row for each spider, which `status` and the report both open with."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from statistics import median

from ..store.state import Incident, State
from ..wording import plural
from .rhythm import Rhythm, rhythm_of

_HEALTHS = ("unreadable", "needs a person", "awaiting approval", "overdue", "repaired", "healthy")  # the worst first
_TREND_CRAWLS = 7  # before the last one, so that a daily spider is set beside its week
_UNITS = {"day": timedelta(days=1), "hour": timedelta(hours=1), "minute": timedelta(minutes=1)}
_UNKNOWN = "-"


def health_of(state: State) -> str:
    """A page type's health in words, by its most pressing incident."""
    statuses = {incident.status for incident in state.incidents}
    if "open" in statuses:
        return "needs a person"
    return next((status for status in ("awaiting approval", "repaired") if status in statuses), "healthy")


@dataclass
class Crawl:
    """One crawl of a spider, with all its page types."""

    started: str
    items: int | None = None  # format 1 did not count them


@dataclass
class SpiderRow:
    """The health of one spider, summed up from its page types."""

    name: str
    states: list[State]  # of its page types
    today: datetime
    is_damaged: bool = False

    @cached_property
    def crawls(self) -> list[Crawl]:
        """Its crawls, the oldest first."""
        by_id: dict[str, Crawl] = {}
        for record in (record for state in self.states for record in state.crawls):
            crawl = by_id.setdefault(record.id, Crawl(record.started))
            if record.items is not None:
                crawl.items = (crawl.items or 0) + record.items
        return sorted(by_id.values(), key=lambda crawl: crawl.started)

    @property
    def last_crawl(self) -> str | None:
        return self.crawls[-1].started if self.crawls else None

    @property
    def items(self) -> int | None:
        return self.crawls[-1].items if self.crawls else None

    @property
    def recent_items(self) -> list[int]:
        """The item counts of the last crawl and of those that it is compared with, the oldest first."""
        return [crawl.items for crawl in self.crawls[-1 - _TREND_CRAWLS :] if crawl.items is not None]

    @property
    def trend(self) -> float | None:
        """The last count of items against the median of those before it: -0.25 for a quarter fewer."""
        usual = median(self.recent_items[:-1] or [0])
        return round(self.items / usual - 1, 3) if usual and self.items is not None else None

    @property
    def audit(self) -> str:
        """The worst verdict of its page types. A failure is 'accepted' once a person has closed its incident."""
        if failed := [state for state in self.states if state.audit and state.audit.findings]:
            return "failed" if any(state.waiting for state in failed) else "accepted"
        return "passed" if any(state.audit and state.audit.is_judged for state in self.states) else "unjudged"

    @property
    def days_on_repair(self) -> int | None:
        """The days since the oldest change that a repair still heals. None if it needs no repair."""
        opened = _moments(incident.opened for state in self.states for incident in _healed_by_repairs(state))
        return max((self.today - min(opened)).days, 0) if opened else None

    @property
    def patch_waits(self) -> bool:
        """Whether a repair stands in for code of its own. A spider that was only given examples has none to mend."""
        return any(any(_healed_by_repairs(state)) and _has_selectors(state) for state in self.states)

    @cached_property
    def _starts(self) -> list[datetime]:
        return _moments(crawl.started for crawl in self.crawls)

    @cached_property
    def rhythm(self) -> Rhythm | None:
        return rhythm_of(self._starts)

    @property
    def silence(self) -> timedelta | None:
        return self.today - max(self._starts) if self._starts else None

    @property
    def is_overdue(self) -> bool:
        return bool(self.rhythm and self.silence and self.silence > self.rhythm.longest_silence)

    @property
    def health(self) -> str:
        if self.is_damaged:
            return "unreadable"
        healths = [*map(health_of, self.states), "overdue" if self.is_overdue else "healthy"]
        return min(healths, key=_HEALTHS.index)

    # In words

    @property
    def age_text(self) -> str:
        if self.silence is None:
            return "none yet"
        return "just now" if self.silence < _UNITS["minute"] else f"{_duration(self.silence)} ago"

    @property
    def items_text(self) -> str:
        return _UNKNOWN if self.items is None else f"{self.items:,}"

    @property
    def trend_text(self) -> str:
        if self.trend is None:
            return _UNKNOWN
        return f"{self.trend:+.0%}" if round(self.trend, 2) else "0%"

    @property
    def repair_text(self) -> str:
        return _UNKNOWN if self.days_on_repair is None else plural(self.days_on_repair, "day")

    @property
    def overdue_text(self) -> str:
        """A clause that says why the spider is overdue."""
        assert self.rhythm is not None
        return f"it last crawled {self.age_text}, and its crawls are usually {_duration(self.rhythm.usual_gap)} apart"


def fleet_of(states: Iterable[State], damaged: Sequence[str] = ()) -> list[SpiderRow]:
    """A row for each spider, the most pressing first. `damaged` names those with a wrapper that cannot be read."""
    by_spider: dict[str, list[State]] = defaultdict(list)
    for state in states:
        by_spider[state.spider].append(state)
    today = datetime.now(UTC)
    rows = (SpiderRow(name, its_states, today, name in damaged) for name, its_states in by_spider.items())
    return sorted(rows, key=lambda row: (_HEALTHS.index(row.health), row.name))


def _healed_by_repairs(state: State) -> Iterator[Incident]:
    in_use = {version.number for version in state.active()}
    return (incident for incident in state.incidents if incident.status != "closed" and incident.repair in in_use)


def _has_selectors(state: State) -> bool:
    return bool(state.layouts) or all(version.learned_from != "examples" for version in state.versions)


def _moments(stamps: Iterable[str]) -> list[datetime]:
    return [datetime.fromisoformat(stamp) for stamp in stamps if stamp]


def _duration(span: timedelta) -> str:
    """Rounded, in the largest unit that it nearly fills.

    >>> _duration(timedelta(hours=23, minutes=58)), _duration(timedelta(hours=5))
    ('1 day', '5 hours')
    """
    unit = next((name for name, length in _UNITS.items() if round(span / length, 1) >= 1), "minute")
    return plural(round(span / _UNITS[unit]), unit)
