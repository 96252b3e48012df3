"""Takes a date or a time apart token by token, so that another can be written in just the same way.

`parsing.read_date` finds a whole date in a longer text. Here the text is the moment, and may lack any part.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from datetime import date

from .parsing import ENGLISH_MONTHS, day_comes_first, full_year, hour_of_day, month_number

_MONTHS = [name.capitalize() for name in ENGLISH_MONTHS]
_DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
CLOCK = (
    r"(?P<hour>\d\d?)(?=:\d\d| ?[AaPp]\.?[Mm]\b)(?::(?P<minute>\d\d)(?::(?P<second>\d\d))?)?"
    r"(?P<half> ?[AaPp](?:\.[Mm]\.|[Mm]?\b))?"
)
_TOKEN = re.compile(rf"{CLOCK}|(?P<number>\d+)(?P<ordinal>st|nd|rd|th)?|(?P<word>[^\W\d_]+)|.")
_LINKING_WORDS = ("T", "at", "de", "of")  # as `parsing.DATE` has them
_SHORT_NAME = 3  # letters, as in 'Jan' and 'Mon'
_YEAR_DIGITS = 4
_PADDINGS = ("", ":02")


@dataclass
class Moment:
    """A date, a time of day or both, as one text has written it.

    >>> moment = read_moment("3 May 2021", None)
    >>> moment.spellings[0], moment.render("{year}-{month:02}-{day:02}")
    (['{day}', '{day:02}'], '2021-05-03')
    """

    parts: dict[str, int] = field(default_factory=dict)  # some of year, month, day, hour, minute, second
    spellings: list[list[str]] = field(default_factory=list)  # for each token, the patterns that may have written it
    foreign_month: str = ""  # the month's name, if it is not English

    def render(self, pattern: str) -> str | None:
        """None if the moment lacks a part that the pattern shows."""
        try:
            return pattern.format_map({**self.parts, **self._date_words(), **self._clock_words()})
        except KeyError:
            return None

    def _date_words(self) -> dict[str, int | str]:
        year, month, day = map(self.parts.get, ("year", "month", "day"))
        words: dict[str, int | str] = {}
        if self.foreign_month:
            words["foreign"] = self.foreign_month
        if month:
            words |= {"month_name": _MONTHS[month - 1], "month_short": _MONTHS[month - 1][:_SHORT_NAME]}
        if day:
            words["ordinal"] = "th" if day in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(day % 10, "th")
        if year:
            words["year_short"] = year % 100
        if year and month and day:
            weekday = _DAYS[date(year, month, day).weekday()]
            words |= {"weekday_name": weekday, "weekday_short": weekday[:_SHORT_NAME]}
        return words

    def _clock_words(self) -> dict[str, int | str]:
        if "hour" not in self.parts:
            return {}
        half = "a" if self.parts["hour"] < 12 else "p"
        return {"hour12": self.parts["hour"] % 12 or 12, "half": half, "HALF": half.upper()}

    def exists(self) -> bool:
        parts = self.parts
        try:
            date(parts.get("year", 2000), parts.get("month", 1), parts.get("day", 1))  # 2000 has a 29 February
        except ValueError:
            return False
        return parts.get("hour", 0) < 24 and parts.get("minute", 0) < 60


def read_moment(text: str, day_first: bool | None) -> Moment | None:
    """None unless the text has one date or time, and each of its numbers is a part of that."""
    tokens = list(_TOKEN.finditer(text))
    numbers = [token for token in tokens if token["number"]]
    clocks = sum(bool(token["hour"]) for token in tokens)
    if clocks > 1 or clocks + len(numbers) == 0:
        return None
    moment = Moment()
    moment.spellings = [_read_token(token, moment, may_be_foreign=len(numbers) == 2) for token in tokens]
    roles = _roles_of(numbers, "month" in moment.parts, day_first)
    if len(set(roles)) != len(numbers):
        return None
    for token, role in zip(numbers, roles, strict=True):
        moment.spellings[tokens.index(token)] = _read_number(token, role, moment)
    return moment if moment.exists() else None


def _read_token(token: re.Match[str], moment: Moment, may_be_foreign: bool) -> list[str]:
    """Adds a time of day or a month's name to the moment. Returns the token's spellings."""
    if token["hour"]:
        return _read_clock(token, moment)
    word = token["word"] or ""
    if _position_of(word, _DAYS):
        return ["{weekday_name}", "{weekday_short}"]
    if month := _position_of(word, _MONTHS):
        moment.parts["month"] = month
        return ["{month_name}", "{month_short}"]
    if may_be_foreign and len(word) >= _SHORT_NAME and (month := month_number(word)):
        moment.parts["month"], moment.foreign_month = month, word
        return ["{foreign}"]
    return [token[0].replace("{", "{{").replace("}", "}}")]


def _read_clock(token: re.Match[str], moment: Moment) -> list[str]:
    half = token["half"] or ""
    moment.parts["hour"] = hour_of_day(int(token["hour"]), half)
    rest = ""
    for part in ("minute", "second"):
        moment.parts[part] = int(token[part] or 0)
        if token[part]:
            rest += f":{{{part}:02}}"
    rest += re.sub("[AaPp]", lambda letter: "{HALF}" if letter[0].isupper() else "{half}", half)
    hour = "hour12" if half else "hour"
    return [f"{{{hour}{padding}}}{rest}" for padding in _PADDINGS]


def _read_number(token: re.Match[str], role: str, moment: Moment) -> list[str]:
    digits = token["number"]
    if role == "year" and len(digits) == 2:
        moment.parts[role] = full_year(int(digits))
        return ["{year_short:02}"]
    moment.parts[role] = int(digits)
    ending = "{ordinal}" if token["ordinal"] else ""
    return [f"{{{role}{padding}}}{ending}" for padding in _PADDINGS]


def _roles_of(numbers: list[re.Match[str]], has_named_month: bool, day_first: bool | None) -> list[str]:
    """Which part of a date each number is; empty if that cannot be told."""
    sizes = [len(token["number"]) for token in numbers]
    if max(sizes, default=0) > _YEAR_DIGITS:
        return []
    if has_named_month:
        return _roles_beside_a_month(sizes)
    if len(numbers) != 3:
        return []
    if sizes[0] == _YEAR_DIGITS:
        return ["year", "month", "day"]
    first, second, _ = numbers
    has_dots = "." in second.string[: second.start()]
    order = day_comes_first(int(first["number"]), int(second["number"]), day_first, has_dots)
    if order is None:
        return []
    return ["day", "month", "year"] if order else ["month", "day", "year"]


def _roles_beside_a_month(sizes: list[int]) -> list[str]:
    if _YEAR_DIGITS in sizes:
        return ["year" if size == _YEAR_DIGITS else "day" for size in sizes]
    return ["day", "year"][: len(sizes)]


def _position_of(word: str, names: list[str]) -> int:
    """From 1, of the name that the word is or abbreviates; else 0."""
    if len(word) < _SHORT_NAME:
        return 0
    return next((n for n, name in enumerate(names, 1) if name.lower().startswith(word.lower())), 0)


def is_calendar_word(word: str) -> bool:
    """Whether it names a month or a day of the week in English."""
    return bool(_position_of(word, _MONTHS) or _position_of(word, _DAYS))


def other_words(text: str) -> set[str]:
    """The words of a text that are no part of an English date or time.

    >>> other_words("Mon, 3 May 2021 at 9 pm (cancelled)")
    {'cancelled'}
    """
    words = {token["word"] for token in _TOKEN.finditer(text) if token["word"]}
    return {word for word in words if word not in _LINKING_WORDS and not is_calendar_word(word)}
