"""The same pages get the same verdicts, however long threads and pipelines take."""

import asyncio
import random
import shutil
import sys

import pytest

from tests.sites import books, lists, renaming
from tests.sites.computing import Sealing, sealed


class Dawdling:
    """A pipeline that takes its time, so that later pages overtake earlier ones where they can."""

    def __init__(self):
        self._random = random.Random(7)

    async def process_item(self, item, spider=None):
        await asyncio.sleep(self._random.random() / 20)
        return item


@pytest.fixture
def switch_interval():
    """Sets how long a thread may run before the others get their turn."""
    usual = sys.getswitchinterval()
    yield sys.setswitchinterval
    sys.setswitchinterval(usual)


SITES = {
    "one class": lists(range(10, 22), change=renaming("price", "cost")),
    "two layouts in turn": {
        path: page for n in range(10, 22) for path, page in lists([n], "new" if n % 2 else "old").items()
    },
}


@pytest.mark.parametrize("pages", SITES.values(), ids=SITES)
def test_verdicts_and_repairs_do_not_depend_on_timing(library, pages, store_path, tmp_path, switch_interval):
    library.visit(Sealing, lists(range(10)))
    runs = []
    for number, (pipelines, seconds) in enumerate([({}, 0.005), ({Dawdling: 1}, 0.0002), ({Dawdling: 1}, 0.05)]):
        switch_interval(seconds)
        store = shutil.copytree(store_path, tmp_path / f"copy-{number}")
        result = library.visit(
            Sealing, pages, {"SELFHEAL_STORE": str(store), "ITEM_PIPELINES": pipelines}, in_turn=True
        )
        assert sorted(result.items, key=str) == sorted(map(sealed, books(range(50, 110))), key=str)
        runs.append({name: count for name, count in result.stats.items() if name.startswith("selfheal/")})
    assert runs[0] == runs[1] == runs[2]
