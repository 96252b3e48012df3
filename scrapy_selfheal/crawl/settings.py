"""Reads and checks the SELFHEAL_ settings."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from typing import Any

from scrapy.exceptions import NotConfigured
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings
from scrapy.utils.project import data_path

from ..page.text import did_you_mean
from ..policy import MOST_TAGS, RECOVERY_LEVELS, TAGS_PER_MB, Policy, Thresholds
from ..store import LOCATIONS
from .compat import keeps_its_requests

_POLICY = Policy()
_PARTS_OF_MEMORY = 4  # Scrapy closes a crawl that passes its memory limit, so learning takes one such part at most
_LARGEST_PAGE = 100_000_000  # the highest SELFHEAL_MAX_PAGE_SIZE
_DEEPEST_PAGE = 2000  # the highest SELFHEAL_MAX_PAGE_DEPTH
_BETWEEN_URLS = re.compile(r"[\s,]+(?=[A-Za-z][\w+.-]*://)")  # a mail URL has commas of its own
DEFAULTS: dict[str, Any] = {
    "SELFHEAL_STORE": None,
    "SELFHEAL_MODE": "heal",
    "SELFHEAL_RESTORE": _POLICY.restores,
    "SELFHEAL_RECHECK_PAGES": _POLICY.most_rechecks,
    "SELFHEAL_RECOVERY": _POLICY.recovery,
    "SELFHEAL_MIN_CONFIDENCE": _POLICY.least_confidence,
    "SELFHEAL_VALIDATION_THRESHOLD": _POLICY.thresholds.validate,
    "SELFHEAL_RECOVERY_THRESHOLD": _POLICY.thresholds.recover,
    "SELFHEAL_REQUIRE_APPROVAL": _POLICY.approve_repairs,
    "SELFHEAL_KEY_FIELDS": None,
    "SELFHEAL_REQUIRED_FIELDS": None,
    "SELFHEAL_PROVENANCE_FIELD": None,
    "SELFHEAL_CLOSE_AFTER_FAILURES": 0,
    "SELFHEAL_NOTIFY": None,
    "SELFHEAL_MAX_PAGE_SIZE": _POLICY.most_characters,
    "SELFHEAL_MAX_JSON_SIZE": _POLICY.most_json_characters,
    "SELFHEAL_MAX_PAGE_NODES": _POLICY.most_nodes,
    "SELFHEAL_MAX_PAGE_DEPTH": _POLICY.most_depth,
    "SELFHEAL_MAX_RECOVERY_SECONDS": _POLICY.most_seconds,
    "SELFHEAL_MAX_STORED_PAGES": _POLICY.most_stored_pages,
    "SELFHEAL_MAX_PAGE_TYPES_IN_MEMORY": _POLICY.most_page_types,
    "SELFHEAL_MAX_STORED_PAGE_TYPES": _POLICY.most_stored_page_types,
    "SELFHEAL_LEARNING_CPU_SHARE": _POLICY.learning_share,
    "SELFHEAL_LEARNING_MEMORY_MB": _POLICY.most_tags_ahead // TAGS_PER_MB,
}


@dataclass(frozen=True)
class Options:
    store: str
    heals: bool
    provenance_field: str | None
    close_after_failures: int
    policy: Policy
    notify_urls: tuple[str, ...] = field(repr=False)  # they hold tokens

    @classmethod
    def from_settings(cls, settings: BaseSettings) -> Options:
        """Raises a ValueError that names the bad setting."""
        _refuse_unknown_names(settings)
        provenance = settings.get("SELFHEAL_PROVENANCE_FIELD")
        if provenance is not None and not isinstance(provenance, str):
            raise ValueError(f"SELFHEAL_PROVENANCE_FIELD must be the name of a field, not {provenance!r}")
        tags_in_limit = settings.getint("MEMUSAGE_LIMIT_MB") * TAGS_PER_MB // _PARTS_OF_MEMORY  # 0 is no limit
        policy = Policy(
            recovery=_choice(settings, "SELFHEAL_RECOVERY", RECOVERY_LEVELS),
            least_confidence=_number(settings, "SELFHEAL_MIN_CONFIDENCE", 0, 1),
            thresholds=Thresholds(
                _number(settings, "SELFHEAL_VALIDATION_THRESHOLD", 0, 1),
                _number(settings, "SELFHEAL_RECOVERY_THRESHOLD", 0, 1),
            ),
            approve_repairs=_flag(settings, "SELFHEAL_REQUIRE_APPROVAL"),
            restores=_flag(settings, "SELFHEAL_RESTORE"),
            most_rechecks=_count(settings, "SELFHEAL_RECHECK_PAGES", 0),
            required_fields=_names(settings, "SELFHEAL_REQUIRED_FIELDS"),
            key_fields=tuple(sorted(_names(settings, "SELFHEAL_KEY_FIELDS"))),
            may_never_end=not keeps_its_requests(settings),
            most_characters=_count(settings, "SELFHEAL_MAX_PAGE_SIZE", 1, _LARGEST_PAGE),
            most_json_characters=_count(settings, "SELFHEAL_MAX_JSON_SIZE", 1),
            most_nodes=_count(settings, "SELFHEAL_MAX_PAGE_NODES", 1),
            most_depth=_count(settings, "SELFHEAL_MAX_PAGE_DEPTH", 1, _DEEPEST_PAGE),
            most_seconds=_number(settings, "SELFHEAL_MAX_RECOVERY_SECONDS", 0),
            most_stored_pages=_count(settings, "SELFHEAL_MAX_STORED_PAGES", 0),
            most_page_types=_count(settings, "SELFHEAL_MAX_PAGE_TYPES_IN_MEMORY", 1),
            most_stored_page_types=_count(settings, "SELFHEAL_MAX_STORED_PAGE_TYPES", 1),
            learning_share=_number(settings, "SELFHEAL_LEARNING_CPU_SHARE", 0, 1),
            most_tags_ahead=_count(settings, "SELFHEAL_LEARNING_MEMORY_MB", 0) * TAGS_PER_MB,
            most_tags=min(tags_in_limit or MOST_TAGS, MOST_TAGS),
        )
        return cls(
            store=store_location(settings),
            heals=_choice(settings, "SELFHEAL_MODE", ("heal", "report")) == "heal",
            provenance_field=provenance or None,
            close_after_failures=_count(settings, "SELFHEAL_CLOSE_AFTER_FAILURES", 0),
            policy=policy,
            notify_urls=_urls(settings, "SELFHEAL_NOTIFY"),
        )


def replace_settings(settings: BaseSettings, values: Mapping[str, Any]) -> None:
    """Set values with the priority of the command line. Only setting a dict would merge it with the project's."""
    for name, value in values.items():
        settings.pop(name, None)
        settings.set(name, BaseSettings(value) if isinstance(value, dict) else value, "cmdline")


