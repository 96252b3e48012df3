"""A page's way, from top to bottom: suspect and restore; the callback; check, locate, decide and verify; record.

Each step reads the page and a frozen history, and returns a frozen result. Only the `record` functions change state.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice

from msgspec.structs import replace as replace_fields

from ..audit.baseline import Finding
from ..page.fingerprints import class_digests, resemblance
from ..page.tree import whole_text
from ..policy import CONFIRMED, FIRST_CRAWL, LASTING, RUN, SAME_LAYOUT
from ..reads.model import chains_of
from ..reads.replay import Replay
from ..restore.plan import is_reads, served_output
from ..store import transitions
from ..store.state import OldLayout, Output, State, is_next_page, main_output, output_kind
from ..values.packing import Item
from ..wrapper.model import Wrapper
from . import locate
from .auditing import as_result
from .changes import Changes
from .check import OutputCheck
from .correcting import CHANGES, Misled, probe, without_results_in_front
from .decide import decide
from .edited import reads_as_before
from .history import OutputContext, OutputHistory, StoredWrapper, filled_keys
from .incidents import Settled
from .layouts import Suspicion, is_whole, layouts_for, lost_keys, suspicion
from .links import REFUSAL, KnownLinks, RestoredLinks
from .losses import loss, misread
from .lost_data import is_of_another_kind, lost_paths, top_keys
from .no_data import has_other_address, is_wall
from .page import CrawledPage, SpiderCode
from .questions import Question, of_edits
from .reports import with_evidence
from .result import Doubt, LostData, OutputResult, PageResult, Restoration, Verdict
from .sampling import Recipes
from .tracker import Tracker
from .verify import settled_outputs, verified

_MOST_POSTPONED = 30  # pages of one crawl; after these, more evidence is unlikely to help
_LAP = 1000  # pages between the audits of a crawl that is still running
_CHECKED_PAGES = (
    32  # healed pages are set beside known records after each of the first so many, and then once in so many
)
_FAILED_TRIAL = "the edited spider got this page as it is, and still cannot read it"
_SUSPENDED = "healing is suspended, as known records have refuted its values"


def suspect(tracker: Tracker, page: CrawledPage, is_sampled: bool, number: int) -> Suspicion | None:
    """Before the callback: whether it may be unable to read the page, or be misled by it. `restoring.restore` follows.

    `number` counts the crawl's pages of this type.
    """
    state = tracker.state
    layouts = [old for old in layouts_for(state, page) if old.is_markup == page.is_markup]
    if not layouts:
        return None
    is_troubled = tracker.is_alert or any(incident.status != "closed" for incident in state.incidents)
    found = _in_markup(tracker, layouts, page, is_troubled, is_sampled, number) if page.is_markup else None
    is_too_large = not page.is_markup and len(page.html) > tracker.policy.most_json_characters
    if is_too_large or not any(old.data for old in layouts) or not (lost := lost_paths(layouts, page)):
        return found
    old, paths = lost
    if is_of_another_kind(old, page, state, any(tracker.history(name).worked for name in old.filled)):
        return found
    if found and found.layout is old:
        return replace(found, lost=paths, has_failed=is_troubled, edit=None)
    return Suspicion(old, paths, has_failed=is_troubled, is_changed=False, new_names=top_keys(page), lost=paths)


def _in_markup(
    tracker: Tracker, layouts: Sequence[OldLayout], page: CrawledPage, is_troubled: bool, is_sampled: bool, number: int
) -> Suspicion | None:
    found = suspicion(layouts, tracker.histories, page, is_troubled, is_sampled)
    old = found.layout if found else layouts[0]
    is_due = is_sampled or tracker.is_misled
    if found and not is_due:
        found = replace(found, edit=next((own for own in tracker.edits.values() if own.is_for(found, page)), None))
    is_due |= not found.edit if found else not page.marks <= old.marks
    misled = probe(old, page, number, is_due, tracker.state.accepted)
    if not misled:
        return found
    changes = frozenset({*misled.devices, *(own.change for own in misled.misreadings)})
    return replace(found or Suspicion(old, changes, is_changed=False), misled=misled)


def record_suspicion(tracker: Tracker, suspicion: Suspicion, page: CrawledPage, number: int) -> Suspicion | None:
    """What a first crawl meets is how the site is, and no change. Returns what is left of the suspicion."""
    misled, layout, code = suspicion.misled, suspicion.layout, page.code.fingerprint
    if code not in (layout.code, *layout.heirs) and _cannot_be_mended(suspicion, page):
        tracker.update(partial(transitions.add_heir, layout.key, code, []))
        suspicion = replace(suspicion, layout=replace_fields(layout, heirs={**layout.heirs, code: []}))
    if misled and not tracker.state.crawls and number < FIRST_CRAWL:
        changes = [*map(CHANGES.__getitem__, misled.devices), *(own.change for own in misled.misreadings)]
        tracker.update(partial(transitions.accept, changes), may_wait=True)
        return replace(suspicion, misled=Misled()) if suspicion.is_changed or suspicion.lost else None
    tracker.is_misled |= bool(misled.misreadings or (misled.devices and suspicion.layout.reads))
    return suspicion


def _cannot_be_mended(suspicion: Suspicion, page: CrawledPage) -> bool:
    """Whether an edited spider surely still needs what a page has lost.

    Where its queries still match, or its keys are still there, it may be mended anywhere, and only a trial can tell.
    """
    if suspicion.misled or suspicion.reason == "columns":
        return False
    if suspicion.lost:
        keys = {step.name for path in suspicion.lost for step in path} & page.code.keys
        is_lost = not class_digests(keys) <= page.keys
    else:
        is_lost = bool(suspicion.broken) or not suspicion.layout.reads
    return is_lost and reads_as_before(suspicion.layout, suspicion.broken, page)


def unrestored(tracker: Tracker, suspicion: Suspicion) -> Restoration:
    """For a page that is left as it is."""
    old = suspicion.layout
    is_lost = bool(suspicion.broken) if old.reads else suspicion.is_changed
    wrappers = [own.wrapper for name in old.outputs for own in tracker.history(name).taught[:1]]
    is_watched = not is_lost or (bool(wrappers) and not any(wrapper.unexplained for wrapper in wrappers))
    return Restoration(old, is_watched=is_watched, misled=suspicion.misled)


def left(tracker: Tracker, suspicion: Suspicion) -> Restoration:
    """For a page that differs only in what the spider reads, on a site that has not changed."""
    tracker.is_alert = True
    return Restoration(suspicion.layout, is_watched=True, misled=suspicion.misled, is_left=True)


def may_be_healed(tracker: Tracker, suspicion: Suspicion, page: CrawledPage) -> bool:
    """Whether anything would come of proving a change. A page that stands in for the content shows none."""
    if not suspicion.may_edit or not tracker.policy.recovers:
        return False
    return not (page.is_markup and is_wall(page, tracker.state))


def may_translate(tracker: Tracker, suspicion: Suspicion, page: CrawledPage) -> bool:
    """Not where a person has rolled the repair back, or has given the values."""
    if not suspicion.may_edit or tracker.policy.least_confidence > CONFIRMED:
        return False
    for history in tracker.histories.values():
        decided = (
            old
            for old in (*history.layouts, *history.rejected)
            if old.from_labels or old.version.status == "rolled back"
        )
        if any(resemblance(old.wrapper.skeleton, page.skeleton) >= SAME_LAYOUT for old in decided):
            return False
    return True


def has_moved_columns(tracker: Tracker, suspicion: Suspicion, page: CrawledPage) -> bool:
    """Whether all that is wrong with a page is that some columns have other headers. That is pure form."""
    if suspicion.broken or suspicion.lost or not page.is_markup or not suspicion.layout.usual_names <= page.names:
        return False
    wrappers = (wrapper for wrapper in tracker.taught(suspicion.layout) if wrapper.headings is not None)
    return any(page.extraction(wrapper).misheaded for wrapper in wrappers)


def needs_proof(restoration: Restoration) -> bool:
    """Whether a page has been edited by more than a correction of pure form, or has values proposed."""
    if any(result.has_proposals for result in restoration.results):
        return True
    return bool(restoration.html) and any(result.restored not in (None, "corrected") for result in restoration.results)


def question_of_edit(tracker: Tracker, suspicion: Suspicion, page: CrawledPage, restoration: Restoration) -> Question:
    layout = suspicion.layout
    real, restored = Replay(layout, page.root), Replay(layout, page.with_html(restoration.html or page.html).root)
    texts = (([whole_text(own) for own in replay[key].results] for replay in (real, restored)) for key in real.reads)
    keys = [key for key, (had, has) in zip(real.reads, texts, strict=True) if had != has]
    return of_edits(suspicion, page, tracker.taught(layout), restoration.results, keys)


def question_of_filling_in(tracker: Tracker, outcome: PageResult) -> tuple[Suspicion, Question] | None:
    """For items that would be filled in on a page whose change is not proven yet."""
    page, restoration = outcome.page, outcome.restoration
    results = [
        own for own in outcome.results if own.has_proposals or (own.edits and not own.restored and not own.is_extracted)
    ]
    layouts = [old for old in layouts_for(tracker.state, page) if old.is_markup == page.is_markup]
    if not results or not layouts or (restoration and restoration.proof):
        return None
    layout = restoration.layout if restoration else layouts[0]
    edited = {(served_output(own.output), name) for own in results for name in own.healed_or_proposed}
    taught = (own.version for name, _ in edited for own in tracker.history(name).taught)
    sources = {
        key
        for version in taught
        for name, keys in version.sources.items()
        if (version.output, name) in edited
        for key in keys
    }
    suspicion = Suspicion(layout, "filled in")
    if has_moved_columns(tracker, suspicion, page):
        return None
    wrappers = [own.wrapper for name in {name for name, _ in edited} for own in tracker.history(name).taught[:1]]
    keys = chains_of({read.key: read for read in layout.reads}, sources)
    return suspicion, of_edits(suspicion, page, wrappers, results, keys)


def as_left(outcome: PageResult) -> PageResult:
    """Without its edits, as other pages show that the site has not changed."""
    layout = outcome.restoration.layout if outcome.restoration else None
    may_be_a_wall = layout is not None and not _gave_most(layout, outcome.page)
    results = []
    for result in outcome.results:
        if result.incident == "failure" and may_be_a_wall:  # which its repetition will show
            results.append(replace(result, edits=(), fields={}, doubt=Doubt(LASTING, is_suspect=False)))
        elif result.incident not in ("change", "failure"):
            results.append(OutputResult(result.output) if result.edits and result.incident else result)
    return replace(outcome, results=tuple(results))


def corrected_again(tracker: Tracker, page: CrawledPage, restoration: Restoration) -> Restoration:
    """A restored page may mislead the callback as an old one can, with a struck-out price in front of the price."""
    checked = tracker.findings.unmisleading_marks
    if not restoration.layout.reads or page.marks <= checked:
        return restoration
    layout = restoration.layout
    corrected = without_results_in_front(page.with_html(restoration.html), layout, tracker.state.accepted)
    if corrected is None or not restoration.results:
        checked.update(page.marks)
        return restoration
    names: dict[int | str, str] = {read.key: read.css or read.xpath for read in layout.reads}
    first, *others = restoration.results
    first = replace(first, fields={**first.fields, **{names[key]: own for key, own in corrected.reports.items()}})
    return replace(restoration, html=corrected.page.html, root=None, results=(first, *others))


def trial(suspicion: Suspicion) -> Restoration:
    """For the page that an edited spider is tried on."""
    lost = LostData({}, is_proven=False, explains_edits=False) if suspicion.lost else None
    old, misled = suspicion.layout, suspicion.misled
    return Restoration(old, is_watched=True, is_trial=True, broken=suspicion.broken, misled=misled, lost=lost)


def repeated(tracker: Tracker, suspicion: Suspicion, page: CrawledPage) -> Restoration | None:
    """For a page that is just like others, on which the same edit was proven."""
    edit = suspicion.edit
    if edit is None or suspicion.misled or edit.example.repairs not in tracker.edits:
        return None
    return edit.restoration(page)


def skipped(tracker: Tracker, suspicion: Suspicion) -> Restoration | None:
    """For a page that looks the same as others for which nothing could be done, unless it is time to try again."""
    if not tracker.backoff.skips(suspicion):
        return None
    return Restoration(suspicion.layout, is_watched=True, suspicion=suspicion, is_skipped=True)


def may_restore_better_later(tracker: Tracker, restoration: Restoration) -> bool:
    """As `may_do_better_later`, before the callback."""
    unsure = [result for result in restoration.tried if result.is_tentative]
    is_early = any(tracker.history(result.output).postponed <= _MOST_POSTPONED for result in unsure)
    return (
        is_early
        and tracker.policy.matches_slots
        and all(output_kind(name) == "item" for name in restoration.layout.filled)
    )


def record_attempt(tracker: Tracker, suspicion: Suspicion, restoration: Restoration) -> None:
    """What recovery saw on a page counts for the next ones, which may come before this one's callback has run."""
    _record_matches(tracker, restoration.tried)
    if restoration.proven:
        tracker.edits[restoration.repairs] = restoration.proven
    elif restoration.html:
        tracker.edits.pop(restoration.repairs, None)
    is_in_trouble = not restoration.is_watched or any(result.incident for result in restoration.tried)
    tracker.is_alert |= bool(restoration.html or (suspicion.broken and is_in_trouble))
    for result in restoration.tried:
        if result.edits and not restoration.html:  # its items are to be filled in
            served = served_output(result.output)
            tracker.histories[served] = replace(tracker.history(served), always_compare=True)
    lost, has_no_data = restoration.lost, any(result.incident == "no data" for result in restoration.tried)
    is_fruitful = (
        restoration.html or has_no_data or (lost and (lost.is_notice or lost.explains_edits or restoration.results))
    )
    tracker.backoff.note_attempt(suspicion, bool(is_fruitful))


