"""The steps that the losses' proofs share. docs/model-proofs.md derives every line.

The data enter through enclosures, and the scalars are Arb balls around upper bounds. Throughout, Q is the
mean over rows of the squared gradient of the loss, and a minibatch has a variance of at most w Q.
"""

from typing import NamedTuple

import numpy as np
from flint import arb

from adambounds.arithmetic.exact import Exact, exact
from adambounds.errors import InputError
from adambounds.problems.conversions import Keywords, rounded_up
from adambounds.problems.descriptions import Constants, Hessian
from adambounds.problems.models.enclosure import UNDERFLOW, Enclosure, Floats, largest_eigenvalue
from adambounds.problems.models.loss import Loss, Training
from adambounds.problems.models.norm import squared_norm
from adambounds.problems.models.survey import Survey, survey

HEIGHTS = (1.25, 2, 3, 5)  # multiples of the initial gap at which a noise bound may be made tight
SPLITS = (1 / 64, 1 / 4, 1, 4, 32)  # the t of (a + b)² <= (1 + t) a² + (1 + 1/t) b²


class AtStart(NamedTuple):
    """The survey at the start, and upper bounds on f and |grad f| there."""

    seen: Survey
    value: arb
    grad_norm: arb

    def convex_gap(self, x: Training) -> arb:
        return self.value.min(self.grad_norm**2 / (2 * x.l2)) if x.l2 > 0 else self.value


def at_start(x: Training, loss: Loss, grams: int = 0) -> AtStart:
    seen = survey(x.design, x.y, loss, x.start, grams)
    value = upper(seen.loss) + x.l2 * squared(x.start) / 2
    return AtStart(seen, value, squared(seen.gradient + x.ridge_gradient(x.start)).sqrt())


def gram_norm(x: Training, seen: Survey) -> arb:
    """At least the largest eigenvalue of mean x xᵀ, which the survey holds if the design is narrow."""
    if seen.grams:
        return finite(largest_eigenvalue(seen.grams[0][:-1, :-1]))
    return (finite(squared_norm(x.design)) / x.design.n).min(mean(seen.lengths))  # the mean is the trace


def tangents(linear: arb, steep: arb, rho: Exact, gap: arb, least: arb) -> list[Keywords]:
    """Bounds A gap^rho + C on linear f + steep f^rho, where f <= gap + least, each tight at one height.

    As a function of gap^rho that expression is concave, so it lies below each of its tangents.
    """
    power, noises = rho.ball(), []
    for height in HEIGHTS:
        u = (height * gap).mid()
        A = (linear / power + steep * (u + least) ** (power - 1)) / u ** (power - 1)
        C = linear * (u * (1 - 1 / power) + least) + steep * (u + least) ** (power - 1) * least
        noises.append(noise(A=A, C=C) | {"rho1": rho})
    return noises


def noise(A: arb | int = 0, B: arb | int = 1, C: arb | int = 0) -> Keywords:
    return rounded_up(A=A, B=B, C=C) | {"rho1": exact(1), "rho2": exact(2)}


def hessian(a: arb, b: arb | int = 0, p: str = "0") -> Hessian:
    return Hessian(**rounded_up(a=a, b=b), p=exact(p))


def constants(
    x: Training, gap: arb, grad_norm: arb, curvature: Hessian | Keywords, noises: list[Keywords]
) -> Constants:
    start = rounded_up(gap=gap, grad_norm=grad_norm) | {"d": exact(len(x.start))}
    return Constants(curvature, tuple(noises), start)


def finite(bound: float) -> arb:
    if not np.isfinite(bound):
        raise InputError("the objective overflows float64: standardise the data, or start nearer to 0")
    return arb(float(bound))


def upper(values: Enclosure) -> arb:
    """A positive number above all the values."""
    return finite(np.maximum(values.upper.max(), UNDERFLOW))


def mean(values: Floats) -> arb:
    return upper(Enclosure.of(values).mean())


def total(values: Floats) -> arb:
    return mean(values) * values.size


def squared(vector: Enclosure | Floats) -> arb:
    return upper(Enclosure.of(vector) @ vector)
