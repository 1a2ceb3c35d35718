"""Logistic regression: log(1 + exp(-y z)), with y = -1 or 1."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from flint import arb

from adambounds.problems.descriptions import Constants
from adambounds.problems.models.coordinates import SlopeRange
from adambounds.problems.models.loss import Functions, Loss, N, Training
from adambounds.problems.models.proofs import BoundedSlopes, prove_bounded_slopes

SQUARED_SLOPE_OVER_LOSS = "0.408"
"""At least the supremum of that ratio."""


@dataclass(frozen=True)
class Logistic(Loss):
    title = "logistic regression"
    has_classes = True

    def value(self, xp: Functions[N], z: Sequence[N], y: N) -> N:
        return xp.softplus(z[0] * -y)

    def slope(self, xp: Functions[N], z: Sequence[N], y: N) -> list[N]:
        return [xp.sigmoid(z[0] * -y) * -y]

    def prove(self, training: Training) -> Constants:
        known = BoundedSlopes(
            curvature=arb(1) / 4,
            slopes=SlopeRange(lambda y, _: -y / 2, 1 / 2),
            squared_slope=arb(1),
            squared_slope_over_loss=arb(SQUARED_SLOPE_OVER_LOSS),
            loss_at_zero=arb(2).log(),
        )
        return prove_bounded_slopes(training, self, known)
