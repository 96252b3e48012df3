"""All that restoring one page rests on. Restoring changes none of it, and so may run in a thread."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ..policy import Policy
from ..proof.model import Proof
from ..store.state import State
from .history import OutputHistory
from .layouts import Restoring, Suspicion


@dataclass(frozen=True)
class RestoringInput:
    suspicion: Suspicion
    restoring: Restoring
    histories: Mapping[str, OutputHistory]
    state: State
    policy: Policy
    proof: Proof | None = None  # of the change that the page shows

    def history(self, output: str) -> OutputHistory:
        return self.histories.get(output) or OutputHistory()
