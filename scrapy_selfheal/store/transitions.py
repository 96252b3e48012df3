"""What crawls change in a state: versions, incidents, samples and layouts.

Each function changes a State, and may run again on a newer one. What a person changes is in `decisions`.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from ..changes import ChangeKey
from ..outputs import Subject
from ..page.text import digest
from ..proof.model import Proof
from ..reads.model import Read
from ..values.addresses import AddressShape, with_shapes
from ..wrapper.samples import MOST_SAMPLES
from .state import (
    AUDIT,
    MOST_OUTPUTS,
    FieldReport,
    Incident,
    IncidentKind,
    KeptSamples,
    Method,
    SampleRef,
    Setback,
    State,
    Version,
    now,
)

_MOST_KEPT = 2 * MOST_SAMPLES  # samples that wait to be learned from, for each output
_MOST_HEIRS = 4  # edits of a spider that a layout remembers
_SHIFTS = ("context", "structure", "content")  # in the order in which an incident lists them


def set_repair(incident: Incident, repair: Version | None) -> None:
    """Give an incident its repair, or none. It counts as repaired only while that is in use and gives whole items."""
    incident.repair = repair.number if repair else None
    incident.resolution = ""
    if repair is None:
        incident.status = "open"
    elif repair.status == "pending":
        incident.status = "awaiting approval"
    elif incident.lacking or any(report.is_proposal for report in incident.fields.values()):
        incident.status = "open"
    else:
        incident.status = "repaired"


def close(incident: Incident, resolution: str) -> Incident:
    incident.status, incident.resolution = "closed", resolution
    return incident


def promote(state: State, draft: Version, known: Collection[str], replaces: Collection[str]) -> Version | None:
    """Add a version that a crawl has learned, unless another worker was first.

    `known` and `replaces` name wrappers: those that do not make this one needless, and those whose place it takes.
    """
    rivals = state.live(draft.subject)
    for old in rivals:
        if (old.blob, old.code) == (draft.blob, draft.code):
            old.sources = draft.sources or old.sources
            return None
    if _was_rejected(draft, state) or _is_forestalled(draft, rivals, known):
        return None
    version = _succeed([old for old in rivals if old.blob in replaces], draft, state)
    _tie_to_its_cause(version, state)
    return version


def _was_rejected(draft: Version, state: State) -> bool:
    """Whether a person has rolled back this very repair."""
    return draft.is_repair and any(old.blob == draft.blob and old.status == "rolled back" for old in state.versions)


def _is_forestalled(draft: Version, rivals: list[Version], known: Collection[str]) -> bool:
    """Whether another worker has meanwhile added a version for the same purpose."""
    unknown = (rival for rival in rivals if rival.blob not in known)
    return any((rival.learned_from, rival.incident) == (draft.learned_from, draft.incident) for rival in unknown)


def _succeed(replaced: list[Version], draft: Version, state: State) -> Version:
    """Add the draft in the place of other versions. One that waits for approval leaves those in use as they are."""
    for old in replaced:
        if draft.status == "active" or old.status == "pending":
            old.status = "retired"
    state.last_version += 1
    parent = replaced[0].number if replaced else draft.parent
    version = replace(_with_inheritance(draft, replaced), number=state.last_version, created=now(), parent=parent)
    state.versions.append(version)
    return version


def _with_inheritance(draft: Version, replaced: list[Version]) -> Version:
    """The draft, with what earlier drafts of the same kind have found out about the same spider."""
    lineage = [draft, *(old for old in replaced if (old.learned_from, old.code) == (draft.learned_from, draft.code))]
    return replace(
        draft,
        healed=sorted({name for version in lineage for name in version.healed}),
        overrides=sorted({name for version in lineage for name in version.overrides}),
        adds_records=any(version.adds_records for version in lineage),
        keeps_records=all(version.keeps_records for version in lineage),
    )


def _tie_to_its_cause(version: Version, state: State) -> None:
    """Make sure that the state has a new version's output, and that a repair's incident knows of it."""
    if version.subject.is_direct:  # the page type may have been forgotten meanwhile
        state.output(version.output)
    if version.is_repair and (incident := state.incident(version.incident)):
        set_repair(incident, version)


def keep_samples(empty: KeptSamples, count: int, state: State, refs: list[SampleRef]) -> None:
    """Keep pages to learn from later.

    The first `count` are samples, and the others bare. The oldest go where there are too many.
    """
    nothing = replace(empty, samples=[], bare=[], tags=0)
    old = next((kept for kept in state.unlearned if _is_same_batch(kept, empty)), nothing)
    samples = list(dict.fromkeys([*old.samples, *refs[:count]]))
    newest = samples[-_MOST_KEPT:]
    tags = (empty.tags + old.tags) * len(newest) // max(len(samples), 1)
    new = replace(empty, samples=newest, bare=refs[count:] or old.bare, tags=tags)
    state.unlearned = [*(kept for kept in state.unlearned if kept is not old), new]


def drop_samples(learned: KeptSamples, state: State, _: list[SampleRef]) -> None:
    """Forget the samples that have been learned from. Those that another worker has added meanwhile stay."""
    left = []
    for kept in state.unlearned:
        if _is_same_batch(kept, learned):
            kept = replace(kept, samples=[ref for ref in kept.samples if ref not in learned.samples])
        if kept.samples:
            left.append(kept)
    state.unlearned = left


def _is_same_batch(one: KeptSamples, other: KeptSamples) -> bool:
    return (one.output, one.code) == (other.output, other.code)


def replace_blob(old: str, new: str, state: State, _: list[SampleRef]) -> None:
    """Point the versions that have one wrapper at another, such as the same with its classifier."""
    for version in state.versions:
        if version.blob == old:
            version.blob = new


def accept(changes: Iterable[ChangeKey], state: State, _: list[SampleRef]) -> None:
    """Note changes that are not to count as trouble."""
    state.accepted = list(dict.fromkeys([*state.accepted, *changes]))


def add_proof(proof: Proof, state: State, _: list[SampleRef]) -> None:
    """Note a proof, in place of an earlier one of the same change."""
    others = (old for old in state.proofs if (old.layouts, old.new_names) != (proof.layouts, proof.new_names))
    state.proofs = [*others, proof]


def drop_proofs(state: State, _: list[SampleRef]) -> None:
    """Forget the proofs and setbacks once no change is left.

    The next must be proven anew, and every way of restoring has its chance again.
    """
    if all(incident.status == "closed" for incident in state.incidents):
        state.proofs, state.setbacks = [], []


def add_setback(setback: Setback, state: State, _: list[SampleRef]) -> None:
    """Note a setback, and forget those of other versions of the spider."""
    others = (old for old in state.setbacks if old.code == setback.code and not old.repeats(setback))
    state.setbacks = [*others, setback]


def drop_setback(setback: Setback, state: State, _: list[SampleRef]) -> None:
    """Forget a setback, as its ways have worked after all."""
    state.setbacks = [old for old in state.setbacks if not old.repeats(setback)]


def add_wall(content: int, state: State, _: list[SampleRef]) -> None:
    """Note the content digest of a page that stood in for many."""
    state.walls = list(dict.fromkeys([*state.walls, content]))


def add_addresses(output: str, shapes: Sequence[AddressShape], state: State, _: list[SampleRef]) -> None:
    """Note the shapes of the addresses that healthy pages gave for an output."""
    if output in state.addresses or len(state.addresses) < MOST_OUTPUTS:
        state.addresses[output] = with_shapes(state.addresses.get(output, []), shapes)


def take_over(old: State, state: State, _: list[SampleRef]) -> None:
    """Start the page type of a site that has moved here with all that is known of the old one."""
    if not state.last_version and not state.layouts:  # or another worker was quicker
        copy = deepcopy(old)
        copy.incidents = [incident for incident in copy.incidents if incident.repair]
        for name in set(copy.__struct_fields__) - {"spider", "callback", "site"}:
            setattr(state, name, getattr(copy, name))


@dataclass(frozen=True)
class Sighting:
    """What one page shows of an incident."""

    key: str
    subject: Subject
    kind: IncidentKind
    url: str
    detail: str
    fields: dict[str, FieldReport]
    shifts: Sequence[str]
    lacking: list[str]
    broken: int | None  # the number of the version whose layout has changed
    restored: Method | None = None
    part_of: str = ""  # the key of another part of the same change
    suspends: str = ""


def incident_key(state: State, subject: Subject, kind: IncidentKind) -> str:
    """The key under which trouble of this kind is recorded.

    A subject has one incident of each kind without a repair. A change after a repair is a new one.
    """
    for incident in state.incidents:
        is_unrepaired = incident.status == "awaiting approval" or (incident.status == "open" and not incident.repair)
        if (incident.subject, incident.kind) == (subject, kind) and is_unrepaired and incident.key != AUDIT:
            return incident.key
    repairs = [version.number for version in state.versions if version.subject == subject and version.is_repair]
    return f"{digest(f'{subject.output}{subject.via} {kind} {max(repairs, default=0)}'):08x}"


def record(sighting: Sighting, state: State, samples: list[SampleRef]) -> Incident:
    """Open an incident, open it again, or add to it. `samples` are the page, and the page as it was restored."""
    sibling = state.incident(sighting.part_of)
    incident = state.incident(sighting.key) or _add_incident(sighting, state, is_new_change=sibling is None)
    if incident.key == AUDIT:
        _start_audit_anew(incident, sighting)
    if incident.status == "closed":
        if sibling:
            incident.number = sibling.number
        _open(incident, state)
    if incident.sample is None:
        _set_example(incident, sighting, state, samples)
    incident.fields.update(_new_reports(incident, sighting))
    incident.shifts = [shift for shift in _SHIFTS if shift in (*incident.shifts, *sighting.shifts)]
    incident.seen = now()
    set_lacking(incident.key, sorted({*incident.lacking, *sighting.lacking}), state, [])
    return incident


def _add_incident(sighting: Sighting, state: State, is_new_change: bool) -> Incident:
    """It starts closed, and is then opened like one that has come back."""
    if is_new_change:
        state.last_incident += 1
    output, via = sighting.subject.output, sighting.subject.via
    incident = Incident(state.last_incident, sighting.key, output, sighting.kind, "closed", "", now(), now(), via=via)
    state.incidents.append(incident)
    return incident


def _start_audit_anew(incident: Incident, sighting: Sighting) -> None:
    """Each audit says all that there is to say."""
    incident.kind, incident.output = sighting.kind, sighting.subject.output
    incident.fields, incident.sample = {}, None
    if sighting.suspends or not incident.needs_person:
        incident.suspends = sighting.suspends


def _open(incident: Incident, state: State) -> None:
    repairs = [version for version in state.versions if version.incident == incident.key and version.is_live]
    incident.lacking = []
    if repairs:
        set_repair(incident, repairs[-1])
    else:  # this time it may be another change
        set_repair(incident, None)
        incident.fields, incident.shifts, incident.sample, incident.opened = {}, [], None, now()


def _set_example(incident: Incident, sighting: Sighting, state: State, samples: list[SampleRef]) -> None:
    """Give an incident the page that shows it, and a page from before the change."""
    incident.url, incident.detail, incident.restored = sighting.url, sighting.detail, sighting.restored
    incident.sample, incident.restored_page = _first(samples), _first(samples[1:])
    taught = (version for version in state.active(incident.subject) if not version.is_repair)
    if broken := state.version(sighting.broken) or next(taught, None):
        incident.old_version, incident.before = broken.number, _first(broken.samples)
    else:
        incident.before = _first(ref for layout in reversed(state.layouts) for ref in layout.samples)


def _first(refs: Iterable[SampleRef]) -> SampleRef | None:
    return next(iter(refs), None)


def is_news(incident: Incident, sighting: Sighting) -> bool:
    """Whether a sighting would add anything to an incident's fields."""
    return bool(_new_reports(incident, sighting)) or not set(incident.lacking).issuperset(sighting.lacking)


