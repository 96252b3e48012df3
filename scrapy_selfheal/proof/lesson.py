"""What a translation is learned from, and checked against."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .model import Query
from .pages import ComparedPage


class KnownPage(NamedTuple):
    old: ComparedPage
    new: ComparedPage


@dataclass(frozen=True)
class Lesson:
    queries: Sequence[Query]
    old_pages: Sequence[ComparedPage]  # also those whose new form is not known
    pages: Sequence[KnownPage]
    is_restyled: bool  # the whole template has changed
    names: Mapping[int, str]  # by read, the field that it goes into
    date_formats: Collection[str] = ()
    check_time: Callable[[], None] = lambda: None
    strings: Collection[str] = ()  # of the spider's code
