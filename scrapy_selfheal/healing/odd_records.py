"""Whether a callback that has raised may get the rest of its page."""

from __future__ import annotations

from ..checks.odd_texts import is_garbled
from ..model.knowledge import Knowledge
from ..model.layouts import layouts_for
from ..model.visit import Visit
from ..reads.replay import ReadStatus, Replay


def may_resume(visit: Visit, known: Knowledge) -> bool:
    """Only one that has worked in an earlier crawl, and did not raise like this then."""
    if not visit.may_edit or visit.page.code.fingerprint not in known.known_code or visit.run.raises_as_ever:
        return False
    if not visit.page.is_within(known.policy) or _would_fail_on_every_record(visit):
        return False
    return not _has_a_garbled_column(visit, known)


def _has_a_garbled_column(visit: Visit, known: Knowledge) -> bool:
    """Then the records on which it does not raise may be misread, as 03/04 is where the day now comes first."""
    restoration = visit.restoration
    page = visit.page.with_html(restoration.html) if restoration and restoration.html else visit.page
    for layout in [restoration.layout] if restoration else layouts_for(known.state, page):
        replay = Replay(layout, page.root)
        if any(is_garbled(column, page, replay) for column in layout.figures):
            return True
    return False


def _would_fail_on_every_record(visit: Visit) -> bool:
    """Whether it has given nothing of a page that still lacks something altogether. Then no record is the odd one."""
    diagnosis, restoration = visit.diagnosis, visit.restoration
    if visit.run.outputs or diagnosis is None:
        return False
    if restoration and restoration.html:
        return not restoration.is_complete
    replay = Replay(diagnosis.layout, visit.page.root)
    return bool(diagnosis.lost) or any(replay.status(key) is ReadStatus.LOST for key in diagnosis.broken)
