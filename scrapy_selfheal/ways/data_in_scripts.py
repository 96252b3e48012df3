"""Looks in a page's scripts for the values that its callback used to take from the mark-up."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from ..data.markup import SHOWN_CLASS, show_data
from ..deciding.no_data import obstacle, says_no_results
from ..model.finding import Finding
from ..model.history import StoredVersion, with_wrappers
from ..model.page import Page
from ..model.restoration import Restoration
from ..page.limits import CannotSplice
from ..page.markup import to_html
from ..policy import STRONG
from .task import Corrected, Task

Attempt = Callable[[Corrected | None], Restoration]


def in_scripts_too(attempt: Attempt, page: Page, corrected: Corrected | None, task: Task) -> Restoration:
    """`attempt` restores the page; and where that is not enough, the page with its JSON as mark-up."""
    if not task.diagnosis.broken:
        return attempt(corrected)
    if any(SHOWN_CLASS in stored.content.classes for stored in _versions(task)):  # a repair has found them there
        return _with_data(attempt, page, corrected, task) or attempt(corrected)
    plain = attempt(corrected)
    if _is_enough(plain, task) or not _may_be_in_data(plain.tried, page, task):
        return plain
    with_data = _with_data(attempt, page, corrected, task)
    return with_data if with_data and _is_better(with_data, plain) else plain


def _with_data(attempt: Attempt, page: Page, corrected: Corrected | None, task: Task) -> Restoration | None:
    """None unless the page can be restored once its JSON is shown on it."""
    if not page.data.names or is_a_notice(page, task):
        return None
    corrected = corrected or Corrected(page, {})
    root = corrected.page.editable()
    if not show_data(root, page.data, page.data.names):
        return None
    try:
        shown = page.with_html(to_html(root, corrected.page.html))
    except CannotSplice:
        return None
    restoration = attempt(replace(corrected, page=shown))
    return restoration if restoration.html else None


def is_a_notice(page: Page, task: Task) -> bool:
    """Whether a page says why it has no records. Any in its scripts are then not its own."""
    template = frozenset[int]().union(*(stored.wrapper.template for stored in with_wrappers(_versions(task))))
    return bool(obstacle(page.tree) or says_no_results(page.tree, template))


def _is_enough(plain: Restoration, task: Task) -> bool:
    """Whether nothing was sought, other pages work, or the mark-up had it all."""
    if not plain.tried or task.known.has_worked(task.layout.filled):
        return True
    return bool(plain.html) and not _lacking(plain)


def _may_be_in_data(tried: Sequence[Finding], page: Page, task: Task) -> bool:
    """Beside mark-up that still has the records, a value can only be in new data, or in JSON-LD that repeated it."""
    has_records = any(finding.incident not in ("no data", "failure") or finding.fields for finding in tried)
    if not has_records or not page.keys <= task.layout.keys:
        return True
    return _was_in_json_ld({name for finding in tried for name in finding.lacking}, task)


def _was_in_json_ld(fields: set[str], task: Task) -> bool:
    models = (model for stored in with_wrappers(_versions(task)) for model in stored.wrapper.present)
    keys = (key for model in models if model.name in fields for key in model.context.metadata_keys)
    return any(key.startswith("ld:") for key in keys)


def _is_better(with_data: Restoration, plain: Restoration) -> bool:
    if any(finding.confidence < STRONG for finding in with_data.findings if finding.restored):
        return False
    return not plain.html or _lacking(with_data) < _lacking(plain)


def _lacking(restoration: Restoration) -> set[str]:
    """The fields that no record has."""
    return {name for finding in restoration.findings for name, share in finding.lacking.items() if share == 1}


def _versions(task: Task) -> list[StoredVersion]:
    return [stored for history in task.known.histories.values() for stored in history.versions]
