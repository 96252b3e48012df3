"""Looks in a page's scripts for the values that its callback used to take from the mark-up."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ..data.markup import SHOWN_CLASS, show_data
from ..deciding.no_data import obstacle, says_no_results
from ..model.history import with_wrappers
from ..model.page import Page
from ..model.restoration import Restoration
from ..page.limits import CannotSplice
from ..page.markup import to_html
from ..policy import STRONG
from .task import Corrected, Task


def in_scripts_too(
    attempt: Callable[[Corrected | None], Restoration],
    page: Page,
    corrected: Corrected | None,
    task: Task,
) -> Restoration:
    """`attempt` restores the page; and where that is not enough, the page with its JSON as mark-up."""
    versions = [stored for history in task.known.histories.values() for stored in history.versions]
    layouts = with_wrappers(versions)

    def with_data() -> Restoration | None:
        template = frozenset[int]().union(*(old.wrapper.template for old in layouts))
        if not page.data.names or obstacle(page.tree) or says_no_results(page.tree, template):
            return None
        own = corrected or Corrected(page, {})
        if not show_data(root := own.page.editable(), page.data, page.data.names):
            return None
        try:
            shown = page.with_html(to_html(root, own.page.html))
        except CannotSplice:
            return None
        found = attempt(replace(own, page=shown))
        return found if found.html else None

    if task.diagnosis.broken and any(SHOWN_CLASS in stored.content.classes for stored in versions):
        return with_data() or attempt(corrected)
    plain = attempt(corrected)
    has_worked = task.known.has_worked(task.layout.filled)
    if not task.diagnosis.broken or not plain.tried or has_worked or (plain.html and not _lacking(plain)):
        return plain
    # Beside mark-up that still has the records, a value can only be in new data, or in JSON-LD that repeated it.
    has_records = any(own.incident not in ("no data", "failure") or own.edits or own.fields for own in plain.tried)
    lost = set[str]().union(*(result.lacking for result in plain.tried))
    models = (model for old in layouts for model in old.wrapper.present if model.name in lost)
    was_repeated = any(key.startswith("ld:") for model in models for key in model.context.metadata_keys)
    if (has_records and page.keys <= task.diagnosis.layout.keys and not was_repeated) or not (found := with_data()):
        return plain
    is_sure = all(result.confidence >= STRONG for result in found.findings if result.restored)
    return found if is_sure and (not plain.html or _lacking(found) < _lacking(plain)) else plain


def _lacking(restoration: Restoration) -> set[str]:
    return {name for result in restoration.findings for name, share in result.lacking.items() if share == 1}
