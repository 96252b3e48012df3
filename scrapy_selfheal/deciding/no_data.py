"""Pages without records: those that stand in for the content, those of other kinds, and those that we cannot read."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from ..changes import ChangeKey
from ..model.finding import Doubt, Finding, Verdict
from ..model.history import StoredWrapper
from ..model.page import Page
from ..page.fingerprints import resemblance
from ..page.text import digest
from ..page.tree import PageTree, TextRef
from ..policy import LASTING, LONG_RUN, RUN, SAME_LAYOUT, SAME_PAGE, SEEN_PAGES
from ..privacy import masked
from ..recovery.outcome import Recovered
from ..store.stand_ins import (
    BLOCKS,
    CONSENT_OR_CHECK,
    CONSENT_WALL,
    EMPTY,
    EMPTY_OR_NOT_FOUND,
    FILLED_BY_SCRIPT,
    LOGIN_FORM,
    NO_RESULTS,
    NOT_FOUND,
    ROBOT_CHECK,
)
from ..store.state import State
from ..wrapper.model import Wrapper
from .case import Case
from .emptied import awaits_a_script, has_empty_box

_CHALLENGE = re.compile(
    r"captcha|(are|not) (you )?a (ro)?bot|you are (a )?(human|person)|checking your browser|just a moment"
    r"|unusual traffic|access denied|too many requests|enable (javascript|cookies)",
    re.IGNORECASE,
)
_CHALLENGE_MARKUP = re.compile(r"captcha|cf-chl|challenge-(form|platform)|turnstile", re.IGNORECASE)
_CONSENT_MARKUP = re.compile(r"consent|cookie|gdpr|\bcmp\b", re.IGNORECASE)
_NOT_FOUND = re.compile(
    r"^\W*(error\W*)?404(\W*error)?\W*$|^\W*(\w+\W+){0,3}not found\W*$|\b(could|can)(n.t| ?not) (find|be found)\b"
    r"|\b(no longer|does(n.t| not)) exists?\b|\bis no longer available\b",
    re.IGNORECASE,
)
_NO_RESULTS = re.compile(r"^\W*(sorry\W+)?((no|0) (results|matches)\b|nothing (was )?found)", re.IGNORECASE)
_HEADLINE_TAGS = ("title", "h1", "h2", "p", "label")
_LONGEST_HEADING = 80  # characters, beyond which a text is no notice
_CHALLENGE_HEADLINES, _NOT_FOUND_HEADLINES = 6, 3  # the first of a page, which say what it is
_LOGIN_PAGE_TEXTS = 20  # from which a form for signing in stands beside some content
_NOTICE = 2  # pairs of parent and child
_MOST_SUGGESTED = 0.6  # the share of a page's usual records, from which they are more than suggestions
_WALL_TEXT = 1200  # characters, beyond which a page that speaks of robots or signing in has content too
_THIN_PAGE = 12  # strings, below which a page is little more than a notice
_LEAST_ROOM, _AMPLE_ROOM = 6, 20  # unknown texts: no records hide in so few, and any may in more


def obstacle(tree: PageTree) -> str | None:
    """What a page is, if it stands in for the content."""
    # These two often come with suggestions that look just like records, so their length says nothing.
    heading = _heading(tree) or ""
    if len(heading) < _LONGEST_HEADING and _NOT_FOUND.search(heading):
        return NOT_FOUND
    if _NO_RESULTS.search(heading):
        return NO_RESULTS
    texts = _content(tree)
    return _short_obstacle(tree, len(texts)) if sum(map(len, texts)) <= _WALL_TEXT else None


def _heading(tree: PageTree) -> str | None:
    return next((tree.whole(node).text for node, tag in enumerate(tree.tags) if tag == "h1"), None)


def _short_obstacle(tree: PageTree, texts: int) -> str | None:
    headlines = [text.text for text in tree.texts if tree.tags[text.node] in _HEADLINE_TAGS]
    if any(map(_CHALLENGE.search, headlines[:_CHALLENGE_HEADLINES])):
        return ROBOT_CHECK
    if any(map(_CHALLENGE_MARKUP.search, set(tree.classes))):
        return ROBOT_CHECK
    if texts < _LOGIN_PAGE_TEXTS and _asks_for_a_password(tree):
        return LOGIN_FORM
    if texts < _THIN_PAGE and any(map(_NOT_FOUND.search, headlines[:_NOT_FOUND_HEADLINES])):
        return NOT_FOUND
    return None


def _asks_for_a_password(tree: PageTree) -> bool:
    inputs = (node for node, tag in enumerate(tree.tags) if tag == "input" and not tree.boilerplate[node])
    return any(tree.elements[node].get("type") == "password" for node in inputs)


def is_wall(page: Page, state: State) -> str | None:
    """What a page is, if it stands in for the content, or if many addresses have given just this page."""
    return wall_kind(page) if state.walls and page.content in state.walls else obstacle(page.tree)


def is_wall_by_repetition(page: Page, state: State) -> bool:
    """Whether only its repetition tells that a page is a wall. It may as well be a break that we cannot heal."""
    return bool(state.walls) and page.content in state.walls and not obstacle(page.tree)


def wall_kind(page: Page) -> str:
    """What a page is that many addresses give. Its words may be in any language, so its mark-up has to tell."""
    if kind := obstacle(page.tree) or _wall_by_markup(page):
        return kind
    scripts = sum(len(script.text or "") for script in page.root.iter("script"))
    return FILLED_BY_SCRIPT if scripts > len(page.text) else EMPTY_OR_NOT_FOUND


def _wall_by_markup(page: Page) -> str | None:
    tree = page.tree
    nodes = [node for node, is_boilerplate in enumerate(tree.boilerplate) if not is_boilerplate]
    names = " ".join(tree.attribute(node, name) for node in nodes for name in ("class", "id", "action", "src"))
    if _CHALLENGE_MARKUP.search(names):
        return ROBOT_CHECK
    if _CONSENT_MARKUP.search(names + page.url):
        return CONSENT_WALL
    if any(tree.tags[node] in ("button", "iframe") or tree.attribute(node, "type") == "submit" for node in nodes):
        return CONSENT_OR_CHECK
    return None


def is_empty_list(page: Page, wrappers: Iterable[Wrapper]) -> bool:
    """Whether a page is a known list without any record: it has a usual title, and at most a notice that is new."""
    return any(_is_only_the_frame(page, wrapper) for wrapper in wrappers if wrapper.records is not None)


def _is_only_the_frame(page: Page, wrapper: Wrapper) -> bool:
    new_markup = page.skeleton - wrapper.skeleton
    if len(new_markup) > _NOTICE:
        return False
    heading = _heading(page.tree)
    return not new_markup or heading is None or digest(heading.lower()) in wrapper.template


def offers_suggestions(wrapper: Wrapper, tree: PageTree, recovered: Recovered) -> bool:
    """Whether a page says that it has no results, and what we found on it falls short of its usual records."""
    whole = all(model.name in recovered.found for model in wrapper.required)
    if wrapper.records is None or (whole and len(recovered.rows) >= _MOST_SUGGESTED * wrapper.records_per_page):
        return False
    return says_no_results(tree, wrapper.template)


def says_no_results(tree: PageTree, template: Collection[int]) -> bool:
    """Whether a page shows such a notice. One that is among the `template`'s texts waits for a script to show it."""
    shown = (text for text in tree.texts if not tree.hidden[text.node] and not tree.boilerplate[text.node])
    notices = (text.text for text in shown if len(text.text) < _LONGEST_HEADING and _NO_RESULTS.search(text.text))
    return any(digest(notice.lower()) not in template for notice in notices)


