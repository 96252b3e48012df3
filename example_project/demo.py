"""Crawl the example shop, redesign it, and watch the unchanged spider heal. Everything stays on 127.0.0.1."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.padding import Padding
from rich.text import Text
from sites import SiteServer
from sites.data import PRODUCTS

PROJECT = Path(__file__).resolve().parent
SPIDER = "shop"
# The redesign also writes three values in other forms. No selector mends that, so these edits are a person's.
BY_HAND = {'.lstrip("$")': '.removesuffix(" USD")', r"\((\d+) available\)": r"(\d+) left", "%B %d, %Y": "%d %b %Y"}

console = Console(highlight=False, markup=False, emoji=False)


class BrokenStory(Exception):
    """A step did not go as the demo says it does."""


@dataclass
class Crawl:
    items: dict[str, dict[str, Any]]  # by URL
    count: int
    seconds: float
    log: Path

    def messages(self, level: str) -> list[str]:
        """What the add-on logged."""
        entries = re.split(r"^(?=[A-Z]+ \[)", self.log.read_text("utf-8"), flags=re.MULTILINE)
        return [each.partition("] ")[2].rstrip() for each in entries if each.startswith(f"{level} [scrapy_selfheal")]

    def matching(self, other: "Crawl") -> int:
        return sum(item == other.items.get(url) for url, item in self.items.items())


class Project:
    """Runs `scrapy` in a copy of the example project, with a store of the demo's own."""

    def __init__(self, folder: Path, base_url: str) -> None:
        self.folder, self.store = folder, folder / "store"
        self._settings = ["-s", f"BASE_URL={base_url}", "-s", f"SELFHEAL_STORE={self.store}"]
        self.code = folder / "project"
        self.spider = self.code / f"catalog/spiders/{SPIDER}.py"
        for earlier in filter(Path.exists, (self.store, self.code)):
            shutil.rmtree(earlier)
        shutil.copytree(PROJECT / "catalog", self.code / "catalog", ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(PROJECT / "scrapy.cfg", self.code)

    def scrapy(self, *arguments: str, code: int = 0) -> str:
        # The shop is on this machine, so no proxy may stand between.
        environment = os.environ | {"SCRAPY_SETTINGS_MODULE": "catalog.settings", "no_proxy": "127.0.0.1"}
        command = [sys.executable, "-X", "utf8", "-m", "scrapy", *arguments, *self._settings]
        done = subprocess.run(command, cwd=self.code, env=environment, capture_output=True, encoding="utf-8")
        if done.returncode != code:
            raise BrokenStory(
                f"`scrapy {' '.join(arguments)}` ended with {done.returncode}\n{done.stdout}{done.stderr}"
            )
        return done.stdout

    def crawl(self, name: str, *settings: str) -> Crawl:
        feed, log = self.folder / f"{name}.jsonl", self.folder / f"{name}.log"
        logging = (f"LOG_FILE={log}", "LOG_FILE_APPEND=0", "LOG_FORMAT=%(levelname)s [%(name)s] %(message)s")
        options = [word for each in (*settings, *logging) for word in ("-s", each)]
        started = time.monotonic()
        with console.status("Crawling"):
            # Through standard output, as Scrapy would read a ':' or '%' in the folder's name as part of a feed URI.
            lines = self.scrapy("crawl", SPIDER, "-L", "INFO", "--output=-:jsonlines", *options)
        feed.write_text(lines, "utf-8")
        items = [json.loads(line) for line in lines.splitlines()]
        return Crawl({item["url"]: item for item in items}, len(items), time.monotonic() - started, log)


def step(title: str) -> None:
    console.print()
    console.print(title, style="bold")


def say(text: str, style: str = "", indent: int = 3) -> None:
    console.print(Padding(Text(text, style), (0, 0, 0, indent), expand=False))


def check(holds: bool, finding: str, crawl: Crawl, style: str = "green") -> None:
    if not holds:
        raise BrokenStory(f"{finding} See {crawl.log}")
    say(finding, style)


def check_feed(crawl: Crawl, normal: Crawl) -> None:
    same = crawl.matching(normal)
    finding = f"{crawl.count} items in {crawl.seconds:.1f} s; {same} equal the first crawl's in every field."
    pairs = [(item, crawl.items[url]) for url, item in normal.items.items() if url in crawl.items]
    if differing := sorted({key for old, new in pairs for key in old if old[key] != new.get(key)}):
        finding += f" The others differ in {', '.join(differing)}."
    check(same == crawl.count == normal.count, finding, crawl)


def crawl_normally(project: Project) -> Crawl:
    step("1. A normal crawl. The add-on learns from the spider's own items.")
    normal = project.crawl("1-normal")
    warnings = len(normal.messages("WARNING"))
    finding = f"{normal.count} items of {len(PRODUCTS)} products in {normal.seconds:.1f} s, with {warnings} warnings."
    check(normal.count == len(PRODUCTS) and not warnings, finding, normal)
    item = normal.items[min(normal.items)]
    say(
        "One of them: " + ", ".join(f"{key}={item[key]!r}" for key in ("name", "price", "stock_value")) + ", ...", "dim"
    )
    return normal


def crawl_plainly(project: Project, normal: Crawl) -> None:
    step("3. The spider without the add-on.")
    plain = project.crawl("3-plain", "ADDONS={}")
    check(not plain.matching(normal), f"{plain.count} items, where there were {normal.count}.", plain, "red")


def crawl_healed(project: Project, normal: Crawl) -> None:
    step("4. The same spider with the add-on.")
    healed = project.crawl("4-healed")
    check_feed(healed, normal)
    rechecks = [message for message in healed.messages("INFO") if "we rechecked" in message]
    check(bool(rechecks), "It fetched a few known pages again, to prove the change and to learn from them:", healed, "")
    for recheck in rechecks:
        say(recheck, "dim", indent=5)
    warnings = healed.messages("WARNING")
    check(bool(warnings), f"{len(warnings)} warnings in its log say what changed:", healed, "")
    for warning in warnings:
        say(warning.partition("\n")[0], "yellow", indent=5)
    confirmed = dict(re.findall(r"(?m)^ +(\w+): recovered;.*\((confirmed on [^)]*)\)", "\n".join(warnings)))
    check(bool(confirmed), "The old values of known records confirm the repair:", healed, "")
    for field, evidence in confirmed.items():
        say(f"{field}: {evidence}", "green", indent=5)


def crawl_repaired(project: Project, normal: Crawl) -> None:
    step("5. The repair. With recovery turned off, the new wrappers do the work alone.")
    repaired = project.crawl("5-repaired", "SELFHEAL_RECOVERY=off")
    check_feed(repaired, normal)
    page_types = json.loads(project.scrapy("selfheal", "status", "--json"))["page_types"]
    incidents = [incident for each in page_types for incident in each["incidents"]]
    done = sum(incident["status"] == "repaired" for incident in incidents)
    check(0 < done == len(incidents), f"{done} of {len(incidents)} incidents are repaired.", repaired)


def patch_spider(project: Project) -> None:
    step("6. The fix: `scrapy selfheal patch --write`, on a copy of the spider.")
    with console.status("Trying the patch"):
        patch = json.loads(project.scrapy("selfheal", "patch", "--write", "--json", code=1))
    for line in patch["diff"].splitlines():
        console.print(line, style={"+": "green", "-": "red"}.get(line[:1], "dim"), soft_wrap=True)
    if len(patch["left"]) != len(BY_HAND):
        raise BrokenStory(f"The patch leaves {patch['left']}.")
    say("It names the lines whose values the page now writes in another form:")
    for left in patch["left"]:
        say(f"{left['file']}:{left['line']}: {left['old']!r} is now {left['new']!r}", "yellow", indent=5)


def crawl_alone(project: Project, normal: Crawl) -> None:
    step("7. The patched spider without the add-on, once those formats are edited as you would.")
    code = project.spider.read_text("utf-8")
    for old, new in BY_HAND.items():
        say(f"{old}  ->  {new}", "dim")
        code = code.replace(old, new)
    project.spider.write_text(code, "utf-8")
    check_feed(project.crawl("7-alone", "ADDONS={}"), normal)


def tell_story(folder: Path) -> None:
    with SiteServer() as server:
        project = Project(folder, server.url)
        console.print(f"Shop:   {server.url}/shop/\nSpider: {PROJECT / f'catalog/spiders/{SPIDER}.py'}", soft_wrap=True)
        normal = crawl_normally(project)
        step("2. The shop is redesigned.")
        server.layout = "redesign"
        say("Its tags, classes, labels and formats change. The spider stays as it is.")
        crawl_plainly(project, normal)
        crawl_healed(project, normal)
        crawl_repaired(project, normal)
        report = folder / "report.html"
        project.scrapy("selfheal", "report", "-o", str(report))
        patch_spider(project)
        crawl_alone(project, normal)
    console.print(f"\nFeeds, logs and the patched spider: {folder}", style="dim", soft_wrap=True)
    console.print(f"Report: {report}", style="bold", soft_wrap=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--output",
        type=Path,
        default=PROJECT / ".scrapy",
        metavar="DIR",
        help="the store, feeds, logs and report go to DIR/demo, in place of an earlier run's (default: %(default)s)",
    )
    try:
        tell_story(parser.parse_args().output.resolve() / "demo")
    except (BrokenStory, OSError) as error:
        sys.exit(f"\nThe demo failed: {error}")


if __name__ == "__main__":
    main()
