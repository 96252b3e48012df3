"""The manual and the help stay in step with the parser."""

import json
import re
import shlex
from pathlib import Path

import pytest

from scrapy_selfheal.command.parser import COMMON, SUBCOMMANDS, Exit, parser_for
from tests.sites.classics import BOOKS, detail

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/commands.md").read_text("utf-8")
SECTIONS = dict(part.split("\n", 1) for part in MANUAL.split("\n## ")[1:])


def flags_of(arguments):
    return {name for argument in arguments for name in argument.names if name[0] == "-"}


def tabled_flags(section):
    return {flag for cell in re.findall(r"(?m)^\| (`-[^|]*)\|", section) for flag in re.findall(r"`(.*?)`", cell)}


def test_every_subcommand_has_a_section_and_a_line_in_the_overview():
    assert [title for title in SECTIONS if title.islower()] == list(SUBCOMMANDS)
    assert re.findall(r"(?m)^\| \[`(\w+)`\]", MANUAL) == list(SUBCOMMANDS)


@pytest.mark.parametrize("name", SUBCOMMANDS)
def test_a_section_has_the_subcommands_arguments_and_no_others(name):
    arguments, usage = SUBCOMMANDS[name].arguments, SECTIONS[name].strip().splitlines()[0]
    shared = tabled_flags(SECTIONS["Running your spider"]) if "--time-limit" in usage else set()
    assert tabled_flags(SECTIONS[name]) | shared == flags_of(arguments)
    assert set(re.findall(r"--[\w-]+", usage)) == {flag for flag in flags_of(arguments) if flag[:2] == "--"}
    assert all(argument.options["metavar"] in usage for argument in arguments if argument.names[0][0] != "-")


def test_common_options_and_exit_codes():
    assert tabled_flags(SECTIONS["Common options"]) == flags_of(COMMON) | {"-h", "--help"}
    assert re.findall(r"(?m)^\| `(\d+)`", SECTIONS["Exit codes"]) == [str(code.value) for code in Exit]


def test_every_example_in_the_help_and_the_guides_parses():
    guides = "\n".join(page.read_text("utf-8") for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")))
    lines = re.findall(r"(?m)^(?:\$ )?scrapy selfheal (.*)", guides)
    assert len(lines) > 10
    for line in lines + [line for subcommand in SUBCOMMANDS.values() for line in subcommand.examples]:
        name, *words = shlex.split(line.partition(" > ")[0], comments=True)
        parser_for(name).parse_intermixed_args(words)


def test_the_json_of_every_subcommand_has_the_documented_keys(selfheal, repaired, tmp_path):
    page, items = tmp_path / "page.html", tmp_path / "items.json"
    page.write_text(detail(BOOKS[0]), "utf-8")
    items.write_text(json.dumps(BOOKS[0]))
    calls = {
        "status": [],
        "show": ["books"],
        "history": ["books"],
        "extract": ["books", page],
        "rollback": ["books"],
        "patch": [],  # it exits with 1, as the repair has just been rolled back
        "test": ["--export", tmp_path / "fixtures"],
        "label": ["books", 1, "code=BK-4100"],
        "approve": ["books", 1],
        "relearn": ["books"],
        "learn": ["fetcher", items, "--page", page],
        "copy": [tmp_path / "copy"],
        "report": ["-o", tmp_path / "report.html"],
        "forget": ["--all", "--yes"],
        "brief": ["-o", tmp_path / "brief"],
    }
    assert calls.keys() == SUBCOMMANDS.keys()
    for name, words in calls.items():
        documented = re.findall(r"`(\w+)`", re.search(r"JSON: ([^.]*)", SECTIONS[name])[1])
        assert list(selfheal(name, *words, "--json", code=int(name == "patch")).json) == documented


def test_the_guides_python_runs(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "example_project/examples")
    monkeypatch.chdir(tmp_path)
    guide = (ROOT / "docs/examples.md").read_text("utf-8").partition("## In Python")[2]
    names = {}
    for block in re.findall(r"(?s)```python\n(.*?)```", guide):
        exec(block, names)
    assert names["items"] == [{"name": "Levitating Telescope", "price": 25.99}]
    assert (tmp_path / ".scrapy/selfheal").is_dir()
