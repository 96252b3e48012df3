"""Notes the ways of restoring after which a callback raised or gave nothing, so that others get their turn."""

from __future__ import annotations

from collections.abc import Hashable
from functools import partial

from ..model.knowledge import Knowledge
from ..model.restoration import Restoration
from ..model.visit import CallbackRun, Visit
from ..policy import RUN
from ..store import transitions
from ..store.state import Layout, Setback


class Setbacks:
    """Of one page type, in one crawl."""

    def __init__(self, known: Knowledge) -> None:
        self._known = known
        # For the ways that have worked in this crawl, the pages on which they have failed since.
        self._failures_in_a_row: dict[Hashable, int] = {}

    def note(self, visit: Visit) -> None:
        """For a page whose callback has run."""
        restoration, run = visit.restoration, visit.run
        if restoration is None or not restoration.made_by:
            return
        setback = Setback(
            restoration.layout.key,
            visit.page.code.fingerprint,
            visit.page.classes - restoration.layout.classes,
            restoration.made_by,
            outputs=sum(map(len, run.outputs.values())),
        )
        if not run.has_failed and _gave_something(run, restoration.layout):
            self._note_success(setback, restoration)
        elif not self._is_its_choice(run, restoration.layout):
            self._note_failure(setback, restoration)

    def _is_its_choice(self, run: CallbackRun, layout: Layout) -> bool:
        """Whether a callback that gave nothing is known to pass over pages which it can read."""
        return not run.raised and any(self._known.output(name).skips for name in layout.filled)

    def _note_success(self, setback: Setback, restoration: Restoration) -> None:
        self._failures_in_a_row[_attempt(restoration)] = 0
        if any(map(setback.repeats, self._known.state.setbacks)):
            self._known.update(partial(transitions.drop_setback, setback), may_wait=True)

    def _note_failure(self, setback: Setback, restoration: Restoration) -> None:
        """Where the same ways have served other pages, a few that fail are only odd pages."""
        attempt = _attempt(restoration)
        if attempt in self._failures_in_a_row:
            self._failures_in_a_row[attempt] += 1
            if self._failures_in_a_row[attempt] < RUN:
                return
        self._known.routines.pop(restoration.repairs, None)
        if not any(map(setback.repeats, self._known.state.setbacks[-1:])):
            self._known.update(partial(transitions.add_setback, setback), may_wait=True)


def _gave_something(run: CallbackRun, layout: Layout) -> bool:
    """A link to the next page alone is nothing."""
    return not run.outputs.keys().isdisjoint(layout.outputs or layout.filled)


def _attempt(restoration: Restoration) -> Hashable:
    """The same for pages of one change that were restored in the same ways."""
    change = restoration.proof.new_names if restoration.proof else None
    return restoration.layout.key, change, restoration.made_by
