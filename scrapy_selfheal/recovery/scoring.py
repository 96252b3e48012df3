"""The fitted models that turn evidence into probabilities. `benchmarks.fitting` writes their weights."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from itertools import chain
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


class Scorer(msgspec.Struct):
    """A linear model: a weight for each feature."""

    names: list[str]
    weights: list[float]

    def scores(self, table: Array) -> Array:
        return np.asarray(table @ np.array(self.weights))


class Weights(msgspec.Struct):
    alone: Scorer  # a column for a field, by itself
    together: Scorer  # the same, given the other fields' columns
    records: Scorer  # a record candidate


@cache
def shipped() -> Mapping[str, Weights]:
    """For 'list' pages and for 'single' ones."""
    return msgspec.json.decode(files(__package__).joinpath("weights.json").read_bytes(), type=dict[str, Weights])


def table_of(rows: Sequence[Mapping[str, float]], names: Sequence[str]) -> Array:
    return np.fromiter(chain.from_iterable(map(itemgetter(*names), rows)), float).reshape(-1, len(names))


def chances(scores: Any) -> Array:
    """The probability of each choice. What is left of 1 is the probability of none."""
    if not len(scores):
        return np.zeros(0)
    top = max(float(np.max(scores)), 0.0)
    odds = np.exp(np.asarray(scores) - top)
    return odds / (odds.sum() + np.exp(-top))  # type: ignore[no-any-return]
