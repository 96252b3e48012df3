"""What has changed in a page, for its spider. An edit is made only where this names a change that explains it.

The spider's reads are the best evidence. Where there are none, the places that its wrapper knows stand in for them.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import islice

from ..model.code import SpiderCode
from ..page.columns import headings_of, likest
from ..page.context import column_header
from ..page.text import fold
from ..page.tree import Element, element_of
from ..reads.replay import ReadStatus
from ..reads.setting import nodes
from ..restore.columns import take_turns
from ..values.fields import Cell, Row
from ..values.packing import packed_type
from ..wrapper.model import FieldModel
from .case import Case
from .old_places import OldPlaces
from .old_reads import OldReads

_JUDGED_CELLS = 20  # of one list of values
_SHORT_TEXT = 3  # characters, up to which a text stands in any script by chance


class Causes:
    """Of one subject of one page. Each `of_...` gives a clause for the log, or '' if nothing has changed."""

    def __init__(self, case: Case) -> None:
        self._case, self._page = case, case.page
        self.places = OldPlaces(case)
        codes = {stored.version.code for stored in case.history.taught}
        self.is_edited = bool(codes) and codes.isdisjoint(("", case.code.fingerprint))  # the spider, since it taught

    @cached_property
    def reads(self) -> OldReads:
        return OldReads(self._case, self.places.stored)

    # The page as a whole

    @property
    def is_calm(self) -> bool:
        """Whether the spider works here as ever, apart from what is in question."""
        return self.places.is_calm

    @cached_property
    def none(self) -> bool:
        """Whether every read behind the subject is known, and gives what it used to."""
        taught = self.places.stored
        if taught is None or not self.reads.are_known:
            return False
        sources = [self.reads.sources(model) for model in taught.wrapper.present]
        if not all(sources):
            return False
        statuses = set[ReadStatus]().union(*map(self.reads.statuses, sources))
        if not statuses <= {ReadStatus.SAME, ReadStatus.ABSENT}:
            return False
        # An optional value may have moved into new mark-up. A next link is lost by as little as a new word.
        return ReadStatus.ABSENT not in statuses or not (self._case.subject.is_next_link or self.places.new_classes)

    def of_guards(self) -> str:
        """A lost read that gives no value. The spider may test it to choose pages, and we cannot tell what it means."""
        if not self.reads.are_known:
            return "the page has new mark-up" if self.places.new_classes and not self._case.choices.skips else ""
        lost = self._still_made(self.reads.lost_guards())
        return self.reads.in_words(lost[0]) if lost else ""

    def _still_made(self, keys: list[int]) -> list[int]:
        return list(filter(self.reads.is_still_made, keys)) if self.is_edited else keys

    # A field

    def knows_source(self, model: FieldModel) -> bool:
        """Whether we know which reads give a field."""
        return bool(self.reads.sources(model))

    def of_source(self, model: FieldModel) -> str:
        """How the reads that are known to give a field have changed."""
        key = self.reads.most_changed(self.reads.sources(model))
        return "" if key is None else self.reads.in_words(key)

    def still_reads(self, model: FieldModel) -> bool:
        """Whether a read that is known to give a field gives anything here."""
        return any(self.reads.replay[key].gives_any for key in self.reads.sources(model))

    def reads_another_column(self, model: FieldModel) -> bool:
        """Whether what the spider takes for a field now stands under another heading, as its column has moved."""
        taught = self.places.taught_model(model)
        if taught is None or not taught.header or self._columns_take_turns:
            return False
        replay, keys = self.reads.replay, self.reads.sources(model)
        reads_single_cells = bool(keys) and all(replay.reads[key].usual.widths == {1} for key in keys)
        if not reads_single_cells:
            return model.name in self.places.misheaded
        results = (result for key in keys for result in nodes(replay[key].results))
        return any(column_header(element_of(result)) != taught.header for result in islice(results, 1))

    @cached_property
    def _columns_take_turns(self) -> bool:
        assert self.places.stored is not None
        known, root = self.places.stored.wrapper.tables or [], self._page.root
        read = self.reads.replay.text_holders() if self.reads.are_known else cells_named(root, self._case.code)
        return any(take_turns(table, likest(known, headings_of(table)), read) for table in root.iter("table"))

    # A value

    def was_read(self, model: FieldModel, cell: Cell) -> bool:
        """Whether the spider had a value in hand, so that leaving it out was its own choice."""
        keys = self.reads.sources(model)
        if not keys:
            return self.places.is_as_before(model, cell)
        # A value that a page shows twice may be linked to two reads, and the spider may need the one that is lost.
        is_given = any(self.reads.replay[key].share_of(self._page.element(cell), cell.text) for key in keys)
        return is_given and ReadStatus.LOST not in self.reads.statuses(keys)

    def is_withheld(self, model: FieldModel, cell: Cell) -> bool:
        """Whether the reads prove that the spider had a value in hand, and chose to leave it out."""
        if not self.knows_source(model) or self.is_edited or self._case.raised:
            return False
        return self.was_read(model, cell) and self.places.is_as_before(model, cell)

    def of_value(self, model: FieldModel, cells: Sequence[Cell], gave_another: bool = False) -> str:
        """Why the spider did not give the value that stands in these cells."""
        return first_cause(self._of_cell(model, cell, gave_another) for cell in cells[:_JUDGED_CELLS])

    def _of_cell(self, model: FieldModel, cell: Cell, gave_another: bool) -> str:
        if not self.knows_source(model):
            return self._of_unread_cell(model, cell, gave_another)
        if not gave_another and self.reads.found_it_blank(model, cell.text):
            return ""  # the record has none, and this is a neighbour's
        keys = self._still_made(self.reads.sources(model))
        if self.was_read(model, cell):
            return self._of_reordering(keys, model, cell, gave_another)
        key = self.reads.most_changed(keys)
        if key is None or not self._explains(self.reads.replay.status(key), model, cell):
            return ""
        return self.reads.in_words(key)

    def _of_unread_cell(self, model: FieldModel, cell: Cell, gave_another: bool) -> str:
        """For a field that no known read gives."""
        if self._case.data_change and not gave_another:
            return self._case.data_change
        if self.reads.are_known and _is_a_test(model):
            return ""  # the spider tests for something else, which these words have only gone with so far
        return self.places.change_at(model, cell)

    def _of_reordering(self, keys: Sequence[int], model: FieldModel, cell: Cell, gave_another: bool) -> str:
        """A read still gives the value, but among others, of which the spider may pick the wrong one."""
        reordered = next((key for key in keys if self.reads.replay[key].is_reordered), None)
        if reordered is None:
            return ""
        if gave_another or (not self.is_edited and self.places.change_at(model, cell)):
            return self.reads.in_words(reordered, ReadStatus.REORDERED)
        return ""

    def _explains(self, status: ReadStatus, model: FieldModel, cell: Cell) -> bool:
        """Whether it is for a read's new status that the spider has missed a value."""
        places, is_next_link = self.places, self._case.subject.is_next_link
        is_optional = status is ReadStatus.ABSENT and not is_next_link
        if is_optional and places.is_calm and not places.new_classes:
            return False
        if places.was_for_something_else(model, cell):
            return False
        if places.change_at(model, cell):
            return True
        # A selector may rest on more of the page than our rule does, and break where the value has not moved.
        return (status is ReadStatus.LOST or is_next_link) and not places.has_other_caption(model, cell)

    def is_in_a_script(self, values: Iterable[object]) -> bool:
        """Whether the spider may have taken these values from a script, which our wrappers do not read."""
        texts = [fold(value) for value in values if isinstance(value, str) and len(value) > _SHORT_TEXT]
        return bool(texts) and all(text in self._scripts for text in texts)

    @cached_property
    def _scripts(self) -> str:
        return fold("".join(script.text or "" for script in self._page.root.iter("script")))

    # A record

    def of_record(self, models: Sequence[FieldModel], row: Row, tolerated: Collection[str] = ()) -> str:
        """Why the spider gave nothing for a record. `tolerated` are the fields that it is seen to do without."""
        needed = self._needed_for(models, row)
        if self._has_reached(needed, row):
            needed = [model for model in needed if model.name not in tolerated]
        return first_cause(self.of_value(model, row[model.name]) for model in needed)

    def _needed_for(self, models: Sequence[FieldModel], row: Row) -> list[FieldModel]:
        """The fields whose loss may have cost a record. Any may have made the callback raise."""
        shown = [model for model in models if row.get(model.name)]
        if self._case.raised:
            return shown
        return [model for model in shown if model.required] or shown

    def _has_reached(self, models: Sequence[FieldModel], row: Row) -> bool:
        """Whether the spider has read anything in a record. What all records share says nothing of that."""
        inside = [model for model in models if not model.outside] or models
        return any(self.was_read(model, row[model.name][0]) for model in inside)


def _is_a_test(model: FieldModel) -> bool:
    """Whether a field is True or False by a phrase or a class name of its record."""
    return any(packed_type(value) == "bool" for _, value in model.field.conversion.table)


def first_cause(causes: Iterable[str]) -> str:
    return next(filter(None, causes), "")


def cells_named(root: Element, code: SpiderCode) -> set[Element]:
    """The cells of tables that a callback may read, if it has no recorded queries."""
    return set(root.iter("td", "th") if "th" in code.words else root.iter("td"))
