"""Trouble that no wrapper has judged, and that shows in a page's output alone. Nothing is edited for it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from ..page.text import fold
from ..policy import LONG_RUN, PROVEN
from ..restore.misreadings import Misreading
from ..restore.plan import served_output
from ..store.stand_ins import NOTICE
from ..store.state import FieldReport, State, output_kind
from ..values.packing import Item, examples, leaves, size_of
from ..values.parsing import read_number
from .correcting import CHANGES
from .history import OutputHistory
from .layouts import layouts_for, lost_keys
from .no_data import obstacle
from .page import CrawledPage
from .result import Doubt, OutputResult, Restoration, Verdict


def raises(page: CrawledPage) -> str:
    """How it is noted that a spider did so from the start."""
    return f"raises {page.code.fingerprint}"


def loss(
    page: CrawledPage, restoration: Restoration | None, state: State, histories: Mapping[str, OutputHistory]
) -> OutputResult | None:
    """Of a page on which nothing else was found amiss."""
    layouts = layouts_for(state, page)
    if not layouts:
        return None
    old = next((old for old in layouts if page.outputs.keys() >= set(old.outputs)), layouts[0])
    name = next(iter(sorted(old.outputs or old.filled, key=output_kind)))
    if page.code.fingerprint not in (old.code, *old.heirs) or page.raised_on_purpose:
        return None
    history = histories.get(name) or OutputHistory()
    if restoration and restoration.lost and (result := _of_data(restoration, page, state, history)):
        return result
    is_new_exception = page.raised and bool(state.crawls) and raises(page) not in state.accepted
    return _raised(name, page) if is_new_exception else None


def _of_data(restoration: Restoration, page: CrawledPage, state: State, history: OutputHistory) -> OutputResult | None:
    """A path that is lost matters if the output shows it, or if the callback has had it on many records."""
    old, lost = restoration.layout, restoration.lost
    assert lost
    if lost.is_notice and not page.outputs:
        doubt = Doubt(LONG_RUN, is_suspect=False)
        return OutputResult(
            served_output(old.data_output), Verdict.NO_DATA, incident="no data", doubt=doubt, detail=NOTICE
        )
    keys = [key for name in page.outputs for key in lost_keys(old, page, name)]
    is_harmed = page.is_silent or bool(keys)
    if not lost.paths or not (is_harmed or (lost.is_proven and state.crawls)):
        return None
    if page.is_markup and page.is_silent and (history.layouts or obstacle(page.tree)):
        return None  # what it stands in for has been judged
    if page.is_silent:
        gave = "raised" if page.raised else "gave nothing"
    else:
        gave = f"gave no {', '.join(keys)}" if keys else "may lack a value"
    result = OutputResult.failure(old.data_output, f"its JSON has changed, and the callback {gave}")
    return replace(result, doubt=Doubt(LONG_RUN), fields=lost.paths, lacking=dict.fromkeys(keys, 1.0), refused=False)


def _raised(name: str, page: CrawledPage) -> OutputResult:
    if given := sum(map(len, page.outputs.values())):
        detail = f"the callback raised after {given} of its outputs, and the rest of the page is lost"
        return OutputResult.failure(name, detail)
    return replace(OutputResult.failure(name, "the callback raised"), doubt=Doubt(LONG_RUN))


def misread(restoration: Restoration, page: CrawledPage, may_be_mended: bool) -> OutputResult | None:
    """Of a page that misleads its callback. A spider that has just been mended is right, unless its items show else."""
    reports = dict(_misread(restoration, page, may_be_mended))
    if not reports:
        return None
    name = min(restoration.layout.outputs or restoration.layout.filled, key=output_kind)
    sample = page.sample(page.outputs.get(name, []))
    return OutputResult(name, incident="content", shifts=("context",), fields=reports, sample=sample)


def _misread(restoration: Restoration, page: CrawledPage, may_be_mended: bool) -> Iterator[tuple[str, FieldReport]]:
    """What misleads the callback and was left in the page, as far as it matters."""
    old, why = restoration.layout, "the spider's values may be wrong"
    has_same_reads = page.reads is None or page.reads.keys() <= {read.key for read in old.reads}
    for device in restoration.misled.devices if old.reads and has_same_reads else ():
        yield device, FieldReport("kept", reason=why, change=CHANGES[device])
    for found in restoration.misled.misreadings:
        if page.reads is None or found.read.key in page.reads:
            items = ((item, old.filled.get(name, ())) for name, own in page.outputs.items() for item in own)
            key = next((key for item, keys in items if (key := _holder(found, item, keys))), "")
            made = (page.reads or {}).get(found.read.key, found.read)
            is_certain = bool(found.in_front) and made.takes_first
            is_likely = found.is_taken and made.takes_first == found.read.takes_first and not may_be_mended
            if key or is_certain or is_likely:
                report = FieldReport("kept", new=examples(found.texts) if key else [], reason=why, change=found.change)
                yield key or found.read.css or found.read.xpath, report


def _holder(found: Misreading, item: Item, keys: Collection[str]) -> str:
    """The key, of those that items always have, under which an item has what a read should not have given."""
    texts, numbers = set(map(fold, found.texts)), {size_of(read_number(text)) for text in found.texts} - {None}
    values = [(path[0], value) for path, value in leaves(item) if path and path[0] in keys]
    for key, value in values:
        if fold(value) in texts if isinstance(value, str) else size_of(value) in numbers:
            return key
    words: Sequence[str] = [fold(value) for _, value in values if isinstance(value, str) and "/" not in value]
    is_record = len("".join(words)) > PROVEN and any(all(word in text for word in words) for text in texts)
    return values[0][0] if is_record else ""
