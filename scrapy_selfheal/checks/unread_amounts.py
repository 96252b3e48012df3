"""Tells a page that has an amount under a new name from one that has none, as its record has sold out."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ..model.page import Page
from ..model.restoration import Treatment
from ..model.visit import Visit
from ..page.fingerprints import class_digests
from ..page.surroundings import traits_of
from ..page.text import shape


def shows_unread_amounts(visit: Visit) -> bool:
    """Whether a page that was left has, under new class names, figures of the shape that a broken read used to give."""
    diagnosis = visit.diagnosis
    if diagnosis is None or not diagnosis.new_names or not visit.was(Treatment.LEFT):
        return False
    broken = (read for read in diagnosis.layout.reads if read.key in diagnosis.broken)
    shapes = {form for read in broken for form in read.usual.shapes if "0" in form}
    figures = sum(shape(text) in shapes for text in _plain_texts(visit.page, diagnosis.new_names))
    # More than one for each record are those of other things, such as what is offered in its place.
    return 0 < figures <= max(map(len, visit.run.outputs.values()), default=0)


def _plain_texts(page: Page, classes: Collection[int]) -> Iterator[str]:
    """Of the elements that have one of these classes, and are neither struck out nor hidden."""
    for element in page.root.iterfind(".//*[@class]"):
        text = (element.text or "").strip()
        if text and not class_digests([element.get("class", "")]).isdisjoint(classes) and not traits_of(element):
            yield text
