"""Induces path rules: the cheapest selectors that give the labelled records and values, and nothing else."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from itertools import islice
from math import inf
from typing import NamedTuple

from lxml import etree

from ..labelling.label import LabelledPage
from ..page.context import LONGEST_CAPTION
from ..page.surroundings import headings_of
from ..page.text import collapse, spread, squeeze
from ..page.tree import Element, PageTree, TextRef, text_nodes
from ..page.xpath import has_class, quoted
from ..values.fields import Cell, Field, Row, all_cells
from .paths import NAME, Path, paths_to_node, paths_to_ref
from .rules import Rule, compiled

_MOST_RULES = 3  # for one field, or for the records
_MOST_TRIES, _MOST_RECORD_TRIES = 220, 40  # proposals, the cheapest first
_MOST_MODELS, _MOST_RECORD_MODELS = 4, 3  # kinds of place that they are made for
_MOST_CASES = 240  # records with the field, and as many without
_MOST_TESTS = 2  # that narrow one path
_WRONG = 2.5  # against 1 for a missing value
_AMBIGUOUS = 2.2  # the cost of selecting other values after the right one
_MISSED = 3  # against 1 for an element too many
_LOOKED_AT_CLASSES, _LOOKED_AT_EXTRAS = 6, 50
_NOTHING = Rule("/self::*")


class _RuleCase(NamedTuple):
    page: PageTree
    head: int
    cells: list[Cell]
    wanted: list[str]
    row: Row


def induce_field_rules(field: Field, pages: Sequence[LabelledPage], cuts: Sequence[str]) -> tuple[list[Rule], float]:
    """The rules in the order in which they apply, and the share of filled records that they reproduce."""
    cases = _cases(field.name, pages)
    total, right = sum(bool(case.cells) for case in cases), 0
    rules: list[Rule] = []
    while len(rules) < _MOST_RULES and (rule := _best_rule(field, cases, cuts)):
        rules.append(rule)
        unanswered = []
        for case in cases:
            if cells := rule.read(case.page.elements[case.head], field.many):
                right += _texts(cells) == case.wanted
            else:
                unanswered.append(case)
        cases = unanswered
    return rules, right / total if total else 0.0


def _cases(name: str, pages: Sequence[LabelledPage]) -> list[_RuleCase]:
    """An even sample of the records that have a field, and then of those that are known to lack it."""
    cases = [
        _RuleCase(labelled.page, head, row[name], _texts(row[name]), row)
        for labelled in pages
        for head, row in zip(labelled.heads, labelled.rows, strict=True)
        if name in row
    ]
    filled, empty = [case for case in cases if case.cells], [case for case in cases if not case.cells]
    return [*spread(filled, _MOST_CASES), *spread(empty, _MOST_CASES)]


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
    """Rules with their costs, the cheapest first."""
    costs: dict[Rule, float] = {}
    for case, ref in _models(cases):
        for path, reads_own_text in _paths_in(case, ref, field):
            for rank, cut in enumerate(cuts):
                rule = Rule(path.xpath, path.css or "", reads_own_text, cut)
                costs[rule] = min(costs.get(rule, inf), path.cost + 0.7 * rank + 0.002 * len(path.xpath))
    return sorted(costs.items(), key=lambda pair: (pair[1], pair[0].xpath))


def _models(cases: list[_RuleCase]) -> list[tuple[_RuleCase, TextRef]]:
    """One record for each of the first kinds of place that the field has, with that place."""
    models: dict[Hashable, tuple[_RuleCase, TextRef]] = {}
    for case in cases:
        if case.cells and (ref := case.cells[0].ref):
            models.setdefault((case.page.class_path[ref.node], ref.accessor, len(case.cells) > 1), (case, ref))
    return list(models.values())[:_MOST_MODELS]


def _paths_in(case: _RuleCase, ref: TextRef, field: Field) -> Iterator[tuple[Path, bool]]:
    cells = all_cells([case.row])
    values = {at for cell in cells if cell.ref and not cell.cut for at in case.page.span(cell.ref)}
    return paths_to_ref(case.page, ref, case.head, field.name, field.many, values, {cell.text for cell in cells})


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
    rule = _union(_covering_paths(pages, wanted, required))
    selected = [element for labelled in pages if labelled.complete for element in rule.select(labelled.page.root)]
    return rule, sum(element not in wanted for element in selected) / (len(selected) or 1)


def _covering_paths(pages: Sequence[LabelledPage], wanted: set[Element], required: Sequence[str]) -> list[Path]:
    """The best path, and then others for the records that are still left."""
    left = set(wanted)
    paths: list[Path] = []
    while left and len(paths) < _MOST_RULES and (path := _best_path(pages, wanted, left, required)):
        paths.append(path)
        left -= set(_select(path, pages))
    return paths


def _union(paths: list[Path]) -> Rule:
    if not paths:
        return _NOTHING
    css = [path.css for path in paths if path.css]
    return Rule(" | ".join(path.xpath for path in paths), ", ".join(css) if len(css) == len(paths) else "")


def _select(path: Path, pages: Sequence[LabelledPage]) -> list[Element]:
    try:
        return [element for labelled in pages for element in compiled(path.xpath)(labelled.page.root)]
    except etree.XPathError:
        return []


def _best_path(
    pages: Sequence[LabelledPage], wanted: set[Element], left: set[Element], required: Sequence[str]
) -> Path | None:
    best, best_score = None, (float(_MISSED * len(left)), 0.0)  # errors, and cost
    tried: set[tuple[Element, ...]] = set()
    for path in _record_proposals(pages, left):
        if best_score[0] == 0 and path.cost >= best_score[1]:
            break
        selected = _select(path, pages)
        missed = _MISSED * len(left.difference(selected))
        if missed > best_score[0] or tuple(selected) in tried:  # a cheaper path has selected the same
            continue
        tried.add(tuple(selected))
        records = [element for element in selected if element in wanted]
        path, spare = narrowed(path, records, _extras(path, pages, wanted), required)
        if (score := (float(missed + spare), path.cost)) < best_score:
            best, best_score = path, score
    return best


def _record_proposals(pages: Sequence[LabelledPage], records: set[Element]) -> list[Path]:
    """Paths to some of these records, the cheapest first."""
    models: dict[int, tuple[PageTree, int]] = {}
    for labelled in pages:
        for head in labelled.heads:
            if labelled.page.elements[head] in records:
                models.setdefault(labelled.page.tag_path[head], (labelled.page, head))
    proposals: set[Path] = set()
    for page, head in islice(models.values(), _MOST_RECORD_MODELS):
        proposals.update(paths_to_node(page, head, 0, many=True))
    return sorted(proposals, key=lambda path: (path.cost, path.xpath))[:_MOST_RECORD_TRIES]


def _extras(path: Path, pages: Sequence[LabelledPage], wanted: set[Element]) -> list[Element]:
    """What a path selects besides records, on the pages where all records are known."""
    whole = [labelled for labelled in pages if labelled.complete] or pages
    return [element for element in _select(path, whole) if element not in wanted]


def narrowed(path: Path, records: list[Element], extras: list[Element], required: Sequence[str]) -> tuple[Path, int]:
    """The path with tests that all the records pass and other matches fail, and how many of those are left."""
    is_hopeless = not records or len(extras) > 20 * len(records) + 50
    if is_hopeless:
        return path, len(extras)
    for _ in range(_MOST_TESTS):
        if not extras or not (found := _best_test(records, extras, required)):
            break
        test, extras = found
        css = path.css + test.css if path.css and test.css else None
        path = Path(path.cost + test.cost, f"{path.xpath}[{test.xpath}]", css)
    return path, len(extras)


def _best_test(
    records: list[Element], extras: list[Element], required: Sequence[str]
) -> tuple[Path, list[Element]] | None:
    """The test that the fewest extras pass, with those. None if no test keeps all records and drops an extra."""
    best, best_score = None, (len(extras), -inf)
    for test in dict.fromkeys(_tests(records, extras, required)):
        passes = compiled(f"self::*[{test.xpath}]")
        if not all(map(passes, records)):  # most tests fail on the first
            continue
        remaining = [element for element in extras if passes(element)]
        if (len(remaining), test.cost) < best_score:
            best, best_score = (test, remaining), (len(remaining), test.cost)
    return best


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
        yield from _tests_against_classes(extra)
        yield from _tests_against_words(extra, extras)
    yield from _tests_for_heading(records[0])
    yield from _tests_for_caption(records[0])
    yield Path(3.5, "preceding-sibling::*", ":not(:first-child)")
    yield Path(3.5, "following-sibling::*", ":not(:last-child)")


def _tests_against_classes(extra: Element) -> Iterator[Path]:
    for token in extra.get("class", "").split()[:_LOOKED_AT_CLASSES]:
        if NAME.fullmatch(token):
            yield Path(1.5, f"not({has_class(token)})", f":not(.{token})")


def _tests_against_words(extra: Element, extras: list[Element]) -> Iterator[Path]:
    """Headings are known by their words. One record's words would only hide a spider's filter."""
    text = next(filter(None, map(str.strip, text_nodes(extra))), "")
    repeats = sum(text in "".join(text_nodes(other)) for other in extras[:_LOOKED_AT_EXTRAS])
    if _can_be_quoted(text) and (repeats > 1 or len(extras) == 1):
        yield Path(3.0, f"not(starts-with(normalize-space(), {quoted(text)}))", None)


def _tests_for_heading(record: Element) -> Iterator[Path]:
    """One list among others like it is no choice of records."""
    for heading in islice(headings_of(record), 2):
        text, tag = collapse("".join(heading.element.itertext())), heading.element.tag
        if heading.key and text.isprintable() and heading.element.getparent() is not record:
            nearest = f"(ancestor-or-self::*/preceding-sibling::{tag})[last()]"
            yield Path(2.5, f"{nearest}[normalize-space()={quoted(text)}]", None)


def _tests_for_caption(record: Element) -> Iterator[Path]:
    """For the words in the element just before a record's list."""
    for level in ("..", "../.."):
        text = collapse(record.xpath(f"string({level}/preceding-sibling::*[1]//text()[normalize-space()])"))
        if _can_be_quoted(text) and not any(map(str.isdigit, text)):
            yield Path(2.8, f"{level}/preceding-sibling::*[1][starts-with(normalize-space(), {quoted(text)})]", None)


def _can_be_quoted(text: str) -> bool:
    return 2 < len(text) <= LONGEST_CAPTION and text.isprintable()
