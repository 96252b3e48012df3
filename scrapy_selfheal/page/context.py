"""What stands around a string: its caption, its column header, the names of its elements."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from .text import as_label, collapse, digest, shape, words
from .tree import NAMING_ATTRIBUTES, Element, PageTree, TextRef, text_nodes

LONGEST_CAPTION = 40  # characters
_SMALL_BLOCK = 4  # texts, of a block that may be a caption
_LONGEST_NAME = 120  # characters of an attribute that are read for its words
_MOST_HEADINGS = 25  # that are looked at before an element
# In elements, from one outwards.
_REACH_OF_HEADING = 3  # to its section: a heading often has a wrapper or two
_REACH_OF_RECORD = 6  # from a heading to the record whose title it is
_REACH_OF_SENTENCE = 3  # from a link or an emphasis to the text around it
_REACH_OF_CELL = 5  # from a value to its cell
# Twins
_MOST_TWINS = 12  # that are compared
_LEAST_TWINS = 3
_SHARE_OF_TWINS = 0.7  # that must have the same shape
_START_OF_SHAPE = 5  # characters that must agree
# Tables
_MOST_HEAD_ROWS = 4
_LEAST_PLAIN_HEADINGS = 3  # two plain cells may as well be a caption and its value
_LONGEST_PLAIN_HEADING = 29  # characters
_MOST_SPAN_DIGITS = 3
_HINTS = ("title", "aria-label", "data-label", "data-title", "data-th")
_CAPTION_TAGS = frozenset({"th", "dt", "label", "b", "strong", "h2", "h3", "h4", "h5", "h6", "legend", "caption"})


def label_before(page: PageTree, ref: TextRef, value: str) -> str:
    """A value's caption: the words just before it, within its own string if a pattern took it out of one."""
    if value != ref.text and (inner := as_label(ref.text.partition(value)[0][-LONGEST_CAPTION:])):
        return inner
    return page.labels[ref.at]


def label_after(page: PageTree, ref: TextRef, value: str) -> str:
    """The words just after a value. For an attribute, that is the text of its element."""
    if value != ref.text and (inner := as_label(ref.text.partition(value)[2])):
        return inner
    at = page.span(ref).stop
    following = page.texts[at : at + 2]
    for text in following:
        if label := as_label(text.text):
            return label
    return following[0].text if following else ""


def looks_like_label(page: PageTree, text: TextRef) -> bool:
    if len(text.text) > LONGEST_CAPTION or not as_label(text.text):
        return False
    colon_follows = text.at + 1 < len(page.texts) and page.texts[text.at + 1].text[0] in ":："
    return text.text[-1] in ":：" or colon_follows or page.tags[text.node] in _CAPTION_TAGS


def starts_another_run(page: PageTree, first: TextRef, later: TextRef) -> bool:
    """Whether a caption just like the one before a list's first member stands before a later string."""
    if not 0 < first.at < later.at:
        return False
    caption, other = page.texts[first.at - 1], page.texts[later.at - 1]
    is_alike = page.class_path[caption.node] == page.class_path[other.node] and caption.text != other.text
    return is_alike and all(text.text[-1] in ":：" and looks_like_label(page, text) for text in (caption, other))


def headings_over(page: PageTree, node: int) -> Iterator[int]:
    """The headings of the sections that an element is in, from the innermost."""
    rank, end = "h7", bisect_right(page.headings, node)
    for heading in page.headings[max(end - _MOST_HEADINGS, 0) : end][::-1]:
        if page.tags[heading] < rank:
            rank = page.tags[heading]
            if any(page.holds(holder, node) for holder in page.ancestors(heading, _REACH_OF_HEADING)):
                yield heading


def section_name(page: PageTree, heading: int) -> str:
    return title_name(page.whole(heading).text)


def title_name(title: str) -> str:
    """The words of a heading or another title, marked so that no text equals them."""
    return "\1" + as_label(title)


def heading_of_record(page: PageTree, head: int) -> int:
    """The innermost heading that a record stands under; or 0. One in a like element is that record's own."""
    for heading in headings_over(page, max(head - 1, 0)):
        if all(page.tag_path[holder] != page.tag_path[head] for holder in page.ancestors(heading, _REACH_OF_RECORD)):
            return heading
    return 0


