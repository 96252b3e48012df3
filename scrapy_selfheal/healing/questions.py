"""Whether a page that differs shows a change of the site. It does when pages that used to work no longer do."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ..changes import Change
from ..checks.devices import devices_met
from ..checks.loops import SURPLUS, strays_for
from ..checks.lost_data import lost_paths
from ..checks.odd_texts import given_in, orders_in
from ..data.documents import PageData
from ..data.figures import Figures
from ..data.model import DataProfile
from ..data.nodes import fits, values_at
from ..data.paths import Path, path_digest, starts_with
from ..model.diagnosis import Diagnosis
from ..model.finding import Finding
from ..model.history import History, StoredVersion
from ..model.knowledge import Knowledge
from ..model.known import is_restyled, new_names
from ..model.layouts import is_misheaded
from ..model.page import Page
from ..model.restoration import Restoration
from ..outputs import Subject, output_kind
from ..page.text import digest
from ..page.tree import whole_text
from ..policy import SEVERAL_NAMES
from ..proof.model import Proof
from ..reads.model import chains_of
from ..reads.replay import ReadStatus, Replay
from ..store.state import Layout, State
from ..wrapper.model import FieldModel, Wrapper
from .recheck_order import most_telling_first

_PROBED_SCOPES = 30  # of one read: enough to tell whether most of a list's records still serve it
_BROKEN = frozenset({ReadStatus.LOST, ReadStatus.FEWER})
_HALF = 0.5
_MANY_NAMES = 2 * SEVERAL_NAMES  # that must be gone from a template in which some usual reads still work
_MOST_READS = 0.75  # the share of the usual reads that are broken in another template
_FEW_CAPTIONS = 3  # fewer do not show that a page has other words
_KNOWN_CAPTIONS = 0.25  # the share of a page's captions, above which it has the old words

_Field = tuple[Wrapper, FieldModel]


@dataclass(frozen=True)
class Question:
    """What is wrong with a page, as something that other pages can be asked."""

    layout: Layout
    broken: frozenset[int]  # the keys of reads, or digests of paths or fields
    works: Callable[[Page], bool]  # whether a page is free of the trouble
    shows: Callable[[Page], bool]  # whether an old page had what is in question
    is_usual: bool = True  # every healthy page has that, so any page that works is an answer
    is_other_template: bool = False
    proof: Proof | None = None  # whose translation does not fit the page
    fields: Collection[str] = ()  # that would be healed

    @property
    def may_cost_links(self) -> bool:
        return any(output_kind(name) == "request" for name in self.layout.filled)


def _any_page(page: Page) -> bool:
    return True


def _no_page(page: Page) -> bool:
    return False


def has_repair(state: State, histories: Mapping[Subject, History], page: Page) -> bool:
    """Whether a page is of a change that has been repaired, and is not over.

    A person's repair always counts. One of ours counts only where no proof is stored, as that would tell.
    """
    changes = {incident.key for incident in state.incidents if incident.status != "closed"}
    for history in histories.values():
        for stored in (*history.versions, *history.rejected):
            is_ours_in_use = stored.version.is_repair and stored.version.incident in changes and not state.proofs
            if (stored.from_labels or is_ours_in_use) and _is_repair_of(stored, page):
                return True
    return False


def _is_repair_of(repair: StoredVersion, page: Page) -> bool:
    if repair.moves:
        return fits(repair.moves, page.read_data())
    return page.is_markup and repair.has_classes_of(page)


# Reads


def _troubles(layout: Layout, page: Page) -> dict[int, ReadStatus]:
    """By key, the reads that do not give what they used to."""
    replay = Replay(layout, page.root, _PROBED_SCOPES)
    return {key: replay.status(key) for key in replay.reads if _is_in_trouble(replay, key)}


def _is_in_trouble(replay: Replay, key: int) -> bool:
    """A read that most of a page's records still serve is not."""
    status = replay.status(key)
    if status is ReadStatus.SAME or not replay.reads[key].usual.results:
        return False
    if status is ReadStatus.FEWER:
        return not _gives_most(replay, key)
    return status is not ReadStatus.ABSENT or not replay[key].gives_any


