"""An lxml tree as strings with their contexts, records, slots and embedded metadata."""
