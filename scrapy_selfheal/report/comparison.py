"""An incident's stored pages as the report shows them: before the change, after it, and as the callback got it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from ..data.documents import MARKUP
from ..data.paths import title_of
from ..outputs import Subject
from ..page.tree import PageTree
from ..store.errors import StoreError
from ..store.page_types import PageTypeStore
from ..store.state import Incident, SampleRef, State, Version
from ..values.fields import Row
from ..values.packing import examples
from ..wrapper.samples import Sample
from .highlights import Highlights, rows_of
from .json_view import Paths, json_page
from .sanitize import InertPage, inert_page

_Reading = tuple[PageTree, list[Row]]  # a page, and the records on it
_Reader = Callable[[Sample], _Reading]


@dataclass
class Side:
    """One page of an incident, with the values that were read from it."""

    url: str = ""
    values: dict[str, list[str]] = field(default_factory=dict)  # a few of each field
    records: int = 0
    page: InertPage | None = None
    problem: str = ""  # why there is no page


@dataclass
class PagePair:
    """An incident's pages before and after the change, and the colour of each field on both."""

    before: Side
    after: Side
    hues: dict[str, int]


def hues_for(names: Sequence[str]) -> dict[str, int]:
    """A hue for each field. Steps of the golden angle keep any number of them apart."""
    return {name: round(255 + 137.5 * n) % 360 for n, name in enumerate(dict.fromkeys(names))}


def repair_of(incident: Incident, state: State) -> Version | None:
    """An incident's repair, unless that was rolled back."""
    version = state.version(incident.repair)
    return version if version and version.status != "rolled back" else None


def compare(type_store: PageTypeStore, state: State, incident: Incident) -> PagePair:
    """Load an incident's pages from both sides of the change, with their fields highlighted."""
    old, repair = state.version(incident.old_version), repair_of(incident, state)
    read_before: _Reader
    read_after: _Reader
    if incident.subject.is_json:
        paths = _old_paths(state, incident.subject)
        read_before = partial(json_page, paths=paths)
        read_after = partial(_read_moved_json, type_store, paths, repair)
    else:
        read_before = partial(_read_markup, type_store, old)
        read_after = partial(_read_changed_markup, type_store, incident, old, repair)
    ref_before, ref_after = _pair(incident, old, repair)
    before, after = _load(type_store, ref_before, read_before), _load(type_store, ref_after, read_after)
    hues = hues_for([*before.side.values, *after.side.values, *incident.fields])
    return PagePair(before.drawn(hues), after.drawn(hues), hues)


def restored_side(type_store: PageTypeStore, state: State, incident: Incident) -> Side | None:
    """The example page as the callback got it, without highlights."""
    if incident.restored_page is None:
        return None
    read: _Reader = partial(_read_markup, type_store, None)
    if incident.subject.is_json:
        read = partial(json_page, paths=_old_paths(state, incident.subject))
    loaded = _load(type_store, incident.restored_page, read)
    return _Loaded(loaded.side, loaded.page).drawn({})


def _pair(incident: Incident, old: Version | None, repair: Version | None) -> tuple[SampleRef | None, SampleRef | None]:
    """The samples before and after: of the same URL if possible, so that only the change differs."""
    earlier = {ref.url: ref for ref in old.samples} if old else {}
    for later in filter(None, [incident.sample, *(repair.samples if repair else ())]):
        if later.url in earlier:
            return earlier[later.url], later
    return incident.before, incident.sample


@dataclass
class _Loaded:
    """A side whose page is not drawn yet, as the colours depend on the fields of both sides."""

    side: Side
    page: PageTree | None = None
    rows: Sequence[Row] = ()

    def drawn(self, hues: dict[str, int]) -> Side:
        if self.page:
            self.side.page = inert_page(self.page, Highlights(self.page, self.rows), hues)
        return self.side


def _load(type_store: PageTypeStore, ref: SampleRef | None, read: _Reader) -> _Loaded:
    if ref is None:
        return _Loaded(Side(problem="No page is stored."))
    try:
        sample = type_store.sample(ref)
    except StoreError as error:
        return _Loaded(Side(ref.url, problem=f"The saved page cannot be read: {error}"))
    page, rows = read(sample)
    names = dict.fromkeys(name for row in rows for name, cells in row.items() if cells)
    values = {name: examples([cell.text for row in rows for cell in row.get(name, ())]) for name in names}
    return _Loaded(Side(ref.url, values, len(rows)), page, rows)


def _read_markup(type_store: PageTypeStore, version: Version | None, sample: Sample) -> _Reading:
    if not sample.labels.is_markup:
        return json_page(sample, {})
    wrapper = None
    if version:
        with suppress(StoreError):  # the sample's own labels will do
            wrapper = type_store.wrapper(version)
    return sample.page, rows_of(sample, wrapper)


def _read_changed_markup(
    type_store: PageTypeStore, incident: Incident, old: Version | None, repair: Version | None, sample: Sample
) -> _Reading:
    if repair or sample.labels.places or incident.kind == "failure":
        return _read_markup(type_store, repair, sample)
    # Where recovery had no work to do, the old wrapper is what read the changed page.
    return _read_markup(type_store, old, sample)


def _old_paths(state: State, subject: Subject) -> Paths:
    for layout in reversed(state.layouts):
        if layout.data and layout.json_subject == subject:
            return {title_of(need.path): need.path for need in layout.data.leaves}
    return {}


def _read_moved_json(type_store: PageTypeStore, old_paths: Paths, repair: Version | None, sample: Sample) -> _Reading:
    """Each value goes by its old path, and is shown at the new one."""
    moves = sample.labels.moves
    if repair:
        with suppress(StoreError):  # the sample's own moves will do
            moves = type_store.repair(repair).moves or moves
    new_paths = {title_of(move.old): move.new for move in moves.fields} if moves else {}
    if any(path[0].name == MARKUP for path in new_paths.values()):
        return sample.page, []
    return json_page(sample, {**old_paths, **new_paths})
