"""The Spidermon recipe of docs/production.md, run as it is printed."""

import re
import sys
from pathlib import Path
from types import ModuleType

import pytest
from spidermon.core.actions import Action

from tests.sites import Books, details

ESSAY = "".join(f"<p>This is paragraph {word} of a text that holds no book.</p>" for word in "abcdefghijkl")


def printed(file_name):
    manual = (Path(__file__).parents[2] / "docs" / "production.md").read_text()
    return re.search(rf"```python\n# {re.escape(file_name)}\n(.*?)```", manual, re.DOTALL)[1]


@pytest.fixture
def alarms(library, monkeypatch):
    """Crawls some pages, and returns the monitors that failed."""
    monitors, settings, failed = ModuleType("myproject.monitors"), {}, []
    exec(printed("myproject/monitors.py"), vars(monitors))
    exec(printed("myproject/settings.py"), {}, settings)
    monkeypatch.setitem(sys.modules, "myproject", ModuleType("myproject"))
    monkeypatch.setitem(sys.modules, "myproject.monitors", monitors)

    class Note(Action):
        def run_action(self):
            failed.append({type(each.monitor).__name__ for each in self.result.monitors_failed_results})

    monitors.SelfHealSuite.monitors_finished_actions = [Note]

    def run(pages):
        library.visit(Books, pages, settings)
        return failed.pop()

    return run


def test_the_recipe_tells_a_new_change_and_a_failure_from_a_known_change(alarms):
    assert alarms(details(range(7))) == set()
    # Two pages are too few for a repair before the crawl closes, and the monitors must see that repair.
    assert alarms(details([12, 13], "new")) == {"NewIncidents"}
    assert alarms(details([15, 16], "new")) == set()
    assert alarms({"/book/1": ESSAY}) == {"NewIncidents", "PersonNeeded", "FailedAudits", "FailedPages"}
