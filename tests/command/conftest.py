import io
import json
import shutil
from dataclasses import dataclass

import pytest
from scrapy.settings import Settings

from scrapy_selfheal.command.main import main
from tests.command.project import Project
from tests.harness import Site
from tests.sites import classics
from tests.sites.classics import Books


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def selfheal(store_path, capsys, monkeypatch):
    """Runs the command in this process, and checks its exit code."""

    def run(*words, code=0, typed=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        capsys.readouterr()
        result = Run(main(list(map(str, words)), Settings({"SELFHEAL_STORE": str(store_path)})), *capsys.readouterr())
        assert result.code == code, result.out + result.err
        return result

    return run


@pytest.fixture(scope="session")
def stores(reactor, tmp_path_factory):
    """The store after crawls of the classics in some layouts. Each is made once, from the first book on."""
    made = {}

    def after(*layouts):
        if layouts not in made:
            path, site = tmp_path_factory.mktemp("stores") / "store", Site()
            if layouts[:-1]:
                shutil.copytree(after(*layouts[:-1]), path)
            site.pages = classics.pages(layouts[-1])
            settings = {"ADDONS": {"scrapy_selfheal.Addon": 100}, "SELFHEAL_STORE": str(path)}
            settings["SELFHEAL_RECOVERY"] = "off" if layouts[-1] == "alien" else "full"
            reactor.crawl(Books, settings, in_turn=True, start_urls=site.urls())
            site.close()
            made[layouts] = path
        return made[layouts]

    return after


@pytest.fixture
def learned(stores, store_path):
    shutil.copytree(stores("old"), store_path)


@pytest.fixture
def repaired(stores, store_path):
    shutil.copytree(stores("old", "new"), store_path)


@pytest.fixture
def failed(stores, store_path):
    """Incident 1 is about the first book, and nothing was recovered."""
    shutil.copytree(stores("old", "alien"), store_path)


@pytest.fixture
def visit(crawl, site):
    def run(pages, settings=None, spider=Books, **options):
        site.pages = pages
        return crawl(spider, settings, start_urls=site.urls(), **options)

    return run


@pytest.fixture
def project(tmp_path, site):
    site.pages = classics.pages("old")
    return Project(tmp_path / "project", site)