class PageCheck:
    """Takes a callback's outputs as they arrive, and says whether they may go on unchanged."""

    def __init__(self, tracker: Tracker, page: CrawledPage, restoration: Restoration | None, look_closer: bool) -> None:
        self._tracker, self._page, self._look_closer = tracker, page, look_closer
        self.outputs: dict[str, OutputCheck] = {}
        self.refused_links: set[str] = set()  # outputs
        self._known_links = cache(lambda name: KnownLinks(name, page, tracker.state, tracker.history(name)))
        self._restored_links = None
        self._are_links_confirmed = bool(restoration and restoration.is_confirmed)
        if restoration and restoration.html:
            self._restored_links = RestoredLinks(page, page.with_html(restoration.html), restoration.layout)

    def admits_request(self, name: str, url: str) -> bool:
        """False for one that the callback owes to an edit of its page, and that is unlike those of healthy pages."""
        links = self._restored_links
        if links is None:
            return True
        if is_next_page(name) and links.is_ours(url) and links.is_past_the_end(url, self._tracker.history(name).paging):
            return False
        if self._known_links(name).vouch_for(url, self._are_links_confirmed) or not links.is_ours(url):
            return True
        self.refused_links.add(name)
        return False

    def add(self, name: str, item: Item) -> bool:
        check = self.outputs.get(name)
        if check is None:
            check = self.outputs[name] = OutputCheck(name, self._tracker.history(name), self._page, self._look_closer)
            self._page.outputs[name] = []
        self._page.outputs[name].append(item)
        check.add(item)
        return check.is_clear and (len(self.outputs) == 1 or all(other.is_clear for other in self.outputs.values()))

    @property
    def is_doubtful(self) -> bool:
        """Whether something looks wrong so far, beyond an optional field that has not shown up yet."""
        return any(check.is_doubtful for check in self.outputs.values())


