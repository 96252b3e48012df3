"""Notices the loops that now match something besides their records."""

from __future__ import annotations

from ..changes import Effect, Kind
from ..model.code import SpiderCode
from ..reads.members import is_looped_over
from ..reads.replay import Replay
from ..restore.planning import PARSING
from ..restore.strays import Strays, strays_on
from ..store.state import State

SURPLUS = Kind("surplus", Effect.ALTERS, "now also matches what is no record")


def strays_for(replay: Replay, code: SpiderCode, state: State) -> list[Strays]:
    """Those that the callback cannot be trusted to pass over."""
    if not any(map(is_looped_over, replay.reads.values())):
        return []
    incidents = (incident for incident in state.incidents if incident.status != "closed")
    has_failed = any(incident.kind == "failure" or incident.restored == "trimmed" for incident in incidents)
    return list(strays_on(replay, code.uses().habits, not PARSING.isdisjoint(code.names), has_failed))
