"""Tells from its files how one of Scrapy's HTTP caches was written, as the project's settings may differ by now."""

from __future__ import annotations

import glob
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

FILES = "scrapy.extensions.httpcache.FilesystemCacheStorage"
DBM = "scrapy.extensions.httpcache.DbmCacheStorage"

_ENTRY = "??/*/pickled_meta"  # within one spider's folder
_DBM_FILE = re.compile(r"(.+?)(\.db(?:\.(?:dat|dir|pag|bak|db)|-wal|-shm)?)")  # each DBM library has its own endings
_GZIP_START = b"\x1f\x8b"
_USUAL_FOLDER = "httpcache"  # within .scrapy


def is_cache(path: Path) -> bool:
    """Whether it is a cache, the folder around one, or one spider's part of it."""
    if path.is_file():
        return bool(_DBM_FILE.fullmatch(path.name))
    if any(path.glob("*.html")):  # saved pages may lie beside any database, such as Thumbs.db
        return False
    return any(_has_entries(folder) or any(_dbm_files(folder)) for folder in _folders_in(path, "*"))


def _folders_in(path: Path, spider: str) -> list[Path]:
    return [*path.glob(spider), *path.glob(f"{_USUAL_FOLDER}/{spider}"), path, path / _USUAL_FOLDER]


def _has_entries(folder: Path) -> bool:
    return any(folder.glob(_ENTRY))


def _dbm_files(folder: Path) -> Iterator[tuple[Path, str, str]]:
    """Each with its spider's name and its ending."""
    for file in folder.glob("*.db*"):
        if (match := _DBM_FILE.fullmatch(file.name)) and match[1] != "Thumbs":
            yield file, match[1], match[2]


def settings_for(path: Path, spider: str, preferred: str, temporary: Path) -> dict[str, Any]:
    """The settings that read a spider's part of a cache, by way of a `temporary` folder. Empty if it has none.

    If two storages have written there, the `preferred` one is taken.
    """
    readers = [_settings_for_dbm, _settings_for_files]
    for reader in readers if preferred == DBM else reversed(readers):
        if settings := reader(path, spider, temporary):
            return settings
    return {}


def _settings_for_files(path: Path, spider: str, temporary: Path) -> dict[str, Any]:
    folder = next(filter(_has_entries, _folders_in(path, glob.escape(spider))), None)
    if folder is None:
        return {}
    if folder.name != spider:  # it was renamed, and Scrapy seeks it under the spider's name
        (temporary / spider).symlink_to(folder, target_is_directory=True)
        folder = temporary / spider
    is_gzipped = next(folder.glob(_ENTRY)).read_bytes().startswith(_GZIP_START)
    return {"HTTPCACHE_STORAGE": FILES, "HTTPCACHE_DIR": str(folder.parent), "HTTPCACHE_GZIP": is_gzipped}


def _settings_for_dbm(path: Path, spider: str, temporary: Path) -> dict[str, Any]:
    """It is copied, as DBM writes even to read. The module `dbm` finds the library that wrote it."""
    folders, name = [path, path / _USUAL_FOLDER], spider
    if path.is_file() and (match := _DBM_FILE.fullmatch(path.name)):
        folders, name = [path.parent], match[1]
    files = [(file, ending) for folder in folders for file, owner, ending in _dbm_files(folder) if owner == name]
    for file, ending in files:
        shutil.copyfile(file, temporary / f"{spider}{ending}")
    return {"HTTPCACHE_STORAGE": DBM, "HTTPCACHE_DIR": str(temporary), "HTTPCACHE_DBM_MODULE": "dbm"} if files else {}
