"""Finds where one field comes from: the request, the spider's code, or the page and which conversion."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from .hints import Hint
from .lookups import learn_lookup
from .origins import fixed_constant, from_request, from_spider, from_url, request_setting, stated_constant
from .schema import OMITTED, Field
from .trials import CONVINCING, Explanation, is_contradicted, narrowed, read, shows_stand_in
from .values import is_blank, pack, type_name, unpack, values_at
from .voting import Entry

_EXPLAINED = 0.6


def explain(field: Field, entries: Sequence[Entry], stated: Collection[str], hint: Hint | None) -> Explanation:
    """`hint` is None where we cannot see what the spider's code gives this key."""
    unknown, uses = replace(field, origin="unknown"), hint.uses if hint else ()
    if not any(field.given(entry.item) for entry in entries):
        return Explanation(unknown)
    if known := from_request(field, entries) or _from_code(field, entries, hint):
        return Explanation(known)
    if "clock" in uses and "page" not in uses:
        return Explanation(unknown)
    found = _from_page(field, entries, stated, hint or Hint(field.name))
    if found.share >= _EXPLAINED:
        return found
    if hint is None:
        known = from_spider(field, entries) or stated_constant(field, entries, stated)
    elif all(text.startswith("str:") for text in hint.fixed):
        known = fixed_constant(field, entries, hint)  # another callback computes a key of this name
    setting = request_setting(field, entries, stated)
    # A number that the code computes is more likely a counter, seen on one page.
    counts = hint is not None and setting is not None and setting.constant[0].startswith("int:")
    return Explanation(known or (None if counts else setting) or unknown)


def _from_code(field: Field, entries: Sequence[Entry], hint: Hint | None) -> Field | None:
    if hint is None:
        return request_setting(field, entries, ()) if _is_flag(field, entries) else None
    if "computed" not in hint.uses and (known := fixed_constant(field, entries, hint)):
        return known
    if "page" in hint.uses:
        return None
    return from_spider(field, entries) or (from_url(field, entries) if "url" in hint.uses and not field.many else None)


def _is_flag(field: Field, entries: Sequence[Entry]) -> bool:
    return all(isinstance(value, int) for value in field.given(entries[0].item))


def _from_page(field: Field, entries: Sequence[Entry], stated: Collection[str], hint: Hint) -> Explanation:
    best = read(field, entries, hint)
    if best.share < 1 and (stand_in := _stand_in(field, entries, best, stated, hint)):
        with_stand_in = read(replace(field, empty=stand_in), entries, hint)
        best = shows_stand_in(with_stand_in, entries) if with_stand_in.share > best.share else best
    if best.share < CONVINCING and entries[0].record.head:
        best = max(best, read(best.field, entries, hint, outside=True), key=lambda found: found.share)
    if _may_be_in_url(field, entries, best, hint) and (known := from_url(field, entries)):
        return Explanation(known, 1.0)
    if best.share < CONVINCING and not field.many and (looked_up := _look_up(field, entries, stated, hint)):
        return looked_up
    if _EXPLAINED <= best.share < CONVINCING and is_contradicted(best, entries):
        return Explanation(field)
    best.field = _with_default(best.field, hint)
    return narrowed(best, entries)


def _may_be_in_url(field: Field, entries: Sequence[Entry], found: Explanation, hint: Hint) -> bool:
    if field.many or ("page" in hint.uses and "url" not in hint.uses):
        return False
    if found.share < CONVINCING:
        return True
    # One small number is in some part of the URL by chance too often.
    values = {str(value) for entry in entries for value in field.given(entry.item)}
    telling = len(values) > 1 or len(values.pop()) > 2
    return telling and not all(match and match.exact for matches in found.matches for match in matches)


def _stand_in(
    field: Field, entries: Sequence[Entry], found: Explanation, stated: Collection[str], hint: Hint
) -> str | None:
    """The default, such as 'N/A' or 0, that the spider gives where the page has nothing."""
    given = [field.given(entry.item) for entry in entries]
    counts = Counter(pack(value) for values in given for value in values)
    if len(counts) < 2 or (field.many and field.members is None):
        return None
    if hint.absent in counts:
        return hint.absent
    if found.matches and found.field.join is None:
        pairs = (pair for both in zip(given, found.matches, strict=True) for pair in zip(*both, strict=True))
        odd = {pack(value) for value, match in pairs if match is None}
    else:  # values of several types have no reading
        odd = {packed for packed in counts if packed.startswith("str:")}
    only = odd.pop() if len(odd) == 1 else None
    if only is None or only == "other:":
        return None
    return only if only in stated or (counts[only] > 1 and not is_contradicted(found, entries)) else None


def _with_default(field: Field, hint: Hint) -> Field:
    """The field with a default of the spider's code that no page has called for."""
    if field.has_stand_in or field.members is not None or hint.absent in ("", OMITTED):
        return field
    value = unpack(hint.absent)
    if is_blank(value) or isinstance(value, bool) or field.empty != "none:":
        return field
    # 'N/A' only ever means absence; a page may well say 0.
    words = type_name(value) == "str" and not any(map(str.isdigit, value))
    return replace(field, empty=hint.absent) if words else replace(field, fallback=hint.absent)


def _look_up(field: Field, entries: Sequence[Entry], stated: Collection[str], hint: Hint) -> Explanation | None:
    values = [pack(next(iter(values_at(entry.item, field.path)), None)) for entry in entries]
    lookup = learn_lookup(entries, values, stated, hint)
    if lookup is None:
        return None
    empty = lookup.default if lookup.default not in (None, "none:") else field.empty
    # A test for a phrase gives False when its selector dies.
    falsy = "bool:False" if any(value.startswith("bool:") for value in values) else hint.absent
    fallback = falsy if falsy not in (empty, OMITTED, "none:", "str:") else ""
    explained = replace(field, conversion=lookup.conversion, empty=empty, fallback=fallback)
    return Explanation(explained, 1.0, [[match] if match else [] for match in lookup.matches], [lookup.cut])
