"""Makes the plan for a layout from its old pages.

Where an output's items show all that some reads give, that output's wrapper locates their texts. Any other reads get a
wrapper of their own, for which they are exact labels.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from ..labelling.label import LabelledPage, Labelling, tighten_heads
from ..outputs import Subject
from ..page.records import heads_around
from ..page.text import digest, fold, spread
from ..page.tree import PageTree, element_of
from ..page.urls import is_link_attribute
from ..reads.evaluator import attribute_name
from ..reads.model import DOCUMENT, Read
from ..reads.syntax import literals_of
from ..values.conversions import Conversion
from ..values.fields import Field, Row
from ..values.forms import Form, form_of, frame_of, link_form
from ..values.packing import EACH, Item, leaves, type_name
from ..values.parsing import DATE, holds_date, holds_time, read_date
from ..values.patterns import literal
from ..wrapper.extract import extract
from ..wrapper.induce import induce
from ..wrapper.model import FieldModel, Wrapper
from ..wrapper.samples import Sample
from .naming import SEEN_ITEMS, names_for
from .parts import RecordReadings, fields_within, is_exact, with_bare_figures, with_parts
from .plan import Group, Part, Plan, Target
from .reading import PageReader, ReadRecord, ReadText, on_page, row_of
from .targets import ReadSurvey, node_reads
from .templates import templates_for

# Names in a spider's code that show it to depend on the form of a text.
PARSING = frozenset(
    {"strptime", "fromisoformat", "int", "float", "Decimal", "split", "partition", "re", "re_first", "removeprefix"}
)
_COMPARED_RECORDS = 20  # of one page, in which a wrapper's values are set beside the reads' texts

Records = list[list[ReadRecord]]  # by page


@dataclass
class ReadsWrapper:
    """A wrapper whose fields are the texts that some reads give."""

    wrapper: Wrapper
    samples: list[Sample]
    sources: dict[str, list[int]]  # by field, the read that gives it


@dataclass
class Planned:
    plan: Plan
    wrappers: dict[Subject, ReadsWrapper] = field(default_factory=dict)


def make_plan(
    reads: Sequence[Read], samples: Sequence[Sample], wrappers: Mapping[str, Wrapper], names: Collection[str]
) -> Planned:
    """`wrappers` are those of the layout's outputs, and `names` the strings and identifiers of the spider's code."""
    return _Planner(reads, samples, wrappers, names).run() if reads and samples else Planned(Plan())


class _Binding(NamedTuple):
    target: Target  # with its parts
    is_exact: bool  # its text can be written from them


class _Shown:
    """What the items of the old pages show. Texts and values are folded."""

    def __init__(self, pages: Sequence[Sequence[Item]]) -> None:
        self.texts: set[str] = set()
        self.values: set[str] = set()  # texts and numbers
        self.has_figures = False  # numbers or dates
        self.lists: set[str] = set()  # the keys that hold one
        for items in pages:
            for item in items:
                for _, value in leaves(item):
                    self._add(value)
            self.lists.update(key for item in items[:SEEN_ITEMS] for key, held in item.items() if type(held) is list)

    def _add(self, value: object) -> None:
        kind = type_name(value)
        self.has_figures |= kind in ("int", "float", "decimal", "date", "datetime")
        if kind in ("str", "int", "float", "decimal"):
            self.values.add(fold(str(value)))
        if isinstance(value, str):
            self.texts.add(fold(value))


class _Planner:
    def __init__(
        self, reads: Sequence[Read], samples: Sequence[Sample], wrappers: Mapping[str, Wrapper], names: Collection[str]
    ) -> None:
        self._samples, self._wrappers = samples, wrappers
        self._roots = [sample.page.root for sample in samples]
        self._shown = _Shown([sample.items for sample in samples])
        self._formats = [name for name in names if "%" in name]
        is_parsed = self._shown.has_figures or not PARSING.isdisjoint(names)
        self._plan = Plan(node_reads(reads, self._roots, names), is_parsed=is_parsed)
        counts = [sample.labels.outputs for sample in samples]
        self._survey = ReadSurvey(self._plan, self._roots, counts, self._shown.texts)
        self._readers = [PageReader(self._plan, root) for root in self._roots]
        self._groups: list[Group] = []
        self._targets: list[Target] = []
        self._wrappers_of_reads: dict[Subject, ReadsWrapper] = {}

    def run(self) -> Planned:
        survey = self._survey
        left, loops = survey.targets, survey.loops()
        for keys in self._record_reads(loops):
            left = self._plan_records(loops[keys[0]], keys, left)
        self._plan_page([self._as_member(target, []) for target in left])
        groups = self._groups
        if survey.built:  # what such a query would ask of a rebuilt page cannot be told
            groups = [replace(group, can_rebuild=False) for group in groups]
        plan = replace(
            self._plan, targets=self._targets, groups=groups, containers=survey.containers, flags=survey.flags
        )
        return Planned(
            replace(plan, templates=templates_for(plan, self._roots, survey.repeats)), self._wrappers_of_reads
        )

    def _plan_records(self, output: str, keys: list[int], targets: list[Target]) -> list[Target]:
        """Make a group of the targets that are read in some records. Returns those that are left."""
        inside = [self._as_member(target, keys) for target in targets if self._belongs(target, keys)]
        outside = [target for target in targets if not self._belongs(target, keys)]
        taken = self._bind(output, keys, inside, [self._as_member(target, []) for target in outside])
        if taken is not None:
            return [target for target in outside if self._as_member(target, []) not in taken]
        if rows := self._survey.rows_around(keys):
            return self._plan_records(output, [rows], targets)
        self._add_own(output, keys, inside)
        return outside

    def _plan_page(self, left: list[Target]) -> None:
        """For the targets outside all records. Requests take what they can; an item takes all the rest or none."""
        for name in sorted(self._wrappers, key=lambda name: name.startswith("item:")):
            if not left:
                return
            if not name.startswith("item:"):
                taken = self._bind(name, [], [], left) or []
                left = [target for target in left if target not in taken]
            elif self._bind(name, [], left, []) is not None:
                return
        if left:
            self._add_own(next(iter(self._samples[0].labels.outputs)), [], left)

    def _record_reads(self, loops: Mapping[int, str]) -> list[list[int]]:
        """Lists that are read one after the other, and always have the same length, are the columns of one table."""
        alike: dict[object, list[int]] = {}
        for key, output in loops.items():
            is_column = sum(self._belongs(target, [key]) for target in self._survey.targets) == 1
            sizes = tuple(len(reader.scopes([key])) for reader in self._readers)
            alike.setdefault((output, sizes) if is_column else key, []).append(key)
        return list(alike.values())

    def _belongs(self, target: Target, keys: Sequence[int]) -> bool:
        """Whether a target is read in these records, or in a loop around them."""
        loops = set(filter(self._survey.repeats, self._plan.chains(keys)))
        return not loops.isdisjoint(self._plan.chain(target.read))

    def _as_member(self, target: Target, keys: Sequence[int]) -> Target:
        outer = self._plan.chains(keys)
        inner = [key for key in self._plan.chain(target.read) if key not in outer and self._survey.repeats(key)]
        return replace(target, member=inner[-1] if inner else DOCUMENT)

    def _as_list(self, target: Target, keys: Sequence[int]) -> Target:
        """The target of a field that is a list, though no old page may have had two members."""
        outer = self._plan.by_key[target.read].scope
        member = outer if target.joined else target.read
        is_shared = member in keys or (target.joined and sum(read.scope == outer for read in self._plan.reads) > 1)
        return target if target.member or target.position is not None or is_shared else replace(target, member=member)

    def _records(self, keys: Sequence[int], targets: Sequence[Target]) -> Records:
        plan = replace(self._plan, targets=list(targets))
        return [PageReader(plan, root).records(Group(Subject(""), list(keys))) for root in self._roots]

    def _add(self, group: Group, targets: Sequence[Target]) -> None:
        self._groups.append(group)
        self._targets += (replace(target, subject=group.subject) for target in targets)

    # Targets that an output's wrapper locates

    def _bind(self, name: str, keys: list[int], needed: list[Target], others: list[Target]) -> list[Target] | None:
        """Give an output's wrapper the needed targets, if they are its fields. Returns the others that it takes."""
        if not self._is_available(name, has_records=bool(keys)):
            return None
        wrapper, targets = self._wrappers[name], [*needed, *others]
        pairs = self._with_rows(name, self._records(keys, targets))
        if pairs is None:
            return None
        bound = self._bound(targets, keys, pairs, wrapper)
        fields = set[str]().union(*(binding.target.fields for binding in bound.values()))
        if not bound.keys() >= set(range(len(needed))) or not fields >= {model.name for model in wrapper.present}:
            return None
        group = Group(Subject(name), keys, self._can_rebuild(keys, bound.values()))
        self._add(group, [binding.target for binding in bound.values()])
        return [targets[n] for n in bound if n >= len(needed)]

    def _is_available(self, name: str, has_records: bool) -> bool:
        """Whether an output has a wrapper that finds all its records, and has no targets yet."""
        wrapper = self._wrappers.get(name)
        if wrapper is None or wrapper.selective or (wrapper.records is not None) != has_records:
            return False
        return all(group.subject != Subject(name) for group in self._groups)

    def _with_rows(self, name: str, records: Records) -> list[tuple[ReadRecord, Row]] | None:
        """Some records, each with what an output's wrapper finds in it. None if that finds other records."""
        wrapper, pairs = self._wrappers[name], []
        for of_page, sample in zip(records, self._samples, strict=True):
            rows = extract(wrapper, sample.page.root).rows if name in sample.labels.outputs else []
            if rows and len(rows) != len(of_page):
                return None
            for record, row in spread(list(zip(of_page, rows, strict=False)), _COMPARED_RECORDS):
                pairs.append((record, with_bare_figures(row, wrapper)))
        return pairs

    def _bound(
        self, targets: Sequence[Target], keys: list[int], pairs: Sequence[tuple[ReadRecord, Row]], wrapper: Wrapper
    ) -> dict[int, _Binding]:
        """By index, the targets that have some of a wrapper's fields in their text."""
        bound = {}
        for n, target in enumerate(targets):
            examples = [
                RecordReadings([text for text, _ in record.texts[n]], row) for record, row in pairs if record.texts[n]
            ]
            models = fields_within(target, examples, wrapper)
            if not models:
                continue
            if _has_a_text_for_each_member(models[0], examples):
                target = self._as_list(target, keys)
            target = with_parts(target, models, examples, self._formats)
            bound[n] = _Binding(target, is_exact(target, examples, wrapper))
        return bound

    def _can_rebuild(self, keys: list[int], bindings: Collection[_Binding]) -> bool:
        """Whether a wrapper's fields hold all that the callback learns of some records. No field holds a flag."""
        tops = {self._plan.chain(binding.target.read)[0] for binding in bindings}
        has_flags = any(self._plan.chain(flag)[0] in tops or not keys for flag in self._survey.flags)
        return not has_flags and all(binding.is_exact for binding in bindings)

    # Targets with a wrapper of their own

    def _add_own(self, served: str, keys: list[int], plain: list[Target]) -> None:
        records = self._records(keys, plain)
        names = names_for(self._plan, plain, records, self._samples)
        targets, fields = [], []
        for n, (target, name) in enumerate(zip(plain, names, strict=True)):
            if name in self._shown.lists:
                target = self._as_list(target, keys)
            given = [given for page in records for record in page for given in record.texts[n]]
            target, own_field = self._as_field(target, name, given)
            targets.append(target)
            fields.append(own_field)
        subject = Subject(served, _mark_of(targets))
        counts = [sample.labels.outputs.get(served, 0) for sample in self._samples]
        self._add(Group(subject, keys, not self._needs_markup(served), counts != list(map(len, records))), targets)
        if induced := self._induced(keys, targets, fields, records):
            self._wrappers_of_reads[subject] = induced

    def _as_field(self, target: Target, name: str, given: Sequence[ReadText]) -> tuple[Target, Field]:
        """A target whose one part is what stands in its constant frame, and the field that locates that."""
        texts = [text for text, _ in given]
        is_link = bool(given) and is_link_attribute("@" + attribute_name(given[0].source))
        before, after = ("", "") if is_link else frame_of(texts, self._literals(target))
        values = [text[len(before) : len(text) - len(after)] for text in texts]
        part = Part(name, _between(before, after), before, is_taken_alone=False)
        # A text that the items show is passed on, and so stays the page's own.
        if not _are_mostly_in(texts, self._shown.texts):
            part = self._as_converted(part, values, is_link)
        path = (name, EACH) if target.member else (name,)
        return replace(target, parts=[part], after=after), Field(name, path, conversion=_conversion(part.form, values))

    def _as_converted(self, part: Part, values: list[str], is_link: bool) -> Part:
        """A part with what is known of the way in which the callback takes it apart."""
        is_parsed = self._plan.is_parsed
        form = None
        if is_link:
            form = link_form(values)
        elif is_parsed and not self._has_a_value_beside_its_date(values):
            form = form_of(values, self._formats)
        is_timed = is_parsed and bool(values) and all(map(holds_time, values))
        return replace(part, form=form, is_timed=is_timed, is_taken_alone=_are_mostly_in(values, self._shown.values))

    def _has_a_value_beside_its_date(self, values: Sequence[str]) -> bool:
        """Whether the items show the words of a lone text. Its form would write those beside every new date."""
        if len(set(values)) != 1 or not holds_date(values[0]):
            return False
        return any(fold(words.strip(" ,:-–")) in self._shown.texts - {""} for words in re.split(DATE, values[0])[::2])

    def _literals(self, target: Target) -> list[str]:
        """The strings that a target's query spells out; for the pieces of a text, its scope's too."""
        keys = self._plan.chain(target.read)[-2 if target.joined else -1 :]
        return [text for key in keys for text in literals_of(self._plan.by_key[key])]

    def _induced(
        self, keys: list[int], targets: list[Target], fields: list[Field], records: Records
    ) -> ReadsWrapper | None:
        labelled = list(self._labelled(keys, targets, records))
        if not labelled:
            return None
        pages = [page for _, page in labelled]
        if keys:
            tighten_heads(pages)
        cuts = {target.parts[0].field: [target.parts[0].cut] for target in targets}
        wrapper = induce(Labelling(fields, bool(keys), pages, cuts))
        if not wrapper.fields:
            return None
        samples = [Sample.of_rows(sample.html, page.page.url, page.heads, page.rows) for sample, page in labelled]
        return ReadsWrapper(wrapper, samples, {target.parts[0].field: [target.read] for target in targets})

    def _needs_markup(self, name: str) -> bool:
        """Whether an output's wrapper can fill in all of its items, and from more of the page than its texts."""
        wrapper = self._wrappers.get(name)
        kinds = {model.field.conversion.kind for model in wrapper.fields} if wrapper else set()
        is_whole = wrapper is not None and not wrapper.unexplained and not wrapper.selective
        return is_whole and (
            not kinds.isdisjoint(("outer html", "inner html")) or ("lookup" in kinds and bool(self._survey.flags))
        )

    def _labelled(
        self, keys: list[int], targets: list[Target], records: Records
    ) -> Iterator[tuple[Sample, LabelledPage]]:
        """The samples that have records, labelled with what the reads give."""
        by_index = dict(enumerate(targets))
        for sample, of_page in zip(self._samples, records, strict=True):
            page = sample.page
            by_head = _by_head(page, keys, of_page)
            if heads := sorted(by_head):
                rows = [_placed(row_of(by_index, by_head[head]), page) for head in heads]
                yield sample, LabelledPage(page, heads, rows)


