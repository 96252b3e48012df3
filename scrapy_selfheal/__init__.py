"""A Scrapy add-on that notices when a site changes, keeps the items coming, and repairs itself."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api.errors import ExampleError, ExtractionError
    from .api.extractor import Extractor
    from .crawl.addon import Addon
    from .crawl.middleware import SelfHealMiddleware
    from .crawl.pipeline import RelabelPipeline
    from .crawl.restore_middleware import RestoreMiddleware

__all__ = [
    "Addon",
    "ExampleError",
    "ExtractionError",
    "Extractor",
    "RelabelPipeline",
    "RestoreMiddleware",
    "SelfHealMiddleware",
]

_HOMES = {
    "Addon": ".crawl.addon",
    "ExampleError": ".api.errors",
    "ExtractionError": ".api.errors",
    "Extractor": ".api.extractor",
    "RelabelPipeline": ".crawl.pipeline",
    "RestoreMiddleware": ".crawl.restore_middleware",
    "SelfHealMiddleware": ".crawl.middleware",
}


def __getattr__(name: str) -> Any:
    # Every `scrapy` command imports this package, so it loads nothing until asked.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