def is_thin(tree: PageTree) -> bool:
    return len(_content(tree)) < _THIN_PAGE


def _content(tree: PageTree) -> list[str]:
    return [text.text for text in tree.texts if not tree.boilerplate[text.node] or tree.tags[text.node] == "title"]


def _unknown_texts(wrapper: Wrapper, tree: PageTree) -> int:
    return sum(tree.class_path[text.node] not in wrapper.idle_paths for text in _shown(tree))


def _shown(tree: PageTree) -> list[TextRef]:
    return [text for text in tree.texts if not tree.boilerplate[text.node] and not tree.hidden[text.node]]


def _has_room_for_records(wrapper: Wrapper, tree: PageTree) -> bool:
    """Whether a page has enough text outside the known frame that its records could be hiding in it."""
    usual_values = len(wrapper.present) * wrapper.records_per_page
    return _unknown_texts(wrapper, tree) > max(_LEAST_ROOM, min(usual_values / 2, _AMPLE_ROOM))


def has_other_address(case: Case) -> bool:
    """Whether a page's URL is of a kind for which the spider rightly gives none of an output."""
    page, output, history = case.page, case.output, case.history
    if not history.knows_address(page) and page.url_kind in output.bare_kinds:
        return True
    if not output.url_patterns or page.url_pattern in output.url_patterns:
        return False
    # The callback may serve several kinds of page, and this output still works on its own kind.
    return not case.raised and case.progress.worked > 0 and _may_serve_other_kinds(case)


def _may_serve_other_kinds(case: Case) -> bool:
    if case.gave_anything or case.output.bare_kinds:
        return True
    is_well_known = any(stored.wrapper.pages >= SEEN_PAGES for stored in case.history.taught)
    return is_well_known and len(case.output.url_patterns) == 1


