"""What is known of one output when a page arrives: its stored wrappers, and what this crawl has seen of it."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..data.model import Moves
from ..policy import Policy
from ..recovery.inputs import MatchHistory
from ..store.state import LearnedFrom, Output, State, Version
from ..values.packing import Item, is_blank
from ..wrapper.model import FieldModel, Wrapper
from ..wrapper.samples import MOST_SAMPLES
from .edited import fields_still_read
from .page import CrawledPage
from .paging import Paging
from .result import OutputResult

_LONGEST_GAP = 128
FREE_TRIES = 4
_MOST_REASONS, _MOST_CLASSES, _MOST_HEADINGS = 200, 5000, 8


def is_due(count: int, free: int = FREE_TRIES, growth: int = 4) -> bool:
    """Whether the `count`th occasion is taken: the first few are, and then ever fewer."""
    beyond = count - free
    return beyond <= 0 or beyond % _LONGEST_GAP == 0 or beyond in (growth, growth**2, growth**3)


def filled_keys(items: Sequence[Item]) -> frozenset[str]:
    filled: set[str] = set()
    for item in items:
        filled.update([key for key in item.keys() - filled if not is_blank(item[key])])
    return frozenset(filled)


@dataclass(frozen=True)
class StoredWrapper:
    version: Version
    wrapper: Wrapper

    @classmethod
    def unstored(cls, output: str, learned_from: LearnedFrom, wrapper: Wrapper) -> StoredWrapper:
        return cls(Version(0, output, learned_from, "active", "", [], "", [], 1.0), wrapper)

    @property
    def from_spider(self) -> bool:
        """Such a wrapper shows what the spider can read. Any other reads pages in its place."""
        return self.version.learned_from == "spider"

    @property
    def from_examples(self) -> bool:
        return self.version.learned_from == "examples"

    @property
    def from_labels(self) -> bool:
        return self.version.learned_from == "label"

    def hides_a_break(self, names: Collection[str]) -> bool:
        """Whether a dead selector of one of these fields gives a value that could be real, such as 0."""
        return any(model.field.fallback for model in self.wrapper.fields if model.name in names)


@dataclass(frozen=True)
class OutputHistory:
    layouts: tuple[StoredWrapper, ...] = ()  # those in use, the newest first
    taught: tuple[StoredWrapper, ...] = ()  # those of them that were learned from the spider
    rejected: tuple[StoredWrapper, ...] = ()  # repairs that were rolled back or wait for approval
    always_compare: bool = False  # the spider has given wrong values that look right, so only the page can tell
    pages: int = 0  # on which the spider or we gave this output
    worked: int = 0  # those on which no healing was needed
    is_broken: bool = False  # some page was healed
    given: frozenset[str] = frozenset()  # the fields that the spider has given rightly
    filled: frozenset[str] = frozenset()  # the keys under which it has given anything
    usual_keys: frozenset[str] = frozenset()  # until there is a wrapper: those that every page has filled
    most_keys: int = 0  # and how many the fullest page filled
    harmless_classes: frozenset[int] = frozenset()  # of pages on which recovery found nothing amiss
    headings: tuple[str, ...] = ()  # rows of table headings under which the spider was right
    fruitless: Mapping[Hashable, int] = field(default_factory=dict)  # by reason: closer looks that changed nothing
    postponed: int = 0  # pages that were put off for a second look
    matches: MatchHistory = field(default_factory=MatchHistory)
    moves: Moves | None = None  # with which the last JSON was restored
    paging: Paging = field(default_factory=Paging)  # if the output leads to the next page

    @property
    def from_examples(self) -> bool:
        """Whether the spider was given examples in place of selectors."""
        return not self.taught and any(layout.from_examples for layout in self.layouts)

    @property
    def is_young(self) -> bool:
        return bool(self.taught) and self.taught[0].wrapper.pages < MOST_SAMPLES

    def is_worth_trying(self, reason: Hashable) -> bool:
        return is_due(self.fruitless.get(reason, 0) + 1)

    def given_up(self, state: State, page: CrawledPage) -> set[str]:
        """The fields for which an edited spider no longer has the query that gave them. They are its own affair."""
        taught = [layout.version for layout in self.taught]
        names = {name for version in taught for name in version.fields}
        return names - fields_still_read(taught, state.layouts, page.code)

    def knows_address(self, page: CrawledPage) -> bool:
        """Whether pages at such URLs have had this output."""
        return any(page.url_kind in layout.wrapper.url_kinds for layout in self.layouts)

    def using(self, layouts: Sequence[StoredWrapper], rejected: Sequence[StoredWrapper] = ()) -> OutputHistory:
        misleads = any(
            layout.version.overrides or layout.version.adds_records or layout.hides_a_break(layout.version.healed)
            for layout in layouts
        )
        return replace(
            self,
            layouts=tuple(layouts),
            taught=tuple(layout for layout in layouts if layout.from_spider),
            rejected=tuple(rejected),
            always_compare=misleads or (self.always_compare and self.is_broken),
        )

    def after(self, page: CrawledPage, result: OutputResult) -> OutputHistory:
        """The history that the next page meets."""
        items = page.outputs.get(result.output, ())
        is_sound = result.incident is None and bool(items or result.edits)
        history = replace(
            self,
            pages=self.pages + (is_sound or bool(result.edits)),
            worked=self.worked + (is_sound and (result.version is None or self.from_examples)),
            given=self.given | result.sound,
            filled=self.filled | filled_keys(items[:1]),
            matches=result.matches or self.matches,
        )
        if result.tried:
            history = history._after_closer_look(page, result)
        if result.incident == "change":
            overruled = any(report.action in ("replaced", "removed") for report in result.fields.values())
            hidden = any(layout.hides_a_break(result.fields) for layout in self.layouts)
            misleads = overruled or hidden or bool(result.created and items)
            return replace(history, is_broken=True, always_compare=self.always_compare or misleads)
        if is_sound and not self.layouts:
            filled = filled_keys(items)
            usual = self.usual_keys & filled if self.worked else filled
            return replace(history, usual_keys=usual, most_keys=max(self.most_keys, len(filled)))
        if is_sound and result.headings is not None and result.headings not in self.headings:
            return replace(history, headings=(*self.headings[1 - _MOST_HEADINGS :], result.headings))
        return history

    def _after_closer_look(self, page: CrawledPage, result: OutputResult) -> OutputHistory:
        if result.edits and result.sample and (result.trusted or not result.known_incident):
            return replace(self, fruitless={})
        counts = dict(self.fruitless) if len(self.fruitless) < _MOST_REASONS else {}
        counts |= {reason: counts.get(reason, 0) + 1 for reason in result.tried}
        harmless = result.matches and result.is_spiders_own and result.sound
        if harmless and len(self.harmless_classes) < _MOST_CLASSES:
            return replace(self, fruitless=counts, harmless_classes=self.harmless_classes | page.classes)
        return replace(self, fruitless=counts)


@dataclass(frozen=True)
class OutputContext:
    """One output of one page, with all that is known of it. No step but `record` changes any of this."""

    name: str
    page: CrawledPage
    history: OutputHistory
    output: Output
    state: State
    policy: Policy
    data_change: str = ""  # what the page's JSON has lost, if that explains values which the spider lacks

    @cached_property
    def items(self) -> list[Item]:
        return self.page.outputs.get(self.name, [])

    @cached_property
    def dropped(self) -> set[str]:
        """The keys that the developer has taken out of the spider."""
        unspelt = (key for key in self.output.named if key not in self.page.code.names)
        return {key for key in unspelt if not any(key in item for item in self.items)}

    @cached_property
    def given_up(self) -> set[str]:
        return self.history.given_up(self.state, self.page)

    def fields(self, wrapper: Wrapper) -> list[FieldModel]:
        """Those that the spider still tries to give."""
        models = (model for model in wrapper.fields if model.name not in self.given_up)
        return [model for model in models if model.field.path[0] not in self.dropped]

    def absent(self, wrapper: Wrapper) -> list[FieldModel]:
        """The fields that none of the spider's items has."""
        return [model for model in self.fields(wrapper) if not any(map(model.field.given, self.items))]


def without_a_spider(
    page: CrawledPage,
    layouts: Sequence[StoredWrapper],
    rejected: Sequence[StoredWrapper],
    output: Output,
    policy: Policy,
) -> OutputContext:
    """No reads or choices count: all that the wrappers find is wanted."""
    history = replace(OutputHistory().using(layouts, rejected), taught=())
    wanted = Output(output.kind, output.recipe, output.blank, optional=output.optional)
    wanted.bare_kinds, wanted.bare_skeletons = output.bare_kinds, output.bare_skeletons
    return OutputContext(layouts[0].version.output, page, history, wanted, State("", "", ""), policy)
