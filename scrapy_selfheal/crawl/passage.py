"""The output of one callback on its way through: passed on while it looks right, held from the first doubt."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from typing import Any

from scrapy import Request
from scrapy.http import HtmlResponse

from ..healing.tracker import Conclusion, Examination
from ..healing.verdicts import Review
from ..healing.visit import Code, Visit
from ..page.text import printable
from .announcer import Announcer
from .items import CannotMake
from .messages import output_title
from .outputs import Yielded, as_yielded
from .page_types import PageType


class Passage:
    def __init__(
        self,
        page_type: PageType,
        response: HtmlResponse,
        callback: str,
        context: Callable[[], Mapping[str, Any]],
        code: Code,
        heals: bool,
    ) -> None:
        self.page_type, self.response, self._callback, self._heals = page_type, response, callback, heals
        self.visit = Visit(response.url, lambda: response.text, lambda: response.selector.root, context, code)
        self.examination = Examination(page_type.tracker, self.visit)
        self.items = 0  # how many go on to the pipelines
        self._held: list[Yielded] = []
        self._models: dict[str, Yielded] = {}
        self._urls: set[tuple[str, str]] = set()

    def feed(self, thing: Any) -> list[Any]:
        """Take one output of the callback. Returns what may go on now."""
        page_type = self.page_type
        found = page_type.outputs.read(thing, self.response, self._callback, page_type.tracker.state.outputs)
        clear, name = not self._held, found.output
        if name is not None and isinstance(thing, Request):
            if (name, thing.url) in self._urls and name.endswith(":next"):  # a page often has its next link twice
                name = found.output = None
            else:
                self._urls.add((name, thing.url))
        elif name is not None:
            self.items += 1
        if name is not None:
            self._models.setdefault(name, found)
            clear = self.examination.add(name, found.values)
            found.index = len(self.visit.outputs[name]) - 1
        if clear or not self._heals:
            return [*self.release(), thing] if self._held else [thing]
        self._held.append(found)
        return []

    def release(self) -> list[Any]:
        """What is held, as the callback gave it."""
        held, self._held = self._held, []
        try:
            return [as_yielded(each) for each in held]
        except Exception:
            return [each.thing for each in held]

    def conclude(self) -> Conclusion:
        return self.examination.conclude(lambda name: self.page_type.outputs.recipe(self._models[name]))

    def healed(self, conclusion: Conclusion, announcer: Announcer) -> list[Any]:
        """What is held, with the edits made."""
        reviews = [review for review in conclusion.reviews if review.edits]
        if not reviews or not self._heals:
            announcer.count("would_heal", sum(len(review.edits) for review in reviews))
            return self.release()
        # Work on copies, so that the spider's own output is still there if an edit fails.
        held = [Yielded(as_yielded(each), each.output, each.values, each.index) for each in self._held]
        last: list[Any] = []
        # As a callback would: items, then the links of records, then the next page.
        for review in sorted(
            reviews, key=lambda each: (each.output.startswith("request"), each.output.endswith(":next"))
        ):
            try:
                self._apply(review, held, last, announcer)
            except CannotMake as error:
                self._refuse(review, error, announcer)
        self._held = []
        return [thing for each in held for thing in (*each.before, each.thing, *each.after)] + last

    def _apply(self, review: Review, held: list[Yielded], last: list[Any], announcer: Announcer) -> None:
        outputs, output = self.page_type.outputs, self.page_type.tracker.state.outputs[review.output]
        own = {each.index: each for each in held if each.output == review.output}
        classes = outputs.classes(output)
        for edit in review.edits:
            try:
                if edit.is_new:
                    made = outputs.create(edit, review, output, classes, self.response)
                    following = own.get(edit.index + 1)
                    (following.before if following else own[edit.index].after if edit.index in own else last).append(
                        made
                    )
                    self.items += output.kind == "item"
                    announcer.count(f"{output.kind}s/{'created' if review.incident else 'extracted'}")
                elif edit.index in own:
                    own[edit.index].thing = outputs.change(own[edit.index].thing, edit, review, classes)
                    announcer.count(f"{output.kind}s/corrected")
            except CannotMake as error:
                self._refuse(review, error, announcer)

    def _refuse(self, review: Review, error: CannotMake, announcer: Announcer) -> None:
        review.trusted = False
        name = printable(self.page_type.tracker.state.name, 200)
        message = f"{name}: cannot re-create {output_title(review.output)}: {printable(str(error), 200)}."
        announcer.count("cannot_create")
        announcer.once((name, review.output, "cannot"), logging.WARNING, message)
