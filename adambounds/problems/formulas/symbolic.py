"""Derivatives and summands of a real formula."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import sympy

X = sympy.Symbol("x", real=True)


def derivative(formula: sympy.Expr, x: sympy.Symbol) -> sympy.Expr:
    """As ``formula.diff(x)``, but every subexpression is taken to be real, and each is visited once."""

    @functools.cache
    def slope(part: sympy.Expr) -> sympy.Expr:
        if not part.args:
            return sympy.Integer(part == x)
        inner = [(i, change) for i, change in enumerate(map(slope, part.args)) if change != 0]
        return sympy.Add(*(_partial(part, i) * change for i, change in inner))

    return slope(formula)


def _partial(part: sympy.Expr, i: int) -> sympy.Expr:
    """The derivative of an operation with respect to its operand i."""
    operand, others = part.args[i], part.args[:i] + part.args[i + 1 :]
    if part.is_Add:
        return sympy.S.One
    if part.is_Mul:
        return sympy.Mul(*others)
    if part.is_Pow:
        return part * sympy.log(part.base) if i else part.exp * operand ** (part.exp - 1)
    if part.func in (sympy.Max, sympy.Min):
        lead = operand - part.func(*others, evaluate=False)
        return sympy.Heaviside(lead if part.func is sympy.Max else -lead)
    return part.fdiff()


def summands(formula: sympy.Expr) -> Iterator[sympy.Expr]:
    """The summands, with constant factors multiplied into inner sums."""
    for term in sympy.Add.make_args(formula):
        scale, rest = term.as_independent(*term.free_symbols, as_Add=False)
        yield from (scale * inner for inner in summands(rest)) if rest.is_Add else [term]
