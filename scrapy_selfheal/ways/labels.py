"""The way that keeps a callback from raising on a label that is gone, such as the 'Agenda:' beside a link.

If no value rests on the label, the callback gets an empty one. If some value does, that would make it wrong.
Then the entries that had labels are left out and flagged, provided that they are only an optional list in each record.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import takewhile

from ..model.code import SpiderCode
from ..page.markup import settable_tag
from ..page.text import DIGITS, as_label, fold
from ..page.tree import FRAME, Element, Source, element_of, whole_text
from ..reads.evaluator import is_attribute, is_node
from ..reads.model import DOCUMENT, Read
from ..reads.replay import ReadStatus, Replay
from ..reads.syntax import attributes_named, literals_of
from ..store.state import FieldReport, Layout
from ..values.packing import leaves
from ..wrapper.samples import Sample
from .task import Draft, Task
from .telling_parts import query_name
from .touching_up import TouchUp, may_touch_up

_NO_TEXT = "\u2008"  # `::text` needs a character; `strip` takes this space off, and `replace` finds it in no other text
_LONGEST_LABEL = 40  # characters
_SHORTEST_WORD = 3  # letters of a string in the spider's code, from which it is not in a label by chance


def stand_in_for_labels(draft: Draft, task: Task) -> None:
    """Only for a query without whose result the callback is sure to raise."""
    if not task.diagnosis.broken or not may_touch_up(draft, task):
        return
    unchecked = task.page.code.uses().habits.unchecked
    for read in task.layout.reads:
        if read.key in task.diagnosis.broken and read.is_among(unchecked):
            _stand_in_for(read, TouchUp(draft, task), task)


def _stand_in_for(read: Read, touch_up: TouchUp, task: Task) -> None:
    if touch_up.replay.status(read.key) is not ReadStatus.LOST:
        return
    label = _Label(read, task.layout, task.old_pages.samples)
    scopes = [group.scope for group in touch_up.replay[read.key].groups]
    if not label.is_a_label or any(map(label.stands_in, scopes)):
        return
    if not label.carries_a_value(task.page.code):
        _supply(label, scopes, touch_up, task.layout)
    elif label.is_of_an_optional_list:
        _leave_out(read, scopes, touch_up)


def _supply(label: _Label, scopes: Sequence[Element], touch_up: TouchUp, layout: Layout) -> None:
    read = label.read
    touch_up.mean(read)
    for scope in scopes:
        label.add_empty_one(scope)
    if touch_up.edited is None:
        return
    before, after = Replay(layout, touch_up.page.root), Replay(layout, touch_up.edited.root)
    gaining = {key for key in after.reads if len(after[key].results) > len(before[key].results)}
    if gaining == {read.key} and all(group.results for group in after[read.key].groups):
        report = _report(read, "no value rests on this label, so the callback got an empty one")
        touch_up.commit("padded", {query_name(read): report})


def _leave_out(read: Read, entries: Sequence[Element], touch_up: TouchUp) -> None:
    loop = touch_up.replay.reads[read.scope]
    touch_up.hide(entries, loop)
    if touch_up.edited and not Replay.of(touch_up.replay.reads.values(), touch_up.edited.root)[loop.key].gives_any:
        report = _report(read, f"values rest on this label, so what {loop.title} gives was left out")
        touch_up.commit("trimmed", {query_name(read): report}, lacking=[query_name(read)])


def _report(read: Read, reason: str) -> FieldReport:
    return FieldReport("gone", reason=reason, change=f"{read.title} {ReadStatus.LOST.value}")


class _Label:
    """What a read gave on the stored pages."""

    def __init__(self, read: Read, layout: Layout, samples: Sequence[Sample]) -> None:
        self.read, self._layout, self._samples = read, layout, samples
        groups = [group for sample in samples for group in Replay(layout, sample.page.root)[read.key].groups]
        self._examples = [(scope, results[0]) for scope, results in groups if results and is_node(results[0])]
        self._texts = {fold(as_label(whole_text(result))) for _, result in self._examples}

    @property
    def is_a_label(self) -> bool:
        """Whether it gave a few short words that recur, in an element of their own."""
        if not self._examples or not all(map(_is_a_caption, self._texts)):
            return False
        if any(is_attribute(result) or not _path(scope, result) for scope, result in self._examples):
            return False
        return len(self._texts) <= max(len(self._examples) // 2, 1)

    def stands_in(self, scope: Element) -> bool:
        """Whether one of its old texts is still there, so that it has only moved."""
        return any(fold(as_label(text)) in self._texts for text in scope.itertext())

    def carries_a_value(self, code: SpiderCode) -> bool:
        """Whether items have held one of its texts, or the callback may test for one."""
        if self._is_tested_for(code):
            return True
        items = [item for sample in self._samples for item in sample.items]
        held = {fold(str(part)) for item in items for path, value in leaves(item) for part in (*path, value)}
        held -= set(map(fold, code.strings))  # the names of fields and the constants, which the page has not given
        return not items or any(text in part for text in self._texts for part in held)

    def _is_tested_for(self, code: SpiderCode) -> bool:
        """The name of a field does not count: 'Price:' is the usual label of `price`."""
        fields = {key for keys in self._layout.filled.values() for key in keys}
        words = {fold(as_label(string)) for string in code.strings if string not in fields or len(self._texts) > 1}
        return any(len(word) >= _SHORTEST_WORD and word in text for word in words for text in self._texts)

    @property
    def is_of_an_optional_list(self) -> bool:
        """Whether it is read in the entries of a list that is a part of an item, and that some items did without."""
        reads = {read.key: read for read in self._layout.reads}
        loop = reads.get(self.read.scope)
        if loop is None or loop.scope == DOCUMENT or loop.usual.least_fill == 1:
            return False
        return self._layout.items <= reads[loop.scope].usual.results

    def add_empty_one(self, scope: Element) -> None:
        """In the old mark-up, of which only the tags and the names that the query spells out are kept."""
        holder = scope.find("body") if self.read.scope == DOCUMENT else scope
        if holder is None:
            return
        for old in _path(*self._examples[0]):
            holder.append(holder.makeelement(settable_tag(old.tag), dict(self._names_of(old))))
            holder = holder[-1]
        holder.text = _NO_TEXT

    def _names_of(self, old: Element) -> Iterator[tuple[str, str]]:
        spelled = " ".join(literals_of(self.read)).split()
        for name in set(attributes_named(self.read.xpath)).intersection(old.attrib):
            yield name, " ".join(word for word in old.get(name).split() if any(part in word for part in spelled))


def _is_a_caption(text: str) -> bool:
    return 0 < len(text) <= _LONGEST_LABEL and not DIGITS.search(text)


def _path(scope: Element, result: Source) -> list[Element]:
    """The elements from below a scope down to that of a result. It is empty unless the result has one in the scope."""
    element = element_of(result)
    holders = [element, *element.iterancestors()]
    inside = takewhile(lambda holder: holder is not scope and holder.tag not in FRAME, holders)
    return list(inside)[::-1] if scope in holders else []
