"""The short subcommands that write to the store, or to a copy of it."""

from __future__ import annotations

from argparse import Namespace
from contextlib import suppress

from ..api.late_learning import learn_all_from_pages
from ..api.listing import Listed, find
from ..api.relearning import Relearned, relearn_all
from ..store import decisions
from ..store.base import copy_store
from ..store.errors import StoreCorrupt
from ..store.notices import copy_notices
from ..store.retention import OTHER_KEYS, page_type_keys
from ..store.state import State, Version
from ..wording import command, labelling, output_title, plural
from .parser import BadInput, Exit
from .session import Session
from .terminal import Status
from .views import Facts, version_facts

_ONE_OR_ALL = "Name one PAGE_TYPE, or give --all."


def relearn(session: Session, options: Namespace) -> Exit:
    """Learn a page type again from its stored pages."""
    terminal, type_store = session.terminal, session.page_type(options.page_type)
    state = type_store.state_or_empty()
    with terminal.progress("Learning", len(state.active())) as advance:
        done = relearn_all(type_store, session.policy, advance)
    versions = [_relearned_facts(entry) for entry in done.versions]
    terminal.result(page_type=state.name, versions=versions, closed=[incident.number for incident in done.closed])
    terminal.heading(state.name)
    terminal.table(["Version", "Gives", "Result", ""], map(_relearned_row, done.versions))
    for incident in done.closed:
        terminal.line(f"Incident {incident.number} is closed: its values count as usual from now on.")
    for incident in done.left:
        terminal.line(f"Incident {incident.number} stays open: its page is not stored, or cannot be learned from.")
    if done.left or any(entry.outcome == "kept" for entry in done.versions):
        return Exit.PERSON_NEEDED
    return Exit.DONE


def _relearned_facts(entry: Relearned) -> Facts:
    new = entry.new.number if entry.new else None
    return {"number": entry.old.number, "outcome": entry.outcome, "detail": entry.detail, "new": new}


def _relearned_row(entry: Relearned) -> list[object]:
    old, new = entry.old, entry.new
    detail = f"by version {new.number}, from {plural(len(new.samples), 'page')}" if new else entry.detail
    return [old.number, output_title(old.output), Status(entry.outcome), detail]


def approve(session: Session, options: Namespace) -> Exit:
    """Put waiting repairs and proposals to use, or the version that is named."""
    type_store = session.page_type(options.page_type)

    def approve_all(state: State) -> tuple[list[Version], list[str]]:
        fields = decisions.approve_proposals(state, options.field) if options.version is None else []
        if fields and (options.field or not state.pending):
            return [], fields
        return decisions.approve(state, options.version), fields

    state, (versions, fields) = type_store.decide(approve_all)
    approved = [version_facts(state, version) for version in versions]
    session.terminal.result(page_type=state.name, approved=approved, fields=fields)
    for version in versions:
        session.terminal.line(f"{state.name}: version {version.number} is in use.")
    for name in fields:
        session.terminal.line(f"{state.name}: from the next crawl on, {name} gets the proposed values.")
    return Exit.DONE


def rollback(session: Session, options: Namespace) -> Exit:
    """Take a version out of use."""
    terminal, type_store = session.terminal, session.page_type(options.page_type)
    state, (version, restored) = type_store.decide(lambda state: decisions.roll_back(state, options.version))
    incident = state.incident(version.incident)
    reopened = incident if incident and incident.status == "open" else None
    in_use = [other.number for other in state.active(version.subject)]
    terminal.result(
        page_type=state.name,
        rolled_back=version_facts(state, version),
        restored=restored and restored.number,
        in_use=in_use,
        reopened=reopened and reopened.number,
    )
    numbers = ", ".join(map(str, in_use))
    terminal.line(f"{state.name}: version {version.number} is rolled back. In use: version {numbers}.")
    if reopened:
        terminal.line(f"Incident {reopened.number} is open again, and crawls will not repeat this repair.")
        label = labelling(state, reopened)
        terminal.line(f"Fix the spider, or give the right values: {label}" if label else "Fix the spider.")
    terminal.line(f"To undo: {command('approve', state, version.number)}")
    return Exit.DONE


