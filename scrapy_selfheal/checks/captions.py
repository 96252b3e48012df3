"""Queries whose value now stands under another caption, as 'Deposit' where 'Price' was. Items cannot show that."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from ..audit.baseline import Objection
from ..model.page import Page
from ..page.surroundings import Caption, caption_before
from ..page.text import as_label
from ..policy import RUN, SEEN_PAGES
from ..reads.replay import Replay, Replayed
from ..reads.setting import nodes
from ..store.state import Layout


class CaptionWatch:
    def __init__(self, layouts: Sequence[Layout]) -> None:
        """`layouts` are those from before the crawl."""
        self._layouts = [layout for layout in layouts[-1:] if layout.pages >= SEEN_PAGES]
        self._pages = 0
        self._changed: Counter[tuple[str, str]] = Counter()  # pages, by a query and its new caption

    def note(self, page: Page) -> None:
        """Count the captions that have changed on a sampled page."""
        self._pages += 1
        for layout in self._layouts:
            if page.code.fingerprint == layout.code and not page.captions <= layout.captions:
                self._changed.update(_changed_captions(layout, page))

    def findings(self) -> list[Objection]:
        """A caption that only some pages have tells of their records, as 'Now' does in a sale."""
        lasting = (change for change, pages in self._changed.items() if pages == self._pages >= RUN)
        return [Objection("values", f"{query} now stands under the caption '{caption}'") for query, caption in lasting]


def _changed_captions(layout: Layout, page: Page) -> Iterator[tuple[str, str]]:
    """The titles of the queries whose first value has another caption than it had, each with that caption."""
    replay = Replay(layout, page.root, most_scopes=1)
    for read in layout.reads:
        usual = read.setting.captions[0] if read.setting and read.setting.captions else 0
        caption = _first_caption(replay[read.key]) if usual else None
        if caption and caption.key not in (0, usual):
            yield read.title, as_label(caption.text)


def _first_caption(given: Replayed) -> Caption | None:
    results = [result for group in given.groups for result in nodes(group.results)]
    return caption_before(results[0]) if results else None
