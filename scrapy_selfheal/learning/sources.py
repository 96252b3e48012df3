"""Links each field of a wrapper to the reads that give its values."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from ..page.text import spread
from ..page.tree import element_of
from ..reads.model import ReadProfile
from ..reads.replay import Replay
from ..values.fields import first_cells_in
from ..wrapper.extract import extract
from ..wrapper.model import Wrapper
from ..wrapper.samples import Sample

_JUDGED_PAGES, _JUDGED_VALUES = 5, 8  # the values are those of one field on one page
_LEAST_VOTES = 0.15  # the share of a field's values; a second selector may serve only its rarer form


def sources_of(wrapper: Wrapper, samples: Sequence[Sample], profiles: Sequence[ReadProfile]) -> dict[str, list[int]]:
    """For each field, the keys of the reads that give its values. A read that holds one by chance is left out."""
    reads = {read.key: read for profile in profiles for read in profile.reads}
    if not reads:
        return {}
    votes: dict[str, Counter[int]] = {model.name: Counter() for model in wrapper.present}
    values: Counter[str] = Counter()
    for sample in spread(samples, _JUDGED_PAGES):
        root = sample.page.root
        replay, rows = Replay(replace(profiles[0], reads=list(reads.values())), root), extract(wrapper, root).rows
        for name, counts in votes.items():
            for cell in spread(first_cells_in(rows, name), _JUDGED_VALUES):
                values[name] += 1
                counts.update(replay.sources(element_of(cell.source), cell.text))
    return {name: _elected(counts, values[name]) for name, counts in votes.items()}


def _elected(votes: Counter[int], values: int) -> list[int]:
    """None of the reads if most values come from elsewhere.

    >>> _elected(Counter({7: 16, 8: 3, 9: 1}), values=20), _elected(Counter({7: 9}), values=20)
    ([7, 8], [])
    """
    if 2 * votes.total() <= values:
        return []
    return sorted(key for key, count in votes.items() if count >= _LEAST_VOTES * values)
