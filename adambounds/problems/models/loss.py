"""What a loss provides. ``losses`` has a module for each kind of proof.

A row has one target y and one or more predictions z, each the row's dot product with its own weights.
The formulas are written once for floats, enclosures and compiled lanes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import ClassVar, NamedTuple, Protocol

import numpy as np
from flint import arb

from adambounds.arithmetic.backends import Backend, Value, backend
from adambounds.arithmetic.exact import exact
from adambounds.problems.backends import ARRAYS
from adambounds.problems.descriptions import Constants
from adambounds.problems.models.design import Design
from adambounds.problems.models.enclosure import ULP, Enclosure, Floats
from adambounds.problems.models.reading import Targets, read_reals, read_signs

TINY = 1e-300
"""It stands for 0 in a logarithm, so that 0 log 0 = 0."""

ENCLOSURES: Backend = backend(
    number=Enclosure.of,
    maximum=Enclosure.maximum,
    exp=lambda x: x.through(np.exp),
    log=lambda x: x.through(lambda end: np.log(np.maximum(end, TINY))),
    sigmoid=lambda x: x.through(ARRAYS.sigmoid),
    softplus=lambda x: x.through(ARRAYS.softplus),
)


class Training(NamedTuple):
    """What the constants are proved for: the data, the start, the ridge and the batches."""

    design: Design
    targets: Targets
    start: Floats
    l2: arb
    batch: int
    replace: bool

    @property
    def y(self) -> Floats:
        return self.targets.values

    @property
    def w(self) -> arb:
        """The variance of a batch's mean over that of one row."""
        n = self.design.n
        return arb(1) / self.batch if self.replace else arb(n - self.batch) / (self.batch * max(n - 1, 1))

    def ridge_gradient(self, theta: Floats) -> Enclosure:
        l2 = np.array(float(self.l2))
        return Enclosure(l2, 4 * ULP * l2) * theta


class Loss(Protocol):
    """A frozen, hashable record. The loss of a row is ``value`` + ``offset``, and is never negative."""

    has_classes: ClassVar[bool] = False  # whether the targets are labels, which may be text

    @property
    def title(self) -> str: ...

    def value(self, xp: Backend, z: Sequence[Value], y: Value) -> Value: ...

    def slope(self, xp: Backend, z: Sequence[Value], y: Value) -> list[Value]:
        """The derivative in each prediction."""

    def offset(self, xp: Backend, y: Value) -> Value:
        """The part of the loss that does not depend on the predictions."""
        return xp.number(0)

    def targets(self, y: object, n: int) -> Targets:
        """Check the user's n targets, and code each as one number."""
        return read_signs(y, n) if self.has_classes else read_reals(y, n)

    def default_start(self, design: Design, targets: Targets) -> Floats:
        return np.zeros(design.width * targets.outputs)

    def prove(self, training: Training) -> Constants:
        """The constants of the objective, rounded up. docs/model-proofs.md derives them."""


@dataclass(frozen=True)
class Scaled(Loss):
    """A loss times a constant, as when a batch's losses are summed and not averaged."""

    loss: Loss
    factor: float

    @property
    def title(self) -> str:
        return f"{self.loss.title}, with the loss times {exact(self.factor)}"

    def value(self, xp: Backend, z: Sequence[Value], y: Value) -> Value:
        return self.loss.value(xp, z, y) * self.factor

    def slope(self, xp: Backend, z: Sequence[Value], y: Value) -> list[Value]:
        return [slope * self.factor for slope in self.loss.slope(xp, z, y)]

    def offset(self, xp: Backend, y: Value) -> Value:
        return self.loss.offset(xp, y) * self.factor

    def targets(self, y: object, n: int) -> Targets:
        return self.loss.targets(y, n)

    def default_start(self, design: Design, targets: Targets) -> Floats:
        return self.loss.default_start(design, targets)

    def prove(self, training: Training) -> Constants:
        """The objective is the factor times that of the plain loss with a smaller ridge."""
        plain = self.loss.prove(training._replace(l2=training.l2 / self.factor))
        return plain.times(exact(Fraction(self.factor)))
