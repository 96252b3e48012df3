"""Selectors for a developer to paste, checked with parsel on the pages that they were learned from."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterator, Sequence

from cssselect import SelectorError
from msgspec import Struct
from parsel import Selector

from ..data.documents import MARKUP
from ..data.model import Moves
from ..data.paths import as_jmespath, title_of
from ..page.text import collapse, squeeze
from ..page.tree import Element, text_nodes
from ..values.patterns import cut
from .extract import Extraction, extract, heads_of
from .model import FieldModel, Wrapper
from .rules import Rule, with_parsel_classes
from .samples import Sample

RECORDS = "(records)"
_CHECKED_RECORDS = 200  # of one page
_ENDS_IN_STRING = re.compile(r"(/@[^/]+|text\(\)(\[[^/]*\])*)$")


class Suggestion(Struct, frozen=True, omit_defaults=True):
    """A field's selector starts at its record. With `whole`, the value is all the text of the element."""

    kind: str  # 'css', 'xpath' or 'jmespath'
    query: str
    pattern: str = ""
    many: bool = False
    whole: bool = False
    # Of one that the patch has, for a read of the spider:
    read: int = 0  # its key
    replaces: str = ""  # its old query, unless that stays
    place: str = ""  # its file and line
    depth: int = 0  # how many loops it stands in
    is_scope: bool = False  # the spider goes on with its elements, and takes no text of them
    is_loop: bool = False  # the next ones start at its elements

    @property
    def comment(self) -> str:
        """What follows its code, to say which query it replaces."""
        place = f" at {self.place}" if self.place else ""
        return f"  # was {self.replaces!r}{place}" if self.replaces else ""

    def select(self, scope: Selector) -> list[str]:
        """What `code` gives, with white space collapsed."""
        selected = getattr(scope, self.kind)(self.query)
        texts = (selected.xpath("normalize-space()") if self.whole else selected).getall()
        if self.pattern:
            texts = [part for text in texts for part in cut(self.pattern, text, self.many)]
        return [collapse(text) for text in (texts if self.many else texts[:1]) if text.strip()]

    def code(self, scope: str) -> str:
        """Python that reads the value from a selector named `scope`."""
        if self.kind == "jmespath":
            return f"jmespath.search({self.query!r}, data)"
        call = f"{scope}.{self.kind}({self.query!r})" + (".xpath('normalize-space()')" if self.whole else "")
        if self.is_scope:
            return f"for {_scope_at(self.depth + 1)} in {call}:" if self.is_loop else call
        if self.pattern:
            return f"{call}.{'re' if self.many else 're_first'}({self.pattern!r})"
        return f"{call}.{'getall' if self.many else 'get'}()"


def _scope_at(depth: int) -> str:
    """The variable that a selector inside so many loops starts at."""
    return {0: "response", 1: "record"}.get(depth, f"record_{depth}")


def replace_queries(suggestions: dict[str, Suggestion]) -> bool:
    """Whether they take the place of the spider's broken queries. Otherwise there is one for each field."""
    return any(suggestion.read for suggestion in suggestions.values())


def without_a_selector(fields: Sequence[str], suggestions: dict[str, Suggestion]) -> list[str]:
    return [] if replace_queries(suggestions) else [name for name in fields if name not in suggestions]


def as_code(suggestions: dict[str, Suggestion]) -> dict[str, str]:
    """Each suggestion as a line of Python."""
    if replace_queries(suggestions):
        return {name: suggestion.code(_scope_at(suggestion.depth)) for name, suggestion in suggestions.items()}
    records = suggestions.get(RECORDS)
    lines = {name: suggestion.code("record" if records else "response") for name, suggestion in suggestions.items()}
    if records:
        lines[RECORDS] = f"for record in response.{records.kind}({records.query!r}):"
    return lines


def suggest(wrapper: Wrapper, samples: Sequence[Sample]) -> dict[str, Suggestion]:
    """A selector for the records and for each field, where one gives the wrapper's values on every sample."""
    extractions = [extract(wrapper, sample.page.root) for sample in samples]
    suggestions = {}
    if wrapper.records:
        for kind, query in _queries([wrapper.records]):
            if all(_selects_records(kind, query, sample.page.root, wrapper) for sample in samples):
                suggestions[RECORDS] = Suggestion(kind, query, many=True)
                break
        else:
            return {}
    for model in wrapper.present:
        if best := next((form for form in _forms(model) if _reproduces(form, model, extractions)), None):
            suggestions[model.name] = best
    return suggestions


