"""An incident's page before and after the change."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from ..healing.reports import examples
from ..page.tree import Page
from ..store import StoreError
from ..store.page_types import PageTypeStore
from ..store.state import Incident, SampleRef, State, Version
from ..values.fields import Row
from .highlights import Highlights, rows_of
from .sanitize import InertPage, inert_page


@dataclass
class Side:
    url: str = ""
    values: dict[str, list[str]] = field(default_factory=dict)  # a few of each field
    records: int = 0
    page: InertPage | None = None
    problem: str = ""  # why there is no page


@dataclass
class PagePair:
    before: Side
    after: Side
    hues: dict[str, int]


def hues_for(names: Sequence[str]) -> dict[str, int]:
    """Steps of the golden angle keep any number of colours apart."""
    return {name: round(255 + 137.5 * n) % 360 for n, name in enumerate(dict.fromkeys(names))}


def compare(archive: PageTypeStore, state: State, incident: Incident) -> PagePair:
    old, repair = state.version(incident.old_version), state.version(incident.repair)
    repair = repair if repair and repair.status != "rolled back" else None
    before, after = _pair(incident, old, repair)
    # Where recovery had no work to do, the old wrapper is what read the changed page.
    unless_recovered = old if incident.kind != "failure" else None
    found = [_read(archive, before, old), _read(archive, after, repair, unless_recovered)]
    hues = hues_for([*(name for side, _, _ in found for name in side.values), *incident.fields])
    for side, page, rows in found:
        side.page = inert_page(page, Highlights(page, rows), hues) if page else None
    return PagePair(found[0][0], found[1][0], hues)


def _pair(incident: Incident, old: Version | None, repair: Version | None) -> tuple[SampleRef | None, SampleRef | None]:
    """The same address twice if it can be: equal values leave only the change to see."""
    earlier = {each.url: each for each in old.samples} if old else {}
    for later in filter(None, [incident.sample, *(repair.samples if repair else ())]):
        if later.url in earlier:
            return earlier[later.url], later
    return incident.before, incident.sample


def _read(
    archive: PageTypeStore, ref: SampleRef | None, version: Version | None, unless_recovered: Version | None = None
) -> tuple[Side, Page | None, list[Row]]:
    if ref is None:
        return Side(problem="No page is stored."), None, []
    try:
        sample = archive.sample(ref)
    except StoreError as error:
        return Side(ref.url, problem=f"The saved page cannot be read: {error}"), None, []
    wrapper, version = None, version or (None if sample.labels.places else unless_recovered)
    with suppress(StoreError):  # the sample's own labels will do
        wrapper = archive.wrapper(version) if version else None
    rows = rows_of(sample, wrapper)
    names = dict.fromkeys(name for row in rows for name, cells in row.items() if cells)
    values = {name: examples([cell.text for row in rows for cell in row.get(name, ())]) for name in names}
    return Side(ref.url, values, len(rows)), sample.page, rows
