"""A page with its old names put back, and how far that can be trusted."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property, partial

from lxml import etree

from ..deciding.causes import cells_named
from ..model.page import Page
from ..page.renaming import Renaming, as_far_as_spelled, rename
from ..page.tree import Element, Source, copy_of, element_of
from ..reads.replay import Replay
from ..recovery.inputs import Aligned
from ..restore.align import align
from ..restore.columns import order_columns
from ..restore.outline import Outline
from ..restore.plan import Plan
from ..restore.reading import PageReader, on_page
from ..restore.rebuild import as_read, differing
from ..restore.targets import literals_of
from ..values.fields import Row
from ..wrapper.extract import extract
from ..wrapper.model import Wrapper

_EXACT_CLASS = re.compile(r"@class\s*(?:[=!\]]|$)|(?:starts-with|not)\(@class|normalize-space\(@class\)\s*=")
_GIVES_MARKUP = frozenset({"str", "tostring", "prettify", "decode_contents", "encode_contents"})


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
        if not tables:
            return []
        if self._plan.reads:
            return order_columns(root, tables, Replay.of(self._plan.reads, root).text_holders())
        return order_columns(root, tables, cells_named(root, self._page.code))

    @cached_property
    def _literals(self) -> set[str]:
        texts = {text.strip() for read in self._plan.reads for text in literals_of(read)}
        return texts.union(*map(str.split, texts))

    @cached_property
    def spelled(self) -> set[str]:
        queries = (word for read in self._plan.reads for word in re.findall(r"[\w-]+", read.xpath))
        return self._literals.union(self._page.code.words, queries)

    def _taken_as_markup(self, root: Element) -> set[Element]:
        replay = Replay.of(self._plan.reads, root)
        taken = (result for read in self._plan.reads if read.takes_markup for result in replay[read.key].taken)
        return {inner for element in filter(etree.iselement, taken) for inner in element.iter()}

    def apply(self, renaming: Renaming, root: Element, is_sparing: bool = False) -> None:
        """To a tree whose columns are in their old order. With `is_sparing`, only what the callback asks for."""
        edits = renaming.edits_for(root)
        if is_sparing:
            edits = as_far_as_spelled(edits, root, self.spelled)
            for element in self._taken_as_markup(root):
                edits.pop(element, None)
        before = {element: dict(element.items()) for element in edits}
        rename(edits, self._keeps_classes)
        for element, edit in edits.items():
            for name, value in edit.attributes:
                if value and name in ("class", "id"):
                    self.names.setdefault(value, before[element].get(name, ""))
        # A class or id that the callback takes as a value must be the page's own, but for what the query looks for.
        reader = PageReader(self._plan, root)
        for target in self._plan.targets:
            if re.search(r"@(class|id)\W*$", self._plan.by_key[target.read].xpath):
                for result in reader.all(target.read, {}):
                    element, name = element_of(result), getattr(result, "attrname", "")
                    if name and element in before and result != (own := before[element].get(name, "")):
                        sought = [word for word in result.split() if word in self._literals]
                        gone = [word for word in result.split() if word not in own.split()]
                        element.set(name, " ".join([*sought, *own.split()[len(set(gone) & set(sought)) :]]))

    @cached_property
    def _keeps_classes(self) -> bool:
        """Whether the callback cannot tell if the new class names stay, so that a corrected one still finds them."""
        plan = self._plan
        sees_markup = any(not re.search(r"\)$|\]$|@[\w-]+$", plan.by_key[t.read].xpath) for t in plan.targets)
        if not plan.reads or sees_markup or not {"text", "body", "attrib"}.isdisjoint(self._page.code.names):
            return False
        return not any(_EXACT_CLASS.search(read.xpath) for read in plan.reads)


class RenamedPage:
    def __init__(self, page: Page, plan: Plan, renaming: Renaming | None, tables: Sequence[list[str]]) -> None:
        """Without a stored `renaming`, `align` finds one."""
        self._page, self._plan, self._renamer = page, plan, Renamer(page, plan)
        self.root, self.names = page.editable(), self._renamer.names
        self._origins = dict(zip(self.root.iter(), page.root.iter(), strict=False))
        self._tables = self._renamer.order_columns(self.root, tables)
        self._unsure: set[Element] = set()
        self.is_stored = renaming is not None
        self.is_broad = False
        self.renaming = renaming or Renaming()
        if renaming:
            self._renamer.apply(renaming, self.root)

    def align(self, outline: Outline, check_time: Callable[[], None]) -> None:
        alignment = align(outline, self.root, self._renamer.spelled, check_time)
        self.renaming = Renaming.of(alignment.edits, self._tables)
        self._unsure, self.is_broad = alignment.unsure, alignment.is_broad
        self._renamer.apply(self.renaming, self.root)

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
        return not _GIVES_MARKUP.isdisjoint(code.names) or any(own.results(html) for own in code.uses().patterns)

    def fresh(self) -> Element:
        """Another tree like that of `for_callback`, to edit further."""
        return copy_of(self.for_callback.root, partial(self._renamer.renamed, self.renaming, self.is_sparing))

    @cached_property
    def reader(self) -> PageReader:
        return PageReader(self._plan, self.root)

    def gains(self, real: PageReader) -> dict[int, list[Source]]:
        """By read, what it gives here that it does not give on the real page."""
        gains = {}
        for read in self._plan.reads:
            had = list(map(element_of, real.filled(read.key, {})))
            given = self.reader.filled(read.key, {})
            if given and [self._origins.get(element_of(result)) for result in given] != had:
                known = set(had)
                gains[read.key] = [r for r in given if self._origins.get(element_of(r)) not in known] or given
        return gains

    def is_sure_of(self, elements: Iterable[Element]) -> bool:
        """Whether the names of these elements, of those around them and of their captions are right."""
        for element in elements if self._unsure else ():
            if not self._unsure.isdisjoint((element, *element.iterancestors())):
                return False
        return True

    def holders_of(self, names: Collection[str]) -> list[Element]:
        """The elements that got one of these class names or ids back."""
        values = {value for value in self.names if not set(value.split()).isdisjoint(names)}
        return [e for e in self.root.iter("*") if e.get("class") in values or e.get("id") in values]

    def origin(self, element: Element) -> Element:
        """The real page's element. For one that was added, that of its first child."""
        while element not in self._origins and len(element):
            element = element[0]
        return self._origins.get(element, self._page.root)

    def aligned(self, wrapper: Wrapper) -> Aligned:
        """What a wrapper of the old pages selects here, with the places on the real page."""
        found, tree = extract(wrapper, self.root), self._page.tree
        heads = [tree.index.get(self.origin(head), 0) for head in found.heads] if wrapper.records else []
        return Aligned(list(filter(None, heads)), list(map(self.real_row, found.rows)))

    def real_row(self, row: Row) -> Row:
        tree = self._page.tree
        return {
            name: [own for cell in cells if (own := on_page(cell, self.origin(element_of(cell.source)), tree))]
            for name, cells in row.items()
        }
