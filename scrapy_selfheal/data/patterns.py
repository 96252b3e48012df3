"""Checks an edit of JSON against the patterns with which a spider may cut values out of its text."""

from __future__ import annotations

import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import suppress

from .code import TextPattern, Uses
from .literals import end_of_literal

_SEARCHES = frozenset({"re", "re_first", "search", "match", "findall", "finditer"})
_CUTS = frozenset({"split", "rsplit", "partition", "rpartition", "find", "index"})
_TAKES_ALL = frozenset({"findall", "finditer", "split", "rsplit", "rpartition"})
# In a pattern: a word and then a colon, with nothing but quotes and white space between them.
_KEY = re.compile(r"(?<![\w\\])(?:\\b)?([^\W\d][\w-]*+)(?:\\s|[\\\"'\[\] *+?)]){0,20}+(?<!\(\?):")
_VALUE_AFTER_A_CUT = r"""\s*["']?[^"',{}\[\]]*"""
_LONGEST = 500  # characters of a string that may be a pattern


class Patterns:
    """What a spider's patterns give in a text.

    They are the strings of its code that name a key, as `name: '(.*?)'` does, and those that it tries on the response.
    """

    def __init__(self, names: Collection[str], uses: Uses, text: str) -> None:
        """`names` are the strings and identifiers of the code."""
        takes_first = not _may_take_all(names)
        self._for_keys = [TextPattern(pattern, takes_first) for pattern in _naming_a_key(names, text)]
        # One that cuts out some JSON is there to be given the added keys.
        for_values = [pattern for pattern in uses.patterns if not _cuts_out_json(pattern, text)]
        self._given = {pattern: _results(pattern, text) for pattern in (*self._for_keys, *for_values)}

    @property
    def count(self) -> int:
        return len(self._for_keys)

    def misled_by(self, edited: str) -> str:
        """A pattern that matched the real text, and gives something else in the edited one; or ''."""
        for tried, given in self._given.items():
            if given and _results(tried, edited) != given:
                return tried.pattern.pattern.removesuffix(_VALUE_AFTER_A_CUT)
        return ""

    def matching(self, edited: str) -> int:
        return sum(tried.pattern.search(edited) is not None for tried in self._for_keys)


def _cuts_out_json(pattern: TextPattern, text: str) -> bool:
    return any("{" in "".join(groups) for groups in pattern.results(text))


def _results(pattern: TextPattern, text: str) -> list[tuple[str, ...]]:
    return [tuple(map(_without_members, groups)) for groups in pattern.results(text)]


def _without_members(result: str) -> str:
    """A whole list or object that a pattern cuts out may gain keys. It only has to stay whole."""
    literal = result.strip()
    is_whole = literal.startswith(("{", "[")) and end_of_literal(literal, 0) == len(literal)
    return literal[0] + literal[-1] if is_whole else result


def _may_take_all(names: Collection[str]) -> bool:
    """Whether the code may use more than a pattern's first match. The name `re` is a module's, and a selector's too."""
    has_selectors = "css" in names or "xpath" in names
    return not _TAKES_ALL.isdisjoint(names) or ("re" in names and (has_selectors or "search" not in names))


def _names_a_key(string: str) -> bool:
    return ":" in string and len(string) < _LONGEST and _KEY.search(string) is not None


def _naming_a_key(names: Collection[str], text: str) -> Iterator[re.Pattern[str]]:
    """The strings of some code that name a key, as the patterns that it may search or cut a text with."""
    flags = re.DOTALL if "S" in names or "DOTALL" in names else re.NOFLAG
    for name in sorted(filter(_names_a_key, names)):
        if not _CUTS.isdisjoint(names) and name in text:
            yield re.compile(re.escape(name) + _VALUE_AFTER_A_CUT)
        elif not _SEARCHES.isdisjoint(names):
            with suppress(re.error, OverflowError), warnings.catch_warnings(action="ignore"):  # it may be no pattern
                yield re.compile(name, flags)
