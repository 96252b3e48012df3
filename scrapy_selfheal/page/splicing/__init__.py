"""Writes edits into a page's source, so that all else stays as it is: `html` for a tree's edits, `body` for bytes."""
