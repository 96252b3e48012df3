"""The review of one output of one page by its stored wrappers. Most pages that fail the cheap check end here."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from ..page.tree import element_of
from ..page.urls import is_next_address
from ..policy import Policy
from ..store.state import FieldReport, Output
from ..values.fields import Row
from ..values.packing import Item
from ..wrapper.extract import Extraction, extract
from ..wrapper.items import Values, convert_rows, make_items
from ..wrapper.model import FieldModel, Wrapper
from .check import Check
from .look_alikes import look_alikes
from .merge import Comparison, Edit
from .reports import describe, examples
from .verdicts import NEXT_PAGE, Review, Verdict
from .visit import Visit
from .watch import Layout, Watch, odd_fields

PROVEN = 5  # records that show a field to be always there
LONG_RUN = 12  # pages in a row without a field that was always there
_AUDIT_GAP = 128  # pages between two searches for a field that a settled repair has lost
_CHANCE = 0.005
PICKS = "the spider picks among these records, by a rule that we cannot tell"
_STORED = "the stored wrapper finds it where it was learned"


@dataclass
class Case:
    """One output of one page, under review."""

    name: str
    output: Output
    watch: Watch
    visit: Visit
    policy: Policy
    check: Check | None
    layout: Layout | None = None  # the stored layout that the page is most like, if any fits

    @cached_property
    def items(self) -> list[Item]:
        return self.visit.outputs.get(self.name, [])

    @cached_property
    def dropped(self) -> set[str]:
        """Keys that the developer has taken out of the spider."""
        unspelt = (key for key in self.output.named if key not in self.visit.code.words)
        return {key for key in unspelt if not any(key in item for item in self.items)}

    @property
    def silent(self) -> bool:
        """Whether the callback raised, or gave nothing of any kind."""
        return self.visit.raised or not self.visit.outputs

    def fields(self, wrapper: Wrapper) -> list[FieldModel]:
        return [model for model in wrapper.fields if model.field.path[0] not in self.dropped]

    def absent(self, wrapper: Wrapper) -> list[FieldModel]:
        return [model for model in self.fields(wrapper) if not any(map(model.field.given, self.items))]

    def is_missed(self, model: FieldModel) -> bool:
        """Whether it is too much for chance that none of the page's items has a field."""
        if model.required:
            return model.original_values.records >= PROVEN
        return (
            model.original_values.records >= 2 * PROVEN
            and (1 - model.original_values.fill) ** len(self.items) < _CHANCE
        )

    def edits(self, comparison: Comparison, changes: dict[str, list[int]], new_rows: Collection[int]) -> list[Edit]:
        wrapper = comparison.wrapper
        context = self.visit.context if new_rows and wrapper.uses_context else {}
        rows = [comparison.ours[row] for row in new_rows]
        made = make_items(wrapper, rows, self.output.blank, context, self.dropped) if rows else ()
        created = dict(zip(new_rows, made, strict=True))
        changes = {
            name: rows for name, rows in changes.items() if wrapper.by_name[name].field.path[0] not in self.dropped
        }
        return comparison.edits(changes, created) if created or changes else []

    def healthy(self, teaches: bool = False) -> Review:
        return Review(self.name, teaches=teaches and bool(self.items) and not self.visit.raised)


def review_by_wrappers(case: Case) -> Review | None:
    """None if the page needs recovery."""
    watch, visit = case.watch, case.visit
    if not watch.layouts:
        return case.healthy(teaches=True)
    if case.check and not visit.raised and case.check.passed():
        return Review(case.name, passed_check=case.check.seen)
    if len(case.items) > 1 and not any(each.wrapper.records for each in watch.layouts):
        # The pages seen so far were lists of one record.
        return case.healthy(teaches=not any(model.required for model in case.absent(watch.layouts[0].wrapper)))
    if not case.items and visit.kind in case.output.bare_kinds and not watch.knows_address(visit):
        return case.healthy()
    layout, found = _best_layout(case)
    if layout is None or found is None:
        return None
    case.layout = layout
    taught = layout.version.learned_from == "spider"
    if found.known_place_share < (1 if taught else 0.5) or (_needs_audit(case, layout, found) and not taught):
        return None
    watch.prefer(layout)
    return _with_spiders_layout(case, layout, found) if taught else with_our_layout(case, layout, found)


