"""The content classifier: decision trees that label a string by its content alone."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from .features import features

NONE = ""  # the label of strings that are not extracted
_FOLDS = 3
_MOST_PER_LABEL = 400


class Tree(Struct, frozen=True):
    """A fitted tree as plain arrays, so that the store outlives scikit-learn's versions."""

    feature: list[int]
    threshold: list[float]
    left: list[int]
    right: list[int]
    confidence: list[dict[str, float]]  # for each node; empty unless it is a leaf

    def leaf(self, row: Sequence[float]) -> int:
        node = 0
        while self.left[node] > node:
            node = self.left[node] if row[self.feature[node]] <= self.threshold[node] else self.right[node]
        return node


class Classifier(Struct, frozen=True):
    trees: list[Tree] = []

    def confidences(self, text: str) -> dict[str, float]:
        row = features(text)
        total: dict[str, float] = {}
        for tree in self.trees:
            for label, confidence in tree.confidence[tree.leaf(row)].items():
                total[label] = total.get(label, 0.0) + confidence / len(self.trees)
        return total

    def best(self, text: str) -> tuple[str, float]:
        """The paper's C(t): the most probable label, and its accuracy."""
        return max(self.confidences(text).items(), key=lambda pair: pair[1], default=(NONE, 0.0))

    def confidence(self, text: str, label: str) -> float:
        """The paper's C(t, l)."""
        return self.confidences(text).get(label, 0.0)


def train_classifier(strings: Sequence[tuple[str, str]]) -> Classifier:
    """From (text, label) pairs. Each tree's leaves are judged by strings that it was not grown on."""
    by_label: dict[str, list[str]] = {}
    for text, label in strings:
        by_label.setdefault(label, []).append(text)
    folds: list[list[tuple[str, str]]] = [[] for _ in range(_FOLDS)]
    for label, texts in sorted(by_label.items()):
        # A menu that every page repeats is one string; a value that recurs is fresh evidence each time.
        texts = list(dict.fromkeys(texts)) if label == NONE else texts
        most = _MOST_PER_LABEL * (2 if label == NONE else 1)
        for n, text in enumerate(texts[:: len(texts) // most + 1]):
            folds[n % _FOLDS].append((text, label))
    grown = [[pair for other in folds if other is not fold for pair in other] for fold in folds]
    return Classifier([_grow(training, held) for training, held in zip(grown, folds, strict=True) if training])


def _grow(training: list[tuple[str, str]], held_out: list[tuple[str, str]]) -> Tree:
    from sklearn.tree import DecisionTreeClassifier  # takes seconds to import, and only learning needs it

    fitted = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=48, random_state=0)
    arrays = fitted.fit([features(text) for text, _ in training], [label for _, label in training]).tree_
    tree = Tree(
        arrays.feature.tolist(),
        arrays.threshold.round(6).tolist(),
        arrays.children_left.tolist(),
        arrays.children_right.tolist(),
        [{} for _ in range(arrays.node_count)],
    )
    grown: list[list[str]] = [[] for _ in tree.left]
    tried: list[list[str]] = [[] for _ in tree.left]
    for labels, pairs in ((grown, training), (tried, held_out)):
        for text, label in pairs:
            labels[tree.leaf(features(text))].append(label)
    for leaf, confidence in enumerate(tree.confidence):
        # An unpruned leaf is always pure. So all its training strings count as one observation, and a leaf that
        # few held-out strings reach stays unsure.
        for label in sorted({*grown[leaf], *tried[leaf]}):
            prior = grown[leaf].count(label) / (len(grown[leaf]) + 1)
            confidence[label] = round((tried[leaf].count(label) + prior) / (len(tried[leaf]) + 1.25), 4)
    return tree
