"""Finds the queries that still match, and now give something else.

They are only flagged. The one exception is a new struck-out or hidden result in front of the query's old place.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from itertools import compress, islice, takewhile
from typing import NamedTuple

from ..changes import Change, Effect, Kind
from ..page.fingerprints import CLASSES, Known, place_hash
from ..page.surroundings import (
    HIDDEN,
    STRUCK,
    Caption,
    caption_before,
    headings_of,
    is_struck_out,
    own_caption,
    traits_of,
)
from ..page.text import collapse, fold
from ..page.tree import Element, Source, element_of, is_boilerplate, whole_text
from ..policy import PROVEN, SEEN_PAGES
from ..reads.model import Read, Setting
from ..reads.replay import Replay
from ..reads.setting import (
    AMOUNT_WITH_CENTS,
    CAPTIONED,
    CAPTIONED_TEXT,
    CENTS,
    MOST_PLACES,
    MOST_RESULTS,
    POSITIONS,
    heading_of,
    nodes,
)
from ..reads.syntax import is_positional
from ..values.kinds import kind_of
from ..values.parsing import names_a_time, read_number
from .reading import common_holder, holders_of

_MISPLACED = Kind("misplaced", Effect.MISLEADS, "now gives what stands under '{}'")
_ALSO_STRUCK = Kind("also struck", Effect.MISLEADS, "now also gives what is struck out")
_ALSO_HIDDEN = Kind("also hidden", Effect.MISLEADS, "now also gives what is hidden")
_OTHER_FIRST = Kind("other first", Effect.MISLEADS, "now first gives what has another caption")
_OTHER_BOX = Kind("other box", Effect.MISLEADS, "now also gives members of another box")
_FORMER_PRICE = Kind("former price", Effect.MISLEADS, "now gives a price that is struck out")
_GAINS_CENTS = Kind("cents", Effect.MISLEADS, "now gives amounts with cents")
_CAPTIONED = Kind("captioned", Effect.MISLEADS, "now gives the caption '{}' too")
_CAPTION_TAGS = frozenset({"th", "dt", "label", "caption", "legend", "h2", "h3", "h4", "h5", "h6"})
_MOST_SEARCHED = 500  # elements that may hold a caption
_CAPTION_LEVELS = 4  # elements around a caption in which its fellows are looked for
_PRICE_LEVELS = 3  # elements around a former price in which the present one is looked for
_TELLING_TEXTS = 3  # that all have a new caption, for that to be no chance


class Misreading(NamedTuple):
    """A read that gives the wrong thing in one scope."""

    read: Read
    kind: Kind
    texts: list[str]  # that it should not give
    is_taken: bool = True  # the callback takes these texts for values; or else only its output can show that
    in_front: Sequence[Element] = ()  # without these, the read gives its old place again
    caption: str = ""

    @property
    def change(self) -> Change:
        return Change(self.kind, self.read, self.caption, (), self.texts, self.is_taken, bool(self.in_front))


def counts_on_captions(replay: Replay, key: int) -> bool:
    """Whether a read goes by position to what always had the same caption or heading."""
    setting = replay.reads[key].setting
    is_captioned = setting is not None and any((*setting.captions[:1], *setting.headings[:1]))
    steps = (step for step in replay.chain(key) if is_positional(replay.reads[step].xpath))
    # The whole page has no other position to take.
    return is_captioned and any(step == key or replay[step].elements != [replay.root] for step in steps)


class Misreadings:
    """Of one page. `captions` are those of the old pages, and with `has_records` each gave several items."""

    def __init__(self, replay: Replay, captions: Collection[int], has_records: bool, is_restored: bool = False) -> None:
        """The places of a page that `is_restored` have new names beside the old, and are not known to the letter."""
        self._is_restored = is_restored
        self._replay, self._captions, self._has_records = replay, captions, has_records
        self._known: Known = {}
        self._gained: dict[int, bool] = {}  # by read, whether all its texts have a new caption

    def of(self, key: int, only_misplaced: bool = False) -> Iterator[Misreading]:
        """At most one for each of a read's scopes."""
        rules = (self._misplaced, self._strays, self._former_price, self._with_cents, self._captioned)
        read = self._replay.reads[key]
        if read.setting is None:
            return
        for group in self._replay[key].groups:
            if results := list(islice(nodes(group.results), MOST_RESULTS)):
                for rule in rules[:1] if only_misplaced else rules:
                    if found := rule(read, read.setting, results):
                        yield found
                        break

    # Rows and tables that have changed places

    def _misplaced(self, read: Read, usual: Setting, results: list[Source]) -> Misreading | None:
        is_indexed = len(results) > 1 and len(read.usual.widths) == 1
        if not is_indexed and not counts_on_captions(self._replay, read.key):
            return None
        for keys, find in ((usual.captions, caption_before), (usual.headings, heading_of)):
            is_lone_value = find is caption_before and len(results) == 1
            for key, result, caption in self._under_other_captions(keys, results, find):
                if self._has_changed_places(caption, key, is_lone_value):
                    return Misreading(read, _MISPLACED, [_text(result)], caption=caption.text)
        return None

    def _under_other_captions(
        self, keys: Sequence[int], results: list[Source], find: Callable[[Source], Caption | None]
    ) -> Iterator[tuple[int, Source, Caption]]:
        """The results whose caption is not their position's: each with the usual key, and the caption that it has."""
        for key, result in zip(keys, results[:POSITIONS], strict=False):
            caption = find(result) if key else None
            if caption is None or caption.key == key or self._is_read(caption.element):
                continue
            # What is not marked up as a caption may be a value that a few pages happened to share.
            if self._replay.profile.pages >= SEEN_PAGES or caption.element.tag in _CAPTION_TAGS:
                yield key, result, caption

    def _has_changed_places(self, caption: Caption, usual_key: int, is_lone_value: bool) -> bool:
        """Whether the usual caption stands beside this one, or else this one was another value's."""
        usual = _caption_like(caption.element, usual_key)
        if usual is None:
            return is_lone_value and caption.key in self._captions
        # Days and months take turns at the top of a calendar.
        return _tags_above(caption.element) == _tags_above(usual.element) and not names_a_time(usual.text)

    def _is_read(self, caption: Element) -> bool:
        """Whether the callback takes a caption too, and so can tell what it heads."""
        return not self._read_elements.isdisjoint(caption.iter())

    @cached_property
    def _read_elements(self) -> set[Element]:
        results = (result for key in self._replay.leaves for result in nodes(self._replay[key].results))
        return {element_of(result) for result in results if ": " not in whole_text(result)}

    # Results that the read never had among its own

    def _strays(self, read: Read, usual: Setting, results: list[Source]) -> Misreading | None:
        if len(results) < 2:
            return None
        for kind, are_strays in self._kinds_of_stray(read, usual, results):
            wrong = _misleading(read, results, are_strays)
            if not wrong:
                continue
            if any(map(self._is_expected, wrong)):
                return None
            in_front = self._in_front(read, usual, results)
            return Misreading(read, kind, list(map(_text, wrong)), self._takes_values(read), in_front)
        return None

    def _in_front(self, read: Read, usual: Setting, results: list[Source]) -> list[Element]:
        """The new struck-out or hidden results that keep a read of one value from reaching its old place."""
        if not _takes_one(read):
            return []
        unseen = list(takewhile(lambda result: traits_of(result) - usual.traits, results))
        if len(unseen) in (0, len(results)):
            return []
        following = results[len(unseen)]
        elements = list(dict.fromkeys(map(element_of, unseen)))
        if _is_in(following, elements) or not self._is_old_place(following, unseen[0], usual):
            return []
        if any(_may_be_the_value(result, following) for result in unseen):
            return []
        # Among several candidates, what is struck out may be the very value.
        if len(results) - len(unseen) > _most(read):
            return []
        return elements

    def _is_old_place(self, result: Source, former: Source, usual: Setting) -> bool:
        if not self._is_restored and place_hash(element_of(result), CLASSES, self._known) not in usual.places:
            return False
        if _unit(_text(result)) != _unit(_text(former)) and any(map(str.isdigit, _text(former))):
            return False  # 'Sold out' may follow a price that is struck out
        caption = caption_before(result)
        if not usual.captions[0] or caption is None or is_struck_out(caption.element):
            return True
        return caption.key in (0, usual.captions[0])

    def _kinds_of_stray(self, read: Read, usual: Setting, results: list[Source]) -> Iterator[tuple[Kind, list[bool]]]:
        """For each way of being a stray, which of the results are one."""
        new_traits = [traits_of(result) - usual.traits for result in results]
        yield _ALSO_STRUCK, [STRUCK in traits for traits in new_traits]
        are_hidden = [HIDDEN in traits for traits in new_traits]
        # The end of a list that is longer than any before may only be folded away.
        if any(are_hidden[: max(read.usual.widths, default=1)]):
            yield _ALSO_HIDDEN, are_hidden
        if read.takes_first and usual.captions[0] and read.usual.results >= PROVEN:
            yield _OTHER_FIRST, [True] * _position_under(usual.captions[0], results)
        if self._replay.profile.pages >= SEEN_PAGES:
            yield _OTHER_BOX, _under_other_headings(usual, results) or self._in_other_boxes(usual, results)

    def _in_other_boxes(self, usual: Setting, results: list[Source]) -> list[bool]:
        """Which results are outside the box of those in known places: at the page's side, or under a heading."""
        home = [result for result in results if place_hash(element_of(result), CLASSES, self._known) in usual.places]
        if len(home) in (0, len(results)) or len(usual.places) >= MOST_PLACES:
            return []
        holders = {holder for result in home for holder in holders_of(result)}
        inner = common_holder(home) if len(home) > 1 else element_of(home[0]).getparent()
        return [_is_in_another_box(result, holders, inner) for result in results]

    def _takes_values(self, read: Read) -> bool:
        """Whether a read's results go into a field. Records, links and choices are the callback's to filter."""
        if _takes_one(read):
            return True
        is_inner = any(_most(self._replay.reads[key]) > 1 for key in self._replay.chain(read.key)[:-1])
        return _most(read) > 1 and not read.follows_links and (is_inner or not self._has_records)

    def _is_expected(self, result: Source) -> bool:
        """Whether the callback has a query for this very case, which matched on no old page."""
        waiting = (key for key, read in self._replay.reads.items() if read.setting is None)
        return any(self._replay[key].touches(element_of(result)) for key in waiting)

    # Amounts

    def _former_price(self, read: Read, usual: Setting, results: list[Source]) -> Misreading | None:
        """The read's element is struck out, and the price stands beside it in another."""
        result = results[0]
        if len(results) > 1 or STRUCK in usual.traits or not is_struck_out(result):
            return None
        price = _price_beside(result)
        if price is None or _text(price) == _text(result):
            return None
        if element_of(price) in self._read_elements or self._is_expected(result):
            return None  # the callback knows of sales
        return Misreading(read, _FORMER_PRICE, [_text(result)])

    def _with_cents(self, read: Read, usual: Setting, results: list[Source]) -> Misreading | None:
        """It misleads only a callback that keeps nothing but the digits."""
        if CENTS in usual.traits or read.usual.results < PROVEN or not any("0" in form for form in read.usual.shapes):
            return None
        amounts = [AMOUNT_WITH_CENTS.fullmatch(_text(result)) for result in results[:POSITIONS]]
        digits = [re.sub(r"\D", "", amount[1]) for amount in amounts if amount]
        return Misreading(read, _GAINS_CENTS, digits, is_taken=False) if digits else None

    # Dates, times and amounts that now share their text with a caption

    def _captioned(self, read: Read, usual: Setting, results: list[Source]) -> Misreading | None:
        """A caption on only some records says something of them, as 'From:' does, and is no change."""
        if CAPTIONED in usual.traits or read.usual.results < PROVEN or not (caption := _caption_in(results[0])):
            return None
        if read.key not in self._gained:
            given = list(nodes(self._replay[read.key].results))
            self._gained[read.key] = len(given) >= _TELLING_TEXTS and set(map(_caption_in, given)) == {caption}
        is_read_further = any(inner.setting and inner.scope == read.key for inner in self._replay.reads.values())
        if not self._gained[read.key] or is_read_further:
            return None
        return Misreading(read, _CAPTIONED, list(map(_text, results)), caption=caption)


