"""The loops that a callback was in when it failed: their records, and what one round leaves for the next."""

from __future__ import annotations

import ast
from collections.abc import ItemsView, Iterator, Sequence, ValuesView
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .cutting import element_of
from .effects import Effects, effects_of, is_only_taken_one_by_one, is_taken_one_by_one, loads
from .evaluating import View, content_of
from .scopes import CannotTell, Scope, end_of, name_of, start_of

_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


@dataclass(eq=False)
class Loop:
    """A `for` that was under way: a statement, or a clause of a comprehension."""

    head: ast.For | ast.AsyncFor | ast.comprehension
    statement: ast.For | ast.AsyncFor | _Comprehension
    scope: Scope

    @cached_property
    def body(self) -> list[ast.AST]:
        """What is run in each round."""
        if not isinstance(self.statement, _Comprehension):
            return [node for statement in self.statement.body for node in ast.walk(statement)]
        clauses: list[Any] = self.statement.generators
        heads = clauses[: clauses.index(self.head) + 1]
        outside = {node for head in heads for part in (head.target, head.iter) for node in ast.walk(part)}
        return [node for node in ast.walk(self.statement) if node not in outside][1:]

    @property
    def entry(self) -> ast.AST:
        """All that ends before this is run on the way to its first round."""
        return self.statement if isinstance(self.statement, _Comprehension) else self.statement.body[0]

    @cached_property
    def effects(self) -> Effects:
        effects = effects_of(self.body, self.scope)
        is_lazy = isinstance(self.statement, ast.GeneratorExp)
        effects.yields |= is_lazy and isinstance(self.scope.parents[self.statement], ast.YieldFrom)
        return effects

    @property
    def is_fed_by_the_failure(self) -> bool:
        """Whether the exception came from what it loops over, such as a generator of the spider's."""
        return self.scope.spot not in self.body

    @cached_property
    def _collections(self) -> set[str]:
        """The lists and dicts that it fills from round to round."""
        return {name for name in self.effects.filled if not self._is_set_anew(name)}

    @property
    def collects(self) -> bool:
        return bool(self._collections) or (isinstance(self.statement, _Comprehension) and not self.effects.yields)

    @property
    def may_lack_a_member(self) -> bool:
        """Whether no value rests on the whole of what it collects, as a sum would."""
        if isinstance(self.statement, _Comprehension) and not is_taken_one_by_one(self.statement, self.scope):
            return False
        return all(is_only_taken_one_by_one(name, self.scope) for name in self._collections)

    @property
    def gives_records(self) -> bool:
        """Or else it only works out one value, as a search does."""
        return not self.is_fed_by_the_failure and (self.effects.yields or self.collects)

    @property
    def carries_over(self) -> bool:
        """Whether a record's values may rest on the records before it, as a rank or a running heading does."""
        if self._counter and set(loads(self._counter, self.body, self.scope)) - set(self._guard_nodes):
            return True
        changed = (name for name, stores in self.scope.stores.items() if not set(stores).isdisjoint(self.body))
        if isinstance(self.head, ast.comprehension):
            return any(isinstance(node, ast.NamedExpr) for node in self.body)
        return any(self._is_read_from_an_earlier_round(name) for name in changed)

    def _is_read_from_an_earlier_round(self, name: str) -> bool:
        stores = self.scope.stores[name]
        is_counted_up = all(isinstance(self.scope.parents[store], ast.AugAssign) for store in stores)
        if is_counted_up and name.startswith("self."):
            return False  # the spider keeps that count, so it goes on where it was
        reads = loads(name, ast.walk(self.scope.function), self.scope)
        return not all(self._is_set_before(name, read) for read in reads if end_of(read) > start_of(self.statement))

    def _is_set_anew(self, name: str) -> bool:
        return all(self._is_set_before(name, read) for read in loads(name, self.body, self.scope))

    def _is_set_before(self, name: str, read: ast.AST) -> bool:
        """Whether each way to a read, from the start of a round or from the end of the loop, sets the variable."""
        for node in self.scope.around(read):
            parent = self.scope.parents.get(node)
            if parent is None or node is self.statement:
                return False
            if _binds(parent, node, name) or any(_sets(earlier, name) for earlier in self._before(node, parent)):
                return True
        return False

    def _before(self, node: ast.AST, parent: ast.AST) -> list[ast.stmt]:
        """The statements before one in its block, without those before the loop."""
        earlier = _statements_before(node, parent)
        if parent in self.body or parent is self.statement:
            return earlier
        return [statement for statement in earlier if start_of(statement) > end_of(self.statement)]

    # Its records

    @cached_property
    def _numbering(self) -> ast.Call | None:
        source = self.head.iter
        return source if isinstance(source, ast.Call) and name_of(source) == "enumerate" else None

    @cached_property
    def _counter(self) -> str:
        target = self.head.target
        if self._numbering and not isinstance(target, ast.Tuple):
            raise CannotTell
        return ast.unparse(target.elts[0]) if self._numbering and isinstance(target, ast.Tuple) else ""

    @property
    def source(self) -> ast.expr:
        return self._numbering.args[0] if self._numbering else self.head.iter

    @cached_property
    def variable(self) -> str:
        """The one that holds the record: `row` in `for number, row` and in `for key, row`."""
        target = self.head.target
        while isinstance(target, ast.Tuple):
            target = target.elts[-1]
        return ast.unparse(target)

    @cached_property
    def _guard(self) -> tuple[ast.expr, bool] | None:
        """An opening test of the position alone, as in `if n == 0: continue`, and its outcome for a record to take."""
        if isinstance(self.head, ast.comprehension):
            return None
        first, *others = self.head.body
        if not isinstance(first, ast.If) or first.orelse:
            return None
        if {node.id for node in ast.walk(first.test) if isinstance(node, ast.Name)} != {self._counter}:
            return None
        if isinstance(first.body[0], ast.Continue | ast.Break):
            return first.test, False
        return None if others else (first.test, True)

    @property
    def _guard_nodes(self) -> Iterator[ast.AST]:
        return ast.walk(self._guard[0]) if self._guard else iter(())

    def records(self, view: View) -> list[Any]:
        """Those that it takes."""
        records = _members(view.value(self.source, self.scope))
        if not self._guard or not self._numbering:
            return records
        starts = [*self._numbering.args[1:], *(keyword.value for keyword in self._numbering.keywords)]
        numbered = enumerate(records, view.value(starts[0], self.scope) if starts else 0)
        return [record for number, record in numbered if self._takes(number, view)]

    def _takes(self, number: int, view: View) -> bool:
        assert self._guard is not None
        test, outcome = self._guard
        at_number = View(view.response, view.failed, bound={(self.scope, self._counter): number})
        return bool(at_number.value(test, self.scope)) == outcome

    def offered(self, view: View) -> list[Any]:
        """Its records, with those that a slice or a test of the position leaves out."""
        source = self.source
        while isinstance(source, ast.Name) and (definition := self.scope.definition(source.id)):
            source = definition
        if isinstance(source, ast.Subscript) and isinstance(source.slice, ast.Slice):
            source = source.value
        return _members(view.value(source, self.scope))

    def position(self, live: View) -> int:
        """That of the record which it had come to."""
        current, records = self._current(), self.records(live)
        same = [n for n, record in enumerate(records) if element_of(record) is element_of(current)]
        same = same or [n for n, record in enumerate(records) if content_of(record) == content_of(current)]
        if len(same) != 1:
            raise CannotTell
        return same[0]

    def _current(self) -> Any:
        """From Python 3.12, the variable of a list comprehension is gone. A function that was given it still has it."""
        scope = self.scope
        if callee := scope.callee:
            for parameter, argument in callee.arguments.items():
                if ast.unparse(argument) == self.variable and parameter in callee.locals:
                    return callee.locals[parameter]
        may_be_anothers = isinstance(self.head, ast.comprehension) and len(scope.stores.get(self.variable, ())) > 1
        if may_be_anothers or self.variable not in scope.locals:
            raise CannotTell
        return scope.locals[self.variable]


