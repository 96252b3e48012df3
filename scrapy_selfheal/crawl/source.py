"""Reads what a spider's code spells out: its literals, its names, and the item classes that it can reach."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dis import get_instructions, opname
from enum import Enum
from functools import cache, partial
from hashlib import sha256
from inspect import getsource
from linecache import getline
from traceback import walk_tb
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeGuard, get_args, get_type_hints
from weakref import WeakKeyDictionary

from itemadapter import ItemAdapter
from scrapy import Spider
from scrapy.spiders import Rule

from ..data.code import keys_named, keys_read
from ..model.code import SpiderCode
from ..page.secrets.names import is_private
from ..page.text import digest
from ..values.packing import pack, type_name
from ..values.parsers import Parsers
from .code_parsers import parsers_of
from .code_uses import uses_of
from .function_words import closure_values, is_an_address, parsed_source, words_of

_NOT_EXTRACTION = frozenset({"start_urls", "allowed_domains", "custom_settings", "sitemap_urls", "name"})
_MOST_MEMBERS = 200  # of a constant; a longer one is data, such as a list of ids
_FIGURES = re.compile(r"\d[\da-f:./-]{4,}\d|\d{1,2}(?: \w+|,) \d{4}")  # as in a date, a time stamp or a hash
_EXTRACTOR_OPTIONS = ("restrict_xpaths", "allow_res", "deny_res", "restrict_text")
# In Python 3.14 the second loads no literal, and `dis` gives an index for its value.
_LOADS_LITERAL = ("LOAD_SMALL_INT", "LOAD_COMMON_CONSTANT") if sys.version_info >= (3, 15) else ("LOAD_SMALL_INT",)
_STRINGS: WeakKeyDictionary[Spider, set[str]] = WeakKeyDictionary()  # of each spider whose source has been read


def qualified_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def is_scalar(value: object) -> bool:
    """Whether it is a string, a number, a boolean or a date."""
    return type_name(value) not in ("other", "none", "list")


def string_literals(spider: Spider) -> set[str]:
    """The strings that a spider's code spells out."""
    return _STRINGS[spider] if spider in _STRINGS else SpiderSource(spider).strings


