"""Whether a page that differs shows a change of the site. It does when pages that used to work no longer do."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from ..changes import Change
from ..checks.devices import devices_met
from ..checks.lost_data import lost_paths
from ..data.nodes import fits, values_at
from ..data.paths import path_digest
from ..model.diagnosis import Diagnosis
from ..model.finding import Finding
from ..model.history import History
from ..model.knowledge import Knowledge
from ..model.known import is_restyled, names_of, new_names
from ..model.layouts import is_misheaded
from ..model.page import Page
from ..model.restoration import Restoration
from ..outputs import Subject, output_kind
from ..page.text import digest
from ..page.tree import whole_text
from ..policy import RUN
from ..proof.model import Proof
from ..reads.model import chains_of
from ..reads.replay import Replay, Status
from ..store.state import Layout, State
from ..wrapper.model import Wrapper

_PROBED_SCOPES = 30
_HALF = 0.5


@dataclass(frozen=True)
class Question:
    """What is wrong with a page, as something that other pages can be asked."""

    layout: Layout
    broken: frozenset[int]  # the keys of reads, or digests of paths or fields
    works: Callable[[Page], bool]
    shows: Callable[[Page], bool]  # whether an old page had what is in question
    is_usual: bool = True  # every healthy page has that, so any page that works is an answer
    is_other_template: bool = False
    proof: Proof | None = None  # whose translation does not fit the page
    fields: Collection[str] = ()  # that would be healed

    @property
    def may_cost_links(self) -> bool:
        return any(output_kind(name) == "request" for name in self.layout.filled)


def has_repair(state: State, histories: Mapping[Subject, History], page: Page) -> bool:
    """Whether a page is of a change that has been repaired, and is not over."""
    changes = {incident.key for incident in state.incidents if incident.status != "closed"}
    for history in histories.values():
        for repair in (*history.versions, *history.rejected):
            if not repair.version.is_repair or not (repair.from_labels or repair.version.incident in changes):
                continue
            if moves := repair.moves:
                is_its_page = fits(moves, page.read_data())
            else:
                is_its_page = page.is_markup and repair.has_classes_of(page)
            if is_its_page and (repair.from_labels or not state.proofs):
                return True
    return False


# Reads


def _troubles(layout: Layout, page: Page) -> dict[int, Status]:
    """The reads that do not give what they used to. One that most of a page's records still serve is not among them."""
    replay, troubles = Replay(layout, page.root, _PROBED_SCOPES), dict[int, Status]()
    for key, read in replay.reads.items():
        status = replay.status(key)
        if status is Status.FEWER and _gives_most(replay, key):
            continue
        if status is not Status.SAME and not (status is Status.ABSENT and replay[key].gives_any) and read.usual.results:
            troubles[key] = status
    return troubles


def _gives_most(replay: Replay, key: int) -> bool:
    usual, here = replay.reads[key].usual, replay[key].observed()
    has_enough = replay[key].is_only_short or here.results >= _HALF * min(usual.widths, default=0)
    return here.least_fill >= _HALF * usual.least_fill and has_enough


def of_reads(layout: Layout, page: Page, keys: Collection[int] = ()) -> Question | None:
    """About the reads that are broken; or else about those with these keys. None if the page shows nothing amiss."""
    troubles = _troubles(layout, page)
    broken: dict[int, Status] = {
        key: status for key, status in troubles.items() if status in (Status.LOST, Status.FEWER)
    }
    is_usual = bool(broken)
    if not broken:
        broken = {key: status for key, status in troubles.items() if key in keys}
        is_usual = Status.ABSENT not in broken.values()
    if not broken:
        return None

    def gives(other: Page) -> bool:
        replay = Replay(layout, other.root, _PROBED_SCOPES)
        return (all if is_usual else any)(replay[key].gives_any for key in broken)

    def works(other: Page) -> bool:
        theirs = _troubles(layout, other)
        return gives(other) and not (is_usual and any(theirs.get(key) is status for key, status in broken.items()))

    is_other = _is_another_template(layout, page, broken if is_usual else ())
    return Question(layout, frozenset(broken), works, gives, is_usual, is_other)


def _is_another_template(layout: Layout, page: Page, troubles: Collection[int]) -> bool:
    """Whether more is new than a few states of a record explain. The frame around the content may have stayed."""
    gone = layout.usual_names - page.names
    if min(len(gone), len(new_names([layout], page))) < RUN:
        return False
    usual = [read for read in layout.reads if read.usual.least_fill]
    if all(read.key in troubles for read in usual) or gone == layout.usual_names:
        return True
    is_most_read_anew = 4 * sum(read.key in troubles for read in usual) >= 3 * len(usual)
    return len(gone) >= 2 * RUN and (is_restyled(layout, page) or is_most_read_anew)


def of_template(layout: Layout, page: Page) -> Question | None:
    """For a page in a new template on which no read is broken. One that gives nothing may be, and no page shows it."""
    troubles = _troubles(layout, page)
    if not troubles or not is_restyled(layout, page):
        return None
    return Question(
        layout, frozenset(troubles), lambda other: not is_restyled(layout, other), lambda _: True, True, True
    )


