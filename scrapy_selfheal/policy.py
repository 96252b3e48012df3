"""The choices that a user can make about healing, and the thresholds that several modules share."""

from __future__ import annotations

from dataclasses import dataclass

RECOVERY_LEVELS = ("off", "basic", "content", "multiscan", "full")

# Layouts
SEEN_PAGES = 3  # of one layout, after which what they all had is usual, and other pages can be set beside them
SEVERAL_NAMES = 3  # class names or keys, that are more than a state of a record brings or takes away
RESTYLED = 0.3  # the share of the usual names that is gone from a page whose names have all changed
KNOWN_PLACES = 0.5  # the share of fields in known mark-up, below which a wrapper of ours is of another layout

# Fields
REQUIRED = 0.97  # the share of records that have a required field: a few labels of any sample are missed
PROVEN = 5  # records after which "always there" or "always of this form" is more than chance
USUAL_CAPTION = 0.8  # the share of a field's values that had a caption, for it to be the field's own

# Overruling a spider
CONFIRMED = 0.99  # the confidence in a place that known records have confirmed
STRONG = 0.85  # the confidence needed to replace a value, or to add one to a page that is otherwise unchanged

# The number of records
SHORT_PAGE = 0.9  # below this share of its usual records, a page may have lost some
LONG_PAGE = 1.1  # above this share, the surplus is more likely adverts

# Pages in a row
RUN = 3  # make a pattern: sites have single empty results and odd values
LONG_RUN = 12  # make one where they may well be of a kind that the spider has no use for
LASTING = 50  # with unusual values: sales, sold-out runs and categories are shorter

# Mark-up, as the resemblance of two skeletons
SAME_LAYOUT = 0.55  # pages of one layout differ in their optional parts
SAME_PAGE = 0.9  # nothing but the content differs

# Learning
TAGS_PER_MB = 750  # of the pages that are learned from together, in a megabyte of memory
MOST_TAGS = 400 * TAGS_PER_MB  # learning never takes more memory than this
_LEAST_STORED_PAGES = 10  # with fewer allowed, nothing is left to be learned from them later


@dataclass(frozen=True)
class Thresholds:
    validate: float = 0.03
    recover: float = 0.8


@dataclass(frozen=True)
class Policy:
    recovery: str = "full"
    least_confidence: float = 0.7
    thresholds: Thresholds = Thresholds()
    approve_repairs: bool = False
    restores: bool = True
    most_rechecks: int = 3  # pages, for each page type and change
    required_fields: frozenset[str] = frozenset()
    key_fields: tuple[str, ...] = ()
    may_never_end: bool = False  # its requests come from a queue that outlasts it
    most_characters: int = 20_000_000
    most_json_characters: int = 100_000_000
    most_nodes: int = 300_000
    most_depth: int = 400
    most_seconds: float = 60.0
    most_stored_pages: int = 50  # of one page type
    most_page_types: int = 200  # in memory
    most_stored_page_types: int = 10_000
    learning_share: float = 0.1  # of a crawl's CPU time, for what no page needs yet
    most_tags_ahead: int = 40 * TAGS_PER_MB  # in the samples of one wrapper, if no page needs it yet
    most_tags: int = MOST_TAGS  # and if one does

    @property
    def recovers(self) -> bool:
        return self.recovery != "off"

    @property
    def learns_late(self) -> bool:
        return self.most_stored_pages >= _LEAST_STORED_PAGES

    @property
    def matches_slots(self) -> bool:
        """Only slot matching gives the confidence that overruling a spider needs."""
        return self.recovery == "full"
