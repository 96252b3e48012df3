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
from .value_profile import units

Shares = dict[str, float]

_HEADINGS = {"h1": 1.0, "h2": 0.7, "h3": 0.5, "h4": 0.4, "h5": 0.3, "h6": 0.3}
_NEAR = (1.0, 0.8, 0.6, 0.45, 0.3, 0.2)  # the weight of an element's words, from the value's own upwards
_LEVELS = 6  # elements around a value that describe it
_CLOSE_LEVELS = 3  # those of them that make it a link or a heading
_WRAPPING_LEVELS = 4  # those that may be its own
_CAPTION_TAGS = ("th", "dt", "label", "button")
_MOST_KEYS, _MOST_WORDS = 12, 40  # in each part of a profile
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
        page, nest = self.page, _nest_of(self.page, ref)
        block = next((node for node in nest.chain if page.first[node] < ref.at), ref.node)
        return Surroundings(
            label=label_before(page, ref, text),
            after=label_after(page, ref, text),
            header=column_header(page.elements[ref.node]) if record.head else "",
            lead=page.labels[min(page.first[block] + 1, ref.at)],
            tags=tuple(map(page.tags.__getitem__, nest.chain)),
            accessor=ref.attribute or "text",
            family="" if nest.link is None else link_family(page.attribute(nest.link, "href")),
            own_words=self._words_of(nest.wraps),
            near_words=self.near_words(nest.inner),
            metadata_keys=[] if record.head else self.metadata.keys_of(text) + _succession_keys(page, ref),
            units=() if ref.is_attribute else units(_with_unit(page, ref)),
            features=_features(page, ref, text, record, nest),
        )

    def _words_of(self, nodes: list[int]) -> Shares:
        return {word: share for node in nodes for word, share in self.names(node).items()}


class _Nest(NamedTuple):
    """The elements around one value."""

    chain: list[int]  # from its element upwards
    wraps: list[int]  # those above and below its element that hold nothing else, and so are all its own
    inner: int  # the innermost that holds its text
    link: int | None


def _nest_of(page: PageTree, ref: TextRef) -> _Nest:
    node = ref.node
    chain = list(page.ancestors(node, _LEVELS))
    size = page.last[node] - page.first[node]
    inner = page.texts[ref.at].node if size == 1 and not ref.is_attribute else node
    wraps = [n for n in chain[:_WRAPPING_LEVELS] if page.last[n] - page.first[n] == size]
    wraps += page.ancestors(inner, max(page.depth[inner] - page.depth[node], 0))
    link = next((n for n in (*wraps, *chain[:_CLOSE_LEVELS]) if page.tags[n] == "a"), None)
    return _Nest(chain, wraps, inner, link)


def _features(page: PageTree, ref: TextRef, text: str, record: Record, nest: _Nest) -> ContextFeatures:
    node = ref.node
    has_several_texts = page.last[node] - page.first[node] > 1
    is_labelled = ref.at > 0 and looks_like_label(page, page.texts[ref.at - 1])
    place, offset = _position_in(record, page, ref)
    return ContextFeatures(
        place=place,
        hidden=float(page.hidden[node]),
        boilerplate=float(page.boilerplate[node]),
        linked=float(nest.link is not None),
        heading=max(_HEADINGS.get(page.tags[n], 0.0) for n in (*nest.chain[:_CLOSE_LEVELS], nest.inner)),
        compound=float(ref.accessor in (WHOLE, OWN) and has_several_texts),
        partial=float(ref.is_text_node and has_several_texts),
        cut=float(text != ref.text),
        labelled=float(is_labelled),
        is_label=float(not ref.is_attribute and _is_caption(text, page.tags[nest.inner])),
        offset=float(offset),
        embedded=float(not ref.is_attribute and is_embedded(page, ref)),
        repeated=float(not record.head and not is_labelled and has_twins(page, ref)),
    )


def _position_in(record: Record, page: PageTree, ref: TextRef) -> tuple[float, int]:
    """How far through the record's texts a string is, from 0 to 1, and in which of its siblings."""
    texts = record.texts(page)
    offset = next((offset for offset, member in record.members if page.holds(member, ref.node)), 0)
    return min(max((ref.at - texts.start) / (len(texts) or 1), 0.0), 1.0), offset


def _is_caption(text: str, tag: str) -> bool:
    return text[-1] in ":：" or tag in _CAPTION_TAGS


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
        labels, afters, headers, leads, tags, accessors, families, own_words, near_words, keys, unit_words, features = (
            zip(*seen, strict=True)
        )
        return cls(
            count,
            _shares(labels, count),
            _shares(afters, count),
            _shares(headers, count),
            _shares(leads, count),
            _shares(map(" ".join, tags), count),
            _shares(accessors, count),
            _shares(families, count),
            _mean(own_words),
            _mean(near_words),
            _shares((key for of_value in keys for key in dict.fromkeys(of_value)), count),
            ContextFeatures(*[sum(column) / count for column in zip(*features, strict=True)]),
            _shares((word for of_value in unit_words for word in of_value), count),
        )

    @property
    def leads_on(self) -> bool:
        """Whether the field is the address of the next page."""
        return self.metadata_keys.get(_SUCCESSION, 0) > 0.9


def _shares(keys: Iterable[str], count: int) -> Shares:
    """For the commonest keys, the share of `count` values that have them."""
    if count == 1:
        return {key: 1.0 for key in keys if key}
    return {key: n / count for key, n in Counter(filter(None, keys)).most_common(_MOST_KEYS)}


def _mean(weights: Sequence[Shares]) -> Shares:
    if all(of_value == weights[0] for of_value in weights):
        return weights[0]
    total: Shares = {}
    for of_value in weights:
        for word, weight in of_value.items():
            total[word] = total.get(word, 0.0) + weight / len(weights)
    return dict(sorted(total.items(), key=lambda pair: -pair[1])[:_MOST_WORDS])
