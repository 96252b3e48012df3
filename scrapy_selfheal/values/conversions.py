"""How a spider turns the text of a page into a value."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from typing import Any, Literal
from urllib.parse import urljoin

from lxml import etree
from msgspec import Struct
from msgspec.structs import replace
from w3lib.url import safe_url_string

from ..page.text import collapse, fold
from ..page.tree import Source, language_of, own_text, text_nodes
from .packing import unpack
from .parsing import holds_time, magnitude, numeric_mark, read_as, read_date, read_number, settled_mark, shown_order

SPACINGS: dict[str, Callable[[list[str]], str]] = {
    "collapse": lambda parts: collapse("".join(parts)),
    "strip": lambda parts: "".join(parts).strip(),
    "raw": "".join,
    "spaced": lambda parts: collapse(" ".join(parts)),
    "spaced-strip": lambda parts: " ".join(parts).strip(),
    "spaced-raw": " ".join,
    "stripped-spaced": lambda parts: " ".join(map(str.strip, parts)),
    "filled-spaced": lambda parts: " ".join(filter(None, map(str.strip, parts))),
    "packed": lambda parts: "".join(map(str.strip, parts)),
    "lines": lambda parts: "\n".join(filter(None, map(str.strip, parts))),
    "lines-raw": "\n".join,
}
CASES: dict[str, Callable[[str], str]] = {
    "": str,
    "lower": str.lower,
    "upper": str.upper,
    "title": str.title,
    "capitalize": str.capitalize,
}


class Conversion(Struct, frozen=True, omit_defaults=True):
    """One way from a text to a value.

    >>> Conversion("number", "int", scale=100).apply(None, "£12.50", False, "")
    1250
    """

    kind: Literal["text", "url", "number", "date", "outer html", "inner html", "lookup"] = "text"
    type: str = "str"
    spacing: str = "collapse"
    case: str = ""
    quoted: bool = False  # URLs
    bare: bool = False  # URLs: without query and fragment
    decimal_mark: str = ""  # numbers: the marks that are decimal in '1.234' and '1,234'
    scale: int = 1
    abbreviations: Literal["unseen", "ignored", "expanded"] = "unseen"  # the K of '78K'
    format: str = ""  # dates and numbers given as strings
    written: str = ""  # dates: a strptime format for unusual ones; only wrappers of the first release have one
    day_first: bool | None = None
    date_mark: str = ""  # the separator that day_first was learned with
    utc_offset: int | None = None  # seconds
    timed: bool = False  # dates: a text without the time of day will not do
    unescaped: bool = False  # inner HTML: its own text as it reads, as joining `node()` gives
    opens: str = ""  # HTML: the tag of the element's first child, if it was always the same
    table: tuple[tuple[str, str], ...] = ()  # look-ups: folded text, packed value

    def apply(self, source: Source, text: str, was_cut: bool, base: str) -> Any:
        """The value for a string of a page, or None if it has none. `was_cut`: a pattern gave `text`."""
        if self.kind == "text":
            return self._text(source, text, was_cut)
        if self.kind == "url":
            return self._url(text, base)
        if self.kind == "number":
            return self._number(text)
        if self.kind == "date":
            return self._date(text, "" if source is None else language_of(source))
        if self.kind == "lookup":
            packed = dict(self.table).get(fold(text))
            return None if packed is None else unpack(packed)
        return None if isinstance(source, str) else self._html(source)

    def adapted(self, texts: list[str]) -> Conversion:
        """The conversion for a layout that writes the field as in these texts."""
        if self.kind == "number" and self.type != "int":
            mark = settled_mark(texts, self.decimal_mark)
            return self if mark == self.decimal_mark else replace(self, decimal_mark=mark)
        if self.kind != "date":
            return self
        mark, order = next(filter(None, map(numeric_mark, texts)), ""), shown_order(texts)
        return self if order is None else replace(self, day_first=order, date_mark=mark)

    def _text(self, source: Source, text: str, was_cut: bool) -> str:
        if not was_cut and self.spacing != "collapse":
            text = SPACINGS[self.spacing](text_nodes(source))
        return CASES[self.case](text) if self.case else text

    def _url(self, text: str, base: str) -> str | None:
        try:
            url = urljoin(base, text)
            if self.bare:
                url = url.partition("#")[0].partition("?")[0]
            return safe_url_string(url) if self.quoted else url
        except ValueError:
            return None

    def _number(self, text: str) -> Any:
        number = read_number(text, self.decimal_mark)
        if number is None:
            return None
        if (factor := magnitude(text)) > 1 and self.abbreviations != "ignored":
            if self.abbreviations == "unseen":
                return None  # a rounded figure is not the number
            number *= factor
        return self._typed_number(number * self.scale)

    def _typed_number(self, number: Decimal) -> Any:
        if self.type == "int":
            return int(number) if number == int(number) else None
        if self.type == "str":
            return str(float(number)) if self.format == "float" else format(number, self.format or "f")
        return float(number) if self.type == "float" else number

    def _date(self, text: str, language: str) -> Any:
        moment = self._read_date(text, language)
        if moment is None:
            return None
        moment = self._in_spiders_zone(moment)
        if self.type == "str":
            form = self.format.replace("%-d", str(moment.day)).replace("%-m", str(moment.month))  # Windows has neither
            return moment.strftime(form) if form else moment.isoformat()
        return moment.date() if self.type == "date" else moment

    def _read_date(self, text: str, language: str) -> datetime | None:
        if self.written and (moment := read_as(text, self.written)):
            return moment
        if self.timed and not holds_time(text):
            return None  # it would be midnight
        moment = read_date(text, self.day_first if numeric_mark(text) == self.date_mark else None, language)
        if moment and self.written and "%d" not in self.written:
            return moment.replace(day=1)  # a spider that read only months gave their first days
        return moment

    def _in_spiders_zone(self, moment: datetime) -> datetime:
        if self.utc_offset is None:
            return moment.replace(tzinfo=None)
        zone = timezone(timedelta(seconds=self.utc_offset))
        if moment.tzinfo is None:
            return moment.replace(tzinfo=zone)
        # A format of the spider's may spell the zone out, as in '%H:%M:%SZ'.
        has_fixed_zone = self.format and "%z" not in self.format
        return moment.astimezone(zone) if has_fixed_zone else moment

    def _html(self, element: Source) -> str:
        # The text of a lone paragraph is also that of the element around it, which is the one that the spider took.
        if self.opens and element.tag == self.opens and _fills_its_parent(element):
            element = element.getparent()
        html = _serialized(element)
        if self.unescaped:
            html = _joined_nodes(element)
        elif self.kind == "inner html":
            html = html[html.find(">") + 1 : html.rfind("<")]
        return html.strip() if self.spacing == "strip" else html


def _fills_its_parent(element: Source) -> bool:
    parent = element.getparent()
    return parent is not None and len(parent) == 1 and not own_text(parent)


def _joined_nodes(element: Source) -> str:
    """Its children as HTML, between its own texts as they read."""
    return (element.text or "") + "".join(_serialized(child) + (child.tail or "") for child in element)


def _serialized(element: Source) -> str:
    return etree.tostring(element, method="html", encoding="unicode", with_tail=False)
