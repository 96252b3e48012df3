"""The review of a page that no stored wrapper accounts for: recover its records, and judge the spider by them."""

from __future__ import annotations

from dataclasses import replace
from time import monotonic

from ..page.fingerprints import resemblance
from ..page.limits import PageTooLarge
from ..page.tree import Page
from ..recovery.inputs import MatchInput
from ..recovery.next_link import find_next_link
from ..recovery.outcome import Recovered
from ..recovery.scans import Scan
from ..wrapper.extract import Extraction
from ..wrapper.model import Wrapper
from ..wrapper.samples import SAME_LAYOUT
from .blocks import NO_RESULTS, has_room_for_records, obstacle, offers_suggestions
from .judgement import Judgement
from .look_alikes import with_look_alikes, with_stored_insides
from .review import LONG_RUN, Case, unsettled_fields, with_our_layout
from .verdicts import NEXT_PAGE, Review, Verdict
from .watch import Layout


def review_by_recovery(case: Case) -> Review:
    visit, watch = case.visit, case.watch
    try:
        visit.check_size(case.policy)
        if not case.items and _is_other_kind_of_page(case):
            return case.healthy()
        layout = case.layout if case.layout and case.layout.version.is_repair else _nearest(case)
        blocked = obstacle(visit.page) if resemblance(layout.wrapper.skeleton, visit.skeleton) < 0.9 else None
        if blocked and not (case.layout and case.items):
            return Review(case.name, Verdict.NO_DATA, incident="no data", detail=blocked)
        stored = _stored(case)
        template = (case.name, hash(frozenset(visit.classes)), len(visit.page.tags) // 5)
        hopeless = not case.items and template in watch.hopeless and not watch.fruitless.allows(template)
        recovered = Recovered() if hopeless else _recover(case, layout.wrapper, stored is not None)
    except PageTooLarge as error:
        ours = case.layout if case.layout and case.layout.version.learned_from != "spider" else None
        review = with_our_layout(case, ours, visit.extraction(ours.wrapper)) if ours else None
        return review or Review(case.name, Verdict.FAILED, incident="failure", detail=str(error))
    if recovered.rows and not visit.outputs and offers_suggestions(layout.wrapper, visit.page, recovered):
        return Review(case.name, Verdict.NO_DATA, incident="no data", detail=NO_RESULTS)
    if _is_as_a_person_said(case, layout, recovered):
        stored, found = layout, _completed(visit.extraction(layout.wrapper), layout, recovered)
    elif recovered.rows:
        return Judgement(case, layout, recovered).review()
    else:
        found = visit.extraction((stored or layout).wrapper)
    review = with_our_layout(case, stored, found) if stored else None
    # The spider's own wrapper agrees with a spider that has lost a field, which settles nothing.
    if stored and review and (review.edits or stored.version.learned_from != "spider"):
        return review
    watch.hopeless.append(template)
    return _nothing_found(case, layout)


def _is_as_a_person_said(case: Case, layout: Layout, recovered: Recovered) -> bool:
    """A person's labels are the last word. Their examples are too few for an absent field to mean much."""
    found = case.visit.extraction(layout.wrapper)
    if found.known_place_share < 1 or found.misheaded:
        return False
    if layout.version.learned_from == "label" and found.fits:
        return True
    unread = (model.name for model in layout.wrapper.fields if not any(row.get(model.name) for row in found.rows))
    moved = any(name in recovered.findings for name in (*unread, *found.lacking))
    gone = any(case.watch.absences[name] >= LONG_RUN for name in found.lacking)
    return case.watch.from_examples and not moved and not gone


def _completed(found: Extraction, layout: Layout, recovered: Recovered) -> Extraction:
    """What a person's labels give, with the fields that they left open."""
    names = [name for name in unsettled_fields(layout) if name in recovered.findings]
    if not names or len(found.rows) != len(recovered.rows):
        return found
    pairs = zip(found.rows, recovered.rows, strict=True)
    return replace(found, rows=[row | {name: more.get(name, []) for name in names} for row, more in pairs])


def _is_other_kind_of_page(case: Case) -> bool:
    skeleton = case.visit.skeleton
    ours = max(resemblance(each.wrapper.skeleton, skeleton) for each in case.watch.layouts)
    bare = max((resemblance(each, skeleton) for each in case.output.bare_skeletons), default=0)
    return bare > max(ours, 0.9) and not case.visit.raised


def _nearest(case: Case) -> Layout:
    """A repair rests on our own guesses, so it must be clearly nearer than what a spider or person taught."""
    return max(
        case.watch.layouts,
        key=lambda each: (
            resemblance(each.wrapper.skeleton, case.visit.skeleton) - 0.1 * (each.version.learned_from == "repair"),
            each.version.number,
        ),
    )


def _stored(case: Case) -> Layout | None:
    """A stored wrapper that still applies, though the mark-up is not all as it knows it."""
    if case.name.endswith(NEXT_PAGE) and case.layout is None:
        return None  # on the last page, a loose rule selects the link to the one before
    for layout in [case.layout] if case.layout else case.watch.layouts:
        found = case.visit.extraction(layout.wrapper)
        ours = layout.version.learned_from != "spider"
        if (
            found.rows
            and not found.misheaded
            and (found.known_place_share >= 0.5 if ours else not case.items or case.policy.recovery != "full")
        ):
            whole = not found.lacking or (case.policy.recovery == "off" and len(found.lacking) * 2 < len(found.places))
            if whole and (found.known_place_share == 1 or found.is_valid(case.policy.thresholds.validate)):
                return layout
    return None


def _recover(case: Case, wrapper: Wrapper, has_stored: bool) -> Recovered:
    if not case.name.endswith(NEXT_PAGE) or "url" not in wrapper.by_name or case.policy.recovery == "off":
        return _recover_records(case, wrapper, has_stored)
    link = _next_link(case, wrapper)
    if link.rows and len(wrapper.fields) > 1:  # the request also takes something from the page
        rest = _recover_records(case, wrapper, has_stored=False)
        link.findings, link.doubtful = rest.findings | link.findings, rest.doubtful
        link.rows = [(rest.rows[0] if rest.rows else {}) | link.rows[0]]
    return link


def _next_link(case: Case, wrapper: Wrapper) -> Recovered:
    found = find_next_link(wrapper.by_name["url"], case.visit.page)
    return found if found.confidence >= case.policy.least_confidence else Recovered()


def _recover_records(case: Case, wrapper: Wrapper, has_stored: bool) -> Recovered:
    policy, visit = case.policy, case.visit
    deadline = monotonic() + policy.most_seconds
    if policy.recovery == "off" or (has_stored and policy.recovery != "full"):
        return Recovered()
    if policy.recovery != "full":
        return Scan(wrapper, visit.page, policy.recovery, policy.thresholds, deadline).recovered()
    from ..recovery.matcher import match  # it needs NumPy, which a healthy crawl should not have to load

    recovered = match(
        MatchInput(wrapper, visit.page, case.items, case.watch.history, deadline), policy.least_confidence
    )
    found = visit.extraction(wrapper)
    ours = any(each.wrapper is wrapper and each.version.learned_from != "spider" for each in case.watch.layouts)
    known = found.known_place_share == 1 and not found.misheaded
    if ours and known and all(case.watch.is_optional_here(found, name) for name in found.lacking):
        _leave_absent(recovered, found, visit.page)
        case.watch.found_absent.update(name for name in found.lacking if name not in recovered.findings)
    same_records = case.items and found.heads == [visit.page.elements[head] for head in recovered.heads]
    if same_records:
        return with_look_alikes(recovered, found, visit.page)
    widened = case.items and found.fits and found.known_place_share == 1
    return with_stored_insides(recovered, wrapper, visit.page) if widened else recovered


def _leave_absent(recovered: Recovered, found: Extraction, page: Page) -> None:
    """On a page of a known layout, an optional field that its rule does not find can only be in new mark-up.

    Anything else is a neighbour that the rule was made to pass over, such as the next row of a table of facts.
    """
    wrapper = found.wrapper
    for model in (each for each in wrapper.present if not any(row.get(each.name) for row in found.rows)):
        refs = [cell.ref for row in recovered.rows for cell in row.get(model.name, ()) if cell.ref]
        if all(
            page.class_path[ref.node] in model.class_paths or page.class_path[ref.node] in wrapper.idle_paths
            for ref in refs
        ):
            recovered.findings.pop(model.name, None)
            recovered.doubtful.pop(model.name, None)
            for row in recovered.rows:
                row[model.name] = []


def _nothing_found(case: Case, layout: Layout) -> Review:
    visit, wrapper = case.visit, layout.wrapper
    given = [model for model in wrapper.fields if any(map(model.field.given, case.items))]
    if len(given) * 2 >= len(wrapper.present) and case.items:
        # The spider has most of its fields, and we have nothing to set against them.
        return Judgement(case, layout, Recovered()).review()
    if case.name.endswith(NEXT_PAGE):
        lost = not case.items and not case.output.skips and "url" in wrapper.by_name and _next_link(case, wrapper).rows
        return Review.failure(case.name, "recovery is off") if lost else case.healthy()
    alike = resemblance(wrapper.skeleton, visit.skeleton) >= SAME_LAYOUT
    optional = case.output.kind == "request" and visit.kind in case.output.bare_kinds
    if not case.silent and not case.items and (alike or optional):
        return case.healthy()  # the callback gave its other outputs
    if case.watch.worked and not case.watch.knows_address(visit):
        return case.healthy()
    if not has_room_for_records(wrapper, visit.page):
        return Review(case.name, Verdict.NO_DATA, incident="no data", detail="an empty page")
    detail = "recovery is off" if case.policy.recovery == "off" else "no part of the page looks enough like its records"
    return Review(case.name, Verdict.FAILED, incident="failure", detail=detail, version=layout.version)
