"""The error that ends work on a page past a limit."""

from __future__ import annotations


class PageTooLarge(Exception):
    """The message names the limit."""
