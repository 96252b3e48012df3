"""The questions that are asked of the text of an XPath query. CSS has been translated to XPath by then."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

from .model import Read

_LITERAL = re.compile(r"'([^']*)'|\"([^\"]*)\"")
_TOKEN = re.compile(r"'[^']*'|\"[^\"]*\"|[\[\]()|/,]")
_TEXT_FUNCTION = re.compile(
    r"\s*(?:string|normalize-space|substring(?:-before|-after)?|translate|number)\s*\((.*)\)\s*$", re.S
)


# What a query spells out


def literals_in(xpath: str) -> list[str]:
    """The quoted strings of a query, but for blank ones.

    >>> literals_in("//tr[th='Net weight'][@class=' ']")
    ['Net weight']
    """
    quoted = (single or double for single, double in _LITERAL.findall(xpath))
    return [text for text in quoted if text.strip()]


def literals_of(read: Read) -> list[str]:
    """The quoted strings of a read, and the values of its variables.

    >>> literals_of(Read(1, 0, "//dl[@id='facts']/dt[.=$name]", {"name": "Width"}))
    ['facts', 'Width']
    """
    return literals_in(read.xpath) + [text for text in map(str, read.variables.values()) if text.strip()]


def names_spelled(xpath: str) -> list[str]:
    """The class names, ids and words that a query spells out.

    >>> names_spelled("//div[@id='main']/p[@class='price new']")
    ['main', 'price', 'new']
    """
    return [name for literal in literals_in(xpath) for name in literal.split()]


def without_literals(xpath: str) -> str:
    """What queries have in common that differ only in their strings.

    >>> without_literals("//tr[th='Width']/td")
    '//tr[th=]/td'
    """
    return _LITERAL.sub("", xpath)


def built_at_run_time(reads: Iterable[Read]) -> set[int]:
    """The keys of the reads that one line makes again and again, each with another figure in its query."""
    alike: dict[object, list[int]] = defaultdict(list)
    for read in reads:
        if any(character.isdigit() for text in literals_of(read) for character in text):
            alike[read.file, read.line, without_literals(read.xpath)].append(read.key)
    return {key for keys in alike.values() if len(keys) > 1 for key in keys}


def attributes_named(xpath: str) -> list[str]:
    """The attributes that a query tests or takes.

    >>> attributes_named("//a[@data-kind='next']/@href")
    ['data-kind', 'href']
    """
    return re.findall(r"@([\w:-]+)", xpath)


def quoted_attribute_values(xpath: str) -> list[str]:
    """The strings that a query looks for in attributes whose values are content, such as links and titles.

    >>> quoted_attribute_values("//a[@class='more'][contains(@href, '/book/')]")
    ['/book/']
    """
    return re.findall(r"@(?:href|src|title|alt|content)(?:=|, )['\"]([^'\"]{3,})", xpath)


def quoted_texts(xpath: str) -> list[str]:
    """The strings that a query looks for in the texts of elements.

    >>> quoted_texts("//dt[@class='key'][normalize-space()='Width']")
    ['Width']
    """
    return re.findall(r"(?:space\(\)|\(\.)(?:=|, )['\"]([^'\"]+)", xpath)


def quotes_a_digit(xpath: str) -> bool:
    """Whether a string in a query has a digit, as the id of one record would.

    >>> quotes_a_digit("[not(@id='post-17')]"), quotes_a_digit("li[2]")
    (True, False)
    """
    return bool(re.search(r"'[^']*\d[^']*'", xpath))


@lru_cache(maxsize=1024)
def spells_tag(xpath: str, tag: str) -> bool:
    """Whether a query asks for elements with this tag.

    >>> spells_tag("//li/a", "li"), spells_tag("//*[@class='li']", "li")
    (True, False)
    """
    return bool(re.search(rf"(?<![\w'\" -]){re.escape(tag)}(?![\w-])|\| {re.escape(tag)}\b", xpath))


# How it chooses


@lru_cache(maxsize=1024)
def is_absolute(xpath: str) -> bool:
    """Whether a query gives the same in every scope of a page.

    >>> is_absolute("//h1 | //h2"), is_absolute("//h1 | h2")
    (True, False)
    """
    return all(path.lstrip().startswith("/") for path in xpath.split("|"))


def starts_at_the_root(xpath: str) -> bool:
    """Whether the first path of a query starts at the top of the page.

    >>> starts_at_the_root("(//h1)[1]"), starts_at_the_root(".//h1")
    (True, False)
    """
    return bool(re.match(r"[(\s]*/", xpath))


@lru_cache(maxsize=1024)
def is_positional(xpath: str) -> bool:
    """Whether a query picks its results by their position. One that only says where a caption stands does not.

    >>> is_positional("//tr[2]/td"), is_positional("//tr[td[1]='Width']")
    (True, False)
    """
    return bool(re.search(r"\[\s*\d+\s*\](?!\s*=)|position\(\)|last\(\)|count\((preceding|following)-sibling", xpath))


@lru_cache(maxsize=1024)
def compares_whole_class(xpath: str) -> bool:
    """Whether one more class name on an element may keep a query from matching it.

    >>> compares_whole_class("//p[@class='price']"), compares_whole_class("//p[contains(@class, 'price')]")
    (True, False)
    """
    return bool(re.search(r"@class\)?\s*=|starts-with\(@class", xpath))


def ends_in_any_tag(xpath: str) -> bool:
    """Whether the last part of a CSS query names no tag, as that of `li .price` does.

    >>> ends_in_any_tag("descendant-or-self::li/descendant-or-self::*/*[@class]")
    True
    """
    return "*[" in xpath.rpartition("descendant-or-self::*/")[2]


def last_step(xpath: str) -> str:
    """The step of a query that gives its results.

    >>> last_step("//ul/li[a/@href]")
    'li[a/@href]'
    """
    return re.split(r"/(?![^\[]*\])", xpath)[-1]


# What it gives


def ends_in_text(xpath: str) -> bool:
    """Whether a query gives text nodes.

    >>> ends_in_text("p/text()[1]"), ends_in_text("p")
    (True, False)
    """
    return "text()" in xpath.rpartition("/")[2]


def ends_in_deep_texts(xpath: str) -> bool:
    """Whether a query gives the texts at any depth in some elements.

    >>> ends_in_deep_texts("p//text()"), ends_in_deep_texts("p/text()")
    (True, False)
    """
    return bool(re.search(r"(?://|descendant(?:-or-self)?::(?:\*/)?)text\(\)(?:\[.*\])?$", xpath))


# Queries made from it


def for_text_holders(xpath: str) -> str | None:
    """The query for the elements of which this one gives all the texts. None if it gives anything else.

    >>> for_text_holders("p//text()"), for_text_holders("descendant::text()"), for_text_holders("p/text()")
    ('p', '.', None)
    """
    holders = re.sub(r"(?:(?:^|/)descendant(?:-or-self)?::(?:\*/)?|//)text\(\)$", "", xpath) or "."
    return None if holders == xpath or "|" in holders else holders


def for_nodes(xpath: str) -> str:
    """The query for the node of which this one makes a string. Any other query stays as it is.

    >>> for_nodes("normalize-space(substring-after(h1, ':'))")
    '(h1)[1]'
    """
    call = _TEXT_FUNCTION.match(xpath)
    if call is None:
        return xpath
    comma = next(_outside_brackets(call[1], ","), None)
    argument = call[1][:comma]
    if _TEXT_FUNCTION.match(argument):
        return for_nodes(argument)
    return f"({argument.strip() or '.'})[1]"


def for_any_tag(xpath: str) -> str | None:
    """A query for one tag with one class name, without the tag. None for any other query.

    >>> for_any_tag(".//a[contains(concat(' ', @class, ' '), ' new ')]/text()")
    ".//*[contains(concat(' ', @class, ' '), ' new ')]/text()"
    """
    by_class = re.fullmatch(r"\.//\w+(\[contains\(concat[^\[\]]*\](?:/text\(\)|/@[\w-]+)?)", xpath)
    return f".//*{by_class[1]}" if by_class else None


def endings(xpath: str) -> Iterator[tuple[int, str]]:
    """A query without its first steps, as long as it still names something. Each comes with the slashes passed.

    >>> list(endings("main/p[@id='price']/text()"))
    [(0, ".//p[@id='price']/text()")]
    """
    if list(_outside_brackets(xpath, "|")):
        return
    for passed, slash in enumerate(_outside_brackets(xpath, "/")):
        rest = re.sub(r"^descendant(-or-self)?::(\*/)?|^/", "", xpath[slash + 1 :])
        names_something = re.search(r"['\"$]", rest)
        starts_with_a_tag = re.match(r"[\w*]+(?:\[|/|$)", rest)
        if names_something and starts_with_a_tag and f".//{rest}" != xpath:
            yield passed, f".//{rest}"


def _outside_brackets(xpath: str, mark: str) -> Iterator[int]:
    """The offsets at which a mark stands outside all brackets and strings."""
    depth = 0
    for token in _TOKEN.finditer(xpath):
        if token[0] in "[(":
            depth += 1
        elif token[0] in "])":
            depth -= 1
        elif token[0] == mark and depth == 0:
            yield token.start()
