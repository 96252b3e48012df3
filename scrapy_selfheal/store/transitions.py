"""Every change of status, of a version or an incident.

Each function changes a State, and may run again on a newer one.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from ..changes import ChangeKey
from ..outputs import Subject, output_kind
from ..page.text import digest
from ..proof.model import Proof
from ..reads.model import Read
from ..values.addresses import AddressShape, with_shapes
from ..wrapper.samples import MOST_SAMPLES
from .stand_ins import BLOCKS
from .state import (
    AUDIT,
    MOST_OUTPUTS,
    FieldReport,
    Incident,
    IncidentKind,
    KeptSamples,
    Method,
    Output,
    SampleRef,
    State,
    Version,
    now,
)

_MOST_KEPT = 2 * MOST_SAMPLES
_MOST_HEIRS = 4


class Refused(Exception):
    """The decision does not fit the state. The message says why."""


def version_numbered(state: State, number: int) -> Version:
    if version := state.version(number):
        return version
    raise Refused(f"{state.name} has no version {number}. Its versions: {_numbers(state.versions)}.")


def incident_numbered(state: State, number: int | None, fields: Collection[str] = ()) -> Incident:
    """Its main part, or the one with these fields. With no number: the newest that needs a person, or the newest."""
    wanted = number or max((each.number for each in state.waiting or state.incidents), default=0)
    if not wanted:
        raise Refused(f"{state.name} has had no incident.")
    if not state.parts(wanted):
        raise Refused(f"{state.name} has no incident {number}. Its incidents: {_numbers(state.incidents)}.")
    return max(state.parts(wanted), key=lambda part: _fields_of(state, part.subject).issuperset(fields))


def _fields_of(state: State, subject: Subject) -> set[str]:
    return {name for version in state.active(subject) for name in version.fields}


def _numbers(things: Sequence[Version] | Sequence[Incident]) -> str:
    return ", ".join(dict.fromkeys(str(each.number) for each in things)) or "none"


def approve(state: State, number: int | None) -> list[Version]:
    """Put a version to use, even one that was rolled back or retired. With no number: all that wait."""
    waiting = [each for each in state.versions if each.status == "pending"]
    versions = waiting if number is None else [version_numbered(state, number)]
    if not versions:
        raise Refused(f"No version of {state.name} waits for approval.")
    for version in versions:
        if version.status == "active":
            raise Refused(f"Version {version.number} of {state.name} is already in use.")
        for other in state.active(version.subject):
            if _is_revision(version, other):
                other.status = "retired"
        if version.status == "rolled back":
            _close_failures_since(state, version)
        version.status = "active"
        _mark_repaired(state, version, version.incident)
    return versions


def approve_proposals(state: State, fields: Collection[str]) -> list[str]:
    """From the next crawl on, heal these fields with the values that were proposed for them; with none named, all.

    Returns their names.
    """
    if unknown := set(fields).difference(name for incident in state.incidents for name in incident.proposed):
        raise Refused(f"{state.name} has no proposal for {', '.join(sorted(unknown))}.")
    approved = []
    for incident in state.incidents:
        for name in (name for name in incident.proposed if name in fields or not fields):
            _accept_reports([incident.fields.pop(name)], state)
            approved.append(name)
    # The repairs were made without these fields, so the next crawl makes them anew.
    for version in state.active() if approved else ():
        if version.learned_from == "repair":
            version.status = "retired"
            for incident in (incident for incident in state.incidents if incident.repair == version.number):
                if incident.status != "closed":
                    _set_repair(incident, None)
    return list(dict.fromkeys(approved))


def _is_revision(one: Version, other: Version) -> bool:
    """Whether one took the other's place. A repair stands beside the version that it was repaired from."""
    related = one.parent == other.number or other.parent == one.number
    return related and one.is_repair == other.is_repair and one.incident == other.incident


