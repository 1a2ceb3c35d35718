"""From sympy definitions to the list of operations that a ``Program`` runs."""

from collections.abc import Mapping
from typing import Any

import sympy as sp
from sympy.codegen.cfunctions import expm1, log1p

_OPERATIONS = {
    sp.Add: "add",
    sp.Mul: "mul",
    sp.Max: "max",
    sp.Min: "min",
    sp.log: "log",
    sp.exp: "exp",
    log1p: "log1p",
    expm1: "expm1",
    sp.Abs: "abs",
    sp.floor: "floor",
    sp.ceiling: "ceil",
    sp.And: "and",
    sp.Or: "or",
    sp.Not: "not",
}


def translate(definitions: Mapping[sp.Symbol, Any]) -> dict[str, Any]:
    """JSON data: each node is ``[operation, *earlier nodes]``, but for inputs, integers and tests."""
    nodes: dict[tuple[Any, ...], int] = {}
    known: dict[sp.Basic, int] = {}

    def node(*parts: Any) -> int:
        return nodes.setdefault(parts, len(nodes))

    def visit(expr: sp.Basic) -> int:
        if expr not in known:
            known[expr] = build(expr)
        return known[expr]

    def power(base: sp.Expr, exponent: sp.Expr) -> int:
        if exponent.is_Rational and exponent < 0:
            return node("inverse", power(base, -exponent))
        if exponent.is_Rational and exponent.q == 2:
            return node("pow", node("sqrt", visit(base)), node("integer", exponent.p))
        return node("pow", visit(base), visit(exponent))

    def test(relation: Any) -> int:
        relation = relation.reversed if relation.lhs.is_Rational else relation
        if not (relation.lhs.is_Symbol and relation.rhs.is_Rational) or relation.lhs in definitions:
            raise TypeError(f"a condition must compare an input with a rational, not {relation}")
        return node("test", relation.lhs.name, relation.rel_op, str(relation.rhs))

    def build(expr: Any) -> int:
        if expr.is_Symbol:
            if expr in definitions:
                raise TypeError(f"{expr} is used before it is defined")
            return node("input", expr.name)
        if expr.is_Integer:
            return node("integer", int(expr))
        if expr.is_Rational:
            return node("mul", node("integer", expr.p), power(sp.Integer(expr.q), sp.S.NegativeOne))
        if expr is sp.E:
            return node("exp", node("integer", 1))
        if expr is sp.true:
            return node("and")
        if expr.is_Relational:
            return test(expr)
        if expr.is_Pow:
            return power(*expr.args)
        if isinstance(expr, sp.Piecewise):
            return node("select", *(visit(part) for piece in expr.args for part in piece))
        if isinstance(expr, sp.ITE):
            return visit(expr.to_nnf())
        if expr.func not in _OPERATIONS:
            raise TypeError(f"no exact evaluation for {expr}")
        return node(_OPERATIONS[expr.func], *map(visit, expr.args))

    for symbol, definition in definitions.items():
        known[symbol] = visit(sp.S(definition))
    return {"nodes": list(nodes), "names": {symbol.name: known[symbol] for symbol in definitions}}
