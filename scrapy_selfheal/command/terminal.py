"""All that the command prints. Any of it may come from a page, so it goes out as plain text with secrets masked."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from typing import Any, TextIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..page.text import printable
from ..privacy import masked, masked_data
from ..wording import ACTIONS, with_store
from .parser import BadInput

_PIPED_WIDTH = 160  # characters, so that tables in logs are not folded
_LONGEST = 2000  # characters of one text
_MOST_MEMBERS = 8  # of a list in a table
_FOR_PROGRAMS = ("diff",)  # keys of a result that would be of no use masked
_STORE_CREDENTIALS = re.compile(r"(?is)(?:rediss?|s3|gs|az):/*(.*@)|[?&](password=[^&]+)")
_COLOURS = {
    "green": ("healthy", "passed", "ok", "active", "extracted", "replaced", ACTIONS["replaced"]),
    "yellow": ("repaired", "recovered", "pending", "awaiting approval", "partly recovered", "rolled back"),
    "red": ("open", "needs a person", "unreadable", "overdue", "failed", ACTIONS["unsure"]),
    "dim": ("retired", "closed"),
}


class Status(str):
    """One of our own words, which gets a colour."""


class Terminal:
    """Prints results to stdout, and notes, questions, errors and progress to stderr."""

    def __init__(self, as_json: bool, words: Sequence[str]) -> None:
        self.as_json = as_json
        self.store = ""  # the location that the commands which it advises need, if the project has another
        # A message may quote an argument, and that may be a store's URL in the wrong place.
        self._secrets = _credentials_in(words)
        self._out, self._err = _console(sys.stdout), _console(sys.stderr)

    def hide(self, secrets: Iterable[str]) -> None:
        """Mask these from now on, even where nothing around them says that they are secrets."""
        self._secrets.update(secrets)

    def _text(self, text: object, style: str = "") -> Text:
        if isinstance(text, Status):
            style = next((colour for colour, words in _COLOURS.items() if text in words), "")
        return Text(printable(masked(with_store(str(text), self.store), self._secrets), _LONGEST), style)

    def line(self, *parts: object, style: str = "") -> None:
        """Print without wrapping, so that commands and selectors can be pasted."""
        if not self.as_json:
            self._out.print(Text.assemble(*(self._text(part, style) for part in parts)), soft_wrap=True)

    def narrow_to(self, columns: int) -> None:
        """Keep tables and paragraphs within so many columns, even where there is more room."""
        self._out.width = min(self._out.width, columns)

    def paragraph(self, *parts: object) -> None:
        """Print prose, wrapped to the width."""
        if not self.as_json:
            self._out.print(Text.assemble(*map(self._text, parts)), overflow="fold")

    def heading(self, *parts: object) -> None:
        self.line(*parts, style="bold")

    def table(self, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Print a framed table. A cell that is a list takes a line for each member."""
        self._print_table(Table(box=box.ROUNDED), columns, rows)

    def listing(self, columns: Sequence[str], rows: Iterable[Sequence[object]], figures: Sequence[str] = ()) -> None:
        """Print a table without a frame, which leaves more room for long names.

        The columns of `figures` align right.
        """
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
        self._print_table(table, columns, rows, figures)

    def _print_table(
        self, table: Table, columns: Sequence[str], rows: Iterable[Sequence[object]], figures: Sequence[str] = ()
    ) -> None:
        for column in columns:
            table.add_column(self._text(column), overflow="fold", justify="right" if column in figures else "left")
        for row in rows:
            table.add_row(*(self._cell(cell) for cell in row))
        if table.row_count and not self.as_json:
            self._out.print(table)

    def _cell(self, cell: object) -> Text:
        if cell is None:
            return Text()
        lines = cell if isinstance(cell, list) else [cell]
        return Text("\n").join(self._text(line) for line in lines)

    def verbatim(self, data: bytes) -> None:
        """Print bytes as they are, for another program to read, such as a diff of the user's own files."""
        if not self.as_json:
            sys.stdout.flush()
            sys.stdout.buffer.write(data)

    def result(self, **facts: object) -> None:
        """Print one JSON object, if `--json` was given."""
        if self.as_json:
            exact = {key: value for key, value in facts.items() if key in _FOR_PROGRAMS}
            self.json(masked_data(facts, self._secrets) | exact)

    def json(self, data: object) -> None:
        """Print JSON without masking it, for what is edited and handed back to a command."""
        is_unicode = self._out.encoding.startswith("utf")
        text = json.dumps(data, indent=2, ensure_ascii=not is_unicode, default=_as_json)
        # JSON lets some control characters through, and a terminal would obey them.
        print(re.sub(r"[^\n -~]", lambda c: c[0] if c[0].isprintable() else json.dumps(c[0])[1:-1], text))

    def note(self, message: str, style: str = "") -> None:
        for line in masked(message, self._secrets).split("\n"):
            self._err.print(self._text(line, style), soft_wrap=True)

    def fail(self, message: str) -> None:
        self.note(message, "red" if "\n\n" not in message else "")
        self.result(error=message)

    def ask(self, question: str, otherwise: str) -> str:
        """Ask a question and return the answer. `otherwise` says what to do where nobody can answer."""
        self._err.print(self._text(question), end=" ", soft_wrap=True)
        answer = sys.stdin.readline() if sys.stdin else ""
        if not (answer and sys.stdin.isatty()):
            self._err.print()
        if not answer:
            raise BadInput(f"There was no answer, so nothing was changed. {otherwise}")
        return answer.strip()

    @contextmanager
    def progress(self, title: str, total: int | None = None) -> Iterator[Callable[..., None]]:
        """Show a progress bar. Gives a function to call for each step, or with a number of steps."""
        if not sys.stderr.isatty():
            yield lambda steps=1: None
            return
        from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn, TimeElapsedColumn

        columns = (SpinnerColumn(), title, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
        with Progress(*columns, console=self._err, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(title, total=total)
            yield lambda steps=1: bar.advance(task, steps)


def _credentials_in(words: Sequence[str]) -> set[str]:
    """Those of any store URL, however malformed: as they were typed, as Python quotes them, and as a path has them."""
    typed = [match[1] or match[2] for word in words for match in _STORE_CREDENTIALS.finditer(word)]
    return {form for text in typed for form in (text, repr(text)[1:-1], re.sub("/+", "/", text))}


def _console(stream: TextIO) -> Console:
    if hasattr(stream, "reconfigure"):
        stream.reconfigure(errors="backslashreplace")  # a page may be in any script, and a terminal in few
    console = Console(file=stream, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = max(console.width, _PIPED_WIDTH)
    return console


def _as_json(value: Any) -> Any:
    return value.isoformat() if isinstance(value, date) else str(value)


def shown(value: Any, limit: int = 200) -> Any:
    """An item's value for a table."""
    if isinstance(value, list):
        members = [shown(member, limit) for member in value[:_MOST_MEMBERS]]
        return members if len(value) <= _MOST_MEMBERS else [*members, f"({len(value) - _MOST_MEMBERS} more)"]
    if isinstance(value, dict):
        value = json.dumps(value, ensure_ascii=False, default=_as_json)
    return None if value is None else printable(masked(str(value)), limit)
