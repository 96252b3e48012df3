"""A seeded generator of made-up sites, each before and after a change, with selectors and expected items."""

from .apis import generate_api
from .case import Case, Page, generate

__all__ = ["Case", "Page", "generate", "generate_api"]
