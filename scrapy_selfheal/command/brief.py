"""`scrapy selfheal brief`: gathers what one fix needs from the store, the patch and a test of it, and writes that."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from ..api.listing import Listed, readable
from ..brief.files import files_of
from ..brief.folder import TEXT, write_folder
from ..brief.model import Brief, Trial, Trouble, newest_change
from ..brief.pages import page_pairs
from ..brief.queries import broken_queries
from ..brief.records import same_record
from ..offline.job import TIME_LIMIT, Job, JobFailed
from ..offline.patch.patcher import with_sources
from ..offline.testing.case import Suite
from ..offline.testing.running import SpiderResult, run_suites
from ..offline.testing.stored import is_outdated, suite_of, without_secrets
from ..patching.literals import Project
from ..store.state import State
from ..wording import plural
from .parser import Exit
from .patch import left_text, project_here, tried_patch
from .session import Session
from .verdicts import lines_of


def brief(session: Session, options: Namespace) -> Exit:
    """Write the brief on the page types that have an incident."""
    terminal, listed = session.terminal, session.selection([])
    troubled = _troubled(session, session.of_spider_or_matching(options.page_type))
    if not troubled:
        terminal.result(path=None, change=None, page_types=[], files=[])
        terminal.line(f"There is nothing to mend, as {'no incident is open' if listed else 'the store is empty'}.")
        return Exit.DONE
    files, path = files_of(_gather(session, troubled, listed, options)), options.output.absolute() / TEXT
    write_folder(options.output, files)
    names, change = [entry.name for entry in troubled], newest_change(entry.state for entry in troubled)
    terminal.result(path=str(path), change=change, page_types=names, files=list(files))
    terminal.line(f"Wrote the brief on {plural(len(names), 'page type')} to {path}")
    return Exit.DONE


def _troubled(session: Session, chosen: Sequence[Listed]) -> list[Listed]:
    """The page types with an incident that is not closed. If only unreadable ones may have one, that is the error."""
    troubled = [entry for entry in readable(chosen) if entry.state.is_troubled]
    for error in (entry.content for entry in chosen if not isinstance(entry.content, State)):
        if not troubled:
            raise error
        session.terminal.note(f"Left out: {error}", "yellow")
    return troubled


def _gather(session: Session, troubled: Sequence[Listed], listed: Sequence[Listed], options: Namespace) -> Brief:
    project, job = project_here(), session.job("", options)
    patch = tried_patch(session, [entry.key for entry in troubled], job)
    patched = with_sources(job, patch.files)
    spiders = dict.fromkeys(entry.state.spider for entry in troubled)
    trials = {spider: _trial(session, spider, listed, patched) for spider in spiders}
    folders = (f"pages/{number}" for number in count(1))
    return Brief(
        _as_named_in(project, options.output),
        [
            _trouble(session, entry, trials[entry.state.spider], project, folders, entry.name in patch.tried)
            for entry in troubled
        ],
        list(trials.values()),
        patch.diff,
        list(map(left_text, patch.left)),
        _test_options(job),
        session.secrets(job).union(*(trial.secrets for trial in trials.values())),
    )


def _suites(session: Session, spider: str, listed: Sequence[Listed]) -> Iterator[Suite]:
    """A spider's suites, without those that its later versions have not met: their callbacks may be gone."""
    of_spider = [entry for entry in readable(listed) if entry.state.spider == spider]
    states = [entry.state for entry in of_spider]
    for entry in of_spider:
        if entry.state.is_troubled or not is_outdated(entry.state, states):
            yield suite_of(entry.page_type_store(session.store), entry.state)


def _trial(session: Session, spider: str, listed: Sequence[Listed], job: Job) -> Trial:
    """Test a spider. One that cannot be run needs its brief all the more, so that is only noted."""
    suites = (suite for suite in _suites(session, spider, listed) if suite.cases)
    trial = Trial(spider, [replace(suite, arguments=job.public_arguments) for suite in suites])
    if not trial.suites:
        return trial
    try:
        with session.terminal.progress("Testing") as advance:
            run = run_suites(trial.suites, job, advance)
    except JobFailed as error:
        return replace(trial, lines=str(error).split("\n"))
    return _with_verdict(trial, run)


def _with_verdict(trial: Trial, run: SpiderResult) -> Trial:
    secrets, tried = run.outcome.secrets, (page for result in run.results for page in result.tried)
    return replace(
        trial,
        lines=[line for result in run.results for line, _ in lines_of(result, secrets)],
        has_passed=not any(result.differences for result in run.results),
        given={page.case.name: without_secrets(page.given, page.case.page, secrets) for page in tried},
        paths=[run.outcome.paths[module] for module in run.outcome.files],
        secrets=secrets,
    )


def _trouble(
    session: Session, entry: Listed, trial: Trial, project: Project, folders: Iterator[str], is_patched: bool
) -> Trouble:
    """`folders` gives the next free one for a pair of pages."""
    store, state = entry.page_type_store(session.store), entry.state
    suite = next((suite for suite in trial.suites if suite.name == state.name), Suite(state.spider, state.name, []))
    pairs = page_pairs(store, state, suite)
    return Trouble(
        store.masked(state),
        {next(folders): pair for pair in pairs},
        broken_queries(pairs, state.callback, project, trial.paths),
        same_record([pair.case for pair in pairs if pair.case], suite.key, trial.given),
        is_patched,
    )


def _as_named_in(project: Project, folder: Path) -> str:
    """From the project's folder, if it is in there. A name that starts with a dash would pass for an option."""
    real = folder.resolve()
    name = (real.relative_to(project.root) if real.is_relative_to(project.root) else real).as_posix()
    return f"./{name}" if name.startswith("-") else name


def _test_options(job: Job) -> list[str]:
    """The fixtures have the spider's arguments, but for the secret ones."""
    options = [word for name in job.allowed_drivers for word in ("--allow-driver", name)]
    if job.time_limit != TIME_LIMIT:
        options += ["--time-limit", f"{job.time_limit:g}"]
    for name in sorted(job.arguments.keys() - job.public_arguments.keys()):
        options += ["-a", f"{name}=..."]
    return options
