"""Finds a page's records: with a stored wrapper where one fits, and by recovery where there is reason to doubt it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from time import monotonic

from ..model.finding import Edit
from ..model.history import StoredWrapper
from ..model.known import proofs_for
from ..outputs import is_next_page
from ..page.fingerprints import resemblance
from ..page.limits import PageTooLarge
from ..page.tree import Element
from ..policy import PROVEN, SAME_PAGE
from ..proof.model import Translation
from ..recovery.inputs import Aligned, MatchHistory, MatchInput
from ..recovery.missed import has_look_alikes, with_look_alikes
from ..recovery.next_link import find_next_link
from ..recovery.outcome import FieldMatch, Recovered
from ..recovery.scans import Scan
from ..store.stand_ins import NO_RESULTS
from ..values.fields import Row, cells_in
from ..wrapper.extract import Extraction
from ..wrapper.items import Values, convert_rows
from ..wrapper.model import FieldModel, Wrapper
from .best_wrapper import best_wrapper
from .case import Case, odd_fields
from .causes import Causes
from .compare import Comparison
from .item_labels import confirmed_records, open_fields, with_matched
from .links import KnownLinks, leads_nowhere
from .no_data import is_like_a_bare_page, is_wall, offers_suggestions
from .vouching import drop, vouch_for

_STORED = FieldMatch(1.0, "the stored wrapper finds it where it was learned")
_JUDGED_RECORDS = 5  # of the spider's, for whether their values are of the usual form
_JUDGED_LOST_ROWS = 20  # for whether a change explains that the spider gave nothing
_FEW_RECORDS = 20  # a wrapper from fewer may not have met an optional field
_LEAST_PAGES, _LEAST_RECORDS = 3, 10  # from which it is known how often an optional field is there
_SEVERAL_ROWS = 3  # that lack a required field, for its rule to be in doubt
_CHANCE = 0.005  # the odds below which a whole page without an optional field is no accident
_GUESS_PENALTY = 0.1  # a repair rests on our own guesses, so it must be clearly nearer than what was taught


@dataclass(frozen=True)
class Located:
    """A page's records as rows of cells, each field with a confidence; or else why it has none.

    For a list of two lamps, `rows` may be `[{"name": [Cell("Arc", ...)], "price": [Cell("€12", ...)]}, ...]`, where
    each cell knows its element. `values` has the same as the spider would: `[{"name": ["Arc"], "price": [12.0]}, ...]`.
    """

    case: Case
    source: StoredWrapper  # the wrapper that gave them, or that recovery worked from
    heads: Sequence[Element] = ()
    recovered: Recovered = field(default_factory=Recovered)
    by_recovery: bool = False
    no_data: str = ""  # what the page is, if it stands in for the content
    is_other_kind: bool = False  # it is like the pages for which the spider rightly gives none
    error: str = ""
    tried: Hashable = None  # the reason for recovery, whether or not it ran
    matches: MatchHistory | None = None
    align: Callable[[Wrapper], Aligned] | None = None  # if the page has been aligned with old ones

    @property
    def rows(self) -> list[Row]:
        return self.recovered.rows

    @cached_property
    def values(self) -> list[Values]:
        page = self.case.page
        return convert_rows(self.source.wrapper, self.rows, page.base, page.tree if self.by_recovery else None)

    @cached_property
    def comparison(self) -> Comparison:
        return Comparison(self.source.wrapper, self.case.given.rows(self.source.wrapper), self.values)

    @property
    def is_by_repair(self) -> bool:
        """Whether a stored repair has found the rows."""
        return self.source.version.is_repair and not self.by_recovery

    def is_healed_by(self, edits: Sequence[Edit]) -> bool:
        """A spider that was given examples always gets its records as edits. Those heal nothing."""
        is_extracted = not self.by_recovery and (self.source.from_examples or self.case.history.from_examples)
        return bool(edits) and not is_extracted

    def is_struck_out(self, model: FieldModel) -> bool:
        """Whether a person's labels say that the spider's values of a field are wrong."""
        return self.source.from_labels and model.name in self.source.version.overrides


def extract(case: Case, causes: Causes) -> tuple[Located, bool]:
    """What the best stored wrapper gives, and whether `recover` should look at the page."""
    best = best_wrapper(case)
    located = _read_with(best, case) if best else Located(case, case.history.wrappers[0])
    if causes.none and not (best and best.from_labels):
        return located, False
    reason = _doubt(located, causes)
    if reason is None:
        return located, False
    # A page that gives nothing may be a robot check, which only `recover` tells.
    return replace(located, tried=reason), not case.given or case.history.is_worth_trying(reason)


def without_dead_links(located: Located) -> Located:
    """On the last page of a list, what looks like the next link is switched off, or leads to that page itself."""
    page, cells = located.case.page, located.rows[0].get("url") if located.rows else None
    if not cells:
        return located
    if not is_next_page(located.case.subject.output):
        return replace(located, heads=(), recovered=Recovered()) if _only_leads_back(located) else located
    is_off = not located.case.given and located.case.progress.paging.is_switched_off(page.element(cells[0]), page)
    is_dead = is_off or leads_nowhere(cells[0].text, page)
    return replace(located, heads=(), recovered=Recovered()) if is_dead else located


def _only_leads_back(located: Located) -> bool:
    """Whether all that stands in for links to other pages leads to this one, as the end of a breadcrumb trail does."""
    case, cells = located.case, cells_in(located.rows, "url")
    if case.given or case.output.kind != "request":
        return False
    return all(case.page.element(cell).tag == "a" and leads_nowhere(cell.text, case.page) for cell in cells)


def _read_with(stored: StoredWrapper, case: Case) -> Located:
    extraction = case.page.extraction(stored.wrapper)
    found = dict.fromkeys(extraction.places, _STORED)
    return Located(case, stored, extraction.heads, Recovered(rows=extraction.rows, found=found, confidence=1))


# Reasons for a closer look. Pages with the same reason share a backoff.


def _doubt(located: Located, causes: Causes) -> Hashable:
    """Why the stored wrapper's word is not enough, or None."""
    case, source = located.case, located.source
    new_classes = case.history.new_classes(case.page)
    if reason := _doubt_of_its_reading(located, new_classes):
        return reason
    if not source.from_spider:
        is_edited = bool(case.given) and source.version.code != case.code.fingerprint
        return "edited" if is_edited and source.version.overrides else None
    if case.given:
        return _doubt_by_comparison(located, new_classes)
    return ("lost", hash(new_classes)) if _has_lost_records(located, causes) else None


