"""Sets what was done to a page before its callback beside what the callback then gave."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from ..restore.plan import is_reads, served_output
from ..store.state import Output, State
from ..values.packing import Item, is_blank, values_at
from .compare import Edit
from .history import OutputHistory
from .layouts import gaps, is_whole
from .page import CrawledPage
from .result import OutputResult, Restoration, Verdict


def settled_outputs(restoration: Restoration, page: CrawledPage) -> set[str]:
    """The outputs for which the callback had all that it needs, so that nothing is filled in."""
    if not restoration.html:
        return set()
    old = restoration.layout
    whole = {name for name in page.outputs if not gaps(old, page, name) and not page.raised}
    restored = {served_output(result.output) for result in restoration.results if result.restored}
    if any(result.restored == "renamed" for result in restoration.results):
        restored |= set(old.outputs)
        if not old.reads and is_whole(old, page):
            restored |= old.filled.keys()
    has_failed = page.raised and not page.raised_on_purpose
    is_read = (restoration.is_complete and not has_failed) or (not old.reads and is_whole(old, page))
    # What it leaves out or raises on a page that it can read is its own choice.
    restored |= restoration.settled
    if page.code.fingerprint != old.code:
        return whole | (restored if is_read else restored & page.outputs.keys())
    return whole | {name for name in restored if is_read and not gaps(old, page, name)}


def verified(
    restoration: Restoration,
    page: CrawledPage,
    results: Sequence[OutputResult],
    state: State,
    histories: Mapping[str, OutputHistory],
) -> list[OutputResult]:
    """`results` are those of the outputs that were not settled, from the real page."""
    is_refused = bool(restoration.html) and page.raised and not page.outputs
    unsure = restoration.unsure.union(served_output(own.output) for own in restoration.results if is_refused)
    results = [_unless_guessed(result) if result.output in unsure else result for result in results]
    troubled = {result.output for result in results if result.incident}
    failures = [
        result
        for result in restoration.results
        if result.incident in ("failure", "no data") and is_reads(result.output)
        if served_output(result.output) not in troubled
    ]
    if not restoration.html:
        failed = {served_output(result.output) for result in failures}
        return [*(result for result in results if result.output not in failed), *failures]
    restored = {
        result.output: _with_output(result, restoration, page, _left_blank(result, page, state, histories))
        for result in restoration.results
        if result.restored
    }
    served = set(map(served_output, restored))
    kept = []
    for result in results:
        # Beside what the callback gave on a restored page, a record that it left out may be one that it filters.
        adds_to_items = result.created and result.output in page.outputs and not page.raised
        if result.output not in served or (result.edits and not adds_to_items):
            before = restored.pop(result.output, None)
            kept.append(replace(result, teaches=False, fields={**(before.fields if before else {}), **result.fields}))
    filled = {result.output for result in kept if result.edits and result.verdict == Verdict.HEALED}
    restored = {
        name: replace(result, verdict=Verdict.HEALED, lacking={}) if served_output(name) in filled else result
        for name, result in restored.items()
        if result.edits or served_output(name) not in filled
    }
    return [*restored.values(), *kept, *(result for result in failures if result.verdict == Verdict.FAILED)]


def _unless_guessed(result: OutputResult) -> OutputResult:
    """Items that lack what the callback computes are worth making only of records that its reads agree on."""
    is_partial = any(share == 1 and name not in result.fields for name, share in result.lacking.items())
    new = [edit for edit in result.edits if edit.is_new and is_partial]
    return result.without(new, "not re-created: the callback computes its items from texts that we cannot find again")


def _left_blank(
    result: OutputResult, page: CrawledPage, state: State, histories: Mapping[str, OutputHistory]
) -> set[str]:
    """The fields that the spider leaves out by choice, or that good crawls did not always have."""
    served = served_output(result.output)
    withheld = state.outputs[served].withheld if served in state.outputs else []
    optional = (key for old in state.layouts for key in old.filled.get(served, ()) if state.may_lack(served, key))
    return histories.get(served, OutputHistory()).given_up(state, page).union(withheld, optional)


def _with_output(
    result: OutputResult, restoration: Restoration, page: CrawledPage, withheld: Collection[str]
) -> OutputResult:
    old, served = restoration.layout, served_output(result.output)
    if page.raised_on_purpose and restoration.is_complete:
        return result
    if page.raised and not page.outputs:
        failure = OutputResult.failure(result.output, "the page was restored, but the callback raised on it")
        return replace(failure, fields=restoration.lost.paths, sample=result.sample) if restoration.lost else failure
    if not page.outputs and not old.reads and result.restored != "paths":
        return OutputResult.failure(served, "old names were put back, but the callback still gave nothing")
    is_choice = restoration.is_complete and page.code.fingerprint != old.code  # the audit tells of that, once
    lost = {} if is_choice else gaps(old, page, served)
    lacking = {**result.lacking, **{key: share for key, share in lost.items() if key not in withheld}}
    return replace(
        result,
        verdict=Verdict.PARTLY_HEALED if lacking or page.raised else result.verdict,
        lacking=lacking,
        detail="the callback raised on the restored page" if page.raised else result.detail,
        trusted=result.trusted and not page.raised,
    )


def edits_by_output(result: OutputResult, items: Sequence[Item]) -> list[Edit | None]:
    """For each thing that a callback gave on a restored page, the edit that it owes something to."""
    corrections = {edit.index: edit for edit in result.edits if not edit.is_new}
    ordered: list[Edit | None] = []
    for index in range(-1, len(items) - result.created):
        ordered += [corrections.get(index)] if index >= 0 else []
        ordered += [edit for edit in result.edits if edit.is_new and edit.index == index]
    if len(ordered) != len(items) or result.records != len(items):  # the callback filters, splits or merges records
        fields = list(dict.fromkeys(name for edit in result.edits for name in edit.fields))
        held = ([name for name in fields if name not in item or not is_blank(item[name])] for item in items)
        ordered = [Edit(0, {}, own, "", is_new=bool(result.created)) if own or result.created else None for own in held]
    if not is_reads(result.output):
        return ordered
    # We do not see which fields the callback makes of a read, unless it has the name of one.
    return [
        edit
        if edit is None or (not edit.is_new and edit.fields and item.keys() >= set(edit.fields))
        else replace(edit, fields=[key for key, value in item.items() if not is_blank(value)])
        for edit, item in zip(ordered, items, strict=True)
    ]


def lacking_fields(item: Item, required: Collection[str], output: Output | None) -> list[str]:
    """Those of the fields that the user requires which such items have, and this one has not."""
    keys = {*item, *(output.blank if output else ())}
    return sorted(
        name for name in required if name.split(".")[0] in keys and not values_at(item, tuple(name.split(".")))
    )
