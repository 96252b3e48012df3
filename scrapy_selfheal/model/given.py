"""What a spider has of one subject of one page, as a table of values, and what it leaves out on purpose."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..store.state import Output
from ..values.fields import Field
from ..values.packing import Item, pack
from ..wrapper.items import Values, given_rows
from ..wrapper.model import Wrapper
from .code import SpiderCode
from .history import filled_keys


class Given(ABC):
    """The records that a spider has of one subject, as a table of values. It is false if there are none."""

    def __init__(self) -> None:
        self._tables: dict[int, list[Values]] = {}

    def rows(self, wrapper: Wrapper) -> list[Values]:
        """For each record, its values for each of a wrapper's fields."""
        if id(wrapper) not in self._tables:
            self._tables[id(wrapper)] = self._rows(wrapper)
        return self._tables[id(wrapper)]

    @property
    def has_values(self) -> bool:
        return bool(self.filled_keys)

    def has_values_beyond(self, wrapper: Wrapper) -> bool:
        """Whether some record has a value in a column that a wrapper does not know."""
        return not self.filled_keys <= {field.path[0] for field in wrapper.schema}

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _rows(self, wrapper: Wrapper) -> list[Values]: ...

    @abstractmethod
    def text(self, index: int, column: str) -> str:
        """What a record has in a column, if that is one text; or else ''."""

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

    def text(self, index: int, column: str) -> str:
        value = self.items[index].get(column)
        return value if isinstance(value, str) else ""

    @property
    def filled_keys(self) -> frozenset[str]:
        return filled_keys(self.items)


def without_dead_values(item: Item, output: Output, code: SpiderCode) -> Item:
    """With None for what only a dead query has made, such as a default. An edit of the spider may have mended that."""
    dead = output.dead_values
    if dead is None or dead.code != code.fingerprint:
        return item
    return item | {key: None for key, packed in dead.by_key.items() if pack(item.get(key)) == packed}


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

    def has_dropped(self, field: Field) -> bool:
        return field.path[0] in self.dropped