def _doubt_of_its_reading(located: Located, new_classes: frozenset[int]) -> Hashable:
    """The wrapper misses something, or finds it in mark-up or in a form that it does not know."""
    case, source = located.case, located.source
    extraction = case.page.extraction(source.wrapper)
    if not located.rows or extraction.lacking:
        return "unread", *extraction.lacking, hash(new_classes)
    if extraction.odd or extraction.known_place_share < 1:
        return "unfamiliar", source.version.blob, *extraction.odd
    unseen = {model.name: model for model in case.absent(source.wrapper) if model.name not in extraction.places}
    if any(new_classes or _may_have_moved(case, source, model) for model in unseen.values()):
        return "unseen", source.version.blob, bool(new_classes), *unseen
    return None


def _may_have_moved(case: Case, source: StoredWrapper, model: FieldModel) -> bool:
    """Whether a field that nobody finds is worth a search, though the page has no new class."""
    wrapper = source.wrapper
    if source.from_spider:
        return model.name not in case.progress.given and is_missed(wrapper, model, len(case.given))
    has_seen_little = source.from_labels or wrapper.pages * wrapper.records_per_page < _FEW_RECORDS
    return has_seen_little and not model.rules


def is_missed(wrapper: Wrapper, model: FieldModel, records: int) -> bool:
    """Whether it is too much for chance that none of so many records has a field."""
    values = model.original_values
    if model.required:
        return values.records >= PROVEN
    return wrapper.pages >= _LEAST_PAGES and values.records >= _LEAST_RECORDS and (1 - values.fill) ** records < _CHANCE


def _doubt_by_comparison(located: Located, new_classes: frozenset[int]) -> Hashable:
    """The wrapper reads the page well, and still the spider does not give the same."""
    case, wrapper = located.case, located.source.wrapper
    differences = located.comparison.differences.values()
    if odd_fields(wrapper, case.given.rows(wrapper)[:_JUDGED_RECORDS]):
        return "differs"
    if any(len(difference.other) > len(difference.agreed) for difference in differences):
        return "differs"
    if any(difference.blank for difference in differences) or located.comparison.extra_rows:
        return "gave less", hash(new_classes)
    return "look-alikes" if has_look_alikes(case.page.extraction(wrapper)) else None


