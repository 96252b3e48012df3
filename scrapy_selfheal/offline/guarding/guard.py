"""Keeps the process in which a spider is tried from writing outside its scratch copy, and from programs and sockets.

It rests on Python's audit events, and wraps the few functions of the standard library that raise none. That stops
accidents. It does not stop code that means to get out, nor what compiled code does by itself.
"""

from __future__ import annotations

import logging
import os
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial, wraps
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, NoReturn
from urllib.parse import parse_qs, unquote, urlsplit

from ...page.text import printable
from ...privacy import masked
from .project_code import ProjectCode

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_TRUNC
_MOST_TOLD = 10  # refusals


class _Change(NamedTuple):
    """What an audit event does to a file, and the positions of its arguments."""

    verb: str
    path: int = 0
    folder: int | None = None  # the descriptor of the folder that the path is relative to
    follows_link: bool = True  # or else it changes the link itself


_FILE_EVENTS = {
    "os.chflags": [_Change("change the flags of")],
    "os.chmod": [_Change("change the permissions of", folder=2)],
    "os.chown": [_Change("change the owner of", folder=3)],
    "os.link": [_Change("make a hard link to", folder=2), _Change("make the link", 1, 3, follows_link=False)],
    "os.remove": [_Change("delete", folder=1, follows_link=False)],
    "os.removexattr": [_Change("change the attributes of")],
    "os.rename": [_Change("move", folder=2, follows_link=False), _Change("write", 1, 3, follows_link=False)],
    "os.rmdir": [_Change("delete", folder=1)],
    "os.setxattr": [_Change("change the attributes of")],
    "os.symlink": [_Change("make the link", 1, 2, follows_link=False)],
    "os.truncate": [_Change("cut off")],
    "os.utime": [_Change("change the time of", folder=3)],
    "shutil.rmtree": [_Change("delete", folder=1)],
    "_winapi.CopyFile2": [_Change("write", 1)],
}
# By event, the position of the command line.
_PROGRAM_EVENTS = {
    "subprocess.Popen": 1,
    "os.exec": 1,
    "os.posix_spawn": 1,
    "os.spawn": 2,
    "os.startfile": 0,
    "os.system": 0,
    "_winapi.CreateProcess": 0,
}
# By event, what it does and the position of the address.
_NETWORK_EVENTS = {
    "socket.bind": ("listen on", 1),
    "socket.connect": ("connect to", 1),
    "socket.sendmsg": ("send to", 1),
    "socket.sendto": ("send to", 1),
    "socket.getaddrinfo": ("connect to", 0),
    "socket.gethostbyaddr": ("look up", 0),
    "socket.gethostbyname": ("look up", 0),
    "socket.getnameinfo": ("look up", 0),
}
_OTHER_EVENTS = {
    "os.fork": "start another process",
    "os.forkpty": "start another process",
    "syslog.syslog": "write to the system's log",
    "webbrowser.open": "open a browser",
}
_SQLITE_FILES = ("", "-journal", "-wal", "-shm")
_DBM_FILES = {"dbm.gnu": ("",), "dbm.ndbm": (".db", ".dir", ".pag")}


class NotInTrial(PermissionError):
    """The spider has tried something that would have an effect outside its scratch copy."""


