"""Samples and incidents without their secrets. A page and its labels are masked alike, so that they still agree."""

from __future__ import annotations

import json
from collections.abc import Collection
from typing import Any

from msgspec.structs import replace

from ..page.secrets.escapes import as_masked
from ..privacy import SearchedText, masked_data, masked_under, secrets_in
from ..wrapper.samples import Sample, SampleLabels
from .state import Incident, State


def masked_sample(sample: Sample, found: set[str] | None = None) -> Sample:
    """A sample without its secrets. Those of its page, its address, its request and its items are added to `found`."""
    labels = sample.labels
    if labels.is_masked:
        return sample
    page, uncorrected = SearchedText(sample.html), SearchedText(sample.uncorrected)
    values = json.dumps(_texts([labels.items, labels.given, labels.context, labels.request.get("values", {})]))
    secrets = sample.secrets | page.secrets | uncorrected.secrets | secrets_in(labels.url, values)
    if found is not None:
        found |= secrets
    html = page.masked(secrets)
    result = Sample(html, _masked_labels(masked_data(labels, secrets), html))
    result.uncorrected, result.time = uncorrected.masked(secrets), sample.time
    result.identity = sample.identity  # a crawl knows the live page again by it
    return result


def masked_state(state: State, secrets: Collection[str] = ()) -> State:
    """A state without its secrets.

    `secrets` are those of its incidents' pages. Its name stays, as its key in the store is made of that. A baseline is
    masked when it is made.
    """
    incidents = [masked_incident(incident, secrets) for incident in state.incidents]
    rest = replace(masked_data(replace(state, incidents=[], baselines={})), baselines=state.baselines)
    return replace(rest, spider=state.spider, callback=state.callback, site=state.site, incidents=incidents)


def masked_incident(incident: Incident, secrets: Collection[str] = ()) -> Incident:
    """An incident without its secrets.

    `secrets` are those of its pages. The values that it quotes are also judged by their field's name.
    """
    result = masked_data(incident, secrets)
    for name, report in result.fields.items():
        quoted = (*incident.fields[name].old, *incident.fields[name].new) if name in incident.fields else ()
        if any(value in secrets for value in quoted):  # then so are those that it had on other pages
            report.old, report.new = list(map(as_masked, report.old)), list(map(as_masked, report.new))
        report.old, report.new = masked_under(name, report.old), masked_under(name, report.new)
    return result


def _masked_labels(labels: SampleLabels, html: str) -> SampleLabels:
    request = dict(labels.request)
    if "values" in request:
        request["values"] = _by_name("", request["values"], html)
    items, context = _by_name("", labels.items, html), _by_name("", labels.context, html)
    given = _by_name("", labels.given, html)
    return replace(labels, items=items, given=given, context=context, request=request, is_masked=True)


def _by_name(name: str, packed: Any, html: str) -> Any:
    """Masks what only its key shows to be a secret. What the page has in the open is a label, and stays."""
    if isinstance(packed, dict):
        return {key: _by_name(key, held, html) for key, held in packed.items()}
    if isinstance(packed, list):
        return [_by_name(name, member, html) for member in packed]
    kind, _, text = str(packed).partition(":")
    if kind != "str":
        return packed
    safe = masked_under(name, text)
    return packed if safe == text or text in html else f"str:{safe}"


def _texts(packed: Any) -> Any:
    """Packed values without their types."""
    if isinstance(packed, dict):
        return {key: _texts(held) for key, held in packed.items()}
    if isinstance(packed, list):
        return list(map(_texts, packed))
    return str(packed).partition(":")[2]
