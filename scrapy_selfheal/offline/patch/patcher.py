"""Makes a patch and tries it: heal the stored pages, find the new queries, and run the patched spider alone."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from ...page.text import printable
from ...patching.literals import Project
from ...patching.sources import SourceFile
from ...patching.written import WrittenQuery
from ...store.patchable import obstacle_to_queries
from ...store.state import Layout
from ...wording import finding_text
from ..every_way import run_every_way
from ..job import Job, JobFailed, Outcome, TrialPage, TrialResult
from ..old_items import Agreement
from ..process.parent import run
from ..samples import files_with_reads
from ..stored_pages import StoredPages
from .comparing import Differences, differences
from .dead_queries import idle_new_reads
from .drafts import Left, PatchDraft, edited_files


@dataclass
class Patch:
    """The edits that have passed their trial, and what is left to a person."""

    files: dict[SourceFile, bytes] = field(default_factory=dict)  # each with its new content
    tried: dict[str, int] = field(default_factory=dict)  # by page type that it mends, on how many pages
    confirmed: dict[str, int] = field(default_factory=dict)  # by page type, the known records that were compared
    left: list[Left] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)  # what the spiders tried and were not let do

    @property
    def diffs(self) -> dict[str, bytes]:
        """The unified diff of each file, by its path in the project, in the order of those paths."""
        return dict(sorted((file.name, file.diff(edited)) for file, edited in self.files.items()))

    @property
    def diff(self) -> bytes:
        return b"".join(self.diffs.values())


def with_sources(job: Job, files: Mapping[SourceFile, bytes]) -> Job:
    """The job for a spider whose files have this new content."""
    return replace(job, sources={str(file.path): edited for file, edited in files.items()})


@dataclass
class _Trial:
    """What the patched spider gave for one page type, and how that differs from the healed output."""

    results: list[TrialResult]
    found: Differences
    unexplained: Differences  # those that remain once reworded texts have their old forms
    agreement: Agreement  # with the old items

    @classmethod
    def of(cls, draft: PatchDraft, results: list[TrialResult]) -> _Trial:
        found = differences(draft.healed, results) if draft.has_healed_output else Differences()
        return cls(results, found, found, _agreement(draft, results))

    def without(self, passing: Differences) -> _Trial:
        return replace(
            self, found=self.found.without(passing.values), unexplained=self.unexplained.without(passing.values)
        )


class Patcher:
    """Makes one patch for some broken page types."""

    def __init__(self, project: Project, job: Job, advance: Callable[[], None]) -> None:
        """`job` has the arguments and settings for every spider."""
        self._project, self._job, self._advance = project, job, advance
        self._patch = Patch()
        self._failed_spiders: set[str] = set()

    def make(self, broken: Sequence[StoredPages], others: Sequence[StoredPages]) -> Patch:
        """Draft and try a patch for the `broken` page types.

        The `others` must go on working, as they may share a query with those.
        """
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
            self._patch.left += (Left(stored.state.name, reason) for reason in _beyond_healing(stored))
            if not stored.incidents:
                continue
            if reason := _why_unready(stored):
                self._leave(stored, reason)
            else:
                ready.append(stored)
        return ready

    # Running the spiders

    def _run(
        self, pages: Mapping[StoredPages, Sequence[TrialPage]], job: Job, heals: bool = False
    ) -> Iterator[tuple[StoredPages, list[TrialResult], Outcome]]:
        """One child process for each version of a spider that the store knows. One that cannot be run is left."""
        for (spider, code), page_types in _by_spider(pages, heals).items():
            spider_pages = [page for stored in page_types for page in pages[stored]]
            files = files_with_reads(_layouts_of(page_types))
            spider_job = replace(job, spider=spider, pages=spider_pages, spider_files=files, poses_as=code)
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
            if stored.incidents and (reason := _why_not_healed(healed)) and not outcome.is_edited:
                self._leave(stored, reason)
            else:
                yield PatchDraft(stored, stored.drop_unhealed_pages(healed), outcome, self._project)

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
        """Try the drafts, and return those that fail.

        The others are noted as passed only if none fails, as they are tried again.
        """
        trials = self._try(drafts)
        failed = [draft for draft in drafts if not _passes(draft, trials.get(draft))]
        for draft in failed:
            self._note_failed(draft, trials.get(draft))
        if not failed:
            for draft in drafts:
                self._note_passed(draft, trials[draft])
        return failed

    def _try(self, drafts: Sequence[PatchDraft]) -> dict[PatchDraft, _Trial]:
        """Run the spiders with all these drafts applied. A draft whose spider cannot be run then has no trial."""
        job = with_sources(self._job, edited_files(drafts))
        job = replace(job, records_reads=not all(draft.has_healed_output for draft in drafts))
        given = self._results({draft: draft.stored.pages for draft in drafts}, job)
        trials = {draft: _Trial.of(draft, results) for draft, results in given.items()}
        self._explain_reworded_texts(trials, job)
        if any(trial.found.has_wrong_value for trial in trials.values()):
            self._ignore_passing_values(trials)
        return trials

    def _explain_reworded_texts(self, trials: dict[PatchDraft, _Trial], job: Job) -> None:
        """What differs only as long as a text has its new form is no fault of the queries."""
        reworded = {draft: draft.in_old_forms for draft in trials if trials[draft].found and draft.in_old_forms}
        for draft, results in self._results(reworded, job).items():
            trials[draft].unexplained = differences(draft.healed, results)

    def _results(
        self, pages: Mapping[PatchDraft, Sequence[TrialPage]], job: Job
    ) -> dict[PatchDraft, list[TrialResult]]:
        drafts = {draft.stored: draft for draft in pages}
        runs = self._run({draft.stored: pages[draft] for draft in pages}, job)
        return {drafts[stored]: given for stored, given, _ in runs}

    def _ignore_passing_values(self, trials: dict[PatchDraft, _Trial]) -> None:
        """A time or a random id differs in every run, as healing the pages once more shows."""
        drafts = {draft.stored: draft for draft in trials}
        for stored, again, _ in self._run({stored: stored.pages for stored in drafts}, self._job, heals=True):
            draft = drafts[stored]
            trials[draft] = trials[draft].without(differences(draft.healed, again))

    def _note_passed(self, draft: PatchDraft, trial: _Trial) -> None:
        self._patch.left += _left_after(draft, trial)
        if not draft.has_edits:
            return
        if error := _unexplained_error(draft, trial.results):
            self._leave(draft.stored, f"with the patch, the callback still raises {printable(error, 200)}")
        self._patch.tried[draft.name] = len(draft.healed)
        self._patch.confirmed[draft.name] = trial.agreement.records

    def _note_failed(self, draft: PatchDraft, trial: _Trial | None) -> None:
        if trial is None:
            self._patch.left += draft.dead
            return
        self._patch.left += _left_after(draft, trial)
        self._leave(draft.stored, _why_failed(draft, trial))


def _by_spider(page_types: Iterable[StoredPages], heals: bool) -> dict[tuple[str, str], list[StoredPages]]:
    """By the name of their spider and, for a run that heals, by the fingerprint under which the store knows it."""
    groups = defaultdict(list)
    for stored in page_types:
        groups[stored.state.spider, stored.state.code if heals else ""].append(stored)
    return groups


def _left_after(draft: PatchDraft, trial: _Trial) -> list[Left]:
    """What a draft leaves to a person, as far as its trial shows that it matters."""
    lefts = list(draft.dead)
    if draft.has_healed_output:
        is_wanting = bool(trial.found)
    else:
        lefts += _faults_of_its_own(draft, trial.results)
        is_wanting = bool(trial.found or lefts)
    if is_wanting:
        lefts = draft.left + lefts
    # Any of those would explain why known records differ.
    return lefts or list(_against_old_items(draft, trial.agreement))


def _beyond_healing(stored: StoredPages) -> Iterator[str]:
    """What healing does not put right, and so no patch that is held to it does."""
    for incident in stored.unhealed_incidents:
        detail = f" ({printable(incident.detail, 300)})" if incident.detail else ""
        yield f"no repair is in use for the pages of incident {incident.number}{detail}"
    if any(setback.code == stored.state.code for setback in stored.state.setbacks):
        return  # the trial may heal in another way than the audited crawl did
    # Objections about no one output only count pages, which the dead queries explain.
    objections = stored.state.audit.findings if stored.state.audit else []
    if objection := next((objection for objection in objections if objection.table), None):
        about = f"{objection.field}: {objection.detail}" if objection.field else finding_text(objection)
        yield f"its last crawl failed the audit, even with healing ({printable(about, 300)})"


def _why_unready(stored: StoredPages) -> str:
    if obstacle := obstacle_to_queries(stored.state):
        return obstacle
    return "" if stored.has_new_pages else "no changed page is stored to try a patch on"


def _why_not_healed(healed: Sequence[TrialResult]) -> str:
    if any(result.has_output for result in healed):
        return ""
    error = next((f" ({printable(result.error, 200)})" for result in healed if result.error), "")
    return f"its callback gives nothing on the stored pages, even with healing{error}"


def _agreement(draft: PatchDraft, given: Sequence[TrialResult]) -> Agreement:
    """How far an output agrees with the old items, but for fields that an edit has dropped or computes otherwise."""
    agreement = draft.stored.agreement(given)
    if not draft.is_edited:
        return agreement
    lost = {name for name in agreement.lost if draft.is_in_code(name.rpartition(".")[2])}
    recomputed = {} if draft.replaced_reads else draft.stored.agreement(draft.healed).refuted
    refuted = {name: values for name, values in agreement.refuted.items() if name not in recomputed}
    return Agreement(agreement.records, lost, refuted)


def _unexplained_error(draft: PatchDraft, given: Sequence[TrialResult]) -> str:
    """An error of the patched callback, with no dead query or reworded text to account for it.

    One that the healed callback raises too is the spider's habit, unless its last crawl failed the audit.
    """
    if draft.dead or draft.in_old_forms:
        return ""
    audit = draft.stored.state.audit
    has_failed = bool(audit and audit.findings)
    pairs = zip(draft.healed, given, strict=True) if draft.has_healed_output else ()
    return next((result.error for healed, result in pairs if result.error and (has_failed or not healed.error)), "")


def _faults_of_its_own(draft: PatchDraft, given: Sequence[TrialResult]) -> Iterator[Left]:
    """The faults of a spider whose queries have been edited, so that there is no healed output to hold it to."""
    for read in idle_new_reads(draft.stored, given):
        yield Left(
            draft.name, "it matches on none of the changed pages", read.file, read.line, WrittenQuery.of(read).text
        )
    if error := next((result.error for result in given if result.error), ""):
        yield Left(draft.name, f"on the changed pages the callback raises {printable(error, 200)}")
    elif not any(result.has_output for result in given):
        yield Left(draft.name, "the callback gives nothing on the changed pages")


def _against_old_items(draft: PatchDraft, agreement: Agreement) -> Iterator[Left]:
    for name in sorted(agreement.lost):
        yield Left(draft.name, f"known records had {printable(name)}, and now lack it")
    for name, (old, new) in agreement.refuted.items():
        yield Left(draft.name, f"no known record has its old {printable(name)}", old=old, new=new)


def _passes(draft: PatchDraft, trial: _Trial | None) -> bool:
    """Whether a draft gives the healed output.

    One that is known to leave a read broken may lack values, but may give no wrong one.
    """
    if trial is None or _repeats_wrong_healing(draft, trial):
        return False
    return not trial.unexplained.has_wrong_value if draft.is_partial else not trial.unexplained


def _repeats_wrong_healing(draft: PatchDraft, trial: _Trial) -> bool:
    """Whether it gives the healed values of a field, and known records refute those."""
    return draft.has_healed_output and bool(trial.agreement.refuted.keys() - trial.found.values.keys())


def _why_failed(draft: PatchDraft, trial: _Trial) -> str:
    if _repeats_wrong_healing(draft, trial):
        return f"it is not patched, as known records refute the healed {printable(', '.join(trial.agreement.refuted))}"
    example = trial.unexplained.example
    if not draft.stored.incidents:
        return f"nothing is patched, as this page type shares a query with a broken one, and then {example}"
    if draft.has_edits:
        return f"it is not patched, as with the new queries {example}"
    return f"no change of a query mends it: without healing, {example}"


def _must_go_on_working(stored: StoredPages, broken: Sequence[StoredPages]) -> bool:
    """Whether a page type works, and may share a query with one that is about to be patched."""
    if stored.incidents or stored.unhealed_incidents:
        return False
    return any(_queries(stored) & _queries(other) and _packages(stored) & _packages(other) for other in broken)


def _queries(stored: StoredPages) -> set[str]:
    queries = {read.xpath for layout in stored.layouts for read in layout.reads}
    return queries.union(*(layout.data.spelt for layout in stored.layouts if layout.data))


def _packages(stored: StoredPages) -> set[str]:
    return {name.partition(".")[0] for name in stored.state.files}


def _layouts_of(page_types: Sequence[StoredPages]) -> list[Layout]:
    return [layout for stored in page_types for layout in stored.layouts]


def _once_for_each_line(lefts: Sequence[Left]) -> list[Left]:
    """Drop the repeats, as a query that is built at run time is another read for each value that it is built of."""
    firsts: dict[object, Left] = {}
    for left in lefts:
        firsts.setdefault((left.page_type, left.file, left.line, left.reason), left)
    return list(firsts.values())
