"""Cheap scores for many strings at once, by which the shortlist is chosen."""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import chain
from math import log1p

import numpy as np

from ..page.context import column_header
from ..page.text import digest, fold, shape, words
from ..page.tree import TextRef, reads_attribute
from ..page.urls import is_link_attribute
from ..values.kinds import kind_of
from ..wrapper.model import FieldModel, Wrapper
from ..wrapper.value_profile import Measures, bare_number, measure, units
from .inputs import MatchInput, value_key
from .scoring import Array

_WORDS, _IS_DATE = map(Measures._fields.index, ("words", "is_date"))
# What a difference in each measure of a text costs. That in length depends on the field: see `RoughScorer.fits`.
_WEIGHTS = np.array(Measures(0.0, 0.35, 2.0, 1.5, 0.7, 1.5, 0.3, 1.0, 2.0, 0.5, 0.2))


def reads(model: FieldModel, accessor: str) -> bool:
    """Whether a field may be read through an accessor. Visible text is preferred to attributes."""
    accessors, kind = model.context.accessors, model.field.conversion.kind
    if kind == "lookup":
        return not reads_attribute(accessor) or accessor == "@class" or accessor in accessors
    is_address = kind == "url" or any(map(is_link_attribute, accessors))
    if not reads_attribute(accessor):
        return "text" in accessors or not is_address
    if accessor in accessors:
        return True
    return is_link_attribute(accessor) if is_address else _may_hold_a_text(accessor, model)


def _may_hold_a_text(attribute: str, model: FieldModel) -> bool:
    if attribute == "@datetime":
        return model.kind in ("date", "time", "duration")
    if attribute in ("@title", "@alt", "@aria-label"):
        return not model.field.many
    return attribute in ("@value", "@content")


def readable(model: FieldModel, accessors: Sequence[str]) -> Array:
    """For each of many accessors, 1 if a field may be read through it, or else 0."""
    return among(accessors, {accessor for accessor in set(accessors) if reads(model, accessor)})


def wanted_attributes(wrapper: Wrapper) -> Callable[[str], bool]:
    return cache(lambda accessor: any(reads(model, accessor) for model in wrapper.fields))


def among(members: Iterable[Hashable], group: Container[Hashable]) -> Array:
    return np.fromiter(map(group.__contains__, members), float)


class RoughScorer:
    """Scores the content of many candidates, from a few texts of each."""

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
        """Each candidate's mean, given a value or a row for each of `texts`."""
        if not self._members:
            return values
        return (np.add.reduceat(values[self._members], self._starts).T / self._sizes).T  # type: ignore[no-any-return]

    def fits(self, model: FieldModel) -> Array:
        """Each candidate's fit: about 2 for the field's own values, below 0 for unlike ones."""
        old = model.layout_values.stats
        apart = np.abs(self._means - np.array(old.mean))
        familiar = self.mean(among(self._shapes, old.shapes) + among(self._lowered, model.original_values.known))
        fits: Array = 1 + familiar - apart @ _WEIGHTS - apart[:, 0] / (old.spread + 0.7)
        if model.field.conversion.kind == "number" and old.magnitude is not None:
            fits = np.maximum(fits, 1.7 - np.abs(self._magnitudes - old.magnitude) / 4 - 0.4 * self._means[:, _WORDS])
        if model.field.conversion.kind == "date":
            fits = np.maximum(fits, 4 * self._means[:, _IS_DATE] - 2 - 0.3 * self._means[:, _WORDS])
        if model.kind:
            share = self.mean(among(self._kinds, [model.kind]))
            fits = np.maximum(fits, np.where(share > 0.5, 1.3 * share, fits))
        return fits

    @cached_property
    def _kinds(self) -> list[str]:
        return [kind_of(text) if "0" in form else "" for text, form in zip(self.texts, self._shapes, strict=True)]

    @cached_property
    def _magnitudes(self) -> Array:
        """Each candidate's mean size on a log scale. A text that is not one number counts as 99."""
        numbers = [
            bare_number(text).lstrip("-") if "0" in form else ""
            for text, form in zip(self.texts, self._shapes, strict=True)
        ]
        return self.mean(np.array([log1p(float(n)) if n.replace(".", "", 1).isdecimal() else 99.0 for n in numbers]))


class _Names:
    """The words that name each of some elements. Most elements share theirs with others."""

    def __init__(self, inputs: MatchInput, nodes: Iterable[int]) -> None:
        said = list(map(inputs.contexts.names, nodes))
        distinct = {id(shares): shares for shares in said}
        numbers = {key: n for n, key in enumerate(distinct)}
        self._distinct, self._numbers = list(distinct.values()), [numbers[id(shares)] for shares in said]

    def naming(self, wanted: set[str], most: float) -> Array:
        """For each element, the sum of its shares of some words, up to `most`."""
        totals = [
            0.0 if wanted.isdisjoint(said) else sum([said[word] for word in said if word in wanted])
            for said in self._distinct
        ]
        return np.minimum(totals, most)[self._numbers]


