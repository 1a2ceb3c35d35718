"""Poisson regression and the exponential loss, whose curvature grows with the gradient."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from flint import arb

from adambounds.arithmetic.backends import Backend, Value
from adambounds.arithmetic.exact import exact
from adambounds.errors import InputError
from adambounds.problems.conversions import smoothness
from adambounds.problems.descriptions import Constants
from adambounds.problems.models import proofs
from adambounds.problems.models.direction import margins
from adambounds.problems.models.enclosure import Enclosure, Floats
from adambounds.problems.models.loss import TINY, Loss, Training
from adambounds.problems.models.proofs import noise, squared, upper
from adambounds.problems.models.reading import Targets, read_reals


@dataclass(frozen=True)
class Poisson(Loss):
    """exp(z) - y z, plus the constant that makes it half the deviance."""

    title = "Poisson regression"

    def value(self, xp: Backend, z: Sequence[Value], y: Value) -> Value:
        return xp.exp(z[0]) - z[0] * y

    def slope(self, xp: Backend, z: Sequence[Value], y: Value) -> list[Value]:
        return [xp.exp(z[0]) - y]

    def offset(self, xp: Backend, y: Value) -> Value:
        return (xp.log(xp.maximum(y, xp.number(TINY))) - 1) * y

    def targets(self, y: object, n: int) -> Targets:
        return read_reals(y, n, nonnegative=True)

    def prove(self, training: Training) -> Constants:
        need = "Poisson regression unless the rows lie on one side of a plane through 0: add an intercept"
        return _prove(training, self, np.ones(training.design.n), training.y, need)


@dataclass(frozen=True)
class Exponential(Loss):
    """exp(-y z), with y = -1 or 1."""

    title = "classification with the exponential loss"
    has_classes = True

    def value(self, xp: Backend, z: Sequence[Value], y: Value) -> Value:
        return xp.exp(z[0] * -y)

    def slope(self, xp: Backend, z: Sequence[Value], y: Value) -> list[Value]:
        return [xp.exp(z[0] * -y) * -y]

    def prove(self, training: Training) -> Constants:
        """This is the Poisson loss of the rows -y x with counts of 0."""
        need = (
            "the exponential loss unless the classes are separable, and no separating plane was found: "
            "use logistic regression"
        )
        return _prove(training, self, -training.y, np.zeros(training.design.n), need)


def _prove(x: Training, loss: Loss, signs: Floats, counts: Floats, need: str) -> Constants:
    """For the rows times their ``signs``, which must all lie on one side of a plane through 0."""
    first = proofs.at_start(x, loss)
    lengths, has_ridge = first.seen.lengths, x.l2 > 0
    if (margin := margins(x.design, signs, lengths)) is None:
        raise InputError(f"no constants are proved for {need}")
    # mean(exp(z) margin) <= k |grad f| + c, and the ridge's pull is bounded by strong convexity
    k, c = 1, upper((margin * counts).mean())
    if has_ridge:
        k, c = 2, c + first.grad_norm + x.l2 * squared(x.start).sqrt()
    inverse = Enclosure.of(1 / margin.lower)  # the next product's radius covers this rounding too
    kappa, R2 = upper(inverse * lengths), arb(lengths.max())
    Lp = R2.sqrt() / (R2.sqrt() / (k * kappa)).log1p()
    gap, weighted = first.convex_gap(x), Enclosure.of(lengths) * counts
    # Without counts the slope is the loss itself, and without a ridge as well, f* is 0.
    steep = (4 if counts.any() else 1) * x.w * R2 * x.design.n
    least = first.value if counts.any() or has_ridge else arb(0)
    noises = proofs.tangents(4 * x.w * upper(weighted), steep, exact(2), gap, least)
    K = x.w * x.design.n * upper(inverse * inverse * lengths)
    signal = upper((weighted * counts).mean())
    for t in map(arb, proofs.SPLITS):
        noises.append(noise(B=1 + K * (1 + t) * k * k, C=K * (1 + 1 / t) * c * c + x.w * signal))
    return proofs.constants(x, gap, first.grad_norm, smoothness(c * Lp / k + x.l2, Lp, 1), noises)
