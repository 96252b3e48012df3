"""Changes to a design. Each edits it in place and returns its own description, or None where it does not apply."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from random import Random
from typing import TypeVar

from .content import FORMATS, FORMATTED_KINDS, LIST_KINDS, ValueProfile
from .design import INLINE_TAGS, LIST_LAYOUTS, SINGLE_LAYOUTS, Design, Naming, add_affix, new_cell, outer_tags

T = TypeVar("T")


@dataclass
class Editor:
    design: Design
    content: ValueProfile
    rng: Random
    reach: float
    """The share of candidates that a change touches."""
    added: str = ""

    def some(self, candidates: Sequence[T]) -> list[T]:
        return self.rng.sample(candidates, min(len(candidates), max(1, round(self.reach * len(candidates)))))

    def other(self, options: Sequence[T], current: T) -> T:
        return self.rng.choice([option for option in options if option != current])

    def rename_classes(self) -> str | None:
        design, naming = self.design, Naming.random(self.rng)
        whole = self.reach == 1 or self.rng.random() < 0.3
        if (naming.style == "bare" and design.bare) or (not whole and (naming.style == "bare" or design.bare)):
            return None
        if whole:
            design.naming = design.furniture_naming = naming
            design.container.css = naming.css("results")
            for node in (design.record, *design.inner_nodes()):
                node.css = design.node(node.role, node.tag, node.wordings).css
        else:
            for cell in self.some(design.cells):
                for node in cell.nodes:
                    node.css = naming.css(node.role, node.wordings)
        return f"classes renamed ({naming.style})"

    def change_tags(self) -> str | None:
        for cell in self.some(self.design.cells):
            outer, *inner = cell.nodes
            # Only a div can hold every other tag.
            if all(node.tag in INLINE_TAGS for node in inner):
                outer.tag = self.other(outer_tags(self.design, cell.field, cell is self.design.cells[0]), outer.tag)
            for node in inner:
                if node.tag in INLINE_TAGS:
                    node.tag = self.other(INLINE_TAGS, node.tag)
        return "tags changed"

    def add_wrappers(self) -> str | None:
        design = self.design
        if self.rng.random() < self.reach / 2:
            design.wrappers.append(design.node(f"inner-{len(design.wrappers)}", "div"))
        for cell in self.some(design.cells):
            if cell.field.kind in LIST_KINDS or self.rng.random() < 0.4:
                cell.nodes.insert(0, design.node(f"{cell.field.name}-wrap", "div"))
            else:
                cell.nodes.append(design.node(f"{cell.field.name}-value", self.rng.choice(INLINE_TAGS)))
        return "wrappers added"

    def remove_wrappers(self) -> str | None:
        wrapped = self.some([cell for cell in self.design.cells if len(cell.nodes) > 1])
        for cell in wrapped:
            cell.nodes.pop()
        return "wrappers removed" if wrapped else None

    def change_layout(self) -> str | None:
        design, old = self.design, self.design.layout
        design.layout = self.other(SINGLE_LAYOUTS if design.single else LIST_LAYOUTS, old)
        design.section_size = self.rng.randint(2, 6)
        design.record.tag = self.rng.choice(["div", "article", "li"])
        if design.group and self.rng.random() < 0.5:
            design.cells.append(new_cell(design, design.group, self.rng))
            design.group = None
        return f"{old} to {design.layout}"

    def reorder_fields(self) -> str | None:
        cells = self.design.cells
        if len(cells) < 3:
            return None
        old = cells[1:]
        while cells[1:] == old:
            for cell in self.some(old):
                cells.remove(cell)
                cells.insert(self.rng.randint(1, len(cells)), cell)
        return "fields reordered"

    def add_field(self) -> str | None:
        design = self.design
        spare = [field for field in self.content.fields if field.name not in design.shown()]
        if not spare:
            return None
        cell = new_cell(design, self.rng.choice(spare), self.rng)
        design.cells.insert(self.rng.randint(1, len(design.cells)), cell)
        self.added = cell.field.name
        return f"field {self.added} added"

    def remove_field(self) -> str | None:
        cells = self.design.cells
        candidates = [cell for cell in cells[1:] if not cell.merged and cell.field.name != self.added]
        if len(candidates) < 3:
            return None
        cells.remove(gone := self.rng.choice(candidates))
        return f"field {gone.field.name} removed"

    def reword_labels(self) -> str | None:
        if not (labelled := [c for c in self.design.cells[1:] if c.labelled or self.always_labelled]):
            return None
        for cell in self.rng.sample(labelled, self.rng.randint(1, len(labelled))):
            cell.label = self.other(cell.field.labels, cell.label)
        return "labels reworded"

    @property
    def always_labelled(self) -> bool:
        return self.design.layout in ("table", "dl", "label rows", "lines")

    def drop_labels(self) -> str | None:
        if self.always_labelled or not (labelled := [cell for cell in self.design.cells if cell.labelled]):
            return None
        for cell in self.some(labelled):
            cell.labelled = False
        return "labels dropped"

    def change_affix(self) -> str | None:
        if not (plain := [cell for cell in self.design.cells[1:] if cell.is_plain]):
            return None
        cell = self.rng.choice([c for c in plain if c.prefix or c.suffix] * 3 + plain)
        if cell.prefix or cell.suffix:
            cell.prefix = cell.suffix = ""
            return f"prefix or unit dropped from {cell.field.name}"
        add_affix(cell, self.content, self.rng)
        return f"prefix or unit added to {cell.field.name}"

    def merge_fields(self) -> str | None:
        cells = self.design.cells
        candidates = [cell for cell in cells[1:] if cell.is_plain and cell.field.presence == 1 and not cell.merged]
        if len(candidates) < 2:
            return None
        first, second = self.rng.sample(candidates, 2)
        cells.remove(second)
        first.merged, first.separator = second, self.rng.choice([" · ", " | ", " — ", " / "])
        return f"{first.field.name} and {second.field.name} merged"

    def change_format(self) -> str | None:
        if not (formatted := [cell for cell in self.design.cells if cell.field.kind in FORMATTED_KINDS]):
            return None
        chosen = self.rng.choice(formatted)
        # Formats one apart differ for every kind.
        style = chosen.style + self.rng.choice([step for step in (-1, 1) if 0 <= chosen.style + step < FORMATS])
        if chosen.field.kind == "date":
            style = self.other(range(FORMATS), chosen.style)
        for cell in formatted:
            if cell.field.kind == chosen.field.kind:
                cell.style = style
        return f"{chosen.field.kind.replace('_', ' ')} format changed"

    def change_furniture(self) -> str | None:
        self.design.furniture = self.rng.getrandbits(32)
        self.design.gap = self.rng.choice(["", " ", "\n    "])
        return "page furniture changed"

    def change_some_records(self) -> str | None:
        if self.design.single:
            return None
        editor = Editor(deepcopy(self.design), self.content, self.rng, reach=0.7)
        editor.change_tags()
        editor.add_wrappers()
        self.design.featured = editor.design
        return "only some records changed"


Change = Callable[[Editor], str | None]
_MARKUP: list[Change] = [Editor.rename_classes, Editor.change_tags, Editor.add_wrappers, Editor.remove_wrappers]
# Adding comes before removing, so that a field never leaves and comes back.
_FIELDS: list[Change] = [
    Editor.add_field,
    Editor.remove_field,
    Editor.reorder_fields,
    Editor.reword_labels,
    Editor.drop_labels,
    Editor.change_affix,
    Editor.change_format,
    Editor.merge_fields,
]


def change(design: Design, content: ValueProfile, size: str, rng: Random) -> tuple[Design, list[str]]:
    """Return a changed copy of the design, and what changed."""
    editor = Editor(deepcopy(design), content, rng, {"small": 0.3, "medium": 0.6, "redesign": 1}[size])
    done: list[str] = []
    while not done:
        if size == "redesign":
            plan = [Editor.change_layout, *_MARKUP[:3], Editor.change_furniture, *_pick(_FIELDS, 2, 5, rng)]
        elif size == "medium":
            plan = [*_pick([Editor.change_layout, *_MARKUP], 2, 3, rng), *_pick(_FIELDS, 1, 3, rng)]
            plan += [rare for rare in (Editor.change_furniture, Editor.change_some_records) if rng.random() < 0.15]
        elif rng.random() < 0.2:
            plan = [Editor.change_some_records]
        else:
            plan = (
                [rng.choice(_MARKUP), *_pick(_FIELDS, 0, 1, rng)] if rng.random() < 0.7 else _pick(_FIELDS, 2, 2, rng)
            )
        done = [said for step in plan if (said := step(editor))]
    return editor.design, done


def _pick(changes: list[Change], least: int, most: int, rng: Random) -> list[Change]:
    return sorted(rng.sample(changes, rng.randint(least, most)), key=changes.index)
