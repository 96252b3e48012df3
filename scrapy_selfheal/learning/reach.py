"""How far a page type's items can be healed, as far as is known before any change."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple

from ..model.history import stored_wrappers
from ..outputs import Subject, output_kind
from ..page.text import printable
from ..reads.setting import SCRIPT
from ..store.state import State
from ..wrapper.repair import Content

_CHECKED = "its output is only checked"


class Reach(NamedTuple):
    heals: Literal["whole", "partly", "no"]
    text: str  # completes a sentence that starts with the output's title


def reaches(state: State, contents: Mapping[str, Content], restores: bool) -> dict[str, Reach]:
    """By output, of items only."""
    names = {**state.outputs, **{name: None for old in state.layouts for name in old.outputs}}
    found = ((name, _reach(state, name, contents, restores)) for name in names if output_kind(name) == "item")
    return {name: reach for name, reach in found if reach}


def _reach(state: State, name: str, contents: Mapping[str, Content], restores: bool) -> Reach | None:
    in_use = stored_wrappers(state, contents, Subject(name), "active")
    own = [stored.wrapper for stored in in_use if not stored.version.is_repair][:1]
    layouts = [old for old in state.layouts if name in old.outputs][-1:]
    if own and not own[0].unexplained and not own[0].selective:
        return Reach("whole", "can be healed whole")
    if not own and (not layouts or any(kept.output == name for kept in state.unlearned)):
        return None
    if layouts and layouts[0].data and restores:
        return Reach("whole", "can be healed whole, as the callback makes them of restored JSON")
    if layouts and not layouts[0].is_markup:
        why = (
            "responses may not be edited"
            if layouts[0].data
            else "the responses are neither HTML nor JSON that it reads"
        )
        return Reach("no", f"cannot be healed, as {why}; {_CHECKED}")
    settings = [read.setting for old in layouts for read in old.reads if read.setting]
    in_scripts = [SCRIPT in setting.traits for setting in settings]
    names = ", ".join(f"'{printable(name)}'" for name in own[0].unexplained) if own else ""
    if restores and in_scripts and not any(in_scripts):
        only = f"; only that gives {names}" if names else ""
        return Reach("whole", f"can be healed whole, as the callback makes them of a restored page{only}")
    lead = (
        "can be healed whole where only names change; otherwise they " if restores and layouts and not settings else ""
    )
    if not own:
        return Reach("partly" if lead else "no", f"{lead}cannot be healed, as no value stands on the page; {_CHECKED}")
    if own[0].selective:
        return Reach("partly", f"{lead}can only be corrected, as the spider picks among the records")
    return Reach("partly", f"{lead}can be healed only without {names}")
