"""Induces a candidate wrapper from samples, and tries it on them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ..labelling.label import Labelling, label
from ..labelling.labelled import Labelled, align_heads, tighten_heads
from ..labelling.schema import Row
from ..page.text import squeeze
from ..wrapper.extract import extract
from ..wrapper.induce import induce
from ..wrapper.model import Wrapper
from .samples import Sample

_REPRODUCED = 0.95
_SOUND = 0.85


@dataclass(frozen=True)
class Candidate:
    wrapper: Wrapper
    agreement: float  # the F1 of its values against the samples' labels

    @property
    def reproduces(self) -> bool:
        return self.agreement >= _REPRODUCED


def learn(samples: Sequence[Sample]) -> Candidate | None:
    """From the items of a spider or a person. None if no value could be found on the pages."""
    labelling = label([sample.example() for sample in samples])
    if not labelling.pages or not labelling.cuts:
        return None
    wrapper = induce(labelling)
    return Candidate(wrapper, _agreement(wrapper, labelling.pages)) if wrapper.fields else None


def relearn(samples: Sequence[Sample], parent: Wrapper) -> Candidate | None:
    """From pages that recovery labelled."""
    pages = [page for sample in samples if (page := sample.labelled())]
    if parent.records:
        align_heads(pages)
    candidate = _from_labels(pages, parent)
    if candidate and not candidate.reproduces:
        # Recovery may have erred on a page or two. The wrapper must then reproduce a clear majority.
        sound = [page for page in pages if _agreement(candidate.wrapper, [page]) >= _SOUND]
        if 0.6 * len(pages) <= len(sound) < len(pages):
            return _from_labels(sound, parent)
    return candidate


def _from_labels(pages: list[Labelled], parent: Wrapper) -> Candidate | None:
    if not pages:
        return None
    cuts = {}
    for model in parent.fields:
        used = Counter(cell.cut for page in pages for row in page.rows for cell in row.get(model.name, ()))
        cuts[model.name] = [cut for cut, _ in used.most_common(3)] or [""]
    if parent.records:
        tighten_heads(pages)
    labelling = Labelling(parent.schema, parent.records is not None, pages, cuts)
    wrapper = induce(labelling, parent)
    return Candidate(wrapper, _agreement(wrapper, pages)) if wrapper.present else None


def reproduces(wrapper: Wrapper, samples: Sequence[Sample]) -> bool:
    """Whether a wrapper already gives exactly what recovery found on these pages."""
    pages = [page for sample in samples if (page := sample.labelled())]
    found = (extract(wrapper, each.page.root) for each in pages)
    return _agreement(wrapper, pages) == 1 and all(each.fits and not each.odd for each in found)


def _agreement(wrapper: Wrapper, pages: Sequence[Labelled]) -> float:
    right = total = 0
    for each in pages:
        found = extract(wrapper, each.page.root)
        rows = dict(zip(found.heads, found.rows, strict=True))
        for head, labelled in zip(each.heads, each.rows, strict=True):
            ours = {name: cells for name, cells in rows.pop(each.page.elements[head], {}).items() if name in labelled}
            given, wanted = _values(ours), _values(labelled)
            right += 2 * (given & wanted).total()
            total += given.total() + wanted.total()
        if each.complete and not wrapper.selective:
            total += sum(_values(row).total() for row in rows.values())
    return right / (total or 1)


def _values(row: Row) -> Counter[tuple[str, str]]:
    return Counter((name, squeeze(cell.text)) for name, cells in row.items() for cell in cells)
