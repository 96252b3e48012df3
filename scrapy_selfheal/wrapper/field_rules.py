"""Induces the path rules of one field: the cheapest selectors that give its labelled values and nothing else."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from lxml import etree

from ..labelling.labelled import Labelled
from ..labelling.schema import Cell, Field, Row
from ..page.text import squeeze
from ..page.tree import Page, Piece
from .paths import paths_to_piece
from .rules import Rule

_MOST_RULES = 3
_MOST_TRIES = 220
_MOST_CASES = 240
_WRONG = 2.5  # against 1 for a missing value
_AMBIGUOUS = 2.2


class _Case(NamedTuple):
    page: Page
    head: int
    cells: list[Cell]
    wanted: list[str]
    row: Row


def induce_field_rules(field: Field, pages: Sequence[Labelled], cuts: Sequence[str]) -> tuple[list[Rule], float]:
    """The rules in the order in which they apply, and the share of filled records that they reproduce."""
    cases = [
        _Case(each.page, head, row[field.name], [squeeze(cell.text) for cell in row[field.name]], row)
        for each in pages
        for head, row in zip(each.heads, each.rows, strict=True)
        if field.name in row
    ]
    filled, empty = [case for case in cases if case.cells], [case for case in cases if not case.cells]
    cases = filled[:: len(filled) // _MOST_CASES + 1] + empty[:: len(empty) // _MOST_CASES + 1]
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


def _best_rule(field: Field, cases: list[_Case], cuts: Sequence[str]) -> Rule | None:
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


def _proposals(field: Field, cases: list[_Case], cuts: Sequence[str]) -> list[tuple[Rule, float]]:
    models: dict[Hashable, tuple[_Case, Piece]] = {}
    for case in cases:
        if case.cells and (piece := case.cells[0].piece):
            models.setdefault((case.page.look[piece.node], piece.how, len(case.cells) > 1), (case, piece))
    costs: dict[Rule, float] = {}
    for case, piece in list(models.values())[:4]:
        values = {
            at for cells in case.row.values() for c in cells if c.piece and not c.cut for at in case.page.span(c.piece)
        }
        shown = {cell.text for cells in case.row.values() for cell in cells}
        for path, own in paths_to_piece(case.page, piece, case.head, field.name, field.many, values, shown):
            for rank, cut in enumerate(cuts):
                rule = Rule(path.xpath, path.css or "", own, cut)
                costs[rule] = min(costs.get(rule, 99), path.cost + 0.7 * rank + 0.002 * len(path.xpath))
    return sorted(costs.items(), key=lambda pair: (pair[1], pair[0].xpath))


def _loss(rule: Rule, many: bool, cases: list[_Case], limit: float) -> tuple[float, bool]:
    """Also whether the rule is right only because the right value happens to come first."""
    loss, ambiguous = 0.0, False
    shared: dict[int, list[str]] = {}
    for case in cases:
        key = id(case.page) if rule.xpath[0] == "/" else id(case)
        if key not in shared:
            shared[key] = _texts(rule.read(case.page.elements[case.head], many or not rule.cut))
        found = shared[key]
        if not many:
            ambiguous = ambiguous or len(set(found)) > 1
            found = found[:1]
        if found != case.wanted:
            overlap = len(set(found) & set(case.wanted)) / max(len(found), len(case.wanted))
            loss += max(_WRONG * (1 - overlap), 0.5) if found else 1
            if loss > limit:
                break
    return loss, ambiguous
