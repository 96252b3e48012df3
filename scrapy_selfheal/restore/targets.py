"""Works out from old pages which texts a callback takes, and which of its reads are loops over records."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from math import log

from lxml import etree
from msgspec.structs import replace

from ..page.fingerprints import CLASSES, place_hash
from ..page.markup import RAW_TEXT
from ..page.text import collapse, digest, fold, shape, spread
from ..page.tree import Element, Source, element_of, whole_text
from ..policy import PROVEN
from ..reads.model import DOCUMENT, Read
from .plan import Plan, Target
from .reading import PageReader, common_holder, is_blank, without_blanks

_TEXT_FUNCTION = re.compile(
    r"\s*(?:string|normalize-space|substring(?:-before|-after)?|translate|number)\s*\((.*)\)\s*$", re.S
)
_DEEP_TEXT = re.compile(r"(?://|descendant(?:-or-self)?::(?:\*/)?)text\(\)(?:\[.*\])?$")
_QUOTED = re.compile(r"'([^']*)'|\"([^\"]*)\"")
_MOST_POSITIONS = 12
_SEEN_SCOPES = 60  # of one read on one page


def literals_of(read: Read) -> list[str]:
    quoted = (one or other for one, other in _QUOTED.findall(read.xpath))
    return [text for text in (*quoted, *map(str, read.variables.values())) if text.strip()]


def node_reads(reads: Sequence[Read], roots: Sequence[Element], names: Collection[str]) -> list[Read]:
    """The reads that gave something, as queries for nodes, with the attributes that are taken without a query."""
    plain = [
        replace(
            read,
            xpath=_for_nodes(read.xpath),
            scope=DOCUMENT if re.match(r"[(\s]*/", _for_nodes(read.xpath)) else read.scope,
        )
        for read in reads
    ]
    readers = [PageReader(Plan(plain), root) for root in roots]
    kept: list[Read] = []
    give_strings = {read.key for read in reads if _for_nodes(read.xpath) != read.xpath}
    scopes = {read.scope for read in plain}
    for read in plain:
        results = [result for reader in readers for result in spread(reader.all(read.key, {}), _SEEN_SCOPES)]
        if all(isinstance(result, str) and element_of(result).tag in RAW_TEXT for result in results):
            continue  # nothing, or a script's text
        kept.append(read)
        if read.key in give_strings:
            continue
        attributes = {str(name) for result in results if etree.iselement(result) for name in result.attrib}
        taken = sorted(attributes.intersection(names)) if not {"attrib", "root"}.isdisjoint(names) else []
        if not {"follow", "follow_all"}.isdisjoint(names) and read.key not in scopes and "href" in attributes:
            taken = sorted({*taken, "href"})
        queries = ["descendant-or-self::a/@href"] if read.follows_links else [f"@{name}" for name in taken]
        implied = (replace(read, key=digest(query, read.key), scope=read.key, xpath=query) for query in queries)
        keys = {other.key for other in plain}
        kept += [
            replace(new, first_used=0, last_used=-1, follows_links=False) for new in implied if new.key not in keys
        ]
    return kept


def _is_attribute(result: Source) -> bool:
    return bool(getattr(result, "is_attribute", False))


def _for_nodes(xpath: str) -> str:
    """'normalize-space(h1)' gives '(h1)[1]'."""
    call = _TEXT_FUNCTION.match(xpath)
    if call is None:
        return xpath
    inner, depth = call[1], 0
    for token in re.finditer(r"'[^']*'|\"[^\"]*\"|[(),\[\]]", inner):
        depth += (token[0] in "([") - (token[0] in ")]")
        if token[0] == "," and not depth:
            inner = inner[: token.start()]
            break
    return _for_nodes(inner) if _TEXT_FUNCTION.match(inner) else f"({inner.strip() or '.'})[1]"


class ReadSurvey:
    """The results of a callback's reads on its old pages."""

    def __init__(
        self, plan: Plan, roots: Sequence[Element], counts: Sequence[Mapping[str, int]], values: set[str]
    ) -> None:
        """`counts` are those of each page's outputs, and `values` the folded texts in its items."""
        self._plan, self._counts, self._values = plan, counts, values
        self._readers = [PageReader(plan, root) for root in roots]
        self._groups = cache(self._results_by_scope)
        scopes = {read.scope for read in plan.reads}
        leaves = [read for read in plan.reads if read.key not in scopes and not self._is_frame(read.key)]
        self.built = self._built_at_run_time(leaves)
        leaves = [read for read in leaves if self.built.isdisjoint(plan.chain(read.key))]
        self.containers = [read.key for read in leaves if self._is_container(read, leaves)]
        self.targets = [target for read in leaves if read.key not in self.containers for target in self._targets(read)]
        taken = {*self.containers, *(target.read for target in self.targets)}
        self.flags = [read.key for read in leaves if read.key not in taken and not self._is_always_there(read.key)]

    def _results_by_scope(self, key: int) -> list[list[Source]]:
        groups = (spread(reader.under(key, {}), _SEEN_SCOPES) for reader in self._readers)
        return [results for page in groups for results in page]

    def _built_at_run_time(self, leaves: Sequence[Read]) -> set[int]:
        """The reads that one line makes again and again, each with a text from the page in its query."""
        results = (result for read in leaves for results in self._groups(read.key) for result in results)
        texts = {result.strip() for result in results if isinstance(result, str)}
        alike: dict[object, list[int]] = {}
        for read in self._plan.reads:
            if not texts.isdisjoint(map(str.strip, literals_of(read))):
                alike.setdefault((read.file, read.line, _QUOTED.sub("", read.xpath)), []).append(read.key)
        return {key for keys in alike.values() if len(keys) > 1 for key in keys}

    def _is_frame(self, key: int) -> bool:
        return all(getattr(result, "tag", "") == "html" for results in self._groups(key) for result in results)

    def _is_always_there(self, key: int) -> bool:
        return all(self._groups(key))

    def _is_container(self, read: Read, leaves: Sequence[Read]) -> bool:
        """Whether a read gives an element around several other values. It tests for the kind of page, most likely."""
        elements = {results[0] for results in self._groups(read.key) if results and etree.iselement(results[0])}
        inside = (
            other
            for other in leaves
            for first in [next((results[0] for results in self._groups(other.key) if results), None)]
            if elements and first is not None and other is not read and not _is_attribute(first)
            if not elements.isdisjoint(element_of(first).iterancestors())
        )
        return len(list(inside)) > 1

    def _targets(self, read: Read) -> Iterator[Target]:
        groups = [
            results for results in self._groups(read.key) if any(whole_text(result).strip() for result in results)
        ]
        filled = list(map(without_blanks, groups))
        if not groups or any(etree.iselement(results[0]) and results[0].tag in RAW_TEXT for results in filled):
            return
        several = [results for results in filled if len(results) > 1]
        if _DEEP_TEXT.search(read.xpath) and all(map(_are_one_text, several)) and not self._are_used_apart(several):
            yield Target(read.key, joined=True)
        elif _are_copies(several):
            is_padded = len({len(results) for results in groups}) == 1 and all(is_blank(each[0]) for each in groups)
            position = groups[0].index(filled[0][0]) if is_padded else None
            yield Target(read.key, position, is_element=etree.iselement(filled[0][0]))
        elif self._has_positions(read, groups):
            width = Counter(map(len, groups)).most_common(1)[0][0]
            for n in range(width):
                if any(whole_text(results[n]).strip() for results in groups if len(results) == width):
                    yield Target(read.key, position=n)
        else:
            yield Target(read.key, member=read.key)

    def _are_used_apart(self, groups: Sequence[list[Source]]) -> bool:
        shown = sum(any(len(text) > 1 and fold(text) in self._values for text in results) for results in groups)
        return 2 * shown > len(groups)

    def _has_positions(self, read: Read, groups: Sequence[list[Source]]) -> bool:
        """Whether a read's results are the cells of a record, and not the members of a list."""
        width, count = Counter(map(len, groups)).most_common(1)[0]
        if count < 0.9 * len(groups) or not 1 < width <= _MOST_POSITIONS or self._served(read.key)[0] < 0.1:
            return False
        first = next(results for results in groups if len(results) == width)
        kinds = {
            (place_hash(element_of(result), CLASSES), "0" in shape(collapse(whole_text(result)))) for result in first
        }
        return len(kinds) > 1 or element_of(first[0]).tag in ("td", "dd") or count >= 2 * PROVEN

    def repeats(self, key: int) -> bool:
        """Whether a read is looped over, or gives a list."""
        if any(target.read == key for target in self.targets):
            return any(target.member == key for target in self.targets)
        several = [results for results in self._groups(key) if len(results) > 1]
        return not _are_copies(several)

    def _served(self, key: int) -> tuple[float, str]:
        """The output that is most nearly one for each of a read's results, and how far it is from that."""
        sizes = [len(reader.filled(key, {})) for reader in self._readers]
        gaps = []
        for name in sorted({name for counts in self._counts for name, count in counts.items() if count > 1}):
            counts = [counts.get(name, 0) for counts in self._counts]
            if any(sizes) and (len(set(counts)) > 1 or len(set(sizes)) == 1 or min(sizes) >= counts[0]):
                # A filter may drop many records, but one record seldom gives many items.
                gap = log(sum(sizes) / sum(counts))
                gaps.append((gap if gap >= 0 else -3 * gap, name))
        return min(gaps, default=(float("inf"), ""))

    def loops(self) -> dict[int, str]:
        """The reads whose results are records, each with the output that it serves."""
        loops: dict[int, str] = {}
        chains = [self._plan.chain(target.read) for target in self.targets]
        repeating = set(filter(self.repeats, self._plan.chains(target.read for target in self.targets)))
        for key in sorted(repeating, key=lambda key: (round(self._served(key)[0], 1), -self._uses(key, chains), key)):
            gap, output = self._served(key)
            is_nested = any(key in self._plan.chain(other) or other in self._plan.chain(key) for other in loops)
            is_inner = any(outer in repeating for outer in self._plan.chain(key)[:-1])
            is_likely = gap < 1 or (self._uses(key, chains) > 1 and not is_inner)
            if output and is_likely and not is_nested and self._has_own_elements(key):
                loops[key] = output
        return loops

    def _uses(self, key: int, chains: Sequence[list[int]]) -> int:
        return sum(key in chain for chain in chains)

    def _has_own_elements(self, key: int) -> bool:
        """Lines of one paragraph have not, and so are located as one list."""
        results = [result for reader in self._readers for result in reader.filled(key, {})]
        return len(set(map(element_of, results))) >= 0.9 * len(results)


def _are_copies(groups: Sequence[Sequence[Source]]) -> bool:
    """Whether a read's results mostly say the same, as on a page with one view for phones and one for desks."""
    texts = [{fold(whole_text(result)) + _address(result) for result in results} for results in groups]
    return 2 * sum(len(own) == 1 and "" not in own for own in texts) >= len(texts)


def _address(result: Source) -> str:
    return str(result.get("href", "")) if etree.iselement(result) else ""


def _are_one_text(pieces: Sequence[Source]) -> bool:
    return fold("".join(pieces)) == fold(whole_text(common_holder(pieces)))
