"""The output of one callback on its way through: passed on while it looks right, held from the first doubt."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from time import monotonic
from typing import Any

from scrapy import Request, Spider
from scrapy.http import HtmlResponse

from ..healing.examination import Examination
from ..healing.merge import Edit
from ..healing.verdicts import NEXT_PAGE, Review
from ..healing.visit import Code, Visit
from ..page.tree import Element, parse
from .announcer import Announcer
from .item_classes import CannotMake
from .outputs import Yielded, as_yielded
from .page_types import PageType
from .requests import (
    RequestParts,
    callback_name,
    carried_recipe,
    carries_objects,
    default_arguments,
    request_context,
    spider_context,
)

# How long output is held while an async callback awaits something: for an optional field, and for a real doubt.
_HOLD, _HOLD_IN_DOUBT = 0.5, 5.0
MOST_OUTPUT = 100_000  # items and requests of one page
_TREE_EDITS = frozenset(
    {"drop", "remove", "drop_tree", "drop_tag", "strip_elements", "strip_tags", "make_links_absolute", "clean_html"}
)


class Passage:
    def __init__(self, page_type: PageType, response: HtmlResponse, spider: Spider, code: Code, heals: bool) -> None:
        request = response.request
        assert request is not None
        self.page_type, self.response, self.heals = page_type, response, heals
        self._callback = callback_name(request, spider)
        # Taken now, as the callback may fill in an item that came with the request.
        carried = request_context(request) if carries_objects(request) else None
        context = partial(_context, request, spider, carried)
        self.visit = Visit(response.url, lambda: response.text, partial(_tree, response, code), context, code)
        self.visit.response = response
        self.examination = Examination(page_type.tracker, self.visit)
        self.abandoned = False  # nothing more is done to this page
        self.items = 0  # how many go on to the pipelines
        self._held: list[Yielded] = []
        self._held_since = 0.0
        self._fed = 0
        self._first: dict[str, Yielded] = {}
        self._drafts: dict[str, list[RequestParts]] = {}
        self._next_pages: set[str] = set()

    @property
    def holds_output(self) -> bool:
        return bool(self._held)

    def patience(self) -> float | None:
        """For how many more seconds what is held may wait for the rest of the page."""
        if not self._held:
            return None
        return self._held_since + (_HOLD_IN_DOUBT if self.examination.doubtful else _HOLD) - monotonic()

    def feed(self, thing: Any) -> list[Any]:
        """Take one output of the callback. Returns what may go on now."""
        self._fed += 1
        if self._fed > MOST_OUTPUT:  # such a callback may never end, and we keep a copy of all that it gives
            self.abandoned = True
            return [*self.release(), thing]
        known = self.examination.tracker.state.outputs
        found = self.page_type.outputs.read(thing, self.response, self._callback, known)
        if found.output and isinstance(thing, Request):
            self._note_request(found, found.output)
        elif found.output:
            self.items += 1
        clear, name = not self._held, found.output
        if name is not None:
            self._first.setdefault(name, found)
            clear = self.examination.add(name, found.values)
            found.index = len(self.visit.outputs[name]) - 1
        if clear or not self.heals:
            return [*self.release(), thing] if self._held else [thing]
        if not self._held:
            self._held_since = monotonic()
        self._held.append(found)
        return []

    def _note_request(self, found: Yielded, name: str) -> None:
        if len(drafts := self._drafts.setdefault(name, [])) < 2:
            drafts.append(RequestParts(found.thing))
        if name.endswith(NEXT_PAGE):
            if found.thing.url in self._next_pages:  # a page often has its next link twice
                found.output = None
            self._next_pages.add(found.thing.url)

    def release(self) -> list[Any]:
        """What is held, as the callback gave it."""
        held, self._held = self._held, []
        try:
            return [as_yielded(each) for each in held]
        except Exception:
            return [each.thing for each in held]

    def recipe(self, name: str) -> dict[str, Any]:
        recipe = self.page_type.outputs.recipe(self._first[name])
        if name in self._drafts and self.response.request:
            return carried_recipe(self._drafts[name], self.response.request) | recipe
        return recipe

    def healed(self, announcer: Announcer) -> list[Any]:
        """What is held, with the edits made."""
        reviews = self.examination.decide()
        if not reviews or not self.heals:
            for review in reviews:
                announcer.count(f"{review.output.partition(':')[0]}s/healable", len(review.edits))
            return self.release()
        # Work on copies, so that the spider's own output is still there if an edit fails.
        held = [Yielded(as_yielded(each), each.output, each.values, each.index) for each in self._held]
        last: list[Any] = []
        # As a callback would: items, then the links of records, then the next page.
        reviews.sort(key=lambda each: (each.output.startswith("request"), each.output.endswith(NEXT_PAGE)))
        for review in reviews:
            self._apply(review, {each.index: each for each in held if each.output == review.output}, last)
        self._held = []
        for review in reviews:
            kind, made = review.output.partition(":")[0], sum(edit.is_new for edit in review.edits)
            announcer.count(f"{kind}s/{'created' if review.incident else 'extracted'}", made)
            announcer.count(f"{kind}s/corrected", len(review.edits) - made)
            self.items += made * (kind == "item")
        return [thing for each in held for thing in (*each.before, each.thing, *each.after)] + last

    def _apply(self, review: Review, own: dict[int, Yielded], last: list[Any]) -> None:
        outputs, output = self.page_type.outputs, self.examination.tracker.state.outputs[review.output]
        try:
            classes = outputs.classes(output)
        except CannotMake as error:
            review.refuse(review.edits, f"not re-created: {error}")
            return
        refused: list[Edit] = []
        reason = ""
        for edit in review.edits:
            try:
                if edit.is_new:
                    made = outputs.create(edit, review, output, classes, self.response)
                    following, preceding = own.get(edit.index + 1), own.get(edit.index)
                    (following.before if following else preceding.after if preceding else last).append(made)
                elif edit.index in own:
                    own[edit.index].thing = outputs.change(own[edit.index].thing, edit, review, classes)
                else:
                    raise CannotMake("it had gone on before the rest of its page was seen")
            except CannotMake as error:
                refused.append(edit)
                reason = f"not {'re-created' if edit.is_new else 'corrected'}: {error}"
        review.refuse(refused, reason)


def _context(request: Request, spider: Spider, carried: dict[str, Any] | None) -> Mapping[str, Any]:
    return default_arguments(request, spider) | (carried or request_context(request)) | spider_context(spider)


def _tree(response: HtmlResponse, code: Code) -> Element:
    """The callback's own tree saves a parse, unless the callback may have cut something out of it."""
    return response.selector.root if _TREE_EDITS.isdisjoint(code.words) else parse(response.text)
