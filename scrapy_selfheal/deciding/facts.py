"""What the facts of values, of records and of absent fields all rest on."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto
from functools import cached_property

from ..page.text import fold, spread
from ..wrapper.model import FieldModel
from .case import odd_fields
from .causes import Causes
from .locate import Located

JUDGED_RECORDS = 12  # of a page, where a look at all of them would tell no more
_JUDGED_BLANKS = 3  # of a field, for whether the spider withholds it


class Warrant(Enum):
    """Why an edit needs no change in the page to explain it."""

    EXAMPLES = auto()
    LABELS = auto()

    @property
    def in_words(self) -> str:
        """For the report, in the place of a change."""
        if self is Warrant.EXAMPLES:
            return "the spider was given examples in place of selectors"
        return "a person has labelled this layout"


class Facts:
    """Located rows beside the spider's records."""

    def __init__(self, located: Located, causes: Causes) -> None:
        self.located, self.causes, self.comparison = located, causes, located.comparison
        self.case, self.wrapper, self.version = located.case, located.source.wrapper, located.source.version
        self.models = self.case.fields(self.wrapper)
        self.odd = odd_fields(self.wrapper, spread(self.case.given.rows(self.wrapper), JUDGED_RECORDS))
        self.is_same_spider = self.version.code in ("", self.case.code.fingerprint)  # as the wrapper was made for

    @cached_property
    def warrant(self) -> Warrant | None:
        if self.located.source.from_examples or not self.case.history.taught:
            return Warrant.EXAMPLES
        is_labelled = self.located.source.from_labels and self.is_same_spider
        if is_labelled and (not self.causes.none or self.causes.of_guards()):
            return Warrant.LABELS
        return None

    def cause(self, model: FieldModel, row: int, gave_another: bool = False) -> str:
        """Why the spider does not have our value in one row, or '' if nothing explains that."""
        if self.warrant:
            return self.warrant.in_words
        return self.causes.of_value(model, self.located.rows[row][model.name], gave_another)

    def is_taken(self, model: FieldModel) -> bool:
        """Whether the values that a field lacks stand in another of the spider's columns, as they never did."""
        rows = self.comparison.differences[model.name].blank[:JUDGED_RECORDS]
        if not rows:
            return False
        columns = self._columns_unlike(model)
        return all(self._stands_in(columns, model, row) for row in rows)

    def _columns_unlike(self, model: FieldModel) -> list[str]:
        """Those that the spider rightly fills from the page, and with other values than a field's."""
        in_doubt = self.comparison.disputed_fields if self.located.by_recovery else self.version.overrides
        off_page = (field.name for field in self.wrapper.schema if field.source != "page")
        alike = (other.name for other in self.models if _were_alike(model, other))
        return list(self.case.columns(self.wrapper).difference([model.name], in_doubt, off_page, alike))

    def _stands_in(self, columns: Sequence[str], model: FieldModel, row: int) -> bool:
        ours = fold(self.located.rows[row][model.name][0].text)
        theirs = (self.case.given.text(self.comparison.pairs[row], column) for column in columns)
        return any(text and fold(text) == ours for text in theirs)

    def withheld(self) -> tuple[str, ...]:
        """The fields that the spider could read here, and left out."""
        return tuple(model.name for model in self.models if self._is_withheld(model))

    def _is_withheld(self, model: FieldModel) -> bool:
        rows = self.comparison.differences[model.name].blank[:_JUDGED_BLANKS]
        return any(self.causes.is_withheld(model, self.located.rows[row][model.name][0]) for row in rows)


def _were_alike(model: FieldModel, other: FieldModel) -> bool:
    """Whether two fields had the same values on healthy pages."""
    ours, theirs = model.original_values.known, other.original_values.known
    return 2 * len(ours & theirs) >= min(len(ours), len(theirs)) > 0
