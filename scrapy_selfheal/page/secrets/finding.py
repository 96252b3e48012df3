"""Where the secrets of a text stand.

The text may be a page, a script, JSON, an address or a line of the log, and may be cut short. So it is searched
with patterns, and not parsed. The patterns know no escapes: each of the text's layers is searched in turn.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from .escapes import Layer, Span, unescaped
from .names import STEMS, Suspicion, confirms, is_distinctive, suspicion_of, suspicion_of_hidden_input

Suspect = tuple[Span, Suspicion]

_LONGEST_NAME = 60
_LONGEST_PAIR = 500  # characters from a value to the name that follows it
# Of a list or an object with a secret's name. What it has beyond is judged by its own keys.
_LONGEST_HOLDER, _DEEPEST_HOLDER = 10_000, 3

_NAME_START = re.compile(r"[\w$-]*")  # for reading backwards
_NAME_END = re.compile(r"[\w$-]{0,40}(?:\[\w{0,20}\]|\](?==))?")
_STRING = r"""(?P<quote>["'`])(?P<value>(?:\\.|(?!(?P=quote))[^\\\n])*+)"""
# A quote that is followed by a bracket, a space or the like closes a string, as in `[text()="Password:"]`.
_OPENING_STRING = rf"""b?(?!["'`](?:[\s)\]}},;+>]|/>))(?:{_STRING})"""
_PARAMETER = re.compile(r"""=(?P<value>(?:[^?&#;\s"'`<>\\]++|\?(?![\w-]{1,60}=))++)""")
_BARE = r"""[^?&#;,=\s"'`<>\\()\[\]{}]"""
_BARE_ASSIGNMENT = re.compile(rf"=(?P<value>{_BARE}++(?:={_BARE}*+){{0,2}}+)(?![(\[])")
_ASSIGNMENT = re.compile(r"""(?:["']\]?)?\s{0,20}(?::|=>|=(?!=))\s{0,200}""")
_ASSIGNED_STRING = re.compile(_OPENING_STRING)
# As in `window.key || "…"`.
_DEFAULT_STRING = re.compile(rf"[\w$.]{{1,100}}+\s{{0,20}}(?:\|\||\?\?)\s{{0,200}}{_OPENING_STRING}")
_ASSIGNED_NUMBER = re.compile(r"(?P<value>[0-9]{4,})(?![\w.])")
_HEADER = re.compile(r""": ?(?P<value>(?:(?:Basic|Bearer|Token) )?[\w.~+/=%-]++(?:; [\w.~+/=%-]++){0,100})(?![(\[])""")
# As in `setItem("token", "…")`.
_NEXT_ARGUMENT = re.compile(rf"""["']\s{{0,20}},\s{{0,200}}{_OPENING_STRING}(?=["']\s{{0,20}}[,)\]])""")
_VALUE_KEY = r"""["']?(?:value|content)["']?\s{0,20}:\s{0,20}"""
_VALUE_AFTER = re.compile(rf"""["']\s{{0,20}},\s{{0,200}}{_VALUE_KEY}{_STRING}""")
_VALUE_BEFORE = re.compile(rf"""{_VALUE_KEY}{_STRING}["']\s*,\s*["']?(?:name|key)["']?\s*:\s*["']\Z""")
_MEMBER = re.compile(rf"""{_STRING}(?P=quote)?(?P<is_key>\s{{0,20}}:)?|(?P<opens>[\[{{])|(?P<closes>[\]}}])""")

_TAG = re.compile(r"""<(?P<name>[A-Za-z][\w:.-]*+)(?P<attributes>(?:[^<>"'=]++|=\s*+"[^"]*+"|=\s*+'[^']*+'|[="'])*+)""")
_ATTRIBUTE = re.compile(
    r"""(?P<name>[^\s"'=/<>]++)(?:\s*=\s*(?:"([^"]*+)|'([^']*+)|([^\s\\&%]\S*?(?=/?(?:\s|\Z)))))?"""
)
_TEXT = re.compile(r">\s*+(?:<!\[CDATA\[)?(?P<value>[^<\]]*[^<\]\s])")
_NAMING_ATTRIBUTES = ("name", "id", "property", "itemprop", "http-equiv", "data-name")
_HOLDING_ATTRIBUTES = ("value", "content", "data-value")
_SECRET_INPUTS = ("current-password", "new-password", "one-time-code")  # values of `autocomplete`

_USER = re.compile(r"""://(?P<value>(?:(?!&#?\w+;)[^/?#\s"'<>\\]){1,500})@""")
_BEARER = re.compile(r"Bearer (?P<value>[\w.~+/-]++=*)")
# Forms that are secrets under any name. One pattern each, as a pattern that starts with a literal is found quickly.
_KEY_FORMS = tuple(
    re.compile(pattern)
    for pattern in (
        r"(?P<value>eyJ(?<![\w-]eyJ)[\w-]{8,}+\.eyJ[\w-]*+(?:\.[\w-]*+)?)",  # a JSON Web Token
        r"PRIVATE KEY-----(?P<value>[\w\s+/=\\]{40,}+)",
        r"k_live_(?P<value>\w{16,}+)",
        r"(?P<value>AIza[\w-]{35})",
        r"(?P<value>AKIA[0-9A-Z]{16})\b",
        r"(?P<value>gh[pousr]_\w{36,}+)",
    )
)


def found_in(layers: Iterable[Layer]) -> tuple[list[Span], set[str]]:
    """The places of a text's secrets, and those of their values that are distinctive, without escapes."""
    spans, values = [], set()
    for layer in layers:
        for span, suspicion in _suspects(layer.text):
            value = unescaped(layer.text[slice(*span)])
            if confirms(suspicion, value):
                spans.append(layer.in_source(span))
                values.add(value)
    return spans, set(filter(is_distinctive, values))


def _suspects(text: str) -> Iterator[Suspect]:
    yield from _by_form(text)
    # Unlike `text.lower()`, this keeps every character in its position.
    lower_case = text.encode("ascii", "replace").decode().lower()
    tag_starts = set(_positions_of("<input", lower_case))
    name_end, searched_for_tags = 0, 0
    for position in sorted(position for stem in STEMS for position in _positions_of(stem, lower_case)):
        if position < name_end:
            continue
        name_start, name_end = _name_around(text, position)
        yield from _after_name(text, name_start, name_end)
        if suspicion_of(text[name_start:name_end]):
            tag_starts.add(text.rfind("<", searched_for_tags, name_start))
            searched_for_tags = name_start
    for tag_start in tag_starts - {-1}:
        if tag := _TAG.match(text, tag_start):
            yield from _in_element(text, tag)


def _positions_of(word: str, text: str) -> Iterator[int]:
    position = text.find(word)
    while position >= 0:
        yield position
        position = text.find(word, position + len(word))


def _by_form(text: str) -> Iterator[Suspect]:
    for user in _USER.finditer(text):
        yield user.span("value"), Suspicion.CERTAIN
        if ":" in user["value"]:  # the password may stand elsewhere by itself
            yield (text.index(":", user.start("value")) + 1, user.end("value")), Suspicion.CERTAIN
    for bearer in _BEARER.finditer(text):
        yield bearer.span("value"), Suspicion.CONTAINED
    for form in _KEY_FORMS:
        for key in form.finditer(text):
            yield key.span("value"), Suspicion.CERTAIN


def _name_around(text: str, position: int) -> Span:
    before = _NAME_START.match(text[max(position - _LONGEST_NAME, 0) : position][::-1])
    after = _NAME_END.match(text, position)
    assert before and after
    return position - before.end(), after.end()


def _after_name(text: str, start: int, end: int) -> Iterator[Suspect]:
    """The value that a name is given in an address, an attribute, a script, JSON or a header."""
    name = text[start:end]
    is_parameter = text[start - 1 : start] in ("?", "&", "#") or text.endswith("&amp;", 0, start)
    suspicion = suspicion_of(name, is_parameter)
    if not suspicion:
        return
    if is_parameter:
        if parameter := _PARAMETER.match(text, end):
            yield parameter.span("value"), suspicion
    elif bare := _BARE_ASSIGNMENT.match(text, end):
        is_statement = text.endswith(".", 0, start)  # as in `config.token=a.b`
        yield bare.span("value"), min(suspicion, Suspicion.CONTAINED) if is_statement else suspicion
    elif assignment := _ASSIGNMENT.match(text, end):
        yield from _assigned(text, assignment, suspicion)
    elif argument := _NEXT_ARGUMENT.match(text, end):
        yield argument.span("value"), min(suspicion, Suspicion.CONTAINED)
    elif paired := _value_beside(text, start, end):
        yield paired.span("value"), suspicion


def _value_beside(text: str, start: int, end: int) -> re.Match[str] | None:
    """As in `{"name": "token", "value": "…"}`, in either order."""
    if not text.startswith(('"', "'"), end):
        return None
    return _VALUE_AFTER.match(text, end) or _VALUE_BEFORE.search(text, max(start - _LONGEST_PAIR, 0), start)


def _assigned(text: str, assignment: re.Match[str], suspicion: Suspicion) -> Iterator[Suspect]:
    position = assignment.end()
    if string := _ASSIGNED_STRING.match(text, position):
        yield string.span("value"), suspicion
    elif default := _DEFAULT_STRING.match(text, position):
        yield default.span("value"), min(suspicion, Suspicion.CONTAINED)
    elif text.startswith(("[", "{"), position):
        yield from _members(text, position, suspicion)
    elif number := _ASSIGNED_NUMBER.match(text, position):
        yield number.span("value"), suspicion
    elif header := _HEADER.match(text, assignment.start()):
        # Without quotes it may as well be a variable, or the next word of a sentence.
        is_header = " " in header["value"] or "=" in header["value"]
        yield header.span("value"), suspicion if is_header else min(suspicion, Suspicion.CONTAINED)


def _members(text: str, start: int, suspicion: Suspicion) -> Iterator[Suspect]:
    """The strings of a list are what its name says. Those of an object, or further in, may be anything."""
    in_object = min(suspicion, Suspicion.CONTAINED) if suspicion >= Suspicion.CONTAINED else Suspicion.NONE
    depth = 0
    for member in _MEMBER.finditer(text, start, start + _LONGEST_HOLDER):
        if member["opens"]:
            depth += 1
        elif member["closes"]:
            depth -= 1
        elif not member["is_key"]:
            is_in_list = depth == 1 and text[start] == "["
            yield member.span("value"), suspicion if is_in_list else in_object
        if not 0 < depth <= _DEEPEST_HOLDER:
            return


def _in_element(text: str, tag: re.Match[str]) -> Iterator[Suspect]:
    """Where one attribute names what another holds, or what the element's text is."""
    spans = {
        attribute["name"].lower(): attribute.span(attribute.lastindex)
        for attribute in _ATTRIBUTE.finditer(text, *tag.span("attributes"))
        if attribute.lastindex and attribute.lastindex > 1
    }
    values = {name: text[start:end] for name, (start, end) in spans.items()}
    suspicion = _suspicion_of_element(tag["name"], values)
    for name in _HOLDING_ATTRIBUTES:
        if name in spans:
            yield spans[name], suspicion
    if content := _TEXT.match(text, tag.end()):
        # An id often marks a heading or a caption, whose text is only the word.
        is_field = tag["name"].lower() == "textarea" or suspicion_of(tag["name"]) == Suspicion.CERTAIN
        yield content.span("value"), suspicion if is_field else min(suspicion, Suspicion.CONTAINED)


def _suspicion_of_element(tag: str, attributes: dict[str, str]) -> Suspicion:
    kind = attributes.get("type", "").lower()
    if kind == "password" or attributes.get("autocomplete") in _SECRET_INPUTS:
        return Suspicion.CERTAIN
    if kind in ("submit", "button", "reset", "checkbox", "radio"):  # their values are captions and choices
        return Suspicion.NONE
    names = [attributes[name] for name in _NAMING_ATTRIBUTES if name in attributes]
    suspicion = max(map(suspicion_of, [tag, *names]))
    if kind == "hidden":
        return max(suspicion, suspicion_of_hidden_input(names[0] if names else ""))
    return suspicion
