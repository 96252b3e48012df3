"""Turns the edited text of a response into bytes, such that all that was not edited keeps the bytes that it had."""

from __future__ import annotations

import json
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection
from functools import cached_property

from w3lib.encoding import html_to_unicode, read_bom, to_unicode

from ..limits import CannotSplice
from ..tree import parse
from .events import FlatTree
from .html import first_difference
from .offsets import SourceMap
from .parser_rules import RAW
from .text_diff import kept_ranges

_RUN = re.compile(r"[\x00-\x7f]+|[^\x00-\x7f]+")
_CODE_OR_DATA = re.compile(r"^\s*$|(?:java|ecma|j)script|json|module|importmap", re.IGNORECASE)  # types of scripts
_LONGEST_CHARACTER = 4  # bytes
_LOOKAHEAD = 16  # bytes that are decoded to see where a character ends


def spliced_body(body: bytes, encoding: str, edited: str, is_markup: bool) -> bytes:
    """`edited` was made of the text that the body has in this encoding. Raises `CannotSplice`.

    A body that is no mark-up is JSON or JavaScript.
    """
    original = _Body(body, encoding)
    if lacking := original.lacking(edited):
        edited = _escaped_in_html(edited, lacking) if is_markup else _replaced(edited, lacking, _json_escape)
    spliced = original.spliced(edited)
    # Readers of JSON take the bytes for UTF-8, whatever encoding is declared.
    if not is_markup and _is_utf8(body) and not _is_utf8(spliced):
        raise CannotSplice(f"the JSON is UTF-8 but declares {encoding}, and the edit is not valid in both")
    return spliced


class _Body:
    """A character is irregular where encoding it would not give its bytes again.

    That is so for U+FFFD in the place of stray bytes, and for the rarer form of a character that has two.
    """

    def __init__(self, body: bytes, encoding: str) -> None:
        self._encoding, self._text = html_to_unicode(f"charset={encoding}", body)
        self._mark = read_bom(body)[1] or b""
        self._bytes = body[len(self._mark) :]

    def lacking(self, edited: str) -> set[str]:
        """The characters that the encoding does not have."""
        if self._can_encode(edited):
            return set()
        return {character for character in set(edited) - set(self._text) if not self._can_encode(character)}

    def spliced(self, edited: str) -> bytes:
        pieces, position = [], 0
        try:
            for offset, irregular in sorted(self._irregular_in(edited).items()):
                pieces += [edited[position:offset].encode(self._encoding), irregular]
                position = offset + 1
            pieces.append(edited[position:].encode(self._encoding))
        except UnicodeEncodeError as error:
            raise CannotSplice(f"{self._encoding} has no {error.object[error.start]!a}") from error
        spliced = b"".join(pieces)
        if self._decode(spliced) != edited:
            raise CannotSplice(f"in {self._encoding}, the bytes around an edit would be read as other characters")
        return self._mark + spliced

    def _encode(self, text: str) -> bytes:
        return text.encode(self._encoding, "replace")

    def _decode(self, encoded: bytes) -> str:
        return to_unicode(encoded, self._encoding)

    def _can_encode(self, text: str) -> bool:
        return self._decode(self._encode(text)) == text

    def _irregular_in(self, edited: str) -> dict[int, bytes]:
        """By offset, the bytes for the irregular characters of an edited text."""
        if not self._irregular:
            return {}
        # A character that the page writes in one way only needs no search for where it has gone.
        forms = {match.start(): self._forms[match[0]] for match in _any_of(self._forms).finditer(edited)}
        counts = Counter((self._text[offset], form) for offset, form in self._irregular.items())
        in_text = Counter(_any_of(self._forms).findall(self._text))
        if all(count == in_text[character] for (character, _), count in counts.items()):
            return forms
        offsets = list(forms)
        for old_start, new_start, length in kept_ranges(self._text, edited):
            for offset in offsets[bisect_left(offsets, new_start) : bisect_left(offsets, new_start + length)]:
                regular = self._encode(edited[offset])
                forms[offset] = self._irregular.get(offset - new_start + old_start, regular)
        return forms

    @cached_property
    def _forms(self) -> dict[str, bytes]:
        """For each character that is irregular somewhere, its bytes there."""
        return {self._text[offset]: form for offset, form in self._irregular.items()}

    @cached_property
    def _irregular(self) -> dict[int, bytes]:
        """By offset in the text, the bytes of the irregular characters."""
        if self._encode(self._text) == self._bytes:
            return {}
        irregular: dict[int, bytes] = {}
        position = 0
        for run in _RUN.finditer(self._text):
            encoded = self._encode(run[0])
            if self._bytes.startswith(encoded, position):
                position += len(encoded)
                continue
            offset = run.start()
            while offset < run.end():
                characters, form = self._character_at(offset, position)
                if form != self._encode(characters):
                    # A few pairs of bytes in Big5 give a letter and an accent.
                    irregular |= dict.fromkeys(range(offset, offset + len(characters)), b"") | {offset: form}
                offset, position = offset + len(characters), position + len(form)
        if position != len(self._bytes):
            raise CannotSplice(f"the page's bytes cannot be matched with its text in {self._encoding}")
        return irregular

    def _character_at(self, offset: int, position: int) -> tuple[str, bytes]:
        """The character at an offset in the text, and its bytes, which start at a position in the body."""
        regular = self._encode(self._text[offset])
        if self._bytes.startswith(regular, position):
            return self._text[offset], regular
        ahead = self._bytes[position : position + _LOOKAHEAD]
        decoded = self._decode(ahead)
        for length in range(1, _LONGEST_CHARACTER + 1):
            characters = self._decode(ahead[:length])
            is_whole = bool(characters) and characters + self._decode(ahead[length:]) == decoded
            if is_whole and self._text.startswith(characters, offset):
                return characters, ahead[:length]
        raise CannotSplice(f"the page's bytes cannot be matched with its text in {self._encoding}")


