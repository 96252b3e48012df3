"""What a person's decisions change in a state: approving, rolling back, dismissing, labelling and giving examples.

Each function changes a State, and may run again on a newer one. What crawls change is in `transitions`.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from copy import deepcopy

from msgspec.structs import replace

from ..outputs import Subject, output_kind
from .stand_ins import BLOCKS
from .state import AUDIT, FieldReport, Incident, Output, SampleRef, State, Version, now
from .transitions import accept, close, incident_key, set_repair


class Refused(Exception):
    """The decision does not fit the state. The message says why."""


def version_numbered(state: State, number: int) -> Version:
    """The version with this number. Raises `Refused` if there is none."""
    if version := state.version(number):
        return version
    raise Refused(f"{state.name} has no version {number}. Its versions: {_numbers(state.versions)}.")


def incident_numbered(state: State, number: int | None, fields: Collection[str] = ()) -> Incident:
    """An incident's main part, or its part with these fields.

    With no number, it is the newest that needs a person, or else the newest.
    """
    wanted = number or max((incident.number for incident in state.waiting or state.incidents), default=0)
    if not wanted:
        raise Refused(f"{state.name} has had no incident.")
    if not state.parts(wanted):
        raise Refused(f"{state.name} has no incident {number}. Its incidents: {_numbers(state.incidents)}.")
    return max(state.parts(wanted), key=lambda part: _fields_of(state, part.subject).issuperset(fields))


def _fields_of(state: State, subject: Subject) -> set[str]:
    return {name for version in state.active(subject) for name in version.fields}


def _numbers(numbered: Sequence[Version] | Sequence[Incident]) -> str:
    return ", ".join(dict.fromkeys(str(entry.number) for entry in numbered)) or "none"


def approve(state: State, number: int | None) -> list[Version]:
    """Put a version to use, even one that was rolled back or retired. With no number: all that wait."""
    versions = state.pending if number is None else [version_numbered(state, number)]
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


def _is_revision(one: Version, other: Version) -> bool:
    """Whether one took the other's place. A repair stands beside the version that it was repaired from."""
    related = one.parent == other.number or other.parent == one.number
    return related and one.is_repair == other.is_repair and one.incident == other.incident


def _close_failures_since(state: State, version: Version) -> None:
    """Pages fail while their repair is rolled back, and that is an incident of its own."""
    cause = state.incident(version.incident)
    if cause is None:
        return
    for incident in state.incidents:
        if incident.number < cause.number or incident.key == AUDIT:
            continue
        if (incident.subject, incident.kind, incident.status) == (version.subject, "failure", "open"):
            close(incident, f"version {version.number} was approved")


def _mark_repaired(state: State, version: Version, key: str) -> None:
    if not version.is_repair or key == AUDIT:  # only a crawl can clear a failed audit
        return
    incident = state.incident(key)
    if incident and incident.status != "closed":
        set_repair(incident, version)


def approve_proposals(state: State, fields: Collection[str]) -> list[str]:
    """From the next crawl on, heal these fields with the values that were proposed for them; with none named, all.

    Returns their names.
    """
    proposals = [(incident, name) for incident in state.incidents for name in incident.proposed]
    if unknown := set(fields).difference(name for _, name in proposals):
        raise Refused(f"{state.name} has no proposal for {', '.join(sorted(unknown))}.")
    approved = []
    for incident, name in proposals:
        if name in fields or not fields:
            _accept_reports([incident.fields.pop(name)], state)
            incident.lacking = []  # the next crawl shows what the items still lack
            approved.append(name)
    if approved:
        _retire_automatic_repairs(state)  # they were made without these fields, so the next crawl makes them anew
    return list(dict.fromkeys(approved))


def _retire_automatic_repairs(state: State) -> None:
    for version in state.active():
        if version.learned_from == "repair":
            version.status = "retired"
            for incident in _repaired_by(version, state):
                set_repair(incident, None)


def _repaired_by(version: Version, state: State) -> list[Incident]:
    return [part for part in state.incidents if part.repair == version.number and part.status != "closed"]


def roll_back(state: State, number: int | None) -> tuple[Version, Version | None]:
    """Take a version out of use; with no number, the newest repair. Also returns the version that is back in use."""
    version = _newest_repair(state) if number is None else version_numbered(state, number)
    if not version.is_live:
        raise Refused(f"Version {version.number} of {state.name} is not in use: it was {version.status}.")
    predecessor = _predecessor(version, state)
    if predecessor:
        predecessor.status = "active"
    elif not version.is_repair and state.active(version.subject) == [version]:
        raise Refused(f"Version {version.number} is all that {state.name} has for its output: `forget` it instead.")
    version.status = "rolled back"
    _hand_over_incidents(version, state)
    return version, predecessor