def _best_layout(case: Case) -> tuple[Layout | None, Extraction | None]:
    best: tuple[tuple[bool, float], Layout, Extraction] | None = None
    for layout in case.watch.layouts:
        found = _extraction(case, layout)
        if _fits(case, layout, found) and not _leads_back(case, found):
            rank = (not found.odd, found.known_place_share)
            if best is None or rank > best[0]:
                best = (rank, layout, found)
            if rank == (True, 1):
                break
    return best[1:] if best else (None, None)


def _fits(case: Case, layout: Layout, found: Extraction) -> bool:
    """A repair from a few pages may take a field for required that is only usual."""
    if found.fits or not layout.version.is_repair or not found.rows or found.misheaded:
        return found.fits
    watch = case.watch
    optional = all(name in watch.found_absent and watch.is_optional_here(found, name) for name in found.lacking)
    return optional and len(found.lacking) == 1 and not watch.has_new_classes(case.visit)


def _leads_back(case: Case, found: Extraction) -> bool:
    """On the last page, another link may stand just where the one to the next page did."""
    link = found.wrapper.by_name.get("url") if case.name.endswith(NEXT_PAGE) and not case.items else None
    cells = found.rows[0].get("url") if link and link.context.leads_on else None
    return bool(cells and not is_next_address(case.visit.url, case.visit.base, cells[0].text))


def _extraction(case: Case, layout: Layout) -> Extraction:
    """Of a repaired layout, read only what the spider no longer gives, and one field to pair the records by."""
    version, wrapper, items = layout.version, layout.wrapper, case.items
    if version.is_repair and items and not version.adds_records and not case.visit.raised:
        intact = [model for model in wrapper.required if model.name not in version.healed]
        if intact and all(model.field.given(items[-1]) for model in intact):
            anchor = max(intact, key=lambda model: model.layout_values.variety)
            wanted = [m for m in wrapper.present if m not in intact or (m is anchor and wrapper.records)]
            found = extract(wrapper, case.visit.root, wanted)
            if len(found.rows) == len(items):
                return found
    return case.visit.extraction(wrapper)


def _needs_audit(case: Case, layout: Layout, found: Extraction) -> bool:
    """A wrapper learned from a few pages may not have met every field, or every way of writing one."""
    if case.policy.recovery != "full":
        return False
    wrapper = layout.wrapper
    unseen = any(not any(row.get(model.name, True) for row in found.rows) for model in wrapper.present)
    gone = wrapper.pages * wrapper.records_per_page < 20 and any(not model.rules for model in wrapper.fields)
    if unsettled_fields(layout):
        return True
    if found.odd or found.known_place_share < 1 or (gone and not case.watch.is_settled(layout)):
        return case.watch.fruitless.allows(("audit", layout.version.wrapper, *found.odd))
    if gone and case.watch.served % _AUDIT_GAP == _AUDIT_GAP - 1:
        return True
    if (unseen or gone) and case.watch.fruitless.allows(("unseen", layout.version.wrapper)):
        return case.watch.has_new_classes(case.visit)
    return False


def unsettled_fields(layout: Layout) -> list[str]:
    """The optional fields that a person's pages happened not to show, and that the person did not strike out."""
    version = layout.version
    unread = (model for model in layout.wrapper.fields if not model.rules) if version.learned_from == "label" else ()
    return [model.name for model in unread if model.original_values.fill < 1 and model.name not in version.overrides]


