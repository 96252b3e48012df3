"""The paper's Table 3: the errors of each recovery level on changed pages, with wrong values beside missing ones."""

from __future__ import annotations

from collections import Counter
from statistics import mean

from scrapy_selfheal.labelling.label import Example, label
from scrapy_selfheal.page.tree import PageTree, parse
from scrapy_selfheal.policy import Policy
from scrapy_selfheal.recovery.inputs import MatchHistory, MatchInput
from scrapy_selfheal.recovery.matcher import match
from scrapy_selfheal.recovery.scans import Scan
from scrapy_selfheal.values.fields import Row
from scrapy_selfheal.wrapper.extract import extract
from scrapy_selfheal.wrapper.induce import classifying, induce
from scrapy_selfheal.wrapper.model import Wrapper

from .cases import changed_cases, html_of, parser_for, values_in
from .generator import Case

LEVELS = {"basic": "F", "content": "FC", "multiscan": "FCB", "full": "full"}
_PAGES = 6


def wrapper_of(case: Case, side: str = "before") -> Wrapper:
    examples = [Example(PageTree(parse(html_of(page)), page.url), page.items) for page in case.pages[side]]
    labelling = label(examples)
    return classifying(induce(labelling), labelling.pages)


def errors(case: Case, wrapper: Wrapper) -> dict[tuple[str, str], float]:
    """In percent, by level and kind. The spider gives nothing, so every value is recovery's own."""
    counts: Counter[tuple[str, str]] = Counter()
    policy, history = Policy(), MatchHistory()
    for each in case.pages["after"][:_PAGES]:
        page, wanted = PageTree(parse(html_of(each)), each.url), values_in(each.items)
        for level in LEVELS:
            if level == "full":
                rows = match(MatchInput(wrapper, page, history=history), policy.least_confidence).rows
            else:
                scan = Scan(wrapper, page, level, policy.thresholds)
                rows = scan.recovered().rows
                counts.update({(level, "unlabelled"): scan.labels.count(None), (level, "strings"): len(scan.labels)})
            given = values_in(map(_texts, rows))
            counts.update({(level, "missing"): (wanted - given).total(), (level, "wanted"): wanted.total()})
            counts.update({(level, "wrong"): (given - wanted).total(), (level, "given"): given.total()})
    wholes = {"unlabelled": "strings", "missing": "wanted", "wrong": "given"}
    return {
        (level, kind): 100 * counts[level, kind] / (counts[level, whole] or 1)
        for level in LEVELS
        for kind, whole in wholes.items()
        if (level, whole) in counts
    }


def _texts(row: Row) -> dict[str, list[str]]:
    return {name: [cell.text for cell in cells] for name, cells in row.items()}


def shifts(case: Case, old: Wrapper) -> tuple[bool, bool]:
    """Whether the mark-up around the values changed, and whether the set or order of the fields did."""
    found, new = extract(old, parse(html_of(case.pages["after"][0]))), wrapper_of(case, "after")
    lost = old.by_name.keys() - case.info["selectors"]["after"]["fields"].keys()
    reordered = any(
        relation.before * model.relations[name].before < -0.8
        for model in new.fields
        if model.name in old.by_name
        for name, relation in old.by_name[model.name].relations.items()
        if name in model.relations
    )
    return not found.fits or found.known_place_share < 1, bool(lost) or reordered


def main() -> None:
    cases = changed_cases(parser_for("levels", __doc__, seeds=60).parse_args())
    print(
        "Percent of strings left unlabelled (the paper's error) / of values missing / of values given that are wrong\n"
    )
    _print_row("Site", "Context shift", "Structural shift", *LEVELS.values())
    _print_row(*["---"] * (3 + len(LEVELS)))
    results: dict[str, list[dict[tuple[str, str], float]]] = {}
    for case in cases:
        wrapper = wrapper_of(case)
        results.setdefault(case.info["size"], []).append(own := errors(case, wrapper))
        _print_row(case.name, *("✓" * shown for shown in shifts(case, wrapper)), *_cells([own]))
    results["all"] = [own for each in results.values() for own in each]
    for size, group in results.items():
        _print_row(f"**Mean, {size} ({len(group)})**", "", "", *_cells(group))


def _cells(results: list[dict[tuple[str, str], float]]) -> list[str]:
    return [
        " / ".join(
            f"{mean(own[level, kind] for own in results):.1f}" if (level, kind) in results[0] else "-"
            for kind in ("unlabelled", "missing", "wrong")
        )
        for level in LEVELS
    ]


def _print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
