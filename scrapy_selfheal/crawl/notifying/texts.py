"""The words of the messages.

Each service has its own signs that ping, link or format. So a message quotes no value and no address, has no sign of
its own that means anything to them, and takes names only through `plain`.
"""

from __future__ import annotations

import re
import secrets
from collections.abc import Sequence

from ...page.text import printable
from ...privacy import masked
from ...store.base import key_for
from ...store.notices import Message, Tone, Trouble
from ...store.state import Incident, State
from ...wording import kind_text

_MOST_LISTED = 5  # page types, and fields of each: some services cut a message at 2,000 characters
_LONGEST_NAME = 60
# All but letters and digits, and a single _ or - between two of them.
_SIGNS = re.compile(r"[^\w-]|(?<![^\W_])[_-]|[_-](?![^\W_])")


def plain(name: str) -> str:
    """A name that may have come from a page, as mere words.

    >>> plain("<!channel> @everyone *unit_price* [see](http://a.example)")
    'channel everyone unit_price see http a example'
    """
    words = _SIGNS.sub(" ", masked(name)).split()
    return printable(" ".join(words), _LONGEST_NAME)


def place_of(state: State) -> str:
    """A page type in words. Its usual name has an @, which some services take for a mention."""
    return f"{plain(state.callback)} on {_dotted(state.site)}" if state.site else plain(state.callback)


def _dotted(name: str) -> str:
    """A site's or a spider's name keeps its dots. At worst, a service makes it a link to the site."""
    return ".".join(map(plain, name.split(".")))


def of_change(spider: str, incidents: Sequence[tuple[State, Incident]], heals: bool) -> Message:
    """`incidents` are whole ones, each with its page type."""
    ranked = sorted(incidents, key=lambda pair: not pair[1].needs_person)
    lines = [_paragraph(state, incident, heals) for state, incident in ranked[:_MOST_LISTED]]
    if len(ranked) > _MOST_LISTED:
        lines.append(f"And {len(ranked) - _MOST_LISTED} more. See: scrapy selfheal status")
    _, worst = ranked[0]
    if worst.needs_person or not heals:
        return _message(f"{_dotted(spider)} needs a person: {kind_text(worst)}", lines, "failure")
    return _message(f"{_dotted(spider)} runs on a repair: {kind_text(worst)}", lines, "warning")


def of_end(spider: str, troubles: Sequence[Trouble], are_others_left: bool) -> Message:
    lines = [f"{trouble.place}: incident {trouble.number} is closed." for trouble in troubles[:_MOST_LISTED]]
    if len(troubles) > _MOST_LISTED:
        lines.append(f"And {len(troubles) - _MOST_LISTED} more.")
    if are_others_left:
        return _message(f"{_dotted(spider)}: one change is over, and another is not", lines, "success")
    return _message(f"{_dotted(spider)} is healthy again: the change is over", lines, "success")


def _message(title: str, paragraphs: list[str], tone: Tone) -> Message:
    return Message(secrets.token_hex(4), title, "\n\n".join(paragraphs), tone)


def _paragraph(state: State, incident: Incident, heals: bool) -> str:
    lines = [f"{place_of(state)}, incident {incident.number}: {kind_text(incident)}."]
    if fields := _fields(state.parts(incident.number)):
        lines.append(f"Fields: {fields}.")
    lines.append(_outcome(incident, heals))
    # The key names the page type too, and is safe anywhere.
    lines.append(f"See: scrapy selfheal show {key_for(state.spider, state.callback, state.site)} {incident.number}")
    return "\n".join(lines)


def _fields(parts: Sequence[Incident]) -> str:
    names = list(dict.fromkeys(filter(None, (plain(name) for part in parts for name in part.fields))))
    listed = ", ".join(names[:_MOST_LISTED])
    return listed if len(names) <= _MOST_LISTED else f"{listed} and {len(names) - _MOST_LISTED} more"


def _outcome(incident: Incident, heals: bool) -> str:
    if incident.status == "awaiting approval":
        return "A repair waits for approval."
    if incident.needs_person:
        return "A person is needed."
    if heals:
        return "A repair keeps the items coming until the spider is mended."
    return "There is a repair, but report mode does not use it."
