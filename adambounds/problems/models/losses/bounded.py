"""Logistic, softmax and Huber regression: convex losses whose slopes are bounded, whatever theta is."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
from flint import arb

from adambounds.arithmetic.backends import Backend, Value
from adambounds.arithmetic.exact import exact
from adambounds.problems.conversions import Keywords, rounded_up
from adambounds.problems.descriptions import Constants
from adambounds.problems.models import proofs
from adambounds.problems.models.coordinates import SlopeRange, row_bounds
from adambounds.problems.models.enclosure import Enclosure
from adambounds.problems.models.loss import Loss, Training
from adambounds.problems.models.proofs import finite, mean, noise, squared, total, upper
from adambounds.problems.models.reading import Targets, read_classes

SQUARED_SLOPE_OVER_LOSS = "0.408"
"""At least the supremum of that ratio."""


@dataclass(frozen=True)
class Logistic(Loss):
    """log(1 + exp(-y z)), with y = -1 or 1."""

    title = "logistic regression"
    has_classes = True

    def value(self, xp: Backend, z: Sequence[Value], y: Value) -> Value:
        return xp.softplus(z[0] * -y)

    def slope(self, xp: Backend, z: Sequence[Value], y: Value) -> list[Value]:
        return [xp.sigmoid(z[0] * -y) * -y]

    def prove(self, training: Training) -> Constants:
        return _prove(
            training,
            self,
            curvature=arb(1) / 4,
            slopes=SlopeRange(lambda y, _: -y / 2, 1 / 2),
            squared_slope=arb(1),
            squared_slope_over_loss=arb(SQUARED_SLOPE_OVER_LOSS),
            loss_at_zero=arb(2).log(),
        )


@dataclass(frozen=True)
class Softmax(Loss):
    """log Σ exp(z) - z[y], for y = 0, 1, ... Without a number of ``classes``, they are those that occur."""

    classes: int | None = None

    title = "softmax regression"
    has_classes = True

    def value(self, xp: Backend, z: Sequence[Value], y: Value) -> Value:
        shifted = _shifted(xp, z)
        value = xp.log(reduce(add, map(xp.exp, shifted)))
        return value - reduce(add, [one * _is_class(xp, y, k) for k, one in enumerate(shifted)])

    def slope(self, xp: Backend, z: Sequence[Value], y: Value) -> list[Value]:
        odds = [xp.exp(one) for one in _shifted(xp, z)]
        share = 1 / reduce(add, odds)
        return [one * share - _is_class(xp, y, k) for k, one in enumerate(odds)]

    def targets(self, y: object, n: int) -> Targets:
        return read_classes(y, n, self.classes)

    def prove(self, training: Training) -> Constants:
        return _prove(
            training,
            self,
            curvature=arb(1) / 2,
            slopes=SlopeRange(lambda y, k: np.where(y == k, -1 / 2, 1 / 2), 1 / 2),
            squared_slope=arb(2),
            squared_slope_over_loss=2 * arb(SQUARED_SLOPE_OVER_LOSS),
            loss_at_zero=arb(training.targets.outputs).log(),
        )


def _shifted(xp: Backend, z: Sequence[Value]) -> list[Value]:
    """Less the largest, so that no exponential overflows."""
    largest = reduce(xp.maximum, z)
    return [one - largest for one in z]


def _is_class(xp: Backend, y: Value, k: int) -> Value:
    """1 or 0, for a whole number y."""
    return xp.maximum(-xp.abs(y - k) + 1, xp.number(0))


@dataclass(frozen=True)
class Huber(Loss):
    """r²/2 for a residual r within the threshold, and a straight line beyond it."""

    threshold: float = 1.0

    @property
    def title(self) -> str:
        return f"Huber regression with threshold {exact(self.threshold)}"

    def value(self, xp: Backend, z: Sequence[Value], y: Value) -> Value:
        (slope,) = self.slope(xp, z, y)
        return slope * (z[0] - y - slope * 0.5)

    def slope(self, xp: Backend, z: Sequence[Value], y: Value) -> list[Value]:
        lowest = xp.number(-self.threshold)
        return [xp.maximum(-xp.maximum(y - z[0], lowest), lowest)]

    def prove(self, training: Training) -> Constants:
        return _prove(
            training,
            self,
            curvature=arb(1),
            slopes=SlopeRange(lambda y, _: np.zeros(len(y)), self.threshold),
            squared_slope=arb(self.threshold) ** 2,
            squared_slope_over_loss=arb(2),
        )


def _prove(
    x: Training,
    loss: Loss,
    *,
    curvature: arb,  # of the Hessian in the predictions
    slopes: SlopeRange,
    squared_slope: arb,  # summed over the outputs
    squared_slope_over_loss: arb,
    loss_at_zero: arb | None = None,  # if it is the same for every target
) -> Constants:
    first = proofs.at_start(x, loss, grams=int(x.design.is_narrow))
    L = curvature * proofs.gram_norm(x, first.seen) + x.l2
    C, by_coordinate = _by_coordinate(x, slopes, squared_slope * mean(first.seen.lengths))
    A = x.w * squared_slope_over_loss * first.seen.lengths.max()
    least = first.value if loss_at_zero is None else first.value.min(loss_at_zero)
    noises = [noise(C=C), noise(A=A, C=A * least)]
    found = proofs.constants(x, first.convex_gap(x), first.grad_norm, proofs.hessian(L), noises)
    return found._replace(by_coordinate=by_coordinate)


def _by_coordinate(x: Training, slopes: SlopeRange, Q: arb) -> tuple[arb, Keywords]:
    """The total variance of a batch, and the constants of single coordinates."""
    row = row_bounds(x.design, x.y, x.targets.outputs, slopes)
    variance, total_variance = finite(row.variance.max()), total(row.variance).min(Q)
    squared_variances = squared(row.variance.ravel()).min(variance * total_variance)
    # Without replacement, the noise of the batch's sum is minus that of the rows left out.
    draws = x.batch if x.replace else min(x.batch, x.design.n - x.batch)
    fourth_moments = draws * (total(row.fourth_moment) + 3 * (draws - 1) * squared_variances)
    ridge = x.ridge_gradient(x.start).magnitude
    return x.w * total_variance, rounded_up(
        C_coord=x.w * variance.min(total_variance),
        C4=fourth_moments / x.batch**4,
        G_coord=upper(Enclosure.of(row.mean) + ridge[x.design.coordinates(x.targets.outputs)]),
        G_sample=upper(Enclosure.of(row.largest) + ridge.max()),
        G_slope=x.l2,
    )
