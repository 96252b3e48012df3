"""`copy` and `report`, which work on a whole store."""

from __future__ import annotations

from argparse import Namespace

from ..store import copy_store
from .exits import BadInput, Exit
from .session import Session
from .terminal import counted


def copy(session: Session, options: Namespace) -> Exit:
    terminal, source, target = session.terminal, session.open(options.source), session.open(options.target)
    if source.location == target.location:
        raise BadInput(f"The source and the target are the same store, {source.location}.")
    total = len(source.keys())
    if not total:
        raise BadInput(f"The store at {source.location} is empty, so there is nothing to copy.")
    with terminal.progress("Copying", total) as advance:
        keys = copy_store(source, target, lambda key: advance())
    terminal.result({"source": source.location, "target": target.location, "keys": keys})
    terminal.line(f"Copied {counted(len(keys), 'page type')} from {source.location} to {target.location}.")
    return Exit.DONE


def report(session: Session, options: Namespace) -> Exit:
    from ..report import write_report

    terminal, chosen, path = session.terminal, session.selection(options.page_types), options.output.absolute()
    try:
        with terminal.progress("Writing the report", len(chosen)) as advance:
            write_report(session.store, path, [each.key for each in chosen], lambda key: advance())
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror or error}.") from None
    terminal.result({"path": str(path), "page_types": [each.name for each in chosen]})
    terminal.line(f"Wrote the report on {counted(len(chosen), 'page type')} to {path}")
    return Exit.DONE
