"""The HTML report: one file that shows a store to a person."""

from .document import write_report

__all__ = ["write_report"]
