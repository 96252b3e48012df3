"""What an Extractor knows, in a file of its own or taken from a store."""

from __future__ import annotations

from pathlib import Path

import msgspec
from msgspec.structs import replace

from ..page.text import digest
from ..store import StoreCorrupt
from ..store.base import write_atomically
from ..store.codec import decode, encode
from ..store.page_types import PageTypeStore
from ..store.state import Output, Version
from ..wrapper.model import Wrapper
from .examples import DICTS, LearnedExamples, UnsavedVersion
from .listing import layouts_of

_FORMAT = 1


class _FileHeader(msgspec.Struct):
    """The part that every later format has to keep."""

    scrapy_selfheal_format: int


class _Written(_FileHeader):
    output: Output
    layouts: list[tuple[Version, msgspec.Raw]]


def to_file(path: Path, learned: LearnedExamples) -> None:
    """The example pages stay out. An earlier file is replaced only by a whole one."""
    layouts = [(each.version, msgspec.Raw(encode(each.wrapper))) for each in learned.drafts]
    try:
        write_atomically(path, msgspec.json.encode(_Written(_FORMAT, learned.output, layouts)) + b"\n")
    except OSError as error:
        raise type(error)(error.errno, error.strerror, str(path)) from None


def from_file(path: Path) -> LearnedExamples:
    if path.is_dir():
        raise ValueError(f"{path} is a directory. To load from a store, also give the page type.")
    data = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    try:
        if (written_in := msgspec.json.decode(data, type=_FileHeader).scrapy_selfheal_format) > _FORMAT:
            raise ValueError(f"{path} is in format {written_in}, and this release reads up to {_FORMAT}: upgrade it.")
        written = msgspec.json.decode(data, type=_Written)
        drafts = [
            UnsavedVersion(version, decode(bytes(raw), Wrapper, "a wrapper"), []) for version, raw in written.layouts
        ]
    except (msgspec.DecodeError, StoreCorrupt, UnicodeError, RecursionError) as error:
        raise ValueError(f"{path} is not a saved Extractor, or is damaged: {error}") from error
    if not drafts:
        raise ValueError(f"{path} is damaged: it holds no wrapper.")
    return LearnedExamples(written.output, drafts)


def from_archive(archive: PageTypeStore) -> LearnedExamples:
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
    return LearnedExamples(
        Output("item", {"classes": {}, "keys": keys}, output.blank, bare_skeletons=output.bare_skeletons),
        [UnsavedVersion(_as_examples(each.version, code), each.wrapper, []) for each in layouts],
    )


def _as_examples(version: Version, code: str) -> Version:
    plain = replace(version, output=DICTS, learned_from="examples", samples=[], parent=None, incident="", code=code)
    return replace(plain, healed=[], overrides=[], adds_records=False)
