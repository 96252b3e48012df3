"""Keys that sound like secrets are healed like any others."""

from hashlib import md5

import pytest

from tests.sites import Visitor
from tests.sites.api import records, responses

VALUES = {
    "key": lambda book: md5(book["title"].encode()).hexdigest(),
    "token": lambda book: book["title"][:3].upper(),
    "signature": lambda book: f"{book['title'].split()[0].lower()}(page, size)",
}


@pytest.mark.parametrize("name", VALUES)
def test_a_value_that_moves_is_found_again(library, name):
    class Keys(Visitor):
        def parse(self, response):
            for book in response.json()["books"]:
                yield {"title": book["title"], "value": book.get("key") or book.get("token") or book["signature"]}

    value_of = VALUES[name]
    library.visit(Keys, responses(range(3), each=lambda book: book | {name: value_of(book)}))
    result = library.visit(Keys, responses(range(3, 6), each=lambda book: book | {"about": {name: value_of(book)}}))
    assert [item["value"] for item in result.items] == [value_of(book) for n in range(3, 6) for book in records(n)]
