"""Two bounds for plain SGD, and a lower bound. They are this project's statements; docs/sgd.md proves them.

A route holds with the bound S when each of its margins, defined last, is positive.
"""

import sympy as sp
from sympy.codegen.cfunctions import expm1, log1p

from adambounds.theory.assumptions import Condition, Definitions, best_step, excess, least, margin, when
from adambounds.theory.symbols import L0, A, B, C, Lp, T, delta, gap, grad_norm, lr, p, rho1, rho2

G, S = sp.symbols("G S", positive=True)

# No sign is assumed of a defined symbol, so sympy cannot simplify a condition away.
L, radius, U, c, S_needed, S_prime, y, N0, a, m = sp.symbols(
    "L radius U c S_needed S_prime y N0 a m", real=True
)
A1, B1, C1, growth, W, floor = sp.symbols("A1 B1 C1 growth W floor", real=True)

n = T - 1  # steps
_longest = lr * G + sp.sqrt((2 * a + m) / L0)
_is_in_scope = sp.Eq(p, 0) & (sp.Eq(A, 0) | (rho1 <= 1)) & (sp.Eq(B, 0) | (rho2 <= 2))

_STOPPED: Definitions = {  # in probability
    L: L0 + Lp * G**p,
    radius: best_step(G, L),
    U: radius * (G - L * radius / 2),
    c: 1 - lr * L / 2,
    S_needed: U / (c * lr * T),
    S_prime: S_needed + G**2 / T,
    y: least(S_prime, G**2),
    N0: A * U**rho1 + C,
    a: lr**2 * T * ((L0 + Lp * y ** (p / 2)) * N0 + L * excess(y, G)) / (2 * delta),
    m: lr * sp.sqrt((N0 + excess(G**2, G)) * T * S_prime / delta),
    Condition("descent", "c > 0"): c,
    Condition("height", "gap + a + m < U"): U - gap - a - m,
    Condition("locality", "p = 0, or a step is shorter than 1/Lp"): when(sp.Eq(p, 0), 1, 1 - Lp * _longest),
    Condition("average", "S_needed < S"): S - S_needed,
}

_MEAN: Definitions = {  # in expectation
    L: L0 + Lp,
    A1: rho1 * A,  # x^rho <= rho x + 1 - rho makes both exponents linear
    B1: rho2 * B / 2,
    C1: C + (1 - rho1) * A + (1 - rho2 / 2) * B,
    growth: L * A1 * lr**2 / 2,
    W: sp.Piecewise((n, sp.Eq(A, 0) | sp.Eq(rho1, 0)), (expm1(n * log1p(growth)) / growth, True)),
    U: (1 + growth * W) * gap + W * L * C1 * lr**2 / 2,
    c: 1 - lr * L * B1 / 2,
    S_needed: U / (c * lr * T),
    floor: (sp.sqrt(n * C * least(2 * L * gap, grad_norm**2)) - C / 2) / T,  # from below, if B >= 1, rho2 = 2
    Condition("scope", "p = 0, rho1 <= 1 and rho2 <= 2"): margin(_is_in_scope),
    Condition("descent", "c > 0"): c,
    Condition("average", "S_needed < S"): S - S_needed,
}

ROUTES = {"stopped": _STOPPED, "mean": _MEAN}
