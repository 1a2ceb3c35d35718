"""From sympy definitions to the list of operations that a ``Program`` runs."""

from collections.abc import Mapping
from typing import Any

import sympy as sp

from adambounds.arithmetic.rigorous import STANDARD

# By the name of the sympy class. Only these operations ever reach generated code.
_OPERATIONS = {
    **{name: name for name in (*STANDARD, "sign", "sech", "softplus", "sigmoid", "logcosh")},
    **{name: name.lower() for name in ("Add", "Mul", "Max", "Min", "Abs", "And", "Or", "Not")},
    "ceiling": "ceil",
}


def translate(definitions: Mapping[sp.Symbol, Any]) -> dict[str, Any]:
    """JSON data: each node is ``[operation, *earlier nodes]``, but for inputs, numbers and tests."""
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
            return node("div", node("integer", 1), power(base, -exponent))
        if exponent.is_Rational and exponent.q == 2:
            return node("pow", node("sqrt", visit(base)), node("integer", exponent.p))
        return node("pow", visit(base), visit(exponent))

    def test(relation: Any) -> int:
        relation = relation.reversed if relation.lhs.is_Rational else relation
        if not (relation.lhs.is_Symbol and relation.rhs.is_Rational) or relation.lhs in definitions:
            raise TypeError(f"a condition must compare an input with a rational, not {relation}")
        limit = int(relation.rhs) if relation.rhs.is_Integer else str(relation.rhs)
        return node("test", relation.lhs.name, relation.rel_op, limit)

    def build(expr: Any) -> int:
        if expr.is_Symbol:
            if expr in definitions:
                raise TypeError(f"{expr} is used before it is defined")
            return node("input", expr.name, bool(expr.is_positive))
        if expr.is_Integer:
            return node("integer", int(expr))
        if expr.is_Rational:
            if not all(abs(n) < 1e300 and float(n) == n for n in (expr.p, expr.q)):  # floats would round them
                return node("ratio", int(expr.p), int(expr.q))
            return node("div", node("integer", int(expr.p)), node("integer", int(expr.q)))
        if expr is sp.E:
            return node("exp", node("integer", 1))
        if expr is sp.pi:
            return node("mul", node("integer", 4), node("atan", node("integer", 1)))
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
        if expr.func.__name__ not in _OPERATIONS:
            raise TypeError(f"no exact evaluation for {expr}")
        return node(_OPERATIONS[expr.func.__name__], *map(visit, expr.args))

    for symbol, definition in definitions.items():
        known[symbol] = visit(sp.S(definition))
    return {
        "nodes": list(nodes),
        "names": {symbol.name: known[symbol] for symbol in definitions},
        "conditions": {symbol.name: symbol.says for symbol in definitions if hasattr(symbol, "says")},
    }
