"""The stored pages of a template, and the proof of a change of it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

from ..outputs import output_kind
from ..page.fingerprints import resemblance
from ..page.tree import parse
from ..policy import RESTYLED, SAME_LAYOUT, SEVERAL_NAMES
from ..proof.model import Proof
from ..reads.model import DOCUMENT
from ..reads.replay import Replay
from ..store.state import Layout, SampleRef, State
from ..wrapper.samples import Sample
from .code import SpiderCode
from .page import Page

HAS_ADDRESS = "has_address"  # in a stored request: False for a saved page whose address is made up
_SAME_CHANGE = 0.5  # the share of a change's new names that a page has, if it shows that change


class Rechecked(NamedTuple):
    """One address, as it was stored and as it is now."""

    old: Page
    new: Page


class StoredPage(Page):
    """A page of an earlier crawl, with the items that its callback gave."""

    def __init__(self, sample: Sample, code: SpiderCode) -> None:
        html, labels = sample.html, sample.labels
        super().__init__(
            labels.url,
            lambda: html,
            lambda: parse(html),
            code=code,
            is_markup=labels.is_markup,
            request=lambda: labels.request,
        )
        has_items = any(output_kind(name) == "item" for name in list(labels.outputs)[:1])
        self.items = sample.items if has_items else []


def kin_of(layout: Layout, state: State) -> list[Layout]:
    """The layouts of one template. They are stored apart where their pages gave other outputs."""
    return [layout, *(other for other in state.layouts if other.key != layout.key and _are_kin(layout, other))]


def _are_kin(layout: Layout, other: Layout) -> bool:
    is_same_kind = (other.code, other.is_markup) == (layout.code, layout.is_markup)
    return is_same_kind and resemblance(other.classes, layout.classes) >= SAME_LAYOUT


class Template(NamedTuple):
    """Layouts whose pages can all be asked the same queries. The one in question comes first."""

    layouts: list[Layout]
    pages: list[StoredPage]  # the stored ones, the newest first


def template_of(kin: Sequence[Layout], pages: Sequence[StoredPage]) -> Template:
    """Without the kin for which a callback takes another branch, and would misread the first layout's pages."""
    first, *others = kin
    fitting = (other for other in others if not _misreads(first, other, pages) and not _misreads(other, first, pages))
    layouts = [first, *fitting]
    return Template(layouts, _pages_of(layouts, pages))


def _pages_of(layouts: Sequence[Layout], pages: Sequence[StoredPage]) -> list[StoredPage]:
    urls = {sample.url for layout in layouts for sample in layout.samples}
    return [page for page in pages if page.url in urls]


def _misreads(layout: Layout, other: Layout, pages: Sequence[StoredPage]) -> bool:
    """Whether a query of one layout matches on a page of the `other`, where the callback does not make it."""
    made = {read.key for read in other.reads}
    unmade = [read.key for read in layout.reads if read.scope == DOCUMENT and read.key not in made]
    return any(Replay(layout, page.root)[key].gives_any for page in _pages_of([other], pages)[:1] for key in unmade)


def newest_first(layouts: Sequence[Layout]) -> tuple[SampleRef, ...]:
    """The stored pages of some layouts, in turns. An address that has been in several layouts counts for the first."""
    taken: set[str] = set()
    by_layout = []
    for layout in layouts:
        by_layout.append([ref for ref in layout.samples[::-1] if ref.url not in taken])
        taken.update(ref.url for ref in layout.samples)
    return tuple(filter(None, chain.from_iterable(zip_longest(*by_layout))))


def known_by_address(pages: Sequence[Page]) -> dict[str, Page]:
    """Those of some stored pages for which an address alone says which page it is, as it does not for a POST."""
    counts = Counter(page.url for page in pages)
    return {page.url: page for page in pages if counts[page.url] == 1 and _is_told_by_address(page)}


def old_form(page: Page, old_pages: Sequence[Page]) -> Page | None:
    """The stored page at the same address, if there is one."""
    old = known_by_address(old_pages).get(page.url)
    return old if old and _is_told_by_address(page) else None


def _is_told_by_address(page: Page) -> bool:
    request = page.request()
    return bool(request.get("method", "GET") == "GET" and request.get(HAS_ADDRESS, True))


def shows_the_same_change(state: State, layout: Layout, page: Page, other: Page) -> bool:
    """Two new layouts may be served side by side, and each needs a repair of its own."""
    ours, theirs = proof_for(state, layout, page), proof_for(state, layout, other)
    if theirs and theirs.new_names and theirs is not ours:
        return False
    names, other_names = new_names([layout], page), new_names([layout], other)
    return min(len(names), len(other_names)) < SEVERAL_NAMES or not names.isdisjoint(other_names)


def names_of(page: Page) -> frozenset[int]:
    return page.names if page.is_markup else page.keys


def new_names(layouts: Iterable[Layout], page: Page) -> frozenset[int]:
    """The digests of a page's names or keys that none of some layouts has had."""
    return names_of(page).difference(*(layout.names if page.is_markup else layout.keys for layout in layouts))


def is_restyled(layout: Layout, page: Page) -> bool:
    """Whether a page's whole template is another."""
    usual = layout.usual_names if page.is_markup else layout.usual_keys
    gone = usual - names_of(page)
    return len(gone) >= max(RESTYLED * len(usual), SEVERAL_NAMES) and len(new_names([layout], page)) >= SEVERAL_NAMES


def proof_for(state: State, layout: Layout, page: Page, broken: Collection[int] = ()) -> Proof | None:
    """The proof of the change that a page of a layout shows, if there is one. `broken` are keys of reads."""
    proofs = (proof for proof in reversed(state.proofs) if layout.key in proof.layouts)
    return next((proof for proof in proofs if _shows_its_change(page, proof, broken)), None)


def _shows_its_change(page: Page, proof: Proof, broken: Collection[int]) -> bool:
    if proof.new_names:
        return len(proof.new_names & names_of(page)) >= _SAME_CHANGE * len(proof.new_names)
    return bool(proof.translation or proof.for_items) or not proof.broken.isdisjoint(broken)


def proofs_for(state: State, page: Page) -> Iterator[Proof]:
    """The proofs of the changes that a page shows, whichever layout it is of."""
    return filter(None, (proof_for(state, layout, page) for layout in state.layouts))
