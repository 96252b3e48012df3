"""Writes edits into a page's source, so that all else stays as it is.

`html` takes a tree's edits. It tries `shortcut`, which knows only the usual ones, before its own general way. Either
result is parsed again, and must give the edited tree. `body` then turns the edited text into bytes.
"""
