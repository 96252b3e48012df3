"""The words that the log, the command and the report share."""

from __future__ import annotations

import re
from shlex import quote
from typing import NamedTuple

from .audit.baseline import SPIDER, Audit, Objection
from .outputs import output_kind
from .page.text import printable
from .privacy import masked
from .store.patchable import can_be_patched
from .store.stand_ins import BLOCKS
from .store.state import AUDIT, Incident, State

KINDS = {
    "change": "the site has changed",
    "failure": "pages could not be healed",
    "content": "the values look different",
    "no data": "pages give no data",
    "crawl": "the crawl falls short",
}
SHIFTS = {
    "context": "new mark-up",
    "structure": "fields gone or moved",
    "content": "different values",
}
ACTIONS = {
    "filled": "recovered",
    "replaced": "wrong value replaced",
    "removed": "wrong value removed",
    "gone": "gone from the page",
    "unsure": "not healed",
    "kept": "kept",
    "proposed": "proposed, and not used",
}
METHODS = {
    "renamed": "its old names were put back",
    "rebuilt": "its values were put into the old mark-up",
    "rewritten": "its values were written in their old form",
    "corrected": "what misleads its queries was undone",
    "paths": "the old paths were added to its JSON",
    "trimmed": "what its loops cannot read was hidden from them",
    "padded": "it got an empty label for one that is gone",
}
LEARNED_FROM = {"spider": "the spider", "examples": "examples", "repair": "a repair", "label": "your labels"}
# As `command` makes them: the name of a page type has a slash
_COMMAND = re.compile(
    r"scrapy selfheal (?:status\b(?! [A-Z-])|[a-z]+ (?:'[^']*'|\S+/[^\s`]*\w)(?: (?:--incident )?\d+)?)"
)
_LONGEST_QUOTED = 200  # characters of names and reasons, so that a message stays a line or two


class Advice(NamedTuple):
    text: str  # without a full stop; it leads up to the command, if there is one
    command: str = ""


def plural(count: int, noun: str) -> str:
    """(2, 'page') gives '2 pages'."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def kind_text(incident: Incident) -> str:
    return "the crawl fails its audit" if incident.key == AUDIT and incident.kind != "crawl" else KINDS[incident.kind]


def output_title(name: str) -> str:
    """'item:Product' gives 'Product items'."""
    kind, _, rest = name.partition(":")
    callback, _, variant = rest.partition(":")
    if kind == "item":
        return printable("items" if rest == "dict" else f"{rest} items")
    return printable("the next-page link" if variant == "next" else f"{variant or 'links'} to {callback}")


def finding_text(objection: Objection) -> str:
    """A clause, for an objection of the audit that is about no one field."""
    if not objection.table:
        return objection.detail
    return f"{table_title(objection.table)}: {objection.detail}"


AUDIT_COLUMNS = ["Field", "Filled then", "Filled now", "Known records that agree", "Verdict"]


def audit_counts(audit: Audit) -> str:
    """One clause: the verdict, and how many of each output there were."""
    if not audit.is_judged and not audit.findings:
        return "there was no earlier crawl to set it beside"
    counts = ""
    for name, (then, now) in audit.counts.items():
        counts += f"; {table_title(name)}: " + ("" if then is None else f"{then} then, ") + f"{now} now"
    return ("failed" if audit.findings else "passed") + counts


def audit_rows(audit: Audit) -> list[list[str]]:
    """The table that the log, the commands and the report all show, under `AUDIT_COLUMNS`."""
    failed = {(finding.table, finding.field) for finding in audit.findings}
    rows = [row for row in audit.rows if row.table.startswith("item:")]
    has_several = len({row.table for row in rows}) > 1
    return [
        [
            printable(row.field) + (f" ({output_title(row.table)})" if has_several else ""),
            f"{row.fill_then:.0%}",
            f"{row.fill_now:.0%}",
            f"{row.agreeing} of {row.known}" if row.known else "-",
            "failed" if (row.table, row.field) in failed else _without_objection(row.agreeing, row.known),
        ]
        for row in rows
    ]


def _without_objection(agreeing: int, known: int) -> str:
    """Most known records may differ and prove nothing: they are too few, or the field changes by itself."""
    return "differs" if 2 * agreeing < known else "ok"


def table_title(name: str) -> str:
    return "the spider's items in all" if name == SPIDER else output_title(name)


def command(action: str, state: State, number: int | None = None) -> str:
    """A line to paste into a shell."""
    return f"scrapy selfheal {action} {quote(printable(state.name, _LONGEST_QUOTED))}" + (
        f" {number}" if number else ""
    )


def with_store(text: str, location: str) -> str:
    """A text whose commands name a store that is not the project's, as they would look in vain in that one."""
    option = f" --store {quote(masked(location))}"
    return _COMMAND.sub(lambda line: line[0] + option, text) if location else text


def _dismissal(state: State, incident: Incident) -> str:
    """'' while a repair of the incident waits, as that is to be decided first."""
    if any(part.status == "awaiting approval" for part in state.parts(incident.number)):
        return ""
    return f"{command('forget', state)} --incident {incident.number}"


def labelling(state: State, incident: Incident) -> str:
    """The command that takes the right values of an incident's page. '' if it has no page, or no wrapper to repair."""
    main = next(iter(state.parts(incident.number)), incident)
    # With no field at fault, the requests could not be built, and labels would not change that.
    if main.subject.is_direct and output_kind(main.output) == "request" and not main.fields:
        return ""
    return command("label", state, incident.number) if _has_wrapper(state, main) and _has_page(state, main) else ""