class Guard:
    """Refuses what would have an effect outside the scratch copy, and notes what the project's code has tried."""

    def __init__(self, code: ProjectCode, also_writable: Sequence[str]) -> None:
        self.refusals: list[str] = []  # of the project's code, in words; it may have caught the error
        self._scratch, self._code = code.scratch, code
        self._writable = [code.scratch.folder, Path(os.devnull), *(Path(folder).resolve() for folder in also_writable)]
        self._detaching = threading.RLock()

    def install(self) -> None:
        """Guard this process for as long as it lives."""
        sys.dont_write_bytecode = True
        self._guard_sqlite()
        self._divert_logs()
        _check_calls("os", "open", self._check_os_open)
        _check_calls("os", "mkfifo", self._check_special_file)
        _check_calls("os", "mknod", self._check_special_file)
        # `multiprocessing` starts its processes by this.
        _check_calls("_posixsubprocess", "fork_exec", lambda *_: self._refuse("start another process"))
        for module, suffixes in _DBM_FILES.items():
            _check_calls(module, "open", partial(self._check_dbm, suffixes))
        sys.addaudithook(self._audit)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            if sys._getframe(1).f_code is not _CHECKED_CALL:  # `os.open` leaves its folder out of the event
                self._check_os_open(arguments[0], arguments[2])
        elif event in _FILE_EVENTS:
            self._check_changes(_FILE_EVENTS[event], arguments)
        elif event == "os.mkdir":
            self._check_new_folder(_absolute(arguments[0], arguments[2]))
        elif event == "sqlite3.connect":
            self._check_database(os.fsdecode(arguments[0]))
        elif event in _NETWORK_EVENTS:
            verb, position = _NETWORK_EVENTS[event]
            self._check_network(verb, arguments[position], caller=sys._getframe(1).f_code.co_name)
        else:
            self._check_other_processes(event, arguments)

    def _check_changes(self, changes: Sequence[_Change], arguments: tuple[Any, ...]) -> None:
        for change in changes:
            folder = None if change.folder is None else arguments[change.folder]
            self._check_file(change.verb, _absolute(arguments[change.path], folder), change.follows_link)

    def _check_new_folder(self, path: Path) -> None:
        if not os.path.lexists(path):  # or else it fails by itself, which `exist_ok` expects
            self._check_file("make the folder", path)

    def _check_network(self, verb: str, address: Any, caller: str) -> None:
        # The event loop needs a pair of sockets, which Windows makes by a connection within the process.
        if address is not None and "socketpair" not in caller:
            self._refuse(f"{verb} {_address(address)}")

    def _check_other_processes(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _PROGRAM_EVENTS:
            self._refuse(f"run `{_command(arguments[_PROGRAM_EVENTS[event]])}`")
        if event in ("os.kill", "os.killpg") and arguments[1] != 0:  # 0 only asks whether the process is there
            self._refuse(f"send a signal to process {arguments[0]}")
        if event in _OTHER_EVENTS:
            self._refuse(_OTHER_EVENTS[event])

    def _refuse(self, attempt: str) -> NoReturn:
        place = self._code.running_place()
        attempt = printable(self._scratch.with_real_paths(attempt), 300)
        message = f"{place or 'a library'} tried to {attempt}, which is refused while a spider is tried"
        if place and message not in self.refusals and len(self.refusals) < _MOST_TOLD:
            self.refusals.append(message)
        raise NotInTrial(message)

    def _check_file(self, verb: str, path: Path, follows_link: bool = True, keeps_content: bool = True) -> None:
        with self._detaching:
            if follows_link:
                reached = self._scratch.detach(path, keeps_content)
            else:
                reached = self._scratch.detach(path.parent) / path.name
        if not self._is_writable(reached):
            self._refuse(f"{verb} {reached}")

    def _is_writable(self, path: Path) -> bool:
        return any(map(Path(os.path.normpath(path)).is_relative_to, self._writable))

    def _check_os_open(self, path: Any, flags: int, mode: int = 0, *, dir_fd: int | None = None) -> None:
        if flags & _WRITING and not isinstance(path, int):  # a descriptor was checked when it was opened
            self._check_file("write", _absolute(path, dir_fd), keeps_content=not flags & os.O_TRUNC)

    def _check_special_file(self, path: Any, *_: Any, dir_fd: int | None = None, **__: Any) -> None:
        self._check_file("make", _absolute(path, dir_fd))

    def _check_dbm(self, suffixes: Sequence[str], filename: Any, flags: str = "r", *_: Any) -> None:
        if not flags.startswith("r"):
            for suffix in suffixes:
                self._check_file("write", _absolute(os.fsdecode(filename) + suffix))

    def _check_database(self, name: str) -> None:
        """SQLite keeps files beside a database, even for one that is only read."""
        path, options = _sqlite_file(name)
        if path and options.get("immutable") != ["1"]:
            for suffix in _SQLITE_FILES:
                self._check_file("write the database", Path(f"{path}{suffix}"))

    def _divert_logs(self) -> None:
        """A log file outside the copy is written inside it, as a spider does not depend on where its log goes."""
        initialize = logging.FileHandler.__init__

        @wraps(initialize)
        def diverted(handler: logging.FileHandler, filename: Any, *arguments: Any, **options: Any) -> None:
            path = _absolute(filename)
            if not self._is_writable(path):
                filename = self._scratch.temporary / path.name
            initialize(handler, filename, *arguments, **options)

        logging.FileHandler.__init__ = diverted  # type: ignore[method-assign, assignment]

    def _guard_sqlite(self) -> None:
        """A database outside the copy is opened so that it can be read, and only a change of it is refused."""
        try:
            import sqlite3
        except ImportError:
            return
        connect = sqlite3.connect

        @wraps(connect)
        def guarded_connect(database: Any, *arguments: Any, **options: Any) -> Any:
            path, _ = _sqlite_file(os.fsdecode(database))
            outside = None
            if path and path.is_file() and not self._is_writable(path):
                outside, database = path, f"{path.as_uri()}?mode=ro&immutable=1"
                options["uri"] = True
            connection = connect(database, *arguments, **options)
            connection.set_authorizer(partial(self._authorize_statement, sqlite3, outside))
            return connection

        sqlite3.connect = sqlite3.dbapi2.connect = guarded_connect

    def _authorize_statement(
        self,
        sqlite: ModuleType,
        outside: Path | None,
        action: int,
        name: str | None,
        _: Any,
        schema: str | None,
        __: Any,
    ) -> Any:
        """SQLite's authorizer for one connection. `outside` is its database, if that is not in the copy."""
        changes = (sqlite.SQLITE_INSERT, sqlite.SQLITE_UPDATE, sqlite.SQLITE_DELETE)
        try:
            if action == sqlite.SQLITE_ATTACH:
                if name is None:
                    self._refuse("attach a database whose name is a parameter")
                self._check_database(name)
            elif outside and action in changes and schema == "main":
                self._refuse(f"write the database {outside}")
        except NotInTrial:
            return sqlite.SQLITE_DENY
        return sqlite.SQLITE_OK


def _checked(function: Callable[..., Any], check: Callable[..., None]) -> Callable[..., Any]:
    @wraps(function)
    def checked_call(*arguments: Any, **options: Any) -> Any:
        check(*arguments, **options)
        return function(*arguments, **options)

    return checked_call


_CHECKED_CALL = _checked(print, print).__code__


def _check_calls(module_name: str, name: str, check: Callable[..., None]) -> None:
    """Have `check` see the arguments of a function first, if this system has that function."""
    with suppress(ImportError, AttributeError):
        module = import_module(module_name)
        setattr(module, name, _checked(getattr(module, name), check))


def _absolute(path: Any, folder: int | None = None) -> Path:
    """The absolute form of a path or a descriptor. Audit events have -1 for no folder."""
    if isinstance(path, int):
        return _path_of(path)
    if folder is None or folder < 0:
        return Path(os.fsdecode(path)).absolute()
    return _path_of(folder) / os.fsdecode(path)


def _path_of(descriptor: int) -> Path:
    if sys.platform == "darwin":
        import fcntl

        return Path(os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0")))
    return Path(os.path.realpath(f"/proc/self/fd/{descriptor}"))


def _sqlite_file(name: str) -> tuple[Path | None, dict[str, list[str]]]:
    """The file of a database, unless it is in memory or temporary, and the options of its URI."""
    options: dict[str, list[str]] = {}
    if name.startswith("file:"):
        uri = urlsplit(name)
        name, options = unquote(uri.path), parse_qs(uri.query)
    if name in ("", ":memory:") or options.get("mode") == ["memory"]:
        return None, options
    return _absolute(name), options


def _command(line: Any) -> str:
    """The first words of a command line. The others may hold a password."""
    parts = line if isinstance(line, list | tuple) else [line or ""]
    words = " ".join(map(os.fsdecode, parts)).split()
    if words[:2] == ["/bin/sh", "-c"]:
        words = words[2:]
    return " ".join(map(masked, words[:2]))


def _address(address: Any) -> str:
    return ":".join(map(str, address[:2])) if isinstance(address, tuple) else str(address)
