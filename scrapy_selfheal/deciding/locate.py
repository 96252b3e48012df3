"""Finds a page's records: with a stored wrapper where one fits, and by recovery where there is reason to doubt it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from time import monotonic

from ..model.history import StoredWrapper
from ..model.known import proof_for
from ..outputs import is_next_page
from ..page.fingerprints import resemblance
from ..page.limits import PageTooLarge
from ..page.tree import Element
from ..page.urls import is_next_address
from ..policy import CHANCE, GUESS_PENALTY, KNOWN_PLACES, PROVEN, RUN, SAME_PAGE, SETTLED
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
from .case import Case, odd_fields
from .causes import Causes
from .compare import Comparison
from .item_labels import confirmed_records, open_fields, with_matched
from .links import KnownLinks, leads_nowhere
from .no_data import is_like_a_bare_page, is_wall, offers_suggestions
from .vouching import drop, vouch_for

_STORED = FieldMatch(1.0, "the stored wrapper finds it where it was learned")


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


def extract(case: Case, causes: Causes) -> tuple[Located, bool]:
    """What the best stored wrapper gives, and whether `recover` should look at the page."""
    layout = best_layout(case)
    located = _stored(case, layout) if layout else Located(case, case.history.wrappers[0])
    reason = None if causes.none and not (layout and layout.from_labels) else _doubt(located, causes)
    # A page that gives nothing may be a robot check, which only `recover` tells.
    is_wanted = reason is not None and (not case.given or case.history.is_worth_trying(reason))
    return replace(located, tried=reason) if reason else located, is_wanted


def best_layout(case: Case) -> StoredWrapper | None:
    """The stored wrapper that knows the page best, if any reads it."""
    best: tuple[tuple[bool, bool, float, bool], StoredWrapper] | None = None
    for layout in case.history.wrappers:
        extraction = case.page.extraction(layout.wrapper)
        if _reads_page(case, layout, extraction):
            rank = (not extraction.lacking, not extraction.odd, extraction.known_place_share, layout.from_labels)
            best = (rank, layout) if best is None or rank > best[0] else best
            if rank[:3] == (True, True, 1):
                break
    return best[1] if best else None


def _reads_page(case: Case, layout: StoredWrapper, extraction: Extraction) -> bool:
    share = extraction.known_place_share
    if not extraction.rows or extraction.misheaded:
        return False
    if case.subject.is_next_link and not case.given and (share < KNOWN_PLACES or _leads_back(case, extraction)):
        return False  # on the last page, a loose rule selects the link to the one before
    # A few examples make every field look required.
    if len(extraction.lacking) * 2 >= len(extraction.places) and not (layout.from_examples and share == 1):
        return False
    is_near = layout.from_spider or share >= KNOWN_PLACES
    return share == 1 or (is_near and extraction.is_valid(case.policy.thresholds.validate))


def _leads_back(case: Case, extraction: Extraction) -> bool:
    link, cells = extraction.wrapper.by_name.get("url"), extraction.rows[0].get("url")
    page = case.page
    return bool(link and link.context.leads_on and cells and not is_next_address(page.url, page.base, cells[0].text))


def without_dead_links(located: Located) -> Located:
    """On the last page of a list, what looks like the next link is switched off, or leads to that page itself."""
    page, cells = located.case.page, located.rows[0].get("url") if located.rows else None
    if not cells or not is_next_page(located.case.subject.output):
        return located
    is_off = not located.case.given and located.case.progress.paging.is_switched_off(page.element(cells[0]), page)
    is_dead = is_off or leads_nowhere(cells[0].text, page)
    return replace(located, heads=(), recovered=Recovered()) if is_dead else located


def _stored(case: Case, layout: StoredWrapper) -> Located:
    extraction = case.page.extraction(layout.wrapper)
    findings = dict.fromkeys(extraction.places, _STORED)
    return Located(case, layout, extraction.heads, Recovered(rows=extraction.rows, found=findings, confidence=1))


def _doubt(located: Located, causes: Causes) -> Hashable:
    """Why the stored wrapper's word is not enough, or None. Pages with the same reason share a backoff."""
    case, layout = located.case, located.source
    extraction, unmet = case.page.extraction(layout.wrapper), case.history.new_classes(case.page)
    if not located.rows or extraction.lacking:
        return "unread", *extraction.lacking, hash(unmet)
    if extraction.odd or extraction.known_place_share < 1:
        return "unfamiliar", layout.version.blob, *extraction.odd
    unseen = [model for model in case.absent(layout.wrapper) if model.name not in extraction.places]
    if unseen and (unmet or any(_may_have_moved(case, layout, model) for model in unseen)):
        return "unseen", layout.version.blob, bool(unmet), *(model.name for model in unseen)
    if not layout.from_spider:
        is_same_spider = layout.version.code == case.code.fingerprint or not case.given
        return None if is_same_spider or not layout.version.overrides else "edited"
    if not case.given:
        lost = any(causes.of_record(layout.wrapper.present, row, ()) for row in located.rows[:SETTLED])
        return ("lost", hash(unmet)) if lost or case.raised else None
    differences = located.comparison.differences.values()
    if odd_fields(layout.wrapper, case.given.rows(layout.wrapper)[:5]) or any(
        len(d.other) > len(d.agreed) for d in differences
    ):
        return "differs"
    if any(difference.blank for difference in differences) or located.comparison.extra_rows:
        return "gave less", hash(unmet)
    return "look-alikes" if has_look_alikes(extraction) else None