def is_like_a_bare_page(case: Case) -> bool:
    """Whether a page's mark-up is that of one for which the spider rightly gave none of an output."""
    if case.raised:
        return False
    skeleton = case.page.skeleton
    ours = max(resemblance(stored.wrapper.skeleton, skeleton) for stored in case.history.wrappers)
    bare = max((resemblance(other, skeleton) for other in case.output.bare_skeletons), default=0)
    return bare > max(ours, SAME_PAGE) or _has_a_layout_without(case)


def _has_a_layout_without(case: Case) -> bool:
    """Whether a page's class names are all those of a layout that never gave an output, and of none that did."""
    page, name = case.page, case.subject.output
    layouts = [layout for layout in case.state.layouts if layout.code == case.code.fingerprint and layout.is_markup]
    giving = [page.classes <= layout.classes for layout in layouts if name in layout.filled]
    if not giving or any(giving):
        return False
    return any(page.classes <= layout.classes and page.url_pattern in layout.url_patterns for layout in layouts)


def usual_page(content: int) -> ChangeKey:
    """How a state notes a page that many addresses gave in its first crawl."""
    return ChangeKey("usual page", detail=str(content))


def without_data(case: Case, kind: str) -> Finding:
    """The finding for a page that stands in for the content. `kind` says what it looks like."""
    page, history = case.page, case.history
    wrappers = [stored.wrapper for stored in history.wrappers]
    is_usual = not case.state.crawls or usual_page(page.content) in case.state.accepted
    doubt = Doubt(RUN)
    if kind in (EMPTY, NO_RESULTS) and is_empty_list(page, wrappers):
        doubt = Doubt(LASTING, is_suspect=_had_records(case) and not _is_a_quiet_day(case, wrappers))
    elif kind not in BLOCKS and case.progress.worked and is_usual:
        doubt = Doubt(LASTING, is_suspect=False)  # dead links, which the first crawl met too
    return Finding(case.subject, Verdict.NO_DATA, incident="no data", doubt=doubt, detail=kind)


def _is_a_quiet_day(case: Case, wrappers: Collection[Wrapper]) -> bool:
    """Whether an empty list says that it is, or has kept its box and has nothing new to fill that."""
    if all(_has_a_notice(wrapper, case.page.tree) for wrapper in wrappers):
        return True
    return any(has_empty_box(case, wrapper) and not awaits_a_script(case, wrapper) for wrapper in wrappers)


def _has_a_notice(wrapper: Wrapper, tree: PageTree) -> bool:
    """Whether a page has a text in a place that the known pages did not have."""
    known = wrapper.idle_paths.union(*(model.class_paths for model in wrapper.fields))
    return any(tree.class_path[text.node] not in known for text in _shown(tree))


def _is_emptied(case: Case, wrapper: Wrapper) -> bool:
    """Whether a list's own box is empty, whatever other lists the page has."""
    return is_empty_list(case.page, [wrapper]) and has_empty_box(case, wrapper)


def nothing_found(case: Case, nearest: StoredWrapper) -> Finding:
    """The finding for a page on which neither the spider nor we find the records."""
    if _gave_its_other_outputs(case, nearest.wrapper):
        return Finding(case.subject)
    if case.progress.worked and not case.history.knows_address(case.page):
        return Finding(case.subject)
    if not _has_room_for_records(nearest.wrapper, case.page.tree) or _is_emptied(case, nearest.wrapper):
        return without_data(case, EMPTY)
    return Finding(
        case.subject,
        Verdict.FAILED,
        version=nearest.version,
        incident="failure",
        doubt=_doubt_of_failure(case),
        detail="no part of the page looks enough like its records" if case.policy.recovers else "recovery is off",
    )


def _gave_its_other_outputs(case: Case, wrapper: Wrapper) -> bool:
    """Whether the callback has worked, on a page that may well do without this output."""
    if case.is_silent or case.given:
        return False
    is_optional = case.output.kind == "request" and case.page.url_kind in case.output.bare_kinds
    return is_optional or resemblance(wrapper.skeleton, case.page.skeleton) >= SAME_LAYOUT


def _doubt_of_failure(case: Case) -> Doubt | None:
    """None if the page surely should have records."""
    if _had_records(case) or case.given.has_values:
        return None
    is_usual_address = bool(case.state.crawls) and case.history.knows_address(case.page)
    return Doubt(RUN if is_usual_address else LONG_RUN)


def _had_records(case: Case) -> bool:
    url = masked(case.page.url)
    return any(url in stored.wrapper.remembered for stored in case.history.wrappers)
