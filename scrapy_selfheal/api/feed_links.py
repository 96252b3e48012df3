"""Learns and stores the links that a spider no longer finds, from pages on which a feed has shown which they are."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from ..policy import Policy
from ..store import decisions
from ..store.page_types import PageTypeStore, StateUpdate
from ..store.state import Output, State
from ..values.addresses import AddressShape, has_known_shape, shape_of, with_shapes
from .documents import ExamplePage
from .errors import ExampleError
from .examples import learn_examples
from .extraction import describe_rules
from .feeds import read_again

_MOST_OTHERS = 0.2  # the share of the links that a rule finds which may be unlike those that it was shown


def learn_links(
    type_store: PageTypeStore, output: str, recipe: dict[str, Any], pages: Sequence[ExamplePage], policy: Policy
) -> str:
    """Each item of the `pages` has the URL of one link. Returns the selector; '' if no rule finds just such links."""
    earlier = [version for version in type_store.state_or_empty().live() if version.output == output]
    if any(version.learned_from != "examples" for version in earlier):
        return ""  # crawls have taught them, and know more
    shapes = with_shapes([], [shape_of(link["url"], page.document.url) for page in pages for link in page.items])
    read = read_again(pages)
    fitting = [
        has_known_shape(link.get("url") or "", page.document.url, shapes) for page in read for link in page.items
    ]
    if fitting.count(False) > _MOST_OTHERS * len(fitting):
        return ""
    try:
        drafts = learn_examples(read, policy, output=output).drafts
    except ExampleError:
        return ""
    add = partial(decisions.add_version, replaces=[version.number for version in earlier])
    describe = StateUpdate.of(partial(_describe, output, recipe, shapes))
    type_store.commit([*(draft.addition(add) for draft in drafts), describe], policy.most_stored_pages)
    return ", ".join(describe_rules(model) for draft in drafts for model in draft.wrapper.present)


def _describe(output: str, recipe: dict[str, Any], shapes: list[AddressShape], state: State) -> None:
    state.outputs[output] = Output("request", recipe)
    state.addresses[output] = shapes
