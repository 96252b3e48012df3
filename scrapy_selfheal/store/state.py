"""What is stored about a page type. This is the store's format: fields may be added with defaults, never changed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from ..audit.baseline import Audit, Baseline
from ..changes import ChangeKey
from ..data.figures import Figures
from ..data.model import DataProfile
from ..outputs import VIA_JSON, VIA_PAGE, OutputKind, Subject, main_output, output_kind
from ..page.fingerprints import resemblance
from ..policy import SAME_LAYOUT
from ..proof.model import Proof
from ..reads.model import Read, ReadProfile
from ..values.addresses import AddressShape
from ..wrapper.suggestions import Suggestion

LearnedFrom = Literal["spider", "examples", "repair", "label"]
# How a page was restored
Method = Literal["renamed", "rebuilt", "rewritten", "corrected", "paths", "trimmed", "padded"]
IncidentKind = Literal["change", "failure", "content", "no data", "crawl"]
IncidentStatus = Literal["open", "awaiting approval", "repaired", "closed"]  # the most pressing first
Action = Literal["filled", "replaced", "removed", "gone", "unsure", "kept", "proposed"]

# What `State.trim` keeps, so that a state stays small however long a spider runs.
_MOST_ACTIVE = 8  # versions of each subject
_MOST_INACTIVE = 6  # versions of each other status
_MOST_INCIDENTS = 20
_MOST_CRAWLS = 50
_MOST_LAYOUTS = 8
_MOST_ACCEPTED = 100
_MOST_WALLS = 10
_MOST_BASELINES = 4
_MOST_PROOFS = 4
_MOST_SETBACKS = 16
MOST_OUTPUTS = 16

_ALWAYS_FILLED = 0.999  # a fill rate that counts as every item
AUDIT = "audit"  # the key of the incident that a failed audit opens


def now() -> str:
    """The time in UTC as the store writes it, to the second."""
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def exactly_now() -> str:
    """The time to the microsecond, as one crawl may follow another within a second."""
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


class SampleRef(Struct, frozen=True, omit_defaults=True):
    """Names the blobs of one stored page."""

    url: str
    page: str  # blob names
    labels: str
    identity: int = 0
    uncorrected: str = ""
    shows: frozenset[int] = frozenset()  # digests of the reads and fields for which a known page has a value
    time: str = ""  # as `Sample` has it; not in the labels, whose blob stays as long as the page does
    accepted: str = ""  # a blob name: labels with the output that `test --update` has put in place of the crawl's


class Layout(ReadProfile, frozen=True, omit_defaults=True):
    """One design of a page, on which one version of the spider worked.

    For a shop's product pages it says: their class names are among `marks`; the callback made these `reads`, such as
    `.price::text`, and each gave one text; every item had the keys `filled["item:Product"]`; and these `samples` are
    some of the pages, kept to be fetched again and compared.
    """

    key: str = ""
    names: frozenset[int] = frozenset()  # digests of its class names and ids
    usual_names: frozenset[int] = frozenset()  # those that every page had
    marks: frozenset[int] = frozenset()  # as `Page` has them
    captions: frozenset[int] = frozenset()
    keys: frozenset[int] = frozenset()
    usual_keys: frozenset[int] = frozenset()
    devices: frozenset[str] = frozenset()  # those that the spider's reads met
    is_markup: bool = True
    url_patterns: list[str] = []
    filled: dict[str, list[str]] = {}  # by output, the keys that every item had
    items: int = 0  # how many were seen
    samples: list[SampleRef] = []
    plan: str = ""  # a blob name; it is made when a page first needs it
    plan_pages: int = 0
    is_planned: bool = False  # no page has shown anything new since
    strings: frozenset[int] = frozenset()  # digests of those in the spider's code, its queries among them
    # Later versions of the spider that still need this layout, each with the reads that it has gained.
    heirs: dict[str, list[Read]] = {}
    data: DataProfile | None = None  # what the callback takes from JSON
    figures: list[Figures] = []  # the texts with digits that it gets, if its code parses any

    @property
    def parsed(self) -> list[Figures]:
        """The columns of texts that the callback parses, and does not pass on."""
        return [column for column in self.figures if column.is_parsed]

    @property
    def shown(self) -> frozenset[int]:
        """The digests of the reads and fields for which any of its stored pages has a value."""
        return frozenset[int]().union(*(sample.shows for sample in self.samples))

    @property
    def page_subject(self) -> Subject:
        """The subject of the edits which no wrapper has a part in."""
        return Subject(next(iter(self.outputs or self.filled)), VIA_PAGE)

    @property
    def json_subject(self) -> Subject:
        """The subject of the edits of its JSON."""
        return Subject(main_output(self.outputs or self.filled), VIA_JSON)

    def serves(self, fingerprint: str) -> bool:
        """Whether this version of the spider is known to read such pages as the layout says."""
        return fingerprint == self.code or fingerprint in self.heirs


class DeadValues(Struct, frozen=True):
    """What a broken spider gives for every record because its queries find nothing, as a feed has shown."""

    code: str  # the spider's fingerprint
    by_key: dict[str, str]  # packed


class Output(Struct, omit_defaults=True):
    """One kind of thing that a callback yields: items of a class, or requests for a callback."""

    kind: OutputKind
    recipe: dict[str, Any] = {}  # what the Scrapy layer needs to make one
    blank: dict[str, Any] = {}  # its keys in order, packed, as they are when empty
    code: str = ""  # a hash of the spider's code that taught it
    named: list[str] = []  # the keys that this code spelt out
    skips: bool = False  # the spider passes over pages that have such records
    bare_kinds: list[str] = []  # kinds of URL that have none
    bare_skeletons: list[frozenset[int]] = []
    url_patterns: list[str] = []  # of pages that had it
    optional: list[str] = []  # the keys that a healthy item has lacked
    withheld: list[str] = []  # the fields that the spider has left out where it could read them
    dead_values: DeadValues | None = None


class Version(Struct, omit_defaults=True):
    """One wrapper or repair of a page type: where it came from, and whether it is in use."""

    number: int
    output: str
    learned_from: LearnedFrom
    status: Literal["active", "pending", "retired", "rolled back"]
    blob: str  # the name of its wrapper or repair in the store
    samples: list[SampleRef]
    created: str
    fields: list[str]
    agreement: float
    gone: list[str] = []
    parent: int | None = None  # the version that it replaced, or was repaired from
    incident: str = ""
    code: str = ""
    healed: list[str] = []  # the fields that the spider no longer gives rightly
    overrides: list[str] = []  # those of them for which it gives a wrong value
    adds_records: bool = False
    selectors: dict[str, Suggestion] = {}
    sources: dict[str, list[int]] = {}  # for each field, the keys of the spider's reads that give it
    keeps_records: bool = False  # the spider still gives every record of this layout by itself
    via: str = ""  # as `Subject` has it

    @property
    def subject(self) -> Subject:
        return Subject(self.output, self.via)

    @property
    def is_repair(self) -> bool:
        return self.learned_from in ("repair", "label")

    @property
    def is_live(self) -> bool:
        """Whether it is in use, or waits to be."""
        return self.status in ("active", "pending")


class KeptSamples(Struct, frozen=True):
    """What one version of a spider has taught of an output, and no wrapper has been induced from yet."""

    output: str
    code: str
    samples: list[SampleRef]
    bare: list[SampleRef]  # pages for which the spider gave nothing
    tags: int  # in its samples


class FieldReport(Struct, omit_defaults=True):
    """What a change has done to one field, and what was done about that."""

    action: Action
    old: list[str] = []
    new: list[str] = []
    confidence: float | None = None
    reason: str = ""
    change: str = ""  # the change in the page that explains the edit
    is_unpaired: bool = False  # the old values are those of other records than the new ones
    evidence: str = ""  # why the new values are taken for the same thing
    key: ChangeKey | None = None  # what is accepted if a person approves the proposal, or the values that were kept

    @property
    def is_proposal(self) -> bool:
        return self.action == "proposed"

    @property
    def is_missing(self) -> bool:
        return self.action in ("gone", "unsure", "proposed")


class Incident(Struct, omit_defaults=True):
    """What one change of a site has done to one output. All the parts of one change have the same number."""

    number: int
    key: str  # the same in every worker that meets the same change
    output: str
    kind: IncidentKind
    status: IncidentStatus
    url: str
    opened: str
    seen: str
    pages: int = 0
    shifts: list[str] = []  # 'context', 'structure', 'content'
    fields: dict[str, FieldReport] = {}
    detail: str = ""
    sample: SampleRef | None = None
    before: SampleRef | None = None  # a page of the layout that it broke
    old_version: int | None = None
    repair: int | None = None
    resolution: str = ""
    lacking: list[str] = []  # fields that healthy items always had, and healed ones do not
    restored: Method | None = None  # how its example page was restored, if it was
    restored_page: SampleRef | None = None  # that page as the callback got it
    suspends: str = ""  # the fingerprint of a spider whose healed values known records have refuted
    via: str = ""  # as `Subject` has it

    @property
    def subject(self) -> Subject:
        return Subject(self.output, self.via)

    @property
    def stored_pages(self) -> list[SampleRef]:
        return [ref for ref in (self.sample, self.before, self.restored_page) if ref]

    @property
    def needs_person(self) -> bool:
        return self.status in ("open", "awaiting approval")

    @property
    def proposed(self) -> list[str]:
        """The fields for which values wait for a person's approval."""
        return [name for name, report in self.fields.items() if report.is_proposal and self.status != "closed"]


