"""What a reviewer holds against a new query: as a cost that ranks it, or as a reason to refuse it."""

from __future__ import annotations

import re
from collections.abc import Collection

from ..page.context import looks_like_label
from ..page.renaming import ANY_BOX
from ..page.text import collapse
from ..page.tree import PageTree, TextRef
from ..reads.syntax import literals_in
from ..wrapper.paths import TELLING_TAGS, is_generated
from .wanted import ChangedPage
from .written import WrittenQuery

# Costs, on the scale of `wrapper.paths`
_GENERATED = 9.0  # a generated name changes with the site's next build
_POSITION = 4.0
_OTHER_KIND = 4.0  # XPath in place of CSS
_ONLY_TAGS = 3.0  # it tests nothing, and so takes whatever the site adds
_ADDRESS = 1.5  # it tests the address of a link, which may be another for the next record
_LOOSE = 1.5  # it ends in any `div` or `span`
_LOST_NAME = 1.0  # for each name of the old query that it could have kept
_STEP = 1.0  # for each step that the old query did without
_OTHER_TAG = 0.5  # it ends in another kind of element
_FEWER_STEPS = 0.4  # for each step that it is shorter, and so wider
_CHARACTERS_PER_POINT = 200  # so length only settles ties

_ANY_BOX = {
    "css": re.compile(r"[^>] (?:div|span)(?: ?::text)?$"),
    "xpath": re.compile(r"//(?:div|span)(?:/+text\(\))?$"),
}
_TEST = {"css": re.compile(r"[.#]|\[(?!class\])"), "xpath": re.compile(r"\[(?!\d+\]|last\(|position\(|not\(@class\))")}
_BY_POSITION = re.compile(r":(?:nth|first|last)-|/[\w*]+\[(?:\d|last\()")  # the element next to a caption is not
_BY_ADDRESS = re.compile(r"\[href\W?=|\(@href")
_TAG = re.compile(r"(?:[\w-]+::)?([a-z]\w*)")
_TESTED_TEXT = re.compile(r"""(?:space\(\)|\(\.)(?:=|, )(?:'([^']*)'|"([^"]*)")""")
_SERIAL = re.compile(r"[-_]\d{3,}$")  # as in 'post-2245'
_SHORTEST_TELLING = 4  # characters of a value that a name would not hold by chance
_MOST_LINK_WORDS = 2  # as in 'Older posts'; more may be a title


def cost_of_drawbacks(new: WrittenQuery, old: WrittenQuery, living_names: Collection[str]) -> float:
    """What a new query's drawbacks add to its cost.

    `living_names` are the class names and ids that stand around the wanted result.
    """
    more_steps = len(new.steps) - len(old.alternatives[-1].steps)
    drawbacks = (
        _GENERATED * any(is_generated(name) and name not in old.text for name in new.words),
        _POSITION * _is_gained(_BY_POSITION, new, old),
        _OTHER_KIND * (new.kind != old.kind),
        _ONLY_TAGS * (_tests_anything(old) and not _tests_anything(new) and not _has_telling_tags(new)),
        _ADDRESS * _is_gained(_BY_ADDRESS, new, old),
        _LOOSE * bool(_ANY_BOX[new.kind].search(new.text)),
        _LOST_NAME * len(old.words.intersection(living_names) - new.words),
        _OTHER_TAG * (_last_tag(old) not in ("", *ANY_BOX, _last_tag(new))),
        _STEP * max(more_steps, 0),
        _FEWER_STEPS * max(-more_steps, 0),
    )
    return sum(drawbacks) + len(new.text) / _CHARACTERS_PER_POINT


def _is_gained(pattern: re.Pattern[str], new: WrittenQuery, old: WrittenQuery) -> bool:
    return bool(pattern.search(new.text)) and not pattern.search(old.text)


def _tests_anything(query: WrittenQuery) -> bool:
    return bool(_TEST[query.kind].search(query.text))


def _has_telling_tags(query: WrittenQuery) -> bool:
    """Whether it goes through several elements whose tags say what they hold, as `article > h2` does."""
    return sum(_tag_of(step) in TELLING_TAGS for step in query.steps) > 1


def _tag_of(step: str) -> str:
    found = _TAG.match(step.lstrip(" >+~./"))
    return found[1] if found else ""


def _last_tag(query: WrittenQuery) -> str:
    return _tag_of("".join(query.steps[-1:]))


def quotes_the_page(new: WrittenQuery, old: WrittenQuery, page: ChangedPage) -> bool:
    """Whether a query has gained an id, a name or a text that may be of this page alone, and not of its template.

    It is for a query that only one page or record shows at work. What serves two is of the template.
    """
    gained = {text.strip() for text in literals_in(new.xpath)} - {text.strip() for text in literals_in(old.xpath)}
    texts = {(single or double).strip() for single, double in _TESTED_TEXT.findall(new.xpath)}
    if not all(_is_caption(text, page.tree) for text in gained & texts):
        return True
    return any(_names_the_record(name, page) for name in gained - texts)


def _is_caption(words: str, tree: PageTree) -> bool:
    if any(map(str.isdigit, words)):
        return False
    holders = (text for text in tree.texts if collapse(words) in text.text)
    return any(looks_like_label(tree, text) or _is_short_link(text, tree) for text in holders)


def _is_short_link(text: TextRef, tree: PageTree) -> bool:
    is_in_link = any(tree.tags[node] == "a" for node in tree.ancestors(text.node, 2))
    return is_in_link and len(text.text.split()) <= _MOST_LINK_WORDS


def _names_the_record(name: str, page: ChangedPage) -> bool:
    """For a class name, or the value of another attribute."""
    tree, bare = page.tree, _letters(name)
    values = (_letters(text.text) for text in tree.texts if text.at in page.values)
    if any(len(value) >= _SHORTEST_TELLING and value in bare for value in values):
        return True
    if any(name in classes.split() for classes in tree.classes):
        return bool(_SERIAL.search(name))
    titles = _letters(" ".join(tree.root.xpath("//title/text() | //h1//text()")))
    return any(map(str.isdigit, name)) or (len(bare) >= _SHORTEST_TELLING and bare in titles)


def _letters(text: str) -> str:
    """What a title and the id that is made of it have in common."""
    return "".join(filter(str.isalnum, text.lower()))
