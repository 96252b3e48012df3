"""Whether a callback that has raised may get the rest of its page."""

from __future__ import annotations

from ..model.knowledge import Knowledge
from ..model.visit import Visit
from ..reads.replay import ReadStatus, Replay


def may_resume(visit: Visit, known: Knowledge) -> bool:
    """Only one that has worked in an earlier crawl, and did not raise like this then."""
    if not visit.may_edit or visit.page.code.fingerprint not in known.known_code or visit.run.raises_as_ever:
        return False
    return visit.page.is_within(known.policy) and not _would_fail_on_every_record(visit)


def _would_fail_on_every_record(visit: Visit) -> bool:
    """Whether it has given nothing of a page that still lacks something altogether. Then no record is the odd one."""
    diagnosis, restoration = visit.diagnosis, visit.restoration
    if visit.run.outputs or diagnosis is None:
        return False
    if restoration and restoration.html:
        return not restoration.is_complete
    replay = Replay(diagnosis.layout, visit.page.root)
    return bool(diagnosis.lost) or any(replay.status(key) is ReadStatus.LOST for key in diagnosis.broken)
