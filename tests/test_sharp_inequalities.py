"""The steps of docs/sharp-proof.md on random and extreme cases. Most must also be nearly attained."""

import numpy as np
import pytest

from adambounds.arithmetic.backends import FLOATS
from adambounds.arithmetic.exact import exact
from adambounds.theorems.sharp.statement import STATEMENTS
from adambounds.theory import sharp

ROUNDING = 1 + 1e-7


def assert_tight(left, right, attained):
    assert attained < np.max(left / right) <= ROUNDING


def scales(route, *names, **changes):
    """The product's own values of ``names``."""
    program = STATEMENTS[route].formulas.program
    inputs = dict.fromkeys(program.inputs, 1.0) | {"tilt": 0, "p": 0, "rho2": 2, "A": 0, "G_z": 1e-3}
    inputs |= {"delta1": 0.5, "eta": 0.1, "eta_prime": 0.1, "beta1": 0.5, "T": 100} | changes
    branch = program.branch({name: exact(value) for name, value in inputs.items()})
    return program.function(names, branch, FLOATS)(inputs)


@pytest.mark.parametrize(
    ("constant", "function"),
    [
        (sharp.SHRINK, lambda x: (1 - (1 + x**2) ** -0.5) / x),
        (sharp.SLOPE, lambda x: x * (1 + x**2) ** -1.5),
        (sharp.RATIO, lambda x: np.expm1(-x / 2) ** 2 / x),
        (sharp.COMPARISON, lambda x: np.minimum(x, 1) / -np.expm1(-np.minimum(x, 1))),
    ],
)
def test_constants_are_suprema_rounded_up(constant, function):
    assert_tight(function(np.geomspace(1e-3, 1e3, 100_000)), float(constant), 0.997)


class Step:
    """Many single steps of one coordinate with alpha_bar = 1, each under its own three-point law of g."""

    def __init__(self, T, eps, count=100_000):
        rng = np.random.default_rng(0)
        self.T, self.eps, self.alpha = T, eps, T**-0.5
        self.a = np.exp(-0.5) * np.where(rng.random(count) < 0.5, 1, 10 ** rng.uniform(0, 2, count))
        self.g = rng.choice([-1, 1], (3, count)) * 10 ** rng.uniform(-2, 3, (3, count)) * T**0.5
        weights = 10 ** rng.uniform(-6, 0, (3, count))
        self.weights = weights / weights.sum(0)
        self.h = self.mean(self.g)
        self.variance = self.mean((self.g - self.h) ** 2)
        self.mu, self.before = self.lam(0), self.alpha / (self.a / np.sqrt(1 - 1 / T) + eps)
        self.nu, self.chi, self.chi_r = scales("joint", "nu", "chi", "chi_r", T=T, eps=eps)

    def mean(self, values):
        return (self.weights * values).sum(0)

    def lam(self, g):
        return self.alpha / (np.sqrt(self.a**2 + g**2 / self.T) + self.eps)

    def r(self, g):
        return 1 - self.lam(g) / self.before

    def pi(self, g):
        return self.lam(g) ** 2 * g / self.before / (1 + self.nu)

    def slope(self, function):
        """Between two close samples, and between two far ones."""
        others = np.array([self.g[0] * 1.001, self.g[1]])
        return abs(function(others) - function(self.g[0])) / abs(others - self.g[0]) / (1 + 1e-6)


@pytest.fixture(scope="module", params=[(10, 1e-8), (10, 3.0), (1e4, 1e-8), (1e4, 0.5)], ids=str)
def x(request):
    return Step(*request.param)


def test_4_1_and_4_2_one_sample(x):
    assert_tight(x.slope(lambda g: x.lam(g) * g), x.mu, 0.99)
    assert_tight(1 - x.lam(x.g) / x.mu, x.chi * abs(x.g), 0.4)


def test_J_1_mean_change_of_the_denominator(x):
    (rho,) = scales("joint", "rho", T=x.T, eps=x.eps, G_z=1e-30, alpha_bar=1e-30)  # at sigma^2 + G^2 = 1
    assert_tight(abs(x.r(x.g)), x.nu + (rho - x.nu) * x.g**2, 0.6)


def test_J_2_and_J_4_lipschitz_constants(x):
    assert_tight(x.slope(x.r), x.chi_r, 0.99 if x.eps < 1e-6 else 0.3)
    assert_tight(x.slope(x.pi), x.mu, 0.95)


def test_J_4_mean_correlation(x):
    assert_tight(abs(x.mean(x.pi(x.g))), x.mu * (abs(x.h) + 2 * x.chi * (x.h**2 + x.variance)), 0.9)


def test_L_1_and_L_2_bias_and_second_moment(x):
    o = np.sqrt(x.mean(x.g**2))
    step, mu, w = x.lam(x.g) * x.g, x.lam(o), x.g**2 / (x.T * x.a**2 + x.g**2)
    assert_tight(abs(x.mean(step) - mu * x.h), mu * np.sqrt(2 * x.variance * x.mean(w)) + 1e-15, 0.6)
    assert_tight(x.mean(step**2), o * mu, 0.99)
    assert_tight(
        np.sqrt(x.mean((step - x.mean(step)) ** 2)), float(sharp.DEVIATION) * mu * x.variance**0.5, 0.7
    )


