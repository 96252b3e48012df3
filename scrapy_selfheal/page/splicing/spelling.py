"""How the characters of a text or an attribute's value are written in the source."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ..tree import NOT_XML
from .parser_rules import ESCAPABLE, RAW, TEXT, VALUE, reading_of
from .tag_syntax import MARKUP
from .text_diff import kept_ranges

_CONTROL = r"\r\n?|[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
_REFERENCE = r"&#?[0-9A-Za-z]+[;=]?"  # before '=', a name without ';' is no reference in a value
_NOT_LITERAL = {
    TEXT: re.compile(f"(?P<markup>{MARKUP.pattern})|{_REFERENCE}|{_CONTROL}", re.DOTALL),
    ESCAPABLE: re.compile(f"{_REFERENCE}|{_CONTROL}"),
    VALUE: re.compile(f"{_REFERENCE}|{_CONTROL}"),
    RAW: re.compile(_CONTROL),
}
_REPEATABLE = re.compile(r"&#?\w+;|\r\n|>")  # spellings that mean the same before any character
_IGNORED_AT_END = re.compile(rf"(?:{MARKUP.pattern}|\x00)++\Z", re.DOTALL)
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}
_ESCAPES_BY_QUOTE = {
    "": str.maketrans(_ESCAPES),
    '"': str.maketrans(_ESCAPES | {'"': "&quot;"}),
    "'": str.maketrans(_ESCAPES | {"'": "&#39;"}),
}
_BETWEEN_TEXTS = "\ufdd0"  # a code point that is set aside for a program's own use


class Spelled(NamedTuple):
    text: str
    spellings: list[str]  # the source of each character, with any after it that gives no character


def read(source: str, place: str) -> Spelled:
    """The text that some source gives. `place` is one of those in `parser_rules`. Tags in it count as stray ones."""
    pieces, spellings = [], [""]  # the first spelling gathers what stands before the first character
    position = 0
    for match in _NOT_LITERAL[place].finditer(source):
        literal = source[position : match.start()]
        characters = "" if match.lastgroup == "markup" else reading_of(match[0], place)
        pieces += [literal, characters]
        spellings += literal
        if characters:
            spellings += _spellings_in(match[0], characters)
        else:
            spellings[-1] += match[0]
        position = match.end()
    pieces.append(source[position:])
    spellings += source[position:]
    leading = spellings.pop(0)
    if spellings:
        spellings[0] = leading + spellings[0]
    return Spelled("".join(pieces), spellings)


def _spellings_in(source: str, characters: str) -> list[str]:
    """A reference may have literal characters after it: '&copy2020' gives '&copy', '2', '0', '2', '0'."""
    literal = characters[1:]
    if source.endswith(literal):
        return [source.removesuffix(literal), *literal]
    return [source] + [""] * len(literal)


def escape(text: str, place: str, quote: str = "") -> str:
    """The source for a new text, or for a new value between such quotes."""
    return text if place == RAW else text.translate(_ESCAPES_BY_QUOTE[quote])


def respell(sources: Sequence[str], texts: Sequence[str], place: str, quote: str = "") -> list[str]:
    """The source for each of some texts that were made of others. What they have kept of those keeps its spelling."""
    if not any(_has_own_spelling(source, place, quote) for source in sources):
        return [escape(text, place, quote) for text in texts]
    old = _joined([read(source, place) for source in sources])
    spellings = _spellings_of(_BETWEEN_TEXTS.join(texts), old, place, quote)
    results, start = [], 0
    for text in texts:
        source = "".join(spellings[start : start + len(text)])
        results.append(source if _gives(source, text, place, quote) else escape(text, place, quote))
        start += len(text) + len(_BETWEEN_TEXTS)
    return results


def _has_own_spelling(source: str, place: str, quote: str) -> bool:
    return escape(source, place, quote) != source or bool(_NOT_LITERAL[place].search(source))


def _joined(texts: Sequence[Spelled]) -> Spelled:
    spellings = []
    for text in texts:
        spellings += [*text.spellings, _BETWEEN_TEXTS]
    return Spelled(_BETWEEN_TEXTS.join(text.text for text in texts), spellings[:-1])


def _spellings_of(text: str, old: Spelled, place: str, quote: str) -> list[str]:
    """The source for each character of a text that was made of an old one."""
    used = set(zip(old.text, old.spellings, strict=True))
    usual = {character: escape(character, place, quote) for character in {*text, *old.text}} | _habits(used)
    spellings = [usual[character] for character in text]
    is_all_usual = all(spelling == usual[character] for character, spelling in used)
    if not is_all_usual or NOT_XML.search(old.text):
        _keep_spellings(spellings, text, old)
    return spellings


def _habits(used: set[tuple[str, str]]) -> dict[str, str]:
    """What an old text always writes in one way, such as '&nbsp;' or CRLF, is written so wherever it is now."""
    counts = Counter(character for character, _ in used)
    return {
        character: spelling
        for character, spelling in used
        if counts[character] == 1 and _REPEATABLE.fullmatch(spelling)
    }


def _keep_spellings(spellings: list[str], text: str, old: Spelled) -> None:
    """Give each character that a text has kept of an old one the spelling that it had there."""
    # lxml sets no control character, so an edit has put a space in the place of each.
    ranges = kept_ranges(NOT_XML.sub(" ", old.text), NOT_XML.sub(" ", text))
    old_stops = {0, *(kept.old_start + kept.length for kept in ranges)}
    for old_start, new_start, length in ranges:
        spellings[new_start : new_start + length] = old.spellings[old_start : old_start + length]
        # A stray tag or a NUL stays, also if the character before it is gone.
        if old_start not in old_stops and (ignored := _IGNORED_AT_END.search(old.spellings[old_start - 1])):
            spellings[new_start] = ignored[0] + spellings[new_start]


def _gives(source: str, text: str, place: str, quote: str) -> bool:
    """A bare '&' or '<' that was kept may mean something else before new characters."""
    if quote and quote in source:
        return False
    return NOT_XML.sub(" ", read(source, place).text) == NOT_XML.sub(" ", text)
