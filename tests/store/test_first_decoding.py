"""msgspec before 0.23 shows other threads a struct's description while it is still filling it in."""

from pathlib import Path

TESTS = Path(__file__).parents[1]
SCRIPT = """
import sys, threading, time
from concurrent.futures import ThreadPoolExecutor

from msgspec._utils import get_class_annotations

from scrapy_selfheal import Extractor
from scrapy_selfheal.recovery.scoring import shipped
from scrapy_selfheal.restore.plan import Plan
from scrapy_selfheal.store import open_store
from scrapy_selfheal.store.errors import StoreCorrupt
from scrapy_selfheal.store.codec import decode
from scrapy_selfheal.store.page_types import PageTypeStore, state_at

def hold_up(frame, event, _):
    if event == "call" and frame.f_code is get_class_annotations.__code__:
        described.append(frame.f_locals["obj"].__name__)
        time.sleep(0.02)

def read(turn):
    time.sleep(0.03 * turn)
    type_stores = [PageTypeStore.of(store, state_at(store, key)) for key in store.keys()]
    samples = [stored.sample(ref) for stored in type_stores for ref in stored.snapshot().state.versions[0].samples]
    try:
        decode(b"[]", Plan, "A plan")
    except StoreCorrupt:
        pass
    Extractor.load(sys.argv[2])
    return len(type_stores), bool(samples), sorted(shipped())

described, store = [], open_store(sys.argv[1])
threading.setprofile(hold_up)
with ThreadPoolExecutor(4) as pool:
    print(*set(map(str, pool.map(read, range(4)))), described)
"""


def test_threads_that_read_at_once_find_every_decoder_built(python):
    done = python("-c", SCRIPT, TESTS / "store/released/format-1", TESTS / "api/released/format-1/list.json")
    assert (done.returncode, done.stdout) == (0, "(2, True, ['list', 'single']) []\n"), done.stderr
