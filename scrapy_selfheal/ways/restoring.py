"""Restores a changed page before its callback runs, by each way in turn. HTML and JSON go the same way.

A way takes the `Draft` that those before it have left, and does nothing to a page that is not for it. To heal a new
kind of change, write such a function, and add it to `WAYS`.

A page is not given to its callback in a form on which that has failed before, as long as the ways can make another.
"""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from ..deciding.links import leads_astray
from ..model.restoration import Restoration
from ..page.limits import CannotSplice, PageTooLarge
from .correcting import correct_form, hide_results_in_front
from .labels import stand_in_for_labels
from .markup import write_old_markup
from .paths import add_old_paths
from .routine import tested_routine
from .task import Draft, Task, Way
from .translating import translate
from .trimming import hide_strays

logger = logging.getLogger("scrapy_selfheal")

WAYS: list[Way] = [
    Way(translate, "translated"),  # as known pages have taught
    Way(add_old_paths, "paths"),  # to JSON
    Way(correct_form),  # `rowspan`, a wrong encoding, what is struck out in front of a value
    Way(write_old_markup),  # values in their old form, in mark-up that it names itself: "renamed" or "rebuilt"
    Way(hide_strays, "trimmed"),  # what a loop newly matches besides its records
    Way(stand_in_for_labels, "padded"),  # that are gone, and without which the callback would raise
    Way(hide_results_in_front),  # the restored page may mislead the callback as an old one can
]


def restore(task: Task) -> Restoration:
    """What can be made of a page. An edit that cannot be spliced into its bytes is not made."""
    try:
        task.page.check_size(task.known.policy)
        return _most_promising(task)
    except PageTooLarge:  # the check of the callback's output names the limit
        return Restoration(task.layout)
    except CannotSplice as error:
        logger.debug("A page is not restored: %s", error)
    if task.may_translate:
        return restore(replace(task, may_translate=False))
    if task.may_edit and task.diagnosis.lost:  # what it has lost is still to be told
        return restore(replace(task, may_edit=False))
    return Restoration(task.layout, misleading=task.diagnosis.misleading)


def _most_promising(task: Task) -> Restoration:
    """The first restoration whose ways have not failed on such a page; or else the one that has failed least."""
    usual, failed = _restored(task), _failed_ways(task)
    if usual.made_by not in failed:
        return usual
    options = [usual]
    for other in _others(usual, task):
        if other.made_by not in failed:
            return other
        options.append(other)
    return min(options, key=lambda option: failed.index(option.made_by))


def _failed_ways(task: Task) -> list[tuple[str, ...]]:
    """Those after which the callback gave most come first. Equal ones take turns, as the page may have been odd."""
    page, layout = task.page, task.layout
    change = layout.key, page.code.fingerprint, page.classes - layout.classes
    setbacks = (setback for setback in task.known.state.setbacks if setback.is_of(*change))
    return [setback.ways for setback in sorted(setbacks, key=lambda setback: -setback.outputs)]


def _others(usual: Restoration, task: Task) -> Iterator[Restoration]:
    """The other pages that can be made, each without one more of the ways that had a part in an earlier one."""
    pending = deque(frozenset({name}) for name in usual.made_by)
    pages = {usual.html}
    while pending:
        without = pending.popleft()
        try:
            other = _restored(replace(task, without=without))
        except CannotSplice:
            continue
        pending += [fewer for name in other.made_by if (fewer := without | {name}) not in (without, *pending)]
        if other.html not in pages and _may_stand_in(other, usual):
            pages.add(other.html)
            yield other


def _may_stand_in(other: Restoration, usual: Restoration) -> bool:
    """One that gives the callback less may lack the very thing for which that has passed over the page."""
    return bool(other.made_by) and (other.is_complete or not usual.is_complete)


def _restored(task: Task) -> Restoration:
    draft = Draft(Restoration(task.layout, misleading=task.diagnosis.misleading), task.page)
    for way in WAYS:
        if way.name not in task.without:
            _go(way, draft, task)
    restoration = draft.restoration = replace(draft.restoration, made_by=draft.made_by)
    if not restoration.html:
        return restoration
    task.check_bytes(restoration)
    if task.page.code.uses().may_download:
        _check_links(draft, task)
        return restoration
    return replace(restoration, routine=tested_routine(draft, task))


def _go(way: Way, draft: Draft, task: Task) -> None:
    before = draft.restoration.html
    way.edit(draft, task)
    if way.name and draft.restoration.html != before:
        draft.made_by += (way.name,)


def _check_links(draft: Draft, task: Task) -> None:
    """Requests that are yielded are looked at later. What a callback downloads by itself we would never see."""
    if draft.is_translated:
        return
    outline = task.outline
    old_roots = outline.root.elements if outline else []
    if leads_astray(task.page, task.page.with_html(draft.restoration.html), task.layout, old_roots):
        raise CannotSplice("the callback may download links that are unlike its old ones")
