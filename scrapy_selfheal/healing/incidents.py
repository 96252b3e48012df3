"""Opens, updates and closes incidents. Each function changes a State, and may run again on a newer one."""

from __future__ import annotations

from ..page.text import digest
from ..privacy import without_credentials
from ..store.state import FieldReport, Incident, SampleRef, State, now
from .verdicts import Review

_SHIFTS = ("context", "structure", "content")


def incident_key(state: State, review: Review) -> str:
    """An output has one open incident of each kind. A change after a repair is a new one."""
    for incident in state.incidents:
        if (incident.output, incident.kind) == (review.output, review.incident) and incident.needs_person:
            return incident.key
    repairs = [each.number for each in state.versions if each.output == review.output and each.is_repair]
    return f"{digest(f'{review.output} {review.incident} {max(repairs, default=0)}'):08x}"


def record(state: State, key: str, review: Review, url: str, samples: list[SampleRef]) -> Incident:
    assert review.incident is not None
    incident = state.incident(key)
    repairs = [each for each in state.versions if each.incident == key and each.status in ("active", "pending")]
    if incident is None:
        state.last_incident += 1
        incident = Incident(state.last_incident, key, review.output, review.incident, "closed", "", now(), now())
        state.incidents.append(incident)
    if incident.status == "closed":
        incident.resolution = ""
        if repairs:
            incident.status = "repaired" if repairs[-1].status == "active" else "awaiting approval"
            incident.repair = repairs[-1].number
        else:  # this time it may be another change
            incident.status, incident.repair = "open", None
            incident.fields, incident.shifts, incident.sample, incident.opened = {}, [], None, now()
    if incident.sample is None:
        incident.url, incident.detail = without_credentials(url), review.detail
        incident.sample = samples[0] if samples else None
        taught = [each for each in state.active(review.output) if not each.is_repair]
        if old := (review.version if review.version and not review.known_incident else next(iter(taught), None)):
            stored = state.version(old.number)
            incident.old_version, incident.before = old.number, next(iter(stored.samples), None) if stored else None
    incident.fields.update(news(incident, review))
    incident.shifts = [each for each in _SHIFTS if each in incident.shifts + review.shifts]
    incident.seen = now()
    return incident


def news(incident: Incident, review: Review) -> dict[str, FieldReport]:
    """What a page adds to an incident. A field that one page lacked may be found on the next."""
    missing = {name for name, report in incident.fields.items() if report.action in ("gone", "unsure")}
    reports = review.fields.items()
    return {
        name: each for name, each in reports if name not in incident.fields or (name in missing and each.confidence)
    }


def sighting(incident: Incident) -> tuple[str, str, int]:
    """Changes whenever a crawl meets the incident."""
    return incident.key, incident.seen, incident.pages


def close(last: tuple[str, str, int], resolution: str, state: State, _: list[SampleRef]) -> list[Incident]:
    """Close an incident, unless another worker has met it since its `last` sighting."""
    closed = [each for each in state.incidents if sighting(each) == last and each.status != "closed"]
    for incident in closed:
        incident.status, incident.resolution = "closed", resolution
    return closed


def retire(output: str, state: State, _: list[SampleRef]) -> None:
    """The spider no longer gives an output."""
    for version in state.active(output):
        version.status = "retired"
    for incident in state.incidents:
        if incident.output == output:
            close(sighting(incident), "the spider no longer gives this output", state, [])
