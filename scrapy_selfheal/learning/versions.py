"""The one way from samples to a version, for crawls, plans, examples, labels and `relearn` alike."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from ..model.history import History, StoredWrapper
from ..model.knowledge import Knowledge
from ..model.page import Page
from ..outputs import Subject
from ..policy import Policy
from ..store import transitions
from ..store.base import blob_name
from ..store.codec import encode
from ..store.page_types import StateUpdate
from ..store.state import LearnedFrom, SampleRef, State, Version
from ..store.validation import check_content
from ..wrapper.induce import Induced, induce_anew, with_classifier
from ..wrapper.model import Wrapper
from ..wrapper.repair import Content, Repair, selectors_of, wrapper_in
from ..wrapper.samples import Sample
from ..wrapper.suggestions import Suggestion


def induce_repair(samples: Sequence[Sample], parent: Wrapper | None) -> Induced[Repair] | None:
    """From healed pages. With a `parent`, it has a wrapper for that one's fields; None if none of them gets a rule."""
    if parent is None:
        return Induced(Repair.of(samples))
    induced = induce_anew(samples, parent)
    return Induced(Repair.of(samples, induced.content), induced.agreement) if induced else None


def with_its_classifier(induced: Induced[Content], samples: Sequence[Sample]) -> Induced[Content]:
    """A wrapper gets one, trained on its samples. A repair has none of its own."""
    if isinstance(induced.content, Repair):
        return induced
    return Induced(with_classifier(induced.content, samples), induced.agreement)


@dataclass
class NewVersion:
    """A version that is not in a store yet."""

    version: Version
    content: Content
    samples: list[Sample]

    @classmethod
    def of(
        cls,
        induced: Induced[Content],
        samples: list[Sample],
        subject: Subject,
        learned_from: LearnedFrom,
        selectors: dict[str, Suggestion] | None = None,
    ) -> NewVersion:
        """Without `selectors` that replace the spider's queries, it has one for each field."""
        content = induced.content
        check_content(content)  # never write what would not be read
        blob = encode(content)
        version = Version(
            number=0,
            output=subject.output,
            via=subject.via,
            learned_from=learned_from,
            status="active",
            blob=blob_name(blob, "json"),
            samples=[],
            created="",
            fields=content.field_names,
            agreement=round(induced.agreement, 3),
            gone=content.gone,
            selectors={} if learned_from == "spider" else selectors or _selectors(content, samples),
        )
        new = cls(version, content, samples)
        new.blobs = {version.blob: blob}
        return new

    @cached_property
    def blobs(self) -> dict[str, bytes]:
        return {self.version.blob: encode(self.content)}

    @property
    def wrapper(self) -> Wrapper:
        """Not for a repair that has only a renaming or moves."""
        wrapper = wrapper_in(self.content)
        assert wrapper is not None
        return wrapper

    def addition(self, add: Callable[[State, Version, list[SampleRef]], object]) -> StateUpdate:
        """The update that stores it. `add` puts its version into a state."""
        contents = {self.version.blob: self.content}
        return StateUpdate(lambda state, refs: add(state, self.version, refs), self.samples, self.blobs, contents)


def _selectors(content: Content, samples: Sequence[Sample]) -> dict[str, Suggestion]:
    """None for a field whose values stand in these places only on a corrected page."""
    corrected = {name for sample in samples for name in sample.labels.corrected}
    return {name: selector for name, selector in selectors_of(content, samples).items() if name not in corrected}


def classified(version: Version, wrapper: Wrapper, samples: Sequence[Sample]) -> StateUpdate:
    """The update that gives a version's wrapper its classifier."""
    trained = with_classifier(wrapper, samples)
    name = blob_name(blob := encode(trained), "json")
    return StateUpdate(partial(transitions.replace_blob, version.blob, name), [], {name: blob}, {name: trained})


def lacking_classifiers(known: Knowledge, page: Page) -> Iterator[StoredWrapper]:
    """The wrappers whose classifiers a page in question needs: for the paper's scans, or to judge unknown places."""
    for history in known.histories.values():
        if any(stored.wrapper.lacks_classifier for stored in history.wrappers):
            yield from _needed_classifiers(history, page, known.policy)


def _needed_classifiers(history: History, page: Page, policy: Policy) -> Iterator[StoredWrapper]:
    """A repair borrows that of the newest wrapper which is none."""
    originals = [stored for stored in history.wrappers if not stored.version.is_repair]
    for stored in history.wrappers:
        if policy.matches_slots and page.has_layout(stored.wrapper):
            return
        if stored.wrapper.lacks_classifier and (not policy.matches_slots or _is_to_be_judged(page, stored.wrapper)):
            yield from originals[:1] if stored.version.is_repair else [stored]


def _is_to_be_judged(page: Page, wrapper: Wrapper) -> bool:
    """Whether its rules find values of the usual form, but in places that it does not know."""
    found = page.extraction(wrapper)
    return bool(found.rows) and found.known_place_share < 1 and not (found.odd or found.misheaded)
