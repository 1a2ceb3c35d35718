"""Appendix D of the paper: the quantities of step t, from the state before it and its sample g.

Vector quantities are written for one coordinate. ``total`` sums over the coordinates, and ``mean`` is
the expectation given the past. A name ending in ``_prev`` or ``_next`` belongs to step t - 1 or t + 1.
"""

from collections.abc import Callable

import sympy as sp

from adambounds.theory.algorithm import update
from adambounds.theory.paper import CLASSICAL, Definitions, ell
from adambounds.theory.symbols import T, alpha, alpha_bar, beta1, d, eps, v_init

total, mean = sp.Function("total"), sp.Function("mean")

theta, m_prev, v_prev, g = sp.symbols("theta m_prev v_prev g")
r, theta_prev, theta_next, m, v, z, z_next = sp.symbols("r theta_prev theta_next m v z z_next")
lam, lam_prev, lam_tilde, Delta = sp.symbols("lam lam_prev lam_tilde Delta")
energy_g, energy_m, energy_prev, energy_change = sp.symbols("energy_g energy_m energy_prev energy_change")
h, h_next, k, xi, Psi, Psi_next = sp.symbols("h h_next k xi Psi Psi_next")
E, E_next, L, L_next, X, offset = sp.symbols("E E_next L L_next X offset")
D1, D2, D3 = sp.symbols("D1:4")
P1, P2, P3, P4, P5, P6, P7 = sp.symbols("P1:8")
drift, P6_factor, lagged_product = sp.symbols("drift P6_factor lagged_product")


def _size(x: sp.Expr) -> sp.Expr:
    return sp.Abs(x, evaluate=False)


STEP: Definitions = {
    alpha: alpha_bar / sp.sqrt(T),
    r: beta1 / (1 - beta1),
    **dict(
        zip(
            (theta_next, m, v, lam),
            update(theta, m_prev, v_prev, g, alpha, beta1, 1 / T, eps, sp.sqrt),
            strict=True,
        )
    ),
    lam_prev: alpha / (sp.sqrt(v_prev) + eps),
    theta_prev: theta + lam_prev * m_prev,
    z: (theta - beta1 * theta_prev) / (1 - beta1),  # (2)
    z_next: (theta_next - beta1 * theta) / (1 - beta1),
    lam_tilde: alpha_bar / (sp.sqrt(T - 1) * (sp.sqrt(v_prev) + eps)),  # (26)
    Delta: lam_tilde - lam,
    offset: eps / (sp.sqrt(T) + sp.sqrt(T - 1)),
    energy_g: total((lam * g) ** 2),  # the three energies of (29)
    energy_m: total((lam * m) ** 2),
    energy_prev: total((lam_prev * m_prev) ** 2),
    energy_change: total(((lam_prev - lam) * m_prev) ** 2),
}
"""What needs neither an objective nor an oracle."""

DESCENT: Definitions = {
    xi: g - h,  # (33)
    E: total(lam_prev * h**2),
    E_next: total(lam * h_next**2),
    L: Psi + E,
    L_next: Psi_next + E_next,
    D1: total(mean(lam * h * g) - lam * h * g),  # (39)
    D2: total(h**2 * (mean(Delta) - Delta)),
    D3: r * total((mean(lam) - lam) * k * m_prev),
    drift: total(mean(Delta)),
    P6_factor: 8 * r * (1 + 2 * r) * T / (T - 1) * (_size(h) + sp.sqrt(X) + offset) / alpha_bar,
    lagged_product: total(lam_prev * _size(k * m_prev)),
    P1: r**2 * (X / 2 + X**2 * alpha_bar / (4 * sp.sqrt(v_init))) * energy_prev,  # (40)
    P2: 3 * X / 2 * energy_g,
    P3: r**2 * X * energy_change,
    P4: 140 * d * X**2 * alpha_bar / sp.sqrt(v_init) * energy_m,
    P5: X * drift,
    P6: total(P6_factor * (lam_prev * m_prev) ** 2),
    P7: r / T * lagged_product,
}
"""The terms of the descent inequality (38). k is the gradient at z."""

DOMINATION = (2**100 * d * alpha_bar * sp.Piecewise((1, CLASSICAL), (ell, True))) ** sp.Rational(-1, 48)
"""The scale X of (34)."""


def on_objective(gap: Callable[[sp.Expr], sp.Expr], slope: Callable[[sp.Expr], sp.Expr]) -> Definitions:
    """The gradients and heights of (1) and (33), for f - f* = the sum of ``gap`` over coordinates."""
    return {
        h: slope(theta),
        h_next: slope(theta_next),
        k: slope(z),
        Psi: 1 + total(gap(z)),
        Psi_next: 1 + total(gap(z_next)),
    }
