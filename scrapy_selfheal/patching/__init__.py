"""Finds new queries for a spider's broken ones, and the edits to its files that put them in."""
