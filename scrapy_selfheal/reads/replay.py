"""Makes recorded reads again on a page: to learn what they usually give, and to tell how that has changed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from lxml import etree
from msgspec.structs import replace

from ..page.context import caption_of
from ..page.fingerprints import CLASSES, Known, place_hash
from ..page.text import digest, fold, shape, spread
from ..page.tree import Element, Source, element_of
from ..policy import PROVEN, SHORT_PAGE
from .evaluator import Evaluator
from .model import DOCUMENT, MOST_READS, Read, ReadProfile, Setting, Usual, chain_of, chains_of
from .setting import both, setting_of

Profile = TypeVar("Profile", bound=ReadProfile)

_LEARNED_SCOPES = 30  # of one page, whose details are kept
_JUDGED_SCOPES = 3  # of one page, whose details are compared with the usual ones
_MOST_ATTRIBUTES = 20  # of a scope's results, in which a value is looked for
_NEAR_LEVELS = 3  # elements around a result that it still touches
_JUDGED_RESULTS = 12  # of one scope
_MOST_KEPT = 64  # places, captions or widths of one read
MOST_SHAPES = 4  # texts with more shapes have no fixed form
_FILL_LEEWAY = 0.9  # of the least share of its scopes that an optional read has filled, below which it fills fewer


class ReadStatus(Enum):
    """How a read's results differ from the usual ones. The value completes a sentence that starts with the read."""

    LOST = "no longer matches"
    FEWER = "matches less than it used to"
    MOVED = "now matches in another place"
    REORDERED = "now gives other texts, or in another order"
    ABSENT = "does not match here"  # nor did it on all healthy pages
    SAME = "gives what it used to"


class InScope(NamedTuple):
    """What a read gives in one scope."""

    scope: Element
    results: list[Source]


def _element(result: Source) -> Element | None:
    """The element that is or holds a result. None for what an XPath function gives."""
    if etree.iselement(result):
        return result
    if hasattr(result, "getparent") and result.getparent() is not None:
        return element_of(result)
    return None


def _text(result: Source) -> str:
    if isinstance(result, str):
        return str(result)
    return "".join(result.itertext()) if isinstance(result.tag, str) else ""


