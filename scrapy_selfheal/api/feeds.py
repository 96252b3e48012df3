"""Makes examples of the feed of a good crawl and today's pages, without the values that those no longer show."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ..page.text import did_you_mean, printable, spread, words
from ..policy import Policy
from ..privacy import masked
from ..values.packing import EACH, Item, Path, field_name, is_blank, leaves, same_value, values_at
from ..wording import plural
from ..wrapper.induce import induce_wrapper
from ..wrapper.samples import MOST_SAMPLES
from .cells import with_cells_settled
from .diagnostics import nearest_item, paths_in
from .documents import Document, ExamplePage, is_url
from .errors import ExampleError
from .example_files import PAGE, Download
from .examples import grouped_by_layout, read_back
from .item_files import Written

_DOWNLOADED = 2 * MOST_SAMPLES  # some pages are gone by now
_PAGE_WORDS = ("url", "link", "source", "page", "href", "permalink")
_FILE = re.compile(r"\.(?!s?html?$|php\d?$|aspx?$|jsp$)[a-z]\w{1,3}$", re.IGNORECASE)
_UNCHANGED = 0.5  # the share of a field's values that one rule must give, for it to be the field's place
_LEAST_UNCHANGED = 2  # and their number, if any has changed: one may agree by chance
_LOOKED_BACK = 100  # items of a page, among which one is sought that a later crawl has written again

_Pair = tuple[Item, Item]  # an item of the feed, and the nearest one that today's page gives


class LeftOut(NamedTuple):
    name: str
    reason: str


class _Today(NamedTuple):
    """One of today's pages, as a wrapper that was learned from the feed reads it."""

    document: Document
    items: list[Item]
    pairs: list[_Pair]


def examples_from_feed(
    written: Sequence[Written], download: Download, url_field: str | None, policy: Policy
) -> tuple[list[ExamplePage], list[LeftOut]]:
    key = _url_field(written, url_field)
    pages = _by_page(written, key)
    urls = _varied(pages)
    documents = download(urls)
    usable, pages_left_out = _usable(urls, documents)
    examples = [_example(documents[url], pages[url], key, policy) for url in usable[:MOST_SAMPLES]]
    examples, left_out = _as_shown_today(with_cells_settled(examples), key)
    return examples, pages_left_out + left_out


def _by_page(written: Sequence[Written], key: str) -> dict[str, list[Written]]:
    """By URL, without repeats."""
    pages: dict[str, list[Written]] = {}
    for place, item in written:
        if is_url(url := str(item.get(key))):
            of_page = pages.setdefault(url, [])
            if all(item != other for _, other in of_page[-_LOOKED_BACK:]):
                of_page.append((place, item))
    return pages


def _usable(urls: list[str], documents: Mapping[str, Document]) -> tuple[list[str], list[LeftOut]]:
    """The URLs whose pages can be learned from, and why the others cannot."""
    left_out = [LeftOut(masked(url), "it cannot be downloaded") for url in urls if url not in documents]
    of_json = [url for url, document in documents.items() if document.is_json]
    if len(of_json) == len(documents):  # then the first is refused, with advice
        of_json = []
    left_out += [LeftOut(masked(url), "it is JSON") for url in of_json]
    return [url for url in urls if url in documents and url not in of_json], left_out


def _example(document: Document, written: list[Written], key: str, policy: Policy) -> ExamplePage:
    document.check_size(policy)
    document.check_is_markup()
    items = [item | {key: document.url} for _, item in written]  # it may have been redirected
    return ExamplePage(document, items, [place for place, _ in written])


def _url_field(written: Sequence[Written], named: str | None) -> str:
    """The key under which the items have the URL of their page."""
    urls = _urls_by_key(written)
    if named:
        if named not in urls:
            raise ExampleError(f"No item has a URL in '{printable(named)}'.{did_you_mean(named, urls)}")
        return named
    usual = [key for key in urls if 2 * len(urls[key]) > len(written)]
    keys = _best_named([key for key in usual if not _FILE.search(urlsplit(urls[key][0]).path)])
    if len(keys) > 1:
        raise ExampleError(
            f"Name the field that holds each item's page with --url-field: {printable(', '.join(keys), 200)}."
        )
    if not keys:
        raise ExampleError(
            f'{written[0][0]}: the item needs a "{PAGE}", the file or URL that it comes from; or give --page. '
            "A feed needs a field with the URL of each item's page."
        )
    return keys[0]


def _urls_by_key(written: Sequence[Written]) -> dict[str, list[str]]:
    urls: dict[str, list[str]] = {}
    for _, item in written:
        for key, held in item.items():
            if isinstance(held, str) and is_url(held):
                urls.setdefault(key, []).append(held)
    return urls


