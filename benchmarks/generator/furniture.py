"""Everything on a page that is not its records, much of it made to look like them."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from html import escape
from random import Random

from .content import MARKUP_KINDS, Record, ValueProfile
from .design import Design, Node
from .layouts import Renderer, element

_SCHEMA_KEYS = {"author": "author", "code": "sku", "date": "datePublished", "image": "image", "summary": "description"}


def page_html(design: Design, content: ValueProfile, records: list[Record], number: int, rng: Random) -> str:
    """A whole page. Choices made with `rng` differ from page to page; the rest follow the design."""
    return _Page(design, content, records, number, rng).html()


@dataclass
class _Page:
    design: Design
    content: ValueProfile
    records: list[Record]
    number: int
    rng: Random

    def site(self, topic: str) -> Random:
        """A source of choices that are the same on every page."""
        return Random(f"{self.design.furniture} {topic}")

    def has(self, feature: str, chance: float) -> bool:
        return self.site(f"has {feature}").random() < chance

    def box(self, role: str, inner: str, tag: str = "div") -> str:
        return element(tag if self.has("html5", 0.6) else "div", self.design.furniture_naming.css(role), inner) + "\n"

    def headline(self, record: Record) -> str:
        return escape(record[self.content.fields[0].name])

    def html(self) -> str:
        single, content = self.design.single, self.content
        title = self.headline(self.records[0]) if single else f"{content.words(self.site('title'), 2, 3)} {self.number}"
        main = [
            self.breadcrumbs(title) if self.has("breadcrumbs", 0.55) else "",
            "" if single else f"<h1>{title}</h1>",
            self.advert() if self.has("adverts", 0.4) and self.rng.random() < 0.6 else "",
            self.related("promoted") if self.has("promoted", 0.1) else "",
            Renderer(self.design, content).html(self.records),
            self.hidden_copy() if self.has("hidden copy", 0.15) else "",
            self.related("related") if self.has("related", 0.55 if single else 0.2) else "",
            self.comments() if single and self.has("comments", 0.3) else "",
            "" if single else self.pager(),
        ]
        columns = [self.box("main", "\n".join(main), "main"), self.side_bar() if self.has("side bar", 0.65) else ""]
        middle = "".join(reversed(columns) if self.has("side bar first", 0.5) else columns)
        for depth in range(self.site("depth").randint(0, 4)):
            middle = self.box(f"layout-{depth}", middle)
        return (
            f'<!doctype html>\n<html lang="{content.language}"><head><meta charset="utf-8">{self.head(title)}</head>\n'
            f"<body>{self.header()}{middle}{self.footer()}</body></html>\n"
        )

    def head(self, title: str) -> str:
        site = self.content.site_name
        tags = [f"<title>{title} - {site}</title>" if self.has("telling title", 0.8) else f"<title>{site}</title>"]
        if self.has("meta tags", 0.5):
            tags.append(f'<meta property="og:title" content="{title}"><meta property="og:site_name" content="{site}">')
            if self.design.single and (image := self.records[0].get("image")):
                tags.append(f'<meta property="og:image" content="{image}">')
        if self.has("json-ld", 0.45 if self.design.single else 0.15):
            things = [self.thing(record) for record in self.records]
            data = things[0] if self.design.single else {"@type": "ItemList", "itemListElement": things}
            tags.append(f'<script type="application/ld+json">{json.dumps(data, ensure_ascii=False)}</script>')
        return "".join(tags) + f'<script>window.requestId = "{self.rng.getrandbits(48):x}";</script>'

    def thing(self, record: Record) -> dict[str, object]:
        """A record as metadata, whose dates and numbers are not in the page's format."""
        data: dict[str, object] = {"@type": "Thing", "name": record[self.content.fields[0].name]}
        for name, key in _SCHEMA_KEYS.items():
            if value := record.get(name):
                data[key] = "".join(value) if name == "summary" else str(value)
        if record.get("price"):
            data["offers"] = {"@type": "Offer", "price": f"{record['price']:.2f}"}
        return data

    def menu(self, topic: str) -> str:
        site = self.site(topic)
        entries = site.sample(self.content.phrases("menu"), site.randint(3, 9))
        links = [f'<a href="/{topic}/{n}">{escape(text)}</a>' for n, text in enumerate(entries)]
        return (
            f"<ul>{''.join(f'<li>{a}</li>' for a in links)}</ul>" if self.has("list menus", 0.7) else " | ".join(links)
        )

    def header(self) -> str:
        logo = f'<a href="/"><img src="/static/logo.png" alt="">{self.content.site_name}</a>'
        search = '<form action="/find"><input name="q"><button>OK</button></form>' if self.has("search", 0.6) else ""
        return self.box("masthead", logo + self.box("navigation", self.menu("menu"), "nav") + search, "header")

    def footer(self) -> str:
        site = self.site("footer")
        columns = "".join(self.box("footer-column", self.menu(f"info{n}")) for n in range(site.randint(1, 4)))
        about = f"<p>{self.content.sentence(site)}</p><p>© {site.randint(2015, 2025)} {self.content.site_name}</p>"
        return self.box("footer", columns + about, "footer")

    def breadcrumbs(self, title: str) -> str:
        section = self.records[0].get("category") if self.design.single else None
        steps = [self.content.phrases("menu")[0], section or self.content.words(self.site("section"), 1, 2)]
        links = "".join(f'<a href="/section/{n}">{escape(text)}</a> › ' for n, text in enumerate(steps))
        return self.box("breadcrumbs", f"{links}<span>{title}</span>", "nav")

    def pager(self) -> str:
        return self.box(
            "pager", " ".join(f'<a href="?page={self.number + n}">{self.number + n}</a>' for n in (1, 2, 3))
        )

    def advert(self) -> str:
        picture = f'<img src="/media/{self.rng.getrandbits(40):010x}.jpg" alt="">'
        link = f'<a href="https://ads.example/{self.rng.randrange(10**6)}">{self.content.words(self.rng, 2, 5)}</a>'
        return self.box("advert", f"{picture}{link}<p>{self.content.sentence(self.rng)}</p>")

    def heading(self, topic: str) -> str:
        return f"<h3>{self.site(topic).choice(self.content.phrases('headings'))}</h3>"

    def related(self, role: str) -> str:
        """Other records in the same mark-up as the real ones, with fewer fields."""
        design, site = self.design, self.site(role)
        headline, *rest = design.cells
        headline = replace(
            headline, nodes=[replace(n, tag="h4") if n.tag in ("h1", "h2") else n for n in headline.nodes]
        )
        small = replace(
            design,
            single=False,
            layout="cards" if design.single else design.layout,
            cells=[headline, *site.sample(rest, min(len(rest) - 1, site.randint(1, 3)))],
            container=Node(role, "div", design.furniture_naming.css(role)),
            group=None,
            featured=None,
        )
        others = [self.content.record(self.rng) for _ in range(site.randint(2, 5))]
        return self.heading(role) + Renderer(small, self.content).html(others)

    def hidden_copy(self) -> str:
        container = Node("mobile", "div", self.design.furniture_naming.css("mobile"))
        cells = self.design.cells[: self.site("hidden copy").randint(2, 8)]
        copy = replace(self.design, layout="cards", container=container, cells=cells, group=None, featured=None)
        hiding = self.site("hiding").choice(["hidden", 'style="display:none"', 'class="d-none" aria-hidden="true"'])
        return f"<div {hiding}>{Renderer(copy, self.content).html(self.records)}</div>"

    def comments(self) -> str:
        content, rng = self.content, self.rng
        comments = (
            self.box("comment", f"<b>{content.name(rng)} {content.name(rng)}</b><p>{content.sentence(rng)}</p>")
            for _ in range(rng.randint(0, 6))
        )
        return self.box("discussion", "".join(comments), "section")

    def side_bar(self) -> str:
        site, content = self.site("side bar"), self.content
        source = site if self.has("fixed side bar", 0.5) else self.rng
        detail = site.choice([f for f in content.fields[1:] if f.kind not in MARKUP_KINDS and f.presence == 1])
        style = self.design.shown().get(detail.name, (detail, 0))[1]
        popular = "".join(
            f'<li><a href="{other.get("link", "/")}">{self.headline(other)}</a> '
            f"<span>{escape(content.text(detail, other[detail.name], style))}</span></li>"
            for other in [content.record(source) for _ in range(site.randint(3, 10))]
        )
        names = self.site("filters")
        filters = "".join(
            f'<li><a href="?filter={n}">{content.words(names, 1, 2)}</a> ({self.rng.randint(1, 300)})</li>'
            for n in range(names.randint(3, 12))
        )
        return self.box("sidebar", f"<ul>{filters}</ul>{self.heading('popular')}<ol>{popular}</ol>", "aside")
