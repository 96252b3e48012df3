"""What the HTML parser makes of small pieces of mark-up. Versions of libxml2 differ, so the installed one is asked."""

from __future__ import annotations

from functools import lru_cache

from ..tree import FRAME, parse

# How the characters in a place are read.
TEXT = "text"  # with tags and references
ESCAPABLE = "escapable"  # with references, but without tags, as in <title>
RAW = "raw"  # with neither, as in <script>
VALUE = "value"  # as the value of an attribute


@lru_cache(maxsize=1024)
def content_of(tag: str) -> str:
    """How the text in an element is read: TEXT, ESCAPABLE or RAW."""
    element = next((element for element in parse(f"<{tag}>&amp;<i>").iter() if element.tag == tag), None)
    text = None if element is None else element.text
    return {"&amp;<i>": RAW, "&<i>": ESCAPABLE}.get(text or "", TEXT)


@lru_cache(maxsize=1024)
def is_void(tag: str) -> bool:
    """Whether an element ends with its start tag, as <br> does."""
    return tag not in FRAME and bool(parse(f"<body><{tag} id=it><!---->").xpath("//*[@id='it'][not(node())]"))


@lru_cache(maxsize=4096)
def start_tag_closes(start_tag: str, open_tag: str) -> bool:
    """Whether a start tag ends the innermost open element, as <li> ends an <li>."""
    return bool(parse(f"<{open_tag} id=open><{start_tag} id=next>").xpath("//*[@id='open']/following::*[@id='next']"))


@lru_cache(maxsize=4096)
def end_tag_closes(end_tag: str, open_tag: str) -> bool:
    """Whether an end tag also ends another element that is open in its own, as </ul> ends an <li>."""
    if open_tag in FRAME:
        return end_tag == "html"
    root = parse(f"<{end_tag}><x-between><{open_tag} id=open></{end_tag}>x")
    return bool(root.xpath("//*[@id='open'][not(node())]"))


@lru_cache(maxsize=4096)
def reading_of(source: str, place: str) -> str:
    """The characters that a reference, a line break or a control character gives. `place` is TEXT, RAW and so on."""
    if place == VALUE:
        query, html = "string(//@title)", f'<p title="[{source}]">'
    elif place == RAW:
        query, html = "string(//script)", f"<script>[{source}]</script>"
    else:
        query, html = "string(//p)", f"<p>[{source}]</p>"
    return str(parse(html).xpath(query))[1:-1]
