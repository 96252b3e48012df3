"""Serve the example shop and bibliography on 127.0.0.1."""

import argparse
from contextlib import suppress
from threading import Event

from . import LAYOUTS, SiteServer


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m sites", description=__doc__)
    parser.add_argument("--port", type=int, default=8000, help="0 picks a free one (default: 8000)")
    parser.add_argument("--layout", nargs="+", choices=LAYOUTS, default=["original"], help="several are served at once")
    parser.add_argument("--robot-check", nargs="+", default=[], metavar="PATH", help="paths that get a robot check")
    options = parser.parse_args()
    try:
        server = SiteServer(tuple(options.layout), port=options.port)
    except (OSError, OverflowError) as error:
        parser.error(f"cannot listen on port {options.port}: {error}")
    server.robot_check = set(options.robot_check)
    with server, suppress(KeyboardInterrupt):
        print(f"Serving {server.url}/shop/ and {server.url}/bibliography/ (Ctrl-C stops)", flush=True)
        Event().wait()


if __name__ == "__main__":
    main()