def of_words(layout: Layout, page: Page) -> Question | None:
    """For a page whose captions are all new, as in another language."""

    def works(other: Page) -> bool:
        return len(other.captions) < RUN or 4 * len(other.captions & layout.captions) > len(other.captions)

    if not layout.captions or works(page):
        return None
    return Question(layout, frozenset(_troubles(layout, page)), works, lambda _: True)


def of_devices(layout: Layout, misleading: Sequence[Change]) -> Question | None:
    """For a page whose queries give something else, such as the placeholders of images."""
    devices = frozenset(change.kind.code for change in misleading if not change.read and not change.can_be_corrected)

    def works(other: Page) -> bool:
        return devices.isdisjoint(devices_met(layout, other, Replay(layout, other.root)))

    return Question(layout, frozenset(map(digest, devices)), works, lambda _: True) if devices else None


# JSON


def of_paths(diagnosis: Diagnosis, page: Page) -> Question:
    layout, lost, profile = diagnosis.layout, diagnosis.lost, diagnosis.layout.data
    assert profile is not None
    needed = [path for path in lost if path in profile.required]

    def gives(other: Page) -> bool:
        data = other.read_data()
        return (all if needed else any)(any(True for _ in values_at(data, path, {})) for path in needed or lost)

    def works(other: Page) -> bool:
        theirs = lost_paths([layout], other)
        return gives(other) and not (theirs and set(theirs[1]).intersection(needed))

    gone = [need for need in profile.leaves if any(need.path[: len(path)] == path for path in lost)]
    is_other = 2 * len(gone) > len(profile.leaves) and len(new_names([layout], page)) >= (1 if len(lost) == 1 else RUN)
    return Question(layout, frozenset(map(path_digest, lost)), works, gives, bool(needed), is_other)


# Callbacks without reads


def of_wrappers(layout: Layout, page: Page, wrappers: Sequence[Wrapper], fields: Collection[str]) -> Question:
    """The places that its wrappers know stand in for a callback's reads. `fields` are those in question, or none."""
    models = [(wrapper, model) for wrapper in wrappers for model in wrapper.present]
    asked = [pair for pair in models if pair[1].name in fields] or [pair for pair in models if pair[1].required]
    spelled = layout.usual_names & page.code.classes

    def gives(other: Page) -> bool:
        return all(model.name in other.extraction(wrapper).places for wrapper, model in asked)

    def works(other: Page) -> bool:
        found = ((other.extraction(wrapper), model.name) for wrapper, model in asked)
        is_known = all(own.places.get(name) and name not in (*own.odd, *own.misheaded) for own, name in found)
        return is_known and spelled <= other.names

    # Where nothing that we can see is amiss, no known page can tell.
    shows = gives if not works(page) else lambda _: False
    is_usual = all(model.required for _, model in asked)
    broken = frozenset(digest(model.name) for _, model in asked)
    return Question(layout, broken, works, shows, is_usual, is_restyled(layout, page))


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
    return Question(layout, broken, lambda other: broken.isdisjoint(lacks(other)), lambda _: True, proof=proof)


# Known pages


def differing(pages: Sequence[Page], layouts: Sequence[Layout], question: Question) -> list[Page]:
    """Old pages in the order in which to fetch them again: each shows the most that those before it do not.

    The first has what is in question. The list is empty if none has.
    """
    traits = {page: _traits(layouts, page) for page in pages}
    for page in pages[:2]:
        traits[page][page] = 0.35  # the newest are the likeliest to be there still, with the same records
    able = [page for page in pages if question.shows(page)]
    ordered: list[Page] = []
    shown: set[object] = set()
    while able and len(ordered) < len(pages):
        left = [page for page in (pages if ordered else able) if page not in ordered]
        best = max(left, key=lambda page: sum(weight for trait, weight in traits[page].items() if trait not in shown))
        ordered.append(best)
        shown.update(traits[best])
    return ordered


def _traits(layouts: Sequence[Layout], page: Page) -> dict[object, float]:
    """What a page can teach, each with its weight: a value above all, then a list, then that a value is absent."""
    traits: dict[object, float] = dict.fromkeys(names_of(page), 0.1 / max(len(names_of(page)), 1))
    for layout in layouts:
        replay = Replay(layout, page.root, _PROBED_SCOPES)
        for key in replay.reads:
            sizes = {min(len(group.results), 2) for group in replay[key].groups}
            traits |= {(key, 0): 0.2} if 0 in sizes else {}
            traits |= {(key, 1): 1.0} if sizes - {0} else {}
            traits |= {(key, 2): 0.3} if 2 in sizes else {}
            # A text without a digit may stand in for a figure, as '-' does.
            kinds = (
                any(map(str.isdigit, text)) for text in replay[key].results[:_PROBED_SCOPES] if isinstance(text, str)
            )
            traits |= {(key, "digit", kind): 0.4 for kind in kinds}
            # Where pages all have the same value, it may stand in a wrong place too.
            traits |= {(key, "text", str(text)): 0.15 for text in replay[key].results[:1] if isinstance(text, str)}
        for need in layout.data.leaves if layout.data else ():
            if any(value not in (None, "", []) for value in values_at(page.read_data(), need.path, {})):
                traits[need.path] = 1.0
    return traits
