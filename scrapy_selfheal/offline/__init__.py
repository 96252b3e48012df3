"""Runs a spider's callbacks on given pages, in a child process that can download nothing.

A `Job` (in `job`) says what to run, and `process.parent.run` runs it. The packages `patch`, `testing` and `learn` do
the work of the subcommands `patch`, `test` and `learn` in that way.
"""
