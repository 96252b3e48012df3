"""What the decision on one subject of one page rests on: the values that the spider has, and all that is known."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..model.code import SpiderCode
from ..model.given import Choices, Given, GivenItems, without_dead_values
from ..model.history import History, Progress, StoredVersion, StoredWrapper
from ..model.knowledge import Knowledge
from ..model.page import Page
from ..model.visit import Visit
from ..outputs import Subject
from ..page.tree import Element
from ..policy import Policy
from ..reads.model import Read
from ..store.state import Output, State
from ..values.fields import Row
from ..values.packing import EACH, is_blank, leaves
from ..wrapper.items import Values, convert_rows
from ..wrapper.model import FieldModel, Wrapper


class GivenTexts(Given):
    """Before a callback runs: what its queries would give it, as the fields of a wrapper."""

    def __init__(self, wrapper: Wrapper, rows: Sequence[Row], base: str) -> None:
        super().__init__()
        self._wrapper = wrapper
        converted = convert_rows(wrapper, rows, base)
        self._values = [self._of_row(row, values) for row, values in zip(rows, converted, strict=True)]

    def _of_row(self, row: Row, converted: Values) -> Values:
        values = {}
        for name, cells in row.items():
            # The callback gets a text that we cannot convert all the same, so there is no blank to fill.
            found = converted[name] or [cell.text for cell in cells]
            plain = [value for _, value in leaves(found) if not is_blank(value)]
            values[name] = plain if self._wrapper.by_name[name].field.many else plain[:1]
        return values

    def __len__(self) -> int:
        return len(self._values)

    def _rows(self, wrapper: Wrapper) -> list[Values]:
        return [{model.name: values.get(model.name, []) for model in wrapper.fields} for values in self._values]

    def text(self, index: int, column: str) -> str:
        model, values = self._wrapper.by_name.get(column), self._values[index].get(column)
        if not model or not values or EACH in model.field.path:
            return ""
        return values[0] if isinstance(values[0], str) else ""

    @property
    def filled_keys(self) -> frozenset[str]:
        names = {name for values in self._values for name, held in values.items() if held}
        return frozenset(self._wrapper.by_name[name].field.path[0] for name in names)


@dataclass(frozen=True)
class Case:
    """One subject of one page, with all that is known of it."""

    subject: Subject
    page: Page
    given: Given
    history: History
    output: Output
    policy: Policy
    code: SpiderCode  # of the spider whose records are `given`
    state: State = field(default_factory=lambda: State("", "", ""))
    progress: Progress = field(default_factory=Progress)
    choices: Choices = field(default_factory=Choices)
    gave_anything: bool = False  # the spider has some record of this subject or another
    raised: bool = False
    made_reads: Mapping[int, Read] | None = None  # those of the callback, if it has run and they were recorded
    data_change: str = ""  # what the page's JSON has lost, if that explains values which the spider lacks
    restored: Element | None = None  # the page as the callback has had it, if that was edited

    @classmethod
    def of(cls, subject: Subject, page: Page, given: Given, known: Knowledge) -> Case:
        history, output = known.history(subject), known.output(subject.output)
        return cls(
            subject, page, given, history, output, known.policy, page.code, known.state, known.progress(subject.output)
        )

    @classmethod
    def after_callback(cls, output: str, visit: Visit, known: Knowledge) -> Case:
        page, run = visit.page, visit.run
        items = [without_dead_values(item, known.output(output), page.code) for item in run.outputs.get(output, [])]
        lost = visit.restoration and visit.restoration.lost
        return replace(
            cls.of(Subject(output), page, GivenItems(items), known),
            choices=Choices.of(known.output(output), items, page.code),
            gave_anything=bool(run.outputs),
            raised=run.raised,
            made_reads=run.reads,
            data_change=lost.change if lost and lost.explains_edits else "",
            restored=visit.restoration.root if visit.restoration else None,
        )

    @classmethod
    def without_a_spider(
        cls,
        page: Page,
        wrappers: Sequence[StoredWrapper],
        rejected: Sequence[StoredVersion],
        output: Output,
        policy: Policy,
    ) -> Case:
        """No reads or choices count: all that the wrappers find is wanted."""
        history = replace(History().using(wrappers, rejected), taught=())
        return cls(wrappers[0].version.subject, page, GivenItems(), history, output, policy, page.code)

    @property
    def is_silent(self) -> bool:
        """Whether the spider raised, or has no record of any kind."""
        return self.raised or not self.gave_anything

    @cached_property
    def given_up(self) -> set[str]:
        """The fields for which an edited spider no longer has a query."""
        return self.history.given_up(self.state, self.code)

    def fields(self, wrapper: Wrapper) -> list[FieldModel]:
        """Those of a wrapper's fields that the spider still tries to give."""
        models = (model for model in wrapper.fields if model.name not in self.given_up)
        return [model for model in models if not self.choices.has_dropped(model.field)]

    def columns(self, wrapper: Wrapper) -> set[str]:
        """The names of those that the spider's records always have, whether or not a wrapper finds their values."""
        return set(self.output.blank) if self.subject.is_direct else {field.name for field in wrapper.schema}

    def absent(self, wrapper: Wrapper) -> list[FieldModel]:
        """The fields that none of the spider's records has."""
        rows = self.given.rows(wrapper)
        return [model for model in self.fields(wrapper) if not any(row[model.name] for row in rows)]


def odd_fields(wrapper: Wrapper, rows: Sequence[Values]) -> list[str]:
    """The text fields whose values in these rows are all unlike those seen."""
    odd = []
    for model in wrapper.plain_text:
        texts = [value for row in rows for value in row[model.name][:1] if isinstance(value, str)]
        if texts and all(model.layout_values.is_odd(" ".join(text.split())) for text in texts):
            odd.append(model.name)
    return odd
