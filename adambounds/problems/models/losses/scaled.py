"""A loss times a constant, as when a batch's losses are summed and not averaged."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from adambounds.arithmetic.exact import exact
from adambounds.problems.descriptions import Constants
from adambounds.problems.models.design import Design
from adambounds.problems.models.enclosure import Floats
from adambounds.problems.models.loss import Functions, Loss, N, Training
from adambounds.problems.models.reading import Targets


@dataclass(frozen=True)
class Scaled(Loss):
    loss: Loss
    factor: float

    @property
    def title(self) -> str:
        return f"{self.loss.title}, with the loss times {exact(self.factor)}"

    @property
    def has_classes(self) -> bool:
        return self.loss.has_classes

    def value(self, xp: Functions[N], z: Sequence[N], y: N) -> N:
        return self.loss.value(xp, z, y) * self.factor

    def slope(self, xp: Functions[N], z: Sequence[N], y: N) -> list[N]:
        return [slope * self.factor for slope in self.loss.slope(xp, z, y)]

    def offset(self, xp: Functions[N], y: N) -> N:
        return self.loss.offset(xp, y) * self.factor

    def targets(self, y: object, n: int) -> Targets:
        return self.loss.targets(y, n)

    def default_start(self, design: Design, targets: Targets) -> Floats:
        return self.loss.default_start(design, targets)

    def prove(self, training: Training) -> Constants:
        """The objective is the factor times that of the plain loss with a smaller ridge."""
        plain = self.loss.prove(training._replace(l2=training.l2 / self.factor))
        return plain.times(exact(Fraction(self.factor)))