def _gives_most(replay: Replay, key: int) -> bool:
    usual, here = replay.reads[key].usual, replay[key].observed()
    has_enough = replay[key].is_only_short or here.results >= _HALF * min(usual.widths, default=0)
    return here.least_fill >= _HALF * usual.least_fill and has_enough


def of_reads(layout: Layout, page: Page, keys: Collection[int] = ()) -> Question | None:
    """About the reads that are broken; or else about those with these keys. None if the page shows nothing amiss."""
    troubles = _troubles(layout, page)
    broken = {key: status for key, status in troubles.items() if status in _BROKEN}
    asked = broken or {key: status for key, status in troubles.items() if key in keys}
    if not asked:
        return None
    if ReadStatus.ABSENT in asked.values():
        return _of_optional_reads(layout, page, frozenset(asked))
    return _of_usual_reads(layout, page, asked)


def _of_usual_reads(layout: Layout, page: Page, broken: Mapping[int, ReadStatus]) -> Question:
    def gives(other: Page) -> bool:
        replay = Replay(layout, other.root, _PROBED_SCOPES)
        return all(replay[key].gives_any for key in broken)

    def works(other: Page) -> bool:
        return gives(other) and _troubles(layout, other).items().isdisjoint(broken.items())

    is_other = _is_another_template(layout, page, broken)
    return Question(layout, frozenset(broken), works, gives, is_other_template=is_other)


def _of_optional_reads(layout: Layout, page: Page, keys: frozenset[int]) -> Question:
    def gives(other: Page) -> bool:
        replay = Replay(layout, other.root, _PROBED_SCOPES)
        return any(replay[key].gives_any for key in keys)

    is_other = _is_another_template(layout, page, ())
    return Question(layout, keys, gives, gives, is_usual=False, is_other_template=is_other)


def _is_another_template(layout: Layout, page: Page, broken: Collection[int]) -> bool:
    """Whether more is new than a few states of a record explain. The frame around the content may have stayed."""
    gone = layout.usual_names - page.names
    if min(len(gone), len(new_names([layout], page))) < SEVERAL_NAMES:
        return False
    usual = [read for read in layout.reads if read.usual.least_fill]
    lost = sum(read.key in broken for read in usual)
    if lost == len(usual) or gone == layout.usual_names:
        return True
    return len(gone) >= _MANY_NAMES and (is_restyled(layout, page) or lost >= _MOST_READS * len(usual))


def of_template(layout: Layout, page: Page) -> Question | None:
    """For a page in a new template on which no read is broken. One that gives nothing may be, and no page shows it."""
    troubles = _troubles(layout, page)
    if not troubles or not is_restyled(layout, page):
        return None

    def works(other: Page) -> bool:
        return not is_restyled(layout, other)

    return Question(layout, frozenset(troubles), works, _any_page, is_other_template=True)


def of_words(layout: Layout, page: Page) -> Question | None:
    """For a page whose captions are all new, as in another language."""

    def works(other: Page) -> bool:
        captions = other.captions
        return len(captions) < _FEW_CAPTIONS or len(captions & layout.captions) > _KNOWN_CAPTIONS * len(captions)

    if not layout.captions or works(page):
        return None
    return Question(layout, frozenset(_troubles(layout, page)), works, _any_page)


def of_devices(layout: Layout, misleading: Sequence[Change]) -> Question | None:
    """For a page whose queries give something else, such as the placeholders of images."""
    devices = frozenset(change.kind.code for change in misleading if not change.read and not change.can_be_corrected)

    def works(other: Page) -> bool:
        return devices.isdisjoint(devices_met(layout, other, Replay(layout, other.root)))

    return Question(layout, frozenset(map(digest, devices)), works, _any_page) if devices else None


