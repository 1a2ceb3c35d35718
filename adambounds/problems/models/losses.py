"""The loss of one row as a function of its prediction z = x·theta and its target y, and its slope in z.

Every loss is nonnegative. Each is written once for floats, enclosures and compiled lanes: ``xp`` brings
the functions exp, log, sigmoid and softplus for that kind of number.
"""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from adambounds.problems.models.enclosure import Enclosure, Floats

_MONOTONE: dict[str, Callable[[Floats], Floats]] = {
    "exp": np.exp,
    "log": lambda y: np.log(np.maximum(y, 1e-100)),  # only ever multiplied by y, and 0 log 0 = 0
    "sigmoid": lambda t: 1 / (1 + np.exp(np.minimum(-t, 700))),
    "softplus": lambda t: np.maximum(t, 0) + np.log1p(np.exp(-abs(t))),
}
FLOATS = SimpleNamespace(**_MONOTONE)
ENCLOSURES = SimpleNamespace(
    **{name: lambda x, f=function: Enclosure.of(x).through(f) for name, function in _MONOTONE.items()}
)

Formula = Callable[[Any, Any, Any], Any]


class Loss(NamedTuple):
    """``value(xp, z, y) + offset(xp, y)`` is the loss. The offset does not depend on theta."""

    title: str
    value: Formula
    slope: Formula
    offset: Callable[[Any, Any], Any] | None = None

    def total(self, xp: Any, z: Any, y: Any) -> Any:
        value = self.value(xp, z, y)
        return value + self.offset(xp, y) if self.offset else value


def _square(x: Any) -> Any:
    return x * x


LOSSES = {
    "logistic": Loss(
        "logistic regression",
        value=lambda xp, z, y: xp.softplus(z * -y),
        slope=lambda xp, z, y: xp.sigmoid(z * -y) * -y,
    ),
    "least_squares": Loss(
        "least squares",
        value=lambda xp, z, y: _square(z - y) * 0.5,
        slope=lambda xp, z, y: z - y,
    ),
    "poisson": Loss(
        "Poisson regression",
        value=lambda xp, z, y: xp.exp(z) - z * y,
        slope=lambda xp, z, y: xp.exp(z) - y,
        offset=lambda xp, y: (xp.log(y) - 1) * y,  # makes the loss half the deviance
    ),
    "exponential": Loss(
        "classification with the exponential loss",
        value=lambda xp, z, y: xp.exp(z * -y),
        slope=lambda xp, z, y: xp.exp(z * -y) * -y,
    ),
    "phase_retrieval": Loss(
        "phase retrieval",
        value=lambda xp, z, y: _square(z * z - y) * 0.25,
        slope=lambda xp, z, y: (z * z - y) * z,
    ),
}