def _misleading(read: Read, results: list[Source], are_strays: list[bool]) -> list[Source]:
    """The strays that a callback gets beside or in place of its usual results. `are_strays` may stop short."""
    if read.takes_first:
        are_strays = list(takewhile(bool, are_strays))
    strays = list(compress(results, are_strays))
    if len(strays) in (0, len(results)):
        return []
    is_only_a_copy = read.takes_first and fold(_text(strays[0])) == fold(_text(results[len(strays)]))
    return [] if is_only_a_copy else strays


def _position_under(key: int, results: list[Source]) -> int:
    """That of the first result under the caption with this key; 0 if there is none."""
    for position, caption in enumerate(map(caption_before, results[:POSITIONS])):
        if caption and caption.key == key:
            return position
    return 0


def _under_other_headings(usual: Setting, results: list[Source]) -> list[bool]:
    """Which results have a heading that the list never stood under. Empty unless some have, and some have the old."""
    if not usual.heading:
        return []
    headings = [{heading.key for heading in headings_of(result)} for result in results]
    are_beside = [bool(keys) and usual.heading not in keys for keys in headings]
    return are_beside if any(are_beside) and usual.heading in set().union(*headings) else []


def _price_beside(former: Source) -> Source | None:
    """The one plain amount with the same unit that stands nearest to a struck-out one."""
    unit = _unit(_text(former))
    if not _is_an_amount(_text(former)):
        return None
    for holder in islice(element_of(former).iterancestors(), _PRICE_LEVELS):
        alike = (text for text in holder.xpath(".//text()") if _unit(text) == unit and _is_an_amount(_text(text)))
        if prices := [text for text in alike if not traits_of(text)]:
            return prices[0] if len(prices) == 1 else None
    return None


