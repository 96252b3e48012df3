"""One page, and what its callback made of it."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from lxml import etree

from ..page.fingerprints import class_digests, skeleton_of
from ..page.limits import PageTooLarge
from ..page.tree import Element, Page, base_url, element_of
from ..page.urls import url_kind, url_pattern
from ..policy import Policy
from ..reads.model import Read
from ..values.fields import Cell
from ..values.packing import Item
from ..wrapper.extract import Extraction, extract
from ..wrapper.model import Wrapper
from ..wrapper.rules import compiled
from ..wrapper.samples import Sample

_CLASSES: Any = etree.XPath("/descendant::*/@class", smart_strings=False)
_IDS: Any = etree.XPath("/descendant::*/@id", smart_strings=False)
_TOPS: Any = etree.XPath("body/*[position() < 20] | body/*[position() < 20]/*[position() < 20]")
_NODES: Any = etree.XPath("count(/descendant::*)")


@dataclass(frozen=True)
class SpiderCode:
    """What we can tell of the running spider."""

    fingerprint: str = ""
    literals: frozenset[str] = frozenset()  # packed
    names: frozenset[str] = frozenset()  # its strings and identifiers
    arguments: str = ""  # a digest of those that it was started with

    @cached_property
    def classes(self) -> frozenset[int]:
        """The digests of the words in its strings, any of which may be a class name that it tests for."""
        return class_digests(re.sub(r"[^\w-]+", " ", text[4:]) for text in self.literals if text.startswith("str:"))


class CrawledPage:
    """Everything costly is worked out when it is first asked for: most pages need none of it."""

    def __init__(
        self,
        url: str,
        html: Callable[[], str],
        root: Callable[[], Element],
        context: Callable[[], Mapping[str, Any]] = dict,
        code: SpiderCode | None = None,
    ) -> None:
        self.url, self.code = url, code or SpiderCode()
        self._html, self._root, self._context = html, root, context
        self.outputs: dict[str, list[Item]] = {}
        self.raised = self.raised_on_purpose = False
        self.reads: Mapping[int, Read] | None = None  # by key; None unless the page is sampled
        self.response: Any = None  # the caller's own object for the page
        self._extractions: dict[int, Extraction] = {}

    @property
    def is_silent(self) -> bool:
        """Whether the callback raised, or gave nothing of any kind."""
        return self.raised or not self.outputs

    @cached_property
    def html(self) -> str:
        return self._html()

    @cached_property
    def root(self) -> Element:
        return self._root()

    @cached_property
    def context(self) -> Mapping[str, Any]:
        return {"url": self.url, **self._context()}

    @cached_property
    def tree(self) -> Page:
        return Page(self.root, self.url)

    @cached_property
    def base(self) -> str:
        return base_url(self.root, self.url)

    @cached_property
    def url_kind(self) -> str:
        return url_kind(self.url)

    @cached_property
    def url_pattern(self) -> str:
        return url_pattern(self.url)

    @cached_property
    def classes(self) -> frozenset[int]:
        """The digests of its class names: the cheap test for new mark-up."""
        return class_digests(set(_CLASSES(self.root)))

    @cached_property
    def names(self) -> frozenset[int]:
        """The digests of its class names, its ids, and the tag paths at the top of its body."""
        tops = {"/".join(step.tag for step in (top, *top.iterancestors())) for top in _TOPS(self.root)}
        return self.classes | class_digests(_IDS(self.root)) | class_digests(tops)

    @cached_property
    def skeleton(self) -> frozenset[int]:
        """Its pairs of parent and child: the exact test for new mark-up."""
        return skeleton_of(self.tree)

    def element(self, cell: Cell) -> Element:
        return self.tree.elements[cell.ref.node] if cell.ref else element_of(cell.source)

    def check_size(self, policy: Policy) -> None:
        """Raises `PageTooLarge`."""
        if len(self.html) > policy.most_characters:
            raise PageTooLarge(f"the page is over {policy.most_characters:,} characters")
        if _NODES(self.root) > policy.most_nodes:
            raise PageTooLarge(f"the page has over {policy.most_nodes:,} elements")
        if compiled("/*" * (policy.most_depth + 1))(self.root):
            raise PageTooLarge(f"the page is nested over {policy.most_depth:,} levels deep")

    def is_within(self, policy: Policy) -> bool:
        try:
            self.check_size(policy)
        except PageTooLarge:
            return False
        return True

    def sample(self, items: Sequence[Item]) -> Sample:
        return Sample.of_items(self.html, self.url, items, self.context, self.code.literals)

    def has_layout(self, wrapper: Wrapper) -> bool:
        """Whether a wrapper finds all that it needs, in mark-up that it knows to the letter."""
        extraction = self.extraction(wrapper)
        return extraction.fits and extraction.known_place_share == 1

    def extraction(self, wrapper: Wrapper) -> Extraction:
        if id(wrapper) not in self._extractions:
            self._extractions[id(wrapper)] = extract(wrapper, self.root)
        return self._extractions[id(wrapper)]
