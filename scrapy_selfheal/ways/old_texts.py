"""Rewrites, one by one, the texts that a callback still gets and can no longer parse. HTML and JSON go the same way."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import NamedTuple

import msgspec

from ..changes import ChangeKey
from ..checks.odd_texts import ODD_TEXT, Given, change_of, given_in, has_old_shape, is_odd, orders_in, turn_of
from ..data.conversion import fixed_digits, padded
from ..data.documents import JsonNode
from ..data.drafts import EditedDocument, JsonDraft, Made
from ..data.figures import NUMBER_SHAPE, Figures, shape_of
from ..data.paths import title_of
from ..data.syntax import Syntaxes
from ..data.types import NUMERAL
from ..model.finding import Edit, Finding, ForLearning, Verdict
from ..model.page import Page
from ..model.restoration import Restoration, Treatment
from ..page.limits import CannotSplice
from ..page.markup import set_text, to_html
from ..reads.replay import Replay
from ..reads.setting import CAPTIONED
from ..store.state import FieldReport, Layout
from ..values.date_order import orders_in_formats, turned
from ..values.packing import examples
from ..values.parsers import Outcome
from ..values.pieces import Piece, TextForm, text_form
from ..values.restating import Restated, restated
from .harm import is_harmless
from .telling_parts import query_name, shifts_of

_COLUMN = 200  # texts that settle the order of day and month, or the decimal mark
_MOST_OLD_TEXTS = 300  # of one column
_READS_BACK = "it was written in its old form, and reads back the same"


class Rewriting(NamedTuple):
    """One value that the callback is to get in its old form."""

    column: Figures
    row: int  # among the column's values
    given: Given
    text: str
    needs_proof: bool  # that the site has changed; or else the callback would raise, which is proof enough
    left_out: str = ""
    is_turned: bool = False  # day and month change places


def rewritings(
    page: Page,
    layout: Layout,
    old_pages: Sequence[Page],
    accepted: Collection[ChangeKey],
    turned_elsewhere: Collection[Figures],
) -> list[Rewriting]:
    replay, found = Replay(layout, page.root), list[Rewriting]()
    for figures in layout.parsed:
        column = _Column(figures, page, replay, old_pages)
        found += column.rewritings(accepted)
        if turn_of(figures, replay).key not in accepted:
            found += column.turned_dates(is_expected=figures in turned_elsewhere)
    return found


class _Column:
    def __init__(self, figures: Figures, page: Page, replay: Replay, old_pages: Sequence[Page]) -> None:
        self._figures, self._code, self._replay, self._old_pages = figures, page.code, replay, old_pages
        self._given = given_in(figures, page, replay)
        self._pieces: dict[TextForm, list[Piece]] = {}

    def rewritings(self, accepted: Collection[ChangeKey]) -> Iterator[Rewriting]:
        """Beside values of the old shapes, one that the callback passes over is its own choice."""
        shapes = {given.shape for given in self._given}
        odd = {shape for shape in shapes if self._is_new(shape, accepted)}
        has_old_shapes = any(map(self._figures.knows, shapes))
        for index, given in enumerate(self._given):
            rewriting = self._rewriting(index, given) if given.shape in odd else None
            if rewriting and not (rewriting.needs_proof and has_old_shapes):
                yield rewriting

    def turned_dates(self, is_expected: bool) -> Iterator[Rewriting]:
        """All of them or none, as most dates do not show which of their numbers is the day."""
        orders, parsers = orders_in(self._figures, self._given, self._code), self._code.parsers()
        if not (orders.turned or orders.either) or not orders.has_turned(self._old_texts, is_expected):
            return
        would_raise = bool(orders.turned and orders_in_formats(parsers.strings)) and "strptime" in parsers.unguarded
        for index, given in enumerate(self._given):
            if has_old_shape(given, self._figures) and (text := turned(given.value)) != given.value:
                yield Rewriting(self._figures, index, given, text, needs_proof=not would_raise, is_turned=True)

    def _is_new(self, shape: str, accepted: Collection[ChangeKey]) -> bool:
        """Not if the first crawl has met it."""
        figures = self._figures
        return is_odd(shape, figures, self._code) and change_of(figures, shape, self._replay).key not in accepted

    def _rewriting(self, index: int, given: Given) -> Rewriting | None:
        if given.shape == NUMBER_SHAPE:
            numeral = self._numeral(given)
            return Rewriting(self._figures, index, given, numeral, needs_proof=True) if numeral else None
        text = given.value.strip()
        judged = [(old_form, self._code.parsers().outcome(text, old_form)) for old_form in self._old_forms(text)]
        if not judged or any(outcome is Outcome.COPES for _, outcome in judged):
            return None
        old_form, outcome = judged[0]
        left_out = f"{old_form.lead} {old_form.remark}".strip()
        if left_out and outcome is Outcome.MISSES:
            return None  # those words may be just why the spider passes over it
        needs_proof = outcome is Outcome.MISSES or old_form.may_say_more
        return Rewriting(self._figures, index, given, given.value.replace(text, old_form.text), needs_proof, left_out)

    def _old_forms(self, text: str) -> Iterator[Restated]:
        for form in self._forms:
            if form not in self._pieces:
                texts = (given.value for given in self._given[:_COLUMN] if isinstance(given.value, str))
                self._pieces[form] = [piece for other in texts for piece in form.typed_pieces(other)]
            if old_form := restated(text, form, self._pieces[form]):
                yield old_form

    def _numeral(self, given: Given) -> str | None:
        """A number of JSON as the text that it used to be, with all the digits that the page gives it."""
        assert isinstance(given.place, JsonNode)
        written = Syntaxes()[given.place.document].text_of(given.place)
        if not self._old_texts or not all(map(NUMERAL.fullmatch, (written, *self._old_texts))):
            return None
        return padded(Decimal(written), fixed_digits(self._old_texts))

    @cached_property
    def _old_texts(self) -> tuple[str, ...]:
        texts: list[str] = []
        for old in self._old_pages:
            given = given_in(self._figures, old, Replay(self._replay.profile, old.root))
            texts += [value.strip() for value, _ in given if isinstance(value, str) and shape_of(value)]
        return tuple(texts[:_MOST_OLD_TEXTS])

    @cached_property
    def _forms(self) -> list[TextForm]:
        """An amount counts only where outputs have shown that it is parsed."""
        forms = _forms_of(self._old_texts, self._code.parsers().strings)
        return [form for form in forms if self._figures.are_numbers or "amount" not in form.kinds]


@lru_cache(maxsize=32)
def _forms_of(texts: Sequence[str], strings: frozenset[str]) -> list[TextForm]:
    """One for each shape, the commonest first."""
    by_shape = defaultdict(list)
    for text in texts:
        by_shape[shape_of(text)].append(text)
    groups = sorted(by_shape.values(), key=len, reverse=True)
    return list(dict.fromkeys(filter(None, (text_form(group, strings) for group in groups))))


# Write


def rewritten(page: Page, layout: Layout, changes: Sequence[Rewriting]) -> Page:
    """Raises `CannotSplice`, also if any other query would then give something else."""
    in_data = [change for change in changes if change.column.path]
    in_markup = [change for change in changes if not change.column.path]
    edited = page.with_data(_edited_documents(in_data), Syntaxes()) if in_data else page
    return _with_texts(edited, layout, in_markup) if in_markup else edited


def _with_texts(page: Page, layout: Layout, changes: Sequence[Rewriting]) -> Page:
    root = page.editable()
    replay = Replay(layout, root)
    given = {column: given_in(column, page, replay) for column in {change.column for change in changes}}
    for change in changes:
        set_text(given[change.column][change.row].place, change.text)
    edited = page.with_html(to_html(root, page.html))
    # A read whose texts are all parsed may change with them, even if it takes them as mark-up.
    meant = {column.read for column in layout.parsed}
    reads = [msgspec.structs.replace(read, takes_markup=False) if read.key in meant else read for read in layout.reads]
    if not is_harmless(page, edited, msgspec.structs.replace(layout, reads=reads), meant):
        raise CannotSplice("the spider also takes the text as it is")
    return edited


def _edited_documents(changes: Sequence[Rewriting]) -> list[EditedDocument]:
    drafts: dict[int, JsonDraft] = {}  # by the identity of a list or an object

    def draft_of(node: JsonNode) -> JsonDraft:
        if id(node.value) not in drafts:
            drafts[id(node.value)] = draft = JsonDraft(node, isinstance(node.value, list))
            if node.holder:
                draft_of(node.holder).put(node.key, draft)
        return drafts[id(node.value)]

    nodes = [change.given.place for change in changes]
    for node, change in zip(nodes, changes, strict=True):
        assert isinstance(node, JsonNode)
        assert node.holder
        draft_of(node.holder).put(node.key, Made(change.text, node))
    documents = dict.fromkeys(draft.base.document for draft in drafts.values() if draft.base)
    return [EditedDocument(document.source, document, drafts[id(document.value)]) for document in documents]


# Tell


def told(earlier: Restoration, real: Page, edited: Page, changes: Sequence[Rewriting]) -> Restoration:
    """`earlier` is what the ways of restoring have made of the real page."""
    reports, reads = _reports(changes, earlier.layout), {change.column.read for change in changes}
    earlier = _without_trouble_with(reports, earlier)
    if earlier.html and earlier.findings:
        first, *others = earlier.findings
        findings = (replace(first, fields={**first.fields, **reports}), *others)
    else:
        findings = (_finding(earlier.layout, real, reports), *earlier.findings)
    gone = [change for change in earlier.misleading if change.kind.code == CAPTIONED and change.key.read in reads]
    return replace(
        earlier,
        treatment=earlier.treatment if earlier.html else Treatment.TRIED,
        html=edited.html,
        root=None,
        findings=findings,
        misleading=tuple(change for change in earlier.misleading if change not in gone),
    )


def _without_trouble_with(names: Collection[str], earlier: Restoration) -> Restoration:
    """A value of JSON in another type has been reported as lost."""
    lost = earlier.lost
    if lost is None or not lost.paths or not lost.paths.keys() <= set(names):
        return earlier
    return replace(earlier, lost=None, findings=tuple(finding for finding in earlier.findings if finding.restored))


def _finding(layout: Layout, page: Page, reports: dict[str, FieldReport]) -> Finding:
    """No repair is learned from it: each value is judged anew, and only a person can mend the parsing."""
    return Finding(
        layout.page_subject if page.is_markup else layout.json_subject,
        Verdict.HEALED,
        (Edit(list(reports), ""),),
        restored="rewritten",
        incident="change",
        fields=reports,
        shifts=shifts_of("rewritten"),
        lesson=ForLearning(sample=page.sample([])),
    )


def _reports(changes: Sequence[Rewriting], layout: Layout) -> dict[str, FieldReport]:
    """By query or path."""
    reads, by_reader = {read.key: read for read in layout.reads}, defaultdict(list)
    for change in changes:
        read, path = reads.get(change.column.read), title_of(change.column.path)
        by_reader[(query_name(read), read.title) if read else (path, f"`{path}`")].append(change)
    return {name: _report(of_reader, reader) for (name, reader), of_reader in by_reader.items()}


def _report(changes: Sequence[Rewriting], reader: str) -> FieldReport:
    left_out = ", ".join(map(repr, examples([change.left_out for change in changes if change.left_out])))
    return FieldReport(
        "replaced",
        examples([_shown(change.given.value) for change in changes]),
        examples([change.text.strip() for change in changes]),
        1.0,
        f"{_READS_BACK}; the callback does not get {left_out}" if left_out else _READS_BACK,
        f"{reader} {ODD_TEXT.wording}",
    )


def _shown(value: object) -> str:
    return value.strip() if isinstance(value, str) else f"the number {value}"
