"""`scrapy selfheal report`."""

from __future__ import annotations

from argparse import Namespace
from shlex import quote

from ..page.text import printable
from ..privacy import masked
from ..report.patch import FileDiff, PatchView
from ..wording import plural
from .parser import BadInput, Exit
from .patch import left_text, tried_patch
from .session import Session


def report(session: Session, options: Namespace) -> Exit:
    """Write the HTML report."""
    from ..report.document import write_report

    terminal, path = session.terminal, options.output.absolute()
    chosen = session.learned(session.selection(options.page_types))
    patch = None if options.no_patch else _patch_view(session, options)
    try:
        with terminal.progress("Writing the report", len(chosen)) as advance:
            write_report(session.store, path, [entry.key for entry in chosen], lambda key: advance(), patch)
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror or error}.") from None
    terminal.result(path=str(path), page_types=[entry.name for entry in chosen])
    terminal.line(f"Wrote the report on {plural(len(chosen), 'page type')} to {path}")
    return Exit.DONE


def _patch_view(session: Session, options: Namespace) -> PatchView | None:
    """The patch as the report shows it, or None if there is nothing to patch."""
    job = session.job("", options)
    secrets = session.secrets(job)
    try:
        made = tried_patch(session, options.page_types, job)
    except Exception as error:  # the rest of the report is needed most when things are broken
        return PatchView(left=[printable(masked(f"{type(error).__name__}: {error}", secrets), 1000)])
    diffs = [FileDiff.of(name, diff, secrets) for name, diff in made.diffs.items()]
    left = [masked(left_text(left), secrets) for left in made.left]
    return PatchView(diffs, left, _command_to_apply(options.page_types)) if diffs or left else None


def _command_to_apply(names: list[str]) -> str:
    commands = [f"scrapy selfheal patch {quote(name)} --write" for name in names]
    return "; ".join(commands) or "scrapy selfheal patch --write"
