"""Learning and recovery without a crawl."""

from scrapy_selfheal.labelling.label import Example, label
from scrapy_selfheal.page.tree import PageTree, parse
from scrapy_selfheal.recovery.inputs import MatchInput
from scrapy_selfheal.recovery.matcher import match
from scrapy_selfheal.wrapper.induce import classifying, induce
from scrapy_selfheal.wrapper.items import given_rows
from tests.sites import framed


def page_of(body, url="https://example.com/list", head=""):
    return PageTree(parse(framed(body, head=head)), url)


def each(template, records):
    return "\n".join(template.format(**record) for record in records)


def learn_from(*pairs):
    """From pairs of a page and its items."""
    labelling = label([Example(page, items) for page, items in pairs])
    return classifying(induce(labelling), labelling.pages)


def texts(rows):
    """Rows as plain items: a field with several values is a list, and an absent one is left out."""
    return [
        {name: cells[0].text if len(cells) == 1 else [c.text for c in cells] for name, cells in row.items() if cells}
        for row in rows
    ]


def recover(wrapper, page, items=(), history=None, least=0.7):
    return match(MatchInput(wrapper, page, given_rows(wrapper, items), history), least)
