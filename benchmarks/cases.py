"""Reads cases: the pages of one site before and after a change, with selectors and expected items for both."""

from __future__ import annotations

import gzip
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from parsel import Selector
from w3lib.encoding import html_to_unicode

from .generator import Case, Page


def read_case(folder: Path) -> Case:
    pages: dict[str, list[Page]] = {}
    for side in ("before", "steady", "after"):
        pages[side] = []
        for path in sorted((folder / side).glob("*.json")):
            expected = json.loads(path.read_text("utf-8"))
            body = gzip.decompress(path.with_suffix(".html.gz").read_bytes())
            pages[side].append(Page(expected["url"], body, expected["items"]))
    return Case(json.loads((folder / "case.json").read_text("utf-8")), pages)


def case_folders(corpus: Path) -> list[Path]:
    return sorted(path.parent for path in corpus.glob("*/case.json"))


def html_of(page: Page) -> str:
    return html_to_unicode(None, page.body)[1]


def spider_items(case: Case, side: str, html: str) -> list[dict[str, Any]]:
    """What a spider with the selectors of one side makes of a page."""
    selectors, items = case.info["selectors"][side], []
    for record in Selector(text=html, type="html").xpath(selectors["record"]):
        found = {name: list(_texts(record, spec)) for name, spec in selectors["fields"].items()}
        if any(found.values()) or case.info["shape"] == "single":
            many = case.info.get("many", ())
            items.append(
                {name: texts if name in many else texts[0] if texts else None for name, texts in found.items()}
            )
    return items


def xpath_of(spec: str | dict[str, str]) -> str:
    return spec if isinstance(spec, str) else spec["xpath"]


def _texts(record: Selector, spec: str | dict[str, str]) -> Iterator[str]:
    for match in record.xpath(xpath_of(spec)):
        visible = "descendant::text()[not(ancestor::script | ancestor::style)]"
        text = " ".join((match.root if isinstance(match.root, str) else "".join(match.root.xpath(visible))).split())
        if isinstance(spec, dict) and "re" in spec:
            part = re.search(spec["re"], text)
            text = part[1].strip() if part else ""
        if text:
            yield text
