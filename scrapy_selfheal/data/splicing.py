"""Splices restored values into the text of JSON and of JavaScript literals. All else stays as it is written."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from ..page.limits import CannotSplice
from ..page.markup import settable
from ..page.tree import Element
from .documents import JsonDocument, JsonNode
from .drafts import EditedDocument, JsonDraft, Made, Plain, Value
from .model import Source, Style
from .strings import requoted
from .syntax import Span, Syntaxes

OTHER_THINGS = "the response holds other things than it did"
_IDENTIFIER = re.compile(r"[A-Za-z_$][A-Za-z0-9_$]*")
_JSON_WORD = re.compile(r"true|false|null|NaN|-?Infinity|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")
_JAVASCRIPT_WORDS = {"undefined": "null", "void 0": "null", "!0": "true", "!1": "false"}  # with what JSON has for each


class Placement(Enum):
    """Where a key that is added to an object stands: beside the member that its value is taken from, or at the end."""

    LAST = "last"
    AFTER_ITS_ORIGIN = "after"
    BEFORE_ITS_ORIGIN = "before"


class Splice(NamedTuple):
    """What is to stand between two offsets. They are the same where it is only added."""

    start: int
    end: int
    text: str


class Splicer:
    """Writes the restored documents of one page."""

    def __init__(self, page_text: str, syntaxes: Syntaxes) -> None:
        self._page_text, self.syntaxes = page_text, syntaxes

    @cached_property
    def writable(self) -> frozenset[str]:
        """The characters that need no escape: the page has them, so its encoding has."""
        return frozenset(self._page_text) - {"\ufffd"}

    def splices(self, document: JsonDocument, value: Value, placement: Placement) -> list[Splice]:
        """What puts the value in the place of a document, in the text that holds that."""
        syntax = self.syntaxes[document]
        writer = _Writer(self, document, syntax.style, placement)
        if isinstance(value, JsonDraft) and _only_adds_to(value) and value.base and value.base.value is document.value:
            return list(writer.splices(value, is_copy=False))
        # The whole has another shape, and no key under which the old shape could be added.
        return [Splice(*syntax.bounds(document.root), writer.written(value, syntax.style))]

    def response_splices(
        self, edited: Sequence[EditedDocument], present: Sequence[JsonDocument], placement: Placement
    ) -> list[Splice]:
        """For a response that is JSON. New documents take the place of all that are `present`, each on a line."""
        if all(old for _, old, _ in edited):
            return [splice for _, old, value in edited if old for splice in self.splices(old, value, placement)]
        if not present or any(old for _, old, _ in edited):
            raise CannotSplice(OTHER_THINGS)
        lines = (self.new(source, value) for source, _, value in edited)
        return [Splice(present[0].start, present[-1].end, "\n".join(lines))]

    def new(self, source: Source, value: Value) -> str:
        """The whole text of a script or an attribute, as old pages wrote it."""
        style = source.style
        literal = _Writer(self, None, style, Placement.LAST).written(value, style)
        if source.is_quoted:
            literal = style.outer_quote + literal.translate(_spellings_within(style.outer_quote)) + style.outer_quote
        if not source.before:
            return literal
        open_calls = source.before.count("(") - source.before.count(")")
        return source.before + literal + ")" * open_calls + ";\n"

    def write_into(
        self, root: Element, twins: Mapping[Element, Element], documents: Sequence[EditedDocument], placement: Placement
    ) -> None:
        """Put documents into a copy of their page. `twins` are the copy's elements, by those of the page."""
        firsts: dict[str, Element | None] = {}
        # Of those that share a script, the last is edited first, so that the offsets of the others hold.
        for source, old, value in sorted(documents, key=lambda edited: -edited.old.start if edited.old else 0):
            if old and old.element is not None:
                element = twins[old.element]
                text = element.get(source.attribute) if source.attribute else element.text
                _set_text(element, source, applied(self.splices(old, value, placement), text or ""))
            else:
                text = self.new(source, value)
                _set_text(_add_element(root, source, firsts), source, text)


def _add_element(root: Element, source: Source, firsts: dict[str, Element | None]) -> Element:
    """A new element for a source, before the page's own first one: a callback may take only the first of its kind."""
    element = root.makeelement("div" if source.attribute else "script", source.attributes)
    first = firsts.setdefault(source.name, _first_like(root, element))
    if first is None:
        next(root.iter("body"), root).append(element)
    else:
        first.addprevious(element)
    return element


