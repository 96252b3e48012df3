"""Rough and quick scores for many strings at once. They decide what is worth a close look."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Hashable, Iterable, Sequence
from functools import cache, cached_property
from itertools import chain
from math import log1p

import numpy as np

from ..page.text import fold, shape, words
from ..page.tree import Piece
from ..wrapper.content import Measures, bare_number, measure, units
from ..wrapper.habitat import Shares
from ..wrapper.model import FieldModel, Wrapper
from .clues import Clues, value_key
from .scoring import Array

_ADDRESSES = re.compile(r"@(href|src|poster|data-[\w-]*(src|href|url|original|image|link))$")
_WORDS, _IS_DATE = map(Measures._fields.index, ("words", "is_date"))
_WEIGHTS = np.array(Measures(0.0, 0.35, 2.0, 1.5, 0.7, 1.5, 0.3, 1.0, 2.0, 0.5, 0.2))


def reads(model: FieldModel, how: str) -> bool:
    """Whether a field may come from text, or from this attribute. We give what a reader sees, where we can."""
    hows, kind = model.habitat.hows, model.field.conversion.kind
    if kind == "lookup":
        return how[0] != "@" or how == "@class" or how in hows
    if how[0] != "@":
        return "text" in hows or not (kind == "url" or any(map(_ADDRESSES.match, hows)))
    if kind == "url" or any(map(_ADDRESSES.match, hows)):
        return how in hows or bool(_ADDRESSES.match(how))
    typed = kind in ("number", "date") and how in ("@datetime", "@content")
    return how in hows or typed or how == "@value" or ("text" not in hows and how in ("@title", "@alt", "@content"))


def wanted_attributes(wrapper: Wrapper) -> Callable[[str], bool]:
    return cache(lambda how: any(reads(model, how) for model in wrapper.fields))


def among(members: Iterable[Hashable], group: Container[Hashable]) -> Array:
    return np.fromiter(map(group.__contains__, members), float)


class Samples:
    """A few texts from each of many candidates."""

    def __init__(self, samples: Sequence[Sequence[str]]) -> None:
        numbers: dict[str, int] = {}
        self._members = [numbers.setdefault(text, len(numbers)) for text in chain.from_iterable(samples)]
        self._sizes = np.fromiter(map(len, samples), int)
        self._starts = np.cumsum(self._sizes) - self._sizes
        self.texts = list(numbers)
        self._shapes, self._lowered = list(map(shape, numbers)), list(map(str.lower, numbers))
        measures = np.fromiter(chain.from_iterable(map(measure, numbers)), float).reshape(-1, len(_WEIGHTS))
        self._means = self.mean(measures)

    def mean(self, values: Array) -> Array:
        """For each candidate, from a value or a row for each of `texts`."""
        if not self._members:
            return values
        return (np.add.reduceat(values[self._members], self._starts).T / self._sizes).T  # type: ignore[no-any-return]

    def fits(self, model: FieldModel) -> Array:
        """About 2 for the field's own values, below 0 for unlike ones."""
        old = model.form.texture
        apart = np.abs(self._means - np.array(old.mean))
        familiar = self.mean(among(self._shapes, old.shapes) + among(self._lowered, model.taught.known))
        fits: Array = 1 + familiar - apart @ _WEIGHTS - apart[:, 0] / (old.spread + 0.7)
        if model.field.conversion.kind == "number" and old.magnitude is not None:
            fits = np.maximum(fits, 1.7 - np.abs(self._magnitudes - old.magnitude) / 4 - 0.4 * self._means[:, _WORDS])
        if model.field.conversion.kind == "date":
            fits = np.maximum(fits, 4 * self._means[:, _IS_DATE] - 2 - 0.3 * self._means[:, _WORDS])
        return fits

    @cached_property
    def _magnitudes(self) -> Array:
        """Far from any, for texts that are not one number."""
        numbers = [
            bare_number(text).lstrip("-") if "0" in form else ""
            for text, form in zip(self.texts, self._shapes, strict=True)
        ]
        return self.mean(np.array([log1p(float(n)) if n.replace(".", "", 1).isdecimal() else 99.0 for n in numbers]))