def of_figures(layout: Layout, columns: Collection[Figures]) -> Question:
    """For a page on which no text of some columns has its old form."""

    def has_old_form(column: Figures, other: Page, replay: Replay) -> bool:
        given = given_in(column, other, replay)
        return any(column.knows(one.shape) for one in given) and not orders_in(column, given, other.code).is_in_doubt

    def works(other: Page) -> bool:
        replay = Replay(layout, other.root)
        return all(has_old_form(column, other, replay) for column in columns)

    return Question(layout, frozenset(digest(str(column.place)) for column in columns), works, works)


def of_strays(diagnosis: Diagnosis, state: State) -> Question | None:
    """For a page whose loops match more than their records. That is a change only if it is so on known pages too."""
    layout = diagnosis.layout
    loops = frozenset(change.read.key for change in diagnosis.changes if change.read and change.kind == SURPLUS)

    def works(other: Page) -> bool:
        found = strays_for(Replay(layout, other.root), other.code, state)
        return loops.isdisjoint(strays.loop.key for strays in found)

    return Question(layout, loops, works, _any_page) if loops else None


# JSON


def of_paths(diagnosis: Diagnosis, page: Page) -> Question:
    """About the lost paths that every old page had; or else about the commonest of the lost ones."""
    layout, lost, profile = diagnosis.layout, diagnosis.lost, diagnosis.layout.data
    assert profile is not None
    required, commonest = profile.required.intersection(lost), _commonest(lost, profile)

    def gives(other: Page) -> bool:
        has = partial(_has_path, other.read_data())
        return all(map(has, required)) if required else any(map(has, commonest))

    def works(other: Page) -> bool:
        _, its_lost = lost_paths([layout], other) or (layout, ())
        return gives(other) and required.isdisjoint(its_lost)

    least_new_names = 1 if len(lost) == 1 else SEVERAL_NAMES  # one key may have held it all
    is_other = _is_most_of(profile, lost) and len(new_names([layout], page)) >= least_new_names
    return Question(layout, frozenset(map(path_digest, lost)), works, gives, bool(required), is_other)


def _commonest(paths: Sequence[Path], profile: DataProfile) -> list[Path]:
    """A rare key may be absent by chance beside one that was renamed. A page that has it shows nothing of that."""
    counts = {path: profile.by_path[path].count for path in paths}
    return [path for path, count in counts.items() if count >= _HALF * max(counts.values())]


def _has_path(data: PageData, path: Path) -> bool:
    return any(True for _ in values_at(data, path, {}))


def _is_most_of(profile: DataProfile, lost: Sequence[Path]) -> bool:
    gone = [need for need in profile.leaves if any(starts_with(need.path, path) for path in lost)]
    return len(gone) > _HALF * len(profile.leaves)


# Callbacks without reads


def of_wrappers(layout: Layout, page: Page, wrappers: Sequence[Wrapper], fields: Collection[str]) -> Question:
    """The places that its wrappers know stand in for a callback's reads. `fields` are those in question, or none."""
    asked = _asked_fields(wrappers, fields)
    spelled = layout.usual_names & page.code.classes

    def gives(other: Page) -> bool:
        return all(model.name in other.extraction(wrapper).places for wrapper, model in asked)

    def works(other: Page) -> bool:
        return all(_is_in_its_place(field, other) for field in asked) and spelled <= other.names

    shows = _no_page if works(page) else gives  # where nothing that we can see is amiss, no known page can tell
    is_usual = all(model.required for _, model in asked)
    broken = frozenset(digest(model.name) for _, model in asked)
    return Question(layout, broken, works, shows, is_usual, is_restyled(layout, page))


def _asked_fields(wrappers: Sequence[Wrapper], names: Collection[str]) -> list[_Field]:
    """Those with these names, or else the required ones."""
    fields = [(wrapper, model) for wrapper in wrappers for model in wrapper.present]
    named = [(wrapper, model) for wrapper, model in fields if model.name in names]
    return named or [(wrapper, model) for wrapper, model in fields if model.required]


