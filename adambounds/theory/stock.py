"""The stock bound: this project's own theorem, not peer reviewed. docs/stock-proof.md proves it.

It is for PyTorch's Adam, with kappa = 1 - beta2. A certificate is a route, a criterion and a few positive
numbers. Every route has a budget ``D`` and a bound ``S``, and says what each of the two needs to be.
``S`` bounds the square of the mean gradient norm, in which step t is weighted by its learning rate.
Comments give the steps of the proof.
"""

from collections.abc import Iterator

import sympy as sp
from sympy.codegen.cfunctions import log1p

from adambounds.theory.assumptions import Condition, Definitions, best_step, excess, least, margin, when
from adambounds.theory.symbols import L0, A, B, C, Lp, T, beta1, d, delta, eps, gap, lr, p, rho1, rho2

# isort: split
from adambounds.theory.symbols import C4, C_coord, G_coord, G_sample, G_slope

# Inputs. A flag is 0 or 1. has_G says that the setting has G_coord, G_sample and G_slope.
kappa, warmup = sp.symbols("kappa warmup", positive=True)
is_corrected, is_cosine, is_listed = sp.symbols("is_corrected is_cosine is_listed", real=True)
has_C_coord, has_C4, has_G = sp.symbols("has_C_coord has_C4 has_G", real=True)

# A certificate's numbers. For the eps routes in probability, G is one of them.
D, S, delta1, c, eta, rho, knee, lam, z = sp.symbols("D S delta1 c eta rho knee lam z", positive=True)

# No sign is assumed of a defined symbol, so sympy cannot simplify a condition away.
peak, T0, T1, T2, rise, fall, climb = sp.symbols("peak T0 T1 T2 rise fall climb", real=True)
ramp, alpha, A1, b, ell, L, G, U, radius = sp.symbols("ramp alpha A1 b ell L G U radius", real=True)
sigma2, sigma0, t1, t2, D_needed, S_needed = sp.symbols("sigma2 sigma0 t1 t2 D_needed S_needed", real=True)
q, gamma, b2, eps_bar, r, chi, E_bar, W0 = sp.symbols("q gamma b2 eps_bar r chi E_bar W0", real=True)
Z, X, Y, K, W, o, nu, X0, H = sp.symbols("Z X Y K W o nu X0 H", real=True)
vartheta, R1, R2, y, M, missed = sp.symbols("vartheta R1 R2 y M missed", real=True)
b_q, A_q, s, k, P, Lambda, E, room, eta2 = sp.symbols("b_q A_q s k P Lambda E room eta2", real=True)
kept, c_bar, zeta, Xi, spread = sp.symbols("kept c_bar zeta Xi spread", real=True)
N, N0, N1, N2, N3 = sp.symbols("N N0 N1 N2 N3", real=True)
first, top, dip, up, down, start = sp.symbols("first top dip up down start", real=True)
mu4, nu4, G_max, drift = sp.symbols("mu4 nu4 G_max drift", real=True)
curvature, noise, inertia, chance, F_max = sp.symbols("curvature noise inertia chance F_max", real=True)

# Constants of the proof, rounded to the safe side.
COSINE_RAMP = sp.Rational("0.148")  # 1/4 - 1/pi^2, rounded down
SATURATION = sp.Rational("0.4073")  # the supremum of (1 - exp(-x))^2 / x
TURN = sp.Rational("1.39")  # 2 log 2
LATE = sp.Rational("0.614")  # 2 - 2 log 2

sqrt, log, sigma = sp.sqrt, sp.log, sp.sqrt(sigma2)


def _most(*values: sp.Expr) -> sp.Expr:
    return sp.Max(*values, evaluate=False)


def _schedule(name: str, cosine: sp.Expr, warm_up: sp.Expr) -> sp.Expr:
    """A listed schedule's number is an input."""
    listed = sp.Symbol(f"listed_{name}", real=True)
    return sp.Piecewise((listed, is_listed > 0), (cosine, is_cosine > 0), (warm_up, True))


_CONSTANT = {peak: 1, T0: T, T1: T, T2: T, rise: 0, fall: 0, climb: 1}
_SCHEDULED = {
    ramp: least(warmup, T),
    peak: _schedule("peak", ramp / warmup, ramp / warmup),  # the other six are in units of the peak
    T0: _schedule("T0", _most((T - ramp) / 2 + 1, COSINE_RAMP * T), T - (ramp - 1) / 2),
    T1: _schedule("T1", (T + 1) / 2, T),
    T2: _schedule("T2", (3 * T + 4) / 8, T),
    rise: _schedule("rise", 1 - 1 / ramp, 1 - 1 / ramp),
    fall: _schedule("fall", 1, 0),
    climb: _schedule("climb", 1, 1),
}
_SHARED = {alpha: lr * peak, A1: alpha * T0, b: beta1 / (1 - beta1), ell: -log1p(-kappa)}

