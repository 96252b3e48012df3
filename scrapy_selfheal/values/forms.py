"""The form in which old pages wrote a value, and how to write a new value in it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from datetime import date
from itertools import islice, product
from typing import Literal
from urllib.parse import urljoin, urlsplit

from msgspec import Struct

from ..page.text import shared_start
from .parsing import (
    DATE,
    ENGLISH_MONTHS,
    NUMBER,
    magnitude,
    month_number,
    read_as,
    read_number,
    settled_mark,
    shown_order,
)

_MONTHS = [name.capitalize() for name in ENGLISH_MONTHS]
_DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_CLOCK = r"(?P<hour>\d\d?)(?=:\d\d| ?[AaPp]\.?[Mm]\b)(?::(?P<minute>\d\d)(?::(?P<second>\d\d))?)?"
_HALF = r"(?P<half> ?[AaPp](?:\.[Mm]\.|[Mm]?\b))?"
_MOMENT_TOKEN = re.compile(rf"{_CLOCK}{_HALF}|(?P<number>\d+)(?P<ordinal>st|nd|rd|th)?|(?P<word>[^\W\d_]+)|.")
_AMOUNT = re.compile(rf"(\D{{0,5}}?)({NUMBER})(\D{{0,5}})")
_GROUPING = r"\d(\D)(?=\d{3}(?!\d))"
_CURRENCY = r"[$¢£¤¥\u20a0-\u20cf]"
_TOKEN = re.compile(rf"{DATE}|{_CLOCK}{_HALF}|(?:{_CURRENCY} ?)?{NUMBER}(?: ?{_CURRENCY}|%|[^\W\d_]+)?|\w+|.")
_UNIT = rf"(?:[A-Z]{{0,2}}{_CURRENCY}|\b[A-Z]{{3}}\b|%)"
FIGURES = {"number": rf"((?:{_UNIT} ?)?{NUMBER}(?: ?{_UNIT})?)", "date": DATE}  # patterns, by the kind of a form
_SIGNS = {"EUR": "€", "GBP": "£", "JPY": "¥", "CNY": "¥", "INR": "₹", "RUB": "₽", "KRW": "₩"}
_LINKING_WORDS = ("T", "at", "de", "of")  # as `DATE` has them
_LONGEST_FIGURE = 40
_VARIED = 3  # distinct texts that share words by design, and not by chance

Moment = dict[str, int]  # some of year, month, day, hour, minute, second


class Form(Struct, frozen=True, omit_defaults=True):
    kind: Literal["date", "number", "url"]
    patterns: tuple[str, ...] = ()  # for `str.format`; each writes all the old texts. The first is used
    day_first: bool | None = None
    decimal_mark: str = ""
    thousands_mark: str = ""
    decimals: int | None = None  # if always the same

    def write(self, text: str, column: Sequence[str], base: str, is_strict: bool = True) -> str | None:
        """The same value in this form, or None if the form cannot hold it. `column` are the texts like this one.

        Unless `is_strict`, a number may keep a mark for thousands that no old one was large enough to show.
        """
        if self.kind == "url":
            return self._url(text, base)
        return self._number(text, column, is_strict) if self.kind == "number" else self._moment(text, column)

    def restate(self, text: str, column: Sequence[str]) -> str | None:
        """The same date or number in this form, if it then says no less and no more than the text does."""
        written = self.write(text, column, "", is_strict=False)
        if written is None or written == text:
            return written
        if self.kind == "number":
            return written if _exact_unit(text) == _exact_unit(written) else None
        own, back = _read_moment(text, shown_order(list(column))), _read_moment(written, self.day_first)
        is_same = own is not None and back is not None and own[0] == back[0]
        return written if is_same and _other_words(text, own[2] if own else "") <= _other_words(written, "") else None

    def _url(self, text: str, base: str) -> str | None:
        try:
            url = urljoin(base, text)
            origin = "{0.scheme}://{0.netloc}".format(urlsplit(base))
        except ValueError:
            return None
        return url.removeprefix(origin) if self.patterns == ("/",) and url.startswith(origin + "/") else url

    def _number(self, text: str, column: Sequence[str], is_strict: bool) -> str | None:
        amount, (before, _, after) = _AMOUNT.fullmatch(text), self.patterns[0].partition("{}")
        if amount is None or magnitude(text) > 1:
            return None
        number = read_number(text, settled_mark(column, self.decimal_mark))
        unit, old_unit = _unit(amount[1] + amount[3]), _unit(before + after)
        if number is None or (unit and old_unit and unit != old_unit):
            return None
        fraction = re.search(r"([.,])\d\d?$", amount[2])
        grouping = set(re.findall(_GROUPING, amount[2])) - {self.thousands_mark} if is_strict else ()
        has_marks = not grouping and (not fraction or self.decimal_mark in ("", fraction[1]))
        if (amount[1], amount[3]) == (before, after) and has_marks:
            return text
        marks: dict[int, str] = {ord(","): self.thousands_mark, ord("."): self.decimal_mark or "."}
        digits = format(number, ",f" if self.decimals is None else f",.{self.decimals}f").translate(marks)
        return before + digits + after if read_number(digits, self.decimal_mark or ".") == number else None

    def _moment(self, text: str, column: Sequence[str]) -> str | None:
        shown = shown_order(list(column))
        own = _read_moment(text, self.day_first if shown is None else shown)
        if own and any(_unpadded(_render(pattern, own[0], own[2])) == _unpadded(text) for pattern in self.patterns):
            return text
        # In another form, the old order of day and month proves nothing.
        own = _read_moment(text, shown)
        written = _render(self.patterns[0], own[0], own[2]) if own else None
        back = _read_moment(written, self.day_first) if written else None
        return written if own and back and all(own[0].get(key, 0) == held for key, held in back[0].items()) else None


def _unit(text: str) -> str:
    text = text.strip()
    return _SIGNS.get(text, "$" if re.fullmatch(r"[A-Z]{2}D|[A-Z]{0,2}\$", text) else text.lower())


def _exact_unit(amount: str) -> str:
    """What stands around a number, with a currency's code as its sign. A dollar other than the US one has none."""
    unit = re.sub(NUMBER, "", amount).strip()
    return (_SIGNS | {"USD": "$"}).get(unit, unit)


