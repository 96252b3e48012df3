"""What the code of the running spider tells of it."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..data.code import Uses
from ..page.fingerprints import class_digests
from ..values.parsers import Parsers

_LONG_STRING = 200  # characters, from which a string is prose or a script, and names no part of a page


@dataclass(frozen=True)
class SpiderCode:
    """What we can tell of the running spider."""

    fingerprint: str = ""
    literals: frozenset[str] = frozenset()  # packed
    names: frozenset[str] = frozenset()  # its strings and identifiers
    arguments: str = ""  # a digest of those that it was started with
    key_groups: Callable[[], Sequence[frozenset[str]]] = tuple  # the keys that each of its functions may look up
    uses: Callable[[], Uses] = Uses
    parsers: Callable[[], Parsers] = Parsers
    # From a callback's name, the strings of the methods that it does not lead to.
    strings_beyond: Callable[[str], Collection[str]] = lambda callback: ()
    is_mute: Callable[[str], bool] = lambda callback: False  # it has no `yield`, and returns nothing

    @cached_property
    def strings(self) -> list[str]:
        """Those of its literals that are strings, unpacked."""
        return [text.removeprefix("str:") for text in self.literals if text.startswith("str:")]

    @cached_property
    def keys(self) -> frozenset[str]:
        """Those that any of its functions may look up."""
        return frozenset[str]().union(*self.key_groups())

    @cached_property
    def words(self) -> frozenset[str]:
        """Its names, and the words in its strings."""
        return self.names.union(*(re.findall(r"[\w-]+", name) for name in self.names if len(name) < _LONG_STRING))

    @cached_property
    def date_formats(self) -> list[str] | None:
        """None unless it parses dates in a fixed form."""
        is_parsing = not self.names.isdisjoint(("strptime", "fromisoformat"))
        return sorted(name for name in self.names if "%d" in name) if is_parsing else None

    @cached_property
    def classes(self) -> frozenset[int]:
        """The digests of the words in its strings, any of which may be a class name that it tests for."""
        return class_digests(re.sub(r"[^\w-]+", " ", text) for text in self.strings)