class Hints:
    """The evidence that is not content, for one string of each candidate."""

    def __init__(self, clues: Clues, strings: Sequence[tuple[Piece, str]]) -> None:
        self._clues, self._strings = clues, strings
        page, nodes = clues.page, [piece.node for piece, _ in strings]
        self._texts = [text for _, text in strings]
        self._places = [(piece.at, text) for piece, text in strings]
        self._labels = [page.labels[piece.at] for piece, _ in strings]
        self._afters = [page.labels[min(p.at + 1 + (p.how[0] != "@"), len(page.texts))] for p, _ in strings]
        self._looks, self._routes = [page.look[node] for node in nodes], [page.route[node] for node in nodes]
        self._unseen = np.array([page.furniture[node] + 0.5 * page.hidden[node] for node in nodes])
        self._named = self._by_name(nodes)
        self._named_above = self._by_name([page.parent[node] if node else 0 for node in nodes])

    def _by_name(self, nodes: list[int]) -> tuple[list[Shares], list[int]]:
        """The distinct sets of words that name some elements, and the number of each element's."""
        said = list(map(self._clues.survey.names, nodes))
        distinct = {id(each): each for each in said}
        numbers = {key: n for n, key in enumerate(distinct)}
        return list(distinct.values()), [numbers[id(each)] for each in said]

    @staticmethod
    def _naming(named: tuple[list[Shares], list[int]], wanted: set[str], most: float) -> Array:
        totals = [0.0 if wanted.isdisjoint(said) else sum([said[w] for w in said if w in wanted]) for said in named[0]]
        return np.minimum(totals, most)[named[1]]

    @cached_property
    def _folded(self) -> list[str]:
        return [fold(text[:3000]) for text in self._texts]

    @cached_property
    def _headings(self) -> Array:
        page = self._clues.page
        tops = [node for node, tag in enumerate(page.tags) if tag == "h1" or tag == "h2"]
        inside = {node for top in tops for node in range(top, min(page.end[top], top + 20))}
        return among([piece.node for piece, _ in self._strings], inside)

    def scores(self, model: FieldModel, fits: Array) -> Array:
        clues, habitat = self._clues, model.habitat
        own = {*habitat.own_words, *words(model.name)}
        score = 2 * among(self._labels, clues.labels_for(model)) - self._unseen
        score += 1.5 * among(self._looks, model.looks) + 0.7 * among(self._routes, model.routes)
        score += 1.5 * among(self._afters, {text for text, share in habitat.afters.items() if share > 0.5 and text})
        score += self._naming(self._named, own, 1.5) + self._naming(self._named_above, own | set(habitat.near_words), 1)
        if steady := {
            word for word, share in habitat.units.items() if share > 0.5 and model.field.conversion.kind == "number"
        }:
            score += 1.5 * np.array(
                [
                    fit > -1 and not steady.isdisjoint(units(piece.text))
                    for fit, (piece, _) in zip(fits.tolist(), self._strings, strict=True)
                ]
            )
        if ruled := clues.ruled[model.name]:
            score += 2.5 * among(self._places, ruled)
        if recalled := clues.recalled.get(model.name):
            score += 2 * among(self._texts, set(recalled))
        if habitat.traits.heading > 0.5:
            score += 2 * self._headings
        if echoed := self._echoed(model):
            score += 2.5 * np.array([len(text) > 2 and text in echoed for text in self._folded])
        if given := clues.given[model.name]:
            score += 2 * (
                among(self._folded, given) if model.field.conversion.kind == "text" else self._gives(model, fits)
            )
        return np.asarray(score)

    def _echoed(self, model: FieldModel) -> str:
        """What the page's metadata holds under the keys that repeated the field."""
        keys = [key.rstrip("~^") for key, share in model.habitat.echoes.items() if share > 0.3]
        return "\0".join([value for key in keys for value in self._clues.survey.metadata.values.get(key, ())][:12])

    def _gives(self, model: FieldModel, fits: Array) -> Array:
        apply, base, given = model.field.conversion.apply, self._clues.page.base, self._clues.given[model.name]
        found = np.zeros(len(fits))
        for n in np.argsort(-fits, kind="stable")[:40]:
            text = self._texts[n]
            found[n] = len(text) < 300 and value_key(apply(text, text, True, base)) in given
        return found
