"""Keeps what is stored of each output up to date: how to make one, where it is given, and what is left out of it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

from ..model.code import SpiderCode
from ..model.finding import Finding
from ..model.knowledge import Knowledge
from ..model.page import Page
from ..model.visit import Visit
from ..store.state import Output, SampleRef, State
from ..values.packing import Item, blank_form

_MOST_PATTERNS = 50  # of the addresses of one output's pages


def note_choices(finding: Finding, known: Knowledge) -> None:
    """What the spider leaves out where it can read a page, we must not add where it cannot."""
    output, lesson = known.state.outputs.get(finding.output), finding.lesson
    if output is None:
        return
    if (lesson.skipped and not output.skips) or not set(output.withheld).issuperset(lesson.withheld):
        known.update(partial(_add_choices, finding.output, lesson.skipped, lesson.withheld))


def _add_choices(name: str, skips: bool, withheld: Collection[str], state: State, _: list[SampleRef]) -> None:
    output = state.output(name)
    output.skips, output.withheld = output.skips or skips, sorted({*output.withheld, *withheld})


def note_url_pattern(name: str, page: Page, known: Knowledge) -> None:
    """For a page on which the spider has given an output."""
    output = known.state.outputs.get(name)
    if output and page.url_pattern not in output.url_patterns and len(output.url_patterns) < _MOST_PATTERNS:
        known.update(partial(_add_pattern, name, page.url_pattern), may_wait=True)


def _add_pattern(name: str, pattern: str, state: State, _: list[SampleRef]) -> None:
    output = state.output(name)
    output.url_patterns = sorted({*output.url_patterns, pattern})[:_MOST_PATTERNS]


def note_how_to_make(name: str, visit: Visit, known: Knowledge) -> None:
    """Keep what it takes to make one of a visit's outputs anew."""
    items, code, pattern = visit.run.outputs[name], visit.page.code, visit.page.url_pattern
    recipe, blank, named = visit.run.recipes(name), _blank_forms(items), _named_keys(name, items, code, known)
    stored = known.state.outputs.get(name)
    if stored and stored.code == code.fingerprint:
        blank = {key: form for key, form in stored.blank.items() if key in blank}
        if (stored.blank, stored.recipe, stored.named) == (blank, recipe, named):
            return

    def apply(state: State, refs: list[SampleRef]) -> None:
        output = state.output(name)
        _forget_choices_of_other_code(output, code)
        output.recipe, output.blank, output.code, output.named = recipe, blank, code.fingerprint, named
        _add_pattern(name, pattern, state, refs)

    known.update(apply, may_wait=True)


def _forget_choices_of_other_code(output: Output, code: SpiderCode) -> None:
    if output.code and output.code != code.fingerprint:
        output.skips, output.withheld = False, []


def _blank_forms(items: Sequence[Item]) -> dict[str, Any]:
    """For each key that all items have, what it holds where there is no value."""
    return {key: blank_form(items, key) for key in items[0] if all(key in item for item in items)}


def _named_keys(name: str, items: Sequence[Item], code: SpiderCode, known: Knowledge) -> list[str]:
    """The keys that the code spells out. One that it has dropped stays for as long as a wrapper could bring it back."""
    wrapped = {field.path[0] for stored in known.history_of(name).wrappers for field in stored.wrapper.schema}
    earlier = set(known.output(name).named)
    given = {key for item in items for key in item}
    return sorted((earlier & wrapped) | ((earlier | given) & code.names))
