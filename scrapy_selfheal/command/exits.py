"""The command's exit codes."""

from __future__ import annotations

from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    PERSON_NEEDED = 1
    BAD_INPUT = 2  # as argparse and Scrapy have it
    STORE_FAILED = 3
    INTERRUPTED = 130


class BadInput(Exception):
    """The message names the cause."""
