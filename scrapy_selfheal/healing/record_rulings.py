"""Rules on the records of a recovered page: which to add to the spider's, and whether they can be trusted."""

from __future__ import annotations

from ..page.fingerprints import CLASSES, place_hash
from ..wrapper.items import Values, convert_rows
from .hearing import STRONG, Hearing
from .watch import Layout

_MOST_GAPS = 0.02
_MOST_ADVERTS = 0.25  # as a share of the records


def new_rows(hearing: Hearing) -> list[int]:
    """The recovered rows that become new items."""
    case, comparison = hearing.case, hearing.comparison
    extra = comparison.extra_rows
    if not extra or hearing.wrapper.selective or case.output.skips:
        return []
    if not case.items:
        chosen = hearing.taught and hearing.is_unchanged and not case.visit.raised
        return [] if chosen and (case.watch.worked or not case.silent) else extra
    if comparison.strays:
        return []
    if case.visit.raised:
        return [row for row in extra if row > max(comparison.pairs, default=-1)]
    return _out_of_reach(hearing) if hearing.full and hearing.recovered.confidence >= STRONG else []


def _out_of_reach(hearing: Hearing) -> list[int]:
    """Whole records whose mark-up differs from those that the spider reached."""
    wrapper, recovered, comparison = hearing.wrapper, hearing.recovered, hearing.comparison
    heads = [hearing.case.visit.page.elements[head] for head in recovered.heads]
    required = [model.name for model in wrapper.required if model.name in recovered.findings]
    whole = [row for row in comparison.extra_rows if all(map(recovered.rows[row].get, required))]
    had = {str([item[name] for name in required]) for item in comparison.theirs}
    whole = [row for row in whole if str([hearing.ours[row][name] for name in required]) not in had]
    if any((each := comparison.differences[name]).blank and not each.agreed for name in required):
        return whole
    given, usual = len(comparison.pairs), wrapper.records_per_page
    completes = given < 0.9 * usual <= given + len(whole) <= 1.1 * usual
    if hearing.calm and not completes and len(whole) <= _MOST_ADVERTS * given:
        return []  # a few that do not fill a gap in the page are more likely adverts
    reached = {place_hash(heads[row], CLASSES) for row in comparison.pairs}
    return [row for row in whole if place_hash(heads[row], CLASSES) not in reached and not wrapper.knows(heads[row])]


def are_whole(hearing: Hearing) -> bool:
    """Whether most fields were found, and each found one is in the records that need it."""
    recovered = hearing.recovered
    expected = [model.name for model in hearing.case.fields(hearing.wrapper) if model.required]
    found = [name for name in expected if name in recovered.findings]
    if len(found) * 2 < len(expected):
        return False
    gaps = sum(not row.get(name) for name in found for row in recovered.rows)
    return hearing.full or (gaps <= _MOST_GAPS * len(recovered.rows) * len(expected) and not recovered.doubtful)


def gives_the_same(hearing: Hearing, layout: Layout) -> bool:
    """Whether a stored wrapper reads from this page just what recovery found, and is surprised by nothing."""
    visit = hearing.case.visit
    found = visit.extraction(layout.wrapper)
    stored = convert_rows(layout.wrapper, found.rows, visit.base)
    return not (found.lacking or found.odd) and list(map(_filled, stored)) == list(map(_filled, hearing.ours))


def rolled_back_twin(hearing: Hearing) -> Layout | None:
    """A repair that a person has refused, and whose values recovery would now give again."""
    visit = hearing.case.visit
    for layout in hearing.case.watch.rejected:
        refused = layout.version.status == "rolled back" and layout.version.is_repair
        if refused and (found := visit.extraction(layout.wrapper)).fits:
            theirs = convert_rows(layout.wrapper, found.rows, visit.base)
            if len(theirs) == len(hearing.ours) and all(
                values == ours.get(name, [])
                for row, ours in zip(theirs, hearing.ours, strict=True)
                for name, values in row.items()
            ):
                return layout
    return None


def _filled(row: Values) -> Values:
    return {name: values for name, values in row.items() if values}
