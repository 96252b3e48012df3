"""Patterns: regular expressions whose first group takes a value out of a longer text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

from ..page.text import shared_start
from .parsing import DATE, NUMBER

SEPARATORS = (",", "/", "|", "·", "•", ";", "›", ">")
_RUNS = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+|.")
_LEFT = re.compile(r"[^\W\d_]*[\W_]*$")
_RIGHT = re.compile(r"[\W_]*[^\W\d_]*")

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
    forms = Counter(_form(value) for value in values if len(value) <= 40 and any(map(str.isdigit, value)))
    usual = forms.most_common(3)
    if not usual or sum(count for _, count in usual) < 0.8 * len(values):
        return ""
    body = "|".join(sorted((form for form, _ in usual), key=lambda form: (-len(form), form)))
    return rf"(?<![\w.,])({body})(?![\w]|[.,:]\d)"


def _form(value: str) -> str:
    return "".join(
        r"\d+(?:[.,]\d+)*" if run[0].isdigit() else r"[^\W\d_]+" if run[0].isalpha() else literal(run)
        for run in _RUNS.findall(value)
    )


def learn_cuts(examples: Sequence[Around], many: bool = False) -> list[str]:
    """Up to three patterns that reproduce the most examples; the strictest first among equals."""
    if not any(before or after for before, _, after in examples):
        return [""]
    examples = examples[:200]
    scores = {
        pattern: sum(value in cut(pattern, before + value + after, many) for before, value, after in examples)
        for pattern in _proposals(examples, many)
    }
    return [pattern for pattern in sorted(scores, key=lambda pattern: -scores[pattern]) if scores[pattern]][:3] or [""]


def _proposals(examples: Sequence[Around], many: bool) -> Iterator[str]:
    befores, values, afters = zip(*examples, strict=True)
    if many:
        yield from map(split_at, (*SEPARATORS, " "))
        yield from (rf"(?:^[^:]*:)?([^{separator}]+)" for separator in SEPARATORS)
    lefts, rights = _left_anchors(befores), _right_anchors(afters)
    numeric = all(re.fullmatch(NUMBER, value) for value in values)
    # A long number is a code, and other codes may hold letters.
    bodies = [r"\d+(?:[.,]\d+)*", NUMBER] if numeric and not re.fullmatch(r"\d{9,}", values[0]) else []
    bodies += [".+?"] if any(" " in value for value in values) else [".+?", r"\S+"]
    for body in bodies:
        for left in lefts:
            for right in rights:
                if body != ".+?" or (left and right):
                    yield f"{left}({body}){right}"
    if pattern := shape_pattern(values):
        yield pattern
        yield from (pattern + right for right in rights if right)
        yield from (left + pattern for left in lefts if left)
    yield DATE
    skipped, width = len(befores[0].split()), len(values[0].split())
    yield rf"^(?:\S+ ){{{skipped}}}(\S+(?: \S+){{{width - 1}}})"
    yield rf"^(?:\S+ ){{{skipped}}}(.+)"
    if (delimiter := befores[0].rstrip()[-1:]) and not delimiter.isalnum():
        mark = literal(delimiter)
        yield f"^(?:.*?{mark}){{{befores[0].count(delimiter)}}}(.+?)(?:{mark}|$)"
        yield f"^.*{mark}(.+?){rights[0] or '$'}"
    yield ""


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
    pattern = literal(anchor.removesuffix("s") if len(anchor) > 3 else anchor)
    if len(filled) < len(afters):
        return [f"(?:{pattern}|$)", ""]
    closes = all(after == anchor for after in filled) and not anchor[-1].isalpha()
    return [pattern + "$" if closes else pattern, ""]
