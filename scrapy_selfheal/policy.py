"""The choices that a user can make about healing."""

from __future__ import annotations

from dataclasses import dataclass

RECOVERY_LEVELS = ("off", "basic", "content", "multiscan", "full")


@dataclass(frozen=True)
class Thresholds:
    validate: float = 0.03
    recover: float = 0.8


@dataclass(frozen=True)
class Policy:
    recovery: str = "full"
    least_confidence: float = 0.7
    thresholds: Thresholds = Thresholds()
    approve_repairs: bool = False
    most_bytes: int = 20_000_000
    most_nodes: int = 300_000
    most_depth: int = 400
    most_seconds: float = 60.0
    most_stored_pages: int = 50  # of one page type
    most_page_types: int = 200  # in memory