class SpiderSource:
    """Goes through a spider's class, and through all of its project that this refers to."""

    def __init__(self, spider: Spider) -> None:
        bases = _bases_in_project(spider)
        self._packages = {_package(base.__module__) for base in bases}
        self._classes: dict[str, type] = {}
        self._literals: set[str] = set()
        self._constants: set[str] = set()  # the literals and patterns that stand outside functions
        self._names: set[str] = set()
        self._functions: list[FunctionType] = []
        self._seen: set[int] = set()
        self._modules = {base.__module__ for base in bases}
        for base in bases:
            self._read_class(base)
        # Stores of format 1 know a spider by this.
        self.former_fingerprint = _hashed(word for word in self._literals | self._names if "://" not in word)
        self._trees = {function: parsed_source(function) for function in self._functions}
        self._sources = self._module_sources()
        fingerprint = self._without_idle_words(set(_overridden(bases)))
        self.strings = _STRINGS[spider] = _strings_among(self._literals)
        uses = cache(partial(uses_of, self._trees, type(spider)))
        self.code = SpiderCode(
            fingerprint,
            literals=frozenset(self._literals),
            names=frozenset(self._names | self.strings),
            arguments=arguments_digest(spider),
            key_groups=cache(self._key_groups),
            uses=uses,
            parsers=cache(self._parsers),
            is_mute=cache(partial(self._is_mute, type(spider))),
            strings_beyond=cache(partial(self._strings_beyond, type(spider))),
        )
        self.files = {name: digest(source) for name, source in self._sources.items()}
        self.uses_loader = "load_item" in self._names

    def _without_idle_words(self, overridden: Collection[object]) -> str:
        """Forget the words that only docstrings, log lines and overridden methods have. Returns a hash of the rest."""
        outlines = [word for word in self._constants if not is_an_address(word) and not self._is_of_this_run(word)]
        working, idle = set(self._constants), set[str]()
        for function, tree in self._trees.items():
            if tree is None:
                outlines += _compiled_words(function.__code__)
                continue
            words = words_of(tree)
            if function in overridden:
                idle |= words.working | words.idle
                continue
            outlines.append(" ".join(words.outline))
            working |= words.working
            idle |= words.idle | {pack(function.__doc__)}
        self._literals = (self._literals | self._constants) - (idle - working)
        self._names -= idle - working
        return _hashed(outlines)

    def _is_of_this_run(self, constant: str) -> bool:
        """Whether a packed constant has figures that no module spells out, as today's date or a random id has."""
        figures = _FIGURES.findall(constant.partition(":")[2])
        return any(all(figure not in source for source in self._sources.values()) for figure in figures)

    def _module_sources(self) -> dict[str, str]:
        """The text of each module that holds code of the spider's, by the module's name."""
        sources = {}
        for name in sorted(self._modules):
            with suppress(KeyError, OSError, TypeError):  # it has no source
                sources[name] = getsource(sys.modules[name])
        return sources

    def _key_groups(self) -> list[frozenset[str]]:
        """The JSON keys that each function may look up. Those of constants, and of code without a source, come last."""
        groups, constants = [], set(self.strings)
        for tree in filter(None, self._trees.values()):
            keys, nodes = keys_read(tree), list(ast.walk(tree))
            groups.append(keys)
            constants -= {node.value for node in nodes if isinstance(node, ast.Constant)} - keys
            constants -= {node.arg for node in nodes if isinstance(node, ast.keyword)}
        return [*groups, keys_named(constants).difference(*groups)]

    def _strings_beyond(self, spider_class: type, callback: str) -> set[str]:
        """The strings that occur only in methods of the spider which a callback does not lead to."""
        words = {function: words_of(tree).working for function, tree in self._trees.items() if tree}
        methods = {each.__name__: each for each in words if getattr(spider_class, each.__name__, None) is each}
        if callback not in methods:
            return set()
        near = set(self._constants).union(*(words[function] for function in words.keys() - methods.values()))
        near.add(callback)
        while named := [name for name in methods if name in near or pack(name) in near]:
            near.update(*(words[methods.pop(name)] for name in named))
        return _strings_among(set[str]().union(*map(words.__getitem__, methods.values())) - near)

    def _is_mute(self, spider_class: type, callback: str) -> bool:
        method = getattr(spider_class, callback, None)
        tree = self._trees.get(method) if isinstance(method, FunctionType) else None
        if tree is None:
            return False
        exits = (node for node in ast.walk(tree) if isinstance(node, ast.Yield | ast.YieldFrom | ast.Return))
        return not any(node.value for node in exits)

    def is_own(self, module: str) -> bool:
        """Whether a module is of the spider's project."""
        return _package(module) in self._packages

    def origin(self, exception: BaseException) -> str:
        """A digest of an exception's class and of the spider's lines that led to it, wherever they stand in a file."""
        steps = walk_tb(exception.__traceback__)
        own = ((frame, line) for frame, line in steps if self.is_own(frame.f_globals.get("__name__", "")))
        lines = [getline(frame.f_code.co_filename, line).strip() for frame, line in own]
        return _hashed([type(exception).__name__, *lines])

    def _parsers(self) -> Parsers:
        functions = [(function.__name__, tree) for function, tree in self._trees.items() if tree]
        return parsers_of(functions, self.strings & self.code.keys)

    def raised(self, exception: BaseException) -> bool:
        """Whether an exception comes from a `raise` statement of the spider's own."""
        last = exception.__traceback__
        while last and last.tb_next:
            last = last.tb_next
        if last is None or not self.is_own(last.tb_frame.f_globals.get("__name__", "")):
            return False
        return opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"

    def note_class(self, cls: type) -> str:
        """Remember a class that the running spider has yielded."""
        self._classes[qualified_name(cls)] = cls
        return qualified_name(cls)

    @property
    def item_classes(self) -> list[type]:
        """The item classes that the spider's code names."""
        return list(self._classes.values())

    def item_class(self, path: str) -> type | None:
        """A class of the running project. A name from a store is only ever looked up, never imported."""
        if path in self._classes:
            return self._classes[path]
        module, _, name = path.rpartition(".")
        found = vars(sys.modules[module]).get(name) if module in sys.modules else None
        imported = module in self._names and name in self._names  # inside a function
        if (_package(module) in self._packages or imported) and _is_makeable(found):
            return found
        moved = [cls for cls in self._classes.values() if cls.__name__ == name]
        return moved[0] if len(moved) == 1 else None

    def _read_class(self, cls: type) -> None:
        for name, value in vars(cls).items():
            if not name.startswith(("__", "_abc")) and name not in _NOT_EXTRACTION:
                self._read(_function_of(value))

    def _read(self, value: Any, is_in_function: bool = False) -> None:
        if is_scalar(value):
            self._literals.add(packed := pack(value))
            if not is_in_function:
                self._constants.add(packed)
        elif id(value) not in self._seen:
            self._seen.add(id(value))
            self._read_object(value, is_in_function)

    def _read_object(self, value: Any, is_in_function: bool) -> None:
        if isinstance(value, CodeType):
            self._read_code(value)
        elif isinstance(value, FunctionType):
            self._read_function(value)
        elif isinstance(value, type):
            self._read_referenced_class(value)
        elif isinstance(value, Rule):
            for name in _EXTRACTOR_OPTIONS:
                self._read(getattr(value.link_extractor, name, ()))
        elif isinstance(value, re.Pattern):
            self._constants.add(pack(str(value.pattern)))
        else:
            for member in _members(value):
                self._read(member, is_in_function)

    def _read_code(self, code: CodeType) -> None:
        self._names.update(code.co_names)
        for constant in _constants_in(code):
            self._read(constant, is_in_function=True)

    def _read_function(self, function: FunctionType) -> None:
        if _package(function.__module__ or "") not in self._packages:
            return
        self._modules.add(function.__module__)
        self._functions.append(function)
        self._read(function.__code__)
        self._read_annotations(function)
        self._read_globals(function)
        for value in closure_values(function):
            if isinstance(value, type | FunctionType):
                self._read(value)

    def _read_annotations(self, function: FunctionType) -> None:
        with suppress(Exception):  # an annotation may name what is not there at run time
            for annotation in get_type_hints(function).values():
                # web-poet's page objects are attrs classes, as items may be.
                if isinstance(annotation, type) and (hasattr(annotation, "to_item") or not _is_makeable(annotation)):
                    self._read_page_object(annotation)

    def _read_globals(self, function: FunctionType) -> None:
        names = list(_names_in(function.__code__))
        for name in names:
            value = function.__globals__.get(name)
            if isinstance(value, ModuleType):
                self._read_module(value, names)
            elif not isinstance(value, dict | list | set) or name.isupper():  # others may be the crawl's own state
                self._read(value)

    def _read_module(self, module: ModuleType, names: Collection[str]) -> None:
        """Read the members with these names. Of a library's module, only item classes count."""
        is_of_project = _package(module.__name__) in self._packages
        for member in map(vars(module).get, names):
            if is_of_project or _is_makeable(member):
                self._read(member)

    def _read_page_object(self, cls: type) -> None:
        """A class that a callback is handed an instance of. Its code is as much the spider's as the callback's."""
        for base in cls.__mro__:
            if id(base) not in self._seen and _package(base.__module__) in self._packages:
                self._seen.add(id(base))
                self._read_class(base)

    def _read_referenced_class(self, cls: type) -> None:
        if _is_makeable(cls):
            self.note_class(cls)
            with suppress(Exception):  # an annotation may name what is not there at run time
                for nested in _classes_named(*get_type_hints(cls).values()):
                    self._read(nested)
        elif _package(cls.__module__) in self._packages:
            self._read_class(cls)