class Setback(Struct, frozen=True):
    """A record that a callback raised or gave nothing on a page which had been restored in some ways."""

    layout: str  # its key
    code: str  # the spider's fingerprint
    new_classes: frozenset[int]  # digests of those that the page had, and the layout has not
    ways: tuple[str, ...]  # the names of those that edited the page
    outputs: int = 0  # that the callback gave all the same

    def is_of(self, layout: str, code: str, new_classes: frozenset[int]) -> bool:
        """Whether it was the same spider's, on a page that had changed alike."""
        return (self.layout, self.code) == (layout, code) and resemblance(self.new_classes, new_classes) >= SAME_LAYOUT

    def repeats(self, other: Setback) -> bool:
        return self.ways == other.ways and self.is_of(other.layout, other.code, other.new_classes)


class CrawlRecord(Struct):
    """What one crawl has met of a page type."""

    id: str
    started: str
    pages: dict[str, int]  # by verdict
    worked: list[str] = []  # the outputs that the spider gave on some page without healing
    items: int | None = None  # that went on, healed or not; format 1 did not count them


class PagesOfChange(Struct, frozen=True):
    """Some pages of the last crawl that met a change, each with what came of it. A fix is tested on them."""

    since: str  # when that crawl came to this page type
    pages: list[SampleRef]


