"""Huber regression: r²/2 for a residual r within the threshold, and a straight line beyond it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from flint import arb

from adambounds.arithmetic.exact import exact
from adambounds.problems.descriptions import Constants
from adambounds.problems.models.coordinates import SlopeRange
from adambounds.problems.models.loss import Functions, Loss, N, Training
from adambounds.problems.models.proofs import BoundedSlopes, prove_bounded_slopes


@dataclass(frozen=True)
class Huber(Loss):
    threshold: float = 1.0

    @property
    def title(self) -> str:
        return f"Huber regression with threshold {exact(self.threshold)}"

    def value(self, xp: Functions[N], z: Sequence[N], y: N) -> N:
        (slope,) = self.slope(xp, z, y)
        return slope * (z[0] - y - slope * 0.5)

    def slope(self, xp: Functions[N], z: Sequence[N], y: N) -> list[N]:
        lowest = xp.number(-self.threshold)
        return [xp.maximum(-xp.maximum(y - z[0], lowest), lowest)]

    def prove(self, training: Training) -> Constants:
        known = BoundedSlopes(
            curvature=arb(1),
            slopes=SlopeRange(lambda y, _: np.zeros(len(y)), self.threshold),
            squared_slope=arb(self.threshold) ** 2,
            squared_slope_over_loss=arb(2),
        )
        return prove_bounded_slopes(training, self, known)
