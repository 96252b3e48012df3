"""Turns what format 1 has stored into what this release reads. Each function takes and changes plain JSON data.

A state is written anew by the next crawl. Its blobs are named after their bytes and so stay as they are, and are
migrated whenever they are read.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import msgspec

Data = dict[str, Any]

_WRAPPER_KEYS = {"idle_looks": "idle_paths"}
_MODEL_KEYS = {
    "taught": "original_values",
    "form": "layout_values",
    "habitat": "context",
    "marks": "place_hashes",
    "looks": "class_paths",
    "routes": "tag_paths",
}
_CONTEXT_KEYS = {"routes": "tag_paths", "hows": "accessors", "echoes": "metadata_keys", "traits": "features"}
_FIELD_KEYS = {"origin": "source"}
_VERSION_KEYS = {"origin": "learned_from", "wrapper": "blob"}

# Format 1 named a subject 'reads:OUTPUT#VIA', unless it was about the output's own fields.
_READS = re.compile(r"reads:(.*)#(\w+)", re.DOTALL)

# It kept an accepted change as a sentence. By a change's code, how that ended; a group holds the detail.
_SENTENCES = {
    "misplaced": "now gives what stands under '(.*)'",
    "also struck": "now also gives what is struck out",
    "also hidden": "now also gives what is hidden",
    "other first": "now first gives what has another caption",
    "other box": "now also gives members of another box",
    "former price": "now gives a price that is struck out",
    "cents": "now gives amounts with cents",
    "captioned": "now gives the caption '(.*)' too",
    "split figure": "now meets a figure that is split over elements",
    "late image": "now gives the placeholder of an image that loads later",
    "rowspan": "now reads a table whose cells span rows",
    "encoding": "declares another encoding than the UTF-8 that it is in",
    "usual page": r"^page (\d+)",
    "raises": r"^raises (\w+)",
    "unused json": r"^passes over (\d+)",
}


class CannotMigrate(ValueError):
    """The data is damaged."""


def migrated(stored: bytes, migrate: Callable[[Data], Data]) -> bytes:
    """Stored JSON after one step of migration. Raises `CannotMigrate`, or a `msgspec.DecodeError` if it is no JSON."""
    try:
        return msgspec.json.encode(migrate(msgspec.json.decode(stored)))
    except (KeyError, IndexError, TypeError, AttributeError) as error:
        raise CannotMigrate(f"it lacks a part, or has one of the wrong type ({error!r})") from error


def migrate_extractor(saved: Data) -> Data:
    """Migrate a saved `Extractor`. Its wrappers are migrated as any are, when they are read."""
    for layout in saved["layouts"]:
        _migrate_version(layout[0])
    return saved


def migrate_state(state: Data) -> Data:
    reads = [read for layout in state.get("layouts", []) for read in layout["reads"]]
    state["outputs"] = {name: output for name, output in state.get("outputs", {}).items() if not _READS.match(name)}
    state["versions"] = [_migrate_version(version) for version in state.get("versions", [])]
    state["accepted"] = [key for sentence in state.get("accepted", []) for key in _change_keys(sentence, reads)]
    for incident in state.get("incidents", []):
        _split_subject(incident)
        for report in incident.get("fields", {}).values():
            report["key"] = next(iter(_change_keys(report.get("change", ""), reads)), None)
    return state


def _migrate_version(version: Data) -> Data:
    _rename(version, _VERSION_KEYS)
    _split_subject(version)
    return version


def migrate_wrapper(wrapper: Data) -> Data:
    _rename(wrapper, _WRAPPER_KEYS)
    for field in wrapper["schema"]:
        _rename(field, _FIELD_KEYS)
    for model in wrapper["fields"]:
        _rename(model, _MODEL_KEYS)
        _rename(model["field"], _FIELD_KEYS)
        _rename(model["context"], _CONTEXT_KEYS)
    return wrapper


def migrate_repair(wrapper: Data) -> Data:
    """Make a repair of a wrapper.

    Format 1 stored a repair as a wrapper, which had no fields if it only carried a renaming or moves.
    """
    repair: Data = {
        key: wrapper[key] for key in ("pages", "classes", "skeleton", "renaming", "moves") if key in wrapper
    }
    if wrapper["fields"]:
        repair["wrapper"] = migrate_wrapper(wrapper)
    return repair


def migrate_plan(plan: Data) -> Data:
    for part in (*plan.get("groups", []), *plan.get("targets", [])):
        part["subject"] = _subject(part.pop("output", ""))
    return plan


def _rename(data: Data, new_keys: dict[str, str]) -> None:
    for old_key in new_keys.keys() & data.keys():
        data[new_keys[old_key]] = data.pop(old_key)


def _subject(name: str) -> list[str]:
    if match := _READS.fullmatch(name):
        return [match[1], "json" if match[2] == "data" else match[2]]
    return [name, ""]


def _split_subject(holder: Data) -> None:
    holder["output"], holder["via"] = _subject(holder["output"])


def _change_keys(sentence: str, reads: list[Data]) -> list[list[Any]]:
    """One for each read that the sentence may be about. None if it tells of no change that can be accepted."""
    for code, ending in _SENTENCES.items():
        if match := re.search(ending + "$", sentence, re.DOTALL):
            keys = {read["key"] for read in reads if sentence.startswith(f"`{read.get('css') or read['xpath']}`")}
            return [[code, key, "".join(match.groups())] for key in sorted(keys) or [0]]
    return []
