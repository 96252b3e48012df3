"""All that has changed in one page, as far as can be told before its callback runs."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

from ..changes import Change, Effect, Kind
from ..data.paths import Path, path_digest
from ..store.state import Layout

MOVED_COLUMNS = Kind("columns", Effect.ALTERS, "now meets the columns of a table in another order")


@dataclass(frozen=True)
class Diagnosis:
    """The changes of a page against the layout that it is most like."""

    layout: Layout
    changes: tuple[Change, ...] = ()
    new_names: frozenset[int] = frozenset()  # digests of the class names or top keys that the layout lacks
    has_failed: bool = False  # the callback has been in trouble, and has not worked since
    is_new_heir: bool = False  # the spider has been edited, and surely still needs this layout
    usual: tuple[Change, ...] = ()  # what a first crawl has met: that is how the site is, and no change
    odd: tuple[Change, ...] = ()  # texts in another form, which are dealt with after all the `changes`

    @cached_property
    def broken(self) -> tuple[int, ...]:
        """The keys of the reads that give less than they did."""
        return tuple(change.read.key for change in self._with(Effect.BREAKS) if change.read)

    @cached_property
    def lost(self) -> tuple[Path, ...]:
        """The paths that its JSON no longer has."""
        return tuple(change.path for change in self.changes if change.path)

    @cached_property
    def misleading(self) -> tuple[Change, ...]:
        return self._with(Effect.MISLEADS)

    @property
    def is_changed(self) -> bool:
        """Whether its mark-up has changed in more than what misleads the callback."""
        return any(not change.path for change in self._with(Effect.BREAKS, Effect.ALTERS))

    @property
    def has_only_moved_columns(self) -> bool:
        return {change.kind for change in self._with(Effect.BREAKS, Effect.ALTERS)} == {MOVED_COLUMNS}

    @property
    def can_be_corrected(self) -> bool:
        return any(change.can_be_corrected for change in self.changes)

    @property
    def needs_new_markup(self) -> bool:
        return self.is_changed or self.can_be_corrected

    @property
    def in_question(self) -> frozenset[int]:
        """The keys of the broken reads, and the digests of the lost paths."""
        return frozenset((*self.broken, *map(path_digest, self.lost)))

    @property
    def pattern(self) -> Hashable:
        """The same for pages that have changed in the same way."""
        return tuple(change.key for change in self._with(Effect.BREAKS, Effect.ALTERS) or self.changes)

    def _with(self, *effects: Effect) -> tuple[Change, ...]:
        return tuple(change for change in self.changes if change.kind.effect in effects)
