"""Whatever happens to the store, the spider's own output gets through, and the log names the cause once."""

import ctypes
import gzip
import itertools
import json
import os
import resource
import shutil
import signal
import sys

import pytest

from scrapy_selfheal.store.base import DocumentWrite, blob_name
from tests.sites import FILL_IN
from tests.sites.shelves import NEW, Shelves, by_code, right, serve, unhealed
from tests.workers import files, stored_versions, type_store

FIRST, LATER = range(3), range(10, 13)
_learned = {}


@pytest.fixture
def folder(crawl, site, store_path):
    """The folder of a page type that has been learned."""
    if not _learned:
        crawl(Shelves, start_urls=serve(site, FIRST))
        _learned.update({path.relative_to(store_path): content for path, content in files(store_path).items()})
    for path, content in _learned.items():
        (store_path / path).parent.mkdir(parents=True, exist_ok=True)
        (store_path / path).write_bytes(content)
    return store_path / type_store(store_path).key


def cause(result):
    """The one warning about the store."""
    (message,) = [each for each in result.warnings if "store" in each.partition("\n")[0].lower()]
    return message


def die_at(step, root):
    steps = itertools.count()

    def audit(event, arguments):
        writes = event in ("os.rename", "os.remove") or (event == "open" and arguments[2] & os.O_CREAT)
        if writes and str(arguments[0]).startswith(root) and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(audit)


def test_a_kill_at_any_step_of_a_write_leaves_a_store_that_heals(
    crawl, site, store_path, folder, tmp_path, start_worker
):
    (first,) = stored_versions(store_path)
    outcomes = []
    for step in itertools.count():
        copy = shutil.copytree(store_path, tmp_path / f"killed-{step}")
        settings = {"SELFHEAL_STORE": str(copy)}
        worker = start_worker(Shelves, settings, (die_at, step, str(copy)), start_urls=serve(site, [5])).finish()
        assert worker.items == right([5])
        stored = type_store(copy)
        snapshot = stored.snapshot()
        (active,) = snapshot.state.active()
        assert (snapshot.damage, len(stored.samples(active))) == ([], 3 if active == first else 4)
        outcomes.append(active.number)
        healed = crawl(Shelves, settings, start_urls=serve(site, [10], NEW))
        assert (healed.items, healed.stats.get("selfheal/store_errors")) == (right([10]), None)
        assert set(os.listdir(copy / stored.key)) == {"document.json", *stored.state().blobs()}
        if worker.process.exitcode != -signal.SIGKILL:
            break
    assert outcomes == sorted(outcomes)
    assert outcomes.count(1) >= 8 and outcomes[-1] == 2


def fill_the_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (600, 600))


