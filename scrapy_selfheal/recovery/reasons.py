"""Says in plain words why a column was taken for a field."""

from __future__ import annotations

from collections.abc import Mapping

from ..page.text import printable
from .columns import Column

# Each reason, and the pieces of evidence that speak for it.
_REASONS = {
    "it follows the label '{label}'": ("same label", "label became header", "label names field"),
    "the text before it is still '{before}'": ("same label",),
    "its column is headed '{header}'": ("same header", "label became header", "label names field"),
    "this URL had the same value before": ("recalled",),
    "the spider's selector gives the same": ("spider",),
    "the page's metadata repeats it, as before": ("same exact metadata", "same metadata", "metadata names field"),
    "the stored selector still finds it": ("stored rule",),
    "earlier crawls had the same values": ("seen before",),
    "it has the same form as before": ("same fixed shape", "both dates"),
    "it has the same unit as before": ("same unit",),
    "its text resembles the old values": ("letters alike", "words alike", "same shape"),
    "the mark-up around it has similar names": ("same names", "same names nearby", "named after field"),
    "it is a heading, as before": ("both headings",),
    "the tags next to it are unchanged": ("scans",),
}


def reason(evidence: Mapping[str, float], column: Column) -> str:
    label, header = (
        printable(next(iter(shares), ""), 30) for shares in (column.habitat.labels, column.habitat.headers)
    )
    # Text that merely stands before a value is no label, and the value before it is not even steady.
    label, before = (label, "") if column.habitat.traits.labelled > 0.5 else ("", label)
    found = [
        text.format(label=label, header=header, before=before)
        for text, names in _REASONS.items()
        if max(evidence[name] for name in names) >= 0.45 and ("{header}" not in text or header)
        if "{before}" not in text or (before and not header)
        if "{label}" not in text or (label and (not header or evidence["same label"] > 0.45))
    ]
    return "; ".join(found[:3]) or "it is the only text that fits, beside the other fields"
