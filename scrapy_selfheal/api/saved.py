"""What an Extractor knows, in a file of its own or taken from a store."""

from __future__ import annotations

import os
import secrets
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ..healing.state import Output, Version
from ..page.text import digest
from ..store import StoreCorrupt
from ..store.archive import Archive
from ..store.codec import decode, encode
from ..wrapper.model import Wrapper
from .listing import layouts_of
from .teaching import DICTS, Draft, Teaching

_FORMAT = 1


class _Header(msgspec.Struct):
    """The part that every later format has to keep."""

    scrapy_selfheal_format: int


class _Written(_Header):
    output: Output
    layouts: list[tuple[Version, msgspec.Raw]]


def to_file(path: Path, teaching: Teaching) -> None:
    """The example pages stay out. An earlier file is replaced only by a whole one."""
    layouts = [(each.version, msgspec.Raw(encode(each.wrapper))) for each in teaching.drafts]
    scratch = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        scratch.write_bytes(msgspec.json.encode(_Written(_FORMAT, teaching.output, layouts)) + b"\n")
        os.replace(scratch, path)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, str(path)) from None
    finally:
        scratch.unlink(missing_ok=True)


def from_file(path: Path) -> Teaching:
    if path.is_dir():
        raise ValueError(f"{path} is a directory. To load from a store, also give the page type.")
    data = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    try:
        if (written_in := msgspec.json.decode(data, type=_Header).scrapy_selfheal_format) > _FORMAT:
            raise ValueError(f"{path} is in format {written_in}, and this release reads up to {_FORMAT}: upgrade it.")
        written = msgspec.json.decode(data, type=_Written)
        drafts = [Draft(version, decode(bytes(raw), Wrapper, "a wrapper"), []) for version, raw in written.layouts]
    except (msgspec.DecodeError, StoreCorrupt, UnicodeError, RecursionError) as error:
        raise ValueError(f"{path} is not a saved Extractor, or is damaged: {error}") from error
    if not drafts:
        raise ValueError(f"{path} is damaged: it holds no wrapper.")
    return Teaching(written.output, drafts)


def from_archive(archive: Archive) -> Teaching:
    """Whoever taught the wrappers, an Extractor holds them as examples, and makes dicts."""
    snapshot = archive.snapshot()
    state = snapshot.state
    if snapshot.damage:
        raise snapshot.damage[0]
    names = [name for name, output in state.outputs.items() if output.kind == "item" and state.active(name)]
    if len(names) != 1:
        raise ValueError(f"{state.name} gives {len(names) or 'no'} kinds of item, and an Extractor gives one.")
    layouts, output = layouts_of(state, snapshot.wrappers, names[0], "active")[::-1], state.outputs[names[0]]
    keys = sorted({field.path[0] for each in layouts for field in each.wrapper.schema})
    code = f"{digest(' '.join(each.version.wrapper for each in layouts)):08x}"
    return Teaching(
        Output("item", {"classes": {}, "keys": keys}, output.blank, bare_skeletons=output.bare_skeletons),
        [Draft(_as_examples(each.version, code), each.wrapper, []) for each in layouts],
    )


def _as_examples(version: Version, code: str) -> Version:
    plain = replace(version, output=DICTS, origin="examples", samples=[], parent=None, incident="", code=code)
    return replace(plain, healed=[], overrides=[], adds_records=False)
