"""Runs a subcommand, and turns its failure into a message and an exit code."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import closing

from scrapy.settings import Settings

from ..api.errors import ExampleError
from ..brief.folder import FolderError
from ..crawl.settings import other_store
from ..offline.job import JobFailed
from ..offline.testing.fixtures import FixtureError
from ..store import LOCATIONS
from ..store.decisions import Refused
from ..store.errors import StoreError
from . import brief, label, learn, patch, read, report, status, test, write
from .parser import BadInput, Exit, overview, parser_for
from .session import Session
from .terminal import Terminal

_HANDLERS: dict[str, Callable[[Session, Namespace], Exit]] = {
    "status": status.status,
    "show": read.show,
    "history": read.history,
    "extract": read.extract,
    "label": label.label,
    "learn": learn.learn,
    "patch": patch.patch,
    "test": test.test,
    "brief": brief.brief,
    "relearn": write.relearn,
    "approve": write.approve,
    "rollback": write.rollback,
    "forget": write.forget,
    "copy": write.copy,
    "report": report.report,
}


def main(words: Sequence[str], settings: Settings) -> Exit:
    """Run the subcommand that the first word names."""
    terminal = Terminal("--json" in words, words)
    try:
        if not words:
            raise BadInput(f"Name a subcommand.\n\n{overview()}")
        options = parser_for(words[0]).parse_intermixed_args(words[1:])
        _override(settings, options)
        terminal.store = other_store(settings)
        with closing(Session(settings, terminal, may_make_store=words[0] == "learn")) as session:
            code = _HANDLERS[words[0]](session, options)
        sys.stdout.flush()
    except (BadInput, ExampleError, FixtureError, FolderError, JobFailed, Refused) as error:
        terminal.fail(str(error))
        return Exit.BAD_INPUT
    except StoreError as error:
        terminal.fail(f"The store cannot be used: {error}")
        return Exit.STORE_FAILED
    except KeyboardInterrupt:
        terminal.note("Interrupted.")
        return Exit.INTERRUPTED
    except BrokenPipeError:  # as under `head`; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.DONE
    return code


def _override(settings: Settings, options: Namespace) -> None:
    if not all("=" in setting for setting in options.set):
        raise BadInput("-s takes NAME=VALUE.")
    given = dict(setting.split("=", 1) for setting in options.set)
    if options.store is not None:
        if not options.store.strip():
            raise BadInput(f"--store is empty: give {LOCATIONS}.")
        given["SELFHEAL_STORE"] = options.store
    if options.loglevel:
        given |= {"LOG_ENABLED": True, "LOG_LEVEL": options.loglevel}
    settings.setdict(given, priority="cmdline")
