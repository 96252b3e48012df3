"""Makes a patch and tries it: heal the stored pages, find the new queries, and run the patched spider alone."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from ..page.text import printable
from ..patching.literals import Project
from ..patching.sources import SourceFile
from .comparing import Differences, differences
from .drafts import Left, PatchDraft, edited_files
from .every_way import run_every_way
from .job import Job, JobFailed, Outcome, TrialPage, TrialResult
from .parent import run
from .stored_pages import StoredPages


@dataclass
class Patch:
    files: dict[SourceFile, bytes] = field(default_factory=dict)  # each with its new content
    tried: dict[str, int] = field(default_factory=dict)  # by page type that it mends, on how many pages
    left: list[Left] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)  # what the spiders tried and were not let do


@dataclass
class _Trial:
    """How the output of the patched spider differs from the healed output, for one page type."""

    found: Differences
    unexplained: Differences  # those that remain once reworded texts have their old forms

    def without(self, passing: Differences) -> _Trial:
        return _Trial(self.found.without(passing.values), self.unexplained.without(passing.values))


class Patcher:
    def __init__(self, project: Project, job: Job, advance: Callable[[], None]) -> None:
        """`job` has the arguments and settings for every spider."""
        self._project, self._job, self._advance = project, job, advance
        self._patch = Patch()
        self._failed_spiders: set[str] = set()

    def make(self, broken: Sequence[StoredPages], others: Sequence[StoredPages]) -> Patch:
        """`others` must go on working, as they may share a query with the broken page types."""
        ready = self._ready(broken)
        sharing = [stored for stored in others if _must_go_on_working(stored, ready)]
        drafts = list(self._heal([*ready, *(stored for stored in sharing if stored.pages)]))
        for stored in sharing:
            if stored.state.spider in self._failed_spiders:
                self._leave(stored, "nothing is patched, as this page type may share a query and cannot be tried")
                return self._patch
        for draft in drafts:
            draft.solve()
        self._patch.files = edited_files(self._passing(drafts))
        self._patch.left = _once_for_each_line(self._patch.left)
        return self._patch

    def _leave(self, stored: StoredPages, reason: str, file: str = "") -> None:
        self._patch.left.append(Left(stored.state.name, reason, file))

    def _ready(self, broken: Sequence[StoredPages]) -> list[StoredPages]:
        ready = []
        for stored in broken:
            if reason := _why_unready(stored):
                self._leave(stored, f"{reason}; `show` has selectors to paste")
            else:
                ready.append(stored)
        return ready

    # Running the spiders

    def _run(
        self, pages: Mapping[StoredPages, Sequence[TrialPage]], job: Job, heals: bool = False
    ) -> Iterator[tuple[StoredPages, list[TrialResult], Outcome]]:
        """One child process for each spider. One that cannot be run is left."""
        by_spider: dict[str, list[StoredPages]] = defaultdict(list)
        for stored in pages:
            by_spider[stored.state.spider].append(stored)
        for spider, page_types in by_spider.items():
            spider_pages = [page for stored in page_types for page in pages[stored]]
            spider_job = replace(job, spider=spider, pages=spider_pages, spider_files=_files_with_reads(page_types))
            stores = [stored.store for stored in page_types]
            try:
                outcome = run_every_way(spider_job, stores, self._advance) if heals else run(spider_job, self._advance)
            except JobFailed as error:
                self._failed_spiders.add(spider)
                self._leave(page_types[0], str(error).replace("\n", " "))
                continue
            self._patch.refusals = list(dict.fromkeys([*self._patch.refusals, *outcome.refusals]))
            results = iter(outcome.results)
            for stored in page_types:
                yield stored, list(islice(results, len(pages[stored]))), outcome

    def _heal(self, page_types: Sequence[StoredPages]) -> Iterator[PatchDraft]:
        """Run the spiders as they are, with the add-on on a copy of the store. Gives a draft without edits for each."""
        job = replace(self._job, records_reads=True)
        for stored, healed, outcome in self._run({stored: stored.pages for stored in page_types}, job, heals=True):
            if stored.incidents and stored.state.code not in (outcome.code, outcome.former_code):
                self._leave_edited(stored, outcome)
            elif stored.incidents and (reason := _why_not_healed(healed)):
                self._leave(stored, reason)
            else:
                yield PatchDraft(stored, healed, outcome, self._project)

    def _leave_edited(self, stored: StoredPages, outcome: Outcome) -> None:
        """For a spider whose code is not the one that the store knows."""
        changed = [name for name, now in outcome.files.items() if stored.state.files.get(name, now) != now]
        modules = changed or list(outcome.files)
        path = outcome.paths[modules[0]] if modules else ""
        file = self._project.file(path)
        what = "this file" if changed else "a constant that this file uses"
        reason = f"{what} has changed since its queries were recorded; crawl once, and run `patch` again"
        self._leave(stored, reason, file.name if file else path)

    # Trying the patch

    def _passing(self, drafts: list[PatchDraft]) -> list[PatchDraft]:
        """Try the drafts together, and again without those that fail, until the rest pass."""
        while drafts:
            failed = self._judge(drafts)
            if not failed:
                return drafts
            if not all(draft.stored.incidents for draft in failed):  # a working one broke, so no part is safe
                return []
            drafts = [draft for draft in drafts if draft not in failed]
        return []

    def _judge(self, drafts: Sequence[PatchDraft]) -> list[PatchDraft]:
        """Returns those that fail. The others are noted as passed only if none does, as they are tried again."""
        trials = self._try(drafts)
        failed = [draft for draft in drafts if not _passes(draft, trials.get(draft))]
        for draft in failed:
            self._note_failed(draft, trials.get(draft))
        if not failed:
            for draft in drafts:
                self._note_passed(draft, trials[draft])
        return failed

    def _try(self, drafts: Sequence[PatchDraft]) -> dict[PatchDraft, _Trial]:
        """A draft whose patched spider cannot be run has no trial."""
        job = replace(self._job, sources={str(file.path): data for file, data in edited_files(drafts).items()})
        found = self._compare({draft: draft.stored.pages for draft in drafts}, job)
        reworded = {draft: draft.in_old_forms for draft in found if found[draft] and draft.in_old_forms}
        unexplained = found | self._compare(reworded, job)
        trials = {draft: _Trial(found[draft], unexplained[draft]) for draft in found}
        if any(differing.has_wrong_value for differing in found.values()):
            self._ignore_passing_values(trials)
        return trials

    def _compare(self, pages: Mapping[PatchDraft, Sequence[TrialPage]], job: Job) -> dict[PatchDraft, Differences]:
        drafts = {draft.stored: draft for draft in pages}
        runs = self._run({draft.stored: pages[draft] for draft in pages}, job)
        return {drafts[stored]: differences(drafts[stored].healed, given) for stored, given, _ in runs}

    def _ignore_passing_values(self, trials: dict[PatchDraft, _Trial]) -> None:
        """A time or a random id differs in every run, as healing the pages once more shows."""
        drafts = {draft.stored: draft for draft in trials}
        for again in self._heal(list(drafts)):
            draft = drafts[again.stored]
            trials[draft] = trials[draft].without(differences(draft.healed, again.healed))

    def _note_left(self, draft: PatchDraft, trial: _Trial | None) -> None:
        if trial and trial.found:
            self._patch.left += draft.left
        self._patch.left += draft.lost

    def _note_passed(self, draft: PatchDraft, trial: _Trial) -> None:
        self._note_left(draft, trial)
        if draft.has_edits:
            self._patch.tried[draft.name] = len(draft.healed)

    def _note_failed(self, draft: PatchDraft, trial: _Trial | None) -> None:
        self._note_left(draft, trial)
        if trial:
            self._leave(draft.stored, _why_failed(draft, trial.unexplained.example))


def _why_unready(stored: StoredPages) -> str:
    if not stored.layouts:
        return "no query of its callback was recorded while it worked"
    if any(read.is_soup for layout in stored.layouts if not layout.data for read in layout.reads):
        return "the queries of BeautifulSoup are not rewritten"
    if not stored.has_new_pages:
        return "no changed page is stored to try a patch on"
    return ""


def _why_not_healed(healed: Sequence[TrialResult]) -> str:
    if any(result.items or result.requests for result in healed):
        return ""
    error = next((f" ({printable(result.error, 200)})" for result in healed if result.error), "")
    return f"its callback gives nothing on the stored pages, even with healing{error}"


def _passes(draft: PatchDraft, trial: _Trial | None) -> bool:
    """A draft that is known to leave a read broken may lack values, but may give no wrong one."""
    if trial is None:
        return False
    return not trial.unexplained.has_wrong_value if draft.is_partial else not trial.unexplained


def _why_failed(draft: PatchDraft, example: str) -> str:
    if not draft.stored.incidents:
        return f"nothing is patched, as this page type shares a query with a broken one, and then {example}"
    if draft.has_edits:
        return f"it is not patched, as with the new queries {example}"
    return f"no change of a query mends it: without healing, {example}. `show` has selectors to paste"


def _must_go_on_working(stored: StoredPages, broken: Sequence[StoredPages]) -> bool:
    """Whether a page type works, and may share a query with one that is about to be patched."""
    if stored.incidents:
        return False
    return any(_queries(stored) & _queries(other) and _packages(stored) & _packages(other) for other in broken)


def _queries(stored: StoredPages) -> set[str]:
    queries = {read.xpath for layout in stored.layouts for read in layout.reads}
    return queries.union(*(layout.data.spelt for layout in stored.layouts if layout.data))


def _packages(stored: StoredPages) -> set[str]:
    return {name.partition(".")[0] for name in stored.state.files}


def _files_with_reads(page_types: Sequence[StoredPages]) -> list[str]:
    layouts = (layout for stored in page_types for layout in stored.layouts)
    return list(dict.fromkeys(read.file for layout in layouts for read in layout.reads))


def _once_for_each_line(lefts: Sequence[Left]) -> list[Left]:
    """A query that is built at run time is another read for each value that it is built of."""
    return list({(left.page_type, left.file, left.line, left.reason): left for left in lefts}.values())
