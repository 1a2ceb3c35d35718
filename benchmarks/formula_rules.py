"""Attack the proved constants of random formulas, with the falsifier and with a check written apart.

python benchmarks/formula_rules.py [COUNT [FIRST_SEED]]

The check shares no code with the package: each formula is built together with its own value and gradient.
"""

import sys
import time
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

import adambounds as ab


class Shape(NamedTuple):
    text: str  # with u for the argument
    value: Callable
    slope: Callable


def ramp(u):
    return np.maximum(u, 0)


BOUNDED_SLOPE = [
    Shape("log(1+exp(u))", lambda u: np.logaddexp(0, u), expit),
    Shape("(-log(sigmoid(u)))", lambda u: np.logaddexp(0, -u), lambda u: -expit(-u)),
    Shape("1/(1+exp(-u))", expit, lambda u: expit(u) * expit(-u)),
    Shape("(sigmoid(u)-1)^2", lambda u: expit(-u) ** 2, lambda u: -2 * expit(-u) ** 2 * expit(u)),
    Shape("log(cosh(u))", lambda u: np.logaddexp(u, -u) - np.log(2), np.tanh),
    Shape("sin(u)", np.sin, np.cos),
    Shape("cos(u)^2", lambda u: np.cos(u) ** 2, lambda u: -np.sin(2 * u)),
    Shape("atan(u)", np.arctan, lambda u: 1 / (1 + u**2)),
    Shape("log(1+u^2)", lambda u: np.log1p(u**2), lambda u: 2 * u / (1 + u**2)),
    Shape("sqrt(1+u^2)", lambda u: np.hypot(1, u), lambda u: u / np.hypot(1, u)),
    Shape("u^2/(1+u^2)", lambda u: u**2 / (1 + u**2), lambda u: 2 * u / (1 + u**2) ** 2),
    Shape("(-exp(-u^2))", lambda u: -np.exp(-(u**2)), lambda u: 2 * u * np.exp(-(u**2))),
    Shape("u*sigmoid(u)", lambda u: u * expit(u), lambda u: expit(u) * (1 + u * expit(-u))),
    Shape("(abs(u)-log(1+abs(u)))", lambda u: abs(u) - np.log1p(abs(u)), lambda u: u / (1 + abs(u))),
    Shape(
        "min(abs(u),1)*(abs(u)-min(abs(u),1)/2)",
        lambda u: np.where(abs(u) < 1, u**2 / 2, abs(u) - 0.5),
        lambda u: np.clip(u, -1, 1),
    ),
]
BOUNDED_CURVATURE = [
    *BOUNDED_SLOPE,
    Shape("u^2", np.square, lambda u: 2 * u),
    Shape("max(0,1-u)^2", lambda u: ramp(1 - u) ** 2, lambda u: -2 * ramp(1 - u)),
]
POWERS = [
    Shape("u^4", lambda u: u**4, lambda u: 4 * u**3),
    Shape("abs(u)^3", lambda u: abs(u) ** 3, lambda u: 3 * u * abs(u)),
    Shape("abs(u)^2.5", lambda u: abs(u) ** 2.5, lambda u: 2.5 * u * abs(u) ** 0.5),
    Shape("cosh(u)", np.cosh, np.sinh),
]
STEEP = [
    *POWERS,
    Shape("exp(u)", np.exp, np.exp),
    Shape("u*exp(u)", lambda u: u * np.exp(u), lambda u: (1 + u) * np.exp(u)),
    Shape("max(0,u)^3", lambda u: ramp(u) ** 3, lambda u: 3 * ramp(u) ** 2),
]
OF_A_SQUARE = [
    Shape("log(1+u)", np.log1p, lambda u: 1 / (1 + u)),
    Shape("sqrt(1+u)", lambda u: np.sqrt(1 + u), lambda u: 0.5 / np.sqrt(1 + u)),
    Shape("(-exp(-u))", lambda u: -np.exp(-u), lambda u: np.exp(-u)),
    Shape("(u-1)^2", lambda u: (u - 1) ** 2, lambda u: 2 * (u - 1)),
]


class Sum:
    """A random formula in ``width`` variables, grown term by term."""

    def __init__(self, rng, width):
        self.rng, self.width, self.texts, self.terms = rng, width, [], []
        self.names = ["x"] if width == 1 else [f"x{i + 1}" for i in range(width)]

    def number(self, spread=1.0):
        return float(f"{10 ** self.rng.uniform(-spread, spread):.2g}")

    def signed(self, spread=0.7):
        return self.number(spread) * float(self.rng.choice([-1, 1]))

    def pick(self, shapes):
        return shapes[self.rng.integers(len(shapes))]

    def form(self, row=None):
        row = np.array([self.signed() for _ in self.names] if row is None else row)
        shift = self.signed() if self.rng.random() < 0.7 else 0
        return row, shift, "(" + "+".join([*map("{}*{}".format, row, self.names), str(shift)]) + ")"

    def add(self, text, term):
        scale = self.number(1.5)
        self.texts.append(f"{scale}*({text})")
        self.terms.append(lambda x: [scale * part for part in term(x)])

    def ridge(self, shape, row=None):
        row, shift, text = self.form(row)
        self.add(
            shape.text.replace("u", text),
            lambda x: (shape.value(x @ row + shift), np.outer(shape.slope(x @ row + shift), row)),
        )

    def radial(self, shape):
        rows, shifts, texts = zip(*(self.form() for _ in self.names), strict=True)

        def term(x):
            y = x @ np.transpose(rows) + shifts
            square = (y * y).sum(axis=1)
            return shape.value(square), 2 * shape.slope(square)[:, None] * (y @ np.array(rows))

        self.add(shape.text.replace("u", "(" + "+".join(f"{text}^2" for text in texts) + ")"), term)

    def polynomial(self):
        coefficients = [self.signed() for _ in range(2 * self.rng.integers(2, 5))] + [self.number()]
        polynomial = np.polynomial.Polynomial(coefficients)
        text = "+".join(f"{c}*u^{k}" for k, c in enumerate(coefficients))
        self.ridge(Shape(text, polynomial, polynomial.deriv()), [1.0] if self.rng.random() < 0.5 else None)

    def quadratic(self):
        root = self.rng.integers(-3, 4, (self.width, self.width))
        matrix, linear = root @ root.T + np.eye(self.width), self.rng.integers(-9, 10, self.width)
        products = [f"{matrix[i, j]}*{self.names[i]}*{self.names[j]}" for i, j in np.ndindex(matrix.shape)]
        text = "+".join([*products, *map("{}*{}".format, linear, self.names)])
        self.add(text, lambda x: (((x @ matrix + linear) * x).sum(axis=1), 2 * x @ matrix + linear))

    def __call__(self, x):
        """The value and the gradient at each row of x, and what rounding may have cost each."""
        values, gradients = zip(*(term(x) for term in self.terms), strict=True)
        errors = 1e-11 * np.abs(values).sum(axis=0), 1e-11 * np.abs(gradients).sum(axis=(0, 2))
        return sum(values), sum(gradients), *errors


