"""The subcommands, their arguments, their help and the exit codes."""

from __future__ import annotations

import argparse
import re
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from ..offline.job import TIME_LIMIT
from ..page.text import did_you_mean
from ..store import LOCATIONS

_EXITS = "exit codes: 0 done, 1 a person is needed, 2 bad input, 3 the store cannot be used"
_A_PART = "as the log names it (spider/callback@site), or a part of that"


class Exit(IntEnum):
    """The command's exit codes."""

    DONE = 0
    PERSON_NEEDED = 1
    BAD_INPUT = 2  # as argparse and Scrapy have it
    STORE_FAILED = 3
    INTERRUPTED = 130


class BadInput(Exception):
    """The command was given something that it cannot use. The message names the cause."""


class Argument(NamedTuple):
    """What `add_argument` is called with."""

    names: tuple[str, ...]
    options: dict[str, Any]


class Subcommand(NamedTuple):
    """The arguments and the help of one subcommand."""

    summary: str
    arguments: list[Argument]
    examples: list[str]
    details: str = ""


def _argument(*names: str, **options: Any) -> Argument:
    return Argument(names, options)


def _number(text: str) -> int:
    if not re.fullmatch(r"[vV#]?[0-9]{1,9}", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a number")
    return int(text.lstrip("vV#"))


def _seconds(text: str) -> float:
    if not re.fullmatch(r"[0-9]{1,7}(\.[0-9]{1,3})?", text) or not float(text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of seconds above 0")
    return float(text)


def _numbered(name: str, default: str) -> Argument:
    return _argument(name, metavar=name.upper(), nargs="?", type=_number, help=f"its number (default: {default})")


_PAGE_TYPE = _argument("page_type", metavar="PAGE_TYPE", help=_A_PART)
_PAGE_TYPES = _argument("page_types", metavar="PAGE_TYPE", nargs="*", help=f"{_A_PART} (default: all)")
_INCIDENT = _numbered("incident", "the newest that needs a person, or else the newest")
_URL = _argument("--url", default="", help="the address of a saved page, to make its links absolute")
_RUNNING_A_SPIDER = [
    _argument(
        "-a", dest="arguments", metavar="NAME=VALUE", action="append", default=[], help="an argument for the spider"
    ),
    _argument(
        "--allow-driver",
        metavar="NAME",
        action="append",
        default=[],
        help="let the project load this compiled driver, such as psycopg2, whose writes cannot be refused",
    ),
    _argument(
        "--time-limit",
        metavar="SECONDS",
        type=_seconds,
        default=TIME_LIMIT,
        help="how long the spider may take to start, and for each page (default: %(default)g)",
    ),
]

COMMON = [
    _argument("--json", action="store_true", help="print JSON, not tables"),
    _argument("--store", metavar="LOCATION", help=f"{LOCATIONS} (default: SELFHEAL_STORE)"),
    _argument("-s", "--set", metavar="NAME=VALUE", action="append", default=[], help="override a Scrapy setting"),
]

SUBCOMMANDS = {
    "status": Subcommand(
        "List each spider's last crawl, and each page type's health and open incidents",
        [
            _PAGE_TYPES,
            _argument(
                "--strict",
                action="store_true",
                help="also exit with 1 for an empty store, a patch that waits, or a spider that is overdue",
            ),
        ],
        ["status", "status shop --json", "status --strict"],
        "Exits with 1 when an incident is open or a repair waits for approval.",
    ),
    "show": Subcommand(
        "Show an incident: what changed, the values before and after, and selectors to paste",
        [_PAGE_TYPE, _INCIDENT],
        ["show shop/parse_product@example.com 2", "show product"],
    ),
    "patch": Subcommand(
        "Print the fix for the spider's own files as a diff, tried on the stored pages",
        [
            _argument("page_type", metavar="PAGE_TYPE", nargs="?", help=f"{_A_PART} (default: all that are repaired)"),
            _argument("--write", action="store_true", help="also apply it"),
            *_RUNNING_A_SPIDER,
        ],
        ["patch", "patch product --write", "patch > fix.diff"],
        "Exits with 1 when something is left for a person, and names its file and line.",
    ),
    "test": Subcommand(
        "Run the spiders as they are now on their stored pages, and compare their items and requests",
        [
            _argument(
                "spider", metavar="SPIDER", nargs="?", help="its name, or a part of a page type's (default: all)"
            ),
            _argument("--update", action="store_true", help="accept the differences"),
            _argument("--export", type=Path, metavar="DIR", help="write the pages and their output as fixtures"),
            _argument("--from", dest="fixtures", type=Path, metavar="DIR", help="test these fixtures, with no store"),
            *_RUNNING_A_SPIDER,
        ],
        ["test", "test shop --update", "test shop --export fixtures", "test --from fixtures"],
        "Makes no request. Exits with 1 on a difference, and with 2 if there is nothing to test.",
    ),
    "brief": Subcommand(
        "Write what a person or a coding agent needs for a fix: a text, the pages, the items and a test",
        [
            _argument("page_type", metavar="PAGE_TYPE", nargs="?", help=f"a spider, or {_A_PART} (default: all)"),
            _argument("-o", "--output", type=Path, required=True, metavar="DIR", help="the folder for its files"),
            *_RUNNING_A_SPIDER,
        ],
        ["brief -o brief", "brief shop/parse_product -o fixes/product"],
        "DIR/brief.md can be a pull request's body. It replaces no file but those of an earlier brief.",
    ),
    "extract": Subcommand(
        "Run a page type's wrappers on a file or URL, and explain each value",
        [
            _PAGE_TYPE,
            _argument("page", metavar="PAGE", help="a saved page, or a URL"),
            _URL,
            _argument("--version", type=_number, metavar="N", help="use only this version, even if it is not in use"),
        ],
        ["extract product https://example.com/product/tent", "extract product saved.html --version 3 --json"],
        "Changes nothing in the store. Exits with 1 when it finds nothing, or only some of the fields.",
    ),
    "label": Subcommand(
        "Correct or supply the values of a page that failed, and repair from it",
        [
            _PAGE_TYPE,
            _argument("incident", metavar="INCIDENT", type=_number, help="its number"),
            _argument(
                "values",
                metavar="[N:]FIELD=VALUE",
                nargs="*",
                default=[],
                help="a value of record N (default: 1). Repeat it for a list; leave it empty if the page has none",
            ),
            _argument("--items", type=Path, metavar="FILE", help="take the page's items from JSON, JSON Lines or CSV"),
            _argument("--draft", action="store_true", help="print the recovered values as JSON, to edit for --items"),
            _argument("--page", help="label this saved page or URL, not the incident's own"),
            _URL,
        ],
        [
            "label product 2",
            "label product 2 'price=$12.50' tags=light tags=blue warranty=",
            "label listing 3 1:title='First book' 2:title='Second book'",
            "label product 2 --draft > values.json",
            "label product 2 --items values.json",
        ],
        "With no values and no --items, it asks for each field.",
    ),
    "learn": Subcommand(
        "Learn from old pages, from the feed of a good crawl, or from example items",
        [
            _argument(
                "page_type",
                metavar="PAGE_TYPE",
                help="SPIDER/CALLBACK, or SPIDER/CALLBACK@SITE for one site. With old pages, SPIDER is enough",
            ),
            _argument(
                "items",
                metavar="FILE",
                nargs="*",
                default=[],
                type=Path,
                help="saved pages or folders of them; or items as JSON, JSON Lines or CSV",
            ),
            _argument("--cache", action="store_true", help="take the old pages from the project's HTTP cache"),
            _argument("--url-field", metavar="NAME", help="the field of a feed that holds each item's page"),
            _argument("--page", help='the saved page or URL of the items that have no "_page"'),
            *_RUNNING_A_SPIDER,
        ],
        [
            "learn shop saved-pages/",
            "learn shop --cache",
            "learn shop/parse_product last-good-crawl.csv",
            "learn shop/parse examples/items.jsonl",
            "learn books/parse books.json --page https://example.com/books",
        ],
        'An example item names its page in "_page": a URL, or a file relative to the items file:\n'
        '  {"_page": "tent.html", "name": "Moonlit Tent", "price": 1041.99}',
    ),
    "relearn": Subcommand(
        "Learn again from the stored pages, and accept values that were flagged as odd",
        [_PAGE_TYPE],
        ["relearn product"],
    ),
    "history": Subcommand("List a page type's versions, incidents and crawls", [_PAGE_TYPE], ["history product"]),
    "approve": Subcommand(
        "Put proposed values to use, or a repair that waits for approval or was rolled back",
        [
            _PAGE_TYPE,
            _numbered("version", "all that wait, and all proposals"),
            _argument(
                "--field", metavar="NAME", action="append", default=[], help="approve only this field's proposal"
            ),
        ],
        ["approve product", "approve product --field price", "approve product 4"],
        "Values are proposed when nothing proves them. Repairs wait when SELFHEAL_REQUIRE_APPROVAL is True.",
    ),
    "rollback": Subcommand(
        "Take a version out of use, or turn down a repair that waits",
        [_PAGE_TYPE, _numbered("version", "the newest repair")],
        ["rollback product", "rollback product 4"],
        "Crawls do not make the same repair again. `approve` undoes a rollback.",
    ),
    "forget": Subcommand(
        "Delete a page type or its stored pages, or dismiss an incident",
        [
            _argument("page_type", metavar="PAGE_TYPE", nargs="?", help=f"{_A_PART}, or its key in the store"),
            _argument("--incident", type=_number, metavar="N", help="only close this incident"),
            _argument("--pages", action="store_true", help="only delete stored pages (default: of all page types)"),
            _argument("--all", action="store_true", help="delete every page type"),
            _argument("-y", "--yes", action="store_true", help="do not ask"),
        ],
        ["forget product", "forget product --incident 3", "forget --pages --yes"],
    ),
    "copy": Subcommand(
        "Copy a store, between directories, Redis and buckets",
        [
            _argument("source", metavar="SOURCE", nargs="?", help=f"{LOCATIONS} (default: the store)"),
            _argument("target", metavar="TARGET", help=LOCATIONS),
        ],
        ["copy s3://my-bucket/selfheal", "copy redis://localhost:6379/0 backup/"],
        "Nothing is copied if the target holds another state of one of the page types.",
    ),
    "report": Subcommand(
        "Write one HTML file with each spider's health, its incidents and the patch",
        [
            _PAGE_TYPES,
            _argument(
                "-o", "--output", type=Path, default="selfheal-report.html", metavar="FILE", help="default: %(default)s"
            ),
            _argument("--no-patch", action="store_true", help="leave out the patch, and so run no spider"),
            *_RUNNING_A_SPIDER,
        ],
        ["report", "report shop -o shop.html"],
    ),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message[0].upper()}{message[1:]}. See `{self.prog} -h`.")


def _examples(lines: list[str]) -> str:
    return "\n".join(["examples:", *(f"  scrapy selfheal {line}" for line in lines)])


def overview() -> str:
    """The help text that lists all subcommands."""
    listed = [f"  {name:<10}{subcommand.summary}" for name, subcommand in SUBCOMMANDS.items()]
    examples = [SUBCOMMANDS[name].examples[0] for name in ("status", "show", "patch", "label", "learn", "report")]
    more = "`scrapy selfheal SUBCOMMAND -h` tells more. Each takes --json, --store LOCATION and -s NAME=VALUE."
    return "\n\n".join(["\n".join(["subcommands:", *listed]), _examples(examples), more, _EXITS])


def describe_subcommands(parser: argparse.ArgumentParser) -> None:
    """Have Scrapy's parser list the subcommands, and hand us all from the subcommand on.

    Its own sub-parsers could not mix options and values.
    """
    parser.add_argument("--store", help=argparse.SUPPRESS)  # or its value would pass for the subcommand
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.description = f"{parser.description}.\n\n{overview()}"


def parser_for(name: str) -> argparse.ArgumentParser:
    """The parser of one subcommand. Raises `BadInput` for an unknown name."""
    if name not in SUBCOMMANDS:
        near = did_you_mean(name, SUBCOMMANDS)
        raise BadInput(f"'{name}' is no subcommand.{near} The first word must be one of {', '.join(SUBCOMMANDS)}.")
    subcommand = SUBCOMMANDS[name]
    parser = _Parser(
        prog=f"scrapy selfheal {name}",
        description=f"{subcommand.summary}.\n{subcommand.details}",
        epilog=f"{_examples(subcommand.examples)}\n\n{_EXITS}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    for argument in (*subcommand.arguments, *COMMON):
        parser.add_argument(*argument.names, **argument.options)
    # Options of Scrapy's own, which people put last.
    parser.add_argument("-L", "--loglevel", help=argparse.SUPPRESS)
    parser.add_argument("--nolog", action="store_true", help=argparse.SUPPRESS)
    return parser
