"""The manual stays in step with the code, and the README's examples run."""

import ast
import re
import shlex
import shutil
from pathlib import Path

import pytest

import scrapy_selfheal
from example_project.sites import SiteServer
from scrapy_selfheal import signals
from scrapy_selfheal.crawl.settings import DEFAULTS
from scrapy_selfheal.wrapper.classifier import features

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "example_project/README.md", *sorted((ROOT / "docs").glob("*.md"))]
SOURCE = "\n".join(path.read_text("utf-8") for path in (ROOT / "scrapy_selfheal").rglob("*.py"))


def section(page, title):
    return (ROOT / "docs" / page).read_text("utf-8").split(f"\n## {title}")[1].split("\n## ")[0]


def first_column(text):
    return re.findall(r"(?m)^\| `([^`]+)` \|", text)


def test_every_setting_is_listed_with_its_default():
    rows = re.findall(r"(?m)^\| `(\w+)` \| `(.*?)` \|", section("reference.md", "Settings"))
    assert {name: ast.literal_eval(default) for name, default in rows} == DEFAULTS


def test_no_page_names_a_setting_that_does_not_exist():
    assert {name for page in PAGES for name in re.findall(r"SELFHEAL_\w+", page.read_text("utf-8"))} == set(DEFAULTS)


def test_public_names_signals_and_meta_keys_are_listed():
    assert sorted(first_column(section("reference.md", "Names in"))) == sorted(scrapy_selfheal.__all__)
    assert sorted(first_column(section("alerts.md", "Signals"))) == sorted(signals.__all__)
    in_code = set(re.findall(r'"(dont_selfheal|selfheal_\w+)"', SOURCE)) - {"selfheal_too_many_failures"}
    assert set(first_column(section("reference.md", "Meta keys"))) == in_code


def test_the_architecture_lists_the_layers_that_are_checked():
    layers = re.search(r"layers =\n((?: +\w+\n)+)", (ROOT / "setup.cfg").read_text("utf-8"))[1].split()
    assert first_column(section("how-it-works.md", "Architecture")) == layers
    assert set(layers) == {path.parent.name for path in (ROOT / "scrapy_selfheal").glob("*/__init__.py")}
    assert f"over {len(features(''))} features" in section("how-it-works.md", "Learning")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8"))
            assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_readmes_setting_and_commands_work(tmp_path, python):
    readme = (ROOT / "README.md").read_text("utf-8")
    project = shutil.copytree(ROOT / "example_project", tmp_path / "project", ignore=shutil.ignore_patterns(".scrapy"))
    (setting,) = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    (project / "catalog/settings.py").write_text(f'SPIDER_MODULES = ["catalog.spiders"]\n{setting}')

    def scrapy(*words):
        quiet = ["-s", "TELNETCONSOLE_ENABLED=0", "-s", "REMOTE_CONTROL_ENABLED=0"]
        done = python("-m", "scrapy", *words, *quiet, cwd=project)
        assert done.returncode == ("patch" in words), done.stdout + done.stderr
        return done.stdout + done.stderr

    with SiteServer() as server:
        crawl = ["crawl", "shop", "-L", "INFO", "-s", f"BASE_URL={server.url}"]
        assert "WARNING" not in scrapy(*crawl)
        server.layout = "redesign"
        log = scrapy(*crawl)
    shown = readme.split("```text\n")[1].split("```")[0].splitlines()
    assert "the site has changed for Product items: context shift (mark-up)" in log
    assert shown[-1].strip().replace("example.com", "127.0.0.1") in log
    commands = re.findall(r"(?m)^scrapy (selfheal .*)", readme)
    printed = [scrapy(*shlex.split(command, comments=True)) for command in commands]
    assert "shop/parse_product" in printed[0]
    assert "buybox__amount" in printed[1]
    assert "buybox__amount" in (project / "report.html").read_text("utf-8")
    assert re.search(r"(?m)^\+.*buybox__amount", printed[3])
    assert printed[3].count("the page now writes this value in another form") == 3
