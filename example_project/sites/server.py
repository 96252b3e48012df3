"""The HTTP server, and its switches."""

from __future__ import annotations

from functools import partial
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any, Self

from .pages import LAYOUTS, Page, page, robot_check


class SiteServer:
    """Serves both sites on 127.0.0.1, inside a `with` block.

    `layout` and `robot_check` can be set at any time. With a tuple of layouts, a hash of the path picks one.
    """

    def __init__(self, layout: str | tuple[str, ...] = "original", *, port: int = 0) -> None:
        self.layout = layout
        self.robot_check: set[str] = set()
        """Paths that answer with a robot check, and status 200."""
        self._http = _Server(("127.0.0.1", port), partial(_Handler, self))
        self._thread = Thread(target=self._http.serve_forever, args=(0.02,), daemon=True)
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    @property
    def layout(self) -> str | tuple[str, ...]:
        return self._layouts[0] if len(self._layouts) == 1 else self._layouts

    @layout.setter
    def layout(self, layout: str | tuple[str, ...]) -> None:
        layouts = (layout,) if isinstance(layout, str) else tuple(layout)
        if not layouts or not set(layouts) <= set(LAYOUTS):
            raise ValueError(f"Unknown layout {layout!r}: choose from {', '.join(LAYOUTS)}")
        self._layouts = layouts

    def layout_of(self, path: str) -> str:
        layouts = self._layouts
        return layouts[sha256(path.encode()).digest()[0] % len(layouts)]

    def answer(self, path: str) -> Page:
        return robot_check() if path in self.robot_check else page(path, self.layout_of(path), self.url)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._http.shutdown()
        self._http.server_close()
        self._thread.join()


class _Server(ThreadingHTTPServer):
    # With the default of 5, some of a crawl's parallel connections are dropped and retried a second later.
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, site: SiteServer, *args: Any) -> None:
        self.site = site
        super().__init__(*args)

    def do_GET(self) -> None:
        answer = self.site.answer(self.path.partition("?")[0])
        body = answer.text.encode()
        self.send_response(answer.status)
        self.send_header("Content-Type", f"{answer.content_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Stay silent, so that the crawl's log can be read."""