def _best_named(keys: list[str]) -> list[str]:
    """The keys whose names most suggest the item's own page.

    >>> _best_named(["author_url", "page_url"])
    ['page_url']
    """
    if exact := [key for key in keys if key.lower() == "url"]:
        return exact
    return [key for key in keys if words(key) and set(words(key)) <= set(_PAGE_WORDS)] or keys


def _varied(pages: dict[str, list[Written]]) -> list[str]:
    """Pages from all over the feed; first one for each set of fields that its items fill."""
    by_filled_keys = {}
    for url, written in pages.items():
        _, first_item = written[0]
        by_filled_keys[frozenset(key for key, held in first_item.items() if not is_blank(held))] = url
    fullest = sorted(by_filled_keys, key=len, reverse=True)[: MOST_SAMPLES // 2]
    urls = [by_filled_keys[keys] for keys in fullest]
    return list(dict.fromkeys([*urls, *spread(list(pages), _DOWNLOADED)]))[:_DOWNLOADED]


def _as_shown_today(examples: Sequence[ExamplePage], key: str) -> tuple[list[ExamplePage], list[LeftOut]]:
    """Learn from the values that still stand, and take what that wrapper reads as the examples."""
    paths = [path for path in paths_in([item for example in examples for item in example.items]) if path != (key,)]
    pages, left_out = _still_showing_values(_read_today(examples, paths), paths)
    if not pages:
        raise ExampleError(
            f"Today's pages show none of the feed's values. Is '{printable(key)}' the page of each item?"
        )
    dropped, fields_left_out = _changed_fields([pair for page in pages for pair in page.pairs], paths)
    kept = [ExamplePage(page.document, [_without(item, dropped) for item in page.items]) for page in pages]
    return kept, left_out + fields_left_out


def _read_today(examples: Sequence[ExamplePage], paths: list[Path]) -> Iterator[_Today]:
    for pages in grouped_by_layout(examples):
        induced = induce_wrapper([sample for _, sample in pages])
        for example, sample in pages:
            made = read_back(induced.content, sample) if induced else []
            yield _Today(example.document, made, [(item, nearest_item(item, made, paths)) for item in example.items])


def _still_showing_values(pages: Iterator[_Today], paths: list[Path]) -> tuple[list[_Today], list[LeftOut]]:
    showing, left_out = [], []
    for page in pages:
        if any(_agrees(item, made, path) for item, made in page.pairs for path in paths):
            showing.append(page)
        else:
            left_out.append(LeftOut(page.document.name, "it shows none of its item's values"))
    return showing, left_out


def _changed_fields(pairs: list[_Pair], paths: list[Path]) -> tuple[set[Path], list[LeftOut]]:
    """The fields that cannot be learned, and a note on every field of which any value has changed."""
    dropped, left_out = set(), []
    for path in paths:
        given = [(item, made) for item, made in pairs if values_at(item, path)]
        changed = [values_at(item, path)[0] for item, made in given if not _agrees(item, made, path)]
        if not given:
            dropped.add(path)
            left_out.append(LeftOut(field_name(path), "the pages that were read have none"))
        elif changed:
            example = f"such as '{printable(str(changed[0]))}'"
            reason = f"{plural(len(changed), 'value')} of {len(given)} changed, {example}; the others were learned from"
            if len(given) - len(changed) < max(_UNCHANGED * len(given), _LEAST_UNCHANGED):
                dropped.add(path)
                reason = f"today's pages do not show its values, {example}: they are computed, or have changed"
            left_out.append(LeftOut(field_name(path), reason))
    return dropped, left_out


def _agrees(item: Item, made: Item, path: Path) -> bool:
    ours, theirs = values_at(item, path), values_at(made, path)
    return len(ours) == len(theirs) > 0 and all(map(same_value, ours, theirs))


def _without(value: Any, dropped: set[Path], path: Path = ()) -> Any:
    """An item, or the part of it at `path`, without the keys that hold nothing but dropped fields."""
    if isinstance(value, list):
        return [_without(member, dropped, (*path, EACH)) for member in value]
    if not isinstance(value, dict):
        return value
    kept = [key for key, held in value.items() if not _is_all_dropped(held, dropped, (*path, key))]
    return {key: _without(value[key], dropped, (*path, key)) for key in kept}


def _is_all_dropped(value: Any, dropped: set[Path], path: Path) -> bool:
    return all(any(other[: len(leaf)] == leaf for other in dropped) for leaf, _ in leaves(value, path))
