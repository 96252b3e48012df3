"""How a site looks: a plain description that can be rendered, copied and changed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from random import Random

from .content import FORMATS, LIST_KINDS, MARKUP_KINDS, Field, ValueProfile

LIST_LAYOUTS = ["table", "table", "cards", "cards", "cards", "dl", "sibling rows", "flat", "lines", "label rows"]
SINGLE_LAYOUTS = ["cards", "cards", "dl", "label rows", "lines"]
INLINE_TAGS = ["span", "span", "em", "strong", "small"]
_UTILITIES = (
    "flex grid block mt-1 mt-2 mt-4 mb-2 mb-6 p-2 p-4 px-3 py-1 gap-2 gap-4 text-xs text-sm text-lg text-gray-500 "
    "text-gray-900 font-bold font-medium truncate rounded border w-full items-center md:flex lg:w-1/3 leading-6 shadow"
)


@dataclass(frozen=True)
class Naming:
    """A convention for class names. With the style "bare", the elements inside a record have none."""

    style: str
    salt: int

    @classmethod
    def random(cls, rng: Random) -> Naming:
        return cls(rng.choice(["semantic"] * 4 + ["hashed", "hashed", "utility", "bare"]), rng.getrandbits(32))

    def css(self, role: str, wordings: tuple[str, ...] = ()) -> str:
        rng = Random(f"{self.salt} {role}")
        if self.style == "hashed":
            return ["css-", "sc-", "_", "jsx-"][self.salt % 4] + f"{rng.getrandbits(32):08x}"
        if self.style == "utility":
            return " ".join(rng.sample(_UTILITIES.split(), 5))
        word = "-".join(rng.choice([role, *wordings]).lower().rstrip(".").split())
        patterns = ["{}", "item-{}", "card__{}", "c-{}", "field field--{}", "{}-box", "js-{} ui", "entry_{}", "l-{}"]
        return patterns[self.salt % len(patterns)].format(word)


@dataclass
class Node:
    role: str
    tag: str
    css: str
    wordings: tuple[str, ...] = ()


@dataclass
class Cell:
    """How one field is shown."""

    field: Field
    nodes: list[Node]
    """The elements around the value, outermost first."""
    label: str
    labelled: bool
    """Whether the label shows in layouts that can do without it."""
    style: int
    prefix: str = ""
    suffix: str = ""
    link: Field | None = None
    """A field that is the href of this one's text."""
    merged: Cell | None = None
    """A field that follows this one in the same string."""
    separator: str = ""

    @property
    def is_plain(self) -> bool:
        return self.field.kind not in MARKUP_KINDS and self.link is None


@dataclass
class Design:
    single: bool
    layout: str
    naming: Naming
    cells: list[Cell]
    container: Node
    record: Node
    section: Node
    row: Node
    label: Node
    furniture: int
    """The seed of everything around the records."""
    furniture_naming: Naming
    section_size: int
    colon: str
    gap: str
    wrappers: list[Node] = field(default_factory=list)
    """Elements between a record's own element and its content."""
    group: Field | None = None
    """A field shown once, as a heading over the records that share its value."""
    featured: Design | None = None
    """The design of about a third of the records, if they differ from the rest."""

    @property
    def bare(self) -> bool:
        return self.naming.style == "bare"

    def inner_nodes(self) -> Iterator[Node]:
        yield from (self.section, self.row, self.label, *self.wrappers)
        for cell in self.cells:
            yield from cell.nodes

    def node(self, role: str, tag: str, wordings: tuple[str, ...] = ()) -> Node:
        return Node(role, tag, "" if self.bare else self.naming.css(role, wordings), wordings)

    def shown(self) -> dict[str, tuple[Field, int]]:
        """Every field on the page, with its format."""
        cells = [*self.cells, *(cell.merged for cell in self.cells if cell.merged)]
        others = [self.group, *(cell.link for cell in self.cells)]
        return {c.field.name: (c.field, c.style) for c in cells} | {f.name: (f, 0) for f in others if f}


def outer_tags(design: Design, shown: Field, headline: bool) -> list[str]:
    if headline:
        return ["h1", "h1", "h2", "div"] if design.single else ["h3", "h4", "div", "p"]
    if shown.kind in LIST_KINDS:
        return ["div", "section"]
    return ["div", "p", "span", *{"date": ["time"], "code": ["code"], "image": ["figure"]}.get(shown.kind, [])]


def new_cell(design: Design, shown: Field, rng: Random) -> Cell:
    headline = not design.cells
    nodes = [design.node(shown.name, rng.choice(outer_tags(design, shown, headline)), shown.english)]
    if shown.kind not in LIST_KINDS and rng.random() < 0.25:
        nodes.append(design.node(f"{shown.name}-text", rng.choice(INLINE_TAGS)))
    labelled = not headline and shown.kind not in ("link", "image") and rng.random() < 0.45
    # A site writes all its dates, or all its prices, in one way.
    style = next((c.style for c in design.cells if c.field.kind == shown.kind), rng.randrange(FORMATS))
    return Cell(shown, nodes, rng.choice(shown.labels), labelled, style)


def add_affix(cell: Cell, content: ValueProfile, rng: Random) -> None:
    """Put the value inside a longer text."""
    choice = rng.randrange(4)
    if choice == 0:
        cell.prefix, cell.labelled = f"{cell.label}: ", False
    elif choice == 1 and cell.field.kind in ("count", "number", "digit"):
        cell.suffix, cell.labelled = f" {cell.label.lower()}", False
    else:
        cell.prefix = rng.choice(["", *content.phrases("prefixes")])
        cell.suffix = rng.choice(content.phrases("units")) if choice == 3 or not cell.prefix else ""


def random_design(content: ValueProfile, rng: Random) -> Design:
    single, naming = rng.random() < 0.4, Naming.random(rng)
    design = Design(
        single=single,
        layout=rng.choice(SINGLE_LAYOUTS if single else LIST_LAYOUTS),
        naming=naming,
        cells=[],
        container=Node("results", "div", naming.css("results")),
        record=Node("record", rng.choice(["div", "article", "li"]), "", ("result", "teaser", "listing")),
        section=Node("meta", "div", "", ("info", "body")),
        row=Node("row", "div", "", ("attribute", "property")),
        label=Node("label", rng.choice(["b", "span", "strong", "label"]), "", ("key", "caption")),
        furniture=rng.getrandbits(32),
        furniture_naming=naming,
        section_size=rng.randint(2, 6),
        colon=rng.choice([":", ":", ""]),
        gap=rng.choice(["", " ", "\n    "]),
    )
    for node in (design.record, *design.inner_nodes()):
        node.css = design.node(node.role, node.tag, node.wordings).css
    headline, *rest = content.fields
    chosen = rng.sample(rest, rng.randint(5, len(rest) - 1) if single else rng.randint(3, 8))
    design.cells.append(new_cell(design, headline, rng))
    for shown in chosen:
        if shown.name == "link" and single:
            continue
        if shown.name == "link" and rng.random() < 0.8:
            design.cells[0].link = shown
        elif shown.name == "category" and not single and rng.random() < 0.4:
            design.group = shown
        else:
            design.cells.append(cell := new_cell(design, shown, rng))
            if cell.is_plain and rng.random() < 0.15:
                add_affix(cell, content, rng)
    return design
