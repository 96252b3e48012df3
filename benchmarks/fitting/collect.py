"""Turns a case into training data: the features of every column and record candidate, with how right each is."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from scrapy_selfheal.labelling.label import Example, label
from scrapy_selfheal.model.page import Page
from scrapy_selfheal.page.records import WHOLE_PAGE, Record, records_at
from scrapy_selfheal.page.renaming import Renaming
from scrapy_selfheal.page.text import squeeze
from scrapy_selfheal.page.tree import PageTree, parse
from scrapy_selfheal.recovery.columns import Column
from scrapy_selfheal.recovery.inputs import Aligned, MatchHistory, MatchInput
from scrapy_selfheal.recovery.joint import FieldChoices
from scrapy_selfheal.recovery.records import propose_lone_record, propose_records
from scrapy_selfheal.recovery.scoring import Array
from scrapy_selfheal.recovery.weighing import choices_of, layout_evidence, weigh
from scrapy_selfheal.restore.outline import Outline
from scrapy_selfheal.restore.plan import Plan
from scrapy_selfheal.values.parsing import magnitude, read_number
from scrapy_selfheal.ways.renamed import RenamedPage
from scrapy_selfheal.wrapper.induce import induce
from scrapy_selfheal.wrapper.items import given_rows
from scrapy_selfheal.wrapper.model import FieldModel, Wrapper
from scrapy_selfheal.wrapper.value_profile import bare_number, measure

from ..cases import html_of, read_case, spider_items
from ..generator import Case, generate
from .damage import Damage

_LARGE = 300_000  # bytes of a page, of which fewer damaged copies are made
GENERATED = 40  # sites in a fit
_FIRST_SEED = 1000  # the benchmarks use lower seeds, so that they judge on sites that the fit has not seen

Items = list[dict[str, Any]]


@dataclass
class JudgedCandidate:
    options: dict[str, FieldChoices]
    quality: dict[str, Array]  # the F1 of each column
    layout: dict[str, float]


@dataclass
class Trial:
    """One wrapper on one page."""

    case: str
    kind: str
    weight: float
    is_list: bool
    names: list[str]
    fills: list[float]
    wanted: dict[str, int]
    candidates: list[JudgedCandidate]
    is_real: bool = True


def all_trials(folders: Sequence[Path], generated: int) -> list[Trial]:
    sources = (*folders, *range(_FIRST_SEED, _FIRST_SEED + generated))
    return [trial for own in Parallel(n_jobs=-1, batch_size=1)(map(delayed(trials_of), sources)) for trial in own]


def trials_of(source: Path | int) -> list[Trial]:
    """From a case's folder, or from the seed of a generated case."""
    real = isinstance(source, Path)
    case = read_case(source) if isinstance(source, Path) else generate(source)
    rng, trials = Random(case.name), []
    directions = [("before", "after"), ("after", "before")] if case.pages["after"] else [("before", "steady")]
    for old, new in directions if real else directions[:1]:
        learned_from = case.pages[old][: None if old == "before" else rng.choice([1, 2, 3, 10])]
        numeric = _numeric_fields(case) if rng.random() < 0.45 else set()
        examples = [
            Example(PageTree(parse(html_of(page)), page.url), _typed(page.items, numeric)) for page in learned_from
        ]
        wrapper = induce(label(examples))
        # Without stored pages there is no alignment.
        outline = Outline(example.page.root for example in examples) if rng.random() < 0.85 else None
        for kind, weight, url, html, items, history in _pages(case, old, new, rng, real):
            given = _typed(spider_items(case, old, html), numeric) if kind == "changed" else []
            page = Page.of_text(url, html)
            aligned = (
                _aligned(page, outline, wrapper) if outline and (kind == "changed" or rng.random() < 0.6) else None
            )
            inputs = MatchInput(wrapper, page.tree, given_rows(wrapper, given), history, aligned=aligned)
            trials.append(_trial(case.name, kind, weight * (1 if old == "before" else 0.7), inputs, items))
            if history is not None:
                history.note_page(inputs.page)
    return [replace(trial, is_real=real) for trial in trials]


def _aligned(page: Page, outline: Outline, wrapper: Wrapper) -> Aligned | None:
    renamed = RenamedPage.by_alignment(page, Plan(), outline, lambda: None)
    return None if renamed.renaming == Renaming() else renamed.aligned(wrapper)


def _numeric_fields(case: Case) -> set[str]:
    """The fields that a spider could have made numbers of."""
    items = [item for pages in case.pages.values() for page in pages for item in page.items]
    return {
        name
        for name in items[0]
        if (values := [item[name] for item in items if item.get(name)])
        and all(
            isinstance(v, str) and len(v) < 25 and measure(v).letters < 0.7 and not measure(v).is_url for v in values
        )
        and all(read_number(v) is not None and magnitude(v) == 1 and v[0] != "0" for v in values)
    }


