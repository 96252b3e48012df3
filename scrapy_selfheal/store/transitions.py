"""Every change of status, of a version or an incident.

Each function changes a State, and may run again on a newer one.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from .state import Incident, Output, SampleRef, State, Version, now


class Refused(Exception):
    """The decision does not fit the state. The message says why."""


def version_numbered(state: State, number: int) -> Version:
    if version := state.version(number):
        return version
    raise Refused(f"{state.name} has no version {number}. Its versions: {_numbers(state.versions)}.")


def incident_numbered(state: State, number: int | None) -> Incident:
    """With no number: the newest that needs a person, or else the newest."""
    found = [each for each in state.incidents if number in (None, each.number)]
    if found:
        return max(found, key=lambda each: (each.needs_person, each.number))
    if number is None:
        raise Refused(f"{state.name} has had no incident.")
    raise Refused(f"{state.name} has no incident {number}. Its incidents: {_numbers(state.incidents)}.")


def _numbers(things: Sequence[Version] | Sequence[Incident]) -> str:
    return ", ".join(str(each.number) for each in things) or "none"


def approve(state: State, number: int | None) -> list[Version]:
    """Put a version to use, even one that was rolled back or retired. With no number: all that wait."""
    waiting = [each for each in state.versions if each.status == "pending"]
    versions = waiting if number is None else [version_numbered(state, number)]
    if not versions:
        raise Refused(f"No version of {state.name} waits for approval.")
    for version in versions:
        if version.status == "active":
            raise Refused(f"Version {version.number} of {state.name} is already in use.")
        for other in state.active(version.output):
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
    for incident in state.incidents if cause else ():
        later = cause is not None and incident.number > cause.number
        if later and (incident.output, incident.kind, incident.status) == (version.output, "failure", "open"):
            close(incident, f"version {version.number} was approved")


def _mark_repaired(state: State, version: Version, key: str) -> None:
    if version.is_repair and (incident := state.incident(key)) and incident.status != "closed":
        incident.status, incident.repair, incident.resolution = "repaired", version.number, ""


def roll_back(state: State, number: int | None) -> tuple[Version, Version | None]:
    """Take a version out of use; with no number, the newest repair. Also returns the version that is back in use."""
    version = _newest_repair(state) if number is None else version_numbered(state, number)
    if version.status not in ("active", "pending"):
        raise Refused(f"Version {version.number} of {state.name} is not in use: it was {version.status}.")
    parent = state.version(version.parent)
    # An earlier draft of the same automatic repair holds the same mistake.
    restores = parent and parent.status == "retired" and version.status == "active" and version.learned_from != "repair"
    restored = parent if restores else None
    if not restored and state.active(version.output) == [version]:
        raise Refused(f"Version {version.number} is all that {state.name} has for its output: `forget` it instead.")
    version.status = "rolled back"
    if restored:
        restored.status = "active"
    standing = [each for each in state.active(version.output) if each.is_repair and each.incident == version.incident]
    for incident in state.incidents:
        if incident.repair == version.number and incident.status != "closed":
            if standing:
                incident.status, incident.repair = "repaired", standing[-1].number
            else:
                incident.status, incident.repair = "open", None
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
    """It opens again if a crawl meets the same trouble."""
    incident = incident_numbered(state, number)
    if incident.status == "closed":
        raise Refused(f"Incident {number} of {state.name} is already closed.")
    if incident.status == "awaiting approval":
        raise Refused(f"Incident {number} has a repair that waits: `approve` or `rollback` version {incident.repair}.")
    return close(incident, "a person dismissed it")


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


def add_label(
    state: State, draft: Version, samples: list[SampleRef], replaces: Collection[int], serves: Collection[str]
) -> Version:
    """A repair from a person's values. `serves` are the keys of the incidents whose pages it reads."""
    version = add_version(state, draft, samples, replaces)
    for key in {draft.incident, *serves}:
        _mark_repaired(state, version, key)
    return version


def accept_examples(state: State, name: str, output: Output, outdated: Collection[int]) -> list[Incident]:
    """Examples are the last word on an output. Returns the incidents that they close."""
    state.outputs[name] = output
    for version in state.versions:
        if version.number in outdated and version.status in ("active", "pending"):
            version.status = "retired"
    served = [each for each in state.incidents if each.status != "closed" and each.output.startswith("item:")]
    lasting = {each.number for each in state.active()}
    return [close(each, "new examples were given") for each in served if each.repair not in lasting]


def accept_values(state: State, numbers: Collection[int]) -> list[Incident]:
    """Close the incidents about values that looked odd, now that they are learned."""
    odd = [each for each in state.incidents if each.number in numbers and each.status == "open"]
    return [close(each, "a person accepted the new values") for each in odd]
