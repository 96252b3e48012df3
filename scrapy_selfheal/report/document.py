"""Reads a store and writes the report."""

from __future__ import annotations

from base64 import b64encode
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from hashlib import sha256
from importlib.resources import files
from itertools import groupby
from pathlib import Path
from typing import Any

from ..page.text import printable
from ..store import Store, StoreError
from ..store.page_types import PageTypeStore
from ..store.state import Incident, State, now
from ..wording import LEARNED_FROM, command, output_title
from .health import VERDICTS, Chart, chart_of
from .incident import STATUSES, IncidentView

# A browser builds every saved page when the report opens, so the most pressing incidents get theirs first.
MOST_COMPARISONS = 40


@dataclass
class PageType:
    key: str
    archive: PageTypeStore
    state: State

    @cached_property
    def incidents(self) -> list[IncidentView]:
        ranked = sorted(self.state.incidents, key=lambda each: (_urgency(each), -each.number))
        return [IncidentView(self.state, each) for each in ranked]

    @property
    def status(self) -> str:
        """That of its most pressing incident. 'closed' stands for none too."""
        return self.incidents[0].incident.status if self.incidents else "closed"

    @property
    def urgency(self) -> tuple[int, bool]:
        return _urgency(self.incidents[0].incident) if self.status != "closed" else (len(STATUSES), False)

    @property
    def chart(self) -> Chart:
        return chart_of(self.state.crawls)


@dataclass
class Spider:
    name: str
    page_types: list[PageType]  # the most pressing first

    @property
    def chart(self) -> Chart:
        return chart_of(crawl for each in self.page_types for crawl in each.state.crawls)


def write_report(
    store: Store, path: str | Path, keys: Sequence[str] | None = None, progress: Callable[[str], None] | None = None
) -> None:
    """Report on the page types under `keys`, or on all, telling `progress` each key when it is done.

    A page type that cannot be read is named in the report. Raises `StoreError` if the store cannot be listed.
    """
    keys = store.keys() if keys is None else list(dict.fromkeys(keys))
    page_types, unreadable = _read(store, keys)
    incidents = [(each, view) for each in page_types.values() for view in each.incidents]
    with_pages = [pair for pair in incidents if _has_pages(pair[1].incident)]
    with_pages.sort(key=lambda pair: pair[1].incident.seen, reverse=True)
    with_pages.sort(key=lambda pair: _urgency(pair[1].incident))
    for key in keys:
        for page_type, view in with_pages[:MOST_COMPARISONS]:
            if page_type.key == key:
                view.read_pages(page_type.archive)
        if progress:
            progress(key)
    html = _render(
        location=store.location,
        spiders=_by_spider(list(page_types.values())),
        unreadable=unreadable,
        page_types=Counter(each.status for each in page_types.values()),
        incidents=Counter(view.incident.status for _, view in incidents),
    )
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(html, "utf-8", "replace", newline="\n")


def _read(store: Store, keys: Sequence[str]) -> tuple[dict[str, PageType], dict[str, str]]:
    page_types, unreadable = {}, {}
    for key in keys:
        try:
            if (archive := PageTypeStore.at(store, key)) and (state := archive.state()):
                page_types[key] = PageType(key, archive, state)
        except StoreError as error:
            unreadable[key] = str(error)
    return page_types, unreadable


def _urgency(incident: Incident) -> tuple[int, bool]:
    """By status, and items before links."""
    return list(STATUSES).index(incident.status), incident.output.startswith("request:")


def _has_pages(incident: Incident) -> bool:
    return incident.kind != "no data" and bool(incident.sample or incident.before)


def _by_spider(page_types: list[PageType]) -> list[Spider]:
    page_types.sort(key=lambda each: (each.state.spider, each.urgency, each.state.name))
    spiders = [Spider(name, list(own)) for name, own in groupby(page_types, lambda each: each.state.spider)]
    return sorted(spiders, key=lambda each: each.page_types[0].urgency)


def _render(**values: Any) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(moment=_moment, printable=printable, output_title=output_title)
    environment.tests.update(with_pages=_has_pages)
    script = _asset("report.js")
    environment.globals.update(
        VERDICTS=VERDICTS, STATUSES=STATUSES, LEARNED_FROM=LEARNED_FROM, command=command, page_css=_asset("page.css")
    )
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