_has_bounded_variance = (sp.Eq(A, 0) | sp.Eq(rho1, 0)) & (
    sp.Eq(B, 0) | (rho2 < 2) | sp.Eq(rho2, 2) & (B <= 1)
)
_most_excess = sp.Piecewise(  # the supremum of B x^rho2 - x^2
    (0, sp.Eq(B, 0) | (rho2 >= 2)),
    (B, sp.Eq(rho2, 0)),
    ((B * rho2 / 2) ** (rho2 / (2 - rho2)) * B * (1 - rho2 / 2), True),
)


def _noise(in_probability: bool) -> Definitions:
    """Variances, and the factors that Markov's inequality puts on a standard deviation."""
    return {
        sigma2: A * U**rho1 + C + excess(G**2, G) if in_probability else A + C + _most_excess,
        sigma0: sqrt(when(has_C_coord > 0, least(sigma2, C_coord), sigma2)),
        t1: 1 / sqrt(delta1) if in_probability else sp.S.One,
        t2: 1 / sqrt(delta - delta1) if in_probability else sp.S.One,
    }


def _budget(mean: sp.Expr, fluctuation: sp.Expr, in_probability: bool) -> Definitions:
    return {chance: fluctuation, D_needed: mean + chance} if in_probability else {D_needed: mean}


def _surrogate(is_small: bool, in_probability: bool) -> Definitions:
    """Routes small-eps and large-eps: part S of the proof."""
    if in_probability:
        chain = {
            L: L0 + Lp * G**p,
            radius: best_step(G, L),
            U: radius * (G - L * radius / 2),
            chi: G / (G + eps),
        }
    else:
        chain = {L: L0 + Lp, G: sqrt(2 * L * D), chi: sp.S.One}
    chain |= {
        **_noise(in_probability),
        b2: sqrt(b * (1 + 2 * b)),
        eps_bar: (c + eps) / (1 - eta) if is_small else eps,
        r: (c + eps) * (1 - eta) if is_small else eps,
        E_bar: D + (1 + b) * alpha * G**2 / eps_bar if in_probability else D,  # S.2
        W0: 2 * t1 * sigma * sqrt((1 + log1p(b)) * alpha * E_bar / r),  # S.4
    }
    if is_small:  # S.5
        chain |= {
            q: beta1 / (1 - kappa),
            gamma: (1 - beta1) / (1 - q),
            Z: 2 * d * log1p(sqrt(T / d) * (G + t1 * sigma) / eps),
            Y: alpha * sqrt(gamma * (d * ell * T2 + Z) / kappa),
            X: Y,
            K: gamma
            * (sigma0**2 / (1 - q) + c**2 / kappa)
            * alpha
            * (d * ell * T1 + Z + d * q / (1 - q))
            / (4 * eta * (c + eps)),
            W: 2 * W0 + 2 * t1 * sigma * chi * sqrt(2 * b) * Y,
        }
    else:  # S.6
        lags = least(T1, (1 + b) * (kappa * T1 + 1 + log(T)))
        chain |= {
            o: L * b2 * alpha / eps,
            nu: t1 * sigma / eps,
            X0: nu * alpha * sqrt(((1 - beta1) * T2 + 2 * beta1 * (1 + log(T))) / (1 + beta1)),
            H: ((1 + t1 * sigma0 / eps) * sqrt(E_bar / eps) + o * X0 / sqrt(alpha)) / (1 - o),
            X: sqrt(alpha) * H + X0,
            Y: sqrt(alpha) * H + nu * alpha * sqrt(T2),
            K: t1 * sigma0 * sqrt(E_bar / eps) * (H + nu * sqrt(alpha * lags)),
            W: W0,
        }
    start_up = 2 * (1 + rise) * (G + t2 * sigma) / kappa + 2 * vartheta * G / sqrt(kappa)
    wander = 2 * t2 * sigma / sqrt(kappa * T0) if in_probability else 0
    return chain | {
        start: gap,
        curvature: L * X**2 / 2,  # S.3
        inertia: L * (1 + chi) * b2 * X * Y,
        noise: K,
        **_budget(start + curvature + inertia + noise, W, in_probability),  # S.7
        F_max: D,
        vartheta: sqrt(1 + b),  # S.8
        y: D / A1,
        R1: eps_bar + G + t2 * sigma,
        R2: eps_bar + _most(sigma, eps_bar / vartheta) + 2 * vartheta * y + start_up / T0 + wander,
        M: least(
            sqrt(y * R1), y * vartheta * sqrt(kappa) / 2 + sqrt((y * vartheta) ** 2 * kappa / 4 + y * R2)
        ),
        missed: b * climb,
        S_needed: (M + G * missed / T0) ** 2,
    }


