"""Induces path rules: the cheapest selectors that give the labelled records and values, and nothing else."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from lxml import etree

from ..labelling.label import LabelledPage
from ..page.context import LONGEST_CAPTION
from ..page.surroundings import headings_of
from ..page.text import collapse, spread, squeeze
from ..page.tree import Element, PageTree, TextRef, text_nodes
from ..page.xpath import has_class, quoted
from ..values.fields import Cell, Field, Row
from .paths import Path, paths_to_node, paths_to_ref
from .rules import Rule, compiled

_MOST_RULES = 3
_MOST_TRIES = 220
_MOST_RECORD_TRIES = 40
_MOST_CASES = 240
_WRONG = 2.5  # against 1 for a missing value
_AMBIGUOUS = 2.2  # the cost of selecting other values after the right one
_MISSED = 3  # against 1 for an element too many


class _RuleCase(NamedTuple):
    page: PageTree
    head: int
    cells: list[Cell]
    wanted: list[str]
    row: Row


def induce_field_rules(field: Field, pages: Sequence[LabelledPage], cuts: Sequence[str]) -> tuple[list[Rule], float]:
    """The rules in the order in which they apply, and the share of filled records that they reproduce."""
    cases = [
        _RuleCase(labelled.page, head, row[field.name], [squeeze(cell.text) for cell in row[field.name]], row)
        for labelled in pages
        for head, row in zip(labelled.heads, labelled.rows, strict=True)
        if field.name in row
    ]
    filled, empty = [case for case in cases if case.cells], [case for case in cases if not case.cells]
    cases = [*spread(filled, _MOST_CASES), *spread(empty, _MOST_CASES)]
    total, right = sum(bool(case.cells) for case in cases), 0
    rules: list[Rule] = []
    while len(rules) < _MOST_RULES and (rule := _best_rule(field, cases, cuts)):
        rules.append(rule)
        given = [rule.read(case.page.elements[case.head], field.many) for case in cases]
        right += sum(bool(cells) and _texts(cells) == case.wanted for case, cells in zip(cases, given, strict=True))
        cases = [case for case, cells in zip(cases, given, strict=True) if not cells]
    return rules, right / total if total else 0.0


def _texts(cells: list[Cell]) -> list[str]:
    return [squeeze(cell.text) for cell in cells]


def _best_rule(field: Field, cases: list[_RuleCase], cuts: Sequence[str]) -> Rule | None:
    nothing = float(sum(bool(case.cells) for case in cases))
    best, best_loss, best_cost = None, nothing, 0.0
    for rule, cost in _proposals(field, cases, cuts)[:_MOST_TRIES]:
        if best_loss == 0 and cost >= best_cost:
            break
        try:
            loss, ambiguous = _loss(rule, field.many, cases, best_loss)
        except etree.XPathError:
            continue
        cost += _AMBIGUOUS * ambiguous
        if loss < best_loss or (best and loss == best_loss and cost < best_cost):
            best, best_loss, best_cost = rule, loss, cost
    return best


def _proposals(field: Field, cases: list[_RuleCase], cuts: Sequence[str]) -> list[tuple[Rule, float]]:
    models: dict[Hashable, tuple[_RuleCase, TextRef]] = {}
    for case in cases:
        if case.cells and (ref := case.cells[0].ref):
            models.setdefault((case.page.class_path[ref.node], ref.accessor, len(case.cells) > 1), (case, ref))
    costs: dict[Rule, float] = {}
    for case, ref in list(models.values())[:4]:
        values = {
            at for cells in case.row.values() for c in cells if c.ref and not c.cut for at in case.page.span(c.ref)
        }
        shown = {cell.text for cells in case.row.values() for cell in cells}
        for path, own in paths_to_ref(case.page, ref, case.head, field.name, field.many, values, shown):
            for rank, cut in enumerate(cuts):
                rule = Rule(path.xpath, path.css or "", own, cut)
                costs[rule] = min(costs.get(rule, 99), path.cost + 0.7 * rank + 0.002 * len(path.xpath))
    return sorted(costs.items(), key=lambda pair: (pair[1], pair[0].xpath))


def _loss(rule: Rule, many: bool, cases: list[_RuleCase], limit: float) -> tuple[float, bool]:
    """A rule's errors, counted until they pass `limit`, and whether it selects several values for a single one."""
    loss, ambiguous = 0.0, False
    shared: dict[int, list[str]] = {}
    for case in cases:
        key = id(case.page) if rule.xpath[0] == "/" else id(case)
        if key not in shared:
            shared[key] = _texts(rule.read(case.page.elements[case.head], many or not rule.cut))
        texts = shared[key]
        if not many:
            ambiguous = ambiguous or len(set(texts)) > 1
            texts = texts[:1]
        if texts != case.wanted:
            overlap = len(set(texts) & set(case.wanted)) / max(len(texts), len(case.wanted))
            loss += max(_WRONG * (1 - overlap), 0.5) if texts else 1
            if loss > limit:
                break
    return loss, ambiguous


