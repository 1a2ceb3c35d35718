"""Theorem B.1 as a sympy user would write it: closed forms, lambdified to mpmath."""

import math
from fractions import Fraction

import mpmath
import sympy as sp

CLASSICAL = {"L0": "1.3", "Lp": "0.7", "p": "0", "A": "0", "B": "1", "C": "1.1", "rho1": "0", "rho2": "2"}
CLASSICAL |= {"gap": "1.5", "grad_norm": "1.7", "d": "10", "T": "1e6", "delta": "0.01"}
CLASSICAL |= {"beta1": "0.9", "eps": "1e-8", "v_init": "0.3"}
GENERAL = CLASSICAL | {"p": "0.5", "A": "0.6", "B": "4", "rho1": "0.7", "rho2": "3"}


def lambdified(parameters):
    """The function, for CLASSICAL or for GENERAL at any p > 0."""
    symbols = sp.symbols(list(CLASSICAL), nonnegative=True)
    L0, Lp, p, A, B, C, rho1, rho2, gap, grad_norm, d, T, delta, beta1, eps, v = symbols
    general = Fraction(parameters["p"]) > 0
    ell, q, odds = 1 + sp.log(16 / delta), sp.Max(1, 1 / (2 - p)), beta1 / (1 - beta1)
    K = sp.Max((4 * Lp + 1) ** q, sp.sqrt(4 * L0))
    Cq = 1 + K / Lp + (L0 + Lp * K**p) / (2 * Lp**2)
    P = 4 + 7 * odds + odds**2 + gap + grad_norm + L0 + Lp + C + sp.sqrt(C) + eps + 1 / v + v ** sp.S("-3/2")
    U = 2**20 * P**8 * (1 if general else ell**4)
    G = K * Cq**q * U ** sp.Max(1, p / (2 - p) ** 2)
    excess = sp.Max(B * G**rho2 - G**2, 0) if general else sp.Max(B - 1, 0) * G**2
    V = A * Cq**rho1 * U ** (rho1 * sp.Max(1, p / (2 - p))) + excess
    R = P + Lp * sp.Max(G**p - 1, 0) + V + sp.sqrt(V) + (sp.sqrt(2 * G**2 / (U + 1)) if general else 0)
    a = 1 / (2**100 * d * (ell if general else 1) * R**48)
    reach = U / (a * sp.sqrt(T))
    bound = 8 * reach * (eps + sp.sqrt(v)) + 32 * reach**2 + 16 * reach * sp.sqrt((C + V) / delta)
    return sp.lambdify(symbols, [K, Cq, P, U, G, V, R, a, bound], modules="mpmath", cse=True)


def largest_grad_norm(parameters, find_root):
    """The root of step 1.2, in floats and unproved."""
    L0, Lp, p, gap = (float(parameters[name]) for name in ("L0", "Lp", "p", "gap"))
    if p == 0:
        return math.sqrt(2 * (L0 + Lp) * gap)

    def log_excess(log_g):
        g = math.exp(log_g)
        L = L0 + Lp * g**p
        length = min(g / L, 1 / Lp)
        return math.log(length * (g - L * length / 2) / gap)

    return math.exp(find_root(log_excess, math.log(2 * L0 * gap) / 2, 150))


def read(parameters):
    with mpmath.workdps(45):
        return [mpmath.mpf(parameters[name]) for name in CLASSICAL]


def evaluate(function, arguments):
    with mpmath.workdps(45):
        return function(*arguments)


if __name__ == "__main__":
    print(evaluate(lambdified(CLASSICAL), read(CLASSICAL))[-1])
