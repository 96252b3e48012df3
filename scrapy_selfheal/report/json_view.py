"""A stored page's JSON as a page of its own, with the places of the values that the spider reads."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from html import escape
from itertools import islice
from typing import Any

from ..data.paths import Path, Step, follow
from ..page.text import printable
from ..page.tree import PageTree, parse
from ..values.fields import Cell, Row
from ..wrapper.samples import Sample

_MEMBERS, _OTHER_KEYS, _LONGEST = 3, 25, 120  # of a list; of an object, beside those that lead to a value


def json_page(sample: Sample, paths: Mapping[str, Path]) -> tuple[PageTree, list[Row]]:
    """`paths` are by the name of a field. All values make one row."""
    blocks = []
    for name in dict.fromkeys(path[0].name for path in paths.values()) or sample.data.names[:1]:
        for document in sample.data.documents(name)[:_MEMBERS]:
            rests = {field: path[1:] for field, path in paths.items() if path[0].name == name}
            heading = f"<h4>{escape(printable(name))}</h4>" if name else ""
            blocks.append(f"{heading}<pre>{''.join(_written(document.value, rests, 0))}</pre>")
    page, row = PageTree(parse("".join(blocks) or "<p>It holds no such JSON.</p>"), sample.labels.url), Row()
    for node, element in enumerate(page.elements):
        if (field := element.get("data-field")) is not None and (ref := page.whole(node)):
            row.setdefault(field, []).append(Cell(ref.text, page.source(ref), "", ref))
    return page, [row] if row else []


def _written(value: Any, rests: Mapping[str, Path], depth: int) -> Iterator[str]:
    """`rests` are the paths that go on from here."""
    if not isinstance(value, dict | list) or not value or (depth > _MEMBERS and not rests):
        text = escape(printable(json.dumps(value, ensure_ascii=False), _LONGEST))
        field = next((name for name, rest in rests.items() if not rest), None)
        yield text if field is None else f'<span data-field="{escape(field)}">{text}</span>'
        return
    members = list(islice(value.items() if isinstance(value, dict) else enumerate(value), 1000))
    inner = {
        key: {name: rest[1:] for name, rest in rests.items() if rest and _leads(rest[0], key, own)}
        for key, own in members
    }
    is_many = isinstance(value, list) or any(rest and rest[0].to == "map" for rest in rests.values())
    keys = sorted(inner, key=lambda key: not inner[key])
    kept = set(keys[: _MEMBERS if is_many else sum(map(bool, inner.values())) + _OTHER_KEYS])
    indent = "\n" + "  " * (depth + 1)
    yield "{" if isinstance(value, dict) else "["
    for key, own in (pair for pair in members if pair[0] in kept):
        yield indent + (
            escape(printable(json.dumps(key, ensure_ascii=False), _LONGEST)) + ": " if isinstance(value, dict) else ""
        )
        yield from _written(own, inner[key], depth + 1)
    yield (
        f"{indent}… {len(value) - len(kept)} more" * (len(value) > len(kept))
        + indent[:-2]
        + ("}" if isinstance(value, dict) else "]")
    )


def _leads(step: Step, key: str | int, value: Any) -> bool:
    return bool(follow([value], Step("list", kind=step.kind))) if step.is_many else step.name == str(key)
