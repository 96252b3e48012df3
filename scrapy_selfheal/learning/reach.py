"""How far a page type's items can be healed at best, as far as is known before any change."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple

from ..checks.lost_data import reads_a_script
from ..model.history import stored_wrappers
from ..outputs import Subject, output_kind
from ..page.text import printable
from ..store.state import Layout, State
from ..wrapper.model import Wrapper
from ..wrapper.repair import Content

_CHECKED = "they are only audited"


class Reach(NamedTuple):
    heals: Literal["whole", "partly", "no"]
    text: str  # completes a sentence that starts with the output's title


def reaches(state: State, contents: Mapping[str, Content], restores: bool) -> dict[str, Reach]:
    """By the name of an output. Requests are left out."""
    names = {**state.outputs, **{name: None for layout in state.layouts for name in layout.outputs}}
    found = ((name, _reach(state, name, contents, restores)) for name in names if output_kind(name) == "item")
    return {name: reach for name, reach in found if reach}


def _reach(state: State, name: str, contents: Mapping[str, Content], restores: bool) -> Reach | None:
    wrapper = _taught_wrapper(state, name, contents)
    layout = next((layout for layout in reversed(state.layouts) if name in layout.outputs), None)
    if wrapper is None and (layout is None or _waits_for_a_wrapper(state, name)):
        return None
    if wrapper and _makes_whole_items(wrapper):
        return Reach("whole", "are watched, and all their fields were traced to their sources")
    return _by_editing(wrapper, layout, restores) if layout else _by_filling_in(wrapper, restores_names=False)


def _taught_wrapper(state: State, name: str, contents: Mapping[str, Content]) -> Wrapper | None:
    in_use = stored_wrappers(state, contents, Subject(name), "active")
    return next((stored.wrapper for stored in in_use if not stored.version.is_repair), None)


def _makes_whole_items(wrapper: Wrapper) -> bool:
    return not wrapper.unexplained and not wrapper.selective


def _waits_for_a_wrapper(state: State, name: str) -> bool:
    return any(kept.output == name for kept in state.unlearned)


def _by_editing(wrapper: Wrapper | None, layout: Layout, restores: bool) -> Reach:
    """How far edits of a layout's pages make up for what a wrapper cannot give."""
    if reach := _of_data(layout, restores):
        return reach
    has_reads = any(read.setting for read in layout.reads)
    if restores and has_reads and not any(map(reads_a_script, layout.reads)):
        return _by_restoring(wrapper)
    return _by_filling_in(wrapper, restores_names=restores and not has_reads)


def _of_data(layout: Layout, restores: bool) -> Reach | None:
    """None if the items have to come from mark-up."""
    if layout.data and restores:
        return Reach("whole", "are watched; after a change, they need restored JSON")
    if layout.is_markup:
        return None
    why = "responses may not be edited" if layout.data else "the responses are neither HTML nor JSON that it reads"
    return Reach("no", f"cannot be healed, as {why}; {_CHECKED}")


def _by_restoring(wrapper: Wrapper | None) -> Reach:
    why = f", as only the callback can make {_unexplained(wrapper)}" if wrapper and wrapper.unexplained else ""
    return Reach("whole", f"are watched; after a change, they need a restored page{why}")


def _by_filling_in(wrapper: Wrapper | None, restores_names: bool) -> Reach:
    lead = "are watched; unless only classes, ids or tags change, they " if restores_names else ""
    if wrapper is None:
        return Reach(
            "partly" if lead else "no",
            f"{lead}cannot be healed, as none of their values was found on the page; {_CHECKED}",
        )
    if wrapper.selective:
        return Reach("partly", f"{lead}can only have values filled in, as the spider filters its records")
    return Reach("partly", f"{lead}can be healed only without {_unexplained(wrapper)}")


def _unexplained(wrapper: Wrapper) -> str:
    return ", ".join(f"'{printable(name)}'" for name in wrapper.unexplained)
