"""One generated case, and its form on disk."""

from __future__ import annotations

import gzip
import json
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from .changes import change
from .content import LIST_KINDS, Record, ValueProfile
from .design import Design, random_design
from .furniture import page_html
from .layouts import Renderer

Item = dict[str, str | list[str] | None]


@dataclass(frozen=True)
class Page:
    url: str
    body: bytes
    items: list[Item]


@dataclass(frozen=True)
class Case:
    info: dict[str, Any]
    """What case.json holds."""
    pages: dict[str, list[Page]]
    """By side: before and steady pages have the old design, after pages the new one."""

    @property
    def name(self) -> str:
        return str(self.info["name"])

    def write(self, parent: Path) -> Path:
        """Write the case into a new folder of its own name, and return that folder."""
        folder = parent / self.name
        folder.mkdir(parents=True)
        _write_json(folder / "case.json", self.info)
        for side, pages in self.pages.items():
            (folder / side).mkdir()
            for number, page in enumerate(pages, 1):
                kind = "json" if page.body[:1] in (b"{", b"[") else "html"
                (folder / side / f"{number:02}.{kind}.gz").write_bytes(gzip.compress(page.body, mtime=0))
                _write_json(folder / side / f"{number:02}.json", {"url": page.url, "items": page.items})
        return folder


def generate(seed: int) -> Case:
    """Make up a site and a change to it. The same seed gives the same case."""
    rng = Random(f"case {seed}")
    content = ValueProfile(rng)
    old = random_design(content, rng)
    size = rng.choice(["small", "medium", "redesign"])
    new, changes = change(old, content, size, rng)
    same_content, page_size = rng.random() < 0.3, rng.choice([4, 8, 10, 12, 20, 30])

    def fill(pages: int) -> list[list[Record]]:
        sizes = [page_size if rng.random() < 0.8 else rng.randint(1, page_size) for _ in range(pages)]
        return [[content.record(rng) for _ in range(1 if old.single else count)] for count in sizes]

    before, steady = fill(rng.choice([1, 1, 2, 3, 4, 6, 8, 10])), fill(rng.randint(1, 4))
    after = before if same_content else fill(rng.choice([1, 2, 3, 5, 8, 10]))
    # A spider leaves some fields alone, and cannot be written for one that its pages never showed.
    seen = [name for name in old.shown() if any(record[name] is not None for page in before for record in page)]
    scraped = [name for position, name in enumerate(seen) if position < 2 or rng.random() < 0.8]
    site = f"{content.domain}-{seed}.example"

    def render(design: Design, pages: list[list[Record]], first: int) -> list[Page]:
        return [
            Page(
                f"https://{site}/{'item/' if design.single else 'list?page='}{number}",
                page_html(design, content, records, number, rng).encode(),
                _items(design, content, records, scraped),
            )
            for number, records in enumerate(pages, first)
        ]

    info = {
        "name": f"generated-{seed:05}-{content.domain}",
        "shape": "single" if old.single else "list",
        "origin": "generated",
        "size": size,
        "same_content": same_content,
        "many": [name for name in scraped if old.shown()[name][0].kind in LIST_KINDS],
        "site": site,
        "change": "; ".join(changes),
        "seed": seed,
        "domain": content.domain,
        "language": content.language,
        "layouts": {"before": old.layout, "after": new.layout},
        "selectors": {"before": _selectors(old, content, scraped), "after": _selectors(new, content, scraped)},
    }
    sides = {
        "before": render(old, before, 1),
        "steady": render(old, steady, 11),
        "after": render(new, after, 1 if same_content else 21),
    }
    return Case(info, sides)


def _selectors(design: Design, content: ValueProfile, scraped: list[str]) -> dict[str, Any]:
    record, fields = Renderer(design, content).selectors()
    return {"record": record, "fields": {name: fields[name] for name in scraped if name in fields}}


def _items(design: Design, content: ValueProfile, records: list[Record], scraped: list[str]) -> list[Item]:
    """The expected items, made from the data and not from the page, so that they can check the selectors."""
    shown = design.shown()
    if group := design.group:
        records = sorted(records, key=lambda record: record[group.name])

    def visible(name: str, value: Any) -> str | list[str] | None:
        field, style = shown[name]
        if field.kind in LIST_KINDS:
            return list(value or [])
        return None if value is None else " ".join(content.text(field, value, style).split())

    return [{name: visible(name, record[name]) for name in scraped if name in shown} for record in records]


def _write_json(path: Path, data: object) -> None:
    path.write_bytes(json.dumps(data, ensure_ascii=False, indent=1).encode() + b"\n")
