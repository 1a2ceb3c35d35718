"""The paper's two lower bounds: Proposition B.1 with Appendix E, and Proposition B.2 with Appendix F.

>>> STAIRCASE[T_0].subs(M, STAIRCASE[M]).subs({beta1: 0, v_init: 1, eps: 1})
42105093914743153835050590510514176
"""

import sympy as sp

from adambounds.theory.symbols import T, alpha_bar, beta1, delta, eps, v_init

chi, H, L, level, chance, event, delta_max, T_common = sp.symbols(
    "chi H L level chance event delta_max T_common", positive=True
)
M, mu, rate, crossover, quadratic, T_0, T_1 = sp.symbols(
    "M mu rate crossover quadratic T_0 T_1", positive=True
)
n, log_climb = sp.symbols("n log_climb", real=True)

QUARTER = sp.Rational(1, 4)

PLATEAU = {
    chi: (delta * T) ** -QUARTER,  # (52), with the next two
    H: sp.sqrt(T / (2 * delta)),
    L: 16 * alpha_bar * sp.sqrt(8) * (delta * T) ** QUARTER,
    level: sp.Pow(16 * delta * T, -sp.S.Half, evaluate=False),  # one root, so that a square stays rational
    chance: delta / 4,
    event: sp.floor(T / 2) * delta / T * (1 - 2 * delta / T) ** (T - 2),  # of a single early spike, (55)
    delta_max: sp.Min(sp.Rational(1, 8), 1 / (8 * (v_init + eps**2))),
    T_common: (8 / alpha_bar) ** 4 / delta,  # from here on the instance has L0 = Lp = 1
}
"""Proposition B.1: on ``PLATEAU_RANGE``, stationarity is at least ``level`` with probability ``chance``."""

PLATEAU_RANGE = sp.And(sp.Eq(beta1, 0), alpha_bar <= 1, delta <= PLATEAU[delta_max], delta * T >= 1)
"""The paper adds T >= 4, but the last two conditions already force T >= 8."""

STAIRCASE = {
    M: 2**16 * (1 + sp.sqrt(v_init) + eps) ** 2 / (1 - beta1) ** 2,
    rate: eps / (8 * M) * T ** sp.Rational(-1, 3),  # (21)
    crossover: M * T ** sp.Rational(-1, 6),  # (61): the quadratic serves up to this alpha_bar
    T_0: sp.ceiling(M**6),
    T_1: sp.ceiling(134 * M**4),
}
"""Proposition B.2: for every alpha_bar, some member of the class has expected stationarity >= ``rate``.

The paper asks for T "sufficiently large". Its proof works from ``T_0`` on, which (72) needs. That
``T_1`` suffices is this project's remark, proved in docs/witness-proofs.md, and not peer reviewed.
"""

STAIRCASE_RANGE = sp.Ge(T, STAIRCASE[T_0])

BRANCHES = {
    quadratic: sp.Min(sp.Rational(1, 8), eps / (8 * alpha_bar * sp.sqrt(T))),  # (60)
    mu: sp.Min(1, alpha_bar),
    n: sp.floor(T * mu**2 / (4 * M)),  # (71)
    log_climb: (n + 1) * sp.log(4) - sp.log(T) - 4 * M * (1 / mu**2 + sp.sqrt(T) / mu),  # by (70)
}
"""The proof's two lower bounds at one stepsize: on the quadratic, and on log(4^(n+1) P(E_n)/T)."""


def definitions(proposition: str) -> dict[sp.Symbol, sp.Expr]:
    """All the formulas of "PLATEAU" or of "STAIRCASE", each in terms of the parameters and earlier ones."""
    return PLATEAU if proposition == "PLATEAU" else STAIRCASE | BRANCHES
