"""`scrapy selfheal`. Every `scrapy` call imports this module, so the rest is imported only when it runs."""

from __future__ import annotations

import argparse

from scrapy.commands import ScrapyCommand


class Command(ScrapyCommand):
    """The entry point through which Scrapy finds `scrapy selfheal`."""

    requires_crawler_process = False
    default_settings = {"LOG_ENABLED": False}

    def syntax(self) -> str:
        return "SUBCOMMAND [options]"

    def short_desc(self) -> str:
        return "Review changed sites, and patch and test their spiders"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        from .parser import describe_subcommands

        super().add_options(parser)
        describe_subcommands(parser)

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        from .settings import NO_LOG_OR_SPIDERS

        super().process_options(args, opts)
        assert self.settings is not None
        # Some Scrapy versions make a crawler process of the first object, whether or not a command requires one.
        for_process, self.settings = self.settings, self.settings.copy()
        for_process.setdict(NO_LOG_OR_SPIDERS, "cmdline")

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        from .main import main

        assert self.settings is not None
        # `args` are the options before the subcommand that Scrapy does not know.
        store = [] if opts.store is None else ["--store", opts.store]
        self.exitcode = main([*opts.words[:1], *args, *store, *opts.words[1:]], self.settings)
