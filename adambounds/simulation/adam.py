"""The settings of Algorithm 1 for a simulation."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from adambounds.arithmetic.exact import Exact, Numeral, integer, positive
from adambounds.errors import refuse
from adambounds.setting import read_parameter

MAX_T = 10**12
TINY = 1e-9
"""Below this base stepsize, float64 would round away much of each step of an iterate near 1."""


@dataclass(frozen=True)
class Adam:
    """alpha = alpha_bar / sqrt(T) and beta2 = 1 - 1/T: exact in ``exact``, and as floats for the kernels.

    A kernel updates a position, with theta = origin + unit * position. Normally that is theta itself.
    When steps are too small for a float to feel, the position is the distance from the start in units
    of alpha_bar, so that every step still counts in full.
    """

    T: int
    exact: dict[str, Exact]
    alpha: float
    beta1: float
    weight: float
    eps: float
    v_init: float
    unit: float
    is_carried: bool
    bits: int | None = None  # of a run in high precision

    @classmethod
    def read(
        cls,
        T: Numeral,
        alpha_bar: Numeral,
        beta1: Numeral = "0.9",
        eps: Numeral = "1e-8",
        v_init: Numeral = 1,
        start_size: float = 1.0,
    ) -> Adam:
        """``start_size`` is the largest coordinate of the start, in absolute value."""
        steps, prefactor = integer(T, "T", 2, MAX_T), positive(alpha_bar, "alpha_bar")
        named = {"beta1": beta1, "eps": eps, "v_init": v_init}
        given = {name: read_parameter(name, value) for name, value in named.items()}
        if prefactor > 1e300:
            raise refuse("alpha_bar", alpha_bar, "must be at most 1e300 to be simulated")
        if float(given["beta1"]) == 1:
            raise refuse("beta1", beta1, "must be below 1 as a float to be simulated")
        for name in ("eps", "v_init"):
            if not 1e-300 <= given[name] <= 1e300:
                raise refuse(name, given[name], "must be between 1e-300 and 1e300 to be simulated")
        floats: dict[str, Any] = {name: float(value) for name, value in given.items()}
        alpha = float(prefactor) / math.sqrt(steps)
        first_step = alpha / max(1, math.sqrt(floats["v_init"]) + floats["eps"])
        carried = first_step < TINY * start_size or alpha < 1e-150
        return cls(
            T=steps,
            exact={"alpha_bar": prefactor, **given},
            alpha=1 / math.sqrt(steps) if carried else alpha,
            weight=1 / steps,
            unit=float(prefactor) if carried else 1.0,
            is_carried=carried,
            **floats,
        )

    def frame(self, start: Any) -> tuple[np.ndarray, np.ndarray]:
        """The origin and the first position."""
        start = np.array(start, dtype=float)
        return (start, np.zeros_like(start)) if self.is_carried else (np.zeros_like(start), start)
