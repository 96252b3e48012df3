"""`scrapy selfheal test`: today's code on stored pages, or on fixtures."""

from __future__ import annotations

from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from ..api.listing import readable
from ..offline.job import JobFailed
from ..offline.testing import fixtures, stored
from ..offline.testing.case import Output, Suite
from ..offline.testing.running import Result, SpiderResult, run_suites
from ..page.text import did_you_mean
from ..store.state import State
from ..wording import plural
from .parser import BadInput, Exit
from .session import Session
from .verdicts import as_json, print_results
from .views import Facts

Accept = Callable[[Mapping[str, Output]], None]  # takes outputs by the names of their cases


@dataclass
class _Done:
    """What the command has done."""

    runs: list[SpiderResult] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)  # why some spiders could not be run
    updated: int = 0  # pages
    exported: list[str] = field(default_factory=list)  # folders

    @property
    def results(self) -> list[Result]:
        return [result for run in self.runs for result in run.results]


def test(session: Session, options: Namespace) -> Exit:
    """Test the spiders, and accept or export their outputs if asked to."""
    if options.fixtures and options.export:
        raise BadInput("--export writes the store's pages, so it cannot go with --from.")
    suites = _fixtures(options) if options.fixtures else _stored(session, options.spider)
    done = _Done()
    if options.update or not options.export:
        done = _run([suite for suite, _ in suites], session, options)
    if options.update:
        done.updated = _update(done.runs, suites, session)
    if options.export:
        done.exported = _export(_stored(session, options.spider) if done.updated else suites, session, options)
    code = _exit_code(done, options.update)
    session.terminal.result(passed=code == Exit.DONE, **_facts(done))
    return code


def _facts(done: _Done) -> Facts:
    return {
        "page_types": list(map(as_json, done.results)),
        "updated": done.updated,
        "exported": done.exported,
        "errors": done.errors,
        "refused": [refusal for run in done.runs for refusal in run.outcome.refusals],
    }


def _exit_code(done: _Done, is_updated: bool) -> Exit:
    if any(_stays_failed(result, is_updated) for result in done.results):
        return Exit.PERSON_NEEDED
    return Exit.BAD_INPUT if done.errors else Exit.DONE


def _stays_failed(result: Result, is_updated: bool) -> bool:
    """An exception is no output that could be accepted."""
    return any(page.error for page in result.tried) if is_updated else bool(result.differences)


# The cases


def _stored(session: Session, name: str | None) -> list[tuple[Suite, Accept]]:
    suites: list[tuple[Suite, Accept]] = []
    without_pages = []
    all_states = [entry.state for entry in readable(session.selection([]))]
    for entry in session.of_spider_or_matching(name):
        store = entry.page_type_store(session.store)
        suite = stored.suite_of(store, entry.state, all_states)
        if suite.cases:
            suites.append((suite, partial(stored.accept, store)))
        else:
            without_pages.append(suite.name)
        if _has_untested_trouble(entry.state, suite):
            session.terminal.note(
                f"{suite.name} has an open incident that no stored page shows. See `status`.", "yellow"
            )
    if not suites:
        raise BadInput(
            f"There is nothing to test: the store at {session.store.location} has no page of HTML or JSON that "
            f"{name or 'a spider'} has read. Crawl once with the add-on, or give fixtures with --from DIR. "
            "Page types that were learned from a feed or from examples are not tested."
        )
    if without_pages:
        session.terminal.note(f"Not tested, as no page of HTML or JSON is stored: {', '.join(without_pages)}.")
    return suites


def _has_untested_trouble(state: State, suite: Suite) -> bool:
    """Whether an open incident shows on no stored page, as with a robot check or a site that has moved."""
    return bool(state.waiting) and all(case.source == "own" for case in suite.cases)


def _fixtures(options: Namespace) -> list[tuple[Suite, Accept]]:
    suites, name = fixtures.suites_in(options.fixtures), options.spider or ""
    chosen = [suite for suite in suites if suite.spider == name] or [suite for suite in suites if name in suite.name]
    if not chosen:
        raise BadInput(f"There is nothing to test: {options.fixtures} has no fixture{_of_name(name, suites)}")
    return [(suite, fixtures.accept) for suite in chosen]


def _of_name(name: str, suites: Sequence[Suite]) -> str:
    return f" of '{name}'.{did_you_mean(name, {suite.spider for suite in suites})}" if name else "."


# What is done with them


def _run(suites: Sequence[Suite], session: Session, options: Namespace) -> _Done:
    """Prints the results. One spider that cannot be run does not keep the others from being tested."""
    terminal, done, by_spider = session.terminal, _Done(), defaultdict(list)
    for suite in suites:
        by_spider[suite.spider, repr(suite.arguments)].append(suite)
    with terminal.progress("Testing") as advance:
        for of_spider in by_spider.values():
            try:
                done.runs.append(run_suites(of_spider, session.job("", options), advance))
            except JobFailed as error:
                done.errors.append(str(error))
    for run in done.runs:
        terminal.hide(run.outcome.secrets)
        print_results(terminal, run, options.update)
    if not any(result.tried for result in done.results):
        raise BadInput("\n".join(done.errors) or "There is nothing to test: every page was skipped.")
    for message in done.errors:
        terminal.note(message, "red")
    return done


def _update(runs: Sequence[SpiderResult], suites: Sequence[tuple[Suite, Accept]], session: Session) -> int:
    """Returns the number of pages whose output it has accepted."""
    accepts, count = {id(suite): accept for suite, accept in suites}, 0
    for run in runs:
        for result in run.results:
            if outputs := _new_outputs(result, run.outcome.secrets):
                accepts[id(result.suite)](outputs)
                count += len(outputs)
    session.terminal.note(f"Accepted the output of {plural(count, 'page')}.")
    return count


def _new_outputs(result: Result, secrets: frozenset[str]) -> dict[str, Output]:
    """Changed pages are judged together, so they are accepted together."""
    differing = {difference.case.name for difference in result.differences}
    if any(difference.case.has_changed for difference in result.differences):
        differing |= {page.case.name for page in result.tried if page.case.has_changed}
    return {
        page.case.name: stored.without_secrets(page.given, page.case.page, secrets)
        for page in result.tried
        if page.case.name in differing and not page.error
    }


def _export(suites: Sequence[tuple[Suite, Accept]], session: Session, options: Namespace) -> list[str]:
    """The fixtures keep the spider's arguments, but for those that hold a secret."""
    arguments = session.job("", options).public_arguments
    folders = fixtures.export([replace(suite, arguments=arguments) for suite, _ in suites], options.export)
    session.terminal.note(
        f"Wrote {plural(len(folders), 'fixture')} to {options.export}. Secrets are masked, and personal data is not."
    )
    return list(map(str, folders))