def _set_text(element: Element, source: Source, text: str) -> None:
    if settable(text) != text:
        raise CannotSplice("its script has a control character")
    if source.attribute:
        element.set(source.attribute, text)
    else:
        element.text = text


class _Writer:
    """Writes values for one document, or for a new one. What it returns is ready to stand in the page's text."""

    def __init__(self, splicer: Splicer, document: JsonDocument | None, style: Style, placement: Placement) -> None:
        self._splicer, self._syntaxes = splicer, splicer.syntaxes
        self._document, self._is_json, self._placement = document, style.is_json, placement
        self._spellings: dict[int, str] = {}
        if document and document.source.is_quoted:
            self._spellings = _spellings_within(style.outer_quote) | self._syntaxes[document].spellings

    def written(self, value: Value, style: Style) -> str:
        """The text of a value. `style` is that of the place where it will stand."""
        if isinstance(value, Made):
            return self._escaped(self._plain(value.value, style))
        draft = value if isinstance(value, JsonDraft) else JsonDraft(value, isinstance(value.value, list))
        if draft.base and draft.base.document is self._document:
            return self._copied(draft.base, draft)
        if draft.base and not isinstance(draft.base.value, dict | list):
            text = self._from_elsewhere(draft.base, style)
            if text is None:
                raise CannotSplice("a script computes the value")
            return self._escaped(text)
        return self._composed(draft, style)

    def splices(self, draft: JsonDraft, is_copy: bool) -> Iterator[Splice]:
        """What turns the text of a draft's base into the draft. Only in a copy is any text replaced."""
        assert draft.base
        syntax = self._syntaxes[draft.base.document]
        added: dict[str | int, Value] = {}
        for key, value in draft.changes.items():
            if _amends(draft, key, value) and (is_copy or _only_adds_to(value)):
                assert isinstance(value, JsonDraft)
                yield from self.splices(value, is_copy)
            elif is_copy and (replaced := draft.original(key)):
                yield Splice(*syntax.bounds(replaced), self.written(value, syntax.style_of(draft.base)))
            else:
                added[key] = value
        if added:
            yield from self._additions(draft.base, added)

    # In the document's own text

    def _copied(self, base: JsonNode, draft: JsonDraft) -> str:
        splices = list(self.splices(draft, is_copy=True)) if draft.changes else []
        return applied(splices, base.document.text, *self._syntaxes[base.document].bounds(base))

    def _additions(self, container: JsonNode, added: Mapping[str | int, Value]) -> Iterator[Splice]:
        syntax = self._syntaxes[container.document]
        members, style = syntax.members(container), syntax.style_of(container)
        texts = {key: self._member(key, value, style) for key, value in added.items()}
        if not members:
            inside = syntax.place_of(syntax.span(container).start + 1)
            yield Splice(inside, inside, self._escaped(style.comma).join(texts.values()))
            return
        last = max(members.values(), key=lambda span: span.end)
        comma = self._comma(syntax.text, last, style, is_alone=len(members) == 1)
        for key, text in texts.items():
            # Parsers take the last of duplicate keys, so a key that is there already is added behind all others.
            is_free = isinstance(key, str) and key not in members and self._placement != Placement.LAST
            origin = self._origin_among(members, container, added[key]) if is_free else None
            if origin and self._placement == Placement.BEFORE_ITS_ORIGIN:
                place = syntax.place_of(origin.key_start)
                yield Splice(place, place, text + comma)
            else:
                place = syntax.place_of((origin or last).end)
                yield Splice(place, place, comma + text)

    def _comma(self, text: str, last: Span, style: Style, is_alone: bool) -> str:
        """What sets added members off, going by the last member of their container."""
        comma = self._escaped(_comma_before(text, last.key_start, style, is_alone))
        if comma == "," and not style.key_quote and text.endswith(("true", "false", "null"), 0, last.end):
            return ", "  # chompjs reads `true,a` as the text "true"
        return comma

    def _origin_among(self, members: Mapping[str | int, Span], container: JsonNode, value: Value) -> Span | None:
        """The member of a container that an added value is taken from, or from within."""
        node = _origin_of(value)
        while node and node.holder:
            if node.holder.value is container.value:
                return members.get(node.key)
            node = node.holder
        return None

    # Anew

    def _composed(self, draft: JsonDraft, style: Style) -> str:
        """A new list or object, or one from another document."""
        members: dict[str | int, Value] = {}
        for member in draft.base.members() if draft.base else ():
            is_plain = not isinstance(member.value, dict | list)
            # Code means nothing outside its script. JSON.stringify leaves it out of an object too.
            if draft.is_list or not is_plain or self._from_elsewhere(member, style) is not None:
                members[member.key] = member
        texts = (self._member(key, value, style) for key, value in (members | draft.changes).items())
        opening, closing = "[]" if draft.is_list else "{}"
        return self._escaped(opening) + self._escaped(style.comma).join(texts) + self._escaped(closing)

    def _member(self, key: str | int, value: Value, style: Style) -> str:
        if isinstance(key, int):
            return self.written(value, style)
        if style.key_quote or not _IDENTIFIER.fullmatch(key):
            key = self._string(key, style.key_quote or style.string_quote)
        return self._escaped(key + style.colon) + self.written(value, style)

    def _from_elsewhere(self, node: JsonNode, style: Style) -> str | None:
        """A plain value of another document, as near to its own text as this one allows. None if it is code."""
        text = self._syntaxes[node.document].text_of(node)
        if is_string(text):
            return requoted(text, style.string_quote, self._splicer.writable)
        if text in _JAVASCRIPT_WORDS:
            return _JAVASCRIPT_WORDS[text] if self._is_json else text
        if _JSON_WORD.fullmatch(text):
            return text
        if isinstance(node.value, str):
            return None
        return json.dumps(node.value) if self._is_json else text  # a number such as `.5` or `0x1f`

    def _plain(self, value: Plain, style: Style) -> str:
        if isinstance(value, str):
            return self._string(value, style.string_quote)
        return f"{value:f}" if isinstance(value, Decimal) else json.dumps(value)

    def _string(self, text: str, quote: str) -> str:
        return requoted(json.dumps(text, ensure_ascii=False), quote, self._splicer.writable)

    def _escaped(self, text: str) -> str:
        return text.translate(self._spellings) if self._spellings else text


