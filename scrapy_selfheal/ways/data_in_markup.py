"""Finds in a page's mark-up the records that its callback used to take from a script."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ..data.documents import MARKUP, PageData
from ..data.markup import show_data
from ..data.model import DataProfile, Move, Moves
from ..data.nodes import reach, values_at
from ..data.paths import Path, Step, keys_in, scope_of, title_of
from ..data.types import CONTAINERS
from ..deciding import locate
from ..deciding.case import Case
from ..deciding.causes import Causes
from ..deciding.decide import decide
from ..model.history import StoredWrapper
from ..model.page import Page
from ..outputs import DICTS
from ..page.limits import CannotSplice
from ..page.markup import to_html
from ..page.tree import parse
from ..policy import Policy
from ..store.state import Output, Version
from ..values.packing import Item
from ..wrapper.induce import learn
from ..wrapper.items import convert_rows
from ..wrapper.model import Wrapper
from ..wrapper.samples import Sample

_SOURCE = (Step("source", MARKUP),)
_MOST_RECORDS = 50  # of an old page


@dataclass(frozen=True)
class MarkupReader:
    scope: Path
    paths: dict[str, Path]  # by field
    wrapper: Wrapper

    @classmethod
    def of(cls, profile: DataProfile, samples: Sequence[Sample]) -> MarkupReader | None:
        """It is learned where old pages showed the values; or else from their JSON, as if they had shown that."""
        plain = [need.path for need in profile.leaves if need.types.isdisjoint(CONTAINERS) and keys_in(need.path)]
        scopes = {path: scope_of(path[:-1] if path[-1].to == "list" else path) for path in plain}
        if not scopes or not samples:
            return None
        scope = Counter(scopes.values()).most_common(1)[0][0]
        paths = {
            title_of(path[len(scope) :]).replace(".", " ").strip('"[]'): path for path in plain if scopes[path] == scope
        }
        for with_data in (False, True):
            learned = learn([own for sample in samples if (own := _example(sample, scope, paths, with_data))])
            if learned and 2 * len(learned.wrapper.present) >= len(paths):
                return cls(scope, paths, learned.wrapper)
        return None

    def read(self, page: Page, policy: Policy) -> tuple[PageData, Moves] | None:
        """The page's JSON with one more source, and the moves that lead there."""
        version = Version(0, DICTS, "examples", "active", "", [], "", [], 1.0)
        source = StoredWrapper(version, self.wrapper, self.wrapper)
        case = Case.without_a_spider(page, [source], (), Output("item"), policy)
        located, needs_recovery = locate.extract(case, changes := Causes(case))
        located = locate.recover(located) if needs_recovery else located
        edits, findings = decide(located, changes).edits, located.recovered.found
        names = {name for edit in edits for name in edit.fields if name in self.paths}
        if 2 * len(names) < len(self.wrapper.present) or not names:
            return None
        rows = convert_rows(self.wrapper, [located.rows[edit.row] for edit in edits], page.base)
        fields, lists = [], {name for name in names if self.paths[name][-1].to == "list"}
        for name in sorted(names):
            new = (*_SOURCE, Step("key", name), *([Step("list")] if name in lists else ()))
            sure, reason = (findings[name].confidence, findings[name].reason) if name in findings else (0.99, "")
            fields.append(Move(self.paths[name], new, round(sure, 3), reason or "the page shows it where it did"))
        records = [Move(self.scope, _SOURCE, 1.0), *(move for move in fields if move.new[-1].to == "list")]
        values = [
            {name: row[name] if name in lists else row[name][0] for name in names if row.get(name)} for row in rows
        ]
        return page.data.with_documents(MARKUP, values), Moves(fields, records)


def _example(sample: Sample, scope: Path, paths: dict[str, Path], with_data: bool) -> Sample | None:
    root = parse(sample.html)
    data, items = PageData.of_page(root), list[Item]()
    for within in list(reach(data, scope, {}))[:_MOST_RECORDS]:
        values = {name: list(values_at(data, path, within)) for name, path in paths.items()}
        items.append(
            {name: own if paths[name][-1].to == "list" else next(iter(own), None) for name, own in values.items()}
        )
    if with_data:
        show_data(root, data, [scope[0].name])
    try:
        html = to_html(root, sample.html) if with_data else sample.html
    except CannotSplice:
        return None
    return Sample.of_items(html, sample.labels.url, items, {}) if items else None
