"""Makes a spider's old reads again on a page, and knows which of them give each field."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from ..model.history import StoredWrapper
from ..page.fingerprints import resemblance
from ..page.tree import Element, whole_text
from ..reads.replay import ReadStatus, Replay
from ..restore.plan import Plan
from ..restore.reading import PageReader
from ..store.state import Layout
from ..wrapper.model import FieldModel
from .case import Case

_SEVERITY = {status: rank for rank, status in enumerate(ReadStatus)}  # the worst first


class OldReads:
    """Those of the spider that taught a wrapper. None are known of a spider that does not use parsel."""

    def __init__(self, case: Case, taught: StoredWrapper | None) -> None:
        self._case, self._taught = case, taught
        self._blanks: dict[str, list[Element]] = {}  # by field

    @cached_property
    def replay(self) -> Replay:
        page = self._case.page
        layouts = list(filter(self._has_given_the_subject, self._case.state.layouts))
        if not layouts:
            return Replay.of((), page.root)
        if len(layouts) > 1:
            layouts.sort(key=lambda layout: resemblance(layout.classes, page.classes))
        return Replay(layouts[-1], page.root)

    def _has_given_the_subject(self, layout: Layout) -> bool:
        if self._taught is None or layout.code != self._taught.version.code or not layout.reads:
            return False
        return self._case.subject.output in layout.filled or self._case.subject.is_next_link

    @property
    def are_known(self) -> bool:
        return bool(self.replay.reads)

    def sources(self, model: FieldModel) -> list[int]:
        """The keys of the reads that give a field."""
        keys = self._taught.version.sources.get(model.name, ()) if self._taught else ()
        return [key for key in keys if key in self.replay.reads]

    def found_it_blank(self, model: FieldModel, text: str) -> bool:
        """Whether the callback met a field's own element on the restored page, empty and without a trace of a text."""
        if model.name not in self._blanks:
            self._blanks[model.name] = self._blank_elements(model)
        blanks = self._blanks[model.name]
        return bool(blanks) and not any(text in value for element in blanks for value in element.values())

    def _blank_elements(self, model: FieldModel) -> list[Element]:
        """Those without any text that a field's reads reach on the restored page, if every record has its own."""
        case = self._case
        if case.restored is None or not case.given:
            return []
        reader = PageReader(Plan(list(self.replay.reads.values())), case.restored)
        reached = [element for key in self.sources(model) for element in reader.reached(key, {})]
        if len(reached) < len(case.given):
            return []
        return [element for element in reached if not whole_text(element).strip()]

    def statuses(self, keys: Iterable[int]) -> set[ReadStatus]:
        """Those of some reads and their scopes."""
        return set(map(self.replay.status, self.replay.chains(keys)))

    def most_changed(self, keys: Iterable[int]) -> int | None:
        """The key of the read, of these and their scopes, that has changed most. None if none has."""
        replay = self.replay
        changed = (key for key in replay.chains(keys) if replay.status(key) is not ReadStatus.SAME)
        return min(changed, key=lambda key: _SEVERITY[replay.status(key)], default=None)

    def lost_guards(self) -> list[int]:
        """The keys of the reads that no longer match, and that lead to no value of any output."""
        versions, replay = self._case.state.active(), self.replay
        used = replay.chains({key for version in versions for keys in version.sources.values() for key in keys})
        return [key for key in replay.reads if key not in used and replay.status(key) is ReadStatus.LOST]

    def is_still_made(self, key: int) -> bool:
        """Whether the running spider makes a read too, as far as the page lets it get."""
        made = self._case.made_reads
        if made is None:
            return True
        for step in self.replay.chain(key):
            if step not in made:
                return self._case.raised
            if not self.replay[step].elements:
                break
        return True

    def in_words(self, key: int, status: ReadStatus | None = None) -> str:
        """How a read has changed, as a clause for the log."""
        return f"{self.replay.reads[key].title} {(status or self.replay.status(key)).value}"