def _new_reports(incident: Incident, sighting: Sighting) -> dict[str, FieldReport]:
    return {name: new for name, new in sighting.fields.items() if _tells_more(new, incident.fields.get(name))}


def _tells_more(new: FieldReport, old: FieldReport | None) -> bool:
    """A field that one page lacked may be found, or proposed, on the next."""
    if old is None:
        return True
    if not old.is_missing:
        return False
    return bool(new.confidence) or (new.is_proposal and not old.is_proposal)


def set_lacking(key: str, lacking: list[str], state: State, _: list[SampleRef]) -> None:
    """Note the fields that an incident's healed items lack, which decides whether it counts as repaired."""
    incident = state.incident(key)
    if incident and incident.status != "closed" and incident.lacking != lacking:
        incident.lacking = lacking
        if repair := state.version(incident.repair):
            set_repair(incident, repair)


def last_seen(incident: Incident) -> tuple[str, str, int]:
    """A mark that changes whenever a crawl meets the incident."""
    return incident.key, incident.seen, incident.pages


def close_unless_seen(last: tuple[str, str, int], resolution: str, state: State, _: list[SampleRef]) -> list[Incident]:
    """Close an incident, unless another worker has met it since `last`."""
    unseen = [incident for incident in state.incidents if last_seen(incident) == last and incident.status != "closed"]
    return [close(incident, resolution) for incident in unseen]


