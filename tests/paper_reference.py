"""Appendix B written a second time, in plain mpmath, sharing nothing with the package."""

from fractions import Fraction
from types import SimpleNamespace

from mpmath import mp, mpf

DEFAULTS = {"A": 0, "B": 1, "rho1": 1, "rho2": 2, "beta1": "0.9", "eps": "1e-8", "v_init": 1, "delta": "0.05"}


def number(value):
    ratio = Fraction(str(value))
    return mpf(ratio.numerator) / ratio.denominator


def supremum(B, rho, radius):
    """The largest of the ends and the stationary point."""
    points = [mpf(0), radius]
    if B > 0 and rho not in (0, 2):
        stationary = mp.log(B * rho / 2) / (2 - rho)
        points += [mp.exp(stationary)] if stationary < mp.log(radius) else []
    return max(0, *((B - 1) * z**2 if rho == 2 else B * z**rho - z**2 for z in points))


def theorem(parameters, delta=None, alpha_bar=None):
    """Theorem B.1, at the working precision."""
    x = SimpleNamespace(**{name: number(value) for name, value in (DEFAULTS | parameters).items()})
    delta = delta or x.delta
    eta = (x.p > 0) + mp.sqrt(x.A + max(x.B - 1, 0) + x.B * (x.rho2 != 2))
    q, ell, odds = max(1, 1 / (2 - x.p)), 1 + mp.log(16 / delta), x.beta1 / (1 - x.beta1)
    K = max((4 * x.Lp + 1) ** q, mp.sqrt(4 * x.L0))
    C_q = 1 + K / x.Lp + (x.L0 + x.Lp * K**x.p) / (2 * x.Lp**2)
    P = 3 + 7 * odds + odds**2 + x.gap + 1 + x.grad_norm + x.L0 + x.Lp + x.C + mp.sqrt(x.C)
    P += x.eps + 1 / x.v_init + x.v_init ** mpf(-1.5)
    U = 2**20 * P**8 * ell ** (4 * (eta == 0))
    G = K * C_q**q * U ** max(1, x.p / (2 - x.p) ** 2)
    V = x.A * C_q**x.rho1 * U ** (x.rho1 * max(1, x.p / (2 - x.p))) + supremum(x.B, x.rho2, G)
    R = P + x.Lp * max(G**x.p - 1, 0) + V + mp.sqrt(V) + mp.sqrt(2 * (x.p > 0) * G**2 / (U + 1))
    a = alpha_bar or mpf(2) ** -100 / x.d / ell ** (eta > 0) / R**48
    bound = 8 * U * (x.eps + mp.sqrt(x.v_init)) / (a * mp.sqrt(x.T)) + 32 * U**2 / (a**2 * x.T)
    bound += 16 * U * mp.sqrt(x.C + V) / (a * mp.sqrt(delta * x.T))
    scales = {"K": K, "C_q": C_q, "P": P, "G_q": G, "V_q": V, "R": R, "U_delta": U, "eta_gen": eta}
    return {**scales, "alpha_bar": a, "alpha": a / mp.sqrt(x.T), "bound": bound, "height": U}


def integral(parameters, alpha_bar, depth):
    """Quadrature of (17) over exp(-depth) < delta < 1, at a fixed prefactor."""
    scale = theorem(parameters, mpf(1), alpha_bar)["bound"]

    def integrand(u):
        return theorem(parameters, mp.exp(-u), alpha_bar)["bound"] * mp.exp(-u) / scale

    return scale * mp.quad(
        integrand, [0, *(u for u in (4, 16, 64) if u < depth), depth], method="gauss-legendre"
    )
