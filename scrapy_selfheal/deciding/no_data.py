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
from ..page.tree import PageTree
from ..policy import LASTING, LONG_RUN, RUN, SAME_LAYOUT, SAME_PAGE, THIN_PAGE, WALL_TEXT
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
_LONGEST_HEADING = 80
_NOTICE = 2  # pairs of parent and child


def obstacle(page: PageTree) -> str | None:
    """What a page is, if it stands in for the content."""
    # These two often come with suggestions that look just like records, so their length says nothing.
    heading = next((page.whole(node).text for node, tag in enumerate(page.tags) if tag == "h1"), "")
    if len(heading) < _LONGEST_HEADING and _NOT_FOUND.search(heading):
        return NOT_FOUND
    if _NO_RESULTS.search(heading):
        return NO_RESULTS
    texts = _content(page)
    if sum(map(len, texts)) > WALL_TEXT:
        return None
    headlines = [text.text for text in page.texts if page.tags[text.node] in ("title", "h1", "h2", "p", "label")][:6]
    if any(map(_CHALLENGE.search, headlines)) or any(map(_CHALLENGE_MARKUP.search, set(page.classes))):
        return ROBOT_CHECK
    inputs = (
        page.elements[node] for node, tag in enumerate(page.tags) if tag == "input" and not page.boilerplate[node]
    )
    if len(texts) < 20 and any(each.get("type") == "password" for each in inputs):
        return LOGIN_FORM
    return NOT_FOUND if len(texts) < THIN_PAGE and any(map(_NOT_FOUND.search, headlines[:3])) else None


def is_wall(page: Page, state: State) -> str | None:
    """The same, also by what earlier pages have shown."""
    return wall_kind(page) if state.walls and page.content in state.walls else obstacle(page.tree)


def is_wall_by_repetition(page: Page, state: State) -> bool:
    """Whether only its repetition tells that a page is a wall. It may as well be a break that we cannot heal."""
    return bool(state.walls) and page.content in state.walls and not obstacle(page.tree)


def wall_kind(page: Page) -> str:
    """What a page is that many addresses give. Its words may be in any language, so its mark-up has to tell."""
    tree, scripts = page.tree, sum(len(script.text or "") for script in page.root.iter("script"))
    nodes = [node for node, is_boilerplate in enumerate(tree.boilerplate) if not is_boilerplate]
    names = " ".join(tree.attribute(node, name) for node in nodes for name in ("class", "id", "action", "src"))
    if kind := obstacle(tree):
        return kind
    if _CHALLENGE_MARKUP.search(names):
        return ROBOT_CHECK
    if _CONSENT_MARKUP.search(names + page.url):
        return CONSENT_WALL
    if any(tree.tags[node] in ("button", "iframe") or tree.attribute(node, "type") == "submit" for node in nodes):
        return CONSENT_OR_CHECK
    return FILLED_BY_SCRIPT if scripts > len(page.text) else EMPTY_OR_NOT_FOUND


def is_empty_list(page: Page, wrappers: Iterable[Wrapper]) -> bool:
    """Whether a page is a known list without any record: it has a usual title, and at most a notice that is new."""
    lists = [wrapper for wrapper in wrappers if wrapper.records is not None]
    if not lists:
        return False
    titles = [page.tree.whole(node).text.lower() for node, tag in enumerate(page.tree.tags) if tag == "h1"]
    return any(
        len(page.skeleton - wrapper.skeleton) <= _NOTICE
        and (not titles or digest(titles[0]) in wrapper.template or page.skeleton <= wrapper.skeleton)
        for wrapper in lists
    )


def offers_suggestions(wrapper: Wrapper, page: PageTree, recovered: Recovered) -> bool:
    """Whether a page says that it has no results, and what we found on it falls short of its usual records."""
    whole = all(model.name in recovered.found for model in wrapper.required)
    if wrapper.records is None or (whole and len(recovered.rows) >= 0.6 * wrapper.records_per_page):
        return False
    return says_no_results(page, wrapper.template)


def says_no_results(page: PageTree, template: Collection[int]) -> bool:
    """A page may always hold the notice, for a script to show. It is then among the `template`'s texts."""
    shown = (text for text in page.texts if not page.hidden[text.node] and not page.boilerplate[text.node])
    notices = (text.text for text in shown if len(text.text) < _LONGEST_HEADING and _NO_RESULTS.search(text.text))
    return any(digest(notice.lower()) not in template for notice in notices)


def is_thin(page: PageTree) -> bool:
    return len(_content(page)) < THIN_PAGE


def _content(page: PageTree) -> list[str]:
    return [text.text for text in page.texts if not page.boilerplate[text.node] or page.tags[text.node] == "title"]


