"""How a spider turns the text of a page into a value."""

from __future__ import annotations

from collections.abc import Callable
from datetime import timedelta, timezone
from typing import Any, Literal
from urllib.parse import urljoin

from lxml import etree
from msgspec import Struct
from msgspec.structs import replace
from w3lib.url import safe_url_string

from ..page.text import collapse, fold
from ..page.tree import Source, text_nodes
from .dates import numeric_mark, read_date, shown_order
from .numbers import magnitude, read_number
from .values import unpack

SPACINGS: dict[str, Callable[[list[str]], str]] = {
    "collapse": lambda parts: collapse("".join(parts)),
    "strip": lambda parts: "".join(parts).strip(),
    "raw": "".join,
    "spaced": lambda parts: collapse(" ".join(parts)),
    "spaced-strip": lambda parts: " ".join(parts).strip(),
    "spaced-raw": " ".join,
    "stripped-spaced": lambda parts: " ".join(map(str.strip, parts)),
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
    kind: Literal["text", "url", "number", "date", "outer html", "inner html", "lookup"] = "text"
    type: str = "str"
    spacing: str = "collapse"
    case: str = ""
    quoted: bool = False  # URLs
    decimal_mark: str = ""  # numbers: what '1.234' means
    scale: int = 1
    abbreviations: Literal["unseen", "ignored", "expanded"] = "unseen"  # the K of '78K'
    format: str = ""  # dates and numbers given as strings
    day_first: bool | None = None
    date_mark: str = ""  # the separator that day_first was learned with
    utc_offset: int | None = None  # seconds
    table: tuple[tuple[str, str], ...] = ()  # look-ups: folded text, packed value

    def apply(self, source: Source, text: str, was_cut: bool, base: str) -> Any:
        """The value for a string of a page, or None if it has none. `text` is collapsed, and cut if `was_cut`."""
        if self.kind == "text":
            if not was_cut and self.spacing != "collapse":
                text = SPACINGS[self.spacing](text_nodes(source))
            return CASES[self.case](text) if self.case else text
        if self.kind == "url":
            try:
                url = urljoin(base, text)
                return safe_url_string(url) if self.quoted else url
            except ValueError:
                return None
        if self.kind == "number":
            return self._number(text)
        if self.kind == "date":
            return self._date(text)
        if self.kind == "lookup":
            packed = dict(self.table).get(fold(text))
            return None if packed is None else unpack(packed)
        return None if isinstance(source, str) else self._html(source)

    def adapted(self, texts: list[str]) -> Conversion:
        """The conversion for a layout that writes the field as in these texts."""
        if self.kind != "date":
            return self
        mark, order = next(filter(None, map(numeric_mark, texts)), ""), shown_order(texts)
        return self if order is None else replace(self, day_first=order, date_mark=mark)

    def _number(self, text: str) -> Any:
        number = read_number(text, self.decimal_mark)
        if number is None:
            return None
        if (factor := magnitude(text)) > 1 and self.abbreviations != "ignored":
            if self.abbreviations == "unseen":
                return None  # a rounded figure is not the number
            number *= factor
        number *= self.scale
        if self.type == "int":
            return int(number) if number == int(number) else None
        if self.type == "str":
            return format(number, self.format or "f")
        return float(number) if self.type == "float" else number

    def _date(self, text: str) -> Any:
        moment = read_date(text, self.day_first if numeric_mark(text) == self.date_mark else None)
        if moment is None:
            return None
        if self.utc_offset is not None and moment.tzinfo is None:
            moment = moment.replace(tzinfo=timezone(timedelta(seconds=self.utc_offset)))
        if self.type == "str":
            return moment.strftime(self.format) if self.format else moment.isoformat()
        return moment.date() if self.type == "date" else moment

    def _html(self, element: Source) -> str:
        html: str = etree.tostring(element, method="html", encoding="unicode", with_tail=False)
        if self.kind == "inner html":
            html = html[html.find(">") + 1 : html.rfind("<")]
        return html.strip() if self.spacing == "strip" else html