def _with_spiders_layout(case: Case, layout: Layout, found: Extraction) -> Review | None:
    """The mark-up is as the spider knows it, so what the spider leaves out is usually its own choice."""
    wrapper, watch = layout.wrapper, case.watch
    if case.silent:
        if case.output.skips or wrapper.selective or (watch.worked and not case.visit.raised):
            watch.skipped += not case.visit.raised
            return case.healthy()
        # The record that made the callback raise may be the one whose mark-up differs.
        gaps = any(not row.get(model.name) for model in wrapper.required for row in found.rows)
        return None if gaps and case.policy.recovery == "full" else with_our_layout(case, layout, found)
    if not case.items:
        watch.skipped += 1
        return case.healthy()
    absent = case.absent(wrapper)
    never_absent = [model for model in absent if model.required and model.original_values.records >= PROVEN]
    if any(model.name not in watch.given and case.is_missed(model) for model in absent):
        return None
    if odd_fields(wrapper, case.items[:5]) or next(look_alikes(found), None) is not None:
        return None if watch.fruitless.allows("odd") else case.healthy()
    if absent and watch.has_new_classes(case.visit):
        return None
    comparison = Comparison(wrapper, case.items, convert_rows(wrapper, found.rows, case.visit.base))
    if any(len(each.other) > len(each.agreed) for each in comparison.differences.values()):
        return None if watch.fruitless.allows("differs") else case.healthy()
    if _stand_apart(wrapper, [found.rows[row] for row in comparison.extra_rows[:20]]):
        return None if watch.fruitless.allows("missed") else case.healthy()
    new_keys = not case.items[0].keys() <= {each.path[0] for each in wrapper.schema} | case.output.blank.keys()
    review = case.healthy(teaches=wrapper.pages < 10 or not comparison.same or new_keys or bool(case.dropped))
    review.provisional = bool(never_absent) and not case.dropped
    return None if any(watch.absences[model.name] >= LONG_RUN for model in never_absent) else review


def _stand_apart(wrapper: Wrapper, missed: list[Row]) -> bool:
    """Whether records that the spider left out are in new mark-up: our rule for them may be wider than its own."""
    firsts = ((wrapper.by_name[name], cells[0]) for row in missed for name, cells in row.items() if cells)
    return any(not model.knows_place(element_of(cell.source)) for model, cell in firsts)


def with_our_layout(case: Case, layout: Layout, found: Extraction) -> Review | None:
    """Heal from a stored wrapper. None if the spider now differs from it in a way that only recovery can judge."""
    version, wrapper = layout.version, layout.wrapper
    ours = convert_rows(wrapper, found.rows, case.visit.base)
    comparison = Comparison(wrapper, case.items, ours)
    changes = {name: each.blank for name, each in comparison.differences.items() if each.blank}
    wrong = [name for name in version.overrides if (each := comparison.differences[name]).other or each.unmatched]
    if wrong and version.code != case.visit.code.fingerprint:
        if case.policy.recovery == "full":
            return None
        wrong = []
    for name in wrong:
        each = comparison.differences[name]
        changes[name] = each.blank + each.other + each.unmatched
    adds = (
        case.silent or not case.items or version.adds_records or version.learned_from == "examples"
    ) and not comparison.strays
    new_rows = comparison.extra_rows if adds and not wrapper.selective and not case.output.skips else []
    edits = case.edits(comparison, changes, new_rows)
    if version.learned_from == "examples" or (version.is_repair and case.watch.from_examples):
        return Review(case.name, Verdict.HEALTHY, edits, version)
    if not edits and case.items:
        # The spider has been fixed, if it agrees with us on something that it once lacked.
        fixed = any(
            comparison.differences[name].agreed or comparison.differences[name].other for name in version.healed
        )
        return case.healthy(teaches=True) if fixed or version.adds_records else Review(case.name, version=version)
    if not edits:
        return Review.failure(case.name, PICKS)
    review = Review(case.name, Verdict.HEALED, edits, version, incident="change", known_incident=version.incident)
    if not version.is_repair:
        review.fields = _stored_reports(wrapper, ours, edits)
        review.detail = describe(case.visit, case.items)
    return review


def _stored_reports(wrapper: Wrapper, ours: list[Values], edits: list[Edit]) -> dict[str, FieldReport]:
    healed = {name for edit in edits for name in edit.fields}
    return {
        model.name: FieldReport(
            "filled", examples(model.original_values.values), examples(ours, model.name), 1.0, _STORED
        )
        for model in wrapper.fields
        if model.name in healed
    }
