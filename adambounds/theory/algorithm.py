"""Algorithm 1, written once for every kind of number.

Only arithmetic operators and the given ``sqrt`` are used, so the same lines serve the compiled
kernel, numpy arrays, high-precision numbers and sympy expressions.
"""

from collections.abc import Callable
from typing import Any

Number = Any


def update(
    theta: Number,
    m: Number,
    v: Number,
    g: Number,
    alpha: Number,
    beta1: Number,
    weight: Number,
    eps: Number,
    sqrt: Callable[[Number], Number],
) -> tuple[Number, Number, Number, Number]:
    """Lines 4 to 7 of Algorithm 1: the new theta, m and v, and the stepsize lambda.

    ``weight`` is 1 - beta2, which the theorems set to 1/T. Unlike stock Adam there is no bias
    correction, and v starts at v_init > 0. As in PyTorch and optax, eps is outside the root.

    >>> update(1.0, 0.0, 4.0, 2.0, alpha=1.0, beta1=0.5, weight=0.5, eps=2.0, sqrt=lambda v: v**0.5)
    (0.75, 1.0, 4.0, 0.25)
    """
    v = (1 - weight) * v + weight * (g * g)
    m = beta1 * m + (1 - beta1) * g
    lam = alpha / (sqrt(v) + eps)
    return theta - lam * m, m, v, lam


def auxiliary(theta: Number, last_step: Number, beta1: Number) -> Number:
    """The auxiliary point z of (2), from theta and the step lambda * m that led to it."""
    return theta - beta1 / (1 - beta1) * last_step
