"""Crawls generated sites whose pages are damaged at random, and reports each error of ours and each slow crawl."""

from __future__ import annotations

import json
import logging
import tempfile
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import replace
from random import Random
from typing import Any

from lxml import etree

from scrapy_selfheal.data.documents import PageData
from scrapy_selfheal.page.markup import take_out, to_html
from scrapy_selfheal.page.tree import Element, parse

from .cases import html_of
from .crawling import crawl, run
from .generator import Case, Page, generate, generate_api

_TEXTS = (
    *("", " ", "-", "0", "0.00", "9" * 400, "1e999", "٣٫٥", "²", "½", "1,2,3.4", "31/02/2021", "00:00", "$", ": "),
    *("'\"", "{0}", "\\", "(", "[", "%s", "ß İ", "\u200b", "x " * 3000, "http://[", "//", "Price:", "2021-13-45"),
)
_TAGS = ("td", "tr", "th", "table", "li", "a", "h2", "del", "sup", "script", "noscript", "img", "br", "dt", "body")
_ATTRIBUTES = ("class", "id", "href", "src", "data-src", "hidden", "rowspan", "colspan", "title", "datetime", "lang")
_VALUES = (
    None,
    True,
    -1,
    0.5,
    10**400,
    float("nan"),
    1e300,
    1_700_000_000,
    [],
    {},
    [None],
    [[1.5, 2]],
    "\ud83d",
    *_TEXTS,
)
_KEYS = ("", "@type", "@id", "@graph", "__typename", "error", "7", "a.b", "token", "\ud83d", *_TEXTS[:20])
_SLOW = 20.0  # seconds of CPU for one crawl


def _wrap(element: Element, rng: Random) -> None:
    for _ in range(rng.choice((1, 1, 60))):
        element.addprevious(wrapper := element.makeelement(rng.choice(_TAGS[:8]), {}))
        wrapper.append(element)


_MUTATIONS: tuple[Callable[[Element, Random], object], ...] = (
    lambda element, rng: take_out(element, keep_content=rng.random() < 0.5),
    lambda element, rng: [element.addnext(deepcopy(element)) for _ in range(rng.randint(1, 3))],
    lambda element, rng: setattr(element, rng.choice(("text", "tail")), rng.choice(_TEXTS)),
    lambda element, rng: setattr(element, "tag", rng.choice(_TAGS)),
    lambda element, rng: element.set(rng.choice(_ATTRIBUTES), rng.choice((*_TEXTS, "2", "3"))),
    lambda element, rng: element.attrib.clear(),
    lambda element, rng: element.getparent().insert(0, element),
    lambda element, rng: element.clear(),
    _wrap,
)


def mutated(page: Page, rng: Random) -> Page:
    """Some elements are damaged alone, and some with all their like, as a faulty template would."""
    root = parse(html_of(page))
    for _ in range(rng.choice((0, 1, 3, 8))):
        if elements := root.xpath("/html/body//*")[:2000]:
            model, mutation, seed = rng.choice(elements), rng.choice(_MUTATIONS), rng.random()
            alike = [own for own in elements if (own.tag, own.get("class")) == (model.tag, model.get("class"))]
            for element in alike[:30] if rng.random() < 0.5 else [model]:
                if element.getparent() is not None:
                    mutation(element, Random(seed))
    # The damage is no splice: it may give a tree that no HTML parses to.
    return replace(page, body=etree.tostring(root, method="html", encoding="unicode").encode("utf-8-sig"))


def _damaged(value: Any, rng: Random, chance: float) -> Any:
    if isinstance(value, list):
        value = [_damaged(own, rng, chance) for own in value]
    elif isinstance(value, dict):
        value = {rng.choice(_KEYS) if rng.random() < chance else k: _damaged(v, rng, chance) for k, v in value.items()}
    others = (rng.choice(_VALUES), rng.choice(_VALUES), [value], {rng.choice(_KEYS): value})
    return rng.choice(others) if rng.random() < chance else value


def with_damaged_json(page: Page, rng: Random) -> Page:
    html, chance = html_of(page), rng.choice((0, 0.02, 0.1, 0.4))
    if not html.startswith("<"):
        return replace(page, body=json.dumps(_damaged(json.loads(html), rng, chance)).encode())
    data = PageData.of_page(root := parse(html))
    documents = [own for name in data.names for own in data.documents(name)]
    for document in sorted(documents, key=lambda document: -document.start):
        script, literal = document.element, json.dumps(_damaged(document.value, rng, chance))
        script.text = script.text[: document.start] + literal + script.text[document.end :]
    return replace(page, body=to_html(root, html).encode())


def crawls_of(seed: int, is_json: bool = False) -> Iterator[tuple[Case, list[Page]]]:
    """A site's life: old pages, sound or not; old ones with damage; and changed ones with damage."""
    case, damaged = (generate_api(seed), with_damaged_json) if is_json else (generate(seed), mutated)
    rng = Random(seed)
    for side in ("before", "steady", "after"):
        is_sound = side == "before" and rng.random() < 0.5
        yield case, [page if is_sound else damaged(page, rng) for page in case.pages[side][:4]]


async def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks.fuzzing", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first site's seed (default: %(default)s)")
    parser.add_argument("--sites", type=int, default=200, help="(default: %(default)s)")
    parser.add_argument("--json", action="store_true", help="APIs and scripts, in place of mark-up")
    options, faults, handler = parser.parse_args(), [], logging.Handler(logging.ERROR)
    handler.emit = lambda record: faults.append(f"site {seed}: {handler.format(record)}")
    logging.getLogger("scrapy_selfheal").addHandler(handler)
    for seed in range(options.first, options.first + options.sites):
        with tempfile.TemporaryDirectory() as store:
            for case, pages in crawls_of(seed, options.json):
                if (seconds := (await crawl(case, pages, store, computed=seed % 2 == 1)).seconds) > _SLOW:
                    faults.append(f"site {seed}: a crawl took {seconds:.0f} s")
    print(*faults, f"{options.sites} sites: {len(faults)} faults", sep="\n")


if __name__ == "__main__":
    run(main)