def _close_failures_since(state: State, version: Version) -> None:
    """Pages fail while their repair is rolled back, and that is an incident of its own."""
    cause = state.incident(version.incident)
    for incident in state.incidents if cause else ():
        later = cause is not None and incident.number >= cause.number and incident.key != AUDIT
        if later and (incident.subject, incident.kind, incident.status) == (version.subject, "failure", "open"):
            close(incident, f"version {version.number} was approved")


def _mark_repaired(state: State, version: Version, key: str) -> None:
    """Only a crawl can clear a failed audit."""
    if version.is_repair and key != AUDIT and (incident := state.incident(key)) and incident.status != "closed":
        _set_repair(incident, version)


def _set_repair(incident: Incident, repair: Version | None) -> None:
    """An incident is repaired only while a repair is in use, and gives whole items."""
    incident.repair, incident.resolution = repair.number if repair else None, ""
    if repair and repair.status == "pending":
        incident.status = "awaiting approval"
    else:
        incident.status = "repaired" if repair and not incident.lacking and not _has_proposals(incident) else "open"


def _has_proposals(incident: Incident) -> bool:
    return any(report.is_proposal for report in incident.fields.values())


def roll_back(state: State, number: int | None) -> tuple[Version, Version | None]:
    """Take a version out of use; with no number, the newest repair. Also returns the version that is back in use."""
    version = _newest_repair(state) if number is None else version_numbered(state, number)
    if version.status not in ("active", "pending"):
        raise Refused(f"Version {version.number} of {state.name} is not in use: it was {version.status}.")
    parent = state.version(version.parent)
    # An earlier draft of the same automatic repair holds the same mistake.
    restores = parent and parent.status == "retired" and version.status == "active" and version.learned_from != "repair"
    restored = parent if restores else None
    if not restored and not version.is_repair and state.active(version.subject) == [version]:
        raise Refused(f"Version {version.number} is all that {state.name} has for its output: `forget` it instead.")
    version.status = "rolled back"
    if restored:
        restored.status = "active"
    standing = [each for each in state.active(version.subject) if each.is_repair and each.incident == version.incident]
    for incident in state.incidents:
        if incident.repair == version.number and incident.status != "closed":
            _set_repair(incident, standing[-1] if standing else None)
            if not standing:
                incident.resolution = f"version {version.number} was rolled back"
    return version, restored


def _newest_repair(state: State) -> Version:
    repairs = [each for each in state.versions if each.is_repair and each.status in ("active", "pending")]
    if not repairs:
        raise Refused(f"{state.name} has no repair to roll back. Name a version to roll back another.")
    return repairs[-1]


def close(incident: Incident, resolution: str) -> Incident:
    incident.status, incident.resolution = "closed", resolution
    return incident


def dismiss(state: State, number: int) -> Incident:
    """A person says that the site is right. The incident opens again if a crawl meets more than that explains."""
    incident, parts = incident_numbered(state, number), state.parts(number)
    if incident.status == "closed":
        raise Refused(f"Incident {number} of {state.name} is already closed.")
    for part in parts:
        if part.status == "awaiting approval":
            raise Refused(f"Incident {number} has a repair that waits: `approve` or `rollback` version {part.repair}.")
    if AUDIT in (part.key for part in parts) or len(state.waiting) == 1:
        accept_last_crawl(state)
    for part in parts:
        close(part, "a person dismissed it")
    return incident


def accept_last_crawl(state: State) -> None:
    """What failed the audit becomes the baseline, unless the site kept that crawl out."""
    if any(part.needs_person and part.detail.startswith(BLOCKS) for part in state.incidents):
        return
    state.baselines = {arguments: baseline.accepted() for arguments, baseline in state.baselines.items()}


