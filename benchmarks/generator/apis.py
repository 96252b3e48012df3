"""Made-up JSON, from an API or in a script, before and after a change."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from random import Random
from typing import Any

from .case import Case, Page
from .content import LIST_KINDS, Field, Record, ValueProfile

_STYLES: list[Callable[[list[str]], str]] = [
    "_".join,
    "-".join,
    lambda words: words[0] + "".join(map(str.capitalize, words[1:])),
    lambda words: "".join(map(str.capitalize, words)),
    lambda words: "_".join(words).upper(),
]
_LISTS = ["results", "items", "records", "entries", "hits", "rows", "list"]
_ENVELOPES = ["data", "response", "payload", "search", "result", "v2"]
_GROUPS = ["details", "meta", "attributes", "info", "extra", "about"]
_NUMBERS = {"price", "large_price", "year", "count", "number", "digit", "rating"}
# By name: the XPath of the script, the pattern that cuts the JSON out of it, and the script around a literal.
_SCRIPTS = {
    "next": (
        "//script[@id='__NEXT_DATA__']/text()",
        "",
        '<script id="__NEXT_DATA__" type="application/json">%s</script>',
    ),
    "state": (
        "//script[contains(., '__STATE__')]/text()",
        r"__STATE__ = (.*);",
        "<script>window.__STATE__ = %s;</script>",
    ),
    "variable": (
        "//script[contains(., 'pageData')]/text()",
        r"pageData = (.*);",
        "<script>var pageData = %s;</script>",
    ),
    "ld": ("//script[@type='application/ld+json']/text()", "", '<script type="application/ld+json">%s</script>'),
}


@dataclass(frozen=True)
class Place:
    field: Field
    words: tuple[tuple[str, ...], ...]  # of each key that leads to it
    is_text: bool = False  # a number is written as a string, and a date is no time since 1970
    member: str = ""  # the key of its value in each member, if it is a list of objects


@dataclass(frozen=True)
class Api:
    places: tuple[Place, ...]
    outer: tuple[str, ...]  # the keys that lead to the records
    shape: str  # single, list, map, edges or graph
    style: int
    script: str = ""
    has_decoy: bool = False  # a short list of other records stands beside them

    def keys(self, place: Place) -> list[str]:
        return [_STYLES[self.style](list(words)) for words in place.words]

    def selectors(self, scraped: list[str]) -> dict[str, Any]:
        ending = {"map": ".*", "edges": "[].node", "graph": """[?"@type"=='Thing'] | [0]"""}.get(self.shape, "")
        fields = {
            own.field.name: ".".join(map(json.dumps, self.keys(own))) + (f"[].{own.member}" if own.member else "")
            for own in self.places
            if own.field.name in scraped
        }
        script, pattern, _ = _SCRIPTS.get(self.script, ("", "", ""))
        where = {name: text for name, text in (("script", script), ("re", pattern)) if text}
        return where | {"record": (".".join(map(json.dumps, self.outer)) or "@") + ending, "fields": fields}

    def body(self, records: list[Record], others: list[Record]) -> bytes:
        made = list(map(self._object, records))
        document: Any = {
            "single": made[0],
            "list": made,
            "map": {str(1000 + n): own for n, own in enumerate(made)},
            "edges": [{"cursor": f"c{n}", "node": own} for n, own in enumerate(made)],
            "graph": [{"@type": "WebSite", "name": "Home", "url": "/"}, {"@type": "Thing", **made[0]}],
        }[self.shape]
        for n, key in enumerate(reversed(self.outer)):
            decoy = {"related": list(map(self._object, others))} if self.has_decoy and not n else {}
            document = {**decoy, key: document, **({"total": 10 * len(made)} if not n and len(made) > 1 else {})}
        if not self.script:
            return json.dumps(document).encode()
        script = _SCRIPTS[self.script][2] % json.dumps(document)
        return f"<html><head><title>Page</title></head><body><div id='app'></div>{script}</body></html>".encode()

    def _object(self, record: Record) -> dict[str, Any]:
        made: dict[str, Any] = {}
        for place in (own for own in self.places if record[own.field.name] is not None):
            *outer, key = self.keys(place)
            holder = made
            for step in outer:
                holder = holder.setdefault(step, {})
            value = _value(place, record[place.field.name])
            holder[key] = [{"id": len(own), place.member: own} for own in value] if place.member else value
        return made


def _value(place: Place, value: Any) -> Any:
    match place.field.kind:
        case "date":
            moment = datetime(value.year, value.month, value.day, value.day % 24, tzinfo=UTC)
            return f"{moment:%Y-%m-%dT%H:%M:%SZ}" if place.is_text else int(moment.timestamp())
        case "time":
            return "{:02}:{:02}".format(*value)
        case "prose":
            return "".join(value)
    return str(value) if place.is_text and place.field.kind in _NUMBERS else value


def _words(label: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", label.lower()))


class _Changes:
    """Each method is one kind of change. One that cannot be made leaves the design as it is."""

    def __init__(self, rng: Random, spare: list[Field]) -> None:
        self._rng, self._spare = rng, spare

    def _some(self, api: Api, edit: Callable[[Place], Place], share: float = 0.4) -> Api:
        chosen = self._rng.sample(api.places, max(round(share * len(api.places)), 1))
        return replace(api, places=tuple(edit(own) if own in chosen else own for own in api.places))

    def _renamed(self, api: Api, rename: Callable[[Place], tuple[str, ...]]) -> Api:
        return self._some(api, lambda own: replace(own, words=(*own.words[:-1], rename(own))))

    def case_style(self, api: Api) -> Api:
        return replace(api, style=(api.style + self._rng.randint(3, 4)) % len(_STYLES))

    def abbreviated(self, api: Api) -> Api:
        def short(word: str) -> str:
            return word[:4] if self._rng.random() < 0.5 else word[0] + re.sub("[aeiou]", "", word[1:])[:3]

        return self._renamed(api, lambda own: tuple(map(short, own.words[-1])))

    def reworded(self, api: Api) -> Api:
        return self._renamed(api, lambda own: _words(self._rng.choice(own.field.english + own.field.labels)))

    def nested(self, api: Api) -> Api:
        group = (self._rng.choice(_GROUPS),)
        return self._some(api, lambda own: replace(own, words=(group, *own.words)))

    def flattened(self, api: Api) -> Api:
        joins = self._rng.random() < 0.5
        return self._some(api, lambda own: replace(own, words=(sum(own.words, ()) if joins else own.words[-1],)), 1)

    def value_became_object(self, api: Api) -> Api:
        key = self._rng.choice(["value", "default", "text", "name", "label"])
        return self._some(
            api,
            lambda own: (
                replace(own, member=key) if own.field.kind in LIST_KINDS else replace(own, words=(*own.words, (key,)))
            ),
        )

    def types(self, api: Api) -> Api:
        return self._some(api, lambda own: replace(own, is_text=not own.is_text), 0.8)

    def envelope(self, api: Api) -> Api:
        if api.script == "ld":
            return api if api.outer else replace(api, outer=("@graph",), shape="graph")
        inner = (self._rng.choice(_LISTS),) if api.shape != "single" and self._rng.random() < 0.5 else api.outer
        return replace(api, outer=(self._rng.choice(_ENVELOPES), *inner), has_decoy=self._rng.random() < 0.4)

    def list_became_map(self, api: Api) -> Api:
        return replace(api, shape=self._rng.choice(["map", "edges"])) if api.shape == "list" and api.outer else api

    def script_moved(self, api: Api) -> Api:
        others = [name for name in _SCRIPTS if name not in (api.script, "ld")]
        return replace(api, script=self._rng.choice(others)) if api.script not in ("", "ld") else api

    def field_gone_and_another_added(self, api: Api) -> Api:
        places = list(api.places)
        del places[self._rng.randrange(1, len(places))]
        if self._spare:
            field = self._spare.pop()
            places.insert(self._rng.randrange(len(places) + 1), Place(field, (_words(field.name),)))
        return replace(api, places=tuple(places))

    def reordered(self, api: Api) -> Api:
        return replace(api, places=tuple(self._rng.sample(api.places, len(api.places))))


CHANGES = [name for name in vars(_Changes) if name[0] != "_"]


def _is_sound(api: Api) -> bool:
    """Whether no key is in the way of another."""
    paths = [api.keys(place) for place in api.places]
    return len(paths) > 2 and not any(
        one[: len(other)] == other for one in paths for other in paths if one is not other
    )


def generate_api(seed: int) -> Case:
    """The same seed gives the same case. Expected values have the types that the spider knows."""
    rng = Random(f"api {seed}")
    content = ValueProfile(rng)
    spare = rng.sample(content.fields[2:], min(2, len(content.fields) - 4))
    group, script = (rng.choice(_GROUPS),), rng.choice(["", "", "", *_SCRIPTS])
    places = [
        Place(field, (*[group] * (rng.random() < 0.25), _words(field.name)), rng.random() < 0.6)
        for field in content.fields
        if field not in spare
    ]
    shape = "single" if script == "ld" or rng.random() < 0.25 else "list"
    outer = () if script == "ld" or rng.random() < 0.25 else (rng.choice(_LISTS if shape == "list" else _ENVELOPES),)
    old = new = Api(tuple(places), outer, shape, rng.randrange(len(_STYLES)), script)
    size, changes, made = rng.choice(["small", "medium", "redesign"]), _Changes(rng, spare), []
    for name in rng.sample(CHANGES, len(CHANGES)):
        changed = getattr(changes, name)(new) if len(made) < {"small": 1, "medium": 3, "redesign": 6}[size] else new
        if changed != new and _is_sound(changed):
            new, made = changed, [*made, name.replace("_", " ")]

    def fill(pages: int) -> list[list[Record]]:
        return [
            [content.record(rng) for _ in range(1 if shape == "single" else rng.randint(4, 12))] for _ in range(pages)
        ]

    before, steady, after = fill(rng.choice([1, 1, 2, 4, 8])), fill(3), fill(rng.choice([1, 2, 3, 8]))
    seen = [own for own in places if any(record[own.field.name] is not None for page in before for record in page)]
    scraped = [own for n, own in enumerate(seen) if n < 2 or rng.random() < 0.75]
    site, names = f"{content.domain}-{seed}.example", [own.field.name for own in scraped]

    def pages(api: Api, filled: list[list[Record]], first: int) -> list[Page]:
        kept = [own for own in scraped if any(own.field is other.field for other in api.places)]
        return [
            Page(
                f"https://{site}/api?page={number}",
                api.body(records, [content.record(rng) for _ in range(2)]),
                [
                    {own.field.name: record[own.field.name] and _value(own, record[own.field.name]) for own in kept}
                    for record in records
                ],
            )
            for number, records in enumerate(filled, first)
        ]

    info = {
        "name": f"api-{seed:05}-{content.domain}",
        "format": "json",
        "shape": shape,
        "origin": "generated",
        "size": size,
        "same_content": False,
        "many": [own.field.name for own in scraped if own.field.kind in LIST_KINDS],
        "site": site,
        "change": "; ".join(made),
        "seed": seed,
        "selectors": {"before": old.selectors(names), "after": new.selectors(names)},
    }
    return Case(
        info, {"before": pages(old, before, 1), "steady": pages(old, steady, 11), "after": pages(new, after, 21)}
    )
