"""Makes examples of the feed of a good crawl and today's pages, without the values that those no longer show."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ..page.text import did_you_mean, printable, spread, words
from ..policy import Policy
from ..privacy import masked
from ..values.packing import EACH, Item, Path, field_name, is_blank, leaves, same_value, values_at
from ..wording import plural
from ..wrapper.induce import learn
from ..wrapper.samples import MOST_SAMPLES, by_layout
from .cells import with_cells_settled
from .diagnostics import nearest_item, paths_in
from .documents import ExamplePage, is_url
from .errors import ExampleError
from .example_files import PAGE, Download
from .examples import read_back, sample_of
from .item_files import Written

_DOWNLOADED = 2 * MOST_SAMPLES  # some pages are gone by now
_PAGE_WORDS = ("url", "link", "source", "page", "href", "permalink")
_FILE = re.compile(r"\.(?!s?html?$|php\d?$|aspx?$|jsp$)[a-z]\w{1,3}$", re.IGNORECASE)
_UNCHANGED = 0.5  # the share of a field's values that one rule must give, for it to be the field's place


class LeftOut(NamedTuple):
    name: str
    reason: str


def examples_from_feed(
    written: Sequence[Written], download: Download, url_field: str | None, policy: Policy
) -> tuple[list[ExamplePage], list[LeftOut]]:
    key = _url_field(written, url_field)
    pages: dict[str, list[Written]] = {}
    for place, item in written:
        if is_url(str(item.get(key))) and all(item != other for _, other in pages.get(item[key], ())[-100:]):
            pages.setdefault(str(item[key]), []).append((place, item))
    urls = _varied(pages)
    documents = download(urls)
    left_out = [LeftOut(masked(url), "it cannot be downloaded") for url in urls if url not in documents]
    readable = {url: own for url, own in documents.items() if not own.is_json} or documents  # or all are refused
    left_out += [LeftOut(masked(url), "it is JSON") for url in documents if url not in readable]
    examples = []
    for url in [url for url in urls if url in readable][:MOST_SAMPLES]:
        documents[url].check_size(policy)
        documents[url].check_is_markup()
        items = [item | {key: documents[url].url} for _, item in pages[url]]  # it may have been redirected
        examples.append(ExamplePage(documents[url], items, [place for place, _ in pages[url]]))
    examples, fields = _as_shown_today(with_cells_settled(examples), key)
    return examples, left_out + fields


def _url_field(written: Sequence[Written], named: str | None) -> str:
    counts = Counter(key for _, item in written for key, held in item.items() if isinstance(held, str) and is_url(held))
    if named:
        if named not in counts:
            raise ExampleError(f"No item has a URL in '{printable(named)}'.{did_you_mean(named, counts)}")
        return named
    first = {key: next(str(item[key]) for _, item in written if is_url(str(item.get(key)))) for key in counts}
    keys = [key for key in counts if 2 * counts[key] > len(written) and not _FILE.search(urlsplit(first[key]).path)]
    plain = [key for key in keys if words(key) and set(words(key)) <= set(_PAGE_WORDS)]
    keys = [key for key in keys if key.lower() == "url"] or plain or keys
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


def _varied(pages: dict[str, list[Written]]) -> list[str]:
    """Pages from all over the feed; first one for each set of fields that its items fill."""
    kinds = {frozenset(key for key, held in own[0][1].items() if not is_blank(held)): url for url, own in pages.items()}
    fullest = sorted(kinds, key=len, reverse=True)[: MOST_SAMPLES // 2]
    return list(dict.fromkeys([*map(kinds.__getitem__, fullest), *spread(list(pages), _DOWNLOADED)]))[:_DOWNLOADED]


def _as_shown_today(examples: Sequence[ExamplePage], key: str) -> tuple[list[ExamplePage], list[LeftOut]]:
    """Learn from the values that still stand, and take what that wrapper reads as the examples."""
    samples = {id(sample := sample_of(own, own.items)): (own, sample) for own in examples}
    read: list[tuple[ExamplePage, list[Item]]] = []
    for group in by_layout([sample for _, sample in samples.values()]):
        candidate = learn(group)
        read += [(samples[id(own)][0], read_back(candidate.wrapper, own) if candidate else []) for own in group]
    paths = [path for path in paths_in([item for own in examples for item in own.items]) if path != (key,)]
    pairs = {id(own): [(item, nearest_item(item, made, paths)) for item in own.items] for own, made in read}
    shown = [
        (own, made) for own, made in read if any(_agrees(*pair, path) for pair in pairs[id(own)] for path in paths)
    ]
    if not shown:
        raise ExampleError(
            f"Today's pages show none of the feed's values. Is '{printable(key)}' the page of each item?"
        )
    gone = [own for own, _ in read if all(own is not other for other, _ in shown)]
    left_out, dropped = [LeftOut(own.document.name, "it shows none of its item's values") for own in gone], set()
    for path in paths:
        given = [pair for own, _ in shown for pair in pairs[id(own)] if values_at(pair[0], path)]
        changed = [item for item, made in given if not _agrees(item, made, path)]
        example = f"such as '{printable(str(values_at(changed[0], path)[0]))}'" if changed else ""
        if len(given) - len(changed) < max(_UNCHANGED * len(given), min(len(given), 2), 1):
            dropped.add(path)
            reason = f"today's pages do not show its values, {example}: they are computed, or have changed"
            left_out.append(LeftOut(field_name(path), reason if given else "the pages that were read have none"))
        elif changed:
            reason = f"{plural(len(changed), 'value')} of {len(given)} changed, {example}; the others were learned from"
            left_out.append(LeftOut(field_name(path), reason))
    kept = [ExamplePage(own.document, [_without(item, dropped) for item in made]) for own, made in shown]
    return kept, left_out


def _agrees(item: Item, made: Item, path: Path) -> bool:
    ours, theirs = values_at(item, path), values_at(made, path)
    return len(ours) == len(theirs) > 0 and all(map(same_value, ours, theirs))


def _without(value: Any, dropped: set[Path], path: Path = ()) -> Any:
    if isinstance(value, dict):
        inner = {key: [own for own, _ in leaves(held, (*path, key))] for key, held in value.items()}
        kept = (
            key for key in value if not all(any(own == other[: len(own)] for other in dropped) for own in inner[key])
        )
        return {key: _without(value[key], dropped, (*path, key)) for key in kept}
    return [_without(member, dropped, (*path, EACH)) for member in value] if isinstance(value, list) else value