def _passive(in_probability: bool) -> Definitions:
    """The budget of the passive routes: steps P.1 to P.9."""
    noise_in_v = 10 * t1 * sqrt(kappa * T) * sigma if in_probability else sigma
    saturation = when(beta1 < sp.Rational(1, 10), 1, -SATURATION * log(beta1))
    travel = TURN * alpha * P * sqrt(kappa) / (gamma * (1 - q))
    return {
        L: L0 + Lp,
        gamma: 1 - beta1,
        q: beta1 / (1 - kappa) ** sp.Rational(3, 2),
        b_q: q / (1 - q),
        A_q: (1 - beta1 * q) / (2 * gamma),
        k: sqrt(kappa / gamma),
        P: sqrt(d * gamma / (2 * A_q * kappa)),  # P.1
        Lambda: L * alpha * _most(1, sqrt(kappa) / gamma),  # P.2
        first: least(gamma / sqrt(kappa), 1 / knee),
        top: least(sqrt(1 + saturation / ell), 1 / knee),
        dip: _most(0, 1 - 1 / (knee * sqrt(1 + saturation / ell))),
        up: rise + dip,
        down: fall + dip - _most(0, 1 - sqrt(kappa) / (gamma * knee)),
        missed: LATE * knee**2 / ell,
        E: D / alpha,
        G: Lambda * b_q * P + sqrt(2 * Lambda * E),  # P.8
        U: G**2 / (2 * L),
        **_noise(in_probability),
        s: sigma0 * sqrt(kappa),
        Xi: d  # P.1
        * (T1 * ell + 2 * climb * log((1 + (G + noise_in_v) / (sqrt(d) * eps)) / sqrt(kappa)))
        / kappa,
        N0: gamma * s / (2 - 2 * s / ((1 + eta) * c)),  # P.6
        N2: beta1 * s**2 / (12 * eta * c),
        N1: _most(gamma * c / 2 + 9 * N2 / 8, (q * s + Lambda * b_q * rho) / 4),  # P.8
        N3: least(4 * (N0 + N1 - N2), 2 * N0 + 2 * (1 + beta1) * N1),
        zeta: (q * s) ** 2 / (4 * N3),  # P.4
        K: zeta + Lambda * (1 + b_q * rho) / 2,  # P.5
        room: A_q * c - K - zeta - b_q * Lambda / (2 * rho),  # P.8
        eta2: (b_q * s) ** 2 * (s + 4 * eps) / (16 * c**2 * room),  # P.7
        kept: least(1 - eta - eta2, 1 / (1 + 3 * eta)),
        c_bar: eps + c / kept,
        N: N0 + _most(N1, gamma * K / (1 - q)),
        spread: gamma * G * sqrt(Xi)  # P.9
        + q * sigma * sqrt((gamma * Xi + up * P**2) / (1 - q))
        + (2 + q / sqrt(2 * A_q * gamma)) * sigma * sqrt((E + G**2 / c) / (kept * c))
        + sp.Rational("0.4") * (2 * N0 + 4 * N2 + N3) * sqrt(d * Xi / kappa),
        start: first * gap + (top - first) * (sqrt(gap) + sqrt(L / 2) * travel) ** 2,  # P.3
        noise: alpha * N * Xi,
        inertia: alpha
        * P
        * (Lambda * b_q**2 * P / 2 + (up + down) * b_q * G + up * P * (c / (2 * gamma) + b_q * K)),
        **_budget(start + noise + inertia, sp.Rational("1.01") * t1 * alpha * spread, in_probability),
        F_max: U,
    }


