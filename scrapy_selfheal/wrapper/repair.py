"""The repair of a changed layout, and how it is learned from healed pages. This is part of the store's format."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from ..data.model import Moves
from ..data.paths import title_of
from ..page.fingerprints import class_digests
from ..page.renaming import Renaming
from .induce import reproduces
from .model import Wrapper
from .samples import Sample
from .suggestions import Suggestion, suggest, suggest_paths


class Repair(Struct, frozen=True, omit_defaults=True, tag_field="format", tag=2):
    """What it takes to heal the pages of one changed layout without a search. It has one or more of three parts.

    If `.price` has become `.cost`, the `wrapper` finds prices at `.cost`, and the `renaming` turns `cost` back into
    `price`. If the key `price` of some JSON has become `pricing.amount`, the `moves` say so.
    """

    pages: int  # that it was learned from
    classes: frozenset[int]  # digests of their class names
    skeleton: frozenset[int]
    wrapper: Wrapper | None = None
    renaming: Renaming | None = None
    moves: Moves | None = None

    @classmethod
    def of(cls, samples: Sequence[Sample], wrapper: Wrapper | None = None) -> Repair:
        """A repair with all that was done to these healed pages. `wrapper` has been induced from them."""
        renamings = [sample.labels.renaming for sample in samples if sample.labels.renaming is not None]
        renaming = Renaming.of_all(renamings) if renamings else None
        if wrapper:
            return cls(wrapper.pages, wrapper.classes, wrapper.skeleton, wrapper, renaming)
        classes = class_digests({text for sample in samples for text in sample.page.classes})
        skeleton = frozenset[int]().union(*(sample.skeleton for sample in samples))
        return cls(len(samples), classes, skeleton, None, renaming, Moves.of_all(_moves_of(samples)) or None)

    @property
    def field_names(self) -> list[str]:
        """The names of the fields that it finds. In JSON, they are the old paths."""
        if self.moves:
            return [title_of(move.old) for move in self.moves.fields]
        return self.wrapper.field_names if self.wrapper else []

    @property
    def gone(self) -> list[str]:
        return self.wrapper.gone if self.wrapper else []

    def reproduces(self, samples: Sequence[Sample]) -> bool:
        """Whether it already gives exactly what was found on these pages."""
        if self.moves:
            known = {(move.old, move.new) for move in self.moves.fields}
            return all((move.old, move.new) in known for moves in _moves_of(samples) for move in moves.fields)
        return self.wrapper is not None and reproduces(self.wrapper, samples)


def _moves_of(samples: Sequence[Sample]) -> list[Moves]:
    return [sample.labels.moves for sample in samples if sample.labels.moves]


Content = Wrapper | Repair  # of a version: a repair's is a `Repair`, and any other's a `Wrapper`


def wrapper_in(content: Content) -> Wrapper | None:
    return content.wrapper if isinstance(content, Repair) else content


def selectors_of(content: Content, samples: Sequence[Sample]) -> dict[str, Suggestion]:
    """What a person may paste into the spider, by field."""
    if isinstance(content, Repair) and content.moves:
        return suggest_paths(content.moves)
    wrapper = wrapper_in(content)
    return suggest(wrapper, samples) if wrapper else {}
