"""Patterns: regular expressions whose first group takes a value out of a longer text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import product

from ..page.text import shared_start
from .parsing import DATE, NUMBER

SEPARATORS = (",", "/", "|", "·", "•", ";", "›", ">")
_RUNS = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+|.")
_LEFT = re.compile(r"[^\W\d_]*[\W_]*$")
_RIGHT = re.compile(r"[\W_]*[^\W\d_]*")
_MOST_EXAMPLES, _MOST_CUTS = 200, 3
_LONGEST_SHAPED, _MOST_FORMS = 40, 3  # of values that are known by their shape
_SHAPED = 0.8  # the share of a field's values that must have one of those forms
_LONGEST_SINGULAR = 3  # characters of an anchor whose final 's' is no plural, as in ' ms'

Around = tuple[str, str, str]  # the text before a value, the value, the text after it


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern)


def cut(pattern: str, text: str, many: bool = False) -> list[str]:
    """The first value that a pattern takes from a text, or all with `many`. The empty pattern takes the whole text."""
    if not pattern:
        return [text] if text else []
    if many:
        return [part for match in _compiled(pattern).finditer(text) if (part := match[1].strip())]
    first = _compiled(pattern).search(text)
    return [part] if first and (part := first[1].strip()) else []


def literal(text: str) -> str:
    return re.sub(r"([\\^$.|?*+()\[\]{}])", r"\\\1", text)


def split_at(separator: str) -> str:
    return r"(\S+)" if separator == " " else f"([^{separator}]+)"


def shape_pattern(values: Sequence[str]) -> str:
    """A pattern for values that hold digits and come in a few fixed forms, else ''."""
    forms = Counter(_form(value) for value in values if len(value) <= _LONGEST_SHAPED and any(map(str.isdigit, value)))
    usual = forms.most_common(_MOST_FORMS)
    if not usual or sum(count for _, count in usual) < _SHAPED * len(values):
        return ""
    body = "|".join(sorted((form for form, _ in usual), key=lambda form: (-len(form), form)))
    return rf"(?<![\w.,])({body})(?![\w]|[.,:]\d)"


def _form(value: str) -> str:
    return "".join(map(_run_pattern, _RUNS.findall(value)))


def _run_pattern(run: str) -> str:
    if run[0].isdigit():
        return r"\d+(?:[.,]\d+)*"
    return r"[^\W\d_]+" if run[0].isalpha() else literal(run)


def learn_cuts(examples: Sequence[Around], many: bool = False) -> list[str]:
    """Up to three patterns that reproduce the most examples; the strictest first among equals.

    >>> learn_cuts([("by ", "Ada", ""), ("by ", "Alan T.", "")])[0]
    'by (.+?)$'
    """
    if not any(before or after for before, _, after in examples):
        return [""]
    examples = examples[:_MOST_EXAMPLES]
    scores = Counter[str]()
    for pattern in _proposals(examples, many):
        scores[pattern] = sum(value in cut(pattern, before + value + after, many) for before, value, after in examples)
    return [pattern for pattern, score in scores.most_common(_MOST_CUTS) if score] or [""]


def _proposals(examples: Sequence[Around], many: bool) -> Iterator[str]:
    befores, values, afters = zip(*examples, strict=True)
    lefts, rights = _left_anchors(befores), _right_anchors(afters)
    if many:
        yield from map(split_at, (*SEPARATORS, " "))
        yield from (rf"(?:^[^:]*:)?([^{separator}]+)" for separator in SEPARATORS)
    yield from _by_anchors(values, lefts, rights)
    if pattern := shape_pattern(values):
        yield pattern
        yield from (pattern + right for right in rights if right)
        yield from (left + pattern for left in lefts if left)
    yield DATE
    yield from _by_position(befores[0], values[0], rights[0])
    yield ""


def _by_anchors(values: Sequence[str], lefts: list[str], rights: list[str]) -> Iterator[str]:
    for body, left, right in product(_bodies(values), lefts, rights):
        if body != ".+?" or (left and right):
            yield f"{left}({body}){right}"


def _bodies(values: Sequence[str]) -> Iterator[str]:
    """Patterns for the value itself, the strictest first."""
    # A long number is a code, and other codes may hold letters.
    if all(re.fullmatch(NUMBER, value) for value in values) and not re.fullmatch(r"\d{9,}", values[0]):
        yield from (r"\d+(?:[.,]\d+)*", NUMBER)
    yield ".+?"
    if not any(" " in value for value in values):
        yield r"\S+"


def _by_position(before: str, value: str, right_anchor: str) -> Iterator[str]:
    """Patterns that count the words or the delimiters before a value."""
    skipped, width = len(before.split()), len(value.split())
    yield rf"^(?:\S+ ){{{skipped}}}(\S+(?: \S+){{{width - 1}}})"
    yield rf"^(?:\S+ ){{{skipped}}}(.+)"
    if (delimiter := before.rstrip()[-1:]) and not delimiter.isalnum():
        mark = literal(delimiter)
        yield f"^(?:.*?{mark}){{{before.count(delimiter)}}}(.+?)(?:{mark}|$)"
        yield f"^.*{mark}(.+?){right_anchor or '$'}"


def _left_anchors(befores: Sequence[str]) -> list[str]:
    filled = [before for before in befores if before]
    if not filled:
        return ["^", ""]
    shared = "".join(shared_start([before[::-1] for before in filled]))[::-1]
    anchor = next(_LEFT.finditer(shared))[0]
    if not anchor.strip():
        return [""]
    if len(filled) < len(befores):
        return [f"^(?:.*?{literal(anchor)})?", ""]
    opens = all(before == anchor for before in filled) and not anchor[0].isalpha()
    return ["^" + literal(anchor) if opens else literal(anchor), ""]


def _right_anchors(afters: Sequence[str]) -> list[str]:
    filled = [after for after in afters if after]
    if not filled:
        return ["$", ""]
    anchor = next(_RIGHT.finditer("".join(shared_start(filled))))[0]
    if not anchor.strip():
        return [""]
    # A unit may have been seen only in the plural.
    pattern = literal(anchor.removesuffix("s") if len(anchor) > _LONGEST_SINGULAR else anchor)
    if len(filled) < len(afters):
        return [f"(?:{pattern}|$)", ""]
    closes = all(after == anchor for after in filled) and not anchor[-1].isalpha()
    return [pattern + "$" if closes else pattern, ""]
