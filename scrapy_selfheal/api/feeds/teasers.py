"""Finds the link of a teaser that names its record outside that link, as one with "Read more" or a picture does."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from urllib.parse import unquote, urljoin, urlsplit

from ...page.text import words
from ...page.tree import Element, base_url

Named = Callable[[Iterable[str]], list[int]]  # the records that some texts are the names of


def teaser_links(root: Element, url: str, named: Named) -> Iterator[tuple[str, int]]:
    """Each address with its record. A teaser that leaves a doubt about its link gives none."""
    names = _names_in(root, named)
    records_in, base = _records_by_box(names), base_url(root, url)
    links = {element: _addresses_in(_teaser_around(element, records_in), base) for element in names}
    shared = _shared_addresses(links, names)
    for element, addresses in links.items():
        if address := _likely_address([address for address in addresses if address not in shared], element.text):
            yield address, names[element]


def _names_in(root: Element, named: Named) -> dict[Element, int]:
    """The elements whose text is a record's name, each with that record."""
    with_text = (element for element in root.iterfind("body//*") if element.text)
    return {element: numbers[0] for element in with_text if (numbers := named([element.text]))}


def _records_by_box(names: dict[Element, int]) -> dict[Element, set[int]]:
    records_in: dict[Element, set[int]] = {}
    for element, number in names.items():
        for box in (element, *element.iterancestors()):
            records_in.setdefault(box, set()).add(number)
    return records_in


def _shared_addresses(links: dict[Element, list[str]], names: dict[Element, int]) -> set[str]:
    """Those in the teasers of several records, such as an author's or a tag's."""
    claims = {(address, names[element]) for element, addresses in links.items() for address in addresses}
    claimants = Counter(address for address, _ in claims)
    return {address for address, count in claimants.items() if count > 1}


def _likely_address(addresses: list[str], name: str) -> str:
    """The only one, or the only one that ends with the name; or else ''."""
    likely = [address for address in addresses if _ends_with_name(address, name)] or addresses
    return likely[0] if len(likely) == 1 else ""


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