def close_as_mended(last: tuple[str, str, int], resolution: str, state: State, _: list[SampleRef]) -> list[Incident]:
    """Close an incident that no worker has met since `last`, and retire the wrappers for the spider's former reads.

    It is one step, so that a worker who still needs those wrappers keeps them.
    """
    closed = close_unless_seen(last, resolution, state, [])
    for incident in closed:
        if not incident.subject.is_direct:
            retire(incident.subject, state, [])
    return closed


def change_layout(key: str, state: State, _: list[SampleRef], **changes: Any) -> None:
    """Give new values to some fields of the layout with this key."""
    state.layouts = [replace(layout, **changes) if layout.key == key else layout for layout in state.layouts]


def rename_code(former: str, code: str, strings: frozenset[int], state: State, _: list[SampleRef]) -> None:
    """Know a spider by its fingerprint, where a store of format 1 has the hash of all its words."""

    def renamed(name: str) -> str:
        return name.replace(former, code)

    for holder in (state, *state.versions, *state.outputs.values()):
        holder.code = renamed(holder.code)  # type: ignore[attr-defined]
    state.unlearned = [replace(kept, code=renamed(kept.code)) for kept in state.unlearned]
    state.accepted = [replace(change, detail=renamed(change.detail)) for change in state.accepted]
    for n, layout in enumerate(state.layouts):
        if former in (layout.code, *layout.heirs):
            heirs = {renamed(heir): reads for heir, reads in layout.heirs.items()}
            state.layouts[n] = replace(layout, code=renamed(layout.code), heirs=heirs, strings=strings)


def add_heir(key: str, code: str, gained: list[Read], state: State, _: list[SampleRef]) -> None:
    """Note that an edited spider still needs a layout. `gained` are the reads that it makes besides."""
    for n, layout in enumerate(state.layouts):
        if layout.key == key:
            heirs = [*layout.heirs.items(), (code, gained)]
            state.layouts[n] = replace(layout, heirs=dict(heirs[-_MOST_HEIRS:]))


def retire(subject: Subject, state: State, _: list[SampleRef]) -> None:
    """Retire a subject's versions and close its incidents, as the spider no longer gives that output."""
    state.unlearned = [kept for kept in state.unlearned if Subject(kept.output) != subject]
    for version in state.active(subject):
        version.status = "retired"
    for incident in state.incidents:
        if incident.subject == subject and incident.status != "closed":
            close(incident, "the spider no longer gives this output")
