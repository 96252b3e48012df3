"""A wheel built from the checkout, and used from outside it."""

import ast
import json
import os
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.report_stores import TEAS, new_page, old_page

CHECKOUT = Path(__file__).parents[1]

SPIDER = """
import json, pathlib, sys
import scrapy

class TeaSpider(scrapy.Spider):
    name = "teas"
    custom_settings = {
        "ADDONS": {"scrapy_selfheal.Addon": 100}, "TELNETCONSOLE_ENABLED": False, "REMOTE_CONTROL_ENABLED": False
    }

    async def start(self):
        yield scrapy.Request(self.url)

    def parse(self, response):
        for row in response.css("tr"):
            yield {"name": row.css(".name::text").get(), "price": row.css(".price::text").get()}

    def closed(self, reason):
        ours = [module.__file__ for name, module in list(sys.modules.items()) if name.startswith("scrapy_selfheal")]
        pathlib.Path("modules.json").write_text(json.dumps(ours))
"""


def python(*arguments, cwd, **environment):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def files_under(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix() for path in found}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy, as a build leaves files behind, and would pick up those of an earlier one."""
    copy = tmp_path_factory.mktemp("wheel") / "source"
    shutil.copytree(CHECKOUT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist"))
    return copy


@pytest.fixture(scope="module")
def installed(source):
    python("-m", "build", "--wheel", "--no-isolation", cwd=source)
    (wheel,) = source.glob("dist/*.whl")
    target = source.with_name("installed")
    python("-m", "pip", "install", "--no-deps", "--no-index", "--target", target, wheel, cwd=source.parent)
    return target


def test_the_wheel_holds_the_whole_package_and_nothing_else(source, installed):
    files = files_under(installed / "scrapy_selfheal")
    assert {"py.typed", "recovery/weights.json", "report/templates/report.html"} <= files
    assert files == files_under(source / "scrapy_selfheal")
    assert [path.name for path in installed.iterdir() if path.suffix != ".dist-info"] == ["scrapy_selfheal"]
    assert list(installed.glob("*.dist-info/**/LICENSE"))


def test_the_wheel_asks_for_all_that_it_imports(installed):
    """The crawl below runs beside the test tools, where a requirement that was left out would go unnoticed."""
    (wheel,) = metadata.distributions(path=[str(installed)])
    asked, waiting = set(), [(wheel, extra) for extra in ("bucket", "notify", "redis")]
    while waiting:
        distribution, extra = waiting.pop()
        for each in map(Requirement, distribution.requires or []):
            if canonicalize_name(each.name) not in asked and (
                not each.marker or each.marker.evaluate({"extra": extra})
            ):
                asked.add(canonicalize_name(each.name))
                waiting.append((metadata.distribution(each.name), ""))
    nodes = [node for path in installed.rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))]
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    imported = {name.partition(".")[0] for name in names} - sys.stdlib_module_names - {"scrapy_selfheal"}
    imported.discard("pydantic")  # only for items that a project has made with it
    owners = metadata.packages_distributions()
    assert [name for name in imported if asked.isdisjoint(map(canonicalize_name, owners[name]))] == []


def test_the_installed_wheel_heals_a_crawl_and_reports_it(installed, site, tmp_path):
    def scrapy(*arguments):
        python("-m", "scrapy", *arguments, "-s", "SELFHEAL_STORE=store", cwd=tmp_path, PYTHONPATH=str(installed))

    (tmp_path / "teas.py").write_text(SPIDER)
    for page in (old_page(), new_page()):
        site.pages["/"] = page
        scrapy("runspider", "teas.py", "-a", f"url={site.url}/", "-O", "teas.json")
        assert json.loads((tmp_path / "teas.json").read_text()) == TEAS
    modules = [Path(file) for file in json.loads((tmp_path / "modules.json").read_text())]
    assert installed / "scrapy_selfheal/proof/learning.py" in modules
    assert (installed / "scrapy_selfheal/recovery/weights.json").is_file()
    assert all(path.is_relative_to(installed) for path in modules)

    scrapy("selfheal", "report", "-o", "report.html")
    assert "Smoked oolong" in (tmp_path / "report.html").read_text("utf-8")
