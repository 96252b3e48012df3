"""For a callback without reads, its items are the labels.

The wrapper that its items have taught knows where their values stood on the old pages. Its rules stand in for reads,
so that known pages teach a translation of them. That then gives the wrapper its texts on the new layout.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..model.page import Page
from ..page.records import heads_around
from ..page.text import collapse, digest
from ..page.tree import Element, element_of, whole_text
from ..policy import CONFIRMED
from ..proof.locating import locate
from ..proof.model import Translation
from ..proof.pages import ComparedPage
from ..proof.reading import Result
from ..reads.model import DOCUMENT, Read
from ..recovery.outcome import FieldMatch, Recovered
from ..restore.reading import on_page
from ..values.fields import Cell, Row
from ..values.patterns import cut
from ..wrapper.model import FieldModel, Wrapper
from ..wrapper.rules import Rule

_RECORDS = 1  # the key of the read for a wrapper's records
_REASON = "known records have their old values there"


def reads_of(wrapper: Wrapper) -> list[Read]:
    reads = [Read(_RECORDS, DOCUMENT, wrapper.records.xpath)] if wrapper.records else []
    scope = _RECORDS if wrapper.records else DOCUMENT
    for model in wrapper.present:
        for rule in model.rules:
            xpath = f"{rule.xpath}/text()[normalize-space()]" if rule.own else rule.xpath
            takes_first = not model.field.many
            reads.append(Read(_key(model, rule), scope, xpath, takes_first=takes_first, takes_markup=True))
    return reads


def field_names(wrapper: Wrapper) -> dict[int, str]:
    """By the key of a read."""
    return {_key(model, rule): model.name for model in wrapper.present for rule in model.rules}


def _key(model: FieldModel, rule: Rule) -> int:
    return digest(f"{model.name} {rule.xpath} {rule.cut}")


def confirmed_records(translation: Translation, wrapper: Wrapper, page: Page) -> Recovered:
    """With the fields whose places known records have confirmed."""
    root = page.editable()
    origins = dict(zip(root.iter(), page.root.iter(), strict=False))
    top = locate(translation, ComparedPage(root, page.url))
    confirmed = {rule.read: rule.evidence for rule in translation.all_rules if rule.evidence.kind == "confirmed"}
    if wrapper.records and _RECORDS not in confirmed:
        return Recovered()
    recovered = Recovered(confidence=CONFIRMED)
    for record in top.inner[_RECORDS] if wrapper.records else [top]:
        results = {key: own for key, own in (top.inner | record.inner).items() if key in confirmed}
        row: Row = {model.name: _cells(model, results, origins, page) for model in wrapper.present}
        if any(row.values()):
            recovered.rows.append(row)
            recovered.heads.append(page.tree.index.get(_origin(record.source, origins), 0))
    for key, name in field_names(wrapper).items():
        if key in confirmed and any(row[name] for row in recovered.rows):
            recovered.found.setdefault(name, FieldMatch(CONFIRMED, _REASON, confirmed[key].in_words))
    recovered.support = dict.fromkeys(recovered.found, 0.0)
    if len(set(recovered.heads)) > 1:
        recovered.heads = heads_around(page.tree, recovered.heads)
    return recovered


def _origin(element: Element, origins: dict[Element, Element]) -> Element:
    """The real page's element. For the box around a run of siblings, the first of those."""
    while element not in origins and len(element):
        element = element[0]
    return origins.get(element, element)


def _cells(
    model: FieldModel, results: dict[int, list[Result]], origins: dict[Element, Element], page: Page
) -> list[Cell]:
    for rule in model.rules:
        located = (result for result in results.get(_key(model, rule), ()) if result.source is not None)
        cells = [cell for result in located for cell in _cells_in(result, rule, model, origins, page)]
        if cells:
            return cells
    return []


def _cells_in(result: Result, rule: Rule, model: FieldModel, origins: dict[Element, Element], page: Page) -> list[Cell]:
    """A text that had to be rewritten is the cell's, and the whole string that it came from is the cell's place."""
    element, cells = _origin(element_of(result.source), origins), []
    whole = on_page(Cell(collapse(whole_text(result.source)), result.source), element, page.tree)
    for text in cut(rule.cut, collapse(result.text), model.field.many):
        if cell := on_page(Cell(text, result.source, result.cut or rule.cut), element, page.tree):
            cells.append(cell)
        elif whole:
            cells.append(whole._replace(text=text))
    return cells


def with_matched(confirmed: Recovered, matched: Recovered, open_fields: Sequence[str]) -> Recovered:
    """With what the matcher has found in the same records, for the fields that no known record speaks of."""
    if len(confirmed.rows) != len(matched.rows):
        return confirmed
    for name in open_fields:
        if name in matched.proposed:
            confirmed.proposed[name] = matched.proposed[name]
        if name in matched.found:
            confirmed.found[name] = matched.found[name]
            for row, other in zip(confirmed.rows, matched.rows, strict=True):
                row[name] = other.get(name, [])
    return confirmed


def open_fields(translation: Translation, wrapper: Wrapper) -> list[str]:
    """Those that known records neither place nor refute. A single one may have changed."""
    names, told = field_names(wrapper), set()
    for rule in translation.all_rules:
        if rule.evidence.kind == "confirmed" or (rule.evidence.kind == "lost" and rule.evidence.known > 1):
            told.add(names.get(rule.read))
    return [model.name for model in wrapper.present if model.name not in told]
