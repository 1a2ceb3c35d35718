"""What a loss provides. Each module of ``losses`` is one of them.

A row has one target y and one or more predictions z, each the row's dot product with its own weights.
The formulas are written once for floats, enclosures and compiled lanes.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from flint import arb

from adambounds.problems.descriptions import Constants
from adambounds.problems.models.design import Design
from adambounds.problems.models.enclosure import ULP, Enclosure, Floats
from adambounds.problems.models.reading import Targets, read_reals, read_signs


class Arithmetic(Protocol):
    def __neg__(self) -> Self: ...
    def __add__(self, other: Any, /) -> Self: ...
    def __sub__(self, other: Any, /) -> Self: ...
    def __mul__(self, other: Any, /) -> Self: ...
    def __rtruediv__(self, other: float, /) -> Self: ...


N = TypeVar("N", bound=Arithmetic)


class Functions(Protocol[N]):
    """The functions of one kind of number."""

    def number(self, constant: float, /) -> N: ...
    def abs(self, x: N, /) -> N: ...
    def maximum(self, x: N, y: N, /) -> N: ...
    def exp(self, x: N, /) -> N: ...
    def log(self, x: N, /) -> N: ...
    def sigmoid(self, x: N, /) -> N: ...
    def softplus(self, x: N, /) -> N: ...


_MONOTONE: dict[str, Callable[[Floats], Floats]] = {
    "exp": np.exp,
    "log": lambda y: np.log(np.maximum(y, 1e-300)),  # finite at 0, so that 0 log 0 = 0
    "sigmoid": lambda t: 1 / (1 + np.exp(np.minimum(-t, 700))),
    "softplus": lambda t: np.maximum(t, 0) + np.log1p(np.exp(-abs(t))),
}


def _image(monotone: Callable[[Floats], Floats], x: Enclosure) -> Enclosure:
    return x.through(monotone)


FLOATS: Functions[Floats] = SimpleNamespace(number=np.float64, abs=abs, maximum=np.maximum, **_MONOTONE)
ENCLOSURES: Functions[Enclosure] = SimpleNamespace(
    number=Enclosure.of,
    abs=abs,
    maximum=Enclosure.maximum,
    **{name: partial(_image, function) for name, function in _MONOTONE.items()},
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

    @property
    def title(self) -> str: ...

    @property
    def has_classes(self) -> bool:
        """Whether the targets are labels, which may be text."""
        return False

    def value(self, xp: Functions[N], z: Sequence[N], y: N) -> N: ...

    def slope(self, xp: Functions[N], z: Sequence[N], y: N) -> list[N]:
        """The derivative in each prediction."""

    def offset(self, xp: Functions[N], y: N) -> N:
        """The part of the loss that does not depend on the predictions."""
        return xp.number(0)

    def targets(self, y: object, n: int) -> Targets:
        """Check the user's n targets, and code each as one number."""
        return read_signs(y, n) if self.has_classes else read_reals(y, n)

    def default_start(self, design: Design, targets: Targets) -> Floats:
        return np.zeros(design.width * targets.outputs)

    def prove(self, training: Training) -> Constants:
        """The constants of the objective, rounded up. docs/model-proofs.md derives them."""
