"""Works out from old pages which texts a callback takes, and which of its reads are loops over records."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from math import inf, log
from typing import NamedTuple

from lxml import etree
from msgspec.structs import replace

from ..page.fingerprints import CLASSES, place_hash
from ..page.markup import RAW_TEXT
from ..page.text import collapse, digest, fold, shape, spread
from ..page.tree import Element, Source, element_of, whole_text
from ..reads.evaluator import is_attribute
from ..reads.model import DOCUMENT, Read
from ..reads.syntax import ends_in_deep_texts, for_nodes, literals_of, starts_at_the_root, without_literals
from .plan import Plan, Target
from .reading import PageReader, common_holder, is_blank, without_blanks

_MOST_POSITIONS = 12  # results in one scope that may each have a meaning of their own
_NEARLY_ALL = 0.9
_ONE_FOR_EACH = 0.1  # the gap below which an output has one item for each result
_WIDEST_GAP = 1  # at which the count of a read's results alone still shows a loop over records
_SURPLUS_ITEMS = 3  # how much more items without a record widen a gap than records without an item do
_SEEN_SCOPES = 60  # of one read on one page
_LONGEST_CELL = 80  # characters; more is prose
_MANY_GROUPS = 10  # with the same number of results, from which that number is no chance


def node_reads(reads: Sequence[Read], roots: Sequence[Element], names: Collection[str]) -> list[Read]:
    """The reads that gave something, as queries for nodes, with the attributes that are taken without a query."""
    plan = Plan(list(map(_for_nodes, reads)))
    readers = [PageReader(plan, root) for root in roots]
    scopes = {read.scope for read in plan.reads}
    kept: list[Read] = []
    for written, read in zip(reads, plan.reads, strict=True):
        results = [result for reader in readers for result in spread(reader.all(read.key, {}), _SEEN_SCOPES)]
        if all(map(_is_raw_text, results)):
            continue  # nothing, or a script's text
        kept.append(read)
        if read.xpath == written.xpath:
            queries = _implied_queries(read, results, names, is_leaf=read.key not in scopes)
            kept += _reads_inside(read, queries, plan.by_key)
    return kept


def _for_nodes(read: Read) -> Read:
    xpath = for_nodes(read.xpath)
    return replace(read, xpath=xpath, scope=DOCUMENT if starts_at_the_root(xpath) else read.scope)


def _is_raw_text(result: Source) -> bool:
    return isinstance(result, str) and element_of(result).tag in RAW_TEXT


def _implied_queries(read: Read, results: Sequence[Source], names: Collection[str], is_leaf: bool) -> list[str]:
    """For the attributes that code with these `names` may take of a read's results, as with `.attrib["id"]`."""
    if read.follows_links:
        return ["descendant-or-self::a/@href"]
    attributes = {str(name) for result in results if etree.iselement(result) for name in result.attrib}
    taken: set[str] = set()
    if not {"attrib", "root"}.isdisjoint(names):
        taken |= attributes.intersection(names)
    if is_leaf and not {"follow", "follow_all"}.isdisjoint(names):
        taken |= attributes & {"href"}
    return [f"@{name}" for name in sorted(taken)]


def _reads_inside(outer: Read, queries: Sequence[str], made: Collection[int]) -> Iterator[Read]:
    """A read for each query on the results of another, unless the callback makes it anyway."""
    for query in queries:
        if (key := digest(query, outer.key)) not in made:
            yield replace(outer, key=key, scope=outer.key, xpath=query, first_used=0, last_used=-1, follows_links=False)


class _Served(NamedTuple):
    gap: float  # how far the output is from having one item for each result
    output: str


