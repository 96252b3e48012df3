"""The form in which old pages wrote a value, and how to write a new value in it."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from itertools import islice, product
from typing import Literal
from urllib.parse import urljoin, urlsplit

from msgspec import Struct

from ..page.text import shared_start
from .moments import CLOCK, Moment, is_calendar_word, other_words, read_moment
from .parsing import DATE, NUMBER, magnitude, read_as, read_number, settled_mark, shown_order

_AMOUNT = re.compile(rf"(\D{{0,5}}?)({NUMBER})(\D{{0,5}})")
_GROUPING = r"\d(\D)(?=\d{3}(?!\d))"
_CURRENCY = r"[$¢£¤¥\u20a0-\u20cf]"
_TOKEN = re.compile(rf"{DATE}|{CLOCK}|(?:{_CURRENCY} ?)?{NUMBER}(?: ?{_CURRENCY}|%|[^\W\d_]+)?|\w+|.")
_UNIT = rf"(?:[A-Z]{{0,2}}{_CURRENCY}|\b[A-Z]{{3}}\b|%)"
FIGURES = {"number": rf"((?:{_UNIT} ?)?{NUMBER}(?: ?{_UNIT})?)", "date": DATE}  # patterns, by the kind of a form
_SIGNS = {"EUR": "€", "GBP": "£", "JPY": "¥", "CNY": "¥", "INR": "₹", "RUB": "₽", "KRW": "₩"}
_SHORT_UNIT = re.compile(r" ?([^\W\d_]{1,3})\b")
_WORD = re.compile(r"[^\W\d_]+")
_LONGEST_FIGURE, _LONGEST_FRAMED = 40, 200  # characters
_VARIED = 3  # distinct texts that share words by design, and not by chance
_MOST_TEXTS = 60  # that a form is learned from
_MOST_TRIED_PATTERNS, _MOST_PATTERNS = 256, 8  # each token of a date doubles them
_STEM = 4  # letters, by which 'review' and 'reviews' are one word


class Form(Struct, frozen=True, omit_defaults=True):
    """How old pages wrote a date, a number or an address.

    >>> form_of(["03 May 2021", "14 June 2020"], ()).write("2019-02-01", [], "")
    '01 February 2019'
    """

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
        return written if self._is_same_moment(text, written, column) else None

    def _is_same_moment(self, text: str, written: str, column: Sequence[str]) -> bool:
        moment, read_back = read_moment(text, shown_order(column)), read_moment(written, self.day_first)
        if moment is None or read_back is None or moment.parts != read_back.parts:
            return False
        return other_words(text) - {moment.foreign_month} <= other_words(written)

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
        if number is None or _are_other_units(amount[1] + amount[3], before + after):
            return None
        if (amount[1], amount[3]) == (before, after) and self._has_same_marks(amount[2], is_strict):
            return text
        decimal_mark = self.decimal_mark or "."
        marks: dict[int, str] = {ord(","): self.thousands_mark, ord("."): decimal_mark}
        digits = format(number, ",f" if self.decimals is None else f",.{self.decimals}f").translate(marks)
        return before + digits + after if read_number(digits, decimal_mark) == number else None

    def _has_same_marks(self, digits: str, is_strict: bool) -> bool:
        if is_strict and set(re.findall(_GROUPING, digits)) - {self.thousands_mark}:
            return False
        fraction = re.search(r"([.,])\d\d?$", digits)
        return not fraction or self.decimal_mark in ("", fraction[1])

    def _moment(self, text: str, column: Sequence[str]) -> str | None:
        order = shown_order(column)
        if self._could_have_written(text, self.day_first if order is None else order):
            return text
        # In another form, the old order of day and month proves nothing.
        moment = read_moment(text, order)
        if moment is None:
            return None
        written = moment.render(self.patterns[0])
        read_back = read_moment(written or "", self.day_first)
        if read_back is None:
            return None
        return written if all(moment.parts.get(part, 0) == n for part, n in read_back.parts.items()) else None

    def _could_have_written(self, text: str, day_first: bool | None) -> bool:
        moment = read_moment(text, day_first)
        if moment is None:
            return False
        return any(_unpadded(moment.render(pattern)) == _unpadded(text) for pattern in self.patterns)


def _are_other_units(new: str, old: str) -> bool:
    """Whether both texts around a number have a unit, and not the same."""
    return len({_unit(new), _unit(old)} - {""}) > 1


def _unit(text: str) -> str:
    text = text.strip()
    return _SIGNS.get(text, "$" if re.fullmatch(r"[A-Z]{2}D|[A-Z]{0,2}\$", text) else text.lower())


def _exact_unit(amount: str) -> str:
    """What stands around a number, with a currency's code as its sign. A dollar other than the US one has none."""
    unit = re.sub(NUMBER, "", amount).strip()
    return (_SIGNS | {"USD": "$"}).get(unit, unit)


