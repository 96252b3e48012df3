"""Samples: pages kept with their labels, to learn from and to show."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

import msgspec

from ..data.documents import PageData
from ..data.model import Moves
from ..labelling.label import Example, LabelledPage
from ..labelling.needed import needed_code, needed_context
from ..page.fingerprints import resemblance, skeleton_of
from ..page.renaming import Renaming
from ..page.text import DIGITS, digest, shape
from ..page.tree import PageTree, parse
from ..policy import SAME_LAYOUT
from ..privacy import secrets_in
from ..values.fields import Cell, Row
from ..values.packing import Item, pack_item, unpack_item

Healing = Literal["", "confirmed", "healed", "failed"]

MOST_SAMPLES = 10
_LONGEST_COUNT = 10  # characters of a packed flag or small number
_LONGEST_FIGURE = 20  # characters
_SHAPED_ITEMS = 3  # of one page, whose figures are looked at


class SavedCell(msgspec.Struct, array_like=True, frozen=True):
    node: int  # the element's number in document order
    accessor: str
    cut: str
    text: str


class SampleLabels(msgspec.Struct, omit_defaults=True):
    """Either the items that a page gave, or the places that recovery found."""

    url: str
    items: list[dict[str, Any]] = []  # packed
    context: dict[str, Any] = {}  # packed
    stated: list[str] = []  # packed literals of the spider's code; the first release's 'hint:' entries match nothing
    heads: list[int] = []
    places: list[dict[str, list[SavedCell]]] = []
    renaming: Renaming | None = None  # that the page was restored with
    moves: Moves | None = None  # that its JSON was restored with
    is_markup: bool = True
    corrected: list[str] = []  # fields whose values the real page does not have in these places
    outputs: dict[str, int] = {}  # of an old layout's page: how many of each the callback gave; `items` are the first's
    request: dict[str, Any] = {}  # of such a page: what the Scrapy layer needs to hand it to its callback again
    is_masked: bool = False  # its secrets, and those of its page, are gone
    # For `scrapy selfheal test`:
    given: dict[str, list[dict[str, Any]]] = {}  # packed, by output: what came of the page, unless `items` has that
    healing: Healing = ""  # of a changed page
    doubted: list[str] = []  # the fields of `given` that nothing vouches for
    lacks_records: bool = False  # healing has not given all the records that the page may have
    is_abridged: bool = False  # its long lists of JSON are cut short


class Sample:
    def __init__(self, html: str, labels: SampleLabels) -> None:
        self.html, self.labels = html, labels
        self.uncorrected = ""  # the page as the site gave it, if `html` is without what misleads the callback
        self.secrets: frozenset[str] = frozenset()  # of its spider and its request, to be masked wherever they stand
        self.time = ""  # when a crawl met it, if its callback is to be run on it again

    @classmethod
    def of_items(
        cls, html: str, url: str, items: Sequence[Item], context: Mapping[str, Any], stated: Collection[str] = ()
    ) -> Sample:
        packed = [pack_item(item) for item in items]
        labels = SampleLabels(url, packed, needed_context(items, context), needed_code(items, html, stated))
        sample = cls(html, labels)
        sample.secrets = secrets_in(json.dumps({key: held for key, held in context.items() if isinstance(held, str)}))
        return sample

    @classmethod
    def of_rows(cls, html: str, url: str, heads: Sequence[int], rows: Sequence[Row]) -> Sample:
        places = [
            {
                name: [SavedCell(cell.ref.node, cell.ref.accessor, cell.cut, cell.text) for cell in cells if cell.ref]
                for name, cells in row.items()
            }
            for row in rows
        ]
        return cls(html, SampleLabels(url, heads=list(heads), places=places))

    def unparsed(self) -> Sample:
        """A copy that takes little memory."""
        copy = Sample(self.html, self.labels)
        copy.uncorrected, copy.secrets, copy.time = self.uncorrected, self.secrets, self.time
        return copy

    @cached_property
    def tags(self) -> int:
        """What the cost of learning from it grows with."""
        return self.html.count("<")

    @cached_property
    def page(self) -> PageTree:
        return PageTree(parse(self.html if self.labels.is_markup else ""), self.labels.url)

    @cached_property
    def data(self) -> PageData:
        return PageData.of_page(self.page.root) if self.labels.is_markup else PageData.of_body(self.html)

    @cached_property
    def skeleton(self) -> frozenset[int]:
        return skeleton_of(self.page)

    @cached_property
    def identity(self) -> int:
        """Pages that show the same values teach the same."""
        texts = [[place.text for place in places] for row in self.labels.places for places in row.values()]
        items = [
            {key: held for key, held in item.items() if held != "str:" + self.labels.url} for item in self.labels.items
        ]
        return digest(msgspec.json.encode([items, texts] if items or texts else self.labels.url).decode())

    @property
    def items(self) -> list[Item]:
        return [unpack_item(item) for item in self.labels.items]

    @property
    def context(self) -> dict[str, Any]:
        return {key: unpack_item(value) for key, value in self.labels.context.items()}

    def example(self) -> Example:
        return Example(self.page, self.items, self.context, self.labels.stated)

    def labelled(self) -> LabelledPage | None:
        """None if the page no longer parses to the tree that was labelled."""
        page, rows = self.page, []
        for places in self.labels.places:
            row: Row = {name: [] for name in places}
            for name, place in ((name, place) for name, found in places.items() for place in found):
                ref = page.ref(place.node, place.accessor) if 0 <= place.node < len(page.tags) else None
                if ref is None or place.text not in ref.text:
                    return None
                row[name].append(Cell(place.text, page.source(ref), place.cut, ref))
            rows.append(row)
        return LabelledPage(page, list(self.labels.heads), rows)


def layout_of(markup: frozenset[int], layouts: Sequence[Sequence[frozenset[int]]]) -> int | None:
    """The index of the layout that a page belongs to, if any. Each is given as the mark-up of some of its pages."""
    alike = [max(resemblance(markup, other) for other in layout) for layout in layouts]
    return alike.index(max(alike)) if alike and max(alike) >= SAME_LAYOUT else None


def by_layout(samples: Sequence[Sample]) -> list[list[Sample]]:
    groups: list[list[Sample]] = []
    for sample in samples:
        index = layout_of(sample.skeleton, [[other.skeleton for other in group] for group in groups])
        if index is None:
            groups.append([sample])
        else:
            groups[index].append(sample)
    return groups


def most_telling(samples: Sequence[Sample]) -> list[Sample]:
    """At most MOST_SAMPLES, oldest first. Those that show something no other does stay longest."""
    kept = list({sample.identity: sample for sample in samples}.values())
    while len(kept) > MOST_SAMPLES:
        rarity = _rarity(kept)[:-1]  # the newest stays
        del kept[rarity.index(min(rarity))]
    return kept


def _rarity(samples: list[Sample]) -> list[tuple[int, int]]:
    """For each sample, how rare its sets of fields are, and how many kinds of value it alone has.

    Pages with an optional field show its values, and those without it show that it is optional. So neither kind may
    crowd the other out, and that counts before any value.
    """
    field_sets = list(map(_filled, samples))
    counts = Counter(fields for sets in field_sets for fields in sets)
    fewest_alike = [min(map(counts.__getitem__, sets), default=len(samples)) for sets in field_sets]
    kinds = _alone_counts([_small_values(sample) | _figure_shapes(sample) for sample in samples])
    return [(-alike, alone) for alike, alone in zip(fewest_alike, kinds, strict=True)]


def _alone_counts(sets: list[set[object]]) -> list[int]:
    """For each set, how many of its members no other has."""
    counts = Counter(member for members in sets for member in members)
    return [sum(counts[member] == 1 for member in members) for members in sets]


def _filled(sample: Sample) -> set[object]:
    """The sets of fields that its records have."""
    items = (tuple(key for key, value in item.items() if value not in ("none:", [])) for item in sample.labels.items)
    return {*items, *(tuple(name for name, found in row.items() if found) for row in sample.labels.places)}


def _small_values(sample: Sample) -> set[object]:
    """The flags and counts of its items, each with its key."""
    pairs = (pair for item in sample.labels.items for pair in item.items())
    return {(key, value) for key, value in pairs if str(value)[:4] in ("bool", "int:") and len(value) <= _LONGEST_COUNT}


def _figure_shapes(sample: Sample) -> set[object]:
    """The shapes of its first items' short texts with digits, each with its key."""
    pairs = (pair for item in sample.labels.items[:_SHAPED_ITEMS] for pair in item.items())
    texts = ((key, value[4:]) for key, value in pairs if str(value)[:4] == "str:")
    return {(key, shape(text)) for key, text in texts if len(text) < _LONGEST_FIGURE and DIGITS.search(text)}
