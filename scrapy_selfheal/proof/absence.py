"""Tells an optional value that known records have given up from one that the read no longer finds.

An offer ends, and a badge is taken off. The read is then as good as it was, and no item lacks anything.
"""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from ..page.tree import Element
from .model import EvidenceKind, ReadRule, Translation
from .pages import Cases, ScopeCase, is_link
from .reading import Reader, Result


def with_given_up_value(rule: ReadRule, cases: Sequence[ScopeCase]) -> ReadRule:
    """Marks a lost optional read if only one known record had its value, and no longer says that anywhere."""
    if not _is_lost_and_optional(rule):
        return rule
    filled: Cases = [(case, olds) for case in cases if (olds := case.old.inner[rule.read])]
    is_given_up = len(filled) == 1 and all(_has_given_up(case, old) for case, olds in filled for old in olds)
    return replace(rule, may_be_given_up=is_given_up)


def _has_given_up(case: ScopeCase, old: Result) -> bool:
    """A link that is gone may have cost whole pages, so it never counts."""
    if _leads_somewhere(old):
        return False
    said = case.old_page.facts(old.source)
    return bool(said) and said.isdisjoint(case.page.facts(case.record))


def _leads_somewhere(old: Result) -> bool:
    if isinstance(old.source, str):
        return is_link(old.source)
    return bool(old.source.xpath("descendant-or-self::*/@href"))


def with_working_reads(translation: Translation, root: Element) -> Translation:
    """Marks the lost optional reads whose own queries give something on a changed page."""
    if not any(map(_is_lost_and_optional, translation.all_rules)):
        return translation
    top = Reader(translation.queries).page(root)
    return Translation(translation.queries, _with_working(translation.rules, [top]))


def _with_working(rules: Sequence[ReadRule], scopes: Sequence[Result]) -> list[ReadRule]:
    marked = []
    for rule in rules:
        results = [result for scope in scopes for result in scope.inner[rule.read]]
        is_working = _is_lost_and_optional(rule) and any(map(_is_filled, results))
        inner = _with_working(rule.inner, results)
        marked.append(replace(rule, inner=inner, may_be_given_up=rule.may_be_given_up or is_working))
    return marked


def _is_filled(result: Result) -> bool:
    """An element counts by being there, and a text unless it is blank."""
    return not isinstance(result.source, str) or bool(result.text.strip())


def _is_lost_and_optional(rule: ReadRule) -> bool:
    return rule.evidence.kind == EvidenceKind.LOST and not rule.is_usual and rule.position is None
