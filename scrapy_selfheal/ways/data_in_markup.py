"""Finds in a page's mark-up the records that its callback used to take from a script."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from ..data.documents import MARKUP, PageData
from ..data.markup import show_data
from ..data.model import DataProfile, Move, Moves
from ..data.nodes import Within, reach, values_at
from ..data.paths import Path, Step, keys_in, scope_of, title_of
from ..data.types import CONTAINERS
from ..deciding import locate
from ..deciding.case import Case
from ..deciding.causes import Causes
from ..deciding.decide import decide
from ..deciding.locate import Located
from ..model.finding import Edit
from ..model.history import StoredWrapper
from ..model.page import Page
from ..outputs import DICTS
from ..page.limits import CannotSplice
from ..page.markup import to_html
from ..page.tree import parse
from ..policy import Policy
from ..recovery.outcome import FieldMatch
from ..store.state import Output, Version
from ..values.packing import Item
from ..wrapper.induce import induce_wrapper
from ..wrapper.items import Values, convert_rows
from ..wrapper.model import Wrapper
from ..wrapper.samples import Sample

_SOURCE = (Step("source", MARKUP),)
_MOST_RECORDS = 50  # of an old page, which are enough to learn from
_UNMATCHED = FieldMatch(0.99, "the page shows it where it did")


@dataclass(frozen=True)
class MarkupReader:
    """A wrapper whose fields stand for paths of the old JSON."""

    scope: Path  # of the records
    paths: dict[str, Path]  # by field
    wrapper: Wrapper

    @classmethod
    def of(cls, profile: DataProfile, samples: Sequence[Sample]) -> MarkupReader | None:
        """It is learned where old pages showed the values; or else from their JSON, as if they had shown that."""
        scopes = _scopes_of_values(profile)
        if not scopes or not samples:
            return None
        [(scope, _)] = Counter(scopes.values()).most_common(1)
        paths = {_field_name(path[len(scope) :]): path for path in scopes if scopes[path] == scope}
        wrapper = _learned(samples, scope, paths, shows_data=False) or _learned(samples, scope, paths, shows_data=True)
        return cls(scope, paths, wrapper) if wrapper else None

    def read(self, page: Page, policy: Policy) -> tuple[PageData, Moves] | None:
        """The page's JSON with one more source, and the moves that lead there. None if most fields are not found."""
        located, edits = self._located(page, policy)
        names = self.paths.keys() & {name for edit in edits for name in edit.fields}
        if not names or 2 * len(names) < len(self.wrapper.present):
            return None
        fields = [self._move(name, located.recovered.found.get(name, _UNMATCHED)) for name in sorted(names)]
        records = [Move(self.scope, _SOURCE, 1.0), *(move for move in fields if _is_a_list(move.new))]
        rows = convert_rows(self.wrapper, [located.rows[edit.row] for edit in edits], page.base)
        documents = [self._document(row, names) for row in rows]
        return page.data.with_documents(MARKUP, documents), Moves(fields, records)

    def _located(self, page: Page, policy: Policy) -> tuple[Located, tuple[Edit, ...]]:
        """A page's records, and which of their values may be taken, as for a spider that was given examples."""
        version = Version(0, DICTS, "examples", "active", "", [], "", [], 1.0)
        source = StoredWrapper(version, self.wrapper, self.wrapper)
        case = Case.without_a_spider(page, [source], (), Output("item"), policy)
        causes = Causes(case)
        located, needs_recovery = locate.extract(case, causes)
        if needs_recovery:
            located = locate.recover(located)
        return located, decide(located, causes).edits

    def _move(self, name: str, match: FieldMatch) -> Move:
        old = self.paths[name]
        new: Path = (*_SOURCE, Step("key", name))
        if _is_a_list(old):
            new += (Step("list"),)
        return Move(old, new, round(match.confidence, 3), match.reason)

    def _document(self, row: Values, names: Iterable[str]) -> dict[str, object]:
        return {name: row[name] if _is_a_list(self.paths[name]) else row[name][0] for name in names if row.get(name)}


def _scopes_of_values(profile: DataProfile) -> dict[Path, Path]:
    """For each plain value that the callback reads, the path of the records that have it."""
    paths = (need.path for need in profile.leaves if need.types.isdisjoint(CONTAINERS) and keys_in(need.path))
    return {path: scope_of(path[:-1] if _is_a_list(path) else path) for path in paths}


def _is_a_list(path: Path) -> bool:
    return path[-1].to == "list"


def _field_name(path: Path) -> str:
    return title_of(path).replace(".", " ").strip('"[]')


def _learned(samples: Sequence[Sample], scope: Path, paths: dict[str, Path], shows_data: bool) -> Wrapper | None:
    """None unless it finds at least half of the fields."""
    examples = (_example(sample, scope, paths, shows_data) for sample in samples)
    learned = induce_wrapper([example for example in examples if example])
    return learned.content if learned and 2 * len(learned.content.present) >= len(paths) else None


def _example(sample: Sample, scope: Path, paths: dict[str, Path], shows_data: bool) -> Sample | None:
    """An old page, with the records of its JSON for items."""
    html, root = sample.html, parse(sample.html)
    data = PageData.of_page(root)
    items = [_item(data, within, paths) for within in islice(reach(data, scope, {}), _MOST_RECORDS)]
    if not items:
        return None
    if shows_data:
        show_data(root, data, [scope[0].name])
        try:
            html = to_html(root, html)
        except CannotSplice:
            return None
    return Sample.of_items(html, sample.labels.url, items, {})


def _item(data: PageData, within: Within, paths: dict[str, Path]) -> Item:
    item: Item = {}
    for name, path in paths.items():
        values = values_at(data, path, within)
        item[name] = list(values) if _is_a_list(path) else next(values, None)
    return item