def _is_an_amount(text: str) -> bool:
    """Whether a text is a number with a unit or with cents. Any other may be a count or a rating.

    >>> _is_an_amount("$12"), _is_an_amount("12.50"), _is_an_amount("12")
    (True, True, False)
    """
    return read_number(text) is not None and (_unit(text) != "0" or bool(AMOUNT_WITH_CENTS.fullmatch(text)))


def _is_in_another_box(result: Source, holders: Collection[Element], inner: Element) -> bool:
    """`holders` are the elements around the list's own members, and `inner` is the innermost around them all."""
    heading = heading_of(result)
    box = list(takewhile(lambda holder: holder not in holders, holders_of(result)))
    if any(map(is_boilerplate, box)):
        return True
    return heading is not None and _is_in(heading.element, box[-1:]) and box[-1].getparent() is not inner


def _may_be_the_value(unseen: Source, following: Source) -> bool:
    """Whether a result may be the old one, only hidden. Then what follows it in like mark-up is the new thing."""
    if is_struck_out(unseen):
        return False
    return _tags_above(unseen) == _tags_above(following) or _is_in(unseen, [element_of(following).getparent()])


def _caption_in(result: Source) -> str:
    found = CAPTIONED_TEXT.match(_text(result))
    return found[1] if found and kind_of(found[2]) else ""


def _takes_one(read: Read) -> bool:
    return read.takes_first or (read.is_loaded and _most(read) == 1)


def _most(read: Read) -> int:
    return max(read.usual.widths, default=0)


def _text(result: Source) -> str:
    return collapse(whole_text(result))


def _unit(text: str) -> str:
    """What amounts of one kind have in common.

    >>> _unit("$1,204.50")
    '$0'
    """
    return re.sub(r"\d[\d.,]*", "0", fold(text))


def _is_in(result: Source, elements: Sequence[Element]) -> bool:
    return not set(holders_of(result)).isdisjoint(elements)


def _caption_like(other: Element, key: int) -> Caption | None:
    """The nearest caption with this key, in an element of the same kind as another caption."""
    for holder in islice(other.iterancestors(), _CAPTION_LEVELS):
        captions = map(own_caption, islice(holder.iter(other.tag), _MOST_SEARCHED))
        if found := next((caption for caption in captions if caption and caption.key == key), None):
            return found
    return None


def _tags_above(result: Source) -> list[str]:
    return [element.tag for element in element_of(result).iterancestors()]
