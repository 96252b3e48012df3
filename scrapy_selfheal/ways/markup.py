"""The way that searches a changed page for its values, and gives them their old mark-up.

The callback's reads are made again, which shows what it would get. Those rows are set beside the located ones, as a
real output would be. What the spider is owed is then written into the page, by putting names back or by rebuilding, and
proven by the reads.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from ..data.markup import hide_data
from ..model.page import Page
from ..model.restoration import Restoration, Treatment
from ..outputs import Subject
from ..page.markup import to_html
from ..policy import PROVEN
from ..restore.old_forms import out_of_form, put_in_form
from ..restore.planning import PARSING
from ..restore.reading import PageReader
from ..restore.rebuild import as_read, differing
from ..store.state import Method
from ..wrapper.model import Wrapper
from .by_names import ByNames
from .data_in_scripts import in_scripts_too
from .harm import is_harmless
from .markup_deciding import Decided, Decisions, decide_page
from .markup_editing import MarkupEdit, MarkupEditor, reads_of_targets
from .markup_steps import MarkupSteps
from .markup_telling import MarkupTeller, Rewritten
from .task import Corrected, Draft, Task, is_rolled_back, searches_markup


def write_old_markup(draft: Draft, task: Task) -> None:
    """If the page's JSON has been restored, this builds on that. Raises `CannotSplice`."""
    if not searches_markup(draft, task):
        return
    markup = in_scripts_too(partial(_attempt, draft, task), draft.page, draft.corrected, task)
    draft.made_by += markup.made_by
    misleading = task.diagnosis.misleading
    if markup.html and draft.corrected:
        misleading = tuple(change for change in misleading if not change.can_be_corrected)
    draft.restoration = _after_json(draft.restoration, replace(markup, misleading=misleading))


def _attempt(draft: Draft, task: Task, corrected: Corrected | None) -> Restoration:
    """Restores the corrected page if there is one, and else the draft's."""
    restoration, steps = _Attempt(corrected.page if corrected else draft.page, corrected, task).run()
    draft.steps = None if corrected or task.diagnosis.lost else steps  # neither of those edits is among the steps
    if corrected is None:
        return restoration
    for finding in restoration.findings:
        if finding.lesson.sample:
            finding.lesson.sample.uncorrected = draft.page.html
    return replace(restoration, is_decoded_anew=corrected.is_decoded_anew)


def _after_json(json: Restoration, markup: Restoration) -> Restoration:
    if not json.html:
        return replace(markup, lost=json.lost)
    last = markup if markup.html else json
    return replace(
        markup,
        html=last.html,
        root=last.root,
        findings=json.findings + markup.findings,
        tried=json.tried + markup.tried,
        is_complete=json.is_complete and (markup.is_complete or not markup.tried),
        lost=json.lost,
    )


