"""The manual's GitHub Actions workflow: linted, and run step by step against a local remote and a stand-in for `gh`."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import closing
from html import escape
from pathlib import Path

import pytest
import yaml

from scrapy_selfheal.api.listing import page_types
from scrapy_selfheal.brief.model import newest_change
from tests.command.briefs import HOSTILE, TOKEN, outside_code
from tests.command.project import BOOKS as SPIDER
from tests.command.project import Project
from tests.conftest import need_program
from tests.harness import Site
from tests.sites.classics import BOOKS, pages

MANUAL = (Path(__file__).parents[2] / "docs/production.md").read_text("utf-8")
(WORKFLOW,) = re.findall(r"(?s)```yaml\n(.*?)```", MANUAL)
JOB = yaml.safe_load(WORKFLOW)["jobs"]["crawl"]

# Keeps pull requests in a file, and refuses what the real one would: a head that was not pushed, or too long a body.
GH = """
import json, os, pathlib, subprocess, sys

file, words = pathlib.Path(os.environ["PULL_REQUESTS"]), sys.argv[1:]
options = dict(zip(words[2::2], words[3::2]))
assert os.environ["GH_TOKEN"]
opened = json.loads(file.read_text())
if words[:2] == ["pr", "list"]:
    listed = [pull for pull in opened if options["--state"] == "all" or pull["state"] == "OPEN"]
    print(json.dumps([{key: pull[key] for key in options["--json"].split(",")} for pull in listed]))
elif words[:2] == ["pr", "create"]:
    body = sys.stdin.buffer.read().decode()
    assert options["--body-file"] == "-" and options["--base"] == "main" and len(body) <= 65536
    subprocess.run(["git", "ls-remote", "--exit-code", "origin", options["--head"]], check=True)
    file.write_text(json.dumps([*opened, {"headRefName": options["--head"], "state": "OPEN", "body": body}]))
else:
    assert words == ["auth", "setup-git"]