@dataclass(frozen=True)
class Judgement:
    """The results of a page's outputs, and the outputs that only recovery can settle."""

    page: CrawledPage
    contexts: Mapping[str, OutputContext]
    results: tuple[OutputResult, ...]
    unsettled: tuple[tuple[locate.Located, Changes], ...]
    versions: object  # as `Tracker` had them when it was made
    state: State
    histories: Mapping[str, OutputHistory]
    restoration: Restoration | None
    may_be_mended: bool = False  # the spider has been edited since it was last in trouble
    refused_links: Collection[str] = ()  # outputs of which the callback gave requests that were not let through

    @property
    def is_plainly_healthy(self) -> bool:
        """Whether nothing that earlier pages may yet show could change the verdict."""
        return (
            not self.unsettled
            and not self.restoration
            and not any(result.incident or result.edits for result in self.results)
        )


def is_unlike_its_samples(tracker: Tracker, page: CrawledPage) -> bool:
    """Before the callback: whether a page needs the wrappers that earlier crawls have left to be induced."""
    state = tracker.state
    if not (state.unlearned and state.crawls and page.is_markup):
        return False
    # Without reads, only a wrapper tells that columns have changed places.
    layouts = (old for old in layouts_for(state, page) if old.reads)
    return not any(page.marks <= old.marks and old.usual_names <= page.names for old in layouts)


