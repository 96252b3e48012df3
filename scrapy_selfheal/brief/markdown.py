"""Markdown that can be a pull request's body, whatever the pages say that it quotes.

Only our own words stand outside a code block or a code span. So a page cannot add a link, an image, a heading or a
mention, and a reader can always tell its text from ours.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import accumulate

from ..page.text import excerpt, printable
from ..privacy import masked

# GitHub takes 65,536 characters. We count bytes, which are never fewer, and leave room for a workflow's own lines.
MOST_BYTES = 60_000
UNTRUSTED = "untrusted data"
_BLOCK_SIZES = (16_000, 8_000, 4_000, 2_000, 1_000)  # bytes of one code block; the largest that lets all fit is taken
_LONGEST_LINE = 400  # characters
_LONGEST_VALUE = 160  # characters, so that two fit a line
_CUT = "This is cut short. `scrapy selfheal brief PAGE_TYPE` tells of one page type alone."
# As in `@octocat`, and not in a mail address nor in a query such as `a/@href`, `[@id]` or `not(@id)`.
_MENTION = re.compile(r"(?<![^\W_])(?<![/\[(`])@(?=[^\W_])")


@dataclass(frozen=True)
class Block:
    """Lines in a fence that none of them can close."""

    lead: str  # our own words, without a colon
    lines: Sequence[str]
    language: str = "text"
    is_untrusted: bool = True  # it may quote a page

    def rendered(self, most_bytes: int, secrets: Collection[str]) -> str:
        # A secret is masked first, as it may not be told any more once it is cut or escaped.
        lines = [printable(masked(line, secrets).expandtabs(), _LONGEST_LINE) for line in self.lines]
        kept = _first_within(lines, most_bytes) or lines[:1]
        if len(kept) < len(lines):
            kept.append(f"[and {len(lines) - len(kept)} more lines]")
        text = "\n".join(kept)
        fence = _more_backticks_than_in(text, at_least=3)
        mark = f" ({UNTRUSTED})" if self.is_untrusted else ""
        return f"{self.lead}{mark}:\n\n{fence}{self.language}\n{text}\n{fence}"


Part = str | Block  # a plain text is a heading or a paragraph of our own


def document(parts: Sequence[Part], secrets: Collection[str]) -> str:
    """Render the parts as Markdown.

    Long blocks are cut until the whole fits `MOST_BYTES`. If that is not enough, the last parts are left out.
    """
    parts = [part for part in parts if isinstance(part, str) or part.lines]
    for size in _BLOCK_SIZES:
        texts = [(part if isinstance(part, str) else part.rendered(size, secrets)) + "\n" for part in parts]
        if _first_within(texts, MOST_BYTES) == texts:
            return "\n".join(texts)
    return "\n".join([*_first_within(texts, MOST_BYTES - len(_CUT) - 1), _CUT + "\n"])


def code(name: str) -> str:
    """A name or a path as a code span.

    >>> code("shop/parse@example.com"), code("a`b")
    ('`shop/parse@example.com`', '`` a`b ``')
    """
    text = printable(masked(name), _LONGEST_LINE)
    fence = _more_backticks_than_in(text, at_least=1)
    return f"{fence} {text} {fence}" if "`" in text else f"{fence}{text}{fence}"


def without_mentions(text: str) -> str:
    """Escape each mention in a text. GitHub sees none in a code block, but a bot may read the raw text.

    >>> print(without_mentions("ask @octocat, or ann@example.com, about a/@href"))
    ask \\u0040octocat, or ann@example.com, about a/@href
    """
    return _MENTION.sub(r"\\u0040", text)


def quoted(value: object, beside: Sequence[object] = ()) -> str:
    """A value as JSON on one line, which shows its type, its white space, and where it differs from those `beside`."""
    text, *others = (masked(json.dumps(shown, ensure_ascii=False, default=str)) for shown in (value, *beside))
    return without_mentions(excerpt(text, others, _LONGEST_VALUE))


def _more_backticks_than_in(text: str, at_least: int) -> str:
    longest = max(map(len, re.findall("`+", text)), default=0)
    return "`" * max(longest + 1, at_least)


def _first_within(texts: Sequence[str], most_bytes: int) -> list[str]:
    """As many of the first texts as fit, each with a line break."""
    totals = accumulate(len(text.encode()) + 1 for text in texts)
    return [text for text, total in zip(texts, totals, strict=True) if total <= most_bytes]
