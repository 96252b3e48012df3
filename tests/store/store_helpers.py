import json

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
