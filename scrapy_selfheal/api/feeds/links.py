"""Learns and stores the links that a spider no longer finds, from pages on which a feed has shown which they are."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from ...learning.versions import NewVersion
from ...policy import Policy
from ...store import decisions
from ...store.page_types import PageTypeStore, StateUpdate
from ...store.state import Output, State
from ...values.addresses import AddressShape, has_known_shape, shape_of, with_shapes
from ..documents import ExamplePage
from ..errors import ExampleError
from ..examples.learning import learn_examples
from ..extraction import describe_place
from .examples import read_again

_MOST_OTHERS = 0.2  # the share of the links that a rule finds which may be unlike those that it was shown


def learn_links(
    type_store: PageTypeStore, output: str, recipe: dict[str, Any], pages: Sequence[ExamplePage], policy: Policy
) -> str:
    """Each item of the `pages` has the URL of one link. Returns the selector; '' if no rule finds just such links."""
    earlier = [version for version in type_store.state_or_empty().live() if version.output == output]
    if any(version.learned_from != "examples" for version in earlier):
        return ""  # crawls have taught them, and know more
    shapes = with_shapes([], [shape_of(link, page_url) for link, page_url in _links_of(pages)])
    drafts = _drafts(read_again(pages), shapes, output, policy)
    if not drafts:
        return ""
    add = partial(decisions.add_version, replaces=[version.number for version in earlier])
    describe = StateUpdate.of(partial(_describe, output, recipe, shapes))
    type_store.commit([*(draft.addition(add) for draft in drafts), describe], policy.most_stored_pages)
    return ", ".join(describe_place(draft.wrapper, draft.wrapper.present[0]) for draft in drafts)


def _links_of(pages: Sequence[ExamplePage]) -> list[tuple[str, str]]:
    """Each with the URL of its page."""
    return [(link.get("url") or "", page.document.url) for page in pages for link in page.items]


def _drafts(read: Sequence[ExamplePage], shapes: list[AddressShape], output: str, policy: Policy) -> list[NewVersion]:
    """`read` are the pages with all the links that a rule finds on them."""
    fitting = [has_known_shape(link, page_url, shapes) for link, page_url in _links_of(read)]
    if fitting.count(False) > _MOST_OTHERS * len(fitting):
        return []
    try:
        return learn_examples(read, policy, output=output).drafts
    except ExampleError:
        return []


def _describe(output: str, recipe: dict[str, Any], shapes: list[AddressShape], state: State) -> None:
    state.outputs[output] = Output("request", recipe)
    state.addresses[output] = shapes