def _is_in_its_place(field: _Field, page: Page) -> bool:
    wrapper, model = field
    found = page.extraction(wrapper)
    return bool(found.places.get(model.name)) and model.name not in (*found.odd, *found.misheaded)


# Which question a page raises


def of_page(diagnosis: Diagnosis, page: Page, wrappers: Sequence[Wrapper]) -> Question | None:
    """Before anything is tried. None if only a search of the page can show whether something is amiss."""
    layout = diagnosis.layout
    if diagnosis.lost:
        question = of_paths(diagnosis, page)
        return question if question.is_usual else None
    if not layout.reads:
        is_asked = diagnosis.is_changed and not diagnosis.has_only_moved_columns
        return of_wrappers(layout, page, wrappers, ()) if is_asked else None
    return (
        of_reads(layout, page)
        or of_template(layout, page)
        or of_words(layout, page)
        or of_devices(layout, diagnosis.misleading)
    )


def _of_edits(
    diagnosis: Diagnosis,
    page: Page,
    wrappers: Sequence[Wrapper],
    findings: Sequence[Finding],
    keys: Collection[int],
) -> Question:
    """Once a search of the page has found something to heal. `keys` are those of the reads that it would serve."""
    layout, fields = diagnosis.layout, {name for finding in findings for name in _healed_or_proposed(finding)}
    if diagnosis.lost:
        question: Question | None = of_paths(diagnosis, page)
    else:
        question = of_reads(layout, page, keys) if layout.reads else None
    return replace(question or of_wrappers(layout, page, wrappers, fields), fields=fields)


def _healed_or_proposed(finding: Finding) -> set[str]:
    return finding.proposed_fields.union(finding.edited_fields)


def of_restoration(diagnosis: Diagnosis, page: Page, restoration: Restoration, known: Knowledge) -> Question:
    """About the reads that give something else on the restored page."""
    layout = diagnosis.layout
    if restoration.made_by == ("trimmed",) and (question := of_strays(diagnosis, known.state)):
        return question
    real, restored = Replay(layout, page.root), Replay(layout, page.with_html(restoration.html or page.html).root)

    def texts(replay: Replay, key: int) -> list[str]:
        return list(map(whole_text, replay[key].results))

    keys = [key for key in real.reads if texts(real, key) != texts(restored, key)]
    return _of_edits(diagnosis, page, known.taught(layout.filled), restoration.findings, keys)


def of_filling_in(diagnosis: Diagnosis, page: Page, findings: Sequence[Finding], known: Knowledge) -> Question:
    """About the reads behind the fields that would be filled in."""
    sources: set[int] = set()
    for finding in findings:
        for stored in known.history_of(finding.output).taught:
            sources.update(*(stored.version.sources.get(name, ()) for name in _healed_or_proposed(finding)))
    keys = chains_of({read.key: read for read in diagnosis.layout.reads}, sources)
    return _of_edits(diagnosis, page, known.taught({finding.output: None for finding in findings}), findings, keys)


def has_moved_columns(diagnosis: Diagnosis, page: Page, known: Knowledge) -> bool:
    """Whether all that is wrong with a page is that some columns have other headers. That is pure form."""
    if diagnosis.broken or diagnosis.lost or not page.is_markup:
        return False
    return diagnosis.layout.usual_names <= page.names and is_misheaded(page, known.taught(diagnosis.layout.filled))


def of_misfit(layout: Layout, proof: Proof, lacks: Callable[[Page], Collection[int]], page: Page) -> Question:
    """For a page of a repaired change on which the repair `lacks` some reads. That may be a second change."""
    broken = frozenset(lacks(page))
    return Question(layout, broken, lambda other: broken.isdisjoint(lacks(other)), _any_page, proof=proof)


def differing(pages: Sequence[Page], layouts: Sequence[Layout], question: Question) -> list[Page]:
    """Old pages in the order in which to fetch them again. It is empty if none has what is in question."""
    return most_telling_first(pages, layouts, question.shows)
