"""The share of healed values that the suggested selectors give when they are pasted into plain parsel."""

from __future__ import annotations

import tempfile
from collections import Counter
from statistics import mean
from typing import Any

from parsel import Selector

from scrapy_selfheal.store import open_store
from scrapy_selfheal.store.page_types import state_at
from scrapy_selfheal.wrapper.suggestions import RECORDS, as_code

from .cases import changed_cases, html_of, parser_for, spider_items, values_in
from .crawling import crawl, run
from .generator import Case

_PAGES = 6


def offered(folder: str) -> list[dict[str, str]]:
    """The lines of Python that a developer is shown, for each new layout."""
    store = open_store(folder)
    states = [state_at(store, key) for key in store.keys()]  # noqa: SIM118
    return [as_code(each.selectors) for state in states if state for each in state.active() if each.selectors]


def pasted(lines: dict[str, str], html: str) -> list[dict[str, Any]]:
    """Run the very lines that were offered."""
    fields = ", ".join(f"{name!r}: {line}" for name, line in lines.items() if name != RECORDS)
    code = f"[{{{fields}}} {lines.get(RECORDS, '').removesuffix(':')}]"
    return eval(code, {"response": Selector(text=html, type="html")})  # type: ignore[no-any-return]


async def measure(case: Case) -> tuple[int, int]:
    """How many values were healed, and how many of them the selectors give."""
    pages, healed, given = case.pages["after"][:_PAGES], 0, 0
    with tempfile.TemporaryDirectory() as store:
        await crawl(case, case.pages["before"] + case.pages["steady"], store)
        crawled = await crawl(case, pages, store)
        layouts = offered(store)
    for page in pages:
        html = html_of(page)
        added = values_in(crawled.items.get(page.url, [])) - values_in(spider_items(case, "before", html))
        healed += added.total()
        given += max(((added & values_in(pasted(lines, html))).total() for lines in layouts), default=0)
    return healed, given


async def main() -> None:
    totals: Counter[str] = Counter()
    shares = []
    for case in changed_cases(parser_for("pasting", __doc__, seeds=40).parse_args()):
        healed, given = await measure(case)
        if healed:
            print(f"{case.name:40} {given:5} of {healed:5}", flush=True)
            totals.update(healed=healed, given=given)
            shares.append(given / healed)
    print(f"\n{totals['given'] / totals['healed']:.1%} of {totals['healed']:,} healed values; ", end="")
    print(f"mean of {len(shares)} cases {mean(shares):.1%}")


if __name__ == "__main__":
    run(main)
