"""`lint-imports` finds circles among siblings, but none that lead through their package's `__init__.py`."""

from graphlib import TopologicalSorter

import grimp


def test_no_imports_go_in_a_circle():
    graph = grimp.build_graph("scrapy_selfheal", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    TopologicalSorter(imports).prepare()  # raises, and names the circle