def _typed(items: Items, numeric: set[str]) -> Items:
    return [{name: v and read_number(v) if name in numeric else v for name, v in item.items()} for item in items]


def _pages(
    case: Case, old: str, new: str, rng: Random, real: bool
) -> Iterator[tuple[str, float, str, str, Items, MatchHistory | None]]:
    pages, history = case.pages[new][: 4 if real else 2], MatchHistory()
    for page in pages:
        yield "changed", 1 / len(pages), page.url, html_of(page), page.items, history
    yield "blind", 0.4, pages[-1].url, html_of(pages[-1]), pages[-1].items, None
    unseen = [(page, new) for page in case.pages[new][-2:]]
    unseen += [(page, old) for page in case.pages["steady"][:2] if old == "before"]
    unseen = [(page, "before" if side == "steady" else side) for page, side in unseen]

    def damage() -> Damage:
        page, side = rng.choice(unseen)
        return Damage(html_of(page), page.items, case.info["selectors"][side], rng)

    damaged = [("emptied", damage().empty()), ("field lost", damage().drop_field())]
    if real:
        damaged += [("restyled", damage().restyle()), ("restyled", damage().rework())]
        damaged += [("restyled", damage().rework().restyle()) for _ in range(2)]
        damaged += [("field lost", damage().drop_field().restyle()), ("field lost", damage().drop_field())]
        damaged += [("emptied", damage().empty().restyle()), ("restyled", damage().into_attribute().restyle())]
    if case.info["shape"] == "list":
        damaged += [("one record", damage().keep_one_record())]
        damaged += [("restyled", damage().thin_field().rework().restyle()) for _ in range(2 * real)]
    else:
        damaged += [("restyled", damage().shuffle().rework().restyle()) for _ in range(2)]
        damaged += [("restyled", damage().group_members().restyle()) for _ in range(2 * bool(case.info.get("many")))]
        records = [item for side in case.pages.values() for page in side for item in page.items]
        for variant in (damage().rework(), damage()):
            if len(others := [item for item in records if item not in variant.items]) > 1:
                damaged.append(("restyled", variant.add_related(rng.sample(others, min(len(others), 4))).restyle()))
    for kind, variant in damaged[:: 1 + len(case.pages[new][0].body) // _LARGE]:
        if kind != "emptied" or not variant.shows_a_copy:
            yield kind, 0.25, "https://example.com/other", variant.html, variant.items, None


def _trial(name: str, kind: str, weight: float, inputs: MatchInput, items: Items) -> Trial:
    wrapper: Wrapper = inputs.wrapper
    wanted = {m.name: Counter(_key(m, v) for item in items for v in m.field.given(item)) for m in wrapper.fields}
    candidates: list[list[Record]] = [[WHOLE_PAGE]]
    if wrapper.records:
        candidates = [records_at(inputs.page, proposal.heads) for proposal in propose_records(inputs)[:4]]
        candidates += propose_lone_record(inputs) if len(items) < 2 else []
    trial = Trial(
        name, kind, weight, bool(wrapper.records), [], [m.original_values.fill for m in wrapper.fields], {}, []
    )
    for records in candidates:
        candidate = weigh(inputs, records)
        rows = [row for per_column in candidate.evidence.values() for row in per_column]
        if rows:
            trial.names = list(rows[0])
            options = choices_of(inputs, candidate, trial.names)
            share = len(candidate.read) / len(records)
            quality = {
                m.name: np.array([_f1(m, c, wanted[m.name], share) for c in candidate.columns[m.name]])
                for m in wrapper.fields
            }
            compact = {
                n: replace(choices, evidence=choices.evidence.astype(np.float32)) for n, choices in options.items()
            }
            trial.candidates.append(JudgedCandidate(compact, quality, layout_evidence(inputs, records)))
    trial.wanted = {name: values.total() for name, values in wanted.items()}
    return trial


def _key(model: FieldModel, text: str) -> str:
    return bare_number(text) if model.field.conversion.kind == "number" else squeeze(text)


def _f1(model: FieldModel, column: Column, wanted: Counter[str], share: float) -> float:
    """A column's F1, estimated from the share of the records that the column covers."""
    given = Counter(_key(model, cell.text) for number in column.slot.cells for cell in column.cells(number))
    right = (given & wanted).total()
    return right and 2 * right / (given.total() + max(share * wanted.total(), right))
