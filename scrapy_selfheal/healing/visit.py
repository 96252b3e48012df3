"""One page on its way through, and what its callback made of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from lxml import etree

from ..page.fingerprints import skeleton_of
from ..page.limits import PageTooLarge
from ..page.text import DIGITS
from ..page.tree import Element, Page, base_url
from ..page.urls import url_kind
from ..policy import Policy
from ..values.packing import Item
from ..wrapper.extract import Extraction, extract
from ..wrapper.model import Wrapper
from ..wrapper.rules import compiled
from ..wrapper.samples import Sample

_CLASSES: Any = etree.XPath("/descendant::*/@class", smart_strings=False)
_NODES: Any = etree.XPath("count(/descendant::*)")


@dataclass(frozen=True)
class Code:
    """What we can tell of a spider's source."""

    fingerprint: str = ""
    stated: frozenset[str] = frozenset()  # its literals, packed
    words: frozenset[str] = frozenset()  # its strings and names


class Visit:
    """Everything costly is worked out only when asked for: most pages need none of it."""

    def __init__(
        self,
        url: str,
        html: Callable[[], str],
        root: Callable[[], Element],
        context: Callable[[], Mapping[str, Any]] = dict,
        code: Code | None = None,
    ) -> None:
        self.url, self.code = url, code or Code()
        self._html, self._root, self._context = html, root, context
        self.outputs: dict[str, list[Item]] = {}
        self.raised = False
        self.response: Any = None  # the caller's own object for the page
        self._extractions: dict[int, Extraction] = {}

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
    def page(self) -> Page:
        return Page(self.root, self.url)

    @cached_property
    def base(self) -> str:
        return base_url(self.root, self.url)

    @cached_property
    def kind(self) -> str:
        return url_kind(self.url)

    @cached_property
    def skeleton(self) -> frozenset[int]:
        return skeleton_of(self.page)

    @cached_property
    def classes(self) -> set[str]:
        return set(_CLASSES(self.root))

    @cached_property
    def vocabulary(self) -> set[str]:
        """Its tags and class names: a far cheaper sign of new mark-up than the skeleton."""
        return {element.tag for element in self.root.iter("*")}.union(DIGITS.sub("", " ".join(self.classes)).split())

    def check_size(self, policy: Policy) -> None:
        if len(self.html) > policy.most_bytes:
            raise PageTooLarge(f"the page is over {policy.most_bytes:,} bytes")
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
        return Sample.of_items(self.html, self.url, items, self.context, self.code.stated)

    def has_layout(self, wrapper: Wrapper) -> bool:
        """Whether every value stands in mark-up that a wrapper knows to the letter."""
        found = self.extraction(wrapper)
        return found.fits and found.known_place_share == 1

    def extraction(self, wrapper: Wrapper) -> Extraction:
        if id(wrapper) not in self._extractions:
            self._extractions[id(wrapper)] = extract(wrapper, self.root)
        return self._extractions[id(wrapper)]
