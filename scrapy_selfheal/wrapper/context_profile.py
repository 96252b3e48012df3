"""What surrounds a field's values: captions, tags, names and metadata."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from math import sqrt
from typing import NamedTuple

from msgspec import Struct

from ..page.context import column_header, has_twins, is_embedded, label_after, label_before, looks_like_label, names
from ..page.metadata import Metadata
from ..page.records import Record
from ..page.text import words
from ..page.tree import OWN, WHOLE, PageTree, TextRef
from ..page.urls import is_next_address, link_family
from ..values.fields import Cell
from .value_profile import units

Shares = dict[str, float]

_HEADINGS = {"h1": 1.0, "h2": 0.7, "h3": 0.5, "h4": 0.4, "h5": 0.3, "h6": 0.3}
_NEAR = (1.0, 0.8, 0.6, 0.45, 0.3, 0.2)
_SUCCESSION = "succession"  # a metadata key of our own, for the address of the next page


class ContextFeatures(NamedTuple):
    place: float  # from 0 to 1, through the record
    hidden: float
    boilerplate: float
    linked: float
    heading: float
    compound: float  # spans several text nodes
    partial: float  # shares its element with other text
    cut: float  # a pattern took it out of a longer text
    labelled: float  # the text before it looks like a caption
    is_label: float
    offset: float  # in which of the record's siblings
    embedded: float = 0.0  # loose text runs up to its element
    repeated: float = 0.0  # the page has many such strings, and no caption tells this one from them


class Surroundings(NamedTuple):
    """What stands around one value."""

    label: str
    after: str
    header: str
    lead: str  # the first words of the block around it
    tags: tuple[str, ...]  # from the inside out
    accessor: str
    family: str
    own_words: Shares
    near_words: Shares
    metadata_keys: list[str]
    units: tuple[str, ...]
    features: ContextFeatures


class ContextCache:
    """Describes the places of one page, each once."""

    def __init__(self, page: PageTree) -> None:
        self.page = page
        self._names: dict[int, Shares] = {}
        self._shares: dict[tuple[str, ...], Shares] = {}
        self._near: dict[int, Shares] = {}
        self._seen: dict[tuple[TextRef, str, int], Surroundings] = {}

    @cached_property
    def metadata(self) -> Metadata:
        return Metadata(self.page)

    @cached_property
    def _commonness(self) -> Counter[str]:
        return Counter(word for classes in set(self.page.classes) for word in words(classes[:120]))

    def names(self, node: int) -> Shares:
        """An element's own words; those that name many kinds of element count less."""
        if node not in self._names:
            said = names(self.page.attrs[node]) if self.page.depth[node] > 1 else ()
            if said not in self._shares:
                self._shares[said] = {word: 1 / sqrt(1 + self._commonness[word] / 3) for word in said}
            self._names[node] = self._shares[said]
        return self._names[node]

    def near_words(self, node: int) -> Shares:
        if node not in self._near:
            weights = self._near[node] = {}
            for weight, holder in zip(_NEAR, self.page.ancestors(node), strict=False):
                for word, share in self.names(holder).items():
                    weights.setdefault(word, weight * share)
        return self._near[node]

    def around(self, ref: TextRef, text: str, record: Record) -> Surroundings:
        key = (ref, text, record.head)
        if key not in self._seen:
            self._seen[key] = self._describe(ref, text, record)
        return self._seen[key]

    def _describe(self, ref: TextRef, text: str, record: Record) -> Surroundings:
        page, node = self.page, ref.node
        chain = list(page.ancestors(node, 6))
        tags = tuple(page.tags[n] for n in chain)
        size = page.last[node] - page.first[node]
        # Elements that hold nothing but the value are all its own.
        wraps = [n for n in chain[:4] if page.last[n] - page.first[n] == size]
        inner = page.texts[ref.at].node if size == 1 and not ref.is_attribute else node
        wraps += list(page.ancestors(inner, max(page.depth[inner] - page.depth[node], 0)))
        link = next((n for n in (*wraps, *chain[:3]) if page.tags[n] == "a"), None)
        block = next((n for n in chain if page.first[n] < ref.at), node)
        texts = record.texts(page)
        own_words = {word: share for n in wraps for word, share in self.names(n).items()}
        labelled = ref.at > 0 and looks_like_label(page, page.texts[ref.at - 1])
        features = ContextFeatures(
            min(max((ref.at - texts.start) / (len(texts) or 1), 0.0), 1.0),
            float(page.hidden[node]),
            float(page.boilerplate[node]),
            float(link is not None),
            max(_HEADINGS.get(page.tags[n], 0.0) for n in (*chain[:3], inner)),
            float(ref.accessor in (WHOLE, OWN) and size > 1),
            float(ref.is_text_node and size > 1),
            float(text != ref.text),
            float(labelled),
            float(not ref.is_attribute and (text[-1] in ":：" or page.tags[inner] in ("th", "dt", "label", "button"))),
            float(next((offset for offset, member in record.members if page.holds(member, node)), 0)),
            float(not ref.is_attribute and is_embedded(page, ref)),
            float(not record.head and not labelled and has_twins(page, ref)),
        )
        return Surroundings(
            label_before(page, ref, text),
            label_after(page, ref, text),
            column_header(page.elements[node]) if record.head else "",
            page.labels[min(page.first[block] + 1, ref.at)],
            tags,
            ref.attribute or "text",
            link_family(page.attribute(link, "href")) if link is not None else "",
            own_words,
            self.near_words(inner),
            [] if record.head else self.metadata.keys_of(text) + _succession_keys(page, ref),
            () if ref.is_attribute else units(_with_unit(page, ref)),
            features,
        )