def sections_of(page: PageTree, head: int) -> frozenset[int]:
    """Digests of the heading that a record stands under, and of the caption over its list."""
    alike = page.by_tag_path[page.tag_path[head]]
    first = alike[bisect_right(alike, page.parent[head])] if head else 0
    names = filter(None, [heading_of_record(page, head), caption_over(page, first)])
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
    alike = page.by_class_path[page.class_path[ref.node]][:_MOST_TWINS]
    if len(alike) < _LEAST_TWINS:
        return False
    texts = {twin.text for node in alike if (twin := page.ref(node, ref.accessor))}
    is_whole_card = len(page.span(ref)) > 1 and "a" in page.tags[ref.node : page.end[ref.node]]
    if is_whole_card and len(texts) >= _LEAST_TWINS:
        return True
    start = shape(ref.text)[:_START_OF_SHAPE]
    same_shape = sum(shape(text)[:_START_OF_SHAPE] == start for text in texts)
    return same_shape >= max(_LEAST_TWINS, _SHARE_OF_TWINS * len(texts))


def is_embedded(page: PageTree, ref: TextRef) -> bool:
    """Whether a string is only a stretch of a running text, as a link in a sentence is."""
    around = [page.texts[at] for at in (ref.at - 1, page.span(ref).stop) if 0 <= at < len(page.texts)]
    holders = set(page.ancestors(ref.node, _REACH_OF_SENTENCE))
    return any(text.node in holders and text.text[-1] not in ":：,|·•" for text in around)


def widest_gap(page: PageTree, refs: Sequence[TextRef]) -> int:
    """The most text nodes that stand between two neighbours in a run of strings."""
    return max([0, *(second.at - page.span(first).stop for first, second in pairwise(refs))])


def names(element: Element | dict[str, str]) -> tuple[str, ...]:
    """The words by which the mark-up names an element, given it or its attributes."""
    said = [
        value[:_LONGEST_NAME]
        for name, value in element.items()
        if name == "class" or name in NAMING_ATTRIBUTES or name in _HINTS
    ]
    return words(" ".join(said)) if said else ()


def caption_of(element: Element) -> str:
    """The column header over an element, or the caption in an element just before it. '' if it has neither."""
    if header := column_header(element):
        return header
    for holder in (element, *islice(element.iterancestors(), 1)):
        before = holder.getprevious()
        if before is not None and isinstance(before.tag, str):
            text = collapse("".join(islice(before.itertext(), _SMALL_BLOCK)))
            is_caption = before.tag in ("th", "dt", "label") or text.endswith((":", "："))
            return as_label(text) if is_caption and len(text) <= LONGEST_CAPTION else ""
    return ""


def column_header(element: Element) -> str:
    """The heading of the table column that holds an element, or ''."""
    holders = (element, *islice(element.iterancestors(), _REACH_OF_CELL - 1))
    cell = next((holder for holder in holders if holder.tag in ("td", "th")), None)
    if cell is None:
        return ""
    column = sum(map(_width, cell.itersiblings("td", "th", preceding=True)))
    for heading in _headings_above(cell):
        column -= _width(heading)
        if column < 0:
            return as_label(collapse("".join(text_nodes(heading))))
    return ""


def _headings_above(cell: Element) -> list[Element]:
    """The cells of the row that heads a cell's table."""
    table = next(cell.iterancestors("table"), None)
    if table is None:
        return []
    for row in islice(table.iter("tr"), _MOST_HEAD_ROWS):
        if row is cell.getparent():
            break
        cells = list(row.iterchildren("td", "th"))
        if len(cells) > 1 and (_is_marked_as_head(row, cells) or _is_plain_head(row, cells)):
            return cells
    return []


def _is_marked_as_head(row: Element, cells: list[Element]) -> bool:
    return row.getparent().tag == "thead" or all(cell.tag == "th" for cell in cells)


def _is_plain_head(row: Element, cells: list[Element]) -> bool:
    """Older pages head a table with plain cells: set apart, with short words, and no digits as data would have."""
    if len(cells) < _LEAST_PLAIN_HEADINGS:
        return False
    following = row.getnext()
    has_own_class = following is not None and row.get("class") != following.get("class")
    if not has_own_class and next(row.iter("b", "strong"), None) is None:
        return False
    texts = ("".join(text_nodes(cell)).strip() for cell in cells)
    return all(len(text) <= _LONGEST_PLAIN_HEADING and not any(map(str.isdigit, text)) for text in texts)


def _width(cell: Element) -> int:
    span = cell.get("colspan", "1")
    return int(span) if span.isdecimal() and len(span) <= _MOST_SPAN_DIGITS else 1
