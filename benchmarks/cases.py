"""Reads cases: the pages of one site before and after a change, with selectors and expected items for both."""

from __future__ import annotations

import gzip
import json
import re
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import jmespath
from parsel import Selector
from scrapy.http import HtmlResponse, TextResponse
from w3lib.encoding import html_to_unicode

from .generator import Case, Page, generate


def parser_for(module: str, description: str | None, seeds: int) -> ArgumentParser:
    """A command line that chooses cases."""
    parser = ArgumentParser(prog=f"python -m benchmarks.{module}", description=description)
    parser.add_argument("corpus", nargs="?", type=Path, help="a folder of cases (default: generated sites)")
    parser.add_argument("--only", nargs="*", default=["*"], metavar="GLOB", help="names of cases")
    parser.add_argument("--seeds", type=int, default=seeds, metavar="N", help="generated sites (default: %(default)s)")
    return parser


def changed_cases(options: Namespace) -> list[Case]:
    """The chosen cases that have pages from after a change."""
    found = map(read_case, case_folders(options.corpus)) if options.corpus else map(generate, range(options.seeds))
    cases = [case for case in found if case.pages["after"] and any(fnmatch(case.name, glob) for glob in options.only)]
    if not cases:
        raise SystemExit("No case with a change was found")
    return cases


def read_case(folder: Path) -> Case:
    pages: dict[str, list[Page]] = {}
    for side in ("before", "steady", "after"):
        pages[side] = []
        for path in sorted((folder / side).glob("*.json")):
            expected = json.loads(path.read_text("utf-8"))
            body = gzip.decompress(next(path.parent.glob(f"{path.stem}.*.gz")).read_bytes())
            pages[side].append(Page(expected["url"], body, expected["items"]))
    return Case(json.loads((folder / "case.json").read_text("utf-8")), pages)


def case_folders(corpus: Path) -> list[Path]:
    return sorted(path.parent for path in corpus.glob("*/case.json"))


def html_of(page: Page) -> str:
    return html_to_unicode(None, page.body)[1]


def spider_items(case: Case, side: str, html: str) -> list[dict[str, Any]]:
    return select_items(case, side, HtmlResponse("https://example.com/", body=html, encoding="utf-8"))


def select_items(case: Case, side: str, response: TextResponse) -> list[dict[str, Any]]:
    """What a spider with the selectors of one side makes of a page."""
    selectors, items = case.info["selectors"][side], []
    records, texts = (_json_records, _json_texts) if case.info.get("format") == "json" else (_records, _texts)
    for record in records(response, selectors):
        found = {name: list(texts(record, spec)) for name, spec in selectors["fields"].items()}
        if any(found.values()) or case.info["shape"] == "single":
            many = case.info.get("many", ())
            items.append(
                {name: texts if name in many else texts[0] if texts else None for name, texts in found.items()}
            )
    return items


def values_in(items: Iterable[dict[str, Any]]) -> Counter[tuple[str, str]]:
    """Each field's values, without white space."""
    held = ((name, value if isinstance(value, list) else [value]) for item in items for name, value in item.items())
    return Counter((name, "".join(str(value).split())) for name, values in held for value in values if value)


def xpath_of(spec: str | dict[str, str]) -> str:
    return spec if isinstance(spec, str) else spec["xpath"]


def _records(response: TextResponse, selectors: dict[str, Any]) -> list[Any]:
    return response.xpath(selectors["record"])


def _json_records(response: TextResponse, selectors: dict[str, Any]) -> list[Any]:
    text = response.xpath(selectors["script"]).get("") if "script" in selectors else response.text
    if "re" in selectors:
        text = "".join(re.findall(selectors["re"], text)[:1])
    found = jmespath.search(selectors["record"], json.loads(text or "null", strict=False))
    return found if isinstance(found, list) else [found] * bool(found)


def _json_texts(record: Any, path: str) -> Iterator[str]:
    found = jmespath.search(path, record)
    values = found if isinstance(found, list) else [found]
    return (str(value) for value in values if isinstance(value, str | int | float) and value != "")


def _texts(record: Selector, spec: str | dict[str, str]) -> Iterator[str]:
    for match in record.xpath(xpath_of(spec)):
        visible = "descendant::text()[not(ancestor::script | ancestor::style)]"
        text = " ".join((match.root if isinstance(match.root, str) else "".join(match.root.xpath(visible))).split())
        if isinstance(spec, dict) and "re" in spec:
            part = re.search(spec["re"], text)
            text = part[1].strip() if part else ""
        if text:
            yield text
