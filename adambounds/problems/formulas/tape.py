"""Sympy expressions as a list of operations that any backend can replay."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import sympy

from adambounds.problems.backends import BALLS, ELEMENTARY, Backend, Value

_UNARY = {getattr(sympy, name): name for name in ELEMENTARY}
_UNARY |= {sympy.Abs: "abs", sympy.sign: "sign"}
_FOLDED = {sympy.Add: "add", sympy.Mul: "mul", sympy.Max: "maximum", sympy.Min: "minimum"}


class Operation(NamedTuple):
    name: str
    operands: tuple[int, ...] = ()  # positions among the inputs and the earlier results
    constant: Any = None


@dataclass(frozen=True)
class Tape:
    """Straight-line code in which every repeated subexpression is computed once.

    >>> from adambounds.problems.backends import FLOATS
    >>> x = sympy.Symbol("x")
    >>> [float(y) for y in Tape.record([x**2 / 2, x + 1], [x]).play(FLOATS, [3.0])]
    [4.5, 4.0]
    """

    operations: tuple[Operation, ...]
    outputs: tuple[int, ...]

    @classmethod
    def record(cls, expressions: Sequence[sympy.Expr], inputs: Sequence[sympy.Symbol]) -> Tape:
        """Raises NotImplementedError for a function that the backends lack."""
        positions: dict[sympy.Expr, int] = {symbol: i for i, symbol in enumerate(inputs)}
        operations: list[Operation] = []

        def place(expression: sympy.Expr) -> int:
            if expression not in positions:
                name, operands, constant = _operation(expression)
                operations.append(Operation(name, tuple(map(place, operands)), constant))
                positions[expression] = len(positions)
            return positions[expression]

        outputs = tuple(map(place, expressions))
        return cls(tuple(operations), outputs)

    @property
    def size(self) -> int:
        return sum(len(operation.operands) for operation in self.operations)

    def play(self, xp: Backend, inputs: Sequence[Value]) -> list[Value]:
        values = list(inputs)
        for name, positions, constant in self.operations:
            operands = [values[position] for position in positions]
            if name == "number":
                result = xp.number(constant)
            elif name == "integer power":
                result = (
                    (operands[0] * operands[0]) if constant == 2 and xp is BALLS else operands[0] ** constant
                )
            elif name == "power":
                result = xp.exp(operands[1] * xp.log(operands[0]))
            elif name == "step":
                result = (xp.sign(operands[0]) + 1) / 2
            elif name == "pi":
                result = xp.atan(operands[0]) * xp.number(4)
            elif name in ("add", "mul"):
                result = functools.reduce(getattr(operator, name), operands)
            elif name in ("maximum", "minimum"):
                result = functools.reduce(getattr(xp, name), operands)
            else:
                result = getattr(xp, name)(*operands)
            values.append(result)
        return [values[position] for position in self.outputs]


def _operation(expression: sympy.Expr) -> tuple[str, Sequence[sympy.Expr], Any]:
    if expression.is_Rational:
        return "number", (), Fraction(expression.p, expression.q)
    if expression is sympy.pi:
        return "pi", (sympy.S.One,), None
    if expression is sympy.E:
        return "exp", (sympy.S.One,), None
    if expression.is_Pow:
        base, exponent = expression.args
        if exponent.is_Integer:
            return "integer power", (base,), int(exponent)
        if exponent == sympy.S.Half:
            return "sqrt", (base,), None
        if (2 * exponent).is_Integer:
            root = sympy.Pow(base, sympy.S.Half, evaluate=False)
            return "integer power", (root,), int(2 * exponent)
        return "power", (base, exponent), None
    if expression.func is sympy.Heaviside:
        return "step", expression.args[:1], None
    if name := (_UNARY | _FOLDED).get(expression.func):
        return name, expression.args, None
    raise NotImplementedError(expression.func.__name__)
