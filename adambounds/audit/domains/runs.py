"""Whole runs on any sequence of gradients, at any stepsize. No objective and no oracle is involved."""

import numpy as np

from adambounds.audit.domain import Domain
from adambounds.audit.language import by_name, define
from adambounds.audit.numbers import Array
from adambounds.audit.recursion import ALGORITHM_1, PAPER_NUMBERS, history
from adambounds.audit.scope import COORDINATE, STEP, along
from adambounds.audit.variables import between, gradients, magnitude, momentum
from adambounds.theory import descent

ALGORITHM = {
    "alpha_bar": magnitude(1e-6, 1e4),
    "beta1": momentum(),
    "v_init": magnitude(1e-8, 1e10),
    "eps": magnitude(1e-10, 1e4),
}

SUMS = define(
    Z="total(log(1 + running(g^2)/(T*v_init)))",  # (30)
    S="running(total(h^2))/T",
    N="running(total(xi^2))/T",
    W="running(E)/(alpha_bar*sqrt(T))",
)


SPLIT = by_name({name: descent.DESCENT[name] for name in (descent.xi, descent.E)}) | SUMS
"""What can be said once each sample is split into a true gradient h and noise."""

_HISTORY = history(ALGORITHM_1, PAPER_NUMBERS) or {}
QUANTITIES = (
    by_name(descent.STEP) | {"Z": SUMS["Z"]} | {x: _HISTORY[x] for x in ("theta", "m_prev", "v_prev")}
)


def clock(steps: int) -> Array:
    """The index t, from 1."""
    return along(STEP, np.arange(1, steps + 1))


def _runs(T: int, d: int, effort: float) -> Domain:
    return Domain(
        f"any gradients, T = {T}, d = {d}",
        {**ALGORITHM, "g": gradients(T - 1, d)},
        QUANTITIES,
        {"T": T, "d": d, "start": 0, "t": clock(T - 1)},
        {STEP: T - 1, COORDINATE: d},
        effort,
    )


RUNS = (_runs(10, 1, 0.7), _runs(10, 3, 0.15), _runs(40, 1, 0.15))


def _split(runs: Domain) -> Domain:
    """Each sample is split at will into a true gradient h and noise."""
    extra = gradients(runs.sizes[STEP], runs.sizes[COORDINATE])
    return runs.where("any h", share=between(0, 1), extra=extra, h="share*g + extra", **SPLIT)


SPLIT_RUNS = tuple(map(_split, RUNS))
