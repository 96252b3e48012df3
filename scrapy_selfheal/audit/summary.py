"""What is kept of the items of one or more crawls. This is part of the store's format. Its size has a bound."""

from __future__ import annotations

from collections import Counter

from msgspec import Struct
from msgspec.structs import replace

ADDRESS = "(address)"  # stands for the page's address among the fields that identify a record
KNOWN_RECORDS = 64  # for each such field
SHOWN_RECORDS = 12  # those of them whose values are kept, to be shown beside later ones
FEW_VALUES = 8  # a field with no more has them counted
EXAMPLES = 3  # values that are shown of one field
MOST_FIELDS = 100
_MOST_FORMS = 12
_FADED = 0.3  # a count below which a form or a value is forgotten
_REMEMBERED_DAYS = 30  # a record that no crawl has met for so long is gone, and gives up its place


class FieldColumn(Struct, omit_defaults=True):
    """One field. Counts are fractions once older crawls have faded."""

    filled: float = 0
    values: dict[str, float] | None = {}  # None once there are too many
    forms: dict[str, float] = {}  # of a sample of its values
    magnitudes: float = 0  # the sum over that sample
    is_unique: bool = False  # each record of the last crawl had its own value

    @property
    def sampled(self) -> float:
        return sum(self.forms.values())

    @property
    def usual_form(self) -> str:
        return max(self.forms, key=self.forms.__getitem__, default="")

    def after(self, earlier: FieldColumn, weight: float) -> FieldColumn:
        values = None
        if self.values is not None and earlier.values is not None:
            values = _added(self.values, earlier.values, weight)
        return FieldColumn(
            _sum(self.filled, earlier.filled, weight),
            values if values is not None and len(values) <= FEW_VALUES else None,
            dict(Counter(_added(self.forms, earlier.forms, weight)).most_common(_MOST_FORMS)),
            _sum(self.magnitudes, earlier.magnitudes, weight),
            self.is_unique,
        )


class SampledRecord(Struct, array_like=True):
    digests: dict[str, int]  # by field
    day: int  # on which a crawl last met it
    texts: dict[str, str] = {}


class RecordSample(Struct):
    """The records whose identity has the lowest hashes. So every crawl and every worker picks the same ones."""

    records: dict[int, SampledRecord] = {}
    met: int = 0  # how often their identities came
    repeats: int = 0  # how often one came again with the same words

    @property
    def limit(self) -> float:
        """The hash above which a record would not have been picked."""
        return max(self.records) if len(self.records) >= KNOWN_RECORDS else float("inf")

    def after(self, earlier: RecordSample) -> RecordSample:
        """For a crawl that may have met only some of the records."""
        records = earlier.records | self.records
        today = max(record.day for record in records.values())
        hashes = sorted(key for key, record in records.items() if record.day >= today - _REMEMBERED_DAYS)
        kept = {key: records[key] for key in hashes[:KNOWN_RECORDS]}
        kept |= {key: replace(kept[key], texts={}) for key in hashes[SHOWN_RECORDS:KNOWN_RECORDS]}
        scale = len(kept) / len(self.records)
        return RecordSample(kept, round(self.met * scale), round(self.repeats * scale))


class Table(Struct, omit_defaults=True):
    """One kind of item, or of request."""

    count: float = 0
    columns: dict[str, FieldColumn] = {}
    samples: dict[str, RecordSample] = {}  # by the field that identifies a record, the best first

    def fill(self, field: str) -> float:
        return min(self.columns.get(field, FieldColumn()).filled / (self.count or 1), 1)

    def shown(self, field: str) -> list[str]:
        """A few of its values."""
        records = (record for sample in self.samples.values() for record in sample.records.values())
        return list(dict.fromkeys(filter(None, (record.texts.get(field) for record in records))))[:EXAMPLES]

    def fill_within(self, field: str) -> float:
        """The share of items that have a field, which may hold others or be held in a list."""
        inner = (name for name in self.columns if f"{name.replace('[]', '')}.".startswith(f"{field}."))
        return max(map(self.fill, inner), default=0)

    def after(self, earlier: Table, weight: float, is_whole: bool) -> Table:
        """With an earlier table added. A crawl that `is_whole` has met every record that is left."""
        names = list(self.columns | earlier.columns)[:MOST_FIELDS]
        columns = {
            name: self.columns.get(name, FieldColumn()).after(earlier.columns.get(name, FieldColumn()), weight)
            for name in names
        }
        samples = dict(self.samples or earlier.samples)
        if not is_whole:
            for key in self.samples.keys() & earlier.samples.keys():
                samples[key] = self.samples[key].after(earlier.samples[key])
        columns = {name: column for name, column in columns.items() if column.filled >= _FADED}
        return Table(_sum(self.count, earlier.count, weight), columns, samples)


class Summary(Struct, omit_defaults=True):
    """Of one page type."""

    code: str = ""  # the spider's fingerprint
    scope: str = ""  # the same for crawls that were asked to do the same and ran to their end; or else ''
    language: str = ""  # that its pages declare
    pages: float = 0
    empty: float = 0  # pages that gave nothing, though the spider did not pass over them
    crashed: float = 0  # pages that lacked nothing, and on which the callback failed all the same
    failed: float = 0  # requests that gave no page
    entries: int = 0  # the pages and failures that no page of this type led to
    spider_items: int | None = None  # of all page types, if this one keeps the count for the spider
    may_have_changed: bool = False  # the site, by what its pages showed
    has_unread_amounts: bool = False  # some page showed an amount under a new name, and the spider gave none
    tables: dict[str, Table] = {}

    def after(self, earlier: Summary, weight: float = 1.0) -> Summary:
        """This one with an earlier one added, whose counts are multiplied by `weight`."""
        tables = {
            name: self.tables.get(name, Table()).after(earlier.tables.get(name, Table()), weight, bool(self.scope))
            for name in self.tables | earlier.tables
        }
        return replace(
            self,
            pages=_sum(self.pages, earlier.pages, weight),
            empty=_sum(self.empty, earlier.empty, weight),
            crashed=_sum(self.crashed, earlier.crashed, weight),
            failed=_sum(self.failed, earlier.failed, weight),
            tables={name: table for name, table in tables.items() if table.count >= _FADED},
        )


def _sum(later: float, earlier: float, weight: float) -> float:
    return round(later + earlier * weight, 2)


def _added(later: dict[str, float], earlier: dict[str, float], weight: float) -> dict[str, float]:
    counts = {key: _sum(later.get(key, 0), earlier.get(key, 0), weight) for key in later | earlier}
    return {key: count for key, count in counts.items() if count >= _FADED}
