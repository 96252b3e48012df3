"""Learning and recovery without a crawl."""

from random import Random

from scrapy_selfheal.labelling.label import Example, label
from scrapy_selfheal.page.tree import Page, parse
from scrapy_selfheal.recovery.inputs import MatchInput
from scrapy_selfheal.recovery.matcher import match
from scrapy_selfheal.wrapper.induce import induce

_SYLLABLES = ["bar", "del", "fin", "gor", "hal", "kas", "lim", "mon", "nar", "pel", "ros", "sun", "tam", "vir"]
_WORDS = ["amber", "basket", "copper", "dune", "ember", "fern", "garden", "harbour", "island", "juniper", "kettle"]
_WORDS += ["lantern", "meadow", "needle", "orchard"]


def page_of(body, url="https://example.com/list", head=""):
    menu = "<nav><a href='/'>Home</a> <a href='/help'>Help</a> <a href='/contact'>Contact</a></nav>"
    return Page(parse(f"<html><head>{head}</head><body>{menu}{body}<footer>All made up.</footer></body></html>"), url)


def lamps(seed, count=8):
    rng = Random(seed)

    def name():
        return "".join(rng.sample(_SYLLABLES, 2)).capitalize()

    return [
        {
            "name": " ".join(rng.sample(_WORDS, 3)).title(),
            "maker": f"{name()} {name()}",
            "price": f"${rng.randint(12, 480)}.{rng.randint(10, 99)}",
            "added": f"2023-{rng.randint(1, 12):02}-{rng.randint(13, 28)}",
        }
        for _ in range(count)
    ]


def each(template, records):
    return "\n".join(template.format(**record) for record in records)


def learn_from(*pairs):
    """From pairs of a page and its items."""
    return induce(label([Example(page, items) for page, items in pairs]))


def texts(rows):
    """Rows as plain items: a field with several values is a list, and an absent one is left out."""
    return [
        {name: cells[0].text if len(cells) == 1 else [c.text for c in cells] for name, cells in row.items() if cells}
        for row in rows
    ]


def recover(wrapper, page, items=(), history=None, least=0.7):
    return match(MatchInput(wrapper, page, items, history), least)
