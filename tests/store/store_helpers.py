import itertools
import json
import os
import signal
import sys

from scrapy_selfheal.store import open_store
from scrapy_selfheal.store.base import DocumentWrite, blob_name, key_for

KEY = key_for("books", "parse", "shop.example")


def page(number):
    return f"<p>Page {number}: café</p>".encode()


def name(number):
    return blob_name(page(number), "html")


def version(number):
    """Every version drops the page of the one before it."""
    return DocumentWrite(json.dumps({"number": number}).encode(), {name(number): page(number)}, [name(number)])


def advance(document):
    return version(json.loads(document)["number"] + 1 if document else 1)


def whole_version(store, key=KEY):
    """The stored version's number, once its page is seen to be there too."""
    number = json.loads(store.read(key))["number"]
    assert store.blob(key, name(number)) == page(number)
    return number


def advance_often(location, settings, start):
    """One of several processes, which wait for each other at `start`."""
    store = open_store(location, settings)
    start.wait(60)
    for _ in range(25):
        store.update(KEY, advance)
        assert json.loads(store.read(KEY))["number"] > 0


def update_until_killed(location, settings, lines):
    """Send SIGKILL to this process before the backend's n-th line of an update."""
    store = open_store(location, settings)
    backend = type(store).update.__code__.co_filename
    counter = itertools.count()

    def trace(frame, event, arg):
        if frame.f_code.co_filename != backend:
            return None
        if event == "line" and next(counter) == lines:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace

    sys.settrace(trace)
    store.update(KEY, advance)
