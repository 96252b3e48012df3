"""The way that gives changed JSON its old paths again: with a stored repair, and by locating what that lacks."""

from __future__ import annotations

from dataclasses import replace

from ..data.model import DataProfile, Move
from ..data.paths import keys_in
from ..data.restoring import PathWriter
from ..model.code import SpiderCode
from ..model.page import Page
from ..model.restoration import Restoration
from ..page.limits import CannotSplice, PageTooLarge
from ..proof.moves import address_form
from .paths_locating import LocatedPaths, locate_paths, places_of
from .paths_loss import Loss
from .paths_telling import PathTeller
from .task import Draft, Task


def add_old_paths(draft: Draft, task: Task) -> None:
    """The old paths are added beside the new ones."""
    if not task.diagnosis.lost or not task.may_search or draft.is_translated:
        return
    restoration = restore_data(task)
    draft.restoration = replace(restoration, misleading=task.diagnosis.misleading)
    if restoration.html:
        draft.page = task.page.with_html(restoration.html)


def restore_data(task: Task) -> Restoration:
    """What can be made of a page whose JSON has lost paths. Raises `PageTooLarge`."""
    try:
        return _restored(task)
    except RecursionError:
        raise PageTooLarge("its JSON is nested too deeply") from None


def _restored(task: Task) -> Restoration:
    # What the callback no longer gets
    loss = Loss(task)

    # Locate
    located = locate_paths(loss, task)
    teller = PathTeller(loss, located, task)
    if not located.needed.fields:
        return teller.unrestored({})

    # Decide
    if why := _why_not_restored(located, task):
        return teller.refused(why)
    if _is_left_to_the_callback(located, loss.profile, task):
        return teller.refused("the spider's code seemed to provide for it", may_be_proven=False)

    # Write, and tell
    code = task.page.code
    writer = PathWriter(
        loss.profile, located.needed, located.data, code.date_formats, code.keys, code.uses().taken_whole
    )
    try:
        restored = _written(writer, located, task)
    except CannotSplice as error:
        return teller.refused(str(error))
    return teller.restored(restored, writer) if restored else teller.unrestored(writer.lossy | writer.left)


# Decide


def _why_not_restored(located: LocatedPaths, task: Task) -> str:
    if not task.may_edit:
        return "responses are not edited"
    if task.proof and task.proof.repeating == address_form(task.page.url):
        return "addresses that had different records now all give the same, so a parameter may have been renamed"
    if located.repair and located.repair.from_labels:
        return ""
    for refused in task.known.history(task.layout.json_subject).rolled_back:
        if refused.moves and not places_of(refused.moves).isdisjoint(places_of(located.needed)):
            return f"version {refused.version.number} was rolled back"
    return ""


def _is_left_to_the_callback(located: LocatedPaths, profile: DataProfile, task: Task) -> bool:
    """Whether the callback may find all the values by itself. Until it has failed, it is given the chance."""
    if task.diagnosis.has_failed:
        return False
    return all(_is_provided_for(move, profile, task.page.code) for move in located.needed.fields)


def _is_provided_for(move: Move, profile: DataProfile, code: SpiderCode) -> bool:
    if not profile.by_path[move.old].is_sure:
        return True
    if move.new[0].name != move.old[0].name or move.new == move.old:
        return False
    old, new = keys_in(move.old), keys_in(move.new)
    if new and old[: len(new)] == new:  # one member in place of a list or a map, or a value in place of an object
        return _may_test_the_shape(move, code)
    added = set(new).difference(old)
    if not added or not added.isdisjoint(profile.named):
        return False
    # As in `record.get("name") or record.get("title")`
    return any(added.union(old[-1:]) <= group for group in code.key_groups())


def _may_test_the_shape(move: Move, code: SpiderCode) -> bool:
    is_now_a_map = any(step.to == "map" for step in set(move.new).difference(move.old))
    return "isinstance" in code.names and (not is_now_a_map or "values" in code.names)


# Write


def _written(writer: PathWriter, located: LocatedPaths, task: Task) -> Page | None:
    """None if no value could be put back. Raises `CannotSplice`, with the reason why the page is left as it is."""
    documents = writer.documents(task.page.root)
    if not documents or not writer.written:
        return None
    if writer.has_reshaped and not located.repair and _may_be_variety(task):
        raise CannotSplice("other responses of this crawl have the old shape")
    return task.page.with_data(documents, writer.syntaxes)


def _may_be_variety(task: Task) -> bool:
    """Many an API gives one object for a list of one, or a name for an object. That alone is no change."""
    known = task.known
    has_changed = known.history(task.layout.json_subject).moves or known.state.is_troubled
    return not has_changed and known.has_worked(task.layout.filled)
