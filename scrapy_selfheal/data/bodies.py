"""Whether a response or a saved file is JSON, and where its documents stand. Only its text tells that."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import msgspec

from .literals import Parsed, json_at, literal_at
from .strings import STRING

# What may stand before the JSON
_FILLER = r"(?:[\s;\ufeff]|/\*.*?\*/|//[^\n]*+\n)*+"
_GUARD = r"\)\]\}'?,?|\]\)\}while\(1\);</x>|while ?\((?:1|true)\)|for ?\(;;\)|throw [^;\n]{1,80};|\{\} ?&&"
_NAME = r"""[\w$]++(?:[.-][\w$]++|\[["']?[\w$.-]++["']?\])*+"""  # `jQuery17_42`, `app.load`, `callbacks["a"]`
_EXISTS = rf"""(?:typeof[ (]{_NAME}\)? ?[=!]==? ?["']\w+["']|{_NAME})"""
_PRECAUTION = rf"{_EXISTS}\s*+&&|if ?\({_EXISTS}\)\s*+\{{?|try\s*+\{{"
_CALL = rf"(?:{_NAME} ?)?\((?:\s*+(?:{STRING}|\w++)\s*+,)*+"  # plain arguments may come first
_ASSIGNMENT = rf"(?:(?:export|var|let|const) )*+{_NAME}\s*+="
_LEAD = rf"{_FILLER}(?:(?:{_GUARD}){_FILLER})?(?P<code>(?:(?:{_PRECAUTION})\s*+)*+(?:{_CALL}|{_ASSIGNMENT}))?\s*+"

_START = re.compile(rf"{_LEAD}(?=[\[{{])", re.DOTALL)
_END = re.compile(r"[\s);]*+")
_PLAIN_VALUE = re.compile(rf"""(?:{_LEAD}null|\s*+(?:true|false|-?[\d.]++|(?="){STRING}))[\s);]*+""", re.DOTALL)
_LIKE_DATA = re.compile(rf"""[\[\s]*+(?:\{{\s*+(?:(?:{STRING}|[\w$]++)\s*+:|/[/*])|["'\d/-])""", re.DOTALL)
_WORD = re.compile(r"[ \t]*+\w")
_QUOTED = re.compile(r""""(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'|\\.""")  # a string may be cut off
_TAG = re.compile(r"<(?:!doctype|/?[a-z][a-z0-9]*+(?:\s*+/?>|\s++[\w-]++=))", re.IGNORECASE)
_MOST_SPOILED_LINES = 100  # of JSON Lines, after which the rest is taken for something else
_VALIDATOR = msgspec.json.Decoder(msgspec.Raw)  # it builds no values, and so is many times faster than a parser


def is_json(text: str) -> bool:
    """Whether a text is JSON or JSON Lines: as it is, as JSONP, or behind a guard against hijacking.

    >>> is_json('/**/ typeof show === "function" && show({"id": 7});'), is_json('{"id": 7}\\n{"id": 8}')
    (True, True)
    >>> is_json("[7] <p>Lamp</p>")
    False
    """
    start = _START.match(text)
    if start is None:
        return _PLAIN_VALUE.fullmatch(text) is not None
    return _is_strict_json(text, start.end()) or bool(documents_in(text))


def _is_strict_json(text: str, start: int) -> bool:
    """The quick answer for nearly all responses."""
    end = max(text.rfind("}"), text.rfind("]")) + 1
    if end <= start or not _END.fullmatch(text, end):
        return False
    try:
        _VALIDATOR.decode_lines(text[start:end])
    except (ValueError, msgspec.DecodeError):
        return False
    except RecursionError:  # brackets too deep to read are no mark-up either
        pass
    return True


def documents_in(text: str) -> list[Parsed]:
    """The one list or object of a response, or one for each of its lines. Empty if it is no JSON."""
    start = _START.match(text)
    first = literal_at(text, start.end()) if start else None
    if start is None or first is None:
        return []
    code = start["code"] or ""
    if not code and _opens_prose(text, first):
        return []
    documents = [first, *_further_documents(text, first.end, code)]
    return [] if _has_tags_around(documents, text) else documents


def _opens_prose(text: str, first: Parsed) -> bool:
    """Whether brackets are those of a text, as in `[1] See below` or `[Closed for the summer]`."""
    if _WORD.match(text, first.end):
        return True
    return not first.is_json and not _LIKE_DATA.match(text, first.start)


def _further_documents(text: str, offset: int, code: str) -> Iterator[Parsed]:
    """Those that follow the first, behind the same `code`. A spoiled line is passed over, as a spider may do."""
    opening = re.escape(code) + r"\s*+(?=[\[{])"
    adjoining, on_a_new_line = re.compile(_END.pattern + opening), re.compile(r"\n(?![ \t\r\n])" + opening)
    spoiled = 0
    while spoiled <= _MOST_SPOILED_LINES:
        start = adjoining.match(text, offset) or on_a_new_line.search(text, offset)
        if start is None:
            return
        if document := json_at(text, start.end()):
            yield document
            offset = document.end
        else:
            spoiled += 1
            offset = _end_of_line(text, start.end())


def _end_of_line(text: str, offset: int) -> int:
    end = text.find("\n", offset)
    return end if end >= 0 else len(text)


def _has_tags_around(documents: Sequence[Parsed], text: str) -> bool:
    """Whether HTML stands outside all strings. chompjs takes nearly anything for a literal, so those are searched."""
    pieces, offset = [], documents[0].start
    for document in documents:
        if document.is_json:
            pieces.append(text[offset : document.start])
            offset = document.end
    rest = "".join([*pieces, text[offset:]])
    return _TAG.search(_QUOTED.sub("", rest)) is not None
