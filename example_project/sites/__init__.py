"""Two made-up sites, a shop and a bibliography, whose layouts can be changed while they run."""

from .pages import LAYOUTS
from .server import SiteServer

__all__ = ["LAYOUTS", "SiteServer"]
