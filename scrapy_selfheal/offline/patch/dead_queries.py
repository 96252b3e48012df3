"""Finds the queries that give nothing on the changed pages, though they should."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...page.fingerprints import class_digests
from ...page.tree import parse
from ...patching.wanted import ChangedPage, Reads, results_of
from ...patching.written import WrittenQuery
from ...proof.model import EvidenceKind
from ...reads.model import Read
from ...reads.replay import Replay
from ..job import TrialResult
from ..stored_pages import StoredPages


def lost_reads(stored: StoredPages, reads: Reads, pages: Sequence[ChangedPage]) -> Iterator[Read]:
    """The reads that used to give something, and now give nothing even on the restored pages.

    An optional one may only have had nothing to give. It counts if something shows that it is broken.
    """
    empty = [
        read for key, read in reads.by_key.items() if read.usual.results and _is_first_empty(reads.chain(key), pages)
    ]
    return (read for read in empty if _is_broken(read, stored, reads, pages))


def _is_broken(read: Read, stored: StoredPages, reads: Reads, pages: Sequence[ChangedPage]) -> bool:
    if read.usual.least_fill or read.key in _moved_or_lost(stored) or _names_what_is_gone(read, stored, pages):
        return True
    return any(Replay.of(reads.by_key.values(), root)[read.key].gives_any for root in stored.old_forms_of(pages))


def _is_first_empty(keys: Sequence[int], pages: Sequence[ChangedPage]) -> bool:
    """Whether the last read of a chain gives nothing on any page, though the one that it is made on does."""
    if any(results_of(page.wanted, keys) for page in pages):
        return False
    return len(keys) == 1 or any(results_of(page.wanted, keys[:-1]) for page in pages)


def _moved_or_lost(stored: StoredPages) -> set[int]:
    """The keys of the reads whose values, as known pages have shown, are not where they were."""
    translation = stored.repairs.translation
    rules = (rule for rule in (translation.all_rules if translation else ()) if not rule.may_be_given_up)
    return {
        rule.read
        for rule in rules
        if rule.evidence.kind == EvidenceKind.LOST or (rule.places and all(place.xpath for place in rule.places))
    }


def _names_what_is_gone(read: Read, stored: StoredPages, pages: Sequence[ChangedPage]) -> bool:
    """Whether each way of a query goes through a class or an id that every old page had, and no changed one has."""

    def is_gone(name: str) -> bool:
        was_everywhere = all(class_digests([name]) <= layout.usual_names for layout in stored.layouts)
        holders = "//*[contains(@class, $name) or contains(@id, $name)]"
        return was_everywhere and not any(page.tree.root.xpath(holders, name=name) for page in pages)

    return all(any(map(is_gone, way.words)) for way in WrittenQuery.of(read).alternatives)


def idle_new_reads(stored: StoredPages, given: Sequence[TrialResult]) -> list[Read]:
    """The reads that an edit has brought, and that give nothing on any page. `given` must have recorded its reads."""
    recorded = {read.xpath for read in stored.recorded_reads.values()}
    made = {key: read for result in given for key, read in result.reads.items()}
    replays = [Replay.of(made.values(), parse(page.html)) for page in stored.pages]
    new = (read for read in made.values() if read.xpath not in recorded)
    return [read for read in new if not any(replay[read.key].gives_any for replay in replays)]
