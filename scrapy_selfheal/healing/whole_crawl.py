"""Sets a crawl that ran to its end beside earlier ones that were started in the same way."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from ..page.text import digest
from ..policy import FAILED_STARTS, PROVEN, RUN, SHORT_CHANGED_LIST, SHORT_LIST, SHORT_PAGE
from ..store.state import State, is_next_page
from ..wording import plural
from .result import PageResult

_MOST_LINKS = 100_000


@dataclass(frozen=True)
class Failure:
    """Why a request gave its callback no page."""

    url: str
    cause: str  # completes a sentence that starts with the URL
    status: int = 0


@dataclass(frozen=True)
class Shortfall:
    url: str
    detail: str
    status: int = 200


@dataclass
class Course:
    """How one page type's pages led to each other in this crawl."""

    followed: int = 0  # pages that one of the same type led to
    others: int = 0
    records: int = 0  # the fewest on a page that led on
    passed_over: bool = False  # the spider left links or records that it could read
    short_pages: int = 0  # with fewer records than one that leads on, which is how a list ends
    last_url: str = ""
    has_changed: bool = False  # the mark-up of a page on which a list ended
    _links: set[int] = field(default_factory=set)

    def note(self, outcome: PageResult, state: State) -> None:
        page = outcome.page
        is_followed = digest(page.url) in self._links
        self.followed, self.others = self.followed + is_followed, self.others + (not is_followed)
        given = {name: list(values) for name, values in page.outputs.items()}
        for result in outcome.results:
            if not result.restored and result.created:
                given.setdefault(result.output, []).extend(edit.values for edit in result.edits if edit.is_new)
            self.passed_over |= result.skipped
        own = [name for name in given if is_next_page(name) or name.split(":")[:2] == ["request", state.callback]]
        links = {digest(str(values.get("url"))) for name in own for values in given[name]} - self._links
        records = max((len(values) for name, values in given.items() if name not in own), default=0)
        if len(self._links) < _MOST_LINKS:
            self._links |= links
        usual = max((crawl.records for crawl in state.crawls[-RUN:]), default=0)
        self.short_pages += records < SHORT_PAGE * usual and (records > 0 or not is_followed)
        if links and records:
            self.records = min(self.records or records, records)
        if records or not self.last_url:
            self.last_url = page.url
        if not links and usual and not self.has_changed and self.others + self.followed < _MOST_LINKS:
            self.has_changed = not any(page.classes <= old.classes for old in state.layouts)


def short_list(state: State, setup: str, course: Course, failure: Failure | None) -> Shortfall | None:
    fewest = min((crawl.followed for crawl in state.crawls if crawl.setup == setup), default=0)
    share, least = (SHORT_CHANGED_LIST, RUN) if failure or course.has_changed else (SHORT_LIST, PROVEN)
    if fewest < least or not course.last_url or course.passed_over:
        return None
    is_short = course.others + course.followed <= share * (course.others + fewest)
    if not is_short or (2 * course.short_pages >= course.others and not failure):
        return None
    detail = f"pagination ended after {plural(course.followed, 'further page')}, where it had {fewest} or more"
    if failure:
        return Shortfall(failure.url, f"{detail}: the next one {failure.cause}", failure.status)
    return Shortfall(course.last_url, detail)


def failed_starts(state: State, worked: Collection[int], failed: Mapping[int, Failure]) -> Shortfall | None:
    """Both are by the digest of a start URL. Those that change from day to day count only if all fail."""
    known = set(state.starts)
    lost = [failure for url, failure in failed.items() if url in known or (known and not worked)]
    if not lost or len(lost) < FAILED_STARTS * (len(lost) + len(known.intersection(worked))):
        return None
    detail = (
        f"{len(lost)} of {plural(len(failed) + len(worked), 'start URL')} no longer gave a page: one {lost[0].cause}"
    )
    return Shortfall(lost[0].url, detail, lost[0].status)


def was_always_reached(state: State, states: Sequence[State], setup: str) -> int:
    """In how many such crawls, if in all of them; or else 0."""
    crawls = {crawl.id for other in states for crawl in other.crawls if crawl.setup == setup}
    return len(crawls) if crawls <= {crawl.id for crawl in state.crawls if crawl.setup == setup} else 0


def leads_to(state: State, callback: str) -> bool:
    names = (*state.outputs, *(name for old in state.layouts for name in old.filled))
    return state.callback != callback and any(name.split(":")[:2] == ["request", callback] for name in names)


def unreached(crawls: int, failure: Failure | None, url: str) -> Shortfall:
    """`url` is that of a page which used to lead to it."""
    detail = (
        f"no page of this type was reached, where {'all ' * (crawls > 1)}{plural(crawls, 'earlier crawl')} had some"
    )
    if failure:
        return Shortfall(failure.url, f"{detail}: this one {failure.cause}", failure.status)
    return Shortfall(url, f"{detail}: no request was made for one")