def _members(source: Any) -> list[Any]:
    if isinstance(source, ItemsView):
        return list(dict(source).values())
    if not isinstance(source, list | tuple | ValuesView):
        raise CannotTell
    return list(source)


def _statements_before(node: ast.AST, parent: ast.AST) -> list[ast.stmt]:
    blocks = [getattr(parent, part, None) for part in ("body", "orelse", "finalbody")]
    if isinstance(parent, ast.Try):
        blocks[1] = parent.body + parent.orelse
    return next((block[: block.index(node)] for block in blocks if isinstance(block, list) and node in block), [])


def _names_set_in(node: ast.AST) -> set[str]:
    parts = (part for part in ast.walk(node) if isinstance(part, ast.Name | ast.Attribute))
    return {ast.unparse(part) for part in parts if isinstance(part.ctx, ast.Store)}


def _binds(parent: ast.AST, part: ast.AST, name: str) -> bool:
    """Whether a statement or a comprehension sets a variable in its head, before one of its other parts is run."""
    heads = [getattr(parent, head, None) for head in ("target", "test")]
    heads += [*getattr(parent, "generators", ()), *getattr(parent, "items", ())]
    if isinstance(parent, ast.AugAssign | ast.AnnAssign | ast.NamedExpr) or part is getattr(parent, "iter", None):
        return False
    return any(name in _names_set_in(head) for head in heads if head)


def _sets(statement: ast.stmt, name: str) -> bool:
    """Whether a variable has been set on each way that leads past a statement."""
    match statement:
        case ast.Assign() | ast.AnnAssign():
            return name in _names_set_in(statement)
        case ast.If(test=test, body=body, orelse=orelse):
            return name in _names_set_in(test) or _all_set([body, orelse], name)
        case ast.Try(body=body, handlers=handlers, orelse=orelse):
            return _all_set([body + orelse, *(handler.body for handler in handlers)], name)
        case ast.With(body=body):
            return _all_set([body], name)
    return isinstance(statement, ast.Continue | ast.Break | ast.Return | ast.Raise)


def _all_set(blocks: Sequence[Sequence[ast.stmt]], name: str) -> bool:
    return all(any(_sets(statement, name) for statement in block) for block in blocks)


def loops_of(scopes: Sequence[Scope]) -> Iterator[Loop]:
    """From the outermost, and up to a `while`, in which no record can be told."""
    for scope in scopes:
        for node in reversed(list(scope.around(scope.spot or scope.function))):
            if isinstance(node, ast.While):
                return
            if isinstance(node, ast.For | ast.AsyncFor):
                yield Loop(node, node, scope)
            elif isinstance(node, _Comprehension):
                yield from (Loop(clause, node, scope) for clause in node.generators)
