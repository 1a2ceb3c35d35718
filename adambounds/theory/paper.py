"""Appendix B.1 of the paper: the scales, Theorem B.1, Claim B.1 and Theorem B.2.

Each definition is in terms of the parameters and of earlier symbols. Every condition compares a
parameter with a constant, so exact inputs decide it.

>>> expanded(K).subs({p: 0, L0: 1, Lp: 1})
5
"""

from typing import Any, Literal

import sympy as sp

from adambounds.start import START_SLACK, gap_limit, second_moment_limit
from adambounds.theory import branches, symbols
from adambounds.theory.assumptions import when
from adambounds.theory.symbols import L0, A, B, C, Lp, d, gap, grad_norm, p, rho1, rho2

# isort: split
from adambounds.theory.symbols import T, alpha, alpha_bar, beta1, delta, eps, lr, v_init

Definitions = dict[sp.Symbol, sp.Expr]
Statement = Literal["Theorem B.1", "Claim B.1", "Theorem B.2"]

q, K, C_q, P, ell, U_delta, U, G_q, R = sp.symbols("q K C_q P ell U_delta U G_q R", positive=True)
eta_gen, V_q = sp.symbols("eta_gen V_q", nonnegative=True)
alpha_bar_max, bound, A_tail, delta_T = sp.symbols("alpha_bar_max bound A_tail delta_T", positive=True)
term1, term2, term3, term4 = TERMS = sp.symbols("term1:5", nonnegative=True)
I_1, I_2, I_3 = sp.symbols("I_1:4", positive=True)

HALF = sp.S.Half

CLASSICAL = sp.Eq(p, 0) & sp.Eq(A, 0) & (sp.Eq(B, 0) | ((B <= 1) & sp.Eq(rho2, 2)))
"""The condition eta_gen = 0, as spelled out after (49)."""


def _past_one(exponent: sp.Expr) -> sp.Expr:
    """max{1, exponent}, for the exponents of (10) and (13): each passes 1 exactly where p does."""
    return when(p > 1, exponent, 1)


def excess_supremum(radius: sp.Expr) -> sp.Expr:
    """The supremum of [B z^rho2 - z^2]_+ over 0 <= z <= radius, as in (13), with 0^0 = 1."""
    peak = sp.Min(radius, (B * rho2 / 2) ** (1 / (2 - rho2)))
    return sp.Piecewise(
        (0, sp.Eq(B, 0)),
        (B, sp.Eq(rho2, 0)),
        (B * peak**rho2 - peak**2, rho2 < 2),
        (sp.Max(B * radius**rho2 - radius**2, 0), rho2 > 2),
        ((B - 1) * radius**2, B > 1),
        (0, True),
    )


P_SUMMANDS = {  # (12)
    "3": sp.Integer(3),
    "7 beta1/(1 - beta1)": 7 * beta1 / (1 - beta1),
    "beta1^2/(1 - beta1)^2": beta1**2 / (1 - beta1) ** 2,
    "Psi(theta_1) = gap + 1": gap + 1,
    "grad_norm": grad_norm,
    "L0": L0,
    "Lp": Lp,
    "C": C,
    "sqrt(C)": sp.sqrt(C),
    "eps": eps,
    "1/v_init": 1 / v_init,
    "v_init^(-3/2)": v_init ** (-3 * HALF),
}

R_SUMMANDS = {  # (14); G_q >= 1, so the positive part in the second is idle
    "P": P,
    "Lp (G_q^p - 1)": when(p > 0, Lp * (G_q**p - 1)),
    "V_q": V_q,
    "sqrt(V_q)": sp.sqrt(V_q),
    "sqrt(2 G_q^2/(U + 1))": when(p > 0, sp.sqrt(2 * G_q**2 / (U + 1))),
}

SCALES: Definitions = {
    eta_gen: when(p > 0, 1) + sp.sqrt(A + when(B > 1, B - 1) + when(sp.Ne(rho2, 2), B)),  # (3)
    q: _past_one(1 / (2 - p)),
    K: sp.Max((4 * Lp + 1) ** q, sp.sqrt(4 * L0)),  # (10)
    C_q: 1 + K / Lp + (L0 + Lp * K**p) / (2 * Lp**2),  # (11)
    P: sp.Add(*P_SUMMANDS.values()),  # (12)
    ell: 1 + sp.log(16 / delta),
    U_delta: 2**20 * P**8 * when(CLASSICAL, ell**4, 1),  # (15)
    U: U_delta,  # the height at which the theorems take the next three
    G_q: K * C_q**q * U ** _past_one(p / (2 - p) ** 2),  # (13)
    V_q: when(A > 0, A * C_q**rho1 * U ** (rho1 * _past_one(p / (2 - p)))) + excess_supremum(G_q),  # (13)
    R: sp.Add(*R_SUMMANDS.values()),  # (14)
    alpha_bar_max: 1 / (2**100 * d * when(CLASSICAL, 1, ell) * R**48),  # (16), and (19) at delta_T
}

