"""Validation of a lesson's parameters. Papermill itself accepts any name and any value."""

import ast
from collections.abc import Callable, MutableMapping
from difflib import get_close_matches
from math import inf, isfinite
from os import PathLike
from typing import Any, NamedTuple

from acm_lite.data import DATASETS

HEADING = "# Parameters"  # the first line of papermill's injected cell, and of each lesson's own


class Rule(NamedTuple):
    description: str  # completes "expected beta to be ..."
    is_valid: Callable[[Any], bool]
    convert: Callable[[Any], Any] = lambda value: value  # applied before `is_valid`


def check_parameters(namespace: MutableMapping[str, Any], /, **rules: Rule) -> None:
    """Convert the parameters in `globals()` in place; reject an unknown, missing or invalid one."""
    for name in _find_assigned_names(namespace.get("In", [])):
        if name not in rules:
            guess = "".join(f": did you mean {n}?" for n in get_close_matches(name, rules, 1))
            raise ValueError(f"expected parameters among {', '.join(rules)}, got {name!r}{guess}")
    for name, rule in rules.items():
        if name not in namespace:
            raise ValueError(f"expected a parameter {name}: run the parameters cell first")
        value = rule.convert(namespace[name])
        if not rule.is_valid(value):
            raise ValueError(f"expected {name} to be {rule.description}, got {namespace[name]!r}")
        namespace[name] = value


def _find_assigned_names(history: list[str]) -> list[str]:
    """Return the names that the latest parameters cell in IPython's input history assigns."""
    cells = [cell for cell in history if cell.startswith(HEADING)]
    nodes = ast.walk(ast.parse(cells[-1] if cells else ""))
    return [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]


def integer(minimum: int = 0, maximum: float = inf) -> Rule:
    return Rule(
        f"an integer{_describe_range(minimum, maximum)}",
        lambda value: type(value) is int and minimum <= value <= maximum,
    )


def number(minimum: float, maximum: float = inf) -> Rule:
    return Rule(
        f"a number{_describe_range(minimum, maximum)}",
        lambda v: type(v) in (int, float) and isfinite(v) and minimum <= v <= maximum,
    )


def one_of(*options: object) -> Rule:
    return Rule(
        f"one of {', '.join(map(repr, options))}",
        lambda v: any(type(v) is type(option) and v == option for option in options),  # True == 1
    )


def list_of(rule: Rule, length: int | None = None) -> Rule:
    def is_valid(value: Any) -> bool:
        if not isinstance(value, list) or not value:
            return False
        return length in (None, len(value)) and all(map(rule.is_valid, value))

    return Rule(
        f"a list of {length or 'one or more'} (papermill -y), each {rule.description}",
        is_valid,
        lambda v: [rule.convert(item) for item in v] if isinstance(v, list | tuple) else v,
    )


def optional(rule: Rule) -> Rule:
    return Rule(
        f"None or {rule.description}", lambda v: v is None or rule.is_valid(v), rule.convert
    )


def _describe_range(minimum: float, maximum: float) -> str:
    return f", {minimum} or more" if maximum == inf else f" from {minimum} to {maximum}"


# Papermill passes `-p flag false` as a string, and `-p data 2024` as an int. A float is not
# converted to text: `-p data 2024.10` has already lost its last digit.
boolean = Rule(
    "True or False",
    lambda value: isinstance(value, bool),
    lambda v: {"true": True, "false": False}.get(v.lower(), v) if isinstance(v, str) else v,
)
text = Rule(
    "a name or a path (papermill -r passes it unparsed)",
    lambda value: isinstance(value, str | PathLike) and value != "",
    lambda value: str(value) if type(value) is int else value,
)
dataset = one_of(*DATASETS)
EXAMPLE = {"photo": text, "dataset": optional(dataset), "data": optional(text), "index": integer()}
