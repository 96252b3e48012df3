"""Processes that start at once, as they are forked from a server that has imported what takes seconds.

They share that server's modules and hash seed. A test of start-up, imports or exit needs the `python` fixture instead.
"""

import multiprocessing
import os
import sys
from pathlib import Path
from subprocess import CompletedProcess, TimeoutExpired
from tempfile import TemporaryDirectory

from scrapy.cmdline import execute

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["tests.preloaded"])

_TIME_LIMIT = 300


def run_scrapy(*words, cwd, env=os.environ):
    """Like `python -m scrapy` in a folder. Its output comes as bytes, and as text in `out` and `err`."""
    command = ["scrapy", *map(str, words)]
    with TemporaryDirectory() as folder:
        out, err = Path(folder, "out"), Path(folder, "err")
        process = PROCESSES.Process(target=_scrapy, args=(command, cwd, dict(env), out, err))
        process.start()
        try:
            process.join(_TIME_LIMIT)
            if process.exitcode is None:
                raise TimeoutExpired(command, _TIME_LIMIT, out.read_bytes(), err.read_bytes())
        finally:
            process.kill()
        done = CompletedProcess(command, process.exitcode, out.read_bytes(), err.read_bytes())
    done.out, done.err = (text.decode("utf-8", "replace") for text in (done.stdout, done.stderr))
    return done


def _scrapy(command, cwd, environment, out, err):
    for descriptor, path in ((1, out), (2, err)):
        with path.open("ab") as file:
            os.dup2(file.fileno(), descriptor)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(cwd)
    sys.path.insert(0, str(cwd))
    sys.argv = command
    # An edit within the same second as the last would not outdate a compiled file.
    sys.dont_write_bytecode = True
    execute()
