"""Runs a job in a child process, in a scratch copy of the project. The project's spiders are imported only there."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from scrapy.utils.conf import closest_scrapy_cfg

from ...page.text import printable
from ..guarding.project_code import ProjectCode
from ..guarding.scratch import Scratch, is_installed, scratch_copy
from ..guarding.time_limit import stuck_at
from ..job import Job, JobFailed, Outcome

_LOG_END = 2000  # bytes


@dataclass(frozen=True)
class Order:
    """All that the child process is told."""

    job: Job
    code: ProjectCode
    import_path: list[str]

    @property
    def answer(self) -> Path:
        """The file for its `Outcome`."""
        return self.code.scratch.folder / "answer"

    @property
    def time_report(self) -> Path:
        return self.code.scratch.folder / "time report"


def run(job: Job, advance: Callable[[], None] = lambda: None) -> Outcome:
    """Run a job in a child process and a fresh copy of the project.

    `advance` is called for each page. Raises `JobFailed`.
    """
    package = _settings_package()
    folders = _project_folders(package)
    try:
        with scratch_copy(folders) as scratch:
            code = ProjectCode(scratch, Path.cwd(), package)
            outcome = _run_child(Order(job, code, _import_path(scratch, folders)), advance)
    except OSError as error:
        outcome = Outcome(failure=f"its process or its scratch copy cannot be made: {error}")
    if outcome.failure:
        others = (f"{refusal}." for refusal in outcome.refusals if refusal not in outcome.failure)
        raise JobFailed("\n".join([f"Cannot run the spider {job.spider}: {outcome.failure}.", *others]))
    return outcome


def _settings_package() -> Path | None:
    """The folder of the package that has the project's settings, or their file if they are in none."""
    name = os.environ.get("SCRAPY_SETTINGS_MODULE", "").partition(".")[0]
    module = sys.modules.get(name)
    place = next(iter(getattr(module, "__path__", ())), getattr(module, "__file__", None))
    return Path(place).resolve() if place else None


def _project_folders(package: Path | None) -> list[Path]:
    """The working directory, the folder with scrapy.cfg, and the one that the project is imported from."""
    folders = [Path.cwd()]
    if configuration := closest_scrapy_cfg():
        folders.append(Path(configuration).parent)
    if package and package.parent.is_dir() and not is_installed(package):
        folders.append(package.parent)
    return folders


def _import_path(scratch: Scratch, folders: list[Path]) -> list[str]:
    """Our import path, with the copy in place of each folder of the project. Libraries stay where they are."""
    path = []
    for entry in (Path(entry).resolve() for entry in sys.path):
        is_copied = any(map(entry.is_relative_to, folders)) and not is_installed(entry)
        path.append(str(scratch.copy_of(entry) if is_copied else entry))
    return path


def _run_child(order: Order, advance: Callable[[], None]) -> Outcome:
    order_file, log_file = (order.code.scratch.folder / name for name in ("order", "log"))
    order_file.write_bytes(pickle.dumps(order))
    # With -P, no file in the working directory is taken for a library, and so run, before the guard stands.
    command = [sys.executable, "-P", "-m", f"{__package__}.child", str(order_file)]
    seed = order.job.hash_seed
    env = None if seed is None else os.environ | {"PYTHONHASHSEED": str(seed)}
    with (
        log_file.open("ab") as log,
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log, env=env) as child,
    ):
        assert child.stdout
        try:
            while child.stdout.read(1):
                advance()
        except BaseException:
            child.kill()
            child.wait()
            raise
    if order.answer.exists():
        outcome: Outcome = pickle.loads(order.answer.read_bytes())
        return outcome
    return Outcome(failure=_why_unanswered(order, child.returncode, log_file))


def _why_unanswered(order: Order, exit_code: int, log_file: Path) -> str:
    if (lines := stuck_at(order.time_report)) is not None:
        place = order.code.first_place(lines)
        stopped = f"was stopped at {place}" if place else "was stopped"
        seconds = f"{order.job.time_limit:g} seconds"
        return f"it got no further for {seconds}, and {stopped}. If it is just slow, raise --time-limit"
    ending = f"its process ended with {exit_code}"
    last_words = printable(order.code.scratch.with_real_paths(_last_line(log_file)), 400)
    return f"{ending}: {last_words}" if last_words else ending


def _last_line(file: Path) -> str:
    with file.open("rb") as stream:
        stream.seek(max(file.stat().st_size - _LOG_END, 0))
        return stream.read().decode("utf-8", "replace").strip().rpartition("\n")[2]
