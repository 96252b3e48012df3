"""Forward and backward wrappers: minimal, deterministic rules over the tokens before or after a string."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from msgspec import Struct

from ..page.text import as_label
from ..page.tree import PageTree, TextRef

_LONGEST = 10  # tokens in a rule
_LONGEST_CAPTION = 40  # characters; a rule sees only the first of a longer string
_PLAIN = 5  # how far tag names alone may reach before a rule uses classes and captions


class Token(NamedTuple):
    plain: str
    detailed: str


@lru_cache(maxsize=4096)
def _opening(tag: str, style: str) -> Token:
    return Token(f"<{tag}>", f"<{style}>")


@lru_cache(maxsize=256)
def _closing(tag: str) -> Token:
    return Token(f"</{tag}>", f"</{tag}>")


class Stream:
    """A page as a sequence of tags and strings. Attributes that hold a field count as strings too."""

    def __init__(self, page: PageTree, attributes: Collection[tuple[str, str]]) -> None:
        self.page = page
        self.strings: list[TextRef] = []
        self._tokens: list[Token | int] = []  # an int is a string, which a rule sees by its label
        self._positions: list[int] = []
        wanted = defaultdict(list)
        for tag, accessor in sorted(attributes):
            wanted[tag].append(accessor)
        open_nodes, at = [0], 0
        for node in range(1, len(page.tags) + 1):
            while at < (page.first[node] if node < len(page.tags) else len(page.texts)):
                self._close(open_nodes, page.texts[at].node)
                self._add(page.texts[at])
                self._tokens.append(len(self.strings) - 1)
                at += 1
            self._close(open_nodes, page.parent[node] if node < len(page.tags) else 0)
            if node < len(page.tags):
                open_nodes.append(node)
                self._tokens.append(_opening(page.tags[node], page.styles[node]))
                for accessor in wanted.get(page.tags[node], ()):
                    if ref := page.ref(node, accessor):
                        self._add(ref)

    def _add(self, ref: TextRef) -> None:
        self.strings.append(ref)
        self._positions.append(len(self._tokens))

    def _close(self, open_nodes: list[int], until: int) -> None:
        while open_nodes[-1] != until:
            self._tokens.append(_closing(self.page.tags[open_nodes.pop()]))

    def context(self, number: int, labels: Sequence[str | None], forward: bool) -> Iterator[Token]:
        """A string's prefix or suffix, nearest token first. It ends at a string that was skipped."""
        ref, position = self.strings[number], self._positions[number]
        # Separators stand where values do, so a rule may ask whether its string holds any word at all.
        kind = ref.attribute or ("text" if self._words(ref) else "punctuation")
        yield Token(kind, kind)
        onward = range(position if ref.is_attribute else position + 1, len(self._tokens))
        for n in range(position - 1, -1, -1) if forward else onward:
            token = self._tokens[n]
            if isinstance(token, int):
                label = labels[token]
                if label is None:
                    return
                token = Token(f"={label}", f"={label}" if label else f"'{self._words(self.strings[token])}")
            yield token
        yield Token("edge", "edge")

    @staticmethod
    def _words(ref: TextRef) -> str:
        return ref.text[:1] if len(ref.text) > _LONGEST_CAPTION else as_label(ref.text)


class ScanRules(Struct, frozen=True, omit_defaults=True):
    """Rules as a tree of tokens, so that no two have the same prefix. A string ends a rule and is its label."""

    branches: dict[str, ScanRules | str] = {}
    detailed: bool = False

    def label(self, context: Iterator[Token]) -> str | None:
        """The paper's W(t). None is its 'error'."""
        node: ScanRules | str | None = self
        for token in context:
            assert isinstance(node, ScanRules)
            node = node.branches.get(token.detailed if node.detailed else token.plain)
            if not isinstance(node, ScanRules):
                return node
        return None


_Contexts = list[tuple[tuple[Token, ...], str]]


def induce_scan_rules(pages: Sequence[tuple[Stream, Sequence[str]]], forward: bool) -> ScanRules:
    contexts = dict.fromkeys(
        (tuple(islice(stream.context(n, labels, forward), _LONGEST)), label)
        for stream, labels in pages
        for n, label in enumerate(labels)
    )
    return _branch(list(contexts), 0)


def _branch(contexts: _Contexts, depth: int) -> ScanRules:
    detailed = depth > 0 and not _decided_by_tags(contexts, depth)
    groups: dict[str, _Contexts] = defaultdict(list)
    for tokens, label in contexts:
        if depth < len(tokens):
            groups[tokens[depth][detailed]].append((tokens, label))
    branches: dict[str, ScanRules | str] = {}
    for token, group in groups.items():
        if len({label for _, label in group}) == 1 and depth > 0:
            branches[token] = group[0][1]
        elif (deeper := _branch(group, depth + 1)).branches:
            branches[token] = deeper
    return ScanRules(branches, detailed)


def _decided_by_tags(contexts: _Contexts, depth: int) -> bool:
    """Whether tag names and labels alone will tell the strings apart, or at least detail does not help here."""
    meanings: dict[tuple[str, ...], str] = {}
    reach = max(_PLAIN, depth + 1)
    if all(
        meanings.setdefault(tuple(t.plain for t in tokens[depth:reach]), label) == label for tokens, label in contexts
    ):
        return True
    plain, detailed = defaultdict(set), defaultdict(set)
    for tokens, label in contexts:
        if depth < len(tokens):
            plain[tokens[depth].plain].add(label)
            detailed[tokens[depth]].add(label)
    return all(labels == plain[token.plain] for token, labels in detailed.items())
