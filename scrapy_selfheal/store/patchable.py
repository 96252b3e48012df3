"""What `patch` can work on, as far as a state tells. The command and the advice that names it both go by this."""

from __future__ import annotations

from ..reads.model import Read
from .state import AUDIT, Incident, Layout, State


def layouts_in_use(state: State) -> list[Layout]:
    """The layouts in which the reads or the JSON paths of the spider's last version were recorded."""
    return [layout for layout in state.layouts if layout.serves(state.code) and (layout.is_markup or layout.data)]


def recorded_reads(state: State) -> dict[int, Read]:
    """The reads of the layouts in use, by key, each as the layout has it on which it gave most."""
    reads: dict[int, Read] = {}
    for read in (read for layout in layouts_in_use(state) for read in layout.reads):
        reads[read.key] = max(read, reads.get(read.key, read), key=lambda one: one.usual.results)
    return reads


def obstacle_to_queries(state: State) -> str:
    """Why no query or key of a page type can be rewritten, or ''."""
    layouts = layouts_in_use(state)
    if not any(layout.reads or layout.data for layout in layouts):
        return "no query of its callback was recorded while it worked"
    if any(read.is_soup for layout in layouts if not layout.data for read in layout.reads):
        return "the queries of BeautifulSoup are not rewritten"
    return ""


def is_healed(state: State, incident: Incident) -> bool:
    """Whether an incident's pages are healed, so that there is an output to hold a patch to."""
    if incident.status == "closed":
        return False
    if repairs := [version for version in state.versions if version.incident == incident.key]:
        return any(version.status == "active" for version in repairs)  # a person may have yet to agree, or did not
    return _is_healed_without_a_repair(state, incident)


def _is_healed_without_a_repair(state: State, incident: Incident) -> bool:
    if incident.kind == "failure":  # it was restored in vain, and another way may serve
        return incident.key != AUDIT and any(setback.code == state.code for setback in state.setbacks)
    has_values = any(report.action in ("filled", "replaced") for report in incident.fields.values())
    return incident.kind == "change" and (has_values or bool(incident.restored))


def can_be_patched(state: State, incident: Incident) -> bool:
    """Whether `patch` has both a healed output and recorded queries for an incident."""
    return is_healed(state, incident) and not obstacle_to_queries(state)
