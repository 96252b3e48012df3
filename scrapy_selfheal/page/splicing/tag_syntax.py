"""Patterns for where tags and comments end, by the rules of HTML's tokenizer."""

from __future__ import annotations

import re

_SPACE = r" \t\n\f\r"
_NAME = rf"[^{_SPACE}/>]"
_ATTRIBUTE_NAME = rf"{_NAME}[^{_SPACE}/>=]*+"
_EQUALS = rf"[{_SPACE}]*+=[{_SPACE}]*+"
_VALUE = rf"""(?:"[^"]*+"?|'[^']*+'?|[^{_SPACE}>]*+)"""
_ATTRIBUTES = rf"(?:[{_SPACE}/]*+{_ATTRIBUTE_NAME}(?:{_EQUALS}{_VALUE})?+)*+"
_CLOSING = rf"[{_SPACE}/]*+>?"  # a page may be cut off in a tag

ATTRIBUTE = re.compile(
    rf"(?P<space>[{_SPACE}/]*+)(?P<name>{_ATTRIBUTE_NAME})(?:(?P<equals>{_EQUALS})(?P<value>{_VALUE}))?+"
)
START_TAG = re.compile(rf"<(?P<name>{_NAME}*+)(?P<attributes>{_ATTRIBUTES})(?P<closing>{_CLOSING})")
END_TAG = re.compile(rf"</(?P<name>[A-Za-z]{_NAME}*+)(?P<rest>{_ATTRIBUTES}{_CLOSING})")
# A comment; a start or an end tag; a doctype, or something else that counts as a comment.
MARKUP = re.compile(
    rf"<!--(?:-?>|.*?(?:--!?>|\Z))|</?[A-Za-z]{_NAME}*+{_ATTRIBUTES}{_CLOSING}|<(?:[!?]|/(?=.))[^>]*+>?", re.DOTALL
)
