"""JSON and JavaScript literals that are written at random, each in one of the ways that sites have."""

import json
from dataclasses import dataclass
from random import Random

NUMBERS = ["39.70", "1e3", "1E+3", "-0.0", "0.12345678901234567891", "12345678901234567890", "7", "-12", "2.50e-2"]
TEXTS = ["plain", "it's", 'say "no"', "a\\b", "a/b", "Café", "😀", "tab\t", "line\n", "{[,:", "]}", "// x", "", " "]
CODE = ["undefined", "NaN", "!0", "function(a, b) { return {c: 1} }", ".5", "0x1f"]
KEYS = ["a", "b", "id", "size", "two words", "x-y", "é", "$ref"]


class Raw(str):
    """A value that is written just so."""

    __slots__ = ()


class Pairs(list):
    """An object, which may have a key twice."""


@dataclass
class Writer:
    rng: Random
    is_json: bool

    def __post_init__(self):
        self.colon, self.comma = self.rng.choice([(":", ","), (": ", ", "), (" : ", " , "), (": ", ",\n\t")])
        self.quote = '"' if self.is_json else self.rng.choice("\"'")
        self.has_bare_keys = not self.is_json and self.rng.random() < 0.7

    def plain(self):
        choices = [Raw(self.rng.choice(NUMBERS)), self.rng.choice(TEXTS), Raw(self.rng.choice(["true", "null"]))]
        return self.rng.choice(choices if self.is_json else [*choices, Raw(self.rng.choice(CODE))])

    def anything(self, depth=2):
        kind, size = self.rng.randrange(4 if depth else 2), self.rng.randrange(4)
        if kind == 2:
            return [self.anything(depth - 1) for _ in range(size)]
        return self.pairs(size, depth - 1) if kind == 3 else self.plain()

    def pairs(self, size, depth=2):
        return Pairs((self.rng.choice(KEYS), self.anything(depth)) for _ in range(size))

    def text(self, value):
        if isinstance(value, Raw):
            return value
        if isinstance(value, str):
            return self._string(value)
        if isinstance(value, Pairs):
            return self._within("{}", [self._key(key) + self.colon + self.text(member) for key, member in value])
        return self._within("[]", list(map(self.text, value)))

    def _string(self, text):
        inside = json.dumps(text, ensure_ascii=self.rng.random() < 0.5)[1:-1]
        inside = inside.replace("/", "\\/") if self.rng.random() < 0.5 else inside
        if self.quote == "'":
            inside = inside.replace('\\"', '"').replace("'", "\\'")
        return self.quote + inside + self.quote

    def _key(self, key):
        return key if self.has_bare_keys and key.isascii() and key.isidentifier() else self._string(key)

    def _within(self, brackets, members):
        space = self.rng.choice(["", "", " ", "\n  "])
        ending = "" if self.is_json or not members else self.rng.choice(["", "", ",", " /* end */", ", // end\n"])
        return brackets[0] + space + self.comma.join(members) + ending + space + brackets[1]
