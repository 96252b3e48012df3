"""What the server of `tests.forking` imports once for all its processes."""

import gc
import sys
from importlib import import_module
from importlib.metadata import entry_points

from scrapy.settings import default_settings as defaults

MODULES = """
    tests.workers scrapy_selfheal.crawl.addon scrapy_selfheal.command.main
    scrapy.core.engine scrapy.core.downloader.handlers.http11 scrapy.exporters scrapy.pqueues scrapy.squeues
    scrapy.commands.check scrapy.commands.shell
    tests.store.store_helpers filelock ftfy.badness joblib obstore scipy.optimize sklearn.tree
"""
COMPONENTS = [*defaults.EXTENSIONS_BASE, *defaults.DOWNLOADER_MIDDLEWARES_BASE, *defaults.SPIDER_MIDDLEWARES_BASE]

for name in [*MODULES.split(), *(path.rpartition(".")[0] for path in COMPONENTS)]:
    import_module(name)
for command in entry_points(group="scrapy.commands"):  # `scrapy` loads them all, whichever it runs
    command.load()
assert "twisted.internet.reactor" not in sys.modules, "each process must install a reactor of its own"
gc.freeze()  # or else the collector would touch, and so copy, all this memory in each process