KINDS = ("curve", "polynomial", "steep curve", "ridges", "quadratic", "separable", "coupled", "radial")


def random_formula(seed):
    rng, kind = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    f = Sum(rng, 1 if kind in KINDS[:3] else rng.integers(2, 4))
    if kind == "polynomial":
        f.polynomial()
    if kind == "steep curve":
        for _ in range(rng.integers(1, 3)):
            f.ridge(f.pick(STEEP))
    if kind in ("separable", "coupled"):
        for _ in f.names:
            f.ridge(f.pick(POWERS if kind == "coupled" else STEEP))
    if kind in ("quadratic", "coupled"):
        f.quadratic()
    if kind == "radial":
        f.radial(f.pick(OF_A_SQUARE))
    for _ in range(rng.integers(0 if f.terms else 1, 3)):
        f.ridge(f.pick(BOUNDED_SLOPE if kind in ("separable", "radial") else BOUNDED_CURVATURE))
    return kind, f


def climb(score, points, rng, rounds=25):
    """The largest score that a random search from ``points`` finds."""
    for _ in range(rounds):
        best = points[np.argsort(np.nan_to_num(score(points), nan=-np.inf, posinf=-np.inf))[-20:]]
        copies = best.repeat(15, axis=0)
        points = np.r_[best, copies + rng.normal(size=copies.shape) * 10 ** rng.uniform(-4, 0, (300, 1))]
    return score(best).max()


@np.errstate(all="ignore")
def ratios(f, setting, start):
    """The largest left side over right side that is found for each constant. Above 1 it is false."""
    rng, width, length = np.random.default_rng(0), f.width, np.linalg.norm
    L0, Lp, p = float(setting.L0), float(setting.Lp), float(setting.p)
    points = rng.normal(size=(4000, 2 * width)) * 10 ** rng.uniform(-2, 1.5, (4000, 1))
    value, gradient, value_error, gradient_error = f(start[None])

    def smoothness(pairs):
        u, step = pairs[:, :width], pairs[:, width:]
        if p:  # with p = 0 every step is covered
            step = step / np.maximum(1, length(step, axis=1))[:, None] / Lp
        (_, here, _, first), (_, there, _, second) = f(u), f(u + step)
        allowed = (L0 + Lp * (length(here, axis=1) + first) ** p) * length(u + step - u, axis=1)
        return (length(there - here, axis=1) - first - second) / allowed

    def drop(x):
        lower, _, error, _ = f(x)
        return (value - lower - error - value_error) / float(setting.gap)

    return {
        "smoothness": climb(smoothness, points, rng),
        "gap": climb(drop, points[:, :width], rng) if setting.gap else 0.0,
        "grad_norm": (length(gradient) - gradient_error[0]) / max(float(setting.grad_norm), 1e-300),
    }


def attack(seed, rounds=40):
    """The kind of formula, its text, and its ratios; in their place, the message of a refusal."""
    kind, f = random_formula(seed)
    text, start = " + ".join(f.texts), np.round(f.rng.normal(size=f.width), 2)
    try:
        instance = ab.Instance(text, start=start)
        setting = instance.setting()
    except ab.InputError as refusal:
        return kind, text, str(refusal)
    witness = ab.falsify(instance, setting, rounds=rounds).witness
    return kind, text, ratios(f, setting, start) | {"falsifier": witness.ratio if witness else 0.0}


def main(count=300, first=0):
    began, proved, false, tightness = time.process_time(), Counter(), 0, []
    for seed in range(first, first + count):
        kind, text, found = attack(seed)
        if isinstance(found, str):
            print(f"seed {seed}, refused: {text}: {found.split(': ', 1)[1]}", flush=True)
            continue
        proved[kind] += 1
        tightness.append(found["smoothness"])
        if not all(ratio <= 1 + 1e-9 for ratio in found.values()):
            false += 1
            print(f"seed {seed}, FALSE: {text}: {found}", flush=True)
    print(f"{proved.total()} of {count} proved, {false} false: {dict(proved)}")
    print(f"smoothness ratio: median {np.median(tightness):.3f}, largest {max(tightness):.9f}")
    print(f"{time.process_time() - began:.0f} CPU seconds")
    return false


if __name__ == "__main__":
    sys.exit(1 if main(*map(int, sys.argv[1:])) else 0)
