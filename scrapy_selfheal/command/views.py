"""Tables and passages that several subcommands print."""

from __future__ import annotations

from collections.abc import Sequence

from ..store.state import State, Version
from ..values.packing import Item
from ..wording import LEARNED_FROM, output_title
from ..wrapper.suggestions import Suggestion, as_statements
from .terminal import Status, Terminal, shown

_MOST_ROWS = 10


def moment(timestamp: str) -> str:
    return timestamp[:16].replace("T", " ")


def print_selectors(
    terminal: Terminal, selectors: dict[str, Suggestion], fields: Sequence[str], note: str = ""
) -> None:
    """As Python that can be pasted into a callback."""
    if not selectors:
        return
    terminal.line()
    terminal.heading(f"Selectors to paste{note}:")
    for statement in as_statements(selectors):
        terminal.line(f"    {statement}")
    if lacking := [name for name in fields if name not in selectors]:
        terminal.line(f"    # No selector passed the check for: {', '.join(lacking)}")


def print_versions(terminal: Terminal, state: State, versions: Sequence[Version]) -> None:
    rows = []
    for each in versions:
        incident = state.incident(each.incident)
        learned_from = LEARNED_FROM[each.learned_from] + (f" (incident {incident.number})" if incident else "")
        fields = [", ".join(each.fields)] + [f"gone: {', '.join(each.gone)}"] * bool(each.gone)
        rows.append(
            [each.number, Status(each.status), output_title(each.output), [learned_from, moment(each.created)], fields]
        )
    terminal.table(["Version", "Status", "Gives", "From", "Fields"], rows)


def print_items(terminal: Terminal, items: Sequence[Item]) -> None:
    if len(items) == 1:
        terminal.table(["Field", "Value"], ([name, shown(value)] for name, value in items[0].items()))
        return
    names = list(dict.fromkeys(name for item in items for name in item))
    rows = ([n, *(shown(item.get(name), 60) for name in names)] for n, item in enumerate(items[:_MOST_ROWS], 1))
    terminal.table(["#", *names], rows)
    if len(items) > _MOST_ROWS:
        terminal.line(f"And {len(items) - _MOST_ROWS} more; --json prints all.")
