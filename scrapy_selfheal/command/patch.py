"""`scrapy selfheal patch`. The diff alone goes to standard output."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from scrapy.utils.conf import closest_scrapy_cfg

from ..api.listing import readable
from ..offline.job import Job
from ..offline.patch.drafts import Left
from ..offline.patch.patcher import Patch, Patcher
from ..offline.stored_pages import StoredPages
from ..page.text import excerpt, printable
from ..patching.literals import Project
from ..wording import plural
from .parser import BadInput, Exit
from .session import Session
from .terminal import Terminal


def patch(session: Session, options: Namespace) -> Exit:
    """Print the fix as a diff, and apply it if asked to."""
    terminal, project = session.terminal, project_here()
    names = [options.page_type] if options.page_type else []
    made = tried_patch(session, names, session.job("", options))
    if options.write:
        _write(made)
    _print_diff(terminal, made, options.write)
    _tell(terminal, made, options.write, project)
    if not made.files and not made.left:
        broken, _ = _broken_and_others(session, names)
        is_healed = any(pages.incidents for pages in broken)
        cause = "the spider's queries need no change" if is_healed else "no incident has a repair in use"
        terminal.note(f"There is nothing to patch: {cause}. See `scrapy selfheal status`.")
    return Exit.PERSON_NEEDED if made.left else Exit.DONE


def tried_patch(session: Session, names: Sequence[str], job: Job) -> Patch:
    """Make and try a patch for the page types that the names match; with no name, for all."""
    broken, others = _broken_and_others(session, names)
    with session.terminal.progress("Trying the patch") as advance:
        return Patcher(project_here(), job, advance).make(broken, others)


def project_here() -> Project:
    """The project whose scrapy.cfg is nearest, or else the working directory."""
    return Project(Path(closest_scrapy_cfg() or "scrapy.cfg").parent)


def _broken_and_others(session: Session, names: Sequence[str]) -> tuple[list[StoredPages], list[StoredPages]]:
    """The page types to mend, of those that the names match, and all the others, which the patch must not harm."""
    chosen = {entry.state.name for entry in session.selection(names)} if names else None
    broken, others = [], []
    for entry in readable(session.selection([])):
        pages = StoredPages(entry.page_type_store(session.store), entry.state)
        is_chosen = chosen is None or entry.name in chosen
        if is_chosen and (pages.incidents or pages.state.waiting):
            broken.append(pages)
        else:
            others.append(pages)
    return broken, others


def _print_diff(terminal: Terminal, made: Patch, is_written: bool) -> None:
    terminal.verbatim(made.diff)
    terminal.result(
        diff=made.diff.decode("utf-8", "replace"),
        files=list(made.diffs),
        written=is_written and bool(made.files),
        page_types=[
            {"name": name, "pages": pages, "known_records": made.confirmed[name]} for name, pages in made.tried.items()
        ],
        left=list(map(asdict, made.left)),
        refused=made.refusals,
    )


def _write(made: Patch) -> None:
    """Apply a patch to all its files, or to none."""
    written = []
    try:
        for file, data in made.files.items():
            if file.path.read_bytes() != file.data:
                raise OSError("it has changed meanwhile")
            with file.path.open("r+b") as stream:
                written.append(file)
                stream.write(data)
                stream.truncate()
    except OSError as error:
        for done in written:
            done.path.write_bytes(done.data)
        raise BadInput(f"Cannot write {file.name}: {error.strerror or error}. No file was changed.") from None


def _tell(terminal: Terminal, made: Patch, is_written: bool, project: Project) -> None:
    for name in made.tried:
        terminal.note(_result_text(made, name), "green")
    for refusal in made.refusals:
        terminal.note(f"{refusal}.", "yellow")
    for left in made.left:
        terminal.note(left_text(left), "yellow")
    if made.files and is_written:
        terminal.note(f"Wrote {', '.join(file.name for file in made.files)}. The next crawl closes what is mended.")
    elif made.files:
        terminal.note(f"To apply it, add --write, or give it to `git apply` in {project.root}.")


def _result_text(made: Patch, name: str) -> str:
    known = f", with {plural(made.confirmed[name], 'known record')}" if made.confirmed[name] else ""
    but = "apart from what follows, " if any(left.page_type == name for left in made.left) else ""
    tried = f"tried on {plural(made.tried[name], 'stored page')}{known}"
    return f"{printable(name, 200)}: {tried}; {but}it gives the expected output."


def left_text(left: Left) -> str:
    """The lines that tell a person of one thing which the patch leaves."""
    place = f"{left.file}:{left.line}" if left.line else left.file
    parts = (place or left.page_type, left.query and f"`{left.query}`", left.reason)
    texts = ((word, text) for word, text in (("old", left.old), ("new", left.new)) if text)
    lines = [": ".join(printable(part, 1000) for part in parts if part)]
    return "\n".join(lines + [f"  {word}: {excerpt(text, (left.old, left.new), 300)}" for word, text in texts])
