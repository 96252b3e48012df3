"""Reads from a spider's code and rules which callbacks it has, and which keys of JSON they ask for."""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from textwrap import dedent

from scrapy import Spider

from ...crawl.compat import RULE_CALLBACK, compiled_rules
from ...crawl.requests import callable_name, rule_names
from ...values.packing import pack_item
from ..job import Callback, Survey, request_for

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_REQUEST_METHODS = ("follow", "follow_all", "from_response")


def survey_of(spider: Spider) -> Survey:
    """What a spider's code and rules tell of it. Its start requests are added once it runs."""
    classes = _own_classes(spider)
    return Survey([], _named_callbacks(spider, classes), rule_names(spider), _keys_by_field(classes))


def _named_callbacks(spider: Spider, classes: list[ast.ClassDef]) -> list[Callback]:
    """The callbacks of its link and sitemap rules, its own `parse`, and every method that it gives to a request."""
    methods = {node.name: node for tree in classes for node in tree.body if isinstance(node, _Function)}
    callbacks = [*_of_link_rules(spider), *_of_sitemap_rules(spider)]
    mentioned = {"parse"}.union(*(_given_to_requests(tree, methods) for tree in classes))
    of_rules = {callback.name for callback in callbacks}
    callbacks += [Callback(name, request_for(name)) for name in methods if name in mentioned - of_rules]
    for callback in callbacks:
        if method := methods.get(callback.name):
            callback.words = frozenset(_words_in(method))
            callback.gives_only_requests = _gives_only_requests(method)
    return callbacks


def _gives_only_requests(method: _Function) -> bool:
    """Whether all that a method yields or returns is plainly a request. It may begin items and pass them along."""
    exits = (node for node in ast.walk(method) if isinstance(node, ast.Yield | ast.YieldFrom | ast.Return))
    requests = {target for node in ast.walk(method) for target in _variables_with_a_request(node)}
    return all(_is_a_request(node.value, requests) for node in exits if node.value)


def _variables_with_a_request(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Assign) and _is_a_request(node.value, ()):
        return [target.id for target in node.targets if isinstance(target, ast.Name)]
    return []


def _is_a_request(value: ast.expr, variables: Collection[str]) -> bool:
    match value:
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
            return name.endswith("Request") or name in _REQUEST_METHODS
        case ast.Name(name):
            return name in variables
    return False


def _own_classes(spider: Spider) -> list[ast.ClassDef]:
    """Its class and those that it inherits from, the most basic first, without Scrapy's."""
    trees = []
    for base in reversed(type(spider).__mro__):
        if not base.__module__.startswith("scrapy."):
            with suppress(OSError, TypeError, SyntaxError):  # it has no source
                trees += ast.parse(dedent(inspect.getsource(base))).body
    return [tree for tree in trees if isinstance(tree, ast.ClassDef)]


def _of_link_rules(spider: Spider) -> Iterator[Callback]:
    for number, (name, rule) in enumerate(zip(rule_names(spider), compiled_rules(spider), strict=True)):
        request = {"callback": RULE_CALLBACK, "values": pack_item({"meta": {"rule": number, "link_text": ""}})}
        allowed, denied = (list(getattr(rule.link_extractor, kind, ())) for kind in ("allow_res", "deny_res"))
        yield Callback(name, request, allowed, denied)


def _of_sitemap_rules(spider: Spider) -> Iterator[Callback]:
    """A callback for each sitemap rule. An address belongs to the first rule that it matches."""
    earlier: list[re.Pattern[str]] = []
    for pattern, method in getattr(spider, "sitemap_rules", ()):
        name = method if isinstance(method, str) else callable_name(method)
        yield Callback(name, request_for(name), [re.compile(pattern)], list(earlier))
        earlier.append(re.compile(pattern))


def _given_to_requests(tree: ast.ClassDef, methods: dict[str, _Function]) -> set[str]:
    """The methods that stand where a request takes its callback, or that take a response and are not just called."""
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    called = {call.func for call in calls}
    passed_around = {_name_in(node) for node in ast.walk(tree) if node not in called}
    taking_responses = {name for name, method in methods.items() if _takes_a_response(method)}
    return (passed_around & taking_responses).union(*map(_given_as_callback, calls))


def _given_as_callback(call: ast.Call) -> list[str]:
    by_keyword = [keyword.value for keyword in call.keywords if keyword.arg == "callback"]
    by_place = [second for second in call.args[1:2] if isinstance(second, ast.Attribute)]
    return list(map(_name_in, by_keyword + by_place))


def _takes_a_response(method: _Function) -> bool:
    return any(argument.arg in ("response", "resp", "res") for argument in method.args.args[1:2])


def _name_in(node: ast.AST) -> str:
    """The name of an attribute or a keyword, or the text of a string. '' for any other node."""
    match node:
        case ast.Attribute(attr=name) | ast.keyword(arg=str(name)) | ast.Constant(value=str(name)):
            return name
    return ""


def _words_in(method: _Function) -> Iterator[str]:
    return filter(None, map(_name_in, ast.walk(method)))


def _keys_by_field(classes: list[ast.ClassDef]) -> dict[str, str]:
    """For each field that the code takes straight from one key, that key: 'cost' for `{"price": data["cost"]}`."""
    nodes = (node for tree in classes for node in ast.walk(tree))
    return {field: key for node in nodes for field, value in _fields_set_by(node) if (key := _key_read_by(value))}


def _fields_set_by(node: ast.AST) -> list[tuple[str, ast.expr]]:
    match node:
        case ast.Dict(keys, values):
            return [(_name_in(key), value) for key, value in zip(keys, values, strict=True) if key]
        case ast.Assign([ast.Subscript(slice=field) | (ast.Attribute() as field)], value):
            return [(_name_in(field), value)]
        case ast.keyword(str(name), value):
            return [(name, value)]
    return []


def _key_read_by(value: ast.expr) -> str:
    match value:
        case ast.Subscript(slice=ast.Constant(str(key))):
            return key
        case ast.Call(ast.Attribute(attr="get"), [ast.Constant(str(key)), *_]):
            return key
    return ""