def forget(session: Session, options: Namespace) -> Exit:
    """Dismiss an incident, or delete stored pages or whole page types."""
    if options.incident is not None:
        _dismiss(session, options)
    elif options.pages:
        _forget_pages(session, options)
    else:
        _forget_page_types(session, options)
    return Exit.DONE


def _dismiss(session: Session, options: Namespace) -> None:
    if options.page_type is None or options.pages or options.all:
        raise BadInput("--incident goes with a PAGE_TYPE, and with neither --pages nor --all.")
    type_store = session.page_type(options.page_type)
    state, incident = type_store.decide(lambda state: decisions.dismiss(state, options.incident))
    session.terminal.result(page_type=state.name, closed=incident.number)
    session.terminal.line(f"{state.name}: incident {incident.number} is closed, and the last crawl counts as usual.")


def _forget_pages(session: Session, options: Namespace) -> None:
    chosen, what = _confirmed(session, options, "the stored pages of")
    pages = 0
    with session.terminal.progress("Deleting", len(chosen)) as advance:
        # One that cannot be read raises, so those come last.
        for entry in _readable_first(chosen):
            with suppress(StoreCorrupt):  # damaged pages must still go
                learn_all_from_pages(entry.page_type_store(session.store), session.policy)
            pages += entry.page_type_store(session.store).clear_pages()
            advance()
    session.terminal.result(page_types=[entry.name for entry in chosen], pages=pages)
    session.terminal.line(f"Deleted {what}.")


def _forget_page_types(session: Session, options: Namespace) -> None:
    if options.page_type is None and not options.all:
        raise BadInput(_ONE_OR_ALL)
    store = session.store
    chosen, what = _confirmed(session, options, "all that was learned about")
    with session.terminal.progress("Deleting", len(chosen)) as advance:
        # One in a newer format raises, so those come last.
        for entry in _readable_first(chosen):
            store.delete(entry.key)
            advance()
    if options.all:
        for key in OTHER_KEYS.intersection(store.keys()):
            store.delete(key)
    session.terminal.result(page_types=[entry.name for entry in chosen])
    session.terminal.line(f"Deleted {what}.")


def _confirmed(session: Session, options: Namespace, loss: str) -> tuple[list[Listed], str]:
    """The page types to delete from, once the person has agreed, and the words for what goes. `loss` starts those."""
    if options.page_type is not None and options.all:
        raise BadInput(_ONE_OR_ALL)
    chosen = session.selection([]) if options.page_type is None else [find(session.store, options.page_type)]
    whose = chosen[0].name if len(chosen) == 1 else f"{plural(len(chosen), 'page type')} in {session.store.location}"
    what = f"{loss} {whose}"
    if chosen and not options.yes:
        answer = session.terminal.ask(f"Delete {what}? [y/N]", "Give --yes to delete without being asked.")
        if answer.lower() not in ("y", "yes"):
            raise BadInput("Nothing was deleted.")
    return chosen, what


def _readable_first(listed: list[Listed]) -> list[Listed]:
    return sorted(listed, key=lambda entry: not entry.is_readable)


def copy(session: Session, options: Namespace) -> Exit:
    """Copy a store to another location."""
    terminal, source, target = session.terminal, session.open(options.source), session.open(options.target)
    if source.location == target.location:
        raise BadInput(f"The source and the target are the same store, {source.location}.")
    wanted = page_type_keys(source)
    if not wanted:
        raise BadInput(f"The store at {source.location} is empty, so there is nothing to copy.")
    with terminal.progress("Copying", len(wanted)) as advance:
        keys = copy_store(source, target, lambda key: advance(), wanted)
    copy_notices(source, target)
    terminal.result(source=source.location, target=target.location, keys=keys)
    terminal.line(f"Copied {plural(len(keys), 'page type')} from {source.location} to {target.location}.")
    return Exit.DONE
