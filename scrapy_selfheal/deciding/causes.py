"""What has changed in a page, for its spider. An edit is made only where this names a change that explains it.

The spider's reads are the best evidence. Where there are none, the places that its wrapper knows stand in for them.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import islice

from ..model.code import SpiderCode
from ..model.history import StoredWrapper
from ..page.columns import headings_of, likest
from ..page.context import column_header, label_before
from ..page.fingerprints import Known, class_digests, resemblance
from ..page.text import fold, words
from ..page.tree import Element, element_of
from ..policy import USUAL_CAPTION
from ..privacy import masked
from ..reads.replay import Replay, Status
from ..reads.setting import nodes
from ..restore.columns import take_turns
from ..values.fields import Cell, Row
from ..wrapper.extract import Extraction
from ..wrapper.model import FieldModel
from .case import Case

NEW_MARKUP = "it stands in new mark-up"
_JUDGED_CELLS = 20  # of one list of values
_CLASS_TEST = re.compile(r"@class\), ' '\), ' ([\w-]+) '\)|contains\(@class, *['\"] *([\w-]+)|has-class\(['\"]([\w-]+)")
_NEGATION = re.compile(r"\bnot\((.*)")
_STRUCTURE = re.compile(r"contains\(concat\(.*?\), ' [\w-]+ '\)|@(?:class|id) *[=,] *(['\"]).*?\1|has-class\(.*?\)")


class Causes:
    """Of one output of one page. Each description is a clause for the log, or '' if nothing has changed."""

    def __init__(self, case: Case) -> None:
        self._case, self._page, self._taught = case, case.page, case.history.taught
        self._known: Known = {}
        fingerprint = self._case.code.fingerprint
        self.is_edited = bool(self._taught) and all(old.version.code not in ("", fingerprint) for old in self._taught)

    @cached_property
    def _layout(self) -> StoredWrapper | None:
        """The layout, of those that the spider knows, that is most like the page."""
        return max(self._taught, key=lambda old: self._page.extraction(old.wrapper).known_place_share, default=None)

    @property
    def old(self) -> Extraction | None:
        """What the rules for that layout select on this page."""
        return self._page.extraction(self._layout.wrapper) if self._layout else None

    @cached_property
    def _replay(self) -> Replay | None:
        subject, code = self._case.subject, self._layout.version.code if self._layout else None
        profiles = [
            profile
            for profile in self._case.state.layouts
            if profile.code == code and profile.reads and (subject.output in profile.filled or subject.is_next_link)
        ]
        if len(profiles) > 1:
            profiles.sort(key=lambda profile: resemblance(profile.classes, self._page.classes))
        return Replay(profiles[-1], self._page.root) if profiles else None

    def _sources(self, name: str) -> list[int]:
        """The keys of the reads that give a field. None are known of a spider that does not use parsel for it."""
        keys = self._layout.version.sources.get(name, ()) if self._layout else ()
        return [key for key in keys if self._replay and key in self._replay.reads]

    @cached_property
    def new_classes(self) -> frozenset[int]:
        """The class names that the spider has not met, and that its code does not spell out."""
        known = [old.wrapper.classes for old in self._taught] + [self._case.history.harmless_classes]
        return self._page.classes.difference(self._case.code.classes, *known)

    @cached_property
    def none(self) -> bool:
        """Whether every read behind the output is known, and gives what it used to."""
        replay, layout = self._replay, self._layout
        if replay is None or layout is None:
            return False
        sources = [self._sources(model.name) for model in layout.wrapper.present]
        statuses = {replay.status(step) for keys in sources for step in replay.chains(keys)}
        # An optional value may have moved into new mark-up. A next link is lost by as little as a new word.
        may_be_lost = Status.ABSENT in statuses and (self._case.subject.is_next_link or self.new_classes)
        return all(sources) and statuses <= {Status.SAME, Status.ABSENT} and not may_be_lost

    @cached_property
    def is_calm(self) -> bool:
        """Whether the spider works here as ever, apart from what is in question."""
        old = self.old
        works = bool(self._case.given) and not self._case.raised
        return works and old is not None and old.known_place_share == 1 and not old.misheaded

    def of_guards(self) -> str:
        """A lost read that gives no value. The spider may test it to choose pages, and we cannot tell what it means."""
        replay = self._replay
        if replay is None:
            return "the page has new mark-up" if self.new_classes and not self._case.choices.skips else ""
        sources = {key for version in self._case.state.active() for keys in version.sources.values() for key in keys}
        used = replay.chains(sources)
        lost = (key for key in replay.reads if key not in used and replay.status(key) is Status.LOST)
        return next((self._describe(key, Status.LOST) for key in lost if self._is_still_made(key)), "")

    def of_source(self, model: FieldModel) -> str | None:
        """How the reads that give a field have changed. None if they are not known."""
        keys = self._sources(model.name)
        return self._describe(*change) if (change := self._first_change(keys)) else "" if keys else None

    def still_reads(self, model: FieldModel) -> bool:
        """Whether a read that is known to give a field gives anything here."""
        replay = self._replay
        return replay is not None and any(replay[key].gives_any for key in self._sources(model.name))

    def reads_another_column(self, model: FieldModel) -> bool:
        """Whether what the spider takes for a field now stands under another heading, as its column has moved."""
        taught = self.old.wrapper.by_name.get(model.name) if self.old else None
        if self.old is None or taught is None or not taught.header or self._columns_take_turns:
            return False
        replay, keys = self._replay, self._sources(model.name)
        if replay is None or not keys or any(replay.reads[key].usual.widths != {1} for key in keys):
            return model.name in self.old.misheaded
        results = (result for key in keys for result in nodes(replay[key].results))
        return any(column_header(element_of(result)) != taught.header for result in islice(results, 1))

    @cached_property
    def _columns_take_turns(self) -> bool:
        assert self.old
        known, root = self.old.wrapper.tables or [], self._page.root
        read = self._replay.text_holders() if self._replay else cells_named(root, self._case.code)
        return any(take_turns(table, likest(known, headings_of(table)), read) for table in root.iter("table"))

    def was_read(self, model: FieldModel, cells: Sequence[Cell]) -> bool:
        """Whether the spider had a value in hand, so that leaving it out was its own choice."""
        keys, replay = self._sources(model.name), self._replay
        if replay is None or not keys:
            return self._is_as_before(model, cells[0])
        # A value that a page shows twice may be linked to two reads, and the spider may need the one that is lost.
        is_given = any(replay[key].share_of(self._page.element(cells[0]), cells[0].text) for key in keys)
        return is_given and Status.LOST not in map(replay.status, replay.chains(keys))

    def is_withheld(self, model: FieldModel, cells: Sequence[Cell]) -> bool:
        """Whether the reads prove that it was."""
        proven = bool(self._sources(model.name)) and not self.is_edited and not self._case.raised
        return proven and self.was_read(model, cells) and self._is_as_before(model, cells[0])

    def of_value(self, model: FieldModel, cells: Sequence[Cell], gave_another: bool = False) -> str:
        """Why the spider did not give the value that stands in these cells."""
        return next(filter(None, (self._of_cell(model, cell, gave_another) for cell in cells[:_JUDGED_CELLS])), "")

    def _of_cell(self, model: FieldModel, cell: Cell, gave_another: bool) -> str:
        keys, replay = self._sources(model.name), self._replay
        if replay is None or not keys:
            return ("" if gave_another else self._case.data_change) or self._of_place(model, cell)
        keys = [key for key in keys if self._is_still_made(key)]
        if self.was_read(model, [cell]):
            reordered = next((key for key in keys if replay[key].is_reordered), None)
            if reordered and (gave_another or (not self.is_edited and self._of_place(model, cell))):
                return self._describe(reordered, Status.REORDERED)
            return ""
        change = self._first_change(keys)
        if change is None:
            return ""
        is_optional = change[1] is Status.ABSENT and not self._case.subject.is_next_link
        if is_optional and self.is_calm and not self.new_classes:
            return ""
        if self._stood_beside_it(model, cell):
            return ""
        # A selector may rest on more of the page than our rule does, and break where the value has not moved.
        is_lost = change[1] is Status.LOST or self._case.subject.is_next_link
        explains = self._of_place(model, cell) or (is_lost and not self.has_other_caption(model, cell))
        return self._describe(*change) if explains else ""

    def _of_place(self, model: FieldModel, cell: Cell) -> str:
        old, element = self.old, self._page.element(cell)
        if old is None or not self._knows_place(model, element):
            return "" if self._was_never_taken(cell) or self.has_other_caption(model, cell) else NEW_MARKUP
        if model.name in old.misheaded:
            return "the columns of its table have changed"
        if self.has_other_caption(model, cell) or self._is_as_before(model, cell):
            return ""
        is_selected = (element, fold(cell.text)) in self._selected.get(model.name, ())
        if is_selected:
            return "its text has another form"
        # Where an optional field is absent, its neighbours are still there.
        return "" if self.is_calm and not model.required else "it stands at another position, or in another form"

    def _stood_beside_it(self, model: FieldModel, cell: Cell) -> bool:
        """Whether the old pages had this place too, for something else, and the page has nothing new."""
        if self.old is None or cell.ref is None or self.new_classes or self.old.known_place_share < 1:
            return False
        wrapper, path = self.old.wrapper, self._page.tree.class_path[cell.ref.node]
        paths = {other.name: other.class_paths for other in wrapper.fields}
        own_paths = paths.pop(model.name, frozenset())
        return path not in own_paths and path in wrapper.idle_paths.union(*paths.values())

    def _knows_place(self, model: FieldModel, element: Element) -> bool:
        models = (old.wrapper.by_name.get(model.name) for old in self._taught)
        return any(old and old.knows_place(element, self._known) for old in models)

    def _was_never_taken(self, cell: Cell) -> bool:
        """Whether the spider always had this place in front of it, and left it."""
        if not self.is_calm or self.old is None or cell.ref is None or cell.ref.is_attribute or self.old.lacking:
            return False
        return self._page.tree.class_path[cell.ref.node] in self.old.wrapper.idle_paths

    @cached_property
    def _selected(self) -> dict[str, set[tuple[Element, str]]]:
        """By field, what the old rules select. A rule may name an element above or below the one that holds a text."""
        selected: dict[str, set[tuple[Element, str]]] = {}
        for row in self.old.rows if self.old else []:
            for name, cells in row.items():
                for cell in cells:
                    element = self._page.element(cell)
                    near = (element, element.getparent(), *element[:3])
                    selected.setdefault(name, set()).update((holder, fold(cell.text)) for holder in near)
        return selected

    def _is_as_before(self, model: FieldModel, cell: Cell) -> bool:
        """Whether the old rule selects a value, in known mark-up and in a known form."""
        old, element = self.old, self._page.element(cell)
        if (
            old is None
            or model.name in old.misheaded
            or (element, fold(cell.text)) not in self._selected.get(model.name, ())
        ):
            return False
        values = old.wrapper.by_name[model.name].layout_values
        is_reworded = model.name in old.odd and values.is_odd(cell.text) and model.field.conversion.kind != "text"
        return old.places.get(model.name, False) and not is_reworded

    def has_other_caption(self, model: FieldModel, cell: Cell) -> bool:
        """Whether a value stands in a field's mark-up under another caption, as the rows of a table of facts do."""
        old = self.old.wrapper.by_name.get(model.name) if self.old else None
        if old is None or self.old is None or old.context.features.labelled <= USUAL_CAPTION:
            return False
        captions = [caption for caption, share in old.context.labels.items() if share > USUAL_CAPTION]
        # While the field's own caption is still in use on other pages, new mark-up makes no difference.
        is_comparable = model.name in self._case.progress.given or self._knows_place(model, self._page.element(cell))
        if not captions or self.old.known_place_share < 1 or not is_comparable:
            return False
        ref = cell.ref or self._page.tree.locate(cell.source)
        recalled = self.old.wrapper.remembered.get(masked(self._page.url), {}).get(model.name, ())
        if ref is None or ref.is_attribute or cell.text[:200] in recalled:
            return False
        caption = label_before(self._page.tree, ref, cell.text)
        return caption not in captions and _stems([caption]).isdisjoint(_stems([*captions, model.name]))

    def of_record(self, models: Sequence[FieldModel], row: Row, tolerated: Collection[str]) -> str:
        """Why the spider gave nothing for a record. `tolerated` are the fields that it is seen to do without."""
        models = [model for model in models if row.get(model.name)]
        if not self._case.raised:
            models = [model for model in models if model.required] or models
        own = [model for model in models if not model.outside] or models
        if any(self.was_read(model, row[model.name]) for model in own):
            models = [model for model in models if model.name not in tolerated]
        return next(filter(None, (self.of_value(model, row[model.name]) for model in models)), "")

    def is_filtered(self, models: Sequence[FieldModel], head: Element, row: Row) -> bool:
        """Whether the spider's selector for records may pass over this one on purpose: an advert, or sold out."""
        cells = [(model, row[model.name][0]) for model in models if row.get(model.name) and not model.outside]
        if not cells or self._case.subject.is_next_link:
            return False
        model, first = cells[0]
        holders = [element := self._page.element(first), *element.iterancestors()]
        holders = holders[: holders.index(head) + 1] if head in holders else [head]
        attributes = [holder.get("class", "") for holder in holders]
        if self._case.given and self.old:
            unmet = class_digests(attributes) - self.old.wrapper.classes
            if self.old.wrapper.knows(head) or not unmet.isdisjoint(self._case.code.classes):
                return True
        replay, keys = self._replay, self._sources(model.name)
        if replay is None or not keys:
            return False
        is_same_markup = all(self._knows_place(model, self._page.element(cell)) for model, cell in cells)
        scopes = replay.chain(keys[0])[:-1]
        return any(_may_filter(replay.reads[key].xpath, attributes, is_same_markup) for key in scopes)

    def is_in_a_script(self, values: Iterable[object]) -> bool:
        """Whether the spider may have taken these values from a script, which our wrappers do not read."""
        texts = [fold(value) for value in values if isinstance(value, str) and len(value) > 3]
        return bool(texts) and all(text in self._scripts for text in texts)

    @cached_property
    def _scripts(self) -> str:
        return fold("".join(script.text or "" for script in self._page.root.iter("script")))

    def _first_change(self, keys: Sequence[int]) -> tuple[int, Status] | None:
        """The read, of these and their scopes, that has changed most."""
        replay = self._replay
        if replay is None:
            return None
        statuses = [(step, replay.status(step)) for step in replay.chains(keys)]
        worst = min(statuses, key=lambda change: list(Status).index(change[1]), default=None)
        return worst if worst and worst[1] is not Status.SAME else None

    def _is_still_made(self, key: int) -> bool:
        """Whether an edited spider still makes a read, as far as the page lets it get."""
        made, replay = self._case.made_reads, self._replay
        if not self.is_edited or made is None or replay is None:
            return True
        for step in replay.chain(key):
            if step not in made:
                return self._case.raised
            if not replay[step].elements:
                break
        return True

    def _describe(self, key: int, status: Status) -> str:
        assert self._replay is not None
        return f"{self._replay.reads[key].title} {status.value}"


def _stems(captions: Iterable[str]) -> set[str]:
    return {word[:4] for caption in captions for word in words(caption)}


def _may_filter(xpath: str, attributes: list[str], is_same_markup: bool) -> bool:
    """Whether a query has a condition that says which records are wanted, and not where they are."""
    classes = {name for attribute in attributes for name in attribute.split()}
    negation = _NEGATION.search(xpath)
    if negation and (is_same_markup or not classes.isdisjoint(re.findall(r"[\w-]+", negation[1]))):
        return True
    last_step = re.split(r"/(?![^\[]*\])", xpath[: negation.start()] if negation else xpath)[-1]
    tested = {"".join(groups) for groups in _CLASS_TEST.findall(last_step)}
    if tested & classes and tested - classes:
        return True
    return is_same_markup and bool(re.search("['\"$]", _STRUCTURE.sub("", xpath)))


def cells_named(root: Element, code: SpiderCode) -> set[Element]:
    """Those that a callback may read, if it has no recorded queries."""
    return set(root.iter("td", "th") if "th" in code.words else root.iter("td"))