def _has_lost_records(located: Located, causes: Causes) -> bool:
    """Whether a spider that gave nothing may not have chosen to."""
    models = located.source.wrapper.present
    return located.case.raised or any(causes.of_record(models, row) for row in located.rows[:_JUDGED_LOST_ROWS])


# The closer look


def recover(extracted: Located) -> Located:
    """The slow search for the records of a page that `extract` has doubts about."""
    try:
        extracted.case.page.check_size(extracted.case.policy)
        return _recover(extracted)
    except PageTooLarge as error:
        return replace(extracted, error=str(error))


def _recover(extracted: Located) -> Located:
    case = extracted.case
    if not case.given and is_like_a_bare_page(case):
        return Located(case, extracted.source, is_other_kind=True)
    source = extracted.source if extracted.rows and not extracted.source.from_spider else _nearest(case)
    if wall := _wall(extracted, source.wrapper):
        return Located(case, source, no_data=wall)
    matches = case.history.matches.copy()
    recovered = _search(extracted, source, matches) if case.history.is_worth_trying(extracted.tried) else Recovered()
    if not recovered.rows:
        return replace(extracted, source=extracted.source if extracted.rows else source, matches=matches)
    return _with_recovered(extracted, source, recovered, matches)


def _nearest(case: Case) -> StoredWrapper:
    def nearness(stored: StoredWrapper) -> tuple[float, int]:
        penalty = _GUESS_PENALTY if stored.version.learned_from == "repair" else 0
        return resemblance(stored.wrapper.skeleton, case.page.skeleton) - penalty, stored.version.number

    return max(case.history.wrappers, key=nearness)


def _wall(extracted: Located, wrapper: Wrapper) -> str | None:
    """What the page is, if it stands in for the content."""
    case = extracted.case
    if extracted.rows and case.given:
        return None
    if resemblance(wrapper.skeleton, case.page.skeleton) >= SAME_PAGE:
        return None
    return is_wall(case.page, case.state)


def _with_recovered(extracted: Located, source: StoredWrapper, recovered: Recovered, matches: MatchHistory) -> Located:
    """Chooses between the rows that recovery has found and those of the stored wrapper."""
    case, tree = extracted.case, extracted.case.page.tree
    if not case.gave_anything and offers_suggestions(source.wrapper, tree, recovered):
        return Located(case, source, no_data=NO_RESULTS)
    if _is_as_a_person_said(extracted, recovered):
        completed = _completed(extracted, recovered)
        tried = extracted.tried if completed.found.keys() == extracted.recovered.found.keys() else None
        return replace(extracted, recovered=completed, tried=tried, matches=matches)
    heads = [tree.elements[head] for head in recovered.heads]
    return Located(case, source, heads, recovered, by_recovery=True, tried=extracted.tried, matches=matches)


def _search(extracted: Located, source: StoredWrapper, matches: MatchHistory) -> Recovered:
    case = extracted.case
    if not case.policy.recovers:
        return Recovered()
    if case.subject.is_next_link and "url" in source.wrapper.by_name:
        return _next_request(extracted, source, matches)
    is_whole = extracted.rows and not case.page.extraction(extracted.source.wrapper).lacking
    if is_whole and not case.policy.matches_slots:
        return Recovered()  # the paper's scans cannot overrule a wrapper
    return _records(extracted, source, matches)


def _next_request(extracted: Located, source: StoredWrapper, matches: MatchHistory) -> Recovered:
    """The next link, with whatever else its request takes from the page."""
    link = next_link(extracted.case, source.wrapper)
    if not link.rows or len(source.wrapper.fields) == 1:
        return link
    rest = _records(extracted, source, matches)
    rows = [(rest.rows[0] if rest.rows else {}) | link.rows[0]]
    return replace(link, rows=rows, found=rest.found | link.found, doubtful=rest.doubtful, proposed=rest.proposed)


