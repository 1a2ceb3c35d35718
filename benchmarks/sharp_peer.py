"""The basic route of the sharp bound as one would first write it: floats, a plain loop and Nelder-Mead.

It shares no code with the package, and certifies nothing.
"""

import itertools
import math

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import expit

INFLATION = 1 + 1e-7


def gradient_at_height(x, height):
    """The G_z at which U is ``height``."""

    def log_ratio(log_G):
        G = math.exp(log_G)
        L = x.L0 + x.Lp * G**x.p
        U = G * G / (2 * L) if x.p == 0 or G * x.Lp <= L else G / x.Lp - L / (2 * x.Lp**2)
        return math.log(U / height)

    if x.p == 0:
        return math.sqrt(2 * (x.L0 + x.Lp) * height)
    return math.exp(brentq(log_ratio, -150, 300, xtol=1e-10))


def variance(x, G, height):
    top = G
    if x.rho2 < 2 and x.B * x.rho2 > 0:
        top = math.exp(min(math.log(G), math.log(x.B * x.rho2 / 2) / (2 - x.rho2)))
    return x.A * height**x.rho1 + x.C + max(x.B * top**x.rho2 - top**2, x.B * 0**x.rho2)


def fixed_point(x, alpha_bar, delta1, eta, eta_prime):
    """The least S for these four numbers, or infinity."""
    T, v0, d, b = x.T, x.v_init, x.d, x.beta1 / (1 - x.beta1)
    nu = math.expm1(-math.log1p(-1 / T) / 2)
    q = x.beta1 * (1 + nu)
    gamma, kappa = (1 - x.beta1) / (1 - q), (1 - x.beta1) / math.sqrt(1 - q * q)
    a0 = math.sqrt(v0 / math.e)
    mu = alpha_bar / (math.sqrt(T) * (a0 + x.eps))
    chi = min(0.301 / a0, 1 / (a0 + x.eps)) / math.sqrt(T)
    height, Q = max(x.gap, 1e-100), 1e-100
    for _ in range(300):
        G_z = gradient_at_height(x, height)
        a1 = math.sqrt(v0 + Q)
        s, Z = a1 / (a1 + x.eps), d * math.log1p(math.e * Q / (d * v0))
        Y, y = alpha_bar * s * math.sqrt(Z), alpha_bar * s * math.sqrt(min(d, Z))
        lag, L = b * kappa * y, x.L0 + x.Lp * G_z**x.p
        G = G_z + L * lag
        sigma = math.sqrt(variance(x, G, height + G_z * lag + L * lag**2 / 2))
        J = s * (nu * math.sqrt(T) * gamma * Y + kappa * alpha_bar * s * math.sqrt(min(1, Z)) * Z / 2)
        c = 1 - eta - eta_prime - chi * G_z
        if c <= 0 or (x.p > 0 and x.Lp * (y + lag) > 1):
            return math.inf
        N = (chi * math.sqrt(T) * sigma**2 / 2 + sigma * math.sqrt(1 / (x.delta - delta1) - 1)) ** 2 / eta
        D = x.gap + L / 2 * (Y + b * min(J, gamma * Y)) ** 2 + b * G_z * J
        D += mu * (N + (eta + (1 - 2 * eta) ** 2 / (4 * eta_prime)) * (L * b * gamma * Y) ** 2)
        S = D * (a1 + x.eps) / (c * alpha_bar * math.sqrt(T))
        needed = (math.sqrt(S + G * G / T) + sigma / math.sqrt(delta1)) ** 2
        if height >= D and needed <= Q:
            return S
        height, Q = max(height, D * INFLATION), max(Q, needed * INFLATION)
    return math.inf


def _objective(x):
    def log_bound(point):
        try:
            shares = [float(share) for share in expit(point[1:])]
            S = fixed_point(x, math.exp(point[0]), x.delta * shares[0], shares[1], shares[2])
            return math.log(S) if 0 < S < math.inf else 1e6
        except (ArithmeticError, ValueError):
            return 1e6

    return log_bound


def _polish(objective, start):
    simplex = np.vstack([start, start - np.eye(4)])
    return minimize(objective, start, method="Nelder-Mead", options={"initial_simplex": simplex})


def nelder_mead(x):
    """One run at scipy's default tolerances, from the first feasible stepsize on the way down."""
    objective = _objective(x)
    starts = (np.array([log_alpha_bar, 1.0, -2, -4]) for log_alpha_bar in range(-6, -200, -3))
    return math.exp(_polish(objective, next(point for point in starts if objective(point) < 1e6)).fun)


def exhaustive(x):
    """A grid over everything, then restarted Nelder-Mead from its three best points."""
    objective = _objective(x)
    grid = itertools.product(range(-200, 61, 2), (-2, 2), (-7, -2), (-9, -3))
    ranked = sorted((objective(np.array(point, float)), point) for point in grid)
    starts = [np.array(point, float) for value, point in ranked[:3] if value < 1e6]
    return math.exp(min((_polish(objective, _polish(objective, p).x).fun for p in starts), default=math.inf))
