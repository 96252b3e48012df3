"""Records as HTML. Each piece of mark-up is made together with the XPaths that find its fields."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from html import escape
from itertools import groupby

from .content import LIST_KINDS, Record, ValueProfile
from .design import Cell, Design, Node

Selector = str | dict[str, str]


@dataclass
class TextRef:
    html: str
    paths: dict[str, str] = field(default_factory=dict)
    """For each field, an XPath suffix that starts at the parent of this mark-up."""

    def under(self, step: str) -> TextRef:
        return TextRef(self.html, {name: step + path for name, path in self.paths.items()})


def element(tag: str, css: str, inner: str) -> str:
    return f'<{tag} class="{css}">{inner}</{tag}>' if css else f"<{tag}>{inner}</{tag}>"


def _wrap(node: Node, piece: TextRef, position: int = 1) -> TextRef:
    step = f'/{node.tag}[@class="{node.css}"]' if node.css else f"/*[{position}][self::{node.tag}]"
    return TextRef(element(node.tag, node.css, piece.html), piece.under(step).paths)


def _nest(nodes: list[Node], piece: TextRef, position: int = 1) -> TextRef:
    for depth, node in reversed(list(enumerate(nodes))):
        piece = _wrap(node, piece, 1 if depth else position)
    return piece


def is_featured(record: Record) -> bool:
    headline: str = next(iter(record.values()))
    return sum(map(ord, headline)) % 3 == 0


@dataclass
class Renderer:
    design: Design
    content: ValueProfile

    def html(self, records: list[Record]) -> str:
        """The records, inside the design's container."""
        design = self.design
        if design.group is None:
            inner = self._list(self._headers(), self._records(records))
        else:
            name = design.group.name
            groups = [
                (key, list(run)) for key, run in groupby(sorted(records, key=lambda r: r[name]), lambda r: r[name])
            ]
            if self._tabular:
                rows = (f'<tr><th colspan="9">{escape(key)}</th></tr>{self._records(run)}' for key, run in groups)
                inner = self._list(self._headers(), "".join(rows))
            else:
                inner = "".join(f"<h2>{escape(key)}</h2>{self._list('', self._records(run))}" for key, run in groups)
        return element(design.container.tag, design.container.css, inner)

    def selectors(self) -> tuple[str, dict[str, Selector]]:
        """The XPath of the records, and each field's selector from there."""
        design = self.design
        container = f'//{design.container.tag}[@class="{design.container.css}"]'
        start = "." + container if design.single else "."
        blank: Record = dict.fromkeys(design.shown())
        variants = [Renderer(d, self.content)._record(blank).paths for d in (design, design.featured) if d]
        paths = {name: " | ".join(dict.fromkeys(start + v[name] for v in variants)) for name in variants[0]}
        if design.group:
            paths[design.group.name] = "preceding-sibling::tr[th][1]/th" if self._tabular else "preceding::h2[1]"
        cuts = {name: pattern for cell in design.cells for name, pattern in _cuts(cell).items()}
        fields: dict[str, Selector] = {n: {"xpath": p, "re": cuts[n]} if n in cuts else p for n, p in paths.items()}
        return "/html" if design.single else container + self._record_step(), fields

    @property
    def _tabular(self) -> bool:
        return self.design.layout in ("table", "sibling rows")

    def _record_step(self) -> str:
        record = self.design.record
        match self.design.layout:
            case "table":
                return "/table/tbody/tr[td]"
            case "sibling rows":
                return "/table/tbody/tr[td[not(@colspan)]]"
            case "flat":
                return "/div/hr"
        parent = "ul" if record.tag == "li" else "div"
        return f"/{parent}/{record.tag}" + (f'[@class="{record.css}"]' if record.css else "")

    def _headers(self) -> str:
        if self.design.layout != "table":
            return ""
        return f"<thead><tr>{''.join(f'<th>{escape(cell.label)}</th>' for cell in self.design.cells)}</tr></thead>"

    def _list(self, headers: str, records: str) -> str:
        if self.design.single:
            return records
        if self._tabular:
            return f"<table>{headers}<tbody>{records}</tbody></table>"
        return element("ul" if self.design.record.tag == "li" and self.design.layout != "flat" else "div", "", records)

    def _records(self, records: list[Record]) -> str:
        featured = Renderer(self.design.featured or self.design, self.content)
        return self.design.gap.join((featured if is_featured(r) else self)._record(r).html for r in records)

    def _record(self, record: Record) -> TextRef:
        design = self.design
        if design.layout == "table":
            row = self._columns(design.cells, record)
            return TextRef(element("tr", design.record.css, row.html), row.paths)
        if design.layout == "sibling rows":
            split = min(design.section_size, (len(design.cells) + 1) // 2)
            top, below = self._columns(design.cells[:split], record), self._parts(design.cells[split:], record)
            html = element("tr", design.record.css, top.html) + f'<tr><td colspan="{split}">{below.html}</td></tr>'
            return TextRef(html, top.paths | below.under("/following-sibling::tr[1]/td").paths)
        headline = _nest(design.cells[0].nodes, self._value(design.cells[0], record))
        sections = self._sections(design.cells[1:], record)
        if design.layout == "flat":
            paths: dict[str, str] = {}
            pieces = [headline, *sections]
            for position, piece in enumerate(pieces, 1):
                for name, path in piece.paths.items():
                    tests = re.sub(r"^/(\*\[\d+\]|(\w+))", lambda m: f"[self::{m[2]}]" if m[2] else "", path)
                    paths[name] = f"/following-sibling::*[{position}]{tests}"
            return TextRef("<hr>" + self._join(pieces).html, paths)
        body = _nest(design.wrappers, self._join([headline, *sections]))
        return body if design.single else TextRef(element(design.record.tag, design.record.css, body.html), body.paths)

    def _sections(self, cells: list[Cell], record: Record) -> list[TextRef]:
        design = self.design
        if design.layout in ("dl", "label rows", "lines"):
            tag = {"dl": "dl", "label rows": "table", "lines": "div"}[design.layout]
            pairs = self._join([self._pair(cell, record) for cell in cells])
            return [_wrap(Node("", tag, design.section.css), pairs, 2)]
        starts = range(0, len(cells), design.section_size)
        chunks = [self._parts(cells[start : start + design.section_size], record) for start in starts]
        return [_wrap(design.section, chunk, position) for position, chunk in enumerate(chunks, 2)]

    def _pair(self, cell: Cell, record: Record) -> TextRef:
        """A label and its value, which is found by the label's text."""
        design, label, value = self.design, cell.label + self.design.colon, self._value(cell, record)
        inner, css = _nest(cell.nodes[1:], value), cell.nodes[0].css
        if design.layout == "dl":
            html = f"<dt>{escape(label)}</dt>{element('dd', css, inner.html)}"
            piece = inner.under(f'/dt[.="{label}"]/following-sibling::dd[1]')
        elif design.layout == "label rows":
            html = f"<tr><th>{escape(label)}</th>{element('td', css, inner.html)}</tr>"
            piece = inner.under(f'/tr[th="{label}"]/td')
        else:
            step = f'/b[.="{label}"]/following-sibling::'
            if cell.is_plain:
                piece = value.under(step + "text()[1]")
            else:
                piece = TextRef(element("div", css, inner.html), inner.under(step + "*[1]").paths)
            html = f"<b>{escape(label)}</b> {piece.html}<br>"
        return TextRef(html if value.html else "", piece.paths)

    def _columns(self, cells: list[Cell], record: Record) -> TextRef:
        columns = []
        for position, cell in enumerate(cells, 1):
            value = self._value(cell, record)
            inner = _nest(cell.nodes[1:], value).under(f"/td[{position}]")
            columns.append(TextRef(element("td", cell.nodes[0].css, inner.html if value.html else ""), inner.paths))
        return self._join(columns)

    def _parts(self, cells: list[Cell], record: Record) -> TextRef:
        design, parts = self.design, []
        for position, cell in enumerate(cells, 1):
            value = self._value(cell, record)
            if cell.labelled:
                inner = _nest(cell.nodes, value, 2)
                label = element(design.label.tag, design.label.css, escape(cell.label + design.colon))
                part = _wrap(design.row, TextRef(f"{label} {inner.html}", inner.paths), position)
            else:
                part = _nest(cell.nodes, value, position)
            # Without classes, fields are found by position, so an empty one keeps its place.
            parts.append(part if value.html or design.bare else TextRef("", part.paths))
        return self._join(parts)

    def _join(self, pieces: list[TextRef]) -> TextRef:
        paths = {name: path for piece in pieces for name, path in piece.paths.items()}
        return TextRef(self.design.gap.join(piece.html for piece in pieces), paths)

    def _value(self, cell: Cell, record: Record) -> TextRef:
        name, kind, value = cell.field.name, cell.field.kind, record[cell.field.name]
        if kind in LIST_KINDS:
            texts = [escape(text) for text in value or []]
            if cell.style % 3 == 0:
                html, paths = element("ul", "", "".join(f"<li>{text}</li>" for text in texts)), {name: "/ul/li"}
            else:
                links = (f'<a href="/find?q={text.replace(" ", "+")}">{text}</a>' for text in texts)
                html, paths = (", " if cell.style % 3 == 1 else " ").join(links), {name: "/a"}
        elif kind == "link":
            html, paths = f'<a href="{value}">{escape(cell.label)}</a>', {name: "/a/@href"}
        elif kind == "image":
            source = "data-src" if cell.style == 0 else "src"
            placeholder = ' src="/static/blank.gif"' if cell.style == 0 else ""
            alt = escape(next(iter(record.values())) or "") if cell.style % 2 else ""
            html, paths = f'<img{placeholder} {source}="{value}" alt="{alt}">', {name: f"/img/@{source}"}
        elif kind == "prose":
            start, stressed, end = map(escape, value or ("", "", ""))
            html, paths = start + element(["i", "b", "code"][len(start) % 3], "", stressed) + end, {name: ""}
        else:
            cells = [cell, cell.merged] if cell.merged else [cell]
            html = escape(cell.separator.join(self._phrase(c, record) for c in cells))
            paths = {c.field.name: "" for c in cells}
            if cell.link:
                html = f'<a href="{record[cell.link.name]}">{html}</a>'
                paths = {name: "/a", cell.link.name: "/a/@href"}
        return TextRef("" if value is None else html, paths)

    def _phrase(self, cell: Cell, record: Record) -> str:
        value = record[cell.field.name]
        return "" if value is None else cell.prefix + self.content.text(cell.field, value, cell.style) + cell.suffix


def _cuts(cell: Cell) -> dict[str, str]:
    """Regular expressions for values that share their string with something else."""

    def pattern(part: Cell) -> str:
        return f"{re.escape(part.prefix)}(.+?){re.escape(part.suffix)}"

    if cell.merged:
        separator = re.escape(cell.separator)
        return {
            cell.field.name: f"^{pattern(cell)}{separator}",
            cell.merged.field.name: f"{separator}{pattern(cell.merged)}$",
        }
    return {cell.field.name: f"^{pattern(cell)}$"} if cell.prefix or cell.suffix else {}
