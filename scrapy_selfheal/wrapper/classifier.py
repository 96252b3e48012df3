"""The content classifier: decision trees that label a string by its content alone."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct

from ..page.text import spread
from ..values.parsing import holds_date

NONE = ""  # the label of strings that are not extracted
_FOLDS = 3
_MOST_PER_LABEL = 400
_MOST_LEAVES = 48
_LOOKED_AT = 200  # characters of a string
_DELIMITERS = ",;:.-/()'\"%#&@_?!=+|"
_CATEGORIES = ("Lu", "Ll", "Lo", "Nd", "Zs", "Sc", "Sm", "So", "Mn")
_TYPED = {
    "url": r"(?:https?:)?//\S+|^[./#]\S+$",
    "email": r"\w@\w[\w.-]*\.\w",
    "file name": r"\w\.[a-z]{2,4}$",
    "time": r"\b\d{1,2}:\d\d\b",
    "year": r"\b(?:1[89]|20)\d\d\b",
    "integer": r"^\d+$",
    "decimal": r"\d[.,]\d\d?\b",
    "grouped number": r"\d[., ]\d{3}\b",
    "range": r"\d ?[-–] ?\d",
    "percentage": r"\d ?%",
    "quantity": r"^\d[\d.,]* ?[^\W\d_]{1,12}$",
    "code": r"[^\W\d_]\d|\d[^\W\d_]",
    "initial": r"(?<!\w)[^\W\d_]\.",
    "ellipsis": r"\.\.\.|…",
}
_PATTERNS = [re.compile(pattern) for pattern in _TYPED.values()]


@lru_cache(maxsize=8192)
def features(text: str) -> tuple[float, ...]:
    """A string as numbers. Stored trees refer to them by index, so their order is part of the store's format."""
    head = text[:_LOOKED_AT]
    size, parts = len(head) or 1, head.split() or [""]
    kinds = Counter(map(unicodedata.category, head))
    cases = "".join(map(_case, parts))
    return (
        len(text),
        text.count(" ") + 1,
        size / len(parts),
        max(map(len, parts)),
        len(re.findall(r"\d+", head)),
        len(set(head)) / size,
        *_character_features(head, kinds),
        not head.isascii(),
        _kind(text[:1]),
        _kind(text[-1:]),
        len(re.findall("CC+", cases)),  # proper names
        cases.count("C") / len(parts),
        sum(len(part) > 1 and part.isupper() for part in parts),  # abbreviations
        cases.count("s"),
        len(re.findall("[Cl]{2,}", cases)),  # runs of content words, between the short words of grammar
        kinds["Nd"] > 3 and holds_date(head),
        *[pattern.search(head) is not None for pattern in _PATTERNS],
    )


def _character_features(text: str, kinds: Counter[str]) -> list[float]:
    """`kinds` counts the text's characters by their Unicode category."""
    size, counts = len(text) or 1, [kinds[category] for category in _CATEGORIES]
    punctuation = sum(count for category, count in kinds.items() if category[0] == "P")
    return [*counts[:4], *[count / size for count in counts], *map(text.count, _DELIMITERS), punctuation / size]


def _case(word: str) -> str:
    """'C' for a capitalised word, 's' for another short one, and 'l' for a long one."""
    if word[:1].isupper():
        return "C"
    return "s" if len(word) < 4 else "l"


def _kind(char: str) -> int:
    if char.isupper():
        return 0
    if char.isalpha():
        return 1
    return 2 if char.isdigit() else 3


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
    """Train on (text, label) pairs. A leaf's confidence comes from strings that its tree was not grown on."""
    folds, trees = _folds(strings), []
    for held_out in folds:
        if training := [pair for fold in folds if fold is not held_out for pair in fold]:
            trees.append(_grow(training, held_out))
    return Classifier(trees)


def _folds(strings: Sequence[tuple[str, str]]) -> list[list[tuple[str, str]]]:
    """An even sample of each label's strings, dealt out in turn."""
    by_label: dict[str, list[str]] = {}
    for text, label in strings:
        by_label.setdefault(label, []).append(text)
    folds: list[list[tuple[str, str]]] = [[] for _ in range(_FOLDS)]
    for label, texts in sorted(by_label.items()):
        # A menu that every page repeats is one string; a value that recurs is fresh evidence each time.
        texts = list(dict.fromkeys(texts)) if label == NONE else texts
        most = _MOST_PER_LABEL * (2 if label == NONE else 1)
        for n, text in enumerate(spread(texts, most)):
            folds[n % _FOLDS].append((text, label))
    return folds


def _grow(training: list[tuple[str, str]], held_out: list[tuple[str, str]]) -> Tree:
    from sklearn.tree import DecisionTreeClassifier  # takes seconds to import, and only learning needs it

    fitted = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=_MOST_LEAVES, random_state=0)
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
