"""Judges a crawl's values by their distribution: against the profile of each field, and of each read on sampled pages.

The first crawl only learns. In later ones, unusual values among usual ones are variety, and are learned at the end.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from ..page.context import caption_of
from ..page.surroundings import caption_before
from ..page.text import collapse, digest, spread, words
from ..page.tree import NOT_TEXT, element_of, whole_text
from ..policy import LASTING, LONG_RUN, MOSTLY, PROVEN, RUN
from ..reads.model import ReadProfile
from ..reads.replay import Replay
from ..reads.setting import nodes
from ..store.state import MOST_PROFILES, FieldReport, SampleRef, State, output_kind
from ..values.packing import MOST_FIELDS, examples
from ..values.profile import GARBLED, Profile, profile_of
from .page import CrawledPage
from .result import OutputResult, PageResult

if TYPE_CHECKING:
    from .tracker import Tracker

_JUDGED = 5  # records of a page
_GAP = 8  # while all values are usual, one page in so many is judged
_SAVED_EVERY = 1000  # pages: a crawl may never end
_SOURCE = "source"
_ASPECTS = {
    "form": "they have another form",
    "length": "they are of another length",
    "size": "they are of another size, and do not stand on the page",
    "count": "the list has another number of members",
    "variety": "they are all the same, where each record had its own",
    "caption": "they stand under another caption",
    GARBLED: "their text is garbled",
    _SOURCE: "they no longer are what the page shows",
}

Key = tuple[str, str, str]  # the pages' context, the output, and a field or a query
Finding = tuple[CrawledPage, OutputResult]


@dataclass
class _Column:
    """What one page has of a field or a read."""

    values: list[Any] = field(default_factory=list)
    members: list[int] = field(default_factory=list)
    captions: set[str] = field(default_factory=set)
    is_read: bool = False


@dataclass
class _Tally:
    """Of one aspect of one column, in this crawl."""

    usual: int = 0  # pages
    unusual: int = 0
    in_a_row: int = 0
    seen: Profile = field(default_factory=Profile)  # on the unusual pages
    example: tuple[CrawledPage, list[str]] | None = None

    @property
    def is_mostly_unusual(self) -> bool:
        return self.unusual >= MOSTLY * (self.usual + self.unusual) > 0


class ValueWatch:
    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self._usual: dict[str, Mapping[str, Profile]] = {}  # by context, as they were when its first page came
        self._fresh: dict[Key, Profile] = {}  # to be stored
        self._last: dict[Key, object] = {}
        self._tallies: dict[Key, dict[str, _Tally]] = defaultdict(partial(defaultdict, _Tally))
        self._flagged: set[Key] = set()
        self._pages = self._usual_in_a_row = 0
        self._weight = 1  # the pages that the next judged one stands for

    def admit(self, outcome: PageResult) -> tuple[bool, list[Finding]]:
        """Takes a page on which nothing else is amiss. Returns whether it is usual, and what has lasted too long."""
        page = outcome.page
        context = f"{page.code.fingerprint} {page.code.arguments} {page.root.get('lang', '')[:2].lower()}"
        if context not in self._usual and len(self._usual) < MOST_PROFILES:
            self._usual[context] = self._tracker.state.profiles.get(context, {})
        if context not in self._usual:
            return True, []
        self._pages += 1
        is_known = self._usual_in_a_row >= (LONG_RUN if self._usual[context] else 2 * LASTING)
        if is_known and self._pages % _GAP and page.reads is None and not any(own.teaches for own in outcome.results):
            self._weight += 1
            return True, []
        results, unusual = {result.output: result for result in outcome.results}, []
        for output, name, column in self._columns(page):
            if not self._is_usual((context, output, name), column, page, results.get(output)):
                unusual.append((context, output, name))
        self._weight, self._usual_in_a_row = 1, 0 if unusual else self._usual_in_a_row + 1
        if self._pages % _SAVED_EVERY == 0:
            self._save()
            self._usual.clear()
        return not unusual, self._findings([key for key in unusual if self._has_lasted(key)])

    def finish(self) -> list[Finding]:
        """At the end of a crawl."""
        findings = self._findings([key for key in self._tallies if self._is_proven_at_close(key)])
        streaks = {}
        for key, tallies in self._tallies.items():
            open_ = [tally for tally in tallies.values() if tally.in_a_row >= RUN or tally.is_mostly_unusual]
            if any(tally.is_mostly_unusual for tally in open_) and key not in self._flagged:
                streaks[key] = self._profile(key).streak + max(tally.seen.values for tally in open_)
            elif not open_ and key not in self._flagged:
                for tally in tallies.values():
                    self._learn(key, tally.seen)
        self._save(streaks)
        self._tallies.clear()
        return findings

    def _columns(self, page: CrawledPage) -> Iterator[tuple[str, str, _Column]]:
        outputs = [name for name in page.outputs if output_kind(name) == "item"]
        for output in outputs:
            columns: dict[str, _Column] = defaultdict(_Column)
            for item in spread(page.outputs[output], _JUDGED):
                _collect(item, "", columns)
            yield from ((output, name, column) for name, column in list(columns.items())[:MOST_FIELDS])
        if outputs and page.reads:
            # What the items show of a read is judged there.
            histories = map(self._tracker.history, outputs)
            is_shown = all(history.taught and not history.taught[0].wrapper.unexplained for history in histories)
            yield from ((outputs[0], name, column) for name, column in _read_columns(page, is_shown))

    def _profile(self, key: Key) -> Profile:
        return self._usual.get(key[0], {}).get(_stored_name(key)) or Profile()

    def _is_usual(self, key: Key, column: _Column, page: CrawledPage, result: OutputResult | None) -> bool:
        captions = frozenset(digest(word[:4]) for caption in column.captions for word in words(caption))
        seen = profile_of(column.values, self._last.get(key), column.members, captions, digest(page.url))
        if column.is_read:
            seen = replace(seen, values=seen.values or 1, lengths=None, pairs=0, repeats=0)
        self._last[key] = column.values[-1] if column.values else None
        usual = self._profile(key)
        votes = usual.votes(seen) if usual.pages else {}
        if votes.get("size") and any(map(page.shows, column.values)):
            votes["size"] = False
        if result and usual.pages and key[2] in result.agreed | result.unexplained:
            votes[_SOURCE] = key[2] in result.unexplained
        tallies = self._tallies[key]
        for aspect, is_unusual in votes.items():
            tally = tallies[aspect]
            tally.usual, tally.unusual = tally.usual + self._weight - is_unusual, tally.unusual + is_unusual
            tally.in_a_row = tally.in_a_row + 1 if is_unusual else 0
            if is_unusual:
                tally.seen = tally.seen.merged(seen)
                # What a read gives may be something that the spider masks.
                shown = sorted(column.captions) if aspect == "caption" else [] if column.is_read else column.values
                tally.example = tally.example or (page, examples(shown))
        if any(votes.values()):
            return False
        self._learn(key, seen)
        return True

    def _learn(self, key: Key, seen: Profile) -> None:
        if seen.pages and (key in self._fresh or len(self._fresh) < MOST_PROFILES * MOST_FIELDS):
            self._fresh[key] = self._fresh[key].merged(seen) if key in self._fresh else seen

    def _has_lasted(self, key: Key) -> list[str]:
        """The aspects that need not wait for the end of the crawl."""
        is_well_known = self._profile(key).pages >= LASTING
        return [
            aspect
            for aspect, tally in self._tallies[key].items()
            if (tally.unusual >= RUN if aspect == GARBLED else tally.unusual >= LASTING and tally.is_mostly_unusual)
            or (is_well_known and tally.in_a_row >= LASTING)
        ]

    def _is_proven_at_close(self, key: Key) -> list[str]:
        """A crawl that is much shorter than the last may well have met nothing but one run."""
        streak, pages, last = self._profile(key).streak, self._pages, self._tracker.state.crawls[-1:]
        if not streak and pages < min(LONG_RUN, sum(sum(crawl.pages.values()) for crawl in last) / 2):
            return []
        return [
            aspect
            for aspect, tally in self._tallies[key].items()
            if tally.is_mostly_unusual
            and (tally.unusual >= RUN or streak + tally.seen.values >= PROVEN)
            and (aspect != GARBLED or tally.unusual >= min(RUN, pages))
        ]

    def _findings(self, keys: Sequence[Key]) -> list[Finding]:
        """One for each output."""
        reports: dict[str, dict[str, FieldReport]] = defaultdict(dict)
        pages: dict[str, CrawledPage] = {}
        for key in (key for key in keys if key not in self._flagged):
            self._flagged.add(key)
            _, output, name = key
            aspect = (self._has_lasted(key) or self._is_proven_at_close(key))[0]
            example = self._tallies[key][aspect].example
            assert example is not None
            pages.setdefault(output, example[0])
            models = (old.wrapper.by_name.get(name) for old in self._tracker.history(output).taught)
            old = next((examples(model.original_values.values) for model in models if model), [])
            reports[output][name] = FieldReport("kept", old, example[1], reason=_ASPECTS[aspect])
        return [
            (pages[output], OutputResult(output, incident="content", shifts=("content",), fields=fields))
            for output, fields in reports.items()
        ]

    def _save(self, streaks: Mapping[Key, int] | None = None) -> None:
        fresh, self._fresh = self._fresh, {}

        def apply(state: State, _: list[SampleRef]) -> None:
            for key in {**fresh, **(streaks or {})}:
                profiles = state.profiles[key[0]] = dict(state.profiles.pop(key[0], {}))
                profile = profiles.get(name := _stored_name(key), Profile()).merged(fresh.get(key, Profile()))
                if name in profiles or len(profiles) < 2 * MOST_FIELDS:
                    profiles[name] = replace(profile, streak=(streaks or {}).get(key, 0))

        if fresh or streaks:
            self._tracker.update(apply, may_wait=True)


def _stored_name(key: Key) -> str:
    return f"{key[1]} {key[2]}"


def _collect(value: Any, name: str, columns: dict[str, _Column], depth: int = 0) -> None:
    if isinstance(value, dict):
        for key, held in value.items() if depth < RUN else ():
            _collect(held, f"{name}.{key}" if name else str(key), columns, depth + 1)
    elif isinstance(value, list | tuple):
        if value and depth < RUN:
            columns[name].members.append(len(value))
            for held in value[:2]:
                _collect(held, f"{name}[]" if isinstance(held, dict) else name, columns, depth + 1)
    elif value is not None and (not isinstance(value, str) or value.strip()):
        columns[name].values.append(value)


def _read_columns(page: CrawledPage, is_shown: bool) -> Iterator[tuple[str, _Column]]:
    reads = list((page.reads or {}).values())
    replay, scopes = Replay(ReadProfile("", [], 1, frozenset(), reads), page.root, _JUDGED), {r.scope for r in reads}
    for read in reads:
        if read.key in scopes:
            continue
        column = _Column(is_read=True)
        for group in spread(replay[read.key].groups, _JUDGED):
            first = next(iter(nodes(group.results)), None)
            if first is not None and element_of(first).tag not in NOT_TEXT:
                column.values += [] if is_shown else [collapse(whole_text(first))[:200]]
                before = caption_before(first)
                is_inline = before and before.element in element_of(first).iterancestors()
                column.captions.add(before.text if before and is_inline else caption_of(element_of(first)))
        if column.captions:
            steps = (replay.reads[key] for key in replay.chain(read.key)[-2:])
            parts = (*(step.css or step.xpath for step in steps), *map(str, read.variables.values()))
            yield " ".join(parts)[-120:], column