def _newest_repair(state: State) -> Version:
    repairs = [version for version in state.versions if version.is_repair and version.is_live]
    if not repairs:
        raise Refused(f"{state.name} has no repair to roll back. Name a version to roll back another.")
    return repairs[-1]


def _predecessor(version: Version, state: State) -> Version | None:
    """The version that comes back into use if this one is rolled back."""
    if version.status != "active":
        return None
    if version.learned_from == "repair":  # an earlier draft of the same automatic repair holds the same mistake
        return None
    parent = state.version(version.parent)
    return parent if parent and parent.status == "retired" else None


def _hand_over_incidents(rolled_back: Version, state: State) -> None:
    """Give a version's incidents to another repair of the same change, or else open them again."""
    in_use = state.active(rolled_back.subject)
    standing = [version for version in in_use if version.is_repair and version.incident == rolled_back.incident]
    for incident in _repaired_by(rolled_back, state):
        if standing:
            set_repair(incident, standing[-1])
        else:
            set_repair(incident, None)
            incident.resolution = f"version {rolled_back.number} was rolled back"


def add_version(state: State, draft: Version, samples: list[SampleRef], replaces: Collection[int]) -> Version:
    """Put to use a version that a person asked for, and so needs no approval.

    `replaces` are the numbers of the versions that it retires.
    """
    parent = draft.parent
    for old in state.versions:
        if old.number in replaces and old.is_live:
            if old.status == "active":
                parent = old.number
            old.status = "retired"
    state.last_version += 1
    version = replace(draft, number=state.last_version, status="active", samples=samples, created=now(), parent=parent)
    state.versions.append(version)
    for incident in state.incidents:
        if incident.repair in replaces:
            _mark_repaired(state, version, incident.key)
    return version


def accept_examples(state: State, name: str, output: Output, outdated: Collection[int]) -> list[Incident]:
    """Make examples the last word on an output. Returns the incidents that they close."""
    state.outputs[name] = output
    state.unlearned = [kept for kept in state.unlearned if kept.output != name]
    for version in state.versions:
        if version.number in outdated and version.is_live:
            version.status = "retired"
    return [close(incident, "new examples were given") for incident in _unrepaired_incidents_of_items(state)]


def _unrepaired_incidents_of_items(state: State) -> list[Incident]:
    in_use = {version.number for version in state.active()}
    unrepaired = [part for part in state.incidents if part.status != "closed" and part.repair not in in_use]
    return [part for part in unrepaired if part.subject.is_direct and output_kind(part.output) == "item"]


def add_label(
    state: State, draft: Version, samples: list[SampleRef], replaces: Collection[int], serves: Collection[str]
) -> Version:
    """Put to use a repair from a person's values. `serves` are the keys of the incidents whose pages it reads."""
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


def dismiss(state: State, number: int) -> Incident:
    """Close an incident, as a person says that the site is right.

    It opens again if a crawl meets more than that explains.
    """
    incident, parts = incident_numbered(state, number), state.parts(number)
    if incident.status == "closed":
        raise Refused(f"Incident {number} of {state.name} is already closed.")
    for part in parts:
        if part.status == "awaiting approval":
            raise Refused(f"Incident {number} has a repair that waits: `approve` or `rollback` version {part.repair}.")
    if AUDIT in (part.key for part in parts) or len(state.waiting) == 1:
        _accept_last_crawl(state)
    for part in parts:
        close(part, "a person dismissed it")
    return incident


def accept_values(state: State, keys: Collection[str]) -> list[Incident]:
    """Close the incidents about values that looked odd, now that they are learned, or about a failed audit."""
    accepted = [incident for incident in state.incidents if incident.key in keys and incident.status == "open"]
    for incident in accepted:
        _accept_reports(incident.fields.values(), state)
    if accepted:
        _accept_last_crawl(state)
    return [close(incident, "a person accepted the new values") for incident in accepted]


def _accept_last_crawl(state: State) -> None:
    """What failed the audit becomes the baseline, unless the site kept that crawl out."""
    if any(part.needs_person and part.detail.startswith(BLOCKS) for part in state.incidents):
        return
    state.baselines = {arguments: baseline.accepted() for arguments, baseline in state.baselines.items()}


def _accept_reports(reports: Iterable[FieldReport], state: State) -> None:
    accept([report.key for report in reports if report.key], state, [])
