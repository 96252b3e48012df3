"""Makes the plan for a layout from its old pages.

Where an output's items show all that some reads give, that output's wrapper locates their texts. Any other reads get a
wrapper of their own, for which they are exact labels.
"""

from __future__ import annotations

import linecache
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from ..labelling.label import LabelledPage, Labelling, tighten_heads
from ..outputs import Subject
from ..page.records import heads_around
from ..page.text import digest, fold, spread, squeeze
from ..page.tree import element_of
from ..page.urls import is_link_attribute
from ..reads.model import DOCUMENT, Read
from ..values.conversions import Conversion
from ..values.fields import Field, Row
from ..values.forms import FIGURES, Form, form_of, frame_of, link_form
from ..values.packing import EACH, Item, is_blank, leaves, type_name
from ..values.parsing import holds_time, read_date
from ..values.patterns import cut, learn_cuts, literal
from ..wrapper.extract import extract
from ..wrapper.induce import induce
from ..wrapper.model import FieldModel, Wrapper
from ..wrapper.samples import Sample
from .plan import Group, Part, Plan, Target
from .reading import Given, PageReader, ReadRecord, on_page, row_of
from .targets import ReadSurvey, literals_of, node_reads
from .templates import templates_for

# Names in a spider's code that show it to depend on the form of a text.
PARSING = frozenset(
    {"strptime", "fromisoformat", "int", "float", "Decimal", "split", "partition", "re", "re_first", "removeprefix"}
)
_BOUND = 0.95  # the share of records in which a field must be a target's text, or a part of it

Records = list[list[ReadRecord]]  # by page


@dataclass
class OwnWrapper:
    wrapper: Wrapper
    samples: list[Sample]
    sources: dict[str, list[int]]


@dataclass
class Planned:
    plan: Plan
    wrappers: dict[Subject, OwnWrapper] = field(default_factory=dict)


def make_plan(
    reads: Sequence[Read], samples: Sequence[Sample], wrappers: Mapping[str, Wrapper], names: Collection[str]
) -> Planned:
    """`wrappers` are those of the layout's outputs, and `names` the strings and identifiers of the spider's code."""
    return _Planner(reads, samples, wrappers, names).run() if reads and samples else Planned(Plan())