class _Attempt:
    def __init__(self, page: Page, corrected: Corrected | None, task: Task) -> None:
        self._page, self._task, self._layout, self._plan = page, task, task.layout, task.plan
        self._reader = PageReader(task.plan, page.root)
        self._names = ByNames(page, task, self._reader)
        self._editor = MarkupEditor(page, task, self._reader, self._names)
        self._teller = MarkupTeller(page, corrected, task, self._names)

    def run(self) -> tuple[Restoration, MarkupSteps | None]:
        """What can be made of the page; and how, if that may be repeated."""
        # Locate, and decide against what the reads give
        decisions = decide_page(self._page, self._task, self._reader, self._names)

        if self._shows_another_state(decisions):
            return Restoration(self._layout, Treatment.LEFT), None

        # Put names back, or rebuild
        edit = self._best_edit(decisions) or self._corrected_alone()
        changed = differing(edit.reader, as_read(self._reader)) if edit else set()

        # Write in the old form
        edit = edit or self._rewritten_alone()
        if edit is None:
            return self._teller.unrestored(decisions), None
        edit, rewritten = self._in_old_forms(edit)

        # Prove
        meant = reads_of_targets(self._plan, [*changed, *rewritten])
        proven = self._proven(edit.reader, meant)
        if proven is None:
            return self._teller.unrestored(decisions), None

        # Tell
        restoration = self._teller.restored(proven, decisions, edit, rewritten)
        if edit.method in ("renamed", "rebuilt"):  # each can take the other's place
            restoration = replace(restoration, made_by=(edit.method,))
        return restoration, self._steps(edit, bool(rewritten), meant)

    def _shows_another_state(self, decisions: Decisions) -> bool:
        """Whether the records that were searched for have only moved to a list that is not the callback's."""
        searched = [decided.located for decided in decisions.all if decided.located.by_recovery]
        if not searched or decisions.is_labelled or self._names.serves_the_callback:
            return False
        return all(self._names.are_elsewhere(located.heads) for located in searched)

    def _best_edit(self, decisions: Decisions) -> MarkupEdit | None:
        """Where names are enough, the callback sees the page's own texts and links, and picks its records itself."""
        decided = self._editor.edit_for(decisions)
        is_by_names = decided is not None and decided.method == "renamed" and not decided.failed
        if decided is None or (not is_by_names and self._names.serves_the_callback):
            return self._renamed_alone(decisions) or decided
        return decided

    # Edits that no wrapper asks for

    def _renamed_alone(self, decisions: Decisions) -> MarkupEdit | None:
        if "renamed" in self._task.without:
            return None
        if not self._names.is_enough_alone(decisions.are_all_wrapped, self._teller.page_repair is not None):
            return None
        subjects = [self._layout.page_subject, *(decided.subject for decided in decisions.all)]
        if decisions.is_labelled or is_rolled_back(self._task, subjects, self._page):
            return None
        return self._editor.names_alone()

    def _corrected_alone(self) -> MarkupEdit | None:
        """The page is already without what misled the callback."""
        return self._unedited("corrected") if self._teller.corrections else None

    def _rewritten_alone(self) -> MarkupEdit | None:
        """A page that needs no other edit must prove that its values need their old form."""
        page, subject = self._page, self._layout.page_subject
        if self._task.known.has_worked([subject.output]) and not self._teller.page_repair:
            return None
        if self._layout.items < PROVEN or PARSING.isdisjoint(page.code.names):
            return None
        if is_rolled_back(self._task, [subject], page) or not any(out_of_form(self._reader, self._reader, page.base)):
            return None
        return self._unedited("rewritten")

    def _unedited(self, method: Method) -> MarkupEdit:
        return MarkupEdit(PageReader(self._plan, self._page.editable()), method)

    # Write in the old form, and prove

    def _in_old_forms(self, edit: MarkupEdit) -> tuple[MarkupEdit, Rewritten]:
        """Rewrites, in the edited tree, the texts that the callback finds in another form."""
        rewritten = dict(out_of_form(edit.reader, self._reader, self._page.base))
        if rewritten:
            put_in_form(rewritten)
            edit = replace(edit, reader=PageReader(self._plan, edit.reader.root))
        return edit, rewritten

    def _proven(self, reader: PageReader, meant: Collection[int]) -> Page | None:
        """The edited tree as text, if that gives what the tree does, and changes only the reads that are `meant`."""
        wanted = as_read(reader)
        hide_data(reader.root)
        restored = self._page.with_html(to_html(reader.root, self._page.html))
        if differing(PageReader(self._plan, restored.root), wanted):
            return None
        return restored if is_harmless(_without_shown_data(self._page), restored, self._layout, meant) else None

    # What may be repeated

    def _steps(self, edit: MarkupEdit, rewrites: bool, meant: Collection[int]) -> MarkupSteps | None:
        """None unless the edit is whole, its names are a stored repair's, and the spider has gained no reads."""
        if edit.failed or self._layout.heirs.get(self._page.code.fingerprint):
            return None
        renamed = self._names.renamed if edit.method == "renamed" else None
        if renamed and not renamed.is_stored:
            return None
        wrappers = self._grafting_wrappers(edit)
        idle = [] if renamed and not edit.grafted else list(self._idle_repairs(edit.healed, wrappers))
        renaming, is_sparing = (renamed.renaming, renamed.is_sparing) if renamed else (None, False)
        return MarkupSteps(
            self._layout, self._plan, renaming, is_sparing, edit.grafted, wrappers, idle, rewrites, meant
        )

    def _grafting_wrappers(self, edit: MarkupEdit) -> dict[Subject, Wrapper]:
        """Those that gave the values which were grafted in."""
        if not edit.grafted:
            return {}
        grafted = {self._plan.targets[n].subject for n in edit.grafted.filled}
        return {healed.subject: healed.located.source.wrapper for healed in edit.healed if healed.subject in grafted}

    def _idle_repairs(
        self, healed: Sequence[Decided], grafting: Mapping[Subject, Wrapper]
    ) -> Iterator[tuple[Wrapper, frozenset[str]]]:
        """Repairs, each with the fields that it heals on other pages, and did not have to on this one."""
        edited = {decided.subject: decided.finding.edited_fields for decided in healed}
        for subject in (group.subject for group in self._plan.groups):
            for stored in self._task.known.history(subject).wrappers:
                if subject in grafting and stored.wrapper is not grafting[subject]:
                    continue
                if fields := frozenset(stored.version.healed).difference(edited.get(subject, ())):
                    yield stored.wrapper, fields


def _without_shown_data(page: Page) -> Page:
    """A page without the JSON that was shown on it for our own search."""
    root = page.editable()
    return page.with_tree(root) if hide_data(root) else page