def _other_words(text: str, month: str) -> set[str]:
    """The words of a text that are no part of its date or time, such as 'Cancelled' or a time zone."""
    words = {token["word"] for token in _MOMENT_TOKEN.finditer(text) if token["word"]} - {month, *_LINKING_WORDS}
    return {word for word in words if not _named(word, _DAYS) and not _named(word, _MONTHS)}


def _unpadded(text: str | None) -> str | None:
    return text and re.sub(r"(?<![\d:])0(?=\d)", "", text)


def form_of(texts: Sequence[str], formats: Collection[str]) -> Form | None:
    """The one form that all these texts have, if any. `formats` are the `strptime` formats in the spider's code."""
    texts = list(dict.fromkeys(texts))[:60]
    if not texts or max(map(len, texts)) > _LONGEST_FIGURE:
        return None
    return _moment_form(texts, [form for form in formats if read_as(texts[0], form)]) or _number_form(texts)


def link_form(texts: Sequence[str]) -> Form | None:
    if all(re.match("https?://", text) for text in texts):
        return Form("url")
    return Form("url", ("/",)) if all(re.match("/[^/]", text) for text in texts) else None


def _number_form(texts: Sequence[str]) -> Form | None:
    amounts = [amount for amount in map(_AMOUNT.fullmatch, texts) if amount and not re.match(r"0\d", amount[2])]
    if len(amounts) < len(texts) or len({(amount[1], amount[3]) for amount in amounts}) > 1:
        return None
    fractions = [re.search(r"([.,])(\d\d?|\d{4,})$", amount[2]) for amount in amounts]
    marks, sizes = {f[1] for f in fractions if f}, {len(f[2]) if f else 0 for f in fractions}
    grouping = {mark for amount in amounts for mark in re.findall(_GROUPING, amount[2])} - marks
    if len(marks) > 1 or len(grouping) > 1 or any(read_number(text) is None for text in texts):
        return None
    pattern, decimals = f"{amounts[0][1]}{{}}{amounts[0][3]}", sizes.pop() if len(sizes) == 1 else None
    return Form("number", (pattern,), None, "".join(marks), "".join(grouping), decimals)


