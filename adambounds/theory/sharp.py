"""The sharp bound: this project's own theorem, not peer reviewed. docs/sharp-proof.md proves it.

A certificate is a route, six positive numbers (G_z, Q, S, delta1, eta, eta_prime) and a tilt, which may
be 0. Every route shares the scales in ``SCALES`` and the five ``CONDITIONS``; a route only says what the
budget D, the share c and the needs of conditions 4 and 5 are. Comments give the steps of the proof.
"""

import sympy as sp
from sympy.codegen.cfunctions import log1p

from adambounds.theory.assumptions import Condition, Definitions, best_step, excess, least
from adambounds.theory.symbols import L0, A, C, Lp, T, alpha_bar, beta1, d, delta, eps, gap, p, rho1
from adambounds.theory.symbols import v_init as v0

G_z, Q, S, delta1, eta, eta_prime = sp.symbols("G_z Q S delta1 eta eta_prime", positive=True)
tilt = sp.Symbol("tilt", nonnegative=True)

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
L_min, Omega_max, Omega_mean, Y_L, k_rms = sp.symbols("L_min Omega_max Omega_mean Y_L k_rms", real=True)
sigma2_base, psi_mean, phi, mu_min, r_bar, X = sp.symbols(
    "sigma2_base psi_mean phi mu_min r_bar X", real=True
)
curvature, inertia, noise = sp.symbols("curvature inertia noise", real=True)

# Suprema of elementary functions, rounded up. The proof gives each in closed form or by its maximiser.
SHRINK = sp.Rational("0.301")  # of (1 - (1 + x^2)^(-1/2)) / x
SLOPE = sp.Rational("0.385")  # of x (1 + x^2)^(-3/2)
RATIO = sp.Rational("0.2037")  # of (1 - exp(-x/2))^2 / x
COMPARISON = sp.Rational("1.582")  # 1 / (1 - 1/e)
DEVIATION = sp.Rational("2.415")  # 1 + sqrt(2)

sqrt, sigma = sp.sqrt, sp.sqrt(sigma2)


def _weight(x: sp.Expr) -> sp.Expr:
    """Omega(x): what a sample counts for in Q, at a step where it costs x times the least."""
    return (1 + tilt * x) / (1 + tilt)


def _log_energy(weight: sp.Expr) -> sp.Expr:
    """Z(weight) of steps 2.1 and 2.6."""
    return d * log1p(sp.E * Q / (weight * d * v0))


def _mixed(bound: sp.Expr, variance: sp.Expr) -> sp.Expr:
    """From a bound on mu_tilde times ``variance``, one for the mixed stepsize of step L.0."""
    return (eta + eta_prime) * bound + c * mu_min * variance


_root_beta = sqrt(1 - 1 / T)

SCALES: Definitions = {
    b: beta1 / (1 - beta1),
    nu: 1 / (T * _root_beta * (1 + _root_beta)),  # beta^(-1/2) - 1, without the cancellation
    q: beta1 * (1 + nu),
    gamma: (1 - beta1) / (1 - q),
    kappa: (1 - beta1) / sqrt(1 - q**2),
    a0: sqrt(v0 / sp.E),
    a1: sqrt(v0 + Q),
    s: a1 / (a1 + eps),
    Z: _log_energy(_weight(sp.E)),  # 2.1
    Y: alpha_bar * s * sqrt(Z),  # 2.2
    y_bar: alpha_bar * s * sqrt(least(d, Z)),
    u_bar: kappa * y_bar,  # 2.4
    u_hat: kappa * alpha_bar * s * sqrt(least(1, Z)),
    L: L0 + Lp * G_z**p,
    radius: best_step(G_z, L),
    U: radius * (G_z - L * radius / 2),  # 1.2
    G: G_z + L * b * u_bar,  # 2.5
    U_theta: U + G_z * b * u_bar + L * (b * u_bar) ** 2 / 2,
    sigma2_base: A * U_theta**rho1 + C,
    sigma2: sigma2_base + excess(G**2, G),
    J: s * (nu * sqrt(T) * gamma * Y + u_hat * Z / 2),  # 3.3
    mu_bar: alpha_bar / (sqrt(T) * (a0 + eps)),
    chi: least(SHRINK / a0, 1 / (a0 + eps)) / sqrt(T),  # 4.2
    reach: sp.Piecewise((0, sp.Eq(p, 0)), (Lp * (y_bar + b * u_bar), True)),
    S_prime: S + G**2 / T,
    k_rms: least(G_z, sqrt(S_prime) + L * b * gamma * Y / sqrt(T)),  # 2.5
    L_min: sp.Piecewise((L, sp.Eq(p, 0)), (L0, True)),
    Omega_max: _weight(sp.E * L / L_min),
    Omega_mean: _weight(
        sp.Piecewise((sp.E - 1, sp.Eq(p, 0)), (sp.E - 1 + sp.E * Lp * k_rms**p / L0, True))
    ),  # 2.7
    Y_L: alpha_bar * s * sqrt(_log_energy(Omega_max)),  # 2.6
}

_BASIC: Definitions = {
    R: least(J, gamma * Y),  # 3.3
    c: 1 - eta - eta_prime - chi * G_z,
    N: (chi * sqrt(T) * sigma2 / 2 + sigma * sqrt(1 / (delta - delta1) - 1)) ** 2 / eta,  # B.2
    cost: L / 2 * (Y_L + b * R) ** 2
    + b * G_z * J
    + mu_bar * (N + (eta + (1 - 2 * eta) ** 2 / (4 * eta_prime)) * (L * b * gamma * Y) ** 2),
    D: gap + cost,
    Q_needed: (sqrt(Omega_max * S_prime) + sigma * sqrt(Omega_mean / delta1)) ** 2,  # B.1
    S_needed: D * (a1 + eps) / (c * alpha_bar * sqrt(T)),
}

