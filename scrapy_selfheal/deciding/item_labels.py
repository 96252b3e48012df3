"""For a callback without reads, its items are the labels.

The wrapper that its items have taught knows where their values stood on the old pages. Its rules stand in for reads,
so that known pages teach a translation of them. That then gives the wrapper its texts on the new layout.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from ..model.page import Page
from ..page.records import heads_around
from ..page.text import collapse, digest
from ..page.tree import Element, element_of, whole_text
from ..policy import CONFIRMED
from ..proof.locating import locate
from ..proof.model import EvidenceKind, Translation
from ..proof.pages import ComparedPage
from ..proof.reading import Result
from ..reads.model import DOCUMENT, Read
from ..recovery.outcome import FieldMatch, Recovered
from ..restore.reading import on_page
from ..values.fields import Cell, Row, cells_in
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
    """The names of a wrapper's fields, by the keys of the reads that stand in for its rules."""
    return {_key(model, rule): model.name for model in wrapper.present for rule in model.rules}


def _key(model: FieldModel, rule: Rule) -> int:
    return digest(f"{model.name} {rule.xpath} {rule.cut}")


def confirmed_records(translation: Translation, wrapper: Wrapper, page: Page) -> Recovered:
    """A page's records, with the fields whose places known records have confirmed."""
    confirmed = {
        rule.read: rule.evidence for rule in translation.all_rules if rule.evidence.kind == EvidenceKind.CONFIRMED
    }
    if wrapper.records and _RECORDS not in confirmed:
        return Recovered()
    recovered = _TranslatedPage(translation, page, confirmed.keys()).records(wrapper)
    for key, name in field_names(wrapper).items():
        if key in confirmed and cells_in(recovered.rows, name):
            recovered.found.setdefault(name, FieldMatch(CONFIRMED, _REASON, confirmed[key].in_words))
    recovered.support = dict.fromkeys(recovered.found, 0.0)
    return recovered


class _TranslatedPage:
    """What some rules of a translation find on a copy of a page, as cells of the real one."""

    def __init__(self, translation: Translation, page: Page, keys: Collection[int]) -> None:
        root = page.editable()
        self._tree, self._keys = page.tree, keys
        self._origins = dict(zip(root.iter(), page.root.iter(), strict=False))
        self._top = locate(translation, ComparedPage(root, page.url))

    def records(self, wrapper: Wrapper) -> Recovered:
        recovered = Recovered(confidence=CONFIRMED)
        for record in self._top.inner[_RECORDS] if wrapper.records else [self._top]:
            results = {key: found for key, found in (self._top.inner | record.inner).items() if key in self._keys}
            row: Row = {model.name: self._cells(model, results) for model in wrapper.present}
            if any(row.values()):
                recovered.rows.append(row)
                recovered.heads.append(self._tree.index.get(self._origin(record.source), 0))
        if len(set(recovered.heads)) > 1:
            recovered.heads = heads_around(self._tree, recovered.heads)
        return recovered

    def _origin(self, element: Element) -> Element:
        """The real page's element. For the box around a run of siblings, the first of those."""
        while element not in self._origins and len(element):
            element = element[0]
        return self._origins.get(element, element)

    def _cells(self, model: FieldModel, results: dict[int, list[Result]]) -> list[Cell]:
        for rule in model.rules:
            located = (result for result in results.get(_key(model, rule), ()) if result.source is not None)
            if cells := [cell for result in located for cell in self._cells_of(result, rule, model)]:
                return cells
        return []

    def _cells_of(self, result: Result, rule: Rule, model: FieldModel) -> Iterator[Cell]:
        """A text that had to be rewritten is the cell's, and the whole string that it came from is its place."""
        element = self._origin(element_of(result.source))
        whole = on_page(Cell(collapse(whole_text(result.source)), result.source), element, self._tree)
        for text in cut(rule.cut, collapse(result.text), model.field.many):
            if cell := on_page(Cell(text, result.source, result.cut or rule.cut), element, self._tree):
                yield cell
            elif whole:
                yield whole._replace(text=text)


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
    """The fields that known records neither place nor refute. A single one may have changed."""
    names, told = field_names(wrapper), set()
    for rule in translation.all_rules:
        if rule.evidence.kind == EvidenceKind.CONFIRMED or (
            rule.evidence.kind == EvidenceKind.LOST and rule.evidence.known > 1
        ):
            told.add(names.get(rule.read))
    return [model.name for model in wrapper.present if model.name not in told]