def induce_record_rule(pages: Sequence[LabelledPage], required: Sequence[str]) -> tuple[Rule, float]:
    """The rule, and the share of its matches that are no records. `required` are paths that every record has."""
    wanted = {labelled.page.elements[head] for labelled in pages for head in labelled.heads}
    left = set(wanted)
    paths: list[Path] = []
    while left and len(paths) < 3:
        path = _best_path(pages, wanted, left, required)
        if path is None:
            break
        paths.append(path)
        left -= set(_select(path, pages))
    if not paths:
        return Rule("/self::*"), 0.0
    css = [path.css for path in paths if path.css]
    rule = Rule(" | ".join(path.xpath for path in paths), ", ".join(css) if len(css) == len(paths) else "")
    selected = [element for labelled in pages if labelled.complete for element in rule.select(labelled.page.root)]
    return rule, sum(element not in wanted for element in selected) / (len(selected) or 1)


def _select(path: Path, pages: Sequence[LabelledPage]) -> list[Element]:
    try:
        return [element for labelled in pages for element in compiled(path.xpath)(labelled.page.root)]
    except etree.XPathError:
        return []


def _best_path(
    pages: Sequence[LabelledPage], wanted: set[Element], left: set[Element], required: Sequence[str]
) -> Path | None:
    models: dict[int, tuple[PageTree, int]] = {}
    for labelled in pages:
        for head in labelled.heads:
            if labelled.page.elements[head] in left:
                models.setdefault(labelled.page.tag_path[head], (labelled.page, head))
    proposals = {path for page, head in list(models.values())[:3] for path in paths_to_node(page, head, 0, many=True)}
    whole = [labelled for labelled in pages if labelled.complete] or pages
    best, best_score = None, (float(_MISSED * len(left)), 0.0)
    for path in sorted(proposals, key=lambda path: (path.cost, path.xpath))[:_MOST_RECORD_TRIES]:
        if best_score[0] == 0 and path.cost >= best_score[1]:
            break
        selected = _select(path, pages)
        missed = _MISSED * len(left.difference(selected))
        if missed > best_score[0]:
            continue
        records, extras = [e for e in selected if e in wanted], [e for e in _select(path, whole) if e not in wanted]
        path, spare = narrowed(path, records, extras, required) if records and extras else (path, len(extras))
        if (score := (float(missed + spare), path.cost)) < best_score:
            best, best_score = path, score
    return best


def narrowed(path: Path, records: list[Element], extras: list[Element], required: Sequence[str]) -> tuple[Path, int]:
    """Add up to two tests that all the records pass and the other matches fail."""
    if len(extras) > 20 * len(records) + 50:
        return path, len(extras)
    for _ in range(2):
        best: tuple[int, float, Path, list[Element]] | None = None
        for test in _tests(records, extras, required):
            passes = compiled(f"self::*[{test.xpath}]")
            remaining = [element for element in extras if passes(element)]
            better = len(remaining) < len(extras) and (best is None or (len(remaining), test.cost) < best[:2])
            if better and all(map(passes, records)):
                best = (len(remaining), test.cost, test, remaining)
        if best is None:
            break
        _, _, test, extras = best
        css = path.css + test.css if path.css and test.css else None
        path = Path(path.cost + test.cost, f"{path.xpath}[{test.xpath}]", css)
        if not extras:
            break
    return path, len(extras)


def _tests(records: list[Element], extras: list[Element], required: Sequence[str]) -> Iterator[Path]:
    for xpath in required:
        yield Path(1.2, xpath, None)
        yield Path(1.4, f"{xpath}[normalize-space()]", None)
    yield Path(1.0, "td", None)
    yield Path(1.1, "not(th)", None)
    for name in records[0].attrib:
        if name.isascii() and name.replace("-", "").isalpha():
            yield Path(1.3, f"@{name}", f"[{name}]")
    for extra in extras[:2] + extras[-1:]:
        for token in extra.get("class", "").split()[:6]:
            if token.isascii() and token.replace("-", "_").isidentifier() and token[0] != "-":
                yield Path(1.5, f"not({has_class(token)})", f":not(.{token})")
        # Headings are known by their words. One record's words would only hide a spider's filter.
        text = next((text.strip() for text in text_nodes(extra) if text.strip()), "")
        repeats = sum(text in "".join(text_nodes(other)) for other in extras[:50])
        if 2 < len(text) <= LONGEST_CAPTION and text.isprintable() and (repeats > 1 or len(extras) == 1):
            yield Path(3.0, f"not(starts-with(normalize-space(), {quoted(text)}))", None)
    # One list among others like it is no choice of records.
    for heading in islice(headings_of(records[0]), 2):
        text, tag = collapse("".join(heading.element.itertext())), heading.element.tag
        if heading.key and text.isprintable() and heading.element.getparent() is not records[0]:
            nearest = f"(ancestor-or-self::*/preceding-sibling::{tag})[last()]"
            yield Path(2.5, f"{nearest}[normalize-space()={quoted(text)}]", None)
    for level in ("..", "../.."):
        text = collapse(records[0].xpath(f"string({level}/preceding-sibling::*[1]//text()[normalize-space()])"))
        if 2 < len(text) <= LONGEST_CAPTION and text.isprintable() and not any(map(str.isdigit, text)):
            yield Path(2.8, f"{level}/preceding-sibling::*[1][starts-with(normalize-space(), {quoted(text)})]", None)
    yield Path(3.5, "preceding-sibling::*", ":not(:first-child)")
    yield Path(3.5, "following-sibling::*", ":not(:last-child)")