def lacks_a_wrapper(tracker: Tracker, page: CrawledPage) -> bool:
    """Whether a page looks broken while the samples that could heal it have not been learned from."""
    state, kept = tracker.state, {own.output for own in tracker.state.unlearned}
    if kept and state.crawls and page.is_markup and not any(is_whole(old, page) for old in layouts_for(state, page)):
        return True
    for name, history in tracker.histories.items():
        if not history.layouts and (name in kept or tracker.samples.has_begun(name)):
            items = page.outputs.get(name)
            lacks_a_key = items is not None and history.worked >= RUN and not history.usual_keys <= filled_keys(items)
            if page.is_silent or lacks_a_key:
                return True
    return False


def lacking_classifiers(tracker: Tracker, page: CrawledPage) -> Iterator[StoredWrapper]:
    """Those that a page in question needs: for the paper's scans, or to judge values in unknown places."""
    for history in tracker.histories.values():
        for layout in history.layouts if any(own.wrapper.lacks_classifier for own in history.layouts) else ():
            if page.has_layout(layout.wrapper) and tracker.policy.matches_slots:
                break
            found = page.extraction(layout.wrapper)
            is_judged = found.rows and found.known_place_share < 1 and not (found.odd or found.misheaded)
            if layout.wrapper.lacks_classifier and (is_judged or not tracker.policy.matches_slots):
                taught = (own for own in history.layouts if not own.version.is_repair)
                yield from islice(taught, 1) if layout.version.is_repair else [layout]


