"""What is known of one subject when a page arrives: its stored versions, and what this crawl has seen of it."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import msgspec

from ..data.model import Moves
from ..outputs import Subject
from ..page.fingerprints import resemblance
from ..page.renaming import Renaming
from ..policy import SAME_LAYOUT
from ..recovery.inputs import MatchHistory
from ..store.state import Layout, State, Version
from ..values.packing import Item, is_blank
from ..wrapper.classifier import Classifier
from ..wrapper.model import Wrapper
from ..wrapper.repair import Content, Repair, wrapper_in
from ..wrapper.samples import MOST_SAMPLES
from .code import SpiderCode
from .edited import fields_still_read
from .finding import Finding
from .page import Page
from .paging import Paging

FREE_TRIES = 4  # occasions that are all taken, before they are thinned out
_LONGEST_GAP = 128  # between two that are taken
# Bounds on what a crawl remembers of one subject.
_MOST_REASONS, _MOST_CLASSES, _MOST_HEADINGS = 200, 5000, 8


def is_due(count: int, free: int = FREE_TRIES, growth: int = 4) -> bool:
    """Whether the `count`th occasion is taken: the first few are, and then ever fewer.

    >>> [count for count in range(1, 200) if is_due(count)]
    [1, 2, 3, 4, 8, 20, 68, 132]
    """
    beyond = count - free
    return beyond <= 0 or beyond % _LONGEST_GAP == 0 or beyond in (growth, growth**2, growth**3)


def filled_keys(items: Sequence[Item]) -> frozenset[str]:
    """The keys under which any of some items has a value."""
    filled: set[str] = set()
    for item in items:
        filled.update([key for key in item.keys() - filled if not is_blank(item[key])])
    return frozenset(filled)


@dataclass(frozen=True)
class StoredVersion:
    """A version with its wrapper or repair."""

    version: Version
    content: Content

    @property
    def from_spider(self) -> bool:
        """Such a version shows what the spider can read. Any other reads pages in its place."""
        return self.version.learned_from == "spider"

    @property
    def from_examples(self) -> bool:
        return self.version.learned_from == "examples"

    @property
    def from_labels(self) -> bool:
        return self.version.learned_from == "label"

    @property
    def renaming(self) -> Renaming | None:
        return self.content.renaming if isinstance(self.content, Repair) else None

    @property
    def moves(self) -> Moves | None:
        return self.content.moves if isinstance(self.content, Repair) else None

    def has_classes_of(self, page: Page) -> bool:
        return resemblance(self.content.classes, page.classes) >= SAME_LAYOUT

    def has_skeleton_of(self, page: Page) -> bool:
        return resemblance(self.content.skeleton, page.skeleton) >= SAME_LAYOUT


@dataclass(frozen=True)
class StoredWrapper(StoredVersion):
    """A version that can find records."""

    wrapper: Wrapper

    def hides_a_break(self, names: Collection[str]) -> bool:
        """Whether a dead selector of one of these fields gives a value that could be real, such as 0."""
        return any(model.field.fallback for model in self.wrapper.fields if model.name in names)

    @property
    def shows_wrong_values(self) -> bool:
        """Of a repair: whether the spider gives items of its layout that look right, and are not."""
        return bool(self.version.overrides) or self.version.adds_records or self.hides_a_break(self.version.healed)


def stored_versions(
    state: State, contents: Mapping[str, Content], subject: Subject, *statuses: str
) -> list[StoredVersion]:
    """The newest first, without those that could not be read."""
    versions = [version for version in state.versions[::-1] if version.subject == subject and version.blob in contents]
    classifier = _taught_classifier(contents[version.blob] for version in versions)
    return [_stored(version, contents[version.blob], classifier) for version in versions if version.status in statuses]


def stored_wrappers(
    state: State, contents: Mapping[str, Content], subject: Subject, *statuses: str
) -> list[StoredWrapper]:
    return with_wrappers(stored_versions(state, contents, subject, *statuses))


def with_wrappers(versions: Iterable[StoredVersion]) -> list[StoredWrapper]:
    return [stored for stored in versions if isinstance(stored, StoredWrapper)]


def _taught_classifier(contents: Iterable[Content]) -> Classifier | None:
    classifiers = (content.classifier for content in contents if isinstance(content, Wrapper))
    return next((classifier for classifier in classifiers if classifier.trees), None)


def _stored(version: Version, content: Content, taught_classifier: Classifier | None) -> StoredVersion:
    wrapper = wrapper_in(content)
    if wrapper is None:
        return StoredVersion(version, content)
    # A repair judges content as the taught wrapper does.
    if taught_classifier and version.is_repair and wrapper.lacks_classifier:
        wrapper = msgspec.structs.replace(wrapper, classifier=taught_classifier)
    return StoredWrapper(version, content, wrapper)


@dataclass(frozen=True)
class History:
    """Of one subject."""

    versions: tuple[StoredVersion, ...] = ()  # those in use, the newest first
    wrappers: tuple[StoredWrapper, ...] = ()  # those of them that find records
    taught: tuple[StoredWrapper, ...] = ()  # and those that were learned from the spider
    rejected: tuple[StoredVersion, ...] = ()  # repairs that were rolled back or wait for approval
    always_compare: bool = False  # the spider has given wrong values that look right, so only the page can tell
    is_broken: bool = False  # some page was healed
    harmless_classes: frozenset[int] = frozenset()  # of pages on which recovery found nothing amiss
    headings: tuple[str, ...] = ()  # rows of table headings under which the spider was right
    fruitless: Mapping[Hashable, int] = field(default_factory=dict)  # by reason: closer looks that changed nothing
    postponed: int = 0  # pages that were put off for a second look
    matches: MatchHistory = field(default_factory=MatchHistory)
    moves: Moves | None = None  # with which the last JSON was restored

    @property
    def repairs(self) -> list[StoredVersion]:
        return [stored for stored in self.versions if stored.version.is_repair]

    @property
    def rolled_back(self) -> list[StoredVersion]:
        return [stored for stored in self.rejected if stored.version.status == "rolled back"]

    @property
    def from_examples(self) -> bool:
        """Whether the spider was given examples in place of selectors."""
        return not self.taught and any(stored.from_examples for stored in self.wrappers)

    @property
    def is_young(self) -> bool:
        return bool(self.taught) and self.taught[0].wrapper.pages < MOST_SAMPLES

    def taught_on(self, layout: Layout) -> StoredWrapper:
        """The one of its taught wrappers that is most like a layout."""
        return max(self.taught, key=lambda stored: resemblance(stored.wrapper.classes, layout.classes))

    def is_worth_trying(self, reason: Hashable) -> bool:
        return is_due(self.fruitless.get(reason, 0) + 1)

    def given_up(self, state: State, code: SpiderCode) -> set[str]:
        """The fields for which an edited spider no longer has the query that gave them. They are its own affair."""
        taught = [stored.version for stored in self.taught]
        names = {name for version in taught for name in version.fields}
        return names - fields_still_read(taught, state.layouts, code)

    def knows_address(self, page: Page) -> bool:
        """Whether pages at such URLs have had this subject."""
        return any(page.url_kind in stored.wrapper.url_kinds for stored in self.wrappers)

    def new_classes(self, page: Page) -> frozenset[int]:
        """The class names of a page that none of its wrappers has met."""
        return page.classes.difference(self.harmless_classes, *(stored.wrapper.classes for stored in self.wrappers))

    def using(self, versions: Sequence[StoredVersion], rejected: Sequence[StoredVersion] = ()) -> History:
        wrappers = with_wrappers(versions)
        was_misled = self.always_compare and self.is_broken
        return replace(
            self,
            versions=tuple(versions),
            wrappers=tuple(wrappers),
            taught=tuple(stored for stored in wrappers if stored.from_spider),
            rejected=tuple(rejected),
            always_compare=was_misled or any(stored.shows_wrong_values for stored in wrappers),
        )

    def after_search(self, finding: Finding) -> History:
        """With what recovery has seen on a page, which counts for the next ones whatever becomes of that page."""
        notes = finding.notes
        postponed = self.postponed + notes.is_tentative
        return replace(
            self, matches=notes.matches or self.matches, moves=notes.moves or self.moves, postponed=postponed
        )

    def after(self, page: Page, finding: Finding, gave_some: bool) -> History:
        """The history that the next page meets. The spider `gave_some` if this one had output of the subject."""
        history = replace(self, matches=finding.notes.matches or self.matches)
        if finding.notes.tried:
            history = history._after_closer_look(page, finding)
        if finding.incident == "change":
            is_misled = self.always_compare or self._looked_right(finding, gave_some)
            return replace(history, is_broken=True, always_compare=is_misled)
        headings = finding.notes.headings
        if finding.incident is None and headings is not None and headings not in self.headings:
            return replace(history, headings=(*self.headings[1 - _MOST_HEADINGS :], headings))
        return history

    def _looked_right(self, healed: Finding, gave_some: bool) -> bool:
        """Whether nothing in the spider's own output showed that it needed healing."""
        if any(report.action in ("replaced", "removed") for report in healed.fields.values()):
            return True
        if any(stored.hides_a_break(healed.fields) for stored in self.wrappers):
            return True
        return gave_some and bool(healed.created)

    def _after_closer_look(self, page: Page, finding: Finding) -> History:
        has_found_news = finding.lesson.trusted or not finding.known_incident
        if finding.edits and finding.lesson.sample and has_found_news:
            return replace(self, fruitless={})
        counts = dict(self.fruitless) if len(self.fruitless) < _MOST_REASONS else {}
        counts |= {reason: counts.get(reason, 0) + 1 for reason in finding.notes.tried}
        return replace(self, fruitless=counts, harmless_classes=self._with_harmless_classes(page, finding))

    def _with_harmless_classes(self, page: Page, finding: Finding) -> frozenset[int]:
        is_harmless = finding.notes.matches and finding.is_spiders_own and finding.notes.sound
        if is_harmless and len(self.harmless_classes) < _MOST_CLASSES:
            return self.harmless_classes | page.classes
        return self.harmless_classes


@dataclass(frozen=True)
class Progress:
    """How the spider has fared with one output in this crawl."""

    pages: int = 0  # on which the spider or we gave it
    worked: int = 0  # those on which no healing was needed
    given: frozenset[str] = frozenset()  # the fields that the spider has given rightly
    usual_keys: frozenset[str] = frozenset()  # until there is a wrapper: those that every page has filled
    most_keys: int = 0  # and how many the fullest page filled
    paging: Paging = field(default_factory=Paging)  # if the output leads to the next page

    def after(self, finding: Finding, items: Sequence[Item], history: History) -> Progress:
        """`items` are those that the spider gave of the finding's subject, and `history` is that subject's."""
        progress = replace(self, given=self.given | finding.notes.sound)
        if finding.incident or not (items or finding.edits):
            return replace(progress, pages=self.pages + bool(finding.edits))
        is_unaided = finding.version is None or history.from_examples
        progress = replace(progress, pages=self.pages + 1, worked=self.worked + is_unaided)
        if history.wrappers:
            return progress
        filled = filled_keys(items)
        usual = self.usual_keys & filled if self.worked else filled
        return replace(progress, usual_keys=usual, most_keys=max(self.most_keys, len(filled)))