def store_location(settings: BaseSettings) -> str:
    given = settings.get("SELFHEAL_STORE")
    if given is not None and not isinstance(given, str | os.PathLike):
        raise ValueError(f"SELFHEAL_STORE must be {LOCATIONS}, not a {type(given).__name__}")
    return os.fspath(given) if given else _default_location(settings)


def other_store(settings: BaseSettings) -> str:
    """The location that a spider or the command line has put in place of the project's, or ''."""
    is_overridden = (settings.getpriority("SELFHEAL_STORE") or 0) > SETTINGS_PRIORITIES["project"]
    return str(settings.get("SELFHEAL_STORE") or "") if is_overridden else ""


def _default_location(settings: BaseSettings) -> str:
    under_scrapyd = "scrapyd" in sys.modules and "SCRAPY_PROJECT" in os.environ
    try:
        location = Path(data_path("selfheal"))
    except NotConfigured:  # an egg has no scrapy.cfg
        location, under_scrapyd = Path(".scrapy", "selfheal"), True
    except OSError as error:  # a read-only project: the crawl goes on, and the store will name the cause
        location = Path(error.filename or ".scrapy", "selfheal")
    if under_scrapyd:  # all its projects share one directory, and their spiders may share names
        project = os.environ.get("SCRAPY_PROJECT") or str(settings.get("BOT_NAME"))
        location /= re.sub(r"[^\w.-]|^\.", "_", project)
    return str(location.absolute())


def _refuse_unknown_names(settings: BaseSettings) -> None:
    for name in map(str, settings):
        if name not in DEFAULTS and name.upper().startswith(("SELFHEAL_", "SELF_HEAL_")):
            raise ValueError(f"{name} is not a setting of scrapy-selfheal.{did_you_mean(name.upper(), DEFAULTS)}")


def _names(settings: BaseSettings, name: str) -> frozenset[str]:
    value = settings.get(name)
    names = settings.getlist(name) if isinstance(value, str | list | tuple | set | frozenset | None) else [value]
    if not all(isinstance(each, str) for each in names):
        raise ValueError(f"{name} must be a list of field names; it is {value!r}")
    return frozenset(filter(None, map(str.strip, names)))


def _urls(settings: BaseSettings, name: str) -> tuple[str, ...]:
    """The error does not quote them, as they are secrets. None in a list is a variable that was not set."""
    value = settings.get(name) or []
    texts = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(text, str | None) for text in texts):
        raise ValueError(f"{name} must be an Apprise URL, or a list of them")
    urls = (url.strip(", \t\r\n\ufeff") for text in filter(None, texts) for url in _BETWEEN_URLS.split(text))
    return tuple(dict.fromkeys(filter(None, urls)))


def _choice(settings: BaseSettings, name: str, choices: tuple[str, ...]) -> str:
    value = settings.get(name, DEFAULTS[name])
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}; it is {value!r}")
    return str(value)


def _number(settings: BaseSettings, name: str, least: float, most: float = inf) -> float:
    value = settings.get(name, DEFAULTS[name])
    try:
        if least <= float(value) <= most and float(value) < inf and not isinstance(value, bool):
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    bounds = f"of {least} or more" if most == inf else f"from {least} to {most}"
    raise ValueError(f"{name} must be a number {bounds}; it is {value!r}")


def _count(settings: BaseSettings, name: str, least: int, most: float = inf) -> int:
    number = _number(settings, name, least, most)
    if not number.is_integer():
        raise ValueError(f"{name} must be a whole number; it is {settings.get(name)!r}")
    return int(number)


def _flag(settings: BaseSettings, name: str) -> bool:
    try:
        return settings.getbool(name, DEFAULTS[name])
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be True or False; it is {settings.get(name)!r}") from None
