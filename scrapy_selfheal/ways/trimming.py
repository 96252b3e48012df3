"""The way that hides from a loop what it newly matches besides its records."""

from __future__ import annotations

from ..changes import Change
from ..checks.loops import SURPLUS, strays_for
from ..model.restoration import Restoration
from ..page.text import collapse
from ..page.tree import whole_text
from ..reads.members import is_looped_over
from ..reads.replay import Replay
from ..restore.strays import Strays
from ..store.state import FieldReport
from ..values.packing import examples
from .task import Draft, Task
from .telling_parts import query_name
from .touching_up import TouchUp, may_touch_up


def hide_strays(draft: Draft, task: Task) -> None:
    """What is inside a stray stays, so that a record keeps the links of its inner list."""
    if not any(map(is_looped_over, task.layout.reads)) or not may_touch_up(draft, task):
        return
    touch_up = TouchUp(draft, task)
    found = strays_for(touch_up.replay, task.page.code, task.known.state)
    found = [strays for strays in found if not _is_in_doubt(strays, draft.restoration)]
    if not found:
        return
    reports = {query_name(strays.loop): _report(strays) for strays in found}
    for strays in found:
        touch_up.hide(strays.members, strays.loop)
    if touch_up.edited and not strays_for(Replay(task.layout, touch_up.edited.root), task.page.code, task.known.state):
        touch_up.commit("trimmed", reports)


def _is_in_doubt(strays: Strays, restoration: Restoration) -> bool:
    """Whether a search has found values that it could not give the callback, and that may be theirs."""
    return strays.may_be_records and any(finding.proposed_fields or finding.refused for finding in restoration.findings)


def _report(strays: Strays) -> FieldReport:
    texts = examples([collapse(whole_text(member)) for member in strays.members])
    reason = "no healthy page had its like, and the callback could not read it as a record"
    return FieldReport("removed", texts, [], 1.0, reason, Change(SURPLUS, strays.loop).in_words)
