"""What a site says: its fields, its made-up records, and the formats that a value can take."""

from __future__ import annotations

import tomllib
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

VOCABULARY = tomllib.loads(Path(__file__).with_name("vocabulary.toml").read_text("utf-8"))
LANGUAGES = list(VOCABULARY["languages"])
FORMATS = 6
FORMATTED_KINDS = {"price", "large_price", "date", "time", "count", "rating"}
LIST_KINDS = {"words", "people"}
MARKUP_KINDS = {"link", "image", "prose", *LIST_KINDS}
"""Kinds that need elements of their own, so cannot be part of a longer string."""

Record = dict[str, Any]


class Prose(NamedTuple):
    start: str
    stressed: str
    end: str


@dataclass(frozen=True)
class Field:
    name: str
    kind: str
    labels: tuple[str, ...]
    english: tuple[str, ...]
    presence: float


class ValueProfile:
    def __init__(self, rng: Random) -> None:
        self.domain: str = rng.choice(list(VOCABULARY["domains"]))
        self.language: str = rng.choice(["en"] * 4 + LANGUAGES)
        topic = VOCABULARY["domains"][self.domain]
        self._phrases: dict[str, str] = VOCABULARY["languages"][self.language]
        self._space = "" if self.language == "ja" else " "
        self._words = self._phrases["words"].split()
        self._identifiers = topic["words"].split()
        if self.language == "en":
            self._words += self._identifiers * 2
        self._title_case = self.language == "en" and rng.random() < 0.5
        self._currency = rng.choice(self.phrases("currencies")).split()
        self._epoch = date(2015, 1, 1) + timedelta(rng.randrange(3000))
        self.site_name = self.name(rng)
        self.fields = [self._field(spec) for spec in topic["fields"].split()]
        self._codes = {
            field.name: rng.choice(["@@-####", "#######", "##-@@-#####", "@###@#", "20##/###", "@@@ ##.###"])
            for field in self.fields
        }
        self._choices = {
            name: topic[name].split("/") if self.language == "en" else [self.words(rng, 1, 2) for _ in range(4)]
            for name in ("category", "status")
            if name in topic
        }

    def _field(self, spec: str) -> Field:
        name = spec.rstrip("?")
        kind, *labels = (tuple(part.split("/")) for part in VOCABULARY["fields"][name].split(" | "))
        return Field(name, kind[0], labels[LANGUAGES.index(self.language)], labels[0], (1, 0.6, 0.15)[spec.count("?")])

    def phrases(self, key: str) -> list[str]:
        return self._phrases[key].split("/")

    def name(self, rng: Random) -> str:
        return "".join(rng.sample(self._phrases["syllables"].split(), rng.randint(2, 3))).capitalize()

    def words(self, rng: Random, least: int, most: int) -> str:
        text = self._space.join(rng.sample(self._words, rng.randint(least, most)))
        return text[0].upper() + text[1:]

    def sentence(self, rng: Random) -> str:
        glue = self._phrases["glue"].split()
        rest = [rng.choice(glue if rng.random() < 0.4 else self._words) for _ in range(rng.randint(4, 14))]
        return self._space.join([self.words(rng, 1, 1), *rest]) + ("." if self._space else "。")

    def record(self, rng: Random) -> Record:
        return {f.name: self._value(f, rng) if rng.random() < f.presence else None for f in self.fields}

    def _person(self, rng: Random) -> str:
        return f"{self.name(rng)} {self.name(rng)}"

    def _title(self, rng: Random) -> str:
        text = self.words(rng, 2, 6)
        if rng.random() < 0.3:
            text = f"{self.name(rng)}{rng.choice([': ', ' ', ' & '])}{text}"
        if rng.random() < 0.15:
            text += f" {rng.randint(2, 500)}"
        return text.title() if self._title_case else text

    def _value(self, field: Field, rng: Random) -> Any:
        match field.kind:
            case "title":
                return self._title(rng)
            case "person":
                return self._person(rng)
            case "people":
                return [self._person(rng) for _ in range(rng.randint(1, 4))]
            case "words":
                return rng.sample(self._words, rng.randint(1, 5))
            case "company":
                return f"{self.name(rng)} {rng.choice(self.phrases('companies'))}"
            case "place":
                return self.name(rng)
            case "address":
                return self._phrases["street"].format(name=self.name(rng), number=rng.randint(1, 240))
            case "signature":
                verb, (noun, *arguments) = rng.choice(["get", "set", "open", "read"]), rng.sample(self._identifiers, 4)
                return f"{verb}_{noun}({', '.join(arguments[: rng.randint(0, 3)])})"
            case "price":
                return int(rng.lognormvariate(3.5, 1.1)) + rng.choice([0.99, 0.5, 0.95, 1.0])
            case "large_price":
                return rng.randint(20, 900) * 500
            case "date":
                return self._epoch + timedelta(rng.randrange(500))
            case "time":
                return rng.randint(7, 22), rng.randrange(0, 60, 5)
            case "year":
                return rng.randint(1950, 2024)
            case "count":
                return int(rng.lognormvariate(6, 1.6))
            case "number":
                return rng.randint(1, 120)
            case "digit":
                return rng.randint(1, 9)
            case "rating":
                return rng.randint(10, 50) / 10
            case "version":
                return f"{rng.randint(0, 4)}.{rng.randint(0, 19)}.{rng.randint(0, 9)}"
            case "code":
                pools = {"#": "0123456789", "@": "ABCDEFGHKLMNPRSTVX"}
                return "".join(rng.choice(pools.get(mark, mark)) for mark in self._codes[field.name])
            case "email":
                return f"{rng.choice(self._identifiers)}{rng.randint(1, 999)}@mail.example"
            case "link" if field.name == "document":
                return f"/files/{rng.randrange(10**6)}.pdf"
            case "link":
                return f"/{self.domain}/{'-'.join(rng.sample(self._identifiers, 2))}-{rng.randrange(10**5)}"
            case "image":
                return f"/media/{rng.getrandbits(40):010x}.jpg"
            case "category":
                return rng.choice(self._choices[field.name])
            case "prose":
                start = self._space.join(self.sentence(rng) for _ in range(rng.randint(1, 3))) + self._space
                return Prose(start, self.words(rng, 1, 2), self._space + self.sentence(rng).lower())
        raise ValueError(f"Field {field.name!r} has the unknown kind {field.kind!r}")

    def text(self, field: Field, value: Any, style: int) -> str:
        """A single value as the page shows it, in one of FORMATS formats."""
        match field.kind:
            case "price" | "large_price":
                sign, code = self._currency
                whole = field.kind == "large_price" or self.language == "ja"
                amount = _digits(value, 0 if whole else 2, style)
                options = [sign + amount, f"{amount} {sign}", f"{amount}\xa0{code}", f"{code} {amount}"]
            case "count":
                options = [_digits(value, 0, style)]
            case "rating":
                options = [f"{value}", f"{value}".replace(".", ","), f"{value}/5", f"{value:.2f}"]
            case "time":
                hour, minute = value
                half = "am" if hour < 12 else "pm"
                options = [f"{hour:02}:{minute:02}", f"{hour % 12 or 12}:{minute:02} {half}", f"{hour}.{minute:02}"]
            case "date":
                options = [f"{value:%Y-%m-%d}", f"{value:%d.%m.%Y}", f"{value:%m/%d/%y}", *self._long_dates(value)]
            case "prose":
                options = ["".join(value)]
            case _:
                options = [str(value)]
        return options[style % len(options)]

    def _long_dates(self, day: date) -> list[str]:
        month = self._phrases["months"].split()[day.month - 1]
        if self.language == "ja":
            return [f"{day.year}年{month}{day.day}日", f"{day:%Y/%m/%d}", f"{day.year}.{day.month}.{day.day}"]
        short = f"{month[:3]} {day.day}, {day.year}" if self.language == "en" else f"{day.day} {month[:3]}. {day.year}"
        return [f"{day.day} {month} {day.year}", short, f"{day:%d/%m/%Y}"]


def _digits(number: float, places: int, style: int) -> str:
    thousands, point = [(",", "."), (".", ","), (" ", ","), ("", "."), (",", "."), ("", ",")][style]
    return f"{number:,.{places}f}".translate({ord(","): thousands, ord("."): point})