class Replayed:
    """One read on one page."""

    def __init__(self, read: Read, scopes: Sequence[Element], known: Known, evaluator: Evaluator | None = None) -> None:
        self.read, self._known = read, known
        evaluator = evaluator or Evaluator()
        self.groups = [InScope(scope, evaluator.results(read, scope)) for scope in scopes]
        self._filled = [group for group in self.groups if group.results]

    @property
    def gives_any(self) -> bool:
        return bool(self._filled)

    @cached_property
    def elements(self) -> list[Element]:
        """The scopes of the reads that are made on its results."""
        return list(dict.fromkeys(filter(etree.iselement, self.results)))

    @cached_property
    def results(self) -> list[Source]:
        """Of all its scopes."""
        return [result for group in self._filled for result in group.results]

    @property
    def taken(self) -> list[Source]:
        """The results of all its scopes that the callback has a use for."""
        most = 1 if self.read.takes_first else None
        return [result for group in self._filled for result in group.results[:most]]

    def observed(self, scopes: int = _LEARNED_SCOPES) -> Usual:
        """What it gives here, with the details of a few scopes."""
        groups = spread(self._filled, scopes)
        placed = list(_first_elements(groups))
        return Usual(
            least_fill=len(self._filled) / len(self.groups) if self.groups else 0.0,
            results=len(self.results),
            widths=frozenset(len(group.results) for group in groups),
            places=frozenset(place_hash(element, CLASSES, self._known) for _, element in placed),
            captions=frozenset(digest(caption, n) for n, element in placed if (caption := caption_of(element))),
            shapes=frozenset(shape(first.strip()) for group in groups if isinstance(first := group.results[0], str)),
        )

    def setting(self) -> Setting | None:
        return setting_of(self.read, [group.results for group in self._filled], self._known)

    def status(self, pages: int) -> ReadStatus:
        """`pages` is the number of pages on which the usual results were seen."""
        usual = self.read.usual
        if not self._filled:
            return ReadStatus.LOST if usual.least_fill and self.groups else ReadStatus.ABSENT
        here = self._judged
        if self._fills_fewer_scopes:
            return ReadStatus.FEWER
        if not _is_known(here.places, usual.places):
            return ReadStatus.MOVED
        if self.is_reordered:
            return ReadStatus.REORDERED
        if self._is_list and here.results < SHORT_PAGE * usual.results / pages:
            return ReadStatus.FEWER
        return ReadStatus.ABSENT if here.least_fill < 1 else ReadStatus.SAME

    @property
    def _fills_fewer_scopes(self) -> bool:
        """A read that gave something in every scope must still do so. An optional one has some leeway."""
        usual = self.read.usual.least_fill
        return self._judged.least_fill < (1 if usual == 1 else _FILL_LEEWAY * usual)

    @property
    def _is_list(self) -> bool:
        usual = self.read.usual
        return self.read.scope == DOCUMENT and bool(usual.least_fill) and min(usual.widths, default=0) > 1

    @property
    def is_only_short(self) -> bool:
        """Whether it gives a list as ever, and one that is no shorter than some healthy page's."""
        here, usual = self._judged, self.read.usual
        is_as_ever = self._is_list and _is_known(here.places, usual.places) and not self.is_reordered
        return is_as_ever and here.results >= min(usual.widths)

    @cached_property
    def _judged(self) -> Usual:
        return self.observed(_JUDGED_SCOPES)

    @cached_property
    def is_reordered(self) -> bool:
        """Whether a callback that takes its results by their position, or cuts them by their form, would now fail."""
        here, usual = self._judged, self.read.usual
        has_form = len(usual.shapes) < MOST_SHAPES and usual.results >= PROVEN
        return (
            not _is_known(here.captions, usual.captions)
            or (len(usual.widths) == 1 and not here.widths <= usual.widths)
            or (has_form and not here.shapes <= usual.shapes)
        )

    @cached_property
    def _texts(self) -> dict[Element, list[str]]:
        """The folded text that it gives in each scope, by that scope and by the elements that hold the results."""
        texts: dict[Element, list[str]] = {}
        for group in self._filled:
            attributes = [
                str(value) for result in group.results if etree.iselement(result) for value in result.values()
            ]
            for text in filter(
                None, (fold("".join(map(_text, group.results))), *map(fold, attributes[:_MOST_ATTRIBUTES]))
            ):
                for holder in {group.scope, *map(_element, group.results[:1] if attributes else group.results)}:
                    texts.setdefault(holder, []).append(text)
        return texts

    def share_of(self, element: Element, text: str) -> float:
        """How much of what it gives around an element is this text. 0 if it does not give the text there."""
        wanted = fold(text)
        around = (given for holder in (element, *element.iterancestors()) for given in self._texts.get(holder, ()))
        return max((len(wanted) / len(given) for given in around if wanted in given), default=0.0)

    def touches(self, element: Element) -> bool:
        """Whether one of its results is in an element, or holds it."""
        return element in self._ancestry or not self._holders.isdisjoint(element.iterancestors())

    @cached_property
    def _holders(self) -> set[Element]:
        return set(map(_element, self.results)) - {None}

    @cached_property
    def _ancestry(self) -> set[Element]:
        return self._holders.union(*(islice(element.iterancestors(), _NEAR_LEVELS) for element in self._holders))


def _first_elements(groups: Iterable[InScope]) -> Iterator[tuple[int, Element]]:
    """The elements of each scope's first results, with their positions."""
    for group in groups:
        for position, result in enumerate(group.results[:_JUDGED_RESULTS]):
            if (element := _element(result)) is not None:
                yield position, element


def _is_known(here: frozenset[int], usual: frozenset[int]) -> bool:
    return len(usual) >= _MOST_KEPT or here <= usual


