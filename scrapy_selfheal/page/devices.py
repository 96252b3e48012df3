"""Devices of mark-up that show a person the same page, and give a query something else.

Only `rowspan` is undone for a query that still matches. The others are undone where a lost value is sought.
"""

from __future__ import annotations

import re
from collections import Counter, deque
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from lxml import etree

from .markup import settable
from .tree import Element

ROWSPAN = "rowspan"
_SHORT_TEXTS: Any = etree.XPath("/descendant::text()[normalize-space()][string-length(normalize-space()) < 6]")
_CENTS = re.compile(r"(?<!\d)\d\d?(?!\d)")
_SIGN = r"[A-Z]{0,2}[$¢£¤¥\u20a0-\u20cf]|[A-Z]{3}"
# With '|' between the text nodes.
_SPLIT_FIGURE = re.compile(
    rf"[\s|]*+(?P<before>{_SIGN})?(?P<space>[\s|]*+)(?P<whole>\d+(?:[., ’']\d{{3}})*)(?P<gap>[\s|]*+[.,]?[\s|]*+)"
    rf"(?<!\d)(?P<cents>\d\d?)(?P<after>[\s|]*(?:{_SIGN}))?[\s|]*"
)
_LATE_SOURCE = re.compile(r"data-(?:[\w-]*-)?(?:src|original|lazy|url)$")
_IMAGE = re.compile(r"(\S+\.(?:jpe?g|png|webp|avif|gif)(?:\?\S*)?)(?: \d+[wx])?", re.I)
_MOST_ROWS = 1000  # that one cell spans
_MOST_SPAN_DIGITS = 5
# A figure is a small element: a sign, the whole, a mark and the cents, with white space between them.
_MOST_FIGURE_CHILDREN = 5
_MOST_FIGURE_TEXTS = 12


class Device(NamedTuple):
    """How to describe, find and undo one of them."""

    what: str  # completes a sentence that starts with a read
    find: Callable[[Element], Iterator[Element]]
    undo: Callable[[Element], None]
    attribute: str = ""  # if it matters only to a callback that reads this one


def _split_figures(root: Element) -> Iterator[Element]:
    found: set[Element] = set()
    is_joined = cache(lambda element: bool(_joined(element)))
    for text in filter(_CENTS.search, _SHORT_TEXTS(root)):
        holder = text.getparent()
        for element in (holder, *islice(holder.iterancestors(), 2)):
            if 0 < len(element) <= _MOST_FIGURE_CHILDREN and element not in found and is_joined(element):
                if found.isdisjoint(element.iterdescendants()):
                    found.add(element)
                    yield element
                break


def _joined(element: Element) -> str:
    """The one amount whose cents an element shows apart from the rest, or ''."""
    figure = _SPLIT_FIGURE.fullmatch("|".join(islice(element.itertext(), _MOST_FIGURE_TEXTS)))
    if figure is None or "|" not in figure["gap"] or element.tag in ("tr", "ul", "ol", "dl"):
        return ""
    before, space, whole, gap, cents, after = (part.replace("|", "") for part in figure.groups(""))
    mark = gap.strip()
    if not mark:
        if not (before or after) or not _are_cents(cents, gap, element):
            return ""
        mark = _likely_mark(whole, is_sign_after=bool(after))
    return f"{before}{space if before else ''}{whole}{mark}{cents}{after}"


def _are_cents(digits: str, gap: str, figure: Element) -> bool:
    """Whether digits that follow an amount without a decimal mark are its cents."""
    is_raised = next(figure.iterdescendants("sup", "small"), None) is not None
    return len(digits) == 2 and (is_raised or not gap)


def _likely_mark(whole: str, is_sign_after: bool) -> str:
    """The decimal mark that goes with the mark of the thousands, or else with the place of the currency's sign."""
    if "." in whole:
        return ","
    return "," if is_sign_after and "," not in whole else "."


def _join(element: Element) -> None:
    element.text, element[:] = _joined(element), []


def _late_images(root: Element) -> Iterator[Element]:
    images = [image for image in root.iter("img") if _late_source(image)]
    shared = Counter(source for source, _ in {(image.get("src"), _late_source(image)) for image in images})
    return (image for image in images if shared[image.get("src")] > 1 or _names_no_file(image.get("src")))


def _names_no_file(address: str) -> bool:
    return address.strip() in ("", "#") or address.startswith(("data:", "about:"))


def _late_source(image: Element) -> str:
    """The address that a script is to put in the place of `src`."""
    source = image.get("src")
    if source is None:
        return ""
    return next((address for address in _addresses_of(image) if address != source), "")


def _addresses_of(image: Element) -> Iterator[str]:
    """From the surest: under a telling name, in the <noscript> after the image, or in any attribute."""
    for name, value in image.items():
        if _LATE_SOURCE.match(name) and re.search(r"\w[/.]\w", value):
            yield value
    following = image.getnext()
    if following is not None and following.tag == "noscript":
        yield from following.xpath("img/@src")
    for name, value in image.items():
        if name not in ("alt", "title") and (found := _IMAGE.fullmatch(value)):
            yield found[1]


def _load(image: Element) -> None:
    image.set("src", settable(_late_source(image)))


def _merged_tables(root: Element) -> Iterator[Element]:
    cells = (cell for cell in root.xpath("//@rowspan/..") if _span(cell, "rowspan") > 1)
    # A heading that spans the rows of the head moves no cell of a record.
    rows = (row for row in map(etree._Element.getparent, cells) if row is not None and row.find("td") is not None)
    return iter(dict.fromkeys(table for row in rows for table in islice(row.iterancestors("table"), 1)))


def _span(cell: Element, name: str) -> int:
    span = cell.get(name, "").strip()
    return min(max(int(span), 1), _MOST_ROWS) if span.isdecimal() and len(span) <= _MOST_SPAN_DIGITS else 1


def _repeat_cells(table: Element) -> None:
    for section in (table, *table.iterchildren("thead", "tbody", "tfoot")):
        above: dict[int, tuple[Element, int]] = {}
        for row in section.iterchildren("tr"):
            _fill_row(row, above)


def _fill_row(row: Element, above: dict[int, tuple[Element, int]]) -> None:
    """`above` has, by column, a cell and how many more rows it spans. It is brought up to date for the next row."""
    written = deque(row.iterchildren("td", "th"))
    column, cells = 0, []
    while written or column in above:
        if column in above:
            cell, rows = above.pop(column)
            cell = deepcopy(cell)
        else:
            cell = written.popleft()
            rows = _span(cell, "rowspan")
            cell.attrib.pop("rowspan", None)
        if rows > 1:
            above[column] = (cell, rows - 1)
        cells.append(cell)
        column += _span(cell, "colspan")
    row.extend(cells)


DEVICES = {
    "split figure": Device("now meets a figure that is split over elements", _split_figures, _join),
    "late image": Device(
        "now gives the placeholder of an image that loads later", _late_images, _load, attribute="src"
    ),
    ROWSPAN: Device("now reads a table whose cells span rows", _merged_tables, _repeat_cells),
}
