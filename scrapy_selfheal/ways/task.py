"""All that restoring one page rests on. Restoring changes none of it, and so may run in a thread."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ..model.code import SpiderCode
from ..model.diagnosis import Diagnosis
from ..model.knowledge import Knowledge
from ..model.page import Page
from ..model.restoration import Restoration, Steps
from ..outputs import Subject
from ..proof.model import Proof
from ..proof.writing import Ways
from ..restore.outline import Outline
from ..restore.plan import Plan
from ..store.state import FieldReport, Layout
from ..wrapper.samples import Sample
from .data_in_markup import MarkupReader


class OldPages:
    """The stored pages of one layout, with what has been worked out of them. They are read when first needed."""

    def __init__(self, plan: Plan, samples: Callable[[], Sequence[Sample]], layout: Layout) -> None:
        self.plan, self._samples, self._data = plan, samples, layout.data
        self.pages = layout.pages  # that the layout had been seen on
        self._outline: Outline | None = None

    @property
    def samples(self) -> Sequence[Sample]:
        return self._samples()

    @cached_property
    def markup_reader(self) -> MarkupReader | None:
        return MarkupReader.of(self._data, self._samples()) if self._data else None

    def outline(self, code: SpiderCode) -> Outline | None:
        """None if no page is stored."""
        if self._outline is None and (samples := self._samples()):
            self._outline = Outline((sample.page.root for sample in samples), self.plan.reads, code.words)
        return self._outline


@dataclass(frozen=True)
class Task:
    page: Page
    diagnosis: Diagnosis
    old_pages: OldPages
    known: Knowledge
    proof: Proof | None = None  # of the change that the page shows
    may_edit: bool = True  # or else it is only told what the page's JSON has lost
    may_translate: bool = False  # with the proof's translation
    may_search: bool = True  # False if pages like it have been searched in vain
    without: frozenset[str] = frozenset()  # the names of the ways that are to leave the page to others
    earlier_ways: Ways = field(default_factory=dict)  # in which the last such page was translated
    seen_marks: frozenset[int] | None = None  # of the translated pages so far, while one with others may teach more
    check_bytes: Callable[[Restoration], object] = id  # raises `CannotSplice` if a response cannot be given its text

    @property
    def layout(self) -> Layout:
        return self.diagnosis.layout

    @property
    def outline(self) -> Outline | None:
        return self.old_pages.outline(self.page.code)

    @property
    def plan(self) -> Plan:
        return self.old_pages.plan


@dataclass
class Draft:
    """A page between two ways of restoring."""

    restoration: Restoration
    page: Page  # with the edits that the following ways build on
    corrected: Corrected | None = None  # the same, with what misled the callback undone
    is_translated: bool = False  # known pages have taught all that is to be done, so nothing is searched for
    steps: Steps | None = None  # if it took nothing but stored repairs
    made_by: tuple[str, ...] = ()  # the names of the ways that have edited it


class Way(NamedTuple):
    """One way of restoring. If the callback fails on its work, one with a `name` makes room for the others."""

    edit: Callable[[Draft, Task], None]
    name: str = ""  # stores keep it, so it must stay the same


@dataclass(frozen=True)
class Corrected:
    page: Page
    reports: Mapping[int | str, FieldReport]  # by the key of a read, or else by field
    is_decoded_anew: bool = False
    texts: str = ""  # folded: those that the real page does not have in their place


def searches_markup(draft: Draft, task: Task) -> bool:
    """Whether a page is one for the ways that search and edit mark-up."""
    return task.may_search and task.may_edit and task.diagnosis.needs_new_markup and not draft.is_translated


def is_rolled_back(task: Task, subjects: Iterable[Subject], page: Page) -> bool:
    """Whether a person has refused a repair of such a page."""
    refused = (stored for subject in subjects for stored in task.known.history(subject).rolled_back)
    return any(stored.has_skeleton_of(page) for stored in refused)