def _unpadded(text: str | None) -> str | None:
    return text and re.sub(r"(?<![\d:])0(?=\d)", "", text)


def form_of(texts: Sequence[str], formats: Collection[str]) -> Form | None:
    """The one form that all these texts have, if any. `formats` are the `strptime` formats in the spider's code."""
    texts = list(dict.fromkeys(texts))[:_MOST_TEXTS]
    if not texts or max(map(len, texts)) > _LONGEST_FIGURE:
        return None
    return _moment_form(texts, [form for form in formats if read_as(texts[0], form)]) or _number_form(texts)


def link_form(texts: Sequence[str]) -> Form | None:
    if all(re.match("https?://", text) for text in texts):
        return Form("url")
    return Form("url", ("/",)) if all(re.match("/[^/]", text) for text in texts) else None


def _number_form(texts: Sequence[str]) -> Form | None:
    amounts = [amount for amount in map(_amount_in, texts) if amount]
    units = {(amount[1], amount[3]) for amount in amounts}
    if len(amounts) < len(texts) or len(units) > 1:
        return None
    before, after = units.pop()
    return _form_of_digits(f"{before}{{}}{after}", [amount[2] for amount in amounts])


def _amount_in(text: str) -> re.Match[str] | None:
    """What stands before the number, the number, and what follows. Digits with a leading zero are a code."""
    amount = _AMOUNT.fullmatch(text)
    if amount is None or re.match(r"0\d", amount[2]) or read_number(text) is None:
        return None
    return amount


def _form_of_digits(pattern: str, numbers: Sequence[str]) -> Form | None:
    decimal_marks: set[str] = set()
    grouping_marks: set[str] = set()
    decimals = set()
    for number in numbers:
        grouping_marks.update(re.findall(_GROUPING, number))
        if fraction := re.search(r"([.,])(\d\d?|\d{4,})$", number):
            decimal_marks.add(fraction[1])
        decimals.add(len(fraction[2]) if fraction else 0)
    grouping_marks -= decimal_marks
    if len(decimal_marks) > 1 or len(grouping_marks) > 1:
        return None
    fixed_decimals = decimals.pop() if len(decimals) == 1 else None
    return Form("number", (pattern,), None, "".join(decimal_marks), "".join(grouping_marks), fixed_decimals)


def _moment_form(texts: list[str], formats: Sequence[str]) -> Form | None:
    order = shown_order(texts)
    if order is None:
        order = _order_in_formats(formats)
    moments = {text: moment for text in texts if (moment := read_moment(text, order))}
    if len(moments) < len(texts):
        return None
    patterns = _patterns_that_write(moments)
    # 'May' may be short or not. The spider's format tells which.
    patterns.sort(key=lambda pattern: not any(("%b" in form) == ("{month_short}" in pattern) for form in formats))
    return Form("date", tuple(patterns[:_MOST_PATTERNS]), order) if patterns else None


def _order_in_formats(formats: Sequence[str]) -> bool | None:
    """Whether the day comes first, by the last `strptime` format that has it and the month as numbers."""
    for form in reversed(formats):
        if "%d" in form and "%m" in form:
            return form.index("%d") < form.index("%m")
    return None


def _patterns_that_write(moments: dict[str, Moment]) -> list[str]:
    first = next(iter(moments.values()))
    patterns = map("".join, islice(product(*first.spellings), _MOST_TRIED_PATTERNS))
    return [pattern for pattern in patterns if all(moment.render(pattern) == text for text, moment in moments.items())]


