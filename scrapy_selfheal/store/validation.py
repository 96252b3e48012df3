"""Checks what JSON types cannot: that a stored wrapper's XPaths, patterns, values and trees are valid."""

from __future__ import annotations

import re
from functools import lru_cache

from lxml import etree

from ..page.tree import parse
from ..values.conversions import CASES, SPACINGS, Conversion
from ..values.fields import OMITTED, Field
from ..values.packing import unpack
from ..wrapper.classifier import Tree, features
from ..wrapper.model import FieldModel, Wrapper
from ..wrapper.repair import Content, wrapper_in
from ..wrapper.rules import compiled

_LONGEST = 10_000  # characters of an XPath or a pattern
_MOST_SWEEPS = 12  # steps of an XPath that each visit a whole subtree
_HUGE_WIDTH = re.compile(r"\d{4}")  # in the format of a number, where it would make thousands of digits
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_SWEEP = re.compile(r"//|(?:descendant|descendant-or-self|following|preceding)\s*::")
_RESTART = re.compile(r"\[(?:[^\[\]]*[(|,=<>])?\s*/")  # a predicate that goes back to the root


def check_content(content: Content) -> None:
    """Raises a ValueError that says what is wrong."""
    if wrapper := wrapper_in(content):
        _check_wrapper(wrapper)


def _check_wrapper(wrapper: Wrapper) -> None:
    if wrapper.records:
        _check_xpath(wrapper.records.xpath)
        check_pattern(wrapper.records.cut)
    for field in wrapper.schema:
        _check_field(field)
    for model in wrapper.fields:
        _check_model(model)
    for tree in wrapper.classifier.trees:
        _check_tree(tree)


def _check_model(model: FieldModel) -> None:
    _check_field(model.field)
    for rule in model.rules:
        _check_xpath(rule.xpath)
        check_pattern(rule.cut)
    for pattern in model.cuts:
        check_pattern(pattern)
    if not (model.original_values.values and model.layout_values.values):
        raise ValueError(f"the field {model.name[:80]!r} has no content model")


def _check_field(field: Field) -> None:
    check_pattern(field.context_cut)
    if not field.path or not _is_known(field.conversion):
        raise ValueError(f"the field {field.name[:80]!r} has an unknown path or conversion")
    try:
        for value in _packed_values(field):
            unpack(value)
    except (KeyError, ValueError, ArithmeticError):
        raise ValueError(f"the field {field.name[:80]!r} holds a value of no known type") from None


def _is_known(conversion: Conversion) -> bool:
    if conversion.kind == "number" and _HUGE_WIDTH.search(conversion.format):
        return False
    return conversion.spacing in SPACINGS and conversion.case in CASES


def _packed_values(field: Field) -> list[str]:
    forms = [field.empty, field.fallback, field.context_default]
    if field.hollow:
        forms.append(field.hollow[1])
    looked_up = [value for _, value in field.conversion.table]
    return [*looked_up, *field.constant, *(form for form in forms if form not in ("", OMITTED))]


def _check_tree(tree: Tree) -> None:
    size, width = len(tree.left), len(features(""))
    if not size or {len(tree.right), len(tree.feature), len(tree.threshold), len(tree.confidence)} != {size}:
        raise ValueError("a decision tree's arrays differ in length")
    for node, (left, right, feature) in enumerate(zip(tree.left, tree.right, tree.feature, strict=True)):
        if (left, right) != (-1, -1) and not (node < left < size and node < right < size and 0 <= feature < width):
            raise ValueError("a decision tree has a loop, or an index out of range")


@lru_cache(maxsize=1024)
def _check_xpath(xpath: str) -> None:
    bare = _QUOTED.sub("''", xpath)
    if len(xpath) > _LONGEST or len(_SWEEP.findall(bare)) > _MOST_SWEEPS or _RESTART.search(bare):
        raise ValueError(f"the XPath {xpath[:80]!r} is too costly")
    try:
        selects_nodes = isinstance(compiled(xpath)(parse("<p>a</p>")), list)
    except (etree.XPathError, ValueError):
        selects_nodes = False
    if not selects_nodes:
        raise ValueError(f"{xpath[:80]!r} is not an XPath that selects nodes")


@lru_cache(maxsize=1024)
def check_pattern(pattern: str) -> None:
    """Raises a ValueError if a pattern is too long, does not compile or has no group. Matching time is not bounded."""
    if len(pattern) > _LONGEST:
        raise ValueError(f"the pattern {pattern[:80]!r} is too costly")
    try:
        valid = not pattern or re.compile(pattern).groups > 0
    except (re.error, OverflowError, RecursionError):
        valid = False
    if not valid:
        raise ValueError(f"{pattern[:80]!r} is not a pattern with a group")
