"""Says why a wrapper does not give a person's values."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from difflib import SequenceMatcher
from heapq import nlargest
from typing import Any, NamedTuple

from ...labelling.candidates import theories_for
from ...labelling.search import Search
from ...page.records import WHOLE_PAGE
from ...page.text import fold, likeness, printable
from ...page.tree import PageTree
from ...values.packing import Item, Path, field_name, is_blank, leaves, same_value, values_at
from ...values.parsing import DATE, numbers_in, numeric_mark, read_date, read_number
from ..documents import ExamplePage, is_url
from ..errors import ExampleError

_MOST_LINES = 10  # of faults in one message
# These keep the search for the nearest text quick on a large page.
_MOST_PIECES = 8  # texts in an element that is compared as a whole
_LONGEST_WITH_NUMBER = 200  # characters of a text in which a number or date is sought
_MOST_DATES = 200
_SHORTLIST = 60  # texts that get the slow comparison
_COMPARED = 500  # characters of each of those


class Fault(NamedTuple):
    """One way in which a wrapper misses an example. It is `off_page` if the page does not even show the value."""

    message: str
    off_page: bool


def faults_of(example: ExamplePage, page: PageTree, made: Sequence[Item], paths: Sequence[Path]) -> Iterator[Fault]:
    """Where the items that a wrapper made differ from those shown, in the fields at `paths`."""
    search = Search(page)
    for index, item in enumerate(example.items):
        ours = nearest_item(item, made, paths)
        for path in _differing(item, ours, paths):
            start = f"{example.place(index)}: {printable(field_name(path))}:"
            lost = [value for value in values_at(item, path) if not is_on_page(search, value)]
            for value in lost:
                yield Fault(f"{start} {not_on_page(value, page)}", True)
            if not lost:
                wanted, given = _listed(values_at(item, path)), _listed(values_at(ours, path))
                yield Fault(f"{start} the example has {wanted}, but the rule that fits best gives {given}.", False)


def nearest_item(item: Item, made: Sequence[Item], paths: Sequence[Path]) -> Item:
    """The made item that differs from this one in the fewest fields, or an empty one."""
    return min(made, key=lambda other: len(_differing(item, other, paths)), default={})


def paths_in(items: Sequence[Item]) -> list[Path]:
    """The paths at which any of the items has a value."""
    return list(dict.fromkeys(path for item in items for path, value in leaves(item) if not is_blank(value)))


def _differing(item: Item, other: Item, paths: Sequence[Path]) -> list[Path]:
    pairs = ((path, values_at(item, path), values_at(other, path)) for path in paths)
    return [path for path, one, two in pairs if len(one) != len(two) or not all(map(same_value, one, two))]


def refusal(faults: Sequence[Fault]) -> ExampleError:
    """The error to raise for these faults.

    If any value is not on its page, only those are named, as they cause other faults.
    """
    lines = [fault.message for fault in faults if fault.off_page] or [fault.message for fault in faults]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"And {len(lines) - _MOST_LINES} more."]
    if not any(fault.off_page for fault in faults):
        lines.append("Take each field from the same place on every page, written in the same way.")
        lines.append("On a page with many records, it can help to give all of them.")
    return ExampleError("\n".join(lines))


def is_on_page(search: Search, value: Any) -> bool:
    """Whether a page shows a value, in any form that a conversion could make it of."""
    return any(
        all(theory.find(search, part, WHOLE_PAGE) for part in theory.parts([value]))
        for theory in theories_for([value], False)
    )


def not_on_page(value: Any, page: PageTree) -> str:
    """The message for a value that a page does not show."""
    message = f"{_listed([value])} is not on the page."
    if isinstance(value, bool):
        return f"{message} Give the words that the page shows, not true or false."
    if isinstance(value, str) and numeric_mark(value):
        message = f"{_listed([value])} is on the page neither as a text nor as a date, with the day or the month first."
    nearest = _nearest_text(value, page)
    message += f" The nearest text is '{printable(nearest, 200)}'." if nearest else " The page has no text."
    if isinstance(value, str):
        message += "".join(_likely_causes(value, nearest, page))
    return message


def _likely_causes(text: str, nearest: str, page: PageTree) -> Iterator[str]:
    if is_url(text) and not is_url(page.url):
        yield " A link can be made absolute only if the page's own URL is given."
    if not text.isascii() and _ascii_part(text) == _ascii_part(nearest):
        yield " If a file is not in the encoding that it declares or seems to have, save it as UTF-8 with a BOM."


def _ascii_part(text: str) -> bytes:
    return fold(text).encode("ascii", "ignore")


def _listed(values: Sequence[Any]) -> str:
    texts = (f"'{value}'" if isinstance(value, str) else str(value) for value in values)
    return ", ".join(printable(text, 200) for text in texts) or "nothing"


def _nearest_text(value: Any, page: PageTree) -> str:
    texts = _texts_of(page)
    short = [text for text in dict.fromkeys(texts) if len(text) < _LONGEST_WITH_NUMBER]
    if near := _nearest_number(value, short) or _nearest_date(value, short):
        return near
    texts += [ref.text for node in range(len(page.tags)) for ref in page.attributes(node) if ref.accessor != "@class"]
    wanted = str(value)
    shortlist = nlargest(_SHORTLIST, dict.fromkeys(texts), key=lambda text: likeness(wanted, text))
    return max(shortlist, key=lambda text: _similarity(fold(wanted)[:_COMPARED], fold(text)[:_COMPARED]), default="")


def _texts_of(page: PageTree) -> list[str]:
    """Each text by itself, and the whole text of each small element."""
    small = (node for node in range(len(page.tags)) if 1 < page.last[node] - page.first[node] <= _MOST_PIECES)
    return [*(ref.text for ref in page.texts), *(page.whole(node).text for node in small)]


def _similarity(wanted: str, text: str) -> float:
    """Also counts how much of the value is in the text, as it may be a part of a longer one."""
    matcher = SequenceMatcher(None, wanted, text, autojunk=False)
    return matcher.ratio() + matcher.find_longest_match().size / (len(wanted) or 1)


def _nearest_number(value: Any, texts: list[str]) -> str:
    """The text whose number is nearest to the value, in any notation; '' if there is none.

    >>> _nearest_number(12, ["£5.00", "£12.50", "In stock"])
    '£12.50'
    """
    if not isinstance(value, int | float | Decimal):
        return ""
    number = Decimal(str(value))
    if not number.is_finite():
        return ""
    undated = (text for text in texts if not re.search(DATE, text))
    amounts = ((read_number(token[0], ""), text) for text in undated for token in numbers_in(text))
    return _nearest([(abs(amount - number), text) for amount, text in amounts if amount is not None])


def _nearest_date(value: Any, texts: list[str]) -> str:
    """The text whose date is nearest to a date or an ISO text, in any notation; '' if there is none."""
    if not isinstance(value, str | date):
        return ""
    with suppress(ValueError):
        day = date.fromisoformat(str(value)[:10])
        dated = [(token[0], text) for text in texts for token in re.finditer(DATE, text)][:_MOST_DATES]
        moments = ((read_date(token, None), text) for token, text in dated)
        return _nearest([(abs(moment.date() - day), text) for moment, text in moments if moment])
    return ""


def _nearest(distances: list[tuple[Any, str]]) -> str:
    return min(distances, key=lambda pair: pair[0], default=(0, ""))[1]