def _moment_form(texts: list[str], formats: Sequence[str]) -> Form | None:
    order = shown_order(texts)
    for form in formats if order is None else ():
        order = form.index("%d") < form.index("%m") if "%d" in form and "%m" in form else order
    moments = [moment for text in texts if (moment := _read_moment(text, order))]
    if len(moments) < len(texts):
        return None
    patterns = [
        pattern
        for pattern in ("".join(parts) for parts in islice(product(*moments[0][1]), 256))
        if all(_render(pattern, moment, word) == text for (moment, _, word), text in zip(moments, texts, strict=True))
    ]
    patterns.sort(key=lambda pattern: not any(("%b" in form) == ("{month_short}" in pattern) for form in formats))
    return Form("date", tuple(patterns[:8]), order) if patterns else None


def _named(word: str, names: list[str]) -> int:
    return next((n for n, name in enumerate(names, 1) if len(word) > 2 and name.lower().startswith(word.lower())), 0)


def _read_moment(text: str, day_first: bool | None) -> tuple[Moment, list[list[str]], str] | None:
    """The parts of a date or a time; the ways to write each of its tokens; and its month's name, if not in English."""
    tokens, moment, foreign = list(_MOMENT_TOKEN.finditer(text)), Moment(), ""
    ways = [[token[0].replace("{", "{{").replace("}", "}}")] for token in tokens]
    numbers = [n for n, token in enumerate(tokens) if token["number"]]
    for n, token in enumerate(tokens):
        if token["hour"]:
            if "hour" in moment:
                return None
            ways[n] = list(_clock(token, moment))
        elif token["word"] and _named(token[0], _DAYS):
            ways[n] = ["{weekday_name}", "{weekday_short}"]
        elif token["word"] and (month := _named(token[0], _MONTHS)):
            moment["month"], ways[n] = month, ["{month_name}", "{month_short}"]
        elif token["word"] and len(token[0]) > 2 and len(numbers) == 2 and (month := month_number(token[0])):
            moment["month"], ways[n], foreign = month, ["{foreign}"], token[0]
    sizes = [len(tokens[n]["number"]) for n in numbers]
    if "month" in moment:
        roles = ["year" if size == 4 or (k and 4 not in sizes) else "day" for k, size in enumerate(sizes)]
    elif len(numbers) == 3 and sizes[0] == 4:
        roles = ["year", "month", "day"]
    elif len(numbers) == 3:
        one, two = (int(tokens[n]["number"]) for n in numbers[:2])
        day_first = True if one > 12 else False if two > 12 else day_first
        if day_first is None and one != two and "." not in text[: tokens[numbers[1]].start()]:
            return None
        roles = ["month", "day", "year"] if day_first is False else ["day", "month", "year"]
    else:
        roles = []
    if len(set(roles)) != len(numbers) or not (numbers or "hour" in moment) or any(size > 4 for size in sizes):
        return None
    for n, role, size in zip(numbers, roles, sizes, strict=True):
        moment[role] = int(tokens[n]["number"])
        ways[n] = [f"{{{role}{pad}}}" + ("{ordinal}" if tokens[n]["ordinal"] else "") for pad in ("", ":02")]
        if role == "year" and size == 2:
            moment[role], ways[n] = moment[role] + (2000 if moment[role] < 69 else 1900), ["{year_short:02}"]
    try:
        date(moment.get("year", 2000), moment.get("month", 1), moment.get("day", 1))
    except ValueError:
        return None
    return (moment, ways, foreign) if moment.get("hour", 0) < 24 and moment.get("minute", 0) < 60 else None


def _clock(token: re.Match[str], moment: Moment) -> Iterator[str]:
    """Adds a time of day to a moment. Yields the ways to write it."""
    hour, half = int(token["hour"]), token["half"] or ""
    moment["hour"] = hour % 12 + 12 * ("p" in half.lower()) if half else hour
    moment |= {"minute": int(token["minute"] or 0), "second": int(token["second"] or 0)}
    rest = "".join(f":{{{part}:02}}" for part in ("minute", "second") if token[part])
    rest += re.sub("[AaPp]", lambda letter: "{HALF}" if letter[0].isupper() else "{half}", half)
    yield from (f"{{{'hour12' if half else 'hour'}{pad}}}{rest}" for pad in ("", ":02"))


