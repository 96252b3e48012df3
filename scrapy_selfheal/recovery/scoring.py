"""The fitted models that turn evidence into probabilities. `benchmarks.fitting` writes their weights."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from importlib.resources import files
from itertools import chain
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


class Trees(msgspec.Struct, dict=True):
    """Gradient-boosted trees of one depth, as full binary trees: node n has the children 2n + 1 and 2n + 2."""

    features: list[list[int]]  # by tree and inner node
    thresholds: list[list[float]]  # a row goes to the second child if its feature is greater
    leaves: list[list[float]]

    @cached_property
    def _arrays(self) -> tuple[Any, Array, Array]:
        return np.array(self.features), np.array(self.thresholds), np.array(self.leaves)

    def scores(self, table: Array) -> Array:
        features, thresholds, leaves = self._arrays
        trees, rows = np.arange(len(leaves)), np.arange(len(table))[:, None]
        nodes = np.zeros((len(table), len(trees)), int)
        for _ in range(features.shape[1].bit_length()):
            nodes = 2 * nodes + 1 + (table[rows, features[trees, nodes]] > thresholds[trees, nodes])
        return np.asarray(leaves[trees, nodes - features.shape[1]].sum(axis=1))


class Scorer(msgspec.Struct, omit_defaults=True):
    """A weight for each feature, and trees for what the features mean together."""

    names: list[str]
    weights: list[float]
    trees: Trees | None = None

    def scores(self, table: Array) -> Array:
        linear = np.asarray(table @ np.array(self.weights))
        return linear + self.trees.scores(table) if self.trees else linear


class Weights(msgspec.Struct):
    alone: Scorer  # a column for a field, by itself
    together: Scorer  # the same, given the other fields' columns
    records: Scorer  # a record candidate


_WEIGHTS = msgspec.json.Decoder(dict[str, Weights])  # on import: see `store.codec`


@cache
def shipped() -> Mapping[str, Weights]:
    """For 'list' pages and for 'single' ones."""
    return _WEIGHTS.decode(files(__package__).joinpath("weights.json").read_bytes())


def table_of(rows: Sequence[Mapping[str, float]], names: Sequence[str]) -> Array:
    return np.fromiter(chain.from_iterable(map(itemgetter(*names), rows)), float).reshape(-1, len(names))


def chances(scores: Any) -> Array:
    """The probability of each choice. What is left of 1 is the probability of none."""
    if not len(scores):
        return np.zeros(0)
    top = max(float(np.max(scores)), 0.0)
    odds = np.exp(np.asarray(scores) - top)
    return odds / (odds.sum() + np.exp(-top))  # type: ignore[no-any-return]