def add_version(state: State, draft: Version, samples: list[SampleRef], replaces: Collection[int]) -> Version:
    """A person asked for this version, so it needs no approval."""
    replaced = [each for each in state.versions if each.number in replaces and each.status in ("active", "pending")]
    before = [each.number for each in replaced if each.status == "active"]
    for old in replaced:
        old.status = "retired"
    state.last_version += 1
    version = replace(draft, number=state.last_version, status="active", samples=samples, created=now())
    version.parent = before[-1] if before else draft.parent
    state.versions.append(version)
    for incident in state.incidents:
        if incident.repair in replaces:
            _mark_repaired(state, version, incident.key)
    return version


def promote(state: State, draft: Version, known: Collection[str], replaces: Collection[str]) -> Version | None:
    """Add a version that a crawl has learned, unless another worker was first.

    `known` and `replaces` name wrappers: those that do not make this one needless, and those whose place it takes.
    """
    rivals = [old for old in state.versions if old.subject == draft.subject and old.status in ("active", "pending")]
    if same := [old for old in rivals if old.blob == draft.blob and old.code == draft.code]:
        same[0].sources = draft.sources or same[0].sources
        return None
    kin = [old for old in rivals if old.learned_from == draft.learned_from]
    is_refused = any(old.blob == draft.blob and old.status == "rolled back" for old in state.versions)
    if (is_refused and draft.is_repair) or any(old.blob not in known and old.incident == draft.incident for old in kin):
        return None
    replaced = [old for old in rivals if old.blob in replaces]
    inherited = [draft, *(old for old in kin if old.blob in replaces and old.code == draft.code)]
    for old in replaced:
        if draft.status == "active" or old.status == "pending":
            old.status = "retired"
    state.last_version += 1
    version = replace(
        draft,
        number=state.last_version,
        created=now(),
        parent=replaced[0].number if replaced else draft.parent,
        healed=sorted({name for old in inherited for name in old.healed}),
        overrides=sorted({name for old in inherited for name in old.overrides}),
        adds_records=any(old.adds_records for old in inherited),
        keeps_records=all(old.keeps_records for old in inherited),
    )
    state.versions.append(version)
    if draft.subject.is_direct:  # the page type may have been forgotten meanwhile
        state.output(draft.output)
    if version.is_repair and (incident := state.incident(draft.incident)):
        _set_repair(incident, version)
    return version


def keep_samples(empty: KeptSamples, count: int, state: State, refs: list[SampleRef]) -> None:
    """The first `count` pages are samples, and the others bare. The oldest go where there are too many."""
    old = next((kept for kept in state.unlearned if (kept.output, kept.code) == (empty.output, empty.code)), None)
    samples = list(dict.fromkeys([*(old.samples if old else ()), *refs[:count]]))
    tags = (empty.tags + (old.tags if old else 0)) * min(len(samples), _MOST_KEPT) // (len(samples) or 1)
    new = replace(empty, samples=samples[-_MOST_KEPT:], bare=refs[count:] or (old.bare if old else []), tags=tags)
    state.unlearned = [*(kept for kept in state.unlearned if kept is not old), new]


def drop_samples(learned: KeptSamples, state: State, _: list[SampleRef]) -> None:
    """Those that another worker has added meanwhile stay."""
    left = (
        replace(kept, samples=[ref for ref in kept.samples if ref not in learned.samples])
        if (kept.output, kept.code) == (learned.output, learned.code)
        else kept
        for kept in state.unlearned
    )
    state.unlearned = [kept for kept in left if kept.samples]


def replace_blob(old: str, new: str, state: State, _: list[SampleRef]) -> None:
    for version in state.versions:
        if version.blob == old:
            version.blob = new


def add_label(
    state: State, draft: Version, samples: list[SampleRef], replaces: Collection[int], serves: Collection[str]
) -> Version:
    """A repair from a person's values. `serves` are the keys of the incidents whose pages it reads."""
    if audit := state.incident(AUDIT):
        audit.suspends = ""
    if audit and draft.incident == AUDIT:  # the person has found the change that no page showed
        draft = replace(draft, incident=incident_key(state, draft.subject, "change"))
        state.incidents = [part for part in state.incidents if part.key != draft.incident]
        state.incidents.append(replace(deepcopy(audit), key=draft.incident, kind="change"))
    version = add_version(state, draft, samples, replaces)
    for key in {draft.incident, *serves}:
        if incident := state.incident(key):
            incident.lacking = [name for name in incident.lacking if name not in (*draft.fields, *draft.overrides)]
        _mark_repaired(state, version, key)
    return version


