"""The rest of a page on which a callback has failed, if it is sure to give only what the callback still owes."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from scrapy.http import TextResponse

from ...page.limits import CannotSplice
from ..responses import holds_html
from ..restored_responses import with_text
from .cutting import element_of, text_of, without_elements, without_members
from .effects import effects_of, is_logging, is_taken_one_by_one
from .evaluating import View, content_of
from .loops import Loop, loops_of
from .scopes import CannotTell, IsOwn, Scope, end_of, scopes_of, start_of


@dataclass(frozen=True)
class Rest:
    response: TextResponse
    odd_record: str  # its text
    repeats_output: bool  # the callback will again yield what it yields before its loop


def rest_of(response: TextResponse, error: Exception, is_own: IsOwn, gave_any: bool) -> Rest | None:
    """Of nested loops, the innermost that can do without its odd record loses that. None if none can."""
    with suppress(CannotTell):
        loops = list(loops_of(scopes_of(error, is_own)))
        for depth in range(len(loops), 0, -1):
            with suppress(CannotTell, CannotSplice):
                return _Resumption(loops[:depth], response, gave_any).rest()
    return None


@dataclass(frozen=True)
class _Progress:
    """How far a loop had come."""

    loop: Loop
    records: list[Any]
    offered: list[Any]
    position: int
    gone: range  # the positions of the records to take out

    @property
    def left(self) -> list[Any]:
        return [record for n, record in enumerate(self.records) if n not in self.gone]

    def unwanted(self, with_skipped: bool) -> list[Any]:
        """`with_skipped` adds those that `[:10]` or `[::2]` passes over, which would move up into the gap."""
        if not with_skipped or not self.gone:
            return [self.records[n] for n in self.gone]
        places = {id(element_of(record)): n for n, record in enumerate(self.offered)}
        taken = [places.get(id(element_of(record)), 0) for record in self.records] + [len(self.offered)]
        gap = range(taken[self.gone.start], taken[self.gone.stop])
        return [record for n, record in enumerate(self.offered) if n in gap or n > taken[-2]]


class _Resumption:
    """The last of the `loops` has the odd record, and the others have the groups that hold it."""

    def __init__(self, loops: Sequence[Loop], response: TextResponse, gave_any: bool) -> None:
        self._loops, self._response, self._gave_any = loops, response, gave_any
        self._old = View(response, response)
        self._scopes = [loops[-1].scope]
        while caller := self._scopes[0].caller:
            self._scopes.insert(0, caller)

    def rest(self) -> Rest:
        if not self._loops[-1].gives_records or any(loop.carries_over for loop in self._loops):
            raise CannotTell
        repeats_output = self._check_what_runs_again()
        progresses = [self._progress(loop) for loop in self._loops if not loop.is_fed_by_the_failure]
        odd = progresses[-1].records[progresses[-1].position]
        for with_skipped in (False, True):
            response = self._without([record for done in progresses for record in done.unwanted(with_skipped)])
            if self._goes_on_as_it_would(response, progresses):
                return Rest(response, text_of(odd), repeats_output)
        raise CannotTell

    def _check_what_runs_again(self) -> bool:
        """The code on the way to the odd record must do nothing that lasts. Returns whether it yields."""
        yields = False
        for scope in self._scopes:
            effects = effects_of(self._on_the_way(scope), scope)
            if effects.lasts or (effects.yields and effects.varies):  # then a repeated item could not be told
                raise CannotTell
            if scope.caller and scope.call and _is_generator(scope):
                _require(is_taken_one_by_one(scope.call, scope.caller))
            yields |= effects.yields
        return yields

    def _on_the_way(self, scope: Scope) -> Iterator[ast.AST]:
        last = self._loops[-1]
        goal = last.entry if scope is last.scope else scope.spot
        nodes = (node for node in ast.walk(scope.function) if isinstance(node, ast.stmt | ast.expr))
        return (node for node in nodes if end_of(node) <= start_of(goal))

    def _progress(self, loop: Loop) -> _Progress:
        live = View(self._response, self._response, is_live=True)
        records, position = loop.records(self._old), loop.position(live)
        _require(len(records) == len(loop.records(live)))
        self._old.bound[loop.scope, loop.variable] = records[position]
        start = position if self._needs_its_records_again(loop) else 0
        stop = position + 1 if loop is self._loops[-1] else position
        return _Progress(loop, records, loop.offered(self._old), position, range(start, stop))

    def _needs_its_records_again(self, loop: Loop) -> bool:
        """Whether all that came of the records so far was lost with the exception, as a list that it filled is."""
        consumers = [outer for outer in self._loops[: self._loops.index(loop)] if outer.is_fed_by_the_failure]
        lasts = any(part.effects.lasts for part in (loop, *consumers))
        collectors = [part for part in (loop, *consumers) if part.collects]
        if not collectors:
            return not (self._gave_any or lasts)
        _require(not lasts and not [*consumers, loop][0].effects.yields)
        _require(all(part.may_lack_a_member for part in collectors))
        return True

    def _without(self, records: Sequence[Any]) -> TextResponse:
        response = self._response
        if holds_html(response):
            return with_text(response, without_elements(response.text, records))
        try:
            return with_text(response, without_members(response.text, self._old.data, records))
        except ValueError:  # it is XML or plain text
            raise CannotTell from None

    def _goes_on_as_it_would(self, response: TextResponse, progresses: Sequence[_Progress]) -> bool:
        """Whether each loop would take just the records that are left, and all else would read as it did."""
        old, new = View(self._response, self._response), View(response, self._response)
        for progress in progresses:
            loop, left, taken = progress.loop, progress.left, progress.loop.records(new)
            current = progress.gone.start  # the next record, or the group that has lost some
            whole = [n for n in range(len(left)) if n != current or progress is progresses[-1]]
            if len(taken) != len(left) or any(content_of(taken[n]) != content_of(left[n]) for n in whole):
                return False
            if current < len(left):
                old.bound[loop.scope, loop.variable] = left[current]
                new.bound[loop.scope, loop.variable] = taken[current]
        sources = {progress.loop.source for progress in progresses}
        return _Comparison(old, new, sources).holds_in(self._scopes[0])


@dataclass(frozen=True)
class _Comparison:
    """Sets what the spider's code reads on a page beside what it would read on the rest of it."""

    old: View
    new: View
    sources: Collection[ast.AST]  # what the loops run over, which is meant to differ

    def holds_in(self, scope: Scope) -> bool:
        return all(self._holds(statement, scope) for statement in scope.function.body)

    def _holds(self, node: ast.AST, scope: Scope) -> bool:
        if node in self.sources or is_logging(node):
            return True
        with suppress(CannotTell):
            return self._is_the_same(node, self.old.value(node, scope), scope)
        if isinstance(node, ast.Call) and (called := scope.called(node)):
            return self._holds_in_call(node, called, scope)
        return all(self._holds(part, scope) for part in ast.iter_child_nodes(node))

    def _holds_in_call(self, call: ast.Call, called: Scope, scope: Scope) -> bool:
        """An argument that can be worked out is compared where the function uses it."""
        handed_on = [part for part in called.arguments.values() if self.old.knows(part, scope)]
        parts = [*call.args, *(keyword.value for keyword in call.keywords)]
        return self.holds_in(called) and all(self._holds(part, scope) for part in parts if part not in handed_on)

    def _is_the_same(self, node: ast.AST, before: Any, scope: Scope) -> bool:
        is_only_named = any(scope.definition(name) is node for name in scope.stores if "." not in name)
        if is_only_named or isinstance(getattr(node, "ctx", None), ast.Store):
            return True
        if not self.new.knows(node, scope):
            return False
        form = bool if _is_a_test(node, scope) else content_of
        return bool(form(before) == form(self.new.value(node, scope)))


def _is_a_test(node: ast.AST, scope: Scope) -> bool:
    """Whether only its truth matters."""
    parent = scope.parents[node]
    return _is_a_test(parent, scope) if isinstance(parent, ast.BoolOp) else node is getattr(parent, "test", None)


def _is_generator(scope: Scope) -> bool:
    return any(isinstance(node, ast.Yield | ast.YieldFrom) for node in ast.walk(scope.function))


def _require(condition: bool) -> None:
    if not condition:
        raise CannotTell
