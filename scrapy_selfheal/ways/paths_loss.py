"""What a callback no longer gets from a page's JSON, and what kind of response that is."""

from __future__ import annotations

from functools import cached_property
from itertools import islice
from typing import NamedTuple

from ..data.columns import Columns
from ..data.documents import BODY, MARKUP
from ..data.model import JsonColumn
from ..data.nodes import values_at
from ..data.paths import Path, of_any_kind, path_digest, starts_with
from ..data.types import CONTAINERS, have_changed, type_of
from ..policy import PROVEN
from .task import Task

# The most plain values of a response that has no records
_IN_A_NOTICE = 10
_IN_AN_ERROR = 40  # it may have details, or a trace

_ERROR_KEYS = frozenset({"error", "errors", "exception", "fault", "error_message", "errormessage"})
_MOST_JUDGED = 300  # values of a path, which are enough to show its types


class Retyped(NamedTuple):
    """What the callback still reads, but in another type or form."""

    path: Path
    values: list[object]


class Loss:
    def __init__(self, task: Task) -> None:
        assert task.layout.data
        self._task, self._page, self.profile = task, task.page, task.layout.data
        # The paths of the values that are lost. Those of the diagnosis may be of lists or objects around them.
        self.leaves = [need.path for need in self.profile.leaves if self.top_of(need.path)]

    def top_of(self, path: Path) -> Path:
        """The lost path that leads to this one, or none."""
        return next((top for top in self._task.diagnosis.lost if starts_with(path, top)), ())

    @property
    def is_most(self) -> bool:
        """Whether more than half of what the callback reads is lost."""
        return 2 * len(self.leaves) > len(self.profile.leaves)

    def is_proven(self, path: Path) -> bool:
        """Whether a value was there so often that its loss needs no other sign."""
        need = self.profile.by_path[path]
        return need.is_sure and need.filled >= max(PROVEN, need.count / 2)

    def was_always_there(self, leaf: Path) -> bool:
        """Whether old pages had a lost value wherever they had what is lost around it."""
        lengths = range(len(self.top_of(leaf)), len(leaf) + 1)
        return all(leaf[:length] in self.profile.required or leaf[length - 1].is_many for length in lengths)

    @cached_property
    def retyped(self) -> dict[Path, Retyped]:
        """By lost leaf: the value that it is, or stands in."""
        retyped: dict[Path, Retyped] = {}
        for path in filter(self.profile.is_read_as_a_value, self._task.diagnosis.lost):
            values = list(islice(values_at(self._page.data, path, {}), _MOST_JUDGED)) if len(path) > 1 else []
            if have_changed(self.profile.by_path[path].types, set(map(type_of, values)), parses_dates=True):
                retyped |= {leaf: Retyped(path, values) for leaf in self.leaves if starts_with(leaf, path)}
        return retyped

    # What the response has

    @cached_property
    def columns(self) -> list[JsonColumn]:
        maps = {of_any_kind(need.path[:-1]) for need in self.profile.needs if need.path[-1].to == "map"}
        return Columns(self._task.known.policy.most_depth, maps=maps).of_page(self._page.data)

    @property
    def is_error(self) -> bool:
        return any(map(self._is_a_new_error, self.columns)) and self._plain_values <= _IN_AN_ERROR

    @property
    def is_notice(self) -> bool:
        """Whether the response only says something, as an error does."""
        return not self._page.is_markup and (self.is_error or self._plain_values <= _IN_A_NOTICE)

    def _is_a_new_error(self, column: JsonColumn) -> bool:
        path = column.path
        if len(path) != 2 or path[0].name != BODY or path[1].name.lower() not in _ERROR_KEYS:
            return False
        return any(column.values) and path_digest(path) not in self.profile.known

    @property
    def _plain_values(self) -> int:
        return sum(len(column.values) for column in self.columns if column.types.isdisjoint(CONTAINERS))

    # Values that have gone from a script into the mark-up

    @property
    def was_in_markup(self) -> bool:
        """Whether a repair has found the values in the mark-up."""
        versions = self._task.known.history(self._task.layout.json_subject).versions
        firsts = (move for stored in versions if stored.moves for move in stored.moves.fields[:1])
        return self._page.is_markup and any(move.new[0].name == MARKUP for move in firsts)

    @cached_property
    def may_be_in_markup(self) -> bool:
        if not self._page.is_markup or not self.is_most or not self._task.known.state.crawls:
            return False
        return self.was_in_markup or not self._may_be_passed_over()

    def _may_be_passed_over(self) -> bool:
        """A spider may pass over the pages without its script, where others have it."""
        known, outputs = self._task.known, self._task.layout.filled
        is_bare_kind = any(self._page.url_kind in known.output(name).bare_kinds for name in outputs)
        return is_bare_kind or known.has_worked(outputs)
