"""Sets a page beside the places in which a spider's values used to stand."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from ..model.history import StoredWrapper
from ..page.context import label_before
from ..page.fingerprints import Known
from ..page.text import fold, words
from ..page.tree import Element
from ..policy import USUAL_CAPTION
from ..privacy import masked
from ..values.fields import Cell
from ..wrapper.extract import Extraction
from ..wrapper.model import LONGEST_REMEMBERED, FieldModel
from .case import Case

MOVED_COLUMNS = "the columns of its table have changed"
_NEAR_CHILDREN = 3  # of a selected element, that may hold its text
_STEM_LENGTH = 4  # so that 'Price' and 'Pricing' are one caption


class OldPlaces:
    """Goes by the wrappers that the spider has taught. One that was given examples has taught none."""

    def __init__(self, case: Case) -> None:
        self._case, self._page, self._taught = case, case.page, case.history.taught
        self._known: Known = {}

    @cached_property
    def stored(self) -> StoredWrapper | None:
        """The taught wrapper whose layout is most like the page."""
        page = self._page
        return max(self._taught, key=lambda stored: page.extraction(stored.wrapper).known_place_share, default=None)

    @cached_property
    def extraction(self) -> Extraction | None:
        """What the old rules select on this page."""
        return self._page.extraction(self.stored.wrapper) if self.stored else None

    def taught_model(self, model: FieldModel) -> FieldModel | None:
        """A field as the spider has taught it. `model` may be a repair's."""
        return self.stored.wrapper.by_name.get(model.name) if self.stored else None

    @cached_property
    def new_classes(self) -> frozenset[int]:
        """The class names that the spider has not met, and that its code does not spell out."""
        met = [stored.wrapper.classes for stored in self._taught]
        return self._page.classes.difference(self._case.code.classes, self._case.history.harmless_classes, *met)

    @property
    def are_all_known(self) -> bool:
        """Whether all that the old rules select stands in mark-up that is known to the letter."""
        return self.extraction is not None and self.extraction.known_place_share == 1

    @property
    def misheaded(self) -> list[str]:
        """The fields whose old column now has another heading."""
        return self.extraction.misheaded if self.extraction else []

    @cached_property
    def is_calm(self) -> bool:
        """Whether the spider works here as ever, apart from what is in question."""
        works = bool(self._case.given) and not self._case.raised
        return works and self.are_all_known and not self.misheaded

    def change_at(self, model: FieldModel, cell: Cell) -> str:
        """How the place of a field's value differs from its old one, as a clause for the log; or else ''."""
        if not self.knows_place(model, cell):
            return "" if self.has_other_caption(model, cell) else "it stands in new mark-up"
        if model.name in self.misheaded:
            return MOVED_COLUMNS
        if self.has_other_caption(model, cell) or self.is_as_before(model, cell):
            return ""
        if self._is_selected(model, cell):
            return "its text has another form"
        if self.is_calm and not model.required:
            return ""  # where an optional field is absent, its neighbours are still there
        return "it stands at another position, or in another form"

    def knows_place(self, model: FieldModel, cell: Cell) -> bool:
        """Whether a cell stands in the mark-up that a field had on any layout."""
        element = self._page.element(cell)
        models = (stored.wrapper.by_name.get(model.name) for stored in self._taught)
        return any(taught and taught.knows_place(element, self._known) for taught in models)

    def was_for_something_else(self, model: FieldModel, cell: Cell) -> bool:
        """Whether the old pages had a cell's place too, though not for this field, and the page has nothing new."""
        if self.stored is None or cell.ref is None:
            return False
        if self.new_classes or not self.are_all_known:
            return False
        wrapper, path = self.stored.wrapper, self._page.tree.class_path[cell.ref.node]
        holders = {other.name for other in wrapper.fields if path in other.class_paths}
        return model.name not in holders and (bool(holders) or path in wrapper.idle_paths)

    def is_as_before(self, model: FieldModel, cell: Cell) -> bool:
        """Whether the old rule selects a value, in known mark-up and in a known form."""
        extraction = self.extraction
        if extraction is None or model.name in extraction.misheaded or not self._is_selected(model, cell):
            return False
        if not extraction.places.get(model.name):
            return False
        if model.field.conversion.kind == "text" or model.name not in extraction.odd:
            return True
        return not extraction.wrapper.by_name[model.name].layout_values.is_odd(cell.text)

    def _is_selected(self, model: FieldModel, cell: Cell) -> bool:
        return (self._page.element(cell), fold(cell.text)) in self._selected.get(model.name, ())

    @cached_property
    def _selected(self) -> dict[str, set[tuple[Element, str]]]:
        """By field, what the old rules select. A rule may name an element above or below the one that holds a text."""
        selected: dict[str, set[tuple[Element, str]]] = {}
        for row in self.extraction.rows if self.extraction else []:
            for name, cells in row.items():
                for cell in cells:
                    element = self._page.element(cell)
                    near = (element, element.getparent(), *element[:_NEAR_CHILDREN])
                    selected.setdefault(name, set()).update((holder, fold(cell.text)) for holder in near)
        return selected

    def has_other_caption(self, model: FieldModel, cell: Cell) -> bool:
        """Whether a value stands in a field's mark-up under another caption, as the rows of a table of facts do."""
        captions = self._usual_captions(model)
        if not captions or not self.are_all_known:
            return False
        # While the field's own caption is still in use on other pages, new mark-up makes no difference.
        if model.name not in self._case.progress.given and not self.knows_place(model, cell):
            return False
        ref = cell.ref or self._page.tree.locate(cell.source)
        if ref is None or ref.is_attribute or self._is_remembered(model, cell):
            return False
        caption = label_before(self._page.tree, ref, cell.text)
        return caption not in captions and _stems([caption]).isdisjoint(_stems([*captions, model.name]))

    def _usual_captions(self, model: FieldModel) -> list[str]:
        taught = self.taught_model(model)
        if taught is None or taught.context.features.labelled <= USUAL_CAPTION:
            return []
        return [caption for caption, share in taught.context.labels.items() if share > USUAL_CAPTION]

    def _is_remembered(self, model: FieldModel, cell: Cell) -> bool:
        """Whether the field had this very text at this address."""
        assert self.stored is not None
        texts = self.stored.wrapper.remembered.get(masked(self._page.url), {}).get(model.name, ())
        return cell.text[:LONGEST_REMEMBERED] in texts


def _stems(captions: Iterable[str]) -> set[str]:
    return {word[:_STEM_LENGTH] for caption in captions for word in words(caption)}
