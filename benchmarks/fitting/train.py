"""Fits the choice models, each of which picks one of several options, or none."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import lightgbm
import numpy as np
from scipy.optimize import minimize

from scrapy_selfheal.recovery.joint import JOINT, joint_evidence, judge
from scrapy_selfheal.recovery.scoring import Array, Scorer, Trees, Weights, chances
from scrapy_selfheal.recovery.weighing import field_evidence

from .collect import JudgedCandidate, Trial

# With few sites to learn from, each weight's sign is fixed: positive for these, free for _EITHER, else negative.
_FOR = (
    *("letters", "addresses", "words alike", "same ", "both ", "seen before", "recalled", "fits ", "coverage"),
    *("label became", "label names", "name became", "named after", "metadata names", "in metadata"),
    *("scans", "aligned", "order kept", "beside", "still shares", "support"),
    *("best ", "fields found", "mean score", "second score", "sure fields"),
)
_FOR_EXACTLY = ("stored rule", "stored rule, all of it", "spider", "spider, all of it", "log records")
_EITHER = (
    "bias",
    "is optional",
    "few examples",
    "few records",
    "values",
    "page resemblance",
    "fields",
    "new cut by form",
    "is a number",
)
_DECAYS, _RECORD_DECAYS = (0.7, 0.6), (0.23, 0.15)  # of all weights; of what list and single pages do not share
_PRIOR = 0.7  # decay draws each weight towards this much, in its direction
_TREES, _DEPTH, _RATE = 100, 3, 0.1
_GENERATED = 0.5  # the weight of a generated site, beside a real one


@dataclass
class Choice:
    table: Array
    right: Array  # of bools; none if the right answer is "none"
    weight: float
    is_list: bool


def fit(trials: Sequence[Trial]) -> dict[str, Weights]:
    names = next(trial.names for trial in trials if trial.names)
    trials = [own if own.is_real else replace(own, weight=own.weight * _GENERATED) for own in trials]
    usable = [(trial, candidate, share) for trial in trials for candidate, share in _training_candidates(trial)]
    tables = [{name: options.evidence for name, options in candidate.options.items()} for _, candidate, _ in usable]
    alone = _fit(_field_choices(usable, tables), names, _DECAYS)
    tables = [
        joint_evidence(
            candidate.options, {n: alone[trial.is_list].scores(o.evidence) for n, o in candidate.options.items()}
        )
        for trial, candidate, _ in usable
    ]
    choices = _field_choices(usable, tables)
    together = _fit(choices, [*names, *JOINT], _DECAYS)
    trees = _boost(choices, together)
    together = [Scorer(scorer.names, scorer.weights, trees) for scorer in together]
    weights = {is_list: Weights(alone[is_list], together[is_list], alone[is_list]) for is_list in (False, True)}
    choices, record_names = [], []
    for trial in trials:
        if trial.candidates:
            rows, results = zip(
                *(judged(trial, candidate, weights[trial.is_list]) for candidate in trial.candidates), strict=True
            )
            record_names, f1 = list(rows[0]), np.array([result.f1 for result in results])
            table = np.array([list(row.values()) for row in rows])
            choices.append(Choice(table, (f1 >= max(f1.max() - 0.02, 0.3)), trial.weight * 3, trial.is_list))
    records = _fit(choices, record_names, _RECORD_DECAYS)
    return {kind: Weights(alone[n], together[n], records[n]) for n, kind in enumerate(("single", "list"))}


def _training_candidates(trial: Trial) -> list[tuple[JudgedCandidate, float]]:
    """The best record candidate and up to two plainly wrong ones, each with its weight in the fit."""
    worth = [
        np.mean([quality.max(initial=0) for quality in candidate.quality.values()]) for candidate in trial.candidates
    ]
    wrong = [candidate for candidate, score in zip(trial.candidates, worth, strict=True) if score < 0.1]
    best = [(trial.candidates[int(np.argmax(worth))], 1.0)] if worth and max(worth) >= 0.1 else []
    return best + [(candidate, 0.3 / len(wrong[:2])) for candidate in wrong[:2]]


def _field_choices(usable: list[tuple[Trial, JudgedCandidate, float]], tables: list[dict[str, Array]]) -> list[Choice]:
    return [
        Choice(own[name], quality >= max(quality.max() - 0.015, 0.55), trial.weight * share, trial.is_list)
        for (trial, candidate, share), own in zip(usable, tables, strict=True)
        for name, quality in candidate.quality.items()
        if len(quality)
    ]


@dataclass
class Result:
    f1: float
    picks: dict[str, tuple[float, float]]  # for each field: the confidence and the quality of the best column


def judged(trial: Trial, candidate: JudgedCandidate, weights: Weights) -> tuple[dict[str, float], Result]:
    scores, picks = judge(weights, candidate.options), {}
    for name, own in scores.items():
        if len(own):
            quality = candidate.quality[name]
            best = quality[own.argmax()]
            picks[name] = (
                float(chances(own)[np.abs(quality - best) < 0.02].sum() if best else chances(own).max()),
                best,
            )
    right = sum(quality * trial.wanted[name] for name, (sure, quality) in picks.items() if sure > 0.4)
    tables = [options.evidence for options in candidate.options.values()]
    row = candidate.layout | field_evidence(trial.fills, list(scores.values()), tables, trial.names)
    return row, Result(right / (sum(trial.wanted.values()) or 1), picks)


class _Choices:
    """All options in one table."""

    def __init__(self, choices: list[Choice]) -> None:
        self.table = np.vstack([choice.table for choice in choices]).astype(np.float32)
        sizes = np.array([len(choice.table) for choice in choices])
        self._starts, self._group = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)
        self._right = np.concatenate([choice.right for choice in choices]).astype(float)
        self._none_right = np.add.reduceat(self._right, self._starts) == 0
        self._weight = np.array([choice.weight for choice in choices])
        self.is_list = np.array([choice.is_list for choice in choices])[self._group]

    def scores(self, weights: Array) -> Array:
        scores = self.table @ weights.T.astype(np.float32)
        return np.where(self.is_list, scores[:, 1], scores[:, 0]).astype(float)

    def loss(self, scores: Array) -> tuple[float, Array, Array]:
        """The negative log likelihood of the right options, with its slope and its curvature in each score."""
        odds, starts, group = np.exp(np.clip(scores, -60, 60)), self._starts, self._group
        total, wanted = (
            np.add.reduceat(odds, starts) + 1,
            np.add.reduceat(odds * self._right, starts) + self._none_right,
        )
        chance, weight = odds / total[group], self._weight[group]
        slope = weight * (chance - odds * self._right / wanted[group])
        return float(self._weight @ np.log(total / wanted)), slope, weight * (chance * (1 - chance) + 1e-4)


def _boost(choices: list[Choice], linear: list[Scorer]) -> Trees:
    """Trees on top of the linear scores. Each feature keeps its direction."""
    data, names = _Choices(choices), linear[0].names
    start = data.scores(np.array([scorer.weights for scorer in linear]))
    settings = {
        "objective": lambda scores, _: data.loss(start + scores)[1:],
        "monotone_constraints": [*map(_sign, names)],
        "max_depth": _DEPTH,
        "learning_rate": _RATE,
        "min_sum_hessian_in_leaf": 2,
        "lambda_l2": 5,
        "feature_fraction": 0.3,
        "max_bin": 31,
        "num_threads": 1,
        "deterministic": True,
        "verbosity": -1,
    }
    model = lightgbm.train(settings, lightgbm.Dataset(data.table, np.zeros(len(start))), _TREES)
    trees = Trees([], [], [])
    for tree in model.dump_model()["tree_info"]:
        level, inner = [tree["tree_structure"]], []
        for _ in range(_DEPTH):
            inner += level
            level = [node.get(side, node) for node in level for side in ("left_child", "right_child")]
        trees.features.append([node.get("split_feature", 0) for node in inner])
        trees.thresholds.append([round(node.get("threshold", 0), 3) for node in inner])
        trees.leaves.append([round(node["leaf_value"], 3) for node in level])
    return trees


def _fit(choices: list[Choice], names: list[str], decays: tuple[float, float]) -> list[Scorer]:
    """One scorer for single pages and one for lists, drawn towards each other."""
    data = _Choices(choices)
    decay, specific_decay = decays
    signs = np.array([*map(_sign, names)])

    def loss(flat: Array) -> tuple[float, Array]:
        weights = flat.reshape(2, -1)
        value, pull, _ = data.loss(data.scores(weights))
        slope = np.array([pull * ~data.is_list, pull * data.is_list], np.float32) @ data.table
        drift, apart = weights - _PRIOR * signs, weights - weights[::-1]
        penalty = decay * (drift**2).sum() / 2 + specific_decay * (apart[0] ** 2).sum()
        slope = slope + decay * drift + 2 * specific_decay * apart
        return value + float(penalty), slope.ravel()

    bounds = [{1: (0, None), -1: (None, 0), 0: (None, None)}[sign] for sign in signs] * 2
    best = minimize(
        loss, np.zeros(2 * len(names)), jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 200}
    )
    return [Scorer(names, own) for own in best.x.reshape(2, -1).round(2).tolist()]


def _sign(name: str) -> int:
    return 0 if name in _EITHER else 1 if name in _FOR_EXACTLY or name.startswith(_FOR) else -1