class _Planner:
    def __init__(
        self, reads: Sequence[Read], samples: Sequence[Sample], wrappers: Mapping[str, Wrapper], names: Collection[str]
    ) -> None:
        self._samples, self._wrappers = samples, wrappers
        self._roots = [sample.page.root for sample in samples]
        self._items = [sample.items for sample in samples]
        values = [value for items in self._items for item in items for _, value in leaves(item)]
        self._formats = [name for name in names if "%" in name]
        is_typed = any(type_name(value) in ("int", "float", "decimal", "date", "datetime") for value in values)
        self._plan = Plan(node_reads(reads, self._roots, names), is_parsed=is_typed or not PARSING.isdisjoint(names))
        self._shown = {fold(str(value)) for value in values if type_name(value) in ("str", "int", "float", "decimal")}
        self._texts = {fold(value) for value in values if isinstance(value, str)}
        self._survey = ReadSurvey(self._plan, self._roots, [sample.labels.outputs for sample in samples], self._texts)
        self._readers = [PageReader(self._plan, root) for root in self._roots]
        self._planned = Planned(replace(self._plan, targets=[], groups=[]))

    def run(self) -> Planned:
        survey, loops = self._survey, self._survey.loops()
        left = list(survey.targets)
        for keys in self._record_reads(loops):
            inside = [target for target in left if self._belongs(target, keys)]
            left = [target for target in left if target not in inside]
            inside = [self._as_member(target, keys) for target in inside]
            shared = [self._as_member(target, []) for target in left]
            if (taken := self._bind(loops[keys[0]], keys, inside, shared)) is None:
                self._add_own(loops[keys[0]], keys, inside)
            else:
                left = [target for target, twin in zip(left, shared, strict=True) if twin not in taken]
        left = [self._as_member(target, []) for target in left]
        for name in sorted(self._wrappers, key=lambda name: name.startswith("item:")):
            if self._wrappers[name].records is None and left:
                needed = left if name.startswith("item:") else []
                taken = self._bind(name, [], needed, [] if needed else left)
                left = left if taken is None else [target for target in left if target not in (*taken, *needed)]
        if left:
            self._add_own(next(iter(self._samples[0].labels.outputs)), [], left)
        if survey.built:  # what such a query would ask of a rebuilt page cannot be told
            self._planned.plan.groups[:] = [replace(group, can_rebuild=False) for group in self._planned.plan.groups]
        plan = replace(self._planned.plan, containers=survey.containers, flags=survey.flags)
        self._planned.plan = replace(plan, templates=templates_for(plan, self._roots, survey.repeats))
        return self._planned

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
        self._planned.plan.groups.append(group)
        self._planned.plan.targets.extend(replace(target, subject=group.subject) for target in targets)

    def _bind(self, name: str, keys: list[int], needed: list[Target], others: list[Target]) -> list[Target] | None:
        """Give an output's wrapper the needed targets, if they are its fields. Returns the others that it takes."""
        wrapper, targets = self._wrappers.get(name), [*needed, *others]
        is_taken = any(group.subject == Subject(name) for group in self._planned.plan.groups)
        if wrapper is None or is_taken or wrapper.selective or (wrapper.records is None) == bool(keys):
            return None
        pairs: list[tuple[ReadRecord, Row]] = []
        for records, sample in zip(self._records(keys, targets), self._samples, strict=True):
            rows = extract(wrapper, sample.page.root).rows if name in sample.labels.outputs else []
            if rows and len(rows) != len(records):
                return None
            pairs += [
                (own, _converted_parts(row, wrapper)) for own, row in spread(list(zip(records, rows, strict=False)), 20)
            ]
        bound = [
            self._bound(target, keys, [(r.texts[n], row) for r, row in pairs], wrapper)
            for n, target in enumerate(targets)
        ]
        fields = {part.field for target, _ in bound for part in target.parts}
        if not all(target.parts for target, _ in bound[: len(needed)]) or not fields >= {
            m.name for m in wrapper.present
        }:
            return None
        mine = [(target, is_exact) for target, is_exact in bound if target.parts]
        tops = {self._plan.chain(target.read)[0] for target, _ in mine}
        has_flags = any(self._plan.chain(flag)[0] in tops or not keys for flag in self._survey.flags)
        self._add(
            Group(Subject(name), keys, all(exact for _, exact in mine) and not has_flags),
            [target for target, _ in mine],
        )
        return [other for other, (target, _) in zip(others, bound[len(needed) :], strict=True) if target.parts]

    def _bound(
        self, target: Target, keys: Sequence[int], pairs: Sequence[tuple[list[Given], Row]], wrapper: Wrapper
    ) -> tuple[Target, bool]:
        """The target with the fields that are parts of its text, and whether they and constant text are all of it."""
        texts = [([given.text for given in own], row) for own, row in pairs if own]
        models = [model for model in wrapper.present if _is_within(model, target, texts)]
        # A text without any field's value may be what another field is computed from.
        if not models or (wrapper.unexplained and not all(any(row.get(m.name) for m in models) for _, row in texts)):
            return target, False
        models.sort(key=lambda model: -sum(len(cell.text) for _, row in texts for cell in row.get(model.name, ())))
        if models[0].field.many and all(len(row.get(models[0].name, ())) <= len(own) for own, row in texts):
            target = self._as_list(target, keys)
        example, row = max(texts, key=lambda pair: sum(bool(pair[1].get(model.name)) for model in models))
        spans: dict[str, range] = {}
        for model in models:
            own = _span(example[0], row[model.name][0].text) if row.get(model.name) else range(0)
            if own and model.field.many == bool(target.member) and not any(set(own) & set(s) for s in spans.values()):
                spans[model.name] = own
        order = sorted(spans, key=lambda name: spans[name].start)
        edges = [0, *(edge for name in order for edge in (spans[name].start, spans[name].stop)), len(example[0])]
        *befores, after = (example[0][start:stop] for start, stop in zip(edges[::2], edges[1::2], strict=True))
        written = dict(zip(order, befores, strict=True))
        parts = [
            self._part(model, texts, written)
            for model in sorted(models, key=lambda m: spans.get(m.name, range(0)).start)
        ]
        is_exact = bool(order) and not any(model.field.conversion.kind.endswith("html") for model in models)
        is_exact &= not any(map(str.isdigit, "".join((*befores, after))))
        for own_texts, row in texts:
            values = [cells[0].text for name in order if (cells := row.get(name))]
            whole = "".join(before + value for before, value in zip(befores, values, strict=False)) + after
            is_exact &= len(values) < len(order) or squeeze(whole) == squeeze(own_texts[0])
        return replace(target, parts=parts, after=after), is_exact

    def _part(self, model: FieldModel, texts: Sequence[tuple[list[str], Row]], written: Mapping[str, str]) -> Part:
        examples = []
        for own, row in texts:
            for cell in row.get(model.name, ())[:5]:
                text = next((text for text in own if _span(text, cell.text)), "")
                if span := _span(text, cell.text):
                    examples.append((text[: span.start], text[span.start : span.stop], text[span.stop :]))
        is_converted = model.field.conversion.kind in ("number", "date")
        form = form_of([value for _, value, _ in examples], self._formats) if is_converted else None
        pattern = learn_cuts(examples, model.field.many and model.name not in written)[0]
        return Part(
            model.name, pattern, written.get(model.name, ""), form, model.name in written, model.field.conversion.timed
        )

    def _add_own(self, served: str, keys: list[int], targets: list[Target]) -> None:
        records = self._records(keys, targets)
        names = self._names(targets, records)
        lists = {
            key for items in self._items for item in items[:20] for key, held in item.items() if type(held) is list
        }
        targets = [self._as_list(t, keys) if name in lists else t for t, name in zip(targets, names, strict=True)]
        fields, cuts = [], {}
        for n, (target, name) in enumerate(zip(targets, names, strict=True)):
            given = [given for page in records for record in page for given in record.texts[n]]
            texts = [text for text, _ in given]
            is_link = bool(given) and is_link_attribute("@" + (getattr(given[0].source, "attrname", None) or ""))
            tests = self._plan.chain(target.read)[-2 if target.joined else -1 :]
            literals = [text for key in tests for text in literals_of(self._plan.by_key[key])]
            before, after = ("", "") if is_link else frame_of(texts, literals)
            values = [text[len(before) : len(text) - len(after)] for text in texts]
            # A text that the items show is passed on, and so stays the page's own.
            is_passed_on = 2 * sum(fold(text) in self._texts for text in texts) > len(texts)
            form = None if is_passed_on or not self._plan.is_parsed else form_of(values, self._formats)
            form = link_form(texts) if is_link and not is_passed_on else form
            is_alone = 2 * sum(fold(value) in self._shown for value in values) > len(values) and not is_passed_on
            cuts[name] = [_between(before, after)]
            is_timed = self._plan.is_parsed and not is_passed_on and bool(values) and all(map(holds_time, values))
            part = Part(name, cuts[name][0], before, form, is_timed=is_timed, is_taken_alone=is_alone)
            targets[n] = replace(target, parts=[part], after=after)
            fields.append(Field(name, (name, EACH) if target.member else (name,), conversion=_conversion(form, values)))
        pages = list(self._labelled(keys, dict(enumerate(targets)), records))
        if keys and pages:
            tighten_heads(pages)
        wrapper = induce(Labelling(fields, bool(keys), pages, cuts)) if pages else None
        mark = digest(str([(target.read, target.position, name) for target, name in zip(targets, names, strict=True)]))
        subject = Subject(served, f"{mark:08x}")
        counts = [sample.labels.outputs.get(served, 0) for sample in self._samples]
        self._add(Group(subject, keys, not self._needs_markup(served), counts != list(map(len, records))), targets)
        if wrapper and wrapper.fields:
            own = {sample.page: sample for sample in self._samples}
            samples = [Sample.of_rows(own[p.page].html, p.page.url, p.heads, p.rows) for p in pages]
            sources = {name: [target.read] for target, name in zip(targets, names, strict=True)}
            self._planned.wrappers[subject] = OwnWrapper(wrapper, samples, sources)

    def _needs_markup(self, name: str) -> bool:
        """Whether an output's wrapper can fill in all of its items, and from more of the page than its texts."""
        wrapper = self._wrappers.get(name)
        kinds = {model.field.conversion.kind for model in wrapper.fields} if wrapper else set()
        is_whole = wrapper is not None and not wrapper.unexplained and not wrapper.selective
        return is_whole and (
            not kinds.isdisjoint(("outer html", "inner html")) or ("lookup" in kinds and bool(self._survey.flags))
        )

    def _labelled(self, keys: list[int], targets: Mapping[int, Target], records: Records) -> Iterator[LabelledPage]:
        for sample, own in zip(self._samples, records, strict=True):
            page = sample.page
            own = [record for record in own if not keys or record.scopes[keys[0]] != ""]
            anchors = [page.index.get(element_of(record.scopes[keys[0]]), 0) if keys else 0 for record in own]
            heads = heads_around(page, anchors) if keys and len(anchors) > 1 else anchors
            rows = {
                head: {
                    name: [placed for cell in cells if (placed := on_page(cell, element_of(cell.source), page))]
                    for name, cells in row_of(targets, record).items()
                }
                for head, record in zip(heads, own, strict=True)
            }
            if rows:
                yield LabelledPage(page, sorted(rows), [rows[head] for head in sorted(rows)])

    def _is_from_the_address(self, key: str) -> bool:
        """Such a field differs from page to page as any text does, and goes by no read."""
        firsts = (
            (items[0].get(key), sample) for items, sample in zip(self._items, self._samples, strict=True) if items
        )
        return all(isinstance(value, str) and len(value) > 2 and value in sample.labels.url for value, sample in firsts)

    def _names(self, targets: Sequence[Target], records: Records) -> list[str]:
        """Each target is named after the field that it goes into, where the items or the code show that."""
        pairs = [
            pair
            for own, items in zip(records, self._items, strict=True)
            if len(own) == len(items)
            for pair in spread(list(zip(own, items, strict=True)), 30)
        ]
        keys = list(dict.fromkeys(key for items in self._items for item in items[:20] for key in item))
        keys = [key for key in keys if not self._is_from_the_address(key)]
        reads = [self._plan.by_key[target.read] for target in targets]
        fits = {
            (n, key): _dependence(
                [(str([text for text, _ in record.texts[n]]), item.get(key)) for record, item in pairs]
            )
            + (2 if _is_shown(n, key, pairs) else 1 if _assigns(read, key) else 0)
            - 0.01 * abs(n / len(targets) - keys.index(key) / len(keys))
            for n, read in enumerate(reads)
            for key in keys
        }
        names: dict[int, str] = {}
        for (n, key), fit in sorted(fits.items(), key=lambda pair: -pair[1]):
            if fit > 0.9 and n not in names and key not in names.values():
                names[n] = key
        used = Counter(names.values())
        for n, (target, read) in enumerate(zip(targets, reads, strict=True)):
            if n not in names:
                named = (
                    self._plan.by_key.get(read.scope, read)
                    if target.joined and not read.css.partition("::")[0]
                    else read
                )
                name = (named.css or named.xpath)[-60:] + ("" if target.position is None else f" [{target.position}]")
                used[name] += 1
                names[n] = name if used[name] == 1 else f"{name} ({used[name]})"
        return [names[n] for n in range(len(targets))]


