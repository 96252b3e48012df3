"""Queries whose value now stands under another caption, as 'Deposit' where 'Price' was. Items cannot show that."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from ..audit.baseline import Objection
from ..model.page import Page
from ..page.surroundings import caption_before
from ..page.text import as_label
from ..policy import RUN
from ..reads.replay import Replay
from ..reads.setting import nodes
from ..store.state import Layout


class CaptionWatch:
    def __init__(self, layouts: Sequence[Layout]) -> None:
        """`layouts` are those from before the crawl."""
        self._layouts = [old for old in layouts[-1:] if old.pages >= RUN]
        self._pages = 0
        self._changed: Counter[tuple[str, str]] = Counter()  # pages, by a query and its new caption

    def note(self, page: Page) -> None:
        """For a sampled page."""
        self._pages += 1
        for old in self._layouts:
            if page.code.fingerprint == old.code and not page.captions <= old.captions:
                self._changed.update(_changed_captions(old, page))

    def findings(self) -> list[Objection]:
        """A caption that only some pages have tells of their records, as 'Now' does in a sale."""
        lasting = (change for change, pages in self._changed.items() if pages == self._pages >= RUN)
        return [Objection("values", f"{query} now stands under the caption '{caption}'") for query, caption in lasting]


def _changed_captions(old: Layout, page: Page) -> Iterator[tuple[str, str]]:
    replay = Replay(old, page.root, 1)
    for read in old.reads:
        usual = read.setting.captions[:1] if read.setting else ()
        results = [result for group in replay[read.key].groups for result in nodes(group.results)]
        caption = caption_before(results[0]) if any(usual) and results else None
        if caption and caption.key not in (0, *usual):
            yield read.title, as_label(caption.text)
