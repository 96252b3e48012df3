"""Keeps pages with their request and all that came of them, so that the spider can be tested on them later."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from functools import cached_property, partial
from typing import Any
from urllib.parse import parse_qsl

from ..model.finding import Finding, Verdict
from ..model.history import filled_keys
from ..model.knowledge import Knowledge
from ..model.restoration import Treatment
from ..model.visit import Visit
from ..outputs import output_kind
from ..page.fingerprints import resemblance
from ..page.text import digest
from ..policy import SAME_LAYOUT
from ..privacy import secrets_among
from ..proof.model import EvidenceKind
from ..store.stand_ins import EMPTY, FILLED_BY_SCRIPT
from ..store.state import PagesOfChange, SampleRef, State, exactly_now
from ..values.packing import Item, pack_item
from ..wrapper.samples import MOST_SAMPLES, Healing, Sample, layout_of

MOST_RECORDS = 200  # of one output of a stored page
_OF_EACH_KIND = 2  # pages at addresses that are not known: the second shows that the first was no odd one
_MOST_MARKUPS = 200  # sets of class names that are remembered; the first ones show which layouts are in use
_LONGEST_COUNT = 4  # digits of a page number or an offset, which is no secret
_SHOW_A_CHANGE = ("change", "failure", "content")  # kinds of incident
_MAY_HIDE_DATA = (EMPTY, FILLED_BY_SCRIPT)  # of pages without data; no spider can make anything of a robot check


def recorded_page(visit: Visit) -> Sample:
    """The page as the site gave it, with its request, its time, and the items and requests that went on."""
    page, sample = visit.page, visit.page.sample([])
    labels, outputs = sample.labels, visit.run.passed_on
    code = exact_code(page.code.fingerprint, page.code.names)
    labels.request = page.request() | {"arguments": page.code.arguments, "code": code}
    if page.is_json and page.as_utf8:
        labels.request["body_encoding"] = "utf-8"
    labels.outputs = {name: len(records) for name, records in outputs.items()}
    for name, records in outputs.items():
        packed = pack_item if output_kind(name) == "item" else partial(recorded_request, html=page.html)
        labels.given[name] = list(map(packed, records[:MOST_RECORDS]))
    labels.is_abridged = sample.html not in (page.html, page.as_utf8)
    sample.time, sample.secrets = exactly_now(), sample.secrets | secrets_among(page.context)
    return sample


def exact_code(fingerprint: str, names: Collection[str]) -> int:
    """A digest that changes with any string of a spider, also with the addresses that its fingerprint leaves out."""
    return digest("\0".join([fingerprint, *sorted(names)]))


def recorded_request(values: Item, html: str) -> dict[str, Any]:
    """A request's values, packed. Of what it posts, only the names and what its page shows are kept."""
    if body := values.get("body"):
        values = values | {"body": {name: _if_public(str(held), html) for name, held in _posted(body).items()}}
    packed: dict[str, Any] = pack_item(values)
    return packed


def _posted(body: bytes) -> Mapping[str, Any]:
    """The fields of a form or of a JSON object."""
    text = body.decode("utf-8", "replace")
    try:
        posted = json.loads(text)
    except (ValueError, RecursionError):
        return {name: value for name, value in parse_qsl(text) if name.isprintable() and " " not in name}
    return posted if isinstance(posted, dict) else {}


def _if_public(value: str, html: str) -> str:
    is_count = value.isdigit() and len(value) <= _LONGEST_COUNT
    return value if is_count or value in html else "(not stored)"


