"""The sharp bound: this project's own theorem, not peer reviewed. docs/sharp-proof.md proves it.

A certificate is a route and six positive numbers (G_z, Q, S, delta1, eta, eta_prime). Every route
shares the scales in ``SCALES`` and the five ``CONDITIONS``; a route only says what the budget D, the
share c and the needs of conditions 4 and 5 are. Comments give the steps of the proof.
"""

from typing import Any

import sympy as sp
from sympy.codegen.cfunctions import log1p

from adambounds.theory.symbols import L0, A, B, C, Lp, T, alpha_bar, beta1, d, delta, eps, gap, p, rho1, rho2
from adambounds.theory.symbols import v_init as v0

Definitions = dict[sp.Symbol, sp.Expr]

G_z, Q, S, delta1, eta, eta_prime = sp.symbols("G_z Q S delta1 eta eta_prime", positive=True)

# No sign is assumed of a defined symbol, so sympy cannot simplify a condition away.
b, nu, q, gamma, kappa, a0, a1, s, Z, Y = sp.symbols("b nu q gamma kappa a0 a1 s Z Y", real=True)
y_bar, u_bar, u_hat, L, radius, U, G = sp.symbols("y_bar u_bar u_hat L radius U G", real=True)
U_theta, sigma2, J, mu_bar, chi, reach = sp.symbols("U_theta sigma2 J mu_bar chi reach", real=True)
S_prime, sigma2_mean, R, w2, rho, chi_r = sp.symbols("S_prime sigma2_mean R w2 rho chi_r", real=True)
R0, E_bar, zeta, W, bias, c1, c2, V = sp.symbols("R0 E_bar zeta W bias c1 c2 V", real=True)
D0, x_bar, vartheta, ell, H, H_prime = sp.symbols("D0 x_bar vartheta ell H H_prime", real=True)
c, N, cost, cost0, D, Q_needed, S_needed, D_theta = sp.symbols(
    "c N cost cost0 D Q_needed S_needed D_theta", real=True
)
curvature, inertia, noise = sp.symbols("curvature inertia noise", real=True)

# Suprema of elementary functions, rounded up. The proof gives each in closed form or by its maximiser.
SHRINK = sp.Rational("0.301")  # of (1 - (1 + x^2)^(-1/2)) / x
SLOPE = sp.Rational("0.385")  # of x (1 + x^2)^(-3/2)
RATIO = sp.Rational("0.2037")  # of (1 - exp(-x/2))^2 / x
COMPARISON = sp.Rational("1.582")  # 1 / (1 - 1/e)

sqrt, sigma = sp.sqrt, sp.sqrt(sigma2)


def _min(*values: Any) -> sp.Expr:
    return sp.Min(*values, evaluate=False)


def _excess(square: sp.Expr) -> sp.Expr:
    """The supremum of B x^rho2 - x^2 over x^2 <= ``square``; where that is convex, its chord up to G^2."""
    peak = _min(square ** (1 - rho2 / 2), B * rho2 / 2)  # x^(2 - rho2) at the maximiser, which may overflow
    return sp.Piecewise(
        (0, sp.Eq(B, 0) | (sp.Eq(rho2, 2) & (B <= 1))),
        (B, sp.Eq(rho2, 0)),
        (peak ** (rho2 / (2 - rho2)) * (B - peak), rho2 < 2),
        (square * sp.Max(0, B * G ** (rho2 - 2) - 1, evaluate=False), True),
    )


_root_beta = sqrt(1 - 1 / T)
_base_variance = A * U_theta**rho1 + C

SCALES: Definitions = {
    b: beta1 / (1 - beta1),
    nu: 1 / (T * _root_beta * (1 + _root_beta)),  # beta^(-1/2) - 1, without the cancellation
    q: beta1 * (1 + nu),
    gamma: (1 - beta1) / (1 - q),
    kappa: (1 - beta1) / sqrt(1 - q**2),
    a0: sqrt(v0 / sp.E),
    a1: sqrt(v0 + Q),
    s: a1 / (a1 + eps),
    Z: d * log1p(sp.E * Q / (d * v0)),  # 2.1
    Y: alpha_bar * s * sqrt(Z),  # 2.2
    y_bar: alpha_bar * s * sqrt(_min(d, Z)),
    u_bar: kappa * y_bar,  # 2.4
    u_hat: kappa * alpha_bar * s * sqrt(_min(1, Z)),
    L: L0 + Lp * G_z**p,
    radius: sp.Piecewise((G_z / L, sp.Eq(p, 0)), (_min(G_z / L, 1 / Lp), True)),
    U: radius * (G_z - L * radius / 2),  # 1.2
    G: G_z + L * b * u_bar,  # 2.5
    U_theta: U + G_z * b * u_bar + L * (b * u_bar) ** 2 / 2,
    sigma2: _base_variance + _excess(G**2),
    J: s * (nu * sqrt(T) * gamma * Y + u_hat * Z / 2),  # 3.3
    mu_bar: alpha_bar / (sqrt(T) * (a0 + eps)),
    chi: _min(SHRINK / a0, 1 / (a0 + eps)) / sqrt(T),  # 4.2
    reach: sp.Piecewise((0, sp.Eq(p, 0)), (Lp * (y_bar + b * u_bar), True)),
    S_prime: S + G**2 / T,
}

