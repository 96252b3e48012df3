"""The `Extractor` class, and how it is saved and loaded."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec.structs import replace
from w3lib.encoding import html_to_unicode

from ..learning.versions import NewVersion
from ..log import logger
from ..model.history import StoredWrapper, stored_wrappers
from ..outputs import DICTS, Subject
from ..page.text import digest, printable
from ..policy import Policy
from ..store import open_store
from ..store.base import Store, write_atomically
from ..store.codec import decode, encode
from ..store.decisions import Refused
from ..store.errors import StoreCorrupt, StoreError, StoreUnavailable
from ..store.migration import CannotMigrate, migrate_extractor, migrated
from ..store.page_types import PageTypeStore
from ..store.state import Output, State, Version
from ..wrapper.model import Wrapper
from .documents import Document, ExamplePage, clean, is_url
from .errors import ExampleError, ExtractionError
from .examples.learning import LearnedExamples, learn_examples
from .examples.storing import store_examples
from .extraction import read
from .late_learning import whole_snapshot
from .listing import find, page_type_for_examples

PageLike = Any  # HTML as str or bytes, a Path, or a response with `text` and `url`

_FORMAT = 2


class Extractor:
    """Extracts items from pages that are like some examples, and goes on doing so after a redesign.

    Make one with `learn` or `load`. A page is HTML as `str` or `bytes`, a `pathlib.Path`, or a response of Scrapy
    or Requests.
    """

    _learned: LearnedExamples

    def __init__(self) -> None:
        raise TypeError("Make an Extractor with Extractor.learn(examples) or Extractor.load(path).")

    @classmethod
    def _of(cls, learned: LearnedExamples) -> Self:
        extractor = object.__new__(cls)
        extractor._learned = learned
        return extractor

    @classmethod
    def learn(cls, examples: Iterable[tuple[PageLike, Any] | tuple[PageLike, Any, str]]) -> Self:
        """Learn an extractor from examples.

        Each example is `(page, items)` or `(page, items, url)`, with one item or a list of the page's items. Raises an
        `ExampleError` unless what is learned gives every value back.
        """
        pages = [_example_page(number, example) for number, example in enumerate(examples, 1)]
        return cls._of(learn_examples(pages, Policy()))

    def extract(self, page: PageLike, url: str = "") -> list[dict[str, Any]]:
        """Extract the page's items. `url` makes its links absolute.

        A changed page is recovered, with a warning in the log. If that fails, it raises an `ExtractionError`.
        """
        document = _document(page, url, "the page")
        wrappers = [StoredWrapper(draft.version, draft.content, draft.wrapper) for draft in self._learned.drafts[::-1]]
        reading = read(document, self._learned.output, wrappers, Policy())
        name = printable(document.url or document.name, 200)
        if reading.outcome == "failed":
            raise ExtractionError(f"Cannot extract from {name}: {reading.detail or 'no field is sure enough'}.")
        if reading.outcome.endswith("recovered"):
            logger.warning("%s is unlike the examples; its items were %s.", name, reading.outcome)
        elif reading.detail:
            logger.warning("%s has no items: it looks like %s.", name, reading.detail)
        return reading.items

    def save(self, location: str | os.PathLike[str], page_type: str | None = None) -> None:
        """Save it to a JSON file; or, with a page type such as 'shop/parse', to the store that a crawl uses."""
        if page_type is None:
            _to_file(Path(location), self._learned)
            return
        with _opened(location) as store:
            urls = [example.document.url for example, _ in self._learned.item_counts]
            store_examples(page_type_for_examples(store, page_type, urls), self._learned, Policy())

    @classmethod
    def load(cls, location: str | os.PathLike[str], page_type: str | None = None) -> Self:
        """Load one from a file that `save` wrote; or, with a page type, from a store.

        There it has the repairs that crawls have made.
        """
        if page_type is None:
            return cls._of(_from_file(Path(location)))
        with _opened(location) as store:
            return cls._of(_from_store(find(store, page_type).page_type_store(store)))


@contextmanager
def _opened(location: str | os.PathLike[str]) -> Iterator[Store]:
    """Open a store, and raise its errors, which are not public, as OSError or ValueError."""
    try:
        with closing(open_store(os.fspath(location))) as store:
            yield store
    except StoreUnavailable as error:
        raise OSError(str(error)) from error
    except (StoreError, Refused) as error:
        raise ValueError(str(error)) from error


def _example_page(number: int, example: Any) -> ExamplePage:
    name = f"example {number}"
    if not isinstance(example, tuple | list) or len(example) not in (2, 3):
        raise ExampleError(f"{name} must be (page, items) or (page, items, url).")
    page, given, url = (*example, "")[:3]
    items = [clean(_as_dict(item, name)) for item in (given if isinstance(given, list | tuple) else [given])]
    return ExamplePage(_document(page, url, name), items)


def _as_dict(item: Any, name: str) -> dict[str, Any]:
    if isinstance(item, dict):
        return item
    from itemadapter import ItemAdapter  # it imports Scrapy

    if not ItemAdapter.is_item(item):
        raise ExampleError(f"{name}: an item is a dict or of an item class, not {type(item).__name__}.")
    return ItemAdapter(item).asdict()


def _document(page: PageLike, url: str, name: str) -> Document:
    if url and not is_url(url):
        raise ValueError(f"The URL of {name} must start with http:// or https://; it is '{printable(url)}'.")
    if isinstance(page, os.PathLike):
        return Document.of(Path(page).name, Path(page).read_bytes(), url)
    if isinstance(page, str) and page.strip() and "<" not in page:
        raise ValueError(f"'{printable(page)}' is not HTML. Give a file as a Path, and download a URL first.")
    if isinstance(page, str | bytes):
        return Document.of(name, page, url)
    if isinstance(getattr(page, "text", None), str):
        # Requests has the bytes in `content`, and its own `text` ignores <meta charset>.
        content = getattr(page, "content", page.text)
        content_type = str(getattr(page, "headers", {}).get("content-type", ""))
        return Document.of(name, content, url or str(getattr(page, "url", "")), content_type)
    raise TypeError(f"A page is a str, bytes, a Path or a response, not {type(page).__name__}.")


class _FileHeader(msgspec.Struct):
    """The part that every later format has to keep."""

    scrapy_selfheal_format: int


class _Written(_FileHeader):
    output: Output
    layouts: list[tuple[Version, msgspec.Raw]]


_HEADER, _WRITTEN = msgspec.json.Decoder(_FileHeader), msgspec.json.Decoder(_Written)  # on import: see `store.codec`


def _to_file(path: Path, learned: LearnedExamples) -> None:
    """Write the wrappers, without the example pages."""
    layouts = [(draft.version, msgspec.Raw(encode(draft.wrapper))) for draft in learned.drafts]
    try:
        write_atomically(path, msgspec.json.encode(_Written(_FORMAT, learned.output, layouts)) + b"\n")
    except OSError as error:
        raise type(error)(error.errno, error.strerror, str(path)) from None


def _from_file(path: Path) -> LearnedExamples:
    if path.is_dir():
        raise ValueError(f"{path} is a directory. To load from a store, also give the page type.")
    _, text = html_to_unicode("charset=utf-8", path.read_bytes())  # an editor or a shell may have added a BOM
    data = text.encode()
    try:
        if (written_in := _HEADER.decode(data).scrapy_selfheal_format) > _FORMAT:
            raise ValueError(f"{path} is in format {written_in}, and this release reads up to {_FORMAT}: upgrade it.")
        written = _WRITTEN.decode(data if written_in == _FORMAT else migrated(data, migrate_extractor))
        drafts = [NewVersion(version, decode(bytes(raw), Wrapper, "a wrapper"), []) for version, raw in written.layouts]
    except (msgspec.DecodeError, StoreCorrupt, CannotMigrate, UnicodeError, RecursionError) as error:
        raise ValueError(f"{path} is not a saved Extractor, or is damaged: {error}") from error
    if not drafts:
        raise ValueError(f"{path} is damaged: it holds no wrapper.")
    return LearnedExamples(written.output, drafts)


def _from_store(type_store: PageTypeStore) -> LearnedExamples:
    """A page type's wrappers in use, as if they had been learned from examples and made dicts."""
    snapshot = whole_snapshot(type_store, Policy())
    if snapshot.damage:
        raise snapshot.damage[0]
    name = _only_kind_of_item(snapshot.state)
    output = snapshot.state.outputs[name]
    wrappers = stored_wrappers(snapshot.state, snapshot.contents, Subject(name), "active")[::-1]
    keys = sorted({field.path[0] for stored in wrappers for field in stored.wrapper.schema})
    code = f"{digest(' '.join(stored.version.blob for stored in wrappers)):08x}"
    return LearnedExamples(
        Output("item", {"classes": {}, "keys": keys}, output.blank, bare_skeletons=output.bare_skeletons),
        [NewVersion(_as_examples(stored.version, code), stored.wrapper, []) for stored in wrappers],
    )


def _only_kind_of_item(state: State) -> str:
    names = [name for name, output in state.outputs.items() if output.kind == "item" and state.active(Subject(name))]
    if len(names) != 1:
        raise ValueError(f"{state.name} gives {len(names) or 'no'} kinds of item, and an Extractor gives one.")
    return names[0]


def _as_examples(version: Version, code: str) -> Version:
    plain = replace(version, output=DICTS, learned_from="examples", samples=[], parent=None, incident="", code=code)
    return replace(plain, healed=[], overrides=[], adds_records=False)
