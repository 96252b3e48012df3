"""Small edits that need no search, and are made to a page as the ways before them have left it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cached_property

from ..model.finding import Edit, Finding, ForLearning, Verdict
from ..model.page import Page
from ..page.limits import CannotSplice
from ..page.markup import to_html
from ..page.renaming import Renaming
from ..page.tree import Element
from ..reads.model import Read
from ..reads.replay import Replay
from ..reads.syntax import attributes_named
from ..store.state import FieldReport, Method
from .harm import is_harmless
from .task import Draft, Task, is_rolled_back
from .telling_parts import sample_of, shifts_of

_NO_TAG = "x-part"  # no query asks for it, and parsers leave any content in it


def may_touch_up(draft: Draft, task: Task) -> bool:
    """Not where a search has found values that are to be filled in, as those are more than such an edit gives."""
    if not task.may_edit or not task.page.is_markup or draft.restoration.to_be_filled_in:
        return False
    return task.known.policy.recovers and not is_rolled_back(task, [task.layout.page_subject], task.page)


class TouchUp:
    """One such edit. It is made to `root`, and `replay` has the callback's reads from before it."""

    def __init__(self, draft: Draft, task: Task) -> None:
        self._draft, self._task, self._layout = draft, task, task.layout
        html = draft.restoration.html
        self.page = task.page.with_html(html) if html else task.page
        self._meant: set[int] = set()  # the keys of the reads that are to give something else

    @cached_property
    def root(self) -> Element:
        return self.page.editable()

    @cached_property
    def replay(self) -> Replay:
        return Replay(self._layout, self.root)

    def mean(self, read: Read) -> None:
        """Notes that a read is to give something else, and with it those that are made on its results."""
        self._meant.update(key for key in self.replay.reads if read.key in self.replay.chain(key))

    def hide(self, members: Iterable[Element], loop: Read) -> None:
        """Takes from some elements the names by which a loop finds them. Their content and place stay."""
        self.mean(loop)
        for member in members:
            cells = member.iterchildren("td", "th") if member.tag == "tr" else ()
            for element in (member, *cells):
                element.tag = _NO_TAG
            for name in attributes_named(loop.xpath):
                member.attrib.pop(name, None)

    @cached_property
    def edited(self) -> Page | None:
        """None if the edit cannot be spliced, or changes what any other read gives. Ask once it is done."""
        try:
            edited = self.page.with_html(to_html(self.root, self.page.html))
        except CannotSplice:
            return None
        return edited if is_harmless(self.page, edited, self._layout, self._meant) else None

    def commit(self, method: Method, reports: Mapping[str, FieldReport], lacking: Collection[str] = ()) -> None:
        """Puts the edit into the draft. `lacking` are the reported names for which the callback now gets nothing."""
        assert self.edited is not None
        earlier = self._draft.restoration
        findings = list(earlier.findings)
        is_whole = not lacking and self._serves_all_reads(self.edited)
        if not earlier.html:
            # What a search has made of the untouched page is outdated if the reads now give all that they did.
            findings = [self._finding(method), *(() if is_whole else findings)]
        first, *others = findings or [self._finding(method)]
        first = replace(first, fields={**first.fields, **reports})
        if lacking:
            first = replace(
                first, verdict=Verdict.PARTLY_HEALED, lacking={**first.lacking, **dict.fromkeys(lacking, 1)}
            )
        self._draft.steps = None
        self._draft.restoration = replace(
            earlier,
            html=self.edited.html,
            root=None,
            findings=(first, *others),
            is_complete=is_whole and (earlier.is_complete or not earlier.html),
        )

    def _serves_all_reads(self, page: Page) -> bool:
        """Whether each read that has always given something does so in every scope."""
        replay = Replay(self._layout, page.root)
        broken = set(self._task.diagnosis.broken) - self._meant
        if broken and not self._draft.restoration.html:
            return False
        usual = (read.key for read in self._layout.reads if read.usual.least_fill == 1)
        return all(group.results for key in usual for group in replay[key].groups)

    def _finding(self, method: Method) -> Finding:
        """For a page that no other way has edited."""
        page, subject = self._task.page, self._layout.page_subject
        repairs = (stored for stored in self._task.known.history(subject).versions if stored.has_classes_of(page))
        repair = next((stored.version for stored in repairs), None)
        sample = sample_of(page)
        sample.labels.renaming = Renaming()
        return Finding(
            subject,
            Verdict.HEALED,
            (Edit([], ""),),
            repair,
            restored=method,
            incident="change",
            known_incident=repair.incident if repair else "",
            shifts=shifts_of(method),
            lesson=ForLearning(sample=sample, trusted=repair is None),
        )
