"""Finds the link of a teaser that names its record outside that link, as one with "Read more" or a picture does."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from urllib.parse import unquote, urljoin, urlsplit

from ..page.text import words
from ..page.tree import Element, base_url

Named = Callable[[Iterable[str]], list[int]]  # the records that some texts are the names of


def teaser_links(root: Element, url: str, named: Named) -> Iterator[tuple[str, int]]:
    """Each address with its record. A teaser that leaves a doubt about its link gives none."""
    names = {
        element: numbers[0]
        for element in root.iterfind("body//*")
        if element.text and (numbers := named([element.text]))
    }
    records_in: dict[Element, set[int]] = {}
    for element, number in names.items():
        for box in (element, *element.iterancestors()):
            records_in.setdefault(box, set()).add(number)
    base = base_url(root, url)
    links = {element: _addresses_in(_teaser_around(element, records_in), base) for element in names}
    claims = {(address, names[element]) for element, addresses in links.items() for address in addresses}
    claimants = Counter(address for address, _ in claims)
    for element, addresses in links.items():
        own = [address for address in addresses if claimants[address] == 1]  # an author or a tag is shared
        likely = [address for address in own if _ends_with_name(address, element.text)] or own
        if len(likely) == 1:
            yield likely[0], names[element]


def _teaser_around(name: Element, records_in: dict[Element, set[int]]) -> Element:
    """The largest box of just this record. It ends at a link, or at one of a row of boxes that have links."""
    box = name
    for parent in name.iterancestors():
        if box.tag == "a" or len(records_in[parent]) > 1 or _is_one_of_a_row(box):
            break
        box = parent
    return box


def _is_one_of_a_row(box: Element) -> bool:
    alike = (other for other in box.getparent().iterchildren(box.tag) if other.get("class") == box.get("class"))
    return _has_link(box) and any(other is not box and _has_link(other) for other in alike)


def _has_link(box: Element) -> bool:
    return box.find(".//a[@href]") is not None


def _addresses_in(box: Element, base: str) -> list[str]:
    """Those on the page's own site, each once."""
    addresses = []
    for href in box.xpath("descendant-or-self::a/@href"):
        with suppress(ValueError):  # it is no address
            if urlsplit(address := urljoin(base, href.strip())).netloc == urlsplit(base).netloc:
                addresses.append(address.partition("#")[0])
    return list(dict.fromkeys(addresses))


def _ends_with_name(address: str, name: str) -> bool:
    """Whether the last step of its path has all the words of a name."""
    last_step = unquote(urlsplit(address).path).rstrip("/").rpartition("/")[2]
    return set() < set(words(name.lower())) <= set(words(last_step.lower()))