STEPSIZE_INTERVAL = sp.Interval.Lopen(0, alpha_bar_max)  # (16)


def _terms(height: sp.Expr, height_squared: sp.Expr, noise_height: sp.Expr) -> Definitions:
    """The terms of (17), given U, U² and U/sqrt(delta); of (18) and (20), given their integrals."""
    return {
        term1: 8 * height * (eps + sp.sqrt(v_init)) / (alpha_bar * sp.sqrt(T)),
        term2: 32 * height_squared / (alpha_bar**2 * T),
        term3: 16 * noise_height * sp.sqrt(C + V_q) / (alpha_bar * sp.sqrt(T)),
    }


def log_moment(n: int, s: Any, cutoff: Any = 0) -> sp.Expr:
    """The integral of x^(s - 1) (1 + log(16/x))^n over cutoff < x < 1, by parts as in (51)."""

    def antiderivative(x: Any) -> sp.Expr:
        return x**s * sum(sp.ff(n, j) * (1 + sp.log(16 / x)) ** (n - j) / s ** (j + 1) for j in range(n + 1))

    return antiderivative(sp.S.One) - (antiderivative(cutoff) if cutoff != 0 else 0)


def _height_integrals(cutoff: Any) -> Definitions:
    """The integrals of U_delta, U_delta² and U_delta/sqrt(delta) over cutoff < delta < 1."""

    def integral(power: int, s: Any) -> sp.Expr:
        classical, general = log_moment(4 * power, s, cutoff), log_moment(0, s, cutoff)
        return (2**20 * P**8) ** power * when(CLASSICAL, classical, general)

    return {I_1: integral(1, sp.S.One), I_2: integral(2, sp.S.One), I_3: integral(1, HALF)}


A_TAIL_LIMIT = HALF + 2 / (1 - p)  # (19): A_tail must exceed this
A_TAIL_DEFAULT = A_TAIL_LIMIT + HALF  # makes the last term of (20) O(1/T)

WORST_PATH = ((1 + 2 * T) * ((1 + grad_norm) ** (1 - p) + (1 - p) * (L0 + Lp))) ** (2 / (1 - p))
"""The bound on the statistic along every path, for p < 1, in the last term of (20)."""


def definitions(statement: Statement = "Theorem B.1", given: tuple[str, ...] = ()) -> Definitions:
    """Everything that leads to a statement's bound: (17), (18) or (20).

    ``given`` names what the user supplies in place of its default: alpha_bar or lr, and A_tail.
    """
    confidence: Definitions = {}
    if statement == "Theorem B.1":
        integrals, terms = {}, _terms(U_delta, U_delta**2, U_delta / sp.sqrt(delta))
    elif statement == "Claim B.1":
        integrals, terms = _height_integrals(0), _terms(I_1, I_2, I_3)
    else:
        confidence = {A_tail: A_TAIL_DEFAULT, delta_T: T**-A_tail, delta: delta_T}  # (19)
        integrals, terms = _height_integrals(delta_T), {**_terms(I_1, I_2, I_3), term4: delta_T * WORST_PATH}
    stepsize = {alpha_bar: lr * sp.sqrt(T) if "lr" in given else alpha_bar_max, alpha: alpha_bar / sp.sqrt(T)}
    chain = {**confidence, **SCALES, **stepsize, **integrals, **terms, bound: sp.Add(*terms)}
    return {symbol: value for symbol, value in chain.items() if symbol.name not in given}


def with_conditions(statement: Statement, given: tuple[str, ...]) -> Definitions:
    """``definitions``, and what decides whether they apply. A margin must be positive."""
    limit = sp.Min(gap_limit(symbols, grad_norm, sp.Max), second_moment_limit(symbols, grad_norm))
    chain = definitions(statement, given)
    return {
        **chain,
        sp.Symbol("bound_by_T"): sp.collect(
            sum(chain.get(term, 0) for term in TERMS), sp.sqrt(T)
        ),  # fewer steps in a table
        sp.Symbol("start_margin"): limit * sp.Rational(START_SLACK) - grad_norm**2,
        sp.Symbol("stepsize_margin"): alpha_bar_max - alpha_bar,
        sp.Symbol("prefactor"): alpha_bar,  # a name for it even where it is an input
        sp.Symbol("tail_margin"): A_tail - A_TAIL_LIMIT,
        sp.Symbol("A_tail_limit"): A_TAIL_LIMIT,
        sp.Symbol("is_classical"): when(CLASSICAL, 1),
    }


def expanded(expr: sp.Expr, chain: Definitions | None = None) -> sp.Expr:
    """``expr`` in terms of the parameters alone, through ``chain`` (Theorem B.1's by default)."""
    return branches.expanded(expr, definitions() if chain is None else chain)