def _bases_in_project(spider: Spider) -> list[type]:
    return [base for base in type(spider).__mro__ if _package(base.__module__) not in ("scrapy", "builtins")]


def _strings_among(literals: Iterable[str]) -> set[str]:
    return {packed.removeprefix("str:") for packed in literals if packed.startswith("str:")}


def _members(value: Any) -> list[Any]:
    """The members of a short collection, and for a dict both its keys and its values."""
    if not isinstance(value, dict | list | tuple | frozenset | set) or len(value) > _MOST_MEMBERS:
        return []
    return [*value, *value.values()] if isinstance(value, dict) else list(value)


def _overridden(bases: list[type]) -> Iterator[FunctionType]:
    """The methods that a subclass replaces, and that no method calls on its base class."""
    methods = [(name, member) for base in bases for name, member in vars(base).items() if type(member) is FunctionType]
    named = {name for _, method in methods for name in _names_in(method.__code__)}
    seen = set()
    for name, method in methods:
        if name in seen and name not in named:
            yield method
        seen.add(name)


def _hashed(words: Iterable[str]) -> str:
    return sha256("\0".join(sorted(words)).encode("utf-8", "replace")).hexdigest()[:12]


def arguments_digest(spider: Spider) -> str:
    """A digest of the arguments that may choose another kind of page, such as a currency, but not a date."""
    plain = {name: value for name, value in vars(spider).items() if isinstance(value, str | bool) and name[0] != "_"}
    chosen = sorted(
        (name, value) for name, value in plain.items() if not re.search(r"\d|://", str(value)) and not is_private(name)
    )
    return sha256(repr(chosen).encode("utf-8", "replace")).hexdigest()[:8]


def _function_of(member: Any) -> Any:
    """The function behind a static or class method, or behind a field of a page object."""
    return getattr(member, "__func__", None) or getattr(member, "original_method", member)


def _is_makeable(cls: Any) -> TypeGuard[type]:
    return isinstance(cls, type) and cls is not dict and (ItemAdapter.is_item_class(cls) or issubclass(cls, Enum))


def _classes_named(*annotations: Any) -> Iterator[type]:
    for annotation in annotations:
        yield from [annotation] if _is_makeable(annotation) else _classes_named(*get_args(annotation))


def _package(module: str) -> str:
    return module.partition(".")[0]


def _constants_in(code: CodeType) -> Iterator[Any]:
    """From Python 3.14, some literals are part of an instruction, and a slice's bounds are one constant."""
    for constant in code.co_consts:
        yield constant
        for part in constant if isinstance(constant, tuple) else (constant,):
            if isinstance(part, slice):
                yield from (part.start, part.stop, part.step)
    if sys.version_info >= (3, 14):
        yield from (step.argval for step in get_instructions(code) if step.opname in _LOADS_LITERAL)


def _compiled_words(code: CodeType) -> Iterator[str]:
    """The names and constants of a function whose source cannot be had."""
    yield from code.co_names
    for constant in _constants_in(code):
        if isinstance(constant, CodeType):
            yield from _compiled_words(constant)
        elif not isinstance(constant, frozenset) and "://" not in repr(constant):  # a set has no fixed order
            yield repr(constant)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