def obey_permissions():
    """Root ignores them only by its capabilities."""
    if os.geteuid() == 0:
        assert ctypes.CDLL(None).capset((ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()) == 0


def make_read_only(root):
    for path in (root, *root.rglob("*")):
        path.chmod(0o555 if path.is_dir() else 0o444)


@pytest.mark.parametrize(("fault", "message"), [(fill_the_disk, "too large"), (obey_permissions, "Permission denied")])
def test_a_store_that_cannot_be_written_still_heals_and_repairs(site, store_path, folder, fault, message, start_worker):
    before, numbers = files(store_path), range(10, 18)
    if fault is obey_permissions:
        make_read_only(store_path)
    worker = start_worker(
        Shelves, {"SELFHEAL_STORE": str(store_path)}, (fault,), start_urls=serve(site, numbers, NEW)
    ).finish()
    assert by_code(worker.items) == right(numbers)
    assert message in cause(worker)
    assert worker.stats["selfheal/repairs/promoted"] == 1
    assert files(store_path) == before


def enter_read_only_project(project):
    os.chdir(project)
    obey_permissions()


def test_a_read_only_project_crawls_with_the_default_store(site, tmp_path, start_worker):
    (tmp_path / "scrapy.cfg").write_text("[settings]\n")
    make_read_only(tmp_path)
    worker = start_worker(Shelves, {}, (enter_read_only_project, tmp_path), start_urls=serve(site, FIRST)).finish()
    assert by_code(worker.items) == right(FIRST)
    assert f"{tmp_path}/.scrapy/selfheal: Permission denied" in cause(worker)


DOCUMENTS = {
    "truncated": (lambda text: text[: len(text) // 2], "truncated or was edited"),
    "edited": (lambda text: text.replace('"active"', '"retired"'), "was edited"),
    "newer": (lambda text: text.replace('"format": 2', '"format": 3'), "format 3"),
}


@pytest.mark.parametrize("damage", DOCUMENTS)
def test_an_unreadable_document_stays_and_the_crawl_learns_for_itself(crawl, site, store_path, folder, damage):
    edit, message = DOCUMENTS[damage]
    document = folder / "document.json"
    document.write_text(edit(document.read_text()))
    before = files(store_path)
    result = crawl(Shelves, start_urls=serve(site, range(4)) + serve(site, LATER, NEW), in_turn=True)
    assert by_code(result.items) == right([*range(4), *LATER])
    assert message in cause(result) and str(document) in cause(result)
    assert files(store_path) == before


def forge(store_path, edit_state=None, edit_wrapper=None):
    """Store other content with checksums to match, as a tool or a faulty release could."""
    stored = type_store(store_path)
    state, keep, blobs = json.loads(stored.store.read(stored.key)), stored.state().blobs(), {}
    if edit_wrapper:
        (version,) = state["versions"]
        wrapper = json.loads(stored.store.blob(stored.key, version["blob"]))
        edit_wrapper(wrapper)
        content = json.dumps(wrapper).encode()
        keep.remove(version["blob"])
        version["blob"] = blob_name(content, "json")
        blobs[version["blob"]] = content
    if edit_state:
        edit_state(state)
    stored.store.update(stored.key, lambda _: DocumentWrite(json.dumps(state).encode(), blobs, keep | set(blobs)))


def tree(**arrays):
    whole = {"feature": [0, 0], "threshold": [0, 0], "left": [1, -1], "right": [1, -1], "confidence": [{}, {}]}
    return lambda wrapper: wrapper["classifier"].update(trees=[whole | arrays])


def rule(**parts):
    return lambda wrapper: wrapper["fields"][0]["rules"][0].update(parts)


WRAPPERS = {
    "wrong type": (lambda wrapper: wrapper.update(fields=7), "Expected `array`"),
    "tree loops": (tree(right=[0, -1]), "has a loop"),
    "child out of range": (tree(left=[9, -1]), "out of range"),
    "feature out of range": (tree(feature=[999, 0]), "out of range"),
    "short array": (tree(threshold=[]), "differ in length"),
    "broken XPath": (rule(xpath="//li[["), "not an XPath"),
    "XPath reads a file": (rule(xpath="document('notes.xml')"), "not an XPath"),
    "XPath gives a number": (rule(xpath="count(*)"), "not an XPath"),
    "endless XPath": (rule(xpath="//*[count(//*[count(//*[count(//*)])])]"), "too costly"),
    "huge pattern": (rule(cut="(a)" * 100_000), "too costly"),
    "broken pattern": (rule(cut="(a"), "not a pattern"),
    "no values": (lambda wrapper: wrapper["fields"][0]["layout_values"].update(values=[]), "no content model"),
    "unknown type": (lambda wrapper: wrapper["schema"][0].update(empty="pickle:x"), "no known type"),
}


@pytest.mark.parametrize("damage", WRAPPERS)
def test_a_well_formed_wrapper_with_wrong_contents_is_not_used(crawl, site, store_path, folder, damage):
    edit, message = WRAPPERS[damage]
    forge(store_path, edit_wrapper=edit)
    path = folder / stored_versions(store_path)[0].blob
    before = path.read_bytes()
    site.pages["/shelf/0"] = "<p>Nothing to learn here</p>"
    result = crawl(Shelves, start_urls=[f"{site.url}/shelf/0"])
    assert message in cause(result) and path.name in cause(result)
    assert path.read_bytes() == before


STATES = {
    "wrong type": (lambda state: state.update(versions={}), "Expected `array`"),
    "another page type": (lambda state: state.update(site="elsewhere"), "another page type"),
    "path for a name": (lambda state: state["versions"][0].update(blob="../../secret.json.gz"), "no blob name"),
}


@pytest.mark.parametrize("damage", STATES)
def test_a_well_formed_state_with_wrong_contents_stays(crawl, site, store_path, folder, damage):
    edit, message = STATES[damage]
    forge(store_path, edit_state=edit)
    (store_path.parent / "secret.json.gz").write_bytes(gzip.compress(b"{}"))
    before = files(store_path.parent)
    result = crawl(Shelves, FILL_IN, start_urls=serve(site, [10], NEW))
    assert result.items == unhealed([10])
    assert message in cause(result)
    assert files(store_path.parent) == before


def test_a_damaged_wrapper_stays_and_another_is_learned_beside_it(crawl, site, store_path, folder):
    path = folder / stored_versions(store_path)[0].blob
    path.write_bytes(damaged := path.read_bytes()[:100])
    learning = crawl(Shelves, start_urls=serve(site, range(4, 7)))
    assert by_code(learning.items) == right(range(4, 7))
    assert path.name in cause(learning)
    assert by_code(crawl(Shelves, start_urls=serve(site, LATER, NEW)).items) == right(LATER)
    assert path.read_bytes() == damaged


def test_broken_pages_teach_nothing_while_the_wrapper_is_damaged(crawl, site, store_path, folder):
    path = folder / stored_versions(store_path)[0].blob
    whole = path.read_bytes()
    path.write_bytes(whole[:100])
    assert by_code(crawl(Shelves, FILL_IN, start_urls=serve(site, LATER, NEW)).items) == unhealed(LATER)
    assert len(stored_versions(store_path)) == 1
    path.write_bytes(whole)
    assert by_code(crawl(Shelves, start_urls=serve(site, LATER, NEW)).items) == right(LATER)


def test_damaged_samples_cost_no_wrapper(crawl, site, store_path, folder):
    (first,) = stored_versions(store_path)
    for ref in first.samples:
        (folder / ref.page).write_bytes(b"lost")
    result = crawl(Shelves, start_urls=serve(site, [5]))
    assert result.items == right([5])
    assert "truncated or was edited" in cause(result)
    assert stored_versions(store_path)[0] == first
    assert all((folder / ref.page).read_bytes() == b"lost" for ref in first.samples)