def _unknown_texts(wrapper: Wrapper, page: PageTree) -> int:
    shown = (text for text in page.texts if not page.boilerplate[text.node] and not page.hidden[text.node])
    return sum(page.class_path[text.node] not in wrapper.idle_paths for text in shown)


def _has_room_for_records(wrapper: Wrapper, page: PageTree) -> bool:
    """Whether a page has enough text outside the known frame that its records could be hiding in it."""
    return _unknown_texts(wrapper, page) > max(6, min(len(wrapper.present) * wrapper.records_per_page / 2, 20))


def has_other_address(case: Case) -> bool:
    """Whether a page's URL is of a kind for which the spider rightly gives none of an output."""
    page, output, history = case.page, case.output, case.history
    if not history.knows_address(page) and page.url_kind in output.bare_kinds:
        return True
    is_unknown = bool(output.url_patterns) and page.url_pattern not in output.url_patterns
    # The callback may serve several kinds of page, and this output still works on its own kind.
    has_one_address = len(output.url_patterns) == 1 and any(old.wrapper.pages >= RUN for old in history.taught)
    is_shared = has_one_address or bool(case.gave_anything or output.bare_kinds)
    return is_unknown and not case.raised and case.progress.worked > 0 and is_shared


def is_like_a_bare_page(case: Case) -> bool:
    """Whether a page's mark-up is that of one for which the spider rightly gave none of an output."""
    skeleton = case.page.skeleton
    ours = max(resemblance(layout.wrapper.skeleton, skeleton) for layout in case.history.wrappers)
    bare = max((resemblance(other, skeleton) for other in case.output.bare_skeletons), default=0)
    return (bare > max(ours, SAME_PAGE) or _has_a_layout_without(case)) and not case.raised


def _has_a_layout_without(case: Case) -> bool:
    """Whether a page's class names are all those of a layout that never gave an output, and of none that did."""
    page, name = case.page, case.subject.output
    own = [old for old in case.state.layouts if old.code == case.code.fingerprint and old.is_markup]
    fitting = [old for old in own if page.classes <= old.classes and page.url_pattern in old.url_patterns]
    giving = [old for old in own if name in old.filled]
    return bool(fitting and giving) and not any(page.classes <= old.classes for old in giving)


def usual_page(content: int) -> ChangeKey:
    """How a state notes a page that many addresses gave in its first crawl."""
    return ChangeKey("usual page", detail=str(content))


def without_data(case: Case, kind: str) -> Finding:
    """The result for a page that stands in for the content. `kind` says what it looks like."""
    page, history = case.page, case.history
    wrappers = [layout.wrapper for layout in history.wrappers]
    is_usual = not case.state.crawls or usual_page(page.content) in case.state.accepted
    doubt = Doubt(RUN)
    if kind in (EMPTY, NO_RESULTS) and is_empty_list(page, wrappers):
        # Lists are empty on quiet days, and then mostly say so.
        has_notice = all(_unknown_texts(wrapper, page.tree) for wrapper in wrappers)
        doubt = Doubt(LASTING, is_suspect=_had_records(case) and not has_notice)
    elif kind not in BLOCKS and case.progress.worked and is_usual:
        doubt = Doubt(LASTING, is_suspect=False)  # dead links, which the first crawl met too
    return Finding(case.subject, Verdict.NO_DATA, incident="no data", doubt=doubt, detail=kind)


def nothing_found(case: Case, layout: StoredWrapper) -> Finding:
    """The result for a page on which neither the spider nor we find the records."""
    page, history = case.page, case.history
    is_alike = resemblance(layout.wrapper.skeleton, page.skeleton) >= SAME_LAYOUT
    is_optional = case.output.kind == "request" and page.url_kind in case.output.bare_kinds
    if not case.is_silent and not case.given and (is_alike or is_optional):
        return Finding(case.subject)  # the callback gave its other outputs
    if case.progress.worked and not history.knows_address(page):
        return Finding(case.subject)
    if not _has_room_for_records(layout.wrapper, page.tree):
        return without_data(case, EMPTY)
    is_usual = history.knows_address(page) and bool(case.state.crawls)
    is_certain = _had_records(case) or bool(case.given.filled_keys)
    return Finding(
        case.subject,
        Verdict.FAILED,
        version=layout.version,
        incident="failure",
        doubt=None if is_certain else Doubt(RUN if is_usual else LONG_RUN),
        detail="no part of the page looks enough like its records" if case.policy.recovers else "recovery is off",
    )


def _had_records(case: Case) -> bool:
    url = masked(case.page.url)
    return any(url in layout.wrapper.remembered for layout in case.history.wrappers)
