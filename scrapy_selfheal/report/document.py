"""Reads a store and writes the report."""

from __future__ import annotations

from base64 import b64encode
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from hashlib import sha256
from importlib.resources import files
from itertools import chain, groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

from ..page.text import excerpt, printable
from ..privacy import masked
from ..store.base import Store, key_for
from ..store.errors import StoreError
from ..store.page_types import PageTypeStore, state_at
from ..store.permissions import write_private_file
from ..store.retention import page_type_keys
from ..store.state import AUDIT, Incident, State, now
from ..wording import AUDIT_COLUMNS, LEARNED_FROM, audit_counts, audit_rows, command, output_title
from .chart import VERDICTS, Chart, chart_of
from .fleet import fleet_of
from .incident import STATUSES, IncidentView
from .patch import PatchView

# The CSS class for a spider's health, and for the verdict of its audit.
_TONES = {
    **dict.fromkeys(("healthy", "passed"), "healthy"),
    **dict.fromkeys(("needs a person", "failed"), "failed"),
    **dict.fromkeys(("awaiting approval", "overdue"), "waiting"),
    **dict.fromkeys(("accepted", "unjudged"), "quiet"),
    "repaired": "healed",
}

# A browser builds every saved page when the report opens, so the most pressing incidents get theirs first.
MOST_COMPARISONS = 40


@dataclass
class PageTypeView:
    """One page type, as the templates see it."""

    key: str
    type_store: PageTypeStore
    state: State

    @cached_property
    def incidents(self) -> list[IncidentView]:
        """Its incidents, the most pressing first.

        The parts of one follow each other, and the first has the status of the whole.
        """
        state = self.state
        ranked = sorted(state.whole_incidents, key=lambda incident: (_urgency(incident), -incident.number))
        parts = (enumerate([whole, *state.parts(whole.number)[1:]]) for whole in ranked)
        return [IncidentView(state, part, place) for place, part in chain.from_iterable(parts)]

    @property
    def status(self) -> str:
        """The status of its most pressing incident. 'closed' stands for none too."""
        return self.incidents[0].incident.status if self.incidents else "closed"

    @property
    def urgency(self) -> tuple[int, bool]:
        return _urgency(self.incidents[0].incident) if self.status != "closed" else (len(STATUSES), False)

    @property
    def chart(self) -> Chart:
        return chart_of(self.state.crawls)


@dataclass
class SpiderView:
    """One spider, as the templates see it."""

    name: str
    page_types: list[PageTypeView]  # the most pressing first

    @property
    def chart(self) -> Chart:
        return chart_of(crawl for page_type in self.page_types for crawl in page_type.state.crawls)


def write_report(
    store: Store,
    path: str | Path,
    keys: Sequence[str] | None = None,
    progress: Callable[[str], None] | None = None,
    patch: PatchView | None = None,
) -> None:
    """Report on the page types under `keys`, or on all, telling `progress` each key when it is done.

    A page type that cannot be read is named in the report. Raises `StoreError` if the store cannot be listed.
    """
    keys = page_type_keys(store) if keys is None else list(dict.fromkeys(keys))
    page_types, unreadable = _read(store, keys)
    incidents = [view for page_type in page_types.values() for view in page_type.incidents]
    compared = _to_compare(page_types.values())
    for key in keys:
        for view in compared.get(key, ()):
            view.read_pages(page_types[key].type_store)
        if progress:
            progress(key)
    html = _render(
        location=store.location,
        fleet=fleet_of(map(attrgetter("state"), page_types.values())),
        patch=patch,
        spiders=_by_spider(list(page_types.values())),
        unreadable=unreadable,
        page_types=Counter(page_type.status for page_type in page_types.values()),
        incidents=Counter(view.incident.status for view in incidents if not view.place),
    )
    write_private_file(Path(path), html.encode("utf-8", "replace"))


def _to_compare(page_types: Iterable[PageTypeView]) -> dict[str, list[IncidentView]]:
    """By the key of their page type, the incidents whose pages are shown: the most pressing, and then the latest."""
    pairs = [(page_type.key, view) for page_type in page_types for view in page_type.incidents]
    pairs = [(key, view) for key, view in pairs if _has_pages(view.incident)]
    pairs.sort(key=lambda pair: pair[1].incident.seen, reverse=True)
    pairs.sort(key=lambda pair: _urgency(pair[1].incident))
    chosen: dict[str, list[IncidentView]] = {}
    for key, view in pairs[:MOST_COMPARISONS]:
        chosen.setdefault(key, []).append(view)
    return chosen


def _read(store: Store, keys: Sequence[str]) -> tuple[dict[str, PageTypeView], dict[str, str]]:
    page_types, unreadable = {}, {}
    for key in keys:
        try:
            if state := state_at(store, key):
                type_store = PageTypeStore.of(store, state)
                page_types[key] = PageTypeView(key, type_store, type_store.masked(state))
        except StoreError as error:
            unreadable[key] = masked(str(error))
    return page_types, unreadable


def _urgency(incident: Incident) -> tuple[int, bool]:
    """By status, and items before links."""
    return list(STATUSES).index(incident.status), incident.output.startswith("request:")


def _has_pages(incident: Incident) -> bool:
    return incident.kind != "no data" and incident.key != AUDIT and bool(incident.sample or incident.before)


def _by_spider(page_types: list[PageTypeView]) -> list[SpiderView]:
    page_types.sort(key=lambda page_type: (page_type.state.spider, page_type.urgency, page_type.state.name))
    spiders = [SpiderView(name, list(views)) for name, views in groupby(page_types, lambda view: view.state.spider)]
    return sorted(spiders, key=lambda spider: spider.page_types[0].urgency)


def _render(**values: Any) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(moment=_moment, printable=printable, excerpt=excerpt, output_title=output_title)
    environment.filters.update(audit_counts=audit_counts, audit_rows=audit_rows)
    environment.tests.update(with_pages=_has_pages)
    script = _asset("report.js")
    environment.globals.update(
        VERDICTS=VERDICTS, STATUSES=STATUSES, LEARNED_FROM=LEARNED_FROM, command=command, page_css=_asset("page.css")
    )
    environment.globals.update(AUDIT_COLUMNS=AUDIT_COLUMNS, TONES=_TONES, key_for=key_for)
    return environment.get_template("report.html").render(
        values,
        written=now(),
        css=_asset("report.css"),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def _asset(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text("utf-8")


def _moment(stamp: str) -> str:
    try:
        moment = datetime.fromisoformat(stamp)
    except ValueError:
        return stamp
    return f"{moment.day} {moment:%b %Y, %H:%M %Z}".strip()
