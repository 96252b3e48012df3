"""`make demo`, without its set-up."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from parsel import Selector

from example_project.sites import pages
from example_project.sites.data import PRODUCTS

PROJECT = Path(__file__).parents[1] / "example_project"


def test_the_demo_tells_its_story_and_ends_with_the_patched_spider_alone(tmp_path):
    output = tmp_path / "100% new: ü"
    leftover = output / "demo/store/earlier-run"
    leftover.mkdir(parents=True)
    command = [sys.executable, PROJECT / "demo.py", "--output", output]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert not leftover.exists()

    assert f"0 items, where there were {len(PRODUCTS)}" in done.stdout
    assert done.stdout.count(f"{len(PRODUCTS)} equal the first crawl's") == 3
    assert "we rechecked 3 known pages" in re.sub(r"\s+", " ", done.stdout)
    assert re.search(r"sku: confirmed on (\d+) of \1 known records", done.stdout)
    (code,) = re.findall(r"^\+ +sku=(response\..*),$", done.stdout, re.MULTILINE)
    for product in PRODUCTS:
        assert eval(code, {"response": Selector(pages.page(product.path, "redesign", "").text)}) == product.sku
    report = Path(done.stdout.splitlines()[-1].removeprefix("Report: "))
    assert "scrapy selfheal patch shop/parse_product" in report.read_text("utf-8")


def test_the_demo_fails_when_its_story_does_not_hold(tmp_path, monkeypatch):
    import demo

    monkeypatch.setattr(demo, "SPIDER", "shop_redesign")  # finds nothing in the original shop
    monkeypatch.setattr(sys, "argv", ["demo.py", "--output", str(tmp_path)])
    with pytest.raises(SystemExit, match="The demo failed: 0 items"):
        demo.main()
