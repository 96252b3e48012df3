"""The cheap check of one page's items. Most pages need nothing more."""

from __future__ import annotations

from ..page.text import DIGITS
from ..values.packing import Item
from ..wrapper.model import FieldModel, Wrapper
from .visit import Visit
from .watch import Watch

_JUDGED = 2  # items of a page whose values are checked


def _has_odd_value(wrapper: Wrapper, item: Item) -> bool:
    for model in wrapper.plain_text:
        values = model.field.given(item)
        if values and isinstance(values[0], str) and model.layout_values.is_odd(" ".join(values[0].split())):
            return True
    return False


class Check:
    """Takes the items of one output as they arrive."""

    def __init__(self, watch: Watch, visit: Visit) -> None:
        self.watch, self.visit, self.due = watch, visit, watch.next_is_due()
        self.number = watch.pages
        self._taught = watch.taught
        self._wrapper: Wrapper | None = None
        self._unseen: list[FieldModel] = []
        self._required: list[FieldModel] = []
        self._count = 0
        self.doubtful = False
        self.headings: str | None = None

    def add(self, item: Item) -> None:
        self._count += 1
        if not self.watch.layouts:
            self.doubtful = self.doubtful or (self._count == 1 and self.watch.lacks_usual(item))
            return
        if self.doubtful:
            return
        if self._count == 1:
            self._start(item)
        if self._unseen:
            self._unseen = [model for model in self._unseen if not model.field.given(item)]
        for model in self._required:
            if not item.get(model.name) and not model.field.given(item):
                self.doubtful = True
        if self._count <= _JUDGED and self._wrapper and _has_odd_value(self._wrapper, item):
            self.doubtful = True

    def _start(self, item: Item) -> None:
        fitting = (each for each in self._taught if all(model.field.given(item) for model in each.required))
        self._wrapper = wrapper = next(fitting, None)
        self.doubtful = wrapper is None or not self._has_usual_headings(wrapper)
        if wrapper:
            self._required = wrapper.required
            self._unseen = wrapper.optional

    def _has_usual_headings(self, wrapper: Wrapper) -> bool:
        """Columns that swap places give values that look right. Only their headings tell."""
        if wrapper.headings is None:
            return True
        self.headings = DIGITS.sub("", str(wrapper.headings(self.visit.root)))
        return self.headings in self.watch.headings

    @property
    def clear(self) -> bool:
        """Whether the items so far may go on."""
        return not (self.doubtful or self._unseen or (self.due and self.watch.layouts))

    def passed(self) -> bool:
        """After the last item: whether the page needs no closer look."""
        watch, wrapper = self.watch, self._wrapper
        if self.due or self.doubtful or wrapper is None:
            return False
        if wrapper.records and self._count < 0.8 * wrapper.records_per_page and watch.fruitless.allows("few records"):
            return False
        if not self._unseen:
            return True
        return len(watch.layouts) == len(self._taught) and (
            not watch.fruitless.allows(("absent", *(model.name for model in self._unseen)))
            or not watch.has_new_classes(self.visit)
        )

    def confirm(self) -> None:
        """The page turned out to be healthy."""
        if self.headings is not None and self.headings not in self.watch.headings:
            self.watch.headings.append(self.headings)

    @property
    def seen(self) -> list[str]:
        """The fields that the page is known to have."""
        return [model.name for model in self._required]