def _render(pattern: str, moment: Moment, foreign: str) -> str | None:
    """None if the moment lacks a part that the pattern shows."""
    parts: dict[str, int | str] = {**moment, **({"foreign": foreign} if foreign else {})}
    if month := moment.get("month"):
        parts |= {"month_name": _MONTHS[month - 1], "month_short": _MONTHS[month - 1][:3]}
    if day := moment.get("day"):
        parts["ordinal"] = "th" if 10 < day < 14 else {1: "st", 2: "nd", 3: "rd"}.get(day % 10, "th")
    if year := moment.get("year"):
        parts["year_short"] = year % 100
    if year and month and day:
        weekday = _DAYS[date(year, month, day).weekday()]
        parts |= {"weekday_name": weekday, "weekday_short": weekday[:3]}
    if (hour := moment.get("hour")) is not None:
        parts |= {"hour12": hour % 12 or 12, "half": "ap"[hour > 11], "HALF": "AP"[hour > 11]}
    try:
        return pattern.format_map(parts)
    except KeyError:
        return None


def frame_of(texts: Sequence[str], literals: Collection[str]) -> tuple[str, str]:
    """The constant text before and after the value in these texts. `literals` are those of the query that gave them."""
    distinct = [[token[0] for token in _TOKEN.finditer(text)] for text in dict.fromkeys(texts) if len(text) < 200]
    if not distinct or len(distinct) < len(set(texts)):
        return "", ""
    before = "".join(_constant(shared_start(distinct)))
    after = "".join(_constant(shared_start([tokens[::-1] for tokens in distinct]))[::-1])
    values = [text[len(before) : len(text) - len(after)] for text in texts]
    is_figure = all(value[:1] and len(value) <= _LONGEST_FIGURE and any(map(str.isdigit, value)) for value in values)
    if is_figure and len(distinct) >= _VARIED and "," not in before + after and _is_set_off(before, after):
        return before, after
    leads = [rf"^.*(?:{'|'.join(map(re.escape, literals))})\W*"] if literals else []
    # A caption needs two texts to show that it is one, and a word such as 'by' needs more.
    leads += [r"^[^:]{1,30}: ", r"^[a-z]{2,4} $"][: len(distinct) - 1]
    lead = next(filter(None, (re.match(pattern, before) for pattern in (*leads, r"^(?:: ?|[(\[])"))), None)
    before = lead[0] if lead else ""
    tail = next((after[after.index(text) :] for text in literals if text.strip() and text in after), "")
    after = tail or {"(": ")", "[": "]"}.get(before[-1:], ":" if len(distinct) >= _VARIED else "")
    after = after if all(text.endswith(after) for text in texts) else ""
    return (before, after) if all(len(text) > len(before + after) for text in texts) else ("", "")


def _constant(tokens: Sequence[str]) -> list[str]:
    """The leading tokens up to the first that is part of a value, however many pages agree on it."""
    kept = []
    for token in tokens:
        if any(map(str.isdigit, token)) or _named(token, _MONTHS) or _named(token, _DAYS):
            break
        kept.append(token)
    return kept


def _is_set_off(before: str, after: str) -> bool:
    """Whether the words stand apart from the figure, as the letters of a code or the path of a link do not."""
    return (not before or before[-1] in " (#") and (not after or after[0] in " ):")


def in_frame(before: str, value: str, after: str, shown: str, is_parsed: bool, is_taken_alone: bool) -> str | None:
    """A value in its old frame. `shown` is the whole text in which the new page has it.

    Other words around the value may belong to it, as a street or a unit does. Then that text is given as it is,
    unless the callback is known to take the value alone.
    """
    lead, _, tail = shown.partition(value)
    if not (before or after) or not re.search(r"[^\W\d_]", lead + tail):
        return before + value + after
    old, new = (
        {word[:4] for word in re.findall(r"[^\W\d_]+", text.lower())}
        for text in (before + " " + after, lead + " " + tail)
    )
    if old <= new or lead.rstrip().endswith(":") or before.rstrip().endswith(":") or not old:
        return before + value + after
    units = [re.match(r" ?([^\W\d_]{1,3})\b", text) for text in (after, tail)]
    if units[0] and units[1] and units[0][1].lower() != units[1][1].lower():
        return None if is_parsed else shown
    is_reworded = is_parsed and tail == tail.lower() and len(old & new) < len(new) / 2
    return before + value + after if is_taken_alone or is_reworded else shown
