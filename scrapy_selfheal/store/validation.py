"""Checks what JSON types cannot: that a stored wrapper can be applied, and that applying it ends."""

from __future__ import annotations

import re
import string
from collections.abc import Iterator
from functools import lru_cache
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any

from lxml import etree

from ..page.tree import parse
from ..values.conversions import CASES, SPACINGS
from ..values.fields import OMITTED, Field
from ..values.packing import unpack
from ..wrapper.classifier import Tree, features
from ..wrapper.model import Wrapper
from ..wrapper.rules import compiled

_LONGEST = 10_000  # characters of an XPath or a pattern
_MOST_SWEEPS = 12  # steps of an XPath that each visit a whole subtree
_FEW = 3  # repetitions whose combinations are too few to matter
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_SWEEP = re.compile(r"//|(?:descendant|descendant-or-self|following|preceding)\s*::")
_RESTART = re.compile(r"\[(?:[^\[\]]*[(|,=<>])?\s*/")  # a predicate that goes back to the root
_CHARACTER = ("LITERAL", "NOT_LITERAL", "IN", "ANY")


def check_wrapper(wrapper: Wrapper) -> None:
    """Raises a ValueError that says what is wrong."""
    rules = [rule for model in wrapper.fields for rule in model.rules] + [wrapper.records] * bool(wrapper.records)
    for rule in filter(None, rules):
        _check_xpath(rule.xpath)
        check_pattern(rule.cut)
    for field in wrapper.schema + [model.field for model in wrapper.fields]:
        _check_field(field)
    for model in wrapper.fields:
        for pattern in model.cuts:
            check_pattern(pattern)
        if not (model.original_values.values and model.layout_values.values):
            raise ValueError(f"the field {model.name[:80]!r} has no content model")
    for tree in wrapper.classifier.trees:
        _check_tree(tree)


def _check_field(field: Field) -> None:
    conversion = field.conversion
    check_pattern(field.context_cut)
    known = field.path and conversion.spacing in SPACINGS and conversion.case in CASES
    if not known or re.search(r"\d{4}", conversion.format if conversion.kind == "number" else ""):
        raise ValueError(f"the field {field.name[:80]!r} has an unknown path or conversion")
    packed = [value for _, value in conversion.table]
    forms = (field.empty, field.fallback, field.context_default, field.hollow[1] if field.hollow else "")
    packed += [*field.constant, *(form for form in forms if form not in ("", OMITTED))]
    try:
        for value in packed:
            unpack(value)
    except (KeyError, ValueError, ArithmeticError):
        raise ValueError(f"the field {field.name[:80]!r} holds a value of no known type") from None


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
    try:
        if len(pattern) > _LONGEST or _explodes(_parser.parse(pattern), string.printable + "é" + pattern):
            raise ValueError(f"the pattern {pattern[:80]!r} is too costly")
        valid = not pattern or re.compile(pattern).groups > 0
    except (re.error, OverflowError, RecursionError):
        valid = False
    if not valid:
        raise ValueError(f"{pattern[:80]!r} is not a pattern with a group")


def _explodes(pattern: Any, alphabet: str) -> bool:
    """Whether an open-ended repetition can split one text in many ways, as `(a+)+` can: matching may then never end.

    It cannot if each turn starts or ends with a character that nothing else in the turn matches, as in `(,\\d+)*`.
    """
    for name, value in _parts(pattern):
        if name in ("MAX_REPEAT", "MIN_REPEAT") and value[1] - value[0] > _FEW:
            turn = value[2]
            while len(turn) == 1 and str(turn[0][0]) == "SUBPATTERN":
                turn = turn[0][1][3]
            varies = any(n == "BRANCH" or (n.endswith("REPEAT") and v[0] != v[1]) for n, v in _parts(turn))
            if varies and not any(
                _delimits(*split, alphabet) for split in ((turn[:1], turn[1:]), (turn[-1:], turn[:-1]))
            ):
                return True
    return False


def _delimits(edge: Any, rest: Any, alphabet: str) -> bool:
    if str(edge[0][0]) not in _CHARACTER or any(name == "BRANCH" for name, _ in _parts(rest)):
        return False
    own = "".join(found[0] for found in _compiler.compile(edge).finditer(alphabet))
    others = (_parser.SubPattern(rest.state, [part]) for part in _items(rest) if str(part[0]) in _CHARACTER)
    return not any(_compiler.compile(other).search(own) for other in others)


def _parts(pattern: Any) -> Iterator[tuple[str, Any]]:
    return ((str(operation), value) for operation, value in _items(pattern))


def _items(value: Any) -> Iterator[tuple[Any, Any]]:
    """Every element of a parsed pattern, at any depth."""
    if isinstance(value, _parser.SubPattern):
        for item in value.data:
            yield item
            yield from _items(item[1])
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _items(each)