def _by_head(page: PageTree, keys: list[int], records: list[ReadRecord]) -> dict[int, ReadRecord]:
    """Each record by the node at which it starts."""
    if not keys:
        return dict(enumerate(records))  # the page is the one record
    anchored = [record for record in records if record.scopes[keys[0]] != ""]
    anchors = [page.index.get(element_of(record.scopes[keys[0]]), 0) for record in anchored]
    heads = heads_around(page, anchors) if len(anchors) > 1 else anchors
    return dict(zip(heads, anchored, strict=True))


def _placed(row: Row, page: PageTree) -> Row:
    return {
        name: [placed for cell in cells if (placed := on_page(cell, element_of(cell.source), page))]
        for name, cells in row.items()
    }


def _has_a_text_for_each_member(model: FieldModel, examples: Sequence[RecordReadings]) -> bool:
    """Whether a field is a list, and is not cut out of one text."""
    return model.field.many and all(len(row.get(model.name, ())) <= len(texts) for texts, row in examples)


def _are_mostly_in(texts: Sequence[str], folded: Collection[str]) -> bool:
    return 2 * sum(fold(text) in folded for text in texts) > len(texts)


def _mark_of(targets: Sequence[Target]) -> str:
    """What tells the wrapper of these targets from others. It is stored."""
    fields = [(target.read, target.position, target.parts[0].field) for target in targets]
    return f"{digest(str(fields)):08x}"


def _between(before: str, after: str) -> str:
    """The pattern for what stands in a frame. A word after it may have been seen only in the plural."""
    if not re.search(r"\w", before + after):  # marks alone come and go
        return f"^(?:{literal(before)})?(.+?)(?:{literal(after)})?$" if before or after else ""
    end = literal(after.removesuffix("s")) if after[-1:].isalpha() else literal(after) + "$"
    return f"^{literal(before)}(.+?){end}"


def _conversion(form: Form | None, values: Sequence[str]) -> Conversion:
    """A typed field is found again in another format."""
    if form and form.kind == "number":
        return Conversion("number", "decimal", decimal_mark=form.decimal_mark)
    if form and form.kind == "date" and all(read_date(value, form.day_first) for value in values):
        return Conversion("date", "datetime").adapted(list(values))
    return Conversion()