class PageKeeper:
    """Notes which layouts a crawl meets, and keeps some of its pages from the first that is in question.

    A healthy crawl needs no more, as the known pages of its layouts are recorded ones.
    """

    def __init__(self, known: Knowledge) -> None:
        self._known, self._since = known, exactly_now()
        self._working: set[frozenset[int]] = set()  # the class names of pages on which the spider worked
        self._pages: dict[str, Sample] = {}  # by address
        self._stored = 0  # how many of them the store has been given
        self._markups: list[list[frozenset[int]]] = []  # for each layout among them
        self._kinds: Counter[Hashable] = Counter()

    def note(self, visit: Visit) -> None:
        """For each page, once its verdict is final."""
        if any(self._shows_a_change(finding, visit) for finding in visit.findings):
            self._offer(visit, _healing_of(visit))
        elif _is_unaided(visit):
            if len(self._working) < _MOST_MARKUPS:
                self._working.add(visit.page.classes)
            if self._known.is_troubled or visit.follows_a_doubt:
                self._offer(visit, "")

    def store(self) -> None:
        """Whenever the crawl has been audited."""
        if self._working:
            self._known.update(partial(_set_met_layouts, frozenset(self._working)), may_wait=True)
        has_changed = any(sample.labels.healing for sample in self._pages.values())
        if has_changed and len(self._pages) > self._stored:
            self._stored = len(self._pages)
            self._known.update(partial(_set_change, self._since), list(self._pages.values()), may_wait=True)

    def _shows_a_change(self, finding: Finding, visit: Visit) -> bool:
        """A page that looks empty in new mark-up may have its data in a script or an attribute."""
        if finding.incident == "no data" and finding.detail.startswith(_MAY_HIDE_DATA):
            return layout_of(visit.page.classes, [[layout.classes] for layout in self._known.state.layouts]) is None
        return finding.incident in _SHOW_A_CHANGE

    def _offer(self, visit: Visit, healing: Healing) -> None:
        page, policy = visit.page, self._known.policy
        if page.url in self._pages or len(self._pages) >= 2 * MOST_SAMPLES or policy.most_stored_pages == 0:
            return
        if (page.is_markup or page.is_json) and self._is_telling(visit, healing) and page.is_within(policy):
            sample = self._pages[page.url] = recorded_page(visit)
            if healing:
                sample.labels.healing, sample.labels.doubted = healing, _doubted_fields(visit)
                sample.labels.lacks_records = _may_lack_records(visit) and not _was_passed_over(visit)

    def _is_telling(self, visit: Visit, healing: Healing) -> bool:
        """A known address has an answer key. Other pages are worth keeping while there are few of their kind."""
        if healing and visit.page.url in self._known_addresses and self._has_room("known", MOST_SAMPLES):
            return True
        keys = frozenset((name, filled_keys(records)) for name, records in visit.run.passed_on.items())
        kind = (self._layout_of(visit.page.classes), healing, keys)
        is_full = self._kinds["other"] >= MOST_SAMPLES  # asked first, so that the kinds do not grow without end
        return not is_full and self._has_room(kind, _OF_EACH_KIND) and self._has_room("other", MOST_SAMPLES)

    def _has_room(self, kind: Hashable, most: int) -> bool:
        """Takes a place among the pages of a kind, if one is free."""
        self._kinds[kind] += 1
        return self._kinds[kind] <= most

    def _layout_of(self, classes: frozenset[int]) -> int:
        index = layout_of(classes, self._markups)
        if index is None and len(self._markups) < MOST_SAMPLES:
            self._markups.append([classes])
        return len(self._markups) - 1 if index is None else index

    @cached_property
    def _known_addresses(self) -> set[str]:
        return {ref.url for layout in self._known.state.layouts for ref in layout.samples}


def _is_unaided(visit: Visit) -> bool:
    if not visit.run.outputs or visit.run.raised or visit.is_restored or visit.was(Treatment.LEFT):
        return False
    return all(finding.is_spiders_own for finding in visit.findings)


def _healing_of(visit: Visit) -> Healing:
    if _was_passed_over(visit):
        return "confirmed"
    is_filled_in = visit.has_edits and visit.run.passed_on != visit.run.outputs  # in report mode, edits are not made
    if not visit.run.passed_on or not (visit.is_restored or is_filled_in):
        return "failed"
    return "confirmed" if _is_confirmed(visit) else "healed"


def _is_confirmed(visit: Visit) -> bool:
    if visit.restoration and visit.restoration.is_confirmed:
        return True
    reports = [report for finding in visit.findings for report in finding.fields.values() if not report.is_missing]
    return bool(reports) and all(report.evidence.startswith(EvidenceKind.CONFIRMED) for report in reports)


def _was_passed_over(visit: Visit) -> bool:
    """Whether the callback chose to give nothing for a page on which it got all that it reads, such as a draft."""
    restoration = visit.restoration
    if restoration is None or not (restoration.is_confirmed and restoration.is_complete):
        return False
    return not visit.run.raised and not visit.run.outputs and visit.verdict == Verdict.NO_DATA


def _doubted_fields(visit: Visit) -> list[str]:
    """Those that were not found, or that were left with an odd value."""
    doubted = set(visit.restoration.left_out if visit.restoration else ())
    for finding in visit.findings:
        doubted.update(finding.lacking)
        doubted.update(name for name, report in finding.fields.items() if report.is_missing or report.action == "kept")
    return sorted(doubted)


def _may_lack_records(visit: Visit) -> bool:
    if visit.run.raised or visit.run.refused_links:
        return True
    return any(finding.refused or finding.verdict in (Verdict.FAILED, Verdict.NO_DATA) for finding in visit.findings)


def _set_met_layouts(working: frozenset[frozenset[int]], state: State, _: list[SampleRef]) -> None:
    state.met_layouts = [
        layout.key
        for layout in state.layouts
        if any(resemblance(layout.classes, classes) >= SAME_LAYOUT for classes in working)
    ]


def _set_change(since: str, state: State, refs: list[SampleRef]) -> None:
    state.change = PagesOfChange(since, refs)
