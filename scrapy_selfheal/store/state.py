"""What is stored about a page type. This is the store's format: fields may be added with defaults, never changed."""

from __future__ import annotations

from collections import Counter
from datetime import UTC, datetime
from typing import Any, Literal

from msgspec import Struct

from ..wrapper.suggestions import Suggestion

LearnedFrom = Literal["spider", "examples", "repair", "label"]
IncidentKind = Literal["change", "failure", "content", "no data"]
Action = Literal["filled", "replaced", "removed", "gone", "unsure", "kept"]

_MOST_ACTIVE = 8  # for each output
_MOST_INACTIVE = 6
_MOST_INCIDENTS = 20
_MOST_CRAWLS = 50
MOST_OUTPUTS = 16


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class SampleRef(Struct, frozen=True):
    url: str
    page: str  # blob names
    labels: str
    identity: int = 0


class Output(Struct, omit_defaults=True):
    """One kind of thing that a callback yields: items of a class, or requests for a callback."""

    kind: Literal["item", "request"]
    recipe: dict[str, Any] = {}  # what the Scrapy layer needs to make one
    blank: dict[str, Any] = {}  # its keys in order, packed, as they are when empty
    code: str = ""  # a hash of the spider's code that taught it
    named: list[str] = []  # the keys that this code spelt out
    skips: bool = False  # the spider passes over pages that have such records
    bare_kinds: list[str] = []  # kinds of URL that have none
    bare_skeletons: list[frozenset[int]] = []


class Version(Struct, omit_defaults=True, rename={"learned_from": "origin"}):
    number: int
    output: str
    learned_from: LearnedFrom
    status: Literal["active", "pending", "retired", "rolled back"]
    wrapper: str  # a blob name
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

    @property
    def is_repair(self) -> bool:
        return self.learned_from in ("repair", "label")


class FieldReport(Struct, omit_defaults=True):
    action: Action
    old: list[str] = []
    new: list[str] = []
    confidence: float | None = None
    reason: str = ""
    change: str = ""  # the change in the page that explains the edit


class Incident(Struct, omit_defaults=True):
    number: int
    key: str  # the same in every worker that meets the same change
    output: str
    kind: IncidentKind
    status: Literal["open", "awaiting approval", "repaired", "closed"]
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

    @property
    def needs_person(self) -> bool:
        return self.status in ("open", "awaiting approval")


class CrawlRecord(Struct):
    id: str
    started: str
    pages: dict[str, int]  # by verdict


class State(Struct):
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

    @property
    def name(self) -> str:
        return f"{self.spider}/{self.callback}" + (f"@{self.site}" if self.site else "")

    def output(self, name: str) -> Output:
        return self.outputs.setdefault(name, Output("request" if name.startswith("request:") else "item"))

    def active(self, output: str | None = None) -> list[Version]:
        return [each for each in self.versions if each.status == "active" and output in (None, each.output)]

    def version(self, number: int | None) -> Version | None:
        return next((each for each in self.versions if each.number == number), None)

    def incident(self, key: str) -> Incident | None:
        return next((each for each in self.incidents if each.key == key), None)

    def add_crawl(self, record: CrawlRecord) -> None:
        """A crawl that reports twice adds up."""
        earlier = next((each for each in self.crawls if each.id == record.id), None)
        if earlier is None:
            self.crawls.append(record)
        else:
            earlier.pages = dict(Counter(earlier.pages) + Counter(record.pages))

    def add_items(self, healthy: int, rejected: int) -> None:
        # Old crawls fade, so that the usual share of rejected items follows the project's pipelines.
        self.healthy_items = self.healthy_items // (2 if healthy else 1) + healthy
        self.rejected_items = self.rejected_items // (2 if healthy else 1) + rejected

    def blobs(self) -> set[str]:
        samples = [sample for version in self.versions for sample in version.samples]
        samples += [sample for each in self.incidents for sample in (each.sample, each.before) if sample]
        return {version.wrapper for version in self.versions} | {name for s in samples for name in (s.page, s.labels)}

    def trim(self) -> None:
        """Keep the state, and so the store, bounded."""
        for output in self.outputs:
            active = self.active(output)
            # The newest version that a spider or person taught is what repairs are measured against.
            taught = [each for each in active if not each.is_repair][-1:]
            for version in [each for each in active if each not in taught][: max(len(active) - _MOST_ACTIVE, 0)]:
                version.status = "retired"
        dropped = []
        for status in ("retired", "rolled back", "pending"):
            dropped += [each.number for each in self.versions if each.status == status][:-_MOST_INACTIVE]
        self.versions = [each for each in self.versions if each.number not in dropped]
        ranked = sorted(self.incidents, key=lambda each: (each.status != "closed", each.number))
        self.incidents = sorted(ranked[-_MOST_INCIDENTS:], key=lambda each: each.number)
        self.crawls = self.crawls[-_MOST_CRAWLS:]