class ReadSurvey:
    """The results of a callback's reads on its old pages."""

    def __init__(
        self, plan: Plan, roots: Sequence[Element], counts: Sequence[Mapping[str, int]], values: set[str]
    ) -> None:
        """`counts` are those of each page's outputs, and `values` the folded texts in its items."""
        self._plan, self._counts, self._values = plan, counts, values
        self._readers = [PageReader(plan, root) for root in roots]
        self._groups = cache(self._results_by_scope)
        self.containers: list[int] = []  # reads that test for an element around the values
        self.targets: list[Target] = []
        self.flags: list[int] = []  # reads that test for an optional element without any text
        scopes = {read.scope for read in plan.reads}
        leaves = [read for read in plan.reads if read.key not in scopes and not self._is_frame(read.key)]
        self.built = self._built_at_run_time(leaves)
        self._sort_out([read for read in leaves if self.built.isdisjoint(plan.chain(read.key))])

    def _sort_out(self, leaves: Sequence[Read]) -> None:
        firsts = {read.key: first for read in leaves if (first := self._first_result(read.key)) is not None}
        for read in leaves:
            if self._is_container(read.key, firsts):
                self.containers.append(read.key)
            elif targets := self._targets(read):
                self.targets += targets
            elif not all(self._groups(read.key)):
                self.flags.append(read.key)

    def _all_results(self, key: int) -> Iterator[Source]:
        return (result for results in self._groups(key) for result in results)

    def _first_result(self, key: int) -> Source | None:
        return next(self._all_results(key), None)

    def _results_by_scope(self, key: int) -> list[list[Source]]:
        groups = (spread(reader.under(key, {}), _SEEN_SCOPES) for reader in self._readers)
        return [results for page in groups for results in page]

    def _built_at_run_time(self, leaves: Sequence[Read]) -> set[int]:
        """The reads that one line makes again and again, each with a text from the page in its query."""
        texts = {text.strip() for read in leaves for text in self._all_results(read.key) if isinstance(text, str)}
        alike: dict[object, list[int]] = {}
        for read in self._plan.reads:
            if not texts.isdisjoint(map(str.strip, literals_of(read))):
                alike.setdefault((read.file, read.line, without_literals(read.xpath)), []).append(read.key)
        return {key for keys in alike.values() if len(keys) > 1 for key in keys}

    def _is_frame(self, key: int) -> bool:
        return all(getattr(result, "tag", "") == "html" for result in self._all_results(key))

    def _is_container(self, key: int, firsts: Mapping[int, Source]) -> bool:
        """Whether a read gives an element around the first results of several others."""
        elements = {results[0] for results in self._groups(key) if results and etree.iselement(results[0])}
        values = [first for other, first in firsts.items() if other != key and not is_attribute(first)]
        return sum(not elements.isdisjoint(element_of(value).iterancestors()) for value in values) > 1

    def _targets(self, read: Read) -> list[Target]:
        """A read's results are the pieces of one text, one value, the cells of a record, or the members of a list."""
        groups = list(filter(_has_text, self._groups(read.key)))
        filled = list(map(without_blanks, groups))
        if not groups or any(getattr(results[0], "tag", "") in RAW_TEXT for results in filled):
            return []
        several = [results for results in filled if len(results) > 1]
        if self._are_pieces(read, several):
            return [Target(read.key, joined=True)]
        if _are_copies(several):
            return [Target(read.key, _position_after_blanks(groups), is_element=etree.iselement(filled[0][0]))]
        if self._has_positions(read, groups):
            return [Target(read.key, position) for position in _filled_positions(groups)]
        return [Target(read.key, member=read.key)]

    def _are_pieces(self, read: Read, groups: Sequence[list[Source]]) -> bool:
        """Whether a read's results make up one text, of which the items show no piece by itself."""
        if not ends_in_deep_texts(read.xpath) or not all(map(_are_one_text, groups)):
            return False
        shown = sum(any(len(text) > 1 and fold(text) in self._values for text in results) for results in groups)
        return 2 * shown <= len(groups)

    def _has_positions(self, read: Read, groups: Sequence[list[Source]]) -> bool:
        """Whether a read's results are the cells of a record, and not the members of a list."""
        width, count = Counter(map(len, groups)).most_common(1)[0]
        if count < _NEARLY_ALL * len(groups) or not 1 < width <= _MOST_POSITIONS:
            return False
        if self._served(read.key).gap < _ONE_FOR_EACH:
            return False
        first = next(results for results in groups if len(results) == width)
        kinds = {(place_hash(element_of(result), CLASSES), _has_figures(result, count)) for result in first}
        return len(kinds) > 1 or element_of(first[0]).tag in ("td", "dd") or count >= _MANY_GROUPS

    def repeats(self, key: int) -> bool:
        """Whether a read is looped over, or gives a list."""
        if any(target.read == key for target in self.targets):
            return any(target.member == key for target in self.targets)
        several = [results for results in self._groups(key) if len(results) > 1]
        return not _are_copies(several)

    def _served(self, key: int) -> _Served:
        """The output that is most nearly one for each of a read's results."""
        sizes = [len(reader.filled(key, {})) for reader in self._readers]
        names = {name for counts in self._counts for name, count in counts.items() if count > 1}
        served = [_Served(inf, "")]
        for name in names:
            served.append(_Served(_gap(sizes, [counts.get(name, 0) for counts in self._counts]), name))
        return min(served)

    def loops(self) -> dict[int, str]:
        """The reads whose results are records, each with the output that it serves."""
        uses = Counter(key for target in self.targets for key in self._plan.chain(target.read))
        served = {key: self._served(key) for key in filter(self.repeats, uses)}
        loops: dict[int, str] = {}
        for key in sorted(served, key=lambda key: (round(served[key].gap, 1), -uses[key], key)):
            is_outermost = served.keys().isdisjoint(self._plan.chain(key)[:-1])
            is_likely = served[key].gap < _WIDEST_GAP or (uses[key] > 1 and is_outermost)
            if served[key].output and is_likely and self._may_join(key, loops):
                loops[key] = served[key].output
        return loops

    def rows_around(self, keys: Sequence[int]) -> int:
        """If a loop only goes through a few texts in each of many rows, the read that gives those; or else DOCUMENT.

        The rows are then the better records, each with a list, as a month with its days.
        """
        key, *others = keys
        rows = self._plan.by_key[key].scope
        if others or rows == DOCUMENT or all(target.read != key for target in self.targets):
            return DOCUMENT
        most_rows = max(len(reader.filled(rows, {})) for reader in self._readers)
        most_texts = max(len(without_blanks(results)) for results in self._groups(key))
        return rows if most_rows > most_texts and self.repeats(rows) else DOCUMENT

    def _may_join(self, key: int, loops: Collection[int]) -> bool:
        """Whether a read may be a loop beside some others: it is neither in one of them nor around one."""
        is_nested = any(key in self._plan.chain(other) or other in self._plan.chain(key) for other in loops)
        return not is_nested and self._has_own_elements(key)

    def _has_own_elements(self, key: int) -> bool:
        """Whether each result has its own element. Lines of one paragraph have not, and are located as one list."""
        results = [result for reader in self._readers for result in reader.filled(key, {})]
        return len(set(map(element_of, results))) >= _NEARLY_ALL * len(results)