class RoughEvidence:
    """The evidence that is not content, for one string of each candidate."""

    def __init__(self, inputs: MatchInput, strings: Sequence[tuple[TextRef, str]]) -> None:
        self._inputs, self._strings = inputs, strings
        page, self._nodes = inputs.page, [ref.node for ref, _ in strings]
        self._texts = [text for _, text in strings]
        self._places = [(ref.at, text) for ref, text in strings]
        self._labels = [page.labels[ref.at] for ref, _ in strings]
        self._class_paths = [page.class_path[node] for node in self._nodes]
        self._tag_paths = [page.tag_path[node] for node in self._nodes]
        self._unseen = np.array([page.boilerplate[node] + 0.5 * page.hidden[node] for node in self._nodes])
        self._names = _Names(inputs, self._nodes)

    @cached_property
    def _names_above(self) -> _Names:
        parents = self._inputs.page.parent
        return _Names(self._inputs, [parents[node] if node else 0 for node in self._nodes])

    @cached_property
    def _afters(self) -> list[str]:
        """The text after each string, as a label."""
        page = self._inputs.page
        return [page.labels[min(ref.at + (1 if ref.is_attribute else 2), len(page.texts))] for ref, _ in self._strings]

    @cached_property
    def _folded(self) -> list[str]:
        return [fold(text[:3000]) for text in self._texts]

    @cached_property
    def _headers(self) -> list[str]:
        header = cache(lambda node: column_header(self._inputs.page.elements[node]))
        return list(map(header, self._nodes))

    @cached_property
    def _in_attributes(self) -> Array:
        return np.array([float(ref.is_attribute) for ref, _ in self._strings])

    @cached_property
    def _headings(self) -> Array:
        page = self._inputs.page
        tops = [node for node, tag in enumerate(page.tags) if tag in ("h1", "h2")]
        inside = {node for top in tops for node in range(top, min(page.end[top], top + 20))}
        return among(self._nodes, inside)

    def scores(self, model: FieldModel, fits: Array) -> Array:
        """What speaks for each string being a field's value. `fits` are those of their content."""
        score = 2 * among(self._labels, self._inputs.labels_for(model)) - self._unseen
        for hint in chain(
            self._by_markup(model),
            self._by_units(model, fits),
            self._by_place(model),
            self._by_known_values(model, fits),
        ):
            score += hint
        return np.asarray(score)

    def _by_markup(self, model: FieldModel) -> Iterator[Array]:
        context = model.context
        yield 1.5 * among(self._class_paths, model.class_paths) + 0.7 * among(self._tag_paths, model.tag_paths)
        yield 1.5 * among(self._afters, {text for text, share in context.afters.items() if share > 0.5 and text})
        names = {*context.own_words, *words(model.name)}
        yield self._names.naming(names, 1.5) + self._names_above.naming(names | set(context.near_words), 1)

    def _by_units(self, model: FieldModel, fits: Array) -> Iterator[Array]:
        steady = {word for word, share in model.context.units.items() if share > 0.5}
        if steady and model.field.conversion.kind == "number":
            pairs = zip(fits.tolist(), self._strings, strict=True)
            yield 1.5 * np.array([fit > -1 and not steady.isdisjoint(units(ref.text)) for fit, (ref, _) in pairs])

    def _by_place(self, model: FieldModel) -> Iterator[Array]:
        """For what the stored rules select, and for a table's column; against an attribute in the place of text."""
        inputs, context = self._inputs, model.context
        for selected in filter(None, (inputs.ruled[model.name], inputs.by_alignment[model.name])):
            yield 2.5 * among(self._places, selected)
        if context.headers and inputs.headers:
            known = {header for header in inputs.headers if digest(header) in inputs.wrapper.template}
            yield 3 * among(self._headers, context.headers)
            yield -1.5 * among(self._headers, known - context.headers.keys())
        if "text" in context.accessors:
            yield -self._in_attributes

    def _by_known_values(self, model: FieldModel, fits: Array) -> Iterator[Array]:
        """For what this URL had before, and for what the page's headings, its metadata or the spider give."""
        if recalled := self._inputs.recalled.get(model.name):
            yield 2 * among(self._texts, set(recalled))
        if model.context.features.heading > 0.5:
            yield 2 * self._headings
        if repeated := self._metadata_values(model):
            yield 2.5 * np.array([len(text) > 2 and text in repeated for text in self._folded])
        if given := self._inputs.given[model.name]:
            is_text = model.field.conversion.kind == "text"
            yield 2 * (among(self._folded, given) if is_text else self._gives(model, fits))

    def _metadata_values(self, model: FieldModel) -> str:
        """What the page's metadata holds under the keys that repeated the field."""
        keys = [key.rstrip("~^") for key, share in model.context.metadata_keys.items() if share > 0.3]
        return "\0".join([value for key in keys for value in self._inputs.contexts.metadata.values.get(key, ())][:12])

    def _gives(self, model: FieldModel, fits: Array) -> Array:
        """For the strings that fit best: whether they convert to a value that the spider has given."""
        apply, base, given = model.field.conversion.apply, self._inputs.page.base, self._inputs.given[model.name]
        agrees = np.zeros(len(fits))
        for n in np.argsort(-fits, kind="stable")[:40]:
            text = self._texts[n]
            agrees[n] = len(text) < 300 and value_key(apply(text, text, True, base)) in given
        return agrees