def judge(tracker: Tracker, page: CrawledPage, check: PageCheck, restoration: Restoration | None) -> Judgement:
    """Locate the records with a stored wrapper, and decide, where that is quick."""
    judgement = Judgement(
        page,
        {},
        (),
        (),
        tracker.versions,
        tracker.state,
        tracker.histories,
        restoration,
        tracker.may_be_mended(page.code),
        check.refused_links,
    )
    untried = restoration.suspicion if restoration and restoration.is_skipped else None
    if untried and (failure := tracker.backoff.failure_like(untried, page)):
        return replace(judgement, results=failure)
    if not page.is_markup or (restoration and restoration.is_left and _gave_most(restoration.layout, page)):
        own_results = tuple(OutputResult(name, sound=filled_keys(items[:1])) for name, items in page.outputs.items())
        return replace(judgement, results=own_results)
    settled, lost = (settled_outputs(restoration, page), restoration.lost) if restoration else ((), None)
    names = (name for name in {**page.outputs, **tracker.learned} if name not in settled)
    contexts = {
        name: tracker.context(name, page, lost.change if lost and lost.explains_edits else "") for name in names
    }
    results, unsettled = [], []
    for name, context in contexts.items():
        own = check.outputs.get(name)
        result = (own.result() if own else None) or _without_a_look(context, tracker.learned)
        if result is None:
            changes = Changes(context)
            located, needs_recovery = locate.extract(context, changes)
            if needs_recovery:
                unsettled.append((located, changes))
                continue
            result = _with_check(decide(located, changes), own)
        results.append(result)
    return replace(judgement, contexts=contexts, results=tuple(results), unsettled=tuple(unsettled))


def _gave_most(layout: OldLayout, page: CrawledPage) -> bool:
    """Whether a callback has given at least half of the usual fields. Otherwise its page may be a wall."""
    usual = sum(len(layout.filled.get(name, ())) for name in page.outputs)
    return not page.is_silent and 2 * sum(len(lost_keys(layout, page, name)) for name in page.outputs) <= usual


def recover(judgement: Judgement, check: PageCheck) -> Judgement:
    """The same where it is slow. It may run in a thread."""
    results = [
        _with_check(decide(locate.recover(located), changes), check.outputs.get(located.context.name))
        for located, changes in judgement.unsettled
    ]
    return replace(judgement, results=(*judgement.results, *results), unsettled=())


def may_do_better_later(judgement: Judgement) -> bool:
    """The first pages of a new layout are recovered with the least evidence. Links are never kept waiting."""
    contexts = [judgement.contexts[result.output] for result in judgement.results if result.is_tentative]
    is_early = any(context.policy.matches_slots and context.history.postponed < _MOST_POSTPONED for context in contexts)
    given = {*judgement.page.outputs, *(result.output for result in judgement.results if result.edits)}
    has_waited = judgement.restoration and judgement.restoration.tried
    return is_early and not has_waited and all(output_kind(name) == "item" for name in given)


