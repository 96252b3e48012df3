"""Recovers the records of a changed page: by the paper's scans, and by slot matching."""