def _may_have_moved(case: Case, layout: StoredWrapper, model: FieldModel) -> bool:
    """Whether a field that nobody finds is worth a search, though the page has no new class."""
    if layout.from_spider:
        return model.name not in case.progress.given and is_missed(layout.wrapper, model, len(case.given))
    # A wrapper from a few pages may not have met the field.
    return not model.rules and (layout.from_labels or layout.wrapper.pages * layout.wrapper.records_per_page < SETTLED)


def is_missed(wrapper: Wrapper, model: FieldModel, items: int) -> bool:
    """Whether it is too much for chance that none of so many items has a field."""
    values = model.original_values
    if model.required:
        return values.records >= PROVEN
    return wrapper.pages >= RUN and values.records >= 2 * PROVEN and (1 - values.fill) ** items < CHANCE


def recover(stored: Located) -> Located:
    """The slow search for the records of a page that `extract` has doubts about."""
    case, page = stored.case, stored.case.page
    try:
        page.check_size(case.policy)
        if not case.given and is_like_a_bare_page(case):
            return Located(case, stored.source, is_other_kind=True)
        layout = stored.source if stored.rows and not stored.source.from_spider else _nearest(case)
        is_other_page = resemblance(layout.wrapper.skeleton, page.skeleton) < SAME_PAGE
        if is_other_page and not (stored.rows and case.given) and (blocked := is_wall(page, case.state)):
            return Located(case, layout, no_data=blocked)
        matches = case.history.matches.copy()
        recovered = _search(stored, layout, matches) if case.history.is_worth_trying(stored.tried) else Recovered()
    except PageTooLarge as error:
        return replace(stored, error=str(error))
    if recovered.rows and not case.gave_anything and offers_suggestions(layout.wrapper, page.tree, recovered):
        return Located(case, layout, no_data=NO_RESULTS)
    if not recovered.rows:
        return replace(stored, source=stored.source if stored.rows else layout, matches=matches)
    if _is_as_a_person_said(stored, recovered):
        completed = _completed(stored, recovered)
        tried = stored.tried if completed.found.keys() == stored.recovered.found.keys() else None
        return replace(stored, recovered=completed, tried=tried, matches=matches)
    heads = [page.tree.elements[head] for head in recovered.heads]
    return Located(case, layout, heads, recovered, by_recovery=True, tried=stored.tried, matches=matches)


def _nearest(case: Case) -> StoredWrapper:
    def nearness(layout: StoredWrapper) -> tuple[float, int]:
        penalty = GUESS_PENALTY if layout.version.learned_from == "repair" else 0
        return resemblance(layout.wrapper.skeleton, case.page.skeleton) - penalty, layout.version.number

    return max(case.history.wrappers, key=nearness)


def _search(stored: Located, layout: StoredWrapper, matches: MatchHistory) -> Recovered:
    case, wrapper = stored.case, layout.wrapper
    if not case.policy.recovers:
        return Recovered()
    if not case.subject.is_next_link or "url" not in wrapper.by_name:
        is_whole = stored.rows and not case.page.extraction(stored.source.wrapper).lacking
        return Recovered() if is_whole and not case.policy.matches_slots else _records(stored, layout, matches)
    link = next_link(case, wrapper)
    if link.rows and len(wrapper.fields) > 1:  # the request also takes something from the page
        rest = _records(stored, layout, matches)
        rows = [(rest.rows[0] if rest.rows else {}) | link.rows[0]]
        return replace(link, rows=rows, found=rest.found | link.found, doubtful=rest.doubtful, proposed=rest.proposed)
    return link


