"""The cheap check, of a page's items alone. Most pages need nothing more."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from ..page.text import DIGITS
from ..policy import RUN, SHORT_PAGE
from ..values.packing import Item, is_blank
from ..wrapper.model import FieldModel, Wrapper
from .history import OutputHistory
from .page import CrawledPage
from .result import OutputResult

_JUDGED = 2  # items of a page whose values are checked


def odd_fields(wrapper: Wrapper, items: Sequence[Item]) -> list[str]:
    """The text fields whose values in these items are all unlike those seen."""
    odd = []
    for model in wrapper.plain_text:
        texts = [value for item in items for value in model.field.given(item)[:1] if isinstance(value, str)]
        if texts and all(model.layout_values.is_odd(" ".join(text.split())) for text in texts):
            odd.append(model.name)
    return odd


def new_classes(page: CrawledPage, history: OutputHistory) -> frozenset[int]:
    """The class names of a page that no wrapper of the output has met."""
    return page.classes.difference(history.harmless_classes, *(layout.wrapper.classes for layout in history.layouts))


class OutputCheck:
    """Takes the items of one output as they arrive."""

    def __init__(self, name: str, history: OutputHistory, page: CrawledPage, look_closer: bool) -> None:
        self._name, self._history, self._page = name, history, page
        self._looks_closer = look_closer or (bool(history.layouts) and history.always_compare)
        self._wrapper: Wrapper | None = None
        self._unseen: list[FieldModel] = []  # the optional fields that no item has had so far
        self._count = 0
        self.is_doubtful = False
        self.headings: str | None = None

    def add(self, item: Item) -> None:
        history = self._history
        self._count += 1
        if self.is_doubtful:
            return
        if not history.layouts:
            lacks_a_key = self._count == 1 and any(is_blank(item.get(key)) for key in history.usual_keys)
            self.is_doubtful = lacks_a_key and history.worked >= RUN
            return
        if self._count == 1:
            self._start(item)
        if wrapper := self._wrapper:
            self._unseen = self._unseen and [model for model in self._unseen if not model.field.given(item)]
            for model in wrapper.required:
                if not item.get(model.name) and not model.field.given(item):
                    self.is_doubtful = True
            if self._count <= _JUDGED and odd_fields(wrapper, [item]):
                self.is_doubtful = True

    def _start(self, item: Item) -> None:
        wrappers = (layout.wrapper for layout in self._history.taught)
        fitting = (wrapper for wrapper in wrappers if all(model.field.given(item) for model in wrapper.required))
        self._wrapper = wrapper = next(fitting, None)
        self._unseen = wrapper.optional if wrapper else []
        # Columns that swap places give values that look right. Only their headings tell.
        if wrapper and wrapper.headings is not None:
            self.headings = DIGITS.sub("", str(wrapper.headings(self._page.root)))
        self.is_doubtful = wrapper is None or self.headings not in (None, *self._history.headings)

    @property
    def is_clear(self) -> bool:
        """Whether the items so far may go on."""
        return not (self.is_doubtful or self._unseen or self._looks_closer)

    @property
    def reasons(self) -> tuple[Hashable, ...]:
        """After the last item: what healthy pages often show, and broken ones too."""
        wrapper = self._wrapper
        few = wrapper and wrapper.records and self._count < SHORT_PAGE * wrapper.records_per_page
        absent = [("absent", *(model.name for model in self._unseen))] if self._unseen else []
        return ("few records", *absent) if few else tuple(absent)

    def result(self) -> OutputResult | None:
        """After the last item. None if the page needs a closer look."""
        history, wrapper, reasons = self._history, self._wrapper, self.reasons
        if self._looks_closer or self.is_doubtful or wrapper is None or self._page.raised:
            return None
        if self._unseen and len(history.layouts) > len(history.taught):
            return None  # a repair may know where the field is
        if any(
            history.is_worth_trying(why) and (why == "few records" or new_classes(self._page, history))
            for why in reasons
        ):
            return None
        return OutputResult(self._name, sound=wrapper.required_names, tried=reasons)
