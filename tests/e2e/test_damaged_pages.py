"""Learning and recovery raise on no page, however damaged. `benchmarks.fuzzing` runs more seeds."""

import pytest

from benchmarks.cases import select_items
from benchmarks.fuzzing import crawls_of
from tests.sites import Visitor, stat


@pytest.mark.parametrize("seed", range(8))
def test_every_damaged_page_gets_a_verdict(library, seed):
    class Reading(Visitor):
        def parse(self, response):
            yield from select_items(self.case, "before", response.selector)

    for case, pages in crawls_of(seed):
        result = library.visit(Reading, {f"/{n}": page.body for n, page in enumerate(pages)}, case=case)
        assert stat(result, "errors") == 0
        verdicts = ("healthy", "healed", "partly_healed", "failed", "no_data")
        assert sum(stat(result, f"pages/{verdict}") for verdict in verdicts) == len(pages)
