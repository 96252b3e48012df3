"""A page with its old names put back, and how far that can be trusted."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property, partial

from lxml import etree

from ..deciding.causes import cells_named
from ..model.page import Page
from ..page.renaming import Rename, Renaming, as_far_as_spelled, rename
from ..page.tree import Element, copy_of, element_of
from ..reads.evaluator import is_node
from ..reads.model import DOCUMENT, Read
from ..reads.replay import Replay, Replayed
from ..reads.syntax import built_at_run_time, literals_of
from ..recovery.inputs import Aligned
from ..restore.align import align
from ..restore.columns import order_columns
from ..restore.outline import Outline
from ..restore.plan import Plan
from ..restore.reading import PageReader, is_blank
from ..restore.rebuild import as_read, differing
from ..values.fields import Row
from ..wrapper.extract import extract
from ..wrapper.model import Wrapper
from .page_copy import PageCopy

_EXACT_CLASS = re.compile(r"@class\s*(?:[=!\]]|$)|(?:starts-with|not)\(@class|normalize-space\(@class\)\s*=")
_GIVES_A_NAME = re.compile(r"@(class|id)\W*$")
_GIVES_STRINGS = re.compile(r"\)$|\]$|@[\w-]+$")
_MOST = 0.5  # of a read's scopes or results

# Words in a callback's code
_WRITES_MARKUP = frozenset({"str", "tostring", "prettify", "decode_contents", "encode_contents"})
_READS_SOURCE = frozenset({"text", "body", "attrib"})

_Attributes = Mapping[Element, Mapping[str, str]]


class Renamer:
    """Puts old names back into copies of one page, as far as its callback needs them."""

    def __init__(self, page: Page, plan: Plan) -> None:
        self._page, self._plan = page, plan
        self.names: dict[str, str] = {}  # the old and new class or id of each kind of element that was renamed

    def renamed(self, renaming: Renaming, is_sparing: bool) -> Element:
        root = self._page.editable()
        self.order_columns(root, renaming.tables)
        self.apply(renaming, root, is_sparing)
        return root

    def order_columns(self, root: Element, tables: Sequence[list[str]]) -> list[list[str]]:
        """Gives tables the order of these old headings. Returns the headings of those whose columns had moved."""
        if not tables:
            return []
        if self._plan.reads:
            return order_columns(root, tables, Replay.of(self._plan.reads, root).text_holders())
        return order_columns(root, tables, cells_named(root, self._page.code))

    def apply(self, renaming: Renaming, root: Element, is_sparing: bool = False) -> None:
        """Edits a tree whose columns are in their old order. With `is_sparing`, only as the callback asks for."""
        edits = renaming.edits_for(root)
        if is_sparing:
            edits = as_far_as_spelled(edits, root, self.spelled)
            for element in self._taken_as_markup(root):
                edits.pop(element, None)
        real = {element: dict(element.items()) for element in edits}
        rename(edits, self._keeps_classes)
        self._note_names(edits, real)
        self._keep_names_that_are_values(root, real)

    @cached_property
    def spelled(self) -> set[str]:
        """All the words in the callback's code and queries."""
        in_queries = (word for read in self._plan.reads for word in re.findall(r"[\w-]+", read.xpath))
        return self._literals.union(self._page.code.words, in_queries)

    @cached_property
    def _literals(self) -> set[str]:
        texts = {text.strip() for read in self._plan.reads for text in literals_of(read)}
        return texts.union(*map(str.split, texts))

    def _taken_as_markup(self, root: Element) -> set[Element]:
        replay = Replay.of(self._plan.reads, root)
        taken = (result for read in self._plan.reads if read.takes_markup for result in replay[read.key].taken)
        return {inner for element in filter(etree.iselement, taken) for inner in element.iter()}

    def _note_names(self, edits: Mapping[Element, Rename], real: _Attributes) -> None:
        for element, edit in edits.items():
            for attribute, old_name in edit.attributes:
                if old_name and attribute in ("class", "id"):
                    self.names.setdefault(old_name, real[element].get(attribute, ""))

    def _keep_names_that_are_values(self, root: Element, real: _Attributes) -> None:
        """A class or id that the callback takes as a value must be the page's own, but for what a query looks for."""
        reader = PageReader(self._plan, root)
        keys = (target.read for target in self._plan.targets)
        for key in (key for key in keys if _GIVES_A_NAME.search(self._plan.by_key[key].xpath)):
            for result in reader.all(key, {}):
                element, attribute = element_of(result), getattr(result, "attrname", "")
                if not attribute or element not in real:
                    continue
                real_value = real[element].get(attribute, "")
                if result != real_value:
                    element.set(attribute, _with_sought_names(real_value, result, self._literals))

    @cached_property
    def _keeps_classes(self) -> bool:
        """Whether the callback cannot tell if the new class names stay, so that a corrected one still finds them."""
        plan = self._plan
        if not plan.reads or not _READS_SOURCE.isdisjoint(self._page.code.names):
            return False
        if not all(_GIVES_STRINGS.search(plan.by_key[target.read].xpath) for target in plan.targets):
            return False
        return not any(_EXACT_CLASS.search(read.xpath) for read in plan.reads)


