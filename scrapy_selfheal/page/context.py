"""What stands around a string: its caption, its column header, the names of its elements."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from .text import as_label, digest, shape, words
from .tree import NAMING_ATTRIBUTES, Element, PageTree, TextRef, text_nodes

LONGEST_CAPTION = 40  # characters
_SMALL_BLOCK = 4  # texts
_HINTS = ("title", "aria-label", "data-label", "data-title", "data-th")
_CAPTION_TAGS = frozenset({"th", "dt", "label", "b", "strong", "h2", "h3", "h4", "h5", "h6", "legend", "caption"})


def label_before(page: PageTree, ref: TextRef, value: str) -> str:
    """A value's caption: the words just before it, within its own string if a pattern took it out of one."""
    if value != ref.text and (inner := as_label(ref.text.partition(value)[0][-40:])):
        return inner
    return page.labels[ref.at]


def label_after(page: PageTree, ref: TextRef, value: str) -> str:
    """The words just after a value. For an attribute, that is the text of its element."""
    if value != ref.text and (inner := as_label(ref.text.partition(value)[2])):
        return inner
    at = page.span(ref).stop
    following = page.texts[at : at + 2]
    return next((label for text in following if (label := as_label(text.text))), following[0].text if following else "")


def looks_like_label(page: PageTree, text: TextRef) -> bool:
    if len(text.text) > LONGEST_CAPTION or not as_label(text.text):
        return False
    colon_follows = text.at + 1 < len(page.texts) and page.texts[text.at + 1].text[0] in ":："
    return text.text[-1] in ":：" or colon_follows or page.tags[text.node] in _CAPTION_TAGS


def starts_another_run(page: PageTree, first: TextRef, later: TextRef) -> bool:
    """Whether a caption just like the one before a list's first member stands before a later string."""
    if not 0 < first.at < later.at:
        return False
    own, other = page.texts[first.at - 1], page.texts[later.at - 1]
    is_alike = page.class_path[own.node] == page.class_path[other.node] and own.text != other.text
    return is_alike and all(text.text[-1] in ":：" and looks_like_label(page, text) for text in (own, other))


def headings_over(page: PageTree, node: int) -> Iterator[int]:
    """The headings of the sections that an element is in, from the innermost."""
    rank, end = "h7", bisect_right(page.headings, node)
    for heading in page.headings[max(end - 25, 0) : end][::-1]:
        if page.tags[heading] < rank:
            rank = page.tags[heading]
            if any(page.holds(holder, node) for holder in page.ancestors(heading, 3)):
                yield heading


def section_name(page: PageTree, heading: int) -> str:
    """A heading's words, marked so that no text equals them."""
    return "\1" + as_label(page.whole(heading).text)


def sections_of(page: PageTree, head: int) -> frozenset[int]:
    """Digests of the heading that a record stands under, and of the caption over its list."""
    alike = page.by_tag_path[page.tag_path[head]]
    # A heading in a like element is that record's own.
    headings = (
        heading
        for heading in headings_over(page, max(head - 1, 0))
        if not any(page.tag_path[holder] == page.tag_path[head] for holder in page.ancestors(heading, 6))
    )
    first = alike[bisect_right(alike, page.parent[head])] if head else 0
    names = [*islice(headings, 1), *filter(None, [caption_over(page, first)])]
    return frozenset(digest(section_name(page, node)) for node in names)


def caption_over(page: PageTree, first: int) -> int:
    """The element with the opening words of a small block that stands just before a list's first record; or 0."""
    if not page.first[first]:
        return 0
    before = page.texts[page.first[first] - 1].node
    block = [0, *(node for node in page.ancestors(before) if not page.holds(node, first))][-1]
    if not block or page.tags[block] in ("tr", "thead") or page.last[block] - page.first[block] > _SMALL_BLOCK:
        return 0
    text = page.texts[page.first[block]]
    return text.node if len(text.text) <= LONGEST_CAPTION and any(map(str.isalpha, text.text)) else 0


def has_twins(page: PageTree, ref: TextRef) -> bool:
    """Whether elements with the same class path hold other strings of the same shape, as the cards of a list do."""
    alike = page.by_class_path[page.class_path[ref.node]][:12]
    texts = {twin.text for node in alike if (twin := page.ref(node, ref.accessor))} if len(alike) > 2 else set()
    if len(texts) > 2 and len(page.span(ref)) > 1 and "a" in page.tags[ref.node : page.end[ref.node]]:
        return True  # a whole card
    return sum(shape(text)[:5] == shape(ref.text)[:5] for text in texts) >= max(3, 0.7 * len(texts))


def is_embedded(page: PageTree, ref: TextRef) -> bool:
    """Whether a string is only a stretch of a running text, as a link in a sentence is."""
    around = [page.texts[at] for at in (ref.at - 1, page.span(ref).stop) if 0 <= at < len(page.texts)]
    holders = set(page.ancestors(ref.node, 3))
    return any(text.node in holders and text.text[-1] not in ":：,|·•" for text in around)


def widest_gap(page: PageTree, refs: Sequence[TextRef]) -> int:
    """The most text nodes that stand between two neighbours in a run of strings."""
    return max([0, *(second.at - page.span(first).stop for first, second in pairwise(refs))])


def names(element: Element | dict[str, str]) -> tuple[str, ...]:
    """The words by which the mark-up names an element, given it or its attributes."""
    said = [
        value[:120] for name, value in element.items() if name == "class" or name in NAMING_ATTRIBUTES or name in _HINTS
    ]
    return words(" ".join(said)) if said else ()


def caption_of(element: Element) -> str:
    """The column header over an element, or the caption in an element just before it. '' if it has neither."""
    if header := column_header(element):
        return header
    for holder in (element, *islice(element.iterancestors(), 1)):
        before = holder.getprevious()
        if before is not None and isinstance(before.tag, str):
            text = " ".join("".join(islice(before.itertext(), 4)).split())
            is_caption = before.tag in ("th", "dt", "label") or text.endswith((":", "："))
            return as_label(text) if is_caption and len(text) <= LONGEST_CAPTION else ""
    return ""


def column_header(element: Element) -> str:
    """The heading of the table column that holds an element, or ''."""
    for cell in (element, *islice(element.iterancestors(), 4)):
        if cell.tag in ("td", "th"):
            break
    else:
        return ""
    row = cell.getparent()
    table = next(cell.iterancestors("table"), None)
    if table is None:
        return ""
    column = sum(map(_width, cell.itersiblings("td", "th", preceding=True)))
    for heading in islice(table.iter("tr"), 4):
        if heading is row:
            break
        cells = list(heading.iterchildren("td", "th"))
        if len(cells) > 1 and _is_heading(heading, cells):
            for candidate in cells:
                column -= _width(candidate)
                if column < 0:
                    return as_label(" ".join("".join(text_nodes(candidate)).split()))
            break
    return ""


def _is_heading(row: Element, cells: list[Element]) -> bool:
    if row.getparent().tag == "thead" or all(cell.tag == "th" for cell in cells):
        return True
    # Older pages head a table with plain cells: short words, and no digits as data would have.
    following = row.getnext()
    texts = ("".join(text_nodes(cell)).strip() for cell in cells)
    is_apart = following is not None and row.get("class") != following.get("class")
    is_marked = len(cells) > 2 and (is_apart or next(row.iter("b", "strong"), None) is not None)
    return is_marked and all(len(text) < 30 and not any(map(str.isdigit, text)) for text in texts)


def _width(cell: Element) -> int:
    span = cell.get("colspan", "1")
    return int(span) if span.isdecimal() and len(span) < 4 else 1
