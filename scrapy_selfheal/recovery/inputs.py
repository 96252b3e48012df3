"""What is known about a changed page before its slots are judged."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import Any

from ..page.fingerprints import resemblance, skeleton_of
from ..page.limits import check_time
from ..page.text import fold, words
from ..page.tree import Page, TextRef
from ..policy import Thresholds
from ..privacy import without_credentials
from ..values.packing import Item
from ..wrapper.context_profile import ContextCache
from ..wrapper.extract import Extraction, extract
from ..wrapper.model import FieldModel, Wrapper
from .columns import Captions, field_cuts
from .scans import Scan

_REMEMBERED_PAGES = 5


@dataclass
class MatchHistory:
    """What earlier pages of a changed layout showed."""

    pages: deque[tuple[str, frozenset[int]]] = field(default_factory=lambda: deque(maxlen=_REMEMBERED_PAGES))
    choices: deque[dict[tuple[str, Hashable], float]] = field(default_factory=lambda: deque(maxlen=_REMEMBERED_PAGES))

    def copy(self) -> MatchHistory:
        return MatchHistory(self.pages.copy(), self.choices.copy())

    def note_page(self, page: Page) -> None:
        texts = frozenset(hash((page.class_path[text.node], text.text)) for text in page.texts[:5000])
        if all(url != page.url and texts != earlier for url, earlier in self.pages):
            self.pages.append((page.url, texts))

    def steadiness(self, page: Page, ref: TextRef) -> float:
        """The share of other pages that had the same text at the same place."""
        others = [texts for url, texts in self.pages if url != page.url]
        if not others or ref.accessor[0] == "@" or ref.at >= len(page.texts):
            return 0.0
        text = page.texts[ref.at]
        return sum(hash((page.class_path[text.node], text.text)) in texts for texts in others) / (len(others) + 0.5)

    def endorsement(self, name: str, signature: Hashable) -> float:
        return sum(chosen.get((name, signature), 0.0) for chosen in self.choices) / (len(self.choices) + 1.5)


def value_key(value: Any) -> Any:
    return fold(value) if isinstance(value, str) else value


class MatchInput:
    def __init__(
        self,
        wrapper: Wrapper,
        page: Page,
        items: Sequence[Item] = (),
        history: MatchHistory | None = None,
        deadline: float = inf,
    ) -> None:
        self._deadline = deadline
        self.wrapper, self.page = wrapper, page
        self.contexts = ContextCache(page)
        self.history = history or MatchHistory()
        self._items = items
        self.recalled: Mapping[str, list[str]] = wrapper.remembered.get(without_credentials(page.url), {})

    def check_time(self) -> None:
        check_time(self._deadline)

    @cached_property
    def extraction(self) -> Extraction:
        return extract(self.wrapper, self.page.root)

    @cached_property
    def given(self) -> dict[str, Counter[Any]]:
        """For each field, the spider's values; none if its selector now points into a column with another heading."""
        return {
            model.name: Counter(
                value_key(value)
                for item in (() if model.name in self.extraction.misheaded else self._items)
                for value in model.field.given(item)
                if isinstance(value, Hashable)
            )
            for model in self.wrapper.fields
        }

    @cached_property
    def ruled(self) -> dict[str, dict[tuple[int, str], tuple[TextRef, str]]]:
        """For each field, what its stored path rules still select, and with which cut."""
        found: dict[str, dict[tuple[int, str], tuple[TextRef, str]]] = defaultdict(dict)
        for row in self.extraction.located(self.page):
            for name, cells in row.items():
                found[name].update({(c.ref.at, c.text): (c.ref, c.cut) for c in cells if c.ref})
        for name in self.extraction.misheaded:
            found[name].clear()
        return found

    @cached_property
    def votes(self) -> dict[str, set[tuple[int, bool]]]:
        """For each field, the strings that the forward and backward rules give it."""
        found = defaultdict(set)
        for _, model, ref in Scan(self.wrapper, self.page, "basic", Thresholds(), both_ways=True).labelled():
            found[model.name].add((ref.at, ref.accessor[0] == "@"))
        return found

    @cached_property
    def labels(self) -> frozenset[str]:
        return frozenset(self.page.labels)

    @cached_property
    def _labels_by_stem(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for label in self.labels:
            for word in words(label) if len(label) < 40 else ():
                found[word[:5]].append(label)
        return found

    def labels_for(self, model: FieldModel) -> set[str]:
        """The page's labels that share a word with a field's name, or with its old label or header."""
        shares = (*model.context.labels.items(), *model.context.headers.items())
        captions = [model.name, *(text for text, share in shares if share >= 0.25)]
        return {label for text in captions for word in words(text) for label in self._labels_by_stem.get(word[:5], ())}

    @cached_property
    def cuts(self) -> dict[str, list[str]]:
        return {model.name: field_cuts(model) for model in self.wrapper.fields}

    @cached_property
    def captions(self) -> dict[str, Captions]:
        return {model.name: Captions.of(model.context) for model in self.wrapper.fields}

    @cached_property
    def labels_kept(self) -> float:
        """The share of the fields' old labels that the page still has."""
        kept = [not self.labels.isdisjoint(each.labels) for each in self.captions.values() if each.trust > 0.8]
        return sum(kept) / (len(kept) + 0.5)

    @cached_property
    def _class_paths(self) -> frozenset[int]:
        return frozenset(self.page.class_path)

    def is_intact(self, model: FieldModel) -> bool:
        """Whether the spider and the stored rule both still give a field, from mark-up known to the letter."""
        return bool(self.given[model.name]) and self.extraction.places.get(model.name, False)

    def still_has(self, model: FieldModel) -> bool:
        """Whether the page has an element just like those that held a field."""
        return not model.class_paths.isdisjoint(self._class_paths)

    @cached_property
    def resemblance(self) -> float:
        return resemblance(self.wrapper.skeleton, skeleton_of(self.page))