class Replay:
    """The reads of a profile on one page. Each is made when it is first asked for."""

    def __init__(self, profile: ReadProfile, root: Element, most_scopes: int | None = None) -> None:
        self.profile, self.root, self.most_scopes = profile, root, most_scopes
        self.reads = {read.key: read for read in profile.reads}
        self._replayed: dict[int, Replayed] = {}
        self._statuses: dict[int, ReadStatus] = {}
        self._known: Known = {}
        self._evaluator = Evaluator()

    @classmethod
    def of(cls, reads: Iterable[Read], root: Element) -> Replay:
        return cls(ReadProfile("", [], 1, frozenset(), list(reads)), root)

    def __getitem__(self, key: int) -> Replayed:
        if key not in self._replayed:
            for step in self.chain(key):
                if step not in self._replayed:
                    self._replayed[step] = self._replay(self.reads[step])
        return self._replayed[key]

    def _replay(self, read: Read) -> Replayed:
        outer = self._replayed.get(read.scope)
        scopes = outer.elements if outer else [self.root]
        return Replayed(read, spread(scopes, self.most_scopes or len(scopes)), self._known, self._evaluator)

    @cached_property
    def leaves(self) -> list[int]:
        """The keys of the reads on whose results no others are made."""
        scopes = {read.scope for read in self.reads.values()}
        return [key for key in self.reads if key not in scopes]

    def status(self, key: int) -> ReadStatus:
        if key not in self._statuses:
            self._statuses[key] = self[key].status(max(self.profile.pages, 1))
        return self._statuses[key]

    def chain(self, key: int) -> list[int]:
        return chain_of(self.reads, key)

    def chains(self, keys: Iterable[int]) -> list[int]:
        return chains_of(self.reads, keys)

    def text_holders(self) -> set[Element]:
        """The elements of which the callback takes a text or the mark-up."""
        taken = ((read, result) for read in self.reads.values() for result in self[read.key].taken)
        return {_element(result) for read, result in taken if read.takes_markup or isinstance(result, str)}

    def sources(self, element: Element, text: str) -> Iterator[int]:
        """The keys of the reads that give a value most exactly. One that is made on its very element comes first."""
        ranks = {key: rank for key in self.reads if (rank := self._rank_as_source(key, element, text))}
        highest = max(ranks.values(), default=None)
        best = [key for key, rank in ranks.items() if rank == highest]
        scopes = {step for key in best for step in self.chain(key)[:-1]}
        return (key for key in best if key not in scopes)

    def _rank_as_source(self, key: int, element: Element, text: str) -> tuple[bool, float] | None:
        share = self[key].share_of(element, text)
        if not share:
            return None
        # A read that others are made on holds all of their values, and every copy of them.
        is_for_the_value = key in self.leaves or 2 * share > 1
        return is_for_the_value and self[key].touches(element), round(share, 1)


def observe(earlier: ReadProfile | None, made: Iterable[Read], root: Element) -> list[Read]:
    """The reads of a profile and those just made, each with what it gives on this one page."""
    reads = {read.key: read for read in (earlier.reads if earlier else ())} | {read.key: read for read in made}
    replay = Replay.of(list(reads.values())[:MOST_READS], root)
    return [replace(r, usual=replay[key].observed(), setting=replay[key].setting()) for key, r in replay.reads.items()]


def merged(profile: Profile, page: ReadProfile) -> Profile:
    """A profile with the observations of one more page. A read that only one of the two has is optional."""
    earlier = {read.key: read for read in profile.reads}
    later = {read.key: read for read in page.reads}
    reads = [
        _merged_read(earlier[key], read) if key in earlier and key in later else _as_optional(read)
        for key, read in (earlier | later).items()
    ]
    return replace(profile, pages=profile.pages + 1, classes=profile.classes | page.classes, reads=reads[:MOST_READS])


def _as_optional(read: Read) -> Read:
    return replace(read, usual=replace(read.usual, least_fill=0.0))


def _merged_read(earlier: Read, later: Read) -> Read:
    used = [read for read in (earlier, later) if read.last_used >= 0] or [later]
    return replace(
        later,
        usual=_both(earlier.usual, later.usual),
        setting=both(earlier.setting, later.setting),
        takes_markup=earlier.takes_markup or later.takes_markup,
        first_used=min(read.first_used for read in used),
        last_used=max(read.last_used for read in used),
    )


def _both(one: Usual, other: Usual) -> Usual:
    def union(ours: frozenset[Any], theirs: frozenset[Any], most: int = _MOST_KEPT) -> frozenset[Any]:
        return ours if len(ours) >= most else ours | theirs

    return Usual(
        min(one.least_fill, other.least_fill),
        one.results + other.results,
        union(one.widths, other.widths),
        union(one.places, other.places),
        union(one.captions, other.captions),
        union(one.shapes, other.shapes, MOST_SHAPES),
    )