_BASIC: Definitions = {
    R: _min(J, gamma * Y),  # 3.3
    c: 1 - eta - eta_prime - chi * G_z,
    N: (chi * sqrt(T) * sigma2 / 2 + sigma * sqrt(1 / (delta - delta1) - 1)) ** 2 / eta,  # B.2
    cost: L / 2 * (Y + b * R) ** 2
    + b * G_z * J
    + mu_bar * (N + (eta + (1 - 2 * eta) ** 2 / (4 * eta_prime)) * (L * b * gamma * Y) ** 2),
    D: gap + cost,
    Q_needed: (sqrt(S_prime) + sigma / sqrt(delta1)) ** 2,
    S_needed: D * (a1 + eps) / (c * alpha_bar * sqrt(T)),
}

_REFINED: Definitions = {  # shared by the other two routes
    R: _min(J, s * sqrt((nu * gamma * Y) ** 2 + RATIO * u_hat**2 * Z)),  # 3.3, 3.4
    sigma2_mean: _base_variance + _excess(_min(S_prime, G**2)),  # 5.1
    w2: (sigma2_mean + sigma * sqrt(S_prime / T)) / delta1 + G**2 / T,  # 5.2
    Q_needed: S_prime + w2,
}

_JOINT: Definitions = {
    **_REFINED,
    c: _BASIC[c],
    rho: nu + (sigma2 + G**2) / (2 * T * a0 * (a0 + eps)),  # J.1
    chi_r: (1 + nu) * _min(SLOPE / a0, 1 / (a0 + eps)) / sqrt(T),  # J.2
    R0: _min(R, rho * gamma * Y),
    E_bar: U / c + mu_bar * G**2,
    bias: chi * sqrt(T * mu_bar * sigma2 * sigma2_mean),
    zeta: 2 * q * (1 - beta1) / (1 - q**2),
    W: _min(  # J.4
        (gamma * Y) ** 2,
        (kappa * Y) ** 2 + zeta * gamma * Y * sqrt(mu_bar) * ((1 + 2 * chi * G) * sqrt(E_bar) + 2 * bias),
    ),
    c1: b * rho * _min(sqrt(T) * G_z, sqrt(T * S_prime) + L * b * gamma * Y)  # J.5
    + b * L * sqrt(mu_bar) * bias,
    c2: mu_bar * (L * b) ** 2 / (4 * eta_prime),
    cost0: L / 2 * (Y + b * R0) ** 2 + bias**2 / (4 * eta) + c1 * sqrt(W) + c2 * W,  # J.6
    D0: gap + cost0,
    V: sigma  # J.7
    * (
        sqrt(mu_bar * E_bar)
        + gamma * Y * b * (mu_bar * L + chi_r * (G_z + L * (Y + b * (R + R0) / 2)))
        + gamma * Y * mu_bar * zeta * (c1 / (2 * sqrt(W)) + c2)
    ),
    x_bar: V / sqrt(delta - delta1),
    cost: cost0 + x_bar,
    D: gap + cost,
    vartheta: w2 / (a1 * (a1 + eps)),
    S_needed: (D0 + x_bar * _min(1, x_bar / (2 * vartheta * D0))) * (a1 + eps) / (c * alpha_bar * sqrt(T)),
}

_LOGARITHMIC: Definitions = {
    **_REFINED,
    c: 1 - eta - eta_prime,
    ell: sp.log(2 / (delta - delta1)),
    H: _min(alpha_bar * sigma, mu_bar * sigma2),
    H_prime: _min(alpha_bar * sigma * sqrt(d), mu_bar * sigma2),
    V: alpha_bar * sqrt(d * (sigma2 + G**2)),  # L.2
    N: ell * (V / (2 * eta) + 2 * alpha_bar * G * sqrt(d) / 3)  # L.3
    + COMPARISON * (H * Z + H_prime * ell) / (2 * eta_prime),  # L.4
    cost: L / 2 * (Y + b * R) ** 2 + b * G_z * J + L * b * gamma * Y**2 + N,
    D: gap + cost,
    S_needed: D * (sqrt(v0 + Q + (sigma2 + G**2) / T) + eps) / (c * alpha_bar * sqrt(T)),
}

ROUTES = {"basic": _BASIC, "joint": _JOINT, "logarithmic": _LOGARITHMIC}
_NOISE = {"basic": mu_bar * N, "joint": bias**2 / (4 * eta) + x_bar, "logarithmic": N}

CONDITIONS = {
    "confidence": delta - delta1,  # the shape of a certificate
    "momentum": 1 - q,  # 1
    "descent": c,  # 1
    "locality": 1 - reach,  # 2
    "height": U - D,  # 3
    "energy": Q - Q_needed,  # 4
    "average": S - S_needed,  # 5
}
"""The theorem holds when each of these margins is positive."""


def definitions(route: str) -> Definitions:
    """Everything that ``route`` defines, each in terms of the inputs and of earlier symbols."""
    return {
        **SCALES,
        **ROUTES[route],
        D_theta: D + G_z * b * u_bar + L * (b * u_bar) ** 2 / 2,  # bounds f(theta_t) - f*
        curvature: L / 2 * Y**2,  # the cost in three parts, for explanations
        noise: _NOISE[route],
        inertia: cost - curvature - noise,
        **{sp.Symbol(name): margin for name, margin in CONDITIONS.items()},
    }
