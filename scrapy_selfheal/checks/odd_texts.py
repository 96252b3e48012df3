"""Which texts a callback parses, as a healthy page shows that; and those of a later page that have another shape."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple

from lxml import etree
from msgspec.structs import replace

from ..changes import Change, Effect, Kind
from ..data.documents import JsonNode
from ..data.figures import EVERY, NUMBER_SHAPE, Figures, shape_of
from ..data.paths import Path, title_of
from ..model.code import SpiderCode
from ..model.page import Page
from ..model.visit import CallbackRun
from ..page.text import collapse, digest, spread
from ..page.tree import Source
from ..reads.evaluator import is_node
from ..reads.model import Read
from ..reads.replay import Replay
from ..store.state import Layout
from ..values.date_order import DateOrders, date_orders, order_of, orders_in_formats, turned
from ..values.packing import leaves, size_of
from ..values.parsers import DATE_PARSERS, NUMBER_PARSERS, SEEKS_DIGITS
from ..values.parsing import read_number

ODD_TEXT = Kind("odd text", Effect.GARBLES, "now gives a text in another form")
_TURNED = "day and month"  # in the place of a shape

_POSITIONS = 6  # the first results of a scope, each of which may be a column of its own
_MOST_NODES = 12  # texts of an element that the callback cuts apart; one with more is prose
_MOST_JUDGED = 40  # texts of a column, that are looked for in the outputs
_MOST_OUTPUTS = 500
_BY_CHANCE = 0.1  # the share of a column's texts that outputs may hold although it is not passed on
_TELLING = 5  # characters of a text that stands in another by no accident
_FIGURE = re.compile(r"\d(?:\W{0,3}(?:[^\W\d_]{1,9}\W{1,2})?\d)*")  # as '3 May 2021', from its first digit to its last
_TEXTS: Any = etree.XPath(".//text()")
_WRITES_DATES = frozenset({"strftime", "isoformat"})


class Given(NamedTuple):
    """One value of a column, and where it stands."""

    value: Any
    place: Source | JsonNode

    @property
    def shape(self) -> str:
        return shape_of(self.value)


def given_in(column: Figures, page: Page, replay: Replay) -> list[Given]:
    """What the callback gets of a column."""
    if column.path:
        return [Given(node.value, node) for node in _plain_nodes(page, column.path)]
    if column.read not in replay.reads:
        return []
    texts = _texts_by_scope(replay, column.read)
    if column.position != EVERY:
        texts = [scope[column.position : column.position + 1] for scope in texts]
    return [Given(str(text), text) for scope in texts for text in scope]


def _texts_by_scope(replay: Replay, key: int) -> list[list[Source]]:
    read = replay.reads[key]
    taken = (group.results[: 1 if read.takes_first else None] for group in replay[key].groups)
    return [[text for result in results for text in _texts_of(result, read) if text.strip()] for results in taken]


def _texts_of(result: Source, read: Read) -> list[Source]:
    if not is_node(result):
        return []
    if isinstance(result, str):
        return [result]
    texts = _TEXTS(result) if read.takes_markup or read.is_soup else []
    return texts if len(texts) <= _MOST_NODES else []


def _plain_nodes(page: Page, path: Path) -> Iterator[JsonNode]:
    """The values at a path; of a list or an object there, its members."""
    nodes = [document.root for document in page.data.follow(path[0])]
    for step in path[1:]:
        nodes = [member for node in nodes for member in node.follow(step)]
    for node in nodes:
        yield from node.members() if isinstance(node.value, dict | list) else [node]


# Before the callback


def odd_changes(
    columns: Sequence[Figures], page: Page, replay: Replay, turned_elsewhere: Collection[Figures]
) -> Iterator[Change]:
    """One for each shape that a column has not had, and one if day and month may have changed places."""
    for column in columns:
        given = given_in(column, page, replay)
        shapes = dict.fromkeys(one.shape for one in given)
        yield from (change_of(column, shape, replay) for shape in shapes if is_odd(shape, column, page.code))
        orders = orders_in(column, given, page.code)
        if orders.is_in_doubt or (orders.either and column in turned_elsewhere):
            yield turn_of(column, replay)


def orders_in(column: Figures, given: Sequence[Given], code: SpiderCode) -> DateOrders:
    """Of the dates that have their old shape. There are none if the spider is used to both orders."""
    if len(column.orders) != 1 or not orders_in_formats(code.parsers().strings) <= column.orders:
        return DateOrders(set(), set(), set())
    return date_orders((one.value.strip() for one in given if has_old_shape(one, column)), *column.orders)


def has_old_shape(given: Given, column: Figures) -> bool:
    return isinstance(given.value, str) and column.knows(given.shape)


def is_garbled(column: Figures, page: Page, replay: Replay) -> bool:
    """Whether a whole column has another form. What the callback can still parse of it may mean another thing."""
    given = given_in(column, page, replay)
    texts = (one.value.strip() for one in given if isinstance(one.value, str))
    if len(column.orders) == 1 and date_orders(texts, *column.orders).is_in_doubt:
        return True
    odd = sum(column.is_parsed and is_odd(one.shape, column, page.code) for one in given)
    return odd > 1 and 2 * odd >= len(given)


def turn_of(column: Figures, replay: Replay) -> Change:
    return change_of(column, _TURNED, replay)


def is_odd(shape: str, column: Figures, code: SpiderCode) -> bool:
    if not shape or column.knows(shape):
        return False
    return shape != NUMBER_SHAPE or column.are_decimals or column.path[-1].name in code.parsers().text_keys


def change_of(column: Figures, shape: str, replay: Replay) -> Change:
    return Change(ODD_TEXT, replay.reads.get(column.read), f"{digest(title_of(column.path) + shape):x}")


# What a healthy page teaches


def figures_of(layout: Layout, page: Page, replay: Replay, run: CallbackRun) -> list[Figures]:
    """The columns of a page that have digits. `layout` is of that page alone."""
    code = page.code
    if code.names.isdisjoint(DATE_PARSERS | NUMBER_PARSERS) and not any(map(SEEKS_DIGITS.search, code.strings)):
        return []
    outputs, columns = _Outputs(run, code), []
    for key in replay.leaves:
        columns += _columns_of_read(key, page, replay, outputs)
    fresh = page.with_html(page.html) if layout.data and not page.is_markup else page  # the callback may have edited it
    for need in layout.data.leaves if layout.data else ():
        columns += outputs.judged(Figures(path=need.path), given_in(Figures(path=need.path), fresh, replay))
    return columns


def _columns_of_read(key: int, page: Page, replay: Replay, outputs: _Outputs) -> list[Figures]:
    """All its texts together; or, if not all are parsed, those at each position of a fixed row of results."""
    whole = outputs.judged(Figures(key), given_in(Figures(key), page, replay))
    widths = set(map(len, _texts_by_scope(replay, key))) - {0}
    if any(column.is_parsed for column in whole) or len(widths) != 1 or not 1 < max(widths) <= _POSITIONS:
        return whole
    parts = (Figures(key, position) for position in range(max(widths)))
    return whole + [column for part in parts for column in outputs.judged(part, given_in(part, page, replay))]


class _Outputs:
    """The plain values of all that a callback has yielded."""

    def __init__(self, run: CallbackRun, code: SpiderCode) -> None:
        outputs = (output for given in run.outputs.values() for output in islice(given, _MOST_OUTPUTS))
        values = [value for output in outputs for _, value in leaves(output)]
        self._texts = {collapse(value) for value in values if isinstance(value, str)}
        self._all_text = "\0".join(self._texts)
        self._numbers = set(map(size_of, values)) - {None}
        self._decimals = {size_of(value) for value in values if isinstance(value, Decimal)}
        self._writes_dates = not code.names.isdisjoint(_WRITES_DATES)
        self._orders = orders_in_formats(code.parsers().strings)

    def judged(self, column: Figures, given: Sequence[Given]) -> list[Figures]:
        """A column with what its values and the outputs show of it. Empty unless most are texts with digits."""
        texts = [collapse(value) for value, _ in given[:_MOST_OUTPUTS] if isinstance(value, str)]
        figures = list(filter(shape_of, texts))
        if not figures or 2 * len(figures) < len(texts):
            return []
        judged, column = spread(texts, _MOST_JUDGED), replace(column, orders=self._orders_of(figures))
        if sum(map(self._holds, judged)) > _BY_CHANCE * len(judged):
            return [replace(column, is_passed_on=True)]
        numbers = [size_of(read_number(text, ".")) for text in spread(figures, _MOST_JUDGED)]
        shapes = frozenset(digest(shape) for value, _ in given if (shape := shape_of(value)))
        are_numbers, are_decimals = _has_most(self._numbers, numbers), _has_most(self._decimals, numbers)
        return [replace(column, shapes=shapes, are_numbers=are_numbers, are_decimals=are_decimals)]

    def _orders_of(self, texts: Sequence[str]) -> frozenset[bool]:
        """Where no date shows the order of day and month, the spider's formats do."""
        shown = frozenset(order for order in map(order_of, texts) if order is not None)
        return shown or (self._orders if any(turned(text) != text for text in texts) else frozenset())

    def _holds(self, text: str) -> bool:
        """Whether a text, or the figure in it, stands in an output as the page has it."""
        found = _FIGURE.search(text)
        figure = found[0] if found and len(found[0]) >= _TELLING else text
        if text in self._texts or figure in self._texts:
            return True
        if figure == text and self._writes_dates:
            return False  # a part of a date that the spider has written anew
        return len(figure) >= _TELLING and figure in self._all_text


def _has_most(held: Collection[float | None], numbers: Sequence[float | None]) -> bool:
    return 2 * sum(number in held for number in numbers) > len(numbers)
