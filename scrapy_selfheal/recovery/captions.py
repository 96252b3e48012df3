"""Compares the words that name a value: its label, or its column's header."""

from __future__ import annotations

from functools import lru_cache
from math import sqrt
from typing import NamedTuple

from ..page.text import likeness, words
from ..wrapper.habitat import Habitat, Shares


class Captions(NamedTuple):
    """Those that recur around a field or a column."""

    labels: Shares
    trust: float  # that the labels are labels, and not just the text that happens to come before
    headers: Shares
    afters: Shares
    leads: Shares

    @classmethod
    def of(cls, habitat: Habitat) -> Captions:
        labels, afters, leads = (
            _steady(each, habitat.count) for each in (habitat.labels, habitat.afters, habitat.leads)
        )
        labels = {text: share for text, share in labels.items() if any(map(str.isalpha, text))}
        proof = 0.3 if habitat.count == 1 else 0.75
        trust = min(sum(labels.values()), 1) * max(habitat.traits.labelled, proof)
        return cls(labels, trust, habitat.headers, afters, leads)


def _steady(shares: Shares, count: int) -> Shares:
    if count == 1:
        return shares
    return {text: share for text, share in shares.items() if share >= 0.25 and share * count > 1.5}


def caption_likeness(old: Shares, new: Shares) -> float:
    if not old or not new:
        return 0.0
    total = 0.0
    for one, ours in old.items():
        for other, theirs in new.items():
            total += ours * theirs * _alike(one, other)
    return total and min(total / sum(old.values()), 1.0)


@lru_cache(maxsize=8192)
def _alike(one: str, other: str) -> float:
    if one == other:
        return 1.0
    ours, theirs = _stems(one), _stems(other)
    shared = len(ours & theirs) / (max(len(ours), len(theirs)) or 1)
    return max(0.9 * sqrt(shared), score if (score := likeness(one, other)) > 0.45 else 0.0)


@lru_cache(maxsize=4096)
def _stems(text: str) -> frozenset[str]:
    return frozenset(word[:5] for word in words(text))
