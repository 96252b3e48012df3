"""What is known about a changed page before its slots are judged."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import Any, NamedTuple

from ..page.context import LONGEST_CAPTION, section_name, sections_of
from ..page.fingerprints import resemblance, skeleton_of
from ..page.groups import RecordGroups
from ..page.limits import check_time
from ..page.text import as_label, digest, fold, words
from ..page.tree import PageTree, TextRef
from ..policy import Thresholds
from ..privacy import masked
from ..values.fields import Row
from ..wrapper.context_profile import ContextCache
from ..wrapper.extract import Extraction, extract
from ..wrapper.items import Values
from ..wrapper.model import FieldModel, Wrapper
from .columns import Captions, field_cuts
from .scans import Scan

_REMEMBERED_PAGES = 5
_REMEMBERED_TEXTS = 5000  # of each

Selected = dict[tuple[int, str], tuple[TextRef, str]]  # by a value's place and text: its string, and its cut


@dataclass
class MatchHistory:
    """What earlier pages of a changed layout showed."""

    pages: deque[tuple[str, frozenset[int]]] = field(default_factory=lambda: deque(maxlen=_REMEMBERED_PAGES))
    choices: deque[dict[tuple[str, Hashable], float]] = field(default_factory=lambda: deque(maxlen=_REMEMBERED_PAGES))

    def copy(self) -> MatchHistory:
        return MatchHistory(self.pages.copy(), self.choices.copy())

    def note_page(self, page: PageTree) -> None:
        texts = frozenset(hash((page.class_path[text.node], text.text)) for text in page.texts[:_REMEMBERED_TEXTS])
        if all(url != page.url and texts != earlier for url, earlier in self.pages):
            self.pages.append((page.url, texts))

    def steadiness(self, page: PageTree, ref: TextRef) -> float:
        """The share of other pages that had the same text at the same place."""
        others = [texts for url, texts in self.pages if url != page.url]
        if not others or ref.accessor[0] == "@" or ref.at >= len(page.texts):
            return 0.0
        text = page.texts[ref.at]
        return sum(hash((page.class_path[text.node], text.text)) in texts for texts in others) / (len(others) + 0.5)

    def endorsement(self, name: str, signature: Hashable) -> float:
        """From 0 to nearly 1: how surely earlier pages chose a column for a field. The name '' is for records."""
        return sum(chosen.get((name, signature), 0.0) for chosen in self.choices) / (len(self.choices) + 1.5)


def value_key(value: Any) -> Any:
    return fold(value) if isinstance(value, str) else value


def _selected(rows: Sequence[Row]) -> dict[str, Selected]:
    found: dict[str, Selected] = defaultdict(dict)
    for row in rows:
        for name, cells in row.items():
            found[name].update({(cell.ref.at, cell.text): (cell.ref, cell.cut) for cell in cells if cell.ref})
    return found


class Aligned(NamedTuple):
    """What a wrapper's rules select once the page is aligned with the old ones, and has their names."""

    heads: Sequence[int] = ()
    rows: Sequence[Row] = ()


class MatchInput:
    """A wrapper and a changed page, with what is worked out once for all guesses. `given` are the spider's values."""

    def __init__(
        self,
        wrapper: Wrapper,
        page: PageTree,
        given: Sequence[Values] = (),
        history: MatchHistory | None = None,
        deadline: float = inf,
        aligned: Aligned | None = None,
    ) -> None:
        self.aligned = aligned or Aligned()
        self._deadline = deadline
        self.wrapper, self.page = wrapper, page
        self.contexts, self.groups = ContextCache(page), RecordGroups(page)
        self.history = history or MatchHistory()
        self._given = given
        self.recalled: Mapping[str, list[str]] = wrapper.remembered.get(masked(page.url), {})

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
                for row in (() if model.name in self.extraction.misheaded else self._given)
                for value in row[model.name]
                if isinstance(value, Hashable)
            )
            for model in self.wrapper.fields
        }

    @cached_property
    def ruled(self) -> dict[str, Selected]:
        """For each field, what its stored path rules still select."""
        found = _selected(self.extraction.located(self.page))
        for name in self.extraction.misheaded:
            found[name].clear()
        return found

    @cached_property
    def by_alignment(self) -> dict[str, Selected]:
        return _selected(self.aligned.rows)

    @cached_property
    def headers(self) -> frozenset[str]:
        """The headers of the page's table columns."""
        cells = (node for node, tag in enumerate(self.page.tags) if tag == "th")
        return frozenset(as_label(self.page.whole(node).text) for node in cells)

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
    def sections_here(self) -> frozenset[int]:
        """The headings and captions of the old records that the page still has."""
        page, sections = self.page, self.wrapper.sections
        if not sections:
            return frozenset()
        nodes = (*page.headings, *(text.node for text in page.texts if len(text.text) <= LONGEST_CAPTION))
        return sections.intersection(digest(section_name(page, node)) for node in nodes)

    def sections_of(self, head: int) -> frozenset[int]:
        """What a record stands under, in the terms of the wrapper's `sections`."""
        return self.groups.names(head) if self.wrapper.is_one_of_lists else sections_of(self.page, head)

    def in_section(self, heads: Iterable[int]) -> tuple[int, ...]:
        """The heads that stand under the old records' headings."""
        old = self.wrapper.sections or frozenset()
        return tuple(head for head in heads if old & self.sections_of(head))

    def admitted(self, heads: Iterable[int]) -> tuple[int, ...]:
        """The heads that may be records. Where the spider took some among like lists, only those will do."""
        return self.in_section(heads) if self.wrapper.is_one_of_lists else tuple(heads)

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

    def is_intact(self, model: FieldModel) -> bool:
        """Whether the spider and the stored rule both still give a field, from mark-up known to the letter."""
        return bool(self.given[model.name]) and self.extraction.places.get(model.name, False)

    @cached_property
    def resemblance(self) -> float:
        return resemblance(self.wrapper.skeleton, skeleton_of(self.page))
