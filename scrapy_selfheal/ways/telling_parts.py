"""What the findings of translated pages and of searched ones have in common."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec.structs import replace

from ..model.finding import Edit
from ..model.page import Page
from ..reads.model import Read
from ..store.state import FieldReport, Method
from ..values.fields import Row
from ..wrapper.samples import Sample

UNWRITTEN = "it was found, but the spider's query cannot be made to give it"


def query_name(read: Read) -> str:
    """What a read is reported under, where no field is known to come from it."""
    return read.shown


def shifts_of(method: Method) -> tuple[str, ...]:
    """The kinds of change that a way of restoring shows."""
    return ("content",) if method == "rewritten" else ("context",)


def cause_of_new_records(edits: Iterable[Edit]) -> str:
    return next((edit.change for edit in edits if edit.is_new), "")


def without_values(reports: Mapping[str, FieldReport], withheld: Collection[str]) -> dict[str, FieldReport]:
    """The values of a field that the spider leaves out by choice must not reach the log."""
    return {name: replace(report, old=[], new=[]) if name in withheld else report for name, report in reports.items()}


def sample_of(page: Page, heads: Sequence[int] = (), rows: Sequence[Row] = ()) -> Sample:
    """A restored page as a repair is learned from it."""
    sample = Sample.of_rows(page.html, page.url, heads, rows)
    sample.skeleton = page.skeleton
    return sample