def next_link(case: Case, wrapper: Wrapper) -> Recovered:
    known = KnownLinks(case.subject.output, case.page, case.state, case.history)
    link = find_next_link(wrapper.by_name["url"], case.page.tree, known.vouch_for)
    return link if link.confidence >= case.policy.least_confidence else Recovered()


def _records(extracted: Located, source: StoredWrapper, matches: MatchHistory) -> Recovered:
    case = extracted.case
    policy, page, wrapper = case.policy, case.page, source.wrapper
    deadline = monotonic() + policy.most_seconds
    if not policy.matches_slots:
        return Scan(wrapper, page.tree, policy.recovery, policy.thresholds, deadline).recovered()
    translation = _translation(case)
    if translation is None or not source.from_spider or wrapper.goes_by_titles:  # known records tell no titles
        return _matched(extracted, source, matches, deadline)
    confirmed, unplaced = confirmed_records(translation, wrapper, page), open_fields(translation, wrapper)
    if confirmed.rows and not unplaced:
        return confirmed
    matched = _matched(extracted, source, matches, deadline)
    return with_matched(confirmed, matched, unplaced) if confirmed.rows else matched


def _translation(case: Case) -> Translation | None:
    """That of the wrapper's rules, if known pages have taught one for this page."""
    if not case.subject.is_direct:
        return None
    output, proofs = case.subject.output, proofs_for(case.state, case.page)
    return next((proof.for_items[output] for proof in proofs if output in proof.for_items), None)


def _matched(extracted: Located, source: StoredWrapper, matches: MatchHistory, deadline: float) -> Recovered:
    case, wrapper = extracted.case, source.wrapper
    policy, page = case.policy, case.page
    from ..recovery import matcher  # it needs NumPy, which a healthy crawl should not have to load

    aligned = extracted.align(wrapper) if extracted.align and source.from_spider else None
    inputs = MatchInput(wrapper, page.tree, case.given.rows(wrapper), matches, deadline, aligned)
    recovered, extraction = matcher.match(inputs, policy.least_confidence), page.extraction(wrapper)
    vouch_for(recovered, wrapper, case)
    is_known = extraction.known_place_share == 1 and not extraction.misheaded
    if is_known and not source.from_spider and (not extraction.lacking or len(extraction.rows) < _SEVERAL_ROWS):
        _leave_absent(recovered, extraction, case)
    return with_look_alikes(recovered, extraction, page.tree) if case.given else recovered


def _leave_absent(recovered: Recovered, extraction: Extraction, case: Case) -> None:
    """On a page of a known layout, a field that its rule does not find can only be in new mark-up.

    Anything else is a neighbour that the rule was made to pass over, such as the next row of a table of facts.
    """
    wrapper, tree = extraction.wrapper, case.page.tree
    for model in wrapper.present:
        paths = {tree.class_path[cell.ref.node] for cell in cells_in(recovered.rows, model.name) if cell.ref}
        if model.name not in extraction.places and paths <= model.class_paths | wrapper.idle_paths:
            drop(recovered, model.name)


def _is_as_a_person_said(extracted: Located, recovered: Recovered) -> bool:
    """A person's labels are the last word. So are their examples, unless a field has moved."""
    extraction = extracted.case.page.extraction(extracted.source.wrapper)
    if not extracted.rows or extraction.known_place_share < 1:
        return False
    if extracted.source.from_labels and extraction.fits:
        return True
    unread = {*extraction.lacking, *(extracted.source.wrapper.by_name.keys() - extraction.places.keys())}
    return extracted.case.history.from_examples and unread.isdisjoint(recovered.found)


def _completed(extracted: Located, recovered: Recovered) -> Recovered:
    """A person's labels, with the optional fields that their pages happened not to show and they did not strike out."""
    version = extracted.source.version
    unread = (model for model in extracted.source.wrapper.fields if not model.rules and model.original_values.fill < 1)
    names = {model.name for model in unread}.difference(version.overrides).intersection(recovered.found)
    if not extracted.source.from_labels or len(extracted.rows) != len(recovered.rows):
        return extracted.recovered
    pairs = zip(extracted.rows, recovered.rows, strict=True)
    rows = [row | {name: more.get(name, []) for name in names} for row, more in pairs]
    found = extracted.recovered.found | {name: recovered.found[name] for name in names}
    return replace(extracted.recovered, rows=rows, found=found)
