"""The check of a callback's output as it arrives, by the items alone. It says what may go on at once."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property

from ..deciding.case import odd_fields
from ..deciding.links import AddedLinks, KnownLinks
from ..model.finding import Finding, ForLaterPages
from ..model.given import without_dead_values
from ..model.knowledge import Knowledge
from ..model.layouts import table_headings
from ..model.page import Page
from ..model.visit import Visit
from ..outputs import Subject, is_next_page
from ..policy import SEEN_PAGES, SHORT_PAGE
from ..values.packing import Item, is_blank
from ..wrapper.items import given_rows
from ..wrapper.model import FieldModel, Wrapper
from .gate import is_usual_item

_JUDGED = 2  # items of a page whose values are checked


class OutputCheck:
    """Takes the items of one output."""

    def __init__(self, output: str, page: Page, known: Knowledge, look_closer: bool) -> None:
        self._subject, self._page = Subject(output), page
        self._history, self._progress = known.history_of(output), known.progress(output)
        self._looks_closer = look_closer or (bool(self._history.wrappers) and self._history.always_compare)
        self._wrapper: Wrapper | None = None
        self._unseen: list[FieldModel] = []  # the optional fields that no item has had so far
        self._count = 0
        self.is_doubtful = False
        self.headings: str | None = None

    def add(self, item: Item) -> None:
        self._count += 1
        if self._count == 1:
            self._start(item)
        if self._wrapper and not self.is_doubtful:
            self._unseen = [model for model in self._unseen if not model.field.given(item)]
            self.is_doubtful = not _has_required_fields(self._wrapper, item) or self._is_odd(self._wrapper, item)

    def _start(self, item: Item) -> None:
        if not self._history.wrappers:
            lacks_a_key = any(is_blank(item.get(key)) for key in self._progress.usual_keys)
            self.is_doubtful = lacks_a_key and self._progress.worked >= SEEN_PAGES
            return
        wrappers = (stored.wrapper for stored in self._history.taught)
        self._wrapper = next((wrapper for wrapper in wrappers if _has_required_fields(wrapper, item)), None)
        if self._wrapper is None:
            self.is_doubtful = True
            return
        self._unseen = self._wrapper.optional
        # Columns that swap places give values that look right. Only their headings tell.
        self.headings = table_headings(self._page, self._wrapper)
        self.is_doubtful = self.headings not in (None, *self._history.headings)

    def _is_odd(self, wrapper: Wrapper, item: Item) -> bool:
        return self._count <= _JUDGED and bool(odd_fields(wrapper, given_rows(wrapper, [item])))

    @property
    def is_clear(self) -> bool:
        """Whether the items so far may go on."""
        return not (self.is_doubtful or self._unseen or self._looks_closer)

    @property
    def reasons(self) -> tuple[Hashable, ...]:
        """After the last item: what healthy pages often show, and broken ones too."""
        reasons: list[Hashable] = []
        if self._wrapper and self._wrapper.records and self._count < SHORT_PAGE * self._wrapper.records_per_page:
            reasons.append("few records")
        if self._unseen:
            reasons.append(("absent", *(model.name for model in self._unseen)))
        return tuple(reasons)

    def finding(self) -> Finding | None:
        """After the last item. None if the page needs a closer look."""
        if self._looks_closer or self.is_doubtful or self._wrapper is None:
            return None
        if self._unseen and len(self._history.wrappers) > len(self._history.taught):
            return None  # a repair may know where the field is
        if any(map(self._is_worth_a_look, self.reasons)):
            return None
        return Finding(self._subject, notes=ForLaterPages(sound=self._wrapper.required_names, tried=self.reasons))

    def _is_worth_a_look(self, reason: Hashable) -> bool:
        if not self._history.is_worth_trying(reason):
            return False
        return reason == "few records" or bool(self._history.new_classes(self._page))


def _has_required_fields(wrapper: Wrapper, item: Item) -> bool:
    return all(item.get(model.name) or model.field.given(item) for model in wrapper.required)


class PageCheck:
    """Takes all that a callback yields into its visit's `run`, and says whether it may go on unchanged."""

    def __init__(self, visit: Visit, known: Knowledge, look_closer: bool) -> None:
        self._visit, self._known, self._look_closer = visit, known, look_closer
        self._checks: dict[str, OutputCheck] = {}
        self._known_links: dict[str, KnownLinks] = {}

    def add(self, output: str, item: Item) -> bool:
        """Returns whether all the output so far may go on."""
        visit = self._visit
        if visit.known_as and not is_usual_item(visit.known_as, output, item):
            self.leave_the_short_path()
        visit.run.outputs.setdefault(output, []).append(item)
        if visit.known_as:
            return True
        self._check(output, item)
        return all(check.is_clear for check in self._checks.values())

    def leave_the_short_path(self) -> None:
        """For a page that has passed the gate: check its output so far, and all that follows."""
        if self._visit.known_as:
            self._visit.known_as = ()
            for output, items in self._visit.run.outputs.items():
                for item in items:
                    self._check(output, item)

    def _check(self, output: str, item: Item) -> None:
        if output not in self._checks:
            self._checks[output] = OutputCheck(output, self._visit.page, self._known, self._look_closer)
        self._checks[output].add(without_dead_values(item, self._known.output(output), self._visit.page.code))

    def of(self, output: str) -> OutputCheck | None:
        """None if the callback has given none of it."""
        return self._checks.get(output)

    @property
    def is_doubtful(self) -> bool:
        """Whether something looks wrong so far, beyond an optional field that has not shown up yet."""
        return any(check.is_doubtful for check in self._checks.values())

    def admits_request(self, output: str, url: str) -> bool:
        """False for one that the callback owes to an edit of its page, and that is unlike those of healthy pages."""
        run, restoration = self._visit.run, self._visit.restoration
        if restoration is None or not restoration.html:
            return True
        if is_next_page(output) and self._is_past_the_end(output, url):
            return False
        if self._links_of(output).vouch_for(url, restoration.is_confirmed) or not self._added_links.is_ours(url):
            return True
        run.refused_links.add(output)
        return False

    def _is_past_the_end(self, output: str, url: str) -> bool:
        links, paging = self._added_links, self._known.progress(output).paging
        return links.is_ours(url) and links.is_past_the_end(url, paging, self._visit.run.outputs)

    def _links_of(self, output: str) -> KnownLinks:
        if output not in self._known_links:
            known = self._known
            self._known_links[output] = KnownLinks(output, self._visit.page, known.state, known.history_of(output))
        return self._known_links[output]

    @cached_property
    def _added_links(self) -> AddedLinks:
        page, restoration = self._visit.page, self._visit.restoration
        assert restoration is not None
        return AddedLinks(page, page.with_html(restoration.html), restoration.layout)
