"""The one line in settings.py."""

from __future__ import annotations

from scrapy.settings import BaseSettings

from .middleware import SelfHealMiddleware
from .pipeline import RelabelPipeline
from .restore_middleware import RestoreMiddleware
from .summary import Summary


class Addon:
    """Turns everything on. A component that the project lists itself keeps its place, or stays off."""

    def update_settings(self, settings: BaseSettings) -> None:
        # After retries, redirects and decompression, and before scrapy-poet makes its page objects.
        settings.setdefault_in_component_priority_dict("DOWNLOADER_MIDDLEWARES", RestoreMiddleware, 545)
        # Above the depth and referer middlewares, so that they see the requests that we make.
        settings.setdefault_in_component_priority_dict("SPIDER_MIDDLEWARES", SelfHealMiddleware, 950)
        settings.setdefault_in_component_priority_dict("ITEM_PIPELINES", RelabelPipeline, 1000)
        settings.setdefault_in_component_priority_dict("EXTENSIONS", Summary, 0)
