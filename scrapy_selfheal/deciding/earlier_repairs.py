"""How the rows that were located on a page stand to the repairs that are stored, or were rolled back."""

from __future__ import annotations

from collections.abc import Sequence

from ..model.finding import Edit
from ..model.history import StoredWrapper, with_wrappers
from ..page.fingerprints import resemblance
from ..values.fields import first_cells_in
from ..wrapper.items import Values, convert_rows
from ..wrapper.model import Wrapper
from .locate import Located

_JUDGED_ROWS = 3  # for whether a repair knows the places of their values
_SAME_REPAIR = 0.7  # as a resemblance of skeletons; above SAME_LAYOUT, as a second change often keeps the frame


def repair_of_layout(located: Located) -> StoredWrapper | None:
    """The repair whose incident the page belongs to: one that misfits, if at all, only for what it has not met."""
    repairs = (stored for stored in located.case.history.wrappers if stored.version.is_repair)
    return next((repair for repair in repairs if _is_of_this_layout(repair.wrapper, located)), None)


def _is_of_this_layout(wrapper: Wrapper, located: Located) -> bool:
    page = located.case.page
    if resemblance(wrapper.skeleton, page.skeleton) <= _SAME_REPAIR or page.extraction(wrapper).misheaded:
        return False
    for model in wrapper.present:
        cells = first_cells_in(located.rows[:_JUDGED_ROWS], model.name)
        if cells and not any(model.knows_place(page.element(cell)) for cell in cells):
            return False
    return True


def needs_no_change(repair: StoredWrapper, located: Located) -> bool:
    """Whether a repair is for this spider, reads just what recovery has found, and is surprised by nothing."""
    if repair.version.code != located.case.code.fingerprint:
        return False
    extraction = located.case.page.extraction(repair.wrapper)
    if extraction.lacking or extraction.odd:
        return False
    return _without_blanks(_values_by(repair, located)) == _without_blanks(located.values)


def _without_blanks(rows: Sequence[Values]) -> list[Values]:
    return [{name: values for name, values in row.items() if values} for row in rows]


def _values_by(repair: StoredWrapper, located: Located) -> list[Values]:
    page = located.case.page
    return convert_rows(repair.wrapper, page.extraction(repair.wrapper).rows, page.base)


def rolled_back_twin(located: Located, edits: Sequence[Edit]) -> StoredWrapper | None:
    """A repair that a person has refused, and whose values these edits would give again."""
    if located.source.from_labels or located.is_by_repair:
        return None  # a person has made this one, or left it in use
    ours = {(name, repr(located.values[edit.row].get(name))) for edit in edits for name in edit.fields}
    for stored in with_wrappers(located.case.history.rolled_back):
        if stored.version.is_repair and ours <= _all_values_by(stored, located):
            return stored
    return None


def _all_values_by(repair: StoredWrapper, located: Located) -> set[tuple[str, str]]:
    return {(name, repr(row.get(name))) for row in _values_by(repair, located) for name in repair.wrapper.by_name}
