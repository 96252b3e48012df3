"""Sets a changed page beside its restored form, and adds what each kind of repair knows of it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from ..outputs import Subject
from ..page.tree import Element, PageTree, parse
from ..proof.locating import locate
from ..proof.model import Translation
from ..proof.pages import ComparedPage
from ..reads.model import Read
from ..restore.plan import Target
from ..restore.targets import node_reads
from ..store.state import State
from ..wrapper.extract import extract
from ..wrapper.model import Wrapper
from .wanted import ChangedPage, Reads, add_located, add_translated, given_in


def with_implied_reads(
    made: Iterable[Read], roots: Sequence[Element], names: Collection[str], targets: Sequence[Target] = ()
) -> Reads:
    """The reads that were `made`, and those of attributes that code with these `names` takes without a query."""
    by_key = {read.key: read for read in made}
    implied = node_reads([read for read in by_key.values() if not read.follows_links], roots, names)
    implied = [replace(read, css="") for read in implied if read.key not in by_key]
    return Reads([*by_key.values(), *implied], {target.read for target in targets if target.position is not None})


@dataclass
class Repairs:
    """What healing has learned of a page type's new layout. A renaming tells all through the restored page."""

    state: State
    wrappers: Sequence[tuple[Subject, Wrapper]]  # the newest first
    targets: Sequence[Target] = ()  # of the old layouts' plans

    @cached_property
    def translation(self) -> Translation | None:
        return next((proof.translation for proof in reversed(self.state.proofs) if proof.translation), None)

    def changed_page(self, html: str, url: str, restored_html: str, reads: Reads) -> ChangedPage:
        """A changed page with what the reads must give on it.

        `restored_html` is '' if the callback got the real page.
        """
        page = unrepaired_page(html, url, restored_html, reads)
        self._add_what_wrappers_locate(page, reads)
        if self.translation and restored_html:
            add_translated(page.wanted, locate(self.translation, ComparedPage(parse(html), url)))
        return page

    def _add_what_wrappers_locate(self, page: ChangedPage, reads: Reads) -> None:
        """For each subject, the first wrapper counts that knows the page's mark-up."""
        done = set()
        for subject, wrapper in self.wrappers:
            if subject in done:
                continue
            found = extract(wrapper, page.tree.root)
            if found.rows and found.known_place_share == 1:
                done.add(subject)
                add_located(
                    page.wanted,
                    reads,
                    found.rows,
                    self._reads_by_field(subject, wrapper, reads),
                    wrapper.records is not None,
                )

    def _reads_by_field(self, subject: Subject, wrapper: Wrapper, reads: Reads) -> dict[str, int]:
        """For the fields that a wrapper finds, the key of the read whose whole text is that field alone."""
        present = {model.name for model in wrapper.present}
        keys = {name: key for name, key in self._sources_of_fields(subject) if name in present and key in reads.by_key}
        fields_fed = Counter(keys.values())
        return {name: key for name, key in keys.items() if fields_fed[key] == 1}

    def _sources_of_fields(self, subject: Subject) -> Iterator[tuple[str, int]]:
        """Each field with the key of the one read that it came from while the spider worked."""
        for version in self.state.active(subject):
            if not version.is_repair:
                yield from ((name, keys[0]) for name, keys in version.sources.items() if len(keys) == 1)
        for target in self.targets:
            if target.subject == subject and target.position is None and target.parts:
                yield target.parts[0].field, target.read


def unrepaired_page(html: str, url: str, restored_html: str, reads: Reads) -> ChangedPage:
    """A page on which the reads must give just what they do on its restored form, if it has one."""
    tree = PageTree(parse(html), url)
    restored = parse(restored_html) if restored_html else tree.root
    return ChangedPage(tree, restored, given_in(restored, reads), url)
