"""The manual stays in step with the code, and its examples run."""

import ast
import re
import shlex
import shutil
from importlib import import_module
from pathlib import Path

import pytest

import scrapy_selfheal
from example_project.sites import SiteServer
from scrapy_selfheal import signals
from scrapy_selfheal.crawl.settings import DEFAULTS
from tests.healing.bench import Bench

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
    assert sorted(first_column(section("reference.md", "Signals"))) == sorted(signals.__all__)
    in_code = set(re.findall(r'"(dont_selfheal|selfheal_\w+)"', SOURCE)) - {"selfheal_too_many_failures"}
    assert set(first_column(section("reference.md", "Meta keys"))) == in_code


def test_the_architecture_lists_the_layers_that_are_checked():
    layers = re.search(r"layers =\n((?: +\w+\n)+)", (ROOT / "setup.cfg").read_text("utf-8"))[1].split()
    assert first_column(section("contributing.md", "Architecture")) == layers
    assert set(layers) == {path.parent.name for path in (ROOT / "scrapy_selfheal").glob("*/__init__.py")}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8"))
            assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"))


def test_the_opening_example_is_restored_as_shown(tmp_path, monkeypatch):
    (callback,), (old, new, restored) = (blocks("docs/how-it-works.md", language) for language in ("python", "html"))
    (tmp_path / "lamps.py").write_text(callback.replace("self, ", ""))
    monkeypatch.syspath_prepend(tmp_path)
    bench = Bench(import_module("lamps").parse, tmp_path / "store")

    def shop(page):
        lamps = {"Arc Floor Lamp": "129.00", "Desk Lamp": "45.50", "Paper Lantern": "18.90", "Wall Light": "62.00"}
        pages = (page.replace("Arc Floor Lamp", name).replace("129.00", price) for name, price in lamps.items())
        return {f"/lamp/{number}": text for number, text in enumerate(pages)}

    bench.crawl(shop(old))
    first, *_ = bench.crawl(shop(new))
    assert (first.page, first.items) == (restored, [{"name": "Arc Floor Lamp", "price": 129.0}])


def test_getting_started_and_the_readme_work_as_printed(tmp_path, python):
    project = shutil.copytree(ROOT / "example_project", tmp_path / "project", ignore=shutil.ignore_patterns(".scrapy"))
    (setting,) = blocks("README.md", "python")
    assert blocks("docs/getting-started.md", "python") == [setting]
    healthy, redesigned, reviewing, fixed = blocks("docs/getting-started.md", "sh")

    def run(block):
        """Returns what each `scrapy` command printed, by its subcommand."""
        printed = {}
        for line in block.splitlines():
            program, *words = shlex.split(line, comments=True)
            if program == "python":
                server.layout = words[-1] if "--layout" in words else "original"
                continue
            done = python("-m", program, *words, cwd=project)
            assert done.returncode == ("# exits with 1" in line), done.stdout + done.stderr
            printed[words[words[0] == "selfheal"]] = done.stdout + done.stderr
        return printed

    with SiteServer() as server:
        quiet = "TELNETCONSOLE_ENABLED = REMOTE_CONTROL_ENABLED = False"
        settings = f'SPIDER_MODULES = ["catalog.spiders"]\nBASE_URL = "{server.url}"\n{quiet}\n{setting}'
        (project / "catalog/settings.py").write_text(settings)
        assert "WARNING" not in run(healthy)["crawl"]
        log = run(redesigned)["crawl"]
        review = run(reviewing)
        spider = project / "catalog/spiders/shop.py"
        for old, new in re.findall(r"(?m)^\| `(.*)` \| `(.*)` \|", section("getting-started.md", "Try it")):
            spider.write_text(spider.read_text("utf-8").replace(old, new), "utf-8")
        assert "incident 1 is closed" in run(fixed)["crawl"]

    feeds = [sorted((project / f"{name}.jsonl").read_bytes().splitlines()) for name in ("before", "after", "fixed")]
    assert len(feeds[0]) == 40
    assert feeds[0] == feeds[1] == feeds[2]
    headline, *_, done, following = blocks("README.md", "text")[0].replace("example.com", "127.0.0.1").splitlines()
    assert all(line in log for line in (headline, done, following))
    assert "shop/parse_product" in review["status"]
    assert "buybox__amount" in review["show"]
    assert "buybox__amount" in (project / "report.html").read_text("utf-8")
    assert re.search(r"(?m)^\+.*buybox__amount", review["patch"])
    assert review["patch"].count("the page now writes this value in another form") == 3
