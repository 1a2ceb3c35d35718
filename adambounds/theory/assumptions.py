"""What Assumptions 3.2 and 3.3 give below a gradient norm G, for theorems that stop a run at a height."""

from typing import Any, Self

import sympy as sp

from adambounds.theory.symbols import B, Lp, p, rho2

Definitions = dict[sp.Symbol, sp.Expr]


class Condition(sp.Symbol):
    """The name of a margin. A theorem holds when all its margins are positive; ``says`` puts one in words."""

    def __new__(cls, name: str, says: str = "", **assumptions: bool) -> Self:
        symbol = sp.Symbol.__xnew__(cls, name, **assumptions)  # sympy would share one symbol for each name
        symbol.says = says
        return symbol


def least(*values: Any) -> sp.Expr:
    """A minimum that sympy does not try to order."""
    return sp.Min(*values, evaluate=False)


def when(condition: Any, value: Any, otherwise: Any = 0) -> sp.Expr:
    return sp.Piecewise((value, condition), (otherwise, True))


def margin(condition: Any) -> sp.Expr:
    """Positive exactly if a condition on the inputs holds."""
    return when(condition, 1, -1)


def best_step(G: sp.Expr, L: sp.Expr) -> sp.Expr:
    """The length r of the covered step that descends most, by r (G - L r/2), from a gradient of norm G."""
    return sp.Piecewise((G / L, sp.Eq(p, 0)), (least(G / L, 1 / Lp), True))


def excess(square: sp.Expr, G: sp.Expr) -> sp.Expr:
    """The supremum of B x^rho2 - x^2 over x^2 <= ``square``; where that is convex, its chord up to G^2."""
    peak = least(square ** (1 - rho2 / 2), B * rho2 / 2)  # x^(2 - rho2) at the maximiser, which may overflow
    return sp.Piecewise(
        (0, sp.Eq(B, 0) | (sp.Eq(rho2, 2) & (B <= 1))),
        (B, sp.Eq(rho2, 0)),
        (peak ** (rho2 / (2 - rho2)) * (B - peak), rho2 < 2),
        (square * sp.Max(0, B * G ** (rho2 - 2) - 1, evaluate=False), True),
    )
