"""How the results of a query compare with those that a read must give."""

from __future__ import annotations

import re
from collections.abc import Sequence
from enum import IntEnum
from urllib.parse import urljoin

from ..page.text import squeeze
from ..page.tree import Element, Source
from ..reads.model import Read
from .wanted import Demand, WantedResult, filled, signature_of, text_of

_RECORDS_SEARCHED = 3  # for their texts; the reads inside a loop go on to test all of them


class Fit(IntEnum):
    """How well a query's results meet a demand, from the best to the worst."""

    EXACT = 0
    LOOSE = 1  # but for white space, the way in which links are written, or the element that holds the texts
    OTHER_FORM = 2
    EMPTY = 3
    WRONG = 4


def fit_of(read: Read, results: list[Source], demand: Demand, is_scope: bool) -> Fit:
    """How well a query's results meet a demand. `is_scope` says that other reads are made on them."""
    if not results:
        is_missed = any(any(wanted.texts()) or wanted.is_element for wanted in demand.wanted)
        return Fit.EMPTY if is_missed else Fit.EXACT
    if is_scope:
        return _fit_of_scopes(results, demand.wanted)
    return _fit_of_values(read, results, demand)


def new_positions(rows: Sequence[tuple[list[Source], list[WantedResult]]]) -> list[int]:
    """For each wanted result, its position among those that a query gives. Empty unless all rows show one new order.

    A result that is not found again, as one in another form is not, takes a position that is left over.
    """
    sizes = {(len(given), len(wanted)) for given, wanted in rows}
    width, count = sizes.pop() if len(sizes) == 1 else (0, 0)
    if not 1 < count <= width:
        return []
    old_columns = zip(*([squeeze(result.text) for result in wanted] for _, wanted in rows), strict=True)
    new_columns = zip(*([squeeze(text_of(result)) for result in given] for given, _ in rows), strict=True)
    return _paired(list(old_columns), list(new_columns))


def _paired(old_columns: Sequence[object], new_columns: Sequence[object]) -> list[int]:
    free, found = list(range(len(new_columns))), {}
    for old, column in enumerate(old_columns):
        if alike := [new for new in free if new_columns[new] == column]:
            found[old] = min(alike, key=lambda new: abs(new - old))
            free.remove(found[old])
    if list(found) == list(found.values()):
        return []
    return [found[old] if old in found else free.pop(0) for old in range(len(old_columns))]


def cutting_pattern(pairs: Sequence[tuple[str, str]]) -> str:
    r"""A pattern that takes each old text out of its new one, if several all stand between the same words, or ''.

    >>> cutting_pattern([("4.50", "Only 4.50 a tin"), ("12", "Only 12 a tin")])
    'Only\\s*(.+?)\\s*a tin'
    """
    if len({old for old, _ in pairs}) < 2 or not pairs[0][0]:
        return ""
    before, _, after = (re.escape(part.strip()).replace("\\ ", " ") for part in pairs[0][1].partition(pairs[0][0]))
    pattern = rf"{before or '^'}\s*(.+?)\s*{after or '$'}"
    return pattern if all(re.findall(pattern, new) == [old] for old, new in pairs) else ""


def with_text(results: Sequence[Source]) -> list[Source]:
    """The results that are not blank."""
    return [result for result in results if text_of(result).strip()]


def _fit_of_scopes(elements: list[Source], wanted: list[WantedResult]) -> Fit:
    if len(elements) != len(wanted):
        return Fit.WRONG
    if all(map(_is_twin, elements, wanted)):
        return Fit.EXACT
    return Fit.LOOSE if all(map(_holds, elements[:_RECORDS_SEARCHED], wanted)) else Fit.WRONG


def _fit_of_values(read: Read, results: list[Source], demand: Demand) -> Fit:
    wanted = demand.wanted
    if wanted and isinstance(results[0], str) == wanted[0].is_element:  # texts for elements, or the other way round
        return Fit.WRONG
    if list(map(text_of, results)) == [result.text for result in wanted]:
        return Fit.EXACT if all(map(_is_twin, results, wanted)) else Fit.LOOSE
    if len(results) != len(wanted) and any(result.is_element for result in wanted):
        return Fit.WRONG
    return _fit_without_spaces(read, results, demand)


def _fit_without_spaces(read: Read, results: list[Source], demand: Demand) -> Fit:
    texts = [squeeze(text_of(result)) for result in with_text(results)]
    wanted = filled(demand.wanted)
    known = [squeeze(result.text) for result in wanted]
    if texts == known or _are_same_links(texts, known, demand.page.tree.base):
        return Fit.LOOSE
    if _takes_all_texts(read) and "".join(texts) == "".join(known):
        return Fit.LOOSE
    shown = [squeeze(result.shown or result.text) for result in wanted]
    return Fit.OTHER_FORM if texts == shown else Fit.WRONG


def _takes_all_texts(read: Read) -> bool:
    """The callback of such a read is likely to join its results, so where they are cut does not matter."""
    return "//text()" in read.xpath or "descendant-or-self::text()" in read.xpath


def _are_same_links(texts: Sequence[str], known: Sequence[str], base: str) -> bool:
    if not all("/" in text for text in known):
        return False
    try:
        return [urljoin(base, text) for text in texts] == [urljoin(base, text) for text in known]
    except ValueError:
        return False


def _is_twin(result: Source, wanted: WantedResult) -> bool:
    return wanted.signature == (None if isinstance(result, str) else signature_of(result))


def _holds(element: Element, wanted: WantedResult) -> bool:
    """Whether an element has any of the texts that are to be read in it."""
    texts = [squeeze(text) for text in wanted.texts()]
    if not texts:
        return True
    content = squeeze(text_of(element) + "".join(element.xpath(".//@*")))
    # A link may be written in another way, but for its last part.
    return any(text.rpartition("/")[2] in content for text in texts)