def _with_sought_names(real: str, renamed: str, literals: Collection[str]) -> str:
    """An attribute's real value, whose first names give way to the old ones that queries look for.

    >>> _with_sought_names("stars Four", "star-rating Three", {"star-rating"})
    'star-rating Four'
    """
    sought = [name for name in renamed.split() if name in literals]
    put_back = set(sought).difference(real.split())
    return " ".join([*sought, *real.split()[len(put_back) :]])


class RenamedPage:
    """A copy of a page whose `root` has all the old names that could be put back."""

    def __init__(self, page: Page, plan: Plan, renaming: Renaming | None, tables: Sequence[list[str]]) -> None:
        """Without a stored `renaming`, `by_alignment` finds one."""
        self._page, self._plan, self._renamer = page, plan, Renamer(page, plan)
        self.copy = PageCopy(page)
        self.root, self.names = self.copy.root, self._renamer.names
        self._tables = self._renamer.order_columns(self.root, tables)
        self._unsure: set[Element] = set()
        self._moved: set[Element] = set()
        self._is_reframed = False
        self._taken_by: dict[Element, set[int]] = {}
        self.is_stored = renaming is not None
        self.is_broad = False  # the alignment has shown that the whole template is renamed
        self.renaming = renaming or Renaming()
        if renaming:
            self._renamer.apply(renaming, self.root)

    @classmethod
    def by_alignment(cls, page: Page, plan: Plan, outline: Outline, check_time: Callable[[], None]) -> RenamedPage:
        """A mere part of the content may mislead other queries in its old frame.

        So that must serve them all, or give the callback more of its records.
        """
        reframed = cls(page, plan, None, outline.tables)
        reframed._align(outline, check_time, may_reframe=True)
        if not plan.reads or not reframed._is_reframed or reframed.serves_usual_reads:
            return reframed
        in_frame = cls(page, plan, None, outline.tables)
        in_frame._align(outline, check_time, may_reframe=False)
        return reframed if reframed._count_records() > in_frame._count_records() else in_frame

    def _count_records(self) -> int:
        """The results of those loops over the whole page that give the like of their old ones."""
        loops = (read for read in self._plan.reads if read.scope == DOCUMENT and read.last_used > read.first_used)
        return sum(len(self.reader.filled(read.key, {})) for read in loops if read not in self.unserved)

    def _align(self, outline: Outline, check_time: Callable[[], None], may_reframe: bool) -> None:
        alignment = align(outline, self.root, self._renamer.spelled, check_time, may_reframe)
        self.renaming = Renaming.of(alignment.edits, self._tables)
        self._unsure, self._taken_by, self.is_broad = alignment.unsure, alignment.taken_by, alignment.is_broad
        self._moved = {self.copy.originals[element] for element in alignment.moved}
        self._renamer.apply(self.renaming, self.root)
        self._is_reframed = alignment.is_reframed

    @cached_property
    def for_callback(self) -> PageReader:
        """The page with no more of its old names than the callback needs. `root` has all, as wrappers use others."""
        if self._plan.reads or self._may_see_markup:
            sparing = PageReader(self._plan, self._renamer.renamed(self.renaming, is_sparing=True))
            if not differing(sparing, as_read(self.reader)):
                return sparing
        return self.reader

    @property
    def is_sparing(self) -> bool:
        return self.for_callback is not self.reader

    @property
    def _may_see_markup(self) -> bool:
        """Of a callback with its own parser. Any other gets all names, as its queries may stand outside its code."""
        code, html = self._page.code, self._page.html
        return not _WRITES_MARKUP.isdisjoint(code.names) or any(
            pattern.results(html) for pattern in code.uses().patterns
        )

    def fresh(self) -> Element:
        """Another tree like that of `for_callback`, to edit further."""
        return copy_of(self.for_callback.root, partial(self._renamer.renamed, self.renaming, self.is_sparing))

    @cached_property
    def reader(self) -> PageReader:
        return PageReader(self._plan, self.root)

    def gains(self, real: PageReader) -> dict[int, list[Element]]:
        """By read, the elements of the results that it gives here, and does not give on the real page."""
        gains, originals = {}, self.copy.originals
        for read in self._plan.reads:
            had = list(map(element_of, real.filled(read.key, {})))
            has = list(map(element_of, self.reader.filled(read.key, {})))
            if has and list(map(originals.get, has)) != had:
                known = set(had)
                gains[read.key] = [element for element in has if originals.get(element) not in known] or has
        return gains

    @cached_property
    def unserved(self) -> list[Read]:
        """The reads that gave something on old pages, and that do not give its like here."""
        reads = self._plan.reads
        replay, built = Replay.of(reads, self.root), built_at_run_time(reads)
        fixed = (read for read in reads if built.isdisjoint(self._plan.chain(read.key)))
        return [read for read in fixed if not self._gives_its_like(read, replay[read.key])]

    def _gives_its_like(self, read: Read, replayed: Replayed) -> bool:
        if not replayed.gives_any or replayed.observed(1).least_fill < _MOST * read.usual.least_fill:
            return False
        if self.is_stored:
            return True
        elements = {element_of(result) for result in replayed.taken if is_node(result) and not is_blank(result)}
        return sum(read.key in self._taken_by.get(element, ()) for element in elements) >= _MOST * len(elements)

    @property
    def serves_usual_reads(self) -> bool:
        """Whether the callback finds, by its own queries, all that every old page gave it."""
        return bool(self._plan.reads) and not any(read.usual.least_fill for read in self.unserved)

    def is_sure_of(self, elements: Iterable[Element]) -> bool:
        """Whether the alignment has no doubt about the names of these elements, or of those around them."""
        if not self._unsure:
            return True
        return all(self._unsure.isdisjoint((element, *element.iterancestors())) for element in elements)

    def has_moved(self, real: Element) -> bool:
        """Whether an element of the real page is in a box whose records are not the callback's, however like them."""
        return not self._moved.isdisjoint((real, *real.iterancestors()))

    def holders_of(self, names: Collection[str]) -> list[Element]:
        """The elements that got one of these class names or ids back."""
        values = {value for value in self.names if not set(value.split()).isdisjoint(names)}
        elements = self.root.iter("*")
        return [element for element in elements if element.get("class") in values or element.get("id") in values]

    def aligned(self, wrapper: Wrapper) -> Aligned:
        """What a wrapper of the old pages selects here, with the places on the real page."""
        found = extract(wrapper, self.root)
        heads = map(self.copy.real_node, found.heads if wrapper.records else ())
        return Aligned([head for head in heads if head], list(map(self.real_row, found.rows)))

    def real_row(self, row: Row) -> Row:
        """A row of this tree, with the places of its cells on the real page."""
        return {name: [real for cell in cells if (real := self.copy.real_cell(cell))] for name, cells in row.items()}