_REFINED: Definitions = {  # shared by the other two routes
    R: least(J, s * sqrt((nu * gamma * Y) ** 2 + RATIO * u_hat**2 * Z)),  # 3.3, 3.4
    psi_mean: excess(least(S_prime, G**2), G),  # 5.1
    w2: (Omega_mean * sigma2_base + Omega_max * (psi_mean + sigma * sqrt(S_prime / T))) / delta1
    + G**2 / T,  # 5.2
    Q_needed: Omega_max * S_prime + w2,
}

_JOINT: Definitions = {
    **_REFINED,
    c: _BASIC[c],
    rho: nu + (sigma2 + G**2) / (2 * T * a0 * (a0 + eps)),  # J.1
    chi_r: (1 + nu) * least(SLOPE / a0, 1 / (a0 + eps)) / sqrt(T),  # J.2
    R0: least(R, rho * gamma * Y),
    E_bar: U / c + mu_bar * G**2,
    sigma2_mean: sigma2_base + psi_mean,
    bias: chi * sqrt(T * mu_bar * sigma2 * sigma2_mean),
    zeta: 2 * q * (1 - beta1) / (1 - q**2),
    W: least(  # J.4
        (gamma * Y) ** 2,
        (kappa * Y) ** 2 + zeta * gamma * Y * sqrt(mu_bar) * ((1 + 2 * chi * G) * sqrt(E_bar) + 2 * bias),
    ),
    c1: b * rho * sqrt(T) * k_rms + b * L * sqrt(mu_bar) * bias,  # J.5
    c2: mu_bar * (L * b) ** 2 / (4 * eta_prime),
    cost0: L / 2 * (Y_L + b * R0) ** 2 + bias**2 / (4 * eta) + c1 * sqrt(W) + c2 * W,  # J.6
    D0: gap + cost0,
    V: sigma  # J.7
    * (
        sqrt(mu_bar * E_bar)
        + gamma * Y * b * (mu_bar * L + chi_r * (G_z + L * (Y_L + b * (R + R0) / 2)))
        + gamma * Y * mu_bar * zeta * (c1 / (2 * sqrt(W)) + c2)
    ),
    x_bar: V / sqrt(delta - delta1),
    phi: L / 2 * (alpha_bar * s) ** 2 * w2 / (Omega_max * v0 / sp.E + Q / d),  # J.9
    cost: cost0 + x_bar * least(1, x_bar / (4 * phi)),
    D: gap + cost,
    vartheta: w2 / (a1 * (a1 + eps)),
    S_needed: (D0 + x_bar * least(1, x_bar / (2 * vartheta * D0 + 4 * phi / (1 + vartheta))))
    * (a1 + eps)
    / (c * alpha_bar * sqrt(T)),  # J.10
}

_LOGARITHMIC: Definitions = {
    **_REFINED,
    c: 1 - eta - eta_prime,
    ell: sp.log(2 / (delta - delta1)),
    mu_min: alpha_bar / (sqrt(T) * (sqrt(v0 + Q + (sigma2 + G**2) / T) + eps)),  # L.0
    r_bar: least(sqrt(sigma2 + G**2), DEVIATION * sigma),  # L.2
    V: _mixed(alpha_bar * sqrt(d) * r_bar, r_bar**2),
    H: least(alpha_bar * sigma, mu_bar * sigma2),  # L.4
    H_prime: _mixed(least(alpha_bar * sigma * sqrt(d), mu_bar * sigma2), sigma2),
    X: _mixed(least(H * Z, 2 * alpha_bar * sigma * d * log1p(2 * sigma / (sqrt(T) * a0))), sigma2 * Z),
    N: ell * (V / (2 * eta) + 2 * alpha_bar * G * sqrt(d) / 3)  # L.3
    + COMPARISON * (X + H_prime * ell) / (2 * eta_prime),  # L.5
    cost: L / 2 * (Y_L + b * R) ** 2 + b * G_z * J + L * b * gamma * Y**2 + N,
    D: gap + cost,
    S_needed: D / (c * mu_min * T),  # L.6
}

ROUTES = {"basic": _BASIC, "joint": _JOINT, "logarithmic": _LOGARITHMIC}
_NOISE = {"basic": mu_bar * N, "joint": bias**2 / (4 * eta) + cost - cost0, "logarithmic": N}

CONDITIONS = {
    Condition("confidence", "delta1 < delta"): delta - delta1,  # the shape of a certificate
    Condition("momentum", "q < 1"): 1 - q,  # 1
    Condition("descent", "c > 0"): c,  # 1
    Condition("locality", "p = 0, or Lp (y_bar + b u_bar) <= 1"): 1 - reach,  # 2
    Condition("height", "D <= U"): U - D,  # 3
    Condition("energy", "Q_needed <= Q"): Q - Q_needed,  # 4
    Condition("average", "S_needed <= S"): S - S_needed,  # 5
}


def definitions(route: str) -> Definitions:
    """Everything that ``route`` defines, each in terms of the inputs and of earlier symbols."""
    return {
        **SCALES,
        **ROUTES[route],
        D_theta: D + G_z * b * u_bar + L * (b * u_bar) ** 2 / 2,  # bounds f(theta_t) - f*
        curvature: L / 2 * Y_L**2,  # the cost in three parts, for explanations
        noise: _NOISE[route],
        inertia: cost - curvature - noise,
        **CONDITIONS,
    }