def suggest_paths(moves: Moves) -> dict[str, Suggestion]:
    """By its old path, the new one of each value, from the top of its document."""
    in_json = (move for move in moves.fields if move.new[0].name != MARKUP)
    return {title_of(move.old): Suggestion("jmespath", as_jmespath(move.new)) for move in in_json}


def _queries(rules: Sequence[Rule]) -> Iterator[tuple[str, str]]:
    if all(rule.css for rule in rules):
        yield "css", ", ".join(rule.css for rule in rules)
    xpath = " | ".join(rule.xpath for rule in rules)
    yield "xpath", with_parsel_classes(xpath)


def _selects_records(kind: str, query: str, root: Element, wrapper: Wrapper) -> bool:
    assert wrapper.records
    try:
        return [selector.root for selector in getattr(Selector(root=root), kind)(query)] == heads_of(wrapper, root)
    except (SelectorError, ValueError):
        return False


def _forms(model: FieldModel) -> Iterator[Suggestion]:
    """The selectors that may read a field, the shortest first."""
    is_html = model.field.conversion.kind.endswith("html")
    for rules in ([model.rules[0]], model.rules, *([rule] for rule in model.rules[1:])):
        texts = [rule if is_html or _ENDS_IN_STRING.search(rule.xpath) else _own_text(rule) for rule in rules]
        for pattern in dict.fromkeys(rule.cut for rule in rules):
            yield from _forms_with_pattern(rules, texts, pattern, model.field.many)


def _forms_with_pattern(rules: list[Rule], texts: list[Rule], pattern: str, many: bool) -> Iterator[Suggestion]:
    """`texts` are the rules again, made to select text nodes in place of elements."""
    for kind, query in _queries(texts):
        yield Suggestion(kind, query, pattern, many)
    for kind, query in _queries(rules):
        yield Suggestion(kind, query, pattern, many, whole=True)
    filled_texts = _without_blanks(texts)
    yield Suggestion("xpath", filled_texts, pattern, many)
    if pattern.startswith("^"):  # a text node keeps the white space that it starts with
        yield Suggestion("xpath", filled_texts, r"^\s*" + pattern[1:], many)
    yield Suggestion("xpath", _without_blanks(rules), pattern, many, whole=True)
    if not many and len(rules) == 1:
        parts = ", ".join(f"({texts[0].xpath})[{n}]" for n in (1, 2, 3))
        yield Suggestion("xpath", f"normalize-space({filled_texts})", pattern)
        yield Suggestion("xpath", with_parsel_classes(f"normalize-space(concat({parts}))"), pattern)


def _without_blanks(rules: Sequence[Rule]) -> str:
    return with_parsel_classes(" | ".join(f"{rule.xpath}[normalize-space()]" for rule in rules))


def _own_text(rule: Rule) -> Rule:
    return Rule(rule.xpath + "/text()", rule.css and rule.css + "::text")


def _reproduces(suggestion: Suggestion, model: FieldModel, pages: list[Extraction]) -> bool:
    html = model.field.conversion.kind.endswith("html")
    try:
        for extraction in pages:
            for head, row in list(zip(extraction.heads, extraction.rows, strict=True))[:_CHECKED_RECORDS]:
                texts = suggestion.select(Selector(root=head))
                if html:
                    texts = ["".join(text_nodes(Selector(text=text).root)) for text in texts]
                if list(map(squeeze, texts)) != [squeeze(cell.text) for cell in row[model.name]]:
                    return False
    except (SelectorError, ValueError):
        return False
    return True


def as_statements(suggestions: dict[str, Suggestion]) -> list[str]:
    """Lines of Python that give each field a variable, inside the loop over the records if there is one."""
    code = as_code(suggestions)
    if replace_queries(suggestions):
        return [_in_place_of_old(name, code[name], suggestion) for name, suggestion in suggestions.items()]
    loop = [code.pop(RECORDS)] if RECORDS in code else []
    indent = "    " if loop else ""
    return [*loop, *(f"{indent}{_variable(field)} = {value}" for field, value in code.items())]


def _in_place_of_old(name: str, code: str, suggestion: Suggestion) -> str:
    statement = code if suggestion.is_loop else f"{_variable(name)} = {code}"
    return "    " * suggestion.depth + statement + suggestion.comment


def _variable(field: str) -> str:
    name = re.sub(r"\W+", "_", field).strip("_")
    if not name.isidentifier():
        return "field_" + re.sub(r"\W", "", name, flags=re.ASCII)
    return name + "_" if keyword.iskeyword(name) or name in ("record", "response") else name
