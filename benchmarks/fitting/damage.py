"""Further changes to real pages, so that the fit sees more redesigns, lost fields and empty pages than a corpus has."""

from __future__ import annotations

from itertools import combinations
from random import Random
from typing import Any

from lxml import html as lxml_html

from scrapy_selfheal.page.markup import settable
from scrapy_selfheal.page.tree import Element, parse

from ..cases import values_in, xpath_of

_SWAPS = {"p": "div", "b": "span", "strong": "span", "ul": "div", "li": "div", "em": "span", "h3": "div", "dd": "div"}
_HEADINGS = {"h1": "h2", "h2": "h1", "h3": "p", "h4": "h2", "div": "p", "span": "strong"}
_CAPTION_TAGS = ("th", "dt", "b", "strong", "span", "h4", "h5")
_CAPTIONS = ("Details:", "Info", "Now", "About this", "More:")
_GROUPS = ("And then", "Optional", "Part two", "To finish")
_TABLE = ("table", "tbody", "thead", "tr", "td", "th")


class Damage:
    def __init__(self, html: str, items: list[dict[str, Any]], selectors: dict[str, Any], rng: Random) -> None:
        self.root, self.items, self.rng = parse(html), items, rng
        self._values = [value for _, value in values_in(items) if len(value) > 8]
        self.records = self.root.xpath(selectors["record"])
        self.sources = {
            name: [record.xpath(xpath_of(spec)) for record in self.records]
            for name, spec in selectors["fields"].items()
        }

    @property
    def html(self) -> str:
        return str(lxml_html.tostring(self.root, encoding="unicode"))

    @property
    def shows_a_copy(self) -> bool:
        """Whether the values that were taken out are still to be read elsewhere on the page."""
        text = "".join(self.root.text_content().split())
        return sum(value in text for value in self._values) > 0.2 * len(self._values)

    def restyle(self) -> Damage:
        """New names for all classes and ids; often new tags and wrappers, and no metadata."""
        salt, retag, untable, silent = self.rng.random(), *(self.rng.random() < p for p in (0.6, 0.3, 0.5))
        for element in list(self.root.iter("*")):
            chooser = Random(f"{salt}{element.tag}{element.get('class')}")
            for name in ("class", "id", "itemprop", "data-testid", "data-test"):
                if element.attrib.pop(name, None) and name == "class":
                    element.set(name, f"x{chooser.randrange(10**6)}")
            if silent and element.tag in ("meta", "script"):
                element.clear(keep_tail=True)
            if retag and chooser.random() < 0.6:
                element.tag = _SWAPS.get(element.tag, element.tag)
            if untable and element.tag in _TABLE:
                element.tag = "div"
            if element.tag == "div" and len(element) and chooser.random() < 0.25:
                _wrap_content(element, element.makeelement("div"))
        return self

    def rework(self) -> Damage:
        """Some fields gain or lose a link, a caption or a heading, or move behind their neighbour."""
        linked = {
            _element(s)
            for per_record in self.sources.values()
            for sources in per_record
            for s in sources
            if isinstance(s, str)
        }
        for per_record in self.sources.values():
            change = self.rng.choice(["link", "unlink", "caption", "reword", "heading", "move", None])
            caption = self.rng.choice(_CAPTIONS)
            for n, element in (
                (n, s) for sources in per_record for n, s in enumerate(sources) if not isinstance(s, str)
            ):
                if change == "link" and element.tag != "a":
                    _wrap_content(element, element.makeelement("a", href=f"/to/{self.rng.randrange(999)}"))
                elif change == "unlink" and element.tag == "a" and element not in linked:
                    element.tag = "span"
                    element.attrib.pop("href", None)
                elif change == "caption" and not n and element.tag not in _TABLE and element not in self.records:
                    element.addprevious(label := element.makeelement("span"))
                    label.text = caption
                elif change == "reword" and not n and (label := element.getprevious()) is not None:
                    if label.tag in _CAPTION_TAGS and not len(label) and not self._holds_value(label):
                        label.text = caption
                elif change == "heading" and element.tag in _HEADINGS:
                    element.tag = _HEADINGS[element.tag]
                elif change == "move" and len(self.records) == 1 and not n:
                    _swap_with_next(element.getparent())
        return self

    def shuffle(self) -> Damage:
        """The blocks that hold the fields of a page with one record come in another order."""
        elements = (
            [_element(s) for per_record in self.sources.values() for s in per_record[0][:1]] if self.records else []
        )
        chains = [[e, *e.iterancestors()][::-1] for e in elements if e.xpath("ancestor::body")]
        holders = dict.fromkeys(_fork(one, other) for one, other in combinations(chains, 2))
        for holder in holders:
            blocks = list(holder)
            # Where captions are siblings of their values, moving would part them.
            if not any((block.tail or "").strip() or block.tag in (*_CAPTION_TAGS, "h2", "h3") for block in blocks):
                self.rng.shuffle(blocks)
                holder.extend(blocks)
        return self

    def _holds_value(self, element: Element) -> bool:
        return any(
            _element(s) is element for per_record in self.sources.values() for sources in per_record for s in sources
        )

    def drop_field(self) -> Damage:
        """Erase one field. Its values are still expected, since a copy elsewhere on the page is no wrong value."""
        name = self.rng.choice(sorted(self.sources))
        with_label = self.rng.random() < 0.7
        for source in (source for per_record in self.sources[name] for source in per_record):
            holder = None if isinstance(source, str) else source.getparent()
            if with_label and holder is not None and len(holder.text_content()) < len(source.text_content()) + 25:
                others = (s for n, f in self.sources.items() if n != name for sources in f[:3] for s in sources)
                shared = any(holder is e for s in others for e in (_element(s), *_element(s).iterancestors()))
                source = source if shared or len(self.records) > 1 else holder
            _erase(source)
        return self

    def thin_field(self) -> Damage:
        """Some records lack a field, as happens on pages with other content."""
        per_record, share = self.sources[self.rng.choice(sorted(self.sources))], self.rng.uniform(0.1, 0.4)
        for sources in per_record:
            for source in sources if self.rng.random() < share else ():
                _erase(source)
        return self

    def group_members(self) -> Damage:
        """The later members of each list of values move into a group with a heading of its own."""
        for members in (per_record[0] for per_record in self.sources.values() if len(per_record) == 1):
            if len(members) > 3 and all(getattr(member, "tag", "") == "li" for member in members):
                holder, later = members[-1].getparent(), members[self.rng.randint(2, len(members) - 2) :]
                holder.addnext(group := holder.makeelement("div"))
                group.extend([holder.makeelement("h6"), holder.makeelement(holder.tag, holder.attrib)])
                group[0].text = self.rng.choice(_GROUPS)
                group[1].extend(later)
        return self

    def into_attribute(self) -> Damage:
        """One field's text moves into an attribute of its element."""
        attribute = self.rng.choice(["title", "content", "aria-label"])
        for sources in self.sources[self.rng.choice(sorted(self.sources))]:
            if len(sources) == 1 and not isinstance(element := sources[0], str) and not len(element):
                element.set(attribute, settable(element.text or ""))
                element.text = None
        return self

    def add_related(self, others: list[dict[str, Any]]) -> Damage:
        """A page with one record gains a list of other records, with their short values."""
        section, tags = (
            self.root.makeelement("section"),
            self.rng.choices(["div", "span", "p", "b"], k=len(self.sources)),
        )
        section.append(heading := section.makeelement("h3"))
        heading.text = self.rng.choice(_CAPTIONS)
        for item in others:
            section.append(card := section.makeelement("div", {"class": "x1"}))
            for name, tag in zip(self.sources, tags, strict=True):
                if isinstance(text := item.get(name), str) and len(text) < 80 and "/" not in text:
                    card.append(element := card.makeelement(tag))
                    element.text = settable(text)
        holders = [_element(s) for per_record in self.sources.values() for sources in per_record for s in sources]
        outer = [own for holder in holders[:1] for own in holder.iterancestors() if own.tag != "html"][-3:]
        (self.rng.choice(outer) if outer and holders[0].xpath("ancestor::body") else self.root).append(section)
        return self

    def keep_one_record(self) -> Damage:
        for n, record in list(enumerate(self.records))[1:]:
            self._erase_record(n, record)
        self.items = self.items[:1]
        return self

    def empty(self) -> Damage:
        """The page's frame without its records, as an empty result or a soft 404 has it."""
        if self.records and self.records[0] is not self.root:
            for n, record in enumerate(self.records):
                self._erase_record(n, record)
        else:
            elements = [_element(s) for per_record in self.sources.values() for sources in per_record for s in sources]
            chains = [[e, *e.iterancestors()][::-1] for e in elements if e.xpath("ancestor::body")]
            shared = [level[0] for level in zip(*chains, strict=False) if len(set(level)) == 1]
            for block in shared[-1:]:
                block.clear(keep_tail=True)
                notice = block.makeelement(self.rng.choice(["h1", "h2", "p"]))
                notice.text = self.rng.choice(["Sorry, this is no longer here", "No matches", "Please try again later"])
                block.append(notice)
        for element in self.root.xpath("//head/*"):
            _erase(element)
        for element in self.root.xpath("//script | //meta"):
            _erase(element)
        self.items = []
        return self

    def _erase_record(self, n: int, record: Element) -> None:
        for per_record in self.sources.values():
            for source in per_record[n]:
                if source not in per_record[0] or not n:
                    _erase(source)
        _erase(record)


def _fork(one: list[Element], other: list[Element]) -> Element:
    return [a for a, b in zip(one, other, strict=False) if a is b][-1]


def _wrap_content(element: Element, wrapper: Element) -> None:
    wrapper.text, element.text = element.text, None
    wrapper.extend(list(element))
    element.append(wrapper)


def _swap_with_next(element: Element) -> None:
    if element is not None and (following := element.getnext()) is not None:
        element.addprevious(following)


def _element(source: Any) -> Element:
    if not isinstance(source, str):
        return source
    holder = source.getparent()  # type: ignore[attr-defined]
    return holder.getparent() if source.is_tail and holder.getparent() is not None else holder  # type: ignore[attr-defined]


def _erase(source: Any) -> None:
    if not isinstance(source, str):
        if source.getparent() is not None:
            source.drop_tree()
        return
    result: Any = source
    if result.is_attribute:
        result.getparent().attrib.pop(result.attrname, None)
    else:
        setattr(result.getparent(), "tail" if result.is_tail else "text", None)
