"""Suggested selectors as the body of a callback."""

from __future__ import annotations

import keyword
import re

from .selectors import RECORDS, Suggestion, as_code


def as_statements(suggestions: dict[str, Suggestion]) -> list[str]:
    """Lines of Python that give each field a variable, inside the loop over the records if there is one."""
    code = as_code(suggestions)
    loop = [code.pop(RECORDS)] if RECORDS in code else []
    return [*loop, *(f"{'    ' * len(loop)}{_variable(field)} = {value}" for field, value in code.items())]


def _variable(field: str) -> str:
    name = re.sub(r"\W+", "_", field).strip("_")
    if not name.isidentifier():
        return "field_" + re.sub(r"\W", "", name, flags=re.ASCII)
    return name + "_" * (keyword.iskeyword(name) or name in ("record", "response"))