def conclude(judgement: Judgement) -> PageResult:
    """Weighs the outputs' results against each other. The edits of its result are those to make."""
    results: Sequence[OutputResult] = judgement.results
    if any(result.incident for result in results):
        if (
            any(result.incident in ("change", "failure") and not result.doubt for result in results)
            and judgement.contexts
        ):
            results = list(_that_can_be_made(judgement))
        if any(result.edits and not result.doubt for result in results):
            # A page that gave us something is not also an empty or failed page of another kind.
            expected = (result for result in results if result.edits or _is_expected(judgement, result))
            results = [replace(result, doubt=None) for result in expected]
        # A page without data is one finding, however many outputs it lacks.
        first = next((result for result in results if result.verdict == Verdict.NO_DATA), None)
        results = [result for result in results if result.verdict != Verdict.NO_DATA or result is first]
    if judgement.restoration:
        results = verified(judgement.restoration, judgement.page, results, judgement.state, judgement.histories)
    results = _with_refused_links(judgement, results)
    if judgement.state.is_suspended(judgement.page.code.fingerprint):
        results = [own if own.restored or own.is_extracted else own.without(own.edits, _SUSPENDED) for own in results]
    results = [with_evidence(result, judgement.restoration, judgement.state) for result in results]
    outcome = PageResult(judgement.page, tuple(results), judgement.restoration)
    if judgement.restoration and judgement.restoration.is_left:
        outcome = as_left(outcome)
        results = outcome.results
    if judgement.restoration and (misled := misread(judgement.restoration, judgement.page, judgement.may_be_mended)):
        is_in_trouble = outcome.has_incident or outcome.has_edits
        return replace(outcome, results=(*results, misled)) if is_in_trouble else outcome.with_result(misled)
    if outcome.has_incident or outcome.has_edits:
        return outcome
    if (trial := judgement.restoration) and trial.is_trial and _has_failed_its_trial(trial, judgement.page):
        return outcome.with_result(OutputResult.failure(main_output(trial.layout.filled), _FAILED_TRIAL))
    lost = loss(judgement.page, judgement.restoration, judgement.state, judgement.histories)
    return outcome.with_result(lost) if lost else outcome


def record(tracker: Tracker, outcome: PageResult, recipes: Recipes) -> list[Settled]:
    """Once for each page and in their order. Returns the pages whose verdict is now final."""
    for result in outcome.results:
        tracker.histories[result.output] = tracker.history(result.output).after(outcome.page, result)
        if is_reads(result.output) and result.edits:
            served = tracker.history(served_output(result.output))
            tracker.histories[served_output(result.output)] = replace(served, pages=served.pages + 1)
    _record_paging(tracker, outcome)
    _record_whether_it_works(tracker, outcome)
    tracker.is_alert |= any(result.incident for result in outcome.results)
    if outcome.restoration and outcome.restoration.is_trial:
        _record_trial(tracker, outcome.restoration, outcome.page)
    if outcome.restoration and tracker.may_be_mended(outcome.page.code) and not outcome.has_incident:
        _accept_misreadings(tracker, outcome.restoration)
    if outcome.restoration and outcome.restoration.suspicion:
        tracker.backoff.note_outcome(outcome.restoration.suspicion, outcome)
    tracker.audit.note(outcome)
    settled = tracker.repeats.admit(Settled(outcome, recipes))
    for page in settled:
        may_teach = page.outcome.page.reads is not None or any(result.teaches for result in page.outcome.results)
        if page.outcome.has_incident or not may_teach or tracker.audit.is_usual(page.outcome.page, tracker.state):
            tracker.sampler.take(page.outcome, page.recipes)
    return settled + _audit_early(tracker, outcome)


def _audit_early(tracker: Tracker, outcome: PageResult) -> list[Settled]:
    """A wrong repair is stopped as soon as known records refute it, and a long crawl is not judged only at its end."""
    audit, page = tracker.audit, outcome.page
    pages, is_healed = int(audit.summary.pages), outcome.has_edits and outcome.has_incident
    if pages and pages % _LAP == 0 and tracker.policy.may_never_end:
        return record_audit(tracker, page.code)
    if pages and pages % _LAP == 0:
        findings = audit.early_findings(tracker.state, page.code)
    elif is_healed and (pages <= _CHECKED_PAGES or pages % _CHECKED_PAGES == 0):
        findings = [finding for finding in audit.early_findings(tracker.state, page.code) if finding.refutes]
    else:
        return []
    return _flag(tracker, page, findings, is_healed) if not tracker.state.is_suspended(page.code.fingerprint) else []