def _between(before: str, after: str) -> str:
    """The pattern for what stands in a frame. A word after it may have been seen only in the plural."""
    if not re.search(r"\w", before + after):  # marks alone come and go
        return f"^(?:{literal(before)})?(.+?)(?:{literal(after)})?$" if before or after else ""
    end = literal(after.removesuffix("s")) if after[-1:].isalpha() else literal(after) + "$"
    return f"^{literal(before)}(.+?){end}"


def _span(text: str, value: str) -> range:
    """Where a value stands in a text, whatever its white space."""
    if value in text:
        return range(start := text.index(value), start + len(value))
    return range(len(text) if squeeze(text) == squeeze(value) else 0)


def _converted_parts(row: Row, wrapper: Wrapper) -> Row:
    """A row with the numbers and dates alone, where a conversion finds them in a longer text."""
    return {
        name: [
            cell._replace(
                text=next(iter(cut(FIGURES.get(wrapper.by_name[name].field.conversion.kind, ""), cell.text)), cell.text)
            )
            for cell in cells
        ]
        for name, cells in row.items()
    }


def _is_within(model: FieldModel, target: Target, texts: Sequence[tuple[list[str], Row]]) -> bool:
    filled = [(own, cells) for own, row in texts if (cells := row.get(model.name))]
    within = [
        (own, cells)
        for own, cells in filled
        if all(any(_span(text, cell.text) for text in own) for cell in cells[:5])
        and (model.field.many or not target.member)
    ]
    is_whole = all(len(_span(own[0], cells[0].text)) == len(own[0]) for own, cells in within)
    # A short value is in some other text by chance, unless the field is known to be cut out of one.
    is_likely = (
        is_whole
        or bool(model.cuts)
        or model.field.conversion.kind == "number"
        or all(len(cells[0].text) > 3 for _, cells in within)
    )
    return is_likely and len(within) >= _BOUND * len(filled) and 2 * len(within) >= len(texts) > 0


