"""Sends messages with Apprise, in a process of its own.

Apprise and its HTTP library log the URLs, tokens and all, and nothing can end a thread that waits for a service. A
child process has no log, and can be ended. It gets the URLs on its standard input, which `ps` does not show.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from threading import Thread
from time import monotonic
from typing import Any

_LONGEST_SENDING = 8.0  # seconds for all services at once: Apprise gives each 4 to connect, and 4 to answer
LONGEST_RUN = 30.0  # seconds for the whole process, which first has to load Apprise, perhaps on a busy machine


@dataclass
class Delivery:
    """Some messages for one service, and what came of them."""

    url: str
    messages: list[dict[str, str]]  # each has the arguments for `Apprise.notify`
    is_understood: bool | None = None  # whether Apprise accepts the URL; None if it never got to say
    sent: int = 0  # the first so many of the messages


def deliver(deliveries: Sequence[Delivery]) -> list[Delivery]:
    """Returns them with their outcomes, or as they were if the process fails."""
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=json.dumps(list(map(asdict, deliveries))).encode(),
            capture_output=True,
            timeout=LONGEST_RUN,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},  # Scrapyd adds its eggs at run time
            check=True,
        )
        outcomes = json.loads(child.stdout.splitlines()[-1])
    except (OSError, subprocess.SubprocessError):
        return list(deliveries)
    return [Delivery(old.url, old.messages, *outcome) for old, outcome in zip(deliveries, outcomes, strict=True)]


def _main() -> None:
    from apprise import Apprise

    deliveries = [Delivery(**fields) for fields in json.load(sys.stdin)]
    threads = []
    for delivery in deliveries:
        service = Apprise()
        delivery.is_understood = service.add(delivery.url)
        if delivery.is_understood:
            threads.append(Thread(target=_send, args=(service, delivery)))
    deadline = monotonic() + _LONGEST_SENDING
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(deadline - monotonic(), 0))
    print("\n" + json.dumps([[delivery.is_understood, delivery.sent] for delivery in deliveries]), flush=True)
    os._exit(0)  # a thread may still wait for its service


def _send(service: Any, delivery: Delivery) -> None:
    """It stops at the first failure, so that the end of a change never comes before its start."""
    for message in delivery.messages:
        if not service.notify(**message, body_format="text"):
            return
        delivery.sent += 1


if __name__ == "__main__":
    _main()
