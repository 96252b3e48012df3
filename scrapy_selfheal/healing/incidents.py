"""Opens, updates and closes incidents. Each function changes a State, and may run again on a newer one."""

from __future__ import annotations

from ..page.addresses import without_credentials
from ..page.text import digest
from .state import Incident, SampleRef, State, now
from .verdicts import Review


def incident_key(state: State, review: Review) -> str:
    """An output has one open incident of each kind. A change after a repair is a new one."""
    if review.known_incident:
        return review.known_incident
    for incident in state.incidents:
        if (incident.output, incident.kind) == (review.output, review.incident) and incident.needs_person:
            return incident.key
    repairs = [each.number for each in state.versions if each.output == review.output and each.is_repair]
    return f"{digest(f'{review.output} {review.incident} {max(repairs, default=0)}'):08x}"


def record(state: State, key: str, review: Review, url: str, sample: SampleRef | None) -> Incident:
    incident = state.incident(key)
    assert review.incident is not None
    if incident is None:
        state.last_incident += 1
        incident = Incident(state.last_incident, key, review.output, review.incident, "open", "", now(), now())
        state.incidents.append(incident)
    if incident.status == "closed":
        repair = state.version(incident.repair)
        incident.status, incident.resolution = "repaired" if repair and repair.status == "active" else "open", ""
    if incident.sample is None:
        incident.url, incident.sample, incident.detail = without_credentials(url), sample, review.detail
        taught = [each for each in state.active(review.output) if not each.is_repair]
        if old := (review.version if review.version and not review.known_incident else next(iter(taught), None)):
            stored = state.version(old.number)
            incident.old_version, incident.before = old.number, next(iter(stored.samples), None) if stored else None
    for name, report in review.fields.items():
        if name not in incident.fields or (incident.fields[name].action in ("gone", "unsure") and report.confidence):
            incident.fields[name] = report
    incident.shifts = [each for each in ("context", "structure", "content") if each in incident.shifts + review.shifts]
    incident.seen = now()
    return incident


def close_all(state: State, output: str, resolution: str) -> list[Incident]:
    closed = [each for each in state.incidents if each.output == output and each.status != "closed"]
    for incident in closed:
        incident.status, incident.resolution = "closed", resolution
    return closed