def next_link(case: Case, wrapper: Wrapper) -> Recovered:
    known = KnownLinks(case.subject.output, case.page, case.state, case.history)
    link = find_next_link(wrapper.by_name["url"], case.page.tree, known.vouch_for)
    return link if link.confidence >= case.policy.least_confidence else Recovered()


def _records(stored: Located, layout: StoredWrapper, matches: MatchHistory) -> Recovered:
    case = stored.case
    policy, page, wrapper = case.policy, case.page, layout.wrapper
    deadline = monotonic() + policy.most_seconds
    if not policy.matches_slots:
        return Scan(wrapper, page.tree, policy.recovery, policy.thresholds, deadline).recovered()
    translation = _translation(case)
    if translation is None or not layout.from_spider:
        return _matched(stored, layout, matches, deadline)
    confirmed, unplaced = confirmed_records(translation, wrapper, page), open_fields(translation, wrapper)
    if not confirmed.rows:
        return _matched(stored, layout, matches, deadline)
    return with_matched(confirmed, _matched(stored, layout, matches, deadline), unplaced) if unplaced else confirmed


def _translation(case: Case) -> Translation | None:
    """Of the wrapper's rules, if known pages have taught one for this page."""
    proofs = (proof_for(case.state, layout, case.page) for layout in case.state.layouts if case.state.proofs)
    output = case.subject.output if case.subject.is_direct else ""
    return next((proof.for_items[output] for proof in proofs if proof and output in proof.for_items), None)


def _matched(stored: Located, layout: StoredWrapper, matches: MatchHistory, deadline: float) -> Recovered:
    case, wrapper = stored.case, layout.wrapper
    policy, page = case.policy, case.page
    from ..recovery import matcher  # it needs NumPy, which a healthy crawl should not have to load

    aligned = stored.align(wrapper) if stored.align and layout.from_spider else None
    inputs = MatchInput(wrapper, page.tree, case.given.rows(wrapper), matches, deadline, aligned)
    recovered, extraction = matcher.match(inputs, policy.least_confidence), page.extraction(wrapper)
    vouch_for(recovered, wrapper, case)
    is_known = extraction.known_place_share == 1 and not extraction.misheaded
    if is_known and not layout.from_spider and (not extraction.lacking or len(extraction.rows) < RUN):
        _leave_absent(recovered, extraction, case)
    return with_look_alikes(recovered, extraction, page.tree) if case.given else recovered


def _leave_absent(recovered: Recovered, extraction: Extraction, case: Case) -> None:
    """On a page of a known layout, a field that its rule does not find can only be in new mark-up.

    Anything else is a neighbour that the rule was made to pass over, such as the next row of a table of facts.
    """
    wrapper, tree = extraction.wrapper, case.page.tree
    for model in wrapper.present:
        paths = {tree.class_path[c.ref.node] for c in cells_in(recovered.rows, model.name) if c.ref}
        if model.name not in extraction.places and paths <= model.class_paths | wrapper.idle_paths:
            drop(recovered, model.name)


def _is_as_a_person_said(stored: Located, recovered: Recovered) -> bool:
    """A person's labels are the last word. So are their examples, unless a field has moved."""
    extraction = stored.case.page.extraction(stored.source.wrapper)
    if not stored.rows or extraction.known_place_share < 1:
        return False
    if stored.source.from_labels and extraction.fits:
        return True
    unread = {*extraction.lacking, *(stored.source.wrapper.by_name.keys() - extraction.places.keys())}
    return stored.case.history.from_examples and unread.isdisjoint(recovered.found)


def _completed(stored: Located, recovered: Recovered) -> Recovered:
    """A person's labels, with the optional fields that their pages happened not to show and they did not strike out."""
    version = stored.source.version
    unread = (model for model in stored.source.wrapper.fields if not model.rules and model.original_values.fill < 1)
    names = {model.name for model in unread}.difference(version.overrides).intersection(recovered.found)
    if not stored.source.from_labels or len(stored.rows) != len(recovered.rows):
        return stored.recovered
    pairs = zip(stored.rows, recovered.rows, strict=True)
    rows = [row | {name: more.get(name, []) for name in names} for row, more in pairs]
    findings = stored.recovered.found | {name: recovered.found[name] for name in names}
    return replace(stored.recovered, rows=rows, found=findings)