def _is_utf8(body: bytes) -> bool:
    try:
        body.decode()
    except UnicodeDecodeError:
        return False
    return True


def _any_of(characters: Collection[str]) -> re.Pattern[str]:
    return re.compile(f"[{re.escape(''.join(characters))}]")


def _replaced(text: str, characters: Collection[str], escape: Callable[[str], str]) -> str:
    return text.translate({ord(character): escape(character) for character in characters})


def _json_escape(characters: str) -> str:
    """It means the same in a string of JavaScript."""
    return json.dumps(characters)[1:-1]


def _reference(character: str) -> str:
    return f"&#{ord(character)};"


def _escaped_in_html(html: str, lacking: set[str]) -> str:
    """With references for some characters; but in a script, where those mean nothing, with escapes."""
    source = SourceMap(html)
    tree = source.tree
    wanted = FlatTree(parse(html))
    pieces, position = [], 0
    for index, (kind, text, _) in enumerate(tree.events):
        if kind == RAW and not lacking.isdisjoint(text) and _holds_code_or_data(tree, index - 1):
            pieces.append(_replaced(html[position : source.start(index)], lacking, _reference))
            pieces.append(_replaced(source.of(index), lacking, _json_escape))
            position = source.stop(index)
            wanted.events[index] = (kind, _replaced(text, lacking, _json_escape), ())
    pieces.append(_replaced(html[position:], lacking, _reference))
    escaped = "".join(pieces)
    if difference := first_difference(wanted, FlatTree(parse(escaped))):
        raise CannotSplice(f"the page's encoding lacks a new character that cannot be escaped, {difference}")
    return escaped


def _holds_code_or_data(tree: FlatTree, start: int) -> bool:
    return tree.tag(start) == "script" and bool(_CODE_OR_DATA.search(dict(tree.attributes(start)).get("type", "")))
