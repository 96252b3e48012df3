"""How `scrapy selfheal test` tells its results: a line for each page type, and a short diff."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..offline.testing.case import Kind, Source
from ..offline.testing.difference import Difference
from ..offline.testing.records import text_of
from ..offline.testing.running import Result, SpiderResult
from ..page.text import excerpt, printable
from ..privacy import masked, masked_under
from ..wording import plural
from .terminal import Terminal

_MOST_SHOWN = 12  # fields and other problems of one page type
_LONGEST_VALUE = 160  # characters of a value in a diff
_PAGES: dict[Source, str] = {
    "own": "as the spider read them",
    "accepted": "as accepted",
    "confirmed": "changed and confirmed",
    "healed": "changed and only healed",
    "known": "changed and not healed",
}
_VALUES: dict[Source, str] = {
    "own": "the spider's own",
    "accepted": "accepted",
    "confirmed": "confirmed",
    "healed": "only healed",
    "known": "before the change",
}


def print_results(terminal: Terminal, run: SpiderResult, is_updated: bool) -> None:
    """Print the verdicts on one spider, and what to do about them."""
    for result in run.results:
        for line, style in lines_of(result, run.outcome.secrets):
            terminal.line(line, style=style)
    for refusal in run.outcome.refusals:
        terminal.note(f"{refusal}.", "yellow")
    if not is_updated and (advice := _advice(run)):
        terminal.note(advice)


def lines_of(result: Result, secrets: frozenset[str]) -> Iterator[tuple[str, str]]:
    """The lines that tell one suite's result, each with its style on a terminal."""
    yield _headline(result), "red" if result.differences else "green"
    groups = _grouped(result.differences)
    for alike in groups[:_MOST_SHOWN]:
        yield from _difference_lines(alike, secrets)
    if more := groups[_MOST_SHOWN:]:
        yield f"  Also: {', '.join(_subject(alike[0]) for alike in more)}", ""
    for note in _notes(result):
        yield f"  {note}", "dim"


def _headline(result: Result) -> str:
    name, pages = printable(result.suite.name, 200), plural(len(result.tried), "page")
    if not result.tried:
        return f"skipped {name}"
    sources = Counter(page.case.source for page in result.tried)
    detail = ", ".join(f"{count} {_PAGES[source]}" for source, count in sources.items())
    detail = "" if set(sources) == {"own"} else f" ({detail})"
    if result.differences:
        return f"FAILED {name}: {_pages_of(result.differences)} of {pages}{detail}"
    return f"passed {name}: {pages}{detail}"


def _pages_of(differences: Iterable[Difference]) -> int:
    return len({difference.case.name for difference in differences})


def _grouped(differences: Sequence[Difference]) -> list[list[Difference]]:
    """By field. Exceptions are grouped by their class and lines, and wrong counts all together."""
    groups = defaultdict(list)
    for difference in differences:
        cause = "" if difference.field or _has_values(difference) else difference.problem.partition(":")[0]
        groups[difference.kind, difference.field, cause, *difference.lines].append(difference)
    return list(groups.values())


def _has_values(difference: Difference) -> bool:
    return bool(difference.field) or difference.expected is not None or difference.given is not None


def _subject(difference: Difference) -> str:
    if difference.field:
        return _field_title(difference.kind, difference.field)
    return difference.kind if _has_values(difference) else "the page"


def _field_title(kind: Kind, field: str) -> str:
    return field if kind == "items" else f"{field} of requests"


def _difference_lines(alike: Sequence[Difference], secrets: frozenset[str]) -> Iterator[tuple[str, str]]:
    first = alike[0]
    problem = printable(first.problem, 300) or "differs"
    yield f"  {_subject(first)}: {problem}, on {plural(_pages_of(alike), 'page')} such as {first.case.page.url}", ""
    for line in first.lines:
        yield f"    {printable(line, 300)}", ""
    expected, given = (masked(text_of(value), secrets) for value in _values(first))
    if first.field or first.expected is not None:
        yield f"    - {excerpt(expected, [given], _LONGEST_VALUE)}  ({_VALUES[first.source]})", "red"
    if first.field or first.given is not None:
        yield f"    + {excerpt(given, [expected], _LONGEST_VALUE)}", "green"


def _values(difference: Difference) -> tuple[Any, Any]:
    name = difference.field.rpartition(".")[2]
    return masked_under(name, difference.expected), masked_under(name, difference.given)


def _notes(result: Result) -> Iterator[str]:
    if result.varying:
        yield f"Not compared, as it differs from run to run: {', '.join(_titles(result.varying))}"
    if result.masked:
        yield f"Not compared, as it may be made of a masked secret: {', '.join(_titles(result.masked))}"
    if callbacks := sorted({name for page in result.tried for name in page.case.dead_ends}):
        yield f"Not checked, as only a crawl can: the new addresses for {printable(', '.join(callbacks), 200)}"
    for reason, count in Counter(result.skipped).items():
        yield f"Skipped: {plural(count, 'page')} {reason}"


def _titles(fields: Iterable[tuple[Kind, str]]) -> list[str]:
    return [_field_title(kind, name) for kind, name in sorted(fields)]


def _advice(run: SpiderResult) -> str:
    cases = [difference.case for result in run.results for difference in result.differences]
    if not cases:
        return ""
    if any(map(run.has_other_arguments, cases)):
        return "These pages were crawled with other arguments: give those with -a NAME=VALUE."
    if any(case.has_changed for case in cases):
        return "The site has changed. Mend the spider; or if its output is right, accept that with --update."
    if all(map(run.has_same_code, cases)):
        return (
            "This is the code that read these pages, so it rests on something else: an argument, a file, a header, "
            "a library or an earlier page. If the output is right, accept it with --update."
        )
    return "If the new output is right, accept it with --update."


def as_json(result: Result) -> dict[str, Any]:
    """One suite's result, as `--json` prints it."""
    return {
        "name": result.suite.name,
        "passed": not result.differences,
        "pages": dict(Counter(page.case.source for page in result.tried)),
        "skipped": len(result.skipped),
        "not_compared": _titles(result.varying | result.masked),
        "differences": list(map(_difference_as_json, result.differences)),
    }


def _difference_as_json(difference: Difference) -> dict[str, Any]:
    expected, given = _values(difference)
    return {
        "url": difference.case.page.url,
        "kind": difference.kind,
        "field": difference.field,
        "problem": difference.problem,
        "source": difference.source,
        "expected": expected,
        "given": given,
        "lines": list(difference.lines),
    }
