import gzip
import json
import os
import re
from pathlib import Path

import pytest
from parsel import Selector

from benchmarks.generator import generate
from benchmarks.generator.content import VOCABULARY

ROOT = Path(__file__).parent.parent


def values(record, spec):
    spec = {"xpath": spec} if isinstance(spec, str) else spec
    for node in record.xpath(spec["xpath"]):
        text = " ".join((node.root if isinstance(node.root, str) else node.xpath("string()").get()).split())
        if "re" in spec:
            text = found[1] if (found := re.search(spec["re"], text)) else ""
        if text:
            yield text


def select(case, side, page):
    selectors, items = case.info["selectors"][side], []
    for record in Selector(page.body.decode()).xpath(selectors["record"]):
        found = {name: list(values(record, spec)) for name, spec in selectors["fields"].items()}
        items.append({name: v if name in case.info["many"] else next(iter(v), None) for name, v in found.items()})
    return items


@pytest.fixture
def run(python):
    def run(*arguments, hash_seed="0"):
        return python(
            "-m", "benchmarks.generator", *arguments, cwd=ROOT, env=os.environ | {"PYTHONHASHSEED": hash_seed}
        )

    return run


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def cases():
    return [generate(seed) for seed in range(150)]


@pytest.mark.parametrize(("side", "design"), [("before", "before"), ("steady", "before"), ("after", "after")])
def test_selectors_give_the_expected_items(cases, side, design):
    for case in cases:
        assert 1 <= len(case.pages[side]) <= 10
        for page in case.pages[side]:
            assert page.items
            assert select(case, design, page) == page.items, case.name


def test_most_changes_break_the_old_selectors(cases):
    broken = [c for c in cases if any(select(c, "before", page) != page.items for page in c.pages["after"])]
    assert len(broken) > 0.8 * len(cases)


def test_cases_cover_every_domain_language_layout_and_change(cases):
    assert {case.info["domain"] for case in cases} == set(VOCABULARY["domains"])
    assert {case.info["language"] for case in cases} == set(VOCABULARY["languages"])
    layouts = {case.info["layouts"]["before"] for case in cases}
    assert layouts == {"table", "cards", "dl", "sibling rows", "flat", "lines", "label rows"}
    said = "; ".join(case.info["change"] for case in cases)
    changes = (
        "(semantic),(hashed),(utility),tags changed,wrappers added,wrappers removed,table to cards,cards to table,"
        "reordered,labels reworded,labels dropped,unit added,unit dropped,merged,date format,price format,some records"
    )
    assert [change for change in changes.split(",") if change not in said] == []


def test_a_seed_gives_the_same_bytes_in_another_process(tmp_path, run):
    for name in ("1", "2"):
        assert run(tmp_path / name, "--cases", 8, "--seed", 5, hash_seed=name).returncode == 0
    assert len(list((tmp_path / "1").iterdir())) == 8
    assert files(tmp_path / "1") == files(tmp_path / "2")


def test_a_written_case_holds_its_pages_and_items(tmp_path):
    case = generate(3)
    folder = case.write(tmp_path)
    assert json.loads((folder / "case.json").read_bytes()) == case.info
    for side, pages in case.pages.items():
        assert [gzip.decompress(p.read_bytes()) for p in sorted(folder.glob(f"{side}/*.gz"))] == [p.body for p in pages]
        assert json.loads((folder / side / "01.json").read_bytes()) == {"url": pages[0].url, "items": pages[0].items}


def test_the_command_refuses_a_folder_in_use(tmp_path, run):
    (tmp_path / "notes.txt").write_text("mine")
    result = run(tmp_path)
    assert result.returncode == 2
    assert "is not empty" in result.stderr
    assert files(tmp_path) == {Path("notes.txt"): b"mine"}
