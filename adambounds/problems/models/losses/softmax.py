"""Softmax regression: log Σ exp(z) - z[y], with one prediction for each class and y = 0, 1, ..."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from flint import arb

from adambounds.problems.descriptions import Constants
from adambounds.problems.models.coordinates import SlopeRange
from adambounds.problems.models.loss import Functions, Loss, N, Training
from adambounds.problems.models.losses.logistic import SQUARED_SLOPE_OVER_LOSS
from adambounds.problems.models.proofs import BoundedSlopes, prove_bounded_slopes
from adambounds.problems.models.reading import Targets, read_classes


@dataclass(frozen=True)
class Softmax(Loss):
    """Without a number of ``classes``, they are the labels that occur."""

    classes: int | None = None

    title = "softmax regression"
    has_classes = True

    def value(self, xp: Functions[N], z: Sequence[N], y: N) -> N:
        shifted = _shifted(xp, z)
        value = xp.log(_sum([xp.exp(one) for one in shifted]))
        return value - _sum([one * _is_class(xp, y, k) for k, one in enumerate(shifted)])

    def slope(self, xp: Functions[N], z: Sequence[N], y: N) -> list[N]:
        odds = [xp.exp(one) for one in _shifted(xp, z)]
        share = 1 / _sum(odds)
        return [one * share - _is_class(xp, y, k) for k, one in enumerate(odds)]

    def targets(self, y: object, n: int) -> Targets:
        return read_classes(y, n, self.classes)

    def prove(self, training: Training) -> Constants:
        known = BoundedSlopes(
            curvature=arb(1) / 2,
            slopes=SlopeRange(lambda y, k: np.where(y == k, -1 / 2, 1 / 2), 1 / 2),
            squared_slope=arb(2),
            squared_slope_over_loss=2 * arb(SQUARED_SLOPE_OVER_LOSS),
            loss_at_zero=arb(training.targets.outputs).log(),
        )
        return prove_bounded_slopes(training, self, known)


def _shifted(xp: Functions[N], z: Sequence[N]) -> list[N]:
    """Less the largest, so that no exponential overflows."""
    largest = reduce(xp.maximum, z)
    return [one - largest for one in z]


def _is_class(xp: Functions[N], y: N, k: int) -> N:
    """1 or 0, for a whole number y."""
    return xp.maximum(-xp.abs(y - k) + 1, xp.number(0))


def _sum(terms: list[N]) -> N:
    return sum(terms[1:], terms[0])