def record_audit(
    tracker: Tracker,
    code: SpiderCode,
    example: CrawledPage | None = None,
    more: Collection[Finding] = (),
    cause: str = "",
) -> list[Settled]:
    """Judge all that has come since the last audit.

    `more` is what only the crawl as a whole shows, and `cause` says why requests gave no page.
    """
    example, is_healed = example or tracker.audit.example, tracker.audit.circumstances.is_healed
    settled = []
    if tracker.incidents.is_undecided:
        tracker.audit.suspect(tracker.incidents.suspects_a_change)
        settled = tracker.incidents.decide(is_trouble=tracker.audit.has_findings(tracker.state, code))
    audit, update = tracker.audit.finish(tracker.state, code, more)
    if cause and (lost := next((finding for finding in audit.findings if not finding.field), None)):
        lost.detail += f" (of the requests that failed, {cause})"
    tracker.update(update)
    return settled + (_flag(tracker, example, audit.findings, is_healed) if example else [])


def _flag(tracker: Tracker, page: CrawledPage, findings: Collection[Finding], is_healed: bool) -> list[Settled]:
    if not findings:
        return []
    result = as_result(findings, tracker.state, page.code, is_healed)
    if result.suspends:
        tracker.samples.withdraw_repairs()
    return [tracker.incidents.flag(page, result)]


def record_end(tracker: Tracker) -> list[Settled]:
    """What only all of a crawl's pages show."""
    return [tracker.incidents.flag(*finding) for finding in tracker.repeats.finish()]


def record_postponed(tracker: Tracker, judgement: Judgement) -> None:
    """Of a page that is put off, only what recovery saw on it counts for the next pages."""
    _record_matches(tracker, judgement.results)


def _record_whether_it_works(tracker: Tracker, outcome: PageResult) -> None:
    page, restoration = outcome.page, outcome.restoration
    is_translated = bool(restoration and restoration.ways is not None and restoration.is_complete)
    is_unaided = not outcome.has_incident and not (restoration and (restoration.is_left or restoration.proof))
    if (
        (is_translated or is_unaided)
        and page.outputs
        and any(is_whole(old, page) for old in tracker.state.layouts[::-1])
    ):
        tracker.findings.note_working(page, is_translated)


def _record_paging(tracker: Tracker, outcome: PageResult) -> None:
    filled_in = (result.output for result in outcome.results if result.created and not result.restored)
    for name in filter(is_next_page, (*outcome.page.outputs, *filled_in)):
        history = tracker.history(name)
        tracker.histories[name] = replace(history, paging=history.paging.after(outcome.page, outcome.has_edits))


def _accept_misreadings(tracker: Tracker, restoration: Restoration) -> None:
    """What does not mislead an edited spider is something that it provides for."""
    if changes := {found.change for found in restoration.misled.left.misreadings}.difference(tracker.state.accepted):
        tracker.update(partial(transitions.accept, sorted(changes)), may_wait=True)


def _has_failed_its_trial(trial: Restoration, page: CrawledPage) -> bool:
    """Whether an edited spider still makes the broken reads, and still fails."""
    old, made = trial.layout, page.reads or {}
    same = ((found.read, made.get(found.read.key)) for found in trial.misled.misreadings if found.in_front)
    is_misled = any(own and own.takes_first == read.takes_first for read, own in same)
    is_misled |= bool(trial.misled.devices and old.reads) and made.keys() >= {read.key for read in old.reads}
    is_still_made = not made.keys().isdisjoint(trial.broken) or not (made or old.reads) or trial.lost
    return is_misled or (not is_whole(old, page) and bool(is_still_made))


def _record_trial(tracker: Tracker, trial: Restoration, page: CrawledPage) -> None:
    """A spider that has failed it needs the old layout as before."""
    old, made = trial.layout, page.reads or {}
    if _has_failed_its_trial(trial, page):
        known = {read.key for read in old.reads}
        replay = Replay(replace_fields(old, reads=list(made.values())), page.root)
        gained = {step for key in made.keys() - known if replay[key].gives_any for step in replay.chain(key)}
        reads = [made[key] for key in made if key in gained]
        tracker.update(partial(transitions.add_heir, old.key, page.code.fingerprint, reads))


def _record_matches(tracker: Tracker, results: Sequence[OutputResult]) -> None:
    for result in results:
        history = tracker.history(result.output)
        matches, postponed = result.matches or history.matches, history.postponed + result.is_tentative
        tracker.histories[result.output] = replace(
            history, matches=matches, postponed=postponed, moves=result.moves or history.moves
        )