def _conversion(form: Form | None, values: Sequence[str]) -> Conversion:
    """A typed field is found again in another format."""
    if form and form.kind == "number":
        return Conversion("number", "decimal", decimal_mark=form.decimal_mark)
    if form and form.kind == "date" and all(read_date(value, form.day_first) for value in values):
        return Conversion("date", "datetime").adapted(list(values))
    return Conversion()


def _dependence(pairs: Sequence[tuple[str, object]]) -> float:
    """From 0 to 1: how far a field's values are equal, and blank, just where a target's texts are."""
    if not pairs or all(is_blank(value) for _, value in pairs):
        return 0.0
    both = len({(text, repr(value)) for text, value in pairs})
    # A value may rest on a part of its text, so that other texts give the same.
    alike = len({text for text, _ in pairs}) / both * (0.94 + 0.06 * len({repr(value) for _, value in pairs}) / both)
    return alike * sum((text == "[]") == is_blank(value) for text, value in pairs) / len(pairs)


def _is_shown(n: int, key: str, pairs: Sequence[tuple[ReadRecord, Item]]) -> bool:
    shown = [fold(record.texts[n][0].text) in fold(str(item.get(key))) for record, item in pairs if record.texts[n]]
    return 2 * sum(shown) > len(shown) and any(
        len(record.texts[n][0].text) > 3 for record, _ in pairs if record.texts[n]
    )


def _assigns(read: Read, key: str) -> bool:
    """Whether the line that makes a read starts with a field's name."""
    return bool(re.match(rf"[^(=:]*\b{re.escape(str(key))}\b", linecache.getline(read.file, read.line)))