def _mean_norm(mu: sp.Expr, variance: sp.Expr, in_probability: bool) -> sp.Expr:
    """P.11: the mean norm, from an envelope of v that gains kappa (variance + mu |h|^2) a step."""
    level, j = _most(sqrt(variance), c_bar), 1 - k * lam
    near, far = j**2 / (4 * lam) + 3 * k * mu * lam**2 / j, sqrt(mu * kappa) / 2 + 2 * lam * sqrt(mu / gamma)
    start_up = (level + 2 * up * (t2 * level + sqrt(mu) * G)) / kappa
    wander = 2 * t2 * sigma / sqrt(kappa * T0) if in_probability else 0
    descent = (k + lam * mu + _most(near, far)) * E + G * missed
    return descent / T0 + lam * (c_bar + level + start_up / T0 + wander)


def _passive_mean(in_probability: bool) -> Definitions:
    plain = _mean_norm(sp.S.One, sigma2, in_probability)
    if in_probability:
        return {M: plain, S_needed: M**2}
    return {
        mu4: 1 + 4 * sigma0**2 * sqrt(kappa / C4),  # P.10
        nu4: sigma0**2 + 2 * sqrt(C4 * kappa),
        M: when((has_C4 > 0) & (C4 > 0), least(plain, _mean_norm(mu4, nu4, False)), plain),
        S_needed: M**2,
    }


def _passive_square() -> Definitions:
    """P.12: the mean square, given fourth moments and a limit on each coordinate of the gradient."""
    longest = Lambda * T / L
    largest_sample = G_sample + G_slope * longest * P / sqrt(d)
    energy = (ell + 2 * log((1 + largest_sample / eps) / sqrt(kappa)) / T) / kappa
    descent = E * (sqrt(G_max**2 + sigma0**2 + z) + k * G_max + c_bar) + up * ((sigma0 * G) ** 2 + C4 / 4) / z
    return {
        drift: longest * gamma * sqrt(energy) / (1 - q),
        G_max: G_coord + G_slope * drift,
        S_needed: (descent / T0 + kappa * C4 / (4 * z)) / (1 - s**2 / z) + G**2 * missed / T0,
    }


def _conditions(route: str, in_probability: bool) -> Iterator[tuple[str, str, sp.Expr]]:
    """The name, the words and the margin of each."""
    if route.startswith("passive") or not in_probability:
        yield "smoothness", "p = 0", margin(sp.Eq(p, 0))
    if in_probability:
        yield "confidence", "delta1 < delta", delta - delta1
    else:
        yield "variance", "one number bounds the variance everywhere", margin(_has_bounded_variance)
    if route.startswith("passive"):
        yield "correction", "both moments are bias-corrected", margin(is_corrected > 0)
        yield "momentum", "beta1 < beta2^(3/2)", (1 - kappa) ** 3 - beta1**2
        yield "level", "s < c", c - s
        yield "storage", "room > 0", room
        yield "descent", "eta + eta2 < 1", kept
        yield "weights", "knee < 1", 1 - knee
    else:
        is_unbiased = (is_corrected > 0) | sp.Eq(beta1, 0)
        yield "correction", "both moments are bias-corrected, or beta1 = 0", margin(is_unbiased)
        yield "momentum", "beta1 < beta2", 1 - kappa - beta1
        yield ("descent", "eta < 1", 1 - eta) if route == "small-eps" else ("descent", "o < 1", 1 - o)
    if route == "passive":
        yield "conversion", "k lam < 1", 1 - k * lam
    elif route == "passive-square":
        yield "conversion", "s^2 < z", z - s**2
        yield "moments", "C4, G_coord, G_sample and G_slope are given", margin((has_C4 > 0) & (has_G > 0))
    elif in_probability:  # S.7
        longest = least(alpha**2 * d * (1 - beta1) / kappa, 2 * (D - gap) / L)
        yield "height", "D < U", U - D
        yield "locality", "p = 0, or a step is shorter than 1/Lp", when(sp.Eq(p, 0), 1, 1 - Lp**2 * longest)
    yield "budget", "D_needed < D", D - D_needed
    yield "average", "S_needed < S", S - S_needed


def definitions(route: str, criterion: str, is_scheduled: bool = False) -> Definitions:
    """Everything that ``route`` defines, each in terms of the inputs and of earlier symbols."""
    in_probability = {"expectation": False, "probability": True}[criterion]
    if route == "passive":
        chain = _passive(in_probability) | _passive_mean(in_probability)
    elif route == "passive-square" and not in_probability:
        chain = _passive(False) | _passive_square()
    else:
        chain = _surrogate({"small-eps": True, "large-eps": False}[route], in_probability)
    margins = {Condition(name, says): value for name, says, value in _conditions(route, in_probability)}
    return (_SCHEDULED if is_scheduled else _CONSTANT) | _SHARED | chain | margins