class PassedOver(Struct):
    """The page types that crawls have had no budget for. It has a key of its own."""

    names: list[int] = []  # digests, the newest last


class State(Struct, tag_field="format", tag=2):
    """All that is known of one page type: the document under its key."""

    spider: str
    callback: str
    site: str
    outputs: dict[str, Output] = {}
    versions: list[Version] = []
    incidents: list[Incident] = []
    crawls: list[CrawlRecord] = []
    last_version: int = 0
    last_incident: int = 0
    healthy_items: int = 0
    rejected_items: int = 0  # of the healthy ones, by the project's pipelines
    layouts: list[Layout] = []  # the one that changed last comes last
    baselines: dict[str, Baseline] = {}  # by a digest of the spider's arguments, the newest last
    audit: Audit | None = None  # of the last crawl
    # What would be trouble, had the first crawl not shown it or a person not accepted it.
    accepted: list[ChangeKey] = []
    walls: list[int] = []  # the content digests of pages that stood in for many
    code: str = ""  # the spider's fingerprint in the last crawl
    files: dict[str, int] = {}  # and a digest of each of its modules
    unlearned: list[KeptSamples] = []  # the oldest first
    addresses: dict[str, list[AddressShape]] = {}  # by output, of the requests that healthy pages gave
    proofs: list[Proof] = []  # of the changes that are being healed, the newest last
    setbacks: list[Setback] = []  # in healing them, the newest last
    met_layouts: list[str] = []  # the keys of those on which the spider worked in the last crawl
    change: PagesOfChange | None = None

    @property
    def name(self) -> str:
        return f"{self.spider}/{self.callback}" + (f"@{self.site}" if self.site else "")

    @property
    def codes(self) -> set[str]:
        """The fingerprints of the spiders that it knows."""
        codes = {known.code for known in self.versions} | {kept.code for kept in self.unlearned}
        return codes.union(*((layout.code, *layout.heirs) for layout in self.layouts))

    @property
    def last_crawl_start(self) -> str:
        """The time at which its last crawl started, or '' if it has had none."""
        return self.crawls[-1].started if self.crawls else ""

    @property
    def last_answered_crawl(self) -> CrawlRecord | None:
        """The last crawl that got a page."""
        return next((crawl for crawl in reversed(self.crawls) if crawl.pages), None)

    @property
    def whole_incidents(self) -> list[Incident]:
        return [self.whole(number) for number in dict.fromkeys(part.number for part in self.incidents)]

    @property
    def unclosed(self) -> list[Incident]:
        """The whole incidents that are open, or are being healed by a repair."""
        return [incident for incident in self.whole_incidents if incident.status != "closed"]

    @property
    def waiting(self) -> list[Incident]:
        return [incident for incident in self.whole_incidents if incident.needs_person]

    @property
    def has_passed(self) -> bool:
        """Whether the last crawl passed its audit, and no earlier failure stands undisproved."""
        is_clean = self.audit is not None and not self.audit.findings
        return is_clean and not any(baseline.rejected for baseline in self.baselines.values())

    def parts(self, number: int) -> list[Incident]:
        """The parts of one incident, the main one first, and without the closed ones unless all are."""
        parts = [part for part in self.incidents if part.number == number]
        parts.sort(key=lambda part: (part.key == AUDIT, not part.needs_person, "item:" not in part.output))
        return [part for part in parts if part.status != "closed"] or parts

    def whole(self, number: int) -> Incident:
        """A copy of an incident's main part, with the most pressing status of all its parts."""
        parts = self.parts(number)
        return replace(parts[0], status=min((part.status for part in parts), key=get_args(IncidentStatus).index))

    def is_suspended(self, code: str) -> bool:
        """Whether the audit has stopped the healing of this version of the spider."""
        audit = self.incident(AUDIT)
        return audit is not None and audit.needs_person and audit.suspends == code

    def is_new_to(self, arguments: str) -> bool:
        """Whether all its audited crawls had other arguments."""
        return bool(self.baselines) and arguments not in self.baselines

    def has_field(self, output: str, field: str) -> bool:
        """Whether some item of a good crawl had a field."""
        tables = (baseline.usual.tables.get(output) for baseline in self.baselines.values())
        return any(table.fill_within(field) for table in tables if table)

    def may_lack(self, output: str, field: str) -> bool:
        """Whether some item of a good crawl did not have a field."""
        tables = (baseline.usual.tables.get(output) for baseline in self.baselines.values())
        return any(table.fill_within(field) < _ALWAYS_FILLED for table in tables if table)

    def output(self, name: str) -> Output:
        return self.outputs.setdefault(name, Output(output_kind(name)))

    def active(self, subject: Subject | None = None) -> list[Version]:
        """The versions in use, of one subject or of all."""
        return [
            version for version in self.versions if version.status == "active" and subject in (None, version.subject)
        ]

    def live(self, subject: Subject | None = None) -> list[Version]:
        """The versions that are in use or wait to be, of one subject or of all."""
        return [version for version in self.versions if version.is_live and subject in (None, version.subject)]

    @property
    def pending(self) -> list[Version]:
        """The versions that wait for approval."""
        return [version for version in self.versions if version.status == "pending"]

    @property
    def subjects(self) -> list[Subject]:
        """The subjects of its outputs, and all others that have a version."""
        return list(dict.fromkeys([*map(Subject, self.outputs), *(version.subject for version in self.versions)]))

    @property
    def is_troubled(self) -> bool:
        """Whether an incident is open, or is being healed by a repair."""
        return any(incident.status != "closed" for incident in self.incidents)

    def for_a_thread(self) -> State:
        """A copy that stays as it is while later pages add to this one's lists."""
        lists = {"versions": [*self.versions], "incidents": [*self.incidents], "layouts": [*self.layouts]}
        return replace(self, outputs={**self.outputs}, baselines={**self.baselines}, **lists)

    def version(self, number: int | None) -> Version | None:
        return next((version for version in self.versions if version.number == number), None)

    def incident(self, key: str) -> Incident | None:
        return next((incident for incident in self.incidents if incident.key == key), None)

    def add_crawl(self, record: CrawlRecord) -> None:
        """Note a crawl. One that reports twice adds up."""
        earlier = next((crawl for crawl in self.crawls if crawl.id == record.id), None)
        if earlier is None:
            self.crawls.append(replace(record))
        else:
            earlier.pages = dict(Counter(earlier.pages) + Counter(record.pages))
            earlier.items = (earlier.items or 0) + (record.items or 0)

    def add_items(self, healthy: int, rejected: int) -> None:
        # Old crawls fade, so that the usual share of rejected items follows the project's pipelines.
        self.healthy_items = self.healthy_items // (2 if healthy else 1) + healthy
        self.rejected_items = self.rejected_items // (2 if healthy else 1) + rejected

    def blobs(self) -> set[str]:
        """The names of all the blobs that it refers to."""
        names = {version.blob for version in self.versions} | {layout.plan for layout in self.layouts}
        for ref in self._sample_refs():
            names.update((ref.page, ref.labels, ref.uncorrected, ref.accepted))
        return names - {""}

    def _sample_refs(self) -> Iterator[SampleRef]:
        for version in self.versions:
            yield from version.samples
        for incident in self.incidents:
            yield from incident.stored_pages
        for layout in self.layouts:
            yield from layout.samples
        for kept in self.unlearned:
            yield from (*kept.samples, *kept.bare)
        yield from self.change.pages if self.change else ()

    def trim(self) -> None:
        """Keep the state, and so the store, bounded."""
        for subject in self.subjects:
            self._retire_surplus(subject)
        self._drop_oldest_inactive_versions()
        ranked = sorted(self.incidents, key=lambda incident: (incident.status != "closed", incident.number))
        self.incidents = sorted(ranked[-_MOST_INCIDENTS:], key=lambda incident: incident.number)
        self.crawls = self.crawls[-_MOST_CRAWLS:]
        self.layouts = self.layouts[-_MOST_LAYOUTS:]
        keys = {layout.key for layout in self.layouts}
        self.proofs = [proof for proof in self.proofs if not keys.isdisjoint(proof.layouts)][-_MOST_PROOFS:]
        self.unlearned = [kept for kept in self.unlearned if kept.samples][-MOST_OUTPUTS:]
        self.baselines = dict(list(self.baselines.items())[-_MOST_BASELINES:])
        self.accepted = self.accepted[-_MOST_ACCEPTED:]
        self.setbacks = self.setbacks[-_MOST_SETBACKS:]
        self.walls = self.walls[-_MOST_WALLS:]
        self.change = self.change if self.is_troubled else None
        self._drop_versions_without_a_layout()

    def _retire_surplus(self, subject: Subject) -> None:
        """The oldest go first. The newest that a spider or person taught stays: repairs are measured against it."""
        active = self.active(subject)
        surplus = max(len(active) - _MOST_ACTIVE, 0)
        newest_taught = [version for version in active if not version.is_repair][-1:]
        dispensable = [version for version in active if version not in newest_taught]
        for version in dispensable[:surplus]:
            version.status = "retired"

    def _drop_oldest_inactive_versions(self) -> None:
        dropped = []
        for status in ("retired", "rolled back", "pending"):
            dropped += [version.number for version in self.versions if version.status == status][:-_MOST_INACTIVE]
        self.versions = [version for version in self.versions if version.number not in dropped]

    def _drop_versions_without_a_layout(self) -> None:
        """What heals an output through its queries, its page or its JSON is of no use without their layout."""
        codes = {code for layout in self.layouts for code in (layout.code, *layout.heirs)}
        needed = {version.subject for version in self.versions if version.subject.is_direct or version.code in codes}
        self.versions = [version for version in self.versions if version.subject in needed]