def gradient_sequences(rng, T, d, beta1):
    """Noise, a constant, a spike, and geometric ramps of every rate, each of a random size."""
    t = np.arange(T - 1)[:, None]
    shapes = [rng.standard_t(2, (T - 1, d)), np.ones((T - 1, d)), np.ones((T - 1, d)) * (t == T - 3)]
    shapes += [np.ones(d) * rate ** np.minimum(t - T + 3.0, 0) for rate in (1.05, 1 / beta1, 1.9, 3.5)]
    return [shape * 10 ** rng.uniform(-2, 4) for shape in shapes]


def test_steps_2_and_3_and_J_4_on_every_path():
    rng, ratios = np.random.default_rng(1), []
    for _ in range(25):
        T, d, beta1 = int(rng.choice([12, 60])), int(rng.choice([1, 4])), float(rng.choice([0.1, 0.5, 0.9]))
        v0, eps = float(10 ** rng.uniform(-3, 1)), float(rng.choice([1e-8, 1]))
        for gs in gradient_sequences(rng, T, d, beta1):
            v, m, lam, rows = np.full(d, v0), np.zeros(d), T**-0.5 / (v0**0.5 + eps), []
            for g in gs:
                v = (1 - 1 / T) * v + g * g / T
                u_before, lam_before, lam = lam * m, lam, T**-0.5 / (np.sqrt(v) + eps)
                carried, m = lam * m, beta1 * m + (1 - beta1) * g
                rows.append((lam * g, lam * m, (1 - lam / lam_before) * u_before, carried * lam * g))
            step, u, drift, P = np.moveaxis(np.array(rows), 1, 0)
            given = {"T": T, "d": d, "beta1": beta1, "v_init": v0, "eps": eps, "Q": float((gs**2).sum()) / T}
            names = "Y", "y_bar", "u_bar", "u_hat", "J", "R", "gamma", "kappa", "zeta", "nu"
            Y, y_bar, u_bar, u_hat, J, R, gamma, kappa, zeta, nu = scales("joint", *names, **given)
            norm = np.linalg.norm
            averaged = kappa**2 * norm(step) ** 2 + zeta * P.sum() / (1 + nu)
            pairs = [
                *((norm(step), Y), (norm(step, axis=1).max(), y_bar), (norm(u), gamma * Y)),
                *((norm(u, axis=1).max(), u_bar), (abs(u).max(), u_hat), (norm(drift, axis=1).sum(), J)),
                *((norm(drift), R), (norm(u) ** 2, averaged)),
            ]
            ratios.append([left / right for left, right in pairs])
    assert (np.max(ratios, axis=0) <= ROUNDING).all()
    assert (np.max(ratios, axis=0) > 0.4).all()


@pytest.mark.parametrize(("B", "rho2"), [(3, 0), (3, 1), (8, 1.999), (3, 2), (0.8, 3), (4, 3)])
def test_5_1_average_variance(B, rho2):
    rng = np.random.default_rng(2)
    given = {"B": B, "rho2": rho2, "G_z": 2.0, "beta1": 0, "S": 0.96, "T": 100}  # so S' = 1 and G = 2
    peak, mean = scales("joint", "sigma2", "sigma2_mean", **given)
    h = 2 * rng.random((2000, 100)) ** rng.uniform(0, 5, (2000, 1))
    h = np.vstack([h[(h**2).mean(1) <= 1], np.zeros(100), np.ones(100), 2.0 * (np.arange(100) < 25)])
    variance = 1 + np.maximum(B * h**rho2 - h**2, 0)
    assert_tight(variance, peak, 0.99)
    assert_tight(variance.mean(1), mean, 0.99)


def test_J_9_and_J_10_on_the_whole_ellipse():
    """With the curvature worked out afresh for the energy that each overshoot leaves."""
    rng, y, ratios = np.random.default_rng(3), np.linspace(0, 1, 500), []
    for _ in range(300):
        given = {name: float(10 ** rng.uniform(-2, 2)) for name in ("C", "v_init", "eps", "gap", "alpha_bar")}
        given |= {"T": 1e6, "beta1": 0, "G_z": 10.0, "S": 1e-3, "tilt": float(rng.choice([0, 3]))}
        (given["Q"],) = scales("joint", "Q_needed", **given)
        names = "D0", "D", "x_bar", "w2", "a1", "s", "c", "S_needed", "curvature", "Omega_max"
        D0, D, x_bar, w2, a1, s, c, S, curvature, weight = scales("joint", *names, **given)
        energy = np.log1p(np.e * (given["Q"] - w2 * y**2) / weight / given["v_init"])
        budget = D0 - curvature + (given["alpha_bar"] * s) ** 2 * energy + x_bar * y  # L = 2
        worst = budget * (np.sqrt(a1**2 - w2 * y**2) + given["eps"])
        ratios.append((budget.max() / D, worst.max() / (c * given["alpha_bar"] * 1e3 * S)))
    for column in np.transpose(ratios):
        assert_tight(column, 1, 0.999)
