"""Arithmetic over several features, such as a gas ratio or a temperature difference. It is parsed, and never run."""

import ast
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from ontodbn.jit import Array
from ontodbn.signals.features import Feature, Stretch, Trace, settle
from ontodbn.wording import listing

LONGEST, DEEPEST = 2000, 100
Compute = Callable[[Mapping[str, Array]], Any]

OPERATORS: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
FUNCTIONS: dict[str, Any] = {
    "abs": np.abs,
    "exp": np.exp,
    "ln": np.log,
    "log10": np.log10,
    "sqrt": np.sqrt,
    "min": np.minimum,
    "max": np.maximum,
}
ALLOWED = f"features, numbers, brackets, + - * / ^ and the functions {listing(list(FUNCTIONS), 9)}"


def parse_formula(text: str) -> tuple[Compute, list[str]]:
    """A function of the named features, and their names. A ValueError says what is wrong."""
    names: dict[str, None] = {}

    def build(node: ast.expr, depth: int) -> Compute:
        if depth > DEEPEST:
            raise ValueError(f"is more than {DEEPEST} operations deep")
        match node:
            case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
                number = float(value)
                return lambda values: number
            case ast.Name(id=name):
                names[name] = None
                return lambda values: values[name]
            case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
                function, arguments = OPERATORS[type(operator)], [left, right]
            case ast.UnaryOp(sign, operand) if type(sign) in OPERATORS:
                function, arguments = OPERATORS[type(sign)], [operand]
            case ast.Call(ast.Name(id=called), [_, *more] as arguments, []) if called in FUNCTIONS and bool(more) == (
                FUNCTIONS[called].nin == 2
            ):
                function = FUNCTIONS[called]
            case _:
                raise ValueError(f"has '{ast.unparse(node)[:40]}' in it")
        parts = [build(argument, depth + 1) for argument in arguments]
        if len(parts) == 1:
            return lambda values: function(parts[0](values))
        return lambda values: reduce(function, (part(values) for part in parts))

    if len(text) > LONGEST:
        raise ValueError(f"is more than {LONGEST:,} characters long")
    if "#" in text:  # Python would drop the rest as a comment
        raise ValueError("has '#' in it")
    try:
        return build(ast.parse(" ".join(text.replace("^", "**").split()), mode="eval").body, 0), list(names)
    except (SyntaxError, OverflowError, RecursionError, MemoryError):
        raise ValueError("cannot be read") from None


@dataclass(frozen=True, eq=False, kw_only=True)
class Formula(Feature):
    """It is unknown when any source is, or when the arithmetic has no finite result."""

    compute: Compute

    def trace(self, stretch: Stretch) -> Trace:
        inputs = {source.name: stretch[source].values for source in self.sources}
        with np.errstate(all="ignore"):
            values = self.compute(inputs)
        known = reduce(np.logical_and, map(np.isfinite, (values, *inputs.values())))
        values = np.where(known, settle(values, values), np.nan)

        def words(row: int) -> str:
            if gaps := [source for source in self.sources if math.isnan(inputs[source.name][row])]:
                return stretch[gaps[0]].words(row)
            given = listing([f"{source.label} {source.quantity(inputs[source.name][row])}" for source in self.sources])
            result = "cannot be worked out" if math.isnan(values[row]) else f"is {self.quantity(values[row])}"
            return f"{self.label} {result} (from {given})"

        return Trace(values, stretch.fresh(self.sources), words)
