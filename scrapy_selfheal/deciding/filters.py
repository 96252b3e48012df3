"""Tells the records that a spider's selector leaves out on purpose, such as adverts, from those that it has lost."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..page.fingerprints import class_digests
from ..page.tree import Element
from ..values.fields import Cell, Row
from ..wrapper.model import FieldModel
from .case import Case
from .causes import Causes

_CLASS_TEST = re.compile(r"@class\), ' '\), ' ([\w-]+) '\)|contains\(@class, *['\"] *([\w-]+)|has-class\(['\"]([\w-]+)")
_NEGATION = re.compile(r"\bnot\((.*)")
_STRUCTURE = re.compile(r"contains\(concat\(.*?\), ' [\w-]+ '\)|@(?:class|id) *[=,] *(['\"]).*?\1|has-class\(.*?\)")
_STEP_BORDER = re.compile(r"/(?![^\[]*\])")
_LITERAL = re.compile("['\"$]")


def is_filtered(case: Case, causes: Causes, models: Sequence[FieldModel], head: Element, row: Row) -> bool:
    """Whether the spider's selector for records may pass over this one on purpose."""
    cells = [(model, row[model.name][0]) for model in models if row.get(model.name) and not model.outside]
    if not cells or case.subject.is_next_link:
        return False
    attributes = _class_attributes(case.page.element(cells[0][1]), head)
    return _is_set_apart(case, causes, head, attributes) or _may_fail_a_condition(causes, cells, attributes)


def _class_attributes(element: Element, head: Element) -> list[str]:
    """Those from a value's element up to its record's."""
    holders = [element, *element.iterancestors()]
    holders = holders[: holders.index(head) + 1] if head in holders else [head]
    return [holder.get("class", "") for holder in holders]


def _is_set_apart(case: Case, causes: Causes, head: Element, attributes: Sequence[str]) -> bool:
    """Beside records that the spider gives: whether this one is like those it left, or has a class that it names."""
    taught = causes.places.stored
    if not case.given or taught is None:
        return False
    unmet = class_digests(attributes) - taught.wrapper.classes
    return taught.wrapper.knows(head) or not unmet.isdisjoint(case.code.classes)


def _may_fail_a_condition(causes: Causes, cells: Sequence[tuple[FieldModel, Cell]], attributes: Sequence[str]) -> bool:
    """Whether a query around the record's first value says which records are wanted, and not where they are."""
    keys, replay = causes.reads.sources(cells[0][0]), causes.reads.replay
    if not keys:
        return False
    classes = {name for attribute in attributes for name in attribute.split()}
    xpaths = [replay.reads[key].xpath for key in replay.chain(keys[0])[:-1]]
    if any(_excludes_by_class(xpath, classes) for xpath in xpaths):
        return True
    is_same_markup = all(causes.places.knows_place(model, cell) for model, cell in cells)
    return is_same_markup and any(map(_has_a_condition, xpaths))


def _excludes_by_class(xpath: str, classes: set[str]) -> bool:
    """Whether a query rules out one of a record's classes, or asks for some that it has and some that it lacks.

    >>> _excludes_by_class("//li[not(has-class('advert'))]", {"product", "advert"})
    True
    >>> _excludes_by_class("//li[has-class('product') and has-class('in-stock')]", {"product"})
    True
    >>> _excludes_by_class("//li[has-class('product')]", {"card"})
    False
    """
    if negation := _NEGATION.search(xpath):
        if not classes.isdisjoint(re.findall(r"[\w-]+", negation[1])):
            return True
        xpath = xpath[: negation.start()]
    last_step = _STEP_BORDER.split(xpath)[-1]
    tested = {"".join(groups) for groups in _CLASS_TEST.findall(last_step)}
    return bool(tested & classes and tested - classes)


def _has_a_condition(xpath: str) -> bool:
    """Whether a query tests more than the names of the mark-up.

    >>> _has_a_condition("//li[@class='product']"), _has_a_condition("//li[@data-stock='yes']")
    (False, True)
    """
    return bool(_NEGATION.search(xpath) or _LITERAL.search(_STRUCTURE.sub("", xpath)))
