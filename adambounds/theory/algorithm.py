"""Algorithm 1 in the paper's notation, for every kind of number."""

from collections.abc import Callable
from types import SimpleNamespace

from adambounds.algorithms.adam import Adam
from adambounds.algorithms.base import Number

_FORM = Adam.algorithm_1(T=10, lr=1)  # only its recursion is used: the numbers come from the caller


def update(
    theta: Number,
    m: Number,
    v: Number,
    g: Number,
    alpha: Number,
    beta1: Number,
    kappa: Number,
    eps: Number,
    sqrt: Callable[[Number], Number],
) -> tuple[Number, Number, Number, Number]:
    """Lines 4 to 7, by ``Adam.step``: the new theta, m and v, and the stepsize lambda. kappa is 1 - beta2.

    >>> update(1.0, 0.0, 4.0, 2.0, alpha=1.0, beta1=0.5, kappa=0.5, eps=2.0, sqrt=lambda v: v**0.5)
    (0.75, 1.0, 4.0, 0.25)
    """
    h = {"beta1": beta1, "kappa": kappa, "eps": eps}
    direction, state = _FORM.step(SimpleNamespace(sqrt=sqrt), h, {"m": m, "v": v}, g, theta, None)
    return theta - alpha * direction, state["m"], state["v"], alpha / (sqrt(state["v"]) + eps)


def auxiliary(theta: Number, last_step: Number, beta1: Number) -> Number:
    """The auxiliary point z of (2), from theta and the step lambda * m that led to it."""
    return theta - beta1 / (1 - beta1) * last_step
