"""Works out what an expression of the spider's gives on a page. Only queries and look-ups are made, never its code."""

from __future__ import annotations

import ast
import builtins
import json
import operator
import re
from collections.abc import Callable, Mapping, ValuesView
from dataclasses import dataclass, field
from functools import cached_property
from inspect import getattr_static
from types import ModuleType
from typing import Any

import parsel
import scrapy
from lxml import etree, html
from scrapy.http import TextResponse

from .scopes import CannotTell, Scope

_FUNCTIONS = (len, list, tuple, reversed, str, int, bool, re.search, re.findall)
_PARSERS = (parsel.Selector, scrapy.Selector, html.fromstring, etree.HTML)
_READABLE = (TextResponse, parsel.Selector, parsel.SelectorList, etree._Element, dict, str, bytes, re.Match)
_QUERIES = ("css", "xpath", "cssselect", "findall", "re", "re_first", "get", "getall", "extract", "extract_first")
_METHODS = (*_QUERIES, "values", "items", "decode", "group", "lower", "strip")
_PROPERTIES = ("text", "body", "selector", "attrib", "root")
_CONSTANTS = (str, int, ModuleType)
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda member, holder: member in holder,
    ast.NotIn: lambda member, holder: member not in holder,
    ast.Mod: operator.mod,
    ast.Not: operator.not_,
    ast.USub: operator.neg,
}


@dataclass
class View:
    """A page, as the callback that failed on `failed` would see it."""

    response: TextResponse
    failed: TextResponse
    is_live: bool = False  # variables have the very objects that the callback held, which it may have changed
    bound: dict[tuple[Scope, str], Any] = field(default_factory=dict)  # the variables of loops

    @cached_property
    def data(self) -> Any:
        return self.response.json() if self.is_live else json.loads(self.response.text)

    def value(self, node: ast.AST | None, scope: Scope) -> Any:
        """Raises `CannotTell`."""
        try:
            return self._value(node, scope)
        except Exception as error:  # a query or a look-up may fail in any way, as it would in the callback
            raise CannotTell from error

    def knows(self, node: ast.AST, scope: Scope) -> bool:
        try:
            self.value(node, scope)
        except CannotTell:
            return False
        return True

    def _value(self, node: ast.AST | None, scope: Scope) -> Any:
        match node:
            case ast.Name(id=name):
                return self._variable(name, scope)
            case ast.Attribute():
                return self._attribute(node, scope)
            case ast.Call():
                return self._call(node, scope)
            case ast.Subscript(value=holder, slice=key):
                return self._value(holder, scope)[self._value(key, scope)]
            case ast.Slice(lower=lower, upper=upper, step=step):
                return slice(*(part and self._value(part, scope) for part in (lower, upper, step)))
        return self._operation(node, scope)

    def _operation(self, node: Any, scope: Scope) -> Any:
        match node:
            case ast.Compare(left=left, ops=[sign], comparators=[right]) | ast.BinOp(left=left, op=sign, right=right):
                return _OPERATORS[type(sign)](self._value(left, scope), self._value(right, scope))
            case ast.UnaryOp(op=sign, operand=operand):
                return _OPERATORS[type(sign)](self._value(operand, scope))
            case ast.BoolOp(op=ast.Or(), values=[first, second]):
                return self._value(first, scope) or self._value(second, scope)
        return ast.literal_eval(node)

    def _variable(self, name: str, scope: Scope) -> Any:
        if (scope, name) in self.bound:
            return self.bound[scope, name]
        if scope.locals.get(name) is self.failed:
            return self.response
        if self.is_live and name in scope.locals:
            return scope.locals[name]
        if definition := scope.definition(name):
            return self._value(definition, scope)
        if scope.caller and name in scope.arguments:
            return self._value(scope.arguments[name], scope.caller)
        if name in scope.stores:
            raise CannotTell
        return _constant(scope.locals if name in scope.parameters else {**vars(builtins), **scope.globals}, name)

    def _attribute(self, node: ast.Attribute, scope: Scope) -> Any:
        if ast.unparse(node.value) == "self" and ast.unparse(node) not in scope.stores:
            return _constant({node.attr: getattr_static(scope.locals["self"], node.attr)}, node.attr)
        owner = self._value(node.value, scope)
        if isinstance(owner, ModuleType):
            return _constant(vars(owner), node.attr)
        if node.attr not in _PROPERTIES or not isinstance(owner, _READABLE):
            raise CannotTell
        return getattr(owner, node.attr)

    def _call(self, call: ast.Call, scope: Scope) -> Any:
        function = self._function(call.func, scope)
        arguments = [self._value(argument, scope) for argument in call.args]
        if function is json.loads and arguments[0] in (self.response.text, self.response.body):
            return json.loads(arguments[0]) if self.is_live else self.data
        options = {str(keyword.arg): self._value(keyword.value, scope) for keyword in call.keywords}
        result = function(*arguments, **options)
        return list(result) if function is reversed else result

    def _function(self, node: ast.expr, scope: Scope) -> Any:
        if isinstance(node, ast.Attribute):
            owner = self._value(node.value, scope)
            if owner is self.response and node.attr == "json":
                return lambda: self.data
            if node.attr in _METHODS and isinstance(owner, _READABLE):
                return getattr(owner, node.attr)
        return _harmless(self._value(node, scope))


def _constant(values: Mapping[str, Any], name: str) -> Any:
    return values[name] if isinstance(values[name], _CONSTANTS) else _harmless(values[name])


def _harmless(function: Any) -> Any:
    if not any(function is known for known in (*_FUNCTIONS, *_PARSERS, json.loads)):
        raise CannotTell
    return function


def content_of(value: Any) -> Any:
    """A value in a form in which those of two pages can be compared."""
    if isinstance(value, TextResponse):
        return value.url  # what is read from it is compared where it is read
    if isinstance(value, parsel.Selector):
        return value.get()
    if etree.iselement(value):
        return etree.tostring(value, with_tail=False)
    if isinstance(value, re.Match):
        return value.group(), value.groups()
    is_sequence = isinstance(value, list | tuple | ValuesView)
    return [content_of(member) for member in value] if is_sequence else value
