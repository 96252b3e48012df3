"""Induces the path rule that selects a page's records, and leaves out headings and look-alikes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from lxml import etree

from ..labelling.labelled import Labelled
from ..page.tree import Element, Page, text_nodes
from .paths import Path, paths_to_node, quoted
from .rules import Rule, compiled, has_class

_MOST_TRIES = 40
_MISSED = 3  # against 1 for an element too many


def induce_record_rule(pages: Sequence[Labelled], required: Sequence[str]) -> tuple[Rule, float]:
    """The rule, and the share of its matches that are no records. `required` are paths that every record has."""
    wanted = {each.page.elements[head] for each in pages for head in each.heads}
    left = set(wanted)
    paths: list[Path] = []
    while left and len(paths) < 3:
        path = _best_path(pages, wanted, left, required)
        if path is None:
            break
        paths.append(path)
        left -= set(_select(path, pages))
    if not paths:
        return Rule("/self::*"), 0.0
    css = [path.css for path in paths if path.css]
    rule = Rule(" | ".join(path.xpath for path in paths), ", ".join(css) if len(css) == len(paths) else "")
    found = [element for each in pages if each.complete for element in rule.select(each.page.root)]
    return rule, sum(element not in wanted for element in found) / (len(found) or 1)


def _select(path: Path, pages: Sequence[Labelled]) -> list[Element]:
    try:
        return [element for each in pages for element in compiled(path.xpath)(each.page.root)]
    except etree.XPathError:
        return []


def _best_path(
    pages: Sequence[Labelled], wanted: set[Element], left: set[Element], required: Sequence[str]
) -> Path | None:
    models: dict[int, tuple[Page, int]] = {}
    for each in pages:
        for head in each.heads:
            if each.page.elements[head] in left:
                models.setdefault(each.page.route[head], (each.page, head))
    proposals = {path for page, head in list(models.values())[:3] for path in paths_to_node(page, head, 0, many=True)}
    whole = [each for each in pages if each.complete] or pages
    best, best_score = None, (float(_MISSED * len(left)), 0.0)
    for path in sorted(proposals, key=lambda path: (path.cost, path.xpath))[:_MOST_TRIES]:
        if best_score[0] == 0 and path.cost >= best_score[1]:
            break
        found = _select(path, pages)
        missed = _MISSED * len(left.difference(found))
        if missed > best_score[0]:
            continue
        records, extras = [e for e in found if e in wanted], [e for e in _select(path, whole) if e not in wanted]
        path, spare = _narrowed(path, records, extras, required) if records and extras else (path, len(extras))
        if (score := (float(missed + spare), path.cost)) < best_score:
            best, best_score = path, score
    return best


def _narrowed(path: Path, records: list[Element], extras: list[Element], required: Sequence[str]) -> tuple[Path, int]:
    """Add up to two tests that all the records pass and the other matches fail."""
    if len(extras) > 20 * len(records) + 50:
        return path, len(extras)
    for _ in range(2):
        best: tuple[int, float, Path, list[Element]] | None = None
        for test in _tests(records, extras, required):
            passes = compiled(f"self::*[{test.xpath}]")
            remaining = [element for element in extras if passes(element)]
            better = len(remaining) < len(extras) and (best is None or (len(remaining), test.cost) < best[:2])
            if better and all(map(passes, records)):
                best = (len(remaining), test.cost, test, remaining)
        if best is None:
            break
        _, _, test, extras = best
        css = path.css + test.css if path.css and test.css else None
        path = Path(path.cost + test.cost, f"{path.xpath}[{test.xpath}]", css)
        if not extras:
            break
    return path, len(extras)


def _tests(records: list[Element], extras: list[Element], required: Sequence[str]) -> Iterator[Path]:
    for xpath in required:
        yield Path(1.2, xpath, None)
        yield Path(1.4, f"{xpath}[normalize-space()]", None)
    yield Path(1.0, "td", None)
    yield Path(1.1, "not(th)", None)
    for name in records[0].attrib:
        if name.isascii() and name.replace("-", "").isalpha():
            yield Path(1.3, f"@{name}", f"[{name}]")
    for extra in extras[:2] + extras[-1:]:
        for token in extra.get("class", "").split()[:6]:
            if token.isascii() and token.replace("-", "_").isidentifier() and token[0] != "-":
                yield Path(1.5, f"not({has_class(token)})", f":not(.{token})")
        # Headings are known by their words. One record's words would only hide a spider's filter.
        text = next((text.strip() for text in text_nodes(extra) if text.strip()), "")
        repeats = sum(text in "".join(text_nodes(other)) for other in extras[:50])
        if 2 < len(text) < 40 and text.isprintable() and (repeats > 1 or len(extras) == 1):
            yield Path(3.0, f"not(starts-with(normalize-space(), {quoted(text)}))", None)
    yield Path(3.5, "preceding-sibling::*", ":not(:first-child)")
    yield Path(3.5, "following-sibling::*", ":not(:last-child)")
