"""Makes responses of JSON as a spider knew them, from today's: each key gets the name that the spider asks for.

A key is taken for an old one if it has the same words, or if it holds the feed's values of the field that the spider
takes straight from that one.
"""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from ...data.bodies import documents_in
from ...data.strings import STRING, unquoted
from ...values.packing import is_blank, same_value
from .records import Feed

_STRING_OR_KEY = re.compile(rf"(?P<string>{STRING})(?P<colon>\s*:)?")
_LEAST_RECORDS = 2  # that have their value under a key: one may by chance
_UNCHANGED = 0.5  # and their share


def with_old_keys(
    texts: Sequence[str], feed: Feed, spider_words: Collection[str], keys_by_field: Mapping[str, str]
) -> list[str]:
    """The responses of one callback. `keys_by_field` are the keys that the spider takes fields straight from."""
    objects = [found for text in texts for part in documents_in(text) for found in _objects_in(part.value)]
    keys = {key for found in objects for key in found}
    unread = keys.difference(spider_words)
    # Of two names with the same words, the one that is read as a key comes last, and so stays.
    old_keys = _with_the_same_words(unread, [*sorted(spider_words), *keys_by_field.values()], keys)
    for field, old_key in keys_by_field.items():
        if old_key not in (*keys, *old_keys.values()) and (key := _key_of(field, objects, feed)) in unread:
            old_keys.setdefault(key, old_key)
    return [_renamed(text, old_keys) for text in texts]


def _with_the_same_words(unread: Collection[str], words: Sequence[str], keys: Collection[str]) -> dict[str, str]:
    """For keys that the spider does not read, its word that is no key today and differs only in case and marks."""
    missed = {_letters(word): word for word in words if word not in keys}
    return {key: missed[_letters(key)] for key in unread if _letters(key) in missed}


def _letters(key: str) -> str:
    return "".join(filter(str.isalnum, key.lower())) or key


def _objects_in(value: Any) -> Iterator[dict[str, Any]]:
    waiting = [value]
    while waiting:
        held = waiting.pop()
        if isinstance(held, dict):
            yield held
            waiting += held.values()
        elif isinstance(held, list):
            waiting += held


def _key_of(field: str, objects: Sequence[Mapping[str, Any]], feed: Feed) -> str:
    """The one key under which today's records have the feed's values of a field, or ''."""
    compared, agreeing = 0, Counter[str]()
    for found in objects:
        numbers = feed.named(held for held in found.values() if isinstance(held, str))
        value = feed.records[numbers[0]].get(field) if numbers else None
        if not is_blank(value):
            compared += 1
            agreeing.update(key for key, held in found.items() if same_value(str(held), str(value)))
    keys = [key for key, count in agreeing.items() if count >= max(_UNCHANGED * compared, _LEAST_RECORDS)]
    return keys[0] if len(keys) == 1 else ""


def _renamed(text: str, old_keys: Mapping[str, str]) -> str:
    def old_form(match: re.Match[str]) -> str:
        old_key = old_keys.get(unquoted(match["string"])) if match["colon"] else None
        return json.dumps(old_key) + match["colon"] if old_key else match[0]

    return _STRING_OR_KEY.sub(old_form, text)