def _with_unit(page: PageTree, ref: TextRef) -> str:
    """A reference's text; for a bare number, that of its parent, which may hold the currency sign or unit."""
    holder = ref.node if ref.is_text_node else max(page.parent[ref.node], 0)
    bare = ref.text.replace(",", "").replace(".", "").isdigit()
    return page.whole(holder).text if bare and page.last[holder] - page.first[holder] <= 3 else ref.text


def _succession_keys(page: PageTree, ref: TextRef) -> list[str]:
    return [_SUCCESSION] if ref.accessor == "@href" and is_next_address(page.url, page.base, ref.text) else []


class ContextProfile(Struct, frozen=True):
    """Surroundings averaged over a field's values: each dict gives the share of values with each key."""

    count: int
    labels: Shares
    afters: Shares
    headers: Shares
    leads: Shares
    tag_paths: Shares  # tags from the inside out, joined by spaces
    accessors: Shares
    families: Shares
    own_words: Shares
    near_words: Shares
    metadata_keys: Shares
    features: ContextFeatures
    units: Shares = {}

    @classmethod
    def of(cls, seen: Sequence[Surroundings]) -> ContextProfile:
        count = len(seen)

        def shares(keys: Iterable[str]) -> Shares:
            if count == 1:
                return {key: 1.0 for key in keys if key}
            return {key: n / count for key, n in Counter(filter(None, keys)).most_common(12)}

        def mean(weights: list[Shares]) -> Shares:
            if all(word_weights == weights[0] for word_weights in weights):
                return weights[0]
            total: Shares = {}
            for word_weights in weights:
                for word, weight in word_weights.items():
                    total[word] = total.get(word, 0.0) + weight / count
            return dict(sorted(total.items(), key=lambda pair: -pair[1])[:40])

        labels, afters, headers, leads, tags, accessors, families, own, near, metadata_keys, unit_words, features = zip(
            *seen, strict=True
        )
        return cls(
            count,
            shares(labels),
            shares(afters),
            shares(headers),
            shares(leads),
            shares(map(" ".join, tags)),
            shares(accessors),
            shares(families),
            mean(list(own)),
            mean(list(near)),
            shares(key for keys in metadata_keys for key in dict.fromkeys(keys)),
            ContextFeatures(*[sum(column) / count for column in zip(*features, strict=True)]),
            shares(word for said in unit_words for word in said),
        )

    @property
    def leads_on(self) -> bool:
        """Whether the field is the address of the next page."""
        return self.metadata_keys.get(_SUCCESSION, 0) > 0.9


def surroundings(contexts: ContextCache, cells: Sequence[Cell], record: Record) -> Surroundings:
    assert cells[0].ref is not None
    return contexts.around(cells[0].ref, cells[0].text, record)