def _gap(sizes: Sequence[int], counts: Sequence[int]) -> float:
    """How far the counts of items on some pages are from those of a read's results; infinite if they are unrelated."""
    is_unrelated = len(set(counts)) == 1 and len(set(sizes)) > 1 and min(sizes) < counts[0]
    if is_unrelated or not any(sizes):
        return inf
    gap = log(sum(sizes) / sum(counts))
    return gap if gap >= 0 else -_SURPLUS_ITEMS * gap


def _has_figures(result: Source, scopes: int) -> bool:
    """Whether figures mark a result as a kind of its own. In prose that was seen once, they are there by chance."""
    text = collapse(whole_text(result))
    return "0" in shape(text) and (scopes > 1 or len(text) <= _LONGEST_CELL)


def _has_text(results: Sequence[Source]) -> bool:
    return any(whole_text(result).strip() for result in results)


def _position_after_blanks(groups: Sequence[list[Source]]) -> int | None:
    """That of a read's one value, if the same number of results always starts with a blank text."""
    is_padded = len(set(map(len, groups))) == 1 and all(is_blank(results[0]) for results in groups)
    return groups[0].index(without_blanks(groups[0])[0]) if is_padded else None


def _filled_positions(groups: Sequence[list[Source]]) -> list[int]:
    """The positions at which some scope of the usual width has a text."""
    [(width, _)] = Counter(map(len, groups)).most_common(1)
    columns = zip(*(results for results in groups if len(results) == width), strict=True)
    return [position for position, column in enumerate(columns) if _has_text(column)]


def _are_copies(groups: Sequence[Sequence[Source]]) -> bool:
    """Whether a read's results mostly say the same, as on a page with one view for phones and one for desks."""
    texts = [{fold(whole_text(result)) + _address(result) for result in results} for results in groups]
    return 2 * sum(len(distinct) == 1 and "" not in distinct for distinct in texts) >= len(texts)


def _address(result: Source) -> str:
    return str(result.get("href", "")) if etree.iselement(result) else ""


def _are_one_text(pieces: Sequence[Source]) -> bool:
    return fold("".join(pieces)) == fold(whole_text(common_holder(pieces)))
