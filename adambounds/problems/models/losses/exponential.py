"""The exponential loss: exp(-y z), with y = -1 or 1."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from adambounds.errors import InputError
from adambounds.problems.descriptions import Constants
from adambounds.problems.models.loss import Functions, Loss, N, Training
from adambounds.problems.models.losses.poisson import prove_for_counts


@dataclass(frozen=True)
class Exponential(Loss):
    title = "classification with the exponential loss"
    has_classes = True

    def value(self, xp: Functions[N], z: Sequence[N], y: N) -> N:
        return xp.exp(z[0] * -y)

    def slope(self, xp: Functions[N], z: Sequence[N], y: N) -> list[N]:
        return [xp.exp(z[0] * -y) * -y]

    def prove(self, training: Training) -> Constants:
        """This is the Poisson loss of the rows -y x with counts of 0."""
        found = prove_for_counts(training, self, -training.y, np.zeros(training.design.n))
        if found is None:
            raise InputError(
                "no constants are proved for the exponential loss unless the classes are separable, "
                "and no separating plane was found: use logistic regression"
            )
        return found
