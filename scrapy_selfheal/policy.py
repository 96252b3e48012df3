"""The choices that a user can make about healing, and every threshold that decides a verdict."""

from __future__ import annotations

from dataclasses import dataclass

RECOVERY_LEVELS = ("off", "basic", "content", "multiscan", "full")

# Layouts
SEEN_PAGES = 3  # of one layout, after which a first crawl knows it well enough to set other pages beside it
SEVERAL_NAMES = 3  # class names or keys, that are more than a state of a record brings or takes away

# Fields
REQUIRED = 0.97  # the share of records that have a required field: a few labels of any sample are missed
PROVEN = 5  # records after which "always there" or "always of this form" is more than chance
CHANCE = 0.005  # the odds below which a whole page without an optional field is no accident
USUAL_CAPTION = 0.8  # the share of a field's values that had a caption, for it to be the field's own

# Overruling a spider
CONFIRMED = 0.99  # the confidence in a place that known records have confirmed
STRONG = 0.85  # the confidence needed to replace a value, or to add one to a page that is otherwise unchanged
REFUTED = 0.12  # the most that may speak for a value that we replace
SHORT_PAGE = 0.9  # below this share of its usual records, a page may have lost some
LONG_PAGE = 1.1  # above this share, the surplus is more likely adverts
MOST_ADVERTS = 0.25  # as a share of a page's records

# Recovery
WEAK_EVIDENCE = 0.15  # the chance of a field that we leave out, from which later pages are waited for
RIVAL = 0.1  # the least chance of a column that may be as good as the best
SAME_EVIDENCE = 0.25  # the most that any feature of two columns differs by, if only their order tells them apart
COMMON = 0.3  # the share of records with a field, from which a trace of it is worth a word
STEADY = 0.5  # the share of other pages with the same text at the same place, from which it is the site's frame
VARIED = 0.9  # the share of a field's values that differ, from which each record has its own

# Repairs
GUESS_PENALTY = 0.1  # a repair rests on our own guesses, so it must be clearly nearer than what was taught
MOST_GAPS = 0.02  # the share of required values that the paper's scans may miss on a page that we learn from
REJECTED_MARGIN = 0.3  # how far above the usual share of items that pipelines reject healed ones may be

# Pages without data
WALL_TEXT = 1200  # characters, beyond which a page that speaks of robots or signing in has content too
THIN_PAGE = 12  # strings, below which a page is little more than a notice

# Pages in a row
RUN = 3  # make a pattern: sites have single empty results and odd values
LONG_RUN = 12  # the same, where they may well be of a kind that the spider has no use for
LASTING = 50  # with unusual values: sales, sold-out runs and categories are shorter
SETTLED = 20  # that a repair heals, before a page that it does not fit counts as a new change

# A crawl as a whole
FIRST_CRAWL = 1000  # pages, after which a crawl that never ends counts as a later one
WALLED = 0.25  # the share of pages that are all one page, from which they are more than a few dead links

# Mark-up, as the resemblance of two skeletons
SAME_LAYOUT = 0.55  # pages of one layout differ in their optional parts
SAME_REPAIR = 0.7  # a second change often keeps the frame of the first, so belonging to a repair takes more
SAME_PAGE = 0.9  # nothing but the content differs
RESTYLED = 0.3  # the share of the usual names that is gone from a page whose names have all changed
KNOWN_PLACES = 0.5  # the share of fields in known mark-up, below which a wrapper of ours is of another layout

# Learning
TAGS_PER_MB = 750  # of the pages that are learned from together, in a megabyte of memory
MOST_TAGS = 400 * TAGS_PER_MB
LEAST_STORED_PAGES = 10  # with fewer allowed, nothing is left to be learned from them later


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
        return self.most_stored_pages >= LEAST_STORED_PAGES

    @property
    def matches_slots(self) -> bool:
        """Only slot matching gives the confidence that overruling a spider needs."""
        return self.recovery == "full"
