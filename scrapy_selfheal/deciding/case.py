"""What the decision on one subject of one page rests on: the values that the spider has, and all that is known."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..model.code import SpiderCode
from ..model.history import History, Progress, StoredVersion, StoredWrapper, filled_keys
from ..model.knowledge import Knowledge
from ..model.page import Page
from ..model.visit import Visit
from ..outputs import Subject
from ..policy import Policy
from ..reads.model import Read
from ..store.state import Output, State
from ..values.fields import Row
from ..values.packing import EACH, Item, is_blank, leaves
from ..wrapper.items import Values, convert_rows, given_rows
from ..wrapper.model import FieldModel, Wrapper


class Given(ABC):
    """The records that a spider has of one subject, as a table of values. It is false if there are none."""

    def __init__(self) -> None:
        self._tables: dict[int, list[Values]] = {}

    def rows(self, wrapper: Wrapper) -> list[Values]:
        """For each record, its values for each of a wrapper's fields."""
        if id(wrapper) not in self._tables:
            self._tables[id(wrapper)] = self._rows(wrapper)
        return self._tables[id(wrapper)]

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _rows(self, wrapper: Wrapper) -> list[Values]: ...

    @abstractmethod
    def text(self, index: int, key: str) -> str:
        """What a record has under a top-level key, if that is one text; or else ''."""

    @property
    @abstractmethod
    def keys(self) -> frozenset[str]:
        """The top-level keys of the first record."""

    @property
    @abstractmethod
    def filled_keys(self) -> frozenset[str]:
        """The top-level keys under which any record has a value."""


class GivenItems(Given):
    """After a callback has run: its items."""

    def __init__(self, items: Sequence[Item] = ()) -> None:
        super().__init__()
        self.items = items

    def __len__(self) -> int:
        return len(self.items)

    def _rows(self, wrapper: Wrapper) -> list[Values]:
        return given_rows(wrapper, self.items)

    def text(self, index: int, key: str) -> str:
        value = self.items[index].get(key)
        return value if isinstance(value, str) else ""

    @property
    def keys(self) -> frozenset[str]:
        return frozenset(self.items[0] if self.items else ())

    @property
    def filled_keys(self) -> frozenset[str]:
        return filled_keys(self.items)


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

    def text(self, index: int, key: str) -> str:
        model, values = self._wrapper.by_name.get(key), self._values[index].get(key)
        if not model or not values or EACH in model.field.path:
            return ""
        return values[0] if isinstance(values[0], str) else ""

    @property
    def keys(self) -> frozenset[str]:
        return self.filled_keys

    @property
    def filled_keys(self) -> frozenset[str]:
        names = {name for values in self._values for name, held in values.items() if held}
        return frozenset(self._wrapper.by_name[name].field.path[0] for name in names)


@dataclass(frozen=True)
class Choices:
    """What a spider leaves out on purpose. Where we make its items, so must we; on a restored page, it does itself."""

    skips: bool = False  # it passes over pages that have such records
    withheld: Collection[str] = ()  # the fields that it has left out where it could read them
    dropped: Collection[str] = ()  # the keys that the developer has taken out of it

    @classmethod
    def of(cls, output: Output, items: Sequence[Item], code: SpiderCode) -> Choices:
        unspelt = (key for key in output.named if key not in code.names)
        return cls(output.skips, output.withheld, {key for key in unspelt if not any(key in item for item in items)})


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

    @classmethod
    def of(cls, subject: Subject, page: Page, given: Given, known: Knowledge) -> Case:
        history, output = known.history(subject), known.output(subject.output)
        return cls(
            subject, page, given, history, output, known.policy, page.code, known.state, known.progress(subject.output)
        )

    @classmethod
    def after_callback(cls, output: str, visit: Visit, known: Knowledge) -> Case:
        page, run = visit.page, visit.run
        items, lost = run.outputs.get(output, []), visit.restoration and visit.restoration.lost
        return replace(
            cls.of(Subject(output), page, GivenItems(items), known),
            choices=Choices.of(known.output(output), items, page.code),
            gave_anything=bool(run.outputs),
            raised=run.raised,
            made_reads=run.reads,
            data_change=lost.change if lost and lost.explains_edits else "",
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
        return self.history.given_up(self.state, self.code)

    def fields(self, wrapper: Wrapper) -> list[FieldModel]:
        """Those that the spider still tries to give."""
        models = (model for model in wrapper.fields if model.name not in self.given_up)
        return [model for model in models if model.field.path[0] not in self.choices.dropped]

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