def accept_examples(state: State, name: str, output: Output, outdated: Collection[int]) -> list[Incident]:
    """Examples are the last word on an output. Returns the incidents that they close."""
    state.outputs[name] = output
    state.unlearned = [kept for kept in state.unlearned if kept.output != name]
    for version in state.versions:
        if version.number in outdated and version.status in ("active", "pending"):
            version.status = "retired"
    served = [each for each in state.incidents if each.status != "closed" and each.subject.is_direct]
    served = [each for each in served if output_kind(each.output) == "item"]
    lasting = {each.number for each in state.active()}
    return [close(each, "new examples were given") for each in served if each.repair not in lasting]


def accept_values(state: State, keys: Collection[str]) -> list[Incident]:
    """Close the incidents about values that looked odd, now that they are learned, or about a failed audit."""
    accepted = [each for each in state.incidents if each.key in keys and each.status == "open"]
    for incident in accepted:
        _accept_reports(incident.fields.values(), state)
    if accepted:
        accept_last_crawl(state)
    return [close(each, "a person accepted the new values") for each in accepted]


def accept(changes: Iterable[ChangeKey], state: State, _: list[SampleRef]) -> None:
    state.accepted = list(dict.fromkeys([*state.accepted, *changes]))


def _accept_reports(reports: Iterable[FieldReport], state: State) -> None:
    accept([report.key for report in reports if report.key], state, [])


def add_proof(proof: Proof, state: State, _: list[SampleRef]) -> None:
    """It takes the place of an earlier proof of the same change."""
    others = (old for old in state.proofs if (old.layouts, old.new_names) != (proof.layouts, proof.new_names))
    state.proofs = [*others, proof]


def drop_proofs(state: State, _: list[SampleRef]) -> None:
    """Once no change is left, the next must be proven anew."""
    if all(incident.status == "closed" for incident in state.incidents):
        state.proofs = []


def add_wall(content: int, state: State, _: list[SampleRef]) -> None:
    state.walls = list(dict.fromkeys([*state.walls, content]))


def add_addresses(output: str, shapes: Sequence[AddressShape], state: State, _: list[SampleRef]) -> None:
    if output in state.addresses or len(state.addresses) < MOST_OUTPUTS:
        state.addresses[output] = with_shapes(state.addresses.get(output, []), shapes)


def take_over(old: State, state: State, _: list[SampleRef]) -> None:
    """A site has moved here. Its new page type starts with all that is known of the old one."""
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
    """A subject has one incident of each kind without a repair. A change after a repair is a new one."""
    for incident in state.incidents:
        is_unrepaired = incident.status == "awaiting approval" or (incident.status == "open" and not incident.repair)
        if (incident.subject, incident.kind) == (subject, kind) and is_unrepaired and incident.key != AUDIT:
            return incident.key
    repairs = [version.number for version in state.versions if version.subject == subject and version.is_repair]
    return f"{digest(f'{subject.output}{subject.via} {kind} {max(repairs, default=0)}'):08x}"