def _without_a_look(context: OutputContext, learned: Mapping[str, None]) -> OutputResult | None:
    """The result of an output for which the page's mark-up does not matter."""
    page, history, items = context.page, context.history, context.items
    if not history.layouts:
        return OutputResult(context.name, sound=filled_keys(items), teaches=bool(items) and not page.raised)
    if len(items) > 1 and not any(layout.wrapper.records for layout in history.layouts):
        # The pages seen so far were lists of one record.
        lacking = any(model.required for model in context.absent(history.layouts[0].wrapper))
        return OutputResult(context.name, teaches=not lacking and not page.raised)
    if items:
        return None
    is_edited = not page.raised and context.output.code not in ("", page.code.fingerprint)
    if is_edited and any(name not in learned and output_kind(name) == context.output.kind for name in page.outputs):
        return OutputResult(context.name, superseded=history.knows_address(page))
    return OutputResult(context.name) if has_other_address(context) else None


def _with_check(result: OutputResult, check: OutputCheck | None) -> OutputResult:
    return replace(result, headings=check.headings, tried=result.tried + check.reasons) if check else result


def _that_can_be_made(judgement: Judgement) -> Iterator[OutputResult]:
    """The results without the new items and requests that we could not make exactly."""
    page, results = judgement.page, {result.output: result for result in judgement.results}
    settled = settled_outputs(judgement.restoration, page) if judgement.restoration else ()
    for name in {**results, **{name: None for name in judgement.state.outputs if name not in settled}}:
        output, result = judgement.state.outputs.get(name) or Output("item"), results.get(name)
        reason = output.recipe.get("unsupported")
        if result and is_next_page(name) and _lacks_its_records(judgement):
            yield OutputResult(name)  # past the end of a list, each empty page may link to one more
            continue
        if result and result.created and output.kind == "request":
            layouts = judgement.contexts[name].history.layouts
            wrapper = next(layout.wrapper for layout in layouts if layout.version is result.version)
            if unknown := _unknown_fields(wrapper, page):
                reason = f"we cannot tell where {', '.join(unknown)} comes from"
        if result:
            yield result.without([edit for edit in result.edits if edit.is_new and reason], f"not re-created: {reason}")
        elif reason and page.url_kind not in output.bare_kinds:
            yield OutputResult.failure(name, f"not re-created: {reason}")


def _lacks_its_records(judgement: Judgement) -> bool:
    given = {
        *judgement.page.outputs,
        *(result.output for result in judgement.results if result.edits or result.refused),
    }
    return all(map(is_next_page, given)) and not all(map(is_next_page, judgement.state.outputs))


def _with_refused_links(judgement: Judgement, results: Sequence[OutputResult]) -> list[OutputResult]:
    """The results without the requests that nothing vouches for, and with a failure for each output that had some."""
    page, kept = judgement.page, []
    for result in results:
        served = served_output(result.output)
        if result.restored and served in judgement.refused_links:
            kept += [replace(result, trusted=False)] if served in page.outputs else []
        elif output_kind(result.output) == "request" and result.edits and not result.restored:
            known = KnownLinks(served, page, judgement.state, judgement.histories[served])
            linked = (edit for edit in result.edits if edit.values.get("url"))
            kept.append(result.without([edit for edit in linked if not known.vouch_for(edit.values["url"])], REFUSAL))
        else:
            kept.append(result)
    failed = {result.output for result in kept if result.incident == "failure"}
    return kept + [
        OutputResult.failure(name, REFUSAL) for name in sorted(judgement.refused_links) if name not in failed
    ]


def _unknown_fields(wrapper: Wrapper, page: CrawledPage) -> list[str]:
    """What a request would lack. A CrawlSpider's link text is the one thing that it does well without."""
    lost = [field.name for field in wrapper.schema if field.context_step and not field.from_context(page.context)]
    return [name for name in wrapper.unexplained if name != "meta.link_text"] + lost


def _is_expected(judgement: Judgement, result: OutputResult) -> bool:
    """Whether an output that we could not find belongs beside the page's other outputs."""
    if result.verdict == Verdict.HEALTHY or result.refused or result.fields:
        return True
    bare_kinds = judgement.contexts[result.output].output.bare_kinds
    return result.verdict != Verdict.NO_DATA and judgement.page.url_kind not in bare_kinds