def is_string(text: str) -> bool:
    """Whether the text of a value is a string, and not code, which chompjs gives as a string too."""
    return text.startswith(('"', "'")) or (text.startswith("`") and "${" not in text)


def _amends(holder: JsonDraft, key: str | int, value: Value) -> bool:
    """Whether a change is one inside the list or object that stands under its key."""
    return isinstance(value, JsonDraft) and holder.has_in_place(key, value.base)


def _only_adds_to(value: Value) -> bool:
    """Whether a value can be made by adding text to its base. An object can take a key twice, but a list no index."""
    if not isinstance(value, JsonDraft) or value.base is None:
        return False
    if not value.is_list:
        return True
    changed = ((index, member) for index, member in value.changes.items() if value.original(index))
    return all(_amends(value, index, member) and _only_adds_to(member) for index, member in changed)


def _origin_of(value: Value) -> JsonNode | None:
    if isinstance(value, JsonDraft):
        return value.base or next(filter(None, map(_origin_of, value.changes.values())), None)
    return value.origin if isinstance(value, Made) else value


def _comma_before(text: str, key_start: int, style: Style, is_alone: bool) -> str:
    """What sets a further member off from one that starts at an offset: the same white space as stands before that."""
    start = key_start
    while text[start - 1] in " \t\r\n":
        start -= 1
    space = text[start:key_start]
    if "\n" in space:
        line_break = "\r\n" if "\r\n" in space else "\n"
        return "," + line_break + space.rpartition("\n")[2]
    return style.comma if is_alone else "," + space


def _spellings_within(quote: str) -> dict[int, str]:
    """For `str.translate`: the escapes that a JavaScript string cannot do without."""
    return str.maketrans({"\\": "\\\\", quote: "\\" + quote, "\n": "\\n", "\r": "\\r", "\t": "\\t"})


def applied(splices: Sequence[Splice], text: str, start: int = 0, end: int | None = None) -> str:
    """A text, or a part of it, with splices that lie within that."""
    pieces: list[str] = []
    for splice in sorted(splices, key=lambda splice: (splice.start, splice.end)):
        pieces += text[start : splice.start], splice.text
        start = splice.end
    return "".join([*pieces, text[start:end]])


def _first_like(root: Element, new: Element) -> Element | None:
    """The first element of a page with the tag and the attributes of a new one, if that has any."""
    alike = (element for element in root.iter(new.tag) if set(new.items()) <= set(element.items()))
    return next(alike, None) if new.items() else None
