"""The subcommands that change a store without learning: decisions on versions and incidents, and copies."""

from __future__ import annotations

from argparse import Namespace

from ..api.listing import find
from ..api.storing import decide
from ..store import copy_store
from ..store import transitions as decisions
from ..wording import command, plural
from .exits import BadInput, Exit
from .facts import version_facts
from .session import Session


def approve(session: Session, options: Namespace) -> Exit:
    archive = session.archive(options.page_type)
    state, versions = decide(archive, lambda state: decisions.approve(state, options.version))
    session.terminal.result({"page_type": state.name, "approved": [version_facts(state, each) for each in versions]})
    for version in versions:
        session.terminal.line(f"{state.name}: version {version.number} is in use.")
    return Exit.DONE


def rollback(session: Session, options: Namespace) -> Exit:
    terminal, archive = session.terminal, session.archive(options.page_type)
    state, (version, restored) = decide(archive, lambda state: decisions.roll_back(state, options.version))
    incident = state.incident(version.incident)
    reopened = incident if incident and incident.status == "open" else None
    terminal.result(
        {
            "page_type": state.name,
            "rolled_back": version_facts(state, version),
            "restored": restored and restored.number,
            "in_use": [each.number for each in state.active(version.output)],
            "reopened": reopened and reopened.number,
        }
    )
    in_use = ", ".join(str(each.number) for each in state.active(version.output))
    terminal.line(f"{state.name}: version {version.number} is rolled back. In use: version {in_use}.")
    if reopened:
        terminal.line(f"Incident {reopened.number} is open again, and crawls will not repeat this repair.")
        terminal.line(f"Fix the spider, or give the right values: {command('label', state, reopened.number)}")
    terminal.line(f"To undo: {command('approve', state, version.number)}")
    return Exit.DONE


def forget(session: Session, options: Namespace) -> Exit:
    terminal, store, name = session.terminal, session.store, options.page_type
    if options.incident is not None:
        if name is None or options.pages or options.all:
            raise BadInput("--incident goes with a PAGE_TYPE, and with neither --pages nor --all.")
        state, incident = decide(session.archive(name), lambda state: decisions.dismiss(state, options.incident))
        terminal.result({"page_type": state.name, "closed": incident.number})
        terminal.line(f"{state.name}: incident {incident.number} is closed. It opens again if a crawl meets it.")
        return Exit.DONE
    if options.all == (name is not None) and not (options.pages and name is None):
        raise BadInput("Name one PAGE_TYPE, or give --all.")
    chosen = [find(store, name)] if name is not None else session.selection([])
    whose = chosen[0].name if len(chosen) == 1 else f"{plural(len(chosen), 'page type')} in {store.location}"
    what = f"the stored pages of {whose}" if options.pages else f"all that was learned about {whose}"
    if chosen and not options.yes:
        answer = terminal.ask(f"Delete {what}? [y/N]", "Give --yes to delete without being asked.")
        if answer.lower() not in ("y", "yes"):
            raise BadInput("Nothing was deleted.")
    names, pages = [each.name for each in chosen], 0
    with terminal.progress("Deleting", len(chosen)) as advance:
        # One that cannot be read raises, so those come last.
        for each in sorted(chosen, key=lambda each: isinstance(each.content, Exception)):
            if options.pages:
                pages += each.archive(store).clear_pages()
            else:
                store.delete(each.key)
            advance()
    terminal.result({"page_types": names, "pages": pages} if options.pages else {"page_types": names})
    terminal.line(f"Deleted {what}.")
    return Exit.DONE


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
    terminal.line(f"Copied {plural(len(keys), 'page type')} from {source.location} to {target.location}.")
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
    terminal.line(f"Wrote the report on {plural(len(chosen), 'page type')} to {path}")
    return Exit.DONE