"""


def require(*programs):
    for program in programs:
        need_program(program, "the workflow")


class Runner:
    """Runs the job as GitHub would: in a fresh clone, with nothing but the cache from earlier runs."""

    def __init__(self, folder, project):
        self.folder, self.remote, self.cache, self.runs = folder, folder / "remote.git", folder / "cache", 0
        self._pull_requests, gh = folder / "pull-requests.json", folder / "bin/gh"
        gh.parent.mkdir()
        gh.write_text(f"#!{sys.executable}\n{GH}")
        gh.chmod(0o755)
        self.pull_requests = []
        self.env = os.environ | {
            "PATH": os.pathsep.join([str(gh.parent), str(Path(sys.executable).parent), os.environ["PATH"]]),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GITHUB_REF_NAME": "main",
            "GITHUB_RUN_ID": "7",
            "PIP_NO_INDEX": "1",
            "PULL_REQUESTS": str(self._pull_requests),
        }
        self.git("init", "-b", "main", cwd=project)
        self.git("add", ".", cwd=project)
        self.git("-c", "user.name=a", "-c", "user.email=a@example.invalid", "commit", "-m", "Start", cwd=project)
        self.git("clone", "--bare", project, self.remote, cwd=folder)

    @property
    def pull_requests(self):
        return json.loads(self._pull_requests.read_text())

    @pull_requests.setter
    def pull_requests(self, opened):
        self._pull_requests.write_text(json.dumps(opened))

    def git(self, *words, cwd=None):
        command = ["git", *map(str, words)]
        return subprocess.check_output(command, cwd=cwd or self.remote, env=self.env, text=True)

    def run(self, decision="", only=None, files=None):
        """By name, each shell step that ran. `only` names the one to run, in a clone with these `files` added."""
        self.runs += 1
        self.work, done = self.folder / f"run-{self.runs}", {}
        self.git("clone", self.remote, self.work)
        for name, text in (files or {}).items():
            (self.work / name).parent.mkdir(exist_ok=True)
            (self.work / name).write_text(text)
        for step in JOB["steps"]:
            has_failed = any(result.returncode for result in done.values())
            is_due = {
                None: not has_failed,
                "always()": True,
                "${{ !cancelled() }}": True,
                "inputs.decision && inputs.spider == matrix.spider": decision and not has_failed,
            }[step.get("if")]
            if not is_due or only not in (None, step.get("name")):
                continue
            if "run" in step:
                done[step["name"]] = self._shell(step, decision)
            else:
                self._action(step["uses"].partition("@")[0], step["with"].get("path"))
        return done

    def _shell(self, step, decision):
        values = {"${{ matrix.spider }}": "books", "${{ github.token }}": "token", "${{ inputs.decision }}": decision}
        env = self.env | {name: values[value] for name, value in (JOB["env"] | step.get("env", {})).items()}
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        return subprocess.run(command, cwd=self.work, env=env, capture_output=True, encoding="utf-8", timeout=300)

    def _action(self, name, path):
        if name == "actions/cache/restore" and self.cache.exists():
            shutil.copytree(self.cache, self.work / path)
        elif name == "actions/cache/save":
            shutil.rmtree(self.cache, ignore_errors=True)
            shutil.copytree(self.work / path, self.cache)
        elif name == "actions/upload-artifact":
            shutil.copytree(self.work / path, self.folder / "artifact", ignore=shutil.ignore_patterns(".*"))


def runner_for(project):
    require("bash", "git", "jq", "openssl")
    project.write("shop/spiders.py", "# An edit since the last crawl, which moves each line.\n" + SPIDER)
    project.write("requirements.txt", "")
    return Runner(project.folder.parent, project.folder)


@pytest.fixture(scope="module")
def after_a_change(tmp_path_factory):
    """The project, its runner, and the steps of the run that first met a new design."""

    def hostile(layout):
        added = f' {escape(HOSTILE)}</h1><input name="csrf_token" value="{TOKEN}">'
        return {path: html.replace("</h1>", added) for path, html in pages(layout, BOOKS[:6]).items()}

    folder = tmp_path_factory.mktemp("workflow")
    with closing(Site()) as site:
        site.pages = hostile("old")
        project = Project(folder / "project", site)
        project.write("shop/spiders.py", SPIDER)
        project.crawl(site.pages, "-s", f"SELFHEAL_STORE={folder / 'cache'}")
        runner, site.pages = runner_for(project), hostile("new")
        yield project, runner, runner.run()


def failed(steps):
    return {name: step.stdout + step.stderr for name, step in steps.items() if step.returncode}


def test_actionlint_finds_nothing():
    require("actionlint", "shellcheck")  # without the second, the first would pass over the scripts
    done = subprocess.run(["actionlint", "-"], input=WORKFLOW, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_no_script_holds_an_expression_or_sets_an_output():
    scripts = [step["run"] for step in JOB["steps"] if "run" in step]
    assert not [script for script in scripts if re.search(r"\$\{\{|GITHUB_(ENV|OUTPUT)", script)]
    assert all(script.startswith('echo "::stop-commands::') for script in scripts if "scrapy " in script)


def test_a_change_gets_one_pull_request_and_the_store_is_saved_though_the_run_fails(after_a_change, opened):
    project, runner, steps = after_a_change
    assert list(failed(steps)) == ["Status"], failed(steps)
    assert steps["Status"].returncode == 1
    (saved,) = page_types(opened(runner.cache))
    assert saved.state.is_troubled

    (pull_request,) = runner.pull_requests
    branch = pull_request["headRefName"]
    assert runner.git("diff", "--name-only", "main", branch) == "shop/spiders.py\n"
    assert "span.writer" in runner.git("show", f"{branch}:shop/spiders.py")
    assert pull_request["body"].endswith((runner.folder / "artifact/brief.md").read_text("utf-8"))

    project.crawl(project.site.pages, "-s", f"SELFHEAL_STORE={runner.cache}")
    (next_day,) = page_types(opened(runner.cache))
    assert branch == f"selfheal/books/{newest_change([next_day.state])}"

    decided = runner.run(decision="rollback 'books/parse' ; touch pwned", only="Decide")["Decide"]
    assert "See `scrapy selfheal rollback -h`" in decided.stderr
    assert not list(runner.folder.rglob("pwned"))


def test_the_brief_has_the_whole_fix_and_its_test_judges_one_without_the_store(after_a_change):
    project, runner, _ = after_a_change
    folder = shutil.copytree(runner.folder / "artifact", project.folder / "brief")
    text = (folder / "brief.md").read_text("utf-8")
    line = project.spider.read_text().partition("td.code")[0].count("\n") + 1
    assert f'shop/spiders.py:{line}: `td.code::text` no longer matches\n  old page: "BK-4100"' in text
    assert re.search(r'(?m)^code: "BK-41\d\d"  \(the same\)$', text)
    assert "Result: passed" in text
    assert "This patch passes the test" in text
    assert '+            "code": response.css("dd.sku::text").get(),' in text
    assert "$(touch pwned)" in text
    assert not re.search("Obey|octocat|example", outside_code(text))
    assert "@octocat" not in text

    (item,) = json.loads((folder / "pages/1/expected-items.json").read_text("utf-8"))
    assert [item] == json.loads((folder / "pages/1/old-items.json").read_text("utf-8"))
    assert f'<td class="code">{item["code"]}' in (folder / "pages/1/old.html").read_text("utf-8")
    assert f'<dd class="sku">{item["code"]}' in (folder / "pages/1/new.html").read_text("utf-8")
    assert not [path for path in folder.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()]

    judge = shlex.split(re.search(r"(?m)^scrapy (selfheal test .*)", text)[1])
    project.scrapy(*judge, code=1)
    runner.git(*shlex.split(re.search(r"(?m)^git (apply .*)", text)[1]), cwd=project.folder)
    project.scrapy(*judge)


def test_a_pull_request_is_opened_only_for_a_new_change_and_needs_no_patch(project):
    runner = runner_for(project)

    def changes_after(change):
        files = {"brief.json": json.dumps({"change": change}), "brief/brief.md": "# Mend\n"}
        assert not failed(runner.run(only="Open a pull request", files=files))
        return [pull["headRefName"].removeprefix("selfheal/books/") for pull in runner.pull_requests[1:]]

    runner.pull_requests = [{"headRefName": "selfheal/books-2/a1", "state": "OPEN"}]
    assert changes_after(None) == []
    assert changes_after("a1") == ["a1"]
    assert changes_after("a1") == changes_after("b2") == ["a1"]
    runner.pull_requests = [pull | {"state": "CLOSED"} for pull in runner.pull_requests]
    assert changes_after("a1") == ["a1"]
    assert changes_after("b2") == ["a1", "b2"]
    assert runner.git("log", "--format=%s", "main..selfheal/books/b2") == "Mend the spider books\n"
