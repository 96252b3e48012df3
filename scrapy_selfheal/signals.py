"""The signals that the add-on sends. Every handler may take `spider` and `page_type`."""

__all__ = ["change_detected", "healing_failed", "page_healed", "wrapper_repaired"]

change_detected = object()
"""Once a crawl for each incident. Arguments: response, incident (its number), kind, fields."""

page_healed = object()
"""For each page healed in whole or in part; never in report mode. Arguments: response, fields, confidence, restored."""

healing_failed = object()
"""For each page that is broken and could not be healed. Arguments: response, reason."""

wrapper_repaired = object()
"""When a repair is promoted, but not when it is refined later. Arguments: version, incident, selectors."""
