"""Scores one case through real crawls on one store: old pages, changed pages, and then the repair alone."""

from __future__ import annotations

import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import mean
from typing import Any
from urllib.parse import urljoin

import numpy as np
from scipy.optimize import linear_sum_assignment

from .cases import html_of, spider_items, values_in
from .crawling import PROVENANCE, Crawled, crawl
from .generator import Case, Page

BROKEN = 0.98  # the old selectors' F1, below which a case counts
_REPAIR_PAGES, _SURE = 6, 0.95

_LINK = re.compile(r"[/?.]|http|[\w./-]+\?\w+=|[\w.-]+/[^\W\d]")

Items = Sequence[dict[str, Any]]
Values = Counter[tuple[str, str]]


@dataclass(frozen=True)
class Score:
    name: str
    size: str
    plain_f1: float
    after_f1: float
    whole: float
    added_right: float | None
    sure_right: float | None
    repaired_f1: float | None


async def score(case: Case, computed: bool) -> Score:
    after = case.pages["after"]
    seen, unseen = (after[:_REPAIR_PAGES], after[_REPAIR_PAGES:]) if len(after) >= _REPAIR_PAGES + 2 else (after, [])
    with tempfile.TemporaryDirectory() as store:

        async def visit(pages: Sequence[Page], **settings: Any) -> Crawled:
            return await crawl(case, pages, store, computed=computed, SELFHEAL_PROVENANCE_FIELD=PROVENANCE, **settings)

        for side in ("before", "steady"):
            await visit(case.pages[side])
        healed = await visit(seen)
        later = _f1(unseen, (await visit(unseen, SELFHEAL_RECOVERY="off")).items) if unseen else None
    plain = {page.url: spider_items(case, "before", html_of(page)) for page in seen}
    counts = Counter[str]()
    for page in seen:
        given = healed.items.get(page.url, [])
        sure = (
            {name: item.get(name) for name in made["fields"]}
            for item, made in zip(given, healed.provenance.get(page.url, []), strict=True)
            if made and made["confidence"] >= _SURE
        )
        new, had, wanted, claimed = (_values(items, page) for items in (given, plain[page.url], page.items, sure))
        ours, theirs = (Counter(frozenset(_values([i], page).items()) for i in items) for items in (given, page.items))
        counts.update(added=(new - had).total(), added_right=((new - had) & (wanted - had)).total())
        counts.update(sure=claimed.total(), sure_right=(claimed & wanted).total())
        counts.update(items=len(page.items), whole=(ours & theirs).total())
    shares = (counts[f"{name}_right"] / counts[name] if counts[name] else None for name in ("added", "sure"))
    f1s = _f1(seen, plain), _f1(seen, healed.items)
    return Score(case.name, case.info["size"], *f1s, counts["whole"] / counts["items"], *shares, later)


def _values(items: Iterable[dict[str, Any]], page: Page) -> Values:
    """A link equals its absolute form."""
    values = Values()
    for (name, text), count in values_in(items).items():
        values[name, urljoin(page.url, text) if _LINK.match(text) else text] += count
    return values


def _f1(pages: Sequence[Page], given: dict[str, list[dict[str, Any]]]) -> float:
    """A value is right only in the right field of the right record."""
    right = total = 0
    for page in pages:
        ours, theirs = ([_values([item], page) for item in items] for items in (given.get(page.url, []), page.items))
        total += sum(values.total() for values in (*ours, *theirs))
        if ours and theirs:
            shared = np.array([[sum(min(n, other[key]) for key, n in one.items()) for other in theirs] for one in ours])
            right += int(shared[linear_sum_assignment(shared, maximize=True)].sum())
    return 2 * right / total if total else 1.0


def summary(scores: Sequence[Score]) -> str:
    """Means over cases; those of F1 and whole items over the broken ones."""

    def average(name: str, among: Iterable[Score]) -> str:
        figures = [figure for own in among if (figure := getattr(own, name)) is not None]
        return f"{name} {mean(figures):.3f}" if figures else f"{name} -"

    broken = [own for own in scores if own.plain_f1 < BROKEN]
    figures = [average(name, broken) for name in ("plain_f1", "after_f1", "whole", "repaired_f1")]
    figures += [average(name, scores) for name in ("added_right", "sure_right")]
    redesigns = average("after_f1", (own for own in broken if own.size == "redesign"))
    return f"{len(broken)} broken cases: {', '.join(figures)}; on redesigns, {redesigns}"