def record(sighting: Sighting, state: State, samples: list[SampleRef]) -> Incident:
    """Open an incident, open it again, or add to it."""
    incident = state.incident(sighting.key)
    sibling = state.incident(sighting.part_of)
    if incident is None:
        state.last_incident += sibling is None
        output, via = sighting.subject.output, sighting.subject.via
        incident = Incident(
            state.last_incident, sighting.key, output, sighting.kind, "closed", "", now(), now(), via=via
        )
        state.incidents.append(incident)
    if sibling and incident.status == "closed":
        incident.number = sibling.number
    if incident.key == AUDIT:  # each audit says all that there is to say
        incident.kind, incident.output = sighting.kind, sighting.subject.output
        incident.fields, incident.sample = {}, None
        incident.suspends = sighting.suspends or (incident.suspends if incident.needs_person else "")
    if incident.status == "closed":
        repairs = [
            old for old in state.versions if old.incident == incident.key and old.status in ("active", "pending")
        ]
        incident.lacking = []
        _set_repair(incident, repairs[-1] if repairs else None)
        if not repairs:  # this time it may be another change
            incident.fields, incident.shifts, incident.sample, incident.opened = {}, [], None, now()
    if incident.sample is None:
        incident.url, incident.detail, incident.sample = sighting.url, sighting.detail, next(iter(samples), None)
        taught = (version for version in state.active(incident.subject) if not version.is_repair)
        if old := state.version(sighting.broken) or next(taught, None):
            incident.old_version, incident.before = old.number, next(iter(old.samples), None)
        else:
            incident.before = next((ref for layout in state.layouts[::-1] for ref in layout.samples), None)
        incident.restored, incident.restored_page = sighting.restored, next(iter(samples[1:]), None)
    incident.fields.update(_new_reports(incident, sighting))
    incident.shifts = [
        shift for shift in ("context", "structure", "content") if shift in (*incident.shifts, *sighting.shifts)
    ]
    incident.seen = now()
    set_lacking(incident.key, sorted({*incident.lacking, *sighting.lacking}), state, [])
    return incident


def is_news(incident: Incident, sighting: Sighting) -> bool:
    return bool(_new_reports(incident, sighting)) or not set(incident.lacking).issuperset(sighting.lacking)


def _new_reports(incident: Incident, sighting: Sighting) -> dict[str, FieldReport]:
    """A field that one page lacked may be found on the next."""
    missing = {name for name, report in incident.fields.items() if report.is_missing and not report.is_proposal}
    proposed = {name for name, report in incident.fields.items() if report.is_proposal}
    return {
        name: new
        for name, new in sighting.fields.items()
        if name not in incident.fields
        or (name in missing and new.is_proposal)
        or (name in missing | proposed and new.confidence)
    }


def set_lacking(key: str, lacking: list[str], state: State, _: list[SampleRef]) -> None:
    incident = state.incident(key)
    if incident and incident.status != "closed" and incident.lacking != lacking:
        incident.lacking = lacking
        if repair := state.version(incident.repair):
            _set_repair(incident, repair)


def last_seen(incident: Incident) -> tuple[str, str, int]:
    """Changes whenever a crawl meets the incident."""
    return incident.key, incident.seen, incident.pages


def close_unless_seen(last: tuple[str, str, int], resolution: str, state: State, _: list[SampleRef]) -> list[Incident]:
    """Close an incident, unless another worker has met it since `last`."""
    unseen = [incident for incident in state.incidents if last_seen(incident) == last and incident.status != "closed"]
    return [close(incident, resolution) for incident in unseen]


def change_layout(key: str, state: State, _: list[SampleRef], **changes: Any) -> None:
    state.layouts = [replace(old, **changes) if old.key == key else old for old in state.layouts]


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
    """An edited spider still needs a layout. `gained` are the reads that it makes besides."""
    for n, layout in enumerate(state.layouts):
        if layout.key == key:
            heirs = [*layout.heirs.items(), (code, gained)]
            state.layouts[n] = replace(layout, heirs=dict(heirs[-_MOST_HEIRS:]))


def retire(subject: Subject, state: State, _: list[SampleRef]) -> None:
    """The spider no longer gives an output."""
    state.unlearned = [kept for kept in state.unlearned if Subject(kept.output) != subject]
    for version in state.active(subject):
        version.status = "retired"
    for incident in state.incidents:
        if incident.subject == subject and incident.status != "closed":
            close(incident, "the spider no longer gives this output")
