"""Working with a chain of definitions: taking the branch that exact parameters select, and writing it out."""

from collections.abc import Mapping

import sympy as sp

from adambounds.arithmetic.exact import Exact, exact


def on_branch(expr: sp.Basic, values: Mapping[str, Exact]) -> sp.Basic:
    """``expr`` with every condition decided that ``values`` can decide. Parameters stay symbols.

    >>> x = sp.Symbol("x")
    >>> on_branch(sp.Piecewise((x**2, x > 0), (0, True)), {"x": exact("1e-400")})
    x**2
    """
    decided = {}
    for relation in expr.atoms(sp.Rel):
        test = relation.reversed if relation.lhs.is_Rational else relation
        if test.lhs.is_Symbol and test.lhs.name in values and test.rhs.is_Rational:
            value, limit = values[test.lhs.name], exact(test.rhs)
            decided[relation] = test.func((value > limit) - (value < limit), 0)
    return expr.xreplace(decided)


def expanded(expr: sp.Expr, chain: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
    """``expr`` in terms of the inputs of ``chain`` alone."""
    for symbol, value in reversed(list(chain.items())):
        with sp.evaluate(False):  # sympy would try to order the arguments of each Max
            expr = expr.xreplace({symbol: value})
    return expr
