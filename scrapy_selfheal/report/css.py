"""A saved page's CSS, without anything that would load a resource or cover the page."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import tinycss2
from tinycss2.ast import IdentToken

_GROUPING_RULES = frozenset({"media", "supports", "layer", "container"})
_LOADING_FUNCTIONS = frozenset({"url", "src", "image", "image-set", "-webkit-image-set", "expression"})


def inert_sheet(css: str) -> str:
    """Fit to stand inside a <style> element."""
    # An escape such as '\3c /style>' is written back as the plain character.
    return _text(tinycss2.parse_stylesheet(css, skip_comments=True)).replace("</", r"<\/")


def inert_declarations(css: str) -> str:
    """For a style attribute."""
    return _text(tinycss2.parse_blocks_contents(css, skip_comments=True))


def _text(nodes: Iterable[Any]) -> str:
    try:
        return "".join(_rules(nodes))
    except RecursionError:
        return ""


def _rules(nodes: Iterable[Any]) -> Iterator[str]:
    for node in nodes:
        if node.type == "declaration":
            value = tinycss2.serialize(_inert(node.value)).strip()
            # Banners and dialogs would stay on top of the fields, with no script to close them.
            if node.lower_name != "position" or value.lower() not in ("fixed", "sticky"):
                yield f"{tinycss2.serialize_identifier(node.name)}:{value}{'!important' * node.important};"
        elif node.type == "qualified-rule":
            yield from _block("", node)
        elif node.type == "at-rule" and node.lower_at_keyword in _GROUPING_RULES and node.content is not None:
            yield from _block(f"@{node.lower_at_keyword}", node)


def _block(keyword: str, rule: Any) -> Iterator[str]:
    yield f"{keyword}{tinycss2.serialize(_inert(rule.prelude))}{{"
    yield from _rules(tinycss2.parse_blocks_contents(rule.content))
    yield "}"


def _inert(tokens: Iterable[Any]) -> list[Any]:
    kept = []
    for token in tokens:
        loads = token.type == "url" or (token.type == "function" and token.lower_name in _LOADING_FUNCTIONS)
        if loads or token.type in ("error", "at-keyword"):
            token = IdentToken(token.source_line, token.source_column, "none")
        elif token.type == "function":
            token.arguments = _inert(token.arguments)
        elif token.type.endswith("block"):
            token.content = _inert(token.content)
        kept.append(token)
    return kept