def _has_wrapper(state: State, incident: Incident) -> bool:
    """Or the samples that one is induced from when it is needed. JSON needs none."""
    subject = incident.subject
    has_samples = subject.is_direct and any(kept.output == subject.output for kept in state.unlearned)
    return subject.is_json or has_samples or any(version.fields for version in state.live(subject))


def _patching(state: State, incident: Incident) -> str:
    repairs = (version for version in state.active() if version.incident == incident.key)
    has_page = _has_page(state, incident) or any(repair.samples for repair in repairs)
    return command("patch", state) if has_page and can_be_patched(state, incident) else ""


def _has_page(state: State, incident: Incident) -> bool:
    """The page of an incident that the running crawl has met is still on its way to a store that keeps pages."""
    is_fresh = not incident.pages  # they are counted when the crawl ends
    return incident.sample is not None or (is_fresh and any(layout.samples for layout in state.layouts))


def _or_run(text: str, joint: str, line: str) -> Advice:
    """`joint` leads from the text to the command, if there is one."""
    return Advice(text + joint, line) if line else Advice(text)


def partly_healed(incident: Incident) -> str:
    """A clause that names the fields that healed items lack. Empty if they lack none, or nobody is needed."""
    if not incident.lacking or not incident.needs_person:
        return ""
    return f"pages are only partly healed (items lack {printable(', '.join(incident.lacking), _LONGEST_QUOTED)})"


def advice(state: State, incident: Incident) -> Advice:
    """The one thing that a person should do next about an incident."""
    if incident.status == "closed":
        return Advice(
            f"nothing is left to do: {printable(incident.resolution, _LONGEST_QUOTED) or 'the incident was closed'}"
        )
    return (
        _advice_on_the_site(state, incident) or _advice_to_approve(state, incident) or _advice_to_fix(state, incident)
    )


def _advice_on_the_site(state: State, incident: Incident) -> Advice | None:
    """Where the site may be right as it is, which only a person can tell."""
    if incident.key == AUDIT and incident.kind == "failure":
        return _or_run("a person is needed: fix the spider", "; if the site is right, run", _dismissal(state, incident))
    if incident.kind == "no data":
        if incident.detail.startswith(BLOCKS):
            return Advice("check whether the site is blocking the crawl")
        return Advice("check whether these pages should have records")
    if incident.kind == "crawl":
        return _or_run(
            "check the spider's addresses and links", "; if the site is right, run", _dismissal(state, incident)
        )
    if incident.kind == "content" and incident.status == "open":
        return Advice("check that they are right; if so, run", command("relearn", state))
    return None


def _advice_to_approve(state: State, incident: Incident) -> Advice | None:
    if incident.proposed:
        names = printable(", ".join(incident.proposed), _LONGEST_QUOTED)
        return Advice(f"check the proposed values of {names}; if they are right, run", command("approve", state))
    if incident.status == "awaiting approval":
        partly = partly_healed(incident)
        lead = f"{partly}; " if partly else ""
        return Advice(f"{lead}check the repair, then run", command("approve", state, incident.repair))
    return None


def _advice_to_fix(state: State, incident: Incident) -> Advice:
    by_hand, label = "a person is needed: fix the selectors", labelling(state, incident)
    if partly := partly_healed(incident):
        return _or_run(f"{partly}, so {by_hand}", ", or run", label)
    if incident.status == "open":
        if incident.kind == "failure":
            return _or_run(by_hand, ", or run", label)
        if any(report.action == "unsure" for report in incident.fields.values()):
            return _or_run(f"recovery is incomplete, so {by_hand}", ", or run", label)
    if patch := _patching(state, incident):
        return Advice("after the crawl, get the fix with", patch)
    return Advice("update the spider's selectors when you can")


def next_step(state: State, incident: Incident) -> str:
    """`advice` as one sentence, to follow 'Next:'."""
    text, line = advice(state, incident)
    return f"{text} `{line}`." if line else f"{text}."


def choices(state: State, number: int) -> list[Advice]:
    """Every command that may help with an incident, each with the case in which it does."""
    by_command = {
        step.command: step for part in state.parts(number)[::-1] for step in _choices(state, part)[::-1] if step.command
    }
    return list(by_command.values())[::-1]


def _choices(state: State, incident: Incident) -> list[Advice]:
    if incident.status == "closed":
        return []
    label, dismiss = labelling(state, incident), _dismissal(state, incident)
    if incident.status in ("repaired", "awaiting approval"):
        return _with_choices_of_repair(state, incident, [Advice("If a value is wrong", label)])
    if incident.kind == "content":
        relearn = Advice("If the values are right", command("relearn", state))
        return [relearn, Advice("If not, fix the spider or", label)]
    if incident.kind == "no data":
        return [Advice("Once the site serves its pages again", dismiss)]
    if incident.kind == "crawl" or incident.key == AUDIT:
        return [Advice("If the site now has less", dismiss)]
    by_hand = [Advice("Fix the spider, or give the right values", label), Advice("If nothing is wrong", dismiss)]
    if incident.proposed:
        by_hand.insert(0, Advice("If the proposed values are right", command("approve", state)))
    return _with_choices_of_repair(state, incident, by_hand)


def _with_choices_of_repair(state: State, incident: Incident, others: list[Advice]) -> list[Advice]:
    """How to take an incident's repair comes before the other choices, and how to drop it after them."""
    repair = state.version(incident.repair)
    drop = Advice("To drop the repair", command("rollback", state, repair.number) if repair and repair.is_live else "")
    if repair and repair.status == "pending":
        return [Advice("If the values are right", command("approve", state, repair.number)), *others, drop]
    return [Advice("For the fix as a diff", _patching(state, incident)), *others, drop]
