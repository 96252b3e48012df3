"""Restores a changed page before its callback runs, by each way in turn. HTML and JSON go the same way.

A way takes the `Draft` that those before it have left, and does nothing to a page that is not for it. To heal a new
kind of change, write such a function, and add it to `WAYS`.
"""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import replace

from ..deciding.links import leads_astray
from ..model.restoration import Restoration
from ..page.limits import CannotSplice, PageTooLarge
from .correcting import correct_form, hide_results_in_front
from .markup import write_old_markup
from .paths import add_old_paths
from .routine import tested_routine
from .task import Draft, Task
from .translating import translate

logger = logging.getLogger("scrapy_selfheal")

WAYS: list[Callable[[Draft, Task], None]] = [
    translate,  # as known pages have taught
    add_old_paths,  # to JSON
    correct_form,  # `rowspan`, a wrong encoding, what is struck out in front of a value
    write_old_markup,  # put the old names back, or rebuild; and write values in their old form
    hide_results_in_front,  # the restored page may mislead the callback as an old one can
]


def restore(task: Task) -> Restoration:
    """What can be made of a page. An edit that cannot be spliced into its bytes is not made."""
    try:
        task.page.check_size(task.known.policy)
        return _restored(task)
    except PageTooLarge:  # the check of the callback's output names the limit
        return Restoration(task.layout)
    except CannotSplice as error:
        logger.debug("A page is not restored: %s", error)
    if task.may_translate:
        return restore(replace(task, may_translate=False))
    if task.may_edit and task.diagnosis.lost:  # what it has lost is still to be told
        return restore(replace(task, may_edit=False))
    return Restoration(task.layout, misleading=task.diagnosis.misleading)


def _restored(task: Task) -> Restoration:
    draft = Draft(Restoration(task.layout, misleading=task.diagnosis.misleading), task.page)
    for way in WAYS:
        way(draft, task)
    restoration = draft.restoration
    if not restoration.html:
        return restoration
    task.check_bytes(restoration)
    if task.page.code.uses().may_download:
        _check_links(draft, task)
        return restoration
    return replace(restoration, routine=tested_routine(draft, task))


def _check_links(draft: Draft, task: Task) -> None:
    """Requests that are yielded are looked at later. What a callback downloads by itself we would never see."""
    if draft.is_translated:
        return
    outline = task.old_pages.outline
    old_roots = outline.root.elements if outline else []
    if leads_astray(task.page, task.page.with_html(draft.restoration.html), task.layout, old_roots):
        raise CannotSplice("the callback may download links that are unlike its old ones")