def frame_of(texts: Sequence[str], literals: Collection[str]) -> tuple[str, str]:
    """The constant text before and after the value in these texts. `literals` are those of the query that gave them.

    >>> frame_of(["In stock (3 left)", "In stock (12 left)", "In stock (7 left)"], ())
    ('In stock (', ' left)')
    """
    texts = list(dict.fromkeys(texts))
    if not texts or max(map(len, texts)) >= _LONGEST_FRAMED:
        return "", ""
    before, after = _constant_ends(texts)
    if _frames_figures(before, after, texts):
        return before, after
    before = _lead_in(before, literals, len(texts))
    after = _tail_in(after, literals) or _closing_mark(before, len(texts))
    if not all(text.endswith(after) for text in texts):
        after = ""
    return (before, after) if min(map(len, texts)) > len(before + after) else ("", "")


def _constant_ends(texts: Sequence[str]) -> tuple[str, str]:
    tokenized = [[token[0] for token in _TOKEN.finditer(text)] for text in texts]
    start = _until_a_value(shared_start(tokenized))
    end = _until_a_value(shared_start([tokens[::-1] for tokens in tokenized]))
    return "".join(start), "".join(reversed(end))


def _until_a_value(tokens: list[str]) -> list[str]:
    """The leading tokens up to the first that is part of a value, however many pages agree on it."""
    for n, token in enumerate(tokens):
        if _has_digits(token) or is_calendar_word(token):
            return tokens[:n]
    return tokens


def _has_digits(text: str) -> bool:
    return any(map(str.isdigit, text))


def _frames_figures(before: str, after: str, texts: Sequence[str]) -> bool:
    if len(texts) < _VARIED or "," in before + after or not _is_set_off(before, after):
        return False
    values = [text[len(before) : len(text) - len(after)] for text in texts]
    return all(len(value) <= _LONGEST_FIGURE and _has_digits(value) for value in values)


def _lead_in(start: str, literals: Collection[str], text_count: int) -> str:
    """The part of the texts' constant start that is surely not of the value."""
    patterns = []
    if literals:
        patterns.append(rf"^.*(?:{'|'.join(map(re.escape, literals))})\W*")
    if text_count > 1:
        patterns.append(r"^[^:]{1,30}: ")  # a caption
    if text_count >= _VARIED:
        patterns.append(r"^[a-z]{2,4} $")  # a word such as 'by'
    for pattern in (*patterns, r"^(?:: ?|[(\[])"):
        if lead := re.match(pattern, start):
            return lead[0]
    return ""


def _tail_in(end: str, literals: Collection[str]) -> str:
    """The part of the texts' constant end that the query spells out, with all that follows."""
    return next((end[end.index(text) :] for text in literals if text.strip() and text in end), "")


def _closing_mark(lead: str, text_count: int) -> str:
    return {"(": ")", "[": "]"}.get(lead[-1:], ":" if text_count >= _VARIED else "")


def _is_set_off(before: str, after: str) -> bool:
    """Whether the words stand apart from the figure, as the letters of a code or the path of a link do not."""
    return (not before or before[-1] in " (#") and (not after or after[0] in " ):")


def in_frame(before: str, value: str, after: str, shown: str, is_parsed: bool, is_taken_alone: bool) -> str | None:
    """A value in its old frame. `shown` is the whole text in which the new page has it.

    Other words around the value may belong to it, as a street or a unit does. Then that text is given as it is,
    unless the callback is known to take the value alone.
    """
    lead, _, tail = shown.partition(value)
    framed = before + value + after
    old, new = _stems(f"{before} {after}"), _stems(f"{lead} {tail}")
    if not new or old <= new:
        return framed
    if lead.rstrip().endswith(":") or before.rstrip().endswith(":"):  # a caption is no part of the value
        return framed
    if _start_with_other_units(after, tail):
        return None if is_parsed else shown
    if is_taken_alone:
        return framed
    return framed if is_parsed and _is_reworded(old, new, tail) else shown


def _is_reworded(old: set[str], new: set[str], tail: str) -> bool:
    """Whether the words around a value are mostly others than before, and no name follows it."""
    return tail == tail.lower() and len(old & new) < len(new) / 2


def _stems(text: str) -> set[str]:
    return {word[:_STEM] for word in _WORD.findall(text.lower())}


def _start_with_other_units(old: str, new: str) -> bool:
    old_unit, new_unit = _SHORT_UNIT.match(old), _SHORT_UNIT.match(new)
    return bool(old_unit and new_unit and old_unit[1].lower() != new_unit[1].lower())
