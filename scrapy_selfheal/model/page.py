"""One response, and the views of it that the steps of its way need."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from html import unescape
from itertools import islice
from typing import Any

from lxml import etree

from ..data.bodies import is_json
from ..data.documents import BODY, PageData, abridged, is_deeper_than, texts_with_data
from ..data.drafts import EditedDocument
from ..data.misdeclared import in_declared_encoding
from ..data.patterns import Patterns
from ..data.splicing import Placement, Splicer, applied
from ..data.syntax import Syntaxes
from ..page.context import looks_like_label
from ..page.devices import DEVICES
from ..page.fingerprints import class_digests, skeleton_of
from ..page.limits import CannotSplice, PageTooLarge
from ..page.markup import to_html
from ..page.surroundings import STRUCK_TAGS
from ..page.text import as_label, digest, fold
from ..page.tree import Element, PageTree, base_url, copy_of, element_of, parse, style_of, text_nodes
from ..page.urls import url_kind, url_pattern
from ..policy import Policy
from ..values.fields import Cell
from ..values.packing import Item, size_of
from ..values.parsing import numbers_in, read_number
from ..wrapper.extract import Extraction, extract
from ..wrapper.model import Wrapper
from ..wrapper.rules import compiled
from ..wrapper.samples import Sample, SampleLabels
from .code import SpiderCode

MISDECLARED = "encoding"  # the device of a page that is not in the encoding which it declares
_KEY = re.compile(r"""["']([A-Za-z_@$][\w@$-]{0,40})\\?["']\s*:|<([A-Za-z][\w:-]{0,40})[\s>]""")
_SERIAL = re.compile(r"\S*[\d/]\S*")
_MOST_DATA, _MOST_MARKS, _MOST_CAPTIONS = 50_000, 50, 200
_SHORT_TEXT, _FEW_SERIALS = 6000, 12
_CLASSES: Any = etree.XPath("/descendant::*/@class", smart_strings=False)
_IDS: Any = etree.XPath("/descendant::*/@id", smart_strings=False)
_TOPS: Any = etree.XPath("body/*[position() < 20] | body/*[position() < 20]/*[position() < 20]")
_EMPTY = parse("")
_NODES: Any = etree.XPath("count(/descendant::*)")


class Page:
    """A response as the site gave it. It never changes: an edit makes another, as `with_html` does.

    Every view of it is worked out when it is first asked for, as most pages need hardly any.

    >>> page = Page.of_text("https://shop.test/lamps/7", "<h1 class='title'>Lamp</h1>")
    >>> page.text
    'Lamp'
    >>> page.with_html("<h1>Lamp</h1>").classes < page.classes
    True
    """

    def __init__(
        self,
        url: str,
        html: Callable[[], str],
        root: Callable[[], Element],
        *,
        code: SpiderCode | None = None,
        is_markup: bool = True,
        context: Callable[[], Mapping[str, Any]] = dict,
        request: Callable[[], dict[str, Any]] = dict,
        as_utf8: Callable[[], str] = str,
        parsed: Callable[[], Any] | None = None,
    ) -> None:
        """A response that is JSON, XML or plain text is no mark-up, and has an empty tree.

        `request` gives its request as a sample keeps that, and `parsed` its JSON as the callback will have it.
        """
        self.url, self.code, self.is_markup = url, code or SpiderCode(), is_markup
        self._html, self._root, self._context, self._as_utf8 = html, root, context, as_utf8
        self.request, self._parsed = request, parsed
        self._extractions: dict[int, Extraction] = {}
        self._refusals: dict[Policy, str] = {}
        self._devices: dict[str, list[Element]] = {}

    @classmethod
    def of_text(cls, url: str, text: str, code: SpiderCode | None = None, is_markup: bool = True) -> Page:
        return cls(url, lambda: text, lambda: parse(text), code=code, is_markup=is_markup)

    def editable(self) -> Element:
        return copy_of(self.root, lambda: parse(self.html))

    def with_device(self, name: str) -> list[Element]:
        """The elements that have one of `DEVICES`."""
        if name not in self._devices:
            self._devices[name] = list(DEVICES[name].find(self.root))
        return self._devices[name]

    def with_html(self, html: str) -> Page:
        return Page(
            self.url, lambda: html, lambda: parse(html), code=self.code, is_markup=self.is_markup, context=self._context
        )

    def with_data(self, documents: Sequence[EditedDocument], syntaxes: Syntaxes) -> Page:
        """With keys added where they suit the spider's patterns best. Raises `CannotSplice`."""
        splicer = Splicer(self.html if self.is_markup else self._json_text, syntaxes)
        patterns = Patterns(
            self.code.names, self.code.uses(), texts_with_data(self.root) if self.is_markup else self.html
        )
        best, most_matching, misled = None, -1, ""
        for placement in Placement:
            text, root = self._spliced(splicer, documents, placement)
            if pattern := patterns.misled_by(text):
                misled = pattern
            elif (matching := patterns.matching(text)) > most_matching:
                best, most_matching = (text, root), matching
            if most_matching == patterns.count:
                break
        if best is None:
            raise CannotSplice(f"the spider's pattern `{misled}` would then give something else")
        text, root = best
        return self.with_html(text if root is None else to_html(root, self.html))

    def _spliced(
        self, splicer: Splicer, documents: Sequence[EditedDocument], placement: Placement
    ) -> tuple[str, Element | None]:
        """The text that holds the restored JSON; and the edited tree, if the page is mark-up."""
        if self.is_markup:
            root = self.editable()
            splicer.write_into(root, dict(zip(self.root.iter(), root.iter(), strict=False)), documents, placement)
            return texts_with_data(root), root
        splices = splicer.response_splices(documents, self.data.documents(BODY), placement)
        if self.as_utf8:
            splices = in_declared_encoding(splices, self.as_utf8, self.html)
        return applied(splices, self.html), None

    def with_tree(self, root: Element) -> Page:
        return Page(self.url, lambda: to_html(root, self.html), lambda: root, code=self.code, context=self._context)

    @cached_property
    def html(self) -> str:
        return self._html()

    @cached_property
    def as_utf8(self) -> str:
        """Its text, if it declares another encoding than the UTF-8 that it is in; or else ''."""
        return self._as_utf8()

    @cached_property
    def root(self) -> Element:
        return self._root() if self.is_markup else _EMPTY

    @cached_property
    def is_json(self) -> bool:
        return not self.is_markup and is_json(self.html)

    @cached_property
    def data(self) -> PageData:
        """For before the callback, which may change it."""
        return PageData.of_page(self.root) if self.is_markup else PageData.of_body(self._json_text, self._parsed)

    def read_data(self) -> PageData:
        return PageData.of_body(self._json_text) if self._parsed else self.data

    @property
    def _json_text(self) -> str:
        """`response.json()` reads a body as UTF-8, whatever encoding it declares."""
        return self.as_utf8 or self.html

    @cached_property
    def context(self) -> Mapping[str, Any]:
        return {"url": self.url, **self._context()}

    @cached_property
    def tree(self) -> PageTree:
        return PageTree(self.root, self.url)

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
    def marks(self) -> frozenset[int]:
        """The cheap test for what may mislead a query, although every class name is known."""
        rare = islice(self.root.iter(*STRUCK_TAGS, "sup"), _MOST_MARKS)
        marks = {f"{style_of(element.getparent())}>{element.tag}" for element in rare}
        marks |= {name for name, is_there in (("rowspan", "rowspan" in self.html), ("utf8", self.as_utf8)) if is_there}
        return frozenset(map(digest, marks)) | self.classes

    @cached_property
    def keys(self) -> frozenset[int]:
        """The digests of the names in its data: that of its scripts, or all of it if it is no mark-up."""
        scripts = (script.text or "" for script in self.root.iter("script"))
        texts = (text[:_MOST_DATA] for text in (scripts if self.is_markup else [self.html]))
        names = {key or tag for text in texts for key, tag in _KEY.findall(text)}
        is_table = not self.is_markup and not names  # its first line has the headings
        return class_digests(re.findall(r"[^\W\d]+", self.html[:_MOST_DATA].partition("\n")[0]) if is_table else names)

    @cached_property
    def captions(self) -> frozenset[int]:
        tree = self.tree
        texts = (text for text in tree.texts if not tree.boilerplate[text.node] and tree.tags[text.node][0] != "h")
        captions = (as_label(text.text) for text in texts if looks_like_label(tree, text))
        return frozenset(map(digest, islice(captions, _MOST_CAPTIONS)))

    @cached_property
    def text(self) -> str:
        """What a person sees of it."""
        if not self.is_markup:
            return self.html
        body = self.root.find("body")
        return " ".join(text_nodes(self.root if body is None else body))

    @cached_property
    def content(self) -> int:
        """A digest of a short page's text, without the reference number or the address that it may quote; or 0."""
        text = fold(self.text)
        if len(text) > _SHORT_TEXT:
            return 0
        plain, serials = _SERIAL.subn("", self.text)
        return digest(fold(plain) if serials <= _FEW_SERIALS and self.is_markup else text) or 1

    def shows(self, value: object) -> bool:
        """Whether a text or a number stands anywhere on the page."""
        if isinstance(value, str):
            return fold(value) in self._folded or all(fold(word) in self._folded for word in value.split())
        return size_of(value) is None or size_of(value) in self._numbers

    @cached_property
    def _folded(self) -> str:
        return fold(unescape(self.html))

    @cached_property
    def _numbers(self) -> set[float]:
        texts = {number[0] for text in (self.text, self.html) for number in numbers_in(text)}
        numbers = (read_number(text, mark) for text in texts for mark in ".,")
        return {abs(float(number)) for number in numbers if number is not None}

    @cached_property
    def skeleton(self) -> frozenset[int]:
        """Its pairs of parent and child: the exact test for new mark-up."""
        return skeleton_of(self.tree)

    def element(self, cell: Cell) -> Element:
        return self.tree.elements[cell.ref.node] if cell.ref else element_of(cell.source)

    def check_size(self, policy: Policy) -> None:
        """Raises `PageTooLarge`."""
        if self.is_json:
            if len(self.html) > policy.most_json_characters:
                raise PageTooLarge(f"the JSON is over {policy.most_json_characters:,} characters")
            if is_deeper_than(self.html, policy.most_depth):
                raise PageTooLarge(f"the JSON is nested over {policy.most_depth:,} levels deep")
            return
        if len(self.html) > policy.most_characters:
            raise PageTooLarge(f"the page is over {policy.most_characters:,} characters")
        if _NODES(self.root) > policy.most_nodes:
            raise PageTooLarge(f"the page has over {policy.most_nodes:,} elements")
        if compiled("/*" * (policy.most_depth + 1))(self.root):
            raise PageTooLarge(f"the page is nested over {policy.most_depth:,} levels deep")

    def refusal(self, policy: Policy) -> str:
        """The limit that it is past, if any."""
        if policy not in self._refusals:
            try:
                self.check_size(policy)
                self._refusals[policy] = ""
            except PageTooLarge as error:
                self._refusals[policy] = str(error)
        return self._refusals[policy]

    def is_within(self, policy: Policy) -> bool:
        return not self.refusal(policy)

    def sample(self, items: Sequence[Item]) -> Sample:
        if not self.is_markup:
            return Sample(
                abridged(self._json_text if self.is_json else self.html),
                SampleLabels(self.url, is_markup=False),
            )
        return Sample.of_items(self.html, self.url, items, self.context, self.code.literals)

    def has_layout(self, wrapper: Wrapper) -> bool:
        """Whether a wrapper finds all that it needs, in mark-up that it knows to the letter."""
        extraction = self.extraction(wrapper)
        return extraction.fits and extraction.known_place_share == 1

    def extraction(self, wrapper: Wrapper) -> Extraction:
        if id(wrapper) not in self._extractions:
            self._extractions[id(wrapper)] = extract(wrapper, self.root)
        return self._extractions[id(wrapper)]
